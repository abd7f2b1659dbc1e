"""Restores a backup. All the work is done on a scratch copy, and one last transaction puts that in place."""

import dataclasses
import logging
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

from memvouch.backup.backup import BACKUP_FILE, read_manifest
from memvouch.backup.destination import (
    inspect_destination,
    is_damage,
    require_free_anchors,
    set_aside,
    view_if_sound,
)
from memvouch.backup.generation import (
    erase_again,
    highest_number,
    next_generation,
    start_generation,
)
from memvouch.backup.revocations import revoke_again, revoke_missing_tokens
from memvouch.backup.tenants import Operator, delete_again
from memvouch.backup.transfer import (
    anchor_folders,
    anchored,
    bring_config,
    connected,
    copy_store,
    explaining_files,
    key_that_opens,
    opened,
    require_lasting,
    require_room,
    require_sound,
    require_sound_file,
    require_whole_journals,
    survey,
    workspace,
)
from memvouch.config import Config
from memvouch.engine import KINDS
from memvouch.ledger.anchor import Anchor
from memvouch.ledger.deletion import delete_rows, deletions_of
from memvouch.ledger.head import claimed_head, lock_head
from memvouch.ledger.journal import (
    JournalLine,
    JournalLines,
    add_to_journal,
    deletion_lines,
    lines_in_ledger,
    read_journal,
)
from memvouch.ledger.machines import Machines, described
from memvouch.ledger.migration import migrate
from memvouch.ledger.opening import StoreFiles
from memvouch.storage.database import Session, damaged_error
from memvouch.storage.keys import KeyFile, Keys, KeySource
from memvouch.storage.location import CONFIG_FILE, DATABASE_FILE, KEY_FILE, Location, anchors_beside
from memvouch.storage.schema import StoreRow, format_version, read_store_row
from memvouch.types.errors import IntegrityError, MemvouchError
from memvouch.types.reports import Restoration

logger = logging.getLogger("memvouch")

_SCRATCH = "memvouch-restore-"


def restore(path: Path, target: Location, key_file: Path | None, *, replace: bool, dry_run: bool) -> Restoration:
    """Makes the backup at `path` the store at `target`. `memvouch.restore` describes the arguments."""
    require_lasting(target)
    with (
        explaining_files("restore the backup"),
        workspace(Path(tempfile.gettempdir()), prefix=_SCRATCH, suffix="", leftovers=f"{_SCRATCH}*") as folder,
    ):
        job = _Restore(path, target, key_file, folder, replace=replace or dry_run)
        if dry_run and key_file is None:
            job.require_own_key()
        generation = job.prepare()
        missing = job.missing_journals()
        if not dry_run:
            job.install()
        if not job.has_journal:
            logger.warning("No erasure journal was found, so whatever was erased or revoked after this backup is back.")
        elif missing:
            logger.warning(
                "The journals of other machines were not read: %s. Whatever they alone erased or revoked after this "
                "backup is back. Add their journals to this machine's, and restore again.",
                described(missing),
            )
    return Restoration(
        location=str(target),
        backup_created_at=job.backup.created_at,
        episodes=job.backup.episodes,
        generation=generation,
        journal_found=job.has_journal and not missing,
        erased_again=job.erased,
        revocations_found=job.knows_revocations and not missing,
        revoked_again=job.revoked,
        deleted_again=tuple(sorted(job.deleted)),
    )


