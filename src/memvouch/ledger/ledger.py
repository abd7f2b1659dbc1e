"""One tenant's ledger: snapshots to read it, and commits to change it.

A commit is one database transaction, which a batch of jobs may share (see `group_commit.py`):

1. Check that the master key is still saved, so that nothing is sealed under a key that is about to be lost.
2. Lock the head and authenticate it. Refuse it if it has fallen behind the anchor, or what this process has seen.
3. Run the jobs in order. Each sees the changes of those before it. One that raises a `MemvouchError` is undone alone,
   and any other error undoes the batch.
4. Store the jobs' events, sign the last episode, and save the head by compare-and-set.
5. Once that is on disk, raise the anchor and tell the listeners.

A view makes the checks of step 2, without the lock.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, NamedTuple, NoReturn, TypeVar, cast

from msgspec.structs import replace

from memvouch._util.forking import ForkAware
from memvouch.ledger.anchor import Anchor, Mark
from memvouch.ledger.deletion import deletions_of
from memvouch.ledger.group_commit import GroupCommit, Ticket
from memvouch.ledger.head import (
    Head,
    HeadRow,
    continues,
    head_row,
    lock_head,
    lost_lock_error,
    open_head,
    read_head,
    require_same_snapshot,
    require_tip,
    swap_head,
)
from memvouch.ledger.journal import require_repeated
from memvouch.ledger.machines import Machines
from memvouch.ledger.outbox import Announcement
from memvouch.ledger.tenant import Tenant
from memvouch.ledger.view import View, read_ahead
from memvouch.ledger.work import UnitOfWork
from memvouch.storage.database import Database, RolledBack, Session, StaleRead
from memvouch.types.errors import IntegrityError, MemvouchError, TenantDeleted
from memvouch.types.ids import Entropy
from memvouch.types.time import Clock

T = TypeVar("T")


class Job(NamedTuple):
    """The arguments of one call of `Ledger.commit`."""

    run: Callable[[UnitOfWork], Any]
    ahead: Sequence[int]


class Ledger(ForkAware):
    """An open ledger, which threads may share. `opening.open_ledger` makes one."""

    def __init__(
        self,
        database: Database,
        tenant: Tenant,
        head: Head,
        anchor: Anchor,
        machines: Machines,
        clock: Clock,
        entropy: Entropy,
    ) -> None:
        self.database = database
        self.tenant = tenant
        self.anchor = anchor
        self.machines = machines
        self.clock = clock
        self.seen = head  # The furthest head that this process has met. The chain must never fall behind it.
        self.on_events: list[Callable[[], None]] = []  # Called after each commit that added events. Keep them quick.
        self.verifies_file = True  # Code that verifies many tenants of one file needs that file checked only once.
        self._entropy = entropy
        self._last_opened: tuple[HeadRow | None, Head] = None, head
        self._passed: Mark | None = None  # The anchor's last mark that the chain was found to hold.
        self._directory: tuple[str, dict[Hashable, Any]] = (head.directory, {})
        self._commits = GroupCommit[Job](self._commit_batch)
        self.watch_forks()

    def after_fork_in_child(self) -> None:
        self.on_events, self._commits = [], GroupCommit[Job](self._commit_batch)

    def view(self) -> AbstractContextManager[View]:
        """Opens a snapshot that has every commit that has returned, in any process.

        Never open one inside another view, or inside a job.

        Raises:
            IntegrityError: The head is forged, or the ledger was cut short or rolled back.
            TenantDeleted: The tenant has been deleted.
            Unavailable: The database cannot be read, or lost the snapshot.
        """
        return self._view()

    def read(self, job: Callable[[View], T], ahead: Sequence[int] = ()) -> T:
        """Returns `job(view)`, as within `view`, but quicker for a job that reads few rows or none. It may run twice.

        The head, and the episodes numbered in `ahead`, take one round trip together, and no other ends the transaction.
        """
        with suppress(StaleRead), self._view(ahead, is_brief=True) as view:
            return job(view)
        with self._view() as view:
            return job(view)

    def guess(self, job: Callable[[View], T]) -> T:
        """Returns `job(view)` as of the last head that this process met, if its caches are enough, or else as `read`.

        The answer may be of any age, so the caller must check it in a real view. An error is never a guess.
        """
        head = self.seen
        with suppress(StaleRead, MemvouchError):
            return job(View(cast("Session", _NoSession()), self.tenant, head, self._directory_at(head)))
        return self.read(job)

    def commit(self, job: Callable[[UnitOfWork], T], ahead: Sequence[int] = ()) -> T:
        """Runs `job` under the head's lock, perhaps on another thread, and returns its result once it is on disk.

        If the job raises, its changes are undone and the error is raised here. The episodes numbered in `ahead`, which
        the job is likely to read, come in the same round trip as the lock.

        Raises:
            IntegrityError: The head is forged, the ledger was cut short or rolled back, or the key file is gone.
            RolledBack: A passing fault undid the transaction. Nothing was stored, so it is safe to try again.
            Unavailable: The database is busy, full or out of reach.
        """
        result: T = self._commits.submit(Job(job, ahead))
        return result

    @contextmanager
    def _view(self, ahead: Sequence[int] = (), *, is_brief: bool = False) -> Iterator[View]:
        seen, mark = self.seen, self.anchor.read()  # Taken first, so that the snapshot cannot honestly be older.
        with self.database.read(self.tenant.name) as session:
            if is_brief:
                session.release_snapshot()
                read_ahead(session, ahead)
            head = self._open(session, head_row(session))
            try:
                self._accept(session, head, seen, mark)
                yield View(session, self.tenant, head, self._directory_at(head))
            except IntegrityError:
                require_same_snapshot(session, self.tenant, head)
                raise

    def _commit_batch(self, tickets: list[Ticket[Job]]) -> None:
        self._require_saved_key()
        seen, mark, start = self.seen, self.anchor.read(), None
        try:
            with self.database.write(self.tenant.name) as session:
                read_ahead(session, tickets[0].job.ahead)  # Later jobs follow a write, which outdates such rows.
                locked = lock_head(session)
                start = self._open(session, locked)
                self._accept(session, start, seen, mark)
                head = self._finish(self._run(session, start, tickets), start)
                if session.has_written or head != start:
                    head = replace(head, commits=start.commits + 1)
                    self._last_opened = swap_head(session, self.tenant, locked, head), head
        except (IntegrityError, RolledBack) as error:
            for ticket in tickets:
                ticket.error = None  # A job's own error may come from rows that another writer was changing.
            if isinstance(error, IntegrityError) and start is not None and self._has_moved_from(start):
                raise lost_lock_error() from error
            raise
        self.seen = head
        if head.seq > start.seq:
            self.anchor.raise_to(head)
        if head.event_seq != start.event_seq:
            for listener in self.on_events:
                listener()

    def _require_saved_key(self) -> None:
        try:
            self.tenant.keys.file.require_saved()
        except IntegrityError:
            with self.database.write(self.tenant.name):
                pass  # If the whole folder has been moved, this raises `store_moved`, which is the real cause.
            raise

    def _run(self, session: Session, head: Head, tickets: list[Ticket[Job]]) -> UnitOfWork:
        """Runs each job, and returns a unit of work that has the changes of those that succeeded."""
        if len(tickets) == 1:
            work = self._work(session, head, [])
            tickets[0].result = tickets[0].job.run(work)
            return work
        events: list[Announcement] = []
        for ticket in tickets:
            work = self._work(session, head, events)
            try:
                with session.savepoint():
                    ticket.result = ticket.job.run(work)
                    work.finished_head()
            except MemvouchError as error:
                ticket.error = error
            else:
                head, events = work.head, work.events
        return self._work(session, head, events)

    def _finish(self, work: UnitOfWork, start: Head) -> Head:
        work.store_events()
        if work.head.seq > start.seq:
            work.sign_last_episode()
        return work.finished_head()

    def _work(self, session: Session, head: Head, events: list[Announcement]) -> UnitOfWork:
        work = UnitOfWork(session, self.tenant, head, self._directory_at(head), self.clock(), self._entropy)
        work.events += events  # It is a copy, so that the events of a job that fails are dropped with it.
        return work

    def _open(self, session: Session, row: HeadRow) -> Head:
        """Authenticates the head's row, unless it is the same row as last time, as it usually is."""
        last_row, head = self._last_opened
        if row != last_row:
            try:
                head = open_head(row, self.tenant)
            except IntegrityError:
                self._require_not_deleted(session)
                raise
            self._last_opened = row, head
        return head

    def _require_not_deleted(self, session: Session) -> None:
        tenant = self.tenant
        deletions = deletions_of(session, tenant.store, tenant.keys)
        if any(deleted.public_key == tenant.root.public_pem for deleted in deletions.values()):
            raise TenantDeleted("tenant_deleted", "This tenant has been deleted. Close the store.")

    def _accept(self, session: Session, head: Head, seen: Head, mark: Mark | None) -> None:
        """Refuses a ledger that has fallen behind this process, or behind another that shares its anchor."""
        if head != seen:
            _require_not_behind(session, head, seen)
            self.seen = head
        if mark is not None and mark.hash != head.hash and mark != self._passed:
            self.anchor.require(session, head, mark)
            require_repeated(session, head, self.anchor.journal, mark, self.tenant.root.public_pem)
            self._passed = mark

    def _has_moved_from(self, head: Head) -> bool:
        """Returns whether another writer has committed since `head`.

        A writer that has lost its lock can meet that writer's rows before it saves the head, and mistake them for
        damage.
        """
        with suppress(MemvouchError), self.database.read(self.tenant.name) as session:
            return read_head(session, self.tenant).commits > head.commits
        return False

    def _directory_at(self, head: Head) -> dict[Hashable, Any]:
        """Returns the cache behind `View.cached`. It starts afresh whenever the head has another directory token."""
        token, directory = self._directory
        if token != head.directory:
            directory = {}
            self._directory = (head.directory, directory)
        return directory


class _NoSession:
    """Stands in for the session of a view that must answer from its caches."""

    def __getattr__(self, name: str) -> NoReturn:
        raise StaleRead


def _require_not_behind(session: Session, head: Head, seen: Head) -> None:
    is_older = (head.generation, head.commits) < (seen.generation, seen.commits)
    if head.hash != seen.hash:
        require_tip(session, head)
        is_older = is_older or not continues(session, head, seen)
    if is_older:
        raise IntegrityError(
            "chain_rolled_back",
            "The database has gone back while this store was open. Put the newer database back or, to go on "
            "without what was lost, run `memvouch accept-loss`.",
        )
