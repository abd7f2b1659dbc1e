"""Finds the dates in a text: first the forms, then the words that modify them, then the ranges that join them."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import date
from typing import NamedTuple

from memvouch.language.dates import absolute, relative
from memvouch.language.dates.forms import DIGIT, NOT_ASCII, Form, Occurrences
from memvouch.language.dates.modifiers import MODIFIERS
from memvouch.language.dates.period import Period
from memvouch.language.dates.vocabulary import TIME_CUES, after, pattern
from memvouch.language.folding import fold

_FORMS = [*absolute.FORMS, *relative.FORMS]
_CUES = frozenset().union(*(form.cues for form in _FORMS))
_LETTERS_ONLY = bytes(code if chr(code).islower() and code < 128 else ord(" ") for code in range(256))
_ANY_DIGIT = re.compile("[0-9]")
_LONGEST_MODIFIER = 48
_MOST_MODIFIERS = 3

# "May" and "march" in lower case are verbs, unless the words around them make a date.
_MAY_OR_MARCH = r"\b(?:may|march|(?<![^.!?] )(?:May|March)(?= (?:[Ii]|we|you|he|she|they|it|the)\b(?! \d)))\b"
_IN_A_DATE = (
    rf"(?i:(?:{after([*TIME_CUES, 'of', 'last', 'next'])}|(?<=\d(?:st|nd|rd|th) )|(?<=\bon \d )|(?<=\bon \d\d ))"
    r"\w+(?! (?:be|have|not|well)\b)\b|(?<=\bon )\w+ DAY|\w+(?:,? |-)(?:of )?YEAR|\w+ DAY(?:TH|,? YEAR| ?[.,!?]| ?$))"
)


class Mention(NamedTuple):
    start: int
    end: int
    periods: list[Period]


def scan(text: str, today: date, *, query: bool) -> tuple[str, list[Mention]]:
    """The text as it was matched (folded, with single spaces), and its dates in order."""
    folded = fold(text)
    cues = _cues_in(folded)
    if not cues:
        return folded, []
    if "may" in cues or "march" in cues:
        folded = fold(pattern(_MAY_OR_MARCH).sub(_blank_if_verb, text))
    plain = " ".join(folded.replace("–", "-").split())
    forms = [form for form in _FORMS if not cues.isdisjoint(form.cues) and (query or not form.queries_only)]
    mentions = sorted(_matches(plain, today, forms))
    return plain, list(_join_ranges(plain, [_modified(plain, mention) for mention in mentions]))


def _cues_in(folded: str) -> set[str]:
    cues = set(_CUES.intersection(folded.encode("ascii", "replace").translate(_LETTERS_ONLY).decode().split()))
    if _ANY_DIGIT.search(folded):
        cues.add(DIGIT)
    if not folded.isascii():
        cues.add(NOT_ASCII)
    return cues


def _blank_if_verb(word: re.Match[str]) -> str:
    return word[0] if pattern(_IN_A_DATE).match(word.string, word.start()) else "_"


def _matches(text: str, today: date, forms: Iterable[Form]) -> Iterator[Mention]:
    taken = bytearray(len(text))
    for form in forms:
        for match in pattern(form.template).finditer(text):
            start, end = match.span()
            if taken.find(1, start, end) >= 0:
                continue
            try:
                periods = form.read(today, **match.groupdict())
            except (ValueError, OverflowError):
                periods = []
            if periods:
                taken[start:end] = b"\1" * (end - start)
                yield Mention(start, end, periods)


def _modified(text: str, mention: Mention) -> Mention:
    """Applies the words in front of a date, nearest first: "the week before the end of May"."""
    for _ in range(_MOST_MODIFIERS):
        start = mention.start - 4 if text.endswith(" the ", 0, mention.start) else mention.start
        for template, modify in MODIFIERS:
            if match := pattern(template).search(text, max(0, start - _LONGEST_MODIFIER), start):
                mention = Mention(match.start(), mention.end, _each(mention.periods, modify, match.groupdict()))
                break
        else:
            break
    return mention


def _each(periods: list[Period], modify: Callable[..., Period], groups: dict[str, str]) -> list[Period]:
    modified = type(periods)()
    for period in periods:
        with suppress(ValueError, OverflowError):
            modified.append(modify(period, **groups))
    return modified


def _join_ranges(text: str, mentions: list[Mention]) -> Iterator[Mention]:
    """Makes one mention of "between X and Y" and of "X to Y"."""
    while mentions:
        first, *rest = mentions[:2]
        joined = _range(text, first, rest[0]) if rest else None
        yield joined or first
        del mentions[: 2 if joined else 1]


def _range(text: str, opening: Mention, closing: Mention) -> Mention | None:
    between = text.endswith(("between ", "between the "), 0, opening.start)
    if not pattern(" and (?:the )?" if between else "TO(?:the )?").fullmatch(text, opening.end, closing.start):
        return None
    pairs = [(start, end) for start in opening.periods for end in closing.periods if start.first <= end.last]
    # Where a side leaves its year open, the range is the shortest that the other side allows.
    ranges = sorted(Period(start.first, end.last) for start, end in pairs)
    shortest = min((period.days for period in ranges), default=0)
    ranges = [period for period in ranges if period.days <= shortest + 1]
    both_open = isinstance(opening.periods, Occurrences) and isinstance(closing.periods, Occurrences)
    return Mention(opening.start, closing.end, Occurrences(ranges) if both_open else ranges) if ranges else None
