"""The statements that a query may see, over all its spaces. Entries are known by their seqs here."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from memvouch.index.arrays import Array, Ints, Mask, distinct
from memvouch.index.columns import AT, NEVER, NO_ROW, SEQ
from memvouch.index.links import BEFORE
from memvouch.index.statements import as_readings
from memvouch.search.ranking.pool import DEPTH
from memvouch.search.ranking.scope import SPEAKER_FIRST, QueryStatistics, SpaceScope
from memvouch.search.ranking.screening import Screening

LINKED = 0.75  # The least chance of a link that the question has no part in.
_NEAR = 12  # Statements of each space that are judged for a question because their gist is close to its own.
_ON_THE_MATTER = 0.17  # The centred cosine with the question from which an exchange counts as being on its matter.
_MOST_TAKING_UP = 32  # So many of the last messages that lean on a reply are considered.
_NEVER = np.array([NEVER])


class Gathered(NamedTuple):
    """Has the question first, and then the statements."""

    readings: Array
    times: Ints
    rivals: Ints  # Pairs of positions, as `Statements.rivals` gives them.
    spoken: Mask  # Whether each is by the speaker whom the question is about.


class Stated:
    """Finds the statements for one query."""

    def __init__(self, spaces: Sequence[Screening], stats: QueryStatistics) -> None:
        now, scopes = stats.parsed.query.now, [space.scope for space in spaces]
        self._spaces = [(scope, scope.index.statements(now), _current(scope)) for scope in scopes]
        self._people = {space.scope: space.people for space in spaces}
        self._stats = stats
        self.names_another = stats.parsed.self_at is None and bool(stats.people) and any(stats.parsed.capitalised)
        self.is_empty = not any(len(statements.rows) for _, statements, _ in self._spaces)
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

    def gather(self, question: Array, seqs: list[int]) -> Gathered:
        """Returns the statements of these entries, their later rivals, and the statements close to the question."""
        data, parts, count = [question.view(np.uint8)[None]], [], 1
        for scope, statements, shown in self._spaces[:DEPTH]:  # Those of the first round, whatever the limit.
            own = statements.of(_rows(scope, seqs))
            pairs = statements.rivals(own, shown)
            positions = distinct(np.concatenate([own, pairs[1], statements.near(question, shown, _NEAR)]))
            rows = statements.rows[positions]
            data.append(statements.data(positions))
            parts.append((scope.table[AT][rows], positions.searchsorted(pairs) + count, self._spoken(scope, rows)))
            count += len(positions)
        times, rivals, spoken = zip(*parts, strict=True)
        return Gathered(
            as_readings(np.concatenate(data)),
            np.concatenate([_NEVER, *times]),
            np.concatenate(rivals, axis=1),
            np.concatenate([[False], *spoken]),
        )

    def _spoken(self, scope: SpaceScope, rows: Ints) -> Mask:
        spoken: Mask = self._people[scope][rows] & SPEAKER_FIRST != 0
        return spoken

    def links(self, seqs: list[int]) -> Iterator[tuple[int, int, float]]:
        """Yields each entry, a later one that probably replaced it, and the chance of that. The likeliest is last."""
        for scope, statements, shown in self._spaces:
            for link in reversed(statements.replacing(_rows(scope, seqs), shown, LINKED)):
                yield int(scope.table[SEQ, link.old]), int(scope.table[SEQ, link.new]), link.chance

    def taking_up(self, since: int, voice: int, leading: list[int]) -> tuple[int, int] | None:
        """Returns the time and seq of any message in this voice that takes up a reply on the question's matter.

        "The latter, go ahead" says nothing by itself, so the messages around it answer for it.
        """
        for scope, statements, shown in self._spaces[:DEPTH]:
            if scope.replies is None or not len(positions := statements.taking_up(shown)[-_MOST_TAKING_UP:]):
                continue
            (before, following), rows = scope.index.links(), statements.rows[positions]
            times, replies = scope.table[AT, rows], before[rows]
            counts = (times >= since) & (replies != NO_ROW) & scope.replies[replies]
            if counts.any():
                counts &= times <= statements.now
                counts &= as_readings(statements.data(positions))["voice"] == voice
                around = np.array([before[replies], replies, following[rows]])
                closeness = self._closeness(scope, around, leading).max(axis=0) * counts
                if closeness.max() > _ON_THE_MATTER:
                    row = rows[closeness.argmax()]
                    return int(scope.table[AT, row]), int(scope.table[SEQ, row])
        return None

    def _closeness(self, scope: SpaceScope, rows: Ints, leading: list[int]) -> Array:
        """Returns the centred cosine of each row with the question. Without vectors, only leading hits are close."""
        stats, known = self._stats, distinct(rows.clip(0))
        if stats.target is None or not scope.vectors.dim:
            closeness = np.isin(known, _rows(scope, leading)).astype(np.float32)
        else:
            vectors = scope.vectors.wholes(known)
            closeness = stats.centred_cosines(vectors, stats.distances(vectors))
        found: Array = (closeness * scope.shown[known])[known.searchsorted(rows)] * (rows != NO_ROW)
        return found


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
