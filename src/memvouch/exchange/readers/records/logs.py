"""Chats as programs log them: messages in the form of the chat APIs, alone or under a conversation's `messages`."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from memvouch.exchange.entry import Content, Entry
from memvouch.exchange.readers.records.messages import described

Read = Callable[[object], Iterable[Content]]

THREAD_NAMES = ("id", "uuid", "conversation_id", "session_id", "thread_id", "title", "name")


def has_parts(record: Mapping[str, Any]) -> bool:
    """A message whose content is a list of parts, or that only calls tools."""
    content = record.get("content", "")
    return "role" in record and (isinstance(content, list) or (not content and bool(record.get("tool_calls"))))


def read_parts(record: Mapping[str, Any], read: Read) -> Iterator[Content]:
    texts = []
    for part in record.get("content") or ():
        fields = part if isinstance(part, dict) else {"text": part}
        if isinstance(fields.get("text"), str):
            texts.append(fields["text"])
        else:
            yield "tool_use" if "tool" in str(fields.get("type")) else "attachments"
    if record.get("tool_calls"):
        yield "tool_use"
    if (text := "\n\n".join(texts)).strip():
        yield from read({name: value for name, value in record.items() if name != "tool_calls"} | {"content": text})
    elif texts or not (record.get("content") or record.get("tool_calls")):
        yield "empty"


def read_conversation(record: Mapping[str, Any], read: Read) -> Iterator[Content]:
    if record.keys() - {"messages", *THREAD_NAMES}:
        yield "other_records"
    for said in record["messages"]:
        yield from (in_conversation(content, record) for content in read(said))


def in_conversation(content: Content, conversation: Mapping[str, Any]) -> Content:
    if not isinstance(content, Entry):
        return content
    thread = next((str(conversation[name]) for name in THREAD_NAMES if conversation.get(name)), None)
    title = described(title=conversation.get("title") or conversation.get("name"))
    metadata = title | content.item.get("metadata", {})
    return replace(content, item={"thread": thread} | content.item | {"metadata": metadata})
