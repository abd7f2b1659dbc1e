"""The machines that keep a journal for a PostgreSQL store, so that none is overlooked when commits have been lost.

A machine enlists as it opens the store, well before it journals anything. It leaves a random id in a file among its
anchors, and the same id in the database. A folder that has the file is taken to have that machine's journal too:

    The database lists A, B and C.
    `accept-loss` runs on A. B shares A's volume, so the files of both are there.
    C is down, and may hold the only record of an erasure. The command is refused until it gets C's folder, or is
    told to go on without C.
"""

import logging
import secrets
import socket
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from memvouch.ledger.episode import sha256
from memvouch.storage.database import Database
from memvouch.storage.files import write_atomically
from memvouch.storage.keys import Keys
from memvouch.storage.location import Location
from memvouch.storage.schema import StoreRow
from memvouch.storage.sealing import Cipher
from memvouch.types.errors import MemvouchError

logger = logging.getLogger("memvouch")

NO_TENANT = ""  # The rows are the whole store's, and are filed under a name that no tenant can have.


class Machines:
    """One store's list of machines. On SQLite, which only one machine can use, none enlists."""

    def __init__(self, database: Database, location: Location, store: StoreRow, keys: Keys) -> None:
        self._database, self._store, self._keys = database, store, keys
        self._folder = location.anchor_folder if location.url else None

    def enlist(self) -> None:
        """Adds this machine, unless it is listed. It only warns on failure, which must stop no read or erasure."""
        if self._folder is None:
            return
        # Each host has its own file, so that a folder which was copied to another host is a second machine's.
        host = socket.gethostname()
        file = self._folder / f"{self._store.store_id}-{sha256(host.encode())[-16:]}.machine"
        try:
            if not file.exists():
                self._folder.mkdir(exist_ok=True, mode=0o700)
                with suppress(FileExistsError):
                    write_atomically(file, secrets.token_hex(16).encode(), replace=False)
            machine = _id_in(file)
            query = "SELECT 1 FROM mv_machines WHERE tenant = :tenant AND id = ?"
            with self._database.read(NO_TENANT) as session:
                session.release_snapshot()
                if session.row(query, machine):
                    return
            sealed = self._cipher.seal(("machine", machine), f"{host}:{self._folder}".encode(errors="replace"))
            with self._database.write(NO_TENANT) as session:
                session.run("INSERT INTO mv_machines VALUES (:tenant, ?, ?) ON CONFLICT DO NOTHING", machine, sealed)
        except (OSError, MemvouchError) as error:
            logger.warning("This machine cannot be listed (%s), so accept-loss would not ask for its journal.", error)

    def missing_from(self, folders: Iterable[Path]) -> dict[str, str]:
        """Returns, by their ids, the host and folder of each machine whose journal is in none of these folders."""
        found = {_id_in(file) for folder in folders for file in folder.glob(f"{self._store.store_id}-*.machine")}
        with self._database.read(NO_TENANT) as session:
            rows = session.rows("SELECT id, sealed FROM mv_machines WHERE tenant = :tenant ORDER BY id")
        listed = {machine: self._cipher.open(("machine", machine), sealed) for machine, sealed in rows}
        return {machine: (where or b"unknown").decode() for machine, where in listed.items() if machine not in found}

    def remove(self, machines: Collection[str]) -> None:
        """Takes machines off the list. One that comes back enlists again."""
        if machines:
            with self._database.write(NO_TENANT) as session:
                session.run("DELETE FROM mv_machines WHERE tenant = :tenant AND id IN (?*)", list(machines))

    @property
    def _cipher(self) -> Cipher:
        return self._keys.file.cipher(self._store.first_master)  # The one key that every process has.


def described(machines: dict[str, str]) -> str:
    return ", ".join(f"{machine} ({where})" for machine, where in machines.items())


def _id_in(file: Path) -> str:
    """Returns the id that a file stands for. Whatever has become of its content, that gives a well-formed one."""
    return sha256(file.read_bytes())[-12:]
