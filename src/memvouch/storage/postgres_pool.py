"""One pool of connections for each PostgreSQL database, shared by all the tenants that a process has open."""

import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import psycopg
import psycopg_pool

from memvouch.runtime.forking import ForkAware, abandon
from memvouch.storage.database import Row

CONNECT_SECONDS = 10

_PATIENCE_SECONDS = 1.0


def probe(url: str) -> str:
    """The server's version. A pool would keep retrying, and hide the reason; one plain connection gets it at once."""
    with psycopg.connect(url, connect_timeout=CONNECT_SECONDS) as connection:
        return connection.info.parameter_status("server_version") or "unknown"


class Pool:
    def __init__(self, url: str, size: int) -> None:
        self._url = url
        self._lent: set[psycopg.Connection[Row]] = set()
        self._pool = psycopg_pool.ConnectionPool[psycopg.Connection[Row]](
            url,
            min_size=1,
            max_size=size,
            num_workers=2,
            kwargs={"autocommit": True, "client_encoding": "utf8", "connect_timeout": CONNECT_SECONDS},
            # Each caller then starts a new attempt. The default backs off for minutes, long after the server is back.
            reconnect_timeout=_PATIENCE_SECONDS,
            open=True,
        )

    @contextmanager
    def lend(self, seconds: float) -> Iterator[psycopg.Connection[Row]]:
        """Waits that long for a busy pool, but not for a server that is down. Commits or rolls back at the end."""
        deadline = time.monotonic() + seconds
        with ExitStack() as stack:
            while True:
                try:
                    connection = stack.enter_context(self._pool.connection(min(seconds, _PATIENCE_SECONDS)))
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


class _Pools(ForkAware):
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users: Counter[str] = Counter()
        self._pools: dict[str, Pool] = {}
        self.watch_forks()

    def join(self, url: str) -> None:
        with self._lock:
            self._users[url] += 1

    def get(self, url: str, size: int) -> Pool:
        """Whoever asks first sets the size."""
        with self._lock:
            if not self._users[url]:
                raise psycopg_pool.PoolClosed
            if url not in self._pools:
                self._pools[url] = Pool(url, size)
            return self._pools[url]

    def leave(self, url: str) -> None:
        with self._lock:
            self._users[url] -= 1
            unused = None if self._users[url] else self._pools.pop(url, None)
        if unused is not None:
            unused.close()

    def after_fork_in_child(self) -> None:
        abandon(self._pools)
        self._lock, self._pools = threading.Lock(), {}


pools = _Pools()
