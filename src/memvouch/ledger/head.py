"""The head: one authenticated row that says where a tenant's ledger ends, and whether caches still hold."""

from typing import Protocol

import msgspec

from memvouch.ledger.episode import sha256
from memvouch.ledger.tenant import Tenant
from memvouch.model.errors import IntegrityError
from memvouch.storage.database import Session

_SELECT = "SELECT state, mac FROM mv_heads WHERE tenant = :tenant"


class Head(msgspec.Struct, frozen=True, kw_only=True):
    seq: int = 0
    hash: str | None = None
    generation: int = 0  # How many times the ledger has been restored from a backup.
    event_seq: int = 0
    events_pruned: int | None = None  # If it is known: every event after this one must still be in the outbox.
    master: str  # The master key that wraps this tenant's keys.
    signing_epoch: int = 1
    directory: str = ""  # A random token, replaced whenever a name, key, member or policy changes.
    model: str | None = None  # The model that made the stored vectors.
    model_changes: int = 0
    index_revision: int = 0  # Rises when indexes change in a way that no episode tells, as when vectors come late.


class End(Protocol):
    """Where a ledger once ended."""

    @property
    def generation(self) -> int: ...
    @property
    def seq(self) -> int: ...
    @property
    def hash(self) -> str | None: ...


def has_head(session: Session) -> bool:
    return session.row(_SELECT) is not None


def lock_head(session: Session) -> None:
    """Keeps the tenant's writers out until the transaction ends."""
    session.locked_row(_SELECT)


def read_head(session: Session, tenant: Tenant, *, lock: bool = False) -> Head:
    row = session.locked_row(_SELECT) if lock else session.row(_SELECT)
    if row is None or not tenant.hasher.matches(("head", sha256(row[0])), row[1]):
        raise _changed()
    return msgspec.json.decode(row[0], type=Head)


def claimed_head(session: Session) -> Head:
    """Not authenticated, for those who copy a tenant without its keys."""
    [(state, _)] = session.rows(_SELECT)
    try:
        return msgspec.json.decode(state, type=Head)
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise _changed() from None


def save_head(session: Session, tenant: Tenant, head: Head) -> None:
    state = msgspec.json.encode(head)
    session.run(
        "INSERT INTO mv_heads VALUES (:tenant, ?, ?) "
        "ON CONFLICT (tenant) DO UPDATE SET state = excluded.state, mac = excluded.mac",
        *(state, tenant.hasher.digest(("head", sha256(state)))),
    )


def holds(session: Session, head: Head, seq: int, episode_hash: str | None) -> bool:
    """Whether the chain that ends in `head` has this episode."""
    if seq == 0:
        return True
    row = session.row("SELECT header FROM mv_episodes WHERE tenant = :tenant AND seq = ?", seq)
    return seq <= head.seq and row is not None and sha256(row[0]) == episode_hash


def continues(session: Session, head: Head, end: End) -> bool:
    """Whether the ledger has grown from there, or has since been restored, which only a holder of the key can do."""
    return head.generation > end.generation or holds(session, head, end.seq, end.hash)


def require_tip(session: Session, head: Head) -> None:
    if not holds(session, head, head.seq, head.hash):
        raise IntegrityError(
            "chain_truncated",
            f"The ledger should end at episode {head.seq}, which is gone or changed. Restore a backup.",
        )


def _changed() -> IntegrityError:
    return IntegrityError("head_changed", "The ledger's head is missing or was changed. Restore a backup.")
