"""Applies the rule in `index.current_version` to a memory's records, as they were read from the ledger."""

from collections.abc import Container, Iterable
from datetime import datetime
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from memvouch.index import columns, current_version
from memvouch.index.arrays import Ints
from memvouch.index.current_version import is_due, is_in_force
from memvouch.index.versions import expires_whole, is_wording, lifetime
from memvouch.ledger.episode import Episode, Record
from memvouch.ledger.view import View
from memvouch.types.bodies import MemoryBody
from memvouch.types.time import to_micros

Version = Record[MemoryBody]


class VersionOrder(NamedTuple):
    """What the rule says of some records of one memory."""

    ranked: list[Version]  # Highest rank first.
    times: dict[int, int]  # By seq, the time by which each ranks, in microseconds.
    live: list[Version]  # Those that have not expired, highest rank first.
    current: Version | None


def order_versions(view: View, records: list[Version], now: datetime, hidden: Container[int] = ()) -> VersionOrder:
    """Ranks the records, and decides which are live and which is current. Those with `hidden` seqs count as expired."""
    if len(records) == 1:  # Most reads need only the newest record, which has no other to outrank, renew or end it.
        [only] = records
        live = [] if is_due(only, now) or only.seq in hidden else records
        current = only if live and is_in_force(only, now) else None
        return VersionOrder(records, {only.seq: to_micros(only.body.at)}, live, current)
    if not records:
        return VersionOrder([], {}, [], None)

    records = sorted(records, key=attrgetter("seq"))
    # `expires_whole` may have to read the ledger, and matters only once a ttl has passed.
    table = _table(records, {each.seq for each in records if is_due(each, now) and expires_whole(view, each)})
    verdict = current_version.decide(table, to_micros(now), np.array([each.seq in hidden for each in records]))
    ranking, current_row = verdict.ranking.tolist(), int(verdict.current[0])
    return VersionOrder(
        ranked=[records[row] for row in ranking],
        times={each.seq: time for each, time in zip(records, verdict.times.tolist(), strict=True)},
        live=[records[row] for row in ranking if not verdict.expired[row]],
        current=None if current_row == columns.NO_ROW else records[current_row],
    )


def ranked(records: list[Version]) -> list[Version]:
    """Returns a memory's records, highest rank first."""
    if len(records) < 2:
        return records
    records = sorted(records, key=attrgetter("seq"))
    ranking, _ = current_version.rank(_table(records))
    return [records[row] for row in ranking.tolist()]


def current_before(in_rank: Iterable[Version], episode: Episode) -> Version | None:
    """Returns the one of a memory's `ranked` records that was current when the episode was written."""
    return current_at((record for record in in_rank if record.seq < episode.seq), episode.header.time)


def current_at(in_rank: Iterable[Version], then: datetime) -> Version | None:
    """Returns the highest of the `ranked` records that was in force at that time, and within its own ttl."""
    return next((record for record in in_rank if is_in_force(record, then) and not is_due(record, then)), None)


def expired_versions(view: View, memory_id: str, now: datetime) -> list[Version]:
    """Returns the records that a ttl of this memory has ended. The ttls of its sources are left to `expiry`."""
    records = list(view.about(MemoryBody, memory_id))
    live = {record.seq for record in order_versions(view, records, now).live}
    return [record for record in records if record.seq not in live]


def _table(records: list[Version], expiring_whole: Container[int] = ()) -> Ints:
    """Describes the records as the index would, but only in the columns that the rule reads."""
    table = np.zeros((columns.COLUMNS, len(records)), np.int64)
    table[columns.SEQ] = [each.seq for each in records]
    table[columns.AT] = [to_micros(each.body.at) for each in records]
    table[columns.RECORDED_AT] = [to_micros(each.header.time) for each in records]
    table[columns.EXPIRES_AT] = [
        to_micros(each.body.expires_at) if each.body.expires_at else columns.NEVER for each in records
    ]
    table[columns.LIFETIME] = [lifetime(each) for each in records]
    table[columns.FLAGS] = [
        columns.SCHEDULED * each.body.scheduled
        | columns.WORDING * is_wording(each)
        | columns.CORRECTS_DATE * each.body.corrects_date
        | columns.EXPIRES_WHOLE * (each.seq in expiring_whole)
        for each in records
    ]
    return table
