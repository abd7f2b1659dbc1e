"""Bearer tokens."""

from memvouch.engine import Engine


class Tokens:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
