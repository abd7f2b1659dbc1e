"""Ranks the memories of several spaces together. The package's docstring lists the steps."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from memvouch.index.arrays import Floats, Ints, distinct
from memvouch.index.space_index import SpaceIndex
from memvouch.search.ranking import changes, late_interaction, ordering, scoring, signals
from memvouch.search.ranking.late_interaction import FetchVectors
from memvouch.search.ranking.pool import DECIMALS, DEPTH, CandidatePool
from memvouch.search.ranking.query import ParsedQuery, Query
from memvouch.search.ranking.ranked import Ranked
from memvouch.search.ranking.scope import QueryStatistics, QueryTerms, SpaceScope
from memvouch.search.ranking.screening import Screening, most_promising_first
from memvouch.search.ranking.signals import Evidence, Features
from memvouch.search.ranking.weights import Mode, Weights, fitted
from memvouch.text.analyzer import Analyzer
from memvouch.types.filters import Filters

_GROWTH = 4  # Of the depth, from round to round.
_FIRST_READ, _LATER_READ = 24, 96  # Rows whose word vectors are fetched in a round.


@dataclass(frozen=True, slots=True)
class Assessment:
    """All that is known of a query's candidates before they are weighed."""

    evidence: Evidence
    features: Features
    mode: Mode
    spaces: Sequence[Screening]  # If there are many, the most promising come first.


