"""`search`: the items that answer a query, best first, and then the others in the order of writing."""

from collections.abc import Callable
from itertools import islice
from typing import Any

from langgraph.store.base import SearchOp

from memvouch.integrations._records import MASKED, SEARCHED_LENGTH, Shelf, value_of, well_formed
from memvouch.integrations.langgraph.filters import FIELDS, narrowing, parse_filter
from memvouch.integrations.langgraph.items import INDEXED, under
from memvouch.model.checks import check_count
from memvouch.model.errors import InvalidInput
from memvouch.model.memories import Hit, Memory

Found = tuple[Memory, float | None]

_WIDENING = 4


def search(shelf: Shelf, op: SearchOp) -> list[Found]:
    offset, limit = check_count(op.offset, "offset"), check_count(op.limit, "limit")
    if not isinstance(op.query, str | None):
        raise InvalidInput("not_text", f"query must be text, not {type(op.query).__name__}. Pass a str.")
    conditions = {} if op.filter is None else op.filter
    test, where = parse_filter(conditions), under(op.namespace_prefix)
    if marks := narrowing(conditions):
        # A masked value has no marks, since they would tell what it was. The index is quicker without an OR.
        masked = {FIELDS: MASKED}
        where |= {"OR": [marks, masked]} if any(shelf.memories(where=masked, limit=1)) else marks

    def passes(memory: Memory) -> bool:
        return not conditions or test(value_of(memory))

    wanted = min(offset + limit, 2**48) if limit else 0
    query = well_formed((op.query or "").strip()[:SEARCHED_LENGTH])
    hits = _ranked(shelf, query, where, passes, wanted) if query and wanted else []
    ranked = {hit.memory_id for hit in hits}
    listed = shelf.first_few_then_all(where=where)
    others = (memory for memory in listed if memory.memory_id not in ranked and passes(memory))
    found: list[Found] = [(hit, hit.score) for hit in hits]
    found += ((memory, None) for memory in islice(others, wanted - len(hits)))
    return found[offset:]


def _ranked(
    shelf: Shelf, query: str, where: dict[str, Any], passes: Callable[[Memory], bool], wanted: int
) -> list[Hit]:
    """Asks for more until enough pass the filter, so that a filter never shortens a page."""
    limit = wanted
    while True:
        hits = shelf.actor.recall(query, limit=limit, spaces=[shelf.space], where={**where, INDEXED: True})
        kept = [hit for hit in hits if passes(hit)]
        if len(kept) >= wanted or len(hits) < limit:
            return kept[:wanted]
        limit *= _WIDENING
