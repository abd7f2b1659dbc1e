"""Cuts a text into the sentences that are read, and gathers what the network is given about each."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from memvouch.text.sentences import Span, sentence_spans

OPENING = 2000  # Characters. People say things about themselves before what they paste.
_MOST_SENTENCES, _LONGEST = 16, 320
_FRAGMENT = 22  # A sentence of fewer characters, such as "Guess what!", is read with its neighbour.
_STATES = re.compile(r"(?i)(?:i|we|my|our)\b\S* \S+ \S+ \S")  # But "I moved to Leeds." stands alone.

_PASTED = re.compile(r'```.*?(?:```|\Z)|^>[^\n]*+|"[^"]{40,}+"|“[^“”]{40,}+”', re.DOTALL | re.MULTILINE)
_TOKEN = re.compile(r"[^\W\d_]+|\d+|[?!:,%$£€]")
_NUMBER = re.compile(r"\d+")
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]\w*")


class Passage(NamedTuple):
    """What the default model made of one part of a text."""

    start: int
    vector: NDArray[np.float32]  # Of unit length.
    word_starts: Sequence[int]  # Where in the text each word starts that has a vector.
    word_bits: NDArray[np.uint8]  # A row of packed signs for each.


class Sentence(NamedTuple):
    span: Span
    text: str
    vector: NDArray[np.float32] | None  # That of its passage, if the default model has seen it.
    word_bits: NDArray[np.uint8] | None


def spans(text: str) -> list[Span]:
    """Returns the sentences of a text's opening, without code, long quotations and quoted mail."""
    typed = _PASTED.sub(lambda pasted: "\n" * len(pasted[0]), text[:OPENING])
    found: list[Span] = []
    for start, end in sentence_spans(typed, _LONGEST):
        first, last = found[-1] if found else (0, 0)
        may_join = found and start - last < 3 and end - first <= _LONGEST
        if may_join and (_is_fragment(typed[first:last]) or _is_fragment(typed[start:end])):
            found[-1] = first, end
        else:
            found.append((start, end))
    return found[:_MOST_SENTENCES]


def _is_fragment(text: str) -> bool:
    return len(text) < _FRAGMENT and not _STATES.match(text)


def sentence(text: str, span: Span, passages: Sequence[Passage]) -> Sentence:
    """Returns a part of the text, with the vectors of the last passage that starts no later."""
    start, end = span
    for passage in reversed(passages):
        if passage.start <= start:
            words = slice(bisect_left(passage.word_starts, start), bisect_left(passage.word_starts, end))
            return Sentence(span, text[start:end], passage.vector, passage.word_bits[words])
    return Sentence(span, text[start:end], None, None)


def grams(text: str) -> list[str]:
    """Returns a sentence's words, pairs of words and the ends of its long words, once each.

    "I'm in Leeds" gives "im", "in", "leeds", "^ im", "im in", "in leeds", "leeds $" and, for the name, "in Name".
    """
    plain = text.replace("'", "").replace("’", "")
    words = _TOKEN.findall(_NUMBER.sub("0", plain.lower()))
    found = [*words, *map(" ".join, pairwise(["^", *words, "$"]))]
    found += [part for word in words if len(word) > 5 for part in (word[:5] + "-", "-" + word[-3:])]
    found += [plain[: name.start()].rsplit(None, 1)[-1].lower() + " Name" for name in _NAME.finditer(plain)]
    return list(dict.fromkeys(found))
