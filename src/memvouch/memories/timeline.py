"""Reads a memory's current version from the ledger, without reading all of its versions.

`index.current_version` has the rule. This module chooses the records to apply it to, in the first way that will do:

1. The newest record alone, if it simply replaces all the others. That is the usual case.
2. The newest and its *rivals*. A version that may not be current, such as a backdated one, names in its header the few
   that decided what was current. So 1,500 versions that arrive newest first cost a few reads each, since every one of
   them names the first.
3. The records from the newest back to one that replaces all before it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

from memvouch.access.permissions import roles_of
from memvouch.index.current_version import is_due, is_in_force, is_misdated
from memvouch.index.versions import expires_whole, is_wording, origin, version_number
from memvouch.ledger.episode import Episode
from memvouch.ledger.lookups import subject_key, tag_key
from memvouch.ledger.view import View
from memvouch.memories.expiry import hidden_among
from memvouch.memories.versions import Version, VersionOrder, current_before, order_versions, ranked
from memvouch.types.bodies import MemoryBody
from memvouch.types.errors import NotFound
from memvouch.types.ids import is_opaque_id
from memvouch.types.time import to_micros

FIRST_VERSION = {"version": 1}  # The header's decision for a new memory.


@dataclass(frozen=True, slots=True)
class Timeline:
    """What a read or a write needs to know of one memory's versions, at one time."""

    newest: Version  # The last to arrive.
    current: Version | None  # None while every version is still to come, and once all have expired.
    shown: Version  # The current version, or else the last that was said to be coming, or else the last to expire.
    latest_at: int  # The time of the version with the highest rank, in microseconds.
    numbered_last: Version  # The one with the highest number that is not erased.
    is_expired: bool
    rivals: tuple[int, ...]  # The seqs for the next version to name. Empty if a wrong clock has dated one of them.

    @classmethod
    def load(cls, view: View, memory_id: str, now: datetime) -> Self | None:
        """Returns the memory's timeline, or None if there is no such memory. It does not check access."""
        if not is_opaque_id(memory_id):
            return None
        records = view.about(MemoryBody, memory_id, newest_first=True)
        if (newest := next(records, None)) is None:
            return None
        if _settles(view, newest, now):
            return cls._among(view, [newest], now)
        if timeline := cls._from_rivals(view, newest, now):
            return timeline
        return cls._among(view, _until_settled(view, newest, records, now), now)

    @classmethod
    def _from_rivals(cls, view: View, newest: Version, now: datetime) -> Self | None:
        """Returns None if an erasure or the clock has changed things since, so that another version may be current."""
        seqs, then = newest.header.decision.get("rivals", ()), newest.header.time
        rivals = list(view.records(MemoryBody, seqs))
        if not rivals or len(rivals) < len(seqs) or now < then:
            return None
        if any(is_in_force(rival, now) != is_in_force(rival, then) for rival in rivals):
            return None
        timeline = cls._among(view, [newest, *rivals], now)
        before = current_before(ranked(rivals), newest)
        if before is None:
            is_enough = not any(is_in_force(each, now) for each in (newest, *rivals))
        elif timeline.current is None:
            is_enough = False
        else:  # If the current one ranks below the one that was current then, a version between them may be unread.
            is_enough = timeline.current is before or ranked([timeline.current, before])[0] is timeline.current
        return timeline if is_enough else None

    @classmethod
    def _among(cls, view: View, records: list[Version], now: datetime) -> Self:
        """Builds the timeline from records that start with the newest, and include all that could be current."""
        in_rank, times, live, current = _order(view, records, now)
        last_in_force = next((record for record in in_rank if is_in_force(record, now)), records[0])
        next_to_come = next((record for record in reversed(in_rank) if not is_in_force(record, now)), None)
        numbered_last = max(records, key=lambda record: (version_number(record), -record.seq))
        rivals = [record for record in (current, next_to_come, in_rank[0], numbered_last) if record]
        is_in_doubt = any(is_misdated(each, now) or times[each.seq] != to_micros(each.body.at) for each in records)
        return cls(
            newest=records[0],
            current=current,
            shown=current or max(live, key=lambda record: record.seq, default=last_in_force),
            latest_at=times[in_rank[0].seq],
            numbered_last=numbered_last,
            is_expired=not live,
            rivals=() if is_in_doubt else tuple(sorted({rival.seq for rival in rivals})),
        )

    @classmethod
    def of_key(cls, view: View, space: str, key: str, now: datetime) -> Self | None:
        """Returns the timeline of the key's memory, or None if the key is free, as it is once that has expired."""
        newest = next(view.tagged(MemoryBody, MemoryBody.keyed(space, key), newest_first=True), None)
        timeline = cls.load(view, newest.header.subject, now) if newest else None
        return None if timeline is None or timeline.is_expired else timeline

    @classmethod
    def of_keys(cls, view: View, space: str, keys: Sequence[str], now: datetime) -> Iterator[Self]:
        """Yields what `of_key` would for each key that is in use. The usual ones are read together."""
        seqs = view.lookups.newest_under([tag_key(view.tenant, MemoryBody.keyed(space, key)) for key in keys])
        records = list(view.records(MemoryBody, filter(None, seqs)))
        newest = view.lookups.newest_under([subject_key(record.header.subject) for record in records])
        for record, seq in zip(records, newest, strict=True):
            is_enough = record.seq == seq and _settles(view, record, now)
            timeline = cls._among(view, [record], now) if is_enough else cls.load(view, record.header.subject, now)
            if timeline and not timeline.is_expired:
                yield timeline

    @classmethod
    def visible_to(cls, view: View, actor: str, memory_id: str, now: datetime) -> Self:
        """Returns the memory's timeline. Raises `NotFound` if it has expired or the actor may not read it."""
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
    def last_number(self) -> int:
        return version_number(self.numbered_last)

    def next_version(self, view: View, body: MemoryBody) -> dict[str, Any]:
        """Returns the header's decision for a new version. No number is used twice, even after an erasure."""
        last = self.numbered_last
        later = view.episodes_about(self.memory_id, after=0 if is_wording(last) else last.seq)
        number = max([self.last_number, *map(version_number, later)]) + 1
        decision: dict[str, Any] = {"origin": origin(self.newest), "version": number}
        if to_micros(body.at) < self.latest_at:
            decision["backdated"] = True
        if body.scheduled or body.expires_at or body.derived_from or "backdated" in decision:
            decision["rivals"] = [] if body.corrects_date else list(self.rivals)  # It can uncover any version.
        return decision

    def next_wording(self) -> dict[str, Any]:
        """Returns the header's decision for a wording that is kept without becoming current."""
        number = version_number(self.shown)
        return {"origin": origin(self.newest), "version": number, "wording": True, "rivals": list(self.rivals)}


