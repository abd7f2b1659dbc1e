"""The operations that write, find and erase memories."""

from collections.abc import Iterable
from functools import partial
from typing import Any, TypedDict, Unpack, cast

from memvouch.api.actor import Actor
from memvouch.api.operations.bearer import Bearer
from memvouch.api.operations.json_types import item_type_of
from memvouch.api.operations.operation import (
    NOTICED,
    SAFE,
    UNSAFE,
    Arguments,
    BatchArgument,
    Operation,
    gives,
    safe_with,
)
from memvouch.api.operations.paging import PAGE_SIZE, Limit, Page, page_of
from memvouch.api.store import Store
from memvouch.memories.write.envelope import Envelope
from memvouch.types.checks import check_name
from memvouch.types.errors import NotFound
from memvouch.types.filters import FilterArguments
from memvouch.types.ids import AGENT, PERSONAL
from memvouch.types.limits import MAX_BATCH_LENGTH
from memvouch.types.memories import Erasure, Memory, Saved
from memvouch.types.proofs import Receipt
from memvouch.types.time import TimeLike, TtlLike
from memvouch.types.turns import InView, PastTurn

NewMemory = item_type_of("NewMemory", Actor.remember)


class Formed(TypedDict):
    """The response envelope of a write.

    Attributes:
        memory_formation: What was stored, and whether it made a new memory or was merged into one.
        cognitive_events: The events that the write caused.
        memory_receipt: The signed proof of the write.
    """

    memory_formation: dict[str, Any]
    cognitive_events: list[dict[str, Any]]
    memory_receipt: Receipt


def operations() -> list[Operation]:
    row, once = partial(Operation, "memories"), safe_with("request_id")
    batch = BatchArgument("items", NewMemory, MAX_BATCH_LENGTH)
    return [
        row("POST /v1/recall", Actor.recall, retry=SAFE),
        row("POST /v1/memories", Actor.remember, via=remember, takes=NewMemory, retry=once, names_owner=gives("space")),
        row(
            "POST /v1/messages",
            Actor.remember,
            via=remember_chat,
            batch=BatchArgument("messages", dict[str, Any], MAX_BATCH_LENGTH),
            retry=once,
            names_owner=gives("space"),
        ),
        row("POST /v1/context", Actor.context, retry=SAFE),
        row(
            "POST /v1/memories/batch",
            Actor.remember_many,
            via=remember_many,
            batch=batch,
            retry=once,
            names_owner=_each_has_space,
        ),
        row(
            "POST /v1/write",
            Store.write,
            via=write,
            takes=Envelope,
            body_argument="request",
            retry=once,
            names_owner=_names_person_or_space,
        ),
        row("POST /v1/memories/check", Actor.check, via=check, takes=NewMemory, body_argument="item", retry=SAFE),
        row("POST /v1/memories/preview", Actor.preview, retry=SAFE, answer_field="text"),
        row("POST /v1/request-ids", Actor.used_request_ids, retry=SAFE, answer_field="used"),
        row("GET /v1/memories", Actor.memories, via=list_memories, name="list"),
        row("GET /v1/memories/{memory_id}", Actor.get, via=get),
        row("PATCH /v1/memories/{memory_id}", Actor.update, retry=UNSAFE, names_owner=_changes_no_words),
        row("DELETE /v1/memories/{memory_id}", Actor.forget, via=forget_one, retry=NOTICED),
        row("GET /v1/memories/{memory_id}/history", Actor.history, via=history),
        row("GET /v1/memories/{memory_id}/space", Store.space_of, via=space_of, answer_field="space_id"),
        row("GET /v1/memories/{memory_id}/receipts", Actor.receipts),
        row("GET /v1/memories/{memory_id}/erasure", Actor.erasure_receipt),
        row("GET /v1/memories/{memory_id}/related", Actor.related),
        row("GET /v1/memories/{memory_id}/turns", Actor.turns_using, via=turns_using),
        row("GET /v1/memories/{memory_id}/in-view", Actor.in_view, via=in_view),
        row("POST /v1/memories/{memory_id}/approve", Actor.approve, via=approve, retry=UNSAFE),
        row("GET /v1/facts/{key}", Actor.get, via=get_by_key),
        row("GET /v1/profile", Actor.profile),
        row("GET /v1/threads", Actor.threads),
        row("GET /v1/facts/{key}/history", Actor.history, via=history_by_key),
        row("GET /v1/review", Actor.flagged),
        # A retry would erase what has been written since.
        row("POST /v1/forget", Actor.forget, retry=UNSAFE, names_owner=gives("memory_id", "space")),
        row("GET /v1/policy", Actor.policy),
        row("POST /v1/policy/would-redact", Actor.would_redact, retry=SAFE, answer_field="would_redact"),
        row(
            "POST /v1/records",
            Actor.remember_records,
            via=records,
            batch=batch,
            retry=once,
            names_owner=_each_has_space,
        ),
        row("POST /v1/records/get", Actor.get_records, retry=SAFE),
        row("POST /v1/records/forget", Actor.forget_unchanged, retry=NOTICED, names_owner=gives("space")),
    ]


def remember(bearer: Bearer, text: str, **arguments: Any) -> Saved:
    return bearer.actor.remember(text, **arguments)


