"""The ranking signals that need nothing but the index. None of them knows any particular person, topic or data set.

A signal is a function that returns named *features*. Each is an array with a value from 0 to about 1 for every row of
the candidate pool, where more is better. To add a signal, write it in this file:

    @signal
    def dated(evidence: Evidence) -> Features:
        # Favours texts that mention a date, if the query asks when.
        return {"asked": evidence.pool.has(columns.DATED) & evidence.parsed.wants_time}

Then run `python -m benchmarks.fit_weights DATA_FOLDER --write --hold-out`. Until `weights.json` has a weight for
"dated.asked", it counts for nothing. A feature that is left out counts as zero, which saves time where a signal has
nothing to say. A new fact about each text is a flag in `index.entry`, and one about the query is a field in `query`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from memvouch._util.matrices import product
from memvouch.index import columns
from memvouch.index.arrays import Array, Floats, Ints, Mask
from memvouch.index.columns import NO_ROW
from memvouch.search.ranking.pool import DECIMALS, NEXT, PREVIOUS, PROMPT, REACH, REPLY, CandidatePool
from memvouch.search.ranking.scope import (
    OWN,
    SPEAKER_FIRST,
    SPEAKER_LATER,
    SUBJECT_FIRST,
    SUBJECT_LATER,
    QueryStatistics,
)

Features = dict[str, Array]

_TURN = 3  # How far back a message may find the question that it answers.
_WORDS_IN_MATCH = 0.4  # Beside the cosine, in a first guess at which rows match best.
_BEST_MATCHES = 4
_STEEP = 8  # A row whose guess is an eighth behind the best one's counts as leading by 1 / e.
_FULL_LENGTH, _LONG, _LONGEST = 30, 60, 600  # In terms.
# Both are tables by length. Among the many passages of a long text, one is likely to match by chance.
_FULL = np.log1p(np.arange(_FULL_LENGTH + 1)) / np.log1p(_FULL_LENGTH)
_BRIEF = 1 - np.log(np.arange(_LONGEST + 1).clip(_LONG) / _LONG) / np.log(_LONGEST / _LONG)

_SIGNALS: list[Callable[["Evidence"], Features]] = []


class Neighbours(NamedTuple):
    """Holds some value of the messages around each row, and of the question that it answers. It is zero for none."""

    around: Floats  # The first axis is that of `CandidatePool.around`.
    question: Floats

    def best(self, before: int, after: int) -> Floats:
        """Returns the greatest value among so many messages on each side."""
        best: Floats = np.maximum.reduce(self.around[REACH - before : REACH + after])
        return best


class Evidence:
    """What a signal is given: the candidates, the query, its statistics, and what several signals build on.

    Attributes:
        importance: The share that each of the query's terms has in it, by rarity. They sum to 1.
        worth: BM25's worth of each term (first axis) in each row.
        bm25: Each row's BM25, where a text of the mean length that has each term once gets 1.
        words: The same, as a share of the best row's.
        meaning: Each row's centred cosine with the query, and no less than 0.
        plain: Its cosine as the model gives it, and no less than 0. Without a model, this is `words`.
        echoes: The messages that only ask, and say no more than the query does but for one ordinary word.
        partners: In a chat with an assistant, the reply to each message and the message before each reply, or `NO_ROW`.
            It is None if no candidate is from such a chat.
    """

    def __init__(self, pool: CandidatePool, stats: QueryStatistics) -> None:
        self.pool, self.stats, self.parsed = pool, stats, stats.parsed
        rarity = stats.rarity[: stats.words]
        self.importance: Floats = rarity / (rarity.sum() or 1)
        is_reply = pool.kind == REPLY
        self.worth = stats.saturated(pool.counts[: stats.words], pool.table[columns.LENGTH], is_reply)
        self.bm25: Floats = self.importance @ self.worth
        self.words = self.plain = _relative(self.bm25)
        self.meaning: Floats = np.zeros(len(pool), np.float32)
        if stats.target is not None and self.parsed.query.encoding is not None:
            self.distances = stats.distances(pool.vectors)
            self.meaning = self._or_guess(stats.centred_cosines(pool.vectors, self.distances))
            self.plain = self._or_guess(pool.vectors @ self.parsed.query.encoding.vector * stats.trust**2)
        self.echoes = self._echoes()
        self._question = self._questions() if pool.has_messages else pool.around[PREVIOUS]
        self.partners: Ints | None = None
        if (in_chat := is_reply | (pool.kind == PROMPT)).any():
            other = np.where(is_reply, pool.around[PREVIOUS], pool.around[NEXT])
            self.partners = np.where(in_chat & (is_reply[other] != is_reply), other, NO_ROW)

    def _or_guess(self, cosines: Floats) -> Floats:
        """A row that still waits for its vector is taken to mean what its words suggest."""
        embedded = self.pool.has(columns.EMBEDDED)
        cosines = np.maximum(cosines, 0)
        if embedded.all():
            return cosines
        return np.where(embedded, cosines, self.words * max(float((cosines * embedded).max()), 0.5))

    def _echoes(self) -> Mask:
        pool, parsed = self.pool, self.parsed
        asks = pool.has(columns.ONLY_ASKS * (parsed.is_question and not parsed.wants_questions)) & pool.is_message
        if not asks.any():
            return asks
        specific = pool.table[columns.FLAGS] & (columns.NAMES | columns.NUMBERS | columns.DATED) != 0
        echoes: Mask = asks & (pool.table[columns.LENGTH] - pool.counts[: self.stats.words].sum(axis=0) <= ~specific)
        return echoes

    def _questions(self) -> Ints:
        """Returns, for each row, the nearest question that the previous speaker put, or `NO_ROW`."""
        pool = self.pool
        before, speakers = pool.around[PREVIOUS::-1][:_TURN], pool.table[columns.SPEAKER]
        theirs = (before != NO_ROW) & (speakers[before] != speakers)
        asks = theirs & pool.has(columns.ASKS)[before]
        asks[1:] &= np.logical_or.accumulate(theirs[:-1]) <= theirs[:-1]  # Not from an earlier turn of theirs.
        nearest = before[asks.argmax(axis=0), np.arange(len(pool))]
        return np.where(asks.any(axis=0), nearest, NO_ROW)

    def of_neighbours(self, values: Array) -> Neighbours:
        """Takes values whose last axis runs over the rows, and returns those of each row's neighbours."""
        padded = np.concatenate([values, np.zeros((*values.shape[:-1], 1), values.dtype)], axis=-1)
        around = padded.take(self.pool.around, axis=-1).swapaxes(0, -2)
        return Neighbours(around, padded.take(self._question, axis=-1))

    def of_partners(self, values: Array) -> Floats:
        """Takes values whose last axis runs over the rows, and returns those of each row's partner, or zero."""
        assert self.partners is not None
        theirs: Floats = values.take(self.partners, axis=-1) * (self.partners != NO_ROW)
        return theirs


