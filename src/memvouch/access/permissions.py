"""Who may read and write a space, and under which policy.

An actor may always write their own space. Every other right is a grant: an episode whose subject is the pair of space
and member, so that the newest on that subject is the one that counts.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from memvouch.events.notices import record_notice
from memvouch.ledger.episode import Record
from memvouch.ledger.ledger import Ledger
from memvouch.ledger.view import ACTOR, SPACE, View
from memvouch.redaction import DEFAULT_OBLIGATIONS
from memvouch.types.access import Policy, Role
from memvouch.types.bodies import GrantBody, PolicyBody, Tag
from memvouch.types.errors import Denied
from memvouch.types.ids import PERSONAL, own_space

DEFAULT_POLICY_VERSION = "default"


class SpaceDenied(Denied):
    """A refusal that carries what `recording_denials` needs for its event."""

    space_name: str | None = None
    role: Role | None = None

    @classmethod
    def of(cls, space_name: str, role: Role) -> "SpaceDenied":
        # The same words whether or not the space exists, so that they give nothing away.
        error = cls(
            "access_denied",
            f"This actor may not {role} {space_name!r}, or there is no such space. "
            f"Create it, or add the actor to it with the role {role}.",
        )
        error.space_name, error.role = space_name, role
        return error


def roles_of(view: View, actor: str) -> dict[str, Role]:
    """Returns the actor's role in each space that exists, by the space's opaque id."""

    def load() -> dict[str, Role]:
        own, member = view.id_of(SPACE, own_space(actor)), view.id_of(ACTOR, actor)
        roles: dict[str, Role] = {} if own is None else {own: "write"}
        if member is not None:
            roles |= {grant.header.space: role for grant, role in _grants(view, GrantBody.held_by(member))}
        return roles

    return view.cached(("roles", actor), load)


def members_of(view: View, space: str) -> dict[str, Role]:
    """Returns the roles granted in a space, by the member's opaque id. They do not include its owner's."""
    return view.cached(
        ("members", space), lambda: {grant.body.member: role for grant, role in _grants(view, GrantBody.to(space))}
    )


def policy_of(view: View, space_name: str) -> tuple[Policy, str]:
    """Returns the space's policy and that policy's version."""

    def load() -> tuple[Policy, str]:
        space = view.id_of(SPACE, space_name)
        newest = next(view.about(PolicyBody, space, newest_first=True), None) if space else None
        return (newest.body.policy, str(newest.seq)) if newest else (Policy(), DEFAULT_POLICY_VERSION)

    return view.cached(("policy", space_name), load)


def obligations_under(policy: Policy) -> tuple[str, ...]:
    """Returns what is redacted from everything that is written to a space with this policy."""
    return (DEFAULT_OBLIGATIONS if policy.default_redaction else ()) + policy.obligations


def require(view: View, actor: str, space_name: str, role: Role) -> str | None:
    """Raises `SpaceDenied` unless the actor has the role. Writers may also read.

    Returns the space's opaque id, which is None for an own space that has never been written.
    """
    space = view.id_of(SPACE, space_name)
    if space_name != own_space(actor) and roles_of(view, actor).get(space or "") not in (role, "write"):
        raise SpaceDenied.of(space_name, role)
    return space


def readable(view: View, actor: str, space_names: Iterable[str] | None, agent: str | None = None) -> list[str]:
    """Returns the opaque ids of the named spaces, or else of all that the actor may read.

    An `agent` that acts for them brings its own spaces along, but never another person's. Raises `SpaceDenied` for a
    named space that neither may read.
    """
    brought: dict[str, str | None] = {own_space(agent): None} if agent else {}
    for space in roles_of(view, agent) if agent else ():
        if (name := view.name_of(SPACE, space)) and not name.startswith(PERSONAL):
            brought[name] = space
    if space_names is None:
        found = [*roles_of(view, actor), *brought.values()]
    else:
        found = [brought[name] if name in brought else require(view, actor, name, "read") for name in space_names]
    return [space for space in dict.fromkeys(found) if space is not None]


def grant_subject(space: str, member: str) -> str:
    return f"{space}/{member}"


@contextmanager
def recording_denials(ledger: Ledger, actor: str) -> Iterator[None]:
    """Records an event for a `SpaceDenied`. Put it around a view or a commit: the event needs its own transaction."""
    try:
        yield
    except SpaceDenied as error:
        record_notice(ledger, "memory.access.denied", actor, error.space_name, {"role": error.role})
        raise


def _grants(view: View, tag: Tag) -> Iterator[tuple[Record[GrantBody], Role]]:
    grants = {grant.seq: grant for grant in view.tagged(GrantBody, tag)}
    # Asking by subject too means that deleting the tags of a revocation does not undo it.
    seqs = view.seqs_about({grant.header.subject for grant in grants.values()})
    grants |= {grant.seq: grant for grant in view.records(GrantBody, [seq for seq in seqs if seq not in grants])}
    newest = {grants[seq].header.subject: grants[seq] for seq in sorted(grants)}
    return ((grant, grant.body.role) for grant in newest.values() if grant.body.role is not None)
