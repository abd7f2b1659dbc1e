"""The small network that reads a sentence. `training/` fits its weights.

    n-grams ------> summed embeddings ----+
    cues ---------------------------------+
    passage vector -----------------------+--> hidden layer --> topic, subject, kind, constraints, aside, gist
    word vectors --> their mean, and the -+
                     maxima of a layer

*Constraints* are the topics that bear on a request. An *aside* only looks like news of the speaker.
The *gist* is a direction that is alike for sentences about the same attribute: "Where do I work?", "I'm in accounts
at Norcott" and "first day at Oakridge". The vectors are the default model's. Without them the n-grams answer alone.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memvouch._util.matrices import product
from memvouch.understanding.cues import cues
from memvouch.understanding.sentences import Sentence, grams
from memvouch.understanding.topics import CONSTRAINTS, KINDS, SUBJECTS, TOPICS

Array = NDArray[Any]

GIST_SIZE, VECTOR_SIZE, WORD_SIZE = 64, 384, 256
_EDGES = list(accumulate([len(TOPICS), len(SUBJECTS), len(KINDS), len(CONSTRAINTS), 1, GIST_SIZE], initial=0))
TOPIC, SUBJECT, KIND, WANTS, ASIDE, GIST = (slice(*edges) for edges in pairwise(_EDGES))  # Parts of the output.
OUTPUTS = _EDGES[-1]
VECTOR_SCALE = math.sqrt(VECTOR_SIZE)  # Gives a unit vector components of about 1, as signs have.

BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1).astype(np.float32)  # Of each byte.
_SIGNS = BITS * 2 - 1


def signs(word_bits: Array) -> Array:
    """Unpacks rows of bits as -1 and 1."""
    return _SIGNS.take(word_bits, axis=0).reshape(-1, WORD_SIZE)


class Network:
    """Multiplies each sentence's row by itself, so that rounding never depends on what else is read with it."""

    def __init__(self, weights: Mapping[str, Array], vocabulary: Sequence[str]) -> None:
        self._weights = weights
        self._numbers = {gram: number for number, gram in enumerate(vocabulary)}

    def unknown(self, words: Sequence[str]) -> list[str]:
        return [word for word in words if word not in self._numbers and word.isalpha()]

    def outputs(self, sentences: Sequence[Sentence], cued: Sequence[int] | None = None) -> Array:
        """Returns a row for each sentence. `cued` spares a caller that has their `cues` from finding them twice."""
        weights = self._weights
        cued = [cues(sentence.text) for sentence in sentences] if cued is None else cued
        hidden = _times(self._bags(sentences), weights["from_grams"])
        hidden += _times(BITS.take(cued, axis=0), weights["from_cues"])
        for row, sentence in zip(hidden, sentences, strict=True):
            row += self._from_vectors(sentence)
        outputs: Array = _times(np.maximum(hidden, 0), weights["outputs"]) + weights["bias"]
        return outputs

    def _bags(self, sentences: Sequence[Sentence]) -> Array:
        """Sums the embeddings of each sentence's known n-grams."""
        numbers, embeddings = self._numbers, self._weights["grams"]
        bags = np.empty((len(sentences), embeddings.shape[1]), np.float32)
        for bag, sentence in zip(bags, sentences, strict=True):
            known = [number for number in map(numbers.get, grams(sentence.text)) if number is not None]
            np.add.reduce(embeddings.take(known, axis=0), out=bag)
            bag /= math.sqrt(len(known) or 1)
        return bags

    def _from_vectors(self, sentence: Sentence) -> Array:
        weights = self._weights
        if sentence.vector is None or sentence.word_bits is None:
            return weights["without_vectors"]
        words = signs(sentence.word_bits)
        mean = np.add.reduce(words) / math.sqrt(len(words) or 1)
        strongest = np.maximum.reduce(product(words, weights["words"]), initial=0)
        inputs = np.concatenate([sentence.vector * VECTOR_SCALE, mean, strongest])
        hidden: Array = inputs @ weights["from_vectors"] + weights["with_vectors"]
        return hidden


def _times(rows: Array, matrix: Array) -> Array:
    products: Array = (rows[:, None] @ matrix)[:, 0]
    return products
