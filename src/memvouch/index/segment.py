"""A segment: an immutable piece of a space's index, with its postings. It is stored just as it lies in memory."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from hashlib import blake2b
from itertools import accumulate, chain, compress
from typing import NamedTuple, Self

import msgspec
import numpy as np

from memvouch.index import arrays, columns, statements
from memvouch.index.arrays import Array, Ints, Mask, run_starts, sizes_of
from memvouch.index.entry import IndexEntry, TextAnalysis, analyze
from memvouch.index.vectors import VectorBlock
from memvouch.text.analyzer import Analyzer
from memvouch.types.filters import Where
from memvouch.types.time import to_micros
from memvouch.understanding import models

LAYOUT = 16  # Raise it when what a segment holds changes, so that stored ones are built again.
_REMEMBERED_FILTERS = 8


class Postings(NamedTuple):
    """Says which entries of a segment hold which terms, and how often."""

    terms: Ints  # Fingerprints, ascending.
    starts: Ints  # Each term's part of `rows` and `counts`.
    rows: Array
    counts: Array

    @classmethod
    def build(cls, entries: Sequence[Mapping[str, int]]) -> Self:
        """Builds them from each entry's terms and their counts."""
        held = list(chain.from_iterable(entries))
        numbers = {term: number for number, term in enumerate(dict.fromkeys(held))}
        terms = fingerprints(numbers)[np.fromiter(map(numbers.__getitem__, held), np.intp, len(held))]
        rows = np.arange(len(entries), dtype=_row_type(len(entries))).repeat([len(entry) for entry in entries])
        counts = np.fromiter(chain.from_iterable(entry.values() for entry in entries), np.intp, len(held))
        return cls._sorted(terms, rows, np.minimum(counts, 255).astype(np.uint8))

    @classmethod
    def merge(cls, parts: Sequence[Self], offsets: Sequence[int]) -> Self:
        """Joins consecutive parts. `offsets` has the first row of each in the whole, and then the number of rows."""
        row_type = _row_type(offsets[-1])
        return cls._sorted(
            np.concatenate([part._term_of_each() for part in parts]),
            np.concatenate([part.rows + row_type(offset) for part, offset in zip(parts, offsets, strict=False)]),
            np.concatenate([part.counts for part in parts]),
        )

    def keeping(self, kept: Mask) -> Self:
        stays = kept[self.rows]
        renumbered = (kept.cumsum() - 1).astype(_row_type(int(kept.sum())))
        return self._sorted(self._term_of_each()[stays], renumbered[self.rows[stays]], self.counts[stays])

    def find(self, terms: Ints) -> Iterator[tuple[int, Array, Array]]:
        """Yields, for each of the terms that occurs here, its position among them, its rows and its count in each."""
        starts = self.starts[self.terms.searchsorted(terms)].tolist()
        ends = self.starts[self.terms.searchsorted(terms, "right")].tolist()
        for position, (start, end) in enumerate(zip(starts, ends, strict=True)):
            if start < end:
                yield position, self.rows[start:end], self.counts[start:end]

    def _term_of_each(self) -> Ints:
        return self.terms.repeat(sizes_of(self.starts))

    @classmethod
    def _sorted(cls, terms: Ints, rows: Array, counts: Array) -> Self:
        order = terms.argsort(kind="stable")
        terms = terms[order]
        firsts = run_starts(terms).nonzero()[0]
        return cls(terms[firsts], np.concatenate([firsts, [len(terms)]], dtype=np.int32), rows[order], counts[order])


