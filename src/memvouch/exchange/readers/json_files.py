"""Finds the records in a file of JSON or JSON Lines. `records` decides what each one means."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from memvouch._util.decoding import lines_of
from memvouch.exchange.entry import Row
from memvouch.exchange.readers.columns import text_columns
from memvouch.exchange.readers.json_stream import JsonStream, invalid_json, repeated_field
from memvouch.exchange.readers.records import Records, logs, pandas
from memvouch.exchange.readers.records.unread import UnreadLayout
from memvouch.exchange.source import LONGEST_RECORD, Source, too_long
from memvouch.types.errors import InvalidInput

# The names under which an outer object holds its list of records.
_LISTS = frozenset({
    "conversations", "data", "entities", "entries", "facts", "items", "memories", "messages", "notes", "records",
    "relations", "results",
})  # fmt: skip


def read_json(source: Source) -> Iterator[Row]:
    """Yields the rows of objects that stand one after another, in an array, or in a list of an outer object."""
    try:
        yield from _read(source, Records(source))
    except UnreadLayout as layout:
        yield Row("line 1", layout.error)


def _read(source: Source, records: Records) -> Iterator[Row]:
    if _is_json_lines(source):
        for number, line in source.lines():
            yield from _rows(JsonStream(line, line=number), records, is_line=True)
    else:
        with source.text() as text:
            yield from _rows(JsonStream(rest=text), records, is_line=False)
    try:
        records.check_chosen()
    except InvalidInput as error:
        yield Row("line 1", error)


def _is_json_lines(source: Source) -> bool:
    """Tells whether each line is a value of its own. Then a broken line does not stop the reading."""
    with source.text() as text:
        lines = lines_of(text, LONGEST_RECORD)
        first, second, *_ = *islice((line.rstrip() for line in lines if not line.isspace()), 2), "", ""
    if not second or len(first) >= LONGEST_RECORD - 1 or first.startswith("[") or first.endswith(("[", "{")):
        return False
    return first.endswith("}") or (second.startswith("{") and second.endswith("}") and first.startswith("{"))


def _rows(stream: JsonStream, records: Records, *, is_line: bool) -> Iterator[Row]:
    try:
        while opening := stream.peek():
            if opening == "[":
                yield from logs.opened(_array(stream, records))
            elif opening != "{":
                raise invalid_json("Expecting '{' or '['")
            elif _is_record(preview := stream.preview(), records, is_line=is_line):
                yield from _record(f"line {stream.line}", stream.value(), records, is_line=is_line)
            else:
                yield from _object(stream, records, preview or {}, is_line=is_line)
            stream.take(",")
    except InvalidInput as error:
        consequence = "" if is_line else " Nothing after this could be read."
        if records.source.suffix == ".txt" and records.source.options.format is None:
            consequence += " If the file is plain text, pass --format text."
        yield Row(f"line {stream.line}", InvalidInput(error.code, error.message + consequence))


def _is_record(fields: dict[str, Any] | None, records: Records, *, is_line: bool) -> bool:
    """Tells whether an object is itself a record, and not just the wrapping of a list of them."""
    if fields is None:
        return False
    lists = {name for name, value in fields.items() if name.lower() in _LISTS and isinstance(value, list)}
    has_type = "type" in fields and (is_line or not _listed_texts(fields, records))  # As a transcript's lines have.
    return not lists or has_type or records.has_text(fields.keys() - lists)


def _listed_texts(fields: dict[str, Any], records: Records) -> list[str]:
    """Returns the names under which the records in an object's lists have their text."""
    lists = (value for name, value in fields.items() if name.lower() in _LISTS and isinstance(value, list))
    names = (name for each in lists if each and isinstance(each[0], dict) for name in each[0])
    return text_columns(names, records.source.options.columns)


def _record(place: str, record: object, records: Records, *, is_line: bool) -> Iterator[Row]:
    """Yields the rows of one record, unless it is a file's only object and is ambiguous.

    `{"message": "OK", "results": [{"memory": "Tea"}]}` could be one memory, "OK", or a list with a remark.
    """
    if not is_line and isinstance(record, dict) and "text" not in record:
        own, listed = text_columns(record, records.source.options.columns), _listed_texts(record, records)
        if own and listed and own[0] != listed[0]:
            cause = f"The text could be this object's {own[0]!r}, or the {listed[0]!r} of each record that it lists"
            error = InvalidInput("ambiguous_record", f"{cause}. Name the one with --column text=NAME.")
            return records.rows(place, error)
    return records.rows(place, record)


def _array(stream: JsonStream, records: Records) -> Iterator[Row]:
    stream.take("[")
    for number, _ in enumerate(stream.members("]"), 1):
        yield from records.rows(f"line {stream.line}, item {number}", stream.value())


def _object(stream: JsonStream, records: Records, preview: dict[str, Any], *, is_line: bool) -> Iterator[Row]:
    """Reads an object member by member, since it may wrap a list that is too long to hold.

    `preview` is the whole object, or empty if it was too long.
    """
    place, fields, is_wrapping = f"line {stream.line}", dict[str, Any](), False
    fault, has_text, size, taken = None, False, 0, set[str]()
    stream.take("{")
    for _ in stream.members("}"):
        name = stream.name()
        is_record = has_text or pandas.is_split(fields) or (is_line and "type" in fields)
        if name.lower() in _LISTS and stream.peek() == "[" and not is_record:
            is_wrapping = True
            rows = _array(stream, records)
            if name == "messages":  # The object is then their conversation.
                conversation = preview or fields
                taken = logs.fields_used(conversation)
                rows = logs.in_conversation(rows, conversation)
            yield from rows
            continue
        start, value = stream.consumed, stream.value()
        if name in fields or isinstance(value, InvalidInput):
            fault = repeated_field()
        fields[name] = value
        has_text = has_text or records.has_text([name])
        size += len(name) + stream.consumed - start
        if size > LONGEST_RECORD:
            raise too_long("JSON value")
    if is_wrapping and has_text:
        cause = "This has both a text and a long list of records"
        fault = InvalidInput("ambiguous_record", f"{cause}. Keep one, or name the records' with --column text=NAME.")
    if fault or not is_wrapping:
        yield from _record(place, fault or fields, records, is_line=is_line)
    elif left_out := [name for name in fields if name not in taken]:
        names = ", ".join(repr(name[:40]) for name in left_out[:20])
        records.source.note(f"Left out, beside the list of records: {names}.")
        yield Row(place, "other_records")
