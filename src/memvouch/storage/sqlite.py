"""SQLite, the embedded default.

Erasure needs care here. `secure_delete` zeroes a deleted row, but when SQLite rebalances pages it can leave a stale
copy of a *live* row in a page's unused middle, where deleting that row later would not reach. So sealed rows never
move: their tables only grow at the end, and `shred` overwrites in place, at the same length. Whatever does move them
sets a mark, and the next purge rewrites the whole file first.
"""

import random
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, ClassVar

import apsw
import msgspec

from memvouch.model.errors import IntegrityError, InvalidInput, MemvouchError, Unavailable
from memvouch.storage.database import Database, Row, Session, closed_error

PAGE_SIZE = 8192  # Vector rows take 1 to 2 KB, and would leave a quarter of each 4 KB page empty.

_APPLICATION_ID = 0x6D766368
_IDLE_CONNECTIONS = 8
_PURGE_PATIENCE_SECONDS = 1.0
_SHREDDED_SHARE_WORTH_COMPACTING = 0.2
_SHREDDABLE_TABLES = ("mv_bodies", "mv_vectors", "mv_names", "mv_keys")


class SqliteSession(Session):
    PARAMETER = "?{}"
    IN_LIST = "IN (SELECT value FROM json_each(?{}))"
    FOR_UPDATE = ""  # A write transaction already has the whole database.
    COLUMN_TYPES: ClassVar = {"bytes": "BLOB", "int": "INTEGER", "clustered": "STRICT, WITHOUT ROWID", "heap": "STRICT"}

    def __init__(self, connection: apsw.Connection, tenant: str) -> None:
        super().__init__(tenant)
        self._connection = connection

    def shred(self, table: str, columns: Sequence[str], condition: str, *parameters: Any) -> None:
        zeros = ", ".join(f"{column} = zeroblob(length({column}))" for column in columns)
        self.run(f"UPDATE {table} SET {zeros} WHERE {condition}", *parameters)

    def note_moved_rows(self) -> None:
        self._connection.pragma("user_version", self._connection.pragma("user_version") + 1)

    def has_table(self, name: str) -> bool:
        return self._connection.table_exists("main", name)

    def lock_schema(self) -> None:
        pass  # A write transaction already has the whole database.

    def _execute(self, sql: str, parameters: Row) -> list[Row]:
        bindings = [msgspec.json.encode(value).decode() if type(value) is list else value for value in parameters]
        return self._connection.execute(sql, bindings).fetchall()

    def _execute_many(self, sql: str, rows: list[Row]) -> None:
        self._connection.executemany(sql, rows)


