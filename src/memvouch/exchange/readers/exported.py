"""The lines that `export` writes, and the objects that `list --json` and `get --json` print."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated, Any

import msgspec

from memvouch.exchange.entry import Entry, Item, LeftOut, Original
from memvouch.model.errors import InvalidInput
from memvouch.model.ids import owner_of
from memvouch.model.memories import Hit

_KNOWN_FIELDS = frozenset({*Hit.__struct_fields__, "receipt", "details", "other_versions"})


class _Receipt(msgspec.Struct):
    seq: Annotated[int, msgspec.Meta(ge=1, le=2**62)]
    episode_hash: str


class _Version(msgspec.Struct, kw_only=True):
    text: str
    at: str | None = None
    speaker: str | None = None
    metadata: dict[str, Any] | None = None
    expires_at: Annotated[datetime, msgspec.Meta(tz=True)] | None = None
    version: int = 1
    receipt: _Receipt | None = None


class _Memory(_Version, kw_only=True):
    memory_id: str
    space_id: str | None = None
    author: str | None = None
    thread: str | None = None
    key: str | None = None
    pinned: bool = False
    about: tuple[str, ...] = ()
    derived_from: tuple[str, ...] = ()
    other_versions: tuple[_Version, ...] = ()


def is_exported(fields: Mapping[str, Any]) -> bool:
    return "memory_id" in fields or ("record" in fields and "text" not in fields)


def read_exported(fields: Mapping[str, Any]) -> list[Entry | LeftOut]:
    if "memory_id" not in fields:
        return ["other_records"]
    memory, now = _parse(fields), datetime.now(UTC)
    if memory.expires_at is not None and memory.expires_at <= now:
        return ["expired"]
    # A wording that was merged without becoming current repeats a version's number, and must not replace it.
    numbered = {version.version: version for version in (*reversed(memory.other_versions), memory)}
    versions = [numbered[number] for number in sorted(numbered)]
    first, *later = items = [_item(memory, version, now) for version in versions]
    if memory.key is None:
        return [Entry(first, tuple(later), _original(memory, versions[0], is_first=True))]
    return [
        Entry(item, original=_original(memory, version, is_first=item is first))
        for item, version in zip(items, versions, strict=True)
    ]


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
        "pinned": memory.pinned,
        "about": memory.about,
        "dedupe": False,  # What stood apart there stands apart here.
    }


def _original(memory: _Memory, version: _Version, *, is_first: bool) -> Original:
    return Original(
        memory_id=memory.memory_id,
        version=None if is_first else version.version,
        space=memory.space_id,
        owners=frozenset(filter(None, (memory.author, owner_of(memory.space_id or ""), *memory.about))),
        derived_from=memory.derived_from,
        episode=None if version.receipt is None else (version.receipt.seq, version.receipt.episode_hash),
    )
