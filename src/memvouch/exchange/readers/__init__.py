"""The readers, which turn a file into rows, and the choice between them.

There is one reader for each syntax. To add one, write a `Reader`, give it a line in `_SYNTAXES`, and add its name to
`options.Format`. Another product's JSON needs no new syntax: see `records`. PDF, Word and HTML are not read as text:
see `converted`.
"""

import re
from collections.abc import Iterator
from functools import partial

from memvouch._util.decoding import Undecodable
from memvouch.exchange.entry import Reader, Row
from memvouch.exchange.options import Format
from memvouch.exchange.readers.documents import looks_like_markdown, read_markdown, read_text
from memvouch.exchange.readers.json_files import read_json
from memvouch.exchange.readers.tables import is_grid, is_table, read_table
from memvouch.exchange.readers.whatsapp import is_whatsapp, read_whatsapp
from memvouch.exchange.source import Source
from memvouch.exchange.writers import MARK
from memvouch.types.errors import InvalidInput

# The reader of each format, and the suffixes of its files.
_SYNTAXES: dict[Format, tuple[Reader, list[str]]] = {
    "json": (read_json, [".json"]),
    "jsonl": (read_json, [".jsonl", ".ndjson"]),
    "csv": (read_table, [".csv"]),
    "tsv": (read_table, [".tsv"]),
    "markdown": (read_markdown, [".md", ".markdown"]),
    "text": (read_text, [".txt"]),
    "whatsapp": (read_whatsapp, []),
}
READER_BY_SUFFIX = {suffix: reader for reader, suffixes in _SYNTAXES.values() for suffix in suffixes}

_JSON = re.compile(r'(?:```\w*\n|//.*\n)?\s*(?:\{\s*["\'}]|\[\s*(?:[{"]|\]\s*$))')
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1f]")
_OTHER_DOCUMENT = re.compile(r"\{\\rtf|\s*<(?:!doctype|\?xml)", re.IGNORECASE)


def reader_for(source: Source) -> Reader:
    """Returns the reader for a file. A file that cannot be read at all gets one that yields a single bad row."""
    try:
        start = source.start()
    except Undecodable as error:
        return partial(_refuse_undecodable, error)
    if source.options.format is not None:
        return _SYNTAXES[source.options.format][0]
    if not start:
        source.note("The file is empty.")
    return _detect_reader(source, start)


def _detect_reader(source: Source, start: str) -> Reader:
    """Goes by the content. The suffix counts only where content cannot decide, since prose can look like anything."""
    by_suffix = READER_BY_SUFFIX.get(source.suffix)
    if start.startswith(MARK):
        message = "A Markdown export is for reading. To import, export as JSON Lines or CSV."
        return partial(_refuse, "unknown_format", message)
    is_binary = len(_CONTROL.findall(start)) > 1 + len(start) // 50  # As is a note that a crash filled with zeros.
    if by_suffix is read_markdown and not is_binary:
        return read_markdown
    if _JSON.match(start):
        return read_json
    if is_binary or _OTHER_DOCUMENT.match(start):
        message = "This is not JSON, CSV, Markdown, text, PDF, .docx or HTML. Save it as one, or pass --format."
        return partial(_refuse, "unknown_format", message)
    if by_suffix in (None, read_text) and not source.options.columns and is_whatsapp(start):
        source.note("Read as a WhatsApp chat. If it is something else, pass --format.")
        return read_whatsapp
    if is_table(source) or (by_suffix is None and (source.options.columns or is_grid(start))):
        return read_table
    if by_suffix is not None and by_suffix is not read_text:
        return by_suffix
    format: Format = "markdown" if looks_like_markdown(start) else "text"
    if start and by_suffix is None:
        source.note(f"Read as {format}. If it is something else, pass --format.")
    return _SYNTAXES[format][0]


def _refuse(code: str, message: str, source: Source) -> Iterator[Row]:
    yield Row("line 1", InvalidInput(code, message))


def _refuse_undecodable(error: Undecodable, source: Source) -> Iterator[Row]:
    if not error.guesses and source.options.encoding is None:
        message = "This is not JSON, CSV, Markdown, text, PDF, .docx or HTML. Save it as one, or name its --encoding."
        yield from _refuse("unknown_format", message, source)
        return
    likely = [guess for guess in error.guesses if not guess.startswith("utf")]
    example = " or ".join(likely[:3]) or "cp1252"
    next_step = f"Correct this line, or name the file's encoding, as in --encoding {example}."
    yield Row(f"line {error.line}", InvalidInput("wrong_encoding", f"{error}, so the file is not read. {next_step}"))
