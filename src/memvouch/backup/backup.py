"""Makes a backup: a folder with all of a store's tenants in one SQLite file, whichever database they came from."""

import os
import shutil
from contextlib import closing
from pathlib import Path

import msgspec

from memvouch.backup.tenants import Operator
from memvouch.backup.transfer import (
    copy_store,
    explaining_files,
    names_of,
    opened,
    require_sound,
    require_sound_file,
    survey,
    workspace,
)
from memvouch.engine import Engine
from memvouch.ledger.journal import update_journal
from memvouch.ledger.machines import NO_TENANT
from memvouch.storage.files import disk_full_error, make_folder, sync_folder, write_atomically
from memvouch.storage.keys import KeyFile, KeyVariable
from memvouch.storage.location import (
    BACKUP_MANIFEST,
    CONFIG_FILE,
    DATABASE_FILE,
    KEY_FILE,
    Location,
    anchors_beside,
    keep_out_of_git,
)
from memvouch.storage.schema import format_version
from memvouch.types.checks import check_path
from memvouch.types.errors import Conflict, IntegrityError, InvalidInput, NotFound
from memvouch.types.reports import Backup

# Not `memory.db`, so that a backup cannot be opened as a store, with all that has since been erased.
BACKUP_FILE = "backup.db"

_WHEN_DAMAGED = (
    "No backup was made. To keep what is left, copy the store's folder or dump its "
    "schema, and keep the key. Then mend what `memvouch verify` lists, with `rebuild` or `forget`, or restore a backup."
)


class BackupManifest(Backup, frozen=True, kw_only=True):
    """The content of `backup.json`."""

    place: tuple[str, ...] = ()  # The names of the store's place, by which its journal is told from a copy's.
    anchors: str | None = None  # The folder of that journal, if there is no key file for it to lie beside.


def back_up(engine: Engine, path: Path, include_key: bool | None) -> Backup:
    """Writes a backup in a temporary folder, verifies it, and only then gives the folder the name `path`."""
    location = engine.location
    if include_key is None:  # By default, the key is no more exposed than it is in the store itself.
        include_key = location.key_file is None or location.holds_anchors
    if location.key_file is None and not include_key:
        raise InvalidInput(
            "key_file_required",
            "A store in memory has no key file, so its backup needs the key. Leave out include_key.",
        )
    if not include_key:  # With it, the backup saves a key whose file has gone.
        engine.ledger.tenant.keys.file.require_saved()
    engine.frames.settle()
    update_journal(engine.ledger)
    Operator.of(engine).update_journals()
    with explaining_files("write the backup"):
        if os.path.lexists(path) and not (path.is_dir() and not any(path.iterdir())):
            raise Conflict("backup_exists", f"{path} is taken, and a backup overwrites nothing. Name a new folder.")
        make_folder(path.parent, mode=0o777)
        with workspace(path.parent, prefix=f"{path.name}.", suffix=".partial", leftovers="*.partial") as draft:
            try:
                backup = _write(engine, draft, path, include_key)
            except IntegrityError as error:
                raise IntegrityError(error.code, f"{error.message} {_WHEN_DAMAGED}") from None
            draft.replace(path)
        sync_folder(path.parent)
    return backup


def read_manifest(path: Path) -> BackupManifest:
    """Returns the manifest of the backup at `path`, or raises if it is no backup or is damaged."""
    try:
        backup = msgspec.json.decode((path / BACKUP_MANIFEST).read_bytes(), type=BackupManifest)
        if backup.key_file is not None:
            anchors_beside(check_path(backup.key_file, "key_file"))
        if backup.anchors is not None:
            check_path(backup.anchors, "anchors")
    except (FileNotFoundError, NotADirectoryError):
        raise NotFound("no_backup", f"{path} is no backup. Name a folder that `memvouch backup` made.") from None
    except (msgspec.DecodeError, ValueError, RecursionError, InvalidInput):
        raise IntegrityError(
            "backup_damaged", f"{path / BACKUP_MANIFEST} cannot be read. Use another backup."
        ) from None
    return backup


def _write(engine: Engine, draft: Path, path: Path, include_key: bool) -> Backup:
    from memvouch.storage.sqlite import SqliteDatabase  # A remote client loads no driver.

    ledger, location = engine.ledger, engine.location
    created_at = ledger.clock()
    scratch = draft / "store"
    scratch.mkdir()
    with closing(SqliteDatabase(scratch / DATABASE_FILE, lock_timeout=0)) as copy:
        with copy.write("") as session:
            copy_store(ledger.database, session, replace=False)
            if ledger.database.kind == "sqlite":  # Any that it lists are from before it left PostgreSQL.
                session.of_tenant(NO_TENANT).run("DELETE FROM mv_machines WHERE tenant = :tenant")
        if not copy.purge():  # Closing would also move the rows from the log into the file, but fails in silence.
            raise disk_full_error(path)
        require_sound_file(copy)
        _, tenants = survey(copy)
    key_file = draft / KEY_FILE if include_key else location.key_file
    if include_key:  # After the rows, so that it has any key that was added meanwhile.
        KeyFile(key_file).adopt(ledger.tenant.keys.file)
    copied = Location(folder=scratch, key_file=key_file, may_create=False, is_scratch=True)
    episodes = {tenant: _verified_episodes(copied, tenant) for tenant in tenants}
    (scratch / DATABASE_FILE).replace(draft / BACKUP_FILE)
    shutil.rmtree(scratch)
    if location.config_file and location.config_file.exists():  # It may have gone with the store's folder.
        write_atomically(draft / CONFIG_FILE, location.config_file.read_bytes())
    keep_out_of_git(draft)
    backup = Backup(
        path=str(path),
        store_id=ledger.tenant.store_id,
        format_version=format_version(),
        created_at=created_at,
        episodes=episodes,
        includes_key=include_key,
        key_file=location.key_path,
    )
    anchors = str(location.key_file.anchors) if isinstance(location.key_file, KeyVariable) else None
    manifest = BackupManifest(
        **msgspec.structs.asdict(backup), place=names_of(location, ledger.database), anchors=anchors
    )
    write_atomically(draft / BACKUP_MANIFEST, msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")
    return backup


def _verified_episodes(copy: Location, tenant: str) -> int:
    """Verifies a tenant of the copy as a restore will, and returns how many episodes it has."""
    with opened(copy, tenant) as engine:
        return require_sound(engine, "The store", "It could not be restored.")
