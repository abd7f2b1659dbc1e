"""The pages of an agent's turns, emotion and handoffs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import wraps
from typing import NamedTuple

from starlette.responses import Response

from memvouch.api.agent import Agent
from memvouch.server.dashboard.names import EntityNames
from memvouch.server.dashboard.page_request import PageRequest
from memvouch.types.agents import EmotionalSnapshot, moment_of

_AXES = {"r": "Positive", "g": "Neutral", "b": "Negative"}
_RECENT = 200  # How many of an agent's newest records make its chart, and name its users.
_CHARTED, _LISTED = 6, 5  # Users with a chart; unfinished turns with a link.


def _of_an_agent(page: Callable[[PageRequest, Agent], Response]) -> Callable[[PageRequest], Response]:
    """Decorates a page that needs an agent. In a person's view, it offers the agents that they may look at."""

    @wraps(page)
    def answer(request: PageRequest) -> Response:
        return page(request, request.agent) if request.agent else request.show("no_agent")

    return answer


def user_asked_for(request: PageRequest) -> str | None:
    if (user := request.query.get("user")) is not None:
        request.bearer.token.require("act_for_users")
    return user


@_of_an_agent
def turns(request: PageRequest, agent: Agent) -> Response:
    request.bearer.token.require("act_for_users")
    users = _recent_users(request, agent)
    user = user_asked_for(request) or next(iter(users), None)
    unfinished = [each for each in agent.open_buffers(user) if each.stages[0]["text"]] if user else []
    return request.show(
        "turns",
        users=users,
        user=user,
        listing=request.numbered(agent.get_recent_history(user, request.reach()) if user else ()),
        standing=agent.bootstrap(user) if user else None,
        unfinished=len(unfinished),
        latest_unfinished=[(each, agent.resume(each.context_id).message_id) for each in unfinished[-_LISTED:]],
        name=EntityNames(request),
    )


@_of_an_agent
def emotion(request: PageRequest, agent: Agent) -> Response:
    """Charts each user's readings apart, since the agent keeps a mood for each."""
    snapshots = request.bearer.visible(agent.emotional(_RECENT, user=user_asked_for(request), repeats=False))
    users = list(dict.fromkeys(each.user for each in reversed(snapshots)))
    return request.show(
        "emotion",
        axes=_AXES,
        charts_by_user={
            user: emotion_chart([each for each in snapshots if each.user == user]) for user in users[:_CHARTED]
        },
        uncharted=users[_CHARTED:],
        users=_recent_users(request, agent) if request.bearer.acts_for_users else [],
        listing=request.numbered(snapshots[::-1]),
    )


@_of_an_agent
def handoffs(request: PageRequest, agent: Agent) -> Response:
    newest = request.bearer.newest_visible(agent.handoffs, request.reach())[::-1]
    return request.show("handoffs", listing=request.numbered(newest), name=EntityNames(request))


def _recent_users(request: PageRequest, agent: Agent) -> list[str]:
    """Returns the agent's users, latest turn first, from its newest frames and records and the token's list."""
    frames = agent.frames.history(limit=_RECENT, newest_first=True)
    named = [*(frame.user for frame in frames), *(record.user for record in agent.episodic(_RECENT)), *request.people]
    candidates = list(dict.fromkeys(filter(None, named)))[:_RECENT]
    latest = [turn for user in candidates for turn in agent.get_recent_history(user, 1)]
    return [turn.user for turn in sorted(latest, key=lambda turn: turn.at, reverse=True)]


class Point(NamedTuple):
    x: float
    y: float
    at: datetime
    value: float


@dataclass(frozen=True, slots=True)
class EmotionChart:
    """Where a chart's marks go, in percent of its plot. A template draws them, so text keeps its size anywhere."""

    series: dict[str, list[Point]]
    levels: list[tuple[str, float]]  # The label and the height of each grid line.
    start: datetime
    end: datetime


def emotion_chart(snapshots: Sequence[EmotionalSnapshot]) -> EmotionChart:
    timed = sorted(((moment_of(each.timestamp), each.normalized) for each in snapshots), key=lambda pair: pair[0])
    start, end = timed[0][0], timed[-1][0]
    lowest = -1 if any(value < 0 for _, axes in timed for value in axes.values()) else 0

    def across(at: datetime, place: int) -> float:
        if end > start:
            return round(100 * ((at - start) / (end - start)), 2)
        return round(100 * (place + 0.5) / len(timed), 2)  # All within one second, so they go by order.

    def down(value: float) -> float:
        return round(100 * (1 - value) / (1 - lowest), 2)

    series = {
        name: [Point(across(at, place), down(axes[axis]), at, axes[axis]) for place, (at, axes) in enumerate(timed)]
        for axis, name in _AXES.items()
    }
    levels = [(f"{level:g}", down(level)) for level in (lowest, (1 + lowest) / 2, 1)]
    return EmotionChart(series, levels, start, end)
