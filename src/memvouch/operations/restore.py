"""Restoring a backup. All the work is done on a scratch copy, and one last transaction puts that in place."""

import logging
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace as with_changes
from pathlib import Path

from memvouch.ledger.anchor import Anchor
from memvouch.ledger.head import claimed_head
from memvouch.ledger.journal import catch_up_journal, read_journal
from memvouch.model.errors import IntegrityError, InvalidInput, MemvouchError, NotFound
from memvouch.model.operations import Backup, Restoration
from memvouch.operations.backup import BACKUP_FILE, read_manifest
from memvouch.operations.generation import erase_again, start_generation
from memvouch.operations.keys import bring_journals, key_that_opens
from memvouch.operations.transfer import (
    anchored,
    connected,
    copy_store,
    explaining_files,
    opened,
    require_lasting,
    require_room,
    require_sound,
    survey,
)
from memvouch.storage.files import write_atomically
from memvouch.storage.key_file import KeyFile
from memvouch.storage.location import CONFIG_FILE, DATABASE_FILE, KEY_FILE, Location, anchors_beside

logger = logging.getLogger("memvouch")


def restore(path: Path, target: Location, key_file: Path | None, *, replace: bool, dry_run: bool) -> Restoration:
    require_lasting(target)
    with explaining_files("restore the backup"), tempfile.TemporaryDirectory(prefix="memvouch-restore-") as folder:
        backup = read_manifest(path)
        original_key = Path(backup.key_file) if backup.key_file else None
        key_files = [key for key in (key_file, target.key_file, original_key, path / KEY_FILE) if key]
        generation = 1 + _last_generation(target, backup, replace=replace or dry_run)
        scratch = _unpack(path, Path(folder), backup, key_files)

        anchors = [Anchor(anchors_beside(key), backup.store_id, name) for key in key_files for name in backup.episodes]
        marks = [mark for anchor in anchors if (mark := anchor.read())]
        generation = max([generation, *(mark.generation + 1 for mark in marks), _next_generation(scratch)])
        journal_found = bool(marks) or any(anchor.journal and anchor.journal.exists() for anchor in anchors)
        erased = sum(_renew(scratch, backup, tenant, key_files, generation) for tenant in backup.episodes)
        if not dry_run:
            _install(scratch, target, backup, key_files, config=path / CONFIG_FILE)

    if not journal_found:
        logger.warning("No erasure journal was found, so whatever was erased after this backup was made is in it.")
    return Restoration(
        location=str(target),
        backup_created_at=backup.created_at,
        episodes=backup.episodes,
        generation=generation,
        journal_found=journal_found,
        erased_again=erased,
    )


def _last_generation(target: Location, backup: Backup, *, replace: bool) -> int:
    """Of what the target holds now, as far as it can be read. Its last erasures may not be in the journal yet."""
    try:
        with connected(with_changes(target, may_create=False)) as database:
            present, tenants = survey(database)
    except MemvouchError as error:
        if error.code not in ("no_store", "database_missing") and not (replace and _is_damage(error, target)):
            raise
        return 0
    require_room(present, backup.store_id, replace=replace)
    generation = 0
    for tenant in tenants:
        with suppress(IntegrityError), opened(target, tenant) as engine:
            generation = max(generation, engine.ledger.seen.generation)
            catch_up_journal(engine.ledger)
    return generation


def _unpack(path: Path, folder: Path, backup: Backup, key_files: Sequence[Path]) -> Location:
    scratch = Location(folder=folder, may_create=False, is_scratch=True)
    try:
        shutil.copyfile(path / BACKUP_FILE, folder / DATABASE_FILE)
        with connected(scratch) as database:
            store, tenants = survey(database)
            if store is None or (store.store_id, tenants) != (backup.store_id, sorted(backup.episodes)):
                raise _damaged(path)
            return with_changes(scratch, key_file=key_that_opens(database, key_files))
    except (FileNotFoundError, InvalidInput, NotFound) as error:
        raise (error if getattr(error, "code", None) == "newer_format" else _damaged(path)) from None


def _next_generation(scratch: Location) -> int:
    with connected(scratch) as database:
        _, tenants = survey(database)
        with database.read("") as session:
            return 1 + max(claimed_head(session.of_tenant(tenant)).generation for tenant in tenants)


def _renew(scratch: Location, backup: Backup, tenant: str, key_files: Sequence[Path], generation: int) -> int:
    """Returns how many memories had to be erased again."""
    with opened(scratch, tenant) as engine:
        if require_sound(engine, "The backup", "Nothing was changed.") != backup.episodes[tenant]:
            raise _damaged(Path(backup.path))
        journals = {Anchor(anchors_beside(key), backup.store_id, tenant).journal for key in key_files}
        erased = erase_again(engine, (line for journal in journals for line in read_journal(journal)))
        engine.ledger.commit(lambda work: start_generation(work, generation))
        return erased


def _install(scratch: Location, target: Location, backup: Backup, key_files: Sequence[Path], config: Path) -> None:
    try:
        _copy(scratch, target, backup, key_files)
    except MemvouchError as error:
        if not (target.folder and _is_damage(error, target)):
            raise
        for damaged in target.folder.glob(f"{DATABASE_FILE}*"):
            damaged.replace(damaged.with_name(f"damaged-{damaged.name}"))
        logger.warning("The damaged database is now damaged-%s. No erasure reaches it: delete it.", DATABASE_FILE)
        _copy(scratch, target, backup, key_files)
    if target.folder and config.exists():
        with suppress(FileExistsError):
            write_atomically(target.folder / CONFIG_FILE, config.read_bytes(), replace=False)
    for tenant in backup.episodes:
        with anchored(target, tenant) as engine:
            engine.eraser.purge()


def _copy(scratch: Location, target: Location, backup: Backup, key_files: Sequence[Path]) -> None:
    with connected(scratch) as source, connected(with_changes(target, is_restoring=True)) as database:
        KeyFile(target.key_file).adopt(KeyFile(scratch.key_file))
        bring_journals(key_files, target, backup.store_id, backup.episodes)
        with database.write("") as session:
            copy_store(source, session, replace=True)


def _is_damage(error: MemvouchError, target: Location) -> bool:
    """A file that is no database counts only beside a store's key, or it might be another program's."""
    has_key = target.key_file is not None and target.key_file.exists()
    has_database = target.folder is not None and (target.folder / DATABASE_FILE).exists()
    return error.code == "database_damaged" or (error.code == "not_a_store" and has_key and has_database)


def _damaged(path: Path) -> IntegrityError:
    return IntegrityError("backup_damaged", f"{path / BACKUP_FILE} is missing or was changed. Use another backup.")
