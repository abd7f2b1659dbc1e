"""Fits `understanding.network`: its labels by cross-entropy, and its gist by contrast between groups."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np

from memvouch.understanding import network
from memvouch.understanding.cues import cues
from memvouch.understanding.network import ASIDE, BITS, GIST, KIND, SUBJECT, TOPIC, WANTS
from memvouch.understanding.sentences import grams
from memvouch.understanding.topics import CONSTRAINTS, KINDS, NOTHING, SUBJECTS, TOPIC_NAMES, TOPICS
from training.descent import Adam, Weights, layer, sigmoid, softmax
from training.encoding import Story, families
from training.examples import KIND_OF, Line

GRAM_SIZE, DETECTORS, HIDDEN = 48, 128, 256
EPOCHS, BATCH, RATE, DECAY = 12, 256, 0.004, 0.3
GRAM_RATE = 4.0  # A gram is seen so rarely that it must learn faster than the rest.
DROP_GRAMS, DROP_INPUTS, DROP_HIDDEN = 0.25, 0.3, 0.2
WITHOUT_VECTORS, AMONG_OTHERS, WITH_REQUEST = 0.25, 0.25, 0.3  # The share of examples that are shown so.
SHARPNESS, CONTRAST, KIND_WEIGHT = 8.0, 1.0, 1.5
SMOOTHING = 0.03
MOST_WORDS = 24


class Examples:
    """The stories' lines as arrays. `vectors` and `bits` have each line first alone, and then among others."""

    def __init__(self, stories: Sequence[Story]) -> None:
        examples = [example for story in stories for example in story.examples]
        lines = [example.line for example in examples]
        each_grams = [grams(line.text) for line in lines]
        self.vocabulary = sorted(gram for gram, n in Counter(g for each in each_grams for g in each).items() if n > 1)
        numbers = {gram: number for number, gram in enumerate(self.vocabulary)}
        self.grams = [np.array([numbers[gram] for gram in each if gram in numbers], np.intp) for each in each_grams]
        forms = [[each.alone for each in examples], [each.among_others for each in examples]]
        self.vectors = np.array([[each.vector for each in form] for form in forms])
        self.bits = [[each.word_bits[:MOST_WORDS] for each in form] for form in forms]

        self.cues = np.array([cues(line.text) for line in lines])
        requests = ((n, line) for n, line in enumerate(lines) if line.code in ("x", "r") and line.topic != "previous")
        self.fillers = np.array([n for n, line in requests if len(line.text) < 60])
        self.asides = np.array([line.code in ("of", "oc", "w", "t", "p") for line in lines])
        self.topics = np.array([TOPIC_NAMES.index(line.topic) for line in lines])
        self.subjects = np.array([SUBJECTS.index(line.subject) for line in lines])
        self.kinds = np.array([KINDS.index(KIND_OF[line.code]) for line in lines])
        self.told = np.array([_shows_if_aside(line, story) for story in stories for line in story.group.lines])
        self.wants = np.array([[name in line.wants for name in CONSTRAINTS] for line in lines], np.float32)
        self.requests = np.array([line.code == "r" or (line.code[0] == "q" and line.topic == "none") for line in lines])
        self.attributes = np.array([*_attributes(stories)])
        sizes = np.cumsum([sum(len(stories[n].examples) for n in family) for family in families(stories)])
        self.families = np.split(np.arange(len(lines)), sizes[:-1])


def _shows_if_aside(line: Line, story: Story) -> bool:
    """Whether a line's words tell if it is an aside. "My watch is a Seiko" is one only in a story about a camera."""
    if line.code in ("of", "oc") and line.topic != "other" and line.subject == story.group.subject:
        return story.written and line.topic == story.group.topic
    return bool(story.group.topic) and KINDS.index(KIND_OF[line.code]) < NOTHING


