"""The shared spaces that an export's memories go to."""

from memvouch.api.store import Store
from memvouch.exchange.entry import Membership
from memvouch.model.errors import Denied, InvalidInput
from memvouch.model.spaces import Policy


class Placing:
    """A file never changes a space that exists. One that is missing is made once a memory needs it, for its writers."""

    def __init__(self, store: Store, memberships: dict[str, Membership], *, dry_run: bool) -> None:
        self.made: set[str] = set()
        self._store = store
        self._memberships = memberships
        self._dry_run = dry_run
        self._known: dict[tuple[str, str], bool] = {}

    def may_write(self, actor: str, space: str) -> bool:
        if (actor, space) not in self._known:
            self._known[actor, space] = self._admit(actor, space)
        return self._known[actor, space]

    def settle(self, actor: str) -> None:
        """Comes last, because an actor who may now only read a space may once have written there."""
        for space in () if self._dry_run else self.made & self._memberships.keys():
            self._store.spaces.add_member(space, actor, self._memberships[space].role)

    def _admit(self, actor: str, space: str) -> bool:
        try:
            if space not in self.made and space not in self._store.spaces.list():
                self._make(space, actor)
            elif space not in self.made:
                self._store.handle(actor).check({"text": "?", "space": space})
            elif not self._dry_run:
                self._store.spaces.add_member(space, actor)
        except (Denied, InvalidInput):
            return False
        return True

    def _make(self, space: str, actor: str) -> None:
        policy = self._memberships[space].policy if space in self._memberships else Policy()
        if not self._dry_run:
            masks = policy.default_redaction
            self._store.spaces.create(space, [actor], obligations=policy.obligations, default_redaction=masks)
        self.made.add(space)
