"""Recall: one ranking over the spaces that an actor may read.

A recall, and a context too, takes three steps. `prepared` embeds the query and locks the indexes, `best_hits` ranks
and unseals, and `record_frame` notes what was shown once the locks are released.

A reranker is slow, so it must not run under those locks. With one, `prepared` first searches once to find the texts
for it to judge. The search that answers is a second one, which shows nothing that has been erased in between.
"""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

from memvouch.access.permissions import readable, recording_denials
from memvouch.config import Config
from memvouch.embedding.model import Encoding
from memvouch.embedding.rerankers import Reranker, judge
from memvouch.feedback.frames.store import FrameStore
from memvouch.feedback.lift.learning import SPARE_HITS, Learning, draw_picks
from memvouch.index.catalog import Catalog
from memvouch.index.space_index import SpaceIndex
from memvouch.index.stored_vectors import fetch_vectors
from memvouch.ledger.episode import damaged
from memvouch.ledger.head import Head
from memvouch.ledger.ledger import Ledger
from memvouch.ledger.view import View, read_ahead
from memvouch.memories.expiry import hide_expired
from memvouch.memories.reader import memory_fields
from memvouch.memories.replacements import Replacements
from memvouch.memories.versions import Version
from memvouch.search import reranking
from memvouch.search.ranking.query import ParsedQuery, Query
from memvouch.search.ranking.ranker import Ranker
from memvouch.search.ranking.subject import subject_of
from memvouch.search.successors import Found, successors_first
from memvouch.storage.database import StaleRead
from memvouch.text.analyzer import Analyzer
from memvouch.text.context_blocks import own_words
from memvouch.types.bodies import MemoryBody
from memvouch.types.errors import Unavailable
from memvouch.types.filters import Filters
from memvouch.types.ids import Entropy
from memvouch.types.memories import Hit, Hits, Memory

logger = logging.getLogger("memvouch")

M = TypeVar("M", bound=Memory)


@dataclass(frozen=True, slots=True)
class Search:
    """A query that is ready to run, with the indexes that it may look at locked and up to date."""

    view: View
    indexes: dict[str, SpaceIndex]
    query: Query
    agent: str | None  # The agent that asks for `query.asker`, in a turn.
    degraded: tuple[str, ...]
    replacements: Replacements
    verdicts: Mapping[int, float] = field(default_factory=dict)  # A reranker's, on the best hits, by their seqs.

    @property
    def owner(self) -> str:
        """The actor whose frame records this search."""
        return self.agent or self.query.asker

    @property
    def user(self) -> str | None:
        """The person for whom an agent asks, if one does."""
        return self.query.asker if self.agent else None


