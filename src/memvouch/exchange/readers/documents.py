"""Cuts Markdown and plain text into passages: paragraphs, list items, tables and blocks of code.

Where a passage ends depends only on the lines around it, so an edit leaves the other passages as they were.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from memvouch.exchange.entry import Passage, Row
from memvouch.exchange.source import Source
from memvouch.text.context_blocks import lines_without_blocks

LONGEST_PASSAGE = 4000  # In characters. A longer one is cut at the end of a line.

_LONGEST_HEADING = 200
_SHORTEST_WRAPPED_LINE = 60

_HEADING = re.compile(r" {0,3}(#{1,6})[ \t]+(\S.*)")
_UNDERLINE = re.compile(r"={3,}|-{3,}")
_RULE = re.compile(r" {0,3}(?>[-*_=] *+){3,}+")
_FENCE = re.compile(r" {0,3}(`{3,}(?=[^`]*$)|~{3,})")
_BULLET = re.compile(r" ?(?:[-*+•]|\d{1,3}[.)])[ \t]+(?=\S)")
_LEAD_IN = 7  # The level of a line such as "Allergies:", which heads the list below it.


@dataclass(slots=True)
class _Block:
    number: int
    lines: list[str] = field(default_factory=list)
    size: int = 0
    level: int = 0  # Of a heading.
    is_item: bool = False


def looks_like_markdown(start: str) -> bool:
    return re.search(r"^(?:#{1,6} \S|```)", start, re.MULTILINE) is not None


def read_markdown(source: Source) -> Iterator[Row]:
    return _under_headings(_blocks(source, is_markdown=True))


def read_text(source: Source) -> Iterator[Row]:
    return _under_headings(_blocks(source, is_markdown=False))


def _under_headings(blocks: Iterator[_Block]) -> Iterator[Row]:
    """Yields each block as a passage, with the headings above it. A heading over nothing is a passage too."""
    headings: dict[int, str] = {}
    block = next(blocks, None)
    while block is not None:
        following, body = next(blocks, None), "\n".join(block.lines).strip()
        level = block.level
        if not (level or block.is_item) and body.endswith(":") and "\n" not in body and following and following.is_item:
            level = _LEAD_IN
        if not block.is_item:
            headings = {above: title for above, title in headings.items() if above < (level or _LEAD_IN)}
        heads_something = level and following and not 0 < following.level <= level
        if heads_something and len(body) <= _LONGEST_HEADING:
            headings[level] = body
        elif body:
            yield Row(f"line {block.number}", Passage(body, " > ".join(headings.values())))
        block = following


def _blocks(source: Source, *, is_markdown: bool) -> Iterator[_Block]:
    block, fence = _Block(0), ""
    for number, whole_line in lines_without_blocks(source.lines()):
        line = whole_line.rstrip()
        if fence:
            fence = "" if line.lstrip().startswith(fence) and not line.strip(f" {fence[0]}") else fence
            starts = None
        elif len(block.lines) == 1 and not block.is_item and block.level == 0 and _is_underline(line, block):
            block.level = 1 if line[0] == "=" else 2
            continue
        else:
            opening = _FENCE.match(line) if is_markdown else None
            fence = opening[1] if opening else ""
            starts, line = _start(number, line, block, is_markdown=is_markdown)
        if starts is None and block.size + len(line) > LONGEST_PASSAGE:
            starts = _Block(number, is_item=block.is_item)
        if starts is not None:
            if block.lines:
                yield block
            block = starts
        if line or block.lines:
            block.number = block.number if block.lines else number
            block.lines.append(line)
            block.size += len(line) + 1
    if block.lines:
        yield block


def _is_underline(line: str, block: _Block) -> bool:
    return block.number != 2 and _UNDERLINE.fullmatch(line) is not None  # Line 2 is the inside of front matter.


def _start(number: int, line: str, block: _Block, *, is_markdown: bool) -> tuple[_Block | None, str]:
    """Returns the block that this line starts, if it starts one, and the line without its markup."""
    if not line or _RULE.fullmatch(line):
        return _Block(number), ""
    if is_markdown and (heading := _HEADING.fullmatch(line)):
        title, _, last = heading[2].rpartition(" ")
        return _Block(number, level=len(heading[1])), heading[2] if last.strip("#") else title
    if bullet := _BULLET.match(line):
        return _Block(number, is_item=True), line[bullet.end() :]
    goes_on = block.lines and not block.level and (is_markdown or _is_wrapped(block.lines[-1], line))
    return None if goes_on else _Block(number), line


def _is_wrapped(above: str, line: str) -> bool:
    """Tells whether a line of plain text carries on the one above. Otherwise it stands alone."""
    if line[0].isspace():
        return True
    return len(above) >= _SHORTEST_WRAPPED_LINE and above[-1] not in ".!?。" and (line[0].islower() or above[-1] == ",")
