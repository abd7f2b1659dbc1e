"""Converts a PDF with PDFium, which gives each page's lines in reading order. They are joined into paragraphs here.

MarkItDown's own converter is not used, because it drops the bounds of pages and paragraphs if it finds a table, and a
passage must know its page.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from ctypes import c_double
from itertools import pairwise
from statistics import median, mode
from typing import NamedTuple

import pypdfium2
from pypdfium2 import raw

from memvouch.exchange.readers.conversion import Converted

_MARGIN = 0.08  # The share of a page's height, at its top and its bottom, where running heads stand.
_LARGER = 1.15  # A heading's type, or the gap above a paragraph, is at least so many times the usual.
_FULL = 0.8  # A line that was wrapped reaches at least this share of the way across its paragraph.
_LONGEST_RUNNING_HEAD = 300

_PAGE_NUMBER = re.compile(r"(?<!\d)\d{1,3}(?!\d)")
_LINE = re.compile(r"\S[^\r\n]*")
_BULLET = re.compile(r"[•◦▪‣●○■\uf0a7\uf0b7]\s*")
_ITEM = re.compile(r"(?:[-*]|\d{1,3}[.)]) ")
_NOT_TEXT = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe]")  # PDFium marks a word that was hyphenated with one of these.
_CREATED = re.compile(r"(?:D:)?(\d{4})(\d\d)(\d\d)(?:(\d\d)(\d\d)(\d\d)(Z|[-+]\d\d'\d\d)?)?")


class _Line(NamedTuple):
    """A line of text. Its measures are in points, from the page's lower left corner."""

    text: str
    left: float
    right: float
    baseline: float
    size: int
    is_in_margin: bool


def from_pdf(data: bytes) -> Converted:
    try:
        document = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            return Converted(problem="encrypted_document")
        raise
    pages, pictured = list[list[_Line]](), list[int]()
    with closing(document):
        created = _iso(document.get_metadata_value("CreationDate"))
        _fill_in_forms(document)
        for number, page in enumerate(document, 1):
            with closing(page):
                pages.append(list(_lines(page)))
                if any(page.get_objects(filter=[raw.FPDF_PAGEOBJ_IMAGE])):
                    pictured.append(number)
    scanned = [number for number in pictured if all(line.is_in_margin for line in pages[number - 1])]
    pages = _without_running_heads(pages)
    levels = _heading_levels(pages)
    texts = ("\n\n".join(_markdown(each, levels) for each in _paragraphs(lines, levels)) for lines in pages)
    return Converted(list(enumerate(texts, 1)), created, scanned)


def _fill_in_forms(document: pypdfium2.PdfDocument) -> None:
    """Makes what was typed into a form's fields part of the pages' text."""
    document.init_forms()
    for page in document if document.formenv else ():
        with closing(page):
            page.flatten()


