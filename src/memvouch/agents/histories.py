"""An agent's three histories, of events, emotion and behaviour: their records, reading them, and adding to them."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import Any, TypeVar

from msgspec.structs import replace

from memvouch.agents.bodies import StateBody
from memvouch.agents.copying import Original, Translation, check_agent, check_time
from memvouch.agents.writing import AgentWrite, Appender, Scope, user_of
from memvouch.ledger.episode import Episode, Record
from memvouch.ledger.view import View
from memvouch.memories.write.commit import Commit
from memvouch.memories.write.draft import Document
from memvouch.types.agents import BehaviorSnapshot, EmotionalSnapshot, EpisodicEvent, stamp
from memvouch.types.bodies import Tag, concerning
from memvouch.types.checks import check_name
from memvouch.types.emotion import NEUTRAL, Emotion, check_intensity, parse_emotion
from memvouch.types.ids import bare


class LogBody(StateBody, frozen=True, kw_only=True):
    """An entry in one of an agent's three histories. Its operation names what triggered it."""

    operations = ("request", "turn", "change", "handoff", "interval")

    @classmethod
    def kept_in(cls, space: str, agent: str) -> Tag:
        return (cls.kind, agent, space)

    def tags(self, space: str) -> Iterator[Tag]:
        yield from super().tags(space)
        yield self.kept_in(space, self.agent)

    def append_copy(self, appender: Appender, original: Original, here: Translation) -> Episode:
        repeats = original.decision.repeats
        decision = None if repeats is None else {"repeats": here.seq(repeats) or 0}
        return appender.append(self, op=original.op, decision=decision)


class EventBody(LogBody, frozen=True, kw_only=True):
    """Something that happened to an agent."""

    kind = "agent_event"
    free_text_fields = ("type", "payload")

    type: str
    payload: dict[str, Any]
    about: tuple[str, ...] = ()  # Other agents that the payload names.

    def tags(self, space: str) -> Iterator[Tag]:
        yield from super().tags(space)
        yield from map(concerning, self.about)

    def check(self, original: Original) -> None:
        super().check(original)
        check_name(self.type, "type")
        for agent in self.about:
            check_agent(agent)

    def append_copy(self, appender: Appender, original: Original, here: Translation) -> Episode:
        handoff_id = self.payload.get("handoff_id")
        if original.op != "handoff" or not isinstance(handoff_id, str):
            return super().append_copy(appender, original, here)
        payload = self.payload | {"handoff_id": here.subject(handoff_id)}
        event = replace(self, payload=payload, about=tuple(map(here.actor, self.about)))
        return appender.append(event, op=original.op, refs=1)


class EmotionBody(LogBody, frozen=True, kw_only=True):
    """A snapshot of an agent's emotion."""

    kind = "emotion"

    emotion: Emotion

    def check(self, original: Original) -> None:
        super().check(original)
        parse_emotion(self.emotion)


class BehaviorBody(LogBody, frozen=True, kw_only=True):
    """A snapshot of how an agent tends to behave."""

    kind = "behavior"
    free_text_fields = ("tendency",)

    tendency: str
    intensity: float
    last_update: datetime

    def check(self, original: Original) -> None:
        super().check(original)
        check_name(self.tendency, "tendency")
        check_intensity(self.intensity)
        check_time(self.last_update)


LOG_KINDS: tuple[type[LogBody], ...] = (EventBody, EmotionBody, BehaviorBody)
L = TypeVar("L", bound=LogBody)


@dataclass(frozen=True, slots=True)
class LogQuery:
    """Selects entries from one of the histories."""

    agent: str
    user: str | None  # With a user, what their turns may see. Without, all that the agent has recorded.
    limit: int
    since: datetime | None = None
    until: datetime | None = None
    repeats: bool = True  # Whether to include the snapshots that only repeat how things stood.

    def run(self, view: View, kind: type[L]) -> list[Record[L]]:
        """Returns the newest `limit` records, oldest first."""
        if self.user is None:
            logs = [view.tagged(kind, kind.kept_by(self.agent), newest_first=True)]
        else:
            logs = visible_logs(view, kind, Scope(self.agent, self.user))
        records = heapq.merge(*logs, key=lambda record: -record.seq)
        wanted = (record for record in records if self.repeats or "repeats" not in record.header.decision)
        return list(islice((record for record in wanted if self._covers(record.recorded_at)), self.limit))[::-1]

    def _covers(self, moment: datetime) -> bool:
        return (self.since is None or self.since <= moment) and (self.until is None or moment < self.until)


def visible_logs(view: View, kind: type[L], scope: Scope) -> list[Iterator[Record[L]]]:
    """Returns the scope's records and the agent's own, each newest first."""
    spaces = filter(None, (each.space(view) for each in scope.visible))
    return [view.tagged(kind, kind.kept_in(space, scope.agent), newest_first=True) for space in spaces]


def as_event(view: View, record: Record[EventBody]) -> EpisodicEvent:
    return EpisodicEvent(type=record.body.type, payload=record.body.payload, **_common(view, record))


def as_emotional(view: View, record: Record[EmotionBody]) -> EmotionalSnapshot:
    emotion = record.body.emotion
    return EmotionalSnapshot(
        **emotion.to_dict(), normalized=emotion.normalized, intensity=emotion.intensity, **_common(view, record)
    )


def as_behavioral(view: View, record: Record[BehaviorBody]) -> BehaviorSnapshot:
    body = record.body
    return BehaviorSnapshot(
        tendency=body.tendency, intensity=body.intensity, last_update=stamp(body.last_update), **_common(view, record)
    )