def _attributes(stories: Sequence[Story]) -> Iterator[int]:
    """Yields a number that lines share if they are on one attribute, or -1 for a line that is not to be compared."""
    numbers: dict[object, int] = {}
    for n, (group, _, _) in enumerate(stories):
        for line in group.lines:
            own = (line.topic, line.subject) == (group.topic, group.subject) and line.code not in ("of", "oc")
            if line.topic == "previous" or (line.code == "x" and line.topic != "none"):
                yield -1
            elif TOPICS[line.topic].single and (own or not group.topic or (line.topic, line.subject) != group[:2]):
                yield numbers.setdefault((line.topic, line.subject), len(numbers))
            else:
                yield numbers.setdefault(n if own else (n, line.text), len(numbers))


def fit(stories: Sequence[Story]) -> tuple[Weights, list[str]]:
    """Returns the network's weights and its vocabulary."""
    chance, examples = np.random.default_rng(0), Examples(stories)
    weights = {
        "grams": chance.standard_normal((len(examples.vocabulary), GRAM_SIZE), np.float32) * 0.02,
        "from_grams": layer(chance, GRAM_SIZE, HIDDEN),
        "from_cues": layer(chance, 8, HIDDEN) * 0.5,
        "words": layer(chance, network.WORD_SIZE, DETECTORS) * 0.5,
        "from_vectors": layer(chance, network.VECTOR_SIZE + network.WORD_SIZE + DETECTORS, HIDDEN) * 0.5,
        "with_vectors": np.zeros(HIDDEN, np.float32),
        "without_vectors": np.zeros(HIDDEN, np.float32),
        "outputs": layer(chance, HIDDEN, network.OUTPUTS),
        "bias": np.zeros(network.OUTPUTS, np.float32),
    }
    batches = [batch for _ in range(EPOCHS) for batch in _batches(examples, chance)]
    adam = Adam(weights, len(batches), RATE, DECAY)
    for batch in batches:
        adam.step(*_gradients(weights, examples, batch, chance))
    weights["grams"] *= GRAM_RATE
    return weights, examples.vocabulary


