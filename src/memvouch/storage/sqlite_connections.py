"""Lending SQLite connections to threads, and keeping them out of forked children.

A child that inherits an open connection believes that it holds the parent's file locks, even on connections that it
opens later, and can lose its writes. So a fork waits until none is in use, and closes them all.
"""

import random
import threading
import time
from pathlib import Path

import apsw

from memvouch.model.errors import Unavailable
from memvouch.runtime.forking import ForkAware
from memvouch.storage.database import closed_error

_IDLE_CONNECTIONS = 8
_FORK_PATIENCE_SECONDS = 10.0


class Connections(ForkAware):
    def __init__(self, path: Path | None, lock_timeout: float) -> None:
        self._path = path
        self._lock_timeout = lock_timeout
        self._idle: list[apsw.Connection] = []
        self._lent = 0
        self._changed = threading.Condition(threading.Lock())
        self._closed = self._forking = self._inherited = False
        self.watch_forks()

    def borrow(self, *, to_read: bool = False) -> apsw.Connection:
        with self._changed:
            while self._forking:
                self._changed.wait()
            if self._closed:
                raise closed_error()
            if self._inherited:
                raise Unavailable(
                    "forked_in_transaction",
                    "This process was forked while its parent was in the middle of using the store, which SQLite "
                    'cannot survive. Fork between calls, or start processes with the "spawn" method.',
                )
            self._lent += 1
            if self._idle:
                return self._idle.pop()
        try:
            return self._connect(to_read)
        except BaseException:
            self.give_back(None)
            raise

    def give_back(self, connection: apsw.Connection | None) -> None:
        with self._changed:
            self._lent -= 1
            if self._forking:
                self._changed.notify_all()
            if connection is None:
                return
            if self._closed or len(self._idle) >= _IDLE_CONNECTIONS or connection.readonly("main"):
                connection.close()
            else:
                self._idle.append(connection)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._close_idle()

    def before_fork(self) -> None:
        with self._changed:
            self._forking = True
            self._changed.wait_for(lambda: not self._lent, _FORK_PATIENCE_SECONDS)
            if self._path:  # A database in memory has no locks, and the child gets a copy of its own.
                self._close_idle()
        self._changed.acquire()

    def after_fork_in_parent(self) -> None:
        self._forking = False
        self._changed.notify_all()
        self._changed.release()

    def after_fork_in_child(self) -> None:
        self._changed = threading.Condition(threading.Lock())
        self._forking, self._inherited = False, bool(self._lent or (self._path and self._idle))

    def _close_idle(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _connect(self, to_read: bool) -> apsw.Connection:
        """SQLite makes two files beside the database even to read it, which a read-only or full disk prevents.

        With nothing in the log, the one file is the whole store, and can be read without them. Such a connection sees
        no later write, so it serves one transaction.
        """
        try:
            return self._set_up(apsw.Connection(str(self._path or ":memory:")))
        except (apsw.ReadOnlyError, apsw.CantOpenError, apsw.IOError, apsw.FullError):
            if not (to_read and self._path and _has_empty_log(self._path)):
                raise
        flags = apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI
        return self._set_up(apsw.Connection(f"{self._path.as_uri()}?immutable=1", flags))

    def _set_up(self, connection: apsw.Connection) -> apsw.Connection:
        try:
            connection.set_busy_handler(Patience(self._lock_timeout))
            connection.execute(
                "PRAGMA synchronous = FULL; PRAGMA secure_delete = ON; PRAGMA cache_size = -16384;"
                "PRAGMA journal_size_limit = 67108864; PRAGMA cell_size_check = ON; PRAGMA schema_version"
            ).fetchall()
        except BaseException:
            connection.close()
            raise
        return connection


def _has_empty_log(database: Path) -> bool:
    try:
        return not Path(f"{database}-wal").stat().st_size
    except OSError as error:
        return isinstance(error, FileNotFoundError)


class Patience:
    """Polls a lock briskly. SQLite's own handler backs off to 100 ms, which lets a busy process starve the others."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._deadline = 0.0

    def __call__(self, earlier_attempts: int) -> bool:
        if earlier_attempts == 0:
            self._deadline = time.monotonic() + self._seconds
        time.sleep(random.uniform(0.0002, 0.003))
        return time.monotonic() < self._deadline
