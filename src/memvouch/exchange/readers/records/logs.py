"""Chats as programs log them: messages in the form of the chat APIs, alone or under a conversation's `messages`."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from memvouch.exchange.entry import Content, Entry
from memvouch.exchange.readers.records.messages import described

Read = Callable[[object], Iterable[Content]]

_THREAD_NAMES = ("id", "uuid", "conversation_id", "session_id", "thread_id", "title", "name")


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
    thread = next((str(record[name]) for name in _THREAD_NAMES if record.get(name)), None)
    title = described(title=record.get("title") or record.get("name"))
    if record.keys() - {"messages", *_THREAD_NAMES}:
        yield "other_records"
    for said in record["messages"]:
        for content in read(said):
            if isinstance(content, Entry):
                metadata = title | content.item.get("metadata", {})
                yield replace(content, item={"thread": thread} | content.item | {"metadata": metadata})
            else:
                yield content
