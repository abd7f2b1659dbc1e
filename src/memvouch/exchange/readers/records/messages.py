"""What the chat products' messages have in common."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from memvouch.exchange.entry import Content, Entry, Item, LeftOut


class Said(NamedTuple):
    text: str


Part = Said | LeftOut


def message(parts: Iterable[Part], item: Item, ids: tuple[str | None, ...]) -> Iterator[Content]:
    """One entry for all that was said in it, and a count for each of its other parts."""
    texts, is_empty = [], True
    for part in parts:
        if isinstance(part, str):
            is_empty = False
            yield part
        elif part.text.strip():
            texts.append(part.text)
    if texts:
        identity = tuple(filter(None, ids)) if all(ids) else None
        yield Entry(item | {"text": "\n\n".join(texts)}, identity=identity)
    elif is_empty:
        yield "empty"


def described(**metadata: str | None) -> Item:
    return {name: value for name, value in metadata.items() if value}
