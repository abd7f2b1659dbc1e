"""The indexes that a process holds in memory, bounded in size and brought up to date before each use.

Locks are taken in one order: spaces by id, then the database. So no index is ever opened inside a view or a job.
"""

import logging
import threading
from array import array
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import NamedTuple

from memvouch._util.batching import pages
from memvouch.index.arrays import Floats
from memvouch.index.segment import Segment
from memvouch.index.space_index import SpaceIndex
from memvouch.index.stored_segments import LARGEST_SEGMENT, LONGEST_TAIL, Packer, Records, StoredSegments, weight
from memvouch.ledger.episode import ERASURE
from memvouch.ledger.head import Head
from memvouch.ledger.ledger import Ledger
from memvouch.ledger.view import View
from memvouch.types.bodies import MemoryBody
from memvouch.types.errors import MemvouchError

logger = logging.getLogger("memvouch")

_SLOT_BYTES = 1024
_MOST_UNINDEXED = 2 * LONGEST_TAIL  # By then they are packed, so the index need not analyze them a second time.
_QUICKLY_READ, _QUICKLY_BUILT = 100_000, 2 * LONGEST_TAIL  # Entries. Either takes about 0.15 seconds.


class NewEntry(NamedTuple):
    """A memory that this process has just written, and has not added to the index yet."""

    seq: int
    recorded_at: datetime
    at: datetime
    direction: Floats | None  # Its unit vector, if it is a fact that has one.
    readings: bytes


@dataclass(slots=True)
class _IndexSlot:
    space: str
    lock: threading.Lock = field(default_factory=threading.Lock)
    index: SpaceIndex = field(default_factory=SpaceIndex)
    head: Head | None = None  # What the index is up to date with; None until it is loaded.
    loose: int = 0  # Roughly the `weight` of its memories that are in no stored segment.
    size: int = 0
    unindexed: list[NewEntry] = field(default_factory=list)  # The episodes that follow `head`, with none between.