def first_episode(view: View, memory_id: str) -> Episode | None:
    """Returns the memory's first episode, or None. Only a header is read, so it is found even after an erasure."""
    return next(view.episodes_about(memory_id), None) if is_opaque_id(memory_id) else None


def first_visible_to(view: View, actor: str, memory_id: str) -> Episode | None:
    """Returns the memory's first episode, or None if there is none in a space that the actor may read."""
    first = first_episode(view, memory_id)
    return first if first is not None and first.header.space in roles_of(view, actor) else None


def live_versions(view: View, memory_id: str, now: datetime) -> list[Version]:
    """Returns all of a memory's versions and wordings that have not expired, earliest first."""
    _, times, live, _ = _order(view, list(view.about(MemoryBody, memory_id)), now)
    return sorted(live, key=lambda each: (times[each.seq], not each.header.decision.get("outdated"), each.seq))


def memory_not_found() -> NotFound:
    return NotFound(
        "memory_not_found",
        "There is no such memory that this actor may read. It may have expired or been erased; check the id or key.",
    )


def _order(view: View, records: list[Version], now: datetime) -> VersionOrder:
    return order_versions(view, records, now, hidden_among(view, records, now))


def _until_settled(view: View, newest: Version, older: Iterator[Version], now: datetime) -> list[Version]:
    """Returns the records from the newest back to the first that `_settles` and is not misdated."""
    records, earliest = [newest], newest.header.time
    for record in older:
        records.append(record)
        if records[-2].body.corrects_date:  # What it corrects may no longer outrank the versions before that.
            return [*records, *older]
        if not is_misdated(record, earliest) and _settles(view, record, now):
            break
        earliest = min(earliest, record.header.time)
    return records


def _settles(view: View, record: Version, now: datetime) -> bool:
    """Whether no earlier arrival can be current, because this record outranks them all and is live or ends them."""
    if is_wording(record) or record.header.decision.get("backdated") or not is_in_force(record, now):
        return False
    if is_due(record, now):
        return expires_whole(view, record)
    return record.seq not in hidden_among(view, [record], now)
