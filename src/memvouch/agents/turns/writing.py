"""The writes of a turn. Each stage is on disk when its write returns, and the commit makes the turn history.

A stage's words are a memory from the start, so every way of erasing them reaches an open turn too, and a stage that is
repeated gives its message a new version. The memory and the stage's record are stored in one transaction.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple

from memvouch.access.permissions import readable
from memvouch.agents.state import AgentStates
from memvouch.agents.turns import appending
from memvouch.agents.turns.history import current_versions
from memvouch.agents.turns.records import Progress, Seen, TurnKey, turn_not_found
from memvouch.agents.turns.stages import Answer, Opening, Reasoning
from memvouch.agents.writing import AgentWrite, Appender
from memvouch.index.versions import is_reply
from memvouch.ledger.episode import ERASURE
from memvouch.ledger.view import View
from memvouch.ledger.work import UnitOfWork
from memvouch.memories.erase.eraser import ASKED_FOR
from memvouch.memories.write.commit import Commit, Written
from memvouch.memories.write.draft import Document, Draft, StaleDraft
from memvouch.memories.write.gate import WriteInfo
from memvouch.memories.write.writer import MemoryWrite, SingleWrite, UpdateWrite
from memvouch.text.quoting import TextTerms, quotes
from memvouch.types.errors import Conflict
from memvouch.types.requests import UpdateRequest, WriteRequest
from memvouch.types.turns import Context, PastTurn

FORGOTTEN = "[reply forgotten]"  # It is stored in place of a reply that may quote something just forgotten.

_ENTRY = re.compile(r"^\[(m\d+)\] (?:[^\s:]+: )?(.*(?:\n[ \t].*)*)", re.MULTILINE)  # Its short id, speaker and words.

Shown = Sequence[tuple[str, str]]  # Each memory's id and words. One may have been shown in several passages.


class WholeTurn(NamedTuple):
    """The stages of a finished turn."""

    key: TurnKey
    opening: Opening
    reasoning: Reasoning
    answer: Answer


@dataclass
class OpeningWrite(AgentWrite[tuple[Progress, str]]):
    """Stores stage 1 with the user's message. Returns the turn, and the message as stored."""

    key: TurnKey
    opening: Opening
    known: Progress | None  # The turn, if it exists. Its message then gets a new version.
    _was_overtaken: bool = field(default=False, init=False)

    def info(self) -> WriteInfo:
        return WriteInfo(self.opening.user, memories=1)

    def document(self) -> Document:
        return _document(opening=self.opening)

    def draft_memories(self, view: View, now: datetime) -> list[Draft]:
        key, opening = self.key, self.opening
        known = Progress.find(view, *key) if self._was_overtaken else self.known
        if known is None:
            return MemoryWrite([appending.message_request(key, opening)]).draft_memories(view, now)
        _require_same_user(known, opening.user)
        _require_open(known)
        if key.thread(opening.thread) != known.opening.thread:
            raise turn_taken()
        message_id = known.opening.message_id
        rewording = UpdateRequest(
            actor=opening.user, memory_id=message_id, text=opening.text, metadata=opening.metadata, at=opening.at
        )
        return UpdateWrite(rewording).draft_memories(view, now)

    def append(self, appender: Appender, commit: Commit) -> tuple[Progress, str]:
        key, opening = self.key, self.opening
        [message] = commit.add_memories()
        saved, progress = message.saved, Progress.find(commit.work, *key)
        if progress is not None:
            if not message.is_new:
                return progress, saved.text
            _require_open(progress)
            if saved.memory_id != progress.opening.message_id:
                self._was_overtaken = True
                raise StaleDraft.because("Another writer opened this turn")
        if opening.spaces is not None:
            readable(commit.work, opening.user, opening.spaces, key.agent)
        data = commit.document.get("opening", {})
        return appending.append_opening(appender, key, opening, data, saved.memory_id, progress), saved.text


@dataclass
class ReasoningWrite(AgentWrite[None]):
    """Stores stage 2."""

    turn: Progress
    reasoning: Reasoning

    def __post_init__(self) -> None:
        _require_same_user(self.turn, self.reasoning.data.get("user"))

    def document(self) -> Document:
        return _document(reasoning=self.reasoning)

    def append(self, appender: Appender, commit: Commit) -> None:
        progress = still_open(commit.work, self.turn)
        appending.append_reasoning(appender, progress, self.reasoning, commit.document.get("reasoning", {}))


