"""Finds the replies that quote what is being forgotten, among those that were written with it in view.

A turn's *answer* record names its reply, the message that it answers, and the memories that its context showed. A
reply goes if it has the distinctive words of a forgotten one (see `text.quoting`), and has no *other grounds* for
them: its own question, or a memory in view that stays. For example, "My gout flared again" is being forgotten:

    turn  in view     message              reply
    1     the memory  "Dinner ideas?"      "Not steak, with your gout"    Goes: it quotes the memory.
    2     reply 1     "And to drink?"      "Beer is bad for your gout"    Goes: it had the word from reply 1.
    3     the memory  "Is gout serious?"   "Gout can be treated"          Stays: its question has the word.
    4     the memory  "Lunch ideas?"       "Something low in purines"     Stays: words cannot show a paraphrase.

The erasure lists replies such as 3 and 4, for the caller to erase or keep.
"""

from collections.abc import Iterator, Mapping
from functools import lru_cache

from memvouch.index.versions import is_reply
from memvouch.ledger.episode import Record
from memvouch.ledger.seq_set import SeqSet
from memvouch.ledger.view import View
from memvouch.memories.lineage import ErasureSet
from memvouch.memories.versions import Version, current_before, ranked
from memvouch.text.context_blocks import own_words
from memvouch.text.quoting import TextTerms, quotes
from memvouch.types.access import Role
from memvouch.types.bodies import ANSWERS, SAW, Body, MemoryBody, made_from, written_seeing
from memvouch.types.errors import IntegrityError

_MEMORIES_KEPT_OPEN = 256  # One turn has mostly the same in view as the next.


def add_quoting_replies(view: View, to_erase: ErasureSet, roles: Mapping[str, Role] | None) -> None:
    """Adds the quoting replies, and what was derived from them, in the spaces that the asker may write.

    `roles` are the asker's, or None for the administrator.
    """
    finder = _QuoteFinder(view, to_erase.seqs)
    followed: dict[str, int] = {}  # For each space, how many memories have had their replies looked at.
    while answers := _new_answers(view, to_erase, followed):
        for header in (answer.header for answer in view.episodes(answers)):
            if header.seq not in to_erase.seqs and (roles is None or roles.get(header.space) == "write"):
                try:
                    is_quoting = any(map(finder.is_quoting, view.records(Body, [header.seq])))
                except IntegrityError:  # Then there is no telling, and nothing that was erased may survive.
                    is_quoting = True
                if is_quoting:
                    to_erase.add_subjects([header.decision["reply"]])
                    to_erase.follow_lineage()


def _new_answers(view: View, to_erase: ErasureSet, followed: dict[str, int]) -> SeqSet:
    """Returns the answers that had in view a memory which has joined the set since the last call."""
    found = SeqSet()
    for space in to_erase.shares:
        memory_ids = to_erase.memory_ids([space])
        fresh = map(memory_ids.__getitem__, range(followed.get(space, 0), len(memory_ids)))
        found |= view.seqs_with_any(map(written_seeing, fresh))
        followed[space] = len(memory_ids)
    return found - to_erase.seqs


class _QuoteFinder:
    """Tells whether each reply quotes a forgotten text. Ask about replies in the order in which they were written.

    A later reply may know the forgotten words only from an earlier one, so each passes on the texts that it quoted. It
    does not pass on its own words, or a phrase that the agent always uses would take every reply that came after.
    """

    def __init__(self, view: View, to_erase: SeqSet) -> None:
        self._view = view
        self._to_erase = to_erase
        self._passed_on: dict[str, set[str]] = {}
        self._words = lru_cache(_MEMORIES_KEPT_OPEN)(TextTerms)
        self._ranked = lru_cache(_MEMORIES_KEPT_OPEN)(lambda memory_id: ranked(list(view.about(MemoryBody, memory_id))))

    def is_quoting(self, answer: Record[Body]) -> bool:
        reply_id, asked = answer.header.decision["reply"], _named(answer, ANSWERS)
        question = [version for memory_id in asked for version in self._ranked(memory_id)]
        forgotten = {text for memory_id in _named(answer, SAW) for text in self._passed_on.get(memory_id, ())}
        other_grounds = [version.body.text for version in question]
        for version in self._in_view(answer, question):
            if version.seq not in self._to_erase:
                if not is_reply(version):
                    other_grounds.append(own_words(version.body.text))
            elif not self._goes_with_something_else(version):
                forgotten.add(version.body.text)
        reply = TextTerms("\n".join(version.body.text for version in self._ranked(reply_id)))
        grounds = list(map(self._words, other_grounds))
        if quoted := {text for text in forgotten if quotes(reply, self._words(text), grounds)}:
            self._passed_on[reply_id] = quoted
        return bool(quoted)

    def _in_view(self, answer: Record[Body], question: list[Version]) -> Iterator[Version]:
        """Yields the versions that were current as the turn began and as it was answered, and the best that stays."""
        for memory_id in _named(answer, SAW):
            staying = [version for version in self._ranked(memory_id) if version.seq not in self._to_erase]
            seen = [current_before(self._ranked(memory_id), moment) for moment in (*question[-1:], answer)]
            yield from filter(None, [current_before(staying, answer), *seen])

    def _goes_with_something_else(self, version: Version) -> bool:
        """Whether it is a reply that is erased for its message or for a quote, and not for its own words."""
        if not is_reply(version):
            return False
        answers = self._view.tagged(Body, made_from(version.header.subject))
        asked = self._view.seqs_about(memory_id for answer in answers for memory_id in _named(answer, ANSWERS))
        return version.header.subject in self._passed_on or any(seq in self._to_erase for seq in asked)


def _named(answer: Record[Body], kind: str) -> list[str]:
    """Returns the ids of the memories that an answer names under this kind of tag."""
    return [tag[1] for tag in answer.body.tags(answer.header.space) if tag[0] == kind]
