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
    words_around,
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
    r"""4\d{15}(?:\d{3})?                                       # Visa
    |(?:5[1-5]\d\d|222[1-9]|22[3-9]\d|2[3-6]\d\d|27[01]\d|2720)\d{12}  # Mastercard
    |3[47]\d{13}                                                # American Express
    |3(?:0[0-5]|[689]\d)\d{11}                                  # Diners Club
    |35\d{14}|(?:2131|1800)\d{11}                               # JCB
    |(?:6\d\d\d|5[06-8]\d\d|220[0-4]|8[12]\d\d|9792)\d{12}      # Discover, UnionPay, Elo, Mir, RuPay, Troy
    |(?:5018|5020|5038|5612|5893|6304|6390|6759|676[1-3]|0604)\d{8,15}|62\d{17}  # Maestro, long UnionPay
    """,
    re.VERBOSE,
)
_CUE = re.compile(
    r"\b(?:(?:credit|debit|master)?cards?|ccn?|pan|visa|amex|american express|maestro|jcb|diners|unionpay|credit|debit"
    r"|(?:kredit)?karten?(?:nummer)?|carte|tarjeta|cart[aã]o?|kaart\w*|карт[аыу])\b|卡号|カード"
)
_TIMESTAMP = re.compile(r"1[4-9]\d{11}(?:\d{3}){0,2}|20\d\d[01]\d[0-3]\d+")
# Programs do not print their ids in groups of four, as people do cards and these.
_ALSO_IN_GROUPS = re.compile(
    r"(?:order|invoice|receipt|ticket|tracking|shipment|parcel|confirmation|serial|reference|ref|port|imei|barcode)s?"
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
    from stdnum import ean, luhn

    digits, word = digits_of(text[start:end]), introducer(text, start)
    is_valid, is_grouped = bool(luhn.is_valid(digits)), len(digits) < end - start
    is_issued = _ISSUED.fullmatch(digits) is not None
    if _CUE.fullmatch(word):  # A mistyped card gives away nearly as much as a right one.
        return is_valid or is_issued or len(digits) == 16
    before, after = words_around(text, start, end)
    if names_an_identifier(word):
        return is_valid and is_issued and _outweighs_its_name(text, start, before, is_grouped=is_grouped)
    if _TIMESTAMP.fullmatch(digits) and not (is_grouped or is_issued):
        return False
    if _CUE.search(f"{before} {after}"):
        return is_valid or is_issued or len(digits) == 16
    is_short_visa = len(digits) == 13 and digits[0] == "4" and not ean.is_valid(digits)
    return is_valid and (is_issued or is_short_visa)


def _outweighs_its_name(text: str, start: int, before: str, *, is_grouped: bool) -> bool:
    """Whether a valid number that is introduced as an identifier is a card all the same."""
    if _CUE.search(before):  # "The card for this booking: ...", but not "I paid by card for order number ...".
        return not (before.endswith((" number", " no")) or text.endswith("#", 0, start))
    return is_grouped and not any(map(_ALSO_IN_GROUPS.fullmatch, words_before(text, start, 4)))


def _may_match(text: str) -> object:
    return _MANY_DIGITS.search(text) or "cv" in text


DETECTOR = Detector(_find, _may_match, normalise=digits_of)
