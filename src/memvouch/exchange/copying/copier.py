"""The order in which the lines of exports are stored."""

from collections.abc import Iterable, Iterator
from typing import Protocol, TypeVar

from memvouch.exchange.copying.frames import Frames
from memvouch.exchange.copying.lines import FrameLine, Line, MemoryLine, RecordLine, SpaceLine
from memvouch.exchange.copying.memories import Memories
from memvouch.exchange.copying.records import Records
from memvouch.exchange.copying.session import Session
from memvouch.exchange.copying.spaces import Spaces

L = TypeVar("L", bound=Line)


class Read(Protocol):
    def __call__(self, kind: type[L], /) -> Iterator[L]: ...


def copy_lines(session: Session, described: Iterable[SpaceLine], read: Read) -> list[str]:
    """Each step reads the files again, since it builds on all of the one before. Returns notes for the report."""
    spaces = Spaces(session)
    spaces.settle(described)
    memories = Memories(session, spaces)
    memories.plan(read(MemoryLine))
    memories.store(read(MemoryLine))
    Records(session).store(read(RecordLine))
    Frames(session).store(read(FrameLine))
    return spaces.notes
