"""The head: the one authenticated row that says where a tenant's ledger ends.

Every read and every commit starts here, and all trust in other rows derives from it.

Invariants:

1. The row carries a keyed hash, which also covers the store's id and time zone. Only a holder of the tenant's key can
   make a head, so a forged one is never read from or built upon.
2. It holds the hash of the last episode, and the roots of the lookups and the register. Through those it vouches for
   every episode, and for which names and tokens exist.
3. Every commit that writes anything changes it, and saves it by compare-and-set. So of two writers that start from the
   same head, only one can commit, even if the database let both take the lock:

    A locks and reads head 7.
    The database loses that lock. B locks and reads head 7, and saves head 8.
    A's `swap_head` finds no row with head 7's keyed hash, and its transaction is undone (`lock_lost`).

4. There is no cache invalidation: each read compares its caches with the head's counters and tokens.

A genuine but older head passes all of these checks. The anchor, and `Ledger.seen`, exist to catch that.
"""

from contextlib import suppress
from typing import NamedTuple, Protocol

import msgspec

from memvouch.ledger.episode import DamagedEpisode, Episode, sha256
from memvouch.ledger.tenant import Tenant
from memvouch.storage.database import RolledBack, Session
from memvouch.storage.sealed_set import Root
from memvouch.storage.sealing import Identity
from memvouch.types.errors import IntegrityError, Unavailable

_SELECT = "SELECT mac, state FROM mv_heads WHERE tenant = :tenant"
_VERSION = 2  # It is part of the keyed hash, so a process of an earlier release refuses the head and cannot spoil it.


class Head(msgspec.Struct, frozen=True, kw_only=True):
    """A tenant's state after a commit. `seq` and `hash` are those of its last episode."""

    seq: int = 0
    hash: str | None = None
    generation: int = 0  # It rises with each restore from a backup.
    event_seq: int = 0
    events_pruned: int | None = None  # If it is known: every event after this one must still be in the outbox.
    master: str  # The master key that wraps this tenant's keys.
    signing_epoch: int = 1
    directory: str = ""  # A random token, replaced whenever a name, key, member or policy changes.
    model: str | None = None  # The model that made the stored vectors.
    model_changes: int = 0
    all_embedded: bool = True  # If so, a memory that has no vectors has lost them.
    embedded_through: int = 0  # If not, those that await the model come after this seq.
    index_revision: int = 0  # Rises when indexes change in a way that no episode tells, as after a rebuild.
    late_vectors: int = 0  # Rises when vectors are stored for memories that were written without them.
    commits: int = 0  # Every commit changes the head, so that saving it can tell that another came between.
    lookups: Root = Root()
    register: Root = Root()


class HeadRow(NamedTuple):
    """The head as it is stored. A missing row is read as an empty one, which `open_head` refuses."""

    mac: bytes = b""
    state: bytes = b""  # The `Head`, as JSON.


_decode = msgspec.json.Decoder(Head).decode


class End(Protocol):
    """A point at which a ledger once ended: an earlier `Head`, or an anchor's `Mark`."""

    @property
    def generation(self) -> int: ...
    @property
    def seq(self) -> int: ...
    @property
    def hash(self) -> str | None: ...


def has_head(session: Session) -> bool:
    return session.row(_SELECT) is not None


def lock_head(session: Session) -> HeadRow:
    """Keeps the tenant's other writers out until the transaction ends, and returns the head's row."""
    row = session.locked_row("mv_heads", "mac, state", "tenant = :tenant")
    return HeadRow(*row) if row else HeadRow()


def head_row(session: Session) -> HeadRow:
    """Returns the head's row, without locking or authenticating it."""
    row = session.row(_SELECT)
    return HeadRow(*row) if row else HeadRow()


def read_head(session: Session, tenant: Tenant) -> Head:
    """Reads and authenticates the head. Raises as `open_head` does."""
    return open_head(head_row(session), tenant)


