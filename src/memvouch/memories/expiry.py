"""Finds the records that have expired because a source has: exactly what `maintain` will erase with that source.

A read must hide them at once. They are found from the sources down, as an erasure finds them. The answer is cached for
each tenant, so that a read pays only for what has expired since the read before.
"""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from weakref import WeakKeyDictionary

from memvouch._util.batching import pages
from memvouch.index.columns import SOURCED
from memvouch.index.space_index import SpaceIndex
from memvouch.index.versions import is_sourced, origin
from memvouch.ledger.episode import ERASURE
from memvouch.ledger.head import Head
from memvouch.ledger.seq_set import SeqSet
from memvouch.ledger.tenant import Tenant
from memvouch.ledger.view import View
from memvouch.memories.lineage import ErasureSet
from memvouch.memories.versions import Version, expired_versions
from memvouch.types.bodies import MemoryBody, made_from

# A write that began just before an expiry may still renew it, or derive from it. So the latest are looked at again.
_UNSETTLED = timedelta(minutes=1)
_NOTHING = SeqSet()


@dataclass(frozen=True, slots=True)
class _CachedExpiry:
    """A tenant's last answer. Its settled part, for expiries more than `_UNSETTLED` ago, is only ever added to."""

    head: Head
    last_erasure: int
    now: datetime
    settled_by: datetime | None = None
    settled: SeqSet = field(default_factory=SeqSet)  # The records whose ttl had passed by then.
    with_settled: SeqSet = field(default_factory=SeqSet)  # Those of them that are sources, and what expired with those.
    with_due: SeqSet = field(default_factory=SeqSet)  # The same for all whose ttl had passed by `now`.

    def is_valid(self, view: View, now: datetime) -> bool:
        """Returns False after a restore, an import or erasure of expired records, or a clock that went back."""
        if self.head.index_revision != view.head.index_revision or (self.settled_by and now < self.settled_by):
            return False
        if self.head.seq >= view.head.seq:  # A reader that began earlier may see what has been erased since.
            return view.last_seq_about(ERASURE) == self.last_erasure
        erasures = view.episodes_about(ERASURE, after=self.head.seq)
        return not any(seq in self.settled for erasure in erasures for seq in erasure.erased_seqs())


_cache: WeakKeyDictionary[Tenant, _CachedExpiry] = WeakKeyDictionary()


def expired_with_sources(view: View, now: datetime) -> SeqSet:
    """Returns the seqs of the expired records from which anything was made, and of all that goes with them."""
    cached = _cache.get(view.tenant)
    if cached is None or not cached.is_valid(view, now):
        _cache.pop(view.tenant, None)
        if not view.seqs_expired_by(now):
            return _NOTHING
        cached = _CachedExpiry(view.head, 0, now)
    elif cached.head.hash == view.head.hash and not view.seqs_expired_by(max(now, cached.now), min(now, cached.now)):
        return cached.with_due
    settled_by = max(now - _UNSETTLED, cached.settled_by or now - _UNSETTLED)
    settled = view.seqs_expired_by(settled_by, after=cached.settled_by)
    with_settled = _with_derived(view, cached.with_settled, settled, now)
    with_due = _with_derived(view, with_settled, view.seqs_expired_by(now, after=settled_by), now)
    settled |= cached.settled
    _cache[view.tenant] = _CachedExpiry(
        view.head, view.last_seq_about(ERASURE), now, settled_by, settled, with_settled, with_due
    )
    return with_due


def hide_expired(view: View, indexes: Iterable[SpaceIndex], now: datetime) -> None:
    """Tells the indexes what has expired with its sources. Call it before each read: they know only their own ttls."""
    if sourced := [index for index in indexes if index.has(SOURCED).any()]:
        seqs = expired_with_sources(view, now)
        for index in sourced:
            index.hide(seqs)


def hidden_among(view: View, records: Iterable[Version], now: datetime) -> Container[int]:
    """Returns a set that holds the seq of each of these records that has expired with a source."""
    if any(map(is_sourced, records)):
        return expired_with_sources(view, now)
    return ()


def _with_derived(view: View, hidden: SeqSet, due: SeqSet, now: datetime) -> SeqSet:
    """Returns `hidden` plus what expires with the `due` records. It is the same object if that adds nothing."""
    if not (sources := list(_sources_among(view, due))):
        return hidden
    to_erase = ErasureSet(view)
    to_erase.seqs |= hidden
    to_erase.add(version for memory_id in sources for version in expired_versions(view, memory_id, now))
    to_erase.follow_lineage()
    return to_erase.seqs


def _sources_among(view: View, seqs: SeqSet) -> Iterator[str]:
    """Yields the ids of those of these memories from which anything was made. It opens no body."""
    met = SeqSet()
    memories = (e for e in view.episodes(seqs) if e.header.kind == MemoryBody.kind and met.add(origin(e)))
    for page in pages(episode.header.subject for episode in memories):
        used = view.tags_in_use(map(made_from, page))
        yield from (memory_id for memory_id in page if made_from(memory_id) in used)
