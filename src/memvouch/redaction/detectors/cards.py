"""Payment cards. A tenth of all numbers pass Luhn's check, so a card also needs an issuer's prefix or a cue word."""

import re
from collections.abc import Iterator

from memvouch.redaction.detectors import Detector, Span
from memvouch.redaction.detectors.cues import (
    NUMBER_END,
    NUMBER_START,
    digits_of,
    introducer,
    names_an_identifier,
    words_after,
    words_before,
)

_CANDIDATE = re.compile(
    rf"""(?=\d){NUMBER_START}
    (?P<number>\d{{12,19}}|\d{{4}}(?P<gap>[-.\u2010-\u2013]|\s{{1,2}}|\ -\ )
        (?:\d{{6}}(?P=gap)\d{{4,5}}|\d{{4}}(?P=gap)\d{{4}}(?:(?P=gap)\d{{1,4}})?))
    {NUMBER_END}(?P<more>(?P=gap)\d{{3}}(?!\d))?""",
    re.VERBOSE,
)
_ISSUED = re.compile(
    r"""4\d{15}                                                 # Visa
    |(?:5[1-5]\d\d|222[1-9]|22[3-9]\d|2[3-6]\d\d|27[01]\d|2720)\d{12}  # Mastercard
    |3[47]\d{13}                                                # American Express
    |3(?:0[0-5]|[689]\d)\d{11}                                  # Diners Club
    |35(?:2[89]|[3-8]\d)\d{12}                                  # JCB
    |(?:6011|64[4-9]\d|6[25]\d\d|220[0-4])\d{12}                # Discover, UnionPay, Mir
    |(?:5018|5020|5038|5893|6304|6759|676[1-3])\d{12}           # Maestro
    """,
    re.VERBOSE,
)
_CUE = re.compile(
    r"(?:credit|debit|master)?cards?|ccn?|pan|visa|amex|maestro|jcb|diners|unionpay|credit|debit"
    r"|(?:kredit)?karte(?:nnummer)?|carte|tarjeta|cart[aã]o?|карт[аыу]"
)
_SECURITY_CODE = re.compile(r"\b(?:cvv|cvc)2?(?: code| number)?(?: is)?[\"':= ]{1,4}(\d{3,4})\b", re.IGNORECASE)
_MANY_DIGITS = re.compile(r"\d\d\d\d[-.\s\u2010-\u2013]{0,3}\d{4}")


def _find(text: str) -> Iterator[Span]:
    for match in _CANDIDATE.finditer(text):
        # Three more digits are the end of a 19-digit card, or else its security code.
        if any(_is_card(text, match.start(), end) for end in {match.end("number"), match.end()}):
            yield match.span()
    for match in _SECURITY_CODE.finditer(text):
        yield match.span(1)


def _is_card(text: str, start: int, end: int) -> bool:
    from stdnum import luhn

    digits = digits_of(text[start:end])
    word = introducer(text, start)
    if _CUE.fullmatch(word):  # A mistyped card gives away nearly as much as a right one.
        return bool(luhn.is_valid(digits) or _ISSUED.fullmatch(digits) or len(digits) == 16)
    if names_an_identifier(word) or not luhn.is_valid(digits):
        return False
    if _ISSUED.fullmatch(digits):
        return True
    nearby = words_before(text, start, 8) + words_after(text, end, 3)
    return digits[0] in "3456" and any(map(_CUE.fullmatch, nearby))


def _may_match(text: str) -> object:
    return _MANY_DIGITS.search(text) or "cv" in text


DETECTOR = Detector(_find, _may_match, normalise=digits_of)
