"""PostgreSQL, for many processes and machines. It needs no extension."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from typing import Any, ClassVar

import psycopg
import psycopg_pool
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict

from memvouch.storage.database import (
    Database,
    RolledBack,
    Row,
    Session,
    busy_error,
    claimed_error,
    closed_error,
    damaged_error,
)
from memvouch.storage.postgres_connection import PostgresConnection, Statement
from memvouch.storage.postgres_pool import connect, pools, probe
from memvouch.storage.postgres_transaction import Begin, Transaction
from memvouch.types.errors import InvalidInput, MemvouchError, Unavailable

_SCHEMA_LOCK = 0x6D766368
_ROWS_PER_FETCH = 64
# A pooler hides a vanished client from the server's keepalives, so there a silent transaction is ended instead.
_MAX_PAUSE_SECONDS = 300.0

_ADDRESS = {"host": "PGHOST", "hostaddr": "PGHOSTADDR", "port": "PGPORT", "service": "PGSERVICE"}


class PostgresSession(Session):
    PARAMETER = "${}"
    IN_LIST = "= ANY(${})"
    LOCKS_ROWS = True
    COLUMN_TYPES: ClassVar = {"bytes": "BYTEA", "int": "BIGINT", "clustered": "", "heap": ""}

    def __init__(self, transaction: Transaction, tenant: str) -> None:
        super().__init__(tenant)
        self._transaction = transaction

    def flush(self) -> None:
        super().flush()
        self._transaction.flush()

    def read_ahead(self, sql: str, keys: list[int]) -> None:
        self._transaction.ask_with_next((self._translate(sql), (self.tenant, keys)))

    def rows_read_ahead(self, sql: str, keys: list[int]) -> list[Row] | None:
        for (asked, (tenant, _)), rows in () if self.has_written else self._transaction.asked_ahead:
            by_key = {row[0]: row for row in rows}
            if (asked, tenant) == (self._translate(sql), self.tenant) and by_key.keys() >= {*keys}:
                return [by_key[key] for key in keys]
        return None

    def release_snapshot(self) -> None:
        self._transaction.is_released = True

    def shred(self, table: str, columns: Sequence[str], condition: str, *parameters: Any) -> None:
        self.run(f"DELETE FROM {table} WHERE {condition}", *parameters)

    def note_moved_rows(self) -> None:
        pass  # `purge` promises nothing here, so there is nothing to keep track of.

    def has_table(self, name: str) -> bool:
        # Unlike to_regclass, a query on the catalogue sees a table that was created while we waited for the lock.
        query = "SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = ?"
        return bool(self.unscoped(query, name))

    def require_sound_file(self) -> None:
        pass  # The server's own checksums and amcheck are for that.

    def lock_schema(self) -> None:
        self.unscoped("SELECT pg_advisory_xact_lock(?)", _SCHEMA_LOCK)

    def _execute(self, sql: str, parameters: Row) -> list[Row]:
        if parameters:
            return self._transaction.ask((sql, parameters))
        cursor = self._transaction.begun().execute(sql)  # It may be a whole script, which a pipeline does not take.
        return cursor.fetchall() if cursor.rownumber is not None else []

    def _stream(self, sql: str, parameters: Row) -> Iterator[Row]:
        with psycopg.RawServerCursor(self._transaction.begun(), "mv_stream") as cursor:
            cursor.itersize = _ROWS_PER_FETCH
            yield from cursor.execute(sql, parameters, binary=True)

    def _execute_many(self, sql: str, rows: list[Row]) -> None:
        self._transaction.queue((sql, row) for row in rows)


class PostgresDatabase(Database):
    kind = "postgresql"

    def __init__(self, url: str, lock_timeout: float, connections: int) -> None:
        with _translating_errors():
            self.version = probe(url)
        self._url = url
        self._lock_timeout = lock_timeout
        self._connections = connections
        self._closed = False
        pools.join(url)

    def read(self, tenant: str) -> AbstractContextManager[Session]:
        return self._transaction(tenant, self._begin_read)

    def write(self, tenant: str) -> AbstractContextManager[Session]:
        return self._transaction(tenant, self._begin_write)

    @contextmanager
    def claim(self, tenant: str, job: str) -> Iterator[None]:
        # Not from the pool, where jobs that hold a claim could starve each other of the connections that they need.
        with _translating_errors(), connect(self._url) as connection:
            connection.exchange(self._begin_write(connection))
            if not connection.is_behind_pooler:
                connection.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
            try:
                lock = "SELECT pg_advisory_xact_lock(hashtextextended(current_schema() || %s, 0))"
                connection.execute(lock, [f"/{job}/{tenant}"])
            except errors.LockNotAvailable:
                raise claimed_error(job) from None
            with _heartbeat(connection) if connection.is_behind_pooler else nullcontext():
                yield

    def purge(self) -> bool:
        return False  # Dead tuples, the log, replicas and backups all outlive a DELETE, and a client cannot see them.

    def compact(self) -> None:
        pass  # Autovacuum does it.

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            pools.leave(self._url)

    @staticmethod
    def _begin_read(connection: PostgresConnection) -> list[Statement]:
        return [("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", ())]

    def _begin_write(self, connection: PostgresConnection) -> list[Statement]:
        # They must stay apart. For each SET, Citus sends its workers the whole string that held it.
        statements = [
            "BEGIN ISOLATION LEVEL READ COMMITTED",
            f"SET LOCAL lock_timeout = {_milliseconds(self._lock_timeout)}",
            "SET LOCAL synchronous_commit = on",
        ]
        if connection.is_behind_pooler:
            statements.append(f"SET LOCAL idle_in_transaction_session_timeout = {_milliseconds(_MAX_PAUSE_SECONDS)}")
        return [(sql, ()) for sql in statements]

    @contextmanager
    def _transaction(self, tenant: str, begin: Begin) -> Iterator[Session]:
        if self._closed:
            raise closed_error()

        def lend() -> AbstractContextManager[PostgresConnection]:
            return pools.get(self._url, self._connections).lend(tenant, self._lock_timeout)

        # The pool commits as it takes the connection back.
        with _translating_errors(), ExitStack() as lent:
            transaction = Transaction(lend, lent, begin, retries=self._connections)
            session = PostgresSession(transaction, tenant)
            with _before_commit(transaction):
                yield session
                session.flush()


def _milliseconds(seconds: float) -> int:
    return max(1, int(seconds * 1000))  # Zero would mean no limit.


@contextmanager
def _heartbeat(connection: PostgresConnection) -> Iterator[None]:
    """Keeps an otherwise silent transaction from being ended, by the server or by the pooler."""
    done = threading.Event()

    def beat() -> None:
        with suppress(psycopg.Error):  # The connection's owner meets it too, on committing.
            while not done.wait(_MAX_PAUSE_SECONDS / 30):
                connection.execute("SELECT 1")

    thread = threading.Thread(target=beat, name="memvouch-claim", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


@contextmanager
def _before_commit(transaction: Transaction) -> Iterator[None]:
    """Turns passing faults into `RolledBack`. Once COMMIT is sent, a lost connection does not tell what was stored."""
    try:
        yield
    except psycopg.OperationalError as error:
        if transaction.is_cut_off or isinstance(error, errors.DeadlockDetected | errors.SerializationFailure):
            raise RolledBack(*_translated(error).args) from None
        raise


@contextmanager
def _translating_errors() -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        raise _translated(error) from None  # The original can quote the URL, and with it a password.


def _translated(error: psycopg.Error) -> MemvouchError:
    cause = error.diag.message_primary or str(error).partition("\n")[0]
    match error:
        case psycopg_pool.PoolClosed():
            return closed_error()
        case psycopg_pool.PoolTimeout():
            return Unavailable("store_busy", "No connection came free in time. Try again, or raise load.connections.")
        case errors.LockNotAvailable():
            return busy_error()
        case errors.DiskFull():
            return Unavailable("disk_full", "PostgreSQL's disk is full, so nothing was written. Free some space.")
        case psycopg.ProgrammingError() if error.sqlstate is None:
            return InvalidInput("invalid_location", "The URL cannot be read. Write postgresql://user@host:5432/name.")
        case errors.UndefinedTable() | errors.UndefinedColumn() | psycopg.IntegrityError():
            return damaged_error(cause)
        case errors.DataCorrupted() | errors.IndexCorrupted() | errors.UndefinedFile():
            return damaged_error(cause)
        case _:
            return Unavailable(
                "storage_failed",
                f"PostgreSQL cannot be used ({cause}). Check the server, the URL and the role's rights.",
            )


def place_names(url: str, session: Session) -> tuple[str, ...]:
    """Returns three names for a schema, however it is reached. Each outlasts a different change.

    1. The address, role and search path stay the same over a failover or an upgrade of the server.
    2. The server, role and search path stay the same behind a pooler, even once the path leads to another schema.
    3. The server and schema stay the same for another role or search path.
    """
    given = conninfo_to_dict(url)
    parts = {part: given.get(part) or os.environ.get(variable) for part, variable in _ADDRESS.items()}
    address = " ".join(f"{part}={value}" for part, value in parts.items() if value)
    [(database, role, search_path, schema, may_ask)] = session.unscoped(
        "SELECT current_database(), current_user, current_setting('search_path'), current_schema(), "
        "has_function_privilege('pg_control_system()', 'EXECUTE') "
        "AND has_function_privilege('pg_control_checkpoint()', 'EXECUTE')"
    )
    server = address
    if may_ask:  # A server that is made from another's backup keeps its id, but starts a new timeline.
        [(system, timeline)] = session.unscoped(
            "SELECT system_identifier, timeline_id FROM pg_control_system(), pg_control_checkpoint()"
        )
        server = f"system={system} timeline={timeline}"
    route = f"dbname={database} user={role} search_path={search_path}"
    return f"{address} {route}", f"{server} {route}", f"{server} dbname={database} schema={schema}"
