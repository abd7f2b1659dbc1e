"""The pages of what an actor attended to, and what came of it."""

import math
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, timedelta
from itertools import combinations
from operator import attrgetter

from starlette.responses import Response

from memvouch.server.dashboard.names import EntityNames
from memvouch.server.dashboard.page_request import PageRequest
from memvouch.server.dashboard.pages.agents import user_asked_for
from memvouch.types.frames import Frame
from memvouch.types.turns import PastTurn

_MAPPED = 10  # Entities on the heat map. Each pair is a pass over the frames.
_CHARTED = 6
_MOST_DAYS = 3650
_MOST_SCANNED = 10_000
_LONGEST_TURN = timedelta(days=1)


def history(request: PageRequest) -> Response:
    """Lists frames, newest first. With `outcome` or `entity`, it looks through the next `_MOST_SCANNED` for them."""
    frames, query = request.actor.frames, request.query
    scanned: list[str] = []

    def read(after: str | None, backwards: bool) -> Iterator[Frame]:
        bounds = {name: query.get(name) for name in ("since", "until")}
        for each in frames.history(limit=_MOST_SCANNED, after=after, newest_first=not backwards, **bounds):
            scanned.append(each.frame_id)
            if _is_wanted(each, query.get("outcome"), query.get("entity")):
                yield request.bearer.view_of(each)

    listing = request.by_cursor(read, attrgetter("frame_id"))
    if len(scanned) == _MOST_SCANNED and "before" in query:
        listing = replace(listing, previous=listing.previous or request.here(before=scanned[-1]))
    elif len(scanned) == _MOST_SCANNED:
        listing = replace(listing, next=listing.next or request.here(after=scanned[-1]))
    return request.show(
        "frames", listing=listing, scanned=len(scanned), coverage=frames.coverage(), name=EntityNames(request)
    )


def _is_wanted(frame: Frame, outcome: str | None, entity: str | None) -> bool:
    outcomes: list[str] = [link.outcome_type for link in frame.outcomes] or ["none"]
    entities = (each.entity_id for each in frame.selected_entities)
    return (outcome is None or outcome in outcomes) and (entity is None or entity in entities)


def frame(request: PageRequest) -> Response:
    frames, frame_id = request.actor.frames, request.required("id")
    shown = request.bearer.view_of(frames.get(frame_id))
    older, newer = (next(frames.history(limit=1, after=frame_id, newest_first=way), None) for way in (True, False))
    return request.show(
        "frame", frame=shown, older=older, newer=newer, turn=_turn_of(request, shown), name=EntityNames(request)
    )


def _turn_of(request: PageRequest, frame: Frame) -> PastTurn | None:
    """Returns the turn whose context the frame records. It reads back through the user's turns to find it."""
    if not (request.agent and frame.user and frame.channel == "turn"):
        return None
    for count in (32, 512, _MOST_SCANNED):
        turns = request.agent.get_recent_history(frame.user, count)
        if found := next((turn for turn in turns if turn.frame_id == frame.frame_id), None):
            return found
        if len(turns) < count or turns[-1].at < frame.at - _LONGEST_TURN:
            break
    return None


def co_selection(request: PageRequest) -> Response:
    frames, days = request.actor.frames, _days(request)
    commonest = frames.get_likely_entities(window_days=days, limit=_MAPPED)
    together: dict[tuple[str, str], int] = {}
    for a, b in combinations((row.entity_id for row in commonest), 2):
        together[a, b] = together[b, a] = frames.compute_co_selection(a, b, days).frames_both
    return request.show(
        "co_selection",
        days=days,
        rows=commonest,
        together=together,
        coverage=frames.coverage(),
        name=EntityNames(request),
    )


def activation(request: PageRequest) -> Response:
    """Charts the query's `entity` over time, or else the commonest entities."""
    frames, days, asked = request.actor.frames, _days(request), request.query.get("entity")
    commonest = frames.get_likely_entities(window_days=days, limit=_CHARTED)
    unit = _bucket_unit(days)
    size, now = timedelta(**{f"{unit}s": 1}), request.bearer.store.now().astimezone(request.zone)
    latest = now.replace(hour=now.hour if unit == "hour" else 0, minute=0, second=0, microsecond=0).astimezone(UTC)
    end = latest + min(size, timedelta(days=1))
    start = end - size * math.ceil(timedelta(days=days) / size)
    entities = [asked] if asked else [row.entity_id for row in commonest]
    series = {entity: frames.get_temporal_activation(entity, start, end, size) for entity in entities}
    peak = max((bucket.activations for buckets in series.values() for bucket in buckets), default=0)
    # What was typed may be a memory's words rather than its id.
    meant = request.actor.recall(asked, limit=_CHARTED, min_score=0.3, record=False) if asked and not peak else ()
    return request.show(
        "activation",
        days=days,
        unit=unit,
        series=series if peak else {},
        peak=peak,
        offered=list(dict.fromkeys([*(hit.memory_id for hit in meant), *(row.entity_id for row in commonest)])),
        coverage=frames.coverage(),
        name=EntityNames(request),
    )


def lift(request: PageRequest) -> Response:
    days = _days(request) if "days" in request.query else None
    rows = request.actor.frames.lift(days, user=user_asked_for(request), kind=request.query.get("kind"))
    return request.show("lift", days=days, rows=rows, listing=request.numbered(rows), name=EntityNames(request))


def _days(request: PageRequest) -> int:
    return request.number("days", 30, most=_MOST_DAYS)


def _bucket_unit(days: int) -> str:
    if days <= 2:
        return "hour"
    return "day" if days <= 120 else "week"