class _Restore:
    """One restore. Making it unpacks the backup, `prepare` works on that copy, and `install` changes the target."""

    def __init__(self, path: Path, target: Location, key_file: Path | None, folder: Path, *, replace: bool) -> None:
        self.backup = backup = read_manifest(path)
        self.erased = self.revoked = 0
        self.deleted: dict[str, str] = {}  # The public key of each tenant that has been deleted again.
        self._path, self._target, self._replace = path, target, replace
        original_key = Path(backup.key_file) if backup.key_file else None
        key_files = [key for key in (key_file, target.key_file, original_key, path / KEY_FILE) if key]
        self._destination = destination = inspect_destination(target, backup, replace=replace)
        self._home = home = StoreFiles(target, destination.names, backup.store_id)
        if not destination.exists:
            require_free_anchors(target, home, backup, replace=replace)
        self._scratch = self._unpack(folder, key_files)
        self._roots = roots = [*map(anchors_beside, key_files), *([Path(backup.anchors)] if backup.anchors else [])]
        self._folders = anchor_folders(roots, backup.store_id, backup.place, destination.names)
        folders = dict.fromkeys([*self._folders, home.source])
        self._anchors = {tenant: [Anchor(f, backup.store_id, tenant) for f in folders] for tenant in backup.episodes}
        self._applied = {tenant: JournalLines() for tenant in backup.episodes}
        self.has_journal = all(map(self._has_journal_of, backup.episodes))
        # A token that format 1 revoked left no line, so only the store itself can tell.
        self.knows_revocations = self.has_journal and (
            backup.format_version > 1 or backup.episodes.keys() <= destination.tokens.keys()
        )

    def require_own_key(self) -> None:
        """Checks the key that the backup includes. The store's own may be lost by the time the backup is needed."""
        if not self.backup.includes_key:
            return
        with connected(self._scratch) as database:
            try:
                key_that_opens(database, [self._path / KEY_FILE])
            except IntegrityError:
                raise IntegrityError(
                    "backup_damaged",
                    f"{self._path / KEY_FILE} is missing or was changed, so this backup cannot be read by itself. "
                    "Make another or, if you keep its key apart, name that with key_file= or --key-file.",
                ) from None

    def prepare(self) -> int:
        """Verifies the copy, erases and revokes in it, and starts its new generation, which it returns."""
        marks = (mark for anchors in self._anchors.values() for anchor in anchors if (mark := anchor.read()))
        with connected(self._scratch) as database, database.read("") as session:
            heads = [claimed_head(session.of_tenant(tenant)) for tenant in self.backup.episodes]
        highest = max(
            self._destination.highest_number, *(mark.generation for mark in marks), *map(highest_number, heads)
        )
        generation = next_generation(self._destination.now, highest)
        for tenant, episodes in self.backup.episodes.items():
            with opened(self._scratch, tenant) as engine:
                if require_sound(engine, "The backup", "Nothing was changed.") != episodes:
                    raise self._damaged()
                engine.ledger.commit(lambda work: start_generation(work, generation))
                with engine.ledger.view() as view:  # A change that the backup has may have undone one in a journal.
                    self._applied[tenant].extend(line for line in lines_in_ledger(view.session, view) if line.change)
                    # A tenant that was deleted while the backup was being made is in it, and so is its deletion.
                    deletions = deletions_of(view.session, view.tenant.store, view.tenant.keys)
            if tenant not in self._destination.lines:
                require_whole_journals(self._anchors[tenant])
            self._repeat(tenant, chain(deletion_lines(deletions), self._destination.lines.get(tenant, ())))
            if (tokens := self._destination.tokens.get(tenant)) is not None and tenant not in self.deleted:
                self._revoke_all_but(tenant, tokens)
        return generation

    def missing_journals(self) -> dict[str, str]:
        """Returns the machines that the backup lists and whose journals are not here, unless the ledger is."""
        if self.backup.episodes.keys() <= self._destination.lines.keys():
            return {}
        with connected(self._scratch) as database:
            store, _ = survey(database)
            assert store is not None
            keys = Keys(KeyFile(self._scratch.key_file))
            return Machines(database, self._target, store, keys).missing_from(self._roots)

    def install(self) -> None:
        """Copies the prepared store to the target, setting a damaged database aside if it may be replaced."""
        target = self._target
        try:
            self._copy()
        except MemvouchError as error:
            if not (self._replace and is_damage(error, target)):
                raise
            if target.folder is None:
                raise IntegrityError(
                    error.code, "The destination is too damaged to restore over. Restore into an empty schema."
                ) from error
            set_aside(target.folder)
            self._copy()
        bring_config(self._path / CONFIG_FILE, target)
        self._home.succeed(next((f for f in reversed(self._folders) if f.parent == target.anchor_folder), None))
        for tenant in self.backup.episodes:
            if tenant not in self.deleted:
                with anchored(target, self._home, tenant) as engine:
                    engine.eraser.purge()
        with Operator.at(target, Config()) as operator:
            operator.update_journals()

    def _unpack(self, folder: Path, key_files: Sequence[KeySource]) -> Location:
        """Copies the backup into the scratch folder, checks it against its manifest, and finds its key."""
        scratch = Location(folder=folder, may_create=False, is_scratch=True)
        try:
            shutil.copyfile(self._path / BACKUP_FILE, folder / DATABASE_FILE)
            with connected(scratch) as database:
                require_sound_file(database)
                store, tenants = survey(database)
                if store is None or (store.store_id, tenants) != (self.backup.store_id, sorted(self.backup.episodes)):
                    raise self._damaged()
                return dataclasses.replace(scratch, key_file=key_that_opens(database, key_files))
        except FileNotFoundError:
            raise self._damaged() from None
        except MemvouchError as error:
            if error.code in ("not_a_store", "no_store", "database_damaged"):
                raise self._damaged() from None
            raise

    def _has_journal_of(self, tenant: str) -> bool:
        if tenant in self._destination.lines:
            return True
        return any(anchor.read() or any(read_journal(anchor.journal)) for anchor in self._anchors[tenant])

    def _repeat(self, tenant: str, from_ledger: Iterable[JournalLine]) -> None:
        """Erases and revokes in the copy for each line, of the journals or `from_ledger`, that is not yet applied."""
        applied = self._applied[tenant]
        journals = (line for anchor in self._anchors[tenant] for line in read_journal(anchor.journal))
        new = JournalLines(line for line in chain(journals, from_ledger) if line not in applied)
        applied.extend(new)
        if not new or tenant in self.deleted:
            return
        with opened(self._scratch, tenant) as engine:
            if delete_again(engine, new):
                self.deleted[tenant] = engine.ledger.tenant.root.public_pem
            else:
                self.erased += erase_again(engine, (line for line in new if not line.change))
                self.revoked += revoke_again(engine, applied)

    def _revoke_all_but(self, tenant: str, tokens: set[str]) -> None:
        with opened(self._scratch, tenant) as engine:
            self.revoked += revoke_missing_tokens(engine, tokens, is_from_format_1=self.backup.format_version == 1)

    def _catch_up(self, session: Session, store: StoreRow, keys: Keys) -> None:
        """Repeats what the store, which may be in use, has erased or revoked while the backup was being prepared."""
        lock_head(session)
        lines = JournalLines()
        with suppress(IntegrityError):  # Damage is what a restore is for, and the journals have the rest.
            if store.format_version > 1:
                lines.extend(deletion_lines(deletions_of(session, store, keys)))
            lines.extend(lines_in_ledger(session, view_if_sound(session, store, keys)))
        self._repeat(session.tenant, lines)

    def _still_held(self, session: Session, store: StoreRow, keys: Keys) -> list[str]:
        """Returns the deleted tenants that the destination has, as it does if it is itself from before the deletion."""
        views = (view_if_sound(session.of_tenant(tenant), store, keys) for tenant in self.deleted)
        tenants = (view.tenant for view in views if view)
        return [tenant.name for tenant in tenants if tenant.root.public_pem == self.deleted[tenant.name]]

    def _copy(self) -> None:
        target = self._target
        with connected(dataclasses.replace(target, is_restoring=True)) as database:
            KeyFile(target.key_file).adopt(KeyFile(self._scratch.key_file))
            with database.write("") as session:
                session.lock_schema()
                present = read_store_row(session)
                require_room(present, self.backup.store_id, replace=self._replace)
                keys = Keys(KeyFile(target.key_file))
                for tenant, applied in self._applied.items():
                    if present:
                        self._catch_up(session.of_tenant(tenant), present, keys)
                    else:
                        self._repeat(tenant, ())
                    # So that restoring any other backup here will know of these erasures as well.
                    add_to_journal(Anchor(self._home.folder, self.backup.store_id, tenant).journal, applied)
                outdated = self._still_held(session, present, keys) if present else []
                if present and present.format_version < format_version():
                    # A tenant with no head is not converted, so damage to one that is being replaced is no obstacle.
                    for tenant in self.backup.episodes:
                        session.of_tenant(tenant).run("DELETE FROM mv_heads WHERE tenant = :tenant")
                    migrate(session, present, keys, KINDS)
                for tenant in outdated:
                    delete_rows(session.of_tenant(tenant))
                with connected(self._scratch) as source:
                    copy_store(source, session, replace=True)
                    with source.read("") as copy:
                        if target.folder and not copy.definitions() <= session.definitions():
                            raise damaged_error("its tables are not those of this format")
                session.require_sound_file()

    def _damaged(self) -> IntegrityError:
        return IntegrityError(
            "backup_damaged", f"{self._path / BACKUP_FILE} is missing or was changed. Use another backup."
        )
