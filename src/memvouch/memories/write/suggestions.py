"""Finds the earlier memories that a new one may replace, for its writer to decide on. It runs after the commit.

The new memory's sentences are read now rather than when it is indexed, and the index is handed the readings later. So
all that this adds to a write is comparing them with the few statements of the space that are closest.
"""

import logging
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import islice

import numpy as np

from memvouch._util.batching import pages
from memvouch.index import statements
from memvouch.index.arrays import Array, Mask
from memvouch.index.cache import NewEntry
from memvouch.index.catalog import Catalog
from memvouch.index.columns import AT, ORIGIN, SEQ
from memvouch.index.space_index import SpaceIndex
from memvouch.index.versions import origin
from memvouch.ledger.head import Head
from memvouch.ledger.ledger import Ledger
from memvouch.ledger.view import View
from memvouch.memories.expiry import expired_with_sources
from memvouch.memories.replacements import Replacements
from memvouch.memories.versions import Version
from memvouch.types.errors import MemvouchError
from memvouch.types.time import to_micros
from memvouch.understanding.comparing import Comparison
from memvouch.understanding.models import fitted
from memvouch.understanding.reading import CHANGE_WORD, FULL, MOST_WORDS, READING
from memvouch.understanding.topics import CHANGE, TOPICS

logger = logging.getLogger("memvouch")

_MOST_SUGGESTED = 3
_LEAST_CHANCE = 0.1  # It is low, since the writer checks each suggestion and cannot check one that is missing.
_LEAST_CHANGE = 0.3 * FULL
_RIVALS, _MOST_DIFFERING = 24, 26  # The new statements are compared with so many, whose gists differ in so few signs.
_WORTH = np.array([0.4, 0.8, 1.0, 0.6])  # Of a common word, an uncommon one, a rare one and a figure.
_IS_SINGLE = np.array([topic.single for topic in TOPICS.values()])


def may_replace(
    ledger: Ledger, catalog: Catalog, head: Head, new: Version, readings: bytes, reader: str
) -> tuple[str, ...]:
    """Returns the ids of up to three current memories of the same space, likeliest first.

    The write has been stored by now, so a failure here only costs it its suggestions.
    """
    own = statements.with_value(np.frombuffer(readings, READING))
    if not len(own):
        return ()
    now = ledger.clock()
    try:
        if not catalog.indexes.is_quick_to_open(new.header.space, head):
            return ()  # They are not worth a long wait.
        with catalog.indexes.open_for_write(new.header.space, head) as (_, index, unindexed):
            rivals = _rivals(index, unindexed, new, own, now)
        if not (seqs := _likely_replaced(rivals, own, any_voice=new.body.author != reader)):
            return ()
        return ledger.read(
            lambda view: tuple(islice(_still_standing(view, seqs, new, reader, now), _MOST_SUGGESTED)), ahead=seqs
        )
    except MemvouchError as error:
        logger.warning("A memory is stored without looking for those that it may replace. %s", error)
        return ()


def _rivals(index: SpaceIndex, unindexed: Sequence[NewEntry], new: Version, own: Array, now: datetime) -> Array:
    """Returns the readings of the earlier statements that are closest to the new ones."""
    at, table, indexed = to_micros(new.body.at), index.table, index.statements(now)
    positions, differing = indexed.close_to(own, _MOST_DIFFERING)
    rows = indexed.rows[positions]
    counts = (index.current_rows(now)[rows] == rows) & (table[AT][rows] <= at) & (table[SEQ][rows] < new.seq)
    counts &= table[ORIGIN][rows] != origin(new)
    # Of equally close ones, the latest are kept.
    closest = positions[counts][::-1][differing[counts][::-1].argsort(kind="stable")[:_RIVALS]]
    recent = b"".join(entry.readings for entry in unindexed if entry.seq < new.seq and entry.at <= new.body.at)
    found = statements.close_among(np.frombuffer(recent, READING), own, _MOST_DIFFERING).tobytes()
    return np.frombuffer(indexed.data(np.sort(closest)).tobytes() + found, READING)


def _likely_replaced(rivals: Array, own: Array, *, any_voice: bool) -> list[int]:
    """Returns the seqs of the rivals that one of the new statements may replace, likeliest first.

    `any_voice` is for what an agent writes for a user, which may replace the user's words as well as its own.
    """
    old, new = _worth_judging(rivals, own).nonzero()
    if not len(old):
        return []
    given_up = _given_up(rivals[old], own[new])
    new += len(rivals)
    readings = np.frombuffer(bytearray(rivals.tobytes() + own.tobytes()), READING)
    if any_voice:
        readings["voice"] = 0
    comparison = Comparison(readings)
    chances = (fitted().replaces(comparison.of_replacing(old, new)) + given_up) * comparison.same_person(old, new)
    likely = (chances >= _LEAST_CHANCE).nonzero()[0]
    return list(dict.fromkeys(rivals["seq"][old[likely[(-chances[likely]).argsort(kind="stable")]]].tolist()))


def _worth_judging(rivals: Array, own: Array) -> Mask:
    """Marks the pairs in which the new statement gives some sign of replacing the old, since most only add to it.

    It tells of a change ("I moved to Leeds"), or it has the old one's topic, of which a person has only one ("I live
    in Leeds"), or it has half of the old one's words ("The limit is 200").
    """
    changes = (own["kinds"][:, CHANGE] > _LEAST_CHANGE) | (own["marks"] & CHANGE_WORD != 0)
    topics, old, new = own["topics"][:, 0], rivals["words"], own["words"]
    shared = ((old[:, None, :, None] == new[:, None]).any(axis=3) & (old[:, None] != 0)).sum(axis=2)
    longer = np.maximum((old != 0).sum(axis=1)[:, None], (new != 0).sum(axis=1))
    worth: Mask = changes | ((rivals["topics"][:, :1] == topics) & _IS_SINGLE[topics]) | (2 * shared >= longer)
    return worth


def _given_up(old: Array, new: Array) -> Array:
    """Returns a bonus for each pair whose old statement has what the new one gives up: "We no longer use Redis"."""
    words = new["words"]
    shared = (words[:, :, None] == old["words"][:, None]).any(axis=2) & (new["ended"][:, None] > np.arange(MOST_WORDS))
    worth = (shared * _WORTH[words & 3]).sum(axis=1)
    bonus: Array = np.where(worth >= 1, _LEAST_CHANCE + worth / 4, 0)
    return bonus


def _still_standing(view: View, seqs: list[int], new: Version, reader: str, now: datetime) -> Iterator[str]:
    """Leaves out what has expired with a source or is replaced already, and the new memory's own sources."""
    replacements, named = Replacements(view, reader, now), {*new.body.derived_from, *new.body.replaces}
    expired = expired_with_sources(view, now)
    for page in pages((seq for seq in seqs if seq not in expired), _MOST_SUGGESTED):
        for episode in view.episodes(page):
            if episode.header.subject not in named and not replacements.outdated_by(episode):
                yield episode.header.subject
