"""Reads CSV and TSV, as programs write them and as spreadsheets save them."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import islice
from typing import Any

from memvouch.exchange.entry import Content, Row
from memvouch.exchange.readers.columns import (
    Columns,
    as_flag,
    as_structure,
    check_chosen,
    folded,
)
from memvouch.exchange.readers.headers import SEPARATORS, Header, find_header, may_be_prose, numbered_header
from memvouch.exchange.readers.records import mem0
from memvouch.exchange.readers.records.exported import read_exported
from memvouch.exchange.source import LONGEST_RECORD, Source, too_long
from memvouch.exchange.writers import COLUMNS, unescaped
from memvouch.types.errors import InvalidInput

_LONGEST_NAME = 64
_EXPORTED = {folded(name): name for name in COLUMNS}
_TOTALS = ("total", "totals", "sum", "grandtotal")
_GRID_ROWS = 10
_NAME = re.compile(r"\S(?:.{0,38}[^.!?])?")  # After a comma, prose has a space, and it ends with a stop.
_RULE = re.compile(r":?-{3,}:?")  # Under the header of a Markdown table.

Cells = tuple[int, list[str] | InvalidInput]  # The line where a row starts, and its cells.


def is_table(source: Source) -> bool:
    """Tells whether a file has a header with a column of text, and under it a row just as wide."""
    header = find_header(source)
    if header is None or len(header.names) < 2 or max(map(len, header.names)) > _LONGEST_NAME:
        return False
    if may_be_prose(header, source):
        return False
    _, cells = next(_records(source, header.separator, header.line), (0, header.names))
    return isinstance(cells, list) and len(cells) == len(header.names)


def is_grid(start: str) -> bool:
    """Tells whether a text starts like a table, whatever its columns are: short names, and rows of as many cells."""
    lines = start.strip("\n").splitlines(keepends=True)
    for separator in SEPARATORS if len(lines) > 1 and not lines[0].startswith("# ") else ():
        names, *rows = list(islice(filter(None, csv.reader(lines, delimiter=separator)), _GRID_ROWS)) or [[]]
        is_header = len(names) > 1 and all(map(_NAME.fullmatch, filter(None, names)))
        whole_rows = rows[:-1] or rows  # The text may be cut inside the last.
        if is_header and rows and all(len(cells) == len(names) for cells in whole_rows):
            return True
    return False


def read_table(source: Source) -> Iterator[Row]:
    """Yields a row for each line below the header, and counts the lines above it as titles."""
    header = numbered_header(source) or find_header(source)
    above = _title_lines(source, header)
    if header is None:
        for number in islice(above, 1):
            cause = 'No row names a "text" or "content" column. Pass --column text=NAME, or its number, as in text=2.'
            prose = "" if source.suffix or source.options.format else " If this is prose, pass --format text."
            yield Row(f"line {number}", InvalidInput("missing_text", cause + prose))
        return
    yield from (Row(f"line {number}", "title_rows") for number in above)
    if header.line > 1:
        source.note(f"Took line {header.line} for the header.")
    try:
        table = _Table(header, source)
    except InvalidInput as error:
        yield Row(f"line {header.line or 1}", error)
        return
    for number, cells in _records(source, header.separator, header.line):
        try:
            yield from (Row(f"line {number}", content) for content in table.contents(cells))
        except InvalidInput as error:
            yield Row(f"line {number}", error)


class _Table:
    def __init__(self, header: Header, source: Source) -> None:
        self._header = header.names
        self._names = [name.lower() or f"column {number}" for number, name in enumerate(header.names, 1)]
        self._needed = max(number for number, name in enumerate(header.names, 1) if name)
        self._is_export = _EXPORTED.keys() <= {*map(folded, self._names), "replaces"}  # Release 0.1 wrote no such one.
        if self._is_export:
            self._names = [_EXPORTED.get(folded(name), name) for name in self._names]
        if len(set(self._names)) < len(self._names):
            raise InvalidInput("repeated_field", "Two columns have one name. Rename one.")
        check_chosen(set(map(folded, self._names)), source.options.columns)
        if mem0.is_memory(self._names) and "hash" in self._names and not source.options.columns:
            columns_of = cache(lambda names: Columns(names, source, mem0.FIELDS))
            self._read: Callable[[dict[str, str]], Content] = lambda row: mem0.read_memory(row, columns_of)
        elif not self._is_export:
            columns = Columns(self._names, source)
            self._read = lambda row: columns.entry(columns.without_missing(row))

    def contents(self, cells: list[str] | InvalidInput) -> list[Content]:
        if isinstance(cells, InvalidInput):
            raise cells
        trimmed = [cell.replace("\r\n", "\n").replace("\r", "\n").rstrip("\0").strip() for cell in cells]
        if trimmed == self._header or trimmed == ["```"]:  # From joining files, or copying one from a chat.
            return ["title_rows"]
        if len(rules := list(filter(None, trimmed))) > 1 and all(map(_RULE.fullmatch, rules)):
            return ["title_rows"]
        if len(cells) < self._needed or any(trimmed[len(self._names) :]):
            cause = f"The row has {len(cells)} cells where the header has {self._needed}"
            raise InvalidInput("uneven_row", f"{cause}. Put quotes around text that holds a separator or line break.")
        if self._is_export:
            return read_exported(_exported(dict(zip(self._names, cells, strict=False))))
        if _is_total(trimmed[: self._needed]):
            raise InvalidInput("totals_row", "This looks like a row of totals. Remove it.")
        return [self._read(dict(zip(self._names, trimmed, strict=False)))]


def _is_total(cells: list[str]) -> bool:
    return folded(cells[0]) in _TOTALS and not all(cells) and not any(map(str.isalpha, "".join(cells[1:])))


def _exported(cells: dict[str, str]) -> dict[str, Any]:
    """Turns a row of memvouch's own CSV into a line of its JSON export."""
    fields: dict[str, Any] = {name: unescaped(cell) for name, cell in cells.items() if cell}
    if "memory_id" not in fields:
        raise InvalidInput("invalid_export", "This row of an export has no memory_id. Put new rows in another file.")
    for name in fields.keys() & {"metadata", "about", "derived_from", "replaces", "receipt"}:
        fields[name] = as_structure(fields[name], name)
    if (version := fields.get("version", "")).isdecimal() and len(version) < _LONGEST_NAME:
        fields["version"] = int(version)
    if isinstance(receipt := fields.get("receipt"), dict):
        fields["details"] = {"first_episode": receipt.get("first")}
    return fields | {"pinned": as_flag(fields.get("pinned", False), "pinned")}


def _title_lines(source: Source, header: Header | None) -> Iterable[int]:
    lines = islice(source.lines(), max(header.line - 1, 0) if header else None)
    return (number for number, line in lines if line.strip(f"{SEPARATORS} \r\n"))


def _records(source: Source, separator: str, after: int) -> Iterator[Cells]:
    """Yields the cells of each row below line `after` that is not blank."""
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_RECORD))
    lines = islice(source.lines(newline=""), after, None)
    first, size, last = 0, 0, ""

    def feed() -> Iterator[str]:
        nonlocal first, size, last
        for number, last in lines:
            first, size = first or number, size + len(last)
            if size > LONGEST_RECORD:
                raise too_long("row").at(f"{source.name}, line {first}")
            yield last

    reader = csv.reader(feed(), delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        first = size = 0
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            if separator != "\t" or size > len(last):
                cause = "A quote is not closed, or text follows it. Double the quotes inside a quoted cell."
                yield first, InvalidInput("invalid_csv", cause)
                continue
            cells = last.rstrip("\r\n").split("\t")  # Many programs write TSV with no quoting at all.
        if "".join(cells).strip():
            yield first, cells
