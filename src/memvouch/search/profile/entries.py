"""Finds a profile's entries. It would sooner lack one than hold a wrong one, since recall still finds the rest.

1. A keyed fact is an entry, and so is an extracted one that has a topic. Such a fact stands for its sources.
2. So is each standing instruction that has not been taken back.
3. Of their other sentences, it takes those that probably state a lasting fact about the speaker or their project.
   What a later sentence replaced gives way to that sentence. Where a topic has one value, only the latest is left,
   and not even that if a change followed which may well be on the topic.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from memvouch.index import columns
from memvouch.index.arrays import Array, Floats, Ints, Mask, distinct
from memvouch.memories.versions import Version
from memvouch.search.profile.instructions import Instruction
from memvouch.search.profile.own_rows import OwnRows, akin, chance_of, is_firsthand, spans_of
from memvouch.text.context_blocks import own_words
from memvouch.text.sentences import Span, sentence_spans
from memvouch.text.standing import typed_sentences
from memvouch.types.adapter_fields import ADDRESS, FILE_KEY, TOPIC
from memvouch.types.bodies import MemoryBody
from memvouch.types.ids import bare
from memvouch.types.time import to_micros
from memvouch.understanding.reading import ADDITIVE, FULL, RARE, UNCOMMON
from memvouch.understanding.topics import CHANGE, FACT, TOPIC_NAMES, TOPICS

_NEWEST_FACTS, _LONGEST_FACT = 200, 400  # Of each space; in characters.
_NEWEST_STATEMENTS = 30  # On each topic.
_SHOWN, _READ = 5, 12  # The most entries on a topic with several values. More are read, as some will not do.
_LEAST_TOPIC, _LIKELY, _IF_ASKING = 0.3, 0.5, 0.85
_CLEAR_CHANGE, _DOUBTING, _SURE_LINK = 0.6, 0.2, 0.8
_CHATTY, _PER_TERM = 20, 0.01  # Each term of a message beyond so many calls for so much more confidence, up to 0.85.
_LASTING = np.array([topic.lasting for topic in TOPICS.values()])
# A sentence that opens with a name is about someone else, unless it introduces them: "My rabbit Mochi chews cables".
_RELATIONS = ("partner", "children", "family", "pet", "manager")
_OF_FAMILY = np.isin(TOPIC_NAMES, ("partner", "children", "family"))
_MAY_NAME = np.array([topic.joint or topic.name in _RELATIONS for topic in TOPICS.values()])
# The network divides its chance between these, and an entry is as good under one as under the other.
_ARE_AKIN = akin("home address housing", "employer job", "pet pet_care", "school studies", "children childcare")
_SPEAKER = re.compile(r"\b(?:i|im|ive|my|me|we|our|us)\b")
_NOT_STATED = re.compile(
    r"^(?:his|her|their) |^(?!i'?m? )\S*(?: \S+)?$"  # It is about another, or has under three words and no "I".
    r"|^(?:how|what|where|why|who)'?s? (?:do|does|can|should|is|are) "  # It asks, though without a question mark.
    r"|^(?:please )?(?:book|check|compare|create|draft|explain|find|get|give|list|make|order|plan|recommend|send|show"
    r"|suggest|summari[sz]e|tell|translate|write) (?:an?|the|some|me|us|my|our) "  # It is a request.
    r"|\b(?:trying to|(?:want|need)s? to|like to|how to|(?:can|could|would) you|help me|here's|question (?:about|on))\b"
)


class Said(NamedTuple):
    """An entry, with the place from which it is quoted."""

    topic: str
    record: Version
    span: Span
    successor: int | None = None  # The seq of the memory that has probably replaced it.

    @property
    def text(self) -> str:
        return own_words(self.record.body.text)[slice(*self.span)]


def facts_in(spaces: Sequence[OwnRows], instructions: Sequence[Instruction]) -> list[Said]:
    """Returns the entries other than these instructions, newest first. Those that no longer hold have a `successor`."""
    labelled = [said for space in spaces for said in _labelled(space)]
    covered = {id for said in labelled for id in (said.record.header.subject, *said.record.body.derived_from)}
    facts = {said.record.seq for said in labelled}
    stated = (said for space in spaces for said in _stated(space) if said.record.header.subject not in covered)
    others = (said for said in (*labelled, *stated) if not is_instruction(said, instructions))
    entries: list[Said] = []
    holding = defaultdict[object, list[Said]](list)
    for said in distinct_wordings(newest_first(others)):
        topic = TOPICS.get(said.topic)
        # Each space may be a project, with a database of its own.
        slot = holding[said.topic, said.record.header.space if topic and topic.joint else None]
        if said.successor:
            entries.append(said)
        elif said.record.seq in facts or len(slot) < _most(said.topic):
            entries.append(said)
            slot += [] if said.record.body.additive else [said]
        elif _most(said.topic) == 1:
            entries.append(said._replace(successor=slot[-1].record.seq))
    return entries


def is_instruction(said: Said, instructions: Iterable[Instruction]) -> bool:
    """Returns whether the sentence gives one of these instructions, or takes one back."""
    places = (place for each in instructions for place in ((each.record, each.span), each.ended_by) if place)
    return any(record.seq == said.record.seq and overlap(span, said.span) for record, span in places)


def _most(topic: str) -> int:
    return 1 if topic in TOPICS and TOPICS[topic].single else _SHOWN


def is_about(reader: str, body: MemoryBody) -> bool:
    """Returns False for a fact that is marked as someone else's: by `about`, or as "Ben is vegan" is by `ben.diet`."""
    if TOPIC in body.metadata:
        return True
    name, dot, _ = (body.key or "").partition(".")
    if dot and name not in ("user", bare(reader).casefold()) and body.derived_from:
        return not body.text.startswith(name.capitalize())
    return not body.about or reader in body.about


