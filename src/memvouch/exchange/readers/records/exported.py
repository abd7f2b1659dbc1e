"""The lines that `export` writes, and the objects that `list --json` and `get --json` print."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import Annotated, Any

import msgspec

from memvouch.exchange.entry import Content, Entry, Item, LeftOut, Membership, Original
from memvouch.model.checks import check_json
from memvouch.model.errors import InvalidInput
from memvouch.model.ids import check_space_id, owner_of
from memvouch.model.memories import Hit

_KNOWN_FIELDS = frozenset({*Hit.__struct_fields__, "receipt", "proof", "details", "other_versions"})


class _Receipt(msgspec.Struct):
    seq: Annotated[int, msgspec.Meta(ge=1, le=2**62)]
    episode_hash: str


class _Details(msgspec.Struct):
    obligations: tuple[str, ...] = ()
    duration_minutes: Annotated[float, msgspec.Meta(ge=0, le=1e9)] | None = None
    salience: dict[str, Annotated[float, msgspec.Meta(ge=0, le=1)]] = {}


class _Version(msgspec.Struct, kw_only=True):
    text: str
    at: str | None = None
    author: str | None = None
    speaker: str | None = None
    metadata: dict[str, Any] | None = None
    expires_at: Annotated[datetime, msgspec.Meta(tz=True)] | None = None
    pinned: bool = False
    about: tuple[str, ...] = ()
    derived_from: tuple[str, ...] = ()
    context: dict[str, Any] = {}
    attachments: tuple[dict[str, Any], ...] = ()
    details: _Details = msgspec.field(default_factory=_Details)
    version: int = 1
    receipt: _Receipt | None = None


class _Memory(_Version, kw_only=True):
    memory_id: str
    space_id: str | None = None
    thread: str | None = None
    key: str | None = None
    other_versions: tuple[_Version, ...] = ()


def is_exported(fields: Mapping[str, Any]) -> bool:
    return {"memory_id", "space_id"} <= fields.keys() or (
        "record" in fields and bool({"receipt", "role"} & fields.keys())
    )


def read_exported(fields: Mapping[str, Any]) -> list[Content]:
    if fields.get("record") == "membership":
        membership = msgspec.convert(fields, Membership)
        return [membership if owner_of(check_space_id(membership.space_id)) is None else "memberships"]
    if "memory_id" not in fields:
        return ["other_records"]
    memory, now = _parse(fields), datetime.now(UTC)
    if memory.expires_at is not None and memory.expires_at <= now:
        return ["expired"]
    # A wording that was merged without becoming current repeats a version's number, and must not replace it.
    numbered = {version.version: version for version in (*reversed(memory.other_versions), memory)}
    versions = [numbered[number] for number in sorted(numbered)]
    first, *later = items = [_item(memory, version, now) for version in versions]
    wordings: list[LeftOut] = ["merged_wordings"] * (len(memory.other_versions) + 1 - len(versions))
    if memory.key is None:
        # An update cannot add people or sources, so the first version names all whose erasure must reach the memory.
        first["about"] = tuple(person for each in (*versions, *memory.other_versions) for person in each.about)
        sources = tuple(
            dict.fromkeys(source for each in (*versions, *memory.other_versions) for source in each.derived_from)
        )
        original = replace(_original(memory, versions[0], is_first=True), derived_from=sources)
        return [Entry(first, tuple(later), original), *wordings]
    pairs = zip(items, versions, strict=True)
    return [*(Entry(item, original=_original(memory, each, is_first=item is first)) for item, each in pairs), *wordings]


def _parse(fields: Mapping[str, Any]) -> _Memory:
    if unknown := fields.keys() - _KNOWN_FIELDS:
        raise InvalidInput("unknown_field", f"{min(unknown)!r} is not a field of an export. Put it under metadata.")
    try:
        return msgspec.convert(fields, _Memory)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise InvalidInput(
            "invalid_export", f"This has a memory_id, but is not an exported memory ({error}). Export it again."
        ) from None


def _item(memory: _Memory, version: _Version, now: datetime) -> Item:
    return {
        "text": version.text,
        "at": version.at,
        "speaker": version.speaker,
        "metadata": version.metadata or {},
        "ttl": version.expires_at - now if version.expires_at and version.expires_at > now else None,
        "thread": memory.thread,
        "key": memory.key,
        "pinned": version.pinned,
        "about": version.about,
        "obligations": version.details.obligations,
        "dedupe": False,  # What stood apart there stands apart here.
    }


def _original(memory: _Memory, version: _Version, *, is_first: bool) -> Original:
    envelope = {
        "context": check_json(version.context, "context"),
        "attachments": tuple(check_json(version.attachments, "attachments")),
        "duration_minutes": version.details.duration_minutes,
        "salience": check_json(version.details.salience, "salience"),
    }
    return Original(
        memory_id=memory.memory_id,
        version=None if is_first else version.version,
        space=memory.space_id and check_space_id(memory.space_id),
        author=version.author,
        owners=frozenset(filter(None, (version.author, memory.author, owner_of(memory.space_id or ""), *memory.about))),
        derived_from=version.derived_from,
        episode=None if version.receipt is None else (version.receipt.seq, version.receipt.episode_hash),
        envelope=envelope if any(envelope.values()) else None,
    )
