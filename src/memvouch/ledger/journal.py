"""The erasure journal: a copy of every erasure, kept beside the anchor, so that restoring a backup need not undo one.

It names episodes by number and hash, and names by opaque id. It follows the ledger, so a crash only delays it.
"""

import os
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from memvouch.ledger.episode import ERASURE, Episode
from memvouch.ledger.head import holds
from memvouch.ledger.ledger import Ledger
from memvouch.model.pages import pages
from memvouch.storage.database import Session

_TAIL_BYTES = 256 * 1024  # Holds at least one whole line.
_DIGITS = 16


class Line(msgspec.Struct):
    seq: int
    hash: str
    op: str
    erased: dict[int, str]  # The last digits of each erased episode's hash.
    names: list[str]
    crc: int = 0  # Of the line with 0 here.

    def names_episode(self, episode: Episode) -> bool:
        """After a restore, a number alone could mean another episode."""
        return self.erased.get(episode.seq) == episode.hash[-_DIGITS:]

    def checksum(self) -> int:
        return zlib.crc32(msgspec.json.encode(msgspec.structs.replace(self, crc=0)))


class Lines:
    """Lines in the order given, each once. They are kept compressed, at about 12 bytes for each erased episode."""

    def __init__(self, lines: Iterable[Line] = ()) -> None:
        self._by_hash: dict[str, bytes] = {}
        self.extend(lines)

    def extend(self, lines: Iterable[Line]) -> None:
        for line in lines:
            self._by_hash[line.hash] = zlib.compress(msgspec.json.encode(line), level=1)

    def __contains__(self, line: Line) -> bool:
        return line.hash in self._by_hash

    def __iter__(self) -> Iterator[Line]:
        return (msgspec.json.decode(zlib.decompress(packed), type=Line) for packed in self._by_hash.values())

    def __len__(self) -> int:
        return len(self._by_hash)


def catch_up_journal(ledger: Ledger) -> None:
    """Raises `OSError` if the journal cannot be written."""
    if path := ledger.anchor.journal:
        last = [*read_journal(path, last_bytes=_TAIL_BYTES)][-1:]
        with ledger.view() as view:
            after = last[0].seq if last and holds(view.session, view.head, last[0].seq, last[0].hash) else 0
            _append(path, lines_in_ledger(view.session, after))


def read_journal(path: Path | None, last_bytes: int | None = None) -> Iterator[Line]:
    """Passes over the lines that are not whole."""
    return filter(None, map(_parse, filter(None, _texts(path, last_bytes))))


def lost_lines(path: Path | None) -> list[int]:
    """The numbers of the lines that are not whole. One that a crash tore does not count once it is there again."""
    torn = {text: number for number, text in enumerate(_texts(path), start=1) if text and _parse(text) is None}
    for text in filter(_parse, _texts(path)) if torn else ():
        torn = {start: number for start, number in torn.items() if not text.startswith(start)}
    return sorted(torn.values())


def add_to_journal(path: Path | None, lines: Iterable[Line]) -> None:
    """Those that it lacks."""
    known = {line.hash for line in read_journal(path)}
    if path and (missing := Lines(line for line in lines if line.hash not in known)):
        _append(path, missing)


def lines_in_ledger(session: Session, after: int = 0) -> Iterator[Line]:
    """From headers alone, so it needs no key, and works on a ledger that is too damaged to open."""
    query = "SELECT seq FROM mv_episodes WHERE tenant = :tenant AND subject = ? AND seq > ? ORDER BY seq"
    for erasure in _episodes(session, session.column(query, ERASURE, after)):
        erased = {episode.seq: episode.hash[-_DIGITS:] for episode in _episodes(session, erasure.erased_seqs())}
        line = Line(erasure.seq, erasure.hash, erasure.header.op, erased, erasure.header.decision.get("names", []))
        yield msgspec.structs.replace(line, crc=line.checksum())


def _episodes(session: Session, seqs: Iterable[int]) -> Iterator[Episode]:
    query = "SELECT seq, header FROM mv_episodes WHERE tenant = :tenant AND seq IN (?*) ORDER BY seq"
    return (Episode.parse(*row) for page in pages(seqs) for row in session.rows(query, page))


def _texts(path: Path | None, last_bytes: int | None = None) -> Iterator[bytes]:
    if path is not None and path.exists():
        with path.open("rb") as file:
            file.seek(0 if last_bytes is None else max(0, path.stat().st_size - last_bytes))
            yield from map(bytes.strip, file)


def _parse(text: bytes) -> Line | None:
    try:
        line = msgspec.json.decode(text, type=Line)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None
    return line if line.crc == line.checksum() else None


def _append(path: Path, lines: Iterable[Line]) -> None:
    path.parent.mkdir(exist_ok=True, mode=0o700)
    with path.open("ab") as file:
        for line in lines:
            # A break at both ends, in case the last write was torn, and so that files can be joined.
            file.write(b"\n" + msgspec.json.encode(line) + b"\n")
            file.flush()
        os.fsync(file.fileno())
