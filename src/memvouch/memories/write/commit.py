"""The part of a write that runs under the ledger's lock: the last checks, the decision, and the episodes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, cast

from msgspec.structs import replace

from memvouch.access.permissions import policy_of
from memvouch.config import Config
from memvouch.index.current_version import is_misdated
from memvouch.index.stored_vectors import Vectorizer, store_vectors
from memvouch.index.versions import version_number
from memvouch.ledger.outbox import Announcement
from memvouch.ledger.receipts import Claims, new_receipt, stored_receipt
from memvouch.ledger.view import ACTOR
from memvouch.ledger.work import UnitOfWork
from memvouch.memories.timeline import Timeline
from memvouch.memories.versions import Version
from memvouch.memories.write import idempotency
from memvouch.memories.write.deduplication import Deduplicator, identity
from memvouch.memories.write.draft import Document, Draft, FreeText, StaleDraft
from memvouch.memories.write.replacing import with_outdated
from memvouch.types.bodies import MemoryBody
from memvouch.types.errors import for_each
from memvouch.types.memories import Operation, Saved
from memvouch.types.proofs import Receipt
from memvouch.types.requests import given_fields

TOPIC = "cognitive.memory.write."

_PIPELINE = ("space_resolution", "redaction", "deduplication", "encoding")
_PIPELINE_WITHOUT_DEDUPLICATION = tuple(stage for stage in _PIPELINE if stage != "deduplication")


@dataclass(frozen=True, slots=True)
class Prepared:
    """What the writer has made of a write outside the lock."""

    text: FreeText | None
    drafts: Sequence[Draft] = ()
    searched: Mapping[str, int] = field(default_factory=dict)  # By space name, how far deduplication saw the ledger.


@dataclass(slots=True)
class Written:
    """What became of one draft."""

    saved: Saved
    record: Version
    events: list[Announcement]
    is_new: bool  # False for a retry, which is answered with the first result.


class Commit:
    """One attempt to store a write, under the lock. It is what `Write.commit` works with.

    Attributes:
        work: The transaction.
        drafts: The write's memories, redacted and embedded.
        document: The write's free text, redacted under the policy that holds in this transaction.
        redacted: The labels of what was masked in `document`.
        written: The memories that have been added so far.
        message_ids: The messages that the engine's parts will follow up. A write may add some that it makes final.
    """

    def __init__(self, work: UnitOfWork, prepared: Prepared, vectorizer: Vectorizer, config: Config) -> None:
        self.work = work
        self.drafts = prepared.drafts
        self.document: Document = {}
        self.redacted: tuple[str, ...] = ()
        self.written: list[Written] = []
        self.message_ids: list[str] = []
        self._vectorizer = vectorizer
        self._merge_strategy = config.dedupe.strategy
        self._deduplicator = Deduplicator(work, config.dedupe, prepared.searched)
        self._now = work.now.astimezone(config.zone)
        if (text := prepared.text) is not None and text.policy_version is not None:
            self._require_policy(text.space_name, text.policy_version)
            self.document, self.redacted = text.document, text.redacted

    def add_memories(self, drafts: Sequence[Draft] | None = None) -> list[Written]:
        """Stores all of the write's drafts, or only those that are given, and returns what became of each."""
        bodies = [(draft, self._body(draft)) for draft in (self.drafts if drafts is None else drafts)]
        self._deduplicator.expect(bodies)
        if any(body.expires_at and body.expires_at <= self._now for _, body in bodies):
            self.work.revise_indexes()  # Readers look only for new expiries, and an import can bring old ones.
        added = for_each(bodies, lambda pair: self._add(*pair))
        self.written += added
        for (draft, body), written in zip(bodies, added, strict=True):
            if body.thread is not None and draft.needs_follow_up:
                self.message_ids.append(written.saved.memory_id)
        return added

    def _add(self, draft: Draft, body: MemoryBody) -> Written:
        work, request = self.work, draft.request

        # 1. Check again what the draft relied on.
        self._require_policy(draft.space_name, draft.policy_version)
        if draft.vectors is not None and not self._vectorizer.matches(work.head):
            raise StaleDraft.because("The store's embedding model changed")
        draft.check(work)

        # 2. Answer a retry with its first result.
        if request.request_id is not None:
            first = idempotency.first_result(work, MemoryBody, request.actor, request.request_id, body.fingerprint)
            if first is not None:
                return self._replay(draft, first)

        # 3. Decide whether it is a new memory, a memory's next version, or a repeat of one.
        space = work.open_space(draft.space_name)
        if body.replaces:
            body = draft.with_targets(work, body, space)
        earlier = draft.earlier_versions(work, space)
        match = self._deduplicator.match(draft, body, space, earlier)
        timeline = earlier or match.same_as
        operation = draft.operation(earlier, match.same_as)
        placement = self._place_in(timeline, draft, body, operation)
        body = replace(body, related=match.related, similarity=match.similarity, degraded=draft.degraded, **placement)
        if body.replaces or timeline:
            body = with_outdated(work, body, space, timeline)

        # 4. Append the episode, with its vectors, its request id and its events.
        claims = _claims(draft)
        record = work.append(
            body,
            claims,
            op=operation,
            space=space,
            subject=timeline.memory_id if timeline else draft.new_memory_id(work),
            actor=work.intern(ACTOR, request.actor),
            decision=draft.decision(work, timeline, body, operation, self._merge_strategy),
        )
        if body.replaces and timeline:  # Nothing can have replaced a memory that is new.
            draft.check_links(work, record)
        if draft.vectors is not None and self._vectorizer.model is not None:
            store_vectors(work, self._vectorizer.model.name, record, draft.vectors)
        if request.request_id is not None:
            idempotency.mark_used(work, request.actor, request.request_id, record.seq)
        self._deduplicator.note(record, draft)
        written = _written(draft, record, new_receipt(work, record, claims), is_new=True)
        work.events += written.events
        return written

    def _require_policy(self, space_name: str, version: str) -> None:
        if policy_of(self.work, space_name)[1] != version:
            raise StaleDraft.because("The space's policy changed")

    def _body(self, draft: Draft) -> MemoryBody:
        request = draft.request
        body = MemoryBody(
            **given_fields(request),
            at=request.at or self._now,
            author=request.actor,
            ttl_seconds=request.ttl.total_seconds() if request.ttl else None,
            expires_at=self.work.now + request.ttl if request.ttl else None,
            expires_whole=request.expires_whole and request.ttl is not None,
            redacted=draft.redacted,
            flags=draft.flags,
            fingerprint=idempotency.fingerprint(request),
        )
        body = draft.complete(body)
        return body if (same := identity(body)) is None else replace(body, identity=same)

    def _place_in(
        self, timeline: Timeline | None, draft: Draft, body: MemoryBody, operation: Operation
    ) -> dict[str, Any]:
        """Returns the fields that depend on the memory's other versions."""
        at: datetime = body.at
        if timeline is None or body.corrects_date:
            # A lone memory may well be about the future. A key, though, stands for what is true at a time.
            return {"scheduled": body.key is not None and at > self._now}
        current = timeline.current
        if current is not None and at != current.body.at and _has_wrong_clock(current, self._now):
            current = None
        if draft.request.at is None and current is not None:
            at = max(at, current.body.at)  # The newest write wins, even if the clock has gone back a little.
        is_ahead = at > self._now and (current is None or at > current.body.at)
        about = body.about
        if operation == "merge":
            about = tuple(dict.fromkeys(self._concerned(timeline) + about))
        return {"at": at, "scheduled": is_ahead, "about": about}

    def _concerned(self, timeline: Timeline) -> tuple[str, ...]:
        """Returns the people whom a fact was about from the start. Those whom a repeat names concern it alone."""
        if not timeline.shown.body.about:
            return ()
        return next(self.work.about(MemoryBody, timeline.memory_id)).body.about

    def _replay(self, draft: Draft, first: Version) -> Written:
        work = self.work
        still_there = tuple(other for other in first.body.related if Timeline.load(work, other, work.now))
        first.body = replace(first.body, related=still_there)
        return _written(draft, first, stored_receipt(work, first), is_new=False)


