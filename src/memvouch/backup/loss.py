"""Accepts a database that has lost its last commits, as it can in a failover to a standby that lagged.

It is a restore in place, with the database as its own backup. It needs the journal of every machine that the database
lists, but for those that the caller gives up. Then, for each tenant:

1. Repeat the deletion, erasures and revocations that the journals have and the ledger lacks.
2. Start a new generation, whose first episode records how far the anchors had got, and which lines were repeated.

Processes refuse a rolled-back tenant until step 2, so none serves what step 1 erases, and a kill leaves nothing to
repair. Every tenant gets a new generation, because an anchor does not follow commits that hold only frames or tokens.
"""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from memvouch.backup.destination import server_time
from memvouch.backup.generation import erase_again, highest_number, next_generation, start_generation
from memvouch.backup.revocations import revoke_again
from memvouch.backup.tenants import Operator, delete_again
from memvouch.backup.transfer import (
    anchored,
    explaining_files,
    names_of,
    opened,
    require_lasting,
    require_whole_journals,
)
from memvouch.config import Config
from memvouch.engine import Engine
from memvouch.ledger.anchor import Anchor, Mark, marks_in
from memvouch.ledger.deletion import deletions_of
from memvouch.ledger.head import continues, has_head
from memvouch.ledger.journal import JournalLines, add_to_journal, lines_in_ledger, read_journal
from memvouch.ledger.machines import Machines, described
from memvouch.ledger.opening import StoreFiles, first_generation
from memvouch.storage.location import Location
from memvouch.storage.places import Places
from memvouch.types.errors import Conflict, IntegrityError, NotFound
from memvouch.types.reports import AcceptedLoss, LostEpisodes
from memvouch.types.time import system_clock


def accept_loss(
    location: Location, other_anchors: Sequence[Path], without: Sequence[str] = (), only: str | None = None
) -> AcceptedLoss:
    """Makes the database at `location` the store as it stands. `memvouch.accept_loss` describes the arguments.

    A machine whose journal was left out of an acceptance completes it with `only`, the tenant that it refused.
    """
    require_lasting(location)
    with explaining_files("accept the loss"), Operator.at(location, Config()) as operator:
        job = _Acceptance(operator, other_anchors)
        if not only:
            job.require_every_journal(without)
        for tenant in [only] if only else job.tenants:
            try:
                job.accept(tenant)
            except IntegrityError as error:
                raise error.at(f"Tenant {tenant!r}") from None
        job.machines.remove(job.given_up)
        operator.update_journals()
        operator.database.purge()
    return AcceptedLoss(
        lost=tuple(job.lost), erased_again=job.erased, revoked_again=job.revoked, deleted_again=tuple(job.deleted)
    )


