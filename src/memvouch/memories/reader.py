"""Fetches and lists memories without a query, and turns records into the values that callers see."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from memvouch._util.batching import PAGE
from memvouch.access.permissions import readable, recording_denials, roles_of
from memvouch.index.cache import IndexCache
from memvouch.index.stored_vectors import fetch_vectors
from memvouch.index.vectors import whole
from memvouch.index.versions import version_number
from memvouch.ledger.ledger import Ledger
from memvouch.ledger.receipts import stored_receipt
from memvouch.ledger.view import SPACE, View
from memvouch.memories.expiry import hide_expired
from memvouch.memories.replacements import Replacements
from memvouch.memories.timeline import (
    Timeline,
    first_visible_to,
    live_versions,
    memory_not_found,
)
from memvouch.memories.versions import Version
from memvouch.types.bodies import MemoryBody
from memvouch.types.errors import InvalidInput, NotFound
from memvouch.types.filters import Filters
from memvouch.types.ids import own_space
from memvouch.types.memories import Memory
from memvouch.types.proofs import Receipt


class MemoryReader:
    """Serves an actor's reads by id, key or filter. Each checks the actor's rights in the view that answers."""

    def __init__(self, ledger: Ledger, indexes: IndexCache, link_from: float) -> None:
        self._ledger = ledger
        self._indexes = indexes
        self._link_from = link_from

    def get(self, actor: str, memory_id: str, space_name: str | None) -> Memory:
        with self._view(actor) as view:
            timeline = Timeline.visible_to(view, actor, memory_id, self._ledger.clock())
            if space_name is not None and [timeline.space] != readable(view, actor, [space_name]):
                raise memory_not_found()
            return self._as_memories(view, [_current(timeline)], actor)[0]

    def get_by_key(self, actor: str, key: str, space_name: str | None) -> Memory:
        """Returns the key's current version. If no space is named, the actor's own comes first."""
        now = self._ledger.clock()
        with self._view(actor) as view:
            spaces = readable(view, actor, None if space_name is None else [space_name])
            found = {space: timeline for space in spaces if (timeline := Timeline.of_key(view, space, key, now))}
            own = found.get(view.id_of(SPACE, own_space(actor)) or "")
            if not found:
                raise memory_not_found()
            if own is None and len(found) > 1:
                raise InvalidInput("ambiguous_key", "Several spaces have this key. Pass space= to say which is meant.")
            return self._as_memories(view, [_current(own or found.popitem()[1])], actor)[0]

    def get_by_keys(self, actor: str, keys: Sequence[str], space_name: str) -> list[Memory]:
        """Returns the current version of each of these keys that has one in the space."""
        now = self._ledger.clock()
        with self._view(actor) as view:
            spaces = readable(view, actor, [space_name])
            timelines = (each for space in spaces for each in Timeline.of_keys(view, space, keys, now))
            return self._as_memories(view, filter(None, (timeline.current for timeline in timelines)), actor)

    def history(self, actor: str, memory_id: str) -> list[Memory]:
        with self._view(actor) as view:
            return self._as_memories(view, self._versions(view, actor, memory_id), actor)

    def receipts(self, actor: str, memory_id: str) -> list[Receipt]:
        with self._view(actor) as view:
            return [stored_receipt(view, record) for record in self._versions(view, actor, memory_id)]

    def memories(
        self, actor: str, filters: Filters, limit: int | None, after: str | None, *, newest_first: bool
    ) -> Iterator[Memory]:
        """Settles which memories to list at once, and then reads them a page at a time."""
        with self._view(actor) as view:
            spaces = readable(view, actor, filters.spaces)
            start = None if after is None else _origin_of(view, actor, after)
        now = self._ledger.clock()
        with self._indexes.open(spaces) as (view, indexes):
            hide_expired(view, indexes.values(), now)
            selected = [np.stack(index.select(filters, now)) for index in indexes.values()]
        origins, seqs = np.concatenate([np.empty((2, 0), np.int64), *selected], axis=1)
        direction = -1 if newest_first else 1
        places = direction * origins
        order = np.argsort(places)
        if start is not None:
            order = order[places[order] > direction * start]
        return self._read_pages(actor, seqs[order[:limit]])

    def related(self, actor: str, memory_id: str, limit: int) -> list[Memory]:
        """Returns the closest facts. No links are stored, so no update or erasure can leave one that is untrue."""
        now = self._ledger.clock()
        with self._view(actor) as view:
            space = Timeline.visible_to(view, actor, memory_id, now).space
        with self._indexes.open([space]) as (view, indexes):
            record = Timeline.visible_to(view, actor, memory_id, now).shown
            packed = fetch_vectors(view, [record.seq]).get(record.seq)
            if packed is None:
                return []
            hide_expired(view, indexes.values(), now)
            [close] = indexes[space].similar_facts(
                whole(packed)[None],
                now=now,
                recorded_since=None,
                newest=None,
                at_least=self._link_from,
                limit=limit + 1,
            )
            others = view.records(MemoryBody, [seq for seq, _ in close if seq != record.seq][:limit])
            return self._as_memories(view, others, actor)

    def flagged(self, actor: str, space_names: tuple[str, ...] | None) -> list[Memory]:
        """Returns the memories whose shown version has flags."""
        now = self._ledger.clock()
        with self._view(actor) as view:
            tags = map(MemoryBody.flagged, readable(view, actor, space_names))
            memory_ids = dict.fromkeys(record.header.subject for tag in tags for record in view.tagged(MemoryBody, tag))
            timelines = filter(None, (Timeline.load(view, memory_id, now) for memory_id in memory_ids))
            return self._as_memories(
                view, (t.shown for t in timelines if t.shown.body.flags and not t.is_expired), actor
            )

    def _read_pages(self, actor: str, seqs: np.ndarray) -> Iterator[Memory]:
        for start in range(0, len(seqs), PAGE):
            with self._ledger.view() as view:  # Closed before yielding: the caller may take its time, or write.
                spaces = roles_of(view, actor)
                records = view.records(MemoryBody, seqs[start : start + PAGE].tolist())
                page = self._as_memories(view, (record for record in records if record.header.space in spaces), actor)
            yield from page

    def _as_memories(self, view: View, records: Iterable[Version], actor: str) -> list[Memory]:
        replacements = Replacements(view, actor, self._ledger.clock())
        return [Memory(**memory_fields(view, record, actor, replacements)) for record in records]

    def _versions(self, view: View, actor: str, memory_id: str) -> list[Version]:
        now = self._ledger.clock()
        Timeline.visible_to(view, actor, memory_id, now)
        return live_versions(view, memory_id, now)

    @contextmanager
    def _view(self, actor: str) -> Iterator[View]:
        with recording_denials(self._ledger, actor), self._ledger.view() as view:
            yield view


def memory_fields(
    view: View, record: Version, reader: str | None, replacements: Replacements | None = None
) -> dict[str, Any]:
    """Returns the fields of a `Memory`, without the sources that `reader` may not read.

    `reader` is None for the administrator, from whom nothing is hidden. Without `replacements`, the fields have only
    the links that this version itself states, as an export needs them.
    """
    header, body = record.header, record.body
    stated = (target for target in body.replaces if _may_know_of(view, reader, target))
    return {
        "memory_id": header.subject,
        "space_id": view.name_of(SPACE, header.space),
        "text": body.text,
        "at": body.at,
        "recorded_at": record.recorded_at,
        "expires_at": body.expires_at,
        "author": body.author,
        "speaker": body.speaker,
        "thread": body.thread,
        "key": body.key,
        "metadata": body.metadata,
        "version": version_number(record),
        "operation": header.op,
        "pinned": body.pinned,
        "about": body.about,
        "derived_from": tuple(source for source in body.derived_from if _may_know_of(view, reader, source)),
        "replaces": replacements.replaces(record) if replacements else tuple(stated),
        "replaced_by": replacements.replaced_by(record) if replacements else None,
        "additive": body.additive,
        "context": body.context,
        "attachments": body.attachments,
        "duration_minutes": body.duration_minutes,
        "salience": body.salience,
        "flags": body.flags,
    }


def as_memory(view: View, record: Version, reader: str | None) -> Memory:
    """Returns the record as `reader` may see it. See `memory_fields`."""
    return Memory(**memory_fields(view, record, reader))


def _may_know_of(view: View, reader: str | None, memory_id: str) -> bool:
    first = next(view.episodes_about(memory_id), None)
    return reader is None or (first is not None and first.header.space in roles_of(view, reader))


def _current(timeline: Timeline) -> Version:
    if timeline.current is None:
        raise NotFound("not_yet_current", "Every version of this memory is dated in the future. Its history has them.")
    return timeline.current


def _origin_of(view: View, actor: str, memory_id: str) -> int:
    """Returns a memory's place in a listing. Its header tells, so paging carries on past one that was erased."""
    if (first := first_visible_to(view, actor, memory_id)) is None:
        raise memory_not_found()
    return first.seq
