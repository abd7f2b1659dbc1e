"""Makes up histories for the judges to learn from, each of which mixes many groups in one order of time."""

import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from memvouch.text.analyzer import Analyzer
from memvouch.understanding.reading import IN_LONG_TEXT, MESSAGE, READING, Reader
from memvouch.understanding.topics import TOPICS
from training.encoding import Example, Story, families
from training.examples import Line

FRAMED = 0.6  # The share of the groups made from frames that are dealt in a round.
# Wrongly displacing a true statement is worse than missing a change, and a new value seldom comes with no word of one.
WEIGHTS, LOOK_ALIKE = {"f": 1, "c": 1.5, "n": 0.3, "a": 2}, 3
_ANALYZER = Analyzer()
_VALUES = ("f", "a", "c", "n")
_ALONE, _AMONG_OTHERS, _WORDS_ONLY = range(3)


class History(NamedTuple):
    """Statements in the order of time, and questions about them."""

    readings: np.ndarray
    stories: np.ndarray  # The story that each is from.
    versions: np.ndarray  # Which value of the story's attribute it gives, from 1; or 0 if it gives none.
    weights: np.ndarray  # How much a mistake on it costs, when it is compared with an earlier one of its story.
    questions: list[tuple[int, bytes]]  # Each with its story.

    def replaced(self, earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
        old, new = self.versions[earlier], self.versions[later]
        return (self.stories[earlier] == self.stories[later]) & (old > 0) & (new > old)

    def weight(self, earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
        weights = np.where(self.stories[earlier] == self.stories[later], self.weights[later], 1)
        # A passing mention of the new value replaces the old one, but shows no sign of that.
        return np.where(self.replaced(earlier, later) & (weights == WEIGHTS["a"]), 0.1, weights)


class Dealer:
    """Deals stories into histories. The reader must not have been fitted on them."""

    def __init__(self, stories: Sequence[Story], reader: Reader) -> None:
        self._stories, self._chance = [story._replace(examples=[]) for story in stories], random.Random(0)
        self._readings = [_forms(story.examples, reader) for story in stories]
        self._families = [family for family in families(stories) if stories[family[0]].group.topic]
        self._loose = [n for n, story in enumerate(stories) if not story.group.topic]

    def round(self) -> list[History]:
        """Returns histories of several sizes, which use each written group about once."""
        chance, found = self._chance, []
        waiting = [each for each in self._families if self._stories[each[0]].written or chance.random() < FRAMED]
        chance.shuffle(waiting)
        while waiting:
            size = chance.choice((2, 8, 20, 40))
            dealt, waiting = self._compatible(waiting[:size]), waiting[size:]
            forms = (_WORDS_ONLY,) if chance.random() < 0.25 else (_ALONE, _ALONE, _AMONG_OTHERS)
            found.append(self._history(dealt + chance.choices(self._loose, k=2 * len(dealt)), forms))
        return found

    def _compatible(self, dealt: list[list[int]]) -> list[int]:
        """Leaves out any story that may be on the same attribute as another family's, as two on "my employer" are."""
        groups = {n: self._stories[n].group for family in dealt for n in family}
        taken = {group[:2]: group.family for group in groups.values()}
        return [n for n, group in groups.items() if not _is_one(group.topic) or taken[group[:2]] == group.family]

    def _history(self, dealt: list[int], forms: tuple[int, ...]) -> History:
        chance, told, questions = self._chance, [], []
        taken = {group[:2]: group.family for group in (self._stories[n].group for n in dealt) if group.topic}
        for n in dict.fromkeys(dealt):
            group, _, written = self._stories[n]
            unchanged, in_chat = chance.random() < 0.25, 0.8 if written else 0.35
            version, times = 1, sorted(chance.random() for _ in group.lines)
            for time, line, readings in zip(times, group.lines, self._readings[n], strict=True):
                version += line.code in ("c", "n")
                if line.code in ("q", "qp"):
                    questions += [(n, readings[forms[0]])] * (bool(group.topic) or line.topic == "none")
                elif line.topic == "previous" and group.topic:
                    continue  # No judge can tell what it is about.
                elif not (unchanged and version > 1 and line.code in _VALUES) and not _intrudes(
                    line, group.family, taken
                ):
                    weight = WEIGHTS.get(line.code, LOOK_ALIKE)
                    marks = MESSAGE * (chance.random() < in_chat) | IN_LONG_TEXT * (chance.random() < 0.1)
                    told.append(
                        (time, readings[chance.choice(forms)], marks, n, version * (line.code in _VALUES), weight)
                    )

        # Some questions have no answer in the history.
        topics = {line.topic for n in dealt for line in self._stories[n].group.lines}
        others = (family[0] for family in chance.sample(self._families, len(dealt) // 10))
        absent = [n for n in others if self._stories[n].group.topic not in topics]
        questions += [(n, self._readings[n][0][forms[0]]) for n in absent]

        _, readings, marks, *numbers = zip(*sorted(told, key=lambda each: each[0]), strict=True)
        joined = np.frombuffer(bytearray().join(readings), READING)
        joined["marks"] |= np.array(marks, np.uint8)
        return History(joined, *map(np.array, numbers), questions)


def _forms(examples: Sequence[Example], reader: Reader) -> list[list[bytes]]:
    forms = ((each.alone, each.among_others, each.alone._replace(vector=None)) for each in examples)
    return [[reading.tobytes() for reading in reader.read_all(own, _ANALYZER)] for own in forms]


def _is_one(topic: str) -> bool:
    """Whether two lines on this topic and one subject are likely to be on the same attribute."""
    return TOPICS[topic].single or TOPICS[topic].lasting


def _intrudes(line: Line, family: str, taken: dict[tuple[str, str], str]) -> bool:
    """Whether the line may answer another story's question, which would make the labels wrong."""
    return _is_one(line.topic) and taken.get((line.topic, line.subject), family) != family
