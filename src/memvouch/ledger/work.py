"""Changing the ledger. A unit of work holds the head's lock, and all that it does commits together or not at all."""

import secrets
from collections.abc import Hashable, Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any, TypeVar

import msgspec

from memvouch._util.batching import pages, pages_or_one_empty
from memvouch.ledger.episode import (
    ERASURE,
    HEADER_VERSION,
    NO_SPACE,
    RESTORE,
    REVOCATION,
    SALT_SIZE,
    Episode,
    Header,
    Record,
    as_ranges,
    sha256,
    stored_form,
)
from memvouch.ledger.head import Head
from memvouch.ledger.lookups import body_entries, header_entries, unerased_entry
from memvouch.ledger.outbox import Announcement, append_events
from memvouch.ledger.packing import pack_body
from memvouch.ledger.receipts import Claims, seal_claims
from memvouch.ledger.seq_set import SeqSet
from memvouch.ledger.tenant import Tenant
from memvouch.ledger.view import SPACE, View
from memvouch.storage.database import Session
from memvouch.types.bodies import Body, MemoryBody
from memvouch.types.errors import IntegrityError
from memvouch.types.ids import Entropy

NewBody = TypeVar("NewBody", bound=Body)

_ADD_EPISODE = "INSERT INTO mv_episodes VALUES (:tenant, ?, ?, ?, ?, ?)"
_BODIES_PER_ERASURE = 2000  # Keeps headers, and the lines of the erasure journal, small.


