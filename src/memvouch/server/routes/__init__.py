"""The API's routes, by subject."""

import threading

from memvouch.server.operation import Operation
from memvouch.server.routes import administration, agents, events, frames, memories, pack, proof, spaces, turns


def all_operations(stopping: threading.Event) -> list[Operation]:
    subjects = (memories, turns, agents, frames, spaces, proof, administration, pack)
    return [*(operation for subject in subjects for operation in subject.routes()), *events.routes(stopping)]
