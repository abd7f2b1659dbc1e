"""Two promises that hold whatever the weights are. Each gives what must be added to the rows' relevance to keep it."""

import numpy as np

from memvouch.index import columns
from memvouch.index.arrays import Floats, Ints, Mask
from memvouch.ranking.evidence import Evidence

_MARGIN = 0.05
_RIVALS = 8
_ALIKE = 0.3  # The centred cosine of two facts on one matter, such as two employers.
# How far the older may lead and still give way. More, if the newer tells of a change: "now", "moved", "no longer".
_LEAD, _LEAD_OVER_CHANGE = 0.9, 4.0


def identifier(evidence: Evidence, relevance: Floats) -> Floats:
    """Whatever holds an identifier from the query comes before whatever does not."""
    holds = evidence.pool.counts[evidence.survey.words :].any(axis=0)
    others = relevance[evidence.pool.candidate & ~holds]
    if not holds.any() or not len(others):
        return np.zeros_like(relevance)
    shortfall = others.max() - relevance
    # A soft maximum keeps the holders in their order.
    return np.where(holds, np.maximum(shortfall, 0) + 1 / (1 + np.abs(shortfall)) + _MARGIN, 0)


def newer(evidence: Evidence, relevance: Floats, leading: Ints) -> Floats:
    """Of two similar facts that answer about equally well, the newer comes first: the older may be out of date."""
    pool = evidence.pool
    lift = np.zeros_like(relevance)
    rows = leading[:_RIVALS][~pool.is_message[leading[:_RIVALS]]]
    if len(rows) < 2 or evidence.reading.wants_past:
        return lift
    rows = rows[np.lexsort((pool.table[columns.SEQ][rows], pool.table[columns.AT][rows]))]
    allowed = np.where(pool.has(columns.CHANGE)[rows], _LEAD_OVER_CHANGE, _LEAD)
    # In these matrices, [a, b] is about a newer fact, a, and an older one, b.
    replaces = np.tri(len(rows), k=-1, dtype=np.bool_) & (relevance[rows] - relevance[rows, None] < allowed[:, None])
    replaces &= _alike(evidence, rows) & (pool.dated[:, rows, None] >= pool.dated[:, None, rows]).all(axis=0)
    for a in replaces.any(axis=1).nonzero()[0].tolist():
        older = rows[replaces[a]]
        lift[rows[a]] = max(0, (relevance[older] + lift[older]).max() + _MARGIN - relevance[rows[a]])
    return lift


def _alike(evidence: Evidence, rows: Ints) -> Mask:
    pool, survey = evidence.pool, evidence.survey
    held = (pool.counts[:, rows] > 0).T
    same_words: Mask = (held[:, None] >= held).all(axis=2) & held.any(axis=1)
    if survey.target is None:
        return same_words
    centred = pool.vectors[rows] - survey.centre
    lengths = np.sqrt(np.vecdot(centred, centred))
    embedded = pool.has(columns.EMBEDDED)[rows]
    return np.where(
        embedded[:, None] & embedded, centred @ centred.T >= _ALIKE * lengths[:, None] * lengths, same_words
    )
