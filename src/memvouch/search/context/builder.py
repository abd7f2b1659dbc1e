"""Builds a context: gathers candidates in one snapshot, packs them, records the frame, and lays them out."""

import math
from bisect import bisect_left
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from memvouch.access.permissions import recording_denials
from memvouch.ledger.ledger import Ledger
from memvouch.search.context import layout
from memvouch.search.context.gathering import ContextRequest, gather
from memvouch.search.context.items import Item, Note, Quote, Reference, Section, with_successors
from memvouch.search.context.packing import TokenBudget, TokenCounter, pack
from memvouch.search.ranking.subject import subject_of
from memvouch.search.recall import Searcher
from memvouch.types.turns import Context


def build_context(ledger: Ledger, searcher: Searcher, request: ContextRequest) -> tuple[Context, list[Reference]]:
    """Returns the context, and the references by which it can be shown again."""
    reader, budget, subject = request.reader, request.budget, subject_of(request.query)
    with (
        recording_denials(ledger, reader),
        searcher.prepared(reader, request.query, request.filters, request.agent) as search,
    ):
        candidates, memories = gather(searcher, search, request)
    # The caller's counter runs from here on, with no lock held.
    items = pack(candidates, subject, budget)
    text = _fit(items, budget)
    chosen = {quote.memory_id for quote in _quotes(items) if quote.section is not Section.RECENT}
    # Like a pinned memory, a successor is never withheld: that would leave what it replaced to pass for the truth.
    needed = {successor.header.subject for quote in _quotes(items) for successor in quote.successors}
    memories = [replace(each, pinned=True) if each.memory_id in needed else each for each in memories]
    memories = [memory for memory in memories if memory.memory_id in chosen]
    if request.record:
        shown, frame_id = searcher.record_frame(search, memories)
    else:
        shown, frame_id = tuple(searcher.without_harmful(search, memories)), None
    # The room that a withheld memory leaves stays empty, or its absence would be confused with another's presence.
    if withheld := chosen - {memory.memory_id for memory in shown}:
        items = [item for item in items if isinstance(item, Note) or item.memory_id not in withheld]
        text = _fit(items, budget)
    references = _references(items)
    context = as_context(text, items, citations_for(references), budget.count, frame_id, candidates.reasons)
    return replace(context, degraded=search.degraded), references


def citations_for(references: Sequence[Reference]) -> dict[int, str]:
    """Returns short ids by seq. They follow from the references alone, so an erasure changes no other's id."""
    quoted = (Section.PINNED, Section.STANDING, Section.PROFILE, Section.RECALLED, Section.RECENT)
    quotes = [each for each in references if each.end or each.section is not Section.PROFILE]
    seqs = dict.fromkeys(each.seq for section in quoted for each in quotes if each.section is section)
    return {seq: layout.citation(number) for number, seq in enumerate(seqs, 1)}


def as_context(
    text: str,
    items: Sequence[Item],
    citations: Mapping[int, str],
    count: TokenCounter,
    frame_id: str | None,
    reasons: Mapping[int, str],
) -> Context:
    """Returns the public value for a text and the items that it shows. `reasons` has those of recalled ones, by seq."""
    quotes = {quote.record.seq: quote for quote in _quotes(items)}
    cited = {short: quotes[seq] for seq, short in citations.items() if seq in quotes}

    def reason_for(quote: Quote) -> str:
        section = quote.section.name.lower()
        return reasons.get(quote.record.seq, section) if quote.section is Section.RECALLED else section

    return Context(
        text=text,
        tokens=math.ceil(count(text)) if text else 0,
        memory_ids=tuple(quote.memory_id for quote in cited.values()),
        citations={short: quote.memory_id for short, quote in cited.items()},
        frame_id=frame_id,
        reasons={short: reason_for(quote) for short, quote in cited.items()},
    )


def _fit(items: list[Item], budget: TokenBudget) -> str:
    """Returns the text, after dropping items from the end of the list until the whole is within the budget."""

    def text_of(count: int) -> str:
        kept = with_successors(items[:count])
        return layout.render(kept, citations_for(_references(kept)))

    def is_over(text: str) -> bool:
        return budget.count(text) > budget.max_tokens

    items[:] = with_successors(items)
    text = text_of(len(items))
    if not items or not is_over(text):
        return text
    fitting = bisect_left(range(1, len(items)), True, key=lambda count: is_over(text_of(count)))
    items[:] = with_successors(items[:fitting])
    return text_of(len(items))


def _references(items: Sequence[Item]) -> list[Reference]:
    return [reference for item in items for reference in item.references]


def _quotes(items: Sequence[Item]) -> list[Quote]:
    return [item for item in items if isinstance(item, Quote)]
