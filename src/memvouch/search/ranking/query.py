"""A query, and what can be read from its words."""

import re
import unicodedata
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Self

import numpy as np

from memvouch.embedding.model import Encoding
from memvouch.index import vectors
from memvouch.index.arrays import Floats, Ints
from memvouch.index.entry import FILLER, IDENTIFIER, PAST
from memvouch.search.ranking.subject import asks_for_order, asks_for_summary, subject_of, without_prompt
from memvouch.text import dates, english
from memvouch.text.analyzer import GRAM_RUN, Analyzer, code_words, is_mere_sound, respellings
from memvouch.text.dates.scanner import scan
from memvouch.text.questions import is_question, sentences
from memvouch.text.variants import Variant, variants

_MOST_TERMS, _MOST_VARIANTS = 256, 1024
_AS_VERB = 0.3  # What is left of a match between a noun and a word in -ed.
_FIRST_HAN = "\u3400"  # From here on one character is a word, and a pair that holds a framing one frames too.

_ED_FORM = r"(?:\w{2,}(?<!e)ed|\w*agreed)"  # Not "need" or "feed".
_SELF = re.compile(r"(?i)\b(?:i|my|mine|myself|we|our|ours)\b(?![-./]\w)|\b(?:about|of|for) me\b")
_PROFILE = re.compile(r"(?i)\babout (?:me|myself)[.?!]?$")
_REPLY = re.compile(
    rf"(?i)\bdid you\b|\byou(?: had| have|['’]ve)? (?:said|told|gave|wrote|made|sent|came up|{_ED_FORM})\b"
    r"|\byour (?:\w+ )?(?:suggestion|recommendation|advice|answer|idea|tip|explanation)s?\b"
)
# "I'm looking back at our last chat" says where the answer is, and not who gave it.
_PREAMBLE = re.compile(
    r"(?i)(?:\bI(?:['’]m| am| was)? (?:\w+ ){1,5})?"
    r"\bour (?:previous|earlier|last|past) (?:chat|conversation|discussion)\b"
    r"|\bwe (?:talked|spoke|chatted|discussed)\b"
    r"|\b(?:I(?:['’]m| was)? )?(?:wondering|wanted to (?:check|confirm|follow up|ask))\b"
)
# A question about what was said or done. Standing instructions bear on any other query.
_HISTORY = re.compile(
    rf"""(?ix)\b(?: did | was | were | (?:have|had)\ (?:I|we) | how\ (?:many|much)(?![^.?!]{{0,40}}\ should\b)
        | (?:I|we)(?:['’]ve|\ have)?\ (?:{_ED_FORM}|said|told) )\b"""
)
_ADVICE = re.compile(
    r"""(?ix)\b(?: suggest(?:ions?)? | recommend(?:ations?)? | advi[cs]e | ideas | tips | should | worth
        | (?:the|is|are)\ best | (?:a|some|any)\ (?:good|great|fun|nice|popular) | what\ are\ some | must-\w+
        | I(?:\ need|(?:['’]m|\ am)\ looking\ for)\ (?:an?|some|something)
        | help\ me | (?:can|could)\ I | how\ (?:do|would)\ I | can\ you\ (?:show|explain|walk) )\b
    | ^\W*(?:please\ )?(?:plan|make|find|give|build|put|pick|choose|create)\b"""
)
# The words with which advice is asked for, or asked after. The answer has no reason to repeat them.
_ASKING = re.compile(
    r"(?i)\b(?:(?:suggest|recommend|advi[cs]e|explain)\w*|ideas?|tips?"
    r"|help|show|looking for|based on|good|best|preferences)\b"
)
_IS_QUESTION = re.compile(r"(?i)\?|^(?:(?:wh(?:at|o|ich|en|ere|y)|how)s?|(?:do|am|are) (?:i|we))\b")
_QUESTIONS = re.compile(r"(?i)\b(?:ask(?:ed|ing)?|questions?)\b")
_NOUN = re.compile(r"(?i)\b(?:an?|the|my|our|which|what|many) (\w+)(?<!ed)(?<!ing)\b")
_CAPITALISED = re.compile(r"(?<=[a-z,] )[A-Z][a-z]\w+")
_JOINED = re.compile(r"\b[A-Z]\w* (?:and|or) [A-Z]| both ")
_TIME = re.compile(
    r"(?i)^\W*when\b|\b(?:when (?:did|was|were|is|are|do|does|will)|how long|(?:what|which) (?:year|month|day|date))\b"
)
_NAME = re.compile(r"(?i)\b(?:who|where|which|name[sd]?|called)\b")
_NUMBER = re.compile(r"(?i)\bhow (?:many|much|long|old|often|far)\b")
# "Which books have I read?", "how many trips ...", "where has Ana lived?"
_SEVERAL = re.compile(
    r"(?i)\b(?:what|which)(?: \w+){0,3}? \w{2,}[^su\W]s (?:has|have|does|do|did|are|were|of)\b"
    r"|\b(?:what|which|where|who|how)\b.{0,40}\b(?:has|have) (?:I|we|(?-i:[A-Z]))"
    r"|\b(?:how many|both|what are|what were|all the|all my)\b"
)
_EVENT = re.compile(r"(?i)\b(?:did|has|have)\b")
_FORMER = re.compile(
    r"(?i)\b(?:used? to (?:be|live|work|have)|(?:did|was|were)\b.{0,80}\bbefore"
    r"|previous(?:ly)?|former(?:ly)?|original(?:ly)?)\b"
)
_PAST = re.compile(r"(?i)\b(?:did|was|were|used to|before|first|(?<!how )old|earlier)\b")
# "What was the code again?" and "what did I say the code is?" are about the present.
_PRESENT = re.compile(r"(?i)\b(?:now|current(?:ly)?|latest|these days|did \w+ say\b.{0,80}\b(?:is|are))\b|\bagain\??$")
# A past tense is not enough to bring back what a caller replaced: "I was thinking of steak. Any ideas?"
_PAST_QUESTION = re.compile(
    rf"""(?ix)(?:^|[.!?]\ ) (?:did|was|were|(?:have|has)\ (?:I|we))\b(?!\ got)
    | \b(?:what|where|when|who|which|why|how)(?:\ \w+){{0,4}}?
      \ (?:did|was|were|(?:have|has)\ (?:I|we|(?-i:[A-Z]\w+)))\b(?!\ got)
    | \b(?:what|where|who|which\ \w+)\ (?:I|we)\ (?:had|was|were|{_ED_FORM})\b"""
)
_PAST_NAMED = re.compile(
    r"""(?ix)\b(?: (?:my|our|the|in|\w+['’]s)\ (?:old|former|previous|original|earlier) | ^(?:old|former|previous)
    | previously | formerly | originally | used\ to | in\ the\ past | back\ then | history\ of )\b"""
)


