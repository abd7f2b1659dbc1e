"""A source's rows as the options have them read: with their dates made plain, and in the space that was asked for."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from memvouch.exchange.entry import Entry, Row
from memvouch.exchange.readers import reader_for
from memvouch.exchange.readers.documents import read_markdown, read_text
from memvouch.exchange.source import Source
from memvouch.exchange.times import DateOrder, as_iso, order_shown_by
from memvouch.model.errors import InvalidInput


class Rows:
    def __init__(self, source: Source) -> None:
        self.source = source
        self._read = reader_for(source)
        self.is_document = self._read in (read_markdown, read_text)

    def __iter__(self) -> Iterator[Row]:
        for place, content in self._read(self.source):
            yield Row(place, self._with_options(content) if isinstance(content, Entry) else content)

    def _with_options(self, entry: Entry) -> Entry | InvalidInput:
        options, item = self.source.options, dict(entry.item)
        try:
            item["at"] = as_iso(item.get("at"), lambda: options.date_order or self._date_order)
        except InvalidInput as error:
            return error
        if options.space is not None:
            item["space"] = options.space
        return replace(entry, item=item)

    @cached_property
    def _date_order(self) -> DateOrder | None:
        """The one that the file's other dates show, if they agree."""
        entries = (content for _, content in self._read(self.source) if isinstance(content, Entry))
        orders = {order for entry in entries if (order := order_shown_by(entry.item.get("at")))}
        if len(orders) != 1:
            return None
        [order] = orders
        self.source.note(f"Dates were read with the {'day' if order == 'dmy' else 'month'} first, as some must be.")
        return order
