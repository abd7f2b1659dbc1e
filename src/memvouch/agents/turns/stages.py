"""Checking a turn's three stages as callers give them.

Echoed prompts and copies of stored text are taken out here. Otherwise they would become memories, which the next prompt
would echo in turn, and which erasing the originals would not reach.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from itertools import takewhile
from typing import Any, NamedTuple

from memvouch.agents.turns.records import ATMOSPHERE, INTENT, PHYSIO, Seen
from memvouch.text.context_blocks import NOTHING_SAID, OPENING, without_blocks
from memvouch.types.checks import MAX_JSON_DEPTH, check_label, check_mapping, check_string, check_text
from memvouch.types.emotion import Emotion, parse_emotion
from memvouch.types.errors import InvalidInput
from memvouch.types.ids import check_person_id, check_space_ids, is_opaque_id
from memvouch.types.limits import VALUE_SIZE, Budget
from memvouch.types.memories import Hits
from memvouch.types.time import parse_optional_time
from memvouch.types.turns import Bootstrap
from memvouch.types.value import Value

SYSTEM_PROMPT = "system_prompt"

_ECHOED = "echoed_system_prompt"
_BOOTSTRAP = frozenset(Bootstrap.__struct_fields__)
_TAGGED = re.compile(r"\s*(?:<system>.*?</system>|<<SYS>>.*?<</SYS>>|<\|im_start\|>system.*?<\|im_end\|>)", re.DOTALL)
# "You are a helpful assistant", or "You are Felix, an assistant who"; never "You are wrong" or "You are a great agent!"
_LABEL = r"(?i:system prompt:|\[system\]|(?:system:\s*)(?=you ))"
_YOU_ARE = r"You are (?:[A-Z][\w-]*(?: [A-Z][\w-]*)?, |an? )[^.!?\n]{0,80}?\b"
_INSTRUCTION = re.compile(rf"\s*(?:{_LABEL}|{_YOU_ARE}(?:assistant|agent|chatbot|AI|model)\b(?!!))")
# A user may well be told "You are an estate agent", "an AI researcher" or "the assistant manager".
_NEVER_SAID_TO_A_USER = re.compile(
    rf"\s*(?:{_LABEL}|{_YOU_ARE}(?:(?:helpful|AI|virtual)(?: \w+)? assistant|chatbot|language model)\b)"
)
# Before a context block, where a program has put the text together, less is enough: "You are Remy, a kitchen helper".
_PERSONA = re.compile(
    r"\s*(?:#+ .*\s+)?(?:You(?: are|['’]re) (?:[A-Z]|an? |the )|Act as |Your (?:name|role|job|task|goal) is "
    r"|Du bist |Tu es |Vous êtes |Eres |Você é |Ты |你是|あなたは)"
)
_ABOUT_THE_PROMPT = re.compile(
    r"(?i)\b(?:the user(?:['’]s)?|(?:following|relevant|these|this) (?:memories|context)|(?:memories|context) below)\b"
)
_OWN_VOICE = re.compile(r"(?i)(?<![\"“'])\b(?:I|my|me|ich|mein\w*|je|mon|mi|meu|я|мо[йяи])\b|[?？我私]")
_PARAGRAPH = re.compile(r"(?s)\s*\S.*?(?:\n[ \t]*\n|\Z)")
_DISTINCTIVE = 20  # Characters. A shorter prompt, such as "Be brief", may be part of what someone says.
_BREAKS = (OPENING, "\n\n", "\n")


@dataclass(frozen=True, slots=True, kw_only=True)
class Opening:
    """Stage 1: the user's message. `data` has the caller's other keys, and `saw` the memories that those name."""

    user: str
    text: str
    thread: str | None
    at: datetime | None
    metadata: dict[str, Any]
    spaces: tuple[str, ...] | None
    data: dict[str, Any]
    saw: tuple[str, ...]
    is_once_only: bool = False  # A retry gets the first result, and never brings back what has been erased.


@dataclass(frozen=True, slots=True, kw_only=True)
class Reasoning:
    """Stage 2: what the agent concluded, and what it had in view."""

    data: dict[str, Any] = field(default_factory=dict)
    seen: Seen = field(default_factory=Seen)
    cited: tuple[str, ...] = ()  # Those of its memory ids that its context refers to, and which need not be stored.


@dataclass(frozen=True, slots=True, kw_only=True)
class Answer:
    """Stage 3: the reply. `data` has the caller's other keys, and `saw` the memories that those name."""

    response: str
    emotion: Emotion | None
    data: dict[str, Any]
    saw: tuple[str, ...]


