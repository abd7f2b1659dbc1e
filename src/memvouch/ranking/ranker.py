"""One ranking of the memories in several spaces."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from memvouch.index.space_index import SpaceIndex
from memvouch.language.analyzer import Analyzer
from memvouch.model.filters import Filters
from memvouch.ranking import signals
from memvouch.ranking.pool import Pool
from memvouch.ranking.query import Query, Reading
from memvouch.ranking.scope import Lookup, Scope
from memvouch.ranking.survey import Survey

__all__ = ["Query", "Ranked", "Ranker"]

FetchVectors = Callable[[Sequence[int]], Mapping[int, bytes]]

_DEPTH = 48
_WEIGHTS = {"words.bm25": 1.0, "meaning.cosine": 1.5, "identifier.exact": 3.0, "dates.mentioned": 0.5}


@dataclass(frozen=True, slots=True)
class Ranked:
    seq: int
    score: float
    why: Mapping[str, float]


class Ranker:
    def __init__(self, analyzer: Analyzer) -> None:
        self._analyzer = analyzer

    def rank(
        self, query: Query, indexes: Sequence[SpaceIndex], filters: Filters, *, limit: int, fetch_vectors: FetchVectors
    ) -> list[Ranked]:
        reading = Reading.of(query, self._analyzer)
        lookup = Lookup(reading)
        scopes = [Scope(index, reading, lookup, filters) for index in indexes if len(index)]
        if not scopes:
            return []
        survey = Survey(reading, lookup, scopes)
        pool = Pool.gather(scopes, survey, max(_DEPTH, limit))
        if not len(pool):
            return []
        features = signals.features(signals.Evidence(pool, survey))
        parts = {name.partition(".")[0]: weight * features[name] for name, weight in _WEIGHTS.items()}
        total = np.sum(list(parts.values()), axis=0)
        ranked: dict[int, Ranked] = {}
        for row in np.lexsort((-pool.current, -total)).tolist():
            seq, scale = int(pool.current[row]), 1 / (1 + float(total[row]))
            if pool.candidate[row] and seq not in ranked and len(ranked) < limit:
                why = {name: float(part[row]) * scale for name, part in parts.items() if part[row]}
                ranked[seq] = Ranked(seq, float(total[row]) * scale, why)
        return list(ranked.values())
