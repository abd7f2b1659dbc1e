"""Compares readings with each other and with a question's, by two small fitted models: the *judges*.

- `answers`: does this statement give a value, old or new, of what the question asks about?
- `replaces`: does this later statement replace that earlier one?

The arrays are so small that the time goes on the number of NumPy calls. So features come in blocks, a call for each,
and a judge is left to ignore the columns that mean nothing.
"""

from collections.abc import Mapping

import numpy as np

from memvouch._util.matrices import product
from memvouch.understanding.cues import CHANGING, IN_PLACE, OTHERS, PERSONAL
from memvouch.understanding.network import BITS, WORD_SIZE, Array
from memvouch.understanding.reading import (
    ADDITIVE,
    CHANGE_WORD,
    FOREIGN,
    FULL,
    IN_LONG_TEXT,
    MESSAGE,
    MOST_WORDS,
    TOP_TOPICS,
)
from memvouch.understanding.topics import CHANGE, FACT, KINDS, PAST, SUBJECTS, TOPICS

_TOPIC_TRAITS = np.array(
    [
        (t.single, t.lasting, t.joint, *(t.name == name for name in ("other", "previous", "none")))
        for t in TOPICS.values()
    ],
    np.float32,
)
_SINGLE = np.array([topic.single for topic in TOPICS.values()])
_JOINT = np.array([topic.joint for topic in TOPICS.values()])
# A word has a row: its class, its worth, and its worth again if the sentence gives it up. The row's number is its
# class, and 4 more if it is given up. No word has the last row.
_WORDS = np.zeros((9, 6), np.float32)
_WORDS[:8, :4] = np.tile(np.eye(4), (2, 1))
_WORDS[:8, 4] = np.tile([0.4, 0.8, 1.0, 0.6], 2)
_WORDS[4:8, 5] = _WORDS[4:8, 4]
_ENDED = np.tri(MOST_WORDS + 1, MOST_WORDS, -1, np.uint16) * 4  # What to add to the rows, by the field "ended".
_SPARE = 0.5  # Added to a sentence's words, so that sharing the only one does not count as sharing all.
_ALL_WORDS = np.ones(MOST_WORDS, np.float32)
_MARKS = BITS[:, -5:].copy()  # Those that the judges know.
_HOLDS = np.isin(range(len(KINDS)), (FACT, CHANGE)).astype(np.float32)
_HAPPENED = np.isin(range(len(KINDS)), (FACT, CHANGE, PAST)).astype(np.float32)
# Columns of `likeness`. The last four are the worth of the words that both have, its share of the first one's words and
# of the second one's, and how much of what the second gives up the first has.
_GIST, _TOPIC, _SUBJECT, SHARED, _SHARE, _OTHER_SHARE, _GIVEN_UP = 0, 1, 2, 8, 14, 20, 21
_LIKENESS = 23
_PER_SIGN = np.full(WORD_SIZE // 64, -2 / WORD_SIZE, np.float32)


def _as_a_fact() -> Array:
    """Returns the matrix that takes the signs of a change or an aside out of a reading's traits.

    Whether the earlier of two statements was one of those has no bearing, but few stories go on to show that.
    """
    labels = [1] * (len(KINDS) + len(SUBJECTS) + TOP_TOPICS) + [0] + [1] * _TOPIC_TRAITS.shape[1]
    kept = [labels, 1 - _MARKS[CHANGE_WORD], 1 - BITS[CHANGING | IN_PLACE], 1 - _WORDS[4] + _WORDS[0]]
    matrix = np.diag(np.concatenate(kept)).astype(np.float32)
    matrix[CHANGE] = matrix[FACT]
    return matrix


_AS_A_FACT = _as_a_fact()


class Judge:
    """A network with one hidden layer, which turns each row of features into a chance."""

    def __init__(self, weights: Mapping[str, Array]) -> None:
        self.weights = weights

    def __call__(self, features: Array) -> Array:
        weights = self.weights
        hidden = np.maximum(product(features, weights["inputs"]) + weights["offsets"], 0)
        logits = hidden @ weights["outputs"] + weights["bias"]
        chances: Array = 0.5 + 0.5 * np.tanh(logits / 2)
        return chances


class Comparison:
    """Unpacks some readings, to give the features of any pairs among them. A pair is two positions."""

    def __init__(self, readings: Array) -> None:
        self.readings = readings
        count, foreign = len(readings), readings["marks"] & FOREIGN
        self.foreign: Array | None = foreign != 0 if foreign.any() else None
        labels = [readings["kinds"], readings["subjects"], readings["topic_chances"], readings["aside"][:, None]]
        chances = np.concatenate(labels, axis=1) * np.float32(1 / FULL)
        self._kinds, self._subjects = chances[:, : len(KINDS)], chances[:, len(KINDS) : -5]
        self._topics = np.zeros((count, len(TOPICS)), np.float32)
        self._topics[np.arange(count)[:, None], readings["topics"]] = np.sqrt(chances[:, -5:-1])
        self._gists = readings["gist"] * np.float32(1 / 127)
        self._meanings = np.ascontiguousarray(readings["meaning"]).view(np.uint64)
        self._codes = codes = np.ascontiguousarray(readings["words"])
        self._words = _WORDS.take(np.where(codes, codes & 3 | _ENDED.take(readings["ended"], axis=0), 8), axis=0)
        self._totals = _ALL_WORDS @ self._words + _SPARE
        bits = _MARKS.take(readings["marks"], axis=0), BITS.take(readings["cues"], axis=0)
        of_topics = product(self._topics, _TOPIC_TRAITS)
        self._traits = np.concatenate([chances, of_topics, *bits, np.log(self._totals)], axis=1)

    def likeness(self, first: Array, second: Array) -> Array:
        """Returns a row of measures of how alike each pair is: in gist, topic, subject and meaning, and in words."""
        measures = np.empty((len(first), _LIKENESS), np.float32)
        for column, each in enumerate((self._gists, self._topics, self._subjects)):
            np.vecdot(each.take(first, axis=0), each.take(second, axis=0), out=measures[:, column])
        differing = np.bitwise_count(self._meanings.take(first, axis=0) ^ self._meanings.take(second, axis=0))
        measures[:, 3] = differing @ _PER_SIGN + 1
        held = (self._codes.take(first, axis=0).T[:, :, None] == self._codes.take(second, axis=0)).any(axis=0)
        shared = (held[:, None].astype(np.float32) @ self._words.take(second, axis=0))[:, 0]
        measures[:, 4:10] = np.sqrt(shared)
        measures[:, 10:16] = shared / self._totals.take(first, axis=0)
        measures[:, 16:22] = shared / self._totals.take(second, axis=0)
        measures[:, 22] = np.exp(8 * measures[:, _GIST] - 8)  # Between 0.8 and 1 a little more means much.
        return measures

    def of_answers(self) -> Array:
        """Returns the features for `answers`, of every reading. The first is the question's own."""
        count = len(self.readings)
        likeness = self.likeness(np.zeros(count, np.intp), np.arange(count))
        behind = likeness - likeness[1:].max(axis=0)
        return np.concatenate([likeness, behind, self._traits, self._traits[:1].repeat(count, axis=0)], axis=1)

    def of_replacing(self, earlier: Array, later: Array) -> Array:
        before = product(self._traits.take(earlier, axis=0), _AS_A_FACT)
        return np.concatenate([self.likeness(earlier, later), before, self._traits.take(later, axis=0)], axis=1)

    def replacing(self, judge: Judge, earlier: Array, later: Array) -> Array:
        """Returns the chance that the later of each pair replaces the earlier, by the judge and by a few rules.

        In a language that the network does not know, a change replaces what shares a third of its words with it. A
        statement replaces nothing about another person, and nothing at all once someone has said that it only adds.
        """
        features = self.of_replacing(earlier, later)
        chances = judge(features)
        for rule, applies in (
            (self._plain, features[:, _GIST] > 0.7),
            (self._giving_up, features[:, _GIVEN_UP] > 0.4),
        ):
            if len(pairs := applies.nonzero()[0]):
                chances[pairs] = np.maximum(chances[pairs], rule(earlier[pairs], later[pairs], features[pairs]))
        if len(pairs := features[:, _GIVEN_UP].nonzero()[0]):
            chances[pairs] *= ~self._separate_endings(earlier[pairs], later[pairs])
        if self.foreign is not None:
            foreign, by_words = self.foreign, (features[:, _SHARE] >= 0.33) * self._kinds[later, CHANGE]
            chances = np.where(foreign[earlier] | foreign[later], 0.9 * by_words * foreign[earlier], chances)
        return self._of_one_person(chances * (self.readings["marks"][later] & ADDITIVE == 0), earlier, later)

    def _plain(self, earlier: Array, later: Array, features: Array) -> Array:
        """A clear change replaces a statement on its topic, if that has one value at a time.

        So may a fact on that topic or in much the same words: "The launch is on June 3", "The launch is on June 9". But
        it may as well be one more of a kind, so its chance is enough for a place in the order and not for a label.
        """
        readings, kinds = self.readings, self._kinds[later]
        one_valued = (features[:, _TOPIC] > 0.6) & _SINGLE[readings["topics"][later, 0]]
        restated = one_valued | (np.minimum(features[:, _SHARE], features[:, _OTHER_SHARE]) >= 0.3)
        restated &= readings["marks"][later] & MESSAGE == 0
        chances = np.maximum(0.9 * one_valued * kinds[:, CHANGE], 0.45 * restated * (kinds[:, FACT] > 0.5))
        trust = (self._kinds[earlier] @ _HOLDS > 0.6) * (1 - readings["aside"][later] / (2 * FULL))
        plain: Array = chances * trust * (features[:, _SUBJECT] > 0.5)
        return plain

    def _giving_up(self, earlier: Array, later: Array, features: Array) -> Array:
        """In a short text, a change replaces what it gives up: "I used to love jazz" replaces "I love jazz"."""
        kinds, cues, marks = self._kinds[later], self.readings["cues"][later], self.readings["marks"]
        changes = (kinds[:, CHANGE] > 0.6) | ((cues & CHANGING != 0) & (kinds @ _HAPPENED > 0.5))
        # A famous name makes the network doubt whom a taste is about, so a word for someone else must confirm that.
        alike = (features[:, _GIST] > 0.6) & ((features[:, _SUBJECT] > 0.2) | (cues & OTHERS == 0))
        is_short = (marks[earlier] | marks[later]) & IN_LONG_TEXT == 0
        chances: Array = (0.55 + 0.5 * features[:, _GIVEN_UP]).clip(max=0.95) * (changes & alike & is_short)
        return chances

    def _separate_endings(self, earlier: Array, later: Array) -> Array:
        """Takes pairs whose later one gives up some word of the earlier, and marks those that end different things.

        "I no longer eat fish" leaves "I no longer eat meat" as true as it was.
        """
        old, new = _ENDED[self.readings["ended"][[earlier, later]]] != 0
        same = self._codes[earlier][:, :, None] == self._codes[later][:, None]
        ends_what_held = (same & ~old[:, :, None] & new[:, None]).any(axis=(1, 2))
        # The rarest word tells what is given up: "dairy" in both "I'm not eating dairy" and "I stopped avoiding dairy".
        rarity, is_shared = (self._codes[later] & 3) + 1, same.any(axis=1)
        names_another = (rarity * (new & ~is_shared)).max(axis=1) >= (rarity * (new & is_shared)).max(axis=1)
        marked: Array = names_another & (old & ~same.any(axis=2)).any(axis=1) & ~ends_what_held
        return marked

    def _of_one_person(self, chances: Array, earlier: Array, later: Array) -> Array:
        """Returns the chances, with zero for each pair about two people.

        Ben's "I moved to Rome" is not about Ana, who said "I live in Oslo", and nor is the fact "Ben moved to Rome".
        But his "We switched to Postgres" may replace her "We use MySQL".
        """
        readings = self.readings
        voices, names = readings["voice"], readings["name"]
        if (others := voices[earlier] != voices[later]).any():
            shared = self.shared()
            chances = chances * (~others | (shared[earlier] & shared[later]))
        if (new := names[later]).any():
            joint, personal, old = _JOINT[readings["topics"][:, 0]], readings["cues"] & PERSONAL != 0, names[earlier]
            others = np.where(
                old,
                (self._codes[later] != old[:, None]).all(axis=1),
                personal[earlier] & ~personal[later] & (self._codes[earlier] != new[:, None]).all(axis=1),
            )
            chances = chances * ~(others & (new != 0) & ~(joint[earlier] & joint[later]))
        return chances

    def shared(self) -> Array:
        """Marks the readings on a joint matter, where it makes no difference who speaks."""
        marked: Array = _JOINT[self.readings["topics"][:, 0]] & (self.readings["cues"] & PERSONAL == 0)
        return marked
