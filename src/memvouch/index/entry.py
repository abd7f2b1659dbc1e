"""What the index is told about a memory, and the terms and flags that it takes from the text.

Stored segments hold the result, so any change to the analysis calls for a new `segment.LAYOUT`.
"""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from memvouch.index import columns
from memvouch.text import dates
from memvouch.text.analyzer import Analyzer
from memvouch.text.context_blocks import own_words
from memvouch.text.english import IRREGULAR_VERBS, word_set
from memvouch.text.standing import has_instruction, has_preference, is_firm
from memvouch.text.variants import aliases
from memvouch.text.withdrawals import withdrawals
from memvouch.types.adapter_fields import PASSAGE, TOPIC, by_assistant, is_note, speaker_by_role

# Terms that are not words start with a mark, which keeps each kind apart.
IDENTIFIER = "\x01"
FILLER = "\x02"  # A stop word or a symbol, for queries that have nothing else.
SPEAKER = "\x03"  # A word of the name of whoever says a message.
SUBJECT = "\x04"  # A word of the name of whom a fact seems to be about.
_SOURCE = "\x05"  # The actor whose own words these are.
PAST = "\x06"  # The stem of a word in -ed, which a noun with that stem matches less well.

_STAND_INS = frozenset({"user", "human", "me"})  # Speakers that mean the author.

_FIRST_PERSON = frozenset(FILLER + word for word in ("i", "me", "my", "myself", "we", "our"))
_EVENT = re.compile(
    r" (?:[Ii]|[Ww]e)(?:['’]ve| have| had)?(?: just| also| even| \w+ly)? "
    rf"(?:\w+ed|had|did|been|read|{'|'.join(IRREGULAR_VERBS)})\b"
)
_ABOUT_ANOTHER = re.compile(r"[Mm]y (\w+)(?:['’]s|(?: [A-Z]\w+)? (?!is |was |has )[a-z]+[^\Ws]s) ")  # My boss lives ...
_NAME = re.compile(r" (?<=[a-z] )[A-Z][A-Za-z]| [\"“]\w")
_ONLY_ASKS = re.compile(
    r"(?i)\W*(?:wh(?:at|o|om|ose|ich|en|ere|y)|how|any|is|are|am|was|were|do|does|did|have|has|can|could|should|would|will)"
    r"\b[^.!?,;:\n]{0,80}\?\W*"
)
_PAST_FORM = re.compile(r"(?<![^\W\d_])[^\W\d_]{3,30}ed\b")
_DIGIT = re.compile(r"\d")
# English stems.
_NUMBERS = word_set("two three four five six seven eight nine ten twelv dozen hundr thousand twice second third")


@dataclass(slots=True)
class IndexEntry:
    """One episode of a memory: a version, or a wording that was merged into it.

    `current_version` explains how the fields decide which entry of a memory is current.
    """

    seq: int
    origin: int  # The `seq` of the memory's first episode, which its entries share. That one may be erased.
    text: str
    at: datetime  # Aware, in the writer's offset.
    recorded_at: datetime
    author: str
    metadata: Mapping[str, Any]
    speaker: str | None = None
    thread: str | None = None  # Set for a message, not for a fact.
    key: str | None = None
    expires_at: datetime | None = None
    lifetime: int | None = None  # The `seq` of the first of the entries that expire together. By default, `origin`.
    expires_whole: bool = True
    scheduled: bool = False
    corrects_date: bool = False
    additive: bool = False
    wording: bool = False
    sourced: bool = False  # See `versions.is_sourced`.
    outdated: bool = False  # An old version that an import brought last. It counts as a wording, but finds nothing.
    vectors: bytes | None = None  # As `index.vectors.pack` wrote them; None while the model has not seen the text.
    readings: bytes | None = None  # What `statements.read` returns, if it has been called already.


class TextAnalysis(NamedTuple):
    """What the index keeps of an entry's text."""

    terms: Counter[str]
    length: int
    flags: int
    words: str  # The same for texts that differ only in capitals, punctuation and word endings.
    periods: list[dates.Period]


def analyze(entry: IndexEntry, analyzer: Analyzer) -> TextAnalysis:
    """Returns the terms, the length in words, the flags and the mentioned dates of an entry's text."""
    text = own_words(entry.text)  # Format 1 stored context blocks.
    words, every_word = analyzer.both_terms(text)
    terms = Counter(words)
    fillers = every_word + analyzer.symbols(text)
    marked = [FILLER + term for term in fillers if term not in terms]
    other = _ABOUT_ANOTHER.match(text) if entry.thread is None else None
    first_person = not (other or _FIRST_PERSON.isdisjoint(marked))
    marked += [IDENTIFIER + identifier for identifier in analyzer.identifiers(text)]
    marked += aliases(text, analyzer)
    marked += [PAST + term for term in analyzer.terms(" ".join(_PAST_FORM.findall(text)))]
    terms.update(marked + _people(entry, first_person, other[1] if other else None, analyzer))
    periods = dates.mentioned(text, entry.at)
    flags = (
        columns.ASKS * (FILLER + "?" in terms)
        | columns.ENDS_ASKING * text.rstrip().endswith(("?", "？"))
        | columns.FIRST_PERSON * first_person
        | columns.EVENT * bool(first_person and _EVENT.search(" " + text))
        | columns.DATED * bool(periods)
        | columns.NAMES * bool(_NAME.search(text))
        | columns.NUMBERS * bool(not _NUMBERS.isdisjoint(words) or _DIGIT.search(text))
        | columns.ONLY_ASKS * bool(_ONLY_ASKS.fullmatch(text))
        | columns.ASSISTANT * by_assistant(entry.author, entry.speaker, entry.key, entry.thread, entry.metadata)
    )
    if not flags & columns.ASSISTANT and PASSAGE not in entry.metadata:
        flags |= columns.INSTRUCTION * has_instruction(text) | columns.PREFERENCE * has_preference(text)
        flags |= columns.FIRM * is_firm(text) | columns.WITHDRAWS * bool(withdrawals(text))
        flags |= columns.LABELLED * (entry.thread is None and (entry.key is not None or TOPIC in entry.metadata))
    return TextAnalysis(terms, len(words), flags, " ".join(every_word) or text, periods)


def source(actor: str) -> str:
    """Returns the term that marks an entry as this actor's own words."""
    return _SOURCE + actor.casefold()


def whose_words(entry: IndexEntry) -> str:
    """Returns the name of the person whom "I" means in the entry's text."""
    speaker = _speaker(entry)
    return entry.author if not speaker or speaker.casefold() in _STAND_INS else speaker


def _speaker(entry: IndexEntry) -> str | None:
    # "What am I allergic to?" must find a model's note of it as readily as the user's own fact.
    return None if is_note(entry.key, entry.metadata) else entry.speaker or speaker_by_role(entry.metadata)


def _people(entry: IndexEntry, first_person: bool, other: str | None, analyzer: Analyzer) -> list[str]:
    """Returns the terms for whose words the entry is, and for who says a message or whom a fact is about."""
    speaker = _speaker(entry)
    name = speaker or entry.author
    if entry.thread is not None:
        mark, words = SPEAKER, analyzer.terms(name)
    elif other:
        mark, words = SUBJECT, analyzer.terms(other)
    elif speaker or first_person:
        mark, words = SUBJECT, analyzer.terms(name)
    else:  # A fact that starts with a capital may start with a name.
        mark, words = SUBJECT, []
        opening = entry.text[:40].split(maxsplit=1)
        if opening and opening[0][0].isupper():
            words = analyzer.terms(opening[0])[:1]
    return [source(whose_words(entry)), *(mark + word for word in words)]
