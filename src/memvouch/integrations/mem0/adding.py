"""The two ways in which `add` stores messages."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from memvouch.integrations.mem0.arguments import Message, warn
from memvouch.integrations.mem0.scope import User
from memvouch.integrations.mem0.shapes import Item, as_event
from memvouch.model.errors import InvalidInput, NotFound
from memvouch.model.memories import Saved

_DEFAULT_THREAD = "mem0"


def add_as_given(user: User, messages: Sequence[Message], metadata: Mapping[str, Any], at: object) -> list[Item]:
    """With no thread they are facts, which no extractor reads."""
    items = [
        {
            "text": text,
            "speaker": name,
            "metadata": {**metadata, "role": role, **({"actor_id": name} if name else {})},
            "dedupe": False,
        }
        for text, role, name in messages
    ]
    return [
        {"id": saved.memory_id, "memory": saved.text, "event": "ADD", "actor_id": message.name, "role": message.role}
        for message, saved in zip(messages, _store(user, items, metadata, at), strict=True)
    ]


def add_inferred(user: User, messages: Sequence[Message], metadata: Mapping[str, Any], at: object) -> list[Item]:
    thread = metadata.get("run_id", _DEFAULT_THREAD)
    items = [
        {"text": text, "speaker": name or role, "thread": thread, "metadata": metadata} for text, role, name in messages
    ]
    stored = _store(user, items, metadata, at)
    if any("extraction" in saved.degraded for saved in stored):
        warn("The extractor failed. The messages are kept, and the store's flush or maintain will try again.")
    events = []
    for fact_id in dict.fromkeys(fact_id for saved in stored for fact_id in saved.facts):
        with suppress(NotFound):  # It is dated ahead, or already erased.
            events.append(as_event(user, fact_id))
    return events


def _store(user: User, items: list[dict[str, Any]], metadata: Mapping[str, Any], at: object) -> list[Saved]:
    # The space is named so that no policy can infer a shared one, where mem0's calls would never find the memory.
    stored = user.actor.remember_many(item | {"space": user.space, "at": at} for item in items)
    kept = user.actor.get(stored[0].memory_id).metadata if stored and stored[0].redaction_applied else metadata
    for name in ("agent_id", "run_id"):
        if kept.get(name) != metadata.get(name):  # No filter would find these memories, nor would `delete_all`.
            for saved in stored:
                user.actor.forget(saved.memory_id)
            raise InvalidInput(
                "id_redacted", f"{name} looks like something to redact, so nothing was kept. Use another form of id."
            )
    return stored
