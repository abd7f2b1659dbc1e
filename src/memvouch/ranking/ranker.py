"""One ranking of the memories in several spaces."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from memvouch.index import columns
from memvouch.index.arrays import Floats, Ints
from memvouch.index.space_index import SpaceIndex
from memvouch.language.analyzer import Analyzer
from memvouch.model.filters import Filters
from memvouch.ranking import late_interaction, precedence, scoring, signals
from memvouch.ranking.evidence import Evidence, Features
from memvouch.ranking.late_interaction import FetchVectors
from memvouch.ranking.pool import Pool
from memvouch.ranking.query import Query, Reading
from memvouch.ranking.scope import Lookup, Scope
from memvouch.ranking.survey import Survey
from memvouch.ranking.weights import Means, Weights, fitted

__all__ = ["Query", "Ranked", "Ranker"]

_DEPTH = 40  # Candidates from each space, before their neighbours join them.
_DECIMALS = 4  # The last bits of a sum depend on how the index happens to be divided, and must not show.
_FEWEST_READ, _MOST_READ = 32, 96  # Rows whose word vectors are fetched.


@dataclass(frozen=True, slots=True)
class Ranked:
    seq: int
    score: float
    why: Mapping[str, float]  # What each signal adds to the score, most first.


@dataclass(frozen=True, slots=True)
class Assessment:
    """All that is known of a query's candidates before they are weighed."""

    evidence: Evidence
    features: Features
    means: Means


class Ranker:
    """Holds no state of its own, so threads can share one."""

    def __init__(self, analyzer: Analyzer, weights: Weights | None = None) -> None:
        self._analyzer = analyzer
        self._weights = weights or fitted()

    def rank(
        self, query: Query, indexes: Sequence[SpaceIndex], filters: Filters, *, limit: int, fetch_vectors: FetchVectors
    ) -> list[Ranked]:
        """The best memories, best first, each under the seq of its entry that is current for the filters."""
        found = self.assess(query, indexes, filters, limit=limit, fetch_vectors=fetch_vectors)
        if found is None or limit < 1:
            return []
        evidence, profile = found.evidence, self._weights[found.means]
        pool = evidence.pool
        parts = profile.weigh(found.features, pool.is_message)
        relevance = parts.sum(axis=0)
        newer = precedence.newer(evidence, relevance, in_order(pool, relevance))
        exact = precedence.identifier(evidence, relevance + newer)
        relevance = (relevance + newer + exact).round(_DECIMALS)
        rows = _one_for_each_memory(pool, in_order(pool, relevance))

        measures = scoring.relatedness(evidence, found.features)
        scores = scoring.scores(measures, profile.relatedness, relevance, rows, found.features["identifier.exact"] > 0)
        rows, scores = rows[:limit], scores[:limit].round(_DECIMALS)
        names = (*found.features, "newer", "identifier")
        whys = _shares(names, np.concatenate([parts[:, rows], [newer[rows], exact[rows]]]), scores)
        return list(map(Ranked, pool.current[rows].tolist(), scores.tolist(), whys))

    def assess(
        self, query: Query, indexes: Sequence[SpaceIndex], filters: Filters, *, limit: int, fetch_vectors: FetchVectors
    ) -> Assessment | None:
        reading = Reading.of(query, self._analyzer)
        lookup = Lookup(reading)
        scopes = [Scope(index, reading, lookup, filters) for index in indexes if len(index)]
        if not scopes:
            return None
        survey = Survey(reading, lookup, scopes)
        pool = Pool.gather(scopes, survey, max(_DEPTH, limit))
        if not len(pool):
            return None
        evidence = Evidence(pool, survey)
        features = signals.features(evidence)
        if survey.target is None:
            return Assessment(evidence, features, "words")
        if reading.other_script:
            return Assessment(evidence, features, "doubtful_vectors")
        leading = in_order(pool, self._weights["vectors"].weigh(features, pool.is_message).sum(axis=0))
        read = leading[: min(max(limit, _FEWEST_READ), _MOST_READ)]
        if matches := late_interaction.similarities(evidence, read, fetch_vectors):
            return Assessment(evidence, features | late_interaction.features(evidence, *matches), "word_vectors")
        return Assessment(evidence, features, "vectors")


def in_order(pool: Pool, relevance: Floats) -> Ints:
    """The candidates, best first. Of equals, the newer leads."""
    order = np.lexsort((pool.table[columns.SEQ], pool.table[columns.AT], relevance.round(_DECIMALS)))[::-1]
    return order[pool.candidate[order]]


def _one_for_each_memory(pool: Pool, rows: Ints) -> Ints:
    if not pool.has(columns.WORDING).any():
        return rows
    return rows[np.sort(np.unique(pool.current[rows], return_index=True)[1])]


def _shares(features: tuple[str, ...], parts: Floats, scores: Floats) -> list[dict[str, float]]:
    """Divides each score among the signals, by what their features added to the relevance."""
    names, membership = _signals_of(features)
    totals = membership @ parts
    shares = totals * (scores / np.maximum(totals.sum(axis=0), 1e-9))
    return [
        {name: share for share, name in sorted(zip(column, names, strict=True), reverse=True) if share > 0}
        for column in shares.T.tolist()
    ]


@cache
def _signals_of(features: tuple[str, ...]) -> tuple[list[str], Floats]:
    owners = [feature.partition(".")[0] for feature in features]
    names = sorted(set(owners) - {"kind"})  # That is the same for every fact, so it explains none.
    return names, np.array([[owner == name for owner in owners] for name in names], np.float64)
