"""Keeps one conversation from filling the top, since an answer may be spread over several."""

import numpy as np

from memvouch.index import columns
from memvouch.index.arrays import Floats
from memvouch.ranking.pool import Pool

_CROWDING = 0.5


def spread(pool: Pool, relevance: Floats) -> Floats:
    """Relevance, less a little for each better message in the same thread. The order within a thread stays."""
    if not pool.is_message.any():
        return relevance
    rows = pool.in_order(relevance)
    rows = rows[pool.is_message[rows]]
    threads = pool.table[columns.THREAD][rows]
    by_thread = threads.argsort(kind="stable")
    threads = threads[by_thread]
    better = np.arange(len(rows)) - threads.searchsorted(threads)
    spread = relevance.copy()
    spread[rows[by_thread]] -= _CROWDING * np.log1p(better)
    return spread
