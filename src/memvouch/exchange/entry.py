"""The rows that every reader gives the importer."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from memvouch.exchange.copying.lines import Line, MemoryLine
from memvouch.exchange.source import Source
from memvouch.types.errors import InvalidInput

Item = dict[str, Any]  # The arguments of `remember`.

# The reasons why something that is not faulty is not stored. The report counts each.
LeftOut = Literal[
    "attachments", "empty", "expired", "hidden", "memberships", "other_branches", "other_records", "policies",
    "reasoning", "title_rows", "tool_use", "unattached",
]  # fmt: skip


@dataclass(frozen=True, slots=True)
class ImportItem:
    """A row that is to be stored with `remember`.

    Attributes:
        item: The arguments of `remember`.
        identity: Another product's ids for it, which outlast a change of title.
        mark: A second identity, by which it is known to have been erased if the first has changed.
        user: The row's `user_id`, if it has one.
        is_from_mem0: Whether mem0 wrote it. Then `user` is known to own the memory, and is not just who spoke.
        is_message: Whether it was said in a chat, so that it needs a thread.
        opens: Whether it is the first message of a conversation.
        is_in_order: Whether it was said after the message before it in the file, whatever their times say.
        has_made_up_thread: Whether its thread is a hash of what was said, which must not be stored as it is.
        formerly: The row as release 0.1 read it, if that differs. A store may know it, or have erased it, in that form.
        former_passage: The passage in which release 0.1 stored it, if that read its file as prose.
    """

    item: Item
    identity: tuple[str, ...] | None = None
    mark: tuple[str, ...] | None = None
    user: str | None = None
    is_from_mem0: bool = False
    is_message: bool = False
    opens: bool = False
    is_in_order: bool = False
    has_made_up_thread: bool = False
    formerly: "ImportItem | None" = None
    former_passage: str | None = None

    def reread(self, **fields: object) -> "ImportItem":
        """Returns the row with these fields changed. Use it for whatever release 0.1 did not do to such a row."""
        item = self.item | fields
        return self if item == self.item else replace(self, item=item, formerly=self.formerly or self)


@dataclass(frozen=True, slots=True)
class Passage:
    """A part of a document. It is kept for as long as the document has it.

    Attributes:
        body: Its words.
        heading: The headings above it.
        at: Its date in ISO 8601, if the document gives one.
        page: The page that it is on, in a PDF.
        speaker: Whose words they are, if not the importing actor's.
        properties: The document's front matter.
        written: The body with its images. Format 1 stored it so, and it may have been erased in that form.
        front_matter: The passages that format 1 made of the front matter, which may have been erased too.
    """

    body: str
    heading: str = ""
    at: str | None = None
    page: int | None = None
    speaker: str | None = None
    properties: Mapping[str, Any] = field(default_factory=dict)
    written: str = ""
    front_matter: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        """The body under its heading, which often says whom or what the passage is about."""
        return f"{self.heading}\n{self.body}" if self.heading else self.body


Content = ImportItem | Passage | Line | LeftOut | InvalidInput


class Row(NamedTuple):
    """One thing that a reader found: a memory, a reason for leaving something out, or an error."""

    place: str  # Where in the source, such as "line 14".
    content: Content


# A reader streams, gives the same rows each time, and yields a bad row's error so that the rest can still be read.
Reader = Callable[[Source], Iterator[Row]]


def items_of(content: Content) -> list[Item]:
    """Returns the arguments of `remember` for each version that a row holds."""
    if isinstance(content, MemoryLine):
        return [version.item for version in content.versions]
    return [content.item] if isinstance(content, ImportItem) else []
