"""A memory's versions, and which of them is current. `index.entry.Entry` states the rule."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

from memvouch.ledger.episode import Episode, Record
from memvouch.ledger.view import View
from memvouch.model.bodies import MemoryBody
from memvouch.model.errors import NotFound
from memvouch.model.ids import is_opaque_id
from memvouch.steward.access import roles_of

Version = Record[MemoryBody]


@dataclass(frozen=True, slots=True)
class Timeline:
    newest: Version  # The last to arrive.
    current: Version | None  # None while every version is still to come.
    latest_at: datetime
    last_number: int
    is_expired: bool

    @classmethod
    def load(cls, view: View, memory_id: str, now: datetime) -> Self | None:
        """None if there is no such memory. Reads one episode, unless versions came out of order."""
        seen: list[Version] = []
        for record in view.about(MemoryBody, memory_id, newest_first=True) if is_opaque_id(memory_id) else ():
            seen.append(record)
            # Nothing that arrived before such a version has a later `at`.
            if is_in_force(record, now) and not (_is_wording(record) or record.header.decision.get("backdated")):
                break
        if not seen:
            return None
        versions = [record for record in seen if not _is_wording(record)]
        current = max(
            (record for record in versions if is_in_force(record, now)),
            key=lambda record: (record.body.at, record.seq),
            default=next((record for record in reversed(seen) if is_in_force(record, now)), None),
        )
        expires_at = current.body.expires_at if current else None
        return cls(
            newest=seen[0],
            current=current,
            latest_at=max(record.body.at for record in versions or seen),
            last_number=max(map(version_number, seen)),
            is_expired=expires_at is not None and expires_at <= now,
        )

    @classmethod
    def of_key(cls, view: View, space: str, key: str, now: datetime) -> Self | None:
        """None also if it has expired: its key is then free for a new memory."""
        newest = next(view.tagged(MemoryBody, MemoryBody.keyed(space, key), newest_first=True), None)
        timeline = cls.load(view, newest.header.subject, now) if newest else None
        return None if timeline is None or timeline.is_expired else timeline

    @classmethod
    def visible_to(cls, view: View, actor: str, memory_id: str, now: datetime) -> Self:
        # The space is checked first, so that not even damage to another's memory shows.
        timeline = cls.load(view, memory_id, now) if first_visible_to(view, actor, memory_id) else None
        if timeline is None or timeline.is_expired or timeline.space not in roles_of(view, actor):
            raise memory_not_found()
        return timeline

    @property
    def memory_id(self) -> str:
        return self.newest.header.subject

    @property
    def space(self) -> str:
        return self.newest.header.space

    @property
    def shown(self) -> Version:
        """The current version, or else the one that was last said to be coming."""
        return self.current or self.newest

    def next_version(self, at: datetime) -> dict[str, Any]:
        """The header's decision for a new version."""
        decision = {"origin": origin(self.newest), "version": self.last_number + 1}
        return decision | {"backdated": True} if at < self.latest_at else decision

    def next_wording(self) -> dict[str, Any]:
        """The header's decision for a wording that is kept without becoming current."""
        return {"origin": origin(self.newest), "version": version_number(self.shown), "wording": True}


FIRST_VERSION = {"version": 1}


def first_episode(view: View, memory_id: str) -> Episode | None:
    """Only a header is read, so it is found even after an erasure."""
    return next(view.episodes_about(memory_id), None) if is_opaque_id(memory_id) else None


def first_visible_to(view: View, actor: str, memory_id: str) -> Episode | None:
    """Likewise, but None in a space that the actor may not read."""
    first = first_episode(view, memory_id)
    return first if first is not None and first.header.space in roles_of(view, actor) else None


def is_in_force(record: Version, now: datetime) -> bool:
    return not record.body.scheduled or record.body.at <= now


def origin(episode: Episode) -> int:
    """The number of the memory's first episode."""
    first = episode.header.decision.get("origin")
    return first if isinstance(first, int) else episode.seq


def version_number(record: Version) -> int:
    return int(record.header.decision["version"])


def memory_not_found() -> NotFound:
    return NotFound(
        "memory_not_found",
        "There is no such memory that this actor may read. It may have expired or been erased; check the id or key.",
    )


def _is_wording(record: Version) -> bool:
    return bool(record.header.decision.get("wording"))
