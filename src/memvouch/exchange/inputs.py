"""Finds the files to import in what the user names: files, folders, zip archives and streams."""

import io
import os
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path, PurePath, PurePosixPath
from types import SimpleNamespace
from typing import IO, cast

from memvouch._util.spool import Spool
from memvouch.exchange.layouts import without_export_extras
from memvouch.exchange.options import ImportOptions
from memvouch.exchange.readers import READER_BY_SUFFIX
from memvouch.exchange.readers.converted import FORMAT_BY_SUFFIX, WORD_PART
from memvouch.exchange.source import Opener, Source
from memvouch.types.errors import InvalidInput

Input = str | os.PathLike[str] | IO[bytes]

# The limits on what an archive may expand to. Text and JSON shrink to between a third and a twentieth.
MOST_EXPANSION = 100
ALWAYS_EXPANDED = 2**28

_DEEPEST_PATH = 64
_DEEPEST_ARCHIVE = 3
_LEAST_ARCHIVE = 2**20  # What an archive in an archive counts for at least, since each takes a temporary file.
_SUFFIXES = frozenset((*READER_BY_SUFFIX, *FORMAT_BY_SUFFIX))
_BY_PRODUCTS = frozenset({"__MACOSX", "node_modules", "sessions-index.json", "subagents", "tool-results"})
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # Python unpacks the others without a bound on memory.
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError)
_ZIP_STARTS = (b"PK\x03\x04", b"PK\x05\x06")


class Inputs:
    """The sources of one import, and the names of the files that it passes over.

    A file is read where it lies, and an archive is never unpacked. A pipe, or an archive in an archive, is copied to a
    temporary file.
    """

    def __init__(self, given: Iterable[Input], options: ImportOptions) -> None:
        self.sources: list[Source] = []
        self.unread: list[str] = []
        self.names: list[str] = []  # Of what the user gave.
        self.folders: list[str] = []  # The full paths of the folders and archives.
        self._options = options
        with ExitStack() as self._closing:
            for each in given:
                self._add(each)
                self.names.append(_name_of(each))
            self._closing = self._closing.pop_all()

    def close(self) -> None:
        self._closing.close()

    def _add(self, given: Input) -> None:
        if not isinstance(given, str | os.PathLike):
            if not hasattr(given, "read") or isinstance(given, io.TextIOBase):
                raise InvalidInput("invalid_input", "This cannot be imported. Pass a path, or a stream of bytes.")
            self._add_stream(_name_of(given), given)
            return
        name, path = os.fspath(given), Path(given)
        with _reading(name):
            if name and path.is_dir():
                self._add_folder(path)
            elif path.is_file():
                self._add_file(name, partial(_open_file, name), str(path.resolve()))
            else:
                with path.open("rb") as pipe:
                    self._add_stream(name, pipe)

    def _add_stream(self, name: str, stream: IO[bytes]) -> None:
        self._add_file(name, self._spooled(stream).open, None)

    def _spooled(self, stream: IO[bytes]) -> Spool:
        spool = self._closing.enter_context(closing(Spool()))
        spool.fill(stream)
        return spool

    def _add_folder(self, folder: Path) -> None:
        def refuse(error: OSError) -> None:
            raise error

        self.folders.append(str(folder.resolve()))
        files: list[Path] = []
        for parent, folders, names in os.walk(folder, onerror=refuse):
            passed = [name for name in folders if _is_by_product(name) or Path(parent, name).is_symlink()]
            folders[:] = set(folders).difference(passed)
            files += (Path(parent, name).relative_to(folder) for name in (*names, *passed))
        wanted = _wanted(files, folder.name)
        for file in sorted(files):
            # A link could bring in any file of the user's, in a folder that someone else made.
            if file in wanted and (folder / file).is_file() and not (folder / file).is_symlink():
                self._add(folder / file)
            else:
                self.unread.append(str(folder / file))

    def _add_file(self, name: str, opener: Opener, path: str | None) -> None:
        with opener() as file:
            is_archive = file.read(4) in _ZIP_STARTS and not _is_word_document(name, file)
        if is_archive:
            self.folders += filter(None, [path])
            file = self._closing.enter_context(opener())
            self._add_archive(name, file, path, _Allowance(name, file.seek(0, os.SEEK_END)))
        else:
            self.sources.append(Source(name, opener, self._options, path))

    def _add_archive(
        self, name: str, file: IO[bytes], path: str | None, allowance: "_Allowance", depth: int = 1
    ) -> None:
        with _reading(name, ValueError):
            if depth > 1:
                allowance.take_archive(file, depth)
            archive = self._closing.enter_context(zipfile.ZipFile(file))
        members = [(PurePosixPath(info.filename), info) for info in archive.infolist() if info.filename[-1:] != "/"]
        if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
            raise InvalidInput("unknown_format", f"{name} is an office document. Save it as CSV, text, PDF or .docx.")
        wanted = _wanted([member for member, _ in members], PurePath(name).name)
        to_read = [info for member, info in members if member in wanted]
        allowance.take(sum(info.file_size for info in to_read))  # No member is read past the size that it states.
        _check_readable(name, to_read)
        for member, info in sorted(members, key=lambda pair: pair[0]):
            opener, inner_path = partial(_open_member, name, archive, info), path and f"{path}/{member}"
            if member not in wanted:
                self.unread.append(f"{name}/{member}")
            elif member.suffix.lower() == ".zip":
                with opener() as inner:  # To seek in a member is to unpack it again from its start.
                    copy = self._spooled(inner).open()
                self._add_archive(f"{name}/{member}", copy, inner_path, allowance, depth + 1)
            else:
                self.sources.append(Source(f"{name}/{member}", opener, self._options, inner_path))


