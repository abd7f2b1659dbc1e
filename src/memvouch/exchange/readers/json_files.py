"""JSON and JSON Lines: finding the records in a file."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from memvouch.exchange.entry import Row
from memvouch.exchange.readers.json_stream import JsonStream, invalid_json, repeated_field
from memvouch.exchange.readers.records import Records
from memvouch.exchange.source import LONGEST_RECORD, Source, too_long
from memvouch.model.errors import InvalidInput

# The names under which an outer object holds its list of records.
_LISTS = frozenset({
    "conversations", "data", "entities", "entries", "facts", "items", "memories", "messages", "notes", "records",
    "relations", "results",
})  # fmt: skip


def read_json(source: Source) -> Iterator[Row]:
    records = Records(source)
    if _is_json_lines(source):
        for number, line in source.lines():
            yield from _rows(JsonStream(source, line, line=number), records)
    else:
        with source.text() as text:
            yield from _rows(JsonStream(source, rest=text), records, " Nothing after this could be read.")


def _is_json_lines(source: Source) -> bool:
    """Then a broken line costs only itself."""
    with source.text() as text:
        lines = (line.lstrip("\ufeff") for line in iter(lambda: text.readline(LONGEST_RECORD), ""))
        first, second, *_ = *islice((line.rstrip() for line in lines if not line.isspace()), 2), "", ""
    if not second or len(first) >= LONGEST_RECORD - 1 or first.startswith("[") or first.endswith(("[", "{")):
        return False
    return first.endswith("}") or (second.startswith("{") and second.endswith("}") and first.startswith("{"))


def _rows(stream: JsonStream, records: Records, consequence: str = "") -> Iterator[Row]:
    try:
        while opening := stream.peek():
            if opening == "[":
                yield from _array(stream, records)
            elif opening == "{" and _is_record(stream.preview(), records):
                yield from records.rows(f"line {stream.line}", stream.value())
            elif opening == "{":
                yield from _object(stream, records)
            else:
                raise invalid_json("Expecting '{' or '['")
            stream.take(",")
    except InvalidInput as error:
        yield Row(f"line {stream.line}", InvalidInput(error.code, error.message + consequence))


def _is_record(fields: dict[str, Any] | None, records: Records) -> bool:
    if fields is None:
        return False
    lists = {name for name, value in fields.items() if name.lower() in _LISTS and isinstance(value, list)}
    return not lists or "type" in fields or records.has_text(fields.keys() - lists)


def _array(stream: JsonStream, records: Records) -> Iterator[Row]:
    stream.take("[")
    for number, _ in enumerate(stream.members("]"), 1):
        yield from records.rows(f"line {stream.line}, item {number}", stream.value())


def _object(stream: JsonStream, records: Records) -> Iterator[Row]:
    """Either a record, or the wrapping of a list that may be too long to hold."""
    place, fields, is_wrapping = f"line {stream.line}", dict[str, Any](), False
    fault, has_text, size = None, False, 0
    stream.take("{")
    for _ in stream.members("}"):
        if stream.peek() != '"':
            raise invalid_json("Expecting a name in double quotes" if stream.peek() else "It is cut short")
        name = stream.value()
        if not stream.take(":"):
            raise invalid_json("Expecting ':'")
        if isinstance(name, str) and name.lower() in _LISTS and stream.peek() == "[" and not has_text:
            is_wrapping = True
            yield from _array(stream, records)
            continue
        start, value = stream.consumed, stream.value()
        fault = fault or next((part for part in (name, value) if isinstance(part, InvalidInput)), None)
        fault = fault or (repeated_field() if name in fields else None)
        fields[str(name)] = value
        has_text = has_text or records.has_text([str(name)])
        size += len(str(name)) + stream.consumed - start
        if size > LONGEST_RECORD:
            raise too_long("JSON value")
    if is_wrapping and has_text:
        fault = InvalidInput("ambiguous_record", "This has both a text and a long list of records. Keep one of them.")
    if fault or not is_wrapping:
        yield from records.rows(place, fault or fields)
    elif fields:
        names = ", ".join(repr(name[:40]) for name in islice(fields, 20))
        records.source.note(f"Left out, beside the list of records: {names}.")
        yield Row(place, "other_records")
