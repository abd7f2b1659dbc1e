"""The rule that decides which version of a memory is current. It does no I/O.

The index applies it to a whole space, and `memories.versions` to the few records that it has read from the ledger.
Both describe the entries in the same table, with the rows of `columns`, in the order of their seqs. An *entry* is a
version, or a *wording*: a repetition that was merged into the memory without becoming current.

1. **Rank.** Versions rank by their time, latest first, and of equal times the last to arrive wins. Wordings come after
   all versions, earliest arrival first. A version's time is its `at`, unless a later write shows that a wrong clock
   dated it (see `effective_times`), or corrects its date (see `_correct`).
2. **In force.** An entry is in force unless it was scheduled for a time that has not come.
3. **Expiry.** The entries in force that share a `lifetime` expire when the highest of them does, so an update can
   renew them. If that one has `expires_whole`, it also ends all that rank below it and arrived before it. An entry
   that is not in force expires by its own ttl. One whose source has expired is *hidden*, and counts as expired.
4. **Current.** The current entry is the highest that is in force and has not expired. With `as_of`, it is the highest
   whose time is not after `as_of` and that has not expired by now.

Three invariants follow:

- A memory has at most one current entry, and only its own entries decide which.
- Without `as_of`, the answer holds until an entry is added, removed or hidden, or until `next_change`.
- Erasing the entries that have expired changes no answer, so reads do not depend on when `maintain` runs.

For example, the key `city` is written four times:

    seq  text    written  at
    1    Oslo    Mar 1    Mar 1
    2    Rome    Mar 5    Mar 5    with a ttl of ten days
    3    Bergen  Mar 6    Feb 1    backdated
    4    Lima    Mar 7    Apr 1    scheduled

They rank Lima, Rome, Oslo, Bergen. On March 10 Rome is current, because Lima is not in force. On March 20 Rome has
expired, and Oslo is current again. (Had Rome's ttl come from `update`, it would expire whole and end Oslo too, which
would leave Bergen.) From April 1 Lima is current. On any of those days, `as_of` February 15 gives Bergen.
"""

import heapq
from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

import numpy as np

from memvouch.index.arrays import Ints, Mask, run_starts
from memvouch.index.columns import (
    AT,
    CORRECTS_DATE,
    EXPIRES_AT,
    EXPIRES_WHOLE,
    FLAGS,
    LIFETIME,
    NEVER,
    NO_ROW,
    ORIGIN,
    RECORDED_AT,
    SCHEDULED,
    SEQ,
    WORDING,
)
from memvouch.ledger.episode import Record
from memvouch.types.bodies import MemoryBody
from memvouch.types.time import to_micros

CLOCK_SLACK = 86_400 * 10**6  # A day, in microseconds. Machines' clocks and zones differ by less.


class Verdict(NamedTuple):
    """What the rule says of a table. Here, as in the table, times are in microseconds."""

    ranking: Ints  # The rows, by memory and then highest rank first.
    times: Ints  # For each row, the time by which it ranks.
    expired: Mask
    current: Ints  # For each row, the row of its memory's current entry, or `NO_ROW`.


def decide(table: Ints, now: int, hidden: Mask, as_of: int | None = None) -> Verdict:
    """Applies the four rules to a table, which may hold many memories."""
    ranking, times = rank(table)
    expired = table[EXPIRES_AT] <= now
    if expired.any():
        expired[ranking] = _expired(table.take(ranking, axis=1), now)
    expired |= hidden
    eligible = ~expired & _has_begun(table, times, now, as_of)

    # The sort is stable, so it brings each memory's highest eligible row to the front of that memory's rows.
    origins = table[ORIGIN][ranking]
    rows, is_first = ranking[np.lexsort((~eligible[ranking], origins))], run_starts(origins)
    best = rows[is_first]
    current = np.empty(len(rows), np.int64)
    current[rows] = np.where(eligible[best], best, NO_ROW)[is_first.cumsum() - 1]
    return Verdict(ranking, times, expired, current)


def current_rows(table: Ints, now: int, hidden: Mask, as_of: int | None = None) -> Ints:
    """Returns `decide(...).current` for a whole space, without sorting the many memories that have only one entry.

    An expired wording gets `NO_ROW` even if its memory has a current entry, so that no search finds the memory by it.
    """
    eligible = (table[EXPIRES_AT] > now) & ~hidden & _has_begun(table, table[AT], now, as_of)
    current = np.where(eligible, np.arange(table.shape[1]), NO_ROW)
    is_later_entry = table[ORIGIN] != table[SEQ]
    if is_later_entry.any():
        rows = np.isin(table[ORIGIN], table[ORIGIN][is_later_entry]).nonzero()[0]
        verdict = decide(table.take(rows, axis=1), now, hidden[rows], as_of)
        current[rows] = np.where(verdict.current == NO_ROW, NO_ROW, rows[verdict.current])
        current[rows[verdict.expired & (table[FLAGS][rows] & WORDING != 0)]] = NO_ROW
    return current


def rank(table: Ints) -> tuple[Ints, Ints]:
    """Returns the `ranking` and the `times` of a `Verdict`, which do not depend on the clock."""
    is_version = table[FLAGS] & WORDING == 0
    times = _times(table, is_version.nonzero()[0])
    by_arrival = np.where(is_version, -table[SEQ], table[SEQ])
    by_time = np.where(is_version, -times, 0)
    return np.lexsort((by_arrival, by_time, ~is_version, table[ORIGIN])), times  # The last key counts most.