class Searcher:
    """Runs queries for `recall`, contexts and extraction."""

    def __init__(
        self,
        ledger: Ledger,
        catalog: Catalog,
        ranker: Ranker,
        reranker: Reranker | None,
        frames: FrameStore,
        config: Config,
    ) -> None:
        self._ledger = ledger
        self._catalog = catalog
        self._ranker = ranker
        self._reranker = reranker
        self._analyzer = Analyzer(config.search.stemmer)
        self._frames = frames
        self._zone = config.zone
        self._entropy = Entropy()
        self._holdout_rate = config.lift.holdout_rate
        self._learning = Learning(self._entropy) if config.lift.learning else None

    def recall(
        self, actor: str, text: str, filters: Filters, limit: int, min_score: float | None, *, record: bool = True
    ) -> Hits:
        """Returns the best hits for the actor. With `record`, a frame notes which were shown."""

        def find(*, shortcuts: bool) -> tuple[Search, list[Hit]]:
            with recording_denials(self._ledger, actor), self.prepared(actor, text, filters, guess=shortcuts) as search:
                if shortcuts:
                    search.view.session.release_snapshot()  # Most rankings ask the database once.
                return search, [hit for _, hit in self.best_hits(search, filters, limit, min_score)]

        try:
            search, hits = find(shortcuts=True)
        except StaleRead:
            search, hits = find(shortcuts=False)
        shown, frame_id = self.record_frame(search, hits) if record else (tuple(hits), None)
        return Hits(shown, frame_id, search.degraded)

    def record_frame(self, search: Search, found: Sequence[M]) -> tuple[tuple[M, ...], str | None]:
        """Returns those of the found memories that the asker is shown, and the id of the frame that records it.

        It leaves out those that were learned to harm, and those that the holdout hides. Call it after the `prepared`
        block has ended.
        """
        found = self.without_harmful(search, found)
        picks = draw_picks(found, self._holdout_rate, self._entropy)
        asker, as_of = search.query.asker, search.view.head.seq
        frame_id = self._frames.record_recall(asker, search.agent, picks, search.indexes, as_of, self._holdout_rate)
        if frame_id is None or not self._holdout_rate:  # Nothing is hidden unless a frame will say so.
            return tuple(found), frame_id
        return tuple(memory for memory, pick in zip(found, picks, strict=True) if not pick.withheld), frame_id

    @contextmanager
    def prepared(
        self,
        actor: str,
        text: str,
        filters: Filters,
        agent: str | None = None,
        *,
        rerank: bool = True,
        guess: bool = False,
    ) -> Iterator[Search]:
        """Yields a search over the spaces that the actor may read, whose indexes stay locked until the block ends.

        If a few memories still lack vectors, it embeds them first. With `guess`, it takes the spaces and the model to
        be what they last were, and raises `StaleRead` if that would leave anything out.
        """
        # A short first view tells which indexes to lock, and whether to run the model. The view that answers cannot:
        # it must begin after those locks are taken, and the model must not run while they are held.
        first_view = self._ledger.guess if guess else self._ledger.read
        head, spaces = first_view(lambda view: (view.head, readable(view, actor, filters.spaces, agent)))
        encoding = self._catalog.vectorizer.encode_query(head, subject_of(text)) if spaces else None
        locked = partial(self._locked, actor, text, filters, agent, spaces, encoding, head if guess else None)
        verdicts: dict[int, float] = {}
        degraded: tuple[str, ...] = ()
        if self._reranker is not None and rerank:
            with locked() as search:
                best = self.relevant(search, filters, reranking.DEPTH, None)
            try:
                verdicts = self._verdicts(self._reranker, subject_of(text), best)
            except Unavailable as error:
                logger.warning("Working without the reranker. %s", error.message)
                degraded = ("reranking",)
        with locked() as search:
            yield replace(search, verdicts=verdicts, degraded=search.degraded + degraded)

    def _verdicts(self, reranker: Reranker, query: str, best: list[tuple[Version, Hit]]) -> dict[int, float]:
        if len(best) < 2:
            return {}
        query = reranking.shortened(query)
        wanted = set(self._analyzer.terms(query))
        texts = [reranking.best_passage(hit.text, hit.speaker, wanted, self._analyzer) for _, hit in best]
        return dict(zip((record.seq for record, _ in best), judge(reranker, query, texts), strict=True))

    @contextmanager
    def _locked(
        self,
        actor: str,
        text: str,
        filters: Filters,
        agent: str | None,
        spaces: list[str],
        encoding: Encoding | None,
        guessed_at: Head | None,
    ) -> Iterator[Search]:
        vectorizer, backfill = self._catalog.vectorizer, self._catalog.backfill
        for may_fill in (True, False):
            with self._catalog.indexes.open(spaces) as (view, opened):
                # Access and the store's model are checked again, as they stand in the view that answers.
                allowed = readable(view, actor, filters.spaces, agent)
                if guessed_at and ({*allowed} - opened.keys() or guessed_at.model != view.head.model):
                    raise StaleRead
                indexes = {space: opened[space] for space in allowed if space in opened}
                encoding = encoding if vectorizer.matches(view.head) else None
                missing = [seq for index in indexes.values() for seq in index.without_vectors()] if encoding else []
                if not (may_fill and missing and backfill.is_quick(missing)):
                    degraded: tuple[str, ...] = ()
                    if missing:
                        degraded = ("vectors_pending",)
                        backfill.carry_on(missing)
                    elif spaces and encoding is None:
                        degraded = vectorizer.degradation(view.head)
                    query = Query(text, actor, self._ledger.clock().astimezone(self._zone), encoding)
                    hide_expired(view, indexes.values(), query.now)
                    replacements = Replacements(view, actor, query.now, agent)
                    with replacements.hiding(indexes, filters.as_of):
                        yield Search(view, indexes, query, agent, degraded, replacements)
                    return
            with suppress(Unavailable):  # A store that cannot be written can still be read.
                backfill.fill(missing)

    def best_hits(
        self, search: Search, filters: Filters, limit: int, min_score: float | None
    ) -> list[tuple[Version, Hit]]:
        """Returns the best hits with their records. Those learned to harm come last, for `record_frame` to drop."""
        if not limit:
            return []
        if self._learning:
            history = self._frames.history_in(search.view, search.owner)
            if self._learning.has_evidence(history):
                relevant = self.relevant(search, filters, limit + SPARE_HITS, None)
                records = {hit.memory_id: record for record, hit in relevant}
                hits = [hit for _, hit in relevant]
                hits = self._learning.reranked(hits, self._learning.estimates(history, search.user, hits))[:limit]
                return [(records[hit.memory_id], hit) for hit in hits if hit.score >= (min_score or 0)]
        return self.relevant(search, filters, limit, min_score)

    def relevant(
        self, search: Search, filters: Filters, limit: int, min_score: float | None
    ) -> list[tuple[Version, Hit]]:
        """Returns the best hits with their records by relevance alone, whatever has been learned."""
        view, indexes = search.view, list(search.indexes.values())
        rank = partial(self._ranker.rank, search.query, indexes, filters, fetch_vectors=partial(_fetch_leaders, view))
        if search.verdicts:
            ranking = reranking.fused(rank(limit=max(limit, reranking.DEPTH)), search.verdicts)[:limit]
        else:
            ranking = rank(limit=limit)
        by_seq = {ranked.seq: ranked for ranked in ranking if min_score is None or ranked.score >= min_score}
        later = sorted({ranked.outdated_by for ranked in by_seq.values() if ranked.outdated_by is not None})
        read_ahead(view.session, [*by_seq] if later else [])
        successors: dict[int | None, str] = {episode.seq: episode.header.subject for episode in view.episodes(later)}
        hits = []
        for record in view.records(MemoryBody, by_seq):
            if record.header.space not in search.indexes:
                raise damaged("episode_moved", record.seq, "is indexed under a space that is not its own")
            ranked = by_seq[record.seq]
            fields = memory_fields(view, record, search.query.asker, search.replacements)
            fields["outdated_by"] = search.replacements.outdated_by(record) or successors.get(ranked.outdated_by)
            fields["text"] = own_words(record.body.text)  # Format 1 stored context blocks.
            hits.append((record, Hit(**fields, score=ranked.score, why=ranked.why)))
        return self._with_successors(search, filters, hits)[:limit]

    def _with_successors(self, search: Search, filters: Filters, hits: list[Found]) -> list[Found]:
        """Puts what a stated link says is newer first, unless the query is about the past."""
        query, replacements = search.query, search.replacements
        if filters.as_of or not any(replacements.outdated_by(record) for record, _ in hits):
            return hits
        if ParsedQuery.of(query, self._analyzer).wants_replaced:
            return hits

        def passes(record: Version) -> bool:
            return record.header.space in search.indexes and filters.passes(record.body)

        return list(successors_first(hits, search.view, replacements, query.asker, query.now, passes))

    def without_harmful(self, search: Search, found: Sequence[M]) -> Sequence[M]:
        """Drops what was learned to harm. Coming last is not enough: all that is returned ends up in a prompt."""
        if not self._learning:
            return found
        estimates = {}
        if unranked := [memory for memory in found if not isinstance(memory, Hit) and not memory.pinned]:
            with self._ledger.view() as view:
                estimates = self._learning.estimates(self._frames.history_in(view, search.owner), search.user, unranked)
        return [memory for memory in found if not self._learning.keeps_out(memory, estimates)]


def _fetch_leaders(view: View, seqs: Sequence[int]) -> dict[int, bytes]:
    """Returns the vectors of the leading candidates. The hits are mostly among them, so their rows come along."""
    read_ahead(view.session, seqs)
    return fetch_vectors(view, seqs)
