"""The items that a context is made of, and the escaping that keeps their text from forging its structure."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import IntEnum
from typing import Any, NamedTuple

import msgspec

from memvouch.index.versions import origin
from memvouch.memories.versions import Version
from memvouch.text.context_blocks import INDENT, own_words
from memvouch.text.sentences import Span
from memvouch.types.adapter_fields import DOCUMENT, implied_speaker
from memvouch.types.ids import AGENT, bare

# Every closing tag, since the caller may put a context inside tags of its own, and models' control tokens (`<|`).
_TAG = re.compile(r"[<＜﹤](?=[^\w<＜﹤]*+memory|[\s\u200b-\u200f\u2060\ufeff]*+[/／|｜])", re.IGNORECASE)
_ELLIPSIS = "…"
_LONGEST_FILE_NAME = 60


class Section(IntEnum):
    """The parts of a context. The numbers are stored."""

    PINNED = 1
    PROFILE = 2
    STATE = 3
    WORKING = 4
    RECALLED = 5
    RECENT = 6
    STANDING = 7
    SUCCESSOR = 8  # No part, but the mark of a reference to what replaced the memory before it.


class Reference(msgspec.Struct, frozen=True, array_like=True):
    """Points to an item, so that it can be shown again while its record has a body. It holds no content.

    A memory with cuts has one reference for each part that was shown, in order. One for each of its successors follows.
    """

    section: Section
    seq: int  # Negative in an imported turn, where the export lacked the record.
    start: int  # For a memory, the characters that were shown. For a note, `start` is its line in the record.
    end: int  # Zero for a note.


class Change(NamedTuple):
    """Says that a part of a memory was probably replaced by a part of another."""

    old: Span
    by: Version
    new: Span


@dataclass(slots=True)
class Note:
    """A line of a profile, of a mental state or of working memory."""

    section: Section
    seq: int
    number: int
    name: str
    value: object

    @property
    def references(self) -> tuple[Reference, ...]:
        return (Reference(self.section, self.seq, self.number, 0),)

    def line(self) -> str:
        value = self.value if isinstance(self.value, str) else msgspec.json.encode(self.value).decode()
        return _escaped(f"- {self.name}: {own_words(value)}")


class Quote:
    """A version of a memory, or some sentences of it."""

    __slots__ = ("group", "memory_id", "record", "section", "spans", "speaker", "successors", "text", "words")

    def __init__(
        self,
        section: Section,
        record: Version,
        speaker: str | None,
        spans: Sequence[Span] = (),
        successors: Sequence[Version] = (),
    ) -> None:
        header, body = record.header, record.body
        self.text = text = own_words(body.text)  # Format 1 stored blocks, which may quote what has been erased since.
        self.spans = spans = spans or [(0, len(text))]
        passage = f" {_ELLIPSIS} ".join(text[start:end] for start, end in spans)
        passage = _ELLIPSIS * (spans[0][0] > 0) + passage + _ELLIPSIS * (spans[-1][1] < len(text))
        is_apart = section is Section.RECALLED and body.thread is not None
        self.section = section
        self.record = record
        self.speaker = speaker
        self.successors = successors  # What replaced the words that it shows.
        self.memory_id = header.subject
        self.group = (section, body.at.date(), (header.space, body.thread) if is_apart else None)  # Shares a heading.
        self.words = _escaped(passage if speaker is None else f"{speaker}: {passage}")

    @property
    def is_whole(self) -> bool:
        return self.spans[0] == (0, len(self.text))

    @property
    def references(self) -> tuple[Reference, ...]:
        parts = (Reference(self.section, self.record.seq, start, end) for start, end in self.spans)
        return (*parts, *(Reference(Section.SUCCESSOR, each.seq, 0, 0) for each in self.successors))

    @property
    def moment(self) -> tuple[datetime, int]:
        """When it was said, and then the memory's first seq, by which equal times are ordered."""
        return self.record.body.at, origin(self.record)

    def line(self, citations: Mapping[int, str]) -> str:
        """`citations` has the short id of its record and of each successor, by their seqs."""
        later = ", ".join(f"{citations[each.seq]} of {each.body.at.date()}" for each in self.successors)
        label = f"(likely outdated by {later}) " if later else ""
        return f"[{citations[self.record.seq]}] {label}{self.words}"


Item = Note | Quote


def with_successors(items: Sequence[Item]) -> list[Item]:
    """Returns the items without any quote whose successor is not among them."""
    kept = list(items)
    while True:
        seqs = {item.record.seq for item in kept if isinstance(item, Quote)}
        whole = [item for item in kept if isinstance(item, Note) or all(each.seq in seqs for each in item.successors)]
        if len(whole) == len(kept):
            return whole
        kept = whole


def speaker_of(record: Version, reader: str, agent: str | None) -> str | None:
    """Returns the name to show before a text, if any.

    Others' facts name their author, or a housemate's "I am allergic" would read as the reader's own.
    """
    body = record.body
    author = body.text_author or body.author
    if author != reader and not author.startswith(AGENT) and (body.speaker or "").casefold() == reader.casefold():
        return f"{author}, as {body.speaker}"  # Anyone may name a speaker.
    if body.speaker == DOCUMENT and (source := _source_of(body.metadata)):
        return f"{DOCUMENT} ({source})"
    needs_name = body.thread is not None or author not in (reader, agent)
    return body.speaker or implied_speaker(body.key, body.metadata) or (bare(author) if needs_name else None)


def _source_of(metadata: Mapping[str, Any]) -> str | None:
    """Returns the file and page of an imported passage, so that a model can say where it read something."""
    match metadata:
        case {"files": [str(file), *_], "page": int(page)}:
            return f"{file[:_LONGEST_FILE_NAME]}, page {page}"
        case {"files": [str(file), *_]}:
            return file[:_LONGEST_FILE_NAME]
    return None


def _escaped(text: str) -> str:
    """Returns text that cannot close the block, nor start a heading or an entry, as further lines are indented."""
    if "<" in text or not text.isascii():
        text = _TAG.sub("&lt;", text)
    return f"\n{INDENT}".join(f"{text}.".splitlines())[:-1]  # The full stop keeps a line break at the end.
