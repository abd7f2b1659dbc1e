"""Retention: hot frames turn warm, and stay so unless the settings ask for cold storage or deletion.

What old frames show about the holdout is summed first, so that it outlasts them.

Each block is dealt with in one transaction, and leaves only once its cold file is durable. So a run can be killed at
any point. At worst it has written a file whose frames are still in the store, and loading ignores what is there twice.
"""

import logging
from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime, time, timedelta, tzinfo
from functools import cached_property, partial

from memvouch.config import OLD_AFTER_DAYS, FrameSettings
from memvouch.feedback.frames.block_store import BlockStore, is_worth_merging, merge_small_blocks
from memvouch.feedback.frames.blocks import BlockCache, BlockInfo, FrameBlock, OutcomeBlock, StoredOutcome
from memvouch.feedback.frames.cold import FolderStorage, S3Storage, cold_storage, seal_cold
from memvouch.feedback.frames.linking import forget_outcome_ids
from memvouch.feedback.frames.owners import owner_by_space
from memvouch.feedback.frames.recording import announce
from memvouch.feedback.frames.summing import NewCounts, sum_old_frames
from memvouch.feedback.frames.table import Table
from memvouch.ledger.ledger import Ledger
from memvouch.ledger.work import UnitOfWork
from memvouch.types.errors import IntegrityError, Unavailable
from memvouch.types.frames import LAST_MS
from memvouch.types.time import DAY_MS, to_millis

logger = logging.getLogger("memvouch")

_DAY_TURNS_AT = time(3)


