"""Looks at every row of a space by cheap evidence, once for each query, to find the few that deserve a close look."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from memvouch.index.arrays import Array, Floats, Ints, Mask, distinct, greatest
from memvouch.index.columns import INSTRUCTION, LENGTH, PREFERENCE, WORDS
from memvouch.search.ranking.scope import OWN, SPEAKER_FIRST, SUBJECT_FIRST, QueryStatistics, SpaceScope

# Roughly what the full ranking makes of each, where the best match of words is worth 1.
_PERSON, _DATE, _IDENTIFIER, _MEANING = 0.3, 0.3, 5, 1.5
_STANDING = 6  # So many instructions are candidates for any request, and as many preferences.
_BY_WORDS, _MOST_REPEATS = 2, 8  # Times the depth.
_COMPONENTS = 48_000  # Scored exactly. Fewer signs tell less, so small vectors get a longer shortlist.
_PAGE = 512  # So many vectors, as floats, stay in the processor's cache.


class Screening:
    """The cheap evidence for each row of one space.

    Attributes:
        people: See `QueryStatistics.people`.
        dated: See `SpaceScope.dated`. It is None if the query names no period.
        best_words: The best BM25 of any row, as a share of which `rough` counts words.
        rough: A score by all but meaning and neighbours. It is zero for a row with no evidence, or that is not shown.
        agreeing: See `SpaceVectors.agreeing`. It is zero for a row that is not shown, and None without a model.
    """

    def __init__(self, scope: SpaceScope, stats: QueryStatistics) -> None:
        self.scope, self._stats, parsed = scope, stats, stats.parsed
        self.people = scope.marked(stats.people)
        self.dated = scope.dated(parsed.periods, parsed.query.now.date()) if parsed.periods else None
        self._words = self._word_scores()
        self.best_words = float(self._words.max())
        self.rough: Floats = self._words * np.float32(1 / (self.best_words or 1))
        self._add_other_evidence(self.rough)
        self.agreeing = None if stats.target is None else scope.vectors.agreeing(stats.signs, len(stats.target))
        if not scope.shown.all():
            self.rough, self.agreeing = self._among(scope.shown)

    def seeds(self, depth: int) -> Ints:
        """Returns the best rows. A long reply has some of any query's words, so replies compete among themselves."""
        replies = self.scope.replies
        if replies is None:
            return self._varied(self.rough, self.agreeing, depth)
        others = self._varied(*self._among(~replies), depth)
        wanted = depth if self._stats.parsed.wants_reply or len(others) < depth else depth // 2
        return np.concatenate([others, self._varied(*self._among(replies), wanted)])

    def standing(self) -> list[Ints]:
        """Returns the closest instructions and preferences, which bear on requests that they share little with."""
        return [rows[_greatest_above_zero(closeness, _STANDING)] for rows, closeness in self._standing()]

    def promise(self, best_words: float) -> tuple[float, float]:
        """Returns the scores of the best row, given the best BM25 in any space, and of the closest `standing` one."""
        scores, stats = self.rough, self._stats
        if self.best_words:
            scores = scores - self._words * (1 / self.best_words - 1 / best_words)
        if self.agreeing is not None and stats.target is not None:
            # The share of signs that agree is about 1/2 + cosine/pi. No shown row scores less than one that is not.
            scores = scores + self.agreeing * np.float32(_MEANING * np.pi / len(stats.target))
        return float(scores.max()), max((float(closeness.max()) for _, closeness in self._standing()), default=0)

    def _standing(self) -> Iterator[tuple[Ints, Array]]:
        """Yields a request's instructions and then its preferences, if there are any, with how close each is."""
        for flag in (INSTRUCTION, PREFERENCE) if self._stats.parsed.wants_help else ():
            if len(rows := self.scope.index.has(flag).nonzero()[0]):
                yield rows, (self.rough if self.agreeing is None else self.agreeing)[rows]

    def _word_scores(self) -> Floats:
        scope, stats = self.scope, self._stats
        terms, rows, counts = scope.matches
        scores = np.zeros(len(scope.index), np.float32)
        if len(rows):
            is_reply = None if scope.replies is None else scope.replies[rows]
            worth = stats.saturated(counts.astype(np.float32), scope.table[LENGTH][rows], is_reply)
            np.add.at(scores, rows, stats.rarity[terms] * worth)
        return scores

    def _add_other_evidence(self, scores: Floats) -> None:
        stats, parsed, matches = self._stats, self._stats.parsed, self.scope.matches
        if parsed.identifiers:
            scores[matches.rows[matches.terms >= stats.words]] += _IDENTIFIER
        if self.dated is not None:
            scores += _DATE * (self.dated[1] + self.dated[2])
            if all(parsed.framing):  # The date is all that the query asks for.
                scores += _MEANING * self.dated[0]
        if stats.people:
            named = self.people & (SPEAKER_FIRST | SUBJECT_FIRST) != 0
            if parsed.wants_profile:
                named = self.people & OWN != 0
            elif stats.target is None and parsed.self_at is not None:
                named &= scores > 0  # A name is a word that matches; "my" is not.
            scores += named * np.float32(_PERSON)

    def _among(self, rows: Mask) -> tuple[Floats, Array | None]:
        return self.rough * rows, None if self.agreeing is None else self.agreeing * rows

    def _varied(self, rough: Floats, agreeing: Array | None, depth: int) -> Ints:
        """Returns the best rows, and more than `depth` if some are wordings of one memory, or repeat one text."""
        scope, best = self.scope, partial(self._best, rough, agreeing)
        rows = best(wanted := depth)
        while len(rows) == wanted and (
            len(set(scope.current_rows[rows].tolist())) < depth
            or (wanted < _MOST_REPEATS * depth and 2 * len(set(scope.table[WORDS][rows].tolist())) < depth)
        ):
            rows = best(wanted := 2 * wanted)
        return rows

    def _best(self, rough: Floats, agreeing: Array | None, depth: int) -> Ints:
        """Returns the `depth` best rows, from a shortlist by words and one by the signs of their vectors."""
        stats = self._stats
        if stats.target is None or agreeing is None:
            return _greatest_above_zero(rough, depth)
        size = max(_COMPONENTS // len(stats.target), 2 * depth) + len(rough) // 256
        shortlists = [_greatest_above_zero(rough, _BY_WORDS * depth), _greatest_above_zero(agreeing, size)]
        rows = distinct(np.concatenate(shortlists))
        if len(rows) <= depth:
            return rows
        cosines = [self._cosines(rows[start : start + _PAGE], stats.target) for start in range(0, len(rows), _PAGE)]
        return rows[greatest(rough[rows] + _MEANING * np.concatenate(cosines), depth)]

    def _cosines(self, rows: Ints, target: Floats) -> Floats:
        vectors, _ = self.scope.vectors.closest(rows, target)
        return self._stats.centred_cosines(vectors, self._stats.distances(vectors))


def most_promising_first(screenings: Sequence[Screening]) -> list[Screening]:
    """Orders spaces by their best rows, but for the few with the closest instructions or preferences, which lead."""
    best_words = max(each.best_words for each in screenings)
    best, standing = np.array([each.promise(best_words) for each in screenings]).T
    best[_greatest_above_zero(standing, _STANDING)] = np.inf
    return [screenings[place] for place in (-best).argsort(kind="stable").tolist()]


def _greatest_above_zero(values: Array, count: int) -> Ints:
    rows = greatest(values, count)
    return rows[values[rows] > 0]
