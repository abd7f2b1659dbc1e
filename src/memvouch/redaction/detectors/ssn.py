"""US social security numbers: the dashed form alone, other forms after a cue word."""

import re
from collections.abc import Iterator

from memvouch.redaction.detectors import Detector, Span
from memvouch.redaction.detectors.cues import (
    NUMBER_END,
    NUMBER_START,
    digits_of,
    introducer,
    names_an_identifier,
    words_around,
)

_SHAPE = r"\d\d\d(?P<gap>[-.\s\u2010-\u2013]?)\d\d(?P=gap)\d{4}"
_CANDIDATE = re.compile(rf"(?=\d){NUMBER_START}(?<!\d-){_SHAPE}{NUMBER_END}(?!-\d)")
_DASHED = re.compile(r"(?!000.00.0000)\d{3}[-\u2010-\u2013].*")  # Taxpayer numbers and mistyped ones too.
_CUE = re.compile(r"\b(?:ssns?|ss|i?tin|social security|soc sec|tax(?:payer)? id\w*|my social(?: is)?$)\b")


def _find(text: str) -> Iterator[Span]:
    for match in _CANDIDATE.finditer(text):
        word = introducer(text, match.start())
        if names_an_identifier(word) and word != "id":  # People do call this number their id.
            continue
        if _DASHED.fullmatch(match[0]) or any(map(_CUE.search, words_around(text, *match.span()))):
            yield match.span()


DETECTOR = Detector(_find, re.compile(_SHAPE).search, normalise=digits_of)
