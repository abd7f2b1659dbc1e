"""The outbox: events that commit together with what they announce.

A payload holds ids and counts, never content. Its `actor` and `space` are opaque ids.
"""

import zlib
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import msgspec

from memvouch._util.batching import pages
from memvouch.ledger.packing import deflate
from memvouch.ledger.view import ACTOR, SPACE, View
from memvouch.types.errors import IntegrityError
from memvouch.types.frames import name_frame_event
from memvouch.types.time import from_micros, to_micros

Announcement = tuple[str, dict[str, Any]]  # A topic and a payload.

_EVENTS_PER_ROW = 1024
_ROWS_PER_READ = 64

# What the events of most commits have in common. It is part of the storage format, and must never change.
_WORDS = (
    b'[["frame.batch.persisted",{"actor":"","source":"recall","count":,"first_timestamp_ms":,"last_timestamp_ms":'
    b'[["cognitive.memory.write.initiated",{"memory_id":"","actor":"","trace_id":null}],'
    b'["cognitive.memory.write.space_resolved",{"memory_id":"","trace_id":null,"space":"","strategy":"personal"}],'
    b'["cognitive.memory.write.redacted",{"memory_id":"","trace_id":null,"redaction_applied":[],"flags":[]}],'
    b'["cognitive.memory.write.committed",{"memory_id":"","operation":"create","receipt_id":"receipt-","episode":'
    b',"degraded":[]}],["episode_appended",{"episode_hash":"sha256:","artifact_refs_count":2}]]'
)


class StoredEvent(NamedTuple):
    """An event as it is read from the outbox. Events are numbered apart from episodes."""

    seq: int
    at: datetime
    topic: str
    payload: dict[str, Any]


def append_events(view: View, events: Sequence[Announcement], now: datetime) -> int:
    """Stores the events, numbered on from the locked head's last one, and returns the last number."""
    last_seq, created = view.head.event_seq, to_micros(now)
    for page in pages(events, _EVENTS_PER_ROW):
        last_seq += len(page)
        packed = deflate(msgspec.json.encode(page), _WORDS)
        sealed = view.tenant.cipher.seal(("events", last_seq, created), packed)
        view.session.insert("INSERT INTO mv_outbox VALUES (:tenant, ?, ?, ?)", last_seq, created, sealed)
    return last_seq


def read_events(view: View, after: int) -> Iterator[StoredEvent]:
    """Yields the stored events after `after`, in order. Raises `IntegrityError` (`event_changed`) for a changed row."""
    query = "SELECT last_seq, created_us, sealed FROM mv_outbox WHERE tenant = :tenant AND last_seq > ? "
    while rows := view.session.rows(query + "ORDER BY last_seq LIMIT ?", after, _ROWS_PER_READ):
        for last_seq, created, sealed in rows:
            packed = view.tenant.cipher.open(("events", last_seq, created), sealed)
            if packed is None:
                raise IntegrityError("event_changed", f"The events up to {last_seq} were changed. Restore a backup.")
            events, at = msgspec.json.decode(zlib.decompressobj(zdict=_WORDS).decompress(packed)), from_micros(created)
            for seq, (topic, payload) in enumerate(events, start=last_seq - len(events) + 1):
                if seq > after:
                    yield StoredEvent(seq, at, topic, payload)
            after = last_seq


def delete_events(view: View, through: int) -> None:
    """Deletes the rows that end at or before this event. They hold nothing to erase, so they need no shredding."""
    view.session.run("DELETE FROM mv_outbox WHERE tenant = :tenant AND last_seq <= ?", through)


def with_names(topic: str, payload: dict[str, Any], name_of: Callable[[str, str], str | None]) -> dict[str, Any]:
    """Returns the payload with `actor_id` and `space_id` in place of opaque ids. An erased name reads as None."""
    named = dict(payload)
    for kind in (ACTOR, SPACE):
        if kind in named:
            opaque_id = named.pop(kind)
            named[f"{kind}_id"] = opaque_id and name_of(kind, opaque_id)
    return name_frame_event(named) if topic.startswith("frame.") else named
