"""Judges which statements answer a question, and which of those still hold."""

from typing import NamedTuple

import numpy as np

from memvouch.embedding import Encoding
from memvouch.index import vectors
from memvouch.index.arrays import Array, Floats, Mask
from memvouch.search.ranking.query import ParsedQuery
from memvouch.search.ranking.stated import Gathered, Stated
from memvouch.search.ranking.subject import subject_of
from memvouch.text.analyzer import Analyzer
from memvouch.types.time import to_micros
from memvouch.understanding.comparing import Comparison
from memvouch.understanding.cues import CHANGING
from memvouch.understanding.models import fitted
from memvouch.understanding.network import VECTOR_SIZE
from memvouch.understanding.reading import ADDITIVE, FIGURE, FULL, RARE, Reader, as_own
from memvouch.understanding.sentences import Sentence
from memvouch.understanding.topics import ASKS_NOW

_LONGEST_QUESTION = 400  # Characters.
_MOST_TERMS = 5  # A question with more is after a detail, which the ranking finds better.
_LEAST_ANSWER, _MOST_ANSWERS = 0.03, 8  # Only such statements are checked for a later one.
_LEAST_HOLDING, _UPDATED, _ANSWERING = 0.15, 0.3, 0.5
_ANOTHERS = 0.1  # What is left of the chance that a statement answers, if the wrong person says it.
_PRECEDENCE = 0.9  # What an answer loses to a sure one that came before it, and that it does not replace.
_TAKEN_UP = 0.65  # The chance that a message updates a sure answer, if it takes up a reply on the question's matter.


class Verdicts(NamedTuple):
    """What was judged, by the seqs of the entries."""

    past: bool  # Whether the question is about the past.
    by_name: bool  # Whether it only looks up a name or a number, whose holder is wanted even if it is outdated.
    holding: dict[int, float]  # The chance that an entry has the answer, where that should count in its rank.
    successors: dict[int, int]
    answering: set[int]  # The entries that probably have an answer, old or new.
    compared: set[int]  # All that those were compared with.


def judge(parsed: ParsedQuery, stated: Stated, leading: list[int], default_model: bool) -> Verdicts:
    """Judges the statements of the leading hits, and others that are close to the question."""
    query = parsed.query
    question = read_question(fitted().reader, query.text, query.encoding if default_model else None, parsed.analyzer)
    if stated.names_speaker:
        question = as_own(question)
    past, by_name = _asks_past(parsed, question), _looks_up_a_name(parsed, question)
    if by_name or parsed.wants_summary or parsed.wants_order or (past and not parsed.wants_former):
        return Verdicts(past, by_name, {}, {}, set(), set())  # It asks for no value, so judging would only cost time.
    gathered = stated.gather(question, leading)
    seqs, times = gathered.readings["seq"][1:], gathered.times
    if not len(seqs):
        return Verdicts(past, by_name, {}, {}, set(), set())
    precedes = np.where(times[:, None] == times, seqs[:, None] < seqs, times[:, None] < times)
    has_come = times <= to_micros(query.now)  # What is dated ahead neither answers nor updates an answer yet.
    answers, updates = _chances(gathered, precedes & has_come & (gathered.readings["marks"][1:] & ADDITIVE == 0))
    answers *= has_come
    replaced = updates.max(axis=1)

    asked = np.isin(gathered.readings["words"][1:], [code for code in question["words"][0] if code]).sum(axis=1)
    # "green tea" is after the one memory that has both words, unless some other tells of a change.
    changes = gathered.readings["cues"][1:] & CHANGING
    by_name = bool(
        not (parsed.is_question or parsed.other_language or changes.any()) and (asked == asked.max()).sum() == 1
    )

    holding = {}
    if _asks_for_a_value(parsed) and not stated.names_another:
        # What comes after a good answer and does not replace it is a repetition, or only looks like an answer.
        rival = (precedes * answers[:, None]).max(axis=0)
        rival *= (rival / answers.clip(1e-6)).clip(max=1)
        # Nor may "My dog is Rex" pass the earlier "My cat is Tiko", which has more of "What is my cat called?".
        rival[(precedes & (asked[:, None] > asked) & (answers >= _LEAST_HOLDING)[:, None]).any(axis=0)] = 1
        # A doubtful answer passes none that has more of the question, whichever came first.
        rival[(answers < _ANSWERING) & (asked < asked[answers >= _LEAST_ANSWER].max(initial=0))] = 1
        holds = np.maximum(answers * (1 - _PRECEDENCE * rival), updates.max(axis=0)) * (
            replaced if past else 1 - replaced
        )
        ascending = sorted(zip(holds.tolist(), seqs.tolist(), strict=True))  # So that an entry keeps its best.
        holding = {seq: chance for chance, seq in ascending if chance >= _LEAST_HOLDING}

    outdated = (replaced >= _UPDATED).nonzero()[0]
    # Of several successors, one that still holds is preferred.
    best = ((updates[outdated] >= _UPDATED) * (updates[outdated] + 1 - replaced)).argmax(axis=1)
    successors = dict(zip(seqs[outdated].tolist(), seqs[best].tolist(), strict=True))
    return Verdicts(past, by_name, holding, successors, set(seqs[answers >= _ANSWERING].tolist()), set(seqs.tolist()))


