"""An agent's handle on a store."""

from memvouch.api.actor import Actor
from memvouch.api.agent_state import StateCalls
from memvouch.api.turns import TurnCalls


class Agent(Actor, TurnCalls, StateCalls):
    """An actor that also has turns, working memory, emotion, behaviour and handoffs. Its `id` is `agent:<name>`."""
