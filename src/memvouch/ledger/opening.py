"""Opening a tenant's ledger: creating or migrating the store if need be, and finding the anchor to check it against."""

import logging
import secrets
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from memvouch.ledger.anchor import Anchor, Mark
from memvouch.ledger.deletion import Deletions, deleted_names, deletions_of
from memvouch.ledger.episode import sha256
from memvouch.ledger.head import Head, has_head, read_head, require_tip, save_head
from memvouch.ledger.journal import add_to_journal, catch_up_journal, read_journal, require_repeated, require_up_to_date
from memvouch.ledger.ledger import Ledger
from memvouch.ledger.machines import Machines
from memvouch.ledger.migration import migrate, readable_in_this_format
from memvouch.ledger.tenant import Tenant, masters_in_use
from memvouch.storage.database import Database, Session
from memvouch.storage.files import write_atomically
from memvouch.storage.keys import KeyFile, Keys
from memvouch.storage.location import DATABASE_FILE, Location, path_name
from memvouch.storage.places import Place, Places
from memvouch.storage.schema import StoreRow, create, format_version, read_store_row, tenants_in
from memvouch.types.bodies import Body
from memvouch.types.errors import Conflict, IntegrityError, NotFound
from memvouch.types.ids import Entropy
from memvouch.types.time import Clock, machine_zone

logger = logging.getLogger("memvouch")


def open_ledger(
    database: Database,
    location: Location,
    name: str,
    kinds: Iterable[type[Body]],
    clock: Clock,
    entropy: Entropy,
    keys: Keys | None = None,
) -> Ledger:
    """Opens the ledger of the tenant `name`, creating the store or the tenant on first use if the location allows.

    Args:
        kinds: The `Body` classes that its episodes may hold.
        keys: The keys, if another tenant of the store has them already.

    Raises:
        NotFound: There is no such store or tenant, and `location.may_create` is false.
        IntegrityError: The key is wrong or missing, the head is forged, or the ledger was cut short or rolled back.
    """
    keys = keys or Keys(KeyFile(location.key_file))
    database = readable_in_this_format(database, keys, kinds)
    with database.read(name) as session:
        store, names = read_store_row(session), location.names(session)
        is_ready = store is not None and store.format_version == format_version() and has_head(session)
    was_format_1 = store is not None and store.format_version == 1
    if store is None or not is_ready:
        with database.write(name) as session:
            store = _prepare(session, keys, location, names, kinds)

    files = StoreFiles(location, names, store.store_id)
    anchor = Anchor(files.prepare(was_format_1=was_format_1), store.store_id, name)
    mark = anchor.read()
    with database.read(name) as session:
        tenant = Tenant(session, store, keys, kinds)
        head = read_head(session, tenant)
        require_tip(session, head)
        anchor.require(session, head, mark)
        require_repeated(session, head, anchor.journal, mark, tenant.root.public_pem)
        if files.is_copy:
            require_up_to_date(session, head, anchor.journal, tenant.root.public_pem)
    if mark is None and head.seq and anchor.path:
        logger.warning("No anchor at %s: a rollback before now would not show. Making a new one.", anchor.path)
    anchor.raise_to(head)
    files.confirm()
    ledger = Ledger(database, tenant, head, anchor, Machines(database, location, store, keys), clock, entropy)
    with suppress(OSError, IntegrityError):  # A store that is damaged, or can only be read, must still open.
        catch_up_journal(ledger)
    return ledger


def create_tenant(database: Database, location: Location, name: str, kinds: Iterable[type[Body]], keys: Keys) -> None:
    """Creates a tenant, and the store if need be. Raises `Conflict` if the tenant exists."""
    with database.write(name) as session:
        session.lock_schema()
        if read_store_row(session) and has_head(session):
            raise Conflict("tenant_exists", f"There is already a tenant {name!r}. Choose another name.")
        _prepare(session, keys, location, location.names(session), kinds)


def _prepare(
    session: Session, keys: Keys, location: Location, names: Sequence[str], kinds: Iterable[type[Body]]
) -> StoreRow:
    """Creates or migrates the store, and creates the tenant. Another process may have done either meanwhile."""
    session.lock_schema()
    store = read_store_row(session)
    existed = store is not None
    if store is None:
        location.require_unused(names)
        if not location.may_create:
            raise location.no_store()
        master = keys.file.create_if_missing()
        store = create(session, StoreRow(secrets.token_hex(12), format_version(), master, machine_zone()))
    keys.file.cipher(store.first_master)  # A wrong key must change nothing.
    if store.format_version < format_version():
        store = migrate(session, store, keys, kinds)
    if not has_head(session):
        if existed and not _is_vouched_for(session, store, keys):
            raise IntegrityError("head_changed", "No ledger vouches for the store's id. Restore a backup.")
        _create_tenant(session, store, keys, location, names)
    return store


def _is_vouched_for(session: Session, store: StoreRow, keys: Keys) -> bool:
    """Returns whether any tenant's head, or else any deletion, was sealed for a store with this id."""
    if any(_has_sound_head(session.of_tenant(name), store, keys) for name in tenants_in(session)):
        return True
    return any(deletions_of(session.of_tenant(name), store, keys) for name in deleted_names(session))


def _has_sound_head(session: Session, store: StoreRow, keys: Keys) -> bool:
    with suppress(IntegrityError):
        read_head(session, Tenant(session, store, keys, ()))
        return True
    return False


