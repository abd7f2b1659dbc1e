"""Finds what to call the memories and other entities that a page mentions by id."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from memvouch.api.actor import Actor
from memvouch.server.dashboard.page_request import PageRequest
from memvouch.types.errors import NotFound
from memvouch.types.ids import AGENT, is_opaque_id, owner_of
from memvouch.types.memories import Memory

_PRECISION = timedelta(milliseconds=1)  # Of a frame's time.


class EntityName(NamedTuple):
    text: str
    url: str | None = None
    memory: Memory | None = None  # As it is now.
    may_change: bool = False
    is_hidden: bool = False  # It has the id of a memory, but none that this token may read.


@dataclass(frozen=True, slots=True)
class EntityNames:
    """A memory goes by its text if this token may read it, and anything else by its id. No link leaves the view."""

    request: PageRequest
    _known: dict[tuple[str, str | None], tuple[EntityName, Actor | None]] = field(default_factory=dict)

    def __call__(self, entity: str, other: str | None = None) -> EntityName:
        """Returns an entity's name. `other` is the other party to the turn or the frame that has it, if known."""
        return self._found(entity, other)[0]

    def then(self, entity: str, other: str | None, at: datetime) -> EntityName:
        """Returns the name that an entity had at a time."""
        name, reader = self._found(entity, other)
        if reader is None or name.memory is None or name.memory.version == 1:
            return name
        written = [each for each in reader.history(entity) if each.recorded_at < at + _PRECISION]
        in_force = [each for each in written if each.at < at + _PRECISION and each.operation != "merge"] or written[:1]
        return name._replace(text=in_force[-1].text if in_force else "A wording that has been erased or has expired")

    def _found(self, entity: str, other: str | None) -> tuple[EntityName, Actor | None]:
        if (entity, other) not in self._known:
            self._known[entity, other] = self._find(entity, other)
        return self._known[entity, other]

    def _find(self, entity: str, other: str | None) -> tuple[EntityName, Actor | None]:
        request = self.request
        for reader in self._readers(entity, other) if is_opaque_id(entity) else ():
            with suppress(NotFound):
                memory, is_own = shown(reader, entity), reader.id == request.actor_id
                url = request.url("memory", id=entity, of=None if is_own else reader.id)
                return EntityName(memory.text, url, memory, is_own and request.may_change(memory.space_id)), reader
        return EntityName(entity, is_hidden=is_opaque_id(entity)), None

    def _readers(self, memory_id: str, other: str | None) -> Iterator[Actor]:
        request = self.request
        yield request.actor
        if other is None and request.agent and request.bearer.acts_for_users:
            other = next(iter(self._members(request.bearer.store.space_of(memory_id))), None)
        if other is not None and request.may_view(other):
            yield request.handle(other)

    def _members(self, space: str | None) -> list[str]:
        """Returns the people who may read a space. Only an administrator is told those of a shared one."""
        members: Iterable[str] = ()
        if space and (owner := owner_of(space)):
            members = [owner]
        elif space and self.request.is_admin:
            members = self.request.store.spaces.members(space)
        return [member for member in members if not member.startswith(AGENT)]


def shown(reader: Actor, memory_id: str) -> Memory:
    """Returns a memory's current version or, if all are dated in the future, the last word on the earliest date."""
    with suppress(NotFound):
        return reader.get(memory_id)
    versions = reader.history(memory_id)
    return [version for version in versions if version.at == versions[0].at][-1]
