"""JSON Lines: each line holds the arguments of `remember`, or is a line of an export."""

import json
from collections.abc import Iterator
from typing import Any

from memvouch.exchange.durations import parse_ttl
from memvouch.exchange.entry import Entry, LeftOut, Row
from memvouch.exchange.readers.exported import is_exported, read_exported
from memvouch.exchange.source import Source
from memvouch.model.errors import InvalidInput


def read_json_lines(source: Source) -> Iterator[Row]:
    for number, line in source.lines():
        place = f"line {number}"
        if isinstance(line, InvalidInput):
            yield Row(place, line)
        elif line := line.strip().removesuffix("\x1a"):  # Some Windows tools end a file with Ctrl-Z.
            try:
                contents = _contents(_parse(line))
            except InvalidInput as error:
                yield Row(place, error)
            else:
                yield from (Row(place, content) for content in contents)


def _contents(fields: dict[str, Any]) -> list[Entry | LeftOut]:
    if is_exported(fields):
        return read_exported(fields)
    item = {name: value for name, value in fields.items() if value is not None}
    if "text" not in item:
        raise InvalidInput("missing_text", 'There is no "text". Give each line one, as in {"text": "..."}.')
    return [Entry(item | {"ttl": parse_ttl(item.get("ttl"))})]


def _parse(line: str) -> dict[str, Any]:
    if line.startswith("["):
        raise _not_an_object("This is a JSON array, which jq -c '.[]' turns into JSON Lines")
    try:
        fields = _DECODER.decode(line)
    except json.JSONDecodeError as error:
        raise _not_an_object(f"This is not JSON ({error.msg.removesuffix(' at')} at column {error.colno})") from None
    except (RecursionError, ValueError):
        raise _not_an_object("This JSON is nested too deep, or has too long a number") from None
    if not isinstance(fields, dict):
        raise _not_an_object("This is not a JSON object")
    return fields


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise InvalidInput("repeated_field", "An object has two fields of one name. Keep the one that is meant.")
    return fields


def _not_an_object(cause: str) -> InvalidInput:
    return InvalidInput("invalid_json", f'{cause}. Put one object on each line, as in {{"text": "..."}}.')


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats)
