"""Coordinates and street addresses. An address is a street with a number, and what follows it up to the postcode."""

import re
from collections.abc import Iterator

from memvouch.redaction.detectors import Detector, Span
from memvouch.redaction.detectors.cues import introducer, names_an_identifier
from memvouch.redaction.detectors.letters import CAPITAL, CAPITALISED, WORD

_COORDINATES = re.compile(
    r"""(?<![\w.])(?:
    (?!-?0\.\d++,?\ ?-?0\.)[-+]?[1-8]?\d\.\d{4,16}(?:,\ ?|\ )[-+]?(?:1[0-7]|[1-9])?\d\.\d{4,16}(?!\d|,\ ?-?\d+\.\d)
    |\d\d?[\d.°º'′’"″”\ ]{2,24}+[NS],?\ ?\d[\d.°º'′’"″”\ ]{2,24}+[EW]\b
    |(?i:lat|latitude|lon|lng|long|longitude)["']?[:=\ ]{1,3}(?P<degrees>[-+]?\d{1,3}\.\d{3,16}))""",
    re.VERBOSE,
)
_MORE_NUMBERS = re.compile(r"\d, ?$")

# Types that follow the street's name in English; the first set cannot be mistaken even in lower case.
_PLAIN_TYPE = r"street|avenue|road|boulevard|blvd|ave|rd|lane|crescent|terrace|parkway|pkwy|highway|hwy"
_ENGLISH_TYPE = (
    rf"{_PLAIN_TYPE}|st|str|drive|dr|ln|court|ct|place|pl|square|sq|way|close|circle|cir|trail|alley|plaza|row|loop"
    r"|pike|grove|gardens|mews|parade|quay|walk|hill|ridge|heights|crossing|turnpike|expressway|freeway|park|point"
)
_LEADING_TYPE = (
    r"rue|avenue|boulevard|bd|chemin|impasse|all[ée]e|quai|place|route|via|viale|vicolo|piazza|piazzale|corso|strada"
    r"|largo|calle|carrer|carrera|avenida|avda|av|paseo|plaza|camino|rua|travessa|pra[cç]a|alameda|estrada|ul|ulica"
    r"|aleja|trg|jalan|jl|ул|улица|проспект|οδός|λεωφόρος|λ"
)
_TRAILING_TYPE = (
    r"u|utca|[uú]t|útja|tér|krt|körút|rkp|köz|stra(?:ss|ß)e|str|weg|platz|gasse|all[eé]e?|gate|vei|vej|väg|tee|iela"
    r"|cesta|ulica|caddesi|sokak"
)
_JOINED_TYPE = (
    r"stra(?:ss|ß)e|str|weg|platz|gasse|allee|damm|ufer|graben|straat|laan|plein|gracht|kade|dreef|singel|gatan?|vägen"
    r"|gränd|torget|gade|vej|vænget|stræde|veien|vegen|stien|katu|tie|kuja|polku|vegur|braut|str(?:æ|ae)ti|ova|ská"
)
_PARTICLE = r"(?:de|del|della|dei|des|du|di|da|do|dos|das|la|le|les|los|van|von|der|den|of|upon|am|nad|[dl]['’])"
_NUMBER = r"\d{1,6}[A-Za-z]?(?:[/-]\d{1,4}[A-Za-z]?)?(?![\w%]|[:.,/-]\d)"
_NUMBERS = rf"(?:{_NUMBER},? ){{1,2}}"
_NAME_WORD = rf"(?:(?:{_PARTICLE} ?){{0,2}}{CAPITALISED}(?:(?<!\w{{4}})\.)?|\d{{1,3}}(?:st|nd|rd|th))"
_NAME = rf"{_NAME_WORD}(?: {_NAME_WORD}){{0,3}}"
_PROSE = (
    r"(?:an?|the|to|on|in|of|at|for|from|and|or|my|our|down|up|by|per|minutes?|hours?|days?|miles?|km|years?|[ap]m)\b"
)
_UNIT = rf"(?:(?i:apt|apartment|suite|ste|unit|flat|floor)\.? ?#?|#)(?:{_NUMBER}|[A-Z]\d{{0,4}}\b)"
_HOUSE_NUMBER = rf"{_NUMBER}(?:\.(?=\s+(?:{_UNIT}|{CAPITALISED}\n)|\n))?"
_COMPASS = r"(?:\.? (?:[NS][EW]?|[EW])\b)?"

_START = r"(?<![\w$€£])(?<!\d[.,:/-])"

