"""The open mirror: a file with a line of episode hashes for each commit.

It follows the ledger and keeps no state of its own. Its last line says where to go on, so any process can catch it up,
and deleting it has it written afresh.
"""

import logging
import os
import threading
from collections.abc import Iterator
from typing import BinaryIO

import msgspec

from memvouch._util.batching import PAGE
from memvouch.ledger.episode import Episode
from memvouch.ledger.ledger import Ledger
from memvouch.ledger.view import View
from memvouch.ledger.work import UnitOfWork
from memvouch.types.checks import expand_home
from memvouch.types.errors import MemvouchError, Unavailable

logger = logging.getLogger("memvouch")

_LOCK_SECONDS = 10
_BLOCK = 4096


class _Line(msgspec.Struct):
    episode_hashes: list[str]


def mirror_lines(view: View, after: int = 0) -> Iterator[bytes]:
    """Yields a line for each commit after episode `after`. A commit ends at the episode that has its signature."""
    query = "SELECT seq, header, signature FROM mv_episodes WHERE tenant = :tenant AND seq > ? ORDER BY seq LIMIT ?"
    hashes: list[str] = []
    while rows := view.session.rows(query, after, PAGE):
        for seq, header, signature in rows:
            hashes.append(Episode.parse(seq, header).hash)
            if signature is not None:
                yield msgspec.json.encode(_Line(hashes)) + b"\n"
                hashes = []
        after = rows[-1][0]


class Mirror:
    """Keeps the mirror file up to date with the ledger."""

    def __init__(self, ledger: Ledger, path: str) -> None:
        self._ledger = ledger
        self._path = expand_home(path).absolute()
        self._lock = threading.Lock()
        self._unannounced = 0
        self._has_failed = False
        ledger.on_events.append(self._follow)

    def sync(self) -> int:
        """Catches up, even after a failure, and announces the lines written since the last call. Never raises."""
        self._catch_up()
        with self._lock:
            lines, self._unannounced = self._unannounced, 0

        def announce(work: UnitOfWork) -> None:
            if lines:
                work.announce("open_memory_mirror_written", {"enabled": True, "items": lines})
            if self._has_failed:
                work.announce("memory.projection.failed", {"code": "open_memory_write_failed"})

        try:
            if lines or self._has_failed:
                self._ledger.commit(announce)
        except MemvouchError as error:
            logger.warning("The mirror's event could not be recorded. %s", error)
        return lines

    def _follow(self) -> None:
        """Runs at the end of a commit, where it must neither fail nor start another."""
        if not self._has_failed:
            self._catch_up()

    def _catch_up(self) -> None:
        from filelock import FileLock

        with self._lock:
            try:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                with FileLock(f"{self._path}.lock", timeout=_LOCK_SECONDS), self._path.open("a+b") as file:
                    self._append_to(file)
            except (OSError, MemvouchError) as error:
                self._has_failed = True
                cause = error.message if isinstance(error, MemvouchError) else f"{error.strerror or 'It is locked'}."
                logger.warning(
                    "[open_memory_write_failed] %s cannot be written. %s Commits are safe; maintain will try again.",
                    *(self._path, cause),
                )
            else:
                self._has_failed = False

    def _append_to(self, file: BinaryIO) -> None:
        last_line, torn = _tail(file)
        with self._ledger.view() as view:  # After the file's lock, so that it is at least as new as the file.
            after = _seq_after(view, last_line, torn)
            file.truncate(file.seek(0, os.SEEK_END) - len(torn))
            for line in mirror_lines(view, after):
                file.write(line)
                self._unannounced += 1


def _tail(file: BinaryIO) -> tuple[bytes | None, bytes]:
    """Returns the last whole line, and whatever a crash has left after it."""
    size, length = file.seek(0, os.SEEK_END), _BLOCK
    while True:
        file.seek(max(size - length, 0))
        *lines, torn = file.read().split(b"\n")
        if len(lines) > 1 or length >= size:
            return (lines[-1] if lines else None), torn
        length *= 8


def _seq_after(view: View, last_line: bytes | None, torn: bytes) -> int:
    """Returns the seq of the file's last episode.

    It refuses a file that is not this ledger's mirror, which may be the only sign that the ledger was rolled back.
    """
    foreign = Unavailable(
        "open_memory_write_failed", "It does not end with a commit of this ledger. Move it away to start a new one."
    )
    if last_line is None:
        if not next(mirror_lines(view), b"").startswith(torn):
            raise foreign
        return 0
    try:
        last_hash = msgspec.json.decode(last_line, type=_Line).episode_hashes[-1]
    except (ValueError, IndexError, msgspec.DecodeError):
        raise foreign from None
    size, end = 4, view.head.seq
    while end > 0:
        for episode in view.episodes(range(end, max(end - size, 0), -1)):
            if episode.hash == last_hash:
                return episode.seq
        end, size = end - size, min(size * 8, PAGE)
    raise foreign
