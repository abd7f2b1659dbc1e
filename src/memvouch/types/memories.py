"""Memories, and the results of writing, finding and erasing them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from memvouch.types.proofs import Receipt
from memvouch.types.value import Listing, Value

Operation = Literal["create", "merge", "update"]


class Memory(Value, frozen=True, kw_only=True):
    """One version of a memory.

    Attributes:
        memory_id: The memory's id, which all of its versions share.
        space_id: The space that it lies in.
        text: The text as stored, after redaction.
        at: When it was said or became true, with the writer's offset.
        recorded_at: When it was written to the store.
        expires_at: When it expires, if it does.
        author: The id of the actor who wrote it.
        speaker: Who said it, if the writer said so.
        thread: The conversation of a message. A fact has none.
        key: The name of a fact within its space, if it has one.
        metadata: The JSON object that it was written with.
        version: The version's number, from 1, in order of arrival.
        operation: What made this version: `create`, `merge` or `update`.
        pinned: Whether it comes first in every context, and never decays.
        about: The ids of the actors whom it concerns.
        derived_from: The ids of the memories that it was made from, less those that the reader may not read.
        replaces: The ids of the memories that it replaces, less those that the reader may not read.
        replaced_by: The id of the memory that has replaced this version, if the reader may read one that has.
        additive: Whether it was said only to add to what is known, so that no guess takes it to replace a memory.
        context: The circumstances that an envelope gave, such as a location.
        attachments: The attachments that an envelope gave.
        duration_minutes: The duration that an envelope gave.
        salience: The `priority`, `urgency` and `novelty` that an envelope gave.
        flags: Why it awaits review, if it does.
    """

    memory_id: str
    space_id: str
    text: str
    at: datetime
    recorded_at: datetime
    expires_at: datetime | None
    author: str
    speaker: str | None
    thread: str | None
    key: str | None
    metadata: Mapping[str, Any]
    version: int
    operation: str
    pinned: bool
    about: tuple[str, ...]
    derived_from: tuple[str, ...]
    replaces: tuple[str, ...] = ()
    replaced_by: str | None = None
    additive: bool = False
    context: Mapping[str, Any]
    attachments: tuple[Mapping[str, Any], ...]
    duration_minutes: float | None
    salience: Mapping[str, float]
    flags: tuple[str, ...]


class Hit(Memory, frozen=True, kw_only=True):
    """A memory that a recall found, with its score.

    Attributes:
        score: How well it answers the query, from 0 to 1. Scores compare across queries.
        why: Each signal's part of the score, largest first. The parts add up to the score.
        outdated_by: The id of a later memory that has probably replaced this one, if there is one. It is certain if
            `replaced_by` is set.
    """

    score: float
    why: Mapping[str, float]
    outdated_by: str | None = None


@dataclass(frozen=True, slots=True)
class Hits(Listing[Hit]):
    """What a recall found. It is a sequence of the hits.

    Attributes:
        hits: The hits, best first.
        frame_id: The id of the frame that records this recall, for an outcome to name, or none if no frame was made.
        degraded: What the call had to do without, such as `embedding` if the model did not answer. Normally it is
            empty.
    """

    hits: tuple[Hit, ...]
    frame_id: str | None = None
    degraded: tuple[str, ...] = ()

    def _items(self) -> tuple[Hit, ...]:
        return self.hits

    def to_dict(self) -> dict[str, Any]:
        return {"hits": [hit.to_dict() for hit in self], "frame_id": self.frame_id, "degraded": list(self.degraded)}


class ThreadInfo(Value, frozen=True, kw_only=True):
    """One conversation in one space.

    Attributes:
        thread: Its name, which the `thread` filter takes.
        space_id: The space that it lies in.
        messages: The number of its messages.
        first_at: When the earliest was said.
        last_at: When the latest was said.
    """

    thread: str
    space_id: str
    messages: int
    first_at: datetime
    last_at: datetime


class ProfileEntry(Value, frozen=True, kw_only=True):
    """One thing that currently holds of a person, or one of their standing instructions.

    Attributes:
        topic: What it is about, such as `home` or `allergy`. It is `instruction` for a standing instruction, and the
            key for a keyed fact.
        text: The person's own sentence, or a keyed or extracted fact.
        at: When it was said, or became true.
        memory_id: The memory that it comes from.
        space_id: The space in which that lies.
        outdated_by: For an entry that no longer holds, the id of the memory that has probably replaced it.
        replaced_by: The same id, if that is certain. For an earlier version of a keyed fact, it is the fact's own.
    """

    topic: str
    text: str
    at: datetime
    memory_id: str
    space_id: str
    outdated_by: str | None = None
    replaced_by: str | None = None


class Saved(Value, frozen=True, kw_only=True):
    """What a write did.

    Attributes:
        memory_id: The id of the memory that was created, merged into or updated.
        space_id: The space that it lies in.
        operation: `create` for a new memory, `merge` if it joined one that says the same, or `update` for a new
            version.
        version: The version's number.
        text: The text as stored, after redaction.
        redaction_applied: What was redacted, such as `phone_numbers`.
        related: The ids of the facts that are close in meaning, but were not merged with it.
        similarity: Its cosine with the memory that it was merged into, or else with the closest related one.
        degraded: What the call had to do without, such as `embedding` if the model did not answer. Normally it is
            empty.
        flags: Why it awaits review, if it does.
        receipt: The signed statement of this write.
        facts: For a message, the ids of the facts that the extractor made of it before the write returned.
        may_replace: The ids of up to three earlier memories in its space that it may have made untrue, likeliest first.
            It is a guess: pass those that it did to `update` as `replaces`. Batches and imports get none.
    """

    memory_id: str
    space_id: str
    operation: Operation
    version: int
    text: str
    redaction_applied: tuple[str, ...]
    related: tuple[str, ...]
    similarity: float | None
    degraded: tuple[str, ...]
    flags: tuple[str, ...]
    receipt: Receipt
    facts: tuple[str, ...] = ()
    may_replace: tuple[str, ...] = ()


class Erasure(Value, frozen=True, kw_only=True):
    """What an erasure removed, or in a dry run would remove.

    Attributes:
        count: The number of memories that lost a version or more.
        memory_ids: Their ids. The sequence is packed, as there may be millions, but equals a tuple of them.
        remaining: The ids of those that lost only some versions, and are still there.
        replies: The ids of agents' replies that stay, though they were written with an erased memory in view.
        purged: Whether the sealed bytes have left the database's files. On PostgreSQL it is never claimed.
        receipt: The signed statement of the erasure, or none for a dry run and when there was nothing to erase.
    """

    count: int
    memory_ids: Sequence[str]
    remaining: tuple[str, ...] = ()
    replies: tuple[str, ...] = ()
    purged: bool
    receipt: Receipt | None
