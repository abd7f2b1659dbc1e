"""Finds a person's standing instructions, and which of them a later message took back.

A sentence is one if its wording is (`text.standing`), or if the network reads it as one. The network mistakes many a
single request for an instruction, so it must be sure, unless a word such as "always" says that the request is to last.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np

from memvouch.index import columns
from memvouch.index.arrays import Array, Ints, Mask, distinct
from memvouch.memories.versions import Version
from memvouch.search.profile.own_rows import OwnRows, chance_of, is_firsthand, spans_of
from memvouch.text import standing
from memvouch.text.context_blocks import own_words
from memvouch.text.sentences import Span
from memvouch.text.withdrawals import Order, withdrawals
from memvouch.understanding.reading import FULL
from memvouch.understanding.topics import INSTRUCTION, TOPIC_NAMES

_NEWEST = 100  # Of each space. Only recall finds older ones.
_SURE, _IF_FIRM = 0.8, 0.3  # The chance that a sentence is an instruction.
_SHORT = 25  # Terms. A longer message is about something else, whatever the network makes of one of its sentences.
_OF_ANSWERS = [TOPIC_NAMES.index(name) for name in ("answer_style", "units", "code_style")]


class Instruction(NamedTuple):
    """One sentence of a memory, which tells an assistant how to act from now on."""

    record: Version
    span: Span
    condition: str  # Such as "when i ask about schedules". It is empty if there is none.
    closeness: float  # The cosine of its memory and the query.
    ended_by: tuple[Version, Span] | None = None  # The sentence that took it back.


def instructions_in(spaces: Sequence[OwnRows]) -> list[Instruction]:
    """Returns the instructions, newest first, with those that were taken back."""
    found = sorted((each for space in spaces for each in _given(space)), key=_said_at, reverse=True)
    if not found:
        return []
    orders = [Order(own_words(each.record.body.text)[slice(*each.span)]) for each in found]
    later = [(each.record, each.span, order) for each, order in zip(found, orders, strict=True)]
    later += (each for space in spaces for each in _withdrawals(space))
    later.sort(key=_said_at, reverse=True)
    for place, (instruction, order) in enumerate(zip(found, orders, strict=True)):
        record, since = instruction.record, _said_at(instruction)
        for other, span, ending in later:
            if (other.body.at, other.seq) <= since:
                break
            # What is asked for in one project says nothing of another.
            if other.header.space == record.header.space and not other.body.additive and ending.ends(order):
                found[place] = instruction._replace(ended_by=(other, span))
    return found


def _given(space: OwnRows) -> Iterator[Instruction]:
    def may_be_one(readings: Array, rows: Ints) -> Mask:
        likely: Mask = readings["kinds"][:, INSTRUCTION] >= _IF_FIRM * FULL
        return likely

    rows, readings = space.readings(may_be_one)
    is_sure = (chance_of(readings, INSTRUCTION) >= _SURE) & np.isin(readings["topics"][:, 0], _OF_ANSWERS)
    is_sure &= space.index.table[columns.LENGTH][rows] <= _SHORT
    kept = (is_sure | space.has(columns.FIRM, rows)).nonzero()[0][-_NEWEST:]
    guesses: dict[int, list[tuple[Span, bool]]] = {}
    for row, span, sure in zip(rows[kept].tolist(), spans_of(readings[kept]), is_sure[kept].tolist(), strict=True):
        guesses.setdefault(row, []).append((span, sure))

    rows = distinct(np.concatenate([space.flagged(columns.INSTRUCTION, _NEWEST), rows[kept]]))
    closeness = dict(zip(rows.tolist(), space.closeness(rows).tolist(), strict=True))
    for row, record in space.records(closeness).items():
        if is_firsthand(record.body):
            text = own_words(record.body.text)
            likely = [span for span, sure in guesses.get(row, ()) if sure or standing.is_firm(text[slice(*span)])]
            for span, condition in standing.instructions(text) or standing.instructions_among(text, likely):
                yield Instruction(record, span, condition, closeness[row])


def _withdrawals(space: OwnRows) -> Iterator[tuple[Version, Span, Order]]:
    for record in space.records(space.flagged(columns.WITHDRAWS, _NEWEST).tolist()).values():
        if is_firsthand(record.body):
            text = own_words(record.body.text)
            yield from ((record, span, Order(text[slice(*span)])) for span in withdrawals(text))


def _said_at(said: tuple[Version, *tuple[object, ...]]) -> tuple[datetime, int]:
    return said[0].body.at, said[0].seq
