"""Runs the calls that coroutines make together, as under `asyncio.gather`, as one batch in one thread."""

import asyncio
import contextvars
import threading
from collections.abc import Callable, Hashable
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
    """Collects the calls of one pass of the event loop. Each still has its own results, and its own error.

    A batch runs with its first call's context variables, so only calls whose variables are the same objects share one.
    Those may say who the user is, which turn is open, or on which thread a callback's calls must run.
    """

    def __init__(self, workers: Workers, batch: Callable[[list[Op]], list[Result]]) -> None:
        """`batch` must store all of its writes or none, so that it can be tried again in parts."""
        self._workers = workers
        self._batch = batch
        self._open: dict[Hashable, list[Call]] = {}  # By context. Each worker has a copy, which keeps the ids in use.
        self._lock = threading.Lock()

    async def run(self, ops: list[Op]) -> list[Result]:
        future: Future[list[Result]] = Future()
        context = frozenset((variable, id(value)) for variable, value in contextvars.copy_context().items())
        with self._lock:
            calls = self._open.get(context)
            if calls is None or len(calls) == _MOST_CALLS:
                # The worker starts now and not after the pass, so that closing the store waits for these calls.
                calls, pass_ended = [], threading.Event()
                self._workers.start(partial(self._run_after, pass_ended, context, calls))
                asyncio.get_running_loop().call_soon(pass_ended.set)
                self._open[context] = calls
            calls.append((ops, future))
        return await asyncio.wrap_future(future)

    def _run_after(self, pass_ended: threading.Event, context: Hashable, calls: list[Call]) -> None:
        pass_ended.wait(_LONGEST_WAIT_SECONDS)
        with self._lock:
            if self._open.get(context) is calls:
                del self._open[context]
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
