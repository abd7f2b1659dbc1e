"""What a restore finds at its destination, and how it makes room there without destroying anything."""

import itertools
import logging
from contextlib import suppress
from dataclasses import dataclass, field
from dataclasses import replace as with_changes
from pathlib import Path

from memvouch.ledger.anchor import Anchor
from memvouch.ledger.journal import Lines, lines_in_ledger
from memvouch.model.errors import Conflict, IntegrityError, MemvouchError
from memvouch.model.operations import Backup
from memvouch.operations.revocations import Access, access_in
from memvouch.operations.transfer import connected, opened, other_store_error, require_room, survey
from memvouch.storage.location import DATABASE_FILE, Location

logger = logging.getLogger("memvouch")


@dataclass(slots=True)
class Remains:
    """Of the store that is to be replaced, as far as it can be read."""

    generation: int = 0
    erasures: dict[str, Lines] = field(default_factory=dict)  # For each tenant whose erasures are all readable.
    access: dict[str, Access] = field(default_factory=dict)  # Likewise, for its tokens and members.


def inspect_destination(target: Location, backup: Backup, *, replace: bool) -> Remains:
    remains = Remains()
    try:
        with connected(with_changes(target, may_create=False)) as database:
            present, tenants = survey(database)
            if present is not None:
                require_room(present, backup.store_id, replace=replace)
            for tenant in tenants:
                with suppress(IntegrityError), database.read(tenant) as session:
                    remains.erasures[tenant] = Lines(lines_in_ledger(session))
                with suppress(IntegrityError), database.read(tenant) as session:
                    remains.access[tenant] = access_in(session)
    except MemvouchError as error:
        if error.code not in ("no_store", "database_missing") and not (replace and is_damage(error, target)):
            raise
        present, tenants = None, []
    if present is None:
        _require_free_anchors(target, backup, replace=replace)
    for tenant in tenants:
        with suppress(IntegrityError), opened(with_changes(target, is_scratch=True), tenant) as engine:
            remains.generation = max(remains.generation, engine.ledger.seen.generation)
    return remains


def is_damage(error: MemvouchError, target: Location) -> bool:
    """A file that is no database counts only beside a store's key, or it might be another program's."""
    has_key = target.key_file is not None and target.key_file.exists()
    has_database = target.folder is not None and (target.folder / DATABASE_FILE).exists()
    return error.code == "database_damaged" or (error.code == "not_a_store" and has_key and has_database)


def set_aside(folder: Path) -> None:
    """Gives the database a name that nothing has yet. Its log goes first, so as never to meet another database."""
    names = (f"damaged-{number}-{DATABASE_FILE}" for number in itertools.count(1))
    name = next(name for name in names if not any(folder.glob(f"{name}*")))
    for suffix in ("-wal", "-shm", ""):
        with suppress(FileNotFoundError):
            (folder / f"{DATABASE_FILE}{suffix}").replace(folder / f"{name}{suffix}")
    logger.warning("The damaged database is now %s. No erasure reaches it: delete it.", folder / name)


def _require_free_anchors(target: Location, backup: Backup, *, replace: bool) -> None:
    """Where no database can say whose place this is, the anchors do."""
    folder = target.anchor_folder
    assert folder is not None
    if folder.parent == target.folder:
        owners = {path.name.partition("-")[0] for path in folder.glob("*.anchor")}
        if owners and backup.store_id not in owners:
            raise other_store_error()
    elif not replace and any(Anchor(folder, backup.store_id, tenant).read() for tenant in backup.episodes):
        raise Conflict(
            "key_in_use",
            f"{target.key_file} serves this store at another place, which a restore here would lock out. If that one "
            "is lost, pass replace=True or --replace. For a second copy, set MEMVOUCH_KEY_FILE to a new path.",
        )