def _common(view: View, record: Record[LogBody]) -> dict[str, Any]:
    return {"agent_id": bare(record.body.agent), "timestamp": stamp(record.recorded_at), "user": user_of(view, record)}


class Mood:
    """An agent's emotion and behaviour in one scope. It appends the snapshots and events that a change sets off.

    It starts from the newest snapshots that the scope may see, so one user's never set the mood for another. A
    snapshot's operation names its trigger: `request`, `turn`, `change`, `handoff` or `interval`.
    """

    def __init__(self, appender: Appender) -> None:
        self._appender = appender
        self._agent = appender.scope.agent
        self._emotion = _present(appender.work, EmotionBody, appender.scope)
        self._behavior = _present(appender.work, BehaviorBody, appender.scope)

    @property
    def emotion(self) -> Emotion:
        return self._emotion.body.emotion if self._emotion else NEUTRAL

    @property
    def tendency(self) -> str:
        return self._behavior.body.tendency if self._behavior else self.emotion.tendency

    def report(self, emotion: Emotion) -> None:
        """Records an emotion that comes with a turn, but only if it is a change: most say nothing new."""
        if self._is_change(emotion):
            self.feel(emotion, "turn")

    def feel(self, emotion: Emotion, trigger: str) -> Record[EmotionBody]:
        """Records an emotion, with an event if it is a change, and the behaviour that follows if that changes too."""
        before = self._emotion.body.emotion if self._emotion else None
        is_change = self._is_change(emotion)
        self._emotion = record = self._appender.append(EmotionBody(agent=self._agent, emotion=emotion), op=trigger)
        if is_change:
            self._note("emotion_change", before and before.to_dict(), emotion.to_dict())
        if before is None or before.tendency != emotion.tendency:
            self.behave(emotion.tendency, emotion.intensity, "change")
        return record

    def behave(self, tendency: str, intensity: float, trigger: str) -> Record[BehaviorBody]:
        """Records a tendency, with an event if it is a change."""
        before = self._behavior.body.tendency if self._behavior else None
        self._behavior = record = self._appender.append(self._profile(tendency, intensity), op=trigger)
        if tendency != before:
            self._note("behavior_change", before, tendency)
        return record

    def take_snapshots(self, trigger: str) -> None:
        """Records emotion and behaviour as they stand."""
        profile = self._behavior.body if self._behavior else self._profile(self.tendency, self.emotion.intensity)
        profile = replace(profile, first_recorded_at=None, first_episode=None)  # What repeats a copy is no copy.
        emotion = EmotionBody(agent=self._agent, emotion=self.emotion)
        self._emotion = self._appender.append(emotion, op=trigger, decision={"repeats": _origin(self._emotion)})
        self._behavior = self._appender.append(profile, op=trigger, decision={"repeats": _origin(self._behavior)})

    def seconds_since_snapshots(self) -> float | None:
        """Returns the age of the older of the two snapshots, or None if the agent has recorded neither."""
        times = [record.recorded_at for record in (self._emotion, self._behavior) if record]
        return (self._appender.work.now - min(times)).total_seconds() if times else None

    def _is_change(self, emotion: Emotion) -> bool:
        return self._emotion is None or emotion.differs_from(self.emotion)

    def _profile(self, tendency: str, intensity: float) -> BehaviorBody:
        return BehaviorBody(
            agent=self._agent, tendency=tendency, intensity=intensity, last_update=self._appender.work.now
        )

    def _note(self, event_type: str, before: Any, after: Any) -> None:
        event = EventBody(agent=self._agent, type=event_type, payload={"from": before, "to": after})
        self._appender.append(event, op="change")


@dataclass
class EventWrite(AgentWrite[EpisodicEvent]):
    """Records an event at the agent's request."""

    event_type: str
    payload: dict[str, Any]

    def document(self) -> Document:
        return {"type": self.event_type, "payload": self.payload}

    def append(self, appender: Appender, commit: Commit) -> EpisodicEvent:
        event = EventBody(agent=self.scope.agent, **commit.document)
        return as_event(commit.work, appender.append(event, op="request"))


@dataclass
class EmotionWrite(AgentWrite[EmotionalSnapshot]):
    """Records an emotion at the agent's request."""

    emotion: Emotion

    def append(self, appender: Appender, commit: Commit) -> EmotionalSnapshot:
        return as_emotional(commit.work, Mood(appender).feel(self.emotion, "request"))


@dataclass
class BehaviorWrite(AgentWrite[BehaviorSnapshot]):
    """Records a tendency at the agent's request."""

    tendency: str
    intensity: float

    def document(self) -> Document:
        return {"tendency": self.tendency}

    def append(self, appender: Appender, commit: Commit) -> BehaviorSnapshot:
        snapshot = Mood(appender).behave(commit.document["tendency"], self.intensity, "request")
        return as_behavioral(commit.work, snapshot)


def _present(view: View, kind: type[L], scope: Scope) -> Record[L] | None:
    """Returns the user's snapshot or the agent's own, whichever was set last. One that only repeats sets nothing."""
    newest = (record for log in visible_logs(view, kind, scope) if (record := next(log, None)))
    return max(newest, key=_origin, default=None)


def _origin(snapshot: Episode | None) -> int:
    """Returns the seq of the snapshot that set what this one holds."""
    return int(snapshot.header.decision.get("repeats", snapshot.seq)) if snapshot else 0
