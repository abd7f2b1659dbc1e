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
    r"u|utca|[uú]t|útja|tér|krt|körút|rkp|köz|stra(?:ss|ß)e|str|weg|platz|gasse|all[eé]e?|kapu|terrasse|baan|vei|vej|väg|tee|iela"
    r"|cesta|ulica|caddesi|sokak"
)
_JOINED_TYPE = (
    r"stra(?:ss|ß)e|str|weg|platz|gasse|allee|damm|ufer|graben|straat|laan|plein|gracht|kade|dreef|singel|gatan?|vägen"
    r"|gränd|torget|gade|vej|vænget|stræde|veien|vegen|stien|katu|ntie|kuja|polku|vegur|braut|str(?:æ|ae)ti|ova|ská"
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

_LINE_BREAK = r" ?\r?\n[^\w\n]{0,8}+"
_START = r"(?<![\w$€£])(?<!\d[.,:/-])"

_AFTER_NUMBER = (
    rf"(?:{_NAME_WORD} ){{1,4}}?(?i:{_ENGLISH_TYPE})\b{_COMPASS}",  # 221B Baker Street
    rf"(?:(?!{_PROSE})(?:{WORD}|\d{{1,3}}(?:st|nd|rd|th)) ){{1,3}}(?:{_PLAIN_TYPE}|st)\b(?! trip)",  # 12 elm street
    rf"(?!via |place |route )(?i:{_LEADING_TYPE})\.? {_NAME}(?:,? {_HOUSE_NUMBER})?",  # 8 rue de Rivoli
    rf"(?i:rue|calle|rua|avenida) (?:{_PARTICLE} ?){{0,2}}{WORD}",  # 8 rue de rivoli
    rf"{_NAME}(?: {_HOUSE_NUMBER})?(?=,?\s{{1,4}}{_UNIT}|, {_NAME},? [A-Z]{{2}} \d{{5}}\b)",  # 5 Broadway, Apt 2
)
_BEFORE_NUMBER = (
    rf"(?!via |place |route )(?i:{_LEADING_TYPE})\.? {_NAME},? {_HOUSE_NUMBER}",  # Via Roma 10
    rf"(?={CAPITAL})(?:{_NAME_WORD} ){{1,3}}(?i:{_TRAILING_TYPE})\.? {_HOUSE_NUMBER}",  # Berliner Straße 4
    rf"(?={CAPITAL})[\w-]{{3,30}}?(?:{_JOINED_TYPE})\.? {_HOUSE_NUMBER}",  # Storgatan 7
    rf"(?i:p\.? ?o\.? box|post office box|postfach) {_NUMBER}",
    r"(?i:(?:psc|unit) \d{1,5},? box \d{1,5}|(?:us\w{1,3} \w{1,30}\s)?[adf]po a[aep] \d{5})",  # Military post
    # Kesk 5, 80010 Pärnu
    rf"(?={CAPITAL}){_NAME} {_HOUSE_NUMBER}(?=,?\s{{1,4}}\d{{4,5}} {CAPITALISED}|,?{_LINE_BREAK}{_UNIT})",
)
_NUMBERED = rf"{_NUMBERS}(?:{'|'.join(_AFTER_NUMBER)})|(?:{_NUMBERS})?(?:{'|'.join(_BEFORE_NUMBER)})"
_CORNER = (
    rf"(?:the )?(?:corner|intersection) of (?:{_NUMBERS})?{_NAME}(?: {_NUMBER})?(?: (?i:{_ENGLISH_TYPE}))?"
    rf"\.? (?:and|&) {_NAME}(?: {_NUMBER})?"
)
_STREET = re.compile(rf"{_START}(?=\w)(?:{_CORNER}|(?:{_UNIT},? )?(?:{_NUMBERED}))")

# After these words, a name with a number is a street even without a known type.
_CUE = (
    r"(?i:address(?:es)?(?: (?:is|to|with|of))?|(?:lives?|living|resides?|located|situated) (?:at|on|in)"
    r"|(?:ship|shipped|deliver|delivered|mail|mailed|send|sent|return|moved|moving)(?: it)? to|(?:meet \w+|off) at)"
)
_CUED_STREET = re.compile(
    rf"\b{_CUE}:?\s{{1,8}}(?P<street>{_NUMBERS}{_NAME}(?: {_HOUSE_NUMBER})?|{_NAME} (?!(?:19|20)\d\d){_HOUSE_NUMBER})"
)

_POSTCODE = r"(?:[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2}|[A-Z]\d[A-Z] ?\d[A-Z]\d|\d{2,5}-\d{3,4}|\d{4,6})(?!\w|[ .:/-]\d)"
_PLACE_WORD = rf"(?!I\b|St\b(?!\.? {CAPITAL}))(?:{_PARTICLE} ){{0,2}}{CAPITALISED}(?![:@\w])|\({CAPITALISED}\)"
_PART = rf"(?P<sure>{_UNIT}|{_POSTCODE})|{_PLACE_WORD}"
_NEXT_PART = re.compile(
    rf"(?:(?<!\w{{5}})\.(?=,|\s+{_UNIT}))?(?:,?(?P<break>(?:{_LINE_BREAK}){{1,2}})|,? )(?P<part>{_PART})"
)
_END_OF_LINE = re.compile(r" ?(?:[,.?!;\r\n]|$)")
_MOST_PARTS = 12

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
            yield from _address(text, *match.span())
    for match in _CUED_STREET.finditer(text):
        yield from _address(text, *match.span("street"))


def _address(text: str, start: int, end: int) -> list[Span]:
    """A street with the unit, town, region, postcode and country that follow it, one span to a line."""
    lines = [(start, end)]
    accepted = lines.copy()
    new_paragraph = False
    for _ in range(_MOST_PARTS):
        part = _NEXT_PART.match(text, lines[-1][1])
        if not part:
            break
        line_start = part.start("part") if part["break"] else lines.pop()[0]
        lines.append((line_start, part.end()))
        new_paragraph = new_paragraph or (part["break"] or "").count("\n") > 1
        # A capitalised word on a later line may just as well begin a sentence.
        if part["sure"] or len(lines) == 1 or (not new_paragraph and _END_OF_LINE.match(text, part.end())):
            accepted = lines.copy()
    return accepted


def _covers(path: tuple[str, ...], _value: str) -> bool:
    return path[:2] == ("context", "location") or any(map(_FIELD.fullmatch, path))


DETECTOR = Detector(_find, re.compile(r"\d|location|address|street").search, _covers, str.casefold)