def overlap(first: Span, second: Span) -> bool:
    return first[0] < second[1] and second[0] < first[1]


def _labelled(space: OwnRows) -> Iterator[Said]:
    for record in space.records(space.flagged(columns.LABELLED, _NEWEST_FACTS).tolist()).values():
        body, text = record.body, own_words(record.body.text)
        topic = body.metadata.get(TOPIC) or body.key
        is_file = ADDRESS in body.metadata or (body.key or "").startswith(FILE_KEY)
        if topic and not is_file and len(text) <= _LONGEST_FACT and is_about(space.search.query.asker, body):
            yield Said(str(topic), record, (0, len(text)))


def _stated(space: OwnRows) -> Iterator[Said]:
    def is_lasting(readings: Array, rows: Ints) -> Mask:
        lasting: Mask = _LASTING[readings["topics"][:, 0]] & (readings["topic_chances"][:, 0] >= _LEAST_TOPIC * FULL)
        return lasting

    rows, readings = space.readings(is_lasting)
    topics = readings["topics"][:, 0]
    on_topic = (readings["topic_chances"] * _ARE_AKIN[topics[:, None], readings["topics"]]).sum(axis=1) / FULL
    subjects = readings["subjects"] / FULL
    # "My wife is called Hanna" is about the wife by its subject, but about the speaker by its topic.
    is_own = np.where(_OF_FAMILY[topics], 1 - subjects[:, -1], subjects[:, 0])
    confidence = chance_of(readings, FACT, CHANGE) * on_topic * is_own
    needed = (_LIKELY + _PER_TERM * (space.index.table[columns.LENGTH][rows] - _CHATTY)).clip(_LIKELY, _IF_ASKING)
    likely = ((confidence >= needed) & ((readings["name"] == 0) | _MAY_NAME[topics])).nonzero()[0]
    times = space.index.table[columns.AT][rows]
    likely = likely[times[likely] <= space.statements.now]
    likely = likely[times[likely].argsort(kind="stable")]
    read: list[int] = []
    for topic in set(topics[likely].tolist()):
        places = _without_repeats(readings, confidence, likely[topics[likely] == topic][-_NEWEST_STATEMENTS:])
        read += places[-_READ:]
    records = space.records(rows[read].tolist())
    found = {}
    for place, span in zip(read, spans_of(readings[read]), strict=True):
        if (record := records.get(row := int(rows[place]))) and _is_statement(record, span, confidence[place]):
            found[row, span] = Said(TOPIC_NAMES[topics[place]], record, span)
    last_changes = _last_changes(space)
    for said in _with_changes(space, found):
        body = said.record.body
        is_ended = space.search.replacements.outdated_by(said.record)
        if not is_firsthand(body) or not is_about(space.search.query.asker, body) or is_ended:
            continue
        changed_at, change = last_changes.get(said.topic, (None, None))
        if not said.successor and _most(said.topic) == 1 and changed_at and to_micros(body.at) < changed_at:
            said = said._replace(successor=change)
        yield said._replace(span=_without_questions(said))


def _without_questions(said: Said) -> Span:
    """Cuts "What must I do?" from the end of "We moved to Cork. What must I do?"."""
    start, _ = said.span
    ends = [end for _, end in sentence_spans(said.text) if said.text[end - 1] != "?"]
    return (start, start + ends[-1]) if ends else said.span