class Retention:
    """One run. Ages are reckoned from the last 03:00, so that frames move once a day however often it is run."""

    def __init__(self, ledger: Ledger, cache: BlockCache, settings: FrameSettings, zone: tzinfo) -> None:
        self._ledger = ledger
        self._cache = cache
        self._settings = settings
        now = ledger.clock()
        self._now_ms, turn_ms = to_millis(now), to_millis(_last_turn_of_day(now, zone))
        self._warm_before = turn_ms - round(settings.hot_days * DAY_MS)
        days = settings.leave_after_days
        self._cold_before = 0 if days is None else turn_ms - round(days * DAY_MS)
        self._sum_before = max(self._cold_before, turn_ms - OLD_AFTER_DAYS * DAY_MS)
        self._can_export = True

    def run(self) -> Counter[str]:
        """Ages every owner's frames, and returns the totals `archived_count` and `deleted_count`."""
        with self._ledger.view() as view:
            spaces = view.register.frame_spaces()
        moved = Counter[str]()
        for space in spaces:
            try:
                moved += self._apply_to(space)
            except IntegrityError as error:  # One owner's damage must not keep the others' frames for ever.
                logger.warning("Retention passed over damaged frames. %s", error)
        return moved

    def _apply_to(self, space: str) -> Counter[str]:
        with self._ledger.view() as view:
            block_store = BlockStore(view, space, self._cache)
            summed = sum_old_frames(block_store, self._sum_before)
        if summed:
            self._ledger.commit(partial(self._store_sum, space, summed))
        due = [entry for entry in (*block_store.manifest.frames, *block_store.manifest.outcomes) if self._is_due(entry)]
        counts = Counter[str]()
        for entry in due:
            expire = self._is_expired(entry) and self._export(space, entry)
            counts += self._ledger.commit(partial(self._age, space, entry, expire))
        if counts or is_worth_merging(block_store, at_least=2):
            self._ledger.commit(partial(self._finish, space, counts))
        return counts

    def _store_sum(self, space: str, summed: NewCounts, work: UnitOfWork) -> None:
        block_store = BlockStore(work, space, self._cache)
        # With no revision, the owner was erased meanwhile.
        is_current = block_store.revision and block_store.manifest.generation == summed.generation
        latest = summed if is_current else sum_old_frames(block_store, self._sum_before)
        if latest:
            latest.store(block_store)

    def _is_expired(self, entry: BlockInfo) -> bool:
        """Returns whether any part of the block has expired."""
        return entry.kept_until_ms <= self._now_ms if entry.tier == "cold" else entry.first_ms < self._cold_before

    def _is_due(self, entry: BlockInfo) -> bool:
        is_cooling = entry.tier == "hot" and not entry.serial and entry.first_ms < self._warm_before
        return is_cooling or self._is_expired(entry)

    @cached_property
    def _storage(self) -> FolderStorage | S3Storage:
        return cold_storage(self._settings.cold_location or "")

    def _export(self, space: str, entry: BlockInfo) -> bool:
        """Writes what has expired in a block to cold storage, if any is set. Returns whether it may now be deleted."""
        if self._settings.cold_location is None or entry.tier == "cold":
            return True
        if not self._can_export:
            return False
        with self._ledger.view() as view:
            block = BlockStore(view, space, self._cache).block(entry)
            if block is None or not len(expired := self._expired_in(block)):
                return False
            file, sealed = seal_cold(view, space, expired)
        try:
            self._storage.write(space, file.name, sealed)
        except Unavailable as error:
            logger.warning("Cold frames stay in the store, and maintain will try again. %s", error)
            self._can_export = False
        return self._can_export

    def _expired_in(self, block: FrameBlock | OutcomeBlock) -> Table | list[StoredOutcome]:
        if isinstance(block, FrameBlock):
            return block.table().where(block["at"] < self._cold_before)
        return [outcome for outcome in block.outcomes() if _last_ms(outcome) < self._cold_before]

    def _age(self, space: str, entry: BlockInfo, expire: bool, work: UnitOfWork) -> Counter[str]:
        block_store, counts = BlockStore(work, space, self._cache), Counter[str]()
        # If it was merged or erased meanwhile, the next run deals with what took its place.
        block = block_store.block(entry)
        keep_from = 0
        if expire:
            keep_from = LAST_MS + 1 if entry.tier == "cold" else self._cold_before
        if isinstance(block, FrameBlock) and (expire or entry.tier == "hot"):
            counts = self._age_frames(block_store, block, keep_from, partial(self._announce_each, work, space))
        elif isinstance(block, OutcomeBlock) and expire:
            outcomes = block.outcomes()
            gone = [outcome for outcome in outcomes if _last_ms(outcome) < keep_from]
            forget_outcome_ids(block_store, gone)
            block_store.note_gone([link.at_ms for outcome in gone for link in outcome.links])
            block_store.add_outcomes((outcome for outcome in outcomes if _last_ms(outcome) >= keep_from), entry.tier)
        else:
            return counts
        block_store.drop([block])
        if expire:
            block_store.note_removal()
        block_store.save()
        return counts

    def _age_frames(
        self, block_store: BlockStore, block: FrameBlock, keep_from: int, announce_each: Callable[[str, Table], None]
    ) -> Counter[str]:
        table, tier = block.table(), block.entry.tier
        deleted = table["at"] < keep_from
        archived = ~deleted & (table["at"] < self._warm_before) & (tier == "hot")
        warm = table.where(archived).archived(self._now_ms)
        block_store.add_frames(warm if self._settings.warm_after_days is None else warm.without_numbers(), "warm")
        block_store.add_frames(table.where(~deleted & ~archived), tier)
        block_store.note_gone(table["at"][deleted].tolist())
        if self._settings.announce_each_frame:
            announce_each("frame.archived", table.where(archived))
            announce_each("frame.deleted", table.where(deleted))
        return Counter(archived_count=int(archived.sum()), deleted_count=int(deleted.sum()))

    def _announce_each(self, work: UnitOfWork, space: str, topic: str, table: Table) -> None:
        owner, now = owner_by_space(work, space) or "", self._now_ms
        for at, number in zip(table["at"].tolist(), table["number"].tolist(), strict=True):
            announce(work, topic, owner, frame=(at, number), age_days=(now - at) // DAY_MS, timestamp_ms=now)

    def _finish(self, space: str, counts: Counter[str], work: UnitOfWork) -> None:
        if (owner := owner_by_space(work, space)) is None:
            return
        block_store = BlockStore(work, space, self._cache)
        while merge_small_blocks(block_store, at_least=2) > 0:
            pass
        block_store.save()
        if counts:
            totals = {name: counts[name] for name in ("archived_count", "deleted_count")}
            announce(work, "frame.archival.completed", owner, **totals, timestamp_ms=self._now_ms)


def _last_ms(outcome: StoredOutcome) -> int:
    """Returns the time by which an outcome is aged: the latest of its own and its frames'.

    One that another clock dated before its frame must stay as long as the frame, or it would never be summed.
    """
    return max([outcome.at_ms, *(link.at_ms for link in outcome.links)])


def _last_turn_of_day(now: datetime, zone: tzinfo) -> datetime:
    today = now.astimezone(zone).date()
    turns = (datetime.combine(day, _DAY_TURNS_AT, zone).astimezone(UTC) for day in (today, today - timedelta(days=1)))
    return next(turn for turn in turns if turn <= now)
