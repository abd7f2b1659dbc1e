"""The pages of what is known of a person, and the forms that settle a guessed change."""

from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from starlette.responses import Response

from memvouch.server.dashboard.names import EntityNames, shown
from memvouch.server.dashboard.page_request import PageRequest
from memvouch.types.memories import ProfileEntry

_TOPICS_PER_PAGE = 100
_MOST_REPLACED = 3  # Under an entry. The topic's timeline has the rest.


class Topic(NamedTuple):
    """What the profile's page shows of a topic."""

    name: str
    holding: list[tuple[ProfileEntry, list[ProfileEntry]]]  # Each entry, with those that it replaced.
    ended: list[ProfileEntry]  # What was outdated by a memory that is no entry, so that nothing stands in its place.
    has_history: bool

    @classmethod
    def of(cls, name: str, entries: Sequence[ProfileEntry]) -> "Topic":
        past, ids = [each for each in entries if each.outdated_by], {each.memory_id for each in entries}
        holding = [
            (entry, [old for old in past if old.outdated_by == entry.memory_id][:_MOST_REPLACED])
            for entry in entries
            if not entry.outdated_by
        ]
        return cls(name, holding, [old for old in past if old.outdated_by not in ids][:_MOST_REPLACED], bool(past))


def profile(request: PageRequest) -> Response:
    entries = request.actor.profile(outdated=True)
    topics = (Topic.of(name, list(group)) for name, group in groupby(entries, attrgetter("topic")))
    return request.show(
        "profile",
        listing=request.numbered(topics, _TOPICS_PER_PAGE),
        has_memories=bool(entries) or any(request.actor.memories(limit=1)),
        name=EntityNames(request),
    )


def topic(request: PageRequest) -> Response:
    wanted, entries = request.required("name"), request.actor.profile(outdated=True)
    return request.show(
        "topic",
        topic=wanted,
        listing=request.numbered(entry for entry in entries if entry.topic == wanted),
        topics=list(dict.fromkeys(entry.topic for entry in entries)),
        name=EntityNames(request),
    )


def confirm(request: PageRequest) -> Response:
    """Makes a guess certain: the memory `id` replaces the memory `old`."""
    memory, old = shown(request.writer, request.required("id")), request.required("old")
    if old not in memory.replaces:
        request.writer.update(memory.memory_id, replaces=[old])
    return _back(request, "confirmed")


def reject(request: PageRequest) -> Response:
    """Says that the memory `id` replaces nothing or, with `undo`, takes that back."""
    memory, is_additive = shown(request.writer, request.required("id")), "undo" not in request.form
    if memory.additive != is_additive:
        request.writer.update(memory.memory_id, additive=is_additive)
    return _back(request, "rejected") if is_additive else request.go("memory", id=memory.memory_id, done="unrejected")


def _back(request: PageRequest, done: str) -> Response:
    name = request.form.get("topic")
    return request.go("topic" if name else "", name=name, done=done)
