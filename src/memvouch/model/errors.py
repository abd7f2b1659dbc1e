"""The errors that memvouch raises.

Each has a stable `code` for programs, and a message for people that gives the cause and the next step. No message
holds stored content.
"""

from typing import Self


class MemvouchError(Exception):
    """The root of every error that memvouch raises."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return f"[{self.code}] {self.message}"

    def at(self, place: str) -> Self:
        """The same error, naming the item or line that it concerns."""
        return type(self)(self.code, f"{place}: {self.message}")


class InvalidInput(MemvouchError):
    """An argument, file or setting cannot be used. Nothing was changed."""


class NotFound(MemvouchError):
    """There is no such thing, or none that this actor may read."""


class Denied(MemvouchError):
    """The actor lacks the right to do this."""


class Conflict(MemvouchError):
    """The request contradicts what the store already holds."""


class IntegrityError(MemvouchError):
    """The store is not what its ledger, keys or anchor say it must be."""


class Unavailable(MemvouchError):
    """Something that the call needs cannot be reached now. The same call may succeed later."""


class MemvouchWarning(UserWarning):
    """The engine carries on with less than it was asked for."""
