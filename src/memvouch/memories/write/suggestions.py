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
from memvouch.index.arrays import Array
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
from memvouch.understanding.reading import CHANGE_WORD, FULL, READING
from memvouch.understanding.topics import CHANGE

logger = logging.getLogger("memvouch")

_MOST_SUGGESTED = 3
_LEAST_CHANCE = 0.07  # It is low, since the writer checks each suggestion and cannot check one that is missing.
_LEAST_CHANGE = 0.3 * FULL
_RIVALS = 24  # The new statements are compared with so many.
# Their gists may differ in so many signs. A new value with no word of a change reads much like the old one.
_FROM_A_CHANGE, _FROM_A_FACT = 23, 10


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
        if not rivals or not (seqs := _likely_replaced(rivals, own, any_voice=new.body.author != reader)):
            return ()
        return ledger.read(
            lambda view: tuple(islice(_still_standing(view, seqs, new, reader, now), _MOST_SUGGESTED)), ahead=seqs
        )
    except MemvouchError as error:
        logger.warning("A memory is stored without looking for those that it may replace. %s", error)
        return ()


def _rivals(index: SpaceIndex, unindexed: Sequence[NewEntry], new: Version, own: Array, now: datetime) -> bytes:
    """Returns the readings of the earlier statements that are closest to the new ones."""
    changes = own["kinds"][:, CHANGE].max() > _LEAST_CHANGE or (own["marks"] & CHANGE_WORD).any()
    most_differing = _FROM_A_CHANGE if changes else _FROM_A_FACT
    recent = b"".join(entry.readings for entry in unindexed if entry.seq < new.seq and entry.at <= new.body.at)
    found = statements.close_among(np.frombuffer(recent, READING), own, most_differing).tobytes() if recent else b""
    indexed = index.statements(now)
    positions, differing = indexed.close_to(own, most_differing)
    if not len(positions):
        return found
    rows, table = indexed.rows[positions], index.table
    counts = (index.current_rows(now)[rows] == rows) & (table[AT][rows] <= to_micros(new.body.at))
    counts &= (table[SEQ][rows] < new.seq) & (table[ORIGIN][rows] != origin(new))
    # Of equally close ones, the latest are kept.
    closest = positions[counts][::-1][differing[counts][::-1].argsort(kind="stable")[:_RIVALS]]
    return indexed.data(np.sort(closest)).tobytes() + found


def _likely_replaced(rivals: bytes, own: Array, *, any_voice: bool) -> list[int]:
    """Returns the seqs of the rivals that one of the new statements may replace, likeliest first.

    `any_voice` is for what an agent writes for a user, which may replace the user's words as well as its own.
    """
    readings = np.frombuffer(bytearray(own.tobytes() + rivals), READING)
    if any_voice:
        readings["voice"] = 0
    old, new = np.divmod(np.arange(len(own) ** 2, len(own) * len(readings)), len(own))  # Each rival with each new one.
    chances = Comparison(readings).replacing(fitted().replaces, old, new)
    ranked = sorted(zip(chances.tolist(), readings["seq"][old].tolist(), strict=True), reverse=True)
    return list(dict.fromkeys(seq for chance, seq in ranked if chance >= _LEAST_CHANCE))


def _still_standing(view: View, seqs: list[int], new: Version, reader: str, now: datetime) -> Iterator[str]:
    """Leaves out what has expired with a source or is replaced already, and the new memory's own sources."""
    replacements, named = Replacements(view, reader, now), {*new.body.derived_from, *new.body.replaces}
    expired = expired_with_sources(view, now)
    for page in pages((seq for seq in seqs if seq not in expired), _MOST_SUGGESTED):
        for episode in view.episodes(page):
            if episode.header.subject not in named and not replacements.outdated_by(episode):
                yield episode.header.subject
