"""What a JSON record means. Its shape tells which product wrote it, so one file may mix them."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

import msgspec

from memvouch.exchange.entry import Content, Entry, Row
from memvouch.exchange.readers.columns import Columns, text_columns
from memvouch.exchange.readers.records import chatgpt, claude, graphs
from memvouch.exchange.readers.records.exported import is_exported, read_exported
from memvouch.exchange.source import Source
from memvouch.model.errors import InvalidInput

_MEM0_NAMES = {"id": "mem0_id"}
_MEM0_DERIVED = ("hash", "score")


class Records:
    """For one reading of one source."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._columns = lru_cache(64)(lambda names: Columns(names, source))
        self._is_transcript = False

    def has_text(self, names: Iterable[str]) -> bool:
        return bool(text_columns(names, self._source.options.columns))

    def rows(self, place: str, record: object) -> Iterator[Row]:
        contents: Iterable[Content]
        try:
            contents = list(self._contents(record))
        except InvalidInput as error:
            contents = [error]
        except (msgspec.ValidationError, UnicodeError) as error:
            cause = f"This record is not as its product writes them ({error})"
            contents = [InvalidInput("invalid_record", f"{cause}. Export it again.")]
        return (Row(place, content) for content in contents)

    def _contents(self, record: object) -> Iterable[Content]:
        if isinstance(record, InvalidInput):
            raise record
        if isinstance(record, str):
            return [Entry({"text": record})]
        if not isinstance(record, dict):
            raise InvalidInput("invalid_json", 'This is neither an object nor text. Write it as {"text": "..."}.')
        contents = None if "text" in self._source.options.columns else self._of_a_product(record)
        return [self._columns(tuple(record)).entry(record)] if contents is None else contents

    def _of_a_product(self, record: Mapping[str, Any]) -> Iterable[Content] | None:
        if is_exported(record):
            return read_exported(record)
        if "text" in record:
            return None
        if "memory" in record and "id" in record:
            return [self._of_mem0(record)]
        if "mapping" in record:
            return chatgpt.read_conversation(record)
        if "chat_messages" in record:
            return claude.read_conversation(record)
        # New kinds of line keep appearing in transcripts, and one may come first.
        is_textless = not self.has_text(record)
        is_of_a_session = self._is_transcript or (is_textless and "sessionId" in record)
        if claude.is_transcript_line(record) or (is_of_a_session and "type" in record):
            self._is_transcript = True
            return claude.read_transcript_line(record)
        return graphs.read_record(record) if is_textless else None

    def _of_mem0(self, record: Mapping[str, Any]) -> Content:
        """Known by its id, since the rest, such as the score of a search, differs from one dump to the next."""
        fields = {_MEM0_NAMES.get(name, name): value for name, value in record.items() if name not in _MEM0_DERIVED}
        entry = self._columns(tuple(fields)).entry(fields)
        if isinstance(entry, str):
            return entry
        return replace(entry, item=entry.item | {"dedupe": False}, identity=("mem0", str(record["id"])))
