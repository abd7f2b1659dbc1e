"""A conversation in Claude's export, and a line of a Claude Code transcript. Both hold the same blocks of content."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import Struct, convert

from memvouch.exchange.entry import Content, LeftOut
from memvouch.exchange.readers.records.messages import Part, Said, described, message

_BLOCKS: dict[str, LeftOut] = {
    **dict.fromkeys(("thinking", "redacted_thinking"), "reasoning"),
    **dict.fromkeys(("image", "document"), "attachments"),
}
_BOOKKEEPING = ("file-history-snapshot", "queue-operation")
_TRANSCRIPT_NAMES = frozenset({"parentUuid", "leafUuid", "isSnapshotUpdate", "isSidechain"})

# What the program writes in the user's name.
_INJECTED = re.compile(
    r"\s*(?:<(?:command-(?:name|message)|local-command-\w+|bash-std\w+|system-reminder|ide_\w+|task-notification)>"
    r"|\[Request interrupted by user)"
)


class _Block(Struct):
    type: str = "text"
    text: str | None = None


class _ChatMessage(Struct):
    uuid: str | None = None
    sender: str | None = None
    text: str | None = None
    content: list[_Block] | str | None = None
    created_at: str | None = None
    attachments: list[Any] | None = None
    files: list[Any] | None = None


class _Conversation(Struct):
    chat_messages: list[_ChatMessage]
    uuid: str | None = None
    name: str | None = None
    created_at: str | None = None


class _Line(Struct, rename="camel"):
    type: str
    message: _ChatMessage
    uuid: str | None = None
    session_id: str | None = None
    timestamp: str | None = None
    cwd: str | None = None


def read_conversation(record: Mapping[str, Any]) -> Iterator[Content]:
    conversation = convert(record, _Conversation)
    thread, at = conversation.uuid or conversation.name or "Claude", conversation.created_at
    metadata = described(source="claude", title=conversation.name)
    for said in conversation.chat_messages:
        at = said.created_at or at
        speaker = "user" if said.sender == "human" else said.sender
        item = {"speaker": speaker, "thread": thread, "at": at, "metadata": metadata}
        yield from message(_parts(said), item, ("claude", thread, said.uuid))


def is_transcript_line(record: Mapping[str, Any]) -> bool:
    kind = record.get("type")
    if kind in ("user", "assistant") and isinstance(record.get("message"), dict):
        return True
    if kind == "summary" and "summary" in record:
        return True
    return kind is not None and (kind in _BOOKKEEPING or not _TRANSCRIPT_NAMES.isdisjoint(record))


def read_transcript_line(record: Mapping[str, Any]) -> Iterator[Content]:
    if record["type"] not in ("user", "assistant"):
        yield "other_records"
    elif any(record.get(mark) for mark in ("isMeta", "isCompactSummary", "isSidechain", "isApiErrorMessage")):
        yield "hidden"
    else:
        line = convert(record, _Line)
        metadata = described(source="claude-code", project=line.cwd)
        item = {"speaker": line.type, "thread": line.session_id or "Claude Code", "at": line.timestamp}
        parts = (_unless_injected(part) if line.type == "user" else part for part in _parts(line.message))
        # Without the session, because one that is resumed repeats the lines of the one before.
        yield from message(parts, item | {"metadata": metadata}, ("claude-code", line.uuid))


def _unless_injected(part: Part) -> Part:
    return "hidden" if isinstance(part, Said) and _INJECTED.match(part.text) else part


def _parts(said: _ChatMessage) -> Iterator[Part]:
    """`text` repeats the blocks, with the reasoning mixed in, so it counts only where there are none."""
    blocks = [_Block(text=said.content)] if isinstance(said.content, str) else said.content
    for block in blocks or [_Block(text=said.text)]:
        if block.type in ("text", "voice_note"):
            yield Said(block.text or "")
        else:
            yield _BLOCKS.get(block.type, "tool_use" if "tool" in block.type else "other_records")
    for _ in range(max(len(said.attachments or ()), len(said.files or ()))):
        yield "attachments"
