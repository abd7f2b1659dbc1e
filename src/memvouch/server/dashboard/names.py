"""Finds what to call the memories and other entities that a page mentions by id."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import takewhile
from operator import attrgetter
from typing import NamedTuple

from memvouch.api.actor import Actor
from memvouch.ledger.episode import DamagedEpisode
from memvouch.server.dashboard.page_request import PageRequest
from memvouch.types.errors import IntegrityError, NotFound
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
        versions = [each for each in written if each.operation != "merge"] or written
        in_force = [each for each in versions if each.at < at + _PRECISION] or versions  # Or all are dated ahead.
        return name._replace(text=in_force[-1].text if in_force else "A wording that has been erased or has expired")

    def as_said(self, message: str, other: str | None) -> EntityName:
        """Returns a message's name in the wording of its turn, in which an agent may have given several replies."""
        name, reader = self._found(message, other)
        if reader is None or name.memory is None or name.memory.version == 1:
            return name
        first, *later = sorted(reader.history(message), key=attrgetter("version"))
        replies = takewhile(lambda each: each.author == first.author and each.author.startswith(AGENT), later)
        return name._replace(text=[first, *replies][-1].text)

    def _found(self, entity: str, other: str | None) -> tuple[EntityName, Actor | None]:
        if (entity, other) not in self._known:
            self._known[entity, other] = self._find(entity, other)
        return self._known[entity, other]

    def _find(self, entity: str, other: str | None) -> tuple[EntityName, Actor | None]:
        request = self.request
        for reader in self._readers(entity, other) if is_opaque_id(entity) else ():
            is_own = reader.id == request.actor_id
            url = request.url("memory", id=entity, of=None if is_own else reader.id)
            try:
                memory = shown(reader, entity)
            except NotFound:
                continue
            except DamagedEpisode:
                return EntityName("A damaged memory", url), None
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
    """Returns a memory's current version or, if all are dated in the future, the one that an update would revise."""
    with suppress(NotFound):
        return reader.get(memory_id)
    return max(reader.history(memory_id), key=attrgetter("version"))


def damaged_memory(error: IntegrityError) -> str | None:
    """Returns the id of the memory that could be forgotten to be rid of the damage, if there is one."""
    return error.memory_id if isinstance(error, DamagedEpisode) else None
