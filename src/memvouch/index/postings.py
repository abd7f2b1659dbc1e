"""Which entries of a segment hold which terms."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from hashlib import blake2b
from itertools import chain
from typing import NamedTuple, Self

import numpy as np

from memvouch.index.arrays import Array, Ints, Mask, run_starts, sizes_of


def fingerprint(name: str) -> int:
    return int.from_bytes(_digest(name), "little", signed=True)


def fingerprints(names: Iterable[str]) -> Ints:
    """64-bit stand-ins for terms and names. Loading, merging and searching numbers takes no Python work per term."""
    return np.frombuffer(b"".join(map(_digest, names)), "<i8")


def _digest(name: str) -> bytes:
    return blake2b(name.encode(errors="surrogatepass"), digest_size=8).digest()


class Postings(NamedTuple):
    terms: Ints  # Fingerprints, ascending.
    starts: Ints  # Each term's part of `rows` and `counts`.
    rows: Array
    counts: Array

    @classmethod
    def build(cls, entries: Sequence[Mapping[str, int]]) -> Self:
        """From each entry's terms, with how often it holds them."""
        held = list(chain.from_iterable(entries))
        numbers = {term: number for number, term in enumerate(dict.fromkeys(held))}
        terms = fingerprints(numbers)[np.fromiter(map(numbers.__getitem__, held), np.intp, len(held))]
        rows = np.arange(len(entries), dtype=_row_type(len(entries))).repeat([len(entry) for entry in entries])
        counts = np.fromiter(chain.from_iterable(entry.values() for entry in entries), np.intp, len(held))
        return cls._sorted(terms, rows, np.minimum(counts, 255).astype(np.uint8))

    @classmethod
    def merge(cls, parts: Sequence[Self], offsets: Sequence[int]) -> Self:
        """`offsets` has the first row of each part in the whole, and then the number of rows."""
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
        """For each of the terms that occurs here: its position among them, its rows, and its count in each."""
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


def _row_type(count: int) -> type[np.uint16] | type[np.uint32]:
    return np.uint16 if count < 2**16 else np.uint32
