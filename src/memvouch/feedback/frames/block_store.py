"""One owner's blocks, the authenticated manifest that lists them, and the merging that keeps them few.

The register vouches for the manifest, and each block is sealed under the random id that the manifest gives it. So a
block or a manifest that is removed, changed or put back is noticed. Blocks never change: to edit one is to drop it and
add another. Only blocks of about one size are merged, so a frame is rewritten only a few times.
"""

import logging
import math
import secrets
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from operator import attrgetter
from typing import TypeVar

import msgspec
import numpy as np
from msgspec import Struct

from memvouch._util.batching import pages
from memvouch.feedback.frames.blocks import (
    WHOLE,
    Block,
    BlockCache,
    BlockInfo,
    Count,
    CountBlock,
    FrameBlock,
    FrameLink,
    OutcomeBlock,
    StoredOutcome,
    encode_frames,
    encode_outcomes,
)
from memvouch.feedback.frames.table import Table
from memvouch.ledger.episode import sha256
from memvouch.ledger.view import View
from memvouch.storage.database import PADDING
from memvouch.storage.sealing import Identity
from memvouch.types.errors import IntegrityError
from memvouch.types.frames import LAST_MS, Tier

logger = logging.getLogger("memvouch")

B = TypeVar("B", bound=Block)
T = TypeVar("T")

MAX_FRAMES, MAX_OUTCOMES = 65_536, 8192  # In one block, which is the most that has to be rewritten at a time.

