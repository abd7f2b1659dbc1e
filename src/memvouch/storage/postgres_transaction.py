"""One transaction on PostgreSQL, in as few round trips as its queries allow.

A statement whose answer nobody needs waits for the next query, and goes with it. So a write takes three round trips:

    BEGIN; SET ...; lock the head        INSERT ...; save the head        COMMIT

A write's COMMIT always goes alone, so that a connection which is lost any sooner is known to have stored nothing.
"""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, ExitStack

import psycopg

from memvouch.storage.database import Row, StaleRead
from memvouch.storage.postgres_connection import PostgresConnection, Statement

Begin = Callable[[PostgresConnection], list[Statement]]  # Returns the statements that begin a transaction.

_MOST_AT_ONCE = 1024  # libpq holds a copy of each statement, and two kilobytes for each answer.


class Transaction:
    """Borrows a connection when it first needs one, and leaves it on the stack `lent`."""

    def __init__(
        self,
        lend: Callable[[], AbstractContextManager[PostgresConnection]],
        lent: ExitStack,
        begin: Begin,
        retries: int,
    ) -> None:
        self.is_released = False  # See `Session.release_snapshot`.
        self.asked_ahead: list[tuple[Statement, list[Row]]] = []  # The latest of `ask_with_next`, with their rows.
        self._lend, self._lent, self._begin, self._retries = lend, lent, begin, retries
        self._connection: PostgresConnection | None = None
        self._has_ended = False
        self._queued: list[Statement] = []
        self._ahead: list[Statement] = []
        self._first: tuple[Statement, list[Row]] | None = None

    @property
    def is_cut_off(self) -> bool:
        """Whether it began, and has lost its connection since."""
        return self._connection is not None and self._connection.closed

    def queue(self, statements: Iterable[Statement]) -> None:
        """Runs the statements before the next query, or at `flush`."""
        for statement in statements:
            self._queued.append(statement)
            if len(self._queued) == _MOST_AT_ONCE:
                self.flush()

    def flush(self) -> None:
        if self._queued:
            self._send([])

    def ask_with_next(self, query: Statement) -> None:
        """Runs a query just after the next one, and leaves its rows in `asked_ahead`."""
        self._ahead.append(query)

    def ask(self, query: Statement) -> list[Row]:
        """Returns the query's rows."""
        ahead, self._ahead = self._ahead, []
        send = self._send_and_end if self.is_released else self._send
        rows, *rows_ahead = send([query, *ahead])
        if ahead:
            self.asked_ahead = list(zip(ahead, rows_ahead, strict=True))
        self._first = self._first or (query, rows)
        return rows

    def begun(self) -> PostgresConnection:
        """Returns the connection, inside the transaction and with nothing queued, for what `ask` cannot do."""
        if self._has_ended:
            raise StaleRead
        if self._queued or self._connection is None:
            self._send([])
        assert self._connection is not None
        return self._connection

    def _send_and_end(self, queries: list[Statement]) -> list[list[Row]]:
        commit = ("COMMIT", ())
        if not self._has_ended:
            self._has_ended = True
            return self._send([*queries, commit])[:-1]
        assert self._connection is not None
        assert self._first is not None
        first, expected = self._first
        self._queued += self._begin(self._connection)
        answer, *answers, _ = self._send([first, *queries, commit])
        if answer != expected:
            raise StaleRead
        return answers

    def _send(self, queries: list[Statement]) -> list[list[Row]]:
        """Runs what is queued and then the queries, and returns the rows of the queries."""
        statements, self._queued = [*self._queued, *queries], []
        answers = self._connection.exchange(statements) if self._connection else self._start(statements)
        return answers[len(answers) - len(queries) :]

    def _start(self, statements: list[Statement]) -> list[list[Row]]:
        # After a restart of the server, every pooled connection is dead, and only using it tells.
        while True:
            connection = self._lent.enter_context(self._lend())
            try:
                answers = connection.exchange([*self._begin(connection), *statements])
            except psycopg.OperationalError:
                if not (connection.closed and self._retries):
                    raise
                self._retries -= 1
                self._lent.close()
            else:
                self._connection = connection
                return answers
