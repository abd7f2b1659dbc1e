"""The part of the engine that keeps turns and profiles."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import Any

from memvouch.agents.state import AgentStates
from memvouch.agents.turns.buffers import Buffers
from memvouch.agents.turns.context import shown_again, situation_of
from memvouch.agents.turns.exporting import as_buffer, export_turns
from memvouch.agents.turns.history import Committed, History, past_turns
from memvouch.agents.turns.records import (
    AnswerBody,
    ProfileBody,
    Progress,
    TurnKey,
    turn_not_found,
    uncommitted,
)
from memvouch.agents.writing import AgentWrite, Appender, Scope
from memvouch.config import Config
from memvouch.ledger.ledger import Ledger
from memvouch.ledger.part import Jobs, Part
from memvouch.ledger.view import SPACE, View
from memvouch.memories.erase.eraser import Eraser, ErasureOrder
from memvouch.memories.lineage import ErasureSet
from memvouch.memories.write.commit import Commit
from memvouch.memories.write.draft import Document
from memvouch.memories.write.writer import Writer
from memvouch.search.context.builder import build_context
from memvouch.search.context.gathering import ContextRequest
from memvouch.search.context.items import Reference
from memvouch.search.context.packing import TokenBudget
from memvouch.search.recall import Searcher
from memvouch.types.bodies import written_seeing
from memvouch.types.filters import Filters
from memvouch.types.ids import Entropy, own_space
from memvouch.types.turns import Bootstrap, Buffer, Context, PastTurn, TurnsExport


class Turns(Part):
    """Reads turns, builds their contexts, and keeps profiles. `buffers` writes turns."""

    def __init__(
        self, ledger: Ledger, writer: Writer, eraser: Eraser, searcher: Searcher, agents: AgentStates, config: Config
    ) -> None:
        self._ledger = ledger
        self._writer = writer
        self._eraser = eraser
        self._searcher = searcher
        self._agents = agents
        self._config = config
        self.buffers = Buffers(ledger, writer, agents, timedelta(minutes=config.turns.stale_after_minutes))

    def jobs(self) -> Jobs:
        return {"stale_turns": self.buffers.commit_stale}

    def turn_id_for(self, user: str, request_id: str | None) -> str:
        """Returns an id for a turn: the same for every retry of a request, and a new one otherwise."""
        if request_id is None:
            return Entropy().new_id(self._ledger.clock())
        return self._ledger.tenant.hasher.digest(("context", user, request_id)).hex()[:24]

    # Where things stand

    def bootstrap(self, agent: str, user: str, physio_state: dict[str, Any] | None) -> Bootstrap:
        with self._ledger.view() as view:
            history = History.of(view, agent, user)
            recent = history.recent(self._config.turns.recent_turns)
            return Bootstrap(
                **history.standing(recent)._asdict(),
                current_physio_state=physio_state,
                recent_history=tuple(past_turns(view, recent, self._ledger.clock())),
            )

    def recent(self, agent: str, user: str, count: int | None, thread: str | None) -> list[PastTurn]:
        with self._ledger.view() as view:
            return past_turns(view, History.of(view, agent, user).recent(count, thread), self._ledger.clock())

    def context(
        self, turn: Progress, query: str, budget: TokenBudget, filters: Filters, min_score: float | None
    ) -> tuple[Context, list[Reference]]:
        """Builds a turn's context, and returns it with references from which it can be shown again."""
        request = ContextRequest(
            reader=turn.opening.user,
            agent=turn.opening.agent,
            query=query,
            budget=budget,
            filters=filters,
            min_score=min_score,
            situation=lambda view, now: situation_of(view, turn, self._agents, self._config, now),
        )
        return build_context(self._ledger, self._searcher, request)

    def export(self, agent: str, user: str | None, root: Path) -> TurnsExport:
        with self._ledger.view() as view:
            return export_turns(view, agent, user, root, self._ledger.clock())

    # Single turns

    def past_turn(self, key: TurnKey) -> PastTurn:
        with self._ledger.view() as view:
            committed = Progress.get(view, *key).committed
            found = past_turns(view, [committed] if committed else [], self._ledger.clock())
        if not found:
            raise turn_not_found()
        return found[0]

    def buffer(self, key: TurnKey) -> tuple[Progress, Buffer]:
        with self._ledger.view() as view:
            progress = Progress.get(view, *key)
            return progress, as_buffer(view, progress, self._ledger.clock())

    def open_buffers(self, agent: str, user: str | None) -> list[Buffer]:
        with self._ledger.view() as view:
            space = None if user is None else view.id_of(SPACE, own_space(user))
            if user is not None and space is None:
                return []
            found = uncommitted(view, space)
            return [as_buffer(view, turn, self._ledger.clock()) for turn in found if turn.opening.agent == agent]

    def context_of(self, key: TurnKey) -> Context:
        with self._ledger.view() as view:
            return shown_again(view, Progress.get(view, *key), self._ledger.clock())

    def using(self, actor: str, memory_id: str, limit: int | None) -> list[PastTurn]:
        """Returns the actor's own turns, as user or as agent, whose reply was written with the memory in view."""
        with self._ledger.view() as view:
            turns, now = _written_seeing(view, actor, memory_id), self._ledger.clock()
            pages = iter(lambda: list(islice(turns, limit)), [])  # A page may lose some, whose messages have expired.
            return list(islice((turn for page in pages for turn in past_turns(view, page, now)), limit))

    # Profiles

    def profile(self, agent: str, user: str) -> dict[str, Any]:
        with self._ledger.view() as view:
            record = History.of(view, agent, user).profile()
            return record.body.profile if record else {}

    def set_profile(self, agent: str, user: str, profile: dict[str, Any]) -> dict[str, Any]:
        return self._writer.write(_ProfileWrite(Scope(agent, user), profile))

    def erase_profile(self, agent: str, user: str) -> None:
        def select(view: View, to_erase: ErasureSet, now: datetime) -> None:
            to_erase.add(to_erase.tagged([ProfileBody.held_by(History.of(view, agent, user).space, agent)]))

        self._eraser.erase(ErasureOrder(selection=select, reason="erase", actor=agent, space_name=own_space(user)))


@dataclass
class _ProfileWrite(AgentWrite[dict[str, Any]]):
    """Replaces a profile, and returns it as stored."""

    profile: dict[str, Any]

    def document(self) -> Document:
        return {"profile": self.profile}

    def append(self, appender: Appender, commit: Commit) -> dict[str, Any]:
        body = ProfileBody(agent=self.scope.agent, profile=commit.document["profile"])
        return appender.append(body, op="update").body.profile


def _written_seeing(view: View, actor: str, memory_id: str) -> Iterator[Committed]:
    own, met = view.id_of(SPACE, own_space(actor)), set()
    for answer in view.tagged(AnswerBody, written_seeing(memory_id), newest_first=True):
        key = answer.body.agent, answer.body.context_id
        if key in met or not (answer.body.agent == actor or answer.header.space == own):
            continue
        turn = Progress.find(view, *key)
        # An answer can outlive its turn, whose id may then have been used again.
        if turn and turn.committed and turn.committed.body.reply_id == answer.body.reply_id:
            met.add(key)
            yield turn.committed