def signal(function: Callable[[Evidence], Features]) -> Callable[[Evidence], Features]:
    """Registers a signal under its function's name, which `weights.json` and each hit's `why` then use."""
    _SIGNALS.append(function)
    return function


def features(evidence: Evidence) -> Features:
    """Returns the features of all signals, each named `signal.feature`."""
    return {f"{each.__name__}.{name}": values for each in _SIGNALS for name, values in each(evidence).items()}


@signal
def words(evidence: Evidence) -> Features:
    """Gives BM25, against the best match and against a text that has each word once, and which words a text holds."""
    held = np.minimum(evidence.pool.counts[: evidence.stats.words], 1)
    found = {"relative": evidence.words, "absolute": evidence.bm25, "nearly_all": (evidence.importance @ held) ** 3}
    if any(evidence.parsed.capitalised):
        names = evidence.parsed.capitalised & (evidence.stats.speaks == 0)
        found["names"] = names @ held / max(names.sum(), 1)
    return found


@signal
def identifier(evidence: Evidence) -> Features:
    """Favours texts that hold a code, an address or the like from the query, by its rarity."""
    if not evidence.parsed.identifiers:
        return {}
    first = evidence.stats.words
    return {"exact": _relative(evidence.stats.rarity[first:] @ (evidence.pool.counts[first:] > 0))}


