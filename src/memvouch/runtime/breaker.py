"""A circuit breaker that is told how each attempt went, and so holds no lock while the guarded work runs."""

import threading
import time


class Breaker:
    """Opens after `failures` in a row. After `reset_seconds`, the next result closes it or opens it again."""

    def __init__(self, failures: int, reset_seconds: float) -> None:
        self._limit = failures
        self._reset_seconds = reset_seconds
        self._failures = 0
        self._open_until = float("-inf")
        self._lock = threading.Lock()

    @property
    def is_open(self) -> bool:
        return time.monotonic() < self._open_until

    def record(self, *, healthy: bool) -> None:
        with self._lock:
            if self.is_open:  # A straggler from before it opened.
                return
            self._failures = 0 if healthy else self._failures + 1
            if self._failures >= self._limit:
                self._open_until = time.monotonic() + self._reset_seconds