def remember_chat(
    bearer: Bearer,
    messages: list[dict[str, Any]],
    space: str | None = None,
    at: TimeLike | None = None,
    thread: str | None = None,
    metadata: dict[str, Any] | None = None,
    about: Iterable[str] = (),
    obligations: Iterable[str] = (),
    ttl: TtlLike | None = None,
    request_id: str | None = None,
) -> list[Saved]:
    """Stores what the user and the assistant said in a chat, in one thread: all of it, or none.

    Args:
        messages: Each has a `role` and a `content`, as in OpenAI's and Anthropic's APIs.
        thread: The conversation that they continue. By default, a new one.

    Returns:
        The result of each message that was stored, in order.
    """
    arguments = {name: value for name, value in locals().items() if name not in ("bearer", "messages")}
    return bearer.actor.remember(messages, **arguments)


def remember_many(bearer: Bearer, items: list[dict[str, Any]], request_id: str | None = None) -> list[Saved]:
    """Stores a batch of memories: all of them, or none.

    Args:
        request_id: Makes the batch safe to repeat. Each item without one of its own gets `<request_id>/<index>`.
    """
    return bearer.actor.remember_many(_numbered(items, request_id))


def records(
    bearer: Bearer,
    items: list[dict[str, Any]],
    only_new: bool = False,
    sources: list[int | None] | None = None,
    request_id: str | None = None,
) -> list[Saved]:
    """Stores a framework's own items: all of them, or none. Here a `ttl` ends the whole memory.

    Args:
        request_id: Makes the batch safe to repeat. Each item without one of its own gets `<request_id>/<index>`.
    """
    return bearer.actor.remember_records(_numbered(items, request_id), only_new=only_new, sources=sources)


def write(bearer: Bearer, **envelope: Any) -> Formed:
    """Stores a memory from an envelope. Naming another person as `actor.person_id` needs the right `act_for_users`."""
    if (writer := envelope["actor"]["person_id"]) != bearer.actor.id:
        bearer.acting_for(writer)  # This raises unless the bearer may.
    return cast("Formed", bearer.store.write(envelope))


def check(bearer: Bearer, **item: Any) -> None:
    bearer.actor.check(item)


def list_memories(
    bearer: Bearer,
    limit: Limit = PAGE_SIZE,
    after: str | None = None,
    newest_first: bool = False,
    as_of: TimeLike | None = None,
    **filters: Unpack[FilterArguments],
) -> Page[Memory]:
    """Lists the current memories a page at a time, in the order in which they were first written."""
    found = bearer.actor.memories(limit=limit + 1, after=after, newest_first=newest_first, as_of=as_of, **filters)
    return page_of(found, limit, lambda memory: memory.memory_id)


def get(bearer: Bearer, memory_id: str, space: str | None = None) -> Memory:
    """Returns the current version of the memory with this id."""
    return bearer.actor.get(memory_id, space=space)


def get_by_key(bearer: Bearer, key: str, space: str | None = None) -> Memory:
    """Returns the current version of the fact with this key."""
    return bearer.actor.get(key=key, space=space)


def history(bearer: Bearer, memory_id: str, space: str | None = None) -> list[Memory]:
    """Lists a memory's versions and merged wordings, oldest first by `at`."""
    return bearer.actor.history(memory_id, space=space)


def history_by_key(bearer: Bearer, key: str, space: str | None = None) -> list[Memory]:
    """Lists the versions and merged wordings of the fact with this key, oldest first by `at`."""
    return bearer.actor.history(key=key, space=space)


def space_of(bearer: Bearer, memory_id: str) -> str | None:
    """Finds the space of a memory that the token could read, as its own actor or as the space's owner."""
    space = bearer.store.space_of(memory_id)
    if space is None or "admin" in bearer.token.rights or (bearer.acts_for_users and space.startswith(PERSONAL)):
        return space
    try:
        bearer.actor.history(memory_id)
    except NotFound:
        return None
    return space


def forget_one(bearer: Bearer, memory_id: str, dry_run: bool = False) -> Erasure:
    """Erases one memory for good, with all its versions and whatever was derived from it."""
    return bearer.actor.forget(memory_id, dry_run=dry_run)


def approve(bearer: Bearer, memory_id: str) -> Saved:
    return bearer.actor.approve(memory_id, reviewer=bearer.token.actor)


def turns_using(bearer: Bearer, memory_id: str, limit: int | None = None) -> list[PastTurn]:
    return _reader_of_turns(bearer).turns_using(memory_id, limit=limit)


def in_view(bearer: Bearer, memory_id: str) -> InView:
    return _reader_of_turns(bearer).in_view(memory_id)


def _reader_of_turns(bearer: Bearer) -> Actor:
    if bearer.actor.id.startswith(AGENT):  # An agent's turns hold its users' words.
        bearer.token.require("act_for_users")
    return bearer.actor


def _numbered(items: list[dict[str, Any]], request_id: str | None) -> list[dict[str, Any]]:
    if request_id is None:
        return items
    prefix = check_name(request_id, "request_id")
    return [item | {"request_id": item["request_id"] or f"{prefix}/{index}"} for index, item in enumerate(items)]


def _each_has_space(batch: Arguments) -> bool:
    return all(item["space"] is not None for item in batch["items"])


def _names_person_or_space(envelope: Arguments) -> bool:
    return envelope["space_id"] is not None or not envelope["actor"]["person_id"].startswith(AGENT)


def _changes_no_words(changes: Arguments) -> bool:
    # An id does not say whose memory it is: a user's context cites the agent's memories beside the user's own.
    return all(changes[name] is None for name in ("text", "metadata", "key"))
