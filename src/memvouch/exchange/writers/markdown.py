"""Markdown for people to read. All that a user wrote is set as code, so none of it can be a link, an image or HTML."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

MARK = "<!-- A memvouch export. -->"

_FIELDS = ("speaker", "thread", "key", "metadata", "pinned", "about", "expires_at", "derived_from", "space_id")


def write_markdown(memories: Iterable[Mapping[str, Any]]) -> Iterator[str]:
    yield f"{MARK}\n\n# Memories\n"
    for memory in memories:
        fence = _backticks(memory["text"], at_least=3)
        fields = "".join(f"- {name}: {_code(memory[name])}\n" for name in (*_FIELDS, "memory_id") if memory[name])
        yield f"\n## {memory['at']}\n\n{fence}text\n{memory['text']}\n{fence}\n\n{fields}"


def _code(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False)  # On one line, and never with a backtick at either end.
    ticks = _backticks(text, at_least=1)
    return f"{ticks}{text}{ticks}"


def _backticks(text: str, *, at_least: int) -> str:
    return "`" * max(at_least, 1 + max(map(len, re.findall("`+", text)), default=0))
