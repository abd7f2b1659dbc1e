"""Reads a table that pandas' `to_json` saved as one object: by column as it does by default, by index, or split."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from memvouch.exchange.readers.columns import time_columns

HasText = Callable[[Iterable[str]], bool]

_TIME = re.compile(r"\d{12,13}|\d{4}-\d\d-\d\dT\S+")  # How an index of times is written.


def is_split(names: Iterable[str]) -> bool:
    return {"columns", "index"} <= set(names)


def rows_of_table(record: object, has_text: HasText) -> Iterator[tuple[str, dict[str, Any]]] | None:
    """Returns each row with its label, or None if the record is no such table."""
    rows: Iterable[tuple[Any, dict[str, Any]]]
    match record:
        case {"columns": list(names), "index": list(labels), "data": list(data)} if len(labels) == len(data):
            if not all(isinstance(cells, list) and len(cells) == len(names) for cells in data):
                return None
            rows = zip(labels, (dict(zip(map(str, names), cells, strict=True)) for cells in data), strict=True)
        case dict() if record and all(isinstance(value, dict) for value in record.values()):
            first = next(iter(record.values()))
            if any(value.keys() != first.keys() for value in record.values()):
                return None
            if has_text(first):
                rows = record.items()
            elif has_text(record) or all(map(str.isdecimal, first)):
                rows = ((label, {name: column[label] for name, column in record.items()}) for label in first)
            else:
                return None
        case _:
            return None
    return ((str(label), _dated(str(label), row)) for label, row in rows)


def _dated(label: str, row: dict[str, Any]) -> dict[str, Any]:
    return row | {"at": label} if _TIME.fullmatch(label) and not time_columns(row) else row
