"""The statements of a space: the sentences in which someone says something of themselves, of others or of a project.

Each is read once, when its entry is indexed, from the text and the vectors that are stored anyway. Segments keep the
readings, so they are sealed, erased and rebuilt with the rest. Replies and documents are never read.
"""

from collections.abc import Collection, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple
from zlib import crc32

import numpy as np

from memvouch._util.batching import pages
from memvouch.index import columns, vectors
from memvouch.index.arrays import Array, Ints, Mask, distinct, greatest, starts_of
from memvouch.index.entry import IndexEntry, whose_words
from memvouch.text.analyzer import Analyzer
from memvouch.text.context_blocks import own_words
from memvouch.text.sentences import Span
from memvouch.types.adapter_fields import PASSAGE, by_assistant
from memvouch.understanding.comparing import Comparison
from memvouch.understanding.cues import CHANGING
from memvouch.understanding.models import fitted
from memvouch.understanding.reading import ADDITIVE, FOREIGN, FULL, MESSAGE, READING
from memvouch.understanding.sentences import Passage
from memvouch.understanding.topics import CHANGE, FACT, KINDS, NOTHING, SUBJECTS, TOPIC_NAMES, TOPICS, Topic

LIKELY = 0.5  # From this chance on, one statement counts as replacing another.

_LEAST_STATING = 0.1 * FULL  # A sentence that is less likely to state anything is not kept.
_LEAST_VALUE = 0.15 * FULL  # One that is less likely to be a fact or a change neither replaces nor is replaced.
_MOST_DIFFERING, _RIVALS = 20, 6  # A statement is compared with the closest few whose gists differ in so few signs.
_VERY_CLOSE, _MANY_PAIRS = 13, 50_000
_MOST_FROM_QUESTION, _AS_CLOSE, _LATEST = 30, 8, 3
_RECENT = 32_768  # Only so many of the last statements are searched for a change, so that the cost has a bound.
_PAGE = 32  # Statements whose rivals are sought at once.
_PREVIOUS, _LEAST_TAKING_UP = TOPIC_NAMES.index("previous"), 0.15 * FULL**2
_READ_TOGETHER = 64  # Entries. The arrays of more would leave the processor's cache.
KEYS = _ROW, _SIGNS, _TOPIC, _HAS_VALUE, _TAKES_UP = range(5)
NO_READINGS = np.empty((0, READING.itemsize), np.uint8)


class Statement(NamedTuple):
    """What one sentence probably says."""

    row: int
    span: Span  # In `own_words` of the entry's text.
    topic: Topic
    subject: str  # One of `topics.SUBJECTS`.
    kind: str  # One of `topics.KINDS`.
    confidence: float  # The chance that it has this topic and subject, and is a present fact or a change.
    named: bool  # It opens with what may be someone's name, as "Ana lives in Oslo" does.


class Link(NamedTuple):
    """Says that a sentence of one row probably replaced a sentence of another."""

    old: int
    old_span: Span
    new: int
    new_span: Span
    chance: float


def read(entries: Sequence[IndexEntry], analyzer: Analyzer, default_model: bool) -> bytes:
    """Returns the readings of the entries' statements. The network can use only the default model's vectors."""
    data: list[bytes] = []
    for is_unread, group in groupby(entries, lambda entry: entry.readings is None):
        if is_unread:
            data += (_read(page, analyzer, default_model) for page in pages(filter(_may_state, group), _READ_TOGETHER))
        else:
            data += (entry.readings or b"" for entry in group)
    return b"".join(data)


def _may_state(entry: IndexEntry) -> bool:
    is_reply = by_assistant(entry.author, entry.speaker, entry.key, entry.thread, entry.metadata)
    return not (is_reply or PASSAGE in entry.metadata)


def _read(entries: Sequence[IndexEntry], analyzer: Analyzer, default_model: bool) -> bytes:
    texts = [(text := own_words(entry.text), _passages(entry, text) if default_model else []) for entry in entries]
    readings, numbers = fitted().reader.read_texts(texts, analyzer)
    voices = [crc32(whose_words(entry).casefold().encode(errors="replace")) for entry in entries]
    readings["seq"], readings["voice"] = [entries[n].seq for n in numbers], [voices[n] for n in numbers]
    marks = [MESSAGE * (entry.thread is not None) | ADDITIVE * entry.additive for entry in entries]
    readings["marks"] |= np.array(marks, np.uint8)[numbers]
    return readings.compress(readings["kinds"][:, :NOTHING].sum(axis=1) >= _LEAST_STATING).tobytes()


def _passages(entry: IndexEntry, text: str) -> list[Passage]:
    return vectors.opening(text, entry.speaker, entry.vectors) if entry.vectors and text == entry.text else []