def open_head(row: HeadRow, tenant: Tenant, version: int = _VERSION) -> Head:
    """Authenticates and decodes a row. Raises `IntegrityError` (`head_changed`) if it is missing or forged."""
    mac, state = row
    if not tenant.hasher.matches(_identity(tenant, state, version), mac):
        raise _changed()
    return _decode(state)


def claimed_head(session: Session) -> Head:
    """Decodes the head without authenticating it, for code that copies a tenant and does not have its keys."""
    try:
        return _decode(head_row(session).state)
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise _changed() from None


def claimed_heads(session: Session) -> dict[str, Head]:
    """Decodes every tenant's head without authenticating it. It leaves out any that is damaged."""
    heads = {}
    for tenant, state in session.unscoped("SELECT tenant, state FROM mv_heads"):
        with suppress(msgspec.DecodeError, UnicodeDecodeError):
            heads[tenant] = _decode(state)
    return heads


def save_head(session: Session, tenant: Tenant, head: Head) -> None:
    """Saves the head of a tenant that is being created or migrated. A commit uses `swap_head`."""
    row = _authenticated(tenant, head)
    session.run(
        "INSERT INTO mv_heads VALUES (:tenant, ?, ?) "
        "ON CONFLICT (tenant) DO UPDATE SET state = excluded.state, mac = excluded.mac",
        *(row.state, row.mac),
    )


def swap_head(session: Session, tenant: Tenant, locked: HeadRow, head: Head) -> HeadRow:
    """Replaces the `locked` row with `head`, and returns the new row. Raises `RolledBack` if the row has changed."""
    query = "UPDATE mv_heads SET state = ?, mac = ? WHERE tenant = :tenant AND mac = ? RETURNING 1"
    expected_mac, _ = locked
    row = _authenticated(tenant, head)
    if not session.rows(query, row.state, row.mac, expected_mac):
        raise lost_lock_error()
    return row


def holds(session: Session, head: Head, seq: int, episode_hash: str | None) -> bool:
    """Returns whether the chain that ends in `head` has an episode with this number and hash."""
    if seq == 0:
        return True
    row = session.row("SELECT header FROM mv_episodes WHERE tenant = :tenant AND seq = ?", seq)
    try:
        return seq <= head.seq and row is not None and Episode.parse(seq, row[0]).hash == episode_hash
    except DamagedEpisode:
        return False


def continues(session: Session, head: Head, end: End) -> bool:
    """Returns whether the ledger grew from `end`, or was restored since, which only a holder of the key can do."""
    if head.generation != end.generation:
        return head.generation > end.generation
    return holds(session, head, end.seq, end.hash)


def require_tip(session: Session, head: Head) -> None:
    """Raises `IntegrityError` (`chain_truncated`) unless the last episode is the one that the head names."""
    if not holds(session, head, head.seq, head.hash):
        raise IntegrityError(
            "chain_truncated",
            f"The ledger should end at episode {head.seq}, which is gone or changed. Restore a backup.",
        )


def require_same_snapshot(session: Session, tenant: Tenant, head: Head) -> None:
    """Raises `Unavailable` (`snapshot_lost`) if the head has changed within this read.

    Call it before reporting rows that disagree as damage, because Citus silently ends a snapshot when it moves a shard.
    """
    if read_head(session, tenant) != head:
        raise Unavailable("snapshot_lost", "The database changed under a read, as when a shard moves. Try it again.")


def lost_lock_error() -> RolledBack:
    return RolledBack("lock_lost", "The database let two writers in at once, so this write was undone. Try it again.")


def _authenticated(tenant: Tenant, head: Head) -> HeadRow:
    state = msgspec.json.encode(head)
    return HeadRow(tenant.hasher.digest(_identity(tenant, state, _VERSION)), state)


def _identity(tenant: Tenant, state: bytes, version: int) -> Identity:
    """Returns what the keyed hash covers. The store's id is part of it, because that id says which anchor to check."""
    if version == 1:
        return ("head", sha256(state))
    return ("head", _VERSION, tenant.store_id, tenant.timezone, sha256(state))


def _changed() -> IntegrityError:
    return IntegrityError("head_changed", "The ledger's head is missing or was changed. Restore a backup.")
