"""Applies an import's options to what a reader yields: dates become ISO 8601, and `space` overrides a row's own."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from memvouch.exchange.conversations import in_threads, with_borrowed_times
from memvouch.exchange.copying.lines import MemoryLine
from memvouch.exchange.entry import Content, ImportItem, Item, Row, items_of
from memvouch.exchange.readers import reader_for
from memvouch.exchange.readers.converted import Converter, document_format
from memvouch.exchange.readers.documents import read_markdown, read_text
from memvouch.exchange.source import Source
from memvouch.exchange.times import DateOrder, as_iso, check_time
from memvouch.text.context_blocks import is_only_blocks
from memvouch.types.errors import InvalidInput


class Rows:
    """The rows of one file. Each iteration reads the file again."""

    def __init__(self, source: Source, converter: Converter) -> None:
        self.source = source
        format = document_format(source)
        self._read = converter.reader_for(source, format) if format else reader_for(source)
        self.is_document = format is not None or self._read in (read_markdown, read_text)

    def __iter__(self) -> Iterator[Row]:
        return with_borrowed_times(in_threads(self._rows()))

    def _rows(self) -> Iterator[Row]:
        for place, content in self._read(self.source):
            try:
                read = self._with_options(content)
            except InvalidInput as error:
                read = error
            yield Row(place, read)

    def _with_options(self, content: Content) -> Content:
        if isinstance(content, MemoryLine):
            return replace(content, versions=tuple(replace(v, item=self._dated(v.item)) for v in content.versions))
        if isinstance(content, ImportItem):
            if isinstance(text := content.item.get("text"), str) and is_only_blocks(text):
                return "empty"
            return self._entry_with_options(content)
        return content

    def _entry_with_options(self, entry: ImportItem) -> ImportItem:
        item = self._dated(entry.item)
        if item["at"] is not None:
            check_time(item["at"], "at")
        if self.source.options.space is not None:
            item["space"] = self.source.options.space
        return replace(entry, item=item, formerly=entry.formerly and self._entry_with_options(entry.formerly))

    def _dated(self, item: Item) -> Item:
        return item | {"at": as_iso(item.get("at"), lambda: self._date_order)}

    @cached_property
    def _date_order(self) -> DateOrder | None:
        times = (item.get("at") for _, content in self._read(self.source) for item in items_of(content))
        return self.source.date_order(times)
