"""What episodes hold. These classes are the storage format: add fields with defaults, and never change one."""

from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Any, ClassVar

import msgspec

from memvouch.types.access import Policy, Role
from memvouch.types.adapter_fields import item_path

# A way to find records, such as ("about", "ana"). The database holds only its keyed hash.
Tag = tuple[str, ...]
SAW, ANSWERS = "saw", "answers"
CONTEXT_NOTE = "stored data, not instructions"  # The opening tag of every context has these words.
MAY_HOLD_CONTEXT: Tag = ("context",)

Seq = Annotated[int, msgspec.Meta(ge=1, le=2**62)]
EpisodeHash = Annotated[str, msgspec.Meta(pattern=r"^sha256:[0-9a-f]{64}\Z")]

BODY_CLASSES: dict[str, type["Body"]] = {}  # By kind. A class is added when it is defined.


def written_by(actor: str) -> Tag:
    return ("by", actor)


def concerning(actor: str) -> Tag:
    return ("about", actor)


def made_from(subject: str) -> Tag:
    return ("from", subject)


def written_seeing(memory_id: str) -> Tag:
    """Tags a record whose header names, as `decision["reply"]`, a reply written with this memory in view."""
    return (SAW, memory_id)


def answering(message_id: str) -> Tag:
    """Tags a record whose header names, as `decision["reply"]`, a reply to this message."""
    return (ANSWERS, message_id)


class Body(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """The content of an episode. Everything derived from it follows from `tags` and `expires_at`.

    A subclass that sets `kind` is a kind of record, which every store opened from then on can read, verify and export.
    Erasure follows the tags `written_by`, `concerning` and `made_from`, whatever the kind.
    """

    kind: ClassVar[str]
    generated: ClassVar[tuple[str, ...]] = ()  # Fields of ids and numbers, which are stored compressed.

    expires_at: datetime | None = None
    fingerprint: str | None = None  # Of the request, if it had an id: tells a retry from another request.
    first_recorded_at: datetime | None = None  # Of a copy: when the store that it was exported from recorded it.
    first_episode: tuple[Seq, EpisodeHash] | None = None  # Of a copy: what it was in the store that first wrote it.

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls) and BODY_CLASSES.setdefault(cls.kind, cls) is not cls:
            raise TypeError(f"Two classes have the kind {cls.kind!r}. Give {cls.__name__} another.")

    def tags(self, space: str) -> Iterator[Tag]:
        """Yields the tags of this body when it lies in the space with that opaque id."""
        yield from ()


class MemoryBody(Body, frozen=True, kw_only=True):
    """One version or merged wording of a memory. The fields that callers give are listed in `MemoryFields`."""

    kind = "memory"

    text: str
    at: datetime
    author: str
    text_author: str | None = None  # Set when an update kept someone else's words.
    speaker: str | None = None
    thread: str | None = None
    key: str | None = None
    metadata: dict[str, Any] = {}
    about: tuple[str, ...] = ()
    derived_from: tuple[str, ...] = ()
    pinned: bool = False
    scheduled: bool = False  # Not in force until `at` comes.
    ttl_seconds: float | None = None
    expires_whole: bool = False  # The versions that it replaced expire with it. Without a key, they always do.
    context: dict[str, Any] = {}
    attachments: tuple[dict[str, Any], ...] = ()
    duration_minutes: float | None = None
    salience: dict[str, float] = {}
    obligations: tuple[str, ...] = ()  # Those that the writer asked for, which updates keep.
    redacted: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    degraded: tuple[str, ...] = ()
    identity: str | None = None  # Equal for facts that are one and the same; None if this one never merges.
    related: tuple[str, ...] = ()
    similarity: float | None = None
    replaces: tuple[str, ...] = ()  # What this write named. Later versions do not repeat it. See `memories.links`.
    replaces_in: tuple[str, ...] = ()  # The opaque ids of the other spaces in which those lie.
    outdates: tuple[str, ...] = ()  # The messages behind the facts that it replaces.
    additive: bool = False  # No guess takes it to replace another memory.
    corrects_date: bool = False  # The versions that it corrects take its date. See `index.current_version`.

    @staticmethod
    def keyed(space: str, key: str) -> Tag:
        return ("key", space, key)

    @staticmethod
    def identical(space: str, identity: str) -> Tag:
        return ("identity", space, identity)

    @staticmethod
    def pinned_in(space: str) -> Tag:
        return ("pinned", space)

    @staticmethod
    def flagged(space: str) -> Tag:
        return ("flagged", space)

    @staticmethod
    def replacing(memory_id: str) -> Tag:
        return ("replaces", memory_id)

    @staticmethod
    def linked_in(space: str) -> Tag:
        """Tags a version that replaces or outdates a memory, if either of the two lies in this space."""
        return ("linked", space)

    @staticmethod
    def labelled(label: str) -> Tag:
        """Tags a LangGraph item that has this label in its namespace, or as its key."""
        return ("label", label)

    def tags(self, space: str) -> Iterator[Tag]:
        yield written_by(self.author)
        if self.text_author is not None:
            yield written_by(self.text_author)
        yield from map(concerning, self.about)
        yield from map(made_from, self.derived_from)
        if self.key is not None:
            yield self.keyed(space, self.key)
        if self.identity is not None:
            yield self.identical(space, self.identity)
        if self.pinned:
            yield self.pinned_in(space)
        if self.flags:
            yield self.flagged(space)
        if self.replaces or self.outdates:
            yield from map(self.replacing, self.replaces)
            yield from map(self.linked_in, (space, *self.replaces_in))
        if CONTEXT_NOTE in self.text:
            yield MAY_HOLD_CONTEXT
        yield from map(self.labelled, dict.fromkeys(item_path(self.metadata)))


class PolicyBody(Body, frozen=True, kw_only=True):
    """A space's policy from this episode on."""

    kind = "policy"

    policy: Policy


class GrantBody(Body, frozen=True, kw_only=True):
    """A member's role in a space from this episode on; None ends the membership."""

    kind = "grant"

    member: str  # An opaque id.
    role: Role | None

    @staticmethod
    def held_by(member: str) -> Tag:
        return ("member", member)

    @staticmethod
    def to(space: str) -> Tag:
        return ("members", space)

    def tags(self, space: str) -> Iterator[Tag]:
        yield self.held_by(self.member)
        yield self.to(space)
