"""Finds the constraints that bear on a request: an allergy for "Suggest a restaurant", and no flying for a trip.

The network says which kinds of constraint a request calls for, and how likely each sentence is to state one. The
product of the two, and a little for closeness in meaning, orders them. A constraint costs less to show than to miss, so
this asks for less confidence than a profile's entry does, and a child's allergy counts as well as the speaker's.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from memvouch.embedding.files import DEFAULT_REPOSITORY
from memvouch.index import columns, vectors
from memvouch.index.arrays import Array, Floats, Ints, Mask
from memvouch.search.profile.entries import Said, is_about
from memvouch.search.profile.own_rows import OwnRows, akin, chance_of, spans_of
from memvouch.search.ranking.subject import subject_of
from memvouch.search.recall import Search
from memvouch.understanding import network
from memvouch.understanding.models import fitted
from memvouch.understanding.reading import FULL
from memvouch.understanding.sentences import Sentence
from memvouch.understanding.topics import CHANGE, CONSTRAINTS, FACT, INSTRUCTION, TOPIC_NAMES, TOPICS

_MOST, _LEAST_WANTED, _LEAST_BEARING = 5, 0.25, 0.1
_LONGEST_REQUEST = 400  # Characters.
_CLOSENESS = 0.3
_CHATTY = 30  # Terms. The sentences of a longer message count for less, as few of them are about the speaker.
_CONSTRAINTS = [TOPIC_NAMES.index(name) for name in CONSTRAINTS]
# The network confuses the topics within each group, so a request that calls for one gets a share of the others.
_AKIN = 0.4
_ARE_AKIN = akin(
    "diet allergy food_dislike alcohol",
    "diet condition pregnancy",
    "condition medication pregnancy",
    "condition injury mobility",
    "condition senses phobia",
    "no_driving no_flying travel_need",
)
_OF_PROJECTS = np.array([(t.joint and t.lasting) or t.name in ("library", "setting") for t in TOPICS.values()])
_LIMIT = TOPIC_NAMES.index("tech_limit")
# A project's rules bear on any work on it. A task needs less sign of being such work than a question does.
_TASK_IS_WORK, _QUESTION_IS_WORK, _OF_WORK = 0.05, 0.5, 0.6


def constraints_for(search: Search, spaces: Sequence[OwnRows]) -> list[Said]:
    """Returns the few constraints that bear most on the query, in that order."""
    wanted = _wanted(search)
    found = sorted((each for space in spaces for each in _bearing(space, wanted)), key=lambda each: -each[0])
    return [said for _, said in found[:_MOST]]


def _wanted(search: Search) -> Floats:
    """Returns, for each topic, the chance that a constraint on it bears on the query."""
    text, encoding = subject_of(search.query.text), search.query.encoding
    sentence = Sentence((0, 0), text[:_LONGEST_REQUEST], None, None)
    if encoding is not None and search.view.head.model == DEFAULT_REPOSITORY:
        bits = np.packbits(vectors.word_vectors(text, encoding)[1] > 0, axis=1)
        sentence = sentence._replace(vector=encoding.vector, word_bits=bits)
    outputs, wanted = fitted().reader.network.outputs([sentence])[0], np.zeros(len(TOPICS), np.float32)
    wanted[_CONSTRAINTS] = 0.5 + 0.5 * np.tanh(outputs[network.WANTS] / 2)
    topics = np.exp(outputs[network.TOPIC] - outputs[network.TOPIC].max())
    work = wanted[_LIMIT] + topics[_OF_PROJECTS].sum() / topics.sum()
    wanted[_LIMIT] = _OF_WORK * (work >= (_QUESTION_IS_WORK if "?" in text else _TASK_IS_WORK))
    wanted[wanted < _LEAST_WANTED] = 0
    with_kin: Floats = np.maximum(wanted, _AKIN * (_ARE_AKIN * wanted).max(axis=1))
    return with_kin


def _bearing(space: OwnRows, wanted: Floats) -> Iterator[tuple[float, Said]]:
    def may_bear(readings: Array, rows: Ints) -> Mask:
        topics, is_wanted = readings["topics"], wanted >= _LEAST_BEARING
        bears: Mask = is_wanted[topics[:, 0]] | is_wanted[topics[:, 1]] | space.has(columns.FIRM, rows)
        return bears

    rows, readings = space.readings(may_bear)
    topics, chances = readings["topics"], readings["topic_chances"] / FULL
    # "We never commit to main" limits a project as much as "It must work offline" does.
    is_rule = space.has(columns.FIRM, rows)[:, None] & _OF_PROJECTS[topics]
    shares = chances * np.where(is_rule, wanted[_LIMIT], wanted[topics])
    is_near = np.where(space.has(columns.LABELLED, rows), 1, 1 - readings["subjects"][:, -1] / FULL)
    bearing = shares.sum(axis=1) * chance_of(readings, FACT, CHANGE, INSTRUCTION) * is_near
    bearing *= (_CHATTY / space.index.table[columns.LENGTH][rows].clip(_CHATTY)) ** 2
    kept = (bearing >= _LEAST_BEARING).nonzero()[0]
    bearing[kept] += _CLOSENESS * space.closeness(rows[kept])
    best = kept[bearing[kept].argsort(kind="stable")[::-1][: 2 * _MOST]]
    search, records = space.search, space.records(rows[best].tolist())
    for place, span in zip(best.tolist(), spans_of(readings[best]), strict=True):
        record = records.get(int(rows[place]))
        if record and is_about(search.query.asker, record.body) and not search.replacements.outdated_by(record):
            yield float(bearing[place]), Said(TOPIC_NAMES[topics[place, shares[place].argmax()]], record, span)