def _without_repeats(readings: Array, confidence: Floats, places: Ints) -> list[int]:
    """Takes places in order of time, and drops those that only mention a value which was stated more clearly before.

    "The Redis worker is stuck" should not take the place of "Our queue is Redis". Where a topic has several values,
    one with a word of its own is another value: "I'm allergic to shellfish" after "I'm allergic to peanuts".
    """
    kept = [int(places[0])]
    for place in places[1:].tolist():
        stated = kept[-1]
        names = {word for word in readings["words"][place].tolist() if word & 3 in (UNCOMMON, RARE)}
        is_weaker = confidence[place] < confidence[stated] and readings["kinds"][place].argmax() != CHANGE
        known = names.intersection(readings["words"][stated][readings["ended"][stated] :].tolist())
        if not (is_weaker and known and (known == names or _most(TOPIC_NAMES[readings["topics"][place, 0]]) == 1)):
            kept.append(place)
    return kept


def _is_statement(record: Version, span: Span, confidence: float) -> bool:
    """The network finds the topic of a request as readily as that of a fact, so the wording is checked as well."""
    text = own_words(record.body.text)
    sentences = [each for within, each in typed_sentences(text) if overlap(within, span) and text[within[1] - 1] != ":"]
    telling = [each for each in sentences if each and not each.endswith("?") and not _NOT_STATED.search(each)]
    if confidence >= _IF_ASKING:
        return bool(telling) or any(_SPEAKER.search(each) and not _NOT_STATED.search(each) for each in sentences)
    return any(record.body.thread is None or _SPEAKER.search(each) for each in telling)


def _with_changes(space: OwnRows, found: dict[tuple[int, Span], Said]) -> Iterator[Said]:
    """Yields the sentences, and those that replaced them. These take the topic of the old, however oblique they are."""
    pending, seen, seqs = found, set(found), space.index.table[columns.SEQ]
    while pending:
        links = space.statements.replacing(distinct(np.array([row for row, _ in pending], np.int64)), space.shown)
        new_rows = np.zeros(len(space.index), np.bool_)
        new_rows[[link.new for link in links]] = True
        topics = {(each.row, each.span): each.topic.name for each in space.statements.on(TOPICS, new_rows)}
        records = space.records((new_rows & space.own).nonzero()[0].tolist())
        following = {}
        for link in links:
            old, new = pending.get((link.old, link.old_span)), (link.new, link.new_span)
            if old and (link.chance >= _SURE_LINK or topics.get(new) == old.topic):
                yield pending.pop((link.old, link.old_span))._replace(successor=int(seqs[link.new]))
                if link.new in records and new not in seen and _is_statement(records[link.new], link.new_span, 1):
                    following[new] = Said(old.topic, records[link.new], link.new_span)
                    seen.add(new)
        yield from pending.values()
        pending = following


def _last_changes(space: OwnRows) -> dict[str, tuple[int, int]]:
    """Returns, by topic, the time and the seq of the speaker's last change that may well be on it.

    "First day at Birch done!" is too oblique to be an entry, but the employer from before it should not be one either.
    """
    table = space.index.table

    def is_change(readings: Array, rows: Ints) -> Mask:
        is_own = np.minimum(readings["kinds"][:, CHANGE], readings["subjects"][:, 0]) >= _CLEAR_CHANGE * FULL
        is_news = (readings["aside"] < _LIKELY * FULL) & (readings["marks"] & ADDITIVE == 0)
        has_happened = table[columns.AT][rows] <= space.statements.now
        changes: Mask = is_own & is_news & has_happened & (table[columns.LENGTH][rows] <= 2 * _CHATTY)
        return changes

    rows, readings = space.readings(is_change)
    changes, ranks = (readings["topic_chances"] >= _DOUBTING * FULL).nonzero()
    times, seqs = (table[column][rows[changes]].tolist() for column in (columns.AT, columns.SEQ))
    in_order = sorted(zip(times, seqs, readings["topics"][changes, ranks].tolist(), strict=True))
    return {TOPIC_NAMES[topic]: (time, seq) for time, seq, topic in in_order}


def newest_first(entries: Iterable[Said]) -> list[Said]:
    return sorted(entries, key=lambda said: (said.record.body.at, said.record.seq), reverse=True)


def distinct_wordings(entries: Iterable[Said]) -> list[Said]:
    """Keeps the first of those that have the same words."""
    by_words: dict[object, Said] = {}
    for said in entries:
        by_words.setdefault((said.topic, said.text.casefold(), said.successor is None), said)
    return list(by_words.values())
