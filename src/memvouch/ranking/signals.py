"""The signals that need nothing but the index. None of them knows any particular person, topic or data set."""

import numpy as np

from memvouch.index import columns
from memvouch.index.columns import NO_ROW
from memvouch.ranking.evidence import Evidence, Features, relative
from memvouch.ranking.pool import NEXT, PREVIOUS, SECOND_NEXT, SECOND_PREVIOUS
from memvouch.ranking.survey import OWN, SPEAKER_FIRST, SPEAKER_LATER, SUBJECT_FIRST, SUBJECT_LATER

# How much of a word carries over from each neighbour. A reply leans on what came before it.
_CARRY = np.array([[0.8], [0.5], [0.6], [0.4]], np.float32)

_FULL_LENGTH = 30


def words(evidence: Evidence) -> Features:
    """BM25, against the best match and against a text that has each word once."""
    return {"relative": evidence.words, "absolute": evidence.bm25}


def identifier(evidence: Evidence) -> Features:
    first = evidence.survey.words
    return {"exact": relative(evidence.survey.rarity[first:] @ (evidence.pool.counts[first:] > 0))}


def meaning(evidence: Evidence) -> Features:
    return {"cosine": evidence.meaning}


def neighbours(evidence: Evidence) -> Features:
    """A message is about what the messages around it are about, above all a question that it answers."""
    worth = evidence.worth
    window = evidence.importance @ np.maximum(worth, (evidence.around(worth) * _CARRY).max(axis=1))
    near_words, near_meaning, asks = evidence.around(
        np.array([evidence.words, evidence.meaning, evidence.pool.has(columns.ASKS)], np.float32)
    )
    return {
        "missing_words": np.maximum(window - evidence.bm25, 0) / (window.max() or 1),
        "question_words": near_words[PREVIOUS] * asks[PREVIOUS],
        "question_meaning": near_meaning[PREVIOUS] * asks[PREVIOUS],
        "previous_words": near_words[PREVIOUS],
        "next_words": near_words[NEXT],
        "nearby_words": np.maximum(near_words[SECOND_PREVIOUS], near_words[SECOND_NEXT]),
        "previous_meaning": near_meaning[PREVIOUS],
        "next_meaning": near_meaning[NEXT],
        "earlier_meaning": near_meaning[SECOND_PREVIOUS],
    }


def speaker(evidence: Evidence) -> Features:
    """Who said a message, or whom a fact is about, against the people in the query."""
    pool = evidence.pool
    own = pool.people & OWN != 0
    own_fact = own & ~pool.is_message & (not evidence.reading.wants_reply)
    about_self = own_fact & pool.has(columns.FIRST_PERSON)
    named = pool.people * ~about_self
    return {
        "named_first": named & (SPEAKER_FIRST | SUBJECT_FIRST) != 0,
        "named_later": named & (SPEAKER_LATER | SUBJECT_LATER) != 0,
        "own_fact": own_fact,
        "about_self": about_self,
        "other_side": ~own & pool.is_message & evidence.reading.wants_reply,
    }


def dates(evidence: Evidence) -> Features:
    within, near, mentioned = evidence.pool.dated
    return {"within": within, "near": near, "mentioned": mentioned}


def answer_type(evidence: Evidence) -> Features:
    """Whether a text holds the sort of thing that is asked for."""
    pool, reading = evidence.pool, evidence.reading
    return {
        "time": pool.has(columns.DATED * reading.wants_time),
        "name": pool.has(columns.NAMES * reading.wants_name),
        "number": pool.has(columns.NUMBERS * reading.wants_number),
        "event": pool.has(columns.EVENT * reading.wants_event) & pool.is_message,
    }


def priors(evidence: Evidence) -> Features:
    """Whatever is asked, some messages tell something and others keep the conversation going."""
    pool = evidence.pool
    message = pool.is_message
    telling = {
        "length": np.log1p(np.minimum(pool.table[columns.LENGTH], _FULL_LENGTH)) / np.log1p(_FULL_LENGTH),
        "states": ~pool.has(columns.ENDS_ASKING),
        "opens_thread": pool.opens,
        "first_person": pool.has(columns.FIRST_PERSON),
        "names": pool.has(columns.NAMES),
        "numbers": pool.has(columns.NUMBERS),
        "dated": pool.has(columns.DATED),
        "new_topic": 1
        - np.vecdot(pool.vectors, pool.vectors[pool.around[PREVIOUS]]) * (pool.around[PREVIOUS] != NO_ROW),
    }
    return {name: values * message for name, values in telling.items()}


def kind(evidence: Evidence) -> Features:
    """Makes up for the neighbours and priors that a fact cannot have, where facts and messages compete."""
    return {"fact": ~evidence.pool.is_message}


_SIGNALS = (words, identifier, meaning, neighbours, speaker, dates, answer_type, priors, kind)


def features(evidence: Evidence) -> Features:
    return {f"{signal.__name__}.{name}": values for signal in _SIGNALS for name, values in signal(evidence).items()}
