"""Names, such as an actor's or a space's, behind opaque ids.

The ledger and the outbox hold only the ids. Erasing a name's row leaves them pointing at nobody.
"""

from memvouch.model.errors import IntegrityError
from memvouch.storage.database import Session, is_shredded
from memvouch.storage.sealing import Cipher, Hasher


class Names:
    def __init__(self, cipher: Cipher, hasher: Hasher) -> None:
        self._cipher = cipher
        self._hasher = hasher

    def add(self, session: Session, kind: str, name: str, opaque_id: str) -> None:
        sealed = self._cipher.seal(("name", kind, opaque_id), name.encode())
        lookup = self._hasher.digest(("name", kind, name))
        session.insert("INSERT INTO mv_names VALUES (:tenant, ?, ?, ?, ?)", opaque_id, kind, lookup, sealed)

    def id_of(self, session: Session, kind: str, name: str) -> str | None:
        row = session.row(
            "SELECT id, sealed FROM mv_names WHERE tenant = :tenant AND kind = ? AND lookup = ?",
            *(kind, self._hasher.digest(("name", kind, name))),
        )
        if row is None:
            return None
        if self._open(kind, *row) != name:  # Or one swapped lookup would hand out another person's space.
            raise _changed(row[0])
        return str(row[0])

    def name_of(self, session: Session, kind: str, opaque_id: str) -> str | None:
        row = session.row("SELECT sealed FROM mv_names WHERE tenant = :tenant AND id = ?", opaque_id)
        return None if row is None or is_shredded(row[0]) else self._open(kind, opaque_id, row[0])

    def all(self, session: Session, kind: str) -> dict[str, str]:
        """Names by their ids."""
        rows = session.rows("SELECT id, sealed FROM mv_names WHERE tenant = :tenant AND kind = ?", kind)
        return {id_: self._open(kind, id_, sealed) for id_, sealed in rows if not is_shredded(sealed)}

    def erase(self, session: Session, opaque_id: str) -> None:
        session.shred("mv_names", ["lookup", "sealed"], "tenant = :tenant AND id = ?", opaque_id)

    def _open(self, kind: str, opaque_id: str, sealed: bytes) -> str:
        name = self._cipher.open(("name", kind, opaque_id), sealed)
        if name is None:
            raise _changed(opaque_id)
        return name.decode()


def _changed(opaque_id: str) -> IntegrityError:
    return IntegrityError("name_changed", f"The name with id {opaque_id} was changed or moved. Restore a backup.")
