"""The pages for finding and reading memories, and for trying what a model would be given."""

from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple, cast

from starlette.responses import Response

from memvouch.server.dashboard.names import EntityNames, shown
from memvouch.server.dashboard.page_request import PageRequest
from memvouch.server.dashboard.pages.forgetting import already_forgotten
from memvouch.types.errors import NotFound
from memvouch.types.filters import FilterArguments, Kind
from memvouch.types.ids import AGENT
from memvouch.types.memories import Memory
from memvouch.types.proofs import Receipt
from memvouch.types.turns import CONTEXT_TOKENS

_USE_DAYS, _TURNS = 90, 5
_MOST_TOKENS = 200_000


class Revision(NamedTuple):
    """An entry of a memory's history, with the version that was written before it."""

    version: Memory
    receipt: Receipt
    before: Memory | None

    @property
    def is_approval(self) -> bool:
        before, version = self.before, self.version
        return bool(before and before.flags and not version.flags and before.text == version.text)


def search(request: PageRequest) -> Response:
    """Shows the hits for a query or, without one, the newest memories."""
    query, space = request.query.get("q", "").strip(), request.query.get("space")
    filters = FilterArguments(kind=cast("Kind | None", request.query.get("kind")), spaces=[space] if space else None)

    def read(after: str | None, backwards: bool) -> Iterator[Memory]:
        return request.actor.memories(after=after, newest_first=not backwards, **filters)

    if not query:
        listing = request.by_cursor(read, attrgetter("memory_id"))
        return request.show("search", query=query, listing=listing, degraded=())
    hits = request.actor.recall(query, limit=request.reach(), record=False, **filters)
    listing = request.numbered(hits)
    return request.show("search", query=query, listing=listing, degraded=hits.degraded, name=EntityNames(request))


def try_request(request: PageRequest) -> Response:
    """Builds the context for a request, as `context` would, but leaves no frame."""
    query, budget = request.query.get("q", "").strip(), request.number("tokens", CONTEXT_TOKENS, _MOST_TOKENS)
    context = request.actor.context(query, max_tokens=budget, record=False) if query else None
    hits = request.actor.recall(query, limit=2 * len(context.memory_ids) + 3, record=False) if context else ()
    return request.show(
        "try",
        budget=budget,
        context=context,
        hits={hit.memory_id: hit for hit in hits},
        name=EntityNames(request),
    )


def memory(request: PageRequest) -> Response:
    """Shows a memory. With `of`, it is read as that actor, but the view stays and nothing can be changed."""
    reader, memory_id = request.handle(request.query.get("of", request.actor_id)), request.required("id")
    try:
        receipts, versions = reader.receipts(memory_id), reader.history(memory_id)
    except NotFound as error:
        return already_forgotten(request, reader, memory_id, error)
    may_see_turns = not reader.id.startswith(AGENT) or request.bearer.acts_for_users  # They hold its users' words.
    return request.show(
        "memory",
        memory=shown(reader, memory_id),
        reader=reader.id,
        listing=request.numbered(_revisions(versions, receipts)[::-1]),
        related=reader.related(memory_id, limit=5),
        turns=reader.turns_using(memory_id, limit=_TURNS + 1) if may_see_turns else [],
        channels=request.actor.frames.get_context_distribution(memory_id, _USE_DAYS),
        outcomes=request.actor.frames.get_outcome_correlation(memory_id, "success", _USE_DAYS),
        days=_USE_DAYS,
        most_turns=_TURNS,
        name=EntityNames(request),
    )


def _revisions(versions: Sequence[Memory], receipts: Sequence[Receipt]) -> list[Revision]:
    numbered = {version.version: version for version in versions if version.operation != "merge"}
    pairs = zip(versions, receipts, strict=False)
    return [Revision(version, receipt, numbered.get(version.version - 1)) for version, receipt in pairs]
