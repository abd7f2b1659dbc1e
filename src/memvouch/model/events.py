"""Events."""

from memvouch.model.value import Value


class Event(Value, frozen=True, kw_only=True):
    seq: int