@dataclass(frozen=True, slots=True)
class Query:
    """A query as it was asked, with its encoding if there is a model."""

    text: str
    asker: str
    now: datetime  # In the configured zone.
    encoding: Encoding | None  # Of `subject.subject_of(text)`.
    answering: int | None = None  # In a turn, the seq of the message that is the query. It is no answer to itself.


@dataclass(frozen=True, slots=True)
class ParsedQuery:
    """What the words of a query tell. The cues behind the `wants_` fields are English."""

    query: Query
    analyzer: Analyzer
    terms: list[str]
    framing: list[bool]  # For each term, whether it only frames the question or spells a date.
    variants: list[Variant]  # Of the terms that do more than frame.
    capitalised: list[bool]  # For each term, whether it is written like a name.
    word_terms: Ints  # For each of the query's words that has a vector of its own, its position among the terms.
    word_vectors: Floats
    identifiers: list[str]  # As the index spells them.
    periods: list[dates.Period]
    self_at: int | None  # How many terms come before the asker's "I" or "my", if there is one.
    own_name: list[str]  # What a fact about the asker may start with.
    joins_people: bool
    only_fillers: bool  # It has nothing but stop words or symbols, which a model makes little of.
    other_script: bool
    other_language: bool  # Than English, whatever the script.
    wants_reply: bool  # "What did you tell me about my visa?" is after the other side's words.
    wants_profile: bool  # "What do you know about me?" is answered by anything of the asker's.
    wants_summary: bool  # "Summarise our work on the essay" is after both sides' words.
    wants_order: bool  # "In what order did I bring these up?" is after the asker's.
    wants_help: bool  # It is no question about the past, so standing instructions may bear on it.
    wants_advice: bool  # "Suggest a restaurant" depends on facts that share no word with it.
    is_question: bool  # As opposed to a few words to look up.
    wants_questions: bool  # "What did I ask about visas?"
    wants_time: bool
    wants_name: bool
    wants_number: bool
    wants_several: bool
    wants_event: bool
    wants_past: bool
    wants_former: bool  # "Who was my previous manager?" is after a fact that a newer one replaced.
    wants_replaced: bool  # It plainly asks about the past, and so reaches what a caller has replaced.

    @classmethod
    def of(cls, query: Query, analyzer: Analyzer) -> Self:
        text = without_prompt(query.text)
        wants_summary, wants_order = asks_for_summary(text), asks_for_order(text)
        subject = subject_of(query.text) if wants_summary or wants_order else text
        content = analyzer.terms(subject)
        terms = list(dict.fromkeys(content or _fillers(subject, analyzer)))[:_MOST_TERMS]
        periods = dates.asked(text, query.now)[-_MOST_TERMS:]
        foreign = english.foreign_function_words(analyzer.words(text))
        if preambles := _PREAMBLE.findall(text):
            text = _PREAMBLE.sub("", text)
        asks_after_reply = bool(_REPLY.search(text))
        wants_help = not (asks_after_reply or wants_summary or wants_order or _asks_about_history(text))
        wants_advice = wants_help and bool(_ADVICE.search(text))
        asking = _ASKING.findall(text) if wants_advice or asks_after_reply else []
        asides = " ".join([*foreign, *preambles, *asking, *(_date_words(text) if periods else ())])
        framing = _framing(analyzer)
        if asides:
            framing = framing.union(analyzer.terms(asides))
        other_script = 2 * sum(map(_is_in_other_script, terms)) > len(terms)
        wants_former = bool(_FORMER.search(text))
        wants_profile = (
            bool(_PROFILE.search(text.rstrip())) and not periods and framing.issuperset(analyzer.terms(text))
        )
        terms = [] if wants_profile else terms
        wants_reply = asks_after_reply and not wants_profile
        own = None if wants_reply else _SELF.search(text)
        name = analyzer.terms(query.asker)
        telling = {term for term in terms if not _only_frames(term, framing)}
        others = [*variants(text, analyzer), *_verbs_like_nouns(text, analyzer)]
        names = set(analyzer.terms(" ".join(_CAPITALISED.findall(text))))
        word_terms, word_vectors = _word_vectors(subject, query.encoding, terms, analyzer)
        return cls(
            query,
            analyzer,
            terms,
            framing=[term not in telling for term in terms],
            variants=[each for each in others if each.stands_for in telling][:_MOST_VARIANTS],
            capitalised=[term in names for term in terms],
            word_terms=word_terms,
            word_vectors=word_vectors,
            identifiers=_identifiers(text, analyzer)[:_MOST_TERMS],
            periods=periods,
            self_at=len(set(analyzer.terms(text[: own.start()]))) if own else None,
            own_name=[*(name if len(name) == 1 else []), *analyzer.terms("user")],
            joins_people=bool(_JOINED.search(text)),
            only_fillers=not (content or wants_profile),
            other_script=other_script,
            other_language=other_script or bool(foreign),
            wants_reply=wants_reply,
            wants_profile=wants_profile,
            wants_summary=wants_summary,
            wants_order=wants_order,
            wants_help=wants_help,
            wants_advice=wants_advice,
            is_question=wants_advice or bool(_IS_QUESTION.search(text)),
            wants_questions=bool(_QUESTIONS.search(text)),
            wants_time=bool(_TIME.search(text)),
            wants_name=bool(_NAME.search(text)),
            wants_number=bool(_NUMBER.search(text)),
            wants_several=bool(_SEVERAL.search(text)),
            wants_event=bool(_EVENT.search(text)),
            wants_past=wants_former or bool(_PAST.search(text) and not _PRESENT.search(text)),
            wants_former=wants_former,
            wants_replaced=_asks_about_the_past(text, periods, query.now),
        )


