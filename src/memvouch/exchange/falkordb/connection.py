"""Connects to a graph, and makes sure that it is this store's to change."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from memvouch.types.errors import Conflict, Denied, InvalidInput, Unavailable, missing_extra

_CONNECT_SECONDS, _ANSWER_SECONDS = 10, 300
_INDEXES = (
    "CREATE INDEX FOR (f:Frame) ON (f.citizen_id, f.timestamp_ms, f.actor_key, f.frame_id)",
    "CREATE INDEX FOR ()-[s:SELECTED]->() ON (s.rank)",
    "CREATE INDEX FOR (e:SubEntity) ON (e.key)",
    "CREATE INDEX FOR (s:Stimulus) ON (s.channel, s.key)",
    "CREATE INDEX FOR (o:Outcome) ON (o.outcome_type, o.actor_key, o.key)",
)


class Graph:
    """Runs queries on one graph. Every query is a constant, and every value a parameter."""

    def __init__(self, graph: Any) -> None:
        self._graph = graph

    def run(self, query: str, **parameters: object) -> None:
        self._graph.query(query, storable(parameters))

    def value(self, query: str, **parameters: object) -> Any:
        """Returns a query's one value. Queries collect their rows into a list, since a server may cap rows unasked."""
        return self._graph.query(query, storable(parameters)).result_set[0][0]

    def claim(self, store_id: str, tenant: str) -> None:
        """Marks an empty graph as this store's, and raises if it is another's.

        An export deletes whatever its store does not hold, so it must never run on somebody else's data.
        """
        from redis import ResponseError

        if self.value("MATCH (n) RETURN count(n)") == 0:
            self.run("MERGE (:Export {store_id: $store, tenant: $tenant})", store=store_id, tenant=tenant)
        if self.value("MATCH (x:Export) RETURN collect([x.store_id, x.tenant])") != [[store_id, tenant]]:
            raise Conflict(
                "graph_in_use", "That graph holds data that this store and tenant did not export. Name another graph."
            )
        for index in _INDEXES:
            try:
                self.run(index)
            except ResponseError as error:
                if "already indexed" not in str(error):
                    raise


def storable(value: Any) -> Any:
    """Returns a value as FalkorDB can store it: with no null property, and with a symbol for NUL, which ends a text."""
    if isinstance(value, str):
        return value.replace("\0", "\N{SYMBOL FOR NULL}")
    if isinstance(value, dict):
        return {name: storable(item) for name, item in value.items() if item is not None}
    return [storable(item) for item in value] if isinstance(value, list) else value


@contextmanager
def open_graph(url: str, name: str) -> Iterator[Graph]:
    """Connects to a graph. No error quotes the client's message, which could hold a password or a stored name."""
    try:
        import falkordb
        import redis
    except ImportError:
        raise missing_extra("This export", "falkordb") from None
    try:
        try:
            client = falkordb.FalkorDB.from_url(
                url, socket_connect_timeout=_CONNECT_SECONDS, socket_timeout=_ANSWER_SECONDS
            )
        except (ValueError, TypeError):
            raise InvalidInput("invalid_url", "The FalkorDB URL cannot be read. Write falkor://host:6379.") from None
        with closing(client):
            yield Graph(client.select_graph(name))
    except redis.AuthenticationError:
        raise Denied("falkordb_denied", "FalkorDB refused this user. Check the name and password in the URL.") from None
    except redis.exceptions.NoPermissionError:
        raise Denied(
            "falkordb_denied", "This FalkorDB user lacks a right. Grant it INFO, and GRAPH.QUERY on the graph's key."
        ) from None
    except redis.ResponseError as error:
        if str(error).lower().startswith("unknown command"):
            raise InvalidInput(
                "not_falkordb", "That server is Redis without FalkorDB's module. Check the URL."
            ) from None
        raise Unavailable(
            "falkordb_failed", "FalkorDB refused a query. Check its log, memory and time limits, and export again."
        ) from None
    except redis.RedisError:
        raise Unavailable(
            "falkordb_unreachable", "FalkorDB does not answer. Check the URL and the server, and export again."
        ) from None
