"""The one path by which memories are written."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from memvouch.catalog.catalog import Catalog
from memvouch.ledger.head import Head
from memvouch.ledger.ledger import Ledger
from memvouch.ledger.view import View
from memvouch.ledger.work import UnitOfWork
from memvouch.model.config import Config
from memvouch.model.errors import MemvouchError, for_each
from memvouch.model.requests import DEFAULT_PRIORITY, UpdateRequest, WriteRequest
from memvouch.redaction import Redactor
from memvouch.runtime.breaker import Breaker
from memvouch.runtime.metrics import metrics
from memvouch.runtime.tracing import Annotate, span
from memvouch.steward.commit import Commit, Formation, StaleDraft
from memvouch.steward.deduplication import Deduplicator
from memvouch.steward.draft import Draft, draft_update, draft_write
from memvouch.steward.gate import Gate

Along = Callable[[UnitOfWork, list[Formation]], None]

_STATUS_BY_CODE = {"access_denied": "denied", "overloaded": "shed"}


class Writer:
    def __init__(self, ledger: Ledger, gate: Gate, catalog: Catalog, redactor: Redactor, config: Config) -> None:
        self._ledger = ledger
        self._gate = gate
        self._catalog = catalog
        self._redactor = redactor
        self._zone = config.zone
        breaker = Breaker(config.load.breaker_failures, config.load.breaker_reset_seconds)
        self._deduplicator = Deduplicator(ledger, catalog.indexes, config.dedupe, breaker)

    def write(self, requests: Sequence[WriteRequest], along: Along | None = None) -> list[Formation]:
        """Stores all of the requests, and what `along` then adds in the same transaction, or nothing."""
        if not requests:
            return []
        first, priority = requests[0], max(request.priority for request in requests)
        with self._observed(first.actor, priority, first.origin.trace_id, len(requests)) as annotate:
            return self._form(
                lambda view: for_each(requests, lambda request: draft_write(view, request)), annotate, along
            )

    def update(self, request: UpdateRequest) -> Formation:
        with self._observed(request.actor, DEFAULT_PRIORITY, None, 1) as annotate:
            return self._form(lambda view: [draft_update(view, request, self._ledger.clock())], annotate)[0]

    def _form(
        self, make_drafts: Callable[[View], list[Draft]], annotate: Annotate, along: Along | None = None
    ) -> list[Formation]:
        while True:
            with span("space_resolver.resolve"), self._ledger.view() as view:
                drafts = make_drafts(view)
            with span("redaction_coordinator.apply"):
                for draft in drafts:
                    draft.redact(self._redactor)
            with span("encoder.embed"):
                self._embed(view.head, [draft for draft in drafts if not draft.is_retry])
            with span("deduplication_engine.search"):
                searched = self._deduplicator.search(drafts, is_busy=self._gate.is_busy)
            try:
                with span("commit_manager.commit"):
                    formations = self._commit(drafts, searched, along)
            except StaleDraft:
                continue  # Each time round, some other write has succeeded.
            _report(drafts, formations, annotate)
            for space, count in Counter(f.record.header.space for f in formations if f.is_new).items():
                self._catalog.indexes.note_writes(space, count)
            return formations

    def _embed(self, head: Head, drafts: list[Draft]) -> None:
        vectorizer = self._catalog.vectorizer
        packed = vectorizer.embed(head, [(draft.request.text, draft.request.speaker) for draft in drafts])
        for draft, vectors in zip(drafts, packed, strict=True):
            draft.vectors = vectors
            if vectors is None:
                draft.degraded += vectorizer.degradation(head)

    def _commit(self, drafts: list[Draft], searched: dict[str, int], along: Along | None) -> list[Formation]:
        def job(work: UnitOfWork) -> list[Formation]:
            commit = Commit(work, self._catalog.vectorizer, self._deduplicator.settings, searched, self._zone)
            formations = for_each(drafts, commit.add)
            if along is not None:
                along(work, formations)
            return formations

        return self._ledger.commit(job)

    @contextmanager
    def _observed(self, actor: str, priority: float, trace_id: str | None, count: int) -> Iterator[Annotate]:
        started = time.perf_counter()
        try:
            with span("orchestrator.write", trace_id) as annotate, self._gate.writing(actor, priority, trace_id):
                yield annotate
        except MemvouchError as error:
            metrics().requests.labels(_STATUS_BY_CODE.get(error.code, "failed")).inc(count)
            raise
        finally:
            metrics().duration.observe(time.perf_counter() - started)


def _report(drafts: list[Draft], formations: list[Formation], annotate: Annotate) -> None:
    meters = metrics()
    for status, count in Counter("committed" if f.is_new else "replayed" for f in formations).items():
        meters.requests.labels(status).inc(count)
    for strategy, count in Counter(draft.strategy for draft in drafts).items():
        meters.resolutions.labels(strategy).inc(count)
    for saved in (formation.saved for formation in formations if formation.is_new):
        for label in saved.redaction_applied:
            meters.redactions.labels(label).inc()
        if saved.similarity is not None:
            meters.similarity.observe(saved.similarity)
    header, similarity = formations[0].record.header, formations[0].saved.similarity
    annotate({"space_id": header.space, "actor_id": header.actor, "content_hash": header.body})
    annotate({"similarity_score": similarity, "count": len(formations)})
