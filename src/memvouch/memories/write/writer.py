"""The `Writer`, the `Write` interface that it runs, and the writes that store only memories."""

import logging
import random
import time
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any, Generic, TypeVar

from msgspec.structs import replace

from memvouch._util.metrics import metrics
from memvouch._util.overload import Breaker
from memvouch._util.tracing import Annotate, span
from memvouch.access.space_choice import resolve_space
from memvouch.config import Config
from memvouch.index.cache import NewEntry
from memvouch.index.catalog import Catalog
from memvouch.index.stored_vectors import Spoken, fetch_vectors
from memvouch.ledger.head import Head
from memvouch.ledger.ledger import Ledger
from memvouch.ledger.part import Part
from memvouch.ledger.view import View
from memvouch.ledger.work import UnitOfWork
from memvouch.memories.timeline import Timeline
from memvouch.memories.write.commit import Commit, Prepared, Written
from memvouch.memories.write.deduplication import SimilarFacts
from memvouch.memories.write.draft import Draft, FreeText, StaleDraft, UpdateDraft
from memvouch.memories.write.echoes import update_without_echoes, write_without_echoes
from memvouch.memories.write.gate import Gate, WriteInfo
from memvouch.memories.write.replacing import writable_targets
from memvouch.memories.write.suggestions import may_replace
from memvouch.redaction import Redactor
from memvouch.storage.database import RolledBack
from memvouch.types.errors import for_each
from memvouch.types.memories import Saved
from memvouch.types.requests import UpdateRequest, WriteRequest

logger = logging.getLogger("memvouch")

T = TypeVar("T")

_PAUSES_SECONDS = (0, 0.05, 0.1, 0.2)  # They are short: an outage is for the circuit breaker and the caller.


class Write(ABC, Generic[T]):
    """Something to store in one transaction: memories, other records, or both. `T` is what its caller gets back.

    The writer may start again, so each method can be called several times.
    """

    suggests = False  # Whether it stores one memory, whose result is to have `may_replace`.
    words_first = False  # Whether its caller leaves to the backfill those vectors that the write can do without.

    @abstractmethod
    def info(self) -> WriteInfo:
        """Says who is writing, and how many memories."""

    def draft_memories(self, view: View, now: datetime) -> list[Draft]:
        """Returns the memories to store. It runs outside the lock, and only if `info` counts any."""
        return []

    def free_text(self) -> FreeText | None:
        """Returns the caller's text that goes into records other than memories, for the writer to redact."""
        return None

    @abstractmethod
    def commit(self, commit: Commit) -> T:
        """Stores everything under the lock, perhaps on another thread. If it raises, nothing is stored."""


@dataclass
class MemoryWrite(Write[list[Written]]):
    """Stores one memory or more, as `remember` does."""

    requests: Sequence[WriteRequest]

    def info(self) -> WriteInfo:
        return WriteInfo.of(self.requests)

    def draft_memories(self, view: View, now: datetime) -> list[Draft]:
        return for_each(self.requests, lambda request: Draft.of(view, write_without_echoes(view, request)))

    def commit(self, commit: Commit) -> list[Written]:
        return commit.add_memories()


class SingleWrite(MemoryWrite):
    """Stores the memory of one call of `remember`, whose caller can act on what it may replace."""

    suggests = True


class ImportWrite(MemoryWrite):
    """Stores a batch of an import, which can be searched by its words before the model has read it."""

    words_first = True


class UpdateWrite(Write[Written]):
    """Adds a version to a memory, as `update` does."""

    def __init__(self, request: UpdateRequest) -> None:
        self._request = update_without_echoes(request)
        self.suggests = request.text is not None

    def info(self) -> WriteInfo:
        return WriteInfo(self._request.actor, memories=1)

    def draft_memories(self, view: View, now: datetime) -> list[Draft]:
        return [UpdateDraft.of_update(view, self._request, now)]

    def commit(self, commit: Commit) -> Written:
        return commit.add_memories()[0]


