"""Erasure's reach into stored frames and outcomes. For those that arrive later, see erased.py."""

import logging
from collections.abc import Callable, Set
from functools import partial

from msgspec.structs import replace

from memvouch.frames.blocks import Block, FrameBlock, OutcomeBlock
from memvouch.frames.cache import BlockCache
from memvouch.frames.erased import memories_among, note_erased_names
from memvouch.frames.linking import forget_outcome_ids
from memvouch.frames.shelf import Shelf, shelves_drawing_on
from memvouch.ledger.part import Erased
from memvouch.ledger.work import UnitOfWork
from memvouch.model.errors import IntegrityError

logger = logging.getLogger("memvouch")

_TABLES = ("mv_frame_shelves", "mv_frame_blocks", "mv_frame_sources", "mv_outcome_ids")
_FEW = 16  # Up to so many words are searched for one by one.


def erase_frames(work: UnitOfWork, erased: Erased, cache: BlockCache) -> None:
    note_erased_names(work, erased.names)
    for space in erased.names:
        _clear_shelf(work, space, cache)
    if spaces := shelves_drawing_on(work, {*erased.seqs, *erased.names}):
        doomed = (seq for seqs in erased.seqs.values() for seq in seqs)
        memories = memories_among(work, erased.subjects, doomed).erased
        for space in sorted(spaces) if memories or erased.names else ():
            try:
                shelf = Shelf(work, space, cache)
            except IntegrityError as error:
                logger.warning("Frames that cannot be read were erased whole. %s", error)
                _clear_shelf(work, space, cache)
            else:
                _Scrub(shelf, memories, erased.names).run()
    for source in erased.names:
        work.session.run("DELETE FROM mv_frame_sources WHERE tenant = :tenant AND source = ?", source)


def erase_outcomes_of_unstored(shelf: Shelf, frames: Set[tuple[int, int]]) -> None:
    """These frames were erased in a queue. Outcomes may have named them from another process, and go with them."""
    _Scrub(shelf, set(), set(), gone=frames - shelf.held(frames)).run()


def _clear_shelf(work: UnitOfWork, space: str, cache: BlockCache) -> None:
    for block in work.session.column("SELECT block FROM mv_frame_blocks WHERE tenant = :tenant AND space = ?", space):
        cache.forget(block)
    for table in _TABLES:
        work.session.run(f"DELETE FROM {table} WHERE tenant = :tenant AND space = ?", space)


class _Scrub:
    """An erased memory leaves the frames that held it. A user's frames go whole, with the outcomes that named them."""

    def __init__(
        self, shelf: Shelf, memories: Set[str], users: Set[str], gone: Set[tuple[int, int]] = frozenset()
    ) -> None:
        self._shelf = shelf
        self._memories = memories
        self._users = users
        self._gone = set(gone)

    def run(self) -> None:
        shelf = self._shelf
        changed = [self._or_drop(block, partial(self._frames, block)) for block in shelf.frame_blocks()]
        changed += [self._or_drop(block, partial(self._outcomes, block)) for block in shelf.outcome_blocks()]
        if any(changed):
            shelf.note_removal()
            shelf.save()

    def _or_drop(self, block: Block, scrub: Callable[[], bool]) -> bool:
        try:
            return scrub()
        except IntegrityError as error:  # Damage must not stand in the way of an erasure.
            logger.warning("A block that cannot be read was erased whole. %s", error)
            self._shelf.drop([block])
            return True

    def _frames(self, block: FrameBlock) -> bool:
        if not (mentions(block, "entity", self._memories) or mentions(block, "user", self._users)):
            return False
        table = block.table()
        theirs = table.among("user", self._users)
        self._gone.update(zip(table["at"][theirs].tolist(), table["number"][theirs].tolist(), strict=True))
        self._shelf.drop([block])
        kept = table.where(~theirs).without_entities(self._memories)
        self._shelf.add_frames(kept, block.entry.tier, block.entry.kept_until_ms)
        return True

    def _outcomes(self, block: OutcomeBlock) -> bool:
        kept, dropped = [], []
        for outcome in block.outcomes():
            links = [link for link in outcome.links if (link.at_ms, link.number) not in self._gone]
            entities = [entity for entity in outcome.entities if entity not in self._memories]
            if outcome.named_its_frame and not links:
                dropped.append(outcome)
            else:
                kept.append(replace(outcome, links=links, entities=entities))
        if kept == block.outcomes():
            return False
        forget_outcome_ids(self._shelf, dropped)
        self._shelf.drop([block])
        self._shelf.add_outcomes(kept, block.entry.tier, block.entry.kept_until_ms)
        return True


def mentions(block: FrameBlock, column: str, words: Set[str]) -> bool:
    if len(words) <= _FEW:
        return any(block.code_of(column, word) is not None for word in words)
    return not words.isdisjoint(block.words(column))
