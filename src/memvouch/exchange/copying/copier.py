"""The order in which the lines of exports are stored."""

import heapq
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Protocol, TypeVar

from memvouch._util.batching import pages
from memvouch.exchange.copying.frames import FrameCopier
from memvouch.exchange.copying.lines import FrameLine, Line, MemoryLine, RecordLine, SpaceLine
from memvouch.exchange.copying.memories import MemoryCopier
from memvouch.exchange.copying.records import RecordCopier
from memvouch.exchange.copying.session import ImportSession
from memvouch.exchange.copying.spaces import SpaceCopier

L = TypeVar("L", bound=Line)
Numbered = TypeVar("Numbered", MemoryLine, RecordLine)

_FILES_OPEN = 128


class Read(Protocol):
    def __call__(self, kind: type[L], /) -> list[Iterator[L]]:
        """Returns the lines of this kind, file by file."""


def copy_lines(session: ImportSession, described: Iterable[SpaceLine], read: Read) -> list[str]:
    """Stores the lines of exports, and returns notes for the report.

    Each step reads the files again, since it builds on all of the step before.
    """
    spaces = SpaceCopier(session)
    spaces.settle(described)
    memories = MemoryCopier(session, spaces)
    memories.settle_keys(chain.from_iterable(read(MemoryLine)))
    memories.plan(_as_written(read(MemoryLine)))
    memories.store(_as_written(read(MemoryLine)))
    RecordCopier(session).store(_as_written(read(RecordLine)))
    FrameCopier(session).store(chain.from_iterable(read(FrameLine)))
    return [*dict.fromkeys(spaces.notes), *memories.notes]  # In a dry run, each export of a space repeats its note.


def _as_written(files: list[Iterator[Numbered]]) -> Iterator[Numbered]:
    """Interleaves several actors' exports of one store, so that an agent's newest record is the newest again."""
    for some in pages(files, _FILES_OPEN):
        yield from heapq.merge(*some, key=lambda line: (line.origin, line.link.seq if line.link else 0))
