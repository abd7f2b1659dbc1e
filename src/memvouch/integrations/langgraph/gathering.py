"""Runs the calls that coroutines make together, as under `asyncio.gather`, as one batch in one thread."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from itertools import islice

from langgraph.store.base import Op, Result

from memvouch.aio.workers import Workers
from memvouch.types.errors import Unavailable

Call = tuple[list[Op], Future[list[Result]]]

_MOST_CALLS = 1000  # Bounds how long one transaction keeps other writers waiting.
_LONGEST_WAIT_SECONDS = 0.1  # For a loop that is held up, or has stopped.


class Gatherer:
    """Collects the calls of one pass of the event loop. Each still has its own results, and its own error."""

    def __init__(self, workers: Workers, batch: Callable[[list[Op]], list[Result]]) -> None:
        """`batch` must store all of its writes or none, so that it can be tried again in parts."""
        self._workers = workers
        self._batch = batch
        self._open: list[Call] | None = None
        self._lock = threading.Lock()

    async def run(self, ops: list[Op]) -> list[Result]:
        future: Future[list[Result]] = Future()
        with self._lock:
            if self._open is None or len(self._open) == _MOST_CALLS:
                # The worker starts now and not after the pass, so that closing the store waits for these calls.
                calls: list[Call] = []
                pass_ended = threading.Event()
                self._workers.start(partial(self._run_after, pass_ended, calls))
                asyncio.get_running_loop().call_soon(pass_ended.set)
                self._open = calls
            self._open.append((ops, future))
        return await asyncio.wrap_future(future)

    def _run_after(self, pass_ended: threading.Event, calls: list[Call]) -> None:
        pass_ended.wait(_LONGEST_WAIT_SECONDS)
        with self._lock:
            if self._open is calls:
                self._open = None
        self._run_together([(ops, future) for ops, future in calls if future.set_running_or_notify_cancel()])

    def _run_together(self, calls: list[Call]) -> None:
        try:
            results = iter(self._batch([op for ops, _ in calls for op in ops]))
        except BaseException as error:  # noqa: BLE001 - It is raised where each call is awaited.
            if len(calls) > 1 and not isinstance(error, Unavailable):  # It may be the fault of one call.
                for call in calls:
                    self._run_together([call])
            else:
                for _, future in calls:
                    future.set_exception(error)
        else:
            for ops, future in calls:
                future.set_result(list(islice(results, len(ops))))
