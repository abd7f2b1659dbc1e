"""Finds the part of a query that says what to search for. The cues are English.

The rest would match the wrong memories and blur the query's meaning. It is of two sorts: a system prompt before the
question, and the words with which a request for a summary or an order of events describes the answer that it wants.

    "You are a coding assistant. Write tests first. Where does Ana live?"    "Where does Ana live?"
    "Can you give me a detailed summary of my work with Priya so far?"       "my work with Priya"
"""

import re

from memvouch.text.english import STOP_WORDS
from memvouch.text.sentences import sentence_spans

_PROMPT = re.compile(
    r"""\W*(?: (?:system|system\ prompt|instructions|role)\ ?[:>\]\n] | your\ (?:role|task|job|name)\ is\b
            | you(?:\ are|['’]re)\ (?:an?|the|my|(?-i:[A-Z]\w+))\b | you\ (?:must|will\ act)\b | act\ as\b )""",
    re.VERBOSE | re.IGNORECASE,
)
_PERSONAL = re.compile(r"(?i)\?|\b(?:I|my|we|our)\b")
_USER_LABEL = re.compile(r"(?im)^\W{0,4}(?:user|human|question|query)\W{0,2}[:>\]]")
_PARAGRAPH_BREAK, _LINE_BREAK = re.compile(r"\n[^\S\n]*+\n"), re.compile(r"\n")

# "A summary" is asked for, but "the summary" is searched for.
_SUMMARY = r"summari[sz]e | (?:^|an?\ (?:\w+\ ){0,2}|you\ )(?:summary|overview|recap) | catch\ me\ up"
_ORDER = r"""chronolog\w+ | timeline\ of | over\ time | (?:order|sequence)\ in\ which
    | in\ (?:what\ |which\ |the\ )?(?:order|sequence) (?!\ (?:to|for)\b | \ \W?[\w-]{0,20}\d) | what\ order"""
_FORM = rf"""(?:can|could|would)\ you(?:\ list|\ provide)? | please | (?:give|tell|show)\ me | ^list
    | (?:walk|take|talk)\ me\ through | (?:the\ )?(?:order|sequence)\ in\ which | {_ORDER}
    | summar(?:y|i[sz]e) | overview | recap | catch\ me\ up
    | comprehensive | complete | detailed | brief | thorough | clear | quick | different | various | aspects?
    | including | brought\ up | mention\w* | discuss\w* | talked\ about | evolved? | progressed | developed
    | (?:throughout|across|in|during|from|through)\ (?:all\ )?(?:our|my)\ (?:conversation|chat|session|discussion)s?
    | so\ far | along\ the\ way | only | \w+\ (?:items|bullets|sentences|paragraphs)"""
_ASKS_SUMMARY, _ASKS_ORDER, _ABOUT_FORM = (
    re.compile(rf"\b(?:{pattern})\b", re.VERBOSE | re.IGNORECASE) for pattern in (_SUMMARY, _ORDER, _FORM)
)
# Each match has one of these, and looking for them is far quicker in a long query.
_SUMMARY_CUES = ("summar", "overview", "recap", "catch me up")
_ORDER_CUES = ("chronolog", "timeline of", "over time", "order", "sequence")
_LOOSE_START = re.compile(r"(?>\W|(?:an?|the|of|how|I|and)\b)*+", re.IGNORECASE)
_WORD = re.compile(r"\w+")


def without_prompt(query: str) -> str:
    """Returns what follows a system prompt: the user's labelled line, or else the last paragraph or line.

    Within one line, the prompt ends before the first sentence that asks something or speaks of the user.
    """
    if not _PROMPT.match(query):
        return query
    query = query.strip()
    for mark in (_USER_LABEL, _PARAGRAPH_BREAK, _LINE_BREAK):
        *before, last = mark.split(query)
        if before and last.strip():
            return last.strip()
    spans = sentence_spans(query)
    start = next((start for start, end in spans[1:] if _PERSONAL.search(query, start, end)), spans[-1][0])
    return query[start:]


def asks_for_summary(question: str) -> bool:
    return any(map(question.lower().__contains__, _SUMMARY_CUES)) and _ASKS_SUMMARY.search(question) is not None


def asks_for_order(question: str) -> bool:
    return any(map(question.lower().__contains__, _ORDER_CUES)) and _ASKS_ORDER.search(question) is not None


def subject_of(query: str) -> str:
    """Returns what to search for, by words and by meaning. For most queries that is the query itself."""
    question = without_prompt(query)
    if not (asks_for_summary(question) or asks_for_order(question)):
        return question
    rest = " ".join(_ABOUT_FORM.sub(" ", question).split())
    subject = _LOOSE_START.sub("", rest, count=1).rstrip(" .,?").removesuffix(" and").rstrip(" .,?")
    return question if STOP_WORDS.issuperset(_WORD.findall(subject.lower())) else subject
