"""What the ledger holds of a turn. All of it lies in the user's personal space.

The words are two memories, the user's message and the reply, and these records only refer to them. The opening, the
reasoning and the commit share one subject, which is made from the message; the answer is made from the reply. So
erasing the message erases the turn, and with it the reply. Erasing the reply leaves a turn without a response.
"""

from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, NamedTuple, Self, cast

import msgspec
from msgspec.structs import replace

from memvouch.agents.bodies import AgentBody
from memvouch.agents.copying import Group, Original, Skipped, Translation, check_time
from memvouch.agents.writing import Appender, Scope
from memvouch.index.current_version import CLOCK_SLACK
from memvouch.ledger.episode import Episode, Record
from memvouch.ledger.lookups import END
from memvouch.ledger.view import SPACE, View
from memvouch.ledger.work import UnitOfWork
from memvouch.memories.timeline import Timeline
from memvouch.search.context.builder import citations_for
from memvouch.search.context.items import Reference
from memvouch.types.bodies import MemoryBody, Tag, answering, made_from, written_seeing
from memvouch.types.checks import check_label, check_mapping, check_string
from memvouch.types.emotion import Emotion, parse_emotion
from memvouch.types.errors import NotFound
from memvouch.types.ids import check_space_id, own_space, owner_of
from memvouch.types.time import to_micros

ATMOSPHERE, INTENT, PHYSIO = "interpersonal_atmosphere", "active_intent", "physio_state"

Reason = Annotated[str, msgspec.Meta(pattern=r"^[a-z_]{1,16}\Z")]  # So that an import cannot hide text in one.
Place = tuple[int, int]  # When a turn took place, in microseconds, and the seq that opened it.