class Segment:
    """Holds entries in the order of their `seq`. A *row* is a position in that order."""

    __slots__ = ("_matching", "_metadata", "mentions", "postings", "readings", "table", "vectors")

    def __init__(
        self, table: Ints, mentions: Ints, metadata: Array, readings: Array, postings: Postings, vectors: VectorBlock
    ) -> None:
        self.table = table  # See `columns`.
        self.mentions = mentions  # For each period that a text mentions, a column of its seq, first and last day.
        self.readings = readings  # A row of bytes for each statement. See `statements`.
        self.postings = postings
        self.vectors = vectors
        self._metadata = metadata  # A line of JSON for each entry, parsed only when a filter asks.
        self._matching: dict[Where, Mask] = {}

    @classmethod
    def build(cls, entries: Sequence[IndexEntry], analyzer: Analyzer, *, default_model: bool = False) -> Self:
        analyzed = [(entry, analyze(entry, analyzer)) for entry in entries]
        mentions = [
            (entry.seq, period.first.toordinal(), period.last.toordinal())
            for entry, analysis in analyzed
            for period in analysis.periods
        ]
        readings = statements.read(entries, analyzer, default_model)
        return cls(
            _transposed([_numbers(entry, analysis) for entry, analysis in analyzed], columns.COLUMNS),
            _transposed(mentions, 3),
            _lines([msgspec.json.encode(dict(entry.metadata)) for entry in entries]),
            np.frombuffer(readings, np.uint8).reshape(-1, statements.NO_READINGS.shape[1]),
            Postings.build([analysis.terms for _, analysis in analyzed]),
            VectorBlock.build([entry.vectors for entry in entries]),
        )

    @classmethod
    def merge(cls, segments: Sequence[Self]) -> Self:
        """Joins consecutive segments into one."""
        if len(segments) == 1:
            return segments[0]
        return cls(
            np.concatenate([segment.table for segment in segments], axis=1),
            np.concatenate([segment.mentions for segment in segments], axis=1),
            np.concatenate([segment._metadata for segment in segments]),
            np.concatenate([segment.readings for segment in segments]),
            Postings.merge([segment.postings for segment in segments], [0, *accumulate(map(len, segments))]),
            VectorBlock.merge([segment.vectors for segment in segments]),
        )

    def without(self, seqs: Collection[int]) -> Self:
        """Returns the segment as it would be if these entries had never been in it."""
        dropped = np.fromiter(seqs, np.int64, len(seqs))
        kept = ~np.isin(self.seqs, dropped)
        if kept.all():
            return self
        return type(self)(
            self.table.compress(kept, axis=1),
            self.mentions.compress(~np.isin(self.mentions[0], dropped), axis=1),
            _lines(list(compress(self._metadata.tobytes().splitlines(), kept))),
            self.readings[~np.isin(statements.as_readings(self.readings)["seq"], dropped)],
            self.postings.keeping(kept),
            self.vectors.keeping(kept),
        )

    def with_vectors(self, entries: Sequence[IndexEntry], analyzer: Analyzer, *, default_model: bool) -> Self:
        """Returns the segment as it would be if these of its entries, in order, had had their vectors at first."""
        seqs = np.array([entry.seq for entry in entries])
        rows, table = self.seqs.searchsorted(seqs), self.table.copy()
        table[columns.FLAGS, rows] |= columns.EMBEDDED
        read_again = statements.read(entries, analyzer, default_model)
        others = self.readings[~np.isin(statements.as_readings(self.readings)["seq"], seqs)]
        readings = np.concatenate([others, np.frombuffer(read_again, np.uint8).reshape(-1, others.shape[1])])
        readings = readings[statements.as_readings(readings)["seq"].argsort(kind="stable")]
        vectors = self.vectors.replacing(rows, VectorBlock.build([entry.vectors for entry in entries]))
        return type(self)(table, self.mentions, self._metadata, readings, self.postings, vectors)

    def with_block(self, packed: Sequence[bytes | None]) -> Self:
        """Returns the segment with these packed rows, one for each entry, as its vectors. Nothing else changes."""
        vectors = VectorBlock.build(packed)
        return type(self)(self.table, self.mentions, self._metadata, self.readings, self.postings, vectors)

    def to_bytes(self) -> bytes:
        return arrays.to_bytes(self._arrays())

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        table, mentions, metadata, readings, *rest = arrays.from_bytes(data)
        split = len(Postings._fields)
        return cls(table, mentions, metadata, readings, Postings(*rest[:split]), VectorBlock(*rest[split:]))

    def __len__(self) -> int:
        return int(self.table.shape[1])

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self._arrays())

    @property
    def seqs(self) -> Ints:
        seqs: Ints = self.table[columns.SEQ]
        return seqs

    def matching(self, where: Where) -> Mask:
        """Marks the rows whose metadata passes the filter. The answers for the last few filters are kept."""
        mask = self._matching.pop(where, None)
        if mask is None:
            mask = self._scan(where)
        self._matching[where] = mask
        if len(self._matching) > _REMEMBERED_FILTERS:
            del self._matching[next(iter(self._matching))]
        return mask

    def _scan(self, where: Where) -> Mask:
        """Looking for a filter's text is far quicker than parsing, so only the lines that have it are parsed."""
        text = self._metadata.tobytes()
        if not all(needle in text for needle in where.needles):
            return np.zeros(len(self), np.bool_)
        lines = candidates = text.splitlines()
        for needle in where.needles:
            candidates = [line for line in candidates if needle in line]
        passing = {line for line in set(candidates) if where.matches(msgspec.json.decode(line))}
        return np.fromiter(map(passing.__contains__, lines), np.bool_, len(lines))

    def _arrays(self) -> list[Array]:
        return [self.table, self.mentions, self._metadata, self.readings, *self.postings, *self.vectors]


def stamp(analyzer: Analyzer) -> str:
    """Returns a name for the rules by which segments are built. One stored under another stamp is built again."""
    return f"{LAYOUT}/{analyzer.stamp}/{models.stamp()}"


def fingerprint(name: str) -> int:
    """Returns the 64-bit hash by which the index knows a term or a name."""
    return int.from_bytes(_digest(name), "little", signed=True)


def fingerprints(names: Iterable[str]) -> Ints:
    """Returns the `fingerprint` of each. Numbers can be loaded, merged and searched with no Python work per term."""
    return np.frombuffer(b"".join(map(_digest, names)), "<i8")


def _digest(name: str) -> bytes:
    return blake2b(name.encode(errors="surrogatepass"), digest_size=8).digest()


def _row_type(count: int) -> type[np.uint16] | type[np.uint32]:
    return np.uint16 if count < 2**16 else np.uint32


def _numbers(entry: IndexEntry, analysis: TextAnalysis) -> tuple[int, ...]:
    return (
        entry.seq,
        entry.origin,
        to_micros(entry.at),
        to_micros(entry.recorded_at),
        columns.NEVER if entry.expires_at is None else to_micros(entry.expires_at),
        columns.NO_THREAD if entry.thread is None else fingerprint(entry.thread),
        fingerprint(entry.speaker or entry.author),
        entry.at.toordinal(),
        analysis.length,
        analysis.flags
        | columns.SCHEDULED * entry.scheduled
        | columns.CORRECTS_DATE * entry.corrects_date
        | columns.WORDING * entry.wording
        | columns.OUTDATED * entry.outdated
        | columns.SOURCED * entry.sourced
        | columns.EMBEDDED * bool(entry.vectors)
        | columns.EXPIRES_WHOLE * entry.expires_whole,
        entry.origin if entry.lifetime is None else entry.lifetime,
        fingerprint(analysis.words),
    )


def _transposed(rows: Sequence[tuple[int, ...]], width: int) -> Ints:
    return np.ascontiguousarray(np.array(rows, np.int64).reshape(-1, width).T)


def _lines(lines: list[bytes]) -> Array:
    return np.frombuffer(b"\n".join([*lines, b""]), np.uint8)
