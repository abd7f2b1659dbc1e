"""Blocks: frames or outcomes, in order of time, as they are stored.

A large block of frames is stored in parts, so that a query opens only the columns that it needs. It also has a bitset
of frames for each of its commonest entities; the others are found by a scan of the slots.
"""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import msgspec
import numpy as np
from msgspec import Struct

from memvouch.feedback.frames.packing import (
    Packed,
    Words,
    pack,
    pack_raw,
    pack_words,
    unpack,
)
from memvouch.feedback.frames.table import CODED, PER_FRAME, PER_SLOT, Array, Table, frames_of_slots
from memvouch.types.frames import OutcomeType, Tier

WHOLE = "whole"  # The one part of a block that is not split.
_NAMED = "named"  # A second part of a large block of outcomes: the entities that they name.

_LARGE = 2048  # A block with this many frames is split into `_PARTS`.
_MANY_OUTCOMES = 512  # A block with so many lists their entities.
_BITSETS = 64  # So many of its entities get a bitset.
_TEXT_BYTES, _OUTCOME_BYTES = 80, 600  # About what each takes in memory.
_PARTS = {
    "names": ("entity words", "user words"),
    "bitsets": ("common", "bitsets"),
    "time": ("at", "number"),
    "context": ("context", "context words", "rho"),
    "slots": ("width", "entity", "withheld"),
    "ranks": ("rank", "pinned", "holdout", "user"),
    "details": ("stimulus", "budget", "nodes", "created", "archived"),
    "scores": ("energy", "score"),
}
_PART_OF = {column: part for part, columns in _PARTS.items() for column in columns}

T = TypeVar("T")


class BlockCache:
    """A cache of bounded size, which drops the blocks that were used longest ago. Threads may share it.

    A block never changes and its id never recurs, so nothing here goes stale.
    """

    def __init__(self, max_bytes: int) -> None:
        self._room = max_bytes
        self._blocks: OrderedDict[int, dict[Hashable, tuple[Any, int]]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, block: int, what: Hashable, load: Callable[[], tuple[T, int]]) -> T:
        """Returns a block's `what`. If it is not cached, `load` gives it and about how many bytes it takes."""
        value: T
        with self._lock:
            if (held := self._blocks.get(block)) and what in held:
                self._blocks.move_to_end(block)
                value = held[what][0]
                return value
        value, size = load()
        with self._lock:
            held = self._blocks.setdefault(block, {})
            if what not in held:
                held[what] = value, size
                self._room -= size
            self._blocks.move_to_end(block)
            while self._room < 0 and len(self._blocks) > 1:
                self._release(next(iter(self._blocks)))
        return value

    def forget(self, block: int) -> None:
        with self._lock:
            self._release(block)

    def _release(self, block: int) -> None:
        self._room += sum(size for _, size in self._blocks.pop(block, {}).values())


class BlockInfo(Struct, array_like=True, frozen=True, gc=False):
    """A block, as its owner's manifest lists it."""

    id: int
    tier: Tier
    count: int
    first_ms: int
    last_ms: int
    epoch: int
    serial: int = 0  # The highest among its outcomes; 0 for a block of frames.
    kept_until_ms: int = 0  # For what was loaded from cold files.
    is_split: bool = False  # For outcomes: whether it has the second part.


class FrameLink(Struct, array_like=True, frozen=True, gc=False):
    """An outcome's link to the frame with this time and number."""

    at_ms: int
    number: int
    confidence: float


class StoredOutcome(Struct, array_like=True, frozen=True, gc=False):
    """An outcome, as a block holds it."""

    at_ms: int
    serial: int  # Counts its owner's outcomes in the order in which they were stored.
    id: str
    type: OutcomeType
    kind: str | None
    entities: list[str]
    links: list[FrameLink]
    named_its_frame: bool