class Writer:
    """Takes every `Write` through the same four steps.

    1. Gate: admit the write, or refuse it under overload or while the database is failing.
    2. Prepare, outside the lock, since a model can take seconds: resolve spaces, redact, embed, find similar facts.
    3. Commit, under the lock: check again what step 2 relied on, and store everything in one transaction.
    4. Follow up, outside the gate, so that a slow extractor takes no other writer's place.

    There is one rule for starting again: an attempt that is known to have stored nothing goes back to step 2. That is
    so when step 3 raises `StaleDraft`, and when the database has rolled the transaction back. For example, if a space's
    policy changes while a text is being embedded, the commit finds another version of the policy than the draft has,
    and the text is redacted afresh. A stale draft means that another write has succeeded, so those restarts need no
    limit. Rollbacks get a few short pauses, and then the error is raised.

    The writer cannot prepare again what was decided before the write began, such as an import's plan or an extractor's
    answer. A write that finds such a thing out of date raises a plain `Conflict`, which reaches its caller.
    """

    def __init__(
        self, ledger: Ledger, catalog: Catalog, redactor: Redactor, parts: Sequence[Part], config: Config
    ) -> None:
        self._ledger = ledger
        self._catalog = catalog
        self._redactor = redactor
        self._parts = parts
        self._config = config
        self._gate = Gate(ledger, config.load)
        breaker = Breaker(config.load.breaker_failures, config.load.breaker_reset_seconds)
        self._similar = SimilarFacts(ledger, catalog.indexes, config.dedupe, breaker)

    def write(self, write: Write[T], after: Future[Any] | None = None) -> T:
        """Stores all of a write or none of it, and returns its result.

        With `after`, the write is prepared at once, but committed only when that future has succeeded.
        """
        with self._gate.admit(write.info()) as annotate:
            result, commit = self._until_committed(write, after)
            if commit.written:
                _report(commit, annotate)
                if len(commit.written) == 1:
                    self._follow_lone_memory(commit, suggests=write.suggests)
                self._tell_indexes(commit)
        self._follow_up(commit)
        return result

    def remember(self, requests: Sequence[WriteRequest]) -> list[Written]:
        """Stores any number of memories in one transaction."""
        return self.write(MemoryWrite(requests)) if requests else []

    def remember_one(self, request: WriteRequest) -> Saved:
        """Stores a memory, and looks for those that it may replace."""
        return self.write(SingleWrite([request]))[0].saved

    def update(self, request: UpdateRequest) -> Written:
        """Adds a version to a memory."""
        return self.write(UpdateWrite(request))

    def write_in_order(self, batches: Iterable[MemoryWrite]) -> Iterator[list[Written]]:
        """Commits each batch in turn. The next one is embedded meanwhile, so that the model never stands idle."""
        with ThreadPoolExecutor(2, "memvouch-write") as pool:
            earlier = None
            for batch in (batch for batch in batches if batch.requests):
                later = pool.submit(self.write, batch, after=earlier)
                if earlier is not None:
                    yield earlier.result()
                earlier = later
            if earlier is not None:
                yield earlier.result()

    def rehearse(self, request: WriteRequest) -> None:
        """Raises if the write would be refused, or flagged for an unknown obligation. Stores and records nothing."""
        self._redactor.check(request.obligations)
        with self._ledger.view() as view:
            resolve_space(view, write_without_echoes(view, request))
            for source in request.derived_from:
                Timeline.visible_to(view, request.principal, source, self._ledger.clock())
            writable_targets(view, request.principal, request.replaces, self._ledger.clock())

    def preview(self, write: Write[Any]) -> str:
        """Returns the text of a write's one memory as it would be stored."""
        with self._ledger.view() as view:
            [draft] = write.draft_memories(view, self._ledger.clock())
        draft.redact(self._redactor)
        return draft.request.text

    def _until_committed(self, write: Write[T], after: Future[Any] | None) -> tuple[T, Commit]:
        pauses = iter(_PAUSES_SECONDS)
        while True:
            try:
                return self._attempt(write, after)
            except StaleDraft:
                continue
            except RolledBack as error:
                if (pause := next(pauses, None)) is None:
                    raise
                logger.warning("A write was rolled back, and is tried again. %s", error)
                time.sleep(pause * random.uniform(0.5, 1))  # Writers who shared a commit should not return together.

    def _attempt(self, write: Write[T], after: Future[Any] | None) -> tuple[T, Commit]:
        """The commit must come last: a fault after it would have the write stored twice."""
        text = write.free_text()
        if text is not None:
            text.redact(self._ledger, self._redactor)
        if not write.info().memories:
            return self._ledger.commit(partial(self._commit, write, Prepared(text)))

        with span("space_resolver.resolve"):
            head, drafts = self._ledger.read(lambda view: (view.head, write.draft_memories(view, self._ledger.clock())))
        with span("redaction_coordinator.apply"):
            for draft in drafts:
                draft.redact(self._redactor)
        with span("encoder.embed"):
            due = [draft for draft in drafts if not (draft.is_retry or (write.words_first and draft.can_wait))]
            self._embed(head, due)
        if after is not None:
            after.result()
        with span("deduplication_engine.search"):
            searched = self._similar.search(drafts, head, is_busy=self._gate.is_busy)
        with span("commit_manager.commit"):
            similar = [seq for draft in drafts for seq, _ in draft.nearby]
            return self._ledger.commit(partial(self._commit, write, Prepared(text, drafts, searched)), ahead=similar)

    def _embed(self, head: Head, drafts: list[Draft]) -> None:
        vectorizer = self._catalog.vectorizer
        packed = vectorizer.embed(head, [Spoken.of(draft.request, draft.text_author) for draft in drafts])
        for draft, vectors in zip(drafts, packed, strict=True):
            draft.vectors = vectors
            if vectors is None:
                draft.degraded += vectorizer.degradation(head)

    def _commit(self, write: Write[T], prepared: Prepared, work: UnitOfWork) -> tuple[T, Commit]:
        commit = Commit(work, prepared, self._catalog.vectorizer, self._config)
        result = write.commit(commit)
        if added := [written.record for written in commit.written if written.is_new]:
            for part in self._parts:
                part.follow_write(work, added)
        return result, commit

    def _follow_lone_memory(self, commit: Commit, *, suggests: bool) -> None:
        """Lets the next write do without indexing this one first, and fills in `may_replace`."""
        [written], draft, head = commit.written, commit.drafts[0], commit.work.head
        record, header, body = written.record, written.record.header, written.record.body
        suggests = suggests and draft.request.dedupe and not self._gate.is_busy
        if not (suggests or draft.direction is not None):
            return
        vectors = draft.vectors
        if not written.is_new:
            with self._ledger.view() as view:
                vectors = fetch_vectors(view, [record.seq]).get(record.seq)
        readings = self._catalog.read_early(head, record, vectors)
        if written.is_new and header.op == "create" and not (body.scheduled or body.expires_at):
            entry = NewEntry(header.seq, header.time, body.at, draft.direction, readings)
            self._catalog.indexes.note_new_entry(header.space, entry)
        if suggests:
            found = may_replace(self._ledger, self._catalog, head, record, readings, draft.request.principal)
            written.saved = replace(written.saved, may_replace=found)

    def _tell_indexes(self, commit: Commit) -> None:
        by_space = defaultdict(list)
        for written in commit.written:
            if written.is_new:
                by_space[written.record.header.space].append(written.record)
        for space, records in by_space.items():
            self._catalog.indexes.note_writes(space, records)

    def _follow_up(self, commit: Commit) -> None:
        if not commit.message_ids:
            return
        for part in self._parts:
            outcomes = part.follow_up(commit.message_ids)
            for written in commit.written:
                saved = written.saved
                if (outcome := outcomes.get(saved.memory_id)) is not None:
                    facts, degraded = saved.facts + outcome.facts, saved.degraded + outcome.degraded
                    written.saved = replace(saved, facts=facts, degraded=degraded)


def _report(commit: Commit, annotate: Annotate) -> None:
    """Adds the memories of a commit to the metrics and to the write's span."""
    meters = metrics()
    for status, count in Counter("committed" if each.is_new else "replayed" for each in commit.written).items():
        meters.requests.labels(status).inc(count)
    for strategy, count in Counter(draft.strategy for draft in commit.drafts).items():
        meters.resolutions.labels(strategy).inc(count)
    for saved in (each.saved for each in commit.written if each.is_new):
        for label in saved.redaction_applied:
            meters.redactions.labels(label).inc()
        if saved.similarity is not None:
            meters.similarity.observe(saved.similarity)
    first = commit.written[0]
    header = first.record.header
    annotate({"space_id": header.space, "actor_id": header.actor, "content_hash": header.body})
    annotate({"similarity_score": first.saved.similarity, "count": len(commit.written)})