# Where each class of sizes ends. Larger blocks stay as they are.
_FRAME_CLASSES = (256, 2048, MAX_FRAMES // 4)
_OUTCOME_CLASSES = (64, 512, MAX_OUTCOMES // 2)


class Summed(Struct, array_like=True, frozen=True):
    """Says which links from outcomes to frames have been summed into counts. By default, none has."""

    serial: int = 0  # Those of the outcomes up to this one,
    before_ms: int = 0  # to frames before this time.
    outcomes_from_ms: int = 0  # Those outcomes' other links are all in outcomes from this time on.
    first_gone_ms: int = LAST_MS  # The times of the first and the last frame that retention has taken away.
    last_gone_ms: int = -1

    def covers(self, outcome: StoredOutcome, link: FrameLink) -> bool:
        """Returns whether the counts include this link.

        A frame that comes back from a cold file or a log has outcomes with new serials, but must count only once.
        """
        has_come_back = self.first_gone_ms <= link.at_ms <= self.last_gone_ms
        return link.at_ms < self.before_ms and (outcome.serial <= self.serial or has_come_back)


class BlockManifest(Struct, array_like=True):
    """The list of one owner's blocks."""

    frames: list[BlockInfo] = []
    outcomes: list[BlockInfo] = []
    serial: int = 0  # That of the last outcome stored.
    generation: str = ""  # A random token, replaced whenever a frame, an entity or an outcome is taken away.
    counts: list[BlockInfo] = []
    summed: Summed = Summed()  # It changes only with the generation.


_decode_manifest = msgspec.msgpack.Decoder(BlockManifest).decode


class BlockStore:
    """One owner's blocks, as of a view. To change them, the view must be a unit of work, and `save` must follow.

    Opening it, or reading a block, raises `IntegrityError` (`frames_changed`) if what is stored was tampered with.
    """

    def __init__(self, view: View, space: str, cache: BlockCache) -> None:
        self.view = view
        self.space = space
        self._cache = cache
        row = view.session.row("SELECT mac, manifest FROM mv_frame_shelves WHERE tenant = :tenant AND space = ?", space)
        if row and not view.tenant.hasher.matches(("frames", space, sha256(row[1])), row[0]):
            raise damaged_frames(space, "have a list of blocks that was changed")
        if not view.register.has_manifest(space, row[0] if row else None):
            raise damaged_frames(space, "were taken away, or replaced by older ones")
        self.revision: bytes = row[0] if row else b""  # As it was when read. It differs after any change.
        self.manifest = _decode_manifest(row[1]) if row else BlockManifest()

    def frame_blocks(self, first_ms: int = 0, last_ms: int = LAST_MS) -> list[FrameBlock]:
        """Returns the blocks that may hold frames of this time, both ends included. Their times can overlap."""
        entries = _overlapping(self.manifest.frames, first_ms, last_ms)
        return [FrameBlock(entry, self.read_part, self._cache) for entry in entries]

    def outcome_blocks(self, first_ms: int = 0, last_ms: int = LAST_MS) -> list[OutcomeBlock]:
        entries = _overlapping(self.manifest.outcomes, first_ms, last_ms)
        return [OutcomeBlock(entry, self.read_part, self._cache) for entry in entries]

    def count_blocks(self) -> list[CountBlock]:
        return [CountBlock(entry, self.read_part, self._cache) for entry in self.manifest.counts]

    def block(self, entry: BlockInfo) -> FrameBlock | OutcomeBlock | None:
        """Returns the block with this entry, or None if the manifest has ceased to list it."""
        if entry in self.manifest.frames:
            return FrameBlock(entry, self.read_part, self._cache)
        return OutcomeBlock(entry, self.read_part, self._cache) if entry in self.manifest.outcomes else None

    def held(self, keys: Set[tuple[int, int]]) -> set[tuple[int, int]]:
        """Returns those of these frames, each given by its time and number, that are stored here."""
        if not keys:
            return set()
        at, number = np.array(list(keys), np.int64).T
        found = np.zeros(len(keys), bool)
        for block in self.frame_blocks(int(at.min()), int(at.max())):
            found |= block.find(at, number) >= 0
        return set(zip(at[found].tolist(), number[found].tolist(), strict=True))

    def read_part(self, entry: BlockInfo, part: str) -> bytes:
        row = self.view.session.row(
            "SELECT sealed FROM mv_frame_blocks WHERE tenant = :tenant AND space = ? AND block = ? AND part = ?",
            *(self.space, entry.id, part),
        )
        plain = self.view.try_open(self.space, entry.epoch, self._identity(entry, part), row[0]) if row else None
        if not plain:
            raise damaged_frames(self.space, f"have a block, {entry.id}, that is missing or was changed")
        return plain

    def add_frames(self, table: Table, tier: Tier, kept_until_ms: int = 0) -> None:
        if not len(table):
            return
        table = table.in_order()
        pieces: Iterable[Table] = [table]
        if len(table) > MAX_FRAMES:
            pieces = map(table.take, np.array_split(np.arange(len(table)), math.ceil(len(table) / MAX_FRAMES)))
        for piece in pieces:
            first, last = int(piece["at"][0]), int(piece["at"][-1])
            entry = BlockInfo(secrets.randbits(63), tier, len(piece), first, last, self._epoch(), 0, kept_until_ms)
            self._write(entry, encode_frames(piece))
            self.manifest.frames.append(entry)

    def add_outcomes(self, outcomes: Iterable[StoredOutcome], tier: Tier, kept_until_ms: int = 0) -> None:
        for page in pages(sorted(outcomes, key=attrgetter("at_ms", "serial")), MAX_OUTCOMES):
            first, last, serial = page[0].at_ms, page[-1].at_ms, max(outcome.serial for outcome in page)
            block_id, parts = secrets.randbits(63), encode_outcomes(page)
            entry = BlockInfo(
                block_id, tier, len(page), first, last, self._epoch(), serial, kept_until_ms, len(parts) > 1
            )
            self._write(entry, parts)
            self.manifest.outcomes.append(entry)

    def add_counts(self, counts: Iterable[Count]) -> None:
        for page in pages(counts, MAX_OUTCOMES):
            entry = BlockInfo(secrets.randbits(63), "warm", len(page), 0, LAST_MS, self._epoch())
            self._write(entry, {WHOLE: msgspec.msgpack.encode(page)})
            self.manifest.counts.append(entry)

    def next_serial(self) -> int:
        self.manifest.serial += 1
        return self.manifest.serial

    def drop(self, blocks: Sequence[Block]) -> None:
        if not blocks:
            return
        ids, manifest = [block.entry.id for block in blocks], self.manifest
        self.view.session.run(
            "DELETE FROM mv_frame_blocks WHERE tenant = :tenant AND space = ? AND block IN (?*)", self.space, ids
        )
        manifest.frames = [entry for entry in manifest.frames if entry.id not in ids]
        manifest.outcomes = [entry for entry in manifest.outcomes if entry.id not in ids]
        manifest.counts = [entry for entry in manifest.counts if entry.id not in ids]
        for block_id in ids:
            self._cache.forget(block_id)

    def note_removal(self) -> None:
        """Starts a new generation, so that every process drops the trials that it has cached."""
        self.manifest.generation = secrets.token_hex(8)

    def note_gone(self, times: Sequence[int]) -> None:
        """Records that retention took away the frames of these times, or their outcomes. `note_removal` must follow."""
        summed = self.manifest.summed
        first, last = min([summed.first_gone_ms, *times]), max([summed.last_gone_ms, *times])
        self.manifest.summed = msgspec.structs.replace(summed, first_gone_ms=first, last_gone_ms=last)

    def note_sources(self, sources: Iterable[str]) -> None:
        """Records that these frames may name those spaces' memories or owners, so that an erasure there looks here."""
        self.view.register.add_sources(self.space, sources)

    def save(self) -> None:
        """Stores the manifest, and lists it in the register."""
        manifest = msgspec.msgpack.encode(self.manifest)
        mac = self.view.tenant.hasher.digest(("frames", self.space, sha256(manifest)))
        self.view.register.set_manifest(self.space, mac)
        self.view.session.run(
            "INSERT INTO mv_frame_shelves VALUES (:tenant, ?, ?, ?) "
            "ON CONFLICT (tenant, space) DO UPDATE SET mac = excluded.mac, manifest = excluded.manifest",
            *(self.space, mac, manifest),
        )

    def _epoch(self) -> int:
        return self.view.key_epoch(self.space)

    def _write(self, entry: BlockInfo, parts: dict[str, bytes]) -> None:
        cipher = self.view.cipher(self.space, entry.epoch)
        for part, plain in parts.items():
            self.view.session.insert(
                "INSERT INTO mv_frame_blocks VALUES (:tenant, ?, ?, ?, ?, ?)",
                *(self.space, entry.id, part, PADDING, cipher.seal(self._identity(entry, part), plain)),
            )

    def _identity(self, entry: BlockInfo, part: str) -> Identity:
        return ("frames", self.space, entry.id, part)


def stored_blocks(view: View, space: str) -> list[int]:
    """Returns the ids of the blocks that have rows, whatever the manifest says."""
    return view.session.column("SELECT block FROM mv_frame_blocks WHERE tenant = :tenant AND space = ?", space)


def damaged_frames(space: str, fault: str) -> IntegrityError:
    return IntegrityError("frames_changed", f"The frames of the space with id {space} {fault}. Restore a backup.")


def merge_small_blocks(block_store: BlockStore, at_least: int = 8) -> int:
    """Merges each class of sizes that has `at_least` blocks, and returns by how many the blocks became fewer."""
    before = len(block_store.manifest.frames) + len(block_store.manifest.outcomes)
    for tier, tables in _take_mergeable(
        block_store, block_store.frame_blocks(), FrameBlock.table, _FRAME_CLASSES, at_least
    ):
        block_store.add_frames(Table.joined(tables), tier)
    for tier, lists in _take_mergeable(
        block_store, block_store.outcome_blocks(), OutcomeBlock.outcomes, _OUTCOME_CLASSES, at_least
    ):
        block_store.add_outcomes((outcome for outcomes in lists for outcome in outcomes), tier)
    return before - len(block_store.manifest.frames) - len(block_store.manifest.outcomes)


def is_worth_merging(block_store: BlockStore, at_least: int) -> bool:
    frames = _mergeable(block_store.frame_blocks(), _FRAME_CLASSES, at_least)
    return bool(frames or _mergeable(block_store.outcome_blocks(), _OUTCOME_CLASSES, at_least))


def _mergeable(blocks: Sequence[B], classes: Sequence[int], at_least: int) -> list[list[B]]:
    groups: defaultdict[tuple[Tier, int], list[B]] = defaultdict(list)
    for block in blocks:
        if block.entry.count < classes[-1] and block.entry.tier != "cold":
            groups[block.entry.tier, bisect_right(classes, block.entry.count)].append(block)
    return [group for group in groups.values() if len(group) >= at_least]


def _take_mergeable(
    block_store: BlockStore, blocks: Sequence[B], read: Callable[[B], T], classes: Sequence[int], at_least: int
) -> Iterator[tuple[Tier, list[T]]]:
    """Drops each group of blocks that should be merged, and yields its tier and what its blocks held."""
    for group in _mergeable(blocks, classes, at_least):
        contents: dict[B, T] = {}
        for block in group:
            try:
                contents[block] = read(block)
            except IntegrityError as error:  # It stays for `verify` to report, and must not stop new frames.
                logger.warning("A damaged block was left unmerged. %s", error)
        if contents:
            block_store.drop(list(contents))
            yield group[0].entry.tier, list(contents.values())


def _overlapping(entries: list[BlockInfo], first_ms: int, last_ms: int) -> list[BlockInfo]:
    return [entry for entry in entries if entry.first_ms <= last_ms and entry.last_ms >= first_ms]
