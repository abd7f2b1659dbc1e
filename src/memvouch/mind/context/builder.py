"""Building a context: gather candidates in one snapshot, pack them, record the frame, and lay them out."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from memvouch.ledger.ledger import Ledger
from memvouch.ledger.view import View
from memvouch.mind.context import layout
from memvouch.mind.context.items import Item, Note, Quote, Reference, Section, speaker_of
from memvouch.mind.context.packing import Budget, Candidates, TokenCounter, pack, room_for_recall
from memvouch.model.bodies import MemoryBody
from memvouch.model.filters import Filters
from memvouch.model.memories import Memory
from memvouch.model.turns import Context
from memvouch.recall.presenting import as_memory
from memvouch.recall.searcher import Search, Searcher
from memvouch.steward.access import recording_denials
from memvouch.steward.timeline import Timeline, Version

_TOKENS_PER_TERM, _TOKENS_PER_LINE = 2.0, 5  # On the low side, so that there are enough hits to fill the budget.
_FEWEST_HITS, _MOST_HITS = 20, 1000
_WITH_NEIGHBOURS = 3


@dataclass(frozen=True, slots=True)
class Situation:
    """What a turn adds to a context."""

    notes: Sequence[Note] = ()
    recent: Sequence[Version] = ()  # Newest first.
    message_id: str | None = None  # The message that is being answered, which the prompt has already.


@dataclass(frozen=True, slots=True, kw_only=True)
class Inquiry:
    reader: str
    query: str
    budget: Budget
    filters: Filters
    min_score: float | None = None
    agent: str | None = None
    situation: Callable[[View, datetime], Situation] = lambda *_: Situation()


def build_context(ledger: Ledger, searcher: Searcher, inquiry: Inquiry) -> tuple[Context, list[Reference]]:
    """The context, and what it takes to show it again."""
    reader, budget = inquiry.reader, inquiry.budget
    with (
        recording_denials(ledger, reader),
        searcher.prepared(reader, inquiry.query, inquiry.filters, inquiry.agent) as search,
    ):
        candidates, memories = _gather(searcher, search, inquiry)
    # The caller's counter runs from here on, with no lock held.
    items = pack(candidates, inquiry.query, budget)
    text = _fit(items, budget)
    recalled = [memories[item.memory_id] for item in _quotes(items) if item.section is Section.RECALLED]
    shown, frame_id = searcher.attend(search, recalled)
    if withheld := {memory.memory_id for memory in recalled} - {memory.memory_id for memory in shown}:
        items = [item for item in items if isinstance(item, Note) or item.memory_id not in withheld]
        text = _fit(items, budget)
    references = [item.reference for item in items]
    return as_context(text, items, citations_for(references), budget.count, frame_id, search.degraded), references


def citations_for(references: Sequence[Reference]) -> dict[int, str]:
    """Short ids by seq. They follow from the references alone, so an erasure does not change the others' ids."""
    quoted = (Section.PINNED, Section.RECALLED, Section.RECENT)
    seqs = [reference.seq for section in quoted for reference in references if reference.section is section]
    return {seq: layout.citation(number) for number, seq in enumerate(seqs, 1)}


def as_context(
    text: str,
    items: Sequence[Item],
    citations: Mapping[int, str],
    count: TokenCounter,
    frame_id: str | None,
    degraded: tuple[str, ...] = (),
) -> Context:
    memory_ids = {quote.reference.seq: quote.memory_id for quote in _quotes(items)}
    cited = {short: memory_ids[seq] for seq, short in citations.items() if seq in memory_ids}
    return Context(
        text=text,
        tokens=math.ceil(count(text)) if text else 0,
        memory_ids=tuple(cited.values()),
        citations=cited,
        frame_id=frame_id,
        degraded=degraded,
    )


def _fit(items: list[Item], budget: Budget) -> str:
    """Drops items from the end until the whole text is within the budget."""
    while True:
        text = layout.render(items, citations_for([item.reference for item in items]))
        if not items or budget.count(text) <= budget.max_tokens:
            return text
        items.pop()


def _gather(searcher: Searcher, search: Search, inquiry: Inquiry) -> tuple[Candidates, dict[str, Memory]]:
    def quotes(section: Section, records: Iterable[Version]) -> list[Quote]:
        return [Quote(section, record, speaker_of(record, inquiry.reader, inquiry.agent)) for record in records]

    situation = inquiry.situation(search.view, search.query.now)
    recent = quotes(Section.RECENT, situation.recent)
    limit = _hits_to_fill(search, room_for_recall(inquiry.budget, recent))
    found = searcher.found(search, inquiry.filters, limit, inquiry.min_score)
    hits = [record for record, hit in found if hit.memory_id != situation.message_id]
    neighbours = list(_neighbours(search, hits[:_WITH_NEIGHBOURS], inquiry.filters))
    recalled = {
        record.header.subject: record for record in (*hits[:_WITH_NEIGHBOURS], *neighbours, *hits[_WITH_NEIGHBOURS:])
    }
    recalled.pop(situation.message_id or "", None)
    memories: dict[str, Memory] = {hit.memory_id: hit for _, hit in found}
    for record in neighbours:
        if record.header.subject not in memories:
            memories[record.header.subject] = as_memory(search.view, record, inquiry.reader)

    candidates = Candidates(
        pinned=quotes(Section.PINNED, _pinned(search, inquiry.filters, list(recalled))),
        notes=situation.notes,
        recent=recent,
        recalled=quotes(Section.RECALLED, recalled.values()),
    )
    return candidates, memories


def _hits_to_fill(search: Search, tokens: float) -> int:
    """Each hit has to be unsealed, so it asks for as many as the spaces' average length calls for."""
    terms = min((index.total_length / len(index) for index in search.indexes.values() if len(index)), default=0)
    return min(max(int(tokens / (_TOKENS_PER_LINE + _TOKENS_PER_TERM * terms)), _FEWEST_HITS), _MOST_HITS)


def _neighbours(search: Search, records: Sequence[Version], filters: Filters) -> Iterator[Version]:
    seqs: list[int] = []
    for record in records:
        before, after = search.indexes[record.header.space].neighbours(record.seq, search.query.now)
        seqs += (*after, *before)
    for record in search.view.records(MemoryBody, dict.fromkeys(seqs)):
        if record.header.space in search.indexes and filters.passes(record.body):
            yield record


def _pinned(search: Search, filters: Filters, ranking: list[str]) -> list[Version]:
    """Those that the query found come first, in case there is no room for all; then the newest."""
    view = search.view
    tagged = (view.tagged(MemoryBody, MemoryBody.pinned_in(space), newest_first=True) for space in search.indexes)
    memory_ids = dict.fromkeys(record.header.subject for records in tagged for record in records)
    timelines = (Timeline.load(view, memory_id, search.query.now) for memory_id in memory_ids)
    current = [timeline.current for timeline in timelines if timeline and timeline.current and not timeline.is_expired]
    ranks = {memory_id: rank for rank, memory_id in enumerate(ranking)}
    pinned = [record for record in current if record.body.pinned and filters.passes(record.body)]
    return sorted(pinned, key=lambda record: ranks.get(record.header.subject, len(ranks)))


def _quotes(items: Sequence[Item]) -> list[Quote]:
    return [item for item in items if isinstance(item, Quote)]
