"""A query, and what can be read from its words."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from memvouch.embedding.encoding import Encoding
from memvouch.index.description import FILLER
from memvouch.language import dates
from memvouch.language.analyzer import Analyzer

_MOST_TERMS = 256

_SELF = re.compile(r"\b(?:i|my|mine|myself|we|our|ours)\b(?![-./]\w)|\b(?:about|of) me\b", re.IGNORECASE)
_REPLY = re.compile(
    r"\bdid you\b|\byou(?: had| have|'ve)? (?:said|told|gave|wrote|(?!need)\w{2,}ed)\b|\byour (?:advice|answer|\w+tion)",
    re.IGNORECASE,
)
_ASKS_WHEN = re.compile(
    r"\bwhen (?:did|was|were|is|are|do|does|will|has|have)\b|\bhow long\b|"
    r"\b(?:what|which) (?:year|month|week|day|date)\b",
    re.IGNORECASE,
)
_ASKS_NAME = re.compile(r"\b(?:who|where|which|names?d?|called)\b", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Query:
    text: str
    asker: str
    now: datetime  # In the configured zone.
    encoding: Encoding | None


@dataclass(frozen=True, slots=True)
class Reading:
    query: Query
    terms: list[str]
    identifiers: list[str]
    periods: list[dates.Period]
    self_at: int | None  # How many terms come before the asker's "I" or "my", if there is one.
    own_name: list[str]  # What a fact about the asker may start with.
    asks_when: bool
    asks_name: bool

    @classmethod
    def of(cls, query: Query, analyzer: Analyzer) -> Self:
        text = query.text
        # "What did you tell me about my visa?" is after the other side's words.
        own = None if _REPLY.search(text) else _SELF.search(text)
        name = analyzer.terms(query.asker)
        return cls(
            query,
            list(dict.fromkeys(analyzer.terms(text) or _fillers(text, analyzer)))[:_MOST_TERMS],
            analyzer.identifiers(text)[:_MOST_TERMS],
            dates.asked(text, query.now),
            len(set(analyzer.terms(text[: own.start()]))) if own else None,
            [*(name if len(name) == 1 else []), *analyzer.terms("user")],
            bool(_ASKS_WHEN.search(text)),
            bool(_ASKS_NAME.search(text)),
        )


def _fillers(text: str, analyzer: Analyzer) -> list[str]:
    terms = analyzer.terms(text, keep_stop_words=True) or analyzer.symbols(text)
    return [*terms, *(FILLER + term for term in terms)]  # The stem of "own" is a word in a text that has "owns".