class Said(NamedTuple):
    """A text without its echoes."""

    words: str
    system_prompt: str | None  # If one was known by its look. That is a guess, so it is kept, though not as a memory.


def stage_number(stage_data: object) -> int:
    number = stage_data.get("stage") if isinstance(stage_data, Mapping) else None
    if type(number) is not int or number not in (1, 2, 3):
        raise InvalidInput("invalid_stage", 'stage_data has no stage. Pass a dict whose "stage" is 1, 2 or 3.')
    return number


def parse_opening(given: Mapping[str, Any], zone: tzinfo, system_prompt: str | None = None) -> Opening:
    data, saw = _kept(given, ("user", "text", "thread", "at", "metadata", "spaces"))
    return Opening(
        user=check_person_id(_required(given, "user", 1)),
        text=_words(check_text(_required(given, "text", 1)), system_prompt, data, is_to_user=False),
        thread=check_label(given.get("thread"), "thread"),
        at=parse_optional_time(given.get("at"), "at", zone),
        metadata=_kept({"metadata": check_mapping(given.get("metadata"), "metadata")}, ())[0]["metadata"],
        spaces=check_space_ids(given.get("spaces")),
        data=data,
        saw=saw,
    )


def parse_reasoning(given: Mapping[str, Any]) -> Reasoning:
    data, saw = _kept(given, ())
    for name in (ATMOSPHERE, INTENT):
        if name in data:
            check_string(data[name], name)
    return Reasoning(data=data, seen=Seen(memory_ids=saw))


def parse_answer(given: Mapping[str, Any], system_prompt: str | None = None) -> Answer:
    data, saw = _kept(given, ("response", "emotion"))
    emotion = given.get("emotion")
    return Answer(
        response=_words(check_text(_required(given, "response", 3), "response"), system_prompt, data, is_to_user=True),
        emotion=None if emotion is None else parse_emotion(emotion),
        data=data,
        saw=saw,
    )


def check_physio_state(value: object) -> dict[str, Any] | None:
    return None if value is None else check_mapping(value, PHYSIO)


def without_echoes(text: str, system_prompt: str | None = None, *, is_to_user: bool = False) -> Said:
    """Returns `text` less any context block, the known `system_prompt`, and an opening that reads as one."""
    known = system_prompt.strip() if system_prompt else ""
    rest = _without(known, text) if known else text
    look = _NEVER_SAID_TO_A_USER if is_to_user and OPENING not in text else _INSTRUCTION
    end = 0 if known else _end_of_system_prompt(rest, look)
    if not (end or known or is_to_user):
        end = _end_of_preamble(rest)
    words = without_blocks(rest[end:])
    if words == text:
        return Said(text, None)
    return Said(words.strip() or NOTHING_SAID, without_blocks(rest[:end]).strip() or None)


def _without(prompt: str, text: str) -> str:
    if len(prompt) >= _DISTINCTIVE:
        return text.replace(prompt, "")
    return re.sub(rf"(?m)^{re.escape(prompt)}(?!\S)", "", text)


