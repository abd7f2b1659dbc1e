"""Drafts: what a write will store, while it is prepared. All that is slow or can degrade happens to a draft.

A new memory is a `Draft`, an update an `UpdateDraft`, and an imported version a `copying.CopyDraft`. The commit treats
them alike, and asks the draft wherever they differ.
"""

import dataclasses
import logging
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, ClassVar, Self

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from memvouch.access.permissions import obligations_under, policy_of, require
from memvouch.access.space_choice import Strategy, resolve_space
from memvouch.index.versions import AFRESH, REVISES, expires_whole, series, version_number
from memvouch.ledger.ledger import Ledger
from memvouch.ledger.view import SPACE, View
from memvouch.ledger.work import UnitOfWork
from memvouch.memories.timeline import FIRST_VERSION, Timeline
from memvouch.memories.versions import Version
from memvouch.memories.write.idempotency import is_known
from memvouch.memories.write.replacing import refuse_circle, with_targets
from memvouch.redaction import Redactor
from memvouch.redaction.redactor import UNKNOWN_OBLIGATION
from memvouch.text.context_blocks import own_words_in
from memvouch.types.access import Policy
from memvouch.types.adapter_fields import PASSAGE
from memvouch.types.bodies import MemoryBody
from memvouch.types.errors import Conflict, InvalidInput
from memvouch.types.memories import Operation
from memvouch.types.requests import REDACTED_FIELDS, UpdateRequest, WriteRequest, given_fields

logger = logging.getLogger("memvouch")

Document = dict[str, Any]  # JSON. Every string in it is redacted but its top-level keys, so leave identifiers out.


class StaleDraft(Conflict):
    """What a write was prepared from has changed. The `Writer` starts again, so callers never see this error."""

    @classmethod
    def because(cls, cause: str) -> Self:
        return cls("stale_draft", f"{cause} while this write was prepared. Try again.")


