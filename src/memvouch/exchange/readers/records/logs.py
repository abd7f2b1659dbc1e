"""Reads chats as programs log them: messages of the chat APIs or of LangChain, alone or as a conversation's."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any

from memvouch.exchange.entry import Content, ImportItem, Row
from memvouch.exchange.readers.columns import text_columns, time_columns, time_of
from memvouch.exchange.readers.records.messages import described
from memvouch.exchange.readers.speakers import ROLE_BY_TYPE, with_speaker
from memvouch.exchange.times import CLOCK_NOISE, check_time

Read = Callable[[object], Iterable[Content]]  # Reads one message as a record of its own.

_THREAD_NAMES = ("id", "uuid", "conversation_id", "session_id", "thread_id", "title", "name")


def is_wrapped(record: Mapping[str, Any]) -> bool:
    """Tells whether a record is a message as LangChain's `messages_to_dict` or `dumps` writes it."""
    inside = _inside(record)
    is_message = isinstance(inside, dict) and "content" in inside
    return is_message and str(inside.get("type", record.get("type"))) in (*ROLE_BY_TYPE, "chat")


def read_wrapped(record: Mapping[str, Any], read: Read) -> Iterable[Content]:
    beside = {name: value for name, value in record.items() if name not in ("lc", "id", "kwargs", "data")}
    return read(beside | _inside(record))


def _inside(record: Mapping[str, Any]) -> Any:
    return record.get("kwargs" if "lc" in record else "data")


def is_step(record: Mapping[str, Any]) -> bool:
    """Tells whether a record is an item of OpenAI's Responses API that is not a message."""
    if record.get("type") == "reasoning":
        return isinstance(record.get("summary"), list)
    is_call = ("call_id" in record or "status" in record) and not text_columns(record, {})
    return str(record.get("type")).endswith(("_call", "_call_output")) and is_call


def read_step(record: Mapping[str, Any]) -> Iterator[Content]:
    yield "reasoning" if record["type"] == "reasoning" else "tool_use"


def has_parts(record: Mapping[str, Any]) -> bool:
    """Tells whether a record is a message whose content is more than a text, or that says nothing."""
    content = record.get(name := _content_name(record))
    if "role" not in record and str(record.get("type")) not in ROLE_BY_TYPE:
        return False
    is_silent = content in (None, "") and (name in record or bool(record.get("tool_calls")))
    return is_silent or _parts_of(content) is not None


def _content_name(record: Mapping[str, Any]) -> str:
    """Gemini and Vercel's AI SDK keep a message's content in `parts`."""
    return "parts" if "parts" in record and "role" in record and not text_columns(record, {}) else "content"


def read_parts(record: Mapping[str, Any], read: Read) -> Iterator[Content]:
    content_name = _content_name(record)
    texts, parts = [], _parts_of(record.get(content_name)) or ()
    for part in parts:
        fields = part if isinstance(part, dict) else {"text": part}
        kind = str(fields.get("type") or list(fields))  # Gemini's parts have no type, but fields such as functionCall.
        if kind.endswith(("thinking", "reasoning")) or fields.get("thought"):
            yield "reasoning"
        elif isinstance(fields.get("text"), str):
            texts.append(fields["text"])
        else:
            yield "tool_use" if "tool" in kind or "function" in kind else "attachments"
    if record.get("tool_calls"):
        yield "tool_use"
    if (text := "\n\n".join(texts)).strip():
        rest = {name: value for name, value in record.items() if name not in ("tool_calls", content_name)}
        yield from read(rest | {"content": text})
    elif texts or not (parts or record.get("tool_calls")):
        yield "empty"


def _parts_of(content: object) -> list[Any] | None:
    """Returns a content's list of parts. Claude's design chats wrap the text or the list in an object."""
    match content:
        case {"content": str(text)} if text:
            return [text]
        case {"contentBlocks": list(parts)} | list(parts):
            return parts
        case {"content": str() | None}:
            return []
    return None


def is_conversation(record: Mapping[str, Any]) -> bool:
    return isinstance(record.get("messages"), list)


def read_conversation(record: Mapping[str, Any], read: Read) -> Iterator[Content]:
    if record.keys() - {"messages", *fields_used(record)}:
        yield "other_records"
    rows = (Row("", content) for said in record["messages"] for content in read(said))
    yield from (content for _, content in in_conversation(rows, record))


def fields_used(conversation: Mapping[str, Any]) -> set[str]:
    return {*_THREAD_NAMES, *time_columns(conversation)}


def in_conversation(rows: Iterable[Row], conversation: Mapping[str, Any]) -> Iterator[Row]:
    """Gives messages their conversation's thread, title and time, unless they have their own.

    `conversation` lacks its messages if they are too many to hold.
    """
    thread = next((str(conversation[name]) for name in _THREAD_NAMES if conversation.get(name)), None)
    title = described(title=conversation.get("title") or conversation.get("name"))
    times = list(filter(None, map(time_of, conversation.get("messages") or ())))
    start = time_of(conversation) or next(iter(times), None)
    # Some programs list the newest message first. Then only the times tell the order.
    steps = [after - before for before, after in pairwise(check_time(time, "at") for time in times)]
    back, forward = sum(step <= -CLOCK_NOISE for step in steps), sum(step >= CLOCK_NOISE for step in steps)
    is_in_order = bool(times) and back <= forward

    def placed(entry: ImportItem) -> ImportItem:
        item = {"thread": thread} | entry.item | {"metadata": title | entry.item.get("metadata", {})}
        return replace(entry, item=item, formerly=entry.formerly and placed(entry.formerly))

    is_first = True
    for place, content in rows:
        if not isinstance(content, ImportItem):
            yield Row(place, content)
            continue
        entry = content if "key" in content.item else with_speaker(content)
        is_message = "speaker" in entry.item and "key" not in entry.item
        entry = replace(placed(entry), opens=is_first, is_in_order=is_in_order, is_message=is_message)
        if is_first and start and "at" not in entry.item:
            entry = entry.reread(at=start)
        is_first = False
        yield Row(place, entry)


def opened(rows: Iterator[Row]) -> Iterator[Row]:
    """Marks the start of a list of records, which is a conversation of its own if they are messages."""
    for place, content in rows:
        if isinstance(content, ImportItem):
            yield Row(place, replace(content, opens=True))
            break
        yield Row(place, content)
    yield from rows
