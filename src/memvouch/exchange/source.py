"""One file of an import, which readers can go through as text as often as they need."""

import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from pathlib import PurePath
from typing import IO, TextIO

from memvouch._util.decoding import find_encoding, lines_of
from memvouch.exchange.options import ImportOptions
from memvouch.exchange.times import DateOrder, order_shown_by
from memvouch.types.errors import InvalidInput

Opener = Callable[[], AbstractContextManager[IO[bytes]]]

LONGEST_RECORD = 2**25  # The most characters in a line, a table's row, or one of a JSON array's values.

_MOST_NOTES = 20


class Source:
    """A file, a member of an archive or a stream that is being imported.

    Attributes:
        name: What errors and notes call it.
        path: Its full path, or None for a stream.
        notes: What was worked out about it, for the report.
        open: Opens it as bytes.
    """

    def __init__(self, name: str, opener: Opener, options: ImportOptions, path: str | None = None) -> None:
        self.name = name
        self.path = path
        self.suffix = PurePath(name).suffix.lower()
        self.options = options
        self.notes: list[str] = []
        self.open = opener

    def note(self, finding: str) -> None:
        """Tells the user something that was worked out, and that they may want to correct."""
        if finding not in self.notes and len(self.notes) < _MOST_NOTES:
            self.notes.append(finding)

    def date_order(self, times: Iterable[object]) -> DateOrder | None:
        """Returns the order of day, month and year that the options give, or else that the file's `times` show."""
        if self.options.date_order:
            return self.options.date_order
        if order := order_shown_by(times):
            first = {"dmy": "day", "mdy": "month", "ymd": "year"}[order]
            self.note(f"Dates were read with the {first} first. If that is wrong, pass --date-order.")
        return order

    @cached_property
    def encoding(self) -> str:
        """The encoding in which the whole file decodes. Asking for it raises `Undecodable` if there is none."""
        with self.open() as file:
            encoding = find_encoding(file, self.options.encoding)
        if encoding != self.options.encoding and not encoding.startswith("utf"):
            self.note(f"Read as {encoding}. If its letters come out wrong, pass --encoding.")
        return encoding

    @contextmanager
    def text(self, newline: str | None = None) -> Iterator[TextIO]:
        """Opens the file at its start. `newline` is as for `open`."""
        with self.open() as file, io.TextIOWrapper(file, self.encoding, newline=newline) as text:
            try:
                yield text
            except UnicodeError:
                raise InvalidInput(
                    "wrong_encoding", f"{self.name} has changed since it was checked. Import it again."
                ) from None

    def start(self) -> str:
        """Returns enough of the text to tell its format."""
        with self.text() as text:
            return text.read(2**13)

    def lines(self, newline: str | None = None) -> Iterator[tuple[int, str]]:
        """Yields each line with its number, counting from 1."""
        with self.text(newline) as text:
            for number, line in enumerate(lines_of(text, LONGEST_RECORD), 1):
                if len(line) == LONGEST_RECORD:
                    raise too_long("line").at(f"{self.name}, line {number}")
                yield number, line.removesuffix("\x1a")  # Some Windows tools end a file with Ctrl-Z.


def too_long(what: str) -> InvalidInput:
    return InvalidInput("too_long", f"The {what} has over {LONGEST_RECORD:,} characters. Split it up.")