def _claims(draft: Draft) -> Claims:
    request = draft.request
    return Claims(
        actor=request.actor,
        device=request.origin.device_id,
        policy_version=draft.policy_version,
        redacted=draft.redacted,
        source=request.origin.source,
        confidence=request.origin.confidence,
        pipeline=_PIPELINE if draft.is_deduplicated else _PIPELINE_WITHOUT_DEDUPLICATION,
    )


def _written(draft: Draft, record: Version, receipt: Receipt, *, is_new: bool) -> Written:
    header, body = record.header, record.body
    saved = Saved(
        memory_id=header.subject,
        space_id=receipt.space_id or draft.space_name,
        operation=cast("Operation", header.op),
        version=version_number(record),
        text=body.text,
        redaction_applied=body.redacted,
        related=body.related,
        similarity=body.similarity,
        degraded=body.degraded,
        flags=body.flags,
        receipt=receipt,
    )
    ids = {"memory_id": header.subject, "actor": header.actor, "trace_id": draft.request.origin.trace_id}
    outcome = {"operation": header.op, "receipt_id": receipt.receipt_id, "episode": header.seq}
    events: list[Announcement] = [
        (TOPIC + "initiated", ids),
        (TOPIC + "space_resolved", {**ids, "space": header.space, "strategy": draft.strategy}),
        (TOPIC + "redacted", {**ids, "redaction_applied": list(body.redacted), "flags": list(body.flags)}),
        (TOPIC + "committed", {**ids, "space": header.space, **outcome, "degraded": list(body.degraded)}),
    ]
    return Written(saved, record, events, is_new)


def _has_wrong_clock(version: Version, now: datetime) -> bool:
    """Tells whether a version is dated far ahead by mistake. A lone memory about the future is dated so on purpose."""
    is_dated_by_hand = version.body.key is None and version.body.at > version.header.time
    return not is_dated_by_hand and is_misdated(version, now)