def _batches(examples: Examples, chance: np.random.Generator) -> list[np.ndarray]:
    """Deals whole families of stories into batches, since the gist learns from the lines that meet in one."""
    order = np.concatenate([examples.families[n] for n in chance.permutation(len(examples.families))])
    return np.array_split(order, max(len(order) // BATCH, 1))


def _gradients(
    weights: Weights, examples: Examples, batch: np.ndarray, chance: np.random.Generator
) -> tuple[Weights, dict[str, np.ndarray]]:
    """Runs the network as `Network.outputs` does, but on a batch and with dropout, and then backwards."""

    def kept(shape: tuple[int, ...], dropped: float) -> np.ndarray:
        return (chance.random(shape, np.float32) >= dropped) / np.float32(1 - dropped)

    # A short message is read as a whole, so some statements get a request joined to them.
    joined = (examples.kinds[batch] < NOTHING) & (chance.random(len(batch)) < WITH_REQUEST)
    requests = np.where(joined, chance.choice(examples.fillers, len(batch)), batch)
    parts = [(n, request) if n != request else (n,) for n, request in zip(batch, requests, strict=True)]
    cued = BITS[examples.cues[batch] | examples.cues[requests]]

    sizes = np.array([sum(len(examples.grams[n]) for n in part) for part in parts])
    used, places = np.unique(np.concatenate([examples.grams[n] for part in parts for n in part]), return_inverse=True)
    counts = np.zeros((len(batch), len(used)), np.float32)
    counts[np.arange(len(batch)).repeat(sizes), places] = (
        kept(places.shape, DROP_GRAMS) * GRAM_RATE / np.sqrt(sizes.repeat(sizes))
    )
    bag = counts @ weights["grams"][used]

    seen = chance.random(len(batch)) >= WITHOUT_VECTORS
    forms = (chance.random(seen.sum()) < AMONG_OTHERS).astype(np.intp)
    bits = [
        np.concatenate([examples.bits[form][n] for n in part])
        for form, part in zip(forms, compress(parts, seen), strict=True)
    ]
    vectors = examples.vectors[forms, batch[seen]] + 0.7 * examples.vectors[forms, requests[seen]]
    vectors *= network.VECTOR_SCALE / np.linalg.norm(vectors, axis=1, keepdims=True)
    lengths = np.array([len(each) for each in bits])
    words = network.signs(np.concatenate(bits))
    owners = np.arange(len(bits)).repeat(lengths)
    mean = (
        (owners == np.arange(len(bits))[:, None]) / np.sqrt(lengths.clip(1, None)[:, None], dtype=np.float32)
    ) @ words
    words *= kept(words.shape, DROP_INPUTS)
    detected = words @ weights["words"]
    strongest = np.zeros((len(bits), DETECTORS), np.float32)
    strongest[lengths > 0] = np.maximum.reduceat(detected, (lengths.cumsum() - lengths)[lengths > 0]).clip(0)
    inputs = np.concatenate([vectors, mean, strongest], axis=1)
    input_mask = kept(inputs.shape, DROP_INPUTS)
    inputs *= input_mask

    hidden = bag @ weights["from_grams"] + cued @ weights["from_cues"]
    hidden[seen] += inputs @ weights["from_vectors"] + weights["with_vectors"]
    hidden[~seen] += weights["without_vectors"]
    hidden_mask = kept(hidden.shape, DROP_HIDDEN) * (hidden > 0)
    hidden *= hidden_mask

    errors = _errors(hidden @ weights["outputs"] + weights["bias"], examples, batch) / len(batch)
    back = errors @ weights["outputs"].T * hidden_mask
    to_strongest = back[seen] @ weights["from_vectors"][-DETECTORS:].T * input_mask[:, -DETECTORS:]
    gradients = {
        "outputs": hidden.T @ errors,
        "bias": errors.sum(axis=0),
        "with_vectors": back[seen].sum(axis=0),
        "without_vectors": back[~seen].sum(axis=0),
        "from_vectors": inputs.T @ back[seen],
        "words": words.T @ (to_strongest[owners] * (detected == strongest[owners])),
        "from_grams": bag.T @ back,
        "from_cues": cued.T @ back,
        "grams": counts.T @ (back @ weights["from_grams"].T),
    }
    return gradients, {"grams": used}


def _errors(outputs: np.ndarray, examples: Examples, batch: np.ndarray) -> np.ndarray:
    """Returns the gradient of the loss with respect to the outputs."""
    errors = np.zeros_like(outputs)
    for part, labels in ((TOPIC, examples.topics), (SUBJECT, examples.subjects), (KIND, examples.kinds)):
        errors[:, part] = softmax(outputs[:, part]) - SMOOTHING / (part.stop - part.start)
        errors[np.arange(len(batch)), part.start + labels[batch]] -= 1 - SMOOTHING
    errors[:, KIND] *= KIND_WEIGHT
    errors[:, WANTS] = (sigmoid(outputs[:, WANTS]) - examples.wants[batch]) * examples.requests[batch, None]
    errors[:, ASIDE] = (sigmoid(outputs[:, ASIDE]) - examples.asides[batch, None]) * examples.told[batch, None]

    # Each line should pick out the others on its attribute from among the batch.
    lengths = np.linalg.norm(outputs[:, GIST], axis=1, keepdims=True) + 1e-6
    gists, attributes = outputs[:, GIST] / lengths, examples.attributes[batch]
    compared = (attributes >= 0) & (attributes >= 0)[:, None] & ~np.eye(len(batch), dtype=bool)
    same = (compared & (attributes == attributes[:, None])).astype(np.float32)
    partners = same.sum(axis=1, keepdims=True)
    picks = softmax(np.where(compared, SHARPNESS * gists @ gists.T, -1e4))
    wrong = (picks - same / partners.clip(1)) * (partners > 0)
    pull = CONTRAST * SHARPNESS * (wrong + wrong.T) @ gists
    errors[:, GIST] = (pull - gists * np.vecdot(pull, gists)[:, None]) / lengths
    return errors
