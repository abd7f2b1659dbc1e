"""Bank accounts: IBANs by their check digits, other account and routing numbers after a cue word."""

import re
from collections.abc import Iterator

from memvouch.redaction.detectors import Detector, Span
from memvouch.redaction.detectors.cues import NUMBER_END, NUMBER_START, introducer

_SHORTEST_IBAN = 15
_IBAN = re.compile(
    r"(?<![A-Za-z0-9])(?=([A-Za-z]{2}[0-9]{2}"
    r"(?:[A-Za-z0-9]{11,30}|(?:[ \xa0-][A-Za-z0-9]{4}){2,7}(?:[ \xa0-][A-Za-z0-9]{1,3})?))(?![A-Za-z0-9]))"
)
_GROUP = re.compile(r"[A-Za-z0-9]+")
_NUMBER = re.compile(rf"(?=\d){NUMBER_START}(?!\d{{4}}-\d\d-\d\d)\d(?:[ -]?\d){{5,19}}{NUMBER_END}")
_CUE = re.compile(r"accounts?|acct|acc|routing|aba|sort|bsb|iban|bban|konto(?:nummer)?|compte|cuenta|conta|conto")


def _find(text: str) -> Iterator[Span]:
    for match in _IBAN.finditer(text):
        if length := _iban_length(match[1]):
            yield match.start(), match.start() + length
        elif introducer(text, match.start()) == "iban":
            yield match.span(1)
    for match in _NUMBER.finditer(text):
        if _CUE.fullmatch(introducer(text, match.start())):
            yield match.span()


def _iban_length(candidate: str) -> int:
    """How much of the candidate is an IBAN: short words after one look like more of its groups."""
    from stdnum import iban

    for group in _GROUP.finditer(candidate):
        compact = _compact(candidate[: group.end()])
        if len(compact) >= _SHORTEST_IBAN and iban.is_valid(compact, check_country=False):
            return group.end()
    return 0


def _compact(number: str) -> str:
    return "".join(filter(str.isalnum, number)).upper()


DETECTOR = Detector(_find, re.compile(r"\d\d").search, normalise=_compact)
