"""A query, and what can be read from its words."""

import re
import unicodedata
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Self

from memvouch.embedding.encoding import Encoding
from memvouch.index.description import FILLER
from memvouch.language import dates
from memvouch.language.analyzer import Analyzer
from memvouch.language.dates.scanner import scan

_MOST_TERMS = 256

# Words that frame a question, and that its answer has no reason to repeat.
_FRAMING = """kind type sort thing something anything say tell mention talk discuss conversation according describe
    happen remember recall remind know please many much often long likely recently ever go get make take"""

_SELF = re.compile(r"(?i)\b(?:i|my|mine|myself|we|our|ours)\b(?![-./]\w)|\b(?:about|of) me\b")
_REPLY = re.compile(r"(?i)\bdid you\b|\byou(?: had| have|'ve)? (?:said|told|gave|wrote|(?!need)\w{2,}ed)\b")
_TIME = re.compile(
    r"(?i)^\W*when\b|\b(?:when (?:did|was|were|is|are|do|does|will)|how long|(?:what|which) (?:year|month|day|date))\b"
)
_NAME = re.compile(r"(?i)\b(?:who|where|which|name[sd]?|called)\b")
_NUMBER = re.compile(r"(?i)\bhow (?:many|much|long|old|often|far)\b")
_EVENT = re.compile(r"(?i)\b(?:did|has|have)\b")
_PAST = re.compile(
    r"(?i)\b(?:did|was|were|used to|before|previous(?:ly)?|former(?:ly)?|original(?:ly)?|first|old|earlier)\b"
)


@dataclass(frozen=True, slots=True)
class Query:
    text: str
    asker: str
    now: datetime  # In the configured zone.
    encoding: Encoding | None


@dataclass(frozen=True, slots=True)
class Reading:
    query: Query
    analyzer: Analyzer
    terms: list[str]
    framing: list[bool]  # For each term, whether it only frames the question or spells a date.
    identifiers: list[str]
    periods: list[dates.Period]
    self_at: int | None  # How many terms come before the asker's "I" or "my", if there is one.
    own_name: list[str]  # What a fact about the asker may start with.
    other_script: bool
    wants_reply: bool  # "What did you tell me about my visa?" is after the other side's words.
    wants_time: bool
    wants_name: bool
    wants_number: bool
    wants_event: bool
    wants_past: bool

    @classmethod
    def of(cls, query: Query, analyzer: Analyzer) -> Self:
        text = query.text
        terms = list(dict.fromkeys(analyzer.terms(text) or _fillers(text, analyzer)))[:_MOST_TERMS]
        periods = dates.asked(text, query.now)[-_MOST_TERMS:]
        framing = _framing(analyzer).union(analyzer.terms(_date_words(text)) if periods else ())
        wants_reply = bool(_REPLY.search(text))
        own = None if wants_reply else _SELF.search(text)
        name = analyzer.terms(query.asker)
        return cls(
            query,
            analyzer,
            terms,
            framing=[term in framing for term in terms],
            identifiers=analyzer.identifiers(text)[:_MOST_TERMS],
            periods=periods,
            self_at=len(set(analyzer.terms(text[: own.start()]))) if own else None,
            own_name=[*(name if len(name) == 1 else []), *analyzer.terms("user")],
            other_script=2 * sum(map(_is_in_other_script, terms)) > len(terms),
            wants_reply=wants_reply,
            wants_time=bool(_TIME.search(text)),
            wants_name=bool(_NAME.search(text)),
            wants_number=bool(_NUMBER.search(text)),
            wants_event=bool(_EVENT.search(text)),
            wants_past=bool(_PAST.search(text)),
        )


@lru_cache(maxsize=8)
def _framing(analyzer: Analyzer) -> frozenset[str]:
    return frozenset(analyzer.terms(_FRAMING))


def _fillers(text: str, analyzer: Analyzer) -> list[str]:
    terms = analyzer.terms(text, keep_stop_words=True) or analyzer.symbols(text)
    return [*terms, *(FILLER + term for term in terms)]  # The stem of "own" is a word in a text that has "owns".


def _is_in_other_script(term: str) -> bool:
    return not (term[-1].isascii() or unicodedata.name(term[-1], "").startswith("LATIN"))


def _date_words(text: str) -> str:
    plain, mentions = scan(text, query=True)
    return " ".join(plain[mention.start : mention.end] for mention in mentions)
