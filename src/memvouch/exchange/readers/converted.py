"""Reads PDF, Word and HTML documents, which are converted to Markdown once and then cut into passages like a note."""

import os
import re
import subprocess
import sys
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import msgspec

from memvouch._util.decoding import Undecodable
from memvouch.exchange.entry import Passage, Reader, Row
from memvouch.exchange.options import Format
from memvouch.exchange.readers import conversion
from memvouch.exchange.readers.conversion import MOST_MEMORY, MOST_SECONDS, Converted
from memvouch.exchange.readers.documents import read_pages
from memvouch.exchange.readers.note_dates import date_in_path, read_date
from memvouch.exchange.source import Source
from memvouch.types.adapter_fields import DOCUMENT
from memvouch.types.errors import InvalidInput, how_to_install

FORMAT_BY_SUFFIX: dict[str, Format] = {".pdf": "pdf", ".docx": "docx", ".html": "html", ".htm": "html"}
WORD_PART = "word/document.xml"  # Tells a Word document from any other zip archive.

LARGEST_DOCUMENT = 2**28  # In bytes.
MOST_EXPANSION = 100  # The most characters of text for each byte of a document, beyond `ALWAYS_EXPANDED`.
ALWAYS_EXPANDED = 2**22

_HTML = re.compile(rb"(?:\xef\xbb\xbf)?\s*+(?:<(?:\?xml|!--)[^>]*+>\s*+){0,9}<(?:!doctype html|html)", re.IGNORECASE)
_CHARSET = re.compile(rb"""<meta[^<>]+charset=["']?([\w-]+)""", re.IGNORECASE)
_PROBLEMS = {
    "missing_extra": f"PDF, Word and HTML files need the documents extra. {how_to_install('documents')}",
    "encrypted_document": "The file is encrypted. Save a copy without its password.",
    "damaged_document": "The file is damaged, or is not what its name says. Save or download it again.",
    "empty_document": "The file has no text: it is empty, or has only pictures or scripts.",
    "wrong_encoding": "The file's encoding is unclear. Name it, as in --encoding cp1252.",
    "document_too_large": (
        f"The file is too large, or damaged. A document may have {LARGEST_DOCUMENT >> 20} MiB, expand to "
        f"{MOST_EXPANSION} times its size, and take {MOST_SECONDS} seconds and {MOST_MEMORY >> 30} GiB to read. "
        "Split it up, or save it as text."
    ),
}
_TOO_LARGE = msgspec.json.encode(Converted(problem="document_too_large"))


class UnreadableDocument(InvalidInput):
    """A document, or a part of one, that cannot be read. Unlike a bad row, it does not stop the other files."""


def document_format(source: Source) -> Format | None:
    """Returns the format of a file that has to be converted, or None for any other file."""
    if source.options.format is not None:
        return source.options.format if source.options.format in FORMAT_BY_SUFFIX.values() else None
    with source.open() as file:
        start = file.read(2**12)
    if start.startswith(b"%PDF-"):
        return "pdf"
    if start.startswith(b"PK\x03\x04"):  # Any other archive has been opened by now.
        return "docx"
    return "html" if source.suffix != ".md" and _HTML.match(start) else FORMAT_BY_SUFFIX.get(source.suffix)


class Converter:
    """Converts documents in a process that starts with the first of them, and again after one has ended it."""

    def __init__(self) -> None:
        self._worker: subprocess.Popen[bytes] | None = None

    def close(self) -> None:
        worker, self._worker = self._worker, None
        if worker is not None:
            with suppress(OSError), worker:
                worker.kill()

    def reader_for(self, source: Source, format: Format) -> Reader:
        # Every document's text is held until the import ends, so it is compressed.
        return partial(_read, zlib.compress(self._convert(source, format), 1))

    def _convert(self, source: Source, format: Format) -> bytes:
        with source.open() as file:
            data = file.read(LARGEST_DOCUMENT + 1)
        if len(data) > LARGEST_DOCUMENT:
            return _TOO_LARGE
        try:
            answer = self._ask(format, _as_utf8(data, source) if format == "html" else data)
        except Undecodable:
            return msgspec.json.encode(Converted(problem="wrong_encoding"))
        return answer if len(answer) <= max(ALWAYS_EXPANDED, MOST_EXPANSION * len(data)) else _TOO_LARGE

    def _ask(self, format: Format, data: bytes) -> bytes:
        if self._worker is None:
            command, pipe = [sys.executable, "-P", "-m", conversion.__name__], subprocess.PIPE
            # Each of NumPy's threads would count against the limit on memory.
            environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
            self._worker = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment
            )
        requests, answers = self._worker.stdin, self._worker.stdout
        assert requests is not None
        assert answers is not None
        with suppress(OSError):
            requests.write(msgspec.json.encode([format, len(data)]) + b"\n")
            requests.write(data)
            requests.flush()
            if (answer := answers.readline()).endswith(b"\n"):
                return answer
        self.close()
        return _TOO_LARGE


def _read(answer: bytes, source: Source) -> Iterator[Row]:
    document = msgspec.json.decode(zlib.decompress(answer), type=Converted)
    at = date_in_path(source) or (read_date(document.date, source) if document.date else None)
    has_text = False
    for row in read_pages(source, document.pages, Passage("", at=at, speaker=DOCUMENT)):
        has_text |= isinstance(row.content, Passage)
        yield row
    if document.scanned:
        which = f" on {len(document.scanned):,} of its {len(document.pages):,} pages" if has_text else ""
        message = f"The file is scanned: it has pictures and no text{which}. Add the text with an OCR program."
        yield Row(f"page {document.scanned[0]}", UnreadableDocument("scanned_document", message))
    elif not has_text:
        problem = document.problem or "empty_document"
        yield Row("page 1", UnreadableDocument(problem, _PROBLEMS[problem]))


def _as_utf8(page: bytes, source: Source) -> bytes:
    """Returns an HTML page in UTF-8, read in the encoding that it declares or else in the one that it seems to have."""
    declared = None if source.options.encoding else _CHARSET.search(page[: 2**12])
    # An editor that saves a page as UTF-8 leaves its declaration as it was.
    if declared and page.decode(errors="ignore").encode() != page:
        name = declared[1].decode().lower()
        with suppress(LookupError, UnicodeError):
            return page.decode("cp1252" if name == "iso-8859-1" else name).encode()  # As browsers do.
    return page.decode(source.encoding).encode()
