"""Searches the vectors of a whole space, which stay in their segments."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from memvouch.index.arrays import Array, Floats, Ints, sizes_of, starts_of
from memvouch.index.vectors import VectorBlock, differing_bits


class SpaceVectors:
    """Joins the blocks of a space's segments. Every method takes ascending rows.

    A *position* is a place among all the vectors. It equals the row, unless some text has several passages.

    Attributes:
        dim: The length of a vector, or 0 if the model has seen no entry.
        total: The sum of the entries' first vectors.
    """

    def __init__(self, blocks: Sequence[VectorBlock]) -> None:
        self._blocks = blocks
        self._firsts = [0, *accumulate(len(block.codes) for block in blocks)]
        self._scales = np.concatenate([np.empty(0, np.float32), *(block.scales for block in blocks)])
        self._starts: Ints | None = None  # Each row's positions.
        if any(block.has_passages for block in blocks):
            self._starts = starts_of(np.concatenate([sizes_of(block.starts) for block in blocks]))
        self.dim = max((block.dim for block in blocks), default=0)
        self.total: Floats = sum((block.total for block in blocks if block.dim), np.zeros(self.dim, np.float32))

    def agreeing(self, column: Array, dim: int) -> Array:
        """Returns, for each row, one more than the most signs that one of its vectors shares with the column."""
        differing = np.full(self._firsts[-1], dim, np.int16)
        for block, (start, end) in zip(self._blocks, pairwise(self._firsts), strict=True):
            if block.dim:
                differing_bits(block.signs, column, out=differing[start:end])
        if self._starts is not None:
            differing = np.minimum.reduceat(differing, self._starts[:-1])
        return np.subtract(dim + 1, differing, out=differing)

    def whole_signs(self, rows: Ints) -> Array:
        """Returns the signs of the rows' first vectors, which must have been made."""
        parts = [block.signs.take(own, axis=1) for block, _, own in self._split(self._first_of(rows))]
        return np.concatenate(parts, axis=1)

    def wholes(self, rows: Ints) -> Floats:
        """Returns the unit vectors that stand for the rows' whole texts. One that is missing is all zero."""
        return self._unit(self._first_of(rows), self.dim)

    def closest(self, rows: Ints, target: Floats) -> tuple[Floats, Ints]:
        """Returns each row's closest unit vector to the target, a passage's if it has any, and which one that is."""
        firsts, chosen = self._first_of(rows), np.zeros(len(rows), np.int32)
        if self._starts is not None:
            counts = self._starts[rows + 1] - firsts - 1
            owners, starts = np.arange(len(rows)).repeat(counts), starts_of(counts)[:-1]
            passages = 1 + np.arange(len(owners)) - starts[owners]
            positions = firsts[owners] + passages
            cosines = (self._codes(positions, len(target)) @ target) * self._scales[positions]
            chosen[counts > 0] = passages[np.lexsort((-cosines, owners))[starts[counts > 0]]]
            firsts = firsts + chosen
        return self._unit(firsts, len(target)), chosen

    def _first_of(self, rows: Ints) -> Ints:
        return rows if self._starts is None else self._starts[rows]

    def _unit(self, positions: Ints, dim: int) -> Floats:
        unit = self._codes(positions, dim).astype(np.float32)
        unit *= self._scales[positions, None]
        return unit

    def _codes(self, positions: Ints, dim: int) -> Array:
        codes = np.zeros((len(positions), dim), np.int8)
        for block, places, own in self._split(positions):
            codes[places] = block.codes.take(own, axis=0)
        return codes

    def _split(self, positions: Ints) -> list[tuple[VectorBlock, slice, Ints]]:
        """Returns each block that has vectors at some of these positions, their slice, and their positions in it."""
        cuts = pairwise(positions.searchsorted(self._firsts).tolist())
        return [
            (block, slice(start, end), positions[start:end] - first)
            for block, first, (start, end) in zip(self._blocks, self._firsts, cuts, strict=False)
            if start < end and block.dim
        ]
