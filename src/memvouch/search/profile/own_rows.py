"""The rows of an index that hold a reader's own words, and the sentences that were read from them."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from memvouch.index import columns
from memvouch.index.arrays import Array, Floats, Ints, Mask
from memvouch.index.entry import source
from memvouch.index.segment import fingerprints
from memvouch.index.space_index import SpaceIndex
from memvouch.index.statements import as_readings
from memvouch.memories.versions import Version
from memvouch.search.recall import Search
from memvouch.text.sentences import Span
from memvouch.types.adapter_fields import is_note
from memvouch.types.bodies import MemoryBody
from memvouch.types.filters import Filters
from memvouch.understanding.reading import FULL
from memvouch.understanding.topics import TOPIC_NAMES


class OwnRows:
    """One space's current rows that pass the filters, and of which the asker is the speaker.

    Anyone may name a speaker, so `records` checks the author too.
    """

    def __init__(self, search: Search, index: SpaceIndex, filters: Filters) -> None:
        query = search.query
        self.search, self.index, self.statements = search, index, index.statements(query.now)
        self.shown = index.passing(filters, index.current_rows(query.now, filters.as_of))
        self.shown &= index.table[columns.SEQ] != (query.answering or -1)
        self.own = np.zeros(len(index), np.bool_)
        term = fingerprints([source(query.asker)])
        for first, segment in index.segments():
            for _, rows, _ in segment.postings.find(term):
                self.own[first:][rows] = True
        self.own &= self.shown

    def flagged(self, flag: int, most: int) -> Ints:
        """Returns the newest rows that have the flag."""
        return (self.own & self.has(flag)).nonzero()[0][-most:]

    def has(self, flag: int, rows: Ints | slice = np.s_[:]) -> Mask:
        marked: Mask = self.index.has(flag)[rows]
        return marked

    def readings(self, wanted: Callable[[Array, Ints], Mask]) -> tuple[Ints, Array]:
        """Returns the row and the reading of each statement that is wanted. The test takes readings and their rows."""
        rows, marks, start = self.statements.rows, [np.zeros(0, np.bool_)], 0
        for _, segment in self.index.segments():
            marks.append(wanted(as_readings(segment.readings), rows[start : start + len(segment.readings)]))
            start += len(segment.readings)
        positions = (np.concatenate(marks) & self.own[rows]).nonzero()[0]
        return rows[positions], as_readings(self.statements.data(positions))

    def closeness(self, rows: Ints) -> Floats:
        """Returns the query's cosine with each of these ascending rows. Without a model, all are zero."""
        if (encoding := self.search.query.encoding) is None:
            return np.zeros(len(rows), np.float32)
        return self.index.vectors().closest(rows, encoding.vector)[0] @ encoding.vector

    def records(self, rows: Iterable[int]) -> dict[int, Version]:
        """Returns the records by row, but for those that someone else wrote."""
        search = self.search
        by_seq = {int(self.index.table[columns.SEQ, row]): row for row in rows}
        return {
            by_seq[record.seq]: record
            for record in search.view.records(MemoryBody, by_seq)
            if record.header.space in search.indexes
            and (record.body.text_author or record.body.author) == search.query.asker
        }


def own_rows(search: Search, filters: Filters) -> list[OwnRows]:
    return [OwnRows(search, index, filters) for index in search.indexes.values() if len(index)]


def is_firsthand(body: MemoryBody) -> bool:
    """Returns whether the text is a person's wording. A model's note is not, and nor is an extracted fact."""
    return not (is_note(body.key, body.metadata) or body.derived_from)


def chance_of(readings: Array, *kinds: int) -> Floats:
    """Returns the chance that each sentence is of one of these kinds."""
    chances: Floats = (readings["kinds"][:, kinds].sum(axis=1, dtype=np.float32) / FULL).clip(max=1)
    return chances


def spans_of(readings: Array) -> Iterator[Span]:
    return ((start, end) for start, end in readings["span"].tolist())


def akin(*groups: str) -> Mask:
    """Returns a table that marks each topic with itself, and the pairs of topics that share one of these groups."""
    in_group = np.array([[name in group.split() for name in TOPIC_NAMES] for group in groups])
    pairs: Mask = (in_group.T @ in_group) | np.eye(len(TOPIC_NAMES), dtype=np.bool_)
    return pairs