class Ranker:
    """Ranks memories for a query. It holds no state of its own, so threads can share one."""

    def __init__(self, analyzer: Analyzer, weights: Weights | None = None, *, english_model: bool = False) -> None:
        """With `english_model`, a query in another language is scored by its words alone.

        To a model that reads only English, all texts in another language mean much the same.
        """
        self._english_model = english_model
        self._analyzer = analyzer
        self._weights = weights or fitted()

    def rank(
        self, query: Query, indexes: Sequence[SpaceIndex], filters: Filters, *, limit: int, fetch_vectors: FetchVectors
    ) -> list[Ranked]:
        """Returns up to `limit` memories, best first. A longer list always begins with the shorter one.

        Features depend on the other candidates, so the order would change if more of them came with a higher limit.
        Instead, the first 32 places go to the best of a small pool, those up to 128 to the best of the rest in a larger
        one, and so on. Each pool also draws on only so many spaces.
        """
        fetch_vectors = _once_each(fetch_vectors)
        found = self.assess(query, indexes, filters, fetch_vectors) if limit > 0 else None
        if found is None:
            return []
        stats, spaces, wanted = found.evidence.stats, found.spaces, max(limit, changes.LEADING)
        ranked: list[Ranked] = []
        placed = np.empty(0, np.int64)
        depth = DEPTH
        while found:
            ceiling = ranked[-1].score if ranked else 1
            more, identities = self._place(found, placed, min(depth, wanted) - len(ranked), ceiling)
            ranked += more
            if len(ranked) == wanted or len(distinct(found.evidence.pool.current)) < depth:  # Or there are no more.
                break
            placed, depth = np.concatenate([placed, identities]), depth * _GROWTH
            found = self._round(spaces, stats, fetch_vectors, depth)
        return changes.current_first(ranked, stats, spaces[:depth], self._english_model)[:limit]

    def _place(self, found: Assessment, placed: Ints, count: int, ceiling: float) -> tuple[list[Ranked], Ints]:
        """Returns the best candidates whose identities are not yet placed, and their identities."""
        evidence, weights = found.evidence, self._weights[found.mode]
        pool = evidence.pool

        # Weigh the features, and apply the rules of order.
        names, parts = weights.weigh(found.features, pool.kind)
        relevance = ordering.spread(evidence, parts.sum(axis=0))
        dated = ordering.period(evidence, relevance)
        standing = parts[names.index("standing")] if "standing" in names else np.zeros_like(relevance)
        relevance = ordering.answers_first(evidence, relevance + dated, standing)
        relevance = relevance + ordering.closest_preference(evidence, relevance)
        exact = ordering.identifier(evidence, relevance)
        relevance = (relevance + exact).round(DECIMALS)
        rows = pool.in_order(relevance)
        identities = ordering.identities(evidence)
        rows = rows[np.sort(np.unique(identities[rows], return_index=True)[1])]

        # Turn relevance into scores.
        measures = scoring.relatedness(evidence, found.features)
        calibration = self._weights["words"] if self._english_model and evidence.parsed.other_language else weights
        scores = scoring.scores(measures, calibration.relatedness, relevance, rows, scoring.certain(evidence))
        scores *= scoring.answerable(evidence)
        kept = np.isin(identities[rows], placed, invert=True).nonzero()[0][:count] if len(placed) else slice(count)
        rows, scores = rows[kept], np.minimum(scores[kept].round(DECIMALS), ceiling)

        # Explain each score.
        added = dict(zip(names, parts[:, rows], strict=True))
        added["identifier"] = added.get("identifier", 0) + exact[rows]
        added["dates"] = added.get("dates", 0) + dated[rows]
        del added["kind"]  # That is the same for every row of a kind, so it explains none.
        whys = _shares(list(added), np.array(list(added.values()), np.float64), scores)
        return list(map(Ranked, pool.current[rows].tolist(), scores.tolist(), whys)), identities[rows]

    def assess(
        self, query: Query, indexes: Sequence[SpaceIndex], filters: Filters, fetch_vectors: FetchVectors
    ) -> Assessment | None:
        """Returns the first candidates and their features, or None if there are none. Weights are fitted on this."""
        parsed = ParsedQuery.of(query, self._analyzer)
        lookup = QueryTerms(parsed)
        scopes = [SpaceScope(index, parsed, lookup, filters) for index in indexes if len(index)]
        if not scopes:
            return None
        stats = QueryStatistics(parsed, lookup, scopes)
        spaces = [Screening(scope, stats) for scope in scopes]
        return self._round(most_promising_first(spaces) if len(spaces) > DEPTH else spaces, stats, fetch_vectors, DEPTH)

    def _round(
        self, spaces: Sequence[Screening], stats: QueryStatistics, fetch_vectors: FetchVectors, depth: int
    ) -> Assessment | None:
        parsed, pool = stats.parsed, CandidatePool.gather(spaces[:depth], stats, depth)
        if not len(pool):
            return None
        evidence = Evidence(pool, stats)
        features = signals.features(evidence)
        if stats.target is None:
            return Assessment(evidence, features, "words", spaces)
        if parsed.only_fillers or parsed.other_script or (parsed.other_language and self._english_model):
            return Assessment(evidence, features, "doubtful_vectors", spaces)
        leading = pool.in_order(self._weights["vectors"].relevance(features, pool.kind))
        read = leading[: _FIRST_READ if depth == DEPTH else _LATER_READ]
        if matches := late_interaction.similarities(evidence, read, fetch_vectors):
            return Assessment(
                evidence, features | late_interaction.features(evidence, *matches), "word_vectors", spaces
            )
        return Assessment(evidence, features, "vectors", spaces)


def _once_each(fetch: FetchVectors) -> FetchVectors:
    """Keeps what one round has fetched for the next, which wants most of it again."""
    known: dict[int, bytes] = {}

    def fetch_new(seqs: Sequence[int]) -> dict[int, bytes]:
        known.update(fetch([seq for seq in seqs if seq not in known]))
        return known

    return fetch_new


def _shares(signals: list[str], parts: Floats, scores: Floats) -> list[dict[str, float]]:
    """Divides each score among the signals, by what they added to the relevance."""
    shares = (parts * (scores / np.maximum(parts.sum(axis=0), 1e-9))).T
    return [
        {signals[i]: row[i] for i in order if row[i] > 0}
        for row, order in zip(shares.tolist(), (-shares).argsort(kind="stable").tolist(), strict=True)
    ]
