"""One pool of connections for each PostgreSQL database, shared by all the tenants that a process has open."""

import threading
from collections import Counter

import psycopg
import psycopg_pool

from memvouch.runtime.forking import ForkAware, abandon
from memvouch.storage.database import Row

Pool = psycopg_pool.ConnectionPool[psycopg.Connection[Row]]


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
                options = {"autocommit": True, "client_encoding": "utf8"}
                self._pools[url] = Pool(url, min_size=1, max_size=size, num_workers=2, kwargs=options, open=True)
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
