"""The late-interaction signal (MaxSim), which matches each word of the query with the closest word of a text.

One vector for a whole text blurs its details. The model's vector for each word, read in its sentence, does not. For
the query "car repair", with cosines made up for the example:

    word of the query  importance  "The mechanic fixed my Volvo"  "I parked the car"
    car                0.4         0.6 (Volvo)                    0.7 (car)
    repair             0.6         0.6 (fixed)                    0.1 (parked)
    absolute                       0.60                           0.34

The first text shares no word with the query, and wins because it answers both. `relative` first divides each word's
matches by the best in any row. `every_word` averages their square roots, so it favours a text that misses no word.

Word vectors are too many to keep in memory. So they are read only for the rows that lead without them, and the other
rows get a guess. That is why this signal runs after those in `signals`.
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from memvouch._util.matrices import product
from memvouch.index import columns, vectors
from memvouch.index.arrays import Floats, Ints, starts_of
from memvouch.search.ranking.pool import REACH
from memvouch.search.ranking.signals import Evidence, Features

FetchVectors = Callable[[Sequence[int]], Mapping[int, bytes]]

_MOST_WORDS = 32
_SIGN_LOSS = 0.8  # The cosine of a vector with its own signs.
_SAME_WORD = 0.7  # About what a word scores against itself in another text.
_UNREAD = 0.7  # Of the leaders' mean: the guess for a row that was not read and lacks the word.
_WEAK = 0.3  # A best match below this is no match, and is not scaled up to one.


def similarities(evidence: Evidence, leading: Ints, fetch: FetchVectors) -> tuple[Floats, Floats] | None:
    """Returns how much each word of the query matters, and its best match in each row; None without word vectors."""
    parsed, pool = evidence.parsed, evidence.pool
    if evidence.stats.target is None or parsed.query.encoding is None:
        return None
    # The speaker signal answers for names.
    kept = (evidence.stats.speaks[parsed.word_terms] == 0).nonzero()[0][:_MOST_WORDS]
    if not len(kept):
        return None
    rows, matched = _best_matches(parsed.word_vectors[kept, : vectors.WORD_BITS], evidence, leading.tolist(), fetch)
    if not len(rows):
        return None
    known = parsed.word_terms[kept]
    best = (_UNREAD * matched.mean(axis=1, keepdims=True)).repeat(len(pool), axis=1)
    best[:, rows] = matched
    # A row that still waits for its vectors must not lose by it.
    same_word = np.maximum(best.max(axis=1, keepdims=True) * ~pool.has(columns.EMBEDDED), _SAME_WORD)
    np.maximum(best, same_word * np.minimum(pool.counts[known], 1), out=best)
    importance = evidence.importance[known]
    return importance / importance.sum(), best


def features(evidence: Evidence, importance: Floats, best: Floats) -> Features:
    """Returns the features for what `similarities` found. A neighbour counts by how much better it matches."""
    scaled = best / np.maximum(best.max(axis=1, keepdims=True), _WEAK)
    found: Features = {}
    if evidence.partners is not None:
        found["exchange.matches"] = importance @ evidence.of_partners(best)
        found["exchange.asked_matches"] = found["exchange.matches"] * evidence.parsed.wants_reply
    found |= {
        "late_interaction.absolute": importance @ best,
        "late_interaction.relative": importance @ scaled,
        "late_interaction.every_word": np.sqrt(best).sum(axis=0) / len(best),
        "late_interaction.sharp": importance @ (scaled * scaled * scaled),
    }
    if not evidence.pool.has_messages:
        return found
    neighbours = evidence.of_neighbours(best)
    nearby = [neighbours.question, neighbours.best(3, 3), neighbours.best(REACH, REACH)]
    question, near, wide = importance @ np.maximum(np.array(nearby) - best, 0)
    return found | {
        "neighbours.question_matches": question,
        "neighbours.near_matches": near,
        "neighbours.wide_matches": wide,
    }


def _best_matches(asked: Floats, evidence: Evidence, rows: list[int], fetch: FetchVectors) -> tuple[list[int], Floats]:
    """Returns the rows that have word vectors, and the best cosine of each asked word (first axis) in each."""
    pool = evidence.pool
    seqs = pool.table[columns.SEQ][rows].tolist()
    stored = fetch(seqs)
    found = {
        row: bits
        for row, seq, passage in zip(rows, seqs, pool.passage[rows].tolist(), strict=True)
        if seq in stored and (bits := vectors.word_bits(stored[seq], passage))
    }
    dim = asked.shape[1]
    width = (dim + 7) // 8
    packed = np.frombuffer(b"".join(found.values()), np.uint8).reshape(-1, width)
    asked = asked / (np.sqrt(np.vecdot(asked, asked) * dim)[:, None] * _SIGN_LOSS + 1e-9)
    # With bits for signs, q . (2 * bits - 1) = 2 * q . bits - sum(q).
    products = product(np.unpackbits(packed, axis=1, count=dim).astype(np.float32), np.ascontiguousarray(asked.T))
    best = np.maximum.reduceat(products, starts_of([len(bits) // width for bits in found.values()])[:-1])
    return list(found), np.maximum(2 * best - asked.sum(axis=1), 0).T
