"""Imported versions of memories. A copy keeps what the store that exported it decided."""

from dataclasses import dataclass
from datetime import datetime
from itertools import chain
from typing import Any

from msgspec.structs import replace

from memvouch.index.versions import AFRESH, REVISES, series, version_number
from memvouch.ledger.view import SPACE
from memvouch.ledger.work import UnitOfWork
from memvouch.memories.timeline import FIRST_VERSION, Timeline
from memvouch.memories.versions import Version
from memvouch.memories.write.draft import Draft
from memvouch.types.bodies import MemoryBody
from memvouch.types.errors import Conflict
from memvouch.types.ids import owner_of
from memvouch.types.memories import Operation


@dataclass(frozen=True, slots=True, kw_only=True)
class Copy:
    """What another store decided about a version, and an import keeps."""

    memory_id: str
    version: int
    is_merge: bool
    is_wording: bool  # It did not become current.
    recorded_at: datetime | None
    first_episode: tuple[int, str] | None
    expires_at: datetime | None
    ttl_seconds: float | None
    expires_whole: bool
    is_revision: bool | None  # Whether `update` made it. Format 1 did not say.
    series: tuple[int, str] | None  # The `first_episode` of the version that began its series, if the line has that.
    text_author: str | None
    redacted: tuple[str, ...]
    flags: tuple[str, ...]


@dataclass(kw_only=True)
class CopyDraft(Draft):
    """An imported version on its way to the commit."""

    copy: Copy
    replaces_in: tuple[str, ...] = ()  # The names of the spaces in which the import lets it replace memories.

    @property
    def text_author(self) -> str:
        return self.copy.text_author or self.request.actor

    def complete(self, body: MemoryBody) -> MemoryBody:
        copy = self.copy
        return replace(
            body,
            first_recorded_at=copy.recorded_at,
            first_episode=copy.first_episode,
            expires_at=copy.expires_at,
            ttl_seconds=copy.ttl_seconds,
            expires_whole=copy.expires_whole,
            text_author=copy.text_author,
        )

    def check(self, work: UnitOfWork) -> None:
        """The import has settled the right to write, but a shared space may have been erased since."""
        if owner_of(self.space_name) is None and work.id_of(SPACE, self.space_name) is None:
            raise import_overtaken()

    def with_targets(self, work: UnitOfWork, body: MemoryBody, space: str) -> MemoryBody:
        """What it replaces may come later in the file, and may be the first memory of its owner's space."""
        spaces = (work.open_space(name) if owner_of(name) else work.id_of(SPACE, name) for name in self.replaces_in)
        return replace(body, replaces_in=tuple(sorted(set(filter(None, spaces)) - {space})))

    def earlier_versions(self, work: UnitOfWork, space: str) -> Timeline | None:
        timeline = Timeline.load(work, self.copy.memory_id, work.now)
        if timeline is None:
            return super().earlier_versions(work, space)
        if timeline.space != space:
            raise import_overtaken()
        return timeline

    def operation(self, earlier: Timeline | None, duplicate: Timeline | None) -> Operation:
        if earlier is None:
            return "create"
        return "merge" if self.copy.is_merge else "update"

    def new_memory_id(self, work: UnitOfWork) -> str:
        return self.copy.memory_id

    def decision(
        self, work: UnitOfWork, timeline: Timeline | None, body: MemoryBody, operation: Operation, strategy: str
    ) -> dict[str, Any]:
        """A version keeps its number, unless the memory has got further in this store."""
        copy = self.copy
        if timeline is None:
            return FIRST_VERSION | {"version": copy.version}
        if copy.is_wording:
            return timeline.next_wording()
        if timeline.current is not None and _is_outdated(copy, body, timeline.current):
            return timeline.next_wording() | {"version": copy.version, "outdated": True}
        decision: dict[str, Any] = timeline.next_version(work, body)
        if copy.is_revision is not None:
            decision[REVISES] = _series_of(work, copy, timeline) if copy.is_revision else AFRESH
        return decision | {"version": max(decision["version"], copy.version)}

    def check_links(self, work: UnitOfWork, appended: Version) -> None:
        """The versions come memory by memory, so a circle may only seem to be one until the rest have come."""


def import_overtaken() -> Conflict:
    """Returns the error for an import whose plan no longer fits the store."""
    return Conflict("import_overtaken", "Another writer has changed what this import had planned on. Run it again.")


def _series_of(work: UnitOfWork, copy: Copy, timeline: Timeline) -> int:
    """Returns a revision's series here. What is current now is only a guess: a scheduled version may have come."""
    guess = series(_revised(timeline))
    if copy.series is None:
        return guess
    starts = chain(work.records(MemoryBody, [guess]), work.about(MemoryBody, timeline.memory_id, newest_first=True))
    return next((each.seq for each in starts if each.body.first_episode == copy.series), guess)


def _revised(timeline: Timeline) -> Version:
    """Returns the version that was current when an update was made. It may have expired, if the update renewed it."""
    newest = timeline.newest
    return timeline.shown if newest.body.scheduled or newest.header.decision.get("backdated") else newest


def _is_outdated(copy: Copy, body: MemoryBody, current: Version) -> bool:
    """Of two versions with one `at`, the last to arrive is current, but another file may bring the older one last."""
    is_older = copy.recorded_at is not None and copy.recorded_at <= current.recorded_at
    return is_older and copy.version < version_number(current) and body.at == current.body.at