@signal
def meaning(evidence: Evidence) -> Features:
    """Gives the closeness of a text's vector to the query's, and to those of the other candidates.

    The best matches show what an answer looks like: asked for "total food spending", "I paid $9 for lunch" leads to
    "A bagel was $3". What all the candidates have in common shows what does not tell them apart.
    """
    pool, stats = evidence.pool, evidence.stats
    if stats.target is None:
        return {}
    matching = (evidence.meaning + _WORDS_IN_MATCH * evidence.words).round(DECIMALS) * (pool.kind != REPLY)
    embedded = pool.has(columns.EMBEDDED)
    groups = np.zeros((2, len(pool)), np.float32)
    groups[0, matching.argsort(kind="stable")[-_BEST_MATCHES:]] = 1
    groups[1] = pool.kind != REPLY
    groups *= (
        embedded * stats.trust**2 / (np.maximum(groups.sum(axis=1, keepdims=True), _BEST_MATCHES) * evidence.distances)
    )
    means = product(pool.vectors.T, groups.T) - stats.centre[:, None] * groups.sum(axis=1)
    like_best, like_all = np.maximum((product(pool.vectors, means) - stats.centre @ means).T / evidence.distances, 0)
    return {
        "cosine": evidence.meaning,
        "plain": evidence.plain,
        "like_best": np.where(embedded, like_best, evidence.meaning),
        "unlike_rest": 1 - like_all * embedded,
    }


@signal
def exchange(evidence: Evidence) -> Features:
    """Credits a message to an assistant with what its reply matches, and the reply with what the message matches."""
    if evidence.partners is None:
        return {}
    parsed, worth = evidence.parsed, evidence.of_partners(evidence.worth)
    importance = evidence.importance / (evidence.bm25.max() or 1)
    matching = evidence.meaning + _WORDS_IN_MATCH * evidence.words
    behind = np.minimum(matching - matching.max(initial=0, where=evidence.pool.kind != REPLY), 0)
    found = {
        "meaning": evidence.of_partners(evidence.meaning),
        "words": importance @ worth,
        "leads": evidence.of_partners(np.exp(_STEEP * behind)),
    }
    if parsed.wants_reply:
        found |= {f"asked_{name}": values for name, values in found.items()}
    return found | {
        "more_words": importance @ np.maximum(worth - evidence.worth, 0),
        "own_words": evidence.importance @ ((evidence.worth > 0) & (worth == 0)),
        "summary": np.full(len(evidence.pool), parsed.wants_summary),
    }


@signal
def standing(evidence: Evidence) -> Features:
    """Favours instructions and preferences for a request, and the closest of them most."""
    pool, parsed = evidence.pool, evidence.parsed
    if not parsed.wants_help:
        return {}
    instruction, preference = pool.has(columns.INSTRUCTION), pool.has(columns.PREFERENCE * parsed.wants_advice)
    return {
        "instruction": instruction,
        "close_instruction": instruction * evidence.plain,
        "closest_instruction": _relative(instruction * evidence.plain) ** 4,
        "preference": preference,
        "close_preference": preference * evidence.plain,
    }