@dataclass(kw_only=True)
class Draft:
    """A new memory on its way to the commit. It may still turn out to be a keyed memory's next version, or a repeat."""

    needs_follow_up: ClassVar[bool] = True  # Whether the engine's parts follow it up, if it is a message.

    request: WriteRequest  # Its strings are redacted once `redact` has run.
    space_name: str
    space: str | None  # The space's opaque id, or None before its first write.
    strategy: Strategy = "explicit"  # How the space was chosen.
    policy: Policy
    policy_version: str
    is_retry: bool = False
    redacted: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    degraded: tuple[str, ...] = ()
    vectors: bytes | None = None
    direction: NDArray[np.float32] | None = None  # One vector for the whole text, if similar facts were looked for.
    nearby: list[tuple[int, float]] = field(default_factory=list)  # The seqs and cosines of similar stored facts.
    siblings: list[tuple["Draft", float]] = field(default_factory=list)  # Similar facts earlier in the same batch.
    seq: int | None = None  # It is set when the draft has been appended.

    @classmethod
    def of(cls, view: View, request: WriteRequest) -> Self:
        """Drafts a request in the space that it resolves to. Raises `Denied` if the actor may not write there."""
        space_name, strategy = resolve_space(view, request)
        draft = cls.in_space(view, space_name, request=request, strategy=strategy, is_retry=is_known(view, request))
        if strategy == "fallback":
            draft.degraded += ("space_inference",)
        return draft

    @classmethod
    def in_space(cls, view: View, space_name: str, **fields: Any) -> Self:
        """Makes a draft under the space's present policy. It checks no right to write."""
        policy, version = policy_of(view, space_name)
        space = view.id_of(SPACE, space_name)
        return cls(space_name=space_name, space=space, policy=policy, policy_version=version, **fields)

    @property
    def is_deduplicated(self) -> bool:
        """Whether it is compared with what its space holds. A message never is."""
        return self.request.thread is None and self.request.dedupe

    @property
    def can_wait(self) -> bool:
        """Whether its vectors may come late. A fact's may not, since a repeat in other words would be stored too."""
        return self.request.thread is not None or (PASSAGE in self.request.metadata and not self.request.dedupe)

    @property
    def text_author(self) -> str:
        """The actor whose words the text is."""
        return self.request.actor

    def redact(self, redactor: Redactor) -> None:
        """Applies the obligations of the space and of the request to the request's free text."""
        request, obligations = self.request, obligations_under(self.policy)
        document = {name: value for name in REDACTED_FIELDS if (value := getattr(request, name))}
        result = redactor.apply(document, obligations + request.obligations, scope=self.space_name)
        if result.applied:
            self.request = dataclasses.replace(request, **with_tuples_of(request, result.document))
            self.redacted = tuple(dict.fromkeys(self.redacted + result.applied))
        if result.flags:
            self.flags = tuple(dict.fromkeys(self.flags + result.flags))
            self.degraded += ("redaction",)

    # The commit calls the rest under the lock, in this order.

    def complete(self, body: MemoryBody) -> MemoryBody:
        """Returns the body with whatever does not come from the request."""
        return body

    def check(self, work: UnitOfWork) -> None:
        """Raises if the write is not allowed as things stand."""
        require(work, self.request.principal, self.space_name, "write")
        if not self.is_retry:
            # Checked under the lock, so that nothing is derived from a memory just after its erasure has passed by.
            for source in self.request.derived_from:
                Timeline.visible_to(work, self.request.principal, source, work.now)

    def with_targets(self, work: UnitOfWork, body: MemoryBody, space: str) -> MemoryBody:
        """Returns the body with all that follows from its `replaces`. Raises if the actor may not replace those."""
        return with_targets(work, self.request.principal, body, space)

    def earlier_versions(self, work: UnitOfWork, space: str) -> Timeline | None:
        """Returns the memory that this is known to be a version of, before any deduplication."""
        key = self.request.key
        return None if key is None else Timeline.of_key(work, space, key, work.now)

    def operation(self, earlier: Timeline | None, duplicate: Timeline | None) -> Operation:
        """Names what the write does, given the memory that it is a version of, or else the one that it repeats."""
        if earlier is not None:
            return "update"
        return "create" if duplicate is None else "merge"

    def new_memory_id(self, work: UnitOfWork) -> str:
        """Returns the id to use if the write creates a memory."""
        return work.new_id()

    def decision(
        self, work: UnitOfWork, timeline: Timeline | None, body: MemoryBody, operation: Operation, strategy: str
    ) -> dict[str, Any]:
        """Returns the header's decision, which numbers the version. `strategy` is the store's setting for merges."""
        if timeline is None:
            return FIRST_VERSION
        if operation == "update":
            return timeline.next_version(work, body) | {REVISES: AFRESH}
        if strategy == "keep_first" and body.expires_at is None:  # Only a version can renew a ttl.
            return timeline.next_wording()
        return timeline.next_version(work, body)

    def check_links(self, work: UnitOfWork, appended: Version) -> None:
        """Raises if the new version, which replaces other memories, leaves none of them or itself in force."""
        refuse_circle(work, self.request.principal, appended)


