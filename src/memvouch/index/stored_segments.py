"""Keeps the sealed segments of each space's index in `mv_segments`, so that loading it need not read every memory.

They are only caches, and the ledger can replace any of them. `StoredSegments` reads and writes them, and `Packer`
decides which to make.

A space's newest memories lie in small segments, which are quick to rewrite when one is erased. Those leave out their
vectors, which `mv_vectors` has too: fetching them would be too slow only for a large space.
"""

import hashlib
import os
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from typing import NamedTuple

from memvouch.embedding.files import DEFAULT_REPOSITORY
from memvouch.index import statements
from memvouch.index.columns import EMBEDDED, FLAGS
from memvouch.index.entry import IndexEntry
from memvouch.index.segment import Segment, stamp
from memvouch.index.stored_vectors import fetch_vectors
from memvouch.index.versions import expires_whole, is_sourced, is_wording, lifetime, origin
from memvouch.ledger.episode import ERASURE, Record
from memvouch.ledger.head import Head, holds
from memvouch.ledger.ledger import Ledger
from memvouch.ledger.lookups import segments_prefix
from memvouch.ledger.view import View
from memvouch.ledger.work import UnitOfWork
from memvouch.storage.database import PADDING
from memvouch.text.analyzer import Analyzer
from memvouch.types.bodies import MemoryBody

Records = Sequence[Record[MemoryBody]]

LONGEST_TAIL = 64  # Once the memories that are in no stored segment have this `weight`, they are packed.
LARGEST_SEGMENT = 8192  # Bounds what one erasure has to rewrite.
_SMALL_SEGMENT = 512

_LISTING = "SELECT space, after_seq, last_seq, entries, stamp FROM mv_segments WHERE tenant = :tenant"
_RANDOM_BYTES = 4
_CHARACTERS_PER_WEIGHT = 2000  # So many take about as long to index as another short memory does.
_MOST_READ_EARLY = 16 * LONGEST_TAIL


class SegmentSpan(NamedTuple):
    """Describes a stored segment, which indexes the space's memories with `after < seq <= last`."""

    space: str
    after: int
    last: int
    entries: int
    stamp: str

    def among(self, seqs: Sequence[int]) -> Sequence[int]:
        """Returns those of these ascending seqs that the segment covers."""
        return seqs[bisect_right(seqs, self.after) : bisect_right(seqs, self.last)]


