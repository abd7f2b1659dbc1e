"""A connection to PostgreSQL that runs many statements in one round trip."""

import itertools
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import psycopg
from psycopg import abc, generators, pq
from psycopg.adapt import PyFormat, Transformer

from memvouch.storage.database import Row

Statement = tuple[str, Row]  # One SQL statement and its parameters.

_Signature = tuple[bytes, tuple[int, ...]]  # A statement and the types of its parameters.


class _Bound(NamedTuple):
    signature: _Signature
    values: Sequence[Any]
    formats: Sequence[int] | None


class PostgresConnection(psycopg.Connection[Row]):
    """A connection that knows whether a pooler is at its other end."""

    is_behind_pooler = False  # Then each transaction may run in another session, which other clients use too.

    def exchange(self, statements: Sequence[Statement]) -> list[list[Row]]:
        """Runs the statements in one round trip, and returns the rows of each. The first to fail stops the others.

        This drives libpq's pipeline itself. That of psycopg sends a packet for each statement, and ends with a Flush
        after the Sync, for which a pooler would take a server connection and keep it.
        """
        bound = list(itertools.starmap(self._bind, statements))
        try:
            self.pgconn.enter_pipeline_mode()
            results = self.wait(self._send_and_receive(bound))
            self.pgconn.exit_pipeline_mode()
        except BaseException:
            self.close()  # Its next user would get the answers that are still due.
            raise
        for result in results:
            if result.status == pq.ExecStatus.FATAL_ERROR:
                raise psycopg.errors.error_from_result(result)
        return list(map(self._rows, results))

    @cached_property
    def _transformer(self) -> abc.Transformer:
        return Transformer(self)

    @cached_property
    def _prepared_names(self) -> dict[_Signature, bytes]:
        return {}

    @cached_property
    def _new_names(self) -> Iterator[bytes]:
        return (b"mv_%d" % number for number in itertools.count())

    def _bind(self, sql: str, parameters: Row) -> _Bound:
        transformer = self._transformer
        values = transformer.dump_sequence(parameters, [PyFormat.AUTO] * len(parameters))
        return _Bound((sql.encode(), transformer.types or ()), values, transformer.formats)

    def _send_and_receive(self, statements: list[_Bound]) -> abc.PQGen[list[pq.abc.PGresult]]:
        """Returns a result for each statement, and for each that failed to be prepared."""
        pgconn, binary = self.pgconn, pq.Format.BINARY
        new: dict[_Signature, bytes] = {}
        due: list[_Signature | None] = []  # For each answer, the statement that it prepares, if it prepares one.
        for signature, values, formats in statements:
            sql, types = signature
            if self.is_behind_pooler or not values:
                pgconn.send_query_params(sql, values, types, formats, binary)
            else:
                if (name := self._prepared_names.get(signature) or new.get(signature)) is None:
                    name = new[signature] = next(self._new_names)
                    pgconn.send_prepare(name, sql, types)
                    due.append(signature)
                pgconn.send_query_prepared(name, values, formats, binary)
            due.append(None)
        pgconn.pipeline_sync()
        yield from generators.send(pgconn)

        results = []
        for prepares in [*due, None]:
            answer = yield from generators.fetch_many(pgconn)
            if not answer or self.closed:
                raise psycopg.OperationalError("the connection was lost")
            if prepares and answer[0].status == pq.ExecStatus.COMMAND_OK:
                self._prepared_names[prepares] = new[prepares]
            else:
                results.append(answer[0])
        return results[:-1]  # The last answers the Sync.

    def _rows(self, result: pq.abc.PGresult) -> list[Row]:
        if not result.ntuples:
            return []
        self._transformer.set_pgresult(result)
        rows = self._transformer.load_rows(0, result.ntuples, tuple)
        self._transformer.set_pgresult(None)  # Or an idle connection would hold its last answer.
        return rows
