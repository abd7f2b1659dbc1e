"""Edits to a file's text, and the layout in which the model is used to seeing files and directories."""

from collections import Counter
from collections.abc import Mapping, Sequence

from anthropic.lib.tools import ToolError

from memvouch.integrations.anthropic.files import Path, show

_LISTED_DEPTH = 2
_MOST_LINES_NAMED = 20


def numbered(text: str, first: int = 1, last: int | None = None) -> str:
    first = max(first, 1)
    lines = text.split("\n")[first - 1 : last]
    return "\n".join(f"{number:6}\t{line}" for number, line in enumerate(lines, first))


def listing(directory: Path, given: str, files: Mapping[Path, str]) -> str:
    """A directory's size is that of all the files in it."""
    sizes: Counter[Path] = Counter()
    for path, text in files.items():
        size = len(text.encode(errors="surrogatepass"))
        for depth in range(len(directory), min(len(path), len(directory) + _LISTED_DEPTH) + 1):
            sizes[path[:depth]] += size
    rows = [f"{_size(sizes.pop(directory, 0))}\t{given}"]
    for path in sorted(sizes):
        if not any(name.startswith(".") for name in path[len(directory) :]):
            rows.append(f"{_size(sizes[path])}\t{show(path)}{'' if path in files else '/'}")
    return "\n".join(rows)


def line_of_only(text: str, wanted: str) -> int:
    """The number of the line on which the one occurrence of `wanted` starts."""
    count = text.count(wanted)
    if count == 0:
        raise ToolError("Nothing was replaced: old_str is not in the file. View it, and copy the text exactly.")
    lines = _first_lines_with(text, wanted)
    if count > 1:
        raise ToolError(
            f"Nothing was replaced: old_str occurs {count} times, in lines {', '.join(map(str, lines))}"
            f"{' and later' if count > len(lines) else ''}. Add text around it until it is unique."
        )
    return lines[0]


def inserted(text: str, after_line: int, addition: str) -> str:
    lines = text.removesuffix("\n").split("\n") if text else []
    if not 0 <= after_line <= len(lines):
        raise ToolError(f"There is no line {after_line} to insert after. Pass an insert_line from 0 to {len(lines)}.")
    joined = "\n".join([*lines[:after_line], addition.rstrip("\n"), *lines[after_line:]])
    return joined.removesuffix("\n") + "\n"


def _first_lines_with(text: str, wanted: str) -> Sequence[int]:
    lines: list[int] = []
    position = text.find(wanted)
    while position >= 0 and len(lines) < _MOST_LINES_NAMED:
        lines.append(text.count("\n", 0, position) + 1)
        position = text.find(wanted, position + max(len(wanted), 1))
    return lines


def _size(count: int) -> str:
    power = sum(count >= 1024**step for step in (1, 2, 3))
    decimals = 1 if count % 1024**power else 0
    return f"{count / 1024**power:.{decimals}f}{'BKMG'[power]}"
