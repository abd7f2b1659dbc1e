"""Erasing memories and people from stored frames and outcomes.

Frames that arrive after an erasure, from a queue, a log or a cold file, are filtered on the way in: see `owners.py`.
"""

import logging
from collections.abc import Callable, Iterable, Set
from functools import partial
from itertools import chain, compress

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike, NDArray

from memvouch._util.batching import pages
from memvouch.feedback.frames.block_store import BlockStore, stored_blocks
from memvouch.feedback.frames.blocks import Block, BlockCache, CountBlock, FrameBlock, OutcomeBlock
from memvouch.feedback.frames.linking import forget_outcome_ids
from memvouch.feedback.frames.owners import memories_among, note_erased_names
from memvouch.ledger.part import Erased
from memvouch.ledger.work import UnitOfWork
from memvouch.types.errors import IntegrityError
from memvouch.types.ids import is_opaque_id

logger = logging.getLogger("memvouch")

Keys = NDArray[np.void]  # Fixed runs of bytes, which take a tenth of the memory of a set.

_TABLES = ("mv_frame_shelves", "mv_frame_blocks", "mv_outcome_ids")
_FEW = 16  # Up to so many words are searched for one by one.


def erase_frames(work: UnitOfWork, erased: Erased, cache: BlockCache) -> set[str]:
    """Takes what was erased out of every owner's frames, and returns the spaces whose frames changed."""
    note_erased_names(work, erased.names)
    changed = set(erased.names)
    for space in erased.names:
        _delete_all(work, space, cache)
    if spaces := work.register.frame_spaces_drawing_on({*erased.seqs, *erased.names}):
        gone = (memories_among(work, page, erased.episodes).erased for page in pages(erased.memory_ids))
        memories = _Ids(chain.from_iterable(gone))
        if memories or erased.names:
            changed.update(space for space in sorted(spaces) if _erase_in(work, space, memories, erased.names, cache))
    for source in erased.names:
        work.register.remove_source(source)
    return changed


def erase_outcomes_of_unstored(block_store: BlockStore, frames: Set[tuple[int, int]]) -> None:
    """Erases the outcomes that named frames which were erased while queued. Another process may have stored some."""
    _Eraser(block_store, _Ids(()), set(), gone=frames - block_store.held(frames)).run()


def _erase_in(work: UnitOfWork, space: str, memories: "_Ids", users: Set[str], cache: BlockCache) -> bool:
    """Erases them from one owner's frames, and returns whether anything went."""
    try:
        block_store = BlockStore(work, space, cache)
    except IntegrityError as error:
        logger.warning("Frames that cannot be read were erased whole. %s", error)
        _delete_all(work, space, cache)
        return True
    return _Eraser(block_store, memories, users).run()


def _delete_all(work: UnitOfWork, space: str, cache: BlockCache) -> None:
    for block in stored_blocks(work, space):
        cache.forget(block)
    work.register.remove_manifest(space)
    for table in _TABLES:
        work.session.run(f"DELETE FROM {table} WHERE tenant = :tenant AND space = ?", space)


class _Ids:
    """Opaque ids, sorted in one array, since there may be millions."""

    def __init__(self, ids: Iterable[str]) -> None:
        self._sorted = np.fromiter(map(bytes.fromhex, ids), "V12")
        self._sorted.sort()

    def __len__(self) -> int:
        return len(self._sorted)

    def among(self, words: Iterable[str]) -> set[str]:
        ids = list(filter(is_opaque_id, words))
        sought = np.frombuffer(bytes.fromhex("".join(ids)), "V12")
        return set(compress(ids, _is_among(sought, self._sorted)))

    def selected_in(self, block: FrameBlock) -> set[str]:
        if len(self) > _FEW:
            return self.among(block.words("entity"))
        return {word for word in self._words() if block.code_of("entity", word) is not None}

    def named_in(self, block: OutcomeBlock) -> set[str]:
        named = block.entities()
        if len(self) > _FEW:
            return self.among(named.tolist())
        return {word for word in self._words() if named.code_of(word) is not None}

    def _words(self) -> list[str]:
        return list(map(bytes.hex, self._sorted.tolist()))


