"""Reads the JSON records of each product. A record's shape tells which product wrote it, so a file may mix them.

To import another product's JSON, add a module here with one function that recognises its record and one that reads it,
and list the two in `Records._products`. `graphs.py` is a short example. Decoding, checking, request ids, batching and
the report need no change.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache, partial
from typing import Any

import msgspec

from memvouch.exchange.entry import Content, ImportItem, Row
from memvouch.exchange.readers.columns import Columns, check_chosen, folded, text_columns
from memvouch.exchange.readers.records import chatgpt, claude, graphs, logs, mem0, pandas
from memvouch.exchange.readers.records.exported import is_exported, read_exported
from memvouch.exchange.readers.records.unread import refuse_unread
from memvouch.exchange.source import Source
from memvouch.types.errors import InvalidInput

Fields = Mapping[str, Any]
# A function that recognises a product's record, and one that reads it.
Product = tuple[Callable[[Fields], bool], Callable[[Fields], Iterable[Content]]]


class Records:
    """Turns the JSON records of one pass over one file into rows."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._columns = lru_cache(64)(self._match)
        self._chosen_seen: set[str] | None = None  # None until there is a plain row.
        self._is_first = True
        mem0_columns = lru_cache(64)(lambda names: Columns(names, source, mem0.FIELDS))
        transcript = claude.Transcript(self.has_text)

        # The first product that recognises a record reads it.
        self._products: list[Product] = [
            (mem0.is_memory, lambda record: [mem0.read_memory(record, mem0_columns)]),
            (claude.is_memories, claude.read_memories),
            (claude.is_project, claude.read_project),
            (claude.is_manifest, partial(claude.read_manifest, note=source.note)),
            (self._without_text(claude.is_account), lambda record: ["other_records"]),
            (logs.is_wrapped, partial(logs.read_wrapped, read=self._contents)),
            (logs.is_step, logs.read_step),
            (logs.has_parts, partial(logs.read_parts, read=self._contents)),
            (chatgpt.is_conversation, chatgpt.read_conversation),
            (claude.is_conversation, claude.read_conversation),
            (transcript.has_line, transcript.read_line),
            (self._without_text(logs.is_conversation), partial(logs.read_conversation, read=self._contents)),
            (self._without_text(graphs.is_entity), graphs.read_entity),
            (self._without_text(graphs.is_relation), graphs.read_relation),
        ]

    def check_chosen(self) -> None:
        """Raises if no row had a column that the options name. Call it last, since any one row may lack a field."""
        if self._chosen_seen is not None:
            check_chosen(self._chosen_seen, self.source.options.columns)

    def has_text(self, names: Iterable[str]) -> bool:
        """Tells whether one of these names could be a plain row's text."""
        return bool(text_columns(names, self.source.options.columns))

    def rows(self, place: str, record: object) -> Iterator[Row]:
        """Returns the rows of one record. Raises `UnreadLayout` if a file's first shows that it has no reader."""
        is_first, self._is_first = self._is_first, False
        if is_first and isinstance(record, dict) and "text" not in self.source.options.columns:
            refuse_unread(record)
        if table := pandas.rows_of_table(record, self.has_text):
            return (row for label, fields in table for row in self._rows(f"{place}, row {label[:40]!r}", fields))
        return self._rows(place, record)

    def _rows(self, place: str, record: object) -> Iterator[Row]:
        """Returns a single bad row if any part of the record cannot be read."""
        contents: Iterable[Content]
        try:
            contents = list(self._contents(record))
        except InvalidInput as error:
            contents = [error]
        except (msgspec.ValidationError, UnicodeError, RecursionError) as error:
            cause = f"This record is not as its product writes them ({error})"
            contents = [InvalidInput("invalid_record", f"{cause}. Export it again.")]
        return (Row(place, content) for content in contents)

    def _contents(self, record: object) -> Iterable[Content]:
        if isinstance(record, InvalidInput):
            raise record
        if isinstance(record, str):
            return [ImportItem({"text": record})]
        if not isinstance(record, dict):
            raise InvalidInput("invalid_json", 'This is neither an object nor text. Write it as {"text": "..."}.')
        if "text" not in self.source.options.columns:  # To name the column is to say that these are plain rows.
            if is_exported(record):
                return read_exported(record)
            if "text" not in record:
                for recognises, read in self._products:
                    if recognises(record):
                        return read(record)
        return [self._columns(tuple(record)).entry(record)]

    def _without_text(self, recognises: Callable[[Fields], bool]) -> Callable[[Fields], bool]:
        """Narrows a test for a shape so general that a plain row could have it too."""
        return lambda record: recognises(record) and not self.has_text(record)

    def _match(self, names: tuple[str, ...]) -> Columns:
        columns, chosen = Columns(names, self.source), set(map(folded, self.source.options.columns.values()))
        self._chosen_seen = (self._chosen_seen or set()) | chosen.intersection(map(folded, names))
        return columns
