"""The pages of threads, and of what a turn had in view."""

from collections.abc import Iterator
from contextlib import suppress
from operator import attrgetter

from starlette.responses import Response

from memvouch.api.agent import Agent
from memvouch.server.dashboard.names import EntityNames
from memvouch.server.dashboard.page_request import PageRequest
from memvouch.types.adapter_fields import by_assistant
from memvouch.types.errors import NotFound
from memvouch.types.ids import AGENT
from memvouch.types.memories import Memory

_LEAD_IN = 10  # So many messages are shown before the one that a link asks for.


def threads(request: PageRequest) -> Response:
    listing = request.numbered(request.actor.threads(limit=request.reach()))
    openings = [
        next(request.actor.memories(limit=1, thread=each.thread, spaces=[each.space_id]), None)
        for each in listing.items
    ]
    return request.show("conversations", listing=listing, openings=openings)


def thread(request: PageRequest) -> Response:
    """Shows a thread from its start, from a cursor, or `around` one of its messages."""
    name, space = request.required("name"), request.required("space")
    reader = request.handle(request.query.get("of", request.actor_id))

    def read(after: str | None, backwards: bool, limit: int | None = None) -> Iterator[Memory]:
        return reader.memories(limit=limit, after=after, newest_first=backwards, thread=name, spaces=[space])

    earlier = list(read(around, True, _LEAD_IN + 1)) if (around := request.query.get("around")) else []
    start = earlier[-1].memory_id if len(earlier) > _LEAD_IN else None
    listing = request.by_cursor(read, attrgetter("memory_id"), start)
    return request.show("thread", thread=name, space=space, listing=listing, is_reply=is_reply)


def is_reply(message: Memory) -> bool:
    return by_assistant(message.author, message.speaker, message.key, message.thread, message.metadata)


def turn(request: PageRequest) -> Response:
    """Shows the turn of a message or a reply, as fully as this token may see it."""
    memory_id, reader = request.required("id"), request.handle(request.query.get("of", request.actor_id))
    if isinstance(reader, Agent):
        request.bearer.token.require("act_for_users")
    seen = reader.in_view(memory_id)
    agent, buffer = AGENT + seen.agent, None
    if request.bearer.acts_for_users and request.may_view(agent):
        handle = request.bearer.store.agent(seen.agent)
        with suppress(NotFound):
            seen, buffer = handle.in_view(memory_id), handle.get_buffer(seen.context_id)
    other = seen.user if request.agent else agent
    return request.show("turn", seen=seen, buffer=buffer, other=other, name=EntityNames(request))