class Seen(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a turn had in view, by reference."""

    memory_ids: tuple[str, ...] = ()
    context: tuple[Reference, ...] = ()  # The last one that was built.
    reasons: tuple[Reason, ...] = ()  # For each of its citations in turn. Format 1 has none.
    frame_id: str | None = None

    def adding(self, memory_ids: Iterable[str]) -> "Seen":
        return replace(self, memory_ids=tuple(dict.fromkeys((*self.memory_ids, *memory_ids))))

    def less(self, cited: Iterable[str]) -> "Seen":
        """Returns it as it is stored, without the ids that `with_cited` finds again."""
        left_out = set(cited)
        return replace(self, memory_ids=tuple(each for each in self.memory_ids if each not in left_out))

    def with_cited(self, view: View) -> "Seen":
        """Adds the ids of the memories that its context refers to. Headers have them, even after an erasure."""
        episodes = view.episodes(seq for seq in citations_for(self.context) if seq > 0)
        return self.adding(each.header.subject for each in episodes if each.header.kind == MemoryBody.kind)


class TurnBody(AgentBody, frozen=True, kw_only=True):
    """A stage of a turn, or its commit."""

    operations = ("stage",)
    free_text_fields = ("data",)
    generated = ("message_id", "reply_id", "frame_id", "saw", "seen", "place", "furthest", "is_threaded", "incomplete")

    context_id: str  # The turn's id.
    data: dict[str, Any] = msgspec.field(default_factory=dict)  # What the caller gave beside the words, redacted.

    @staticmethod
    def part_of(agent: str, turn_id: str) -> Tag:
        return ("turn", agent, turn_id)

    def tags(self, space: str) -> Iterator[Tag]:
        yield from super().tags(space)
        yield self.part_of(self.agent, self.context_id)

    def check(self, original: Original) -> None:
        super().check(original)
        check_label(self.context_id, "context_id")
        check_mapping(self.data.get(PHYSIO), PHYSIO)
        for name in self.data.keys() & {ATMOSPHERE, INTENT}:
            check_string(self.data[name], name)

    def reason_to_skip(self, view: View, original: Original, here: Translation) -> Skipped | None:
        return here.why_no_group((self.agent, self.context_id))

    def append_copy(self, appender: Appender, original: Original, here: Translation) -> Episode | None:
        turn_id, turn = self._turn_here(appender.work, here)
        if turn is not None and (turn.committed or turn.opening.user != appender.scope.user):
            return None
        return replace(self, context_id=turn_id)._append_to(turn, appender, here)

    def _turn_here(self, view: View, here: Translation) -> "tuple[str, Progress | None]":
        """Returns the id that the copy's turn has here, and that turn so far.

        Where the agent already has another turn with the original's id, the copy takes a second id.
        """
        other_id = here.other_name(self.context_id)
        if turn := Progress.find(view, self.agent, other_id):
            return other_id, turn
        turn = Progress.find(view, self.agent, self.context_id)
        if turn and self._opens_another_turn(turn, here):
            return other_id, None
        return self.context_id, turn

    def _opens_another_turn(self, turn: "Progress", here: Translation) -> bool:
        return False

    def _append_to(self, turn: "Progress | None", appender: Appender, here: Translation) -> Episode | None:
        """Appends the copy to its turn, which is still open if it exists."""
        raise NotImplementedError


class OpeningBody(TurnBody, frozen=True, kw_only=True):
    """Stage 1: it refers to the user's message."""

    kind = "turn_opening"

    user: str
    message_id: str
    thread: str
    is_threaded: bool = False  # Whether the caller named the thread.
    at: datetime | None = None  # If the caller gave one.
    spaces: tuple[str, ...] | None = None
    saw: tuple[str, ...] = ()

    def tags(self, space: str) -> Iterator[Tag]:
        yield from super().tags(space)
        yield made_from(self.message_id)

    def check(self, original: Original) -> None:
        super().check(original)
        check_label(self.thread, "thread")
        for space in self.spaces or ():
            check_space_id(space)
        if self.at is not None:
            check_time(self.at)

    def reason_to_skip(self, view: View, original: Original, here: Translation) -> Skipped | None:
        return here.why_no_memory(view, self.message_id)

    def starts_group(self) -> Group:
        return (self.agent, self.context_id)

    def _opens_another_turn(self, turn: "Progress", here: Translation) -> bool:
        return turn.opening.message_id != here.subject(self.message_id)

    def _append_to(self, turn: "Progress | None", appender: Appender, here: Translation) -> Episode | None:
        message_id = here.subject(self.message_id)
        if not _is_there(appender.work, message_id):
            return None
        spaces = self.spaces and tuple(_space_here(space, here) for space in self.spaces)
        saw = tuple(map(here.subject, self.saw))
        body = replace(self, user=appender.scope.user, message_id=message_id, spaces=spaces, saw=saw)
        return appender.append(body, op="stage", subject=turn.subject if turn else None)


class ReasoningBody(TurnBody, frozen=True, kw_only=True):
    """Stage 2: what the agent had in view, and what it concluded."""

    kind = "turn_reasoning"

    seen: Seen = Seen()

    def _append_to(self, turn: "Progress | None", appender: Appender, here: Translation) -> Episode | None:
        if turn is None:
            return None
        # Citations are numbered by place, so what is not here keeps its place, under a number that no episode has.
        places = {each.seq: place for place, each in enumerate(self.seen.context, 1)}
        context = tuple(replace(each, seq=here.seq(each.seq) or -places[each.seq]) for each in self.seen.context)
        memory_ids = tuple(map(here.subject, self.seen.memory_ids))
        seen = replace(self.seen, memory_ids=memory_ids, context=context, frame_id=here.frame(self.seen.frame_id))
        return appender.append(replace(self, seen=seen), op="stage", subject=turn.subject)


class AnswerBody(TurnBody, frozen=True, kw_only=True):
    """Stage 3: it refers to the reply."""

    kind = "turn_answer"

    reply_id: str
    saw: tuple[str, ...]  # All that was in view by now, starting with the message.
    emotion: Emotion | None = None

    def tags(self, space: str) -> Iterator[Tag]:
        yield from super().tags(space)
        yield made_from(self.reply_id)
        yield from map(answering, self.saw[:1])
        yield from map(written_seeing, self.saw)

    def check(self, original: Original) -> None:
        super().check(original)
        if self.emotion is not None:
            parse_emotion(self.emotion)

    def reason_to_skip(self, view: View, original: Original, here: Translation) -> Skipped | None:
        return super().reason_to_skip(view, original, here) or here.why_no_memory(view, self.reply_id)

    def _append_to(self, turn: "Progress | None", appender: Appender, here: Translation) -> Episode | None:
        """An answer needs no turn: it may have outlived its own, and still tells what the reply had in view."""
        reply_id = here.subject(self.reply_id)
        if not _is_there(appender.work, reply_id):
            return None
        body = replace(self, reply_id=reply_id, saw=tuple(map(here.subject, self.saw)))
        return appender.append(body, op="stage", decision={"reply": reply_id}, refs=1 + len(body.saw))


class CommittedBody(TurnBody, frozen=True, kw_only=True):
    """A turn's entry in the history. Its `data` is the mental state that the turn ended in."""

    kind = "turn"
    operations = ("commit",)

    user: str
    thread: str
    message_id: str
    reply_id: str | None = None
    frame_id: str | None = None
    incomplete: bool = False
    place: Place
    furthest: Place  # The latest place of this and all earlier commits, which tells a reader when it may stop.

    @staticmethod
    def between(space: str, agent: str, thread: str | None = None) -> Tag:
        return ("turns", space, agent) if thread is None else ("turns", space, agent, thread)

    @staticmethod
    def setting_state(space: str, agent: str) -> Tag:
        return ("state", space, agent)

    @staticmethod
    def setting_atmosphere(space: str, agent: str) -> Tag:
        return ("atmosphere", space, agent)

    @property
    def sets_state(self) -> bool:
        """A turn that broke off before it concluded anything must not wipe out where the last one left off."""
        return not self.incomplete or self.sets_atmosphere or INTENT in self.data

    @property
    def sets_atmosphere(self) -> bool:
        return ATMOSPHERE in self.data

    def tags(self, space: str) -> Iterator[Tag]:
        yield from super().tags(space)
        yield self.between(space, self.agent)
        yield self.between(space, self.agent, self.thread)
        if self.sets_state:
            yield self.setting_state(space, self.agent)
        if self.sets_atmosphere:
            yield self.setting_atmosphere(space, self.agent)

    def _append_to(self, turn: "Progress | None", appender: Appender, here: Translation) -> Episode | None:
        if turn is None:
            return None
        body = replace(
            self,
            user=turn.opening.user,
            thread=turn.opening.thread,
            message_id=turn.opening.message_id,
            reply_id=self.reply_id and here.subject(self.reply_id),
            frame_id=here.frame(self.frame_id),
            **turn.placing(appender.work),
        )
        return appender.append(body, op="commit", subject=turn.subject)


class ProfileBody(AgentBody, frozen=True, kw_only=True):
    """What an agent holds of a user, from this episode on."""

    kind = "profile"
    operations = ("update",)
    free_text_fields = ("profile",)

    profile: dict[str, Any]

    @staticmethod
    def held_by(space: str, agent: str) -> Tag:
        return ("profile", space, agent)

    def tags(self, space: str) -> Iterator[Tag]:
        yield from super().tags(space)
        yield self.held_by(space, self.agent)


class TurnKey(NamedTuple):
    """What identifies a turn."""

    agent: str
    turn_id: str  # Callers and stored records call it `context_id`.

    def thread(self, named: str | None) -> str:
        """Returns the turn's thread. Turns that name none share one, which is named after the agent."""
        return named or self.agent

    def request_id(self, stage: int) -> str:
        """Returns the request id under which the message of this stage is stored only once."""
        return f"turn/{stage}/{len(self.agent)}/{self.agent}/{self.turn_id}"


@dataclass(slots=True)
class Progress:
    """How far a turn has come: the latest record of each stage."""

    first: Record[OpeningBody]
    opening: OpeningBody
    touched_at: datetime
    seqs: frozenset[int]  # Of all the records that it was read from.
    reasoning: ReasoningBody | None = None
    answer: AnswerBody | None = None
    committed: Record[CommittedBody] | None = None

    @classmethod
    def start(cls, record: Record[OpeningBody]) -> Self:
        return cls(record, record.body, record.recorded_at, frozenset([record.seq]))

    @classmethod
    def find(cls, view: View, agent: str, turn_id: str) -> Self | None:
        """Reads a turn from its records, or returns None if there is none."""
        progress = None
        for record in view.tagged(TurnBody, TurnBody.part_of(agent, turn_id)):
            # An answer that comes before any opening has outlived an erased turn that had the same id.
            if progress is not None:
                progress.note(record)
            elif isinstance(record.body, OpeningBody):
                progress = cls.start(cast("Record[OpeningBody]", record))
        if progress and progress.reasoning:
            progress.reasoning = replace(progress.reasoning, seen=progress.seen.with_cited(view))
        return progress

    @classmethod
    def get(cls, view: View, agent: str, turn_id: str) -> Self:
        """Reads a turn from its records, or raises `NotFound`."""
        progress = cls.find(view, agent, turn_id)
        if progress is None:
            raise turn_not_found()
        return progress

    def afresh(self, view: View) -> Self:
        """Returns the turn as it stands in `view`. Mostly nothing has changed, and then nothing is unsealed."""
        if self.seqs == set(view.seqs_tagged(TurnBody.part_of(*self.key))):
            return copy(self)  # The transaction that adds to it may be rolled back.
        progress = self.get(view, *self.key)
        if progress.subject != self.subject:  # It was erased, and its id was used again, perhaps for another user.
            raise turn_not_found()
        return progress

    def note(self, record: Record[TurnBody]) -> None:
        """Takes in a record that has been added to the turn."""
        self.touched_at, self.seqs = record.recorded_at, self.seqs | {record.seq}
        match record.body:
            case OpeningBody() as body:
                self.opening = body
            case ReasoningBody() as body:
                self.reasoning = body
            case AnswerBody() as body:
                self.answer = body
            case CommittedBody():
                self.committed = cast("Record[CommittedBody]", record)

    def require_unerased(self, view: View) -> None:
        """Raises if the turn is erased. What it went on to store, even a frame, would bring back a forgotten user."""
        if view.erased_among([self.first.seq]):
            raise turn_not_found()

    def placing(self, work: UnitOfWork) -> dict[str, Any]:
        """Returns the fields of a commit that give the turn its place in the history."""
        opening, first = self.opening, self.first
        # A turn that is dated in the future would otherwise stay the newest until then.
        began = to_micros(min(opening.at or first.recorded_at, first.recorded_at))
        last = last_commit(work, opening.agent, first.header.space)
        furthest = last.body.furthest if last else (began, first.seq)
        is_backdated = began < to_micros(first.recorded_at) - CLOCK_SLACK
        if furthest[0] > to_micros(work.now) and not is_backdated:
            began = furthest[0]  # A clock was wrong, then or now. Until it catches up, the ledger's order decides.
        return {"place": (began, first.seq), "furthest": max((began, first.seq), furthest)}

    @property
    def subject(self) -> str:
        return self.first.header.subject

    @property
    def key(self) -> TurnKey:
        return TurnKey(self.opening.agent, self.opening.context_id)

    @property
    def scope(self) -> Scope:
        return Scope(self.opening.agent, self.opening.user)

    @property
    def is_complete(self) -> bool:
        return self.reasoning is not None and self.answer is not None

    @property
    def conclusions(self) -> dict[str, Any]:
        return self.reasoning.data if self.reasoning else {}

    @property
    def seen(self) -> Seen:
        return self.reasoning.seen if self.reasoning else Seen()


def last_commit(view: View, agent: str, space: str) -> Record[CommittedBody] | None:
    """Returns the agent's turn that was committed last in the space with this opaque id."""
    return next(view.tagged(CommittedBody, CommittedBody.between(space, agent), newest_first=True), None)


def uncommitted(view: View, space: str | None = None) -> Iterator[Progress]:
    """Yields the turns that are not committed, in one space or in all, oldest first."""
    seqs = [seq for each in ([space] if space else view.names(SPACE)) for seq in _uncommitted_openings(view, each)]
    openings = (record.body for record in view.records(OpeningBody, sorted(seqs)))
    for agent, turn_id in dict.fromkeys((body.agent, body.context_id) for body in openings):
        if (progress := Progress.find(view, agent, turn_id)) and progress.committed is None:
            yield progress


def _uncommitted_openings(view: View, space: str) -> list[int]:
    openings, commits = (view.seqs_in(space, body.kind, 0, END, END) for body in (OpeningBody, CommittedBody))
    if len(openings) == len(commits):  # Each commit closes a turn of its own, so none is open.
        return []
    committed = {episode.header.subject for episode in view.episodes(commits)}
    return [episode.seq for episode in view.episodes(openings) if episode.header.subject not in committed]


def turn_not_found() -> NotFound:
    return NotFound("turn_not_found", "This agent has no such turn. It may have been erased; check the context_id.")


def _is_there(work: UnitOfWork, memory_id: str) -> bool:
    timeline = Timeline.load(work, memory_id, work.now)
    return timeline is not None and not timeline.is_expired


def _space_here(space: str, here: Translation) -> str:
    owner = owner_of(space)
    return own_space(here.actor(owner)) if owner else space
