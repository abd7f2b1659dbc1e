"""Telephone numbers. With no country to go by, a number needs a telling shape or a cue word."""

import re
from collections.abc import Iterator

from memvouch.redaction.detectors import Detector, Span
from memvouch.redaction.detectors.cues import digits_of, introducer, names_an_identifier, words_around

_FEWEST_DIGITS, _MOST_DIGITS = 7, 15
_GAP = r"[ .\xa0\u2010-\u2013-]"
_CANDIDATE = re.compile(
    rf"""(?=[\d(+])(?<![\dA-Za-z_$€£¥])(?<!\d[.:/-])(?:(?<!\d,)|(?=[(+]|\d{{3}}-\d{{3}}-))(?<![A-Fa-f]-)
    (?P<number>(?:\+\ ?)?(?:\(\+?\d{{1,5}}\)|\d++)
        (?>{_GAP}?\(\d{{1,5}}\)|(?:{_GAP}|\ [-/]\ |(?<=\))|(?<=\d{{3}})/(?=\d{{3}}))\d++(?![:/]\d\d?\b|[ap]m\b))*+)
    (?>,?\ ?(?:x|ext\.?|extension)\ ?\d{{1,6}})?+(?P<glued>[A-Za-z_%]|-[\da-f]{{4}})?""",
    re.VERBOSE,
)
_NORTH_AMERICAN = re.compile(
    r"(?<!\d)(?:(?:\+|00)?1[ .-]?)?(?:\(\d{3}\)[ -]?\d{3}[ .-]?|\d{3}([.-])\d{3}\1)\d{4}(?!\d)"
)
_NATIONAL = re.compile(
    r"""(?:\d\ ?)?\(\d{2,5}\).{6,}|0(?=(?:\D*\d){8,12}$)\d{1,4}(?:\D+\d{2,8}){1,5}  # An area code or a trunk prefix
    |(?=(?:\D*\d){10,11}$)(?!\d{1,3}(?:\D\d{3})+$|(?:\d\d\D)+\d\d$)                 # Not a sum, or a list
        (?:[2-9]\d{1,4}\ \d{5,8}|(?:1\D)?[1-9]\d{1,3}(?:\D\d{2,5}){2,3})
    """,
    re.VERBOSE,
)
_UNBROKEN = re.compile(r"0[1-9]\d{8,9}|[2-9]\d\d[2-9]\d{6}")
_MOMENT = re.compile(r"1[4-9]\d{8}(?:\d{3})?|(?:19|20)\d\d[01]\d[0-3]\d(?:\D?\d{4}(?:\d\d)?)?")
_SOMETHING_ELSE = re.compile(
    r"""(?:19|20)\d\d([-./])\d\d?\1\d\d?(?!\d).*|\d\d?([-./])\d\d?\2(?:19|20)\d\d(?!\d).*  # Dates
    |(?:19|20)\d\d(?:\D+(?:19|20)\d\d)+                                                 # Years
    |\+?\d{1,3}\.\d+|\d+\.\d\d?|\d{1,3}(?:\.\d{1,3}){3}|\d\d?\.\d\d?\.\d+               # Decimals, IPs, versions
    |\d{1,3}(?:[ .]\d{3})*[ .]000|\d{3}-\d\d-\d{4}|\d{5}-\d{4}                          # Round sums, SSNs, ZIP+4
    """,
    re.VERBOSE,
)
_LINE = (
    r"(?:tele|cell)?phones?|tel|mobile|mob|cell|fax|landline|hotline|helpline|whatsapp|t[eé]l[eé](?:f[oó]n|phon)\w*"
    r"|tél|tlf|cel+ular\w*|m[oó]vil|mobil\w*|portable|handy\w*|rufnummer|тел\w*|\w*(?:电话|電話|手机|携帯|전화)\w*"
)
_LABEL = rf"{_LINE}|office|desk|home|work|direct|ph"
_LABEL_BEFORE = re.compile(_LABEL)
_LABEL_AFTER = re.compile(rf"[ (-]{{1,3}}(?:{_LABEL})\b", re.IGNORECASE)
_CUE = re.compile(
    rf"\b(?:{_LINE}|call(?:s|ed|ing)?|dial\w*|ring|text(?:s|ed)?|sms|messages?|voicemail|reach(?:ed)?|contact"
    r"|answer(?:s|ing)?|(?:my|his|her|their|our|your|s)(?: new)? number)\b"
)
_OTHER_NUMBER = re.compile(r"\b(?:number|no|nr|code|account|amount|balance|value|of)(?: is| was)?$")
_SIGNED_DECIMAL = re.compile(r"\+ ?\d+\.\d{1,6}|\+ ?\d\d?\.\d+")
_UNIT_AFTER = re.compile(r" ?(?:[$€£]|(?:dollars|euros?|usd|eur|times|rows|records|tokens|bytes|ms)\b)", re.IGNORECASE)


def _find(text: str) -> Iterator[Span]:
    for match in _CANDIDATE.finditer(text):
        number = match["number"]
        if len(number) < _FEWEST_DIGITS or match["glued"] or names_an_identifier(introducer(text, match.start())):
            continue
        if _is_phone(text, match):
            yield match.span()
        else:  # The candidate may be a telephone number run together with its neighbours.
            for inner in _NORTH_AMERICAN.finditer(number):
                yield match.start() + inner.start(), match.start() + inner.end()


def _is_phone(text: str, match: re.Match[str]) -> bool:
    number = match["number"]
    digits = digits_of(number)
    if not _FEWEST_DIGITS <= len(digits) <= _MOST_DIGITS or _UNIT_AFTER.match(text, match.end()):
        return False
    if "+" in number and not _SIGNED_DECIMAL.fullmatch(number) and (len(digits) > 9 or _is_international(digits)):
        return True
    if _SOMETHING_ELSE.fullmatch(number):
        return False
    if _LABEL_BEFORE.fullmatch(introducer(text, match.start())) or _LABEL_AFTER.match(text, match.end()):
        return True
    before, _ = words_around(text, *match.span())
    return not _MOMENT.fullmatch(number) and bool(
        _NORTH_AMERICAN.fullmatch(number)
        or _NATIONAL.fullmatch(number)
        or (_UNBROKEN.fullmatch(number) and not _OTHER_NUMBER.search(before))
        or _CUE.search(before)
    )


def _is_international(digits: str) -> bool:
    import phonenumbers

    return phonenumbers.is_possible_number_string(f"+{digits}", "ZZ")


DETECTOR = Detector(_find, re.compile(r"\d\d").search, normalise=digits_of)
