"""Bank accounts: IBANs by their country and its length for them, other account and routing numbers after a cue word."""

import re
from collections.abc import Iterator
from functools import cache

from memvouch.redaction.detectors import Detector, Span
from memvouch.redaction.detectors.cues import NUMBER_END, NUMBER_START, introducer

_IBAN = re.compile(
    r"(?:(?<![A-Za-z0-9])|(?<=IBAN))(?=([A-Za-z]{2}[0-9]{2}(?:[ \xa0-]?[A-Za-z0-9]){11,30})(?![A-Za-z0-9]))"
)
_GROUP = re.compile(r"[A-Za-z0-9]+")
_IBAN_LIKE = re.compile(r"[A-Z]{2}(?!0[01]|99)\d\d(?=(?:[A-Z]*\d){8})[A-Z\d]{11,30}")
_NUMBER = re.compile(rf"(?=[\dA-Z]){NUMBER_START}(?!\d{{4}}-\d\d-\d\d)[A-Z]{{0,4}}\d(?:[ -]?\d){{5,23}}{NUMBER_END}")
_CUE = re.compile(r"accounts?|acct|acc|routing|aba|sort|bsb|iban|bban|konto(?:nummer)?|compte|cuenta|conta|conto")


def _find(text: str) -> Iterator[Span]:
    for match in _IBAN.finditer(text):
        if length := _iban_length(match[1], is_introduced=introducer(text, match.start()) == "iban"):
            yield match.start(), match.start() + length
    for match in _NUMBER.finditer(text):
        if _CUE.fullmatch(introducer(text, match.start())):
            yield match.span()


def _iban_length(candidate: str, *, is_introduced: bool) -> int:
    """How much of the candidate is an IBAN: words after one look like more of its groups. A mistyped one counts."""
    from stdnum import iban

    expected, groups = _length_in(candidate[:2].upper()), list(_GROUP.finditer(candidate))
    for group in groups:
        compact = "".join(filter(str.isalnum, candidate[: group.end()]))
        if len(compact) == expected and (_IBAN_LIKE.fullmatch(compact) or iban.is_valid(compact, check_country=False)):
            return group.end()
    if is_introduced:
        return max(group.end() for group in groups if not group[0].isalpha())
    return groups[0].end() if expected and _IBAN_LIKE.fullmatch(groups[0][0]) else 0


@cache
def _length_in(country: str) -> int:
    """From the registry's layout of the country's accounts, such as `4!a6!n8!n`. 0 if it has no IBANs."""
    from stdnum import numdb

    layout = numdb.get("iban").info(country)[0][1].get("bban")
    return 4 + sum(map(int, re.findall(r"\d+", layout))) if layout else 0


def _compact(number: str) -> str:
    return "".join(filter(str.isalnum, number)).upper()


DETECTOR = Detector(_find, re.compile(r"\d\d").search, normalise=_compact)
