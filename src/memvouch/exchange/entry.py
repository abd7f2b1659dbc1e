"""What every reader gives the importer."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from memvouch.exchange.source import Source
from memvouch.model.errors import InvalidInput
from memvouch.model.spaces import Policy, Role

Item = dict[str, Any]  # The arguments of `remember`.

# Why something sound is not stored. The report counts each.
LeftOut = Literal[
    "attachments", "empty", "expired", "hidden", "memberships", "merged_wordings", "other_branches", "other_records",
    "reasoning", "title_rows", "tool_use",
]  # fmt: skip


@dataclass(frozen=True, slots=True, kw_only=True)
class Original:
    """The memory that an entry is a copy of, in the store that it was exported from."""

    memory_id: str
    version: int | None = None  # Set for the later versions of a key, each of which is an entry.
    space: str | None = None
    author: str | None = None
    owners: frozenset[str] = frozenset()  # Whose export it is part of.
    derived_from: tuple[str, ...] = ()
    episode: tuple[int, str] | None = None  # Its number and hash.
    envelope: Mapping[str, Any] | None = None  # What only `store.write` can give a memory, such as attachments.


@dataclass(frozen=True, slots=True)
class Entry:
    item: Item
    updates: tuple[Item, ...] = ()  # Its later versions, oldest first.
    original: Original | None = None
    identity: tuple[str, ...] | None = None  # Another product's ids for it, which outlast a change of title.
    user: str | None = None  # Whose it is, where the file says.
    is_from_mem0: bool = False  # Then `user` is known to be whose memory it is, and not just who spoke.


@dataclass(frozen=True, slots=True)
class Membership:
    """A shared space, as an export of one of its members describes it."""

    space_id: str
    role: Role
    policy: Policy = field(default_factory=Policy)


@dataclass(frozen=True, slots=True)
class Passage:
    """A part of a document. It is kept for as long as the document has it."""

    body: str
    heading: str = ""

    @property
    def text(self) -> str:
        """With the heading, which often says whom or what the passage is about."""
        return f"{self.heading}\n{self.body}" if self.heading else self.body


Content = Entry | Passage | Membership | LeftOut | InvalidInput


class Row(NamedTuple):
    place: str  # Where in the source, such as "line 14".
    content: Content


# A reader streams, gives the same rows each time, and yields a bad row's error so that the rest can still be read.
Reader = Callable[[Source], Iterator[Row]]
