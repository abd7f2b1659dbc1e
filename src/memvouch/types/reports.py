"""What a store reports of its state, its upkeep and its backups, and what it holds of a person."""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

from memvouch.types.access import Role
from memvouch.types.frames import Frame, Outcome
from memvouch.types.memories import Memory
from memvouch.types.proofs import Receipt
from memvouch.types.value import Value

Progress = Callable[[int, int], None]  # It is called with the number done and the number in all.


class Status(Value, frozen=True, kw_only=True):
    """Where a store's files are, which model it uses, and how much work is pending.

    Attributes:
        location: Its folder or URL, without any password.
        database: The kind of database, and its version.
        format_version: The version of the stored format.
        store_id: The store's id.
        tenant: The tenant that is open.
        key_file: The path of the key file, or none for a store in memory or a key in `MEMVOUCH_KEY`.
        anchor_file: The path of the file that notes where the ledger ends, or none for a store in memory.
        config_file: The path of the configuration file, if one was read.
        episodes: The number of episodes in the ledger.
        embedder: The model that this handle was opened with, if any.
        stored_model: The model that made the stored vectors, if any.
        missing_vectors: The number of texts that await a vector.
        pending_extractions: The number of messages that await the extractor.
    """

    location: str
    database: str
    format_version: int
    store_id: str
    tenant: str
    key_file: str | None
    anchor_file: str | None
    config_file: str | None
    episodes: int
    embedder: str | None
    stored_model: str | None
    missing_vectors: int
    pending_extractions: int


class Maintenance(Value, frozen=True, kw_only=True):
    """What a run of maintenance did.

    Attributes:
        done: How many things each job dealt with, by the job's name.
        purged: Whether all that was ever erased has left the database's files.
    """

    done: Mapping[str, int]
    purged: bool


class ExportedRecord(Value, frozen=True, kw_only=True):
    """The whole content of one of the ledger's episodes.

    Attributes:
        kind: The kind of record, such as `memory`.
        subject: The id of what it is about, such as a memory's id.
        body: Its fields.
        receipt: The signed statement of its write.
    """

    kind: str
    subject: str
    body: Mapping[str, Any]
    receipt: Receipt


class ActorExport(Value, frozen=True, kw_only=True):
    """All that a store holds of one actor: their space, what they wrote elsewhere, and what is about them.

    Attributes:
        actor_id: The actor's id.
        exported_at: When the export was made.
        memberships: Their role in each space, by the space's id.
        memories: Every version and merged wording of their memories.
        records: Those again in full, and their records of every other kind.
        frames: Their frames.
        outcomes: Their outcomes.
    """

    actor_id: str
    exported_at: datetime
    memberships: Mapping[str, Role]
    memories: tuple[Memory, ...]
    records: tuple[ExportedRecord, ...]
    frames: tuple[Frame, ...]
    outcomes: tuple[Outcome, ...]


class Backup(Value, frozen=True, kw_only=True):
    """A description of a backup, which is also the content of its `backup.json`.

    Attributes:
        path: The backup's folder.
        store_id: The id of the store that it copies.
        format_version: The version of the stored format.
        created_at: When it was made.
        episodes: The number of episodes of each tenant.
        includes_key: If so, whoever has the backup can read it. If not, it is useless without the key file.
        key_file: Where the store kept its key, and beside it the journal of erasures. None if it had no key file.
    """

    path: str
    store_id: str
    format_version: int
    created_at: datetime
    episodes: Mapping[str, int]
    includes_key: bool
    key_file: str | None


class Restoration(Value, frozen=True, kw_only=True):
    """What a restore did, or in a dry run would do.

    Attributes:
        location: Where the restored store is.
        backup_created_at: When the backup was made.
        episodes: The number of episodes of each tenant, as the backup has them.
        generation: A number that rises with each restore: its time, in microseconds since 1970.
        journal_found: Whether every journal of erasures was found. If not, what was erased since may be back.
        erased_again: The number of memories in the backup that had been erased since.
        revocations_found: Whether the record of revocations was found. If not, tokens, members and policies may be as
            the backup has them.
        revoked_again: The number of tokens and members that had lost rights since, and of policies tightened since.
        deleted_again: The tenants in the backup that had been deleted since.
    """

    location: str
    backup_created_at: datetime
    episodes: Mapping[str, int]
    generation: int
    journal_found: bool
    erased_again: int
    revocations_found: bool
    revoked_again: int
    deleted_again: tuple[str, ...]


class LostEpisodes(Value, frozen=True, kw_only=True):
    """The end of one tenant's ledger that a database has lost.

    Attributes:
        tenant: The tenant's name.
        kept: The number of the last episode that the database had. It is 0 if the whole tenant was lost.
        reached: The number of the last episode that an anchor had noted.
    """

    tenant: str
    kept: int
    reached: int


class AcceptedLoss(Value, frozen=True, kw_only=True):
    """What a database had lost, and what was done again.

    Attributes:
        lost: The episodes that are known to be lost, for each tenant that lost any.
        erased_again: The number of memories whose erasure had been lost.
        revoked_again: The number of tokens, members and policies whose revocation or tightening had been lost.
        deleted_again: The tenants whose deletion had been lost.
    """

    lost: tuple[LostEpisodes, ...]
    erased_again: int
    revoked_again: int
    deleted_again: tuple[str, ...]


class Move(Value, frozen=True, kw_only=True):
    """Where a store was copied to.

    Attributes:
        location: The copy's folder or URL.
        key_file: The path of the key that opens it, or `MEMVOUCH_KEY`.
        episodes: The number of episodes of each tenant.
    """

    location: str
    key_file: str
    episodes: Mapping[str, int]
