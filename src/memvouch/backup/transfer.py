"""The steps that backing up, restoring and moving share.

They open, check and copy a store's tenants, find its key and journals, and keep a folder for work in progress.
"""

import dataclasses
import logging
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from memvouch.config import Config, LoadSettings
from memvouch.engine import Engine
from memvouch.ledger.anchor import Anchor
from memvouch.ledger.deletion import deleted_names
from memvouch.ledger.head import has_head, head_row, lock_head
from memvouch.ledger.journal import lost_lines
from memvouch.ledger.machines import NO_TENANT
from memvouch.ledger.opening import StoreFiles
from memvouch.storage.database import Database, Session
from memvouch.storage.files import disk_full_error, is_out_of_room, write_atomically
from memvouch.storage.keys import KeyFile, KeySource
from memvouch.storage.location import CONFIG_FILE, Location
from memvouch.storage.places import Places
from memvouch.storage.schema import StoreRow, create, read_store_row, table_names, tenants_in
from memvouch.types.errors import Conflict, IntegrityError, InvalidInput, Unavailable
from memvouch.types.ids import Entropy
from memvouch.types.time import system_clock

logger = logging.getLogger("memvouch")

_UNUSED_JOURNAL = (
    "The journal in %s is that of another copy of this store, and is not used. If that copy took the original's "
    "place, append its .erasures.jsonl files to this store's, and restore again."
)
_LOCK, _CONTENT = "memvouch.lock", "content"

_BYTES_PER_BATCH = 4 * 2**20
_ATTEMPTS = 5
_OVERWRITE_HEAD = "ON CONFLICT (tenant) DO UPDATE SET state = excluded.state, mac = excluded.mac"


def connected(location: Location) -> closing[Database]:
    return closing(location.connect(LoadSettings()))


def opened(location: Location, tenant: str) -> closing[Engine]:
    """Opens a tenant with no model and no sinks. Opening brings its format up to date."""
    return closing(Engine(location, tenant, "none", Config(), system_clock, Entropy()))


def anchored(location: Location, home: StoreFiles, tenant: str) -> closing[Engine]:
    """Opens a tenant that has just been put here, and takes its ledger's end as the anchor."""
    with opened(dataclasses.replace(location, is_scratch=True), tenant) as engine:
        Anchor(home.folder, engine.ledger.tenant.store_id, tenant).raise_to(engine.ledger.seen)
    return opened(location, tenant)


def survey(database: Database) -> tuple[StoreRow | None, list[str]]:
    """Returns the store's record, if the database holds a store, and its tenants."""
    with database.read("") as session:
        store = read_store_row(session)
        return store, tenants_in(session) if store else []


def names_of(location: Location, database: Database) -> tuple[str, ...]:
    """Returns the names by which anchors and journals know this location."""
    with database.read("") as session:
        return location.names(session)


def require_sound_file(database: Database) -> None:
    with database.read("") as session:
        session.require_sound_file()


def require_sound(engine: Engine, what: str, next_step: str) -> int:
    """Verifies a tenant, and returns how many episodes it has. Call `require_sound_file` first."""
    engine.ledger.verifies_file = False
    report = engine.verify(None)
    if not report.ok:
        first = report.problems[0]
        raise IntegrityError(
            first.code, f"{what} is damaged, in tenant {engine.ledger.tenant.name!r}. {first.message} {next_step}"
        )
    return report.episodes


def require_whole_journals(anchors: Iterable[Anchor]) -> None:
    for anchor in anchors:
        if lost := lost_lines(anchor.journal):
            raise IntegrityError(
                "journal_damaged",
                f"Line {lost[0]} of {anchor.journal} is damaged, so what it recorded could be undone. Put a sound "
                "copy of the file there, or delete the line to accept that. Nothing was changed.",
            )


def copy_store(source: Database, target: Session, *, replace: bool) -> None:
    """Copies every tenant. Each is read in a snapshot of its own, which is enough because tenants share nothing."""
    store, tenants = survey(source)
    assert store is not None
    target.lock_schema()
    present = read_store_row(target)
    require_room(present, store.store_id, replace=replace)
    if present is None:
        create(target, store)
    for tenant in tenants:
        replace_tenant(source, target.of_tenant(tenant))
    with source.read("") as session:  # Last, so that a tenant which is deleted meanwhile is known to be.
        for name in deleted_names(session):
            _copy_table(session.of_tenant(name), target.of_tenant(name), "mv_deletions", "ON CONFLICT DO NOTHING")
        _copy_table(session.of_tenant(NO_TENANT), target.of_tenant(NO_TENANT), "mv_machines", "ON CONFLICT DO NOTHING")
    target.flush()


def bring_config(config: Path | None, target: Location) -> None:
    """Copies the settings file, since a store on the defaults would feed no sink, and might use another model."""
    if config is None or not config.exists():
        return
    if target.folder is None:
        logger.warning(
            "A PostgreSQL store has no folder for its settings. Keep a copy of %s and give it to every process, "
            "with MEMVOUCH_CONFIG, --config or config=, or the defaults apply.",
            config,
        )
        return
    with suppress(FileExistsError):
        write_atomically(target.folder / CONFIG_FILE, config.read_bytes(), replace=False)


def require_room(present: StoreRow | None, store_id: str, *, replace: bool) -> None:
    """Raises `Conflict` unless the destination is empty, or holds this same store and may be replaced."""
    if present is not None and present.store_id != store_id:
        raise other_store_error()
    if present is not None and not replace:
        raise Conflict(
            "store_exists",
            "The destination already holds this store. Choose an empty one or, to restore over it and lose what was "
            "written after the backup, pass replace=True or --replace.",
        )