def _asks_about_history(text: str) -> bool:
    """Only the sentences that ask count, if there are any: "I moved to Leeds. Where should I eat?" asks for help."""
    if not _HISTORY.search(text):
        return False
    return any(map(_HISTORY.search, list(filter(is_question, sentences(text))) or [text]))


def _asks_about_the_past(text: str, periods: list[dates.Period], now: datetime) -> bool:
    # Without a year, "on Friday" and "in June" may as well be ahead.
    if _PAST_NAMED.search(text) or any(each.last < now.date() and str(each.last.year) in text for each in periods):
        return True
    return bool(_PAST_QUESTION.search(text) and not _PRESENT.search(text))


@lru_cache(maxsize=8)
def _framing(analyzer: Analyzer) -> frozenset[str]:
    return frozenset(analyzer.terms(english.FRAMING))


def _verbs_like_nouns(text: str, analyzer: Analyzer) -> list[Variant]:
    """Takes something off a match of "books" with "booked". The two share a stem, and often nothing else."""
    nouns = dict.fromkeys(analyzer.terms(" ".join(_NOUN.findall(text))))
    return [Variant(term=PAST + noun, stands_for=noun, worth=_AS_VERB - 1) for noun in nouns]


def _word_vectors(text: str, encoding: Encoding | None, terms: list[str], analyzer: Analyzer) -> tuple[Ints, Floats]:
    words, each = vectors.word_vectors(text, encoding, width=None) if encoding else ([], np.empty((0, 0), np.float32))
    positions = {term: position for position, term in enumerate(terms)}
    found = np.array(
        [next((positions[t] for t in analyzer.terms(word) if t in positions), -1) for word in words], np.intp
    )
    return found[found >= 0], each[found >= 0]


def _only_frames(term: str, framing: frozenset[str]) -> bool:
    if term.isascii() or not GRAM_RUN.match(term):
        return term in framing
    return term in framing or is_mere_sound(term) or (term[0] >= _FIRST_HAN and not framing.isdisjoint(term))


def _identifiers(text: str, analyzer: Analyzer) -> list[str]:
    written = analyzer.identifiers(text)
    marked = [IDENTIFIER + identifier for identifier in (*written, *respellings(text, written))]
    plain = [word for word in code_words(text) if word not in written]
    return list(dict.fromkeys([*marked, *analyzer.terms(" ".join(plain))]))


def _fillers(text: str, analyzer: Analyzer) -> list[str]:
    terms = analyzer.terms(text, keep_stop_words=True) or analyzer.symbols(text)
    return [*terms, *(FILLER + term for term in terms)]  # The stem of "own" is a word in a text that has "owns".


def _is_in_other_script(term: str) -> bool:
    return not (term[-1].isascii() or unicodedata.name(term[-1], "").startswith("LATIN"))


def _date_words(text: str) -> list[str]:
    plain, mentions = scan(text, query=True)
    return [plain[mention.start : mention.end] for mention in mentions]
