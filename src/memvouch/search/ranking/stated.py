"""The statements that a query may see, over all its spaces. Entries are known by their seqs here."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from memvouch.index.arrays import Array, Ints, Mask, distinct
from memvouch.index.columns import AT, NO_ROW, SEQ
from memvouch.index.links import BEFORE
from memvouch.index.statements import Statements, as_readings
from memvouch.search.ranking.pool import DEPTH
from memvouch.search.ranking.scope import SPEAKER_FIRST, QueryStatistics, SpaceScope

_LINKED = 0.75  # The least chance of a link that the question has no part in.
_NEAR = 12  # Statements of each space that are judged for a question because their gist is close to its own.
_ON_THE_MATTER = 0.15  # The centred cosine with the question from which an exchange counts as being on its matter.


class Gathered(NamedTuple):
    readings: Array  # The question's, and then the statements'.
    times: Ints  # Of the statements.
    spoken: Mask  # Whether each is by the speaker whom the question is about.
    takes_up: Mask  # Whether it takes up an assistant's reply on the question's matter.


class Stated:
    """Finds the statements for one query."""

    def __init__(self, scopes: Sequence[SpaceScope], stats: QueryStatistics) -> None:
        now = stats.parsed.query.now
        self._spaces = [(scope, scope.index.statements(now), _current(scope)) for scope in scopes]
        self._speakers = [(person, 1) for person, bit in stats.people if bit == SPEAKER_FIRST]
        self._stats = stats
        self.names_another = stats.parsed.self_at is None and bool(stats.people) and any(stats.parsed.capitalised)
        self.names_speaker = bool(stats.speaks.any())

    def sources(self, seqs: list[int]) -> list[int]:
        """Returns the entry whose statements stand for each: its own, or for a reply the message that it answers."""
        asked = {}
        for scope, _, shown in self._spaces:
            if scope.replies is not None:
                rows = _rows(scope, seqs)
                rows = rows[scope.replies[rows]]
                for row, before in zip(rows.tolist(), scope.index.links()[BEFORE][rows].tolist(), strict=True):
                    if before != NO_ROW and shown[before]:
                        asked[int(scope.table[SEQ, row])] = int(scope.table[SEQ, before])
        return [asked.get(seq, seq) for seq in seqs]

    def gather(self, question: Array, leading: list[int]) -> Gathered:
        """Returns the statements of these entries, those close to the question, and those that take up an entry."""
        sources, data, parts = self.sources(leading), [question.view(np.uint8)[None]], []
        for scope, statements, shown in self._spaces[:DEPTH]:  # Those of the first round, whatever the limit.
            rows = _rows(scope, sources)
            taking_up = self._taking_up(scope, statements, shown, rows)
            own = statements.of(np.array([*rows.tolist(), *taking_up], np.intp))
            positions = distinct(np.concatenate([own, statements.near(question, shown, _NEAR)]))
            rows = statements.rows[positions]
            data.append(statements.data(positions))
            takes_up = np.array([row in taking_up for row in rows.tolist()], np.bool_)
            parts.append((scope.table[AT][rows], scope.marked(self._speakers)[rows] > 0, takes_up))
        return Gathered(as_readings(np.concatenate(data)), *map(np.concatenate, zip(*parts, strict=True)))

    def links(self, seqs: list[int]) -> Iterator[tuple[int, int, float]]:
        """Yields each entry, a later one that probably replaced it, and the chance of that. The likeliest is last."""
        for scope, statements, shown in self._spaces:
            for link in reversed(statements.replacing(_rows(scope, seqs), shown, _LINKED)):
                yield int(scope.table[SEQ, link.old]), int(scope.table[SEQ, link.new]), link.chance

    def _taking_up(self, scope: SpaceScope, statements: Statements, shown: Mask, rows: Ints) -> set[int]:
        """Returns those of these messages, and of the user's next ones, that take up a reply on the question's matter.

        "The latter, go ahead" says nothing by itself, so the messages around it answer for it.
        """
        if scope.replies is None:
            return set()
        (before, after), stats = scope.index.links(), self._stats
        messages = np.concatenate([rows, after[after[rows]]])
        messages = messages[statements.take_up(messages)]
        found = {
            row for row in messages.tolist() if shown[row] and before[row] != NO_ROW and scope.replies[before[row]]
        }
        if stats.target is None or not scope.vectors.dim:
            return found

        def is_on_the_matter(row: int) -> bool:
            around = np.array(sorted({before[before[row]], before[row], after[row]} - {NO_ROW}))
            vectors = scope.vectors.wholes(around)
            return bool(stats.centred_cosines(vectors, stats.distances(vectors)).max() > _ON_THE_MATTER)

        return set(filter(is_on_the_matter, found))


def _current(scope: SpaceScope) -> Mask:
    """Marks the shown rows, without the wordings that were merged into them."""
    if scope.memories == len(scope.index):
        return scope.shown
    current: Mask = scope.shown & (scope.current_rows == np.arange(len(scope.index)))
    return current


def _rows(scope: SpaceScope, seqs: list[int]) -> Ints:
    """Returns the rows of those of the entries that are in this space."""
    held, wanted = scope.table[SEQ], np.array(sorted(set(seqs)), np.int64)
    rows = held.searchsorted(wanted)
    found: Ints = rows[held.take(rows, mode="clip") == wanted]
    return found