class SqliteDatabase(Database):
    kind = "sqlite"

    def __init__(self, path: Path | None, lock_timeout: float) -> None:
        """With no `path`, the database lives in memory, on one connection that its users take turns with."""
        self.version = apsw.sqlite_lib_version()
        self._path = path
        self._lock_timeout = lock_timeout
        self._idle: list[apsw.Connection] = []
        self._closed = False
        self._write_lock = threading.Lock()  # Threads queue here, which is fairer than polling the file's lock.
        self._read_lock: AbstractContextManager[object] = nullcontext() if path else self._write_lock
        with self._connection() as connection:
            self._claim_file(connection)

    def read(self, tenant: str) -> AbstractContextManager[Session]:
        return self._transaction(tenant, self._read_lock, "BEGIN")

    def write(self, tenant: str) -> AbstractContextManager[Session]:
        return self._transaction(tenant, self._write_lock, "BEGIN IMMEDIATE")

    def purge(self) -> bool:
        with self._write_lock, self._connection() as connection:
            # A long reader must not hold up the writers for long. `maintain` will try again.
            connection.set_busy_handler(_Patience(_PURGE_PATIENCE_SECONDS))
            try:
                self._rewrite_if_rows_moved(connection)
                blocked, _, _ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()[0]
            except (apsw.BusyError, apsw.FullError):
                return False
            finally:
                connection.set_busy_handler(_Patience(self._lock_timeout))
            return not blocked

    def compact(self) -> None:
        shredded = "sealed = zeroblob(length(sealed))"
        with self.read("") as session:
            [(file_size,)] = session.unscoped("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
            waste = sum(
                session.unscoped(f"SELECT total(length(sealed)) FROM {table} WHERE {shredded}")[0][0]
                for table in _SHREDDABLE_TABLES
            )
        if waste > _SHREDDED_SHARE_WORTH_COMPACTING * file_size:
            with self.write("") as session:
                for table in _SHREDDABLE_TABLES:
                    session.unscoped(f"DELETE FROM {table} WHERE {shredded}")
                session.note_moved_rows()

    def close(self) -> None:
        with self._write_lock:
            self._closed = True
            while self._idle:
                self._idle.pop().close()

    @staticmethod
    def _rewrite_if_rows_moved(connection: apsw.Connection) -> None:
        while mark := connection.pragma("user_version"):
            connection.execute("VACUUM")
            with _transaction_on(connection, "BEGIN IMMEDIATE"):
                if connection.pragma("user_version") == mark:  # Else another process has moved rows since.
                    connection.pragma("user_version", 0)

    @contextmanager
    def _transaction(self, tenant: str, lock: AbstractContextManager[object], begin: str) -> Iterator[Session]:
        with lock, self._connection() as connection, _transaction_on(connection, begin):
            session = SqliteSession(connection, tenant)
            yield session
            session.flush()

    @contextmanager
    def _connection(self) -> Iterator[apsw.Connection]:
        if self._closed:
            raise closed_error()
        try:
            try:
                connection = self._idle.pop()
            except IndexError:
                connection = self._connect()
            try:
                yield connection
            finally:
                if self._closed or len(self._idle) >= _IDLE_CONNECTIONS:
                    connection.close()
                else:
                    self._idle.append(connection)
        except apsw.Error as error:
            raise self._explain(error) from error

    def _connect(self) -> apsw.Connection:
        connection = apsw.Connection(str(self._path or ":memory:"))
        connection.set_busy_handler(_Patience(self._lock_timeout))
        connection.execute(
            "PRAGMA synchronous = FULL; PRAGMA secure_delete = ON; PRAGMA cache_size = -16384;"
            "PRAGMA journal_size_limit = 67108864"
        ).fetchall()
        return connection

    def _claim_file(self, connection: apsw.Connection) -> None:
        """Sets up a new file, and refuses another program's before changing a byte of it."""
        [(application_id, tables)] = connection.execute(
            "SELECT application_id, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id"
        ).fetchall()
        if application_id != _APPLICATION_ID and tables:
            raise self._not_a_store()
        connection.pragma("page_size", PAGE_SIZE)
        patience, attempts = _Patience(self._lock_timeout), 0
        while True:
            try:
                connection.pragma("journal_mode", "wal")
                break
            except apsw.BusyError:  # SQLite does not call the busy handler for this step.
                if not patience(attempts):
                    raise
                attempts += 1
        if application_id != _APPLICATION_ID:
            connection.pragma("application_id", _APPLICATION_ID)

    def _not_a_store(self) -> MemvouchError:
        return InvalidInput(
            "not_a_store", f"{self._path} is not a memvouch database. Choose another folder, or restore a backup."
        )

    def _explain(self, error: apsw.Error) -> MemvouchError:
        match error:
            case apsw.NotADBError():
                return self._not_a_store()
            case apsw.BusyError() | apsw.LockedError():
                return Unavailable("store_busy", "Another process has kept the store locked for too long. Try again.")
            case apsw.FullError():
                return Unavailable("disk_full", "The store's disk is full, so nothing was written. Free some space.")
            case apsw.ReadOnlyError() | apsw.CantOpenError() | apsw.PermissionsError() | apsw.IOError():
                return Unavailable(
                    "storage_failed", f"{self._path} cannot be used ({error}). Check its disk and its permissions."
                )
            case _:
                return IntegrityError(
                    "database_damaged", f"The database is damaged or was altered ({error}). Run `memvouch verify`."
                )


@contextmanager
def _transaction_on(connection: apsw.Connection, begin: str) -> Iterator[None]:
    connection.execute(begin)
    try:
        yield
        connection.execute("COMMIT")
    finally:
        if connection.in_transaction:
            connection.execute("ROLLBACK")


class _Patience:
    """Polls a lock briskly. SQLite's own handler backs off to 100 ms, which lets a busy process starve the others."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._deadline = 0.0

    def __call__(self, earlier_attempts: int) -> bool:
        if earlier_attempts == 0:
            self._deadline = time.monotonic() + self._seconds
        time.sleep(random.uniform(0.0002, 0.003))
        return time.monotonic() < self._deadline