@signal
def neighbours(evidence: Evidence) -> Features:
    """Credits a message with what the messages around it match, above all a question that it answers."""
    if not evidence.pool.has_messages:
        return {}
    importance = evidence.importance / (evidence.bm25.max() or 1)
    worth, meaning = evidence.of_neighbours(evidence.worth), evidence.of_neighbours(evidence.meaning)
    nearby = [worth.question, worth.best(2, 2), worth.best(REACH, 0), worth.best(0, REACH // 2)]
    question, near, earlier, later = importance @ np.maximum(np.array(nearby) - evidence.worth, 0)
    return {
        "question_words": question,
        "near_words": near,
        "earlier_words": earlier,
        "later_words": later,
        "question_bm25": importance @ worth.question,
        "question_meaning": meaning.question,
        "near_meaning": meaning.best(2, 1),
        "wide_meaning": meaning.best(REACH, REACH),
    }


@signal
def speaker(evidence: Evidence) -> Features:
    """Compares who said a message, or whom a fact is about, with the people in the query."""
    pool = evidence.pool
    own = pool.people & OWN != 0
    own_fact = own & ~pool.is_message & (not evidence.parsed.wants_reply)
    about_self = own_fact & pool.has(columns.FIRST_PERSON) & (pool.table[columns.LENGTH] <= _LONG)
    named = pool.people & (SPEAKER_FIRST | SUBJECT_FIRST) != 0
    # Whoever asks about a chat with an assistant and names no one in it means its user.
    if evidence.partners is not None and not named[pool.is_message].any():
        named |= pool.kind == PROMPT
    return {
        "named_first": named,
        "named_later": pool.people & (SPEAKER_LATER | SUBJECT_LATER) != 0,
        "own_fact": own_fact,
        "about_self": about_self,
        "other_side": ~own & (pool.kind != PROMPT) & pool.is_message & evidence.parsed.wants_reply,
    }


@signal
def dates(evidence: Evidence) -> Features:
    """Favours texts that were said in or near a period that the query names, or that mention it."""
    if not evidence.parsed.periods:
        return {}
    within, near, mentioned = evidence.pool.dated
    return {"within": within, "near": near, "mentioned": mentioned}


@signal
def answer_type(evidence: Evidence) -> Features:
    """Favours texts that hold the sort of thing that is asked for."""
    pool, parsed = evidence.pool, evidence.parsed
    return {
        "time": pool.has(columns.DATED * parsed.wants_time),
        "name": pool.has(columns.NAMES * parsed.wants_name),
        "number": pool.has(columns.NUMBERS * parsed.wants_number),
        "event": pool.has(columns.EVENT * parsed.wants_event) & pool.is_message,
    }


@signal
def priors(evidence: Evidence) -> Features:
    """Favours texts that tell something specific over those that keep a conversation going, whatever is asked."""
    pool = evidence.pool
    length = pool.table[columns.LENGTH]
    found = {"brief": _BRIEF.take(length, mode="clip"), "tells": ~pool.has(columns.ONLY_ASKS)}
    found |= {"names": pool.has(columns.NAMES), "numbers": pool.has(columns.NUMBERS)}
    if not pool.has_messages:
        return found
    telling = {
        "length": _FULL.take(length, mode="clip"),
        "states": ~pool.has(columns.ENDS_ASKING),
        "opens_thread": pool.opens,
        "first_person": pool.has(columns.FIRST_PERSON),
        "new_topic": _unlike(pool, pool.around[PREVIOUS]),
    }
    if evidence.partners is not None:
        telling["no_follow_up"] = _unlike(pool, pool.around[PREVIOUS - 1]) * (pool.kind == PROMPT)
    return found | {name: values * pool.is_message for name, values in telling.items()}


@signal
def kind(evidence: Evidence) -> Features:
    """Puts the kinds of row on one scale where they compete. A fact, for one, has no neighbours to gain by."""
    return {"constant": np.ones(len(evidence.pool), np.float32)}


def _unlike(pool: CandidatePool, others: Ints) -> Floats:
    unlike: Floats = 1 - np.vecdot(pool.vectors, pool.vectors.take(others, axis=0)) * (others != NO_ROW)
    return unlike


def _relative(values: Floats) -> Floats:
    return values / (values.max(initial=0) or 1)
