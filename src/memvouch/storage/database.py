"""The seam between the engine and a database.

Statements are written once, for both databases: `?` is a parameter, `IN (?*)` takes a list, and `:tenant` is the
session's tenant. A statement that leaves a table unscoped is refused, so none can cross tenants by mistake.
"""

import copy
import itertools
import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any, ClassVar, Self

from memvouch.types.errors import IntegrityError, MemvouchError, Unavailable

Row = tuple[Any, ...]

PAGE_SIZE = 8192  # SQLite's. Vector rows take 1 to 2 KB, and would leave a quarter of each 4 KB page empty.
# For rows that come and go: it pushes what follows into overflow pages, which are never copied, and zeroed when freed.
PADDING = bytes(PAGE_SIZE)

_PLACEHOLDER = re.compile(r":tenant\b|IN \(\?\*\)|\?")
_TABLE = re.compile(r"\b(?:FROM|JOIN|INTO|UPDATE) mv_")
_SCOPE = re.compile(r"tenant = (?::tenant|\w+\.tenant)\b|VALUES \(:tenant\b")


class RolledBack(Unavailable):
    """A passing fault ended a transaction before its commit was asked for, so trying again cannot store it twice."""


class StaleRead(Exception):
    """A read took a shortcut that did not hold. Whoever chose the shortcut runs the read again without it."""


class Session(ABC):
    """One transaction of one tenant. Get one from `Database.read` or `Database.write`."""

    PARAMETER: ClassVar[str]  # Each takes the parameter's number.
    IN_LIST: ClassVar[str]
    LOCKS_ROWS: ClassVar[bool]
    COLUMN_TYPES: ClassVar[dict[str, str]]  # The words that migrations put in braces.

    def __init__(self, tenant: str) -> None:
        self.tenant = tenant
        self._queued: defaultdict[str, list[Row]] = defaultdict(list)
        self.has_written = False

    def rows(self, sql: str, *parameters: Any) -> list[Row]:
        """Runs a query, after any queued inserts, and returns all its rows."""
        self._hand_over()
        return self._execute(self._translate(sql), (self.tenant, *parameters))

    def row(self, sql: str, *parameters: Any) -> Row | None:
        """Returns a query's first row, or None if it has none."""
        rows = self.rows(sql, *parameters)
        return rows[0] if rows else None

    def column(self, sql: str, *parameters: Any) -> list[Any]:
        """Returns the first value of each of a query's rows."""
        return [row[0] for row in self.rows(sql, *parameters)]

    def stream(self, sql: str, *parameters: Any) -> Iterator[Row]:
        """Yields more rows than fit in memory. Use the session for nothing else until they have all been read."""
        self.flush()
        return self._stream(self._translate(sql), (self.tenant, *parameters))

    def read_ahead(self, sql: str, keys: list[int]) -> None:
        """Hints that the rows with these keys may be wanted. A server then sends them with the next query's.

        The query takes the keys as its one parameter, and has each row's key as its first column.
        """
        return

    def rows_read_ahead(self, sql: str, keys: list[int]) -> list[Row] | None:
        """Returns the rows with these keys if all have been read ahead, and nothing has been written. Else None."""
        return None

    def release_snapshot(self) -> None:
        """Hints that the next query is this read's last, so that the same round trip can end the transaction.

        If more queries follow, the session's first query is asked again with each, in the same snapshot. They raise
        `StaleRead` if its answer has changed. So the first query must be one whose answer any write changes.
        """
        return

    def locked_row(self, table: str, columns: str, condition: str, *parameters: Any) -> Row | None:
        """Reads a row and keeps other writers from it until the transaction ends.

        The lock is an UPDATE that changes nothing, because a shard move on Citus does not wait for SELECT FOR UPDATE.
        """
        if not self.LOCKS_ROWS:
            return self.row(f"SELECT {columns} FROM {table} WHERE {condition}", *parameters)
        first = columns.partition(",")[0]
        return self.row(f"UPDATE {table} SET {first} = {first} WHERE {condition} RETURNING {columns}", *parameters)

    def run(self, sql: str, *parameters: Any) -> None:
        """Runs a statement that writes, and notes that the transaction has written."""
        self.has_written = True
        self.rows(sql, *parameters)

    def insert(self, sql: str, *parameters: Any) -> None:
        """Queues an INSERT. Queued rows are sent in batches, before the next statement of any other sort."""
        self.has_written = True
        self._queued[sql].append((self.tenant, *parameters))

    def amend_last(self, sql: str, *last_parameters: Any) -> bool:
        """Replaces the last values of the last row that is queued for this INSERT. Returns False if none is queued."""
        if rows := self._queued.get(sql):
            rows[-1] = rows[-1][: -len(last_parameters)] + last_parameters
        return bool(rows)

    def flush(self) -> None:
        """Sends the queued inserts."""
        self._hand_over()

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """Undoes the block if it raises a `MemvouchError`. Any other error must end the whole transaction."""
        self._hand_over()
        self._execute_many("SAVEPOINT job", [()])
        try:
            yield
            self._hand_over()
        except MemvouchError:
            self._queued.clear()
            self._execute_many("ROLLBACK TO SAVEPOINT job", [()])
            raise
        self._execute_many("RELEASE SAVEPOINT job", [()])

    def of_tenant(self, tenant: str) -> Self:
        """Returns a session for another tenant, in the same transaction."""
        session = copy.copy(self)
        session.tenant = tenant
        return session

    def unscoped(self, sql: str, *parameters: Any) -> list[Row]:
        """Runs a statement that belongs to no tenant, such as one on the schema. It does not send queued inserts."""
        numbers = itertools.count(1)
        return self._execute(re.sub(r"\?", lambda _: self.PARAMETER.format(next(numbers)), sql), parameters)

    @abstractmethod
    def shred(self, table: str, columns: Sequence[str], condition: str, *parameters: Any) -> None:
        """Destroys sealed values. What is left of their rows, if anything, is zeros: see `is_shredded`."""

    @abstractmethod
    def note_moved_rows(self) -> None:
        """Tells the next `purge` that sealed rows were deleted or resized in some other way than by `shred`."""

    @abstractmethod
    def has_table(self, name: str) -> bool: ...

    @abstractmethod
    def require_sound_file(self) -> None:
        """Raises `IntegrityError` unless the database's pages and indexes agree, as far as a client can tell."""

    def definitions(self) -> set[Row]:
        """Returns the definitions of the tables and indexes, where damage to a file could turn them into others."""
        return set()

    @abstractmethod
    def lock_schema(self) -> None:
        """Keeps others from creating or migrating the store, or adding a tenant, until the transaction ends."""

    @abstractmethod
    def _execute(self, sql: str, parameters: Row) -> list[Row]: ...

    @abstractmethod
    def _stream(self, sql: str, parameters: Row) -> Iterator[Row]: ...

    @abstractmethod
    def _execute_many(self, sql: str, rows: list[Row]) -> None:
        """Runs a statement once for each row of parameters: now, or else before any later statement."""

    def _hand_over(self) -> None:
        while self._queued:
            sql, rows = self._queued.popitem()
            self._execute_many(self._translate(sql), rows)

    @classmethod
    @cache
    def _translate(cls, sql: str) -> str:
        """Returns the statement in the database's own dialect, with the tenant as its first parameter."""
        if len(_SCOPE.findall(sql)) < max(1, len(_TABLE.findall(sql))):
            raise AssertionError(f"This statement does not hold each of its tables to the tenant: {sql}")
        numbers = itertools.count(2)

        def numbered(match: re.Match[str]) -> str:
            if match[0] == ":tenant":
                return cls.PARAMETER.format(1)
            return (cls.PARAMETER if match[0] == "?" else cls.IN_LIST).format(next(numbers))

        return _PLACEHOLDER.sub(numbered, sql)