class Count(Struct, array_like=True, frozen=True, gc=False):
    """How many old frames had the same draw of the holdout for an entity, and the same result."""

    user: str  # The opaque id of the user's space, or empty.
    entity: str
    kind: str | None
    holdout: float
    withheld: bool
    success: bool
    first_ms: int  # The time of the earliest.
    frames: int


_decode_counts = msgspec.msgpack.Decoder(list[Count]).decode
decode_outcomes = msgspec.msgpack.Decoder(list[StoredOutcome]).decode
_decode_part = msgspec.msgpack.Decoder(dict[str, Packed]).decode


class Block:
    """A stored block, which can be read for as long as the view that `read_part` uses is open."""

    def __init__(self, entry: BlockInfo, read_part: Callable[[BlockInfo, str], bytes], cache: BlockCache) -> None:
        self.entry = entry
        self._read_part = read_part
        self._cache = cache


class OutcomeBlock(Block):
    def outcomes(self) -> list[StoredOutcome]:
        def load() -> tuple[list[StoredOutcome], int]:
            return decode_outcomes(self._read_part(self.entry, WHOLE)), self.entry.count * _OUTCOME_BYTES

        return self._cache.get(self.entry.id, WHOLE, load)

    def entities(self) -> Words:
        """Returns the entities that its outcomes name. A large block lists them, so that an erasure can pass it by."""

        def load() -> tuple[Words, int]:
            if self.entry.is_split:
                words: Words = _unpacked(self._read_part(self.entry, _NAMED))["entity words"]
            else:
                words = Words.of(_named_by(self.outcomes()))
            return words, words.nbytes

        return self._cache.get(self.entry.id, _NAMED, load)


class CountBlock(Block):
    def counts(self) -> list[Count]:
        """Returns its counts. They are not cached, since a `TrialLog` reads them once."""
        return _decode_counts(self._read_part(self.entry, WHOLE))


class FrameBlock(Block):
    """A block of frames. `block[name]` is a column of its `Table`, read and cached on first use."""

    def __getitem__(self, name: str) -> Array:
        column: Array = self._column(name)
        return column

    def words(self, name: str) -> Sequence[str]:
        """Returns the words whose positions a coded column holds."""

        def load() -> tuple[list[str], int]:
            words = self._column(f"{name} words").tolist()
            return words, len(words) * _TEXT_BYTES

        return self._cache.get(self.entry.id, ("words", name), load)

    def code_of(self, name: str, word: str) -> int | None:
        """Returns the number that stands for a word in a coded column, or None if the block lacks the word."""
        words: Words = self._column(f"{name} words")
        return words.code_of(word)

    def table(self) -> Table:
        columns = {name: self[name] for name in (*PER_FRAME, *PER_SLOT)}
        return Table(columns, {name: self.words(name) for name in CODED})

    def read_every_part(self) -> None:
        for part in _PARTS if self.entry.count >= _LARGE else [WHOLE]:
            self._read_part(self.entry, part)

    def positions(self) -> Array:
        return np.arange(self.entry.count)

    def between(self, first_ms: int, last_ms: int) -> slice:
        """Returns the positions of the frames in this time, both ends included."""
        if first_ms <= self.entry.first_ms and self.entry.last_ms <= last_ms:
            return slice(0, self.entry.count)
        return slice(*self["at"].searchsorted([first_ms, last_ms + 1]).tolist())

    def find(self, at_ms: Array, number: Array) -> Array:
        """Returns the positions of the frames with these times and numbers, with -1 for each that is not here."""
        times, numbers = self["at"], self["number"]
        low, high = times.searchsorted(at_ms), times.searchsorted(at_ms, "right")
        for shared in np.flatnonzero(high - low > 1).tolist():
            low[shared] += numbers[low[shared] : high[shared]].searchsorted(number[shared])
        return np.where((low < high) & (numbers[np.minimum(low, len(times) - 1)] == number), low, -1)

    def selecting(self, entity: str, max_rank: int | None = None) -> Array:
        """Returns, for each frame, whether it selected the entity. One that was withheld was not selected."""
        count, code = self.entry.count, self.code_of("entity", entity)
        if code is None:
            return np.zeros(count, bool)
        if max_rank is None and count >= _LARGE and code in (common := self["common"].tolist()):
            bitset = self["bitsets"].reshape(len(common), -1)[common.index(code)]
            return np.unpackbits(bitset, count=count).view(bool)
        slots = np.flatnonzero(self["entity"] == code)
        slots = slots[~self["withheld"][slots]]
        if max_rank is not None:
            slots = slots[self["rank"][slots] <= max_rank]
        found = np.zeros(count, bool)
        found[self._slot_ends().searchsorted(slots, "right")] = True
        return found

    def _slot_ends(self) -> Array:
        return self._cache.get(self.entry.id, "ends", lambda: (np.cumsum(self["width"]), self.entry.count * 8))

    def _column(self, name: str) -> Any:
        part = _PART_OF[name] if self.entry.count >= _LARGE else WHOLE

        def load() -> tuple[dict[str, Array | Words], int]:
            columns = _unpacked(self._read_part(self.entry, part))
            texts = self.entry.count * _TEXT_BYTES if "stimulus" in columns else 0
            return columns, texts + sum(map(_bytes_held, columns.values()))

        return self._cache.get(self.entry.id, part, load)[name]


