"""Fits the judges of `understanding.comparing` on histories."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from memvouch.index.arrays import distinct
from memvouch.understanding.comparing import Comparison, Judge
from memvouch.understanding.network import WORD_SIZE, signs
from memvouch.understanding.reading import READING
from training.descent import Adam, layer, sigmoid
from training.histories import History

HIDDEN, EPOCHS, BATCH, RATE, DECAY = 48, 5, 512, 0.01, 0.2
NOISE = 0.3  # Added to the features, so that a judge leans on no single one.
_CLOSEST = 8  # Statements by each measure that are judged for a question, or against another statement.
_MOST_EARLIER = 300  # Statements of a long history that are compared with later ones.

Cases = tuple[np.ndarray, np.ndarray, np.ndarray]  # Features, labels and weights.


def fit(histories: Sequence[History]) -> dict[str, Judge]:
    answers = _fit(cases for history in histories for cases in _answering(history))
    return {"answers": answers, "replaces": _fit(map(_replacing, histories))}


def _answering(history: History) -> Iterator[Cases]:
    """Compares each question with the statements that are closest to it."""
    readings = history.readings
    gists, meanings = readings["gist"].astype(np.float32), signs(readings["meaning"])
    for story, question in history.questions:
        [asked] = np.frombuffer(question, READING)
        shared = (readings["words"] == asked["words"][asked["words"] > 0, None, None]).sum(axis=(0, 2))
        measures = (gists @ asked["gist"], meanings @ signs(asked["meaning"])[0] / WORD_SIZE + 0.1 * shared)
        close = distinct(np.array([(-measure).argsort(kind="stable")[:_CLOSEST] for measure in measures]))
        features = Comparison(np.frombuffer(question + readings.take(close).tobytes(), READING)).of_answers()
        right = (history.stories[close] == story) & (history.versions[close] > 0)
        yield features[1:], right, np.ones(len(close)) if history.versions.any() else history.weights[close]


def _replacing(history: History) -> Cases:
    """Compares each statement with the later ones that are closest to it, in gist or in meaning."""
    readings = history.readings
    rows = np.arange(len(readings))[:: 1 + len(readings) // _MOST_EARLIER]
    is_later, chosen = rows[:, None] < np.arange(len(readings)), np.zeros((len(rows), len(readings)), bool)
    for vectors, count in ((readings["gist"].astype(np.float32), _CLOSEST), (signs(readings["meaning"]), 2)):
        closest = np.where(is_later, -vectors[rows] @ vectors.T, np.inf).argsort(axis=1, kind="stable")[:, :count]
        np.put_along_axis(chosen, closest, True, axis=1)
    places, later = (chosen & is_later).nonzero()
    pairs = rows[places], later
    return Comparison(readings).of_replacing(*pairs), history.replaced(*pairs), history.weight(*pairs)


def _fit(cases: Iterable[Cases]) -> Judge:
    features, labels, costs = (np.concatenate(each, dtype=np.float32) for each in zip(*cases, strict=True))
    mean, spread = features.mean(axis=0), features.std(axis=0) + 0.1
    features = (features - mean) / spread
    chance = np.random.default_rng(0)
    weights = {
        "inputs": layer(chance, features.shape[1], HIDDEN),
        "offsets": np.zeros(HIDDEN, np.float32),
        "outputs": layer(chance, HIDDEN, 1)[:, 0],
        "bias": np.full(1, -2, np.float32),
    }
    noise = chance.standard_normal((16 * BATCH, features.shape[1]), np.float32) * NOISE  # Drawing it is slow.
    count = max(len(labels) // BATCH, 1)
    adam = Adam(weights, EPOCHS * count, RATE, DECAY)
    for batch in (batch for _ in range(EPOCHS) for batch in np.array_split(chance.permutation(len(labels)), count)):
        inputs = features[batch]
        inputs += noise[chance.integers(len(noise) - len(batch)) :][: len(batch)]
        hidden = np.maximum(inputs @ weights["inputs"] + weights["offsets"], 0)
        errors = (sigmoid(hidden @ weights["outputs"] + weights["bias"]) - labels[batch]) * costs[batch] / len(batch)
        back = errors[:, None] * weights["outputs"] * (hidden > 0)
        gradients = {"inputs": inputs.T @ back, "offsets": back.sum(axis=0), "outputs": errors @ hidden}
        adam.step(gradients | {"bias": errors.sum(keepdims=True)})
    weights["inputs"] /= spread[:, None]
    weights["offsets"] -= mean @ weights["inputs"]
    return Judge(weights)
