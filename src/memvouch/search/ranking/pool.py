"""Picks the few hundred rows that deserve a close look, and gathers what the signals need to know about them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Self

import numpy as np

from memvouch.index.arrays import Array, Floats, Ints, Mask, distinct
from memvouch.index.columns import AT, FLAGS, NO_ROW, NO_THREAD, SEQ, THREAD
from memvouch.index.links import BEFORE
from memvouch.search.ranking.scope import QueryStatistics, SpaceScope
from memvouch.search.ranking.screening import Screening

# `CandidatePool.around` has so many messages before each row and so many after it, in the thread's order.
REACH = 8
PREVIOUS, NEXT = REACH - 1, REACH
# The kinds of row, each with weights of its own: a fact, a message between people, a person's message to an assistant,
# the assistant's reply, and a fact when the query asks for advice.
KINDS = FACT, MESSAGE, PROMPT, REPLY, CIRCUMSTANCE = range(5)
DECIMALS = 4  # Of relevance. The last bits of a sum depend on how the index happens to be divided, and must not show.
DEPTH = 32  # Spaces in the first round, and candidates from each, before their neighbours join them.
_JOINING = 2  # So many messages on each side of a good match are candidates too.
_FLAG_BITS = (1 << np.arange(24)[:, None]) >> 1


@dataclass(slots=True)
class CandidatePool:
    """The candidates, and the message before each. The last axis of each array but `vectors` runs over them."""

    table: Ints
    current: Ints  # The seq that stands for the row's memory.
    is_message: Mask
    kind: Ints  # One of `KINDS`.
    candidate: Mask  # False for a row that is here only as the message before a candidate.
    around: Ints  # Positions in the pool, or `NO_ROW`: a message that is not in it matches little.
    opens: Mask  # Whether it starts a thread.
    counts: Floats  # Of each of the query's words and identifiers.
    people: Array  # See `QueryStatistics.people`.
    dated: Floats  # See `SpaceScope.dated`.
    passage: Ints  # Which of its vectors is closest to the query: the one in `vectors`.
    vectors: Floats
    has_messages: bool = field(init=False)
    _flags: Mask = field(init=False)
    _newest_first: Ints = field(init=False)  # The candidates.

    def __post_init__(self) -> None:
        self.has_messages = bool(self.is_message.any())
        self._flags = self.table[FLAGS] & _FLAG_BITS != 0
        by_age = np.lexsort((self.table[SEQ], self.table[AT]))[::-1]
        self._newest_first = by_age[self.candidate[by_age]]

    @classmethod
    def gather(cls, spaces: Sequence[Screening], stats: QueryStatistics, depth: int) -> Self:
        """Picks at least `depth` candidates from each space, if it has so many with any evidence."""
        pools = [cls._of(space, stats, depth) for space in spaces]
        if len(pools) == 1:
            return pools[0]
        offset = 0
        for pool in pools:
            pool.around[pool.around != NO_ROW] += offset
            offset += len(pool)
        parts = {each.name: [getattr(pool, each.name) for pool in pools] for each in fields(cls) if each.init}
        return cls(**{name: np.concatenate(part, axis=0 if name == "vectors" else -1) for name, part in parts.items()})

    @classmethod
    def _of(cls, space: Screening, stats: QueryStatistics, depth: int) -> Self:
        parsed, scope, seeds = stats.parsed, space.scope, space.seeds(depth)
        near = _around(scope, seeds, _JOINING)
        candidates = distinct(np.concatenate([seeds, near[(near != NO_ROW) & scope.shown[near]], *space.standing()]))
        around = _around(scope, candidates, REACH)
        rows = distinct(np.concatenate([candidates, around[PREVIOUS][around[PREVIOUS] != NO_ROW]]))

        positions = np.full(len(scope.index) + 1, NO_ROW, np.int32)  # The extra one answers for `NO_ROW`.
        positions[rows] = np.arange(len(rows))
        chosen = positions[candidates]
        candidate = np.zeros(len(rows), np.bool_)
        candidate[chosen] = True
        linked = np.full((len(around), len(rows)), NO_ROW, np.intp)
        linked[:, chosen] = positions.take(around)
        counts = np.zeros((len(stats.rarity), len(rows) + 1), np.float32)
        counts[scope.matches.terms, positions[scope.matches.rows]] = scope.matches.counts
        vectors: Floats
        passage: Ints
        vectors, passage = np.zeros((len(rows), 0), np.float32), np.zeros(len(rows), np.int32)
        if stats.target is not None:
            vectors, passage = scope.vectors.closest(rows, stats.target)
        table = scope.table[:, rows]
        is_message = table[THREAD] != NO_THREAD
        kind = np.where(is_message, MESSAGE, CIRCUMSTANCE if parsed.wants_advice else FACT)
        if scope.replies is not None:
            kind[chosen[(scope.replies[around] & (around != NO_ROW)).any(axis=0)]] = PROMPT
            kind[scope.replies[rows] & is_message] = REPLY
        return cls(
            table=table,
            kind=kind,
            current=scope.table[SEQ][scope.current_rows[rows]],
            is_message=is_message,
            candidate=candidate,
            around=linked,
            opens=scope.index.links()[BEFORE][rows] == NO_ROW,
            counts=counts[:, :-1],
            people=space.people[rows],
            dated=np.zeros((3, len(rows)), np.float32) if space.dated is None else space.dated[:, rows],
            passage=passage,
            vectors=vectors,
        )

    def __len__(self) -> int:
        return len(self.current)

    def has(self, flag: int) -> Mask:
        """Marks the rows that have this one flag. None has the flag 0, so `flag * condition` works."""
        flagged: Mask = self._flags[flag.bit_length()]
        return flagged

    def in_order(self, relevance: Floats) -> Ints:
        """Returns the candidates, best first. Of equals, the newer leads."""
        rows = self._newest_first
        return rows[(-relevance[rows]).round(DECIMALS).argsort(kind="stable")]


def _around(scope: SpaceScope, rows: Ints, reach: int) -> Ints:
    """Returns the current rows of the `reach` messages before each row and the `reach` after, on the first axis."""
    if (scope.table[THREAD][rows] == NO_THREAD).all():
        return np.full((2 * reach, len(rows)), NO_ROW)
    before, after = scope.index.links()
    steps = [rows]
    for _ in range(reach):
        steps = [before.take(steps[0]), *steps, after.take(steps[-1])]
    del steps[reach]
    around = np.array(steps)
    return np.where(around == NO_ROW, NO_ROW, scope.current_rows.take(around))
