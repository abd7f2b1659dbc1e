"""The order of messages in their threads: the order in which they were first written."""

import numpy as np

from memvouch.index.arrays import Ints, run_starts, with_room
from memvouch.index.columns import NO_ROW, NO_THREAD, ORIGIN, SEQ, THREAD

BEFORE, AFTER = 0, 1

_FEW = 16
_RECENT = 256


class Threads:
    """For each row of a growing table, a row of the message before it and of the one after it, or `NO_ROW`.

    A last column leads from `NO_ROW` to itself, so that a walk along a thread need not watch for its end.
    """

    def __init__(self) -> None:
        self._links: Ints = np.full((2, 1), NO_ROW, np.int32)
        self._known = 0

    def links(self, table: Ints) -> Ints:
        known, count = self._known, table.shape[1]
        if known < count:
            self._links = with_room(self._links, known, count + 1)
            self._links[:, known : count + 1] = NO_ROW
            added = known + (table[THREAD, known:] != NO_THREAD).nonzero()[0]
            if len(added) > _FEW:
                self._link(table, (table[THREAD] != NO_THREAD).nonzero()[0])
            else:
                for row in added.tolist():
                    self._append(table[:, : row + 1], row)
            self._known = count
        return self._links[:, : count + 1]

    def _append(self, table: Ints, row: int) -> None:
        """Most messages follow a recent one, and then nothing else in the thread needs to be looked at."""
        threads, start = table[THREAD], max(0, row - _RECENT)
        last = start + (threads[start:] == threads[row]).nonzero()[0][-2:]
        if len(last) == 2 and (table[ORIGIN][last] == table[SEQ][last]).all():
            self._links[BEFORE, row], self._links[AFTER, last[0]] = last
        else:
            self._link(table, (threads == threads[row]).nonzero()[0])

    def _link(self, table: Ints, rows: Ints) -> None:
        """Links whole threads afresh."""
        rows = rows[np.lexsort((table[ORIGIN][rows], table[THREAD][rows]))]
        first_entries = run_starts(table[ORIGIN][rows])
        messages = rows[first_entries]
        follows = ~run_starts(table[THREAD][messages])[1:]
        links = np.full((2, len(messages)), NO_ROW, np.int32)
        links[BEFORE, 1:] = np.where(follows, messages[:-1], NO_ROW)
        links[AFTER, :-1] = np.where(follows, messages[1:], NO_ROW)
        self._links[:, rows] = links.take(first_entries.cumsum() - 1, axis=1)
