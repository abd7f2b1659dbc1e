"""JSON Lines that are safe to print: what could command a terminal is escaped, which a parser undoes."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any


def write_json_lines(lines: Iterable[Mapping[str, Any]]) -> Iterator[str]:
    for line in lines:
        text = json.dumps(line, ensure_ascii=False)
        yield (text if text.isprintable() else "".join(map(_printable, text))) + "\n"


def _printable(character: str) -> str:
    return character if character.isprintable() else json.dumps(character).strip('"').replace("\x7f", r"\u007f")
