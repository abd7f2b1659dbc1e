"""Tokens that mean something only when spelled exactly: order numbers, error codes, files, addresses, versions."""

import re

from memvouch.language.scripts import GRAM_RUN

_LONGEST = 512

_BREAK = re.compile(r"\.{2,}|-{2,}")
_TOKEN = re.compile(r"\.?\w+(?:(?:://|:\\|::|/\.|[-./\\:@+])\w+)*(?:\+\+\d*|#(?!\w))?")
_STEP = re.compile(r"[/\\:]+")
_TELLTALE = re.compile(r"[\d_./\\@+#]|::")
_ORDINARY = re.compile(
    r"""
      _+ | _[^\W\d_]+_                                      # A rule, or _emphasis_
    | (?: \d{1,3} | (?:19|20)\d\d | \d\d00 | \d{2,4}000 )   # A small number, a year or a round amount,
      (?: -\d{1,2} | -(?:19|20)\d\d | (?:-[a-z]{2,})+ )?    # also in 5-10, 2019-2021 and 3-year-old
    | (?: mid|early|late|pre|post|top|under|over ) - \d{1,4} s?
    | \d+ (?: st|nd|rd|th ) (?:-[a-z]+)*
    | \d{1,4} (?:\.\d+)? (?: s|k|m|x|h|g|l|d|ms|km|cm|mm|kg|mg|ml|lbs?|oz|ft|mi|mph|mins?|hrs?|yrs?|[kmgt]b|ish )
    | \d{1,2} (?::\d\d){1,2} | \d{1,2} (?:[-:.]\d\d?)? [ap]\.?m   # A time of day
    | \d{4}-\d\d-\d\d | \d{1,2}/\d{1,2} (?:/\d{2,4})?       # A date or a fraction
    | [a-z] (?:\.[a-z])+ (?<!\.[ch]) | ph\.d                # An abbreviation such as e.g, but not the file a.c
    | and/or | w/o | s/he | he/she | his/her | him/her
    """,
    re.VERBOSE,
)


def identifiers_in(chunk: str) -> tuple[str, ...]:
    """The identifiers in folded text without spaces. A path is followed by those of its steps that are identifiers."""
    found = []
    for token in _TOKEN.findall(_BREAK.sub(" ", GRAM_RUN.sub(" ", chunk))):
        if _is_identifier(token):
            found.append(token)
            steps = _STEP.split(token)
            if len(steps) > 1:
                found.extend(filter(_is_identifier, steps))
    return tuple(found)


def _is_identifier(token: str) -> bool:
    return len(token) <= _LONGEST and bool(_TELLTALE.search(token)) and not _ORDINARY.fullmatch(token)
