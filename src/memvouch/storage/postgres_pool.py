"""One pool of connections for each PostgreSQL database, shared by all the tenants that a process has open."""

import os
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from weakref import WeakSet

import psycopg
import psycopg_pool

from memvouch._util.forking import ForkAware, abandon
from memvouch.storage.postgres_connection import PostgresConnection

SILENCE_SECONDS = 60  # After this, each end takes the other's machine for lost. The default is over two hours.

_CONNECT_SECONDS = 10
_ATTEMPT_SECONDS = 1.0
_KEEPALIVES = ("keepalives_idle", "keepalives_interval", "keepalives_count", "tcp_user_timeout")


_connections: WeakSet[PostgresConnection] = WeakSet()


def connect(url: str) -> PostgresConnection:
    """Opens a connection outside the pool."""
    connection = PostgresConnection.connect(url, **_options(url))
    _set_up_session(connection)
    return connection


def probe(url: str) -> str:
    """Returns the server's version, or raises at once why it is out of reach. A pool would retry and hide that."""
    with psycopg.connect(url, **_options(url)) as connection:
        return connection.info.parameter_status("server_version") or "unknown"


class _SharedPool:
    """A pool of connections of which no one tenant can take all."""

    def __init__(self, url: str, size: int) -> None:
        self._url = url
        self._lent: set[PostgresConnection] = set()
        self._share = max(1, size * 3 // 4)  # The most that one tenant may hold, so that the others need not wait.
        self._held: Counter[str] = Counter()
        self._returned = threading.Condition()
        self._pool = psycopg_pool.ConnectionPool[PostgresConnection](
            url,
            connection_class=PostgresConnection,
            min_size=1,
            max_size=size,
            num_workers=2,
            kwargs=_options(url),
            configure=_set_up_session,
            # Each caller then starts a new attempt. The default backs off for minutes, long after the server is back.
            reconnect_timeout=_ATTEMPT_SECONDS,
            open=True,
        )

    @contextmanager
    def lend(self, tenant: str, seconds: float) -> Iterator[PostgresConnection]:
        """Lends a connection, and commits or rolls back at the end. It waits for a busy pool, but not a dead server."""
        deadline = time.monotonic() + seconds
        with self._within_share(tenant, seconds), ExitStack() as stack:
            while True:
                try:
                    connection = stack.enter_context(self._pool.connection(min(seconds, _ATTEMPT_SECONDS)))
                    break
                except psycopg_pool.PoolTimeout:
                    if not self._lent:
                        probe(self._url)
                    if time.monotonic() >= deadline:
                        raise
            self._lent.add(connection)
            stack.callback(self._lent.discard, connection)
            yield connection

    def close(self) -> None:
        self._pool.close()

    @contextmanager
    def _within_share(self, tenant: str, seconds: float) -> Iterator[None]:
        with self._returned:
            if not self._returned.wait_for(lambda: self._held[tenant] < self._share, seconds):
                raise psycopg_pool.PoolTimeout
            self._held[tenant] += 1
        try:
            yield
        finally:
            with self._returned:
                self._held -= Counter([tenant])  # Which also drops a tenant that holds none.
                self._returned.notify_all()


class _Pools(ForkAware):
    """This process's pools, by URL. Each is opened on first use, and closed when its last user leaves."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users: Counter[str] = Counter()
        self._pools: dict[str, _SharedPool] = {}
        self.watch_forks()

    def join(self, url: str) -> None:
        with self._lock:
            self._users[url] += 1

    def get(self, url: str, size: int) -> _SharedPool:
        """Returns the pool for a URL that was joined. Whoever asks first sets its size."""
        with self._lock:
            if not self._users[url]:
                raise psycopg_pool.PoolClosed
            if url not in self._pools:
                self._pools[url] = _SharedPool(url, size)
            return self._pools[url]

    def leave(self, url: str) -> None:
        with self._lock:
            self._users[url] -= 1
            unused = None if self._users[url] else self._pools.pop(url, None)
        if unused is not None:
            unused.close()

    def after_fork_in_child(self) -> None:
        abandon(self._pools)
        # While the child has a socket open, the server would keep the locks of a parent that was killed.
        for connection in _connections:
            if not connection.closed:
                with Path(os.devnull).open("rb") as nothing:
                    os.dup2(nothing.fileno(), connection.fileno(), inheritable=False)
        _connections.clear()
        self._lock, self._pools = threading.Lock(), {}


def _options(url: str) -> dict[str, Any]:
    """Returns the arguments for connecting. Timeouts in the URL override these defaults.

    Only `exchange` prepares statements. If psycopg did too, it would deallocate all of them at each rollback.
    """
    timeouts = {
        "connect_timeout": _CONNECT_SECONDS,
        "keepalives_idle": SILENCE_SECONDS // 2,
        "keepalives_interval": max(1, SILENCE_SECONDS // 6),
        "keepalives_count": 3,
        "tcp_user_timeout": SILENCE_SECONDS * 1000,
    }
    given = psycopg.conninfo.conninfo_to_dict(url)
    return {**timeouts, **given, "autocommit": True, "client_encoding": "utf8", "prepare_threshold": None}


def _set_up_session(connection: PostgresConnection) -> None:
    """Leaves settings and prepared statements in the server's session only if it is this connection's own.

    A pooler answers the login itself, with a process id of its own making, which differs from the server's.
    """
    _connections.add(connection)
    [(process_id,)] = connection.execute("SELECT pg_backend_pid()").fetchall()
    connection.is_behind_pooler = process_id != connection.info.backend_pid
    if not connection.is_behind_pooler:
        _watch_client(connection)


def _watch_client(connection: PostgresConnection) -> None:
    """Sets the server's keepalives too, or a machine that lost power would go on holding a tenant's lock or claim."""
    given = connection.info.get_parameters()
    settings = {f"tcp_{name.removeprefix('tcp_')}": given[name] for name in _KEEPALIVES if name in given}
    calls = ", ".join(["set_config(%s, %s, false)"] * len(settings))
    connection.execute(f"SELECT {calls}", [part for setting in settings.items() for part in setting])


pools = _Pools()