@dataclass(kw_only=True)
class UpdateDraft(Draft):
    """The next version of a memory, which keeps whatever the update does not name."""

    needs_follow_up = False

    update: UpdateRequest
    timeline: Timeline  # As it was when the draft was made.
    expires_whole: bool

    @classmethod
    def of_update(cls, view: View, update: UpdateRequest, now: datetime) -> Self:
        """Drafts an update from the version that is shown. Raises if the actor may not make it."""
        principal = update.acting_for or update.actor
        timeline = Timeline.visible_to(view, principal, update.memory_id, now)
        space_name = view.name_of(SPACE, timeline.space) or ""
        require(view, principal, space_name, "write")
        version = version_number(timeline.shown)
        if update.if_version not in (None, version):
            raise Conflict(
                "version_mismatch",
                f"The memory is at version {version}, not {update.if_version}. Read it again and retry.",
            )
        old = timeline.shown.body
        request = _updated(old, update)
        ends_all = None not in (request.key, old.expires_at) and expires_whole(view, timeline.shown)
        draft = cls.in_space(
            view, space_name, request=request, update=update, timeline=timeline, expires_whole=ends_all
        )
        if update.text is None:
            draft.redacted, draft.flags = old.redacted, old.flags
        return draft

    @property
    def text_author(self) -> str:
        old = self.timeline.shown.body
        return (old.text_author or old.author) if self.update.text is None else self.request.actor

    def redact(self, redactor: Redactor) -> None:
        """An approval waives the obligations that no detector knows, or they would mask all in each later version."""
        if self.update.approve and UNKNOWN_OBLIGATION in self.flags:
            self.request.obligations = redactor.known(self.request.obligations)
        super().redact(redactor)

    def complete(self, body: MemoryBody) -> MemoryBody:
        old = self.timeline.shown.body
        if self.update.ttl is None:
            body = replace(
                body, expires_at=old.expires_at, ttl_seconds=old.ttl_seconds, expires_whole=self.expires_whole
            )
        if self.text_author != body.author:
            body = replace(body, text_author=self.text_author)
        return replace(body, flags=()) if self.update.approve else body

    def check(self, work: UnitOfWork) -> None:
        """The sources are not checked: they are the old version's, which this actor need not be able to read."""
        require(work, self.request.principal, self.space_name, "write")

    def earlier_versions(self, work: UnitOfWork, space: str) -> Timeline:
        then = self.timeline
        now = Timeline.load(work, then.memory_id, work.now)
        if now is None or now.is_expired or (now.newest, now.shown) != (then.newest, then.shown):
            raise StaleDraft.because("The memory changed")
        if self.update.key is not None:
            holder = Timeline.of_key(work, space, self.update.key, work.now)
            if holder is not None and holder.memory_id != now.memory_id:
                raise Conflict("key_taken", "Another memory in the space has this key. Forget it, or choose another.")
        return now

    def decision(
        self, work: UnitOfWork, timeline: Timeline | None, body: MemoryBody, operation: Operation, strategy: str
    ) -> dict[str, Any]:
        return super().decision(work, timeline, body, operation, strategy) | {REVISES: series(self.timeline.shown)}


@dataclass
class FreeText:
    """A caller's text that goes into records other than memories. It is redacted under the policy of their space."""

    space_name: str
    document: Document
    redacted: tuple[str, ...] = ()  # The labels of what was masked, for the receipts.
    policy_version: str | None = None  # It stays None if there is nothing to redact.

    def redact(self, ledger: Ledger, redactor: Redactor) -> None:
        """Replaces the document with one that is redacted and has no context blocks."""
        if not self.document:
            return
        with ledger.view() as view:
            policy, self.policy_version = policy_of(view, self.space_name)
        result = redactor.apply(own_words_in(self.document), obligations_under(policy), scope=self.space_name)
        if result.flags:
            logger.warning("An agent's record was masked by every detector (%s).", ", ".join(result.flags))
        self.document, self.redacted = result.document, result.applied


def with_tuples_of(original: object, fields: Document) -> Document:
    """Returns the fields with a tuple wherever `original` has one. Redaction and JSON turn tuples into lists."""
    return {name: tuple(new) if isinstance(getattr(original, name), tuple) else new for name, new in fields.items()}


def _updated(old: MemoryBody, update: UpdateRequest) -> WriteRequest:
    """Returns the request that would write the old version again, with the update's changes."""
    request = WriteRequest(
        **given_fields(old),
        actor=update.actor,
        acting_for=update.acting_for,
        at=update.at,
        ttl=update.ttl,
        expires_whole=(old.key or update.key) is not None,
    )
    request.replaces, request.corrects_date = update.replaces, update.corrects_date
    if update.additive is not None:
        request.additive = update.additive
    if update.text:
        request.text = update.text
    if update.metadata is not None:
        request.metadata = update.metadata
    if update.pinned is not None:
        request.pinned = update.pinned
    if update.key is not None:
        if old.thread is not None:
            raise InvalidInput("keyed_message", "This is a message, and a key names a fact. Remember a fact with it.")
        if old.key not in (None, update.key):
            raise Conflict(
                "already_keyed", "The memory has another key, which it keeps. Remember it under the new one."
            )
        request.key = update.key
    is_restated = update.text is not None and old.thread is None  # New words for a fact are true from now on.
    if update.at is None and not is_restated:
        request.at = old.at
    return request
