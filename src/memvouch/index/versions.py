"""Which entry of each memory is current. `Entry` states the rules."""

import numpy as np

from memvouch.index.arrays import Ints, Mask, run_starts, with_room
from memvouch.index.columns import AT, EXPIRES_AT, FLAGS, NEVER, NO_ROW, ORIGIN, SCHEDULED, SEQ, WORDING


class Versions:
    """For each row of a growing table, the row of its memory's current entry: its *head*, or `NO_ROW` if it has none.

    Heads change only when a row is added or the clock passes a schedule or an expiry, so they are kept until then.
    """

    def __init__(self) -> None:
        self._heads: Ints = np.empty(0, np.int32)
        self._known = 0
        self._valid = range(0)

    def heads(self, table: Ints, now: int, as_of: int | None = None) -> Ints:
        count = table.shape[1]
        if now not in self._valid:
            self._known, self._valid = 0, range(now, NEVER)
        if self._known < count:
            self._catch_up(table, now)
        heads = self._heads[:count]
        if as_of is None:
            return heads
        return np.where(_expired(table, now), NO_ROW, _heads(table, table[AT] <= as_of))

    def _catch_up(self, table: Ints, now: int) -> None:
        known, count = self._known, table.shape[1]
        self._heads = with_room(self._heads, known, count)
        rows, part = np.arange(known, count), table[:, known:]
        if known and len(continued := part[ORIGIN][part[ORIGIN] != part[SEQ]]):
            rows = np.concatenate([np.isin(table[ORIGIN, :known], continued).nonzero()[0], rows])
            part = table[:, rows]
        waiting = _waiting(part, now)
        heads = _heads(part, ~waiting)
        self._heads[rows] = np.where((heads == NO_ROW) | (part[EXPIRES_AT][heads] <= now), NO_ROW, rows[heads])
        changes = np.concatenate([part[AT][waiting], part[EXPIRES_AT][part[EXPIRES_AT] > now]])
        self._known, self._valid = count, range(now, int(changes.min(initial=self._valid.stop)))


def _waiting(table: Ints, now: int) -> Mask:
    waiting: Mask = (table[FLAGS] & SCHEDULED != 0) & (table[AT] > now)
    return waiting


def _expired(table: Ints, now: int) -> Mask:
    heads = _heads(table, ~_waiting(table, now))
    expired: Mask = (heads != NO_ROW) & (table[EXPIRES_AT][heads] <= now)
    return expired


def _heads(table: Ints, in_force: Mask) -> Ints:
    """Heads, expiry aside, within a table that has all the entries of its memories."""
    heads = np.where(in_force, np.arange(table.shape[1]), NO_ROW)
    continues = table[ORIGIN] != table[SEQ]
    if not continues.any():
        return heads
    rows = np.isin(table[ORIGIN], table[ORIGIN][continues]).nonzero()[0]
    version = table[FLAGS][rows] & WORDING == 0
    preference = (np.where(version, -rows, rows), np.where(version, -table[AT][rows], 0), ~version, ~in_force[rows])
    rows = rows[np.lexsort((*preference, table[ORIGIN][rows]))]
    preferred = run_starts(table[ORIGIN][rows])
    heads[rows] = heads[rows[preferred]][preferred.cumsum() - 1]
    return heads
