"""Finds what replaced each memory that a context could show, so that it is never shown alone.

A *successor* is known in one of four ways:

1. Recall has said so, in `Hit.outdated_by`, or a writer has.
2. The index links one of the memory's sentences to a later one.
3. The memory is an instruction, and a later sentence took it back.
4. The memory is a reply that repeats an outdated statement: "Ghent has lovely canals", after "I live in Ghent".

A successor may have one of its own, so the search goes on until it reaches what still holds.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from memvouch.index import columns
from memvouch.index.arrays import Ints
from memvouch.index.links import AFTER, BEFORE, rows_of
from memvouch.index.statements import Link
from memvouch.memories.versions import Version
from memvouch.search.context.excerpts import query_terms
from memvouch.search.context.items import Change
from memvouch.search.profile.instructions import Instruction
from memvouch.search.profile.own_rows import OwnRows
from memvouch.search.recall import Search
from memvouch.text.context_blocks import own_words
from memvouch.text.sentences import Span, sentence_spans
from memvouch.types.bodies import MemoryBody
from memvouch.types.filters import Filters

_EXCERPT = 240  # Characters of a successor, where it is not known which of its sentences replaces.
_SURE, _CHATTY, _PLAIN = 0.95, 20, 50  # A chance, a message's terms and a sentence's characters.
_POSSIBLE, _MOST_POSSIBLE = 0.03, 3
_NAME_OR_FIGURE = re.compile(r"(?<=[\w,] )(?:[A-Z]\w+|\d\w+)")


def possible_changes(search: Search, spaces: Sequence[OwnRows], hits: Sequence[Version]) -> list[Version]:
    """Returns a few later messages that may have changed these hits, though that is too doubtful for a label.

    They have a weak link from a hit, or take up the reply to one, as "The latter, please" does.
    """
    seqs: list[int] = []
    for space in spaces:
        rows, after = _rows(space, (hit.seq for hit in hits)), space.index.links()[AFTER]
        following = np.concatenate([after[rows], after[after[rows]]])
        taking_up = set(space.statements.rows[space.statements.taking_up(space.shown)].tolist())
        links = space.statements.replacing(rows, space.shown, at_least=_POSSIBLE)
        linked = list(dict.fromkeys(link.new for link in links if _is_terse(link, space.index.table)))
        found = [*taking_up.intersection(following.tolist()), *linked[:_MOST_POSSIBLE]]
        seqs += space.index.table[columns.SEQ][found].tolist()
    return _read(search, set(seqs))


class Successors:
    """Holds the `changes` of memories by their seqs, and the `stranded`, whose successor may not be shown."""

    def __init__(self, search: Search, spaces: Sequence[OwnRows], filters: Filters, recent: Sequence[Version]) -> None:
        self.changes: defaultdict[int, list[Change]] = defaultdict(list)
        self.stranded: set[int] = set()
        self._search, self._spaces, self._filters = search, spaces, filters
        self._recent = {record.seq for record in recent}  # No filter applies to them.
        self._records: dict[int, Version] = {}

    def find(
        self, records: Iterable[Version], verdicts: Mapping[int, str], instructions: Sequence[Instruction]
    ) -> None:
        """Looks for the successors of these memories. `verdicts` has the `outdated_by` of hits, by their seqs."""
        search, pending = self._search, {record.seq: record for record in records}
        prompts = self._prompts([seq for seq in pending if seq not in verdicts])
        pending |= {record.seq: record for record in _read(search, set(prompts.values()) - pending.keys())}
        candidates = list(pending.values())
        endings = [(each.record.seq, Change(each.span, *each.ended_by)) for each in instructions if each.ended_by]
        while pending:
            found = [(seq, change) for seq, change in endings if seq in pending]
            found += self._guessed([seq for seq in pending if seq not in verdicts], latest=bool(self._records))
            named = ((old, verdicts.get(seq) or search.replacements.outdated_by(old)) for seq, old in pending.items())
            found += self._named([(old, memory_id) for old, memory_id in named if memory_id])
            self._records |= pending
            for seq, change in found:
                self.changes[seq].append(change)
            pending = {change.by.seq: change.by for _, change in found if change.by.seq not in self._records}
        self._find_echoes(candidates, prompts)
        while self.stranded and (more := self._before(self.stranded) - self.stranded):
            self.stranded |= more

    def _before(self, seqs: set[int]) -> set[int]:
        return {seq for seq, changes in self.changes.items() if any(change.by.seq in seqs for change in changes)}

    def _guessed(self, seqs: list[int], *, latest: bool) -> list[tuple[int, Change]]:
        """Takes each sentence's likeliest link. Further along a series it takes the latest, so as to reach the end."""
        chosen: dict[tuple[int, Span], tuple[int, Span]] = {}
        for space in self._spaces:
            table, shown = space.index.table, space.shown.copy()
            shown[_rows(space, self._recent)] = True
            links = space.statements.replacing(_rows(space, seqs), shown)
            links = [link for link in links if link.chance >= _SURE or _is_terse(link, table)]
            for link in sorted(links, key=lambda link: -table[columns.AT, link.new]) if latest else links:
                old, new = table[columns.SEQ, [link.old, link.new]].tolist()
                chosen.setdefault((old, link.old_span), (new, link.new_span))
        records = {record.seq: record for record in _read(self._search, {new for new, _ in chosen.values()})}
        return [(old, Change(span, records[new], to)) for (old, span), (new, to) in chosen.items() if new in records]

    def _named(self, outdated: Sequence[tuple[Version, str]]) -> Iterator[tuple[int, Change]]:
        """Takes memories with the ids of their successors, and yields each change that the context may show."""
        search, filters = self._search, self._filters
        current: dict[str, tuple[OwnRows, Version]] = {}
        versions = search.view.seqs_about({memory_id for _, memory_id in outdated}) if outdated else ()
        for space in self._spaces if outdated else ():
            rows = _rows(space, versions)
            rows = rows[space.index.current_rows(search.query.now, with_replaced=True)[rows] == rows]
            seqs = space.index.table[columns.SEQ][rows].tolist()
            current |= {new.header.subject: (space, new) for new in _read(search, seqs)}
        for old, memory_id in outdated:
            if memory_id not in current:
                self.stranded.add(old.seq)
                continue
            space, new = current[memory_id]
            if new.seq == search.query.answering or (filters.until and new.body.at >= filters.until):
                continue  # The prompt has it already, or the caller asks about a time before it.
            if filters.passes(new.body) or new.seq in self._recent:
                yield old.seq, Change(_whole(old), new, _replacing_part(space, old, new))
            else:
                self.stranded.add(old.seq)

    def _prompts(self, seqs: list[int]) -> dict[int, int]:
        """Returns the message that each reply among these entries answers."""
        prompts: dict[int, int] = {}
        for space in self._spaces:
            rows = _rows(space, seqs)
            if len(rows := rows[space.has(columns.ASSISTANT, rows)]):
                before = space.index.links()[BEFORE][rows]
                pairs = np.array([rows, before])[:, (before != columns.NO_ROW) & space.shown[before]]
                prompts |= zip(*space.index.table[columns.SEQ][pairs].tolist(), strict=True)
        return prompts

    def _find_echoes(self, records: Sequence[Version], prompts: Mapping[int, int]) -> None:
        """A reply echoes a statement if it has a word that the change dropped.

        Any such word counts in the reply to the statement itself. Until the change, a name or figure counts in any.
        """
        known = [(self._records[seq], change) for seq, changes in self.changes.items() for change in changes]
        replies = [
            (record, query_terms(own_words(record.body.text)))
            for record in (records if known else ())
            if record.seq in prompts and record.seq not in self.changes
        ]
        for old, change in known if replies else ():
            said = own_words(old.body.text)[slice(*change.old)]
            dropped = query_terms(said) - query_terms(own_words(change.by.body.text)[slice(*change.new)])
            names = query_terms(" ".join(_NAME_OR_FIGURE.findall(said)))
            for reply, terms in replies:
                echoed = names | dropped if prompts.get(reply.seq) == old.seq else names & dropped
                if terms & echoed and old.seq < reply.seq < change.by.seq and reply.header.space == old.header.space:
                    self.changes[reply.seq].append(change._replace(old=_whole(reply)))


