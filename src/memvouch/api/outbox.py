"""Sinks and dead letters."""

from memvouch.engine import Engine


class Outbox:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
