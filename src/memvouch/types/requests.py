"""Requests to write, checked once so that the write path can trust them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from datetime import datetime, timedelta, tzinfo
from typing import Annotated, Any

from msgspec import Meta

from memvouch.types.checks import (
    check_count,
    check_flag,
    check_label,
    check_labels,
    check_list,
    check_mapping,
    check_text,
)
from memvouch.types.errors import InvalidInput, MemvouchError
from memvouch.types.ids import check_actor_id, check_space_id
from memvouch.types.limits import MAX_BATCH_LENGTH, VALUE_SIZE, Budget
from memvouch.types.time import check_ttl, parse_optional_time

DEFAULT_PRIORITY = 0.5

REMEMBER_ARGUMENTS = (
    *("text", "space", "key", "at", "speaker", "thread", "metadata", "about", "derived_from"),
    *("obligations", "ttl", "pinned", "dedupe", "request_id", "replaces"),
)
_FREE_TEXT = {"redacted": True}
_TRACE_ID = re.compile(r"[\w.:/=+-]{1,128}", re.ASCII)


@dataclass(slots=True, kw_only=True)
class Origin:
    """Where a write came from, for its receipt and its trace."""

    device_id: str | None = None
    source: str = "user_input"
    confidence: float = 1.0
    trace_id: str | None = None


@dataclass(slots=True, kw_only=True)
class MemoryFields:
    """The fields of a memory that a caller gives, and that are stored as given, apart from redaction.

    A new field is declared here and, under the same name, in `MemoryBody`, whose order fixes the stored bytes. It is
    then written, kept by `update`, covered by the fingerprint of a retry, exported and imported. Mark it `_FREE_TEXT`
    to have it redacted. An import holds a file's values to these annotations.
    """

    text: str = field(metadata=_FREE_TEXT)
    speaker: str | None = field(default=None, metadata=_FREE_TEXT)
    thread: str | None = None
    key: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict, metadata=_FREE_TEXT)
    about: tuple[str, ...] = ()
    derived_from: tuple[str, ...] = ()
    replaces: tuple[str, ...] = ()  # It stays with its own version, and `update` does not repeat it.
    obligations: tuple[str, ...] = ()
    pinned: bool = False
    context: dict[str, Any] = field(default_factory=dict, metadata=_FREE_TEXT)
    attachments: tuple[dict[str, Any], ...] = field(default=(), metadata=_FREE_TEXT)
    duration_minutes: Annotated[float, Meta(ge=0, le=1e9)] | None = None
    salience: dict[str, Annotated[float, Meta(ge=0, le=1)]] = field(default_factory=dict)
    additive: bool = False
    corrects_date: bool = False  # It stays with its own version too.


GIVEN_FIELDS = tuple(each.name for each in fields(MemoryFields))
REDACTED_FIELDS = tuple(each.name for each in fields(MemoryFields) if each.metadata == _FREE_TEXT)


def given_fields(source: object) -> dict[str, Any]:
    """Returns the `MemoryFields` of a request or of a stored body, by name."""
    return {name: getattr(source, name) for name in GIVEN_FIELDS}


@dataclass(slots=True, kw_only=True)
class WriteRequest(MemoryFields):
    """A memory to store: its fields, and who writes it, where, when and how."""

    actor: str
    space: str | None = None
    at: datetime | None = None
    ttl: timedelta | None = None
    expires_whole: bool = False  # The ttl ends the whole memory, and not only this version of it.
    dedupe: bool = True
    request_id: str | None = None
    origin: Origin = field(default_factory=Origin)
    acting_for: str | None = None  # The user whose rights and own space an agent's write uses.

    @property
    def principal(self) -> str:
        """The actor whose rights the write uses."""
        return self.acting_for or self.actor

    @property
    def priority(self) -> float:
        return self.salience.get("priority", DEFAULT_PRIORITY)


@dataclass(slots=True, kw_only=True)
class UpdateRequest:
    """A change to a memory. What is None stays as it is."""

    actor: str
    memory_id: str
    text: str | None = None
    metadata: dict[str, Any] | None = None
    at: datetime | None = None
    ttl: timedelta | None = None
    pinned: bool | None = None
    key: str | None = None
    replaces: tuple[str, ...] = ()  # Beside those that the memory replaces already.
    additive: bool | None = None
    corrects_date: bool = False
    if_version: int | None = None
    approve: bool = False  # Takes the memory off the list for review.
    acting_for: str | None = None


def parse_batch(actor: str, items: object, zone: tzinfo) -> list[WriteRequest]:
    """Checks the items of `remember_many`. It takes no more from `items` than a batch may hold."""
    requests: list[WriteRequest] = []
    budget = Budget.of_batch()
    for item in check_list(items, "items", MAX_BATCH_LENGTH):
        metadata = Budget("metadata")
        try:
            request = parse_remember(actor, item, zone, metadata)
        except MemvouchError as error:
            raise error.at(f"items[{len(requests)}]") from None
        labels = (request.key, request.speaker, request.thread, request.request_id)
        lists = (*request.about, *request.derived_from, *request.replaces, *request.obligations)
        texts = [request.text, *filter(None, labels), *lists]
        budget.spend(metadata.spent + sum(map(len, texts)) + VALUE_SIZE * len(texts))
        requests.append(request)
    return requests


def parse_remember(actor: str, arguments: object, zone: tzinfo, metadata_budget: Budget | None = None) -> WriteRequest:
    """Checks the arguments of `remember`, and returns them as a request."""
    if not isinstance(arguments, Mapping):
        raise InvalidInput(
            "invalid_item", f'An item is a {type(arguments).__name__}. Pass a dict like {{"text": "..."}}.'
        )
    if unknown := [name for name in arguments if name not in REMEMBER_ARGUMENTS]:
        raise InvalidInput(
            "unknown_field",
            f"{unknown[0]!r} is not a field of a memory. Put it under metadata, "
            f"or use one of {', '.join(REMEMBER_ARGUMENTS)}.",
        )
    given = arguments.get
    request = WriteRequest(
        actor=actor,
        text=check_text(given("text")),
        space=None if given("space") is None else check_space_id(given("space")),
        key=check_label(given("key"), "key"),
        at=parse_optional_time(given("at"), "at", zone),
        speaker=check_label(given("speaker"), "speaker"),
        thread=check_label(given("thread"), "thread"),
        metadata=check_mapping(given("metadata"), "metadata", metadata_budget),
        about=tuple(map(check_actor_id, check_labels(given("about"), "about"))),
        derived_from=check_labels(given("derived_from"), "derived_from"),
        replaces=check_labels(given("replaces"), "replaces"),
        obligations=check_labels(given("obligations"), "obligations"),
        ttl=check_ttl(given("ttl")),
        pinned=check_flag(given("pinned", False), "pinned"),
        dedupe=check_flag(given("dedupe", True), "dedupe"),
        request_id=check_label(given("request_id"), "request_id"),
    )
    if request.key is not None and request.thread is not None:
        raise InvalidInput("keyed_message", "A key names a fact, and a thread makes a message. Pass one or the other.")
    return request


def parse_update(actor: str, memory_id: str, changes: Mapping[str, object], zone: tzinfo) -> UpdateRequest:
    """Checks the arguments of `update`, and returns them as a request."""
    text, metadata, if_version = changes["text"], changes["metadata"], changes["if_version"]
    request = UpdateRequest(
        actor=actor,
        memory_id=memory_id,
        text=None if text is None else check_text(text),
        metadata=None if metadata is None else check_mapping(metadata, "metadata"),
        at=parse_optional_time(changes["at"], "at", zone),
        ttl=check_ttl(changes["ttl"]),
        pinned=None if changes["pinned"] is None else check_flag(changes["pinned"], "pinned"),
        key=check_label(changes["key"], "key"),
        replaces=check_labels(changes["replaces"], "replaces"),
        additive=None if changes["additive"] is None else check_flag(changes["additive"], "additive"),
        corrects_date=check_flag(changes["corrects_date"], "corrects_date"),
        if_version=None if if_version is None else check_count(if_version, "if_version", least=1),
    )
    if request.corrects_date and request.at is None:
        raise InvalidInput("date_required", "corrects_date says that the date was wrong. Pass the right one as at=.")
    values = changes.keys() - {"replaces", "corrects_date", "if_version"}
    if not request.replaces and all(changes[name] is None for name in values):
        raise InvalidInput(
            "empty_update",
            "The update changes nothing. Pass text, metadata, at, ttl, pinned, key, replaces or additive.",
        )
    if memory_id in request.replaces:
        raise InvalidInput("circular_replacement", "A memory cannot replace itself. To correct it, pass its new text.")
    return request


def check_trace_id(value: object) -> str | None:
    """Checks a trace id. It travels in events and headers, so it cannot be free text."""
    if value is not None and not (isinstance(value, str) and _TRACE_ID.fullmatch(value)):
        raise InvalidInput("invalid_trace_id", "trace_id cannot be used. Pass up to 128 letters, digits and _.:/=+-")
    return value
