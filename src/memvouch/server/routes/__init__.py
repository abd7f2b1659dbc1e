"""The API's routes, by subject."""

import threading
from functools import cache

from memvouch.server.operation import Operation
from memvouch.server.routes import administration, agents, events, frames, memories, pack, proof, spaces, turns


def all_operations(stopping: threading.Event) -> list[Operation]:
    return [*_the_same_in_every_app(), *events.routes(stopping)]


@cache
def _the_same_in_every_app() -> list[Operation]:
    """Kept, because an operation works out its schemas when it is first used."""
    subjects = (memories, turns, agents, frames, spaces, proof, administration, pack)
    return [operation for subject in subjects for operation in subject.routes()]