_AFTER_NUMBER = (
    rf"(?:{_NAME_WORD} ){{1,4}}(?i:{_ENGLISH_TYPE})\b{_COMPASS}",  # 221B Baker Street
    rf"(?:(?!{_PROSE})(?:{WORD}|\d{{1,3}}(?:st|nd|rd|th)) ){{1,3}}(?:{_PLAIN_TYPE}|st)\b(?! trip)",  # 12 elm street
    rf"(?!via |place |route )(?i:{_LEADING_TYPE})\.? {_NAME}(?:,? {_HOUSE_NUMBER})?",  # 8 rue de Rivoli
    rf"(?i:rue|calle|rua|avenida) (?:{_PARTICLE} ?){{0,2}}{WORD}",  # 8 rue de rivoli
    rf"{_NAME}(?: {_HOUSE_NUMBER})?(?=,?\s{{1,4}}{_UNIT}|, {_NAME},? [A-Z]{{2}} \d{{5}}\b)",  # 5 Broadway, Apt 2
)
_BEFORE_NUMBER = (
    rf"(?!via |place |route )(?i:{_LEADING_TYPE})\.? {_NAME},? {_HOUSE_NUMBER}",  # Via Roma 10
    rf"(?:{_NAME_WORD} ){{1,3}}(?i:{_TRAILING_TYPE})\.? {_HOUSE_NUMBER}",  # Berliner Straße 4
    rf"(?={CAPITAL})[\w-]{{3,30}}?(?:{_JOINED_TYPE})\.? {_HOUSE_NUMBER}",  # Storgatan 7
    rf"(?i:p\.? ?o\.? box|post office box|postfach) {_NUMBER}",
    r"(?i:(?:psc|unit) \d{1,5},? box \d{1,5}|[adf]po a[aep] \d{5})",  # Military post
)
_STREET = re.compile(
    rf"{_START}(?:{_UNIT},? )?(?:{_NUMBERS}(?:{'|'.join(_AFTER_NUMBER)})|(?:{_NUMBERS})?(?:{'|'.join(_BEFORE_NUMBER)}))"
)

# After these words, a name with a number is a street even without a known type.
_CUE = (
    r"(?i:address(?:es)?(?: (?:is|to|with|of))?|(?:lives?|living|resides?|located|situated) (?:at|on|in)"
    r"|(?:ship|shipped|deliver|delivered|mail|mailed|moved|moving)(?: it)? to)"
)
_CUED_STREET = re.compile(
    rf"\b{_CUE}:?\s{{1,8}}(?P<street>{_NUMBERS}{_NAME}(?: {_HOUSE_NUMBER})?|{_NAME} (?!(?:19|20)\d\d){_HOUSE_NUMBER})"
)

_POSTCODE = r"(?:[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2}|[A-Z]\d[A-Z] ?\d[A-Z]\d|\d{2,5}-\d{3,4}|\d{4,6})(?!\w|[ .:/-]\d)"
_BREAK = r"(?:,? ?\n[ >]{0,8}(?:, )?|,? )"
_NEXT_PART = re.compile(
    rf"(?:\.?{_BREAK}{_UNIT}|(?:(?<!\w{{5}})\.(?=,))?{_BREAK}(?:{_POSTCODE}"
    rf"|(?!I\b)(?:{_PARTICLE} ){{0,2}}{CAPITALISED}(?![:@\w])))"
)
_MOST_PARTS = 10

_FIELD = re.compile(
    r"(?:.* )?(?:lat|latitude|lon|lng|longitude|coordinates|coords|gps|street(?: address)?|address line ?\d?)"
    r"|(?:.* )?(?:home|postal|mailing|billing|shipping|delivery) address"
)


def _find(text: str) -> Iterator[Span]:
    for match in _COORDINATES.finditer(text):
        if match["degrees"]:
            yield match.span("degrees")
        elif not _MORE_NUMBERS.search(text[max(0, match.start() - 4) : match.start()]):
            yield match.span()
    for match in _STREET.finditer(text):
        if not (match[0][0].isdecimal() and names_an_identifier(introducer(text, match.start()))):
            yield match.start(), _end_of_address(text, match.end())
    for match in _CUED_STREET.finditer(text):
        yield match.start("street"), _end_of_address(text, match.end())


def _end_of_address(text: str, end: int) -> int:
    """Past the unit, town, region, postcode and country that follow a street."""
    for _ in range(_MOST_PARTS):
        part = _NEXT_PART.match(text, end)
        if not part:
            break
        end = part.end()
    return end


def _covers(path: tuple[str, ...], _value: str) -> bool:
    return path[:2] == ("context", "location") or any(map(_FIELD.fullmatch, path))


DETECTOR = Detector(_find, re.compile(r"\d|location|address|street").search, _covers, str.casefold)
