"""Keeps a store's subscribers and sinks, and does the outbox's share of erasure, verification and maintenance."""

import inspect
import logging
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from datetime import timedelta
from itertools import chain, count
from typing import Self

from memvouch.config import EventSettings
from memvouch.events import dead_letters, log
from memvouch.events.cursors import Cursor, SinkCursor, add_sink_row, delete_sink_row, sink_cursors
from memvouch.events.delivery import Delivery, Handler, Receiver
from memvouch.events.workers import DeliveryThreads
from memvouch.ledger.ledger import Ledger
from memvouch.ledger.part import Erased, Jobs, Part
from memvouch.ledger.view import View
from memvouch.ledger.work import UnitOfWork
from memvouch.types.errors import Conflict, IntegrityError, InvalidInput, NotFound
from memvouch.types.events import Event, EventPage

logger = logging.getLogger("memvouch")

_SINK_PAUSE_SECONDS = 0.05  # A sink's round takes two commits, and on SQLite writers wait for both.


class Subscription:
    """A handler's subscription to events, which lasts until it or its store is closed.

    Attributes:
        name: The name that its dead letters are filed under.
    """

    def __init__(self, name: str, end: Callable[[], None]) -> None:
        self.name = name
        self._end = end

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Delivers the events that are due, and then ends the subscription."""
        self._end()


class EventHub(Part):
    """Reads a tenant's events, and runs this process's subscribers and sinks."""

    def __init__(self, ledger: Ledger, settings: EventSettings) -> None:
        self._ledger = ledger
        self._settings = settings
        self._threads = DeliveryThreads(ledger, settings.timeout_seconds)
        for name, sink in settings.sinks.items():  # Events are kept for a sink even where it is not delivered to.
            self._register(name, sink.from_start)
        for name in settings.sinks if settings.deliver else ():
            try:
                self._start_configured(name)
            except InvalidInput as error:
                logger.warning("This process will not deliver to %s, whose events are kept. %s", name, error)

    # Reading

    def read(self, after: int, topic: str) -> list[Event]:
        with self._ledger.view() as view:
            return list(log.read_page(view, after, topic, None).events)

    def read_page(self, after: int, topic: str, limit: int, wait_seconds: float) -> EventPage:
        """Returns the next page of events, waiting for up to `wait_seconds` if there is none yet."""
        deadline = time.monotonic() + wait_seconds
        with self._threads.watching() as committed:
            while True:
                committed.clear()
                with self._ledger.view() as view:
                    page = log.read_page(view, after, topic, limit)
                if page.events or (remaining := deadline - time.monotonic()) <= 0:
                    return page
                after = page.cursor
                committed.wait(min(remaining, self._settings.poll_seconds))

    def last_seq(self) -> int:
        with self._ledger.view() as view:
            return view.head.event_seq

    # Subscribers and sinks

    def subscribe(self, topic: str, handler: Handler) -> Subscription:
        receiver, cursor = calling(handler), Cursor(self.last_seq())
        # Named after its code, so that the same subscriber can be given its dead letters after a restart.
        code = handler if hasattr(handler, "__qualname__") else type(handler)
        base = f"{code.__module__ or 'builtins'}.{code.__qualname__}({topic!r})"
        with self._threads.lock:
            names = chain([base], (f"{base}#{number}" for number in count(2)))
            name = next(name for name in names if not self._threads.named(name))
            thread = self._threads.start(Delivery(self._ledger, self._settings, name, topic, receiver, cursor), 0)
        return Subscription(name, lambda: self._threads.end([thread], drain=True))

    def add_sink(self, name: str, receiver: Receiver, topic: str, *, from_start: bool) -> None:
        cursor = SinkCursor(self._ledger, name, self._register(name, from_start), self._settings.lease_seconds)
        with self._threads.lock:
            if self._threads.named(name):
                raise Conflict("sink_exists", f"This handle already delivers to {name}. Choose another name.")
            delivery = Delivery(self._ledger, self._settings, name, topic, receiver, cursor)
            self._threads.start(delivery, _SINK_PAUSE_SECONDS)

    def deliver(self) -> None:
        for name in self._settings.sinks:
            self._start_configured(name)
        self.flush()

    def remove_sink(self, name: str) -> None:
        def remove(work: UnitOfWork) -> None:
            if not delete_sink_row(work.session, name):
                raise NotFound("sink_not_found", f"There is no sink called {name}. See `memvouch events sinks`.")
            dead_letters.discard(work.session, name, None)

        self._threads.end(self._threads.named(name), drain=False)
        self._ledger.commit(remove)

    def retry_dead_letters(self, sink: str | None, seq: int | None) -> int:
        queued = self._ledger.commit(lambda work: dead_letters.queue(work.session, sink, seq))
        for thread in self._threads:
            thread.wake()
        return queued

    def _start_configured(self, name: str) -> None:
        from memvouch.events.sinks import receiver_for  # Its HTTP client is slow to import.

        sink = self._settings.sinks[name]
        with self._threads.lock:
            if not self._threads.named(name):
                receiver = receiver_for(sink, self._settings.timeout_seconds)
                self.add_sink(name, receiver, sink.topic, from_start=sink.from_start)

    def _register(self, name: str, from_start: bool) -> int:
        """Returns the sink's cursor. A new one is set under the head's lock, so that pruning cannot overtake it."""

        def register(work: UnitOfWork) -> int:
            add_sink_row(work.session, name, log.last_pruned(work) if from_start else work.head.event_seq)
            return sink_cursors(work.session)[name]

        with self._ledger.view() as view:
            cursor = sink_cursors(view.session).get(name)
        return self._ledger.commit(register) if cursor is None else cursor

    # As a part of the engine

    def follow_erasure(self, work: UnitOfWork, erased: Erased) -> None:
        dead_letters.erase(work.session, erased)

    def check(self, view: View) -> Iterator[IntegrityError]:
        for rows in (log.all_unpruned(view), dead_letters.read(view)):
            try:
                deque(rows, maxlen=0)  # Reading each row checks it.
            except IntegrityError as error:
                yield error

    def jobs(self) -> Jobs:
        return {"events_pruned": self._prune}

    def flush(self) -> None:
        self._threads.catch_up()

    def close(self) -> None:
        self._threads.close()

    def _prune(self) -> int:
        total = 0
        while pruned := self._ledger.commit(self._prune_some):
            total += pruned
        return total

    def _prune_some(self, work: UnitOfWork) -> int:
        here = (thread.delivery.cursor.position.seq for thread in self._threads)
        had_by_all = min([work.head.event_seq, *sink_cursors(work.session).values(), *here])
        return log.prune_some(work, work.now - timedelta(days=self._settings.retention_days), had_by_all)


def calling(handler: Handler) -> Receiver:
    """Returns a receiver that calls a plain function with each event."""
    if not callable(handler) or any(map(inspect.iscoroutinefunction, (handler, type(handler).__call__))):
        raise InvalidInput(
            "invalid_handler",
            "The handler must be a plain function that takes an event. To reach a coroutine, pass a function that "
            "calls asyncio.run_coroutine_threadsafe(...).result().",
        )
    return lambda: nullcontext(handler)