class _Allowance:
    """How much may still be unpacked from one archive, with all the archives inside it."""

    def __init__(self, name: str, size: int) -> None:
        self._name = name
        self._left = max(ALWAYS_EXPANDED, MOST_EXPANSION * size)

    def take(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            raise self._refusal(f"would expand to over {MOST_EXPANSION} times its size")

    def take_archive(self, file: IO[bytes], depth: int) -> None:
        """Counts an inner archive's list of members before it is held in memory.

        Such a list packs very well, so it counts as if it were itself packed.
        """
        if depth > _DEEPEST_ARCHIVE:
            raise self._refusal(f"has archives nested over {_DEEPEST_ARCHIVE} deep")
        self.take(_LEAST_ARCHIVE)

        def read(size: int = -1) -> bytes:
            self.take(MOST_EXPANSION * max(size, 0))
            return file.read(size)

        zipfile.ZipFile(cast("IO[bytes]", SimpleNamespace(read=read, seek=file.seek, tell=file.tell))).close()

    def _refusal(self, cause: str) -> InvalidInput:
        next_step = "If you trust it, unpack it and import the folder."
        return InvalidInput("archive_too_large", f"{self._name} {cause}. {next_step}")


def _name_of(given: Input) -> str:
    return os.fspath(given) if isinstance(given, str | os.PathLike) else str(getattr(given, "name", "<stream>"))


def _wanted(files: Iterable[PurePath], container: str) -> set[PurePath]:
    """Returns the files to read of those in a folder or an archive, whose own name is `container`."""
    known = {file for file in files if file.suffix.lower() in (*_SUFFIXES, ".zip") and len(file.parts) <= _DEEPEST_PATH}
    return without_export_extras({file for file in known if not any(map(_is_by_product, file.parts))}, container)


def _is_by_product(name: str) -> bool:
    return name.startswith((".", "~$")) or name in _BY_PRODUCTS  # Word keeps "~$a.docx" beside an open document.


def _is_word_document(name: str, file: IO[bytes]) -> bool:
    """Tells whether a file that starts as a zip archive is a Word document. A damaged one is known by its name."""
    with suppress(*_ZIP_ERRORS, ValueError):
        return name.lower().endswith(".docx") or WORD_PART in zipfile.ZipFile(file).namelist()
    return False


def _check_readable(name: str, members: list[zipfile.ZipInfo]) -> None:
    if any(info.flag_bits & 1 or info.compress_type not in _METHODS for info in members):
        cause = "has a password, or an unusual compression"
        raise InvalidInput("unreadable_archive", f"{name} {cause}. Unpack it and import the folder.")


@contextmanager
def _open_file(name: str) -> Iterator[IO[bytes]]:
    with _reading(name), Path(name).open("rb") as file:
        yield file


@contextmanager
def _open_member(name: str, archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> Iterator[IO[bytes]]:
    with _reading(name, ValueError):
        file = archive.open(info)
    with _reading(name), file:
        yield file


@contextmanager
def _reading(name: str, *signs_of_damage: type[Exception]) -> Iterator[None]:
    damage: tuple[type[Exception], ...] = (*_ZIP_ERRORS, *signs_of_damage)
    try:
        yield
    except damage:
        raise InvalidInput("unreadable_archive", f"{name} is damaged or incomplete. Download it again.") from None
    except OSError as error:
        raise InvalidInput(
            "unreadable_file", f"{error.filename or name} cannot be read: {error.strerror}. Name one that you may read."
        ) from None