class Database(ABC):
    """A database, which threads may share. Never open one transaction inside another.

    The driver's errors never escape. They become `Unavailable` or, for a damaged database, `IntegrityError`.
    """

    kind: ClassVar[str]
    version: str

    @abstractmethod
    def read(self, tenant: str) -> AbstractContextManager[Session]:
        """Opens a snapshot, which is unaffected by writes that commit while it lasts."""

    @abstractmethod
    def write(self, tenant: str) -> AbstractContextManager[Session]:
        """Opens a transaction that is on disk when the block ends, and undone if it raises."""

    @abstractmethod
    def claim(self, tenant: str, job: str) -> AbstractContextManager[None]:
        """Locks a job against other threads and processes. The lock ends with the block, or with its process.

        Raises `Unavailable` (`job_claimed`) if another holds it for longer than the lock timeout.
        """

    @abstractmethod
    def purge(self) -> bool:
        """Tries to drive shredded bytes out of the database's files, and returns whether they are certainly gone."""

    @abstractmethod
    def compact(self) -> None:
        """Gives back the room that shredded rows take, if there is enough of it to be worth the work."""

    @abstractmethod
    def close(self) -> None: ...


def is_shredded(value: bytes | None) -> bool:
    """Returns whether a sealed value is absent, or is the zeros that `Session.shred` left in its place."""
    return value is None or not value.strip(b"\0")


def busy_error() -> Unavailable:
    return Unavailable("store_busy", "Another process has kept the store locked for too long. Try again.")


def claimed_error(job: str) -> Unavailable:
    return Unavailable("job_claimed", f"Another worker is busy with {job}. Leave it to that one, or try again.")


def damaged_error(cause: object) -> IntegrityError:
    return IntegrityError("database_damaged", f"The database is damaged or was altered ({cause}). Restore a backup.")


def closed_error() -> Unavailable:
    return Unavailable("store_closed", "This store is closed. Open it again with memvouch.open.")
