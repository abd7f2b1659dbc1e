"""The part of the engine that keeps agents' state."""

from memvouch.ledger.part import Part
from memvouch.ledger.view import View
from memvouch.ledger.work import UnitOfWork
from memvouch.mind.scribe import Scribe
from memvouch.mind.services import Services
from memvouch.mind.state.bodies import AcceptanceBody, BehaviorBody, EmotionBody, EventBody, HandoffBody, WorkingBody
from memvouch.mind.state.mood import Mood
from memvouch.mind.state.scope import Scope
from memvouch.mind.state.working import WorkingEditor, snapshot
from memvouch.model.agent_state import WorkingEntry
from memvouch.model.emotion import Emotion

STATE_KINDS = (WorkingBody, EventBody, EmotionBody, BehaviorBody, HandoffBody, AcceptanceBody)


class AgentStates(Part):
    def __init__(self, services: Services) -> None:
        self._settings = services.config.agents
        self.scribe = Scribe(services)

    def on_turn_committed(self, work: UnitOfWork, agent: str, user: str, emotion: Emotion | None) -> None:
        """Runs in the turn's transaction. A working memory that was never used costs one look-up and no episode."""
        scope = Scope(agent, user)
        working = WorkingEditor(scope.pen(work), scope, self._settings.working)
        if working.exists:
            working.tick()
        if emotion is not None:
            Mood(scope.pen(work), scope).report(emotion)

    def working_entries(self, view: View, agent: str, user: str) -> list[WorkingEntry]:
        """The user's entries and then the agent's own, each by key."""
        return [entry for scope in Scope(agent, user).visible for entry in snapshot(view, scope).entries]