@dataclass
class AnswerWrite(AgentWrite[tuple[Progress, str]]):
    """Stores stage 3 with the reply, after stage 2 if that is given. Returns the turn, and the reply as stored."""

    turn: Progress
    answer: Answer
    reasoning: Reasoning | None
    shown: Shown

    def info(self) -> WriteInfo:
        return WriteInfo(self.scope.agent, memories=1)

    def document(self) -> Document:
        return _document(reasoning=self.reasoning, answer=self.answer)

    def draft_memories(self, view: View, now: datetime) -> list[Draft]:
        self.turn = turn = self.turn.afresh(view)
        key, opening, answer = turn.key, turn.opening, self.answer
        _require_same_user(turn, answer.data.get("user"))
        _require_open(turn)
        message = current_versions(view, [opening.message_id], now).get(opening.message_id)
        if message is None:
            raise turn_not_found()  # The message has expired, and a reply goes with its message.
        if self.reasoning is None and turn.reasoning is None:
            raise out_of_order(3)
        if turn.answer is not None:
            reply_id = turn.answer.reply_id
            update = UpdateRequest(actor=key.agent, acting_for=opening.user, memory_id=reply_id, text=answer.response)
            return UpdateWrite(update).draft_memories(view, now)
        reply = appending.reply_request(key, answer, opening.user, opening.thread, opening.at, message.body.metadata)
        return MemoryWrite([reply]).draft_memories(view, now)

    def append(self, appender: Appender, commit: Commit) -> tuple[Progress, str]:
        [reply] = commit.add_memories()
        saved, progress = reply.saved, still_open(commit.work, self.turn)
        if progress.answer is not None and saved.memory_id != progress.answer.reply_id:
            raise StaleDraft.because("Another writer answered this turn")
        if self.reasoning is not None:
            appending.append_reasoning(appender, progress, self.reasoning, commit.document.get("reasoning", {}))
        appending.append_answer(appender, progress, self.answer, commit.document.get("answer", {}), saved.memory_id)
        if self.answer.response != FORGOTTEN and _may_quote_forgotten(commit.work, progress, saved.text, self.shown):
            self.answer = replace(self.answer, response=FORGOTTEN)
            raise StaleDraft.because("Something that the reply may quote was forgotten")
        return progress, saved.text


@dataclass
class TurnCommitWrite(AgentWrite[None]):
    """Makes a turn history, unless it is already."""

    agents: AgentStates
    turn: Progress
    force: bool
    seen: Seen | None  # What a turn that ends without a reply had in view.

    def append(self, appender: Appender, commit: Commit) -> None:
        progress = self.turn.afresh(commit.work)
        if progress.committed is None:
            if not (self.force or progress.is_complete):
                raise Conflict(
                    "turn_incomplete",
                    f"The turn lacks stage {3 if progress.reasoning else 2}. Append it, or pass force=True to commit "
                    "the turn as incomplete.",
                )
            if self.seen is not None:
                appending.append_reasoning(appender, progress, Reasoning(seen=self.seen), progress.conclusions)
            commit_turn(commit.work, progress, self.agents)
        commit.message_ids.append(progress.opening.message_id)
        if progress.answer is not None:
            commit.message_ids.append(progress.answer.reply_id)


