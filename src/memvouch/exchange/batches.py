"""How much an import writes in one commit."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

BATCH_ROWS = 256
BATCH_CHARACTERS = 2**20

T = TypeVar("T")


def batches(rows: Iterable[T], size_of: Callable[[T], int]) -> Iterator[list[T]]:
    batch: list[T] = []
    characters = 0
    for row in rows:
        batch.append(row)
        characters += size_of(row)
        if len(batch) == BATCH_ROWS or characters >= BATCH_CHARACTERS:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch
