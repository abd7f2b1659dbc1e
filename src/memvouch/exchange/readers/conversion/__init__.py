"""Turns PDF, Word and HTML documents into Markdown, with the libraries of the `documents` extra.

This package runs as a process of its own, because a parser that meets a damaged file may crash, hang or take all the
memory. `converted.Converter` starts it. It is sent a line of JSON with a format and a size, and then that many bytes,
and answers with a `Converted` as a line of JSON.
"""

from msgspec import Struct

MOST_SECONDS = 300
MOST_MEMORY = 2**31  # In bytes.


class Converted(Struct, frozen=True):
    """A document as Markdown, or why it could not be read.

    Attributes:
        pages: The number and the text of each page. Only a PDF has fixed pages, so any other has one with no number.
        date: When the document says that it was made.
        scanned: The pages that have a picture and no text.
        problem: The code of the error, if there was one.
    """

    pages: list[tuple[int | None, str]] = []
    date: str | None = None
    scanned: list[int] = []
    problem: str | None = None
