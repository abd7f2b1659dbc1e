"""A circuit breaker that does not hold its lock while the guarded work runs."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pybreaker


class Breaker:
    """Opens after `failures` in a row. After `reset_seconds`, the next result closes it or opens it again."""

    def __init__(self, failures: int, reset_seconds: float) -> None:
        self._open_for = timedelta(seconds=reset_seconds)
        self._state = pybreaker.CircuitMemoryStorage(pybreaker.STATE_CLOSED)
        self._breaker = pybreaker.CircuitBreaker(failures, reset_seconds, state_storage=self._state)

    @property
    def is_open(self) -> bool:
        opened_at = self._state.opened_at
        was_tripped = self._state.state == pybreaker.STATE_OPEN
        return was_tripped and opened_at is not None and datetime.now(UTC) < opened_at + self._open_for

    def record(self, *, healthy: bool) -> None:
        # pybreaker locks while it calls, so it is given a verdict to replay and never the work itself.
        def replay() -> None:
            if not healthy:
                raise _UnhealthyError

        with suppress(_UnhealthyError, pybreaker.CircuitBreakerError):
            self._breaker.call(replay)


class _UnhealthyError(Exception):
    pass
