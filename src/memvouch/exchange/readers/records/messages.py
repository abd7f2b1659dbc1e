"""Turns a message of a product's chat export into rows."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from memvouch.exchange.entry import Content, ImportItem, Item, LeftOut

_HALF_A_CHARACTER = re.compile(r"[\ud800-\udfff]")


class Said(NamedTuple):
    """A part of a message that is text. Any other part is a reason for leaving it out."""

    text: str
    formerly: str | None = None  # The text as release 0.1 read it, if that differs.


Part = Said | LeftOut


def message(
    parts: Iterable[Part], item: Item, ids: tuple[str | None, ...], *, is_in_order: bool = True
) -> Iterator[Content]:
    """Yields one item for all the text of a message, and a reason for each of its other parts."""
    said, is_empty = list[Said](), True
    for part in parts:
        if isinstance(part, str):
            is_empty = False
            yield part
        else:
            said.append(part)
    if text := _joined(part.text for part in said):
        identity = tuple(filter(None, ids)) if all(ids) else None
        former = _joined(part.formerly or part.text for part in said)
        entry = ImportItem(item | {"text": former}, identity=identity).reread(text=text)
        yield replace(entry, is_in_order=is_in_order)
    elif is_empty:
        yield "empty"


def _joined(texts: Iterable[str]) -> str:
    return _whole("\n\n".join(text for text in texts if text.strip()))


def described(**metadata: str | None) -> Item:
    """Returns the metadata that has a value."""
    return {name: _whole(str(value)) for name, value in metadata.items() if value}


def _whole(text: str) -> str:
    """Replaces half an emoji. A title or a stopped answer may be cut inside one, which no user could mend."""
    return text if text.isascii() else _HALF_A_CHARACTER.sub("\ufffd", text)
