"""Judges which statements answer a question, and which of those still hold."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from operator import attrgetter, itemgetter
from typing import NamedTuple

import numpy as np

from memvouch.embedding import Encoding
from memvouch.index import vectors
from memvouch.index.arrays import Array
from memvouch.search.ranking.query import ParsedQuery
from memvouch.search.ranking.stated import LINKED, Gathered, Stated
from memvouch.search.ranking.subject import subject_of
from memvouch.text.analyzer import Analyzer
from memvouch.types.time import to_micros
from memvouch.understanding.comparing import SHARED, Comparison
from memvouch.understanding.cues import CHANGING
from memvouch.understanding.models import fitted
from memvouch.understanding.network import VECTOR_SIZE
from memvouch.understanding.reading import FIGURE, FULL, MESSAGE, RARE, Reader, as_own
from memvouch.understanding.sentences import Sentence
from memvouch.understanding.topics import ASKS_NOW

_PRESENT = re.compile(r"(?i)\b(?:do|does|am|are|is) (?:i|we|my|our)\b")
_LONGEST_QUESTION = 400  # Characters.
_MOST_TERMS = 5  # A question with more is after a detail, which the ranking finds better.
_LEAST_ANSWER, _MOST_ANSWERS = 0.03, 8  # Only such statements are checked for a later one.
_LEAST_HOLDING, _ANSWERING = 0.15, 0.5
_UPDATED = 0.3  # From this chance on, a later statement goes before the answer that it may update.
_LEAST_REPLACING = 0.02  # A pair that is less likely cannot reach any of those.
# A question on the very matter multiplies the odds of a change. A message may tell of one obliquely, and a fact seldom.
_ODDS_IF_FACT, _ODDS_IF_MESSAGE = 2, 6
_SURE = 0.5  # A wrong label misleads more than a wrong order, so it takes this chance, with the question and without.
_ANOTHERS = 0.1  # What is left of the chance that a statement answers, if the wrong person says it.
_PRECEDENCE = 0.9  # What an answer loses to a sure one that came before it, and that it does not replace.
_TAKEN_UP = 0.5  # The chance that a message updates an answer, if it takes up a reply on the question's matter.


class Successor(NamedTuple):
    seq: int
    is_sure: bool  # Whether it is likely enough for a label. Otherwise it only goes first.


class Verdicts(NamedTuple):
    """What was judged, by the seqs of the entries."""

    past: bool  # Whether the question is about the past.
    by_name: bool  # Whether it only looks up a name or a number, whose holder is wanted even if it is outdated.
    holding: Mapping[int, float] = {}  # The chance that an entry has the answer, where that should count in its rank.
    updates: Mapping[int, Successor] = {}  # Of the answers that are probably out of date.
    answering: Set[int] = frozenset()  # The entries that probably have an answer, old or new.
    compared: Set[int] = frozenset()  # All that those were compared with.
    linked: Set[int] = frozenset()  # The entries whose links were sought on the way.
    links: Sequence[tuple[int, int, float]] = ()  # As `Stated.links` gives them.


class _Said(NamedTuple):
    """A statement that was judged for the question. Its first two fields place it in time."""

    time: int
    seq: int
    answers: float  # The chance that it gives a value, old or new, of what is asked about.
    asked: float  # How much of the question's words it has.
    voice: int
    marks: int


class _Update(NamedTuple):
    old: _Said
    new: _Said
    chance: float
    is_sure: bool


def judge(parsed: ParsedQuery, stated: Stated, leading: list[int], default_model: bool) -> Verdicts:
    """Judges the statements of the leading hits, and others that are close to those or to the question."""
    if parsed.wants_summary or parsed.wants_order or stated.is_empty:
        return Verdicts(past=False, by_name=False)
    query = parsed.query
    question = read_question(fitted().reader, query.text, query.encoding if default_model else None, parsed.analyzer)
    if stated.names_speaker:
        question = as_own(question)
    past, by_name = _asks_past(parsed, question), _looks_up_a_name(parsed, question)
    if by_name or (past and not parsed.wants_former):
        return Verdicts(past, by_name)  # It asks for no value, so judging would only cost time.
    sources = stated.sources(leading)
    gathered = stated.gather(question, sources)
    if len(gathered.readings) == 1:
        return Verdicts(past, by_name, linked={*leading, *sources})
    said, updates, links = _judged(gathered, to_micros(query.now))

    best, is_value = max(said, key=attrgetter("answers")), _asks_for_a_value(parsed)
    if not is_value:
        updates = [update for update in updates if update.is_sure]
    elif best.answers >= _UPDATED and (found := stated.taking_up(best.time, best.voice, leading)):
        new = _Said(*found, 0, 0, best.voice, MESSAGE)
        olds = (each for each in said if each.answers >= _UPDATED and each[:2] < found and each.voice == best.voice)
        updates += [_Update(old, new, _TAKEN_UP, is_sure=False) for old in olds]
    replaced: dict[_Said, float] = defaultdict(float)
    for update in updates:
        replaced[update.old] = max(replaced[update.old], update.chance)
    # Of several successors, a sure one is preferred, and then one that still holds.
    likely = [update for update in updates if update.chance >= _UPDATED]
    likely.sort(key=lambda update: (update.is_sure, update.chance - replaced[update.new]))

    if not (parsed.is_question or parsed.other_language):
        # "green tea" is after the one memory that has both words, unless some other tells of a change.
        asked = [each.asked for each in said]
        by_name = asked.count(max(asked)) == 1 and not (gathered.readings["cues"][1:] & CHANGING).any()
    return Verdicts(
        past,
        by_name,
        _holding(said, updates, replaced, past) if is_value and not stated.names_another else {},
        {update.old.seq: Successor(update.new.seq, update.is_sure) for update in likely},
        {each.seq for each in said if each.answers >= _ANSWERING},
        {each.seq for each in said},
        {*leading, *sources},
        sorted(links, key=itemgetter(2)),
    )


def _judged(gathered: Gathered, now: int) -> tuple[list[_Said], list[_Update], list[tuple[int, int, float]]]:
    """Returns the statements, the possible updates of answers among them, and their links whatever the question."""
    readings, times, rivals, spoken = gathered
    models, comparison, seqs = fitted(), Comparison(readings), readings["seq"]
    of_answers, has_come = comparison.of_answers(), times <= now  # What is dated ahead counts for nothing yet.
    answers = models.answers(of_answers) * has_come
    if (foreign := comparison.foreign) is not None:
        answers *= ~(foreign | foreign[0])
    if spoken.any():
        answers = np.where(spoken | comparison.shared(), answers, answers * _ANOTHERS)
    columns = (times, seqs, answers, of_answers[:, SHARED], readings["voice"], readings["marks"])
    said = list(map(_Said, *(column.tolist() for column in columns)))

    # Every probable answer is checked. In a long series, one that was left out would seem to hold.
    likely = (-answers).argsort(kind="stable")[: max(_MOST_ANSWERS, np.count_nonzero(answers >= _ANSWERING))]
    likely = likely.compress(answers[likely] >= _LEAST_ANSWER)
    places, later = ((times + (seqs > seqs[likely, None]) > times[likely, None]) & has_come).nonzero()
    count = len(later)
    earlier, later = np.concatenate([[likely[places], later], rivals], axis=1)
    if not len(later):
        return said[1:], [], []
    chances = comparison.replacing(models.replaces, earlier, later)
    kept = (chances >= _LEAST_REPLACING).nonzero()[0]
    judged = (earlier[kept], later[kept], chances[kept], kept < count)
    updates, links = [], []
    for old, new, chance, is_answer in zip(*(column.tolist() for column in judged), strict=True):
        if is_answer:
            updates.append(_update(said[old], said[new], chance))
        if chance >= LINKED:
            links.append((said[old].seq, said[new].seq, chance))
    return said[1:], updates, links


def _update(old: _Said, new: _Said, replacing: float) -> _Update:
    """Weighs the chance that a statement replaces another by how well the two answer the question.

    "My rent is now 925" updates "Rent is 875 and council tax 142" for a question about rent, but not for one about tax.
    """
    odds = replacing / (1.001 - replacing) * (_ODDS_IF_MESSAGE if new.marks & MESSAGE else _ODDS_IF_FACT)
    odds *= old.answers * math.sqrt(new.answers)
    chance = odds / (1 + odds)
    return _Update(old, new, chance, is_sure=min(chance, replacing) >= _SURE)


def _holding(
    said: list[_Said], updates: list[_Update], replaced: Mapping[_Said, float], past: bool
) -> dict[int, float]:
    """Returns the chance that each entry has the answer: the present one, or if the question is `past` a former one."""
    answering = [each for each in said if each.answers >= _LEAST_HOLDING]
    most_asked = max((each.asked for each in said if each.answers >= _LEAST_ANSWER), default=0)
    chances = [(update.new, update.chance) for update in updates]
    for each in answering:
        before = [other for other in answering if other[:2] < each[:2]]
        # "My dog is Rex" may not pass the earlier "My cat is Tiko", which has more of "What is my cat called?". And a
        # doubtful answer passes none that has more of the question, whichever came first.
        asked = most_asked if each.answers < _ANSWERING else max((other.asked for other in before), default=0)
        # What comes after a good answer and does not replace it is a repetition, or only looks like an answer.
        rival = 1 if asked > each.asked else max((other.answers for other in before), default=0)
        chances.append((each, each.answers * (1 - _PRECEDENCE * rival * min(rival / each.answers, 1))))
    holds = ((chance * (replaced[each] if past else 1 - replaced[each]), each.seq) for each, chance in chances)
    return {seq: chance for chance, seq in sorted(holds) if chance >= _LEAST_HOLDING}  # An entry keeps its best.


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
    return is_short and not (wants_a_list(parsed) or parsed.wants_advice)


def wants_a_list(parsed: ParsedQuery) -> bool:
    """Whether the answer rests on several facts. "How many hens do I keep?" has one, unlike "How many did I buy?"."""
    return parsed.wants_several and (parsed.wants_past or not _PRESENT.search(parsed.query.text))


def _looks_up_a_name(parsed: ParsedQuery, question: Array) -> bool:
    classes = [code & 3 for code in question["words"][0].tolist() if code]
    return not (parsed.is_question or parsed.other_language) and (
        FIGURE in classes or all(each == RARE for each in classes)
    )
