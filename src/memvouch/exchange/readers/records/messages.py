"""What the chat products' messages have in common."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from memvouch.exchange.entry import Content, Entry, Item, LeftOut

_HALF_A_CHARACTER = re.compile(r"[\ud800-\udfff]")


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
        yield Entry(item | {"text": _whole("\n\n".join(texts))}, identity=identity)
    elif is_empty:
        yield "empty"


def described(**metadata: str | None) -> Item:
    return {name: _whole(str(value)) for name, value in metadata.items() if value}


def _whole(text: str) -> str:
    """A title or a stopped answer may be cut in the middle of an emoji, which no user could mend."""
    return text if text.isascii() else _HALF_A_CHARACTER.sub("\ufffd", text)
