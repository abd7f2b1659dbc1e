"""Every page and form, by its path below the dashboard's. A page changes nothing."""

from collections.abc import Callable

from starlette.responses import Response

from memvouch.server.dashboard.page_request import PageRequest
from memvouch.server.dashboard.pages import (
    administration,
    agents,
    conversations,
    editing,
    files,
    forgetting,
    frames,
    memories,
    profile,
)

Answer = Callable[[PageRequest], Response]

PAGES: dict[str, Answer] = {
    "": profile.profile,
    "topic": profile.topic,
    "conversations": conversations.threads,
    "thread": conversations.thread,
    "turn": conversations.turn,
    "try": memories.try_request,
    "search": memories.search,
    "memory": memories.memory,
    "add": editing.ask_for_memory,
    "correct": editing.ask_correction,
    "review": editing.review,
    "forget": forgetting.ask_to_forget,
    "forget-actor": forgetting.ask_to_forget_actor,
    "data": files.overview,
    "import": files.progress,
    "download": files.download,
    "turns": agents.turns,
    "emotion": agents.emotion,
    "handoffs": agents.handoffs,
    "frames": frames.history,
    "frame": frames.frame,
    "co-selection": frames.co_selection,
    "activation": frames.activation,
    "lift": frames.lift,
    "actors": administration.actors,
    "ledger": administration.ledger,
    "dead-letters": administration.dead_letters,
}
FORMS: dict[str, Answer] = {
    "confirm": profile.confirm,
    "reject": profile.reject,
    "add": editing.add,
    "correct": editing.correct,
    "approve": editing.approve,
    "forget": forgetting.forget,
    "forget-actor": forgetting.forget_actor,
    "upload": files.upload,
    "ledger": administration.verify,
    "retry": administration.retry,
}
ALWAYS_AFRESH = {"ledger"}  # These forms change nothing, and an earlier answer could mislead.