def _lines(page: pypdfium2.PdfPage) -> Iterator[_Line]:
    characters, height = page.get_textpage(), page.get_height()
    text = "".join(chr(raw.FPDFText_GetUnicode(characters, index)) for index in range(characters.count_chars()))
    for found in _LINE.finditer(text):
        first, last = found.start(), found.start() + len(found[0].rstrip()) - 1
        left, baseline = c_double(), c_double()
        raw.FPDFText_GetCharOrigin(characters, first, left, baseline)
        size = median(_size(characters, index) for index in (first, (first + last) // 2, last))
        words = _NOT_TEXT.sub("", found[0]).encode("utf-16", "surrogatepass").decode("utf-16", "replace").strip()
        if bullet := _BULLET.match(words):
            words = f"- {words[bullet.end() :]}"
        if words:
            is_in_margin = not _MARGIN < baseline.value / height < 1 - _MARGIN
            yield _Line(words, left.value, characters.get_charbox(last)[2], baseline.value, round(size), is_in_margin)


def _size(characters: pypdfium2.PdfTextPage, index: int) -> float:
    scale = raw.FS_MATRIX()
    raw.FPDFText_GetMatrix(characters, index, scale)
    return float(raw.FPDFText_GetFontSize(characters, index)) * math.hypot(scale.c, scale.d)


def _without_running_heads(pages: list[list[_Line]]) -> list[list[_Line]]:
    """Drops the lines in the margin that number most pages, and keeps only the first of those that most pages repeat.

    So "Page 2 of 9" goes, but "Total: 340" stays, although it too differs from page to page only in a number.
    """
    counts = Counter[str]()
    for page, lines in enumerate(pages):
        counts.update({pattern for line in lines for pattern in _patterns(line, page)})
    running = {pattern for pattern, count in counts.items() if count > max(1, len(pages) / 2)}
    seen: set[str] = set()

    def is_kept(line: _Line, page: int) -> bool:
        if running.isdisjoint(_patterns(line, page)):
            return True
        is_first = line.text in running and line.text not in seen
        seen.add(line.text)
        return is_first

    return [[line for line in lines if is_kept(line, page)] for page, lines in enumerate(pages)]


def _patterns(line: _Line, page: int) -> Iterator[str]:
    """Yields a line in the margin as it is, and with each of its numbers in turn counted from the page's."""
    if line.is_in_margin and len(line.text) <= _LONGEST_RUNNING_HEAD:
        yield line.text
        for number in _PAGE_NUMBER.finditer(line.text):
            yield f"{line.text[: number.start()]}\0{int(number[0]) - page}\0{line.text[number.end() :]}"


def _heading_levels(pages: list[list[_Line]]) -> dict[int, int]:
    """Returns a level for each size of type that is clearly larger than that of most of the text."""
    sizes = Counter[int]()
    for line in (line for lines in pages for line in lines):
        sizes[line.size] += len(line.text)
    usual = max(sizes, key=sizes.__getitem__, default=0)
    larger = sorted((size for size in sizes if size >= _LARGER * usual), reverse=True)
    return {size: min(level, 6) for level, size in enumerate(larger, 1)}


def _paragraphs(lines: list[_Line], levels: dict[int, int]) -> Iterator[list[_Line]]:
    """Starts a paragraph after a gap, at an item of a list, and after a sentence that leaves its line short."""
    gaps = [round(above.baseline - line.baseline) for above, line in pairwise(lines) if not above.text.endswith(".")]
    usual_gap = mode([gap for gap in gaps if gap > 0] or [0])
    paragraph, right = lines[:1], 0.0
    for above, line in pairwise(lines):
        right, gap = max(right, above.right, line.right), above.baseline - line.baseline
        has_ended = above.text[-1] in ".!?:。"
        is_apart = gap > max(_LARGER * usual_gap, 1.5 * line.size) or (gap < -line.size and has_ended)
        is_other_size = max(above.size, line.size) >= 1.3 * min(above.size, line.size)
        is_other_size |= levels.get(above.size) != levels.get(line.size)
        if is_apart or is_other_size or _ITEM.match(line.text) or (has_ended and not _is_full(above, right)):
            yield paragraph
            paragraph, right = [], 0.0
        paragraph.append(line)
    if paragraph:
        yield paragraph


def _is_full(line: _Line, right: float) -> bool:
    return line.right - line.left >= _FULL * (right - line.left)


def _markdown(paragraph: list[_Line], levels: dict[int, int]) -> str:
    if level := levels.get(paragraph[0].size):
        return f"{'#' * level} {' '.join(line.text for line in paragraph)}"
    # Indented, a line of the text cannot pass for a heading or the start of a block of code.
    return "\n".join(f"    {line.text}" if line.text[0] in "#`~" else line.text for line in paragraph)


def _iso(created: str) -> str | None:
    """Reads a PDF's date, such as `D:20240305143000+01'00'`."""
    if not (found := _CREATED.match(created)):
        return None
    year, month, day, hour, minute, second, zone = found.groups("")
    return f"{year}-{month}-{day}" + (f"T{hour}:{minute}:{second}{zone.replace(chr(39), ':')}" if hour else "")