def next_change(table: Ints, now: int) -> int:
    """Returns the next time at which one of the entries comes into force or expires, or `NEVER`."""
    changes = np.concatenate([table[AT][~_in_force(table, now)], table[EXPIRES_AT][table[EXPIRES_AT] > now]])
    return int(changes.min(initial=NEVER))


def effective_times(versions: Iterable[tuple[int, int, bool]]) -> list[int]:
    """Returns the time by which each version ranks, given its `at`, time of recording and whether it is scheduled.

    The versions come in the order of arrival. One that is not scheduled was in force when it was written, so no later
    write can take place before its `at`. If one does, a clock was wrong, and the version counts as dated like that
    later write, which therefore wins.

    For example, A is written when the clock says 2031, and then B in 2025. Both count as dated 2025, and B is current.
    """
    times: list[int] = []
    latest_first: list[tuple[int, int]] = []
    for at, recorded_at, is_scheduled in versions:
        written = recorded_at if is_scheduled else at
        far_ahead = recorded_at + CLOCK_SLACK
        while latest_first and -latest_first[0][0] > max(written, far_ahead):
            place = heapq.heappop(latest_first)[1]
            times[place] = written
            if written > far_ahead:  # This one is dated wrongly too, so the next may correct them both.
                heapq.heappush(latest_first, (-written, place))
        if not is_scheduled:
            heapq.heappush(latest_first, (-at, len(times)))
        times.append(at)
    return times


def is_in_force(record: Record[MemoryBody], now: datetime) -> bool:
    """Whether rule 2 holds for one record."""
    return not record.body.scheduled or record.body.at <= now


def is_due(record: Record[MemoryBody], now: datetime) -> bool:
    """Whether the record's own ttl has passed. By rule 3, a later version may have renewed it."""
    return record.body.expires_at is not None and record.body.expires_at <= now


def is_misdated(record: Record[MemoryBody], later_write: datetime) -> bool:
    """Whether a write at this time shows that a clock which ran ahead dated the record."""
    return not record.body.scheduled and to_micros(record.body.at) > to_micros(later_write) + CLOCK_SLACK


def _in_force(table: Ints, now: int) -> Mask:
    in_force: Mask = (table[FLAGS] & SCHEDULED == 0) | (table[AT] <= now)
    return in_force


def _has_begun(table: Ints, times: Ints, now: int, as_of: int | None) -> Mask:
    return _in_force(table, now) if as_of is None else times <= as_of


def _times(table: Ints, versions: Ints) -> Ints:
    """Returns each row's time, calling `effective_times` only for the few memories that may be misdated."""
    origins, scheduled = table[ORIGIN][versions], table[FLAGS][versions] & SCHEDULED != 0
    earliest_since = np.minimum.accumulate(table[RECORDED_AT][versions][::-1])[::-1]
    suspects = origins[~scheduled & (table[AT][versions] > earliest_since + CLOCK_SLACK)]
    times: Ints = table[AT]
    if len(suspects):
        times, rows = times.copy(), versions[np.isin(origins, suspects)]
        rows = rows[table[ORIGIN][rows].argsort(kind="stable")]
        for own in np.split(rows, run_starts(table[ORIGIN][rows]).nonzero()[0][1:]):
            given = (table[AT][own], table[RECORDED_AT][own], table[FLAGS][own] & SCHEDULED != 0)
            times[own] = effective_times(zip(*(column.tolist() for column in given), strict=True))
    if len(correcting := versions[table[FLAGS][versions] & CORRECTS_DATE != 0]):
        times = times.copy()
        for row in correcting.tolist():
            _correct(times, row, table, versions[versions < row])
    return times


def _correct(times: Ints, row: int, table: Ints, earlier: Ints) -> None:
    """Gives a correction's time to the versions that it corrects: the latest, and all that it would not outrank.

    Only those with its `lifetime` count, so a key's other values keep their dates, and the correction lasts as long as
    what it corrects. One that is scheduled moves none ahead, where it would outrank what is written meanwhile.
    """
    own = earlier[table[LIFETIME][earlier] == table[LIFETIME, row]]
    if len(own):
        since = times[row] if table[FLAGS, row] & SCHEDULED else min(times[row], times[own].max())
        times[own[times[own] >= since]] = times[row]


def _expired(ranked: Ints, now: int) -> Mask:
    """Applies rule 3 to a table whose entries are in the order of their ranking."""
    expired: Mask = ranked[EXPIRES_AT] <= now
    in_force = _in_force(ranked, now).nonzero()[0]
    _, first, lifetime = np.unique(ranked[LIFETIME][in_force], return_index=True, return_inverse=True)
    deciding = in_force[first]  # The highest entry of each lifetime.
    ending = deciding[expired[deciding] & (ranked[FLAGS][deciding] & EXPIRES_WHOLE != 0)]
    expired[in_force] = expired[deciding][lifetime]
    # These numbers rise with seq in a memory, and from one memory to the next, so one running maximum serves all.
    arrival = np.empty(len(expired), np.int64)
    arrival[np.lexsort((ranked[SEQ], ranked[ORIGIN]))] = np.arange(len(expired))
    ended_before = np.zeros_like(arrival)
    ended_before[ending] = arrival[ending]
    expired |= arrival < np.maximum.accumulate(ended_before)
    return expired