def as_readings(data: Array) -> Array:
    """Views bytes, with a row for each reading, as readings. Copying and storing rows of bytes is quicker."""
    return data.reshape(-1).view(READING)


class Statements:
    """Finds and compares the statements of an index, as it is now.

    A *position* is a place among them all, which are in the order of their rows. `shown` is always a mask of the rows
    that count, such as `SpaceIndex.passing` returns. No other row is listed or linked.
    """

    def __init__(self, table: Ints, keys: Ints, parts: Sequence[Array], now: int) -> None:
        """Takes the index's table, the `keys` of all its statements, each segment's readings, and the time."""
        self._times, self.now = table[columns.AT], now
        self.rows, self._signs, self._topics = keys[_ROW], keys[_SIGNS].view(np.uint64), keys[_TOPIC]
        self._has_value, self._takes_up = keys[_HAS_VALUE], keys[_TAKES_UP]
        self._parts, self._starts = parts, starts_of([len(part) for part in parts])

    def on(self, topics: Collection[str], shown: Mask) -> list[Statement]:
        """Returns the statements on these topics, in the order of their rows."""
        wanted = np.array([*(name in topics for name in TOPICS), False])
        positions = (wanted[self._topics] & shown[self.rows]).nonzero()[0]
        readings = as_readings(self.data(positions))
        subjects, kinds = readings["subjects"], readings["kinds"]
        holds = (kinds[:, [FACT, CHANGE]].sum(axis=1) / FULL).clip(max=1)
        fields = zip(
            self.rows[positions].tolist(),
            map(tuple, readings["span"].tolist()),
            (TOPICS[TOPIC_NAMES[n]] for n in self._topics[positions].tolist()),
            (SUBJECTS[n] for n in subjects.argmax(axis=1).tolist()),
            (KINDS[n] for n in kinds.argmax(axis=1).tolist()),
            (holds * (readings["topic_chances"][:, 0] / FULL) * (subjects.max(axis=1) / FULL)).tolist(),
            (readings["name"] != 0).tolist(),
            strict=True,
        )
        return list(map(Statement._make, fields))

    def of(self, rows: Ints) -> Ints:
        """Returns the positions of these rows' statements."""
        firsts, ends = self.rows.searchsorted([rows, rows + 1]).tolist()
        return np.array([position for span in zip(firsts, ends, strict=True) for position in range(*span)], np.intp)

    def taking_up(self, shown: Mask) -> Ints:
        """Returns the positions of the changes that lean on the message before, as "Nope, sold it" does."""
        start = max(len(self.rows) - _RECENT, 0)
        positions: Ints = self._takes_up[start:].nonzero()[0] + start
        return positions.compress(shown[self.rows[positions]])

    def near(self, reading: Array, shown: Mask, count: int) -> Ints:
        """Returns the positions of the `count` facts and changes with the closest gists, and of a few late ones."""
        differing = np.bitwise_count(self._signs ^ _signs(reading))
        # A third of all are within the limit, so in a large space it pays to look among the closest first.
        nearest = int(differing.min(initial=64))
        for most in (min(nearest + _AS_CLOSE, _MOST_FROM_QUESTION), _MOST_FROM_QUESTION):
            found: Ints = (differing <= most).nonzero()[0]
            found = found.compress(shown[self.rows[found]] & (self._has_value[found] != 0))
            if len(found) > count and differing[found].min() == nearest:
                break
        if len(found) <= count:
            return found
        agreeing = 64 - differing[found]
        # In a long series, such as a weight noted each week, the last need not be among the closest.
        latest = found.compress(agreeing >= agreeing.max() - _AS_CLOSE)[-_LATEST:]
        return np.concatenate([found[greatest(agreeing, count)], latest])

    def close_to(self, readings: Array, most_differing: int) -> tuple[Ints, Ints]:
        """Returns the positions of the facts and changes that are close to any of these, and how many signs differ."""
        differing = _differing(self._signs, readings)
        positions = (differing <= most_differing).nonzero()[0]
        positions = positions[self._has_value[positions] != 0]
        return positions, differing[positions]

    def data(self, positions: Ints) -> Array:
        """Returns the bytes of the readings at these ascending positions."""
        cuts = pairwise(positions.searchsorted(self._starts).tolist())
        taken = [
            part.take(positions[start:end] - first, axis=0)
            for part, first, (start, end) in zip(self._parts, self._starts.tolist(), cuts, strict=False)
            if start < end
        ]
        return np.concatenate([NO_READINGS, *taken])

    def replacing(self, rows: Ints, shown: Mask, at_least: float = LIKELY) -> list[Link]:
        """Returns the links from these rows to later ones that probably replaced them, likeliest first."""
        own = self.of(rows)
        found = [self.rivals(own[start : start + _PAGE], shown) for start in range(0, len(own), _PAGE)]
        if not any(pairs.size for pairs in found):
            return []
        pairs = np.concatenate(found, axis=1)
        positions = distinct(pairs)
        readings, (old, new) = as_readings(self.data(positions)), positions.searchsorted(pairs)
        chances = Comparison(readings).replacing(fitted().replaces, old, new)
        likely = (chances >= at_least).nonzero()[0]
        likely = likely[(-chances[likely]).argsort(kind="stable")]
        held, spans = self.rows[positions].tolist(), readings["span"].tolist()
        links = zip(old[likely].tolist(), new[likely].tolist(), chances[likely].tolist(), strict=True)
        return [Link(held[a], tuple(spans[a]), held[b], tuple(spans[b]), chance) for a, b, chance in links]

    def rivals(self, positions: Ints, shown: Mask) -> Ints:
        """Pairs each of these facts and changes with the closest later ones. What is dated ahead must wait.

        The positions ascend. Returns two rows of positions: the earlier of each pair, and the later.
        """
        positions = positions.compress(self._has_value[positions])
        start = max(len(self.rows) - _RECENT, 0)
        differing = np.bitwise_count(self._signs[positions, None] ^ self._signs[start:])
        if differing.size < _MANY_PAIRS:
            return self._closest(positions, differing, _MOST_DIFFERING, shown)
        # Among so many, most have enough rivals that are very close, and the many others need no sorting out.
        pairs = self._closest(positions, differing, _VERY_CLOSE, shown)
        has_enough = np.bincount(positions.searchsorted(pairs[0]), minlength=len(positions)) == _RIVALS
        others = self._closest(positions[~has_enough], differing[~has_enough], _MOST_DIFFERING, shown)
        return np.concatenate([pairs[:, has_enough[positions.searchsorted(pairs[0])]], others], axis=1)

    def _closest(self, positions: Ints, differing: Array, most: int, shown: Mask) -> Ints:
        """Does `rivals` up to so many differing signs. `differing` has a row for each, against the last statements."""
        width, distances = differing.shape[1], differing.ravel()
        close = (distances <= most).nonzero()[0]
        places, later = np.divmod(close, max(width, 1))
        pairs = np.array([positions[places], later + len(self.rows) - width])
        rows = self.rows[pairs]
        then, since = self._times[rows]
        counts = (since + (rows[1] > rows[0]) > then) & (since <= self.now) & shown[rows[1]]
        kept = (counts & (self._has_value[pairs[1]] != 0)).nonzero()[0]
        if len(kept) > _RIVALS:
            # Sorts by the earlier one, and then the closest and the latest first.
            kept = kept[::-1][(places[kept] * 64 + distances[close[kept]])[::-1].argsort(kind="stable")]
            owners = places[kept]
            kept = kept.compress(np.arange(len(kept)) - owners.searchsorted(owners) < _RIVALS)
        closest: Ints = pairs.take(kept, axis=1)
        return closest


