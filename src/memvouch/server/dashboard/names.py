"""What to call the entities in frames."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from memvouch.api.actor import Actor
from memvouch.model.errors import NotFound
from memvouch.model.ids import AGENT, is_opaque_id, owner_of
from memvouch.server.dashboard.visit import Visit


class Name(NamedTuple):
    text: str
    url: str | None = None  # Of the memory that it is.


@dataclass(frozen=True, slots=True)
class Names:
    """A memory goes by its text if this token may read it, and anything else by its id."""

    visit: Visit
    _known: dict[tuple[str, str | None], Name] = field(default_factory=dict)

    def __call__(self, entity: str, user: str | None = None) -> Name:
        """`user` is the person for whom an agent recalled it, if that is known."""
        if (entity, user) not in self._known:
            self._known[entity, user] = self._find(entity, user)
        return self._known[entity, user]

    def _find(self, entity: str, user: str | None) -> Name:
        for reader in self._readers(entity, user) if is_opaque_id(entity) else ():
            with suppress(NotFound):
                return Name(reader.get(entity).text, self.visit.url_as(reader.id, "memory", id=entity))
        return Name(entity)

    def _readers(self, memory_id: str, user: str | None) -> Iterator[Actor]:
        caller = self.visit.caller
        yield self.visit.actor
        if self.visit.agent and caller.acts_for_users:
            person = user or owner_of(caller.store.space_of(memory_id) or "")
            if person and not person.startswith(AGENT):
                yield caller.acting_for(person).actor