@dataclass
class WholeTurnsWrite(AgentWrite[None]):
    """Stores all the stages and the commits of finished turns with one user."""

    agents: AgentStates
    turns: Sequence[WholeTurn]

    def info(self) -> WriteInfo:
        return WriteInfo(self.turns[0].opening.user, memories=2 * len(self.turns))

    def document(self) -> Document:
        return {"turns": [[turn.opening.data, turn.reasoning.data, turn.answer.data] for turn in self.turns]}

    def draft_memories(self, view: View, now: datetime) -> list[Draft]:
        messages: list[WriteRequest] = []
        for key, opening, _, answer in self.turns:
            thread = key.thread(opening.thread)
            reply = appending.reply_request(key, answer, opening.user, thread, opening.at, opening.metadata)
            reply.request_id = key.request_id(3) if opening.is_once_only else None
            messages += (appending.message_request(key, opening), reply)
        return MemoryWrite(messages).draft_memories(view, now)

    def append(self, appender: Appender, commit: Commit) -> None:
        written = commit.add_memories()
        stored = zip(self.turns, written[::2], written[1::2], commit.document["turns"], strict=True)
        for (key, opening, reasoning, answer), message, reply, data in stored:
            if not message.is_new:
                continue
            if opening.is_once_only and Progress.find(commit.work, *key):
                raise turn_taken()
            progress = appending.append_opening(appender, key, opening, data[0], message.saved.memory_id, None)
            appending.append_reasoning(appender, progress, reasoning, data[1])
            appending.append_answer(appender, progress, answer, data[2], reply.saved.memory_id)
            commit_turn(commit.work, progress, self.agents)


@dataclass
class InTurnWrite(SingleWrite):
    """Stores memories during a turn, unless the turn has been erased, as it is when its user is forgotten."""

    turn: Progress

    def commit(self, commit: Commit) -> list[Written]:
        written = commit.add_memories()
        self.turn.require_unerased(commit.work)
        return written


def commit_turn(work: UnitOfWork, progress: Progress, agents: AgentStates) -> None:
    """Appends an open turn's commit, and what that sets off in the agent's state."""
    appender = Appender(work, progress.scope)
    appending.append_commit(appender, progress)
    agents.on_turn_committed(appender, progress.answer.emotion if progress.answer else None)


def words_in(context: Context) -> Shown:
    """Returns the words of each memory that a context shows."""
    return [(context.citations[citation], words) for citation, words in _ENTRY.findall(context.text)]


def words_of_turns(turns: Sequence[PastTurn]) -> Shown:
    """Returns the words of each message and reply of these turns."""
    said = (pair for past in turns for pair in ((past.message_id, past.text), (past.reply_id, past.response)))
    return [(memory_id, words) for memory_id, words in said if memory_id and words]


def _may_quote_forgotten(work: UnitOfWork, turn: Progress, reply: str, shown: Shown) -> bool:
    """Tells whether the reply quotes a memory in view that has been forgotten since the turn began.

    The store no longer has those words. So a memory that is not in `shown`, as in a resumed turn, counts as quoted.
    """
    erasures = [each for each in work.episodes_about(ERASURE, after=turn.first.seq) if each.header.op in ASKED_FOR]
    if not erasures or turn.answer is None:
        return False
    in_view = work.seqs_about(turn.answer.saw)
    erased = work.episodes(seq for erasure in erasures for seq in erasure.erased_seqs() if seq in in_view)
    forgotten = {episode.header.subject for episode in erased}
    if not forgotten.issubset(dict(shown)):
        return True
    staying = current_versions(work, turn.answer.saw, work.now).values()
    words, grounds = TextTerms(reply), [TextTerms(version.body.text) for version in staying if not is_reply(version)]
    return any(quotes(words, TextTerms(text), grounds) for memory_id, text in shown if memory_id in forgotten)


def _document(**stages: Opening | Reasoning | Answer | None) -> Document:
    return {name: stage.data for name, stage in stages.items() if stage and stage.data}


def still_open(view: View, known: Progress) -> Progress:
    """Returns the turn as it now stands. Raises if it has been committed or erased."""
    progress = known.afresh(view)
    _require_open(progress)
    return progress


def _require_same_user(known: Progress, named: object) -> None:
    """Two users' pipelines may pick the same id, and the words of one must not land in the other's turn."""
    if isinstance(named, str) and named != known.opening.user:
        raise turn_taken()


def _require_open(progress: Progress) -> None:
    if progress.committed is not None:
        raise turn_committed()


def turn_committed() -> Conflict:
    return Conflict("turn_committed", "This turn has been committed, so it cannot change. Start a new one.")


def out_of_order(stage: int) -> Conflict:
    return Conflict("stage_out_of_order", f"Stage {stage} needs the stages before it. Append them in order, from 1.")


def turn_taken() -> Conflict:
    return Conflict("turn_taken", "This context_id belongs to another turn. Use a new one for each.")