class _Eraser:
    """Rewrites one owner's blocks without some memories and users.

    An erased memory leaves the frames that held it. A user's frames go whole, with the outcomes that named them.
    """

    def __init__(
        self, block_store: BlockStore, memories: _Ids, users: Set[str], gone: Set[tuple[int, int]] = frozenset()
    ) -> None:
        self._block_store = block_store
        self._memories = memories
        self._users = users
        self._gone = [_frame_keys(list(gone))]

    def run(self) -> bool:
        """Returns whether anything went."""
        block_store = self._block_store
        changed = [self._or_drop(block, partial(self._frames, block)) for block in block_store.frame_blocks()]
        gone = np.concatenate(self._gone)
        gone.sort()
        changed += [
            self._or_drop(block, partial(self._outcomes, block, gone)) for block in block_store.outcome_blocks()
        ]
        changed += [self._or_drop(block, partial(self._counts, block)) for block in block_store.count_blocks()]
        if any(changed):
            block_store.note_removal()
            block_store.save()
        return any(changed)

    def _or_drop(self, block: Block, erase: Callable[[], bool]) -> bool:
        try:
            return erase()
        except IntegrityError as error:  # Damage must not stand in the way of an erasure.
            logger.warning("A block that cannot be read was erased whole. %s", error)
            self._block_store.drop([block])
            return True

    def _frames(self, block: FrameBlock) -> bool:
        memories = self._memories.selected_in(block)
        if not (memories or _mentions(block, "user", self._users)):
            return False
        table = block.table()
        theirs = table.among("user", self._users)
        self._gone.append(_frame_keys(np.column_stack([table["at"][theirs], table["number"][theirs]])))
        self._block_store.drop([block])
        kept = table.where(~theirs).without_entities(memories)
        self._block_store.add_frames(kept, block.entry.tier, block.entry.kept_until_ms)
        return True

    def _counts(self, block: CountBlock) -> bool:
        counts = block.counts()
        memories = self._memories.among(count.entity for count in counts)
        kept = [count for count in counts if count.entity not in memories and count.user not in self._users]
        if len(kept) == len(counts):
            return False
        self._block_store.drop([block])
        self._block_store.add_counts(kept)
        return True

    def _outcomes(self, block: OutcomeBlock, gone: Keys) -> bool:
        memories, broken = self._memories.named_in(block), set[tuple[int, int]]()
        if len(gone):
            linked = [(link.at_ms, link.number) for outcome in block.outcomes() for link in outcome.links]
            broken.update(compress(linked, _is_among(_frame_keys(linked), gone)))
        if not (memories or broken):
            return False
        kept, dropped = [], []
        for outcome in block.outcomes():
            if not broken and memories.isdisjoint(outcome.entities):
                kept.append(outcome)
                continue
            links = [link for link in outcome.links if (link.at_ms, link.number) not in broken]
            entities = [entity for entity in outcome.entities if entity not in memories]
            if outcome.named_its_frame and not links:
                dropped.append(outcome)
            else:
                kept.append(replace(outcome, links=links, entities=entities))
        forget_outcome_ids(self._block_store, dropped)
        self._block_store.drop([block])
        self._block_store.add_outcomes(kept, block.entry.tier, block.entry.kept_until_ms)
        return True


def _frame_keys(times_and_numbers: ArrayLike) -> Keys:
    return np.frombuffer(np.array(times_and_numbers, np.int64).tobytes(), "V16")


def _is_among(sought: Keys, in_order: Keys) -> NDArray[np.bool_]:
    return in_order.searchsorted(sought, "left") < in_order.searchsorted(sought, "right")


def _mentions(block: FrameBlock, column: str, words: Set[str]) -> bool:
    if len(words) <= _FEW:
        return any(block.code_of(column, word) is not None for word in words)
    return not words.isdisjoint(block.words(column))
