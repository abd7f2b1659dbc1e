"""What every reader gives the importer."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from memvouch.exchange.source import Source
from memvouch.model.errors import InvalidInput

Item = dict[str, Any]  # The arguments of `remember`.

LeftOut = Literal["expired", "other_records"]  # Why a sound row holds nothing to store. Each is a count in the report.


@dataclass(frozen=True, slots=True, kw_only=True)
class Original:
    """The memory that an entry is a copy of, in the store that it was exported from."""

    memory_id: str
    version: int | None = None  # Set for the later versions of a key, each of which is an entry.
    space: str | None = None
    owners: frozenset[str] = frozenset()  # Whose export it is part of.
    derived_from: tuple[str, ...] = ()
    episode: tuple[int, str] | None = None  # Its number and hash.


@dataclass(frozen=True, slots=True)
class Entry:
    item: Item
    updates: tuple[Item, ...] = ()  # Its later versions, oldest first.
    original: Original | None = None


class Row(NamedTuple):
    place: str  # Where in the source, such as "line 14".
    content: Entry | LeftOut | InvalidInput


# A reader streams, gives the same rows each time, and yields a bad row's error so that the rest can still be read.
Reader = Callable[[Source], Iterator[Row]]
