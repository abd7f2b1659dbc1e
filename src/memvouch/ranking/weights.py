"""How much each feature counts. `python -m benchmarks.fit_weights` writes the file."""

from functools import cache
from importlib.resources import files
from typing import Literal

import msgspec
import numpy as np

from memvouch.index.arrays import Floats, Mask
from memvouch.ranking.evidence import Features

# What there is to go by: no model, a vector for each text, or one for each word too. Vectors are doubtful for a query
# in another script than Latin: to an English model, the texts that it cannot read all mean the same.
Means = Literal["words", "vectors", "word_vectors", "doubtful_vectors"]


class Profile(msgspec.Struct, frozen=True):
    message: dict[str, float]
    fact: dict[str, float]
    relatedness: dict[str, float]

    def weigh(self, features: Features, is_message: Mask) -> Floats:
        """What each feature adds to each row's relevance."""
        weights = np.array([[kind.get(name, 0) for name in features] for kind in (self.fact, self.message)], np.float32)
        weighed: Floats = np.array(list(features.values()), np.float32) * weights.T.take(is_message, axis=1)
        return weighed


Weights = dict[Means, Profile]


@cache
def fitted() -> Weights:
    return msgspec.json.decode(files(__package__).joinpath("weights.json").read_bytes(), type=Weights)