def _create_tenant(session: Session, store: StoreRow, keys: Keys, location: Location, names: Sequence[str]) -> None:
    """Creates a tenant, unless its keys or its anchor show that it existed and has lost its head."""
    anchor = Anchor(StoreFiles(location, names, store.store_id).source, store.store_id, session.tenant)
    if keys.all(session):
        raise IntegrityError("head_changed", "The ledger's head is missing. Restore a backup.")
    mark = anchor.read()
    if (generation := first_generation(deletions_of(session, store, keys), mark)) is None:
        assert mark is not None
        raise anchor.rolled_back(mark)
    if not location.may_create:
        raise NotFound("no_store", f"The store at {location} has no tenant {session.tenant!r}. Check its spelling.")
    # A variable's newest key may not have reached every process yet. It has once a tenant has been rotated to it.
    master = keys.file.newest(among=masters_in_use(session) if keys.file.is_variable else ())
    Tenant.create_keys(session, keys, master)
    # Its events are numbered on from the generation, so that none has the id of an earlier tenant's.
    head = Head(master=master, generation=generation, event_seq=generation, events_pruned=generation)
    save_head(session, Tenant(session, store, keys, ()), head)


def first_generation(deletions: Deletions, mark: Mark | None) -> int | None:
    """Returns the generation in which a new tenant starts, or None if the mark shows that the database has lost one."""
    generation = max(deletions, default=0)
    if mark is None or mark.generation < generation:
        return generation
    is_of_a_deletion = mark.generation and not mark.seq  # A restore of an older backup drops the deletion's row.
    return mark.generation if is_of_a_deletion else None


class StoreFiles:
    """Finds the anchors and journals that belong to the store at one place.

    A key in the store's folder travels with it, and so do its anchors. With the key elsewhere, each place has a folder
    of its own (see `storage/places.py`), and a place that is new is one of four things:

    - The store's first. It starts from the files of format 1, which name no place, if there are any.
    - A folder that was moved: it says where it last was, and no database is there. It starts from that place's files.
    - A PostgreSQL standby that was promoted at another address. It starts from its primary's files.
    - A copy. It starts as a first place does, but with the original's journals, so as not to serve what was erased.

    Files are only ever copied to a new place, so nothing that is done there can change another's.
    """

    def __init__(self, location: Location, names: Sequence[str], store_id: str) -> None:
        self._location, self._names, self._store_id = location, tuple(names), store_id
        self.folder = self.source = root = location.anchor_folder  # Where the files belong, and where they are now.
        self.is_known, self.is_copy = True, False
        if root is None or location.holds_anchors:
            self._places = None
            return
        self._places = places = Places(root, store_id)
        known, primary = places.find(names), places.before_failover(names[-1])
        if known and primary and primary in places.onward_from(known):  # It has failed over, and now back.
            known = primary
        self.is_known = known is not None
        self.folder = known or root / f"{store_id}-{sha256(names[-1].encode())[-16:]}"
        last = location.moved_from()
        self._came_from = places.find([path_name(last)]) if last else primary
        # If the key lies in another store's folder, then the files beside it are that store's.
        is_borrowed = (root.parent / DATABASE_FILE).exists()
        origin = known or self._came_from
        self.is_copy = places[origin].is_copy if origin else is_borrowed or bool(places)
        self.source = origin or (self.folder if is_borrowed else root)

    def succeed(self, predecessor: Path | None) -> None:
        """Makes this the place to which a move or a restore has brought the store."""
        if self._places is not None and not self.is_known:
            if predecessor in self._places:
                self._came_from = self.source = predecessor
            self.is_copy = self._came_from is not None and self._places[self._came_from].is_copy
        self.prepare()
        self.confirm()

    def prepare(self, *, was_format_1: bool = False) -> Path | None:
        """Gives a new place its files and its record. Returns the folder that has the anchors.

        Format 1 recorded no place, so a database of that format may be the original, and takes over no other's journal.
        """
        if self._places is None or self.is_known:
            return self.folder
        assert self.folder is not None
        assert self.source is not None
        is_new_copy = self.is_copy and not self._came_from
        try:
            self.folder.parent.mkdir(exist_ok=True, mode=0o700)
            self.folder.mkdir(exist_ok=True, mode=0o700)
            for pattern in ("*.anchor", "*.jsonl"):
                for path in self.source.glob(f"{self._store_id}-{pattern}"):
                    with suppress(FileExistsError):
                        write_atomically(self.folder / path.name, path.read_bytes(), replace=False)
            if is_new_copy and not was_format_1:
                originals = [folder for folder, place in self._places.items() if not place.is_copy]
                for path in (path for folder in originals for path in folder.glob("*.jsonl")):
                    add_to_journal(self.folder / path.name, read_journal(path))
            self._places.save(self.folder, Place(store_id=self._store_id, names=self._names, is_copy=self.is_copy))
        except OSError as error:
            logger.warning("%s cannot be written (%s), so a loss could go unnoticed.", self.folder, error.strerror)
            return self.source
        if is_new_copy:
            logger.warning("%s is a copy of a store with the same key. It gets anchors of its own.", self._location)
        return self.folder

    def confirm(self) -> None:
        """Records that the store is here. Call it once the database has passed its anchor's check."""
        places, folder = self._places, self.folder
        if places is None or folder is None:
            return
        with suppress(OSError):  # A store that can only be read must still open.
            if place := places.get(folder):
                if self._came_from and self._came_from != folder:
                    places.save(self._came_from, replace(places[self._came_from], successor=folder.name))
                names = tuple(dict.fromkeys(place.names + self._names))
                links = tuple(dict.fromkeys(place.links + self._location.links()))
                # A store that is still here did not leave: whatever was taken for its successor is a copy.
                places.save(folder, replace(place, names=names, links=links, successor=None))
        with suppress(OSError):
            self._location.note_folder(self._store_id)