class StoredSegments:
    """Builds segments from records, and reads, writes and drops their sealed rows."""

    def __init__(self, analyzer: Analyzer) -> None:
        self._analyzer = analyzer
        self._layout = stamp(analyzer)
        self._read_early: dict[tuple[str, int], bytes] = {}  # By the hashes of the episode and of its vectors.

    def stamp(self, view: View) -> str:
        """Returns the stamp that a segment must have to be used. It changes with the analyzer and with the model."""
        return f"{self._layout}/{view.head.model_changes}"

    def spans(self, view: View, space: str) -> list[SegmentSpan]:
        return [SegmentSpan(*row) for row in view.session.rows(f"{_LISTING} AND space = ? ORDER BY last_seq", space)]

    def read(self, view: View, span: SegmentSpan) -> Segment | None:
        """Returns the segment, or None if it is damaged, or was made by other rules or with another model."""
        segment = self._as_stored(view, span)
        if segment is None or segment.vectors.dim:
            return segment
        embedded = segment.seqs[segment.table[FLAGS] & EMBEDDED != 0].tolist()
        vectors = fetch_vectors(view, embedded)
        if len(vectors) < len(embedded):  # Some were taken away. Built afresh, it will ask for them again.
            return None
        return segment.with_block(list(map(vectors.get, segment.seqs.tolist()))) if vectors else segment

    def _as_stored(self, view: View, span: SegmentSpan) -> Segment | None:
        packed = _open(view, span) if span.stamp == self.stamp(view) else None
        return None if packed is None else Segment.from_bytes(packed)

    def build(self, view: View, records: Sequence[Record[MemoryBody]]) -> Segment:
        vectors = fetch_vectors(view, (record.seq for record in records))
        entries = [_entry(each, vectors.get(each.seq), expires_whole(view, each)) for each in records]
        for record, entry in zip(records, entries, strict=True):
            entry.readings = self._read_early.get((record.hash, hash(entry.vectors)))
        return Segment.build(entries, self._analyzer, default_model=view.head.model == DEFAULT_REPOSITORY)

    def with_late_vectors(self, view: View, segment: Segment) -> Segment:
        """Returns the segment with the vectors that were stored after it was built, or itself if there are none."""
        if not view.head.late_vectors:
            return segment
        vectors = fetch_vectors(view, segment.seqs[segment.table[FLAGS] & EMBEDDED == 0].tolist())
        entries = [
            _entry(each, vectors[each.seq], ends_others=False) for each in view.records(MemoryBody, sorted(vectors))
        ]
        if not entries:
            return segment
        return segment.with_vectors(entries, self._analyzer, default_model=view.head.model == DEFAULT_REPOSITORY)

    def read_early(self, head: Head, record: Record[MemoryBody], vectors: bytes | None) -> bytes:
        """Returns the readings of a record that is not indexed yet, and keeps them for when it is."""
        entry = _entry(record, vectors, ends_others=False)
        readings = statements.read([entry], self._analyzer, head.model == DEFAULT_REPOSITORY)
        if len(self._read_early) >= _MOST_READ_EARLY:
            self._read_early = dict(list(self._read_early.items())[-LONGEST_TAIL:])
        self._read_early[record.hash, hash(vectors)] = readings
        return readings

    def forget_readings(self) -> None:
        self._read_early = {}

    def write(self, work: UnitOfWork, space: str, after: int, last: int, segment: Segment) -> None:
        span, epoch = SegmentSpan(space, after, last, len(segment), self.stamp(work)), work.key_epoch(space)
        entry = _prefix(span) + os.urandom(_RANDOM_BYTES)
        work.lookups.remove(list(work.lookups.starting_with(_prefix(span))))
        work.lookups.add([entry])
        if len(segment) <= _SMALL_SEGMENT:
            segment = segment.with_block([None] * len(segment))
        sealed = work.cipher(space, epoch).seal(("segment", *span, entry.hex()), segment.to_bytes())
        work.session.run(
            "INSERT INTO mv_segments VALUES (:tenant, ?, ?, ?, ?, ?, ?, ?, ?)", *span, epoch, PADDING, sealed
        )

    def drop(self, work: UnitOfWork, span: SegmentSpan) -> None:
        work.lookups.remove(list(work.lookups.starting_with(_prefix(span))))
        work.session.run(
            "DELETE FROM mv_segments WHERE tenant = :tenant AND space = ? AND last_seq = ?", span.space, span.last
        )

    def drop_all(self, work: UnitOfWork) -> None:
        work.lookups.remove(work.lookups.starting_with(segments_prefix(None)))
        work.session.run("DELETE FROM mv_segments WHERE tenant = :tenant")

    def remove_entries(self, work: UnitOfWork, space: str, seqs: Sequence[int]) -> None:
        """Rewrites the segments that hold any of these ascending seqs."""
        spans = self.spans(work, space)
        # A segment whose row is hidden just now cannot be rewritten, so it must never count again.
        present = tuple(map(_prefix, spans))
        listed = work.lookups.starting_with(segments_prefix(space))
        work.lookups.remove([entry for entry in listed if not entry.startswith(present)])
        for span in spans:
            if erased := span.among(seqs):
                segment = self._as_stored(work, span)
                self.drop(work, span)
                if segment is not None:
                    self.write(work, space, span.after, span.last, segment.without(erased))

    def damaged(self, view: View) -> Iterator[SegmentSpan]:
        """Yields the segments that do not open. One that was put back from before an erasure is among them."""
        spans = (SegmentSpan(*row) for row in view.session.rows(_LISTING))
        return (span for span in spans if _open(view, span) is None)


@dataclass(slots=True)
class _PackingPlan:
    space: str
    after: int
    last: int
    segment: Segment
    head: Head
    spans_before: list[SegmentSpan]  # What the space had when the plan was made.
    replaced: list[SegmentSpan]