def keys(data: Array, seqs: Ints, first_row: int) -> Ints:
    """Returns what an index searches its statements by, given a segment's readings, its seqs and its first row."""
    readings = as_readings(data)
    rows = first_row + seqs.searchsorted(readings["seq"])
    topics = np.where(readings["marks"] & FOREIGN, -1, readings["topics"][:, 0].astype(np.int64))
    has_value = readings["kinds"][:, : CHANGE + 1].sum(axis=1) >= _LEAST_VALUE
    has_value |= (readings["ended"] > 0) & (readings["cues"] & CHANGING != 0)
    previous = ((readings["topics"] == _PREVIOUS) * readings["topic_chances"]).sum(axis=1)
    takes_up = (previous * readings["kinds"][:, CHANGE] >= _LEAST_TAKING_UP) & (
        readings["marks"] & (MESSAGE | ADDITIVE) == MESSAGE
    )
    return np.array([rows, _signs(readings).view(np.int64), topics, has_value, takes_up], np.int64)


def with_value(readings: Array) -> Array:
    """Returns those of the readings that may be facts or changes."""
    return readings.compress(readings["kinds"][:, : CHANGE + 1].sum(axis=1) >= _LEAST_VALUE)


def close_among(others: Array, readings: Array, most_differing: int) -> Array:
    """Does `Statements.close_to` for `others`, which are in no index, and returns them."""
    return with_value(others.compress(_differing(_signs(others), readings) <= most_differing))


def _differing(signs: Array, readings: Array) -> Ints:
    fewest: Ints = np.bitwise_count(signs ^ _signs(readings)[:, None]).min(axis=0)
    return fewest


def _signs(readings: Array) -> Array:
    return np.packbits(readings["gist"] > 0, axis=1).view(np.uint64)[:, 0]