def other_store_error() -> Conflict:
    return Conflict("other_store", "The destination holds another store. Choose an empty folder or schema.")


def require_lasting(location: Location) -> None:
    if location.key_file is None:
        raise InvalidInput("invalid_location", "A store in memory would be gone at once. Name a folder or a URL.")


@contextmanager
def explaining_files(action: str) -> Iterator[None]:
    """Turns an `OSError` into an error that says which `action` failed, and what to check."""
    try:
        yield
    except OSError as error:
        if is_out_of_room(error):
            raise disk_full_error(error.filename or "the copy") from None
        raise Unavailable(
            "storage_failed",
            f"Could not {action}: {error.strerror} ({error.filename}). Check the path, its permissions and its disk.",
        ) from None


def key_that_opens(database: Database, key_files: Sequence[KeySource]) -> KeySource:
    """Returns the first of these key files that has every master key which the database needs."""
    with database.read("") as session:
        needed = session.unscoped("SELECT first_master FROM mv_store UNION SELECT master FROM mv_keys")
    for path in key_files:
        if KeyFile(path).holds(key_id for [key_id] in needed):
            return path
    raise IntegrityError(
        "key_missing",
        f"This store's key is not at {' or '.join(dict.fromkeys(map(str, key_files)))}, and nothing can be read "
        "without it. Name its key file with key_file= or --key-file.",
    )


def anchor_folders(
    roots: Iterable[Path], store_id: str, origin: Sequence[str], destination: Sequence[str] = ()
) -> list[Path]:
    """Returns the folders that hold this store's anchors and journals, but not those of its copies.

    They are those of the places with these names, and of wherever the store went from there. In each root the folder
    that names no place comes first, and the last place that the store had comes last.
    """
    folders: list[Path] = []
    for root in dict.fromkeys(roots):
        places = Places(root, store_id)
        came_from, goes_to = places.find(origin), places.find(destination)
        if goes_to:
            found = [*filter(None, [came_from]), *places.onward_from(goes_to)]
        elif came_from:
            found = [*places.onward_from(came_from)]
        else:  # The backup has format 1, or was made at a place that this machine never used.
            found = [folder for folder, place in places.items() if not place.is_copy]
            found.sort(key=lambda folder: places[folder].successor is None)
        # After a failover, two URLs for one server can each have a place, and those then share a name.
        sharing = [folder for folder, place in places.items() if {*place.names} & {*origin, *destination}]
        found[:0] = [folder for folder in sharing if folder not in found]
        folders += [root, *found]
        for folder in places.keys() - found:
            if any(folder.glob("*.jsonl")) and not places[folder].successor:
                logger.warning(_UNUSED_JOURNAL, folder)
    return list(dict.fromkeys(folders))


@contextmanager
def workspace(parent: Path, *, prefix: str, suffix: str, leftovers: str) -> Iterator[Path]:
    """Gives an empty, private folder for work in progress, which may be renamed.

    No erasure reaches such a folder, so it first removes those that a killed process left. `leftovers` is the pattern
    of their names.
    """
    from filelock import FileLock

    for folder in parent.glob(leftovers):
        # The content is made under the lock, and a lock ends with its process. So this one's owner has gone.
        with suppress(OSError):
            if not folder.is_symlink() and (folder / _LOCK).is_file() and (folder / _CONTENT).is_dir():
                with FileLock(folder / _LOCK, timeout=0):
                    shutil.rmtree(folder / _CONTENT)
                shutil.rmtree(folder)

    folder = Path(tempfile.mkdtemp(dir=parent, prefix=prefix, suffix=suffix))
    try:
        with FileLock(folder / _LOCK):
            (folder / _CONTENT).mkdir(mode=0o700)
            try:
                yield folder / _CONTENT
            finally:
                shutil.rmtree(folder / _CONTENT, ignore_errors=True)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def replace_tenant(source: Database, target: Session) -> None:
    """Makes the target's rows of its tenant the same as the source's. Both must have the current format.

    The databases may be of either kind. The rows stay sealed, so no hash or signature changes.
    """
    for _ in range(_ATTEMPTS):
        with source.read(target.tenant) as session:
            head = head_row(session)
            _replace_rows(session, target)
            # Within a snapshot the head cannot change. But Citus ends a snapshot in silence when it moves a shard.
            if head_row(session) == head:
                return
    raise Unavailable(
        "store_busy",
        f"The database kept no snapshot of tenant {target.tenant!r} for long enough to copy it, as happens while "
        "shards are moved. Try again afterwards.",
    )


def _replace_rows(source: Session, target: Session) -> None:
    lock_head(target)
    if has_head(target):
        target.note_moved_rows()
    for table in table_names():
        if table == "mv_heads":  # Updated in place, so that writers who wait for its lock still find it.
            _copy_table(source, target, table, _OVERWRITE_HEAD)
        elif table not in ("mv_store", "mv_deletions"):
            target.run(f"DELETE FROM {table} WHERE tenant = :tenant")
            _copy_table(source, target, table)
    target.flush()


def _copy_table(source: Session, target: Session, table: str, on_conflict: str = "") -> None:
    waiting = 0
    for _, *values in source.stream(f"SELECT * FROM {table} WHERE tenant = :tenant"):
        target.insert(f"INSERT INTO {table} VALUES (:tenant{', ?' * len(values)}) {on_conflict}", *values)
        waiting += 256 + sum(len(value) for value in values if isinstance(value, bytes))
        if waiting > _BYTES_PER_BATCH:
            target.flush()
            waiting = 0