class UnitOfWork(View):
    """A `View` that can also write, and that sees its own changes. `Ledger.commit` passes one to each job.

    The tenant's other writers wait while it lasts, so no model call, network call or index load belongs inside one. It
    checks no permissions and redacts nothing.

    Its methods raise what a view's do. Rows are sent in batches, so a fault of the database may only come out of
    `Ledger.commit`. If the job raises, all that it did is undone.
    """

    def __init__(
        self,
        session: Session,
        tenant: Tenant,
        head: Head,
        directory: dict[Hashable, Any],
        now: datetime,
        entropy: Entropy,
    ) -> None:
        super().__init__(session, tenant, head, directory)
        self.now = now  # The time of every episode that this work adds.
        self.events: list[Announcement] = []  # Those of the commit so far that are not in the outbox yet.
        self.unembedded: set[int] = set()  # The memories that this work has added, until their vectors are stored.
        self._entropy = entropy
        self._damaged = SeqSet()  # Erased, with bodies that would not say which entries they have in the lookups.

    def new_id(self) -> str:
        """Returns a new opaque id. Ids rise with time."""
        return self._entropy.new_id(self.now)

    def announce(self, topic: str, payload: dict[str, Any]) -> None:
        """Adds an event to the outbox, to be delivered only if this work commits. The payload must hold no content."""
        self.events.append((topic, payload))

    def store_events(self) -> None:
        """Writes the announced events to the outbox. A commit does that itself; call it sooner only to save memory."""
        self.change_head(event_seq=append_events(self, self.events, self.now))
        self.events = []

    def change_head(self, **changes: Any) -> None:
        """Replaces these fields of the head that the commit will save."""
        self.head = msgspec.structs.replace(self.head, **changes)

    def finished_head(self) -> Head:
        """Saves the lookups and the register, and returns the head to commit. Nothing may be changed afterwards."""
        if self._damaged:
            self.lookups.remove(self.lookups.body_entries_of(self._damaged))
        if self.head.all_embedded and self.unembedded:
            self.change_head(all_embedded=False, embedded_through=min(self.unembedded) - 1)
        self.change_head(lookups=self.lookups.save(), register=self.register.save())
        return self.head

    def revise_indexes(self) -> None:
        """Makes every process load its indexes again."""
        self.change_head(index_revision=self.head.index_revision + 1)

    # Names and keys

    def touch_directory(self) -> None:
        """Clears what `cached` holds, in every process. Call it after changing a name, key, member or policy.

        The head's new token is random, so what was cached under a token that is rolled back is never used again.
        """
        self.change_head(directory=secrets.token_hex(8))
        self._directory = {}

    def intern(self, kind: str, name: str) -> str:
        """Returns the opaque id of an `ACTOR`'s or a `SPACE`'s name, and gives it one on first use."""
        opaque_id = self.id_of(kind, name)
        if opaque_id is None:
            opaque_id = self.new_id()
            self.register.add_name(kind, name, opaque_id)
            self.touch_directory()
        return opaque_id

    def open_space(self, name: str) -> str:
        """Returns the opaque id of the space with this name. A new space gets its id and its first key."""
        space = self.intern(SPACE, name)
        if not self.key_epoch(space):
            self.start_key_epoch(space)
        return space

    def erase_name(self, opaque_id: str) -> None:
        """Destroys a name and the keys that it owns. An `erase` must list it in `names`, or `verify` reports it."""
        self.register.erase_name(opaque_id)
        self.tenant.keys.destroy(self.session, opaque_id)
        self.touch_directory()

    def start_key_epoch(self, space: str) -> None:
        """Gives the space a new key, under which all that follows is sealed. Its earlier keys stay."""
        self.tenant.keys.add(self.session, space, self.key_epoch(space) + 1, self.head.master)
        self.touch_directory()

    # Episodes

    def append(
        self,
        body: NewBody,
        claims: Claims,
        *,
        op: str,
        space: str,
        subject: str,
        actor: str | None = None,
        decision: dict[str, Any] | None = None,
    ) -> Record[NewBody]:
        """Adds an episode with this body to the chain, and returns its record.

        Args:
            body: The content, which is salted, and sealed under the space's newest key.
            claims: What the receipt says beyond the episode. It is erased with the body.
            op: What was done, such as "create".
            space: The space's opaque id, from `open_space`.
            subject: The opaque id of what it is about. Episodes with one subject tell its history.
            actor: The opaque id of whoever acted, or None for the store itself.
            decision: What must outlive the body. It can never be erased, so it must hold no content and no names.

        Raises:
            IntegrityError: The space has no key (`key_damaged`).
        """
        salt, encoded = self._entropy.random(SALT_SIZE), msgspec.json.encode(body)
        epoch = self.key_epoch(space)
        episode = self._link(
            kind=body.kind,
            op=op,
            space=space,
            subject=subject,
            actor=actor,
            epoch=epoch,
            body=sha256(salt + encoded),
            decision=decision or {},
        )
        sealed = self.cipher(space, epoch).seal(("body", episode.hash), salt + pack_body(encoded, body.generated))
        receipt = seal_claims(self, episode, claims)
        self.session.insert("INSERT INTO mv_bodies VALUES (:tenant, ?, ?, ?)", episode.seq, sealed, receipt)
        self.lookups.add(body_entries(self.tenant, episode.header, body))
        if isinstance(body, MemoryBody):
            self.unembedded.add(episode.seq)
        return Record(episode.header, episode.hash, body)

    def erase(
        self, space: str, seqs: Iterable[int], *, reason: str, actor: str | None, names: Sequence[str] = ()
    ) -> Episode:
        """Destroys the bodies of a space's episodes, and records that on the chain. A damaged body is destroyed too.

        It does not reach vectors, indexes or frames: the caller tells the engine's parts.

        Args:
            space: The opaque id of the episodes' space.
            seqs: The episodes, in ascending order. If there are none, an erasure is still recorded.
            reason: Why, which becomes the erasure's `op`.
            actor: The opaque id of whoever asked, or None for the store itself.
            names: The opaque ids of the names that the caller goes on to destroy with `erase_name`.

        Returns:
            The erasure's episode, or its last one if it took several.

        Raises:
            DamagedEpisode: One of the episodes is missing, or its header or its mark of erasure is damaged.
        """
        for page in pages_or_one_empty(seqs, _BODIES_PER_ERASURE):
            decision = {"erased": as_ranges(page), "names": list(names)}
            erasure = self._link(kind=ERASURE, op=reason, space=space, subject=ERASURE, actor=actor, decision=decision)
            self.add_tombstones(list(self._unlist_bodies(page)))
        return erasure

    def sign_last_episode(self) -> None:
        """Signs the newest episode, and through its hash all before it. A commit does that itself."""
        seq, epoch = self.head.seq, self.head.signing_epoch
        signature = self.signer(epoch).sign(self.tenant.commit_statement(seq, self.head.hash or ""))
        if not self.session.amend_last(_ADD_EPISODE, epoch, signature):
            query = "UPDATE mv_episodes SET signing_epoch = ?, signature = ? WHERE tenant = :tenant AND seq = ?"
            self.session.run(query, epoch, signature, seq)

    def mark_generation(self, generation: int, **details: object) -> None:
        """Records a restore from a backup. An anchor accepts a shorter chain only in a later generation."""
        decision = {"generation": generation, **details}
        self._link(kind=RESTORE, op=RESTORE, space=NO_SPACE, subject=RESTORE, decision=decision)
        self.change_head(generation=generation)

    def mark_revocation(self, token_id: str) -> None:
        """Records a revoked token, so that the anchor refuses a database from before it and a restore can repeat it."""
        self._link(kind=REVOCATION, op="revoke", space=NO_SPACE, subject=REVOCATION, decision={"token": token_id})

    def add_tombstones(self, episodes: list[Episode]) -> None:
        """Shreds these episodes' bodies and receipts, and leaves tombstones. An erasure on the chain must name them."""
        for episode in episodes:
            mark = self.tenant.tombstone(episode.hash)
            self.session.insert("INSERT INTO mv_tombstones VALUES (:tenant, ?, ?)", episode.seq, mark)
        self.lookups.remove(map(unerased_entry, episodes))
        seqs = [episode.seq for episode in episodes]
        self.session.shred("mv_bodies", ["sealed", "receipt"], "tenant = :tenant AND seq IN (?*)", seqs)

    def _unlist_bodies(self, seqs: list[int]) -> Iterator[Episode]:
        """Takes these episodes' tags and expiries out of the lookups, and yields each episode that has a body."""
        for page in pages(seqs):
            for episode, sealed in self._sealed_bodies(page):
                try:
                    entries = body_entries(self.tenant, episode.header, self.open_body(episode, sealed))
                except IntegrityError:
                    self._damaged.add(episode.seq)
                else:
                    self.lookups.remove(entries)
                yield episode

    def _link(self, **fields: Any) -> Episode:
        """Adds a header with these fields to the end of the chain, and returns its episode."""
        header = Header(v=HEADER_VERSION, seq=self.head.seq + 1, prev=self.head.hash, time=self.now, **fields)
        stored = stored_form(header)
        self.session.insert(_ADD_EPISODE, header.seq, header.kind, stored, None, None)
        episode = Episode.parse(header.seq, stored)  # So that its hash is the one that every reader will find.
        self.lookups.add([unerased_entry(episode), *header_entries(header)])
        self.change_head(seq=header.seq, hash=episode.hash)
        return episode
