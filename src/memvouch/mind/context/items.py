"""The entries that a context is made of."""

from dataclasses import dataclass
from datetime import date, datetime
from enum import IntEnum
from typing import Self

import msgspec

from memvouch.mind.context.markup import as_data
from memvouch.model.ids import AGENT
from memvouch.steward.timeline import Version, origin

ELLIPSIS = "…"


class Section(IntEnum):
    """In the order in which they are shown. The numbers are stored."""

    PINNED = 1
    PROFILE = 2
    STATE = 3
    WORKING = 4
    RECALLED = 5
    RECENT = 6


class Reference(msgspec.Struct, frozen=True, array_like=True):
    """Enough to show an item again for as long as its record has a body, and none of its content."""

    section: Section
    seq: int
    start: int  # For a memory, the characters that were shown. For a note, `start` is its line in the record.
    end: int


@dataclass(slots=True)
class Note:
    """A line of a profile, of a mental state or of working memory."""

    section: Section
    seq: int
    number: int
    name: str
    value: object

    @property
    def reference(self) -> Reference:
        return Reference(self.section, self.seq, self.number, 0)

    def line(self) -> str:
        value = self.value if isinstance(self.value, str) else msgspec.json.encode(self.value).decode()
        return as_data(f"- {self.name}: {value}")


@dataclass(slots=True)
class Quote:
    """A version of a memory, or a passage of it."""

    section: Section
    record: Version
    speaker: str | None
    start: int
    end: int

    @classmethod
    def of(cls, section: Section, record: Version, reader: str, agent: str | None) -> Self:
        """Others' facts name their author, or a housemate's "I am allergic" would read as the reader's own."""
        body = record.body
        author = body.text_author or body.author
        needs_name = body.thread is not None or author not in (reader, agent)
        speaker = body.speaker or (author.removeprefix(AGENT) if needs_name else None)
        return cls(section, record, speaker, 0, len(body.text))

    @property
    def memory_id(self) -> str:
        return self.record.header.subject

    @property
    def reference(self) -> Reference:
        return Reference(self.section, self.record.seq, self.start, self.end)

    @property
    def group(self) -> tuple[Section, date, str | None, str | None]:
        """Quotes of one group share a heading."""
        body = self.record.body
        if self.section is Section.RECALLED and body.thread is not None:
            return self.section, body.at.date(), self.record.header.space, body.thread
        return self.section, body.at.date(), None, None

    @property
    def moment(self) -> tuple[datetime, int]:
        return self.record.body.at, origin(self.record)

    def line(self, citation: str) -> str:
        text = self.record.body.text
        if self.end - self.start < len(text):
            text = ELLIPSIS * (self.start > 0) + text[self.start : self.end] + ELLIPSIS * (self.end < len(text))
        return f"[{citation}] " + as_data(text if self.speaker is None else f"{self.speaker}: {text}")


Item = Note | Quote