class Packer:
    """Packs the memories that are in no stored segment into one, and merges small segments.

    A segment is built outside the lock, and installed under it only if nothing that it rests on has changed meanwhile.
    """

    def __init__(self, ledger: Ledger, stored: StoredSegments) -> None:
        self._ledger = ledger
        self._stored = stored

    def pack(self, space: str, just_written: Records = ()) -> int:
        """Returns the number of segments written. Gives way to whoever else is changing the space's index."""
        written = 0
        while self._pack_once(space, just_written):
            written += 1
        return written

    def add_late_vectors(self, space: str, seqs: Sequence[int]) -> None:
        """Writes again the segments with these ascending seqs, if they lack vectors that have come since.

        Until then, each process that loads such a segment adds them for itself.
        """
        with self._ledger.view() as view:
            wanted = [span for span in self._stored.spans(view, space) if span.among(seqs)]
        for span in wanted:
            with self._ledger.view() as view:
                spans = self._stored.spans(view, space)
                old = self._stored.read(view, span) if span in spans else None
                if old is None or (new := self._stored.with_late_vectors(view, old)) is old:
                    continue
            plan = _PackingPlan(space, span.after, span.last, new, view.head, spans, [span])
            self._ledger.commit(partial(self._install, plan=plan))

    def _pack_once(self, space: str, just_written: Records) -> bool:
        with self._ledger.view() as view:
            plan = self._plan(view, space, just_written)
        return plan is not None and self._ledger.commit(lambda work: self._install(work, plan))

    def _plan(self, view: View, space: str, just_written: Records) -> _PackingPlan | None:
        """Plans a segment for the first gap between the usable ones, or else for the tail if that is long enough."""
        spans_before = self._stored.spans(view, space)
        usable = [span for span in spans_before if span.stamp == self._stored.stamp(view)]
        replaced = [span for span in spans_before if span not in usable]
        before: list[SegmentSpan] = []
        for span in usable:
            if span.after != (before[-1].last if before else 0):
                break
            before.append(span)
        after = before[-1].last if before else 0
        is_tail = len(before) == len(usable)
        end = view.head.seq if is_tail else usable[len(before)].after
        seqs = view.seqs_in(space, MemoryBody.kind, after, end, LARGEST_SEGMENT)

        # Small segments stay as they are until they and the new memories would fill one of the largest.
        waiting = sum(takewhile(lambda entries: entries <= _SMALL_SEGMENT, (span.entries for span in reversed(before))))
        fills_largest = waiting + len(seqs) >= LARGEST_SEGMENT
        largest = LARGEST_SEGMENT if fills_largest else _SMALL_SEGMENT
        taken = max(largest - waiting, 1) if fills_largest else largest
        last = seqs[taken - 1] if len(seqs) >= taken else end
        if last <= after:
            return None
        records = _records(view, space, after, last, just_written)
        if is_tail and len(seqs) < LONGEST_TAIL and weight(records) < LONGEST_TAIL:
            return None

        parts = [self._stored.build(view, records)]
        size = len(parts[0])
        # Merging only with one that is no larger rewrites each entry a logarithmic number of times.
        always = _SMALL_SEGMENT if fills_largest else LONGEST_TAIL
        while before and before[-1].entries <= min(max(size, always), largest - size):
            if (earlier := self._stored.read(view, before[-1])) is None:
                break
            parts.insert(0, earlier)
            replaced.append(before.pop())
            after, size = replaced[-1].after, size + len(earlier)
        return _PackingPlan(space, after, last, Segment.merge(parts), view.head, spans_before, replaced)

    def _install(self, work: UnitOfWork, plan: _PackingPlan) -> bool:
        if (
            work.head.index_revision != plan.head.index_revision
            or any(work.episodes_in(plan.space, ERASURE, after=plan.head.seq))
            or self._stored.spans(work, plan.space) != plan.spans_before
        ):
            return False
        for span in plan.replaced:
            self._stored.drop(work, span)
        self._stored.write(work, plan.space, plan.after, plan.last, plan.segment)
        return True


def weight(records: Records) -> int:
    """Returns how many short memories would take as long to index as these."""
    return sum(1 + len(record.body.text) // _CHARACTERS_PER_WEIGHT for record in records)


def _records(view: View, space: str, after: int, last: int, just_written: Records) -> Records:
    """Returns the records of a range. An unbroken run that was just written, and still stands, is not read again."""
    run = [record for record in just_written if after < record.seq <= last]
    if (
        not run
        or run[-1].seq - run[0].seq != len(run) - 1
        or not holds(view.session, view.head, run[-1].seq, run[-1].hash)
        or any(view.episodes_in(space, ERASURE, after=run[-1].seq))
    ):
        return list(view.in_space(MemoryBody, space, after, last))
    before = view.in_space(MemoryBody, space, after, run[0].seq - 1)
    return [*before, *run, *view.in_space(MemoryBody, space, run[-1].seq, last)]


def _open(view: View, span: SegmentSpan) -> bytes | None:
    query = "SELECT epoch, sealed FROM mv_segments WHERE tenant = :tenant AND space = ? AND last_seq = ?"
    [(epoch, sealed)] = view.session.rows(query, span.space, span.last)
    [entry] = view.lookups.last_with([_prefix(span)])
    return entry and view.try_open(span.space, epoch, ("segment", *span, entry.hex()), sealed)


def _prefix(span: SegmentSpan) -> bytes:
    """Returns how the span's entry in the lookups starts.

    The rest is random, so that no older segment of that span opens under it.
    """
    return segments_prefix(span.space) + hashlib.sha256(repr(span[1:]).encode()).digest()[: 11 - _RANDOM_BYTES]


def _entry(record: Record[MemoryBody], vectors: bytes | None, ends_others: bool) -> IndexEntry:
    body, decision = record.body, record.header.decision
    return IndexEntry(
        seq=record.seq,
        origin=origin(record),
        text=body.text,
        at=body.at,
        recorded_at=record.header.time,
        author=body.text_author or body.author,
        metadata=body.metadata,
        speaker=body.speaker,
        thread=body.thread,
        key=body.key,
        expires_at=body.expires_at,
        lifetime=lifetime(record),
        expires_whole=ends_others,
        scheduled=body.scheduled,
        corrects_date=body.corrects_date,
        additive=body.additive,
        wording=is_wording(record),
        sourced=is_sourced(record),
        outdated=decision.get("outdated", False),
        vectors=vectors,
    )
