"""Gathers what a context could show, in the one view in which its search runs."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np

from memvouch.index.columns import SEQ
from memvouch.ledger.view import View
from memvouch.memories.reader import as_memory
from memvouch.memories.versions import Version
from memvouch.search.context.excerpts import joined
from memvouch.search.context.items import Note, Quote, Section, speaker_of
from memvouch.search.context.packing import Candidates, TokenBudget, room_for_recall, rough_tokens
from memvouch.search.context.standing import standing_for
from memvouch.search.context.subject import asks_for_profile, is_broad
from memvouch.search.context.successors import Successors, possible_changes
from memvouch.search.context.worth import WHOLE, Recalled, hit_worths
from memvouch.search.profile.instructions import instructions_in
from memvouch.search.profile.own_rows import own_rows
from memvouch.search.recall import Search, Searcher
from memvouch.text.context_blocks import own_words
from memvouch.text.sentences import Span
from memvouch.types.bodies import MemoryBody
from memvouch.types.filters import Filters
from memvouch.types.memories import Hit, Memory

_RELEVANT_AMONG_FEW, _RELEVANT, _FEW = 0.2, 0.05, 6  # See `_least_score`.
_TOKENS_PER_TERM, _TOKENS_PER_LINE = 2.0, 5  # On the low side, so that there are enough hits to fill the budget.
_MOST_TOKENS = 30  # Where texts are long on average, it is the short ones that fill a context.
_FEWEST_HITS, _MOST_HITS = 20, 1000
_FULL_ENOUGH = 0.75  # Of the room. The last few hits are the weakest, and not worth a second search.
_SHORT = 200  # Characters. Of so short a message, one sentence may make no sense without the rest.
_DOUBTED, _POSSIBLE_CHANGE = 4, 0.5  # So many of the best hits bring what may have changed them, at this worth.
_LEADERS = 3  # So many of the best hits bring the messages beside them.
_NEIGHBOUR, _PREFERENCE = 0.15, 0.4  # The worth of a neighbour, as a share of its hit's, and of the closest preference.


@dataclass(frozen=True, slots=True)
class TurnState:
    """What a turn adds to a context."""

    notes: Sequence[Note] = ()
    recent: Sequence[Version] = ()  # Newest first.
    message_id: str | None = None  # The message that is being answered, which the prompt has already.


@dataclass(frozen=True, slots=True, kw_only=True)
class ContextRequest:
    """Says whose context to build, for which query and within what budget.

    A turn passes `situation`, which reads what it adds in the same view as the search.
    """

    reader: str
    query: str
    budget: TokenBudget
    filters: Filters
    min_score: float | None = None
    agent: str | None = None
    record: bool = True
    situation: Callable[[View, datetime], TurnState] = lambda *_: TurnState()

    def quote(self, section: Section, record: Version, spans: Sequence[Span] = ()) -> Quote:
        return Quote(section, record, speaker_of(record, self.reader, self.agent), spans)

    def quotes(self, section: Section, records: Iterable[Version]) -> list[Quote]:
        return [self.quote(section, record) for record in records]

    def sentences(self, section: Section, parts: Iterable[tuple[Version, Span]], whole_up_to: int = 0) -> list[Quote]:
        """Returns a quote of each memory's parts. A memory of up to so many characters is quoted whole."""
        by_seq: dict[int, tuple[Version, list[Span]]] = {}
        for record, span in parts:
            by_seq.setdefault(record.seq, (record, []))[1].append(span)
        texts = ((record, own_words(record.body.text), spans) for record, spans in by_seq.values())
        return [
            self.quote(section, r, joined(text, spans) if len(text) > whole_up_to else ()) for r, text, spans in texts
        ]