def _chances(gathered: Gathered, precedes: Mask) -> tuple[Floats, Floats]:
    """Returns the chance that each statement answers, and in `[a, b]` the chance that `b` updates the answer in `a`."""
    models, comparison = fitted(), Comparison(gathered.readings)
    features = comparison.of_answers()
    answers = models.answers(features) * ~(comparison.foreign[0] | comparison.foreign[1:])
    if gathered.spoken.any():
        answers = np.where(gathered.spoken | comparison.shared[1:], answers, answers * _ANOTHERS)

    # Every probable answer is checked. In a long series, one that was left out would seem to hold.
    likely = (-answers).argsort(kind="stable")[: max(_MOST_ANSWERS, int((answers >= _ANSWERING).sum()))]
    likely = likely[answers[likely] >= _LEAST_ANSWER]
    updates = np.zeros(precedes.shape, np.float32)
    places, new = precedes[likely].nonzero()
    if len(new):
        old, voices = likely[places], gathered.readings["voice"][1:]
        chances = comparison.updating(models.updates, old + 1, new + 1, features, answers)  # The question is first.
        taken_up = gathered.takes_up[new] & (voices[old] == voices[new])
        updates[old, new] = np.maximum(chances, np.sqrt(answers[old]) * _TAKEN_UP * taken_up)
    return answers, updates


def read_question(reader: Reader, text: str, encoding: Encoding | None, analyzer: Analyzer) -> Array:
    """Returns a query's reading. The encoding is the default model's, of the query's subject."""
    text = subject_of(text)
    sentence = Sentence((0, 0), text[:_LONGEST_QUESTION], None, None)
    if encoding is not None and len(encoding.vector) == VECTOR_SIZE:
        bits = np.packbits(vectors.word_vectors(text, encoding)[1] > 0, axis=1)
        sentence = sentence._replace(vector=encoding.vector, word_bits=bits)
    return reader.read(sentence, analyzer)


def _asks_past(parsed: ParsedQuery, question: Array) -> bool:
    """The words decide, unless the network is sure that they mislead, as in "What is my first name?"."""
    return parsed.wants_past and bool(question["kinds"][0, ASKS_NOW] < 0.9 * FULL)


def _asks_for_a_value(parsed: ParsedQuery) -> bool:
    """Whether it is like "Where do I work?" or "Where did I work before?", and not after a detail or a list."""
    is_short = parsed.is_question and parsed.framing.count(False) <= _MOST_TERMS
    return is_short and not (parsed.wants_several or parsed.wants_advice)


def _looks_up_a_name(parsed: ParsedQuery, question: Array) -> bool:
    classes = [code & 3 for code in question["words"][0].tolist() if code]
    return not (parsed.is_question or parsed.other_language) and (
        FIGURE in classes or all(each == RARE for each in classes)
    )
