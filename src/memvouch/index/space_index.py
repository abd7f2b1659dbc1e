"""The index of one space, as it lies in memory."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import datetime
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from memvouch.index import columns, statements
from memvouch.index.arrays import Ints, Mask, closest, distinct, with_room
from memvouch.index.columns import AT, FLAGS, LENGTH, NO_ROW, NO_THREAD, ORIGIN, RECORDED_AT, SEQ, THREAD
from memvouch.index.links import AFTER, BEFORE, CurrentRows, ThreadLinks, rows_of, without
from memvouch.index.segment import Segment, fingerprint
from memvouch.index.space_vectors import SpaceVectors
from memvouch.index.statements import Statements
from memvouch.index.vectors import differing_bits, sign_bits
from memvouch.types.filters import Filters
from memvouch.types.time import to_micros

# A search pays for each segment and a merge for each entry, so small segments are merged, but not into big ones.
_TAIL = 32
_MERGED = 8192
_GROWTH = 4

_NO_ROWS = np.empty(0, np.bool_)
_ROW_BYTES = 24  # Of `CurrentRows`, `ThreadLinks`, `SpaceVectors` and the masks of flags.
_SEGMENT_BYTES = 2000  # Of Python objects.


class SpaceIndex:
    """Joins a space's segments into one table, and answers what no single segment can.

    A *row* is a position among all the entries, which are in the order of their seqs. It is not thread-safe, even for
    reading: `IndexCache` holds a lock around each use.
    """

    def __init__(self) -> None:
        self._clear()

    def _clear(self) -> None:
        self._settled: list[Segment] = []
        self._added: list[Segment] = []
        self._settled_bytes: list[int] = []
        self._table: Ints = np.empty((columns.COLUMNS, 0), np.int64)
        self._count = 0
        self._keys: Ints = np.empty((len(statements.KEYS), 0), np.int64)
        self._statements = 0
        self._unembedded: list[int] = []
        self._vectors: SpaceVectors | None = None
        self._flagged: dict[int, Mask] = {}
        self._current = CurrentRows()
        self._left_out: Ints | None = None
        self._threads = ThreadLinks()
        self.total_length = 0
        self.replies = self.reply_length = 0  # How many entries are an assistant's, and their part of the length.

    def extend(self, segments: Sequence[Segment]) -> None:
        """Adds entries that come after all the others."""
        self._table = with_room(self._table, self._count, self._count + sum(map(len, segments)))
        stated = sum(len(segment.readings) for segment in segments)
        self._keys = with_room(self._keys, self._statements, self._statements + stated)
        for segment in filter(len, segments):
            self._vectors = None
            keys = statements.keys(segment.readings, segment.seqs, self._count)
            self._keys[:, self._statements : self._statements + len(segment.readings)] = keys
            self._statements += len(segment.readings)
            self._table[:, self._count : self._count + len(segment)] = segment.table
            self._count += len(segment)
            self.total_length += int(segment.table[LENGTH].sum())
            replies = segment.table[LENGTH][segment.table[FLAGS] & columns.ASSISTANT != 0]
            self.replies += len(replies)
            self.reply_length += int(replies.sum())
            self._unembedded += segment.seqs[segment.table[FLAGS] & columns.EMBEDDED == 0].tolist()
            self._added.append(segment)
            if len(segment) >= _TAIL or len(self._added) >= _TAIL:
                self._settle()

    def remove(self, seqs: Collection[int]) -> None:
        """Removes these entries, and leaves no trace of them in memory."""
        dropped = np.sort(np.fromiter(seqs, np.int64, len(seqs)))

        def remaining(segment: Segment) -> Segment:
            start, end = dropped.searchsorted([segment.seqs[0], segment.seqs[-1] + 1])
            return segment.without(dropped[start:end].tolist()) if start < end else segment

        self.change(remaining)

    def change(self, changed: Callable[[Segment], Segment]) -> None:
        """Replaces each segment with what the function returns for it."""
        segments = [changed(segment) for _, segment in self.segments()]
        if segments != self._settled:
            self._clear()
            self.extend(segments)

    def __len__(self) -> int:
        return self._count

    @property
    def nbytes(self) -> int:
        segments = sum(self._settled_bytes) + sum(map(_footprint, self._added))
        return segments + self._table.nbytes + self._keys.nbytes + _ROW_BYTES * self._count

    @property
    def table(self) -> Ints:
        return self._table[:, : self._count]

    def without_vectors(self) -> list[int]:
        """Returns the seqs of the entries that the model has not seen yet."""
        return list(self._unembedded)

    def segments(self) -> list[tuple[int, Segment]]:
        """Returns each segment with its first row."""
        if self._added:
            self._settle()
        return list(zip(accumulate(map(len, self._settled), initial=0), self._settled, strict=False))

    def vectors(self) -> SpaceVectors:
        """Returns the entries' vectors. The result holds until the index changes."""
        if self._vectors is None:
            self._vectors = SpaceVectors([segment.vectors for _, segment in self.segments()])
        return self._vectors

    def has(self, flags: int) -> Mask:
        """Marks the rows that have any of these flags. The answer is kept, and extended as rows are added."""
        marked = self._flagged.get(flags, _NO_ROWS)
        if len(marked) < self._count:
            marked = self._flagged[flags] = np.concatenate([marked, self.table[FLAGS, len(marked) :] & flags != 0])
            marked.flags.writeable = False
        return marked

    def statements(self, now: datetime) -> Statements:
        """Returns what the entries' sentences state. It holds until the index changes."""
        readings = [segment.readings for _, segment in self.segments()]
        return Statements(self.table, self._keys[:, : self._statements], readings, to_micros(now))

    def hide(self, seqs: Iterable[int]) -> None:
        """Replaces the entries that count as expired because of their sources, which only the ledger knows."""
        self._current.hide(seqs)

    def leave_out(self, seqs: Ints | None) -> None:
        """Sets the entries that are replaced for the reader who holds the index, or with None ends that."""
        self._left_out = None if seqs is None or not len(seqs) else rows_of(self.table[SEQ], seqs)

    def current_rows(self, now: datetime, as_of: datetime | None = None, *, with_replaced: bool = False) -> Ints:
        """Returns, for each row, the row of its memory's current entry, or `NO_ROW`.

        During a search, a memory that is replaced for the reader has none either, unless `with_replaced` is set.
        """
        current = self._current.of(self.table, to_micros(now), None if as_of is None else to_micros(as_of))
        return current if with_replaced or self._left_out is None else without(current, self._left_out)

    def links(self) -> Ints:
        """Returns, for each row, a row of the message `BEFORE` it and of the one `AFTER` it, or `NO_ROW`."""
        return self._threads.of(self.table)

    def passing(self, filters: Filters, current: Ints) -> Mask:
        """Marks the rows that are current, by the given `current_rows`, and pass the filters."""
        table = self.table
        mask: Mask = current == np.arange(self._count, dtype=np.int32)
        if filters.thread is not None:
            mask &= table[THREAD] == fingerprint(filters.thread)
        if filters.kind is not None:
            mask &= (table[THREAD] == NO_THREAD) == (filters.kind == "fact")
        if filters.since is not None:
            mask &= table[AT] >= to_micros(filters.since)
        if filters.until is not None:
            mask &= table[AT] < to_micros(filters.until)
        if filters.where is not None:
            for first, segment in self.segments():
                mask[first : first + len(segment)] &= segment.matching(filters.where)
        return mask

    def select(self, filters: Filters, now: datetime) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Returns the origins and the current seqs of the memories that pass the filters, in order of origin."""
        mask = self.passing(filters, self.current_rows(now, filters.as_of))
        origins, seqs = self.table[ORIGIN][mask], self.table[SEQ][mask]
        order = origins.argsort(kind="stable")
        return origins[order], seqs[order]

    def neighbours(self, seq: int, now: datetime, reach: int = 1) -> tuple[list[int], list[int]]:
        """Returns the current seqs of up to `reach` messages before this entry and after it, in the thread's order."""
        seqs, current, links = self.table[SEQ], self.current_rows(now), self.links()
        start = int(seqs.searchsorted(seq))
        if start == self._count or seqs[start] != seq:
            return [], []

        def walk(side: int) -> list[int]:
            found: list[int] = []
            row = start
            while len(found) < reach and (row := links[side, row]) != NO_ROW:
                if current[row] != NO_ROW:
                    found.append(int(seqs[current[row]]))
            return found

        return walk(BEFORE)[::-1], walk(AFTER)

    def similar_facts(
        self,
        vectors: NDArray[np.float32],
        *,
        now: datetime,
        recorded_since: datetime | None,
        newest: int | None,
        at_least: float,
        limit: int,
    ) -> list[list[tuple[int, float]]]:
        """Returns, for each unit vector, the seqs and cosines of the closest current facts, best first."""
        rows = self._newest_facts(now, recorded_since, newest)
        if not len(rows):
            return [[] for _ in vectors]
        signs = self.vectors().whole_signs(rows)
        reach = _most_differing_bits(at_least, vectors.shape[1])
        near = [(differing_bits(signs, column[:, None]) <= reach).nonzero()[0] for column in sign_bits(vectors).T]
        wanted = distinct(np.concatenate(near))  # Each is unpacked once, however many of the vectors it is near.
        if not len(wanted):
            return [[] for _ in vectors]
        wholes = self.vectors().wholes(rows[wanted])
        seqs = self.table[SEQ][rows[wanted]]
        return [
            [(int(seqs[own[i]]), cosine) for i, cosine in closest(wholes[own] @ vector, at_least, limit)]
            for vector, own in zip(vectors, map(wanted.searchsorted, near), strict=True)
        ]

    def _newest_facts(self, now: datetime, recorded_since: datetime | None, newest: int | None) -> Ints:
        current = self.current_rows(now)
        wanted = span = self._count if newest is None else newest
        while True:
            # Widening the search only as needed keeps a write from reading the whole table.
            start = max(0, self._count - span - span // 8)
            table = self.table[:, start:]
            mask = (table[THREAD] == NO_THREAD) & (table[FLAGS] & columns.EMBEDDED != 0)
            if recorded_since is not None:
                mask &= table[RECORDED_AT] >= to_micros(recorded_since)
            rows = start + mask.nonzero()[0]
            rows = rows[current[rows] == rows]
            if len(rows) >= wanted or start == 0:
                newest_rows: Ints = rows[max(0, len(rows) - wanted) :]
                return newest_rows
            span *= 8

    def _settle(self) -> None:
        """Merges the segments that were just added, and with them any small ones that came before."""
        run, self._added = self._added, []
        size = sum(map(len, run))
        while (
            self._settled and (last := len(self._settled[-1])) < max(_TAIL, _GROWTH * size) and last + size <= _MERGED
        ):
            run.insert(0, self._settled.pop())
            self._settled_bytes.pop()
            size += last
        self._settled.append(Segment.merge(run))
        self._settled_bytes.append(_footprint(self._settled[-1]))


def _footprint(segment: Segment) -> int:
    return segment.nbytes + _SEGMENT_BYTES


def _most_differing_bits(cosine: float, dim: int) -> float:
    """Returns how many signs may differ between vectors this close, but for a chance of one in a million."""
    share = math.acos(max(-1, min(cosine, 1))) / math.pi
    return dim if dim <= 64 else share * dim + 5 * math.sqrt(dim * share * (1 - share)) + 4
