"""Compares two wordings, so that a page can show both in full with their differences marked."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import takewhile
from typing import Literal

Piece = tuple[Literal["same", "removed", "added"], str]

_UNITS = (re.compile(r"[^.!?\n。]*+(?:[.!?\n。]|$)"), re.compile(r"\w+|\W"))  # Sentences, and then words.
_MOST_COMPARED = 1000  # Comparing takes quadratic time, so more units than this count as one change.


def differences(old: str, new: str, units: Sequence[re.Pattern[str]] = _UNITS) -> Iterator[Piece]:
    """Yields the pieces of both texts in order: "at five" and "at six" give "at ", "five" removed and "six" added."""
    if old == new:
        yield "same", old
    elif not (old and new and units):
        pieces: list[Piece] = [("removed", old), ("added", new)]
        yield from (piece for piece in pieces if piece[1])
    else:
        for before, after in _aligned(units[0].findall(old), units[0].findall(new)):
            yield from differences("".join(before), "".join(after), units[1:])


def _aligned(before: list[str], after: list[str]) -> Iterator[tuple[list[str], list[str]]]:
    """Divides both lists into pairs of runs, which are either equal or have little in common."""
    start = _shared(before, after)
    end = _shared(before[start:][::-1], after[start:][::-1])
    old, new = before[start : len(before) - end], after[start : len(after) - end]
    yield before[:start], after[:start]
    if len(old) + len(new) > _MOST_COMPARED:
        yield old, new
    else:
        for _, old_start, old_end, new_start, new_end in SequenceMatcher(str.isspace, old, new).get_opcodes():
            yield old[old_start:old_end], new[new_start:new_end]
    yield before[len(before) - end :], after[len(after) - end :]


def _shared(first: list[str], second: list[str]) -> int:
    return sum(takewhile(bool, map(str.__eq__, first, second)))
