"""An agent's turns."""

from memvouch.api.handle import Handle


class TurnCalls(Handle):
    pass
