"""What several signals build on."""

import numpy as np

from memvouch.index import columns
from memvouch.index.arrays import Array, Floats
from memvouch.ranking.pool import Pool
from memvouch.ranking.survey import Survey

# For each feature, named `signal.feature`, a value from 0 to about 1 for each row of a pool. More is always better.
Features = dict[str, Array]


class Evidence:
    def __init__(self, pool: Pool, survey: Survey) -> None:
        self.pool, self.survey, self.reading = pool, survey, survey.reading
        rarity = survey.rarity[: survey.words]
        self.importance: Floats = rarity / (rarity.sum() or 1)  # Of each of the query's terms.
        self.worth = survey.saturated(pool.counts[: survey.words], pool.table[columns.LENGTH])  # Terms by rows.
        self.bm25: Floats = self.importance @ self.worth
        self.words = relative(self.bm25)
        self.meaning = self._meaning()

    def _meaning(self) -> Floats:
        if self.survey.target is None:
            return np.zeros(len(self.pool), np.float32)
        embedded = self.pool.has(columns.EMBEDDED)
        cosines = np.maximum(self.survey.centred_cosines(self.pool.vectors), 0) * embedded
        # A row that still waits for its vector is taken to mean what its words suggest.
        return np.where(embedded, cosines, self.words * max(float(cosines.max()), 0.5))

    def around(self, values: Array) -> Array:
        """The values of each row's neighbours, zero where it has none, along a new second-last axis."""
        padded = np.concatenate([values, np.zeros((*values.shape[:-1], 1), values.dtype)], axis=-1)
        return padded.take(self.pool.around, axis=-1)


def relative(values: Floats) -> Floats:
    return values / (values.max(initial=0) or 1)
