"""The handle that an adapter is given. Adapters run their own threads, so an asynchronous one is unwrapped."""

from typing import TypeVar

from memvouch.aio.handle import Handle
from memvouch.model.errors import InvalidInput

H = TypeVar("H")

_HOW_TO_GET = {"Store": 'memvouch.open("./memory")', "Actor": 'store.actor("ana")'}


def synchronous(given: H | Handle[H], kind: type[H]) -> H:
    handle = given.sync if isinstance(given, Handle) else given
    if not isinstance(handle, kind):
        example = _HOW_TO_GET[kind.__name__]
        raise InvalidInput("not_a_handle", f"This adapter cannot use a {type(given).__name__}. Pass {example}.")
    return handle
