"""Reading the lines that `export` writes, and the objects that `list --json` and `get --json` print."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated, Any

import msgspec

from memvouch.agents.bodies import AgentBody
from memvouch.agents.copying import Decision, Original
from memvouch.exchange.copying.lines import ExportedVersion, FrameLine, Line, Link, MemoryLine, RecordLine, SpaceLine
from memvouch.exchange.entry import Content
from memvouch.feedback.frames.copying import parse_portable
from memvouch.memories.write.copying import Copy
from memvouch.memories.write.draft import with_tuples_of
from memvouch.types.access import Policy, Role
from memvouch.types.bodies import BODY_CLASSES, EpisodeHash, GrantBody, PolicyBody, Seq
from memvouch.types.checks import check_json, check_labels, check_name
from memvouch.types.errors import InvalidInput
from memvouch.types.ids import check_actor_id, check_opaque_id, check_space_id
from memvouch.types.memories import Hit, Memory
from memvouch.types.requests import GIVEN_FIELDS, REMEMBER_ARGUMENTS, MemoryFields, given_fields
from memvouch.types.time import parse_time

_KNOWN_FIELDS = frozenset(
    {*Hit.__struct_fields__, "export_of", "receipt", "proof", "details", "decision", "other_versions", "superseded"}
)
# Enough of a line's fields that another product's row will not have them all by chance.
_SIGNS = (
    {"memory_id", "space_id", "export_of"},
    {"memory_id", "space_id", "recorded_at", "operation"},
    {"record", "export_of", "details"},
    {"record", "export_of", "space_ref"},
)

Aware = Annotated[datetime, msgspec.Meta(tz=True)]


class _Receipt(msgspec.Struct):
    seq: Seq
    episode_hash: EpisodeHash
    store_id: str = ""
    tenant: str = ""

    @property
    def link(self) -> Link:
        return Link(self.seq, self.episode_hash)

    @property
    def origin(self) -> str:
        return f"{self.store_id}/{self.tenant}"


class _Details(msgspec.Struct):
    ttl_seconds: Annotated[float, msgspec.Meta(gt=0, le=1e11)] | None = None
    expires_whole: bool = False
    text_author: str | None = None
    redacted: tuple[str, ...] = ()
    first_episode: tuple[Seq, EpisodeHash] | None = None


class _Decision(msgspec.Struct):
    wording: bool = False
    outdated: bool = False
    revises: int | None = None


class _Version(msgspec.Struct, kw_only=True):
    """What the exporting store added to a version. The fields that its writer gave are read as `MemoryFields`."""

    at: str | None = None
    recorded_at: Aware | None = None
    expires_at: Aware | None = None
    author: str | None = None
    flags: tuple[str, ...] = ()
    version: Annotated[int, msgspec.Meta(ge=1, le=2**48)] = 1
    operation: str = "create"
    details: _Details = msgspec.field(default_factory=_Details)
    decision: _Decision = msgspec.field(default_factory=_Decision)
    receipt: _Receipt | None = None


class _Memory(msgspec.Struct, kw_only=True):
    memory_id: str
    space_id: str | None = None
    thread: str | None = None
    key: str | None = None
    other_versions: tuple[dict[str, Any], ...] = ()
    superseded: bool = False


class _RecordsReceipt(_Receipt, kw_only=True):
    space_id: str
    operation: str
    timestamp: Aware


class _Record(msgspec.Struct):
    record: str
    subject: str
    details: dict[str, Any]
    receipt: _RecordsReceipt
    decision: Decision = msgspec.field(default_factory=Decision)


class _Space(msgspec.Struct):
    space_id: str
    space_ref: str
    policy: Policy
    members: dict[str, Role]


def is_exported(fields: Mapping[str, Any]) -> bool:
    """Tells whether a row is one that memvouch wrote."""
    return any(names <= fields.keys() for names in _SIGNS)


def read_exported(fields: Mapping[str, Any]) -> list[Content]:
    """Checks such a row, and returns its line, or nothing if it is not to be imported."""
    if fields.get("record") in (PolicyBody.kind, GrantBody.kind):
        return []  # They prove the past. The space's own line has what holds now.
    try:
        return [_line(fields, None if fields.get("export_of") is None else check_actor_id(fields["export_of"]))]
    except (msgspec.ValidationError, UnicodeError) as error:
        raise InvalidInput(
            "invalid_export", f"This is not as memvouch exports it ({error}). Export it again."
        ) from None


def _line(fields: Mapping[str, Any], export_of: str | None) -> Line:
    match fields.get("record"):
        case None:
            return _memory_line(fields, export_of)
        case "space":
            return _space_line(msgspec.convert(fields, _Space), export_of)
        case "frame" | "outcome" as kind:
            return FrameLine(export_of=export_of, portable=parse_portable(kind, fields.get("details")))
        case str(kind) if (body_class := BODY_CLASSES.get(kind)) and issubclass(body_class, AgentBody):
            return _record_line(body_class, msgspec.convert(fields, _Record), export_of)
    raise InvalidInput("invalid_export", "This kind of record is unknown. If a newer memvouch exported it, upgrade.")


def _memory_line(fields: Mapping[str, Any], export_of: str | None) -> MemoryLine:
    if unknown := fields.keys() - _KNOWN_FIELDS:
        raise InvalidInput("unknown_field", f"{min(unknown)!r} is not a field of an export. Put it under metadata.")
    memory = msgspec.convert(fields, _Memory)
    rows = [(each, msgspec.convert(each, _Version)) for each in (fields, *memory.other_versions)]
    firsts = {each.receipt.seq: each.details.first_episode or each.receipt.link for _, each in rows if each.receipt}
    leading, *others = (_version(memory, row, each, firsts.get(each.decision.revises or 0)) for row, each in rows)
    versions = sorted((leading, *others), key=lambda each: each.link.seq if each.link else 0)
    receipt = msgspec.convert(fields.get("receipt"), _Receipt | None)
    return MemoryLine(
        export_of=export_of,
        origin=receipt.origin if receipt else "",
        memory_id=check_name(memory.memory_id, "memory_id"),
        space=memory.space_id and check_space_id(memory.space_id),
        versions=tuple(versions),
        place_of_leading=next(place for place, each in enumerate(versions) if each is leading),
        is_current=not memory.superseded,
    )


def _version(
    memory: _Memory, fields: Mapping[str, Any], version: _Version, series: tuple[int, str] | None
) -> ExportedVersion:
    details, link = version.details, version.receipt.link if version.receipt else None
    given = _given({**fields, "thread": memory.thread, "key": memory.key})
    item: dict[str, Any] = {"at": version.at}  # These are checked later, as `remember` checks them.
    envelope = {}
    for name, value in given_fields(given).items():
        if name in REMEMBER_ARGUMENTS:
            item[name] = value
        else:
            envelope[name] = check_json(value, name)
    copy = Copy(
        memory_id=memory.memory_id,
        version=version.version,
        is_merge=version.operation == "merge",
        is_wording=version.decision.wording and not version.decision.outdated,
        recorded_at=_in_utc(version.recorded_at, "recorded_at"),
        first_episode=details.first_episode or link,
        expires_at=_in_utc(version.expires_at, "expires_at"),
        ttl_seconds=details.ttl_seconds,
        expires_whole=details.expires_whole,
        is_revision=None if version.decision.revises is None else bool(version.decision.revises),
        series=series,
        text_author=details.text_author and check_actor_id(details.text_author),
        redacted=check_labels(details.redacted, "redacted"),
        flags=check_labels(version.flags, "flags"),
    )
    author = check_actor_id(version.author) if version.author else None
    return ExportedVersion(item=item, envelope=with_tuples_of(given, envelope), author=author, copy=copy, link=link)


def _given(fields: Mapping[str, Any]) -> MemoryFields:
    """Reads the fields that a writer gave. An export has those that `Memory` shows on top, and the rest in details."""
    found = {}
    for name in GIVEN_FIELDS:
        source = fields if name in Memory.__struct_fields__ else fields.get("details", {})
        if name in source:
            found[name] = source[name]
    if found.get("metadata") is None:
        found["metadata"] = {}
    return msgspec.convert(found, MemoryFields)


def _in_utc(moment: datetime | None, what: str) -> datetime | None:
    return moment and parse_time(moment, what, UTC).astimezone(UTC)


def _record_line(body_class: type[AgentBody], record: _Record, export_of: str | None) -> RecordLine:
    receipt = record.receipt
    body = body_class.from_export(record.details, receipt.timestamp, receipt.link)
    original = Original(
        space=receipt.space_id, op=receipt.operation, subject=record.subject, seq=receipt.seq, decision=record.decision
    )
    body.check(original)
    return RecordLine(export_of=export_of, origin=receipt.origin, body=body, original=original, link=receipt.link)


def _space_line(space: _Space, export_of: str | None) -> SpaceLine:
    check_labels(space.policy.obligations, "obligations")
    return SpaceLine(
        export_of=export_of,
        space_id=check_space_id(space.space_id),
        space_ref=check_opaque_id(space.space_ref, "space_ref"),
        policy=space.policy,
        members={check_actor_id(member): role for member, role in space.members.items()},
    )