def _read(search: Search, seqs: Iterable[int]) -> list[Version]:
    return [each for each in search.view.records(MemoryBody, sorted(seqs)) if each.header.space in search.indexes]


def _is_terse(link: Link, table: Ints) -> bool:
    """Two long requests on one subject often look like a change, and each wrong guess costs a context some room."""
    is_plain = all(end - start <= _PLAIN for start, end in (link.old_span, link.new_span))
    return is_plain or bool(table[columns.LENGTH, [link.old, link.new]].max() <= _CHATTY)


def _replacing_part(space: OwnRows, old: Version, new: Version) -> Span:
    """Returns all of a short successor. Of a long one, it is the linked sentence, or else the one most like the old."""
    text = own_words(new.body.text)
    if len(text) <= _EXCERPT:
        return _whole(new)
    shown = np.zeros(len(space.index), np.bool_)
    shown[_rows(space, [new.seq])] = True
    if links := space.statements.replacing(_rows(space, [old.seq]), shown, at_least=_POSSIBLE):
        return links[0].new_span
    wanted = query_terms(old.body.text)
    spans = sentence_spans(text, _EXCERPT)
    return max(spans, key=lambda span: len(wanted & query_terms(text[slice(*span)])), default=_whole(new))


def _whole(record: Version) -> Span:
    return 0, len(own_words(record.body.text))


def _rows(space: OwnRows, seqs: Iterable[int]) -> Ints:
    return rows_of(space.index.table[columns.SEQ], np.array(sorted(seqs), np.int64))
