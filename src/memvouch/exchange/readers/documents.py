"""Cuts Markdown and plain text into passages: paragraphs, list items, tables and blocks of code.

Where a passage ends depends only on the lines around it, so an edit leaves the other passages as they were.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

from memvouch.exchange.entry import Passage, Row
from memvouch.exchange.readers.front_matter import ABOUT, CHANGED, MOST_LINES, WRITTEN, find_front_matter
from memvouch.exchange.readers.note_dates import date_alone, date_at_start, date_in_path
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

_MEDIA_TYPE = r"data:[\w.+-]{1,40}/[\w.+-]{1,80}(?:;[\w=.-]{1,40}){0,4}"
_BASE64 = r"""(?<=;base64),[\w+/=%-]*+(?:\n[\w+/=\n]*+(?=[)"'>]))?"""  # It may be wrapped, up to a bracket or quote.
_SVG = r",(?:<|%3[Cc])svg(?:(?!data:).)*?(?:/|%2[Ff])svg(?:>|%3[Ee])"  # Stopping at the next keeps the search linear.
_DATA = rf"{_MEDIA_TYPE}(?:{_BASE64}|{_SVG})"
_OTHER_IMAGES = (
    rf"|^\[[^\[\]\n]++\]: *<?{_DATA}>?"  # Google Docs puts its images at the end, and refers to them.
    rf"""|<img\b[^<>]{{0,500}}?{_DATA}[^<>]*+>"""
    rf"|{_DATA}"
    r"|^```compressed-json\n[\w+/=\n]*+(?:```)?"  # An Excalidraw drawing.
)
_ALT = r"!\[(?P<alt>[^\[\]]*+)\]"
_INLINE_IMAGE = re.compile(rf"""{_ALT}\(<?{_DATA}>?(?: +"[^"\n]*+")?\){_OTHER_IMAGES}""", re.MULTILINE | re.ASCII)
_ANY_IMAGE = re.compile(rf"{_ALT}\([^()\n]*+(?:\([^()\n]*+\)[^()\n]*+)?\){_OTHER_IMAGES}", re.MULTILINE | re.ASCII)
_OPEN_DATA = re.compile(r";base64,[\w+/]*+$|^```compressed-json$", re.ASCII)
_MORE_DATA = re.compile(r"^[\w+/=]*+$", re.ASCII)
_LOGSEQ_MARK = re.compile(r"\n[ \t]*+(?:collapsed:: true|id:: [0-9a-f-]{36})$", re.MULTILINE)


@dataclass(slots=True)
class _Block:
    number: int
    lines: list[str] = field(default_factory=list)
    size: int = 0
    level: int = 0  # Of a heading.
    is_item: bool = False
    is_in_data: bool = False  # It ends within an image's wrapped data. Cut there, the rest would pass for words.
    page: int | None = None

    @property
    def body(self) -> str:
        return "\n".join(self.lines).strip()


def looks_like_markdown(start: str) -> bool:
    return re.search(r"^(?:#{1,6} \S|```)", start, re.MULTILINE) is not None


def read_markdown(source: Source) -> Iterator[Row]:
    return _read_note(source, is_markdown=True)


def read_text(source: Source) -> Iterator[Row]:
    return _read_note(source, is_markdown=False)


def read_pages(source: Source, pages: Iterable[tuple[int | None, str]], shared: Passage) -> Iterator[Row]:
    """Cuts a document that was converted to Markdown. `shared` has what is the same for all of its passages."""
    blocks = (
        replace(block, page=page)
        for page, text in pages
        for block in _blocks(enumerate(text.split("\n"), 1), is_markdown=True)
    )
    return _under_headings(source, blocks, shared, _ANY_IMAGE)


def _read_note(source: Source, *, is_markdown: bool) -> Iterator[Row]:
    top = [(number, line.rstrip()) for number, line in islice(source.lines(), MOST_LINES)]
    front = find_front_matter([line for _, line in top], source.name)

    def body() -> Iterator[_Block]:
        return _blocks((each for each in source.lines() if each[0] - 1 not in front.lines), is_markdown=is_markdown)

    # A daily note is often created on another day than the one that it is named for.
    at = front.date(ABOUT, source) or date_in_path(source) or front.date(WRITTEN + CHANGED, source)
    blocks = body()
    as_text = tuple(block.body for block in _blocks(top[: front.lines.stop][front.lines.start :], is_markdown=True))
    shared = Passage("", at=at, properties=front.fields, front_matter=as_text)
    if front.says_something and all(block.level for block in body()):
        # The properties are all that the note says, as on a contact's card, and no passage would carry them.
        blocks, shared = _blocks(source.lines(), is_markdown=is_markdown), Passage("", at=at)
    elif front.fields and next(body(), None) is None:
        yield Row("line 1", "empty")
    yield from _under_headings(source, blocks, shared, _INLINE_IMAGE)


def _under_headings(source: Source, blocks: Iterator[_Block], shared: Passage, image: re.Pattern[str]) -> Iterator[Row]:
    """Yields each block as a passage, with the headings above it. A heading over nothing is a passage too."""
    headings: dict[int, tuple[str, str | None]] = {}  # The title at each level, and the date in force under it.
    block = next(blocks, None)
    # A date on a line of its own may be a deadline. It starts an entry only if the text opens with such a line.
    is_diary = block is not None and not block.level and date_alone(block.lines[0], source) is not None
    while block is not None:
        if is_diary and (entry_date := date_alone(block.lines[0], source)):
            shared = replace(shared, at=entry_date)
            headings = {above: (title, entry_date) for above, (title, _) in headings.items()}
        following, (body, images) = next(blocks, None), _words_alone(block.body, image)
        place = f"page {block.page}" if block.page else f"line {block.number}"
        yield from [Row(place, "attachments")] * images
        level = block.level
        if not (level or block.is_item) and body.endswith(":") and "\n" not in body and following and following.is_item:
            level = _LEAD_IN
        if not block.is_item:
            headings = {above: each for above, each in headings.items() if above < (level or _LEAD_IN)}
        at = next((at for _, at in reversed(headings.values())), shared.at)
        if level and (day := date_at_start(body, source)) and not (at or "").startswith(day):
            at = day
        heads_something = level and following and not 0 < following.level <= level
        if body and heads_something and len(body) <= _LONGEST_HEADING:
            headings[level] = body, at
        elif body:
            heading = " > ".join(title for title, _ in headings.values())
            yield Row(place, replace(shared, body=body, heading=heading, at=at, page=block.page, written=block.body))
        block = following


def _words_alone(body: str, image: re.Pattern[str]) -> tuple[str, int]:
    """Returns a block without its images and an editor's own marks, and the number of images."""
    body = _LOGSEQ_MARK.sub("", body)
    bare, images = image.subn("", body)
    if not images:
        return body, 0
    # Beside other words an image's description may be part of the sentence. Alone, it is mostly "image.png".
    return (image.sub(lambda found: found["alt"] or "", body).strip() if re.search(r"\w", bare) else ""), images


def _blocks(lines: Iterable[tuple[int, str]], *, is_markdown: bool) -> Iterator[_Block]:
    block, fence = _Block(0), ""
    for number, whole_line in lines_without_blocks(lines):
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
        if starts is None and block.size + len(line) > LONGEST_PASSAGE and not block.is_in_data:
            starts = _Block(number, is_item=block.is_item)
        if starts is not None:
            if block.lines:
                yield block
            block = starts
        if line or block.lines:
            block.number = block.number if block.lines else number
            block.lines.append(line)
            block.size += len(line) + 1
            block.is_in_data = bool((_MORE_DATA if block.is_in_data else _OPEN_DATA).search(line))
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