def gather(searcher: Searcher, search: Search, request: ContextRequest) -> tuple[Candidates, list[Memory]]:
    """Returns the candidates, and all but the recent turns' memories as a frame ranks them: hits first."""
    turn = request.situation(search.view, search.query.now)
    if turn.message_id is not None:  # It would be the best hit by far, and lower every other score.
        answering = max(search.view.seqs_about([turn.message_id]), default=None)
        search = replace(search, query=replace(search.query, answering=answering))
    recent = request.quotes(Section.RECENT, (each for each in turn.recent if not search.replacements.replaced_by(each)))
    hits, quotes = _enough_hits(searcher, search, request, room_for_recall(request.budget, recent), turn.message_id)
    spaces = own_rows(search, request.filters)
    instructions = instructions_in(spaces)
    standing = standing_for(search, spaces, instructions)

    worths = hit_worths([hit.score for hit in hits], is_broad=is_broad(request.query))
    recalled = list(map(Recalled, quotes, worths))
    leaders = recalled[:_LEADERS]
    neighbours: list[Quote] = []
    for leader, worth in leaders:
        beside = request.quotes(Section.RECALLED, _neighbours(search, leader.record, request.filters))
        neighbours += beside
        recalled += (Recalled(quote, _NEIGHBOUR * worth) for quote in beside if quote.memory_id != turn.message_id)
    preferences = request.quotes(Section.RECALLED, standing.preferences)
    recalled += (Recalled(quote, _PREFERENCE / number) for number, quote in enumerate(preferences, 1))
    doubts = request.quotes(Section.RECALLED, possible_changes(search, spaces, [q.record for q in quotes[:_DOUBTED]]))
    recalled += (Recalled(quote, _POSSIBLE_CHANGE) for quote in doubts)
    recalled.sort(key=lambda each: -each.worth)

    # A memory is shown once, so a leading hit that says more than these sentences has to stay among the hits.
    wants_profile = asks_for_profile(request.query)
    answers = set() if wants_profile else {leader.memory_id for leader, _ in leaders}
    orders = request.sentences(Section.STANDING, ((each.record, each.span) for each in standing.instructions))
    said = [(each.record, each.span) for each in standing.entries]
    entries = request.sentences(Section.PROFILE, said, whole_up_to=0 if wants_profile else _SHORT)
    for place, quote in enumerate(orders):  # Nor may an instruction displace its memory's entry.
        spans = [span for record, span in said if record.seq == quote.record.seq]
        orders[place] = request.quote(Section.STANDING, quote.record, joined(quote.text, [*quote.spans, *spans]))
    orders, entries = ([q for q in each if q.is_whole or q.memory_id not in answers] for each in (orders, entries))
    pinned = request.quotes(Section.PINNED, _pinned(search, request.filters, [hit.memory_id for hit in hits]))

    offered = [*(each.quote for each in recalled), *orders, *entries, *pinned]
    found = Successors(search, spaces, request.filters, [quote.record for quote in recent])
    verdicts = {quote.record.seq: hit.outdated_by for quote, hit in zip(quotes, hits, strict=True) if hit.outdated_by}
    found.find((quote.record for quote in (*offered, *recent)), verdicts, instructions)
    replacing = ((change.by, change.new) for changes in found.changes.values() for change in changes)
    successors = request.sentences(Section.RECALLED, replacing, whole_up_to=_SHORT)

    memories: dict[str, Memory] = {hit.memory_id: hit for hit in hits}
    for quote in (*offered, *successors):
        if quote.memory_id not in memories:
            memories[quote.memory_id] = as_memory(search.view, quote.record, request.reader)

    def kept(quotes: Iterable[Quote]) -> list[Quote]:
        return [quote for quote in quotes if quote.record.seq not in found.stranded]

    candidates = Candidates(
        pinned=kept(pinned),
        notes=turn.notes,
        recent=kept(recent),
        standing=kept(orders),
        profile=kept(entries),
        recalled=[each for each in recalled if each.quote.record.seq not in found.stranded],
        changes=found.changes,
        successors={quote.record.seq: quote for quote in successors},
        wants_profile=wants_profile,
        reasons=_reasons(
            match=quotes, successor=successors, preference=preferences, possible_change=doubts, neighbour=neighbours
        ),
    )
    return candidates, list(memories.values())


def _reasons(**quotes: Sequence[Quote]) -> dict[int, str]:
    """Returns the first of these reasons that each memory has, by its seq."""
    return {quote.record.seq: reason for reason in reversed(quotes) for quote in quotes[reason]}


def _enough_hits(
    searcher: Searcher, search: Search, request: ContextRequest, room: float, message_id: str | None
) -> tuple[list[Hit], list[Quote]]:
    """Returns enough relevant hits to fill the room, if there are so many, and their quotes.

    Each hit has to be unsealed, so it asks for only as many as the spaces' average length calls for. It asks again if
    they turn out to be shorter than that, or to repeat each other.
    """
    min_score = _least_score(search) if request.min_score is None else request.min_score
    terms = min((index.total_length / len(index) for index in search.indexes.values() if len(index)), default=0)
    limit = max(int(room / (_TOKENS_PER_LINE + min(_TOKENS_PER_TERM * terms, _MOST_TOKENS))), _FEWEST_HITS)
    while True:
        found = searcher.best_hits(search, request.filters, min(limit, _MOST_HITS), min_score)
        others = [(record, hit) for record, hit in found if hit.memory_id != message_id]
        quotes = request.quotes(Section.RECALLED, (record for record, _ in others))
        tokens = rough_tokens(quotes, WHOLE)
        if len(found) < limit or limit >= _MOST_HITS or tokens >= _FULL_ENOUGH * room:
            return [hit for _, hit in others], quotes
        limit = int(limit * max(2, 1.25 * room / max(tokens, 1)))


def _least_score(search: Search) -> float:
    """Returns the score under which a hit is irrelevant: 0.2 among six memories, falling to 0.05 among a hundred.

    Scores are generous in a small space, where any likeness is less likely to be chance.
    """
    size = max(sum(map(len, search.indexes.values())), _FEW)
    return max(_RELEVANT_AMONG_FEW * math.sqrt(_FEW / size), _RELEVANT)


def _neighbours(search: Search, hit: Version, filters: Filters) -> Iterator[Version]:
    before, after = search.indexes[hit.header.space].neighbours(hit.seq, search.query.now)
    for record in search.view.records(MemoryBody, [*after, *before]):
        if record.header.space in search.indexes and filters.passes(record.body):
            yield record


def _pinned(search: Search, filters: Filters, ranking: list[str]) -> list[Version]:
    """Returns the pinned memories. In case not all fit, those that the query found come first, and then the newest."""
    current = search.view.records(MemoryBody, sorted(_pinned_seqs(search), reverse=True))
    ranks = {memory_id: rank for rank, memory_id in enumerate(ranking)}
    pinned = [r for r in current if r.header.space in search.indexes and r.body.pinned and filters.passes(r.body)]
    return sorted(pinned, key=lambda record: ranks.get(record.header.subject, len(ranks)))


def _pinned_seqs(search: Search) -> Iterator[int]:
    """Yields the current pinned versions. It asks the index, as a summary that each turn rewrites has a great many."""
    for space, index in search.indexes.items():
        if tagged := search.view.seqs_tagged(MemoryBody.pinned_in(space)):
            seqs = index.table[SEQ]
            rows = np.isin(seqs, tagged).nonzero()[0]
            yield from seqs[rows[index.current_rows(search.query.now)[rows] == rows]].tolist()
