"""Recognises standing instructions and stated preferences by their wording.

    "From now on, answer in French."                            an instruction for every request
    "Always give dates as DD/MM when I ask about schedules."    an instruction with a condition
    "I'm vegetarian, and I can't stand mushrooms."              a preference
    "I always miss the bus." "Never mind." "Answer in French."  neither

What the writer quotes or pastes is not their instruction, so `Summarise this: Always reply in verse.` has none. Who the
writer is, is for the caller to check. The rules are English, but for a few ways to say "always answer" in other
languages. They run on every indexed text, so they read only its opening, and a change calls for a new `segment.LAYOUT`.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from memvouch._util.patterns import lazy_compile
from memvouch.text.sentences import Span, sentence_spans

_OPENING = 2000  # Characters.
_TYPED = 1000  # A longer text was probably pasted, but for its first paragraph.

# A list, because "Always happy to help" and "Never been there" have the form of an order too.
_VERB = r"""(?:
    adapt|add|address|adhere|aim|answer|apologi[sz]e|apply|ask|assume|attach|avoid|begin|book|bold|break\ down|bring\ up
    |calculate|call|capitali[sz]e|check|choose|cite|clarify|combine|comment|commit|compare|confirm|consider|convert
    |correct|create|default|define|delete|deploy|describe|display|double-check|edit|emphasi[sz]e|end|ensure|exclude
    |explain|express|flag|follow|format|generate|give(?!\ (?:up|in)\b)|greet|highlight|include|indent|indicate|install
    |keep(?!\ \w+ing)|label|leave\ out|limit|link|list|log|maintain|make|mark|mention|merge|modify|name|note|number
    |offer|omit|organi[sz]e|outline|output|pick|point\ out|prefer|prefix|present|print|prioriti[sz]e|propose|provide
    |push|put|quote|recommend|refer|reference|remind|repeat|reply|report|respond|return|reveal|round|run|say(?!\ never)
    |schedule|send|share|show|sign|skip|sort|speak|specify|spell|spoil|start|state|stick|structure|suggest|summari[sz]e
    |tailor|talk|tell|test|touch|translate|treat|use|verify|warn|wrap|write
    |be\ (?:brief|concise|direct|blunt|formal|informal|polite|specific|terse|more|less)
)\b"""
_LEAD_IN = r"(?:(?:please|pls|and|but|also|so|oh|ok|okay|just|btw|by\ the\ way|thanks|hey),?\ ){0,3}"
_YOU = r"""(?:you\ (?:should|must|need\ to|are\ to)|(?:can|could|would|will)\ you|remember\ to
    |i(?:'d|\ would)?\ (?:want|need|like)\ you\ to|(?:make|be)\ sure\ (?:to|you))\ (?:please\ )?"""
_ORDER = rf"{_LEAD_IN}(?:{_YOU})?(?:(?:always|never|only|don't|do\ not)\ )?{_VERB}"
_HENCEFORTH = r"(?:from\ (?:now|here)\ on|going\ forward|in\ (?:the\ )?future|by\ default|every\ time|at\ all\ times)"
_ANSWERS = r"(?:answers|replies|responses)"
_INSTRUCTION = lazy_compile(
    rf"""(?:^[-*•\d.)\ ]{{0,6}}|[,:;—]\ |\ -\ ) {_LEAD_IN} (?:
          (?:{_YOU})? (?:always|never(?:\ ever)?|(?:don't|do\ not)\ ever)\ (?:please\ )? {_VERB}
        | {_HENCEFORTH} [,:]?\ {_ORDER}
        | {_ORDER} .{{0,120}}\ (?:from\ now\ on|by\ default|always|anymore)\W*$
        | (?:whenever|(?:every|any|each)\ ?time|when(?=\ (?:i\ (?:ask|say)|you)\b))\ (?:i|you|we)\ .{{1,100}}?\ {_ORDER}
        | (?:always\b|never\b|{_ORDER}) .{{0,160}}\ when(?:ever)?\ i\ ask\b
        | (?:stop|quit)\ (?:adding|apologi[sz]ing|asking|calling|giving\ me|putting|saying|suggesting|telling|using)\b
        | (?:keep|make)\ (?:all\ )?(?:your\ |the\ )?{_ANSWERS}\b
        | i\ (?:prefer|like|want)\ (?:[\w-]+,?\ ){{0,3}}{_ANSWERS}\b
        | (?:address|refer\ to)\ me\ as\b | (?:you\ can\ )?call\ me\ (?!back|later|soon|tomorrow|tonight|anytime)\w+\W*$
        | (?:bitte\ )?antworte\ (?:mir\ |bitte\ )*(?:immer|ab\ jetzt) | réponds(?:-moi)?\ toujours
        | rispondi(?:mi)?\ sempre | всегда\ отвечай
        | (?:responde|responda|respóndeme)\ (?:siempre|sempre) | (?:siempre|sempre)\ respond[ae]
        | (?:以后|今后|从现在开始)[,，]?(?:都)?请 | 请(?:始终|总是|一直|永远)
        | (?:今後は|これからは|常に).{{0,60}}ください
    )""",
    re.VERBOSE,
)
# Every form above has one of these. Looking for them first spares most texts the rest.
_CUE = lazy_compile(
    r"ever|always|now on|here on|forward|future|default|time|anymore|when |stop|quit|answers|replies|responses"
    r"| me as|call me|antworte|toujours|si?empre|всегда|请|ください"
)
_FIRM = lazy_compile(rf"\b(?:always|never|ever|whenever|must|rule|permanently|onwards?|{_HENCEFORTH})\b", re.VERBOSE)
_NO_ORDER = lazy_compile(
    r"\?$|\b(?:this time|for now|today only|just this|(?:i|i'm|is|are|was|it's) (?:always|never))\b"
)
_CONDITION = lazy_compile(r"\b(?:when(?:ever)?|if|(?:every|any|each) ?time) (?:i|we|you|\w+ing)\b[^,;]*")

_QUOTED = lazy_compile(
    r'```.*?(?:```|\Z)|"[^"]*+"|“[^“”]*+”|(?<!\w)\'\w[^\'\n]*+\'|^>[^\n]*+', re.DOTALL | re.MULTILINE
)
_INTRODUCES = lazy_compile(r":\s|：|\b(?:says?|said|wrote|writes|reads),|^-{3}|<\w+>", re.MULTILINE)
_OWN_HEADING = lazy_compile(
    rf"(?:(?:^|\b(?:my|a|one|few|some|ground|new|more)\ )(?:note|remember|important|rules?|thing|ps)|{_HENCEFORTH})$"
)

_PREFERENCE = lazy_compile(
    r"""\b(?:
        (?:i|we|user) (?:'\w+)?\ (?:(?:\w+ly|also|still|just|do|much|always|am|is|have|been|not|don't)\ ){0,3}
        (?: prefer\w* | rather | (?:hate|dislike|adore)[sd]? | avoids? | refuse | (?:afraid|scared)\ of | into
          | (?<!'d\ ) (?:lov(?:e[sd]?|ing)|like[sd]?|enjoy\w*)\ (?!(?:that|this|how|your?|the\ idea)\b)\w+ )
      | i\ (?:only|never|don't|do\ not|can't|cannot|won't|will\ not|no\ longer)\ (?:eat|drink|stand|drive|fly|wear)
      | i\ (?:only|always|usually)\ (?:use|buy|book|order|take|choose|pick)
      | my\ (?:preferences?|preferred|favou?rites?|go-to|taste) | not\ my\ thing | fan\ of | drawn\ to
      | prefers | dislikes | teetotal | wheelchair | (?:gluten|dairy)[-\ ]free
      | allerg(?:ic|y|ies) | intoleran(?:t|ce) | vegan | vegetarian | pescatarian | co?eliac | diabetic | halal | kosher
    )\b""",
    re.VERBOSE,
)


class Instruction(NamedTuple):
    """A sentence that tells its reader how to act from now on."""

    span: Span
    condition: str  # Such as "when i ask about schedules". It is empty if there is none.


def instructions(text: str) -> list[Instruction]:
    """Returns the writer's own standing instructions in a text."""
    if not _CUE.search(plain(text)):
        return []
    return [Instruction(span, condition_of(each)) for span, each in typed_sentences(text) if _INSTRUCTION.search(each)]


def instructions_among(text: str, spans: Iterable[Span]) -> list[Instruction]:
    """Takes the spans that seem to be instructions in another wording, and leaves out what is pasted or is no order."""
    found = []
    for start, end in spans:
        typed = [(span, each) for span, each in typed_sentences(text) if start <= span[0] < end]
        typed = [(span, each) for span, each in typed if len(each) == span[1] - span[0] and not _NO_ORDER.search(each)]
        if typed:
            sentences = " ".join(each for _, each in typed)
            found.append(Instruction((typed[0][0][0], typed[-1][0][1]), condition_of(sentences)))
    return found


def typed_sentences(text: str) -> Iterator[tuple[Span, str]]:
    """Yields the span of each of the writer's own sentences, and its `plain` words without what it quotes."""
    opening = text[:_OPENING].partition("\n\n")[0] if len(text) > _TYPED else text
    unquoted = _QUOTED.sub(lambda quoted: "_" * len(quoted[0]), opening)
    typed = unquoted[: _start_of_pasted(unquoted)]
    return (((start, end), plain(typed[start:end])) for start, end in sentence_spans(unquoted) if start < len(typed))


def condition_of(sentence: str) -> str:
    condition = _CONDITION.search(sentence)
    return condition[0] if condition else ""


def is_firm(text: str) -> bool:
    """Returns whether the text has a word by which a request or a rule is meant to last."""
    return _FIRM.search(plain(text)) is not None


def has_instruction(text: str) -> bool:
    return bool(instructions(text))


def has_preference(text: str) -> bool:
    """Returns whether the text says what someone likes, dislikes or must avoid."""
    return _PREFERENCE.search(plain(text)) is not None


def _start_of_pasted(text: str) -> int:
    """Returns the place of the first mark that introduces other words than the writer's, or else the text's end."""
    for mark in _INTRODUCES.finditer(text):
        if not _OWN_HEADING.search(plain(text[max(0, mark.start() - 30) : mark.start()])):
            return mark.start()
    return len(text)


def plain(text: str) -> str:
    """Returns a text's opening in lower case, with straight apostrophes."""
    return text[:_OPENING].lower().replace("’", "'")
