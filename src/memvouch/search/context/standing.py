"""Chooses the parts of the reader's profile that bear on a request, whether or not they share its words.

- An instruction with no condition ("Always answer briefly") bears on every request.
- One with a condition ("... when I ask about schedules") bears on a request that has a word of the condition, or that
  is close to it in meaning. A condition that names no subject ("... when I make a mistake") may be met by any request.
- A constraint ("I'm vegan") bears on the requests that `profile.constraints` says it does.
- A taste ("I prefer window seats") bears on a request that is close to it in meaning. A request for advice or for a
  choice gets the closest few that are not plainly unrelated, or without a model the newest few.
- All of the profile bears on "What do you know about me?".
"""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from memvouch.index import columns
from memvouch.memories.versions import Version
from memvouch.search.context.excerpts import query_terms
from memvouch.search.context.subject import asks_for_profile
from memvouch.search.profile.constraints import constraints_for
from memvouch.search.profile.entries import Said, facts_in, is_instruction
from memvouch.search.profile.instructions import Instruction
from memvouch.search.profile.own_rows import OwnRows
from memvouch.search.ranking.query import Query
from memvouch.search.ranking.subject import subject_of
from memvouch.search.recall import Search

_NEWEST_PREFERENCES = 1000  # Of each space. Only recall finds older ones.
_MOST_CONDITIONAL, _MOST_PREFERENCES = 3, 8
_FITS_INSTRUCTION, _FITS_PREFERENCE, _FITS_ADVICE = 0.15, 0.25, 0.05  # Cosines.
_ADVICE = re.compile(
    r"""\b(?: recommend | suggest | advi[cs]e | (?:suggestion|recommendation|idea|tip|recipe)s?
            | (?:should|shall|what\ (?:can|could))\ (?:I|we) | (?:help|for)\ (?:me|us) )\b
      | (?:^|[.,]\ |please\ |you\ ) (?:book|buy|choose|cook|find|get|make|order|pick|plan|schedule|set\ up)\b""",
    re.VERBOSE | re.IGNORECASE,
)
_ON_A_SUBJECT = re.compile(r"\b(?:ask|talk|discuss|mention|request|question|about)")
_NO_TOPIC = query_terms("ask answer reply respond say tell want need give question request time whenever")


class Standing(NamedTuple):
    """What bears on a request, the most pressing first."""

    instructions: list[Instruction]
    entries: list[Said]
    preferences: list[Version]


def standing_for(search: Search, spaces: Sequence[OwnRows], instructions: Sequence[Instruction]) -> Standing:
    """Returns what bears on the query, given all of the asker's instructions."""
    holding = [each for each in instructions if not each.ended_by]
    if asks_for_profile(search.query.text):
        return Standing(holding, [said for said in facts_in(spaces, instructions) if not said.successor], [])
    return Standing(
        _bearing(holding, subject_of(search.query.text)),
        [said for said in constraints_for(search, spaces) if not is_instruction(said, instructions)],
        _preferences(spaces, search.query, {each.record.seq for each in instructions}),
    )


def _bearing(instructions: Iterable[Instruction], query: str) -> list[Instruction]:
    """Returns the conditional instructions that fit the query best, and then all the general ones, closest first."""
    topic = query_terms(query) - _NO_TOPIC
    general, conditional = [], []
    for each in sorted(instructions, key=lambda each: -each.closeness):
        condition = query_terms(each.condition) - _NO_TOPIC
        fit = max(each.closeness, 0) + _FITS_INSTRUCTION * bool(topic & condition)
        if condition and fit >= _FITS_INSTRUCTION:
            conditional.append((fit, each))
        elif not condition or not _ON_A_SUBJECT.search(each.condition):
            general.append(each)
    conditional.sort(key=lambda each: -each[0])
    return [*(each for _, each in conditional[:_MOST_CONDITIONAL]), *general]


def _preferences(spaces: Sequence[OwnRows], query: Query, ordering: set[int]) -> list[Version]:
    """Returns those close enough to the query, closest first. A model's note of an instruction counts as one."""
    least = _FITS_PREFERENCE
    if _ADVICE.search(query.text):
        least = _FITS_ADVICE if query.encoding else 0
    near = []
    for space in spaces:
        rows = space.flagged(columns.PREFERENCE | columns.INSTRUCTION, _NEWEST_PREFERENCES)
        seqs = space.index.table[columns.SEQ][rows].tolist()
        found = zip(space.closeness(rows).tolist(), seqs, rows.tolist(), strict=True)
        best = sorted((each for each in found if each[0] >= least and each[1] not in ordering), reverse=True)
        records = space.records(row for _, _, row in best[:_MOST_PREFERENCES])
        near += [(cosine, seq, records[row]) for cosine, seq, row in best if row in records]
    return [record for _, _, record in sorted(near, key=lambda each: each[:2], reverse=True)[:_MOST_PREFERENCES]]
