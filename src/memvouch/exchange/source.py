"""An input that can be read more than once, as text in whatever encoding it was saved."""

import codecs
import io
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from memvouch.model.errors import InvalidInput

Input = str | os.PathLike[str] | IO[bytes]

LONGEST_LINE = 2**25

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_UNDECODED = re.compile(r"[\udc80-\udcff]")


class Source:
    """A file is read where it lies. A pipe is copied to a temporary file that has no name."""

    def __init__(self, given: Input, encoding: str | None = None) -> None:
        self._encoding = encoding and _checked_encoding(encoding)
        self._copy: IO[bytes] | None = None
        if isinstance(given, str | os.PathLike):
            self.name = os.fspath(given)
            with self._opened() as file:
                self._copy = None if file.seekable() else _copy_of(file)
        else:
            self.name = str(getattr(given, "name", "<stream>"))
            self._copy = _copy_of(given)

    def close(self) -> None:
        if self._copy is not None:
            self._copy.close()

    def lines(self) -> Iterator[tuple[int, str | InvalidInput]]:
        """Each line with its number, or else why it cannot be read."""
        with self._opened() as file:
            encoding = _detect_encoding(file.read(4), self._encoding)
            file.seek(0)
            with io.TextIOWrapper(file, encoding, errors="surrogateescape") as text:
                try:
                    for number, line in enumerate(iter(lambda: text.readline(LONGEST_LINE), ""), 1):
                        if len(line) == LONGEST_LINE:
                            raise _too_long().at(f"{self.name}, line {number}")
                        # Files that were joined have a mark at the start of each.
                        yield number, _not_in(encoding) if _UNDECODED.search(line) else line.lstrip("\ufeff")
                except UnicodeError:
                    raise _not_in(encoding).at(self.name) from None

    @contextmanager
    def _opened(self) -> Iterator[io.BufferedReader]:
        try:
            with Path(self.name).open("rb") if self._copy is None else _rewound(self._copy) as file:
                yield file
        except OSError as error:
            raise InvalidInput(
                "unreadable_file", f"{self.name} cannot be read: {error.strerror}. Name a file that you may read."
            ) from None


def _copy_of(stream: IO[bytes]) -> IO[bytes]:
    copy = tempfile.TemporaryFile()  # noqa: SIM115 - It lives as long as its source.
    shutil.copyfileobj(stream, copy)
    copy.flush()
    return copy


def _rewound(copy: IO[bytes]) -> io.BufferedReader:
    os.lseek(copy.fileno(), 0, os.SEEK_SET)
    return open(copy.fileno(), "rb", closefd=False)


def _detect_encoding(start: bytes, named: str | None) -> str:
    marked = next((encoding for mark, encoding in _MARKS if start.startswith(mark)), None)
    # Without a mark, UTF-16 shows in the zero half of its first character.
    return marked or named or {0: "utf-16-be", 1: "utf-16-le"}.get(start.find(0), "utf-8")


def _checked_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise InvalidInput("unknown_encoding", f"{name!r} is not an encoding. Name one such as cp1252.") from None
    return name


def _not_in(encoding: str) -> InvalidInput:
    return InvalidInput(
        "wrong_encoding",
        f"This is not {encoding.upper()} text. Name its encoding, as in --encoding cp1252 for Western Windows.",
    )


def _too_long() -> InvalidInput:
    return InvalidInput("too_long", f"The line has over {LONGEST_LINE:,} characters. Put each memory on its own line.")
