"""What every actor's and agent's handle is made of."""

from memvouch.engine import Engine


class Handle:
    def __init__(self, engine: Engine, actor_id: str) -> None:
        self._engine = engine
        self.id = actor_id

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id!r}>"