class _Acceptance:
    """Making it finds the anchors and checks the journals. Only `accept` changes the database."""

    def __init__(self, operator: Operator, other_anchors: Sequence[Path]) -> None:
        self.lost: list[LostEpisodes] = []
        self.deleted: list[str] = []
        self.erased = self.revoked = 0
        self.given_up: list[str] = []  # The machines whose journals it goes without.
        self._operator, location = operator, operator.location
        self._unanchored = dataclasses.replace(location, is_scratch=True, may_create=True)
        self._now = server_time(operator.database) if location.url else system_clock()
        with operator.database.read("") as session:
            self._store = store = operator.store_row(session)
        names = names_of(location, operator.database)
        self._home = StoreFiles(location, names, store.store_id)
        assert location.anchor_folder is not None
        self.machines = Machines(operator.database, location, store, operator.keys)
        self._roots = [location.anchor_folder, *other_anchors]
        folders = [self._home.prepare(), *_folders_in(location.anchor_folder, store.store_id, names)]
        for root in other_anchors:
            if not marks_in(found := _folders_in(root, store.store_id, names), store.store_id):
                raise NotFound(
                    "no_anchors", f"{root} has no anchors of this store. Check the path. Nothing was changed."
                )
            folders += found
        self._folders = [folder for folder in dict.fromkeys(folders) if folder]
        self.tenants = sorted({*operator.names(), *(mark.tenant for mark in marks_in(self._folders, store.store_id))})
        for tenant in self.tenants:
            require_whole_journals(self._anchors(tenant))

    def require_every_journal(self, without: Sequence[str]) -> None:
        has_list = self._operator.location.url and self._store.format_version > 1
        missing = self.machines.missing_from(self._roots) if has_list else {}
        self.given_up = [machine for machine in missing if machine in without]
        if needed := {machine: where for machine, where in missing.items() if machine not in without}:
            raise Conflict(
                "journals_missing",
                f"The only record of an erasure may be on another machine: {described(needed)}. Pass a fresh copy of "
                "each one's folder with anchors= or --anchors. If one cannot be had, pass its id with without= or "
                "--without: what it erased in the lost commits is then served until it is back. Nothing was changed.",
            )

    def accept(self, tenant: str) -> None:
        anchors = self._anchors(tenant)
        marks = [mark for anchor in anchors if (mark := anchor.read())]
        journal = JournalLines(line for anchor in anchors for line in read_journal(anchor.journal))
        add_to_journal(Anchor(self._home.folder, self._store.store_id, tenant).journal, journal)
        if self._exists(tenant):
            with opened(self._unanchored, tenant) as engine:
                if delete_again(engine, journal, engine.ledger.seen.generation):
                    self.deleted.append(tenant)
        if self._exists(tenant) or self._was_lost_whole(tenant, marks):  # Then opening creates it again, empty.
            with opened(self._unanchored, tenant) as engine:
                self._continue(engine, marks, journal)
            with anchored(self._operator.location, self._home, tenant):
                pass

    def _continue(self, engine: Engine, marks: list[Mark], journal: JournalLines) -> None:
        with engine.ledger.view() as view:
            head, known = view.head, JournalLines(lines_in_ledger(view.session, view))
            ahead = [mark for mark in marks if not continues(view.session, head, mark)]
        missing = JournalLines(line for line in journal if line not in known)
        known.extend(missing)
        self.erased += erase_again(engine, (line for line in missing if not line.change))
        self.revoked += revoke_again(engine, known)

        end = max(ahead, key=lambda mark: (mark.generation, mark.seq), default=None)
        # Other machines compare this list with their journals. Lines from before every anchor are of no use for that.
        oldest = min([head.generation, *(mark.generation for mark in marks)])
        repeated = [line.short_hash for line in missing if (line.generation or 0) >= oldest]
        loss = {"kept": head.seq, "reached": end and end.seq, "reached_hash": end and end.hash, "repeated": repeated}
        if self.given_up:
            loss["without"] = self.given_up
        generation = next_generation(self._now, max([highest_number(head), *(mark.generation for mark in marks)]))
        engine.ledger.commit(lambda work: start_generation(work, generation, loss=loss))
        if end:
            self.lost.append(LostEpisodes(tenant=end.tenant, kept=head.seq, reached=end.seq))

    def _exists(self, tenant: str) -> bool:
        with self._operator.database.read(tenant) as session:
            return has_head(session)

    def _was_lost_whole(self, tenant: str, marks: list[Mark]) -> bool:
        with self._operator.database.read(tenant) as session:
            deletions = deletions_of(session, self._store, self._operator.keys)
        return any(first_generation(deletions, mark) is None for mark in marks)

    def _anchors(self, tenant: str) -> list[Anchor]:
        return [Anchor(folder, self._store.store_id, tenant) for folder in self._folders]


def _folders_in(root: Path, store_id: str, names: Sequence[str]) -> list[Path]:
    """Returns the folders of this place and of the original, which a standby at another address is a copy of."""
    places = Places(root, store_id)
    return [root, *(folder for folder, place in places.items() if not place.is_copy or {*place.names} & {*names})]
