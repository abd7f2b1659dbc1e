"""A backup: a folder with all of a store's tenants in one SQLite file, whichever database they came from."""

import os
import shutil
import tempfile
from contextlib import closing
from pathlib import Path

import msgspec

from memvouch.engine import Engine
from memvouch.ledger.head import claimed_head
from memvouch.model.errors import Conflict, IntegrityError, InvalidInput, NotFound
from memvouch.model.operations import Backup
from memvouch.model.paths import check_path
from memvouch.operations.transfer import copy_store, explaining_files
from memvouch.storage.copying import tenants_in
from memvouch.storage.files import disk_full_error, sync_folder, write_atomically
from memvouch.storage.key_file import KeyFile
from memvouch.storage.location import BACKUP_MANIFEST, CONFIG_FILE, KEY_FILE, anchors_beside, keep_out_of_git
from memvouch.storage.schema import format_version
from memvouch.storage.sqlite import SqliteDatabase

# Not `memory.db`, so that a backup cannot be opened as a store, with all that has since been erased.
BACKUP_FILE = "backup.db"


def back_up(engine: Engine, path: Path, include_key: bool | None) -> Backup:
    place = engine.location
    if include_key is None:  # No more exposed than the store itself is.
        include_key = place.key_file is None or place.key_file.parent == place.folder
    engine.frames.settle()
    with explaining_files("write the backup"):
        if os.path.lexists(path) and not (path.is_dir() and not any(path.iterdir())):
            raise Conflict("backup_exists", f"{path} is taken, and a backup overwrites nothing. Name a new folder.")
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(dir=path.parent, prefix=f"{path.name}.", suffix=".partial"))
        try:
            backup = _write(engine, draft, path, include_key)
            draft.replace(path)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        sync_folder(path.parent)
    return backup


def read_manifest(path: Path) -> Backup:
    try:
        backup = msgspec.json.decode((path / BACKUP_MANIFEST).read_bytes(), type=Backup)
        if backup.key_file is not None:
            anchors_beside(check_path(backup.key_file, "key_file"))
    except (FileNotFoundError, NotADirectoryError):
        raise NotFound("no_backup", f"{path} is no backup. Name a folder that `memvouch backup` made.") from None
    except (msgspec.DecodeError, ValueError, RecursionError, InvalidInput):
        raise IntegrityError(
            "backup_damaged", f"{path / BACKUP_MANIFEST} cannot be read. Use another backup."
        ) from None
    return backup


def _write(engine: Engine, draft: Path, path: Path, include_key: bool) -> Backup:
    ledger, place = engine.ledger, engine.location
    created_at = ledger.clock()
    with closing(SqliteDatabase(draft / BACKUP_FILE, lock_timeout=0)) as copy:
        with copy.write("") as session:
            copy_store(ledger.database, session, replace=False)
            episodes = {tenant: claimed_head(session.of_tenant(tenant)).seq for tenant in tenants_in(session)}
        if not copy.purge():  # Closing would also move the rows from the log into the file, but fails in silence.
            raise disk_full_error(path)
    if include_key:  # After the rows, so that it has any key that was added meanwhile.
        KeyFile(draft / KEY_FILE).adopt(ledger.tenant.keys.file)
    if place.config_file:
        write_atomically(draft / CONFIG_FILE, place.config_file.read_bytes())
    keep_out_of_git(draft)
    backup = Backup(
        path=str(path),
        store_id=ledger.tenant.store_id,
        format_version=format_version(),
        created_at=created_at,
        episodes=episodes,
        includes_key=include_key,
        key_file=str(place.key_file) if place.key_file else None,
    )
    write_atomically(draft / BACKUP_MANIFEST, msgspec.json.format(msgspec.json.encode(backup)) + b"\n")
    return backup
