"""Tells, by their wording, whether a later sentence takes back a standing instruction.

    instruction                  later                                    ends it, because
    "Always use bullet points."  "Stop using bullet points."              it forbids what was asked for
    "Never use emojis."          "You can use emojis again."              it allows what was forbidden
    "Never use emojis."          "Forget what I said about emojis."       it names the instruction
    "Always answer in French."   "From now on, answer in German."         an answer has only one language
    "Always use tabs."           "Never use tabs in YAML."                no: it is only an exception

Where the wording leaves doubt, both stand, and their dates tell the reader which is the later.
"""

import re

from memvouch._util.patterns import lazy_compile
from memvouch.text.analyzer import Analyzer
from memvouch.text.sentences import Span
from memvouch.text.standing import condition_of, plain, typed_sentences

_ANALYZER = Analyzer()
_CLAUSE = r"([^,;.!?—]*?)(?=[,;.!?—]|\ (?:and|but|because|since)\ (?:i|it|they|you|just|use)\b|$)"
_FORBIDS = lazy_compile(
    rf"\b(?:never(?!\ mind)|don'?t|do\ not|stop|quit|no\ (?:need|longer|more)|instead\ of|rather\ than|not)\b{_CLAUSE}"
)
_CANCELS = lazy_compile(
    rf"""\b(?: (?:forget|ignore|disregard|scrap|scratch|drop|never\ mind|take\ back)
               \ (?:(?:about\ )?what\ i\ (?:said|asked|told\ you)|(?:the|my|that)(?=\ .{{0,40}}(?:rule|instruction)))
         ){_CLAUSE}""",
    re.VERBOSE,
)
_WITHDRAWS = lazy_compile(
    r"""\b(?: you\ (?:can|may)\ (?:now|stop|.{1,60}\ (?:again|now))
          | no\ need\ to | you\ (?:don'?t|do\ not|no\ longer)\ (?:need|have)
          | feel\ free\ to | (?:is|are)\ (?:fine|ok|okay|allowed)\ (?:again|now) | go\ back\ to\ \w+ing
          | (?:forget|ignore|disregard|scrap|scratch|drop|never\ mind|take\ back)\ .{0,50}(?:what\ i|rule|instruction)
        )\b | (?:^|[,.]\ |please\ )(?:stop\ \w+ing|no\ more)\b""",
    re.VERBOSE,
)
_CUE = lazy_compile(r"you |no need|feel free|again| now|go back|what i|rule|instruction|stop |no more")
_GENERAL = frozenset(
    _ANALYZER.terms(
        "always never ever please now future forward going time longer anymore again actually use using add include put"
        " give write answer reply respond response message need want feel free fine ok okay allowed go back keep make"
        " stop quit rule instruction said earlier before thanks"
    )
)
_SETTINGS = [  # An assistant can follow only one instruction on each.
    lazy_compile(pattern, re.VERBOSE)
    for pattern in (
        r"""\b(?:answer|repl|respond|speak|talk|writ)\w*\ (?:(?:to\ )?me\ |only\ )?in\ (arabic|chinese|czech
            |danish|dutch|english|finnish|french|german|greek|hebrew|hindi|italian|japanese|korean|norwegian
            |polish|portuguese|russian|spanish|swedish|thai|turkish|ukrainian|vietnamese)\b""",
        r"\b(?:call\ me|(?:address|refer\ to)\ me\ as)\ (\w+)",
        r"\b(metric|imperial)\b",
        r"\b(celsius|fahrenheit)\b",
        r"\b(tabs|spaces)\b",
        r"\b(formal|informal|casual)(?:ly)?\b",
        r"^(?=.*\b(?:answer|repl|respon)).*\b(?:(?:brief|short|concise|terse)()|(long|detail|thorough))",
    )
]


class Order:
    """What one sentence asks for and forbids."""

    def __init__(self, sentence: str) -> None:
        text = plain(sentence)
        condition = condition_of(text)
        text = text.replace(condition, "")
        self._condition = _terms(condition)
        self._cancelled = _terms(" ".join(_CANCELS.findall(text)))
        self._forbidden = _terms(" ".join(_FORBIDS.findall(text)))
        asked = _FORBIDS.sub("", text)
        self._asked = next(filter(None, map(_terms, re.split(r"[,;:—]", asked))), frozenset())
        self._settings = {
            number: found[found.lastindex or 0]
            for number, each in enumerate(_SETTINGS)
            if (found := each.search(asked))
        }

    def ends(self, earlier: "Order") -> bool:
        if self._cancelled:
            return self._cancelled <= earlier._asked | earlier._forbidden | earlier._condition
        if self._condition and self._condition != earlier._condition:
            return False
        if _is_most_of(self._forbidden, earlier._asked) or _is_most_of(self._asked, earlier._forbidden):
            return True
        differs = any(earlier._settings.get(number, value) != value for number, value in self._settings.items())
        # With another word beside the setting's own, it may be an exception, as for one kind of file.
        return differs and self._condition == earlier._condition and len(self._asked - earlier._asked) <= 1


def withdrawals(text: str) -> list[Span]:
    """Returns the writer's own sentences that may take back an instruction, though they need not give one."""
    if not _CUE.search(plain(text)) or not _WITHDRAWS.search(plain(text)):
        return []
    return [span for span, sentence in typed_sentences(text) if _WITHDRAWS.search(sentence)]


def _terms(text: str) -> frozenset[str]:
    return frozenset(_ANALYZER.terms(text)) - _GENERAL


def _is_most_of(part: frozenset[str], whole: frozenset[str]) -> bool:
    return part <= whole and 2 * len(part) > len(whole)
