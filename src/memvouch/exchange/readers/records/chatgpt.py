"""Reads a conversation in ChatGPT's export: a tree of messages, of which the user last saw one branch."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from msgspec import Struct, convert, field

from memvouch.exchange.entry import Content
from memvouch.exchange.readers.records.messages import Part, Said, described, message
from memvouch.types.errors import InvalidInput

_REASONING = ("thoughts", "reasoning_recap")
_SHOWN = ("text", "multimodal_text")

# What the page shows as a name, a link or a footnote: a kind and its arguments, between private-use characters.
_WIDGET = re.compile("( ?)\ue200([^\ue200-\ue202]*)\ue202([^\ue200\ue201]*)\ue201")
# The marks that have no words: a widget without arguments or cut short, the bounds of a quote, and older footnotes.
_OTHER_MARK = re.compile(
    r" ?\ue200[a-z_]*(?:\ue201|(?:\ue202[^\s\ue200]*)?$)|[\ue200-\ue206]| ?【\d+(?::\d+)?†[^【】\n]*】"
)
_REFERENCE = re.compile(r"turn\d+[a-z]+\d+")

_Time = float | str | None


class _Author(Struct):
    role: str | None = None


class _Content(Struct):
    content_type: str = "text"
    parts: list[Any] | None = None
    text: str | None = None


class _Message(Struct):
    author: _Author = field(default_factory=_Author)
    content: _Content | None = None
    create_time: _Time = None
    recipient: str | None = None
    channel: str | None = None
    metadata: dict[str, Any] | None = None


class _Node(Struct):
    message: _Message | None = None
    parent: str | None = None


class _Conversation(Struct):
    mapping: dict[str, _Node]
    current_node: str | None = None
    conversation_id: str | None = None
    id: str | None = None
    title: str | None = None
    create_time: _Time = None
    update_time: _Time = None


def is_conversation(record: Mapping[str, Any]) -> bool:
    return "mapping" in record


def read_conversation(record: Mapping[str, Any]) -> Iterator[Content]:
    """Yields the messages of the branch that was last on screen, and counts those of the others."""
    conversation = convert(record, _Conversation)
    branch = _last_branch(conversation)
    times = (node.message.create_time for node in branch.values() if node.message)
    at = conversation.create_time or next(filter(None, times), conversation.update_time)
    thread = conversation.conversation_id or conversation.id or conversation.title or "ChatGPT"
    metadata = described(source="chatgpt", title=conversation.title)
    for name, node in branch.items():
        if said := node.message:
            at = said.create_time or at
            item = {"speaker": said.author.role, "thread": thread, "at": at or None, "metadata": metadata}
            yield from message(_parts(said), item, ("chatgpt", thread, name))
    for name, node in conversation.mapping.items():
        if node.message and name not in branch:
            yield "other_branches"


def _last_branch(conversation: _Conversation) -> dict[str, _Node]:
    nodes, name = conversation.mapping, conversation.current_node
    if name not in nodes:
        parents = {node.parent for node in nodes.values()}
        name = next((leaf for leaf in reversed(nodes) if leaf not in parents), next(iter(nodes), None))
    upward: dict[str, _Node] = {}
    while name is not None and name in nodes:
        if name in upward:
            raise InvalidInput("invalid_record", "The conversation's messages form a loop. Export it again.")
        upward[name] = nodes[name]
        name = nodes[name].parent
    return dict(reversed(upward.items()))


def _parts(said: _Message) -> Iterator[Part]:
    content, metadata = said.content or _Content(), said.metadata or {}
    if metadata.get("is_visually_hidden_from_conversation") or said.author.role == "system":
        yield "hidden"
    elif content.content_type in _REASONING or said.channel == "analysis":
        yield "reasoning"
    elif said.author.role == "tool" or said.recipient not in (None, "all"):
        yield "tool_use"
    elif content.content_type not in _SHOWN and not content.text:
        yield "other_records"
    else:
        for part in content.parts or [content.text or ""]:
            text = part.get("text") if isinstance(part, dict) else part  # Speech comes with its transcription.
            yield _as_shown(text) if isinstance(text, str) else "attachments"
        if metadata.get("attachments") and all(isinstance(part, str) for part in content.parts or ()):
            yield "attachments"


def _as_shown(text: str) -> Said:
    return Said(_OTHER_MARK.sub("", _WIDGET.sub(_words_of, text)), formerly=_WIDGET.sub(_former_words_of, text))


def _words_of(widget: re.Match[str]) -> str:
    """Returns the words that stand in the sentence: a name or a link. Footnotes, pictures and lists have none."""
    space, kind, arguments = widget.groups()
    if kind in ("url", "video", "link_title"):
        return space + " ".join(each for each in arguments.split("\ue202") if not _REFERENCE.fullmatch(each))
    with suppress(ValueError, RecursionError):
        match json.loads(arguments):
            case [_, str(name), *_] if kind.endswith("entity"):
                return space + name
            case {**shown} if kind == "genui":  # Such as a formula.
                contents = (each.get("content") for each in shown.values() if isinstance(each, dict))
                return "".join(space + content for content in contents if isinstance(content, str))
    return ""


def _former_words_of(widget: re.Match[str]) -> str:
    space, kind, arguments = widget.groups()
    if kind in ("cite", "filecite"):
        return ""
    name = _words_of(widget) if kind.endswith("entity") else ""
    return name or space + arguments.replace("\ue202", " ")
