"""Creates, lists and deletes a store's tenants."""

import dataclasses
import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from datetime import datetime

from memvouch.access.tokens import TokenStore
from memvouch.backup.generation import highest_number, next_generation
from memvouch.config import Config
from memvouch.engine import KINDS, Engine
from memvouch.ledger.anchor import Anchor
from memvouch.ledger.deletion import DELETE_TENANT, delete_rows, deleted_names, deletions_of, record_deletion
from memvouch.ledger.head import has_head, lock_head, open_head
from memvouch.ledger.journal import JournalLine, add_to_journal, deleted_in, deletion_lines
from memvouch.ledger.machines import Machines
from memvouch.ledger.migration import migrate
from memvouch.ledger.opening import StoreFiles, create_tenant, open_ledger
from memvouch.ledger.receipts import final_receipt
from memvouch.ledger.tenant import Tenant
from memvouch.ledger.view import View
from memvouch.storage.database import Database, Session
from memvouch.storage.keys import KeyFile, Keys
from memvouch.storage.location import Location
from memvouch.storage.schema import StoreRow, format_version, read_store_row, tenants_in
from memvouch.types.access import RIGHTS, NewToken
from memvouch.types.errors import NotFound, Unavailable
from memvouch.types.ids import Entropy
from memvouch.types.proofs import DeletedTenant, TenantErasure
from memvouch.types.time import Clock, system_clock

logger = logging.getLogger("memvouch")


@dataclasses.dataclass(frozen=True, slots=True)
class Operator:
    """Manages the tenants of one database. It needs none of them open, so it also works once the last has gone."""

    database: Database
    location: Location
    keys: Keys
    clock: Clock

    @classmethod
    def of(cls, engine: Engine) -> "Operator":
        ledger = engine.ledger
        return cls(ledger.database, engine.location, ledger.tenant.keys, ledger.clock)

    @classmethod
    @contextmanager
    def at(cls, location: Location, config: Config) -> Iterator["Operator"]:
        with closing(location.connect(config.load)) as database:
            yield cls(database, location, Keys(KeyFile(location.key_file)), system_clock)

    def create(self, name: str, actor: str) -> NewToken:
        """Creates a tenant, and returns its first token, which has every right."""
        location = dataclasses.replace(self.location, may_create=True)
        create_tenant(self.database, location, name, KINDS, self.keys)
        ledger = open_ledger(self.database, location, name, KINDS, self.clock, Entropy(), self.keys)
        return TokenStore(ledger).create(actor, RIGHTS, "first token", None)

    def names(self) -> list[str]:
        with self.database.read("") as session:
            self.store_row(session)
            return tenants_in(session)

    def delete(self, name: str) -> TenantErasure:
        """Erases a tenant in one transaction. What follows that only tidies up, since its keys are gone by then.

        Its cold files stay, unreadable, as after any erasure: a copy of the store may still depend on the same files.
        """
        with self.database.write(name) as session:
            session.lock_schema()
            store = self.store_row(session)
            if store.format_version < format_version():
                store = migrate(session, store, self.keys, KINDS)
            if not has_head(session):
                raise NotFound("tenant_not_found", f"There is no tenant {name!r}. List the tenants to see their names.")
            lock_head(session)
            deleted = _erase(session, store, self.keys, self.clock())
        self._tell_journals(store, [name])
        return TenantErasure(tenant=name, receipt=deleted.receipt, public_key=deleted.public_key, purged=self._purge())

    def deleted(self) -> list[DeletedTenant]:
        with self.database.read("") as session:
            store = self.store_row(session)
            names = deleted_names(session) if store.format_version > 1 else {}
            found = [
                each for name in names for each in deletions_of(session.of_tenant(name), store, self.keys).values()
            ]
        return sorted(found, key=lambda each: each.receipt.timestamp)

    def update_journals(self, known: Mapping[str, int] | None = None) -> dict[str, int]:
        """Tells this machine's journals and anchors of the deletions. Pass its last result to skip the known ones."""
        with self.database.read("") as session:
            store, latest = self.store_row(session), deleted_names(session)
            new = [name for name, _ in latest.items() - (known or {}).items()]
        if new:
            self._tell_journals(store, new)
        return latest

    def store_row(self, session: Session) -> StoreRow:
        """Returns the store's row, or raises if there is no store."""
        if (store := read_store_row(session)) is None:
            self.location.require_unused(self.location.names(session))
            raise self.location.no_store()
        return store

    def _tell_journals(self, store: StoreRow, names: list[str]) -> None:
        with self.database.read("") as session:
            files = StoreFiles(self.location, self.location.names(session), store.store_id)
            found = {name: deletions_of(session.of_tenant(name), store, self.keys) for name in names}
        folder = files.prepare()
        Machines(self.database, self.location, store, self.keys).enlist()
        for name, deletions in found.items():
            anchor = Anchor(folder, store.store_id, name)
            try:
                add_to_journal(anchor.journal, deletion_lines(deletions))
            except OSError as error:
                logger.warning("The journal cannot be written (%s); a backup will try again.", error.strerror)
            if deletions:
                anchor.raise_to_generation(max(deletions))

    def _purge(self) -> bool:
        try:
            return self.database.purge()
        except Unavailable as error:
            logger.warning("Erased data could not be purged yet; maintain will try again. %s", error)
            return False


def delete_again(engine: Engine, journal: Iterable[JournalLine], anchored_at: int = 0) -> bool:
    """Deletes an open tenant if the journal says that it was deleted, and returns whether it does.

    `anchored_at` is a generation that anchors may have reached. They would take an earlier deletion for a rollback.
    """
    ledger, tenant = engine.ledger, engine.ledger.tenant
    if generation := deleted_in(journal, tenant.root.public_pem):
        with ledger.database.write(tenant.name) as session:
            _erase(session, tenant.store, tenant.keys, ledger.clock(), max(generation, anchored_at + 1))
    return generation is not None


def _erase(
    session: Session, store: StoreRow, keys: Keys, now: datetime, generation: int | None = None
) -> DeletedTenant:
    """Signs a receipt, and puts it in the tenant's place. A deletion that is repeated keeps its `generation`."""
    tenant = Tenant(session, store, keys, KINDS)
    head = open_head(lock_head(session), tenant)
    receipt = final_receipt(View(session, tenant, head, {}), DELETE_TENANT, now)
    deleted = DeletedTenant(tenant=tenant.name, receipt=receipt, public_key=tenant.root.public_pem)
    delete_rows(session)
    record_deletion(session, store, keys, generation or next_generation(now, highest_number(head)), deleted)
    return deleted