class IndexCache:
    """Lends out the index of each space. There is no invalidation: each use compares it with the ledger's head."""

    def __init__(self, ledger: Ledger, stored: StoredSegments, packer: Packer, capacity_bytes: int) -> None:
        self._ledger = ledger
        self._stored = stored
        self._packer = packer
        self._capacity = capacity_bytes
        self._slots: OrderedDict[str, _IndexSlot] = OrderedDict()  # Least recently used first.
        self._lock = threading.Lock()
        self.size = 0

    @contextmanager
    def open(self, spaces: Iterable[str]) -> Iterator[tuple[View, dict[str, SpaceIndex]]]:
        """Yields a view, and the indexes of these spaces exactly as of that view. They stay locked until the end."""
        slots = [self._slot(space) for space in sorted(set(spaces))]
        with ExitStack() as stack:
            for slot in slots:
                stack.enter_context(slot.lock)
            self._pack_first([slot for slot in slots if slot.head is None])
            view = stack.enter_context(self._ledger.view())  # After the locks, so that no index is ahead of it.
            stack.callback(self._account, slots)
            for slot in slots:
                self._catch_up(view, slot)
            yield view, {slot.space: slot.index for slot in slots}
        for slot in slots:
            self._pack_if_due(slot)

    @contextmanager
    def open_for_write(self, space: str, head: Head) -> Iterator[tuple[int, SpaceIndex, list[NewEntry]]]:
        """Yields a seq no less than `head.seq`, and the index and new entries that together are complete up to it.

        Indexing one entry costs nearly as much as indexing many, so in a run of writes it is left for later.
        """
        slot = self._slot(space)
        with slot.lock:
            known, count = slot.head, len(slot.unindexed)
            if known and _revision(known) == _revision(head) and known.seq + count == head.seq:
                yield head.seq, slot.index, slot.unindexed
                return
        with self.open([space]) as (view, indexes):
            yield view.head.seq, indexes[space], []

    def is_quick_to_open(self, space: str, head: Head) -> bool:
        """Whether the index is loaded, or would load in a moment. After an upgrade, even a small one may not."""
        if (known := self._slot(space).head) and known.index_revision == head.index_revision:
            return True
        with self._ledger.view() as view:
            packed, loose = self._count(view, space)
        return packed <= _QUICKLY_READ and loose < _QUICKLY_BUILT

    def note_new_entry(self, space: str, entry: NewEntry) -> None:
        """Keeps an entry for `open_for_write`. It must be a first version that is in force and does not expire."""
        slot = self._slot(space)
        with slot.lock:
            count = len(slot.unindexed)
            if slot.head and entry.seq == slot.head.seq + count + 1 and count < _MOST_UNINDEXED:
                slot.unindexed.append(entry)

    def note_writes(self, space: str, records: Records) -> None:
        """Counts records that were just committed, and packs a segment once there are enough."""
        slot = self._slot(space)
        slot.loose += weight(records)
        self._pack_if_due(slot, records)

    def note_erasure(self, spaces: Iterable[str]) -> None:
        """Takes what was erased out of this process's memory now, rather than at the next read."""
        self._stored.forget_readings()
        for slot in filter(None, map(self._slots.get, spaces)):
            with slot.lock:
                slot.unindexed = []
                if slot.head is not None:
                    with self._ledger.view() as view:
                        self._remove_erased(view, slot, slot.head)
                    self._account([slot])

    def clear(self) -> None:
        with self._lock:
            self._slots.clear()
            self.size = 0

    def _slot(self, space: str) -> _IndexSlot:
        with self._lock:
            if space not in self._slots:
                self._slots[space] = _IndexSlot(space, size=_SLOT_BYTES)
                self.size += _SLOT_BYTES
            self._slots.move_to_end(space)
            return self._slots[space]

    def _account(self, used: list[_IndexSlot]) -> None:
        """Updates the sizes of these slots, and evicts the least recently used until the cache fits."""
        with self._lock:
            for slot in used:
                if self._slots.get(slot.space) is slot:
                    size = _SLOT_BYTES + slot.index.nbytes
                    self.size, slot.size = self.size + size - slot.size, size
            # What was just used stays even if it is too big, or every read would load it again.
            while self.size > self._capacity and len(self._slots) > len(used):
                self.size -= self._slots.popitem(last=False)[1].size

    def _count(self, view: View, space: str) -> tuple[int, int]:
        """Returns how many entries are in usable segments, and how many are not. It stops counting those at a few."""
        spans = [span for span in self._stored.spans(view, space) if span.stamp == self._stored.stamp(view)]
        gaps = zip([0, *(span.last for span in spans)], [*(span.after for span in spans), view.head.seq], strict=True)
        loose = (len(view.seqs_in(space, MemoryBody.kind, *gap, _QUICKLY_BUILT)) for gap in gaps if gap[0] < gap[1])
        return sum(span.entries for span in spans), sum(loose)

    def _pack_first(self, unloaded: list[_IndexSlot]) -> None:
        """After an upgrade or a rebuild, loading and then packing would analyze every memory twice."""
        if unloaded:
            with self._ledger.view() as view:
                unpacked = [slot for slot in unloaded if self._count(view, slot.space)[1] >= _QUICKLY_BUILT]
            for slot in unpacked:
                self._pack(slot)

    def _catch_up(self, view: View, slot: _IndexSlot) -> None:
        known, slot.head = slot.head, None  # If this fails halfway, the next use starts afresh.
        slot.unindexed = []
        if known is None or known.index_revision != view.head.index_revision:
            slot.index = SpaceIndex()  # Lets go of the old one first.
            slot.index.extend(list(self._from_segments(view, slot, after=0)))
        elif known.seq < view.head.seq:
            self._remove_erased(view, slot, known)
            # Opening a segment for the sake of a few of its entries costs more than reading their rows.
            read = self._from_segments if _has_many_after(view, slot.space, known.seq) else self._from_rows
            slot.index.extend(list(read(view, slot, known.seq)))
        if known is not None and known.late_vectors != view.head.late_vectors:
            slot.index.change(partial(self._stored.with_late_vectors, view))
        slot.head = view.head

    def _remove_erased(self, view: View, slot: _IndexSlot, known: Head) -> None:
        erasures = view.episodes_in(slot.space, ERASURE, after=known.seq)
        if erased := array("q", (seq for erasure in erasures for seq in erasure.erased_seqs())):
            slot.index.remove(erased)

    def _from_segments(self, view: View, slot: _IndexSlot, after: int) -> Iterator[Segment]:
        """Yields what follows `after`: stored segments, and segments built from rows where none is stored."""
        for span in self._stored.spans(view, slot.space):
            if span.last > after and (segment := self._stored.read(view, span)) is not None:
                yield from self._from_rows(view, slot, after, span.after)
                segment = self._stored.with_late_vectors(view, segment)
                yield segment if span.after >= after else segment.without(segment.seqs[segment.seqs <= after].tolist())
                after = span.last
        yield from self._from_rows(view, slot, after)

    def _from_rows(self, view: View, slot: _IndexSlot, after: int, through: int | None = None) -> Iterator[Segment]:
        through = view.head.seq if through is None else through
        if after < through:
            for records in pages(view.in_space(MemoryBody, slot.space, after, through), LARGEST_SEGMENT):
                slot.loose += weight(records)
                yield self._stored.build(view, records)

    def _pack_if_due(self, slot: _IndexSlot, just_written: Records = ()) -> None:
        if slot.loose >= LONGEST_TAIL:
            self._pack(slot, just_written)

    def _pack(self, slot: _IndexSlot, just_written: Records = ()) -> None:
        slot.loose = 0
        try:
            self._packer.pack(slot.space, just_written)
        except MemvouchError as error:  # The call that got us here has its own work to do, and must not fail.
            logger.warning("An index could not be packed, so it will load more slowly. %s", error)


def _revision(head: Head) -> tuple[int, int]:
    """Returns what changes when indexes do without any episode."""
    return head.index_revision, head.late_vectors


def _has_many_after(view: View, space: str, seq: int) -> bool:
    if view.head.seq - seq < LONGEST_TAIL:
        return False
    return len(view.seqs_in(space, MemoryBody.kind, seq, view.head.seq, LONGEST_TAIL)) == LONGEST_TAIL
