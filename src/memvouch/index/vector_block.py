"""The vectors of a segment's entries: sign bits to search, and bytes to score what that finds."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from memvouch.index import vectors
from memvouch.index.arrays import Array, Floats, Ints, Mask, sizes_of, starts_of


def sign_bits(matrix: Array) -> Array:
    """The signs of each row as a column of 64-bit words, so that one word of every vector lies together."""
    count, dim = matrix.shape
    signs = np.zeros((count, dim + -dim % 64), np.bool_)
    np.greater(matrix, 0, out=signs[:, :dim])
    return np.ascontiguousarray(np.packbits(signs, axis=1).view("<u8").T)


def differing_bits(signs: Array, column: Array) -> Array:
    """Hamming distances. The share of signs that differ estimates the angle between two vectors, over pi."""
    distances: Array = np.add.reduce(np.bitwise_count(signs ^ column), axis=0, dtype=np.int16)
    return distances


class VectorBlock(NamedTuple):
    """Every entry has at least one vector, all zero if the model has not seen it. Its first is for the whole text."""

    starts: Ints  # Each entry's part of the other arrays.
    codes: Array
    scales: Floats  # What brings each row of `codes` to unit length; zero for a missing vector.
    signs: Array
    total: Floats  # The sum of the entries' first vectors.

    @classmethod
    def build(cls, packed: Sequence[bytes | None]) -> Self:
        parsed = [vectors.codes(row) if row else None for row in packed]
        dim = _one_dim({len(row[1]) // row[0] for row in parsed if row})
        counts, data = zip(*(row or (1, bytes(dim)) for row in parsed), strict=True) if parsed else ((), ())
        return cls._of(starts_of(counts), np.frombuffer(b"".join(data), np.int8).reshape(sum(counts), dim))

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        dim = _one_dim({part.dim for part in parts})
        parts = [p if p.dim == dim else cls._of(p.starts, np.zeros((len(p.codes), dim), np.int8)) for p in parts]
        return cls(
            starts_of(np.concatenate([sizes_of(part.starts) for part in parts])),
            np.concatenate([part.codes for part in parts]),
            np.concatenate([part.scales for part in parts]),
            np.concatenate([part.signs for part in parts], axis=1),
            sum((part.total for part in parts[1:]), parts[0].total),
        )

    def keeping(self, kept: Mask) -> Self:
        sizes = sizes_of(self.starts)
        return self._of(starts_of(sizes[kept]), self.codes[kept.repeat(sizes)])

    @property
    def dim(self) -> int:
        return int(self.codes.shape[1])

    @property
    def _has_passages(self) -> bool:
        return len(self.codes) >= len(self.starts)

    def distances(self, column: Array) -> Array:
        """For each entry, the fewest signs in which one of its vectors differs from the column."""
        distances = differing_bits(self.signs, column)
        return np.minimum.reduceat(distances, self.starts[:-1]) if self._has_passages else distances

    def whole_signs(self, rows: Ints) -> Array:
        return self.signs.take(self.starts[rows] if self._has_passages else rows, axis=1)

    def wholes(self, rows: Ints) -> Floats:
        return self._unit(self.starts[rows])

    def closest(self, rows: Ints, target: Floats) -> tuple[Floats, Ints]:
        """The vector of each row that is closest to the target, a passage's if it has any, and which one that is."""
        firsts = self.starts[rows]
        chosen = np.zeros(len(rows), np.int32)
        if self._has_passages:
            counts = self.starts[rows + 1] - firsts - 1
            owners, starts = np.arange(len(rows)).repeat(counts), starts_of(counts)[:-1]
            passages = 1 + np.arange(len(owners)) - starts[owners]
            positions = firsts[owners] + passages
            cosines = (self.codes.take(positions, axis=0) @ target) * self.scales[positions]
            chosen[counts > 0] = passages[np.lexsort((-cosines, owners))[starts[counts > 0]]]
        return self._unit(firsts + chosen), chosen

    def _unit(self, positions: Ints) -> Floats:
        unit = self.codes.take(positions, axis=0).astype(np.float32)
        unit *= self.scales[positions, None]
        return unit

    @classmethod
    def _of(cls, starts: Ints, codes: Array) -> Self:
        floats = codes.astype(np.float32)
        lengths = np.sqrt(np.vecdot(floats, floats))
        scales = (lengths > 0) / np.maximum(lengths, 1)
        firsts = starts[:-1]
        return cls(starts, codes, scales, sign_bits(codes), scales[firsts] @ floats[firsts])


def _one_dim(dims: set[int]) -> int:
    if len(dims - {0}) > 1:
        raise ValueError("vectors of different models cannot share a segment")
    return max(dims, default=0)