def _end_of_system_prompt(text: str, look: re.Pattern[str]) -> int:
    """Returns where an opening system prompt ends: at the widest break that leaves something said. 0 means none."""
    if tagged := _TAGGED.match(text):
        return tagged.end()
    if opening := look.match(text):
        block = text.find(OPENING)
        for end in (text.find(mark, opening.end()) for mark in _BREAKS):
            if end > 0 and (block < 0 or end <= block) and without_blocks(text[end:]).strip():
                return end
        return max(block, 0)
    return 0


def _end_of_preamble(text: str) -> int:
    """Returns where the instructions end that a program put before a context block. 0 means that there are none.

    They give the model a part to play, or speak of the user or the context. They end at the block, or at the first
    paragraph that asks something or speaks in the first person. If nothing follows the block, the last paragraph before
    it is the user's.
    """
    block = text.find(OPENING)
    paragraphs = [match[0] for match in _PARAGRAPH.finditer(text[: max(block, 0)].rstrip())]
    if not paragraphs or not (_PERSONA.match(text) or _ABOUT_THE_PROMPT.search(paragraphs[0])):
        return 0
    if not without_blocks(text[block:]).strip():
        paragraphs.pop()
    return sum(map(len, takewhile(lambda paragraph: not _OWN_VOICE.search(paragraph), paragraphs)))


def _required(given: Mapping[str, Any], name: str, stage: int) -> object:
    if given.get(name) is None:
        raise InvalidInput("missing_field", f"Stage {stage} of a turn has no {name}. Pass one.")
    return given[name]


def _words(text: str, system_prompt: str | None, data: dict[str, Any], *, is_to_user: bool) -> str:
    known = system_prompt or data.get(SYSTEM_PROMPT)
    said = without_echoes(text, known if isinstance(known, str) else None, is_to_user=is_to_user)
    if said.system_prompt is not None:
        data[_ECHOED] = said.system_prompt
    return said.words


def _kept(given: Mapping[str, Any], taken: tuple[str, ...]) -> tuple[dict[str, Any], tuple[str, ...]]:
    """Returns the keys that are not `taken`, and the ids of the memories that they refer to."""
    saw: list[str] = []
    others = {
        name: value
        for name, value in given.items()
        if name != "stage" and name not in taken and not (value is None and name in (ATMOSPHERE, INTENT, PHYSIO))
    }
    data = check_mapping(_by_reference(others, saw, Budget("stage_data")), "stage_data")
    check_physio_state(data.get(PHYSIO))
    return data, tuple(dict.fromkeys(saw))


def _by_reference(value: Any, saw: list[str], budget: Budget, depth: int = 0) -> Any:
    """Returns a copy in which each memory, turn or context is only its ids, since erasure could not reach its text."""
    budget.spend(VALUE_SIZE + (len(value) if isinstance(value, str) else 0))
    if isinstance(value, str):
        return without_blocks(value)
    if depth > MAX_JSON_DEPTH:
        raise InvalidInput("too_deep", f"A value is nested over {MAX_JSON_DEPTH} deep, or holds itself. Flatten it.")
    if isinstance(value, Value):
        value = value.to_dict()
    if isinstance(value, list | tuple | Hits):
        return [_by_reference(item, saw, budget, depth + 1) for item in value]
    if not isinstance(value, Mapping):
        return value
    saw += _ids(value)
    for names in (("memory_id",), ("context_id", "message_id", "reply_id"), ("memory_ids", "frame_id")):
        if depth and "text" in value and all(name in value for name in names):
            return {name: value[name] for name in names}
    if depth and value.keys() == _BOOTSTRAP:  # The rest copies the profile and earlier turns' state.
        value = {name: value[name] for name in ("current_physio_state", "recent_history")}
    return {name: _by_reference(item, saw, budget, depth + 1) for name, item in value.items()}


def _ids(fields: Mapping[str, Any]) -> list[str]:
    listed = fields.get("memory_ids")
    found = [
        *map(fields.get, ("memory_id", "message_id", "reply_id")),
        *(listed if isinstance(listed, list | tuple) else ()),
    ]
    return [value for value in found if isinstance(value, str) and is_opaque_id(value)]
