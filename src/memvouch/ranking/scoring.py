"""Turns relevance, which only orders the rows of one query, into scores that compare across queries and spaces.

The best row scores the chance that the query has to do with anything that was found. The others fall off from there.
"""

import math
from collections.abc import Mapping

import numpy as np

from memvouch.index import columns
from memvouch.index.arrays import Floats, Ints
from memvouch.ranking.evidence import Evidence, Features

_WITNESSES = 3
_SMALL, _LARGE = 6, 700  # The weights have seen spaces between these sizes.
_FALL = 8.0
_CERTAIN = 0.9  # The least that an exact identifier scores.


def relatedness(evidence: Evidence, features: Features, leading: Ints) -> dict[str, float]:
    """Measures of the leading rows that do not depend on how the other rows did."""
    pool, survey, reading = evidence.pool, evidence.survey, evidence.reading
    rows = leading[:_WITNESSES]
    size = math.log(min(max(survey.memories, _SMALL), _LARGE), _LARGE)
    held = pool.counts[: survey.words, rows] > 0
    if reading.periods:
        held |= np.array(reading.framing)[:, None] & pool.dated[1:, rows].any(axis=0)
    held |= (survey.speaks > 0)[:, None]
    known = float(evidence.importance @ (held.any(axis=1) | (survey.holders[: survey.words] > 0)))
    measures = {
        "constant": 1.0,
        "size": size,
        "words": float((evidence.importance @ held).max()),
        "known_words": known * size,
    }
    if survey.target is not None and reading.query.encoding is not None:
        cosines = pool.vectors[rows] @ reading.query.encoding.vector
        measures["cosine"] = float(np.where(pool.has(columns.EMBEDDED)[rows], cosines, evidence.meaning[rows]).max())
    if "late_interaction.absolute" in features:
        measures["late_interaction"] = float(features["late_interaction.absolute"][rows].max())
    return measures


def best_score(measures: Mapping[str, float], weights: Mapping[str, float], *, exact: bool) -> float:
    odds = sum(weight * measures[name] for name, weight in weights.items())
    return max(1 / (1 + math.exp(-odds)), _CERTAIN * exact)


def scores(best: float, relevance: Floats) -> Floats:
    """For relevance in descending order."""
    fallen: Floats = best * np.exp((relevance.astype(np.float64) - relevance[0]) / _FALL)
    return fallen