def encode_frames(table: Table) -> dict[str, bytes]:
    """Returns the parts of a block that holds this table, by their names."""
    if len(table) < _LARGE:
        return {WHOLE: encode_table(table)}
    packed = _packed(table)
    packed["common"], packed["bitsets"] = map(pack_raw, _bitsets(table))
    return {part: msgspec.msgpack.encode({name: packed[name] for name in names}) for part, names in _PARTS.items()}


def encode_outcomes(outcomes: Sequence[StoredOutcome]) -> dict[str, bytes]:
    """Returns the parts of a block that holds these outcomes, by their names."""
    parts = {WHOLE: msgspec.msgpack.encode(outcomes)}
    if len(outcomes) >= _MANY_OUTCOMES:
        parts[_NAMED] = msgspec.msgpack.encode({"entity words": pack_words(_named_by(outcomes))})
    return parts


def _named_by(outcomes: Sequence[StoredOutcome]) -> list[str]:
    return sorted({entity for outcome in outcomes for entity in outcome.entities})


def encode_table(table: Table) -> bytes:
    return msgspec.msgpack.encode(_packed(table))


def decode_table(encoded: bytes) -> Table:
    columns = _unpacked(encoded)
    words = {name: columns.pop(f"{name} words").tolist() for name in CODED}
    return Table(columns, words)


def _packed(table: Table) -> dict[str, Packed]:
    columns = {name: (pack_raw if name == "rho" else pack)(column) for name, column in table.columns.items()}
    return columns | {f"{name} words": pack_words(words) for name, words in table.words.items()}


def _unpacked(encoded: bytes) -> dict[str, Any]:
    return {name: unpack(packed) for name, packed in _decode_part(encoded).items()}


def _bytes_held(column: Array | Words) -> int:
    is_one_value = isinstance(column, np.ndarray) and column.strides == (0,)
    return 0 if is_one_value else column.nbytes


def _bitsets(table: Table) -> tuple[Array, Array]:
    """Returns the codes of the commonest entities and, for each, a bit for every frame that says if it selected it."""
    shown = ~table["withheld"]
    entity, frame = table["entity"][shown], frames_of_slots(table["width"])[shown]
    counts = np.bincount(entity, minlength=len(table.words["entity"]))
    common = np.argsort(-counts, kind="stable")[:_BITSETS]
    row_of = np.full(len(counts), len(common))  # One more row takes the rare entities, and is thrown away.
    row_of[common] = np.arange(len(common))
    bits = np.zeros((len(common) + 1, len(table)), bool)
    bits[row_of[entity], frame] = True
    return common, np.packbits(bits[:-1], axis=1).reshape(-1)
