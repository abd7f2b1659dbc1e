"""The signals. Each gives features from about 0 to 1 for the rows of a pool; more is always better."""

from functools import cached_property

import numpy as np

from memvouch.index import columns
from memvouch.index.arrays import Array, Floats
from memvouch.ranking.pool import NEXT, PREVIOUS, SECOND_NEXT, SECOND_PREVIOUS, Pool
from memvouch.ranking.survey import NAMED_FIRST, NAMED_LATER, OWN, Survey

Features = dict[str, Array]


class Evidence:
    """What several signals build on."""

    def __init__(self, pool: Pool, survey: Survey) -> None:
        self.pool, self.survey, self.reading = pool, survey, survey.reading
        self.rarity = survey.rarity[: survey.words]
        self.worth = survey.saturated(pool.counts[: survey.words], pool.table[columns.LENGTH])
        self.words = relative(self.rarity @ self.worth)

    @cached_property
    def meaning(self) -> Floats:
        if self.survey.target is None:
            return np.zeros(len(self.pool), np.float32)
        embedded = self.pool.has(columns.EMBEDDED)
        cosines = np.maximum(self.survey.centred_cosines(self.pool.vectors), 0) * embedded
        return np.where(embedded, cosines, self.words * max(float(cosines.max()), 0.5))

    def around(self, values: Array) -> Array:
        """The values of each row's neighbours, zero where it has none."""
        padded = np.concatenate([values, np.zeros((*values.shape[:-1], 1), values.dtype)], axis=-1)
        return padded.take(self.pool.around, axis=-1)


def relative(values: Floats) -> Floats:
    return values / (values.max(initial=0) or 1)


def words(evidence: Evidence) -> Features:
    return {"bm25": evidence.words}


def identifier(evidence: Evidence) -> Features:
    survey = evidence.survey
    rarity = survey.rarity[survey.words :]
    return {"exact": relative(rarity @ (evidence.pool.counts[survey.words :] > 0))}


def meaning(evidence: Evidence) -> Features:
    return {"cosine": evidence.meaning}


def neighbours(evidence: Evidence) -> Features:
    features = {}
    for name, values in (("words", evidence.words), ("meaning", evidence.meaning)):
        near = evidence.around(values)
        features[f"previous_{name}"], features[f"next_{name}"] = near[PREVIOUS], near[NEXT]
        features[f"nearby_{name}"] = np.maximum(near[SECOND_PREVIOUS], near[SECOND_NEXT])
    return features


def speaker(evidence: Evidence) -> Features:
    people = evidence.pool.people
    named = np.where(evidence.pool.is_message, people, people >> 3)
    return {"named_first": named & NAMED_FIRST != 0, "named_later": named & NAMED_LATER != 0, "own": people & OWN != 0}


def dates(evidence: Evidence) -> Features:
    within, near, mentions = evidence.pool.dated
    return {"said_within": within, "said_near": near, "mentioned": mentions}


SIGNALS = (words, identifier, meaning, neighbours, speaker, dates)


def features(evidence: Evidence) -> Features:
    return {f"{signal.__name__}.{name}": values for signal in SIGNALS for name, values in signal(evidence).items()}
