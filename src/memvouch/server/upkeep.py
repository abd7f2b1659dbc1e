"""What the server does by itself for every tenant: the nightly `maintain`, and draining the outbox."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, time, timedelta, tzinfo

from memvouch.api.store import Store
from memvouch.backup.loss import accept_loss
from memvouch.backup.tenants import Operator
from memvouch.ledger.head import claimed_heads
from memvouch.server.problems import as_known
from memvouch.server.tenants import Tenants
from memvouch.types.errors import LossNotRepeated
from memvouch.types.time import Clock, system_clock

logger = logging.getLogger("memvouch")

_ROUND_SECONDS = 60


def next_daily(at: time, after: datetime, zone: tzinfo) -> datetime:
    """Returns the first moment after `after` at which the zone's clocks show `at`."""
    today = after.astimezone(zone).date()
    moments = (datetime.combine(today + timedelta(days=days), at, at.tzinfo or zone) for days in range(-1, 3))
    return next(moment.astimezone(UTC) for moment in moments if moment.astimezone(UTC) > after)


class Upkeep:
    """Runs the nightly `maintain` and drains the outbox, for every tenant, on a thread of its own."""

    def __init__(self, tenants: Tenants, clock: Clock = system_clock) -> None:
        self._tenants = tenants
        self._config = tenants.home.config
        self._clock = clock
        self._stopping = threading.Event()
        self._due = self._next_due(clock())
        self._deletions: dict[str, int] = {}

    @contextmanager
    def running(self) -> Iterator[None]:
        thread = threading.Thread(target=self._run, name="memvouch-upkeep", daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._stopping.set()
            thread.join(self._config.server.shutdown_seconds)  # Its jobs are safe to kill.

    def do_what_is_due(self) -> None:
        with _logging_failure("follow an accepted loss"):
            self._complete_accepted_losses()
        with _logging_failure("follow the deletion of tenants"):
            self._tenants.close_deleted()
            self._deletions = Operator.of(self._tenants.home._engine).update_journals(self._deletions)
        with _logging_failure("fill in vectors"):  # Another tenant's are begun by its first recall.
            self._tenants.home._engine.catalog.backfill.carry_on()
        # An open tenant delivers by itself. This is for the others, to which another process may have written.
        if self._config.events.sinks and self._config.events.deliver:
            self._for_every_tenant("deliver events", Store.flush)
        now = self._clock()
        is_due = now >= self._due
        self._due = self._next_due(now)  # It is worked out each time, because the clock may have jumped back.
        if is_due:
            self._for_every_tenant("maintain", Store.maintain)

    def _complete_accepted_losses(self) -> None:
        """Repeats the lost erasures that only this machine knows of, since the others still serve that data."""
        engine = self._tenants.home._engine
        marks = engine.ledger.anchor.read_all()
        with engine.ledger.database.read("") as session:
            heads = claimed_heads(session)
        for mark in marks:
            if mark.tenant in heads and heads[mark.tenant].generation > mark.generation:
                with _logging_failure(f"follow the accepted loss of the tenant {mark.tenant!r}"):
                    try:
                        with self._tenants.lease(mark.tenant) as tenant:
                            tenant.store.outbox.last_seq()
                    except LossNotRepeated:
                        accept_loss(engine.location, (), only=mark.tenant)

    def _run(self) -> None:
        while not self._stopping.is_set():
            self.do_what_is_due()
            # The waits are short and checked against the wall clock, so that they hold after the machine has slept.
            self._stopping.wait(min(_ROUND_SECONDS, (self._due - self._clock()).total_seconds()))

    def _next_due(self, now: datetime) -> datetime:
        return next_daily(self._config.server.maintain_at, now, self._config.zone)

    def _for_every_tenant(self, what: str, job: Callable[[Store], object]) -> None:
        with _logging_failure(what):
            for name in self._tenants.home.tenants():
                if self._stopping.is_set():
                    return
                with _logging_failure(f"{what} for the tenant {name!r}"), self._tenants.lease(name) as tenant:
                    job(tenant.store)


@contextmanager
def _logging_failure(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # noqa: BLE001 - One tenant's failure must not end the others' upkeep.
        known = as_known(error)
        if known.code != "job_claimed":  # Then another server is doing it.
            logger.warning("Could not %s. %s", what, known)
