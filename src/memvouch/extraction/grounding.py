"""Keeps what a model proposes to what the messages support. A user's own function is trusted, and is not checked.

A fact is dropped unless:

1. It has a word from a person's new sentence that is no mere question, and does not leave out its "not" or "my sister".
2. Its names and numbers, dates aside, are in what the model was shown, and so are half of its uncommon words.
3. It is new to the answer. If it repeats a known fact, it is one sentence, and adds something that was said.

A fact that passes is stored. It also ends an old one, by its key or by `replaces`, only if:

4. What it adds comes from a statement, and that is not just about a relative whom the old fact does not concern.
5. The two facts have one subject.

A retraction needs such a statement that denies or ends something, and that has the fact's subject or points back at it.

In these examples "Ana lives in Oslo" is known, and each proposal has its key:

    message                     proposal                   result
    "I moved to Rome"           "Ana lives in Rome"        The key's next version.
    "Is Rome warm in May?"      "Ana lives in Rome"        Dropped, by rule 1.
    "I moved to Rome"           "Ana left Rome for Paris"  Dropped, by rule 2.
    "I love jazz"               "Ana loves jazz"           Stored without the key, by rule 5.

The checks read words, so they miss a wrong statement that is made of the right ones.
"""

import logging
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from memvouch.extraction.background import Background, as_shown
from memvouch.extraction.backlog import Batch
from memvouch.extraction.claims import Claim, are_close
from memvouch.index.stored_vectors import Spoken, Vectorizer
from memvouch.ledger.ledger import Ledger
from memvouch.ledger.view import SPACE
from memvouch.memories.reader import as_memory
from memvouch.memories.timeline import Timeline
from memvouch.text.questions import is_question, sentences, yes_or_no
from memvouch.types.adapter_fields import ADDRESS, FILE_KEY, PASSAGE, by_assistant
from memvouch.types.ids import AGENT, owner_of
from memvouch.types.memories import Memory

logger = logging.getLogger("memvouch")

_LONGEST_FACT = 1000


class Proposal(dict[str, Any]):
    """An item of a model's answer. The type marks it for checking, also if a user's function passes it on."""


def is_by_person(message: Memory) -> bool:
    """Returns whether a message can be the ground of a fact. An agent's can, unless it speaks in a person's space."""
    if message.author.startswith(AGENT) and owner_of(message.space_id) in (None, message.author):
        return True
    return not by_assistant(message.author, message.speaker, message.key, message.thread, message.metadata)


def grounded(
    answer: list[object], batch: Batch, seen: Background, ledger: Ledger, vectorizer: Vectorizer
) -> list[object]:
    """Returns the answer without the proposals, or the parts of them, that fail the checks."""
    if not any(isinstance(item, Proposal) for item in answer):
        return answer
    checks = _Checks(batch, seen, ledger, vectorizer)
    kept = [item for item in answer if not isinstance(item, Proposal) or checks.admit(item)]
    if refused := len(answer) - len(kept):
        logger.info("The messages do not support %d of the model's %d proposals.", refused, len(answer))
    return kept


class _Checks:
    """The rules, for one batch."""

    def __init__(self, batch: Batch, seen: Background, ledger: Ledger, vectorizer: Vectorizer) -> None:
        self._batch, self._ledger, self._vectorizer = batch, ledger, vectorizer
        previous, messages = list(seen.previous.values()), list(map(as_shown, batch.messages))
        speakers = [batch.actor, *(turn.speaker or turn.author for turn in (*previous, *messages))]
        self._read = Claim.reader(speakers)
        self._known = {fact.memory_id: self._read(fact.text) for fact in seen.related.values()}
        self._endable = {fact.memory_id for fact in seen.related.values() if not _is_record(fact)}
        self._shown = self._read("\n".join(memory.text for memory in (*previous, *messages, *seen.related.values())))
        self._said = [each for each in map(self._read, _sentences_of_people(previous, messages)) if each.discloses]
        self._last_said = self._read("".join([turn.text for turn in previous if is_by_person(turn)][-1:]))
        self._is_ended = cache(self._judge_retraction)  # Each part of a long message may propose the same.
        self._admitted: list[Claim] = []
        self._by_key: dict[str, Claim] = {}  # What this answer has given to keys so far.

    def admit(self, proposal: Proposal) -> bool:
        """Returns whether to keep the proposal, after taking from it what it may not end."""
        if "retract" in proposal:
            return proposal["retract"] in self._endable and self._is_ended(self._known[proposal["retract"]])
        text = proposal["text"]
        is_a_label = text.isascii() and " " not in text  # Small models give a key, such as "ana.home", as the text.
        if is_a_label or len(text) > _LONGEST_FACT or not self._is_supported(fact := self._read(text)):
            return False
        if any(fact.repeats(other) for other in self._admitted):
            return False
        self._admitted.append(fact)
        targets = (memory_id for memory_id in proposal.get("replaces", ()) if memory_id in self._endable)
        proposal["replaces"] = [memory_id for memory_id in targets if self._succeeds(fact, self._known[memory_id])]
        if (key := proposal.get("key")) and self._may_take(key, fact):
            self._by_key[key] = fact
        else:
            proposal["key"] = None
        return True

    def _is_supported(self, fact: Claim) -> bool:
        """Rules 1 to 3."""
        sources = [said for said in self._said if fact.words & said.words and not fact.misquotes(said)]
        if not sources or not fact.is_within(self._shown):
            return False
        copied = [
            known.terms for known in self._known.values() if known.terms <= fact.terms and known.denies == fact.denies
        ]
        news = fact.terms.difference(*copied)
        return not copied or (len(sentences(fact.text)) == 1 and any(news & said.terms for said in sources))

    def _may_take(self, key: str, fact: Claim) -> bool:
        """The key may be in use although the model was not shown its fact."""
        if key in self._by_key:
            return self._succeeds(fact, self._by_key[key])
        with self._ledger.view() as view:
            space = view.id_of(SPACE, self._batch.space) or ""
            holder = Timeline.of_key(view, space, self._batch.key_prefix + key, self._ledger.clock())
            old = as_memory(view, holder.shown, self._batch.actor) if holder else None
        return old is None or (not _is_record(old) and self._succeeds(fact, self._read(old.text)))

    def _succeeds(self, new: Claim, old: Claim) -> bool:
        """Rules 4 and 5."""
        news = new.words - old.words or new.words
        is_stated = any(news & said.words for said in self._statements_on(old))
        return is_stated and new.only_about <= old.relatives and self._have_one_subject(new, old)

    def _judge_retraction(self, old: Claim) -> bool:
        was_just_said = bool(self._last_said.words & old.words)
        return any(
            (was_just_said and said.points_back) or self._have_one_subject(said, old)
            for said in self._statements_on(old)
            if said.may_end_something
        )

    def _statements_on(self, fact: Claim) -> Iterator[Claim]:
        return (said for said in self._said if said.states and said.only_about <= fact.relatives)

    def _have_one_subject(self, a: Claim, b: Claim) -> bool:
        if a.shares_subject(b):
            return True
        with self._ledger.view() as view:
            head = view.head
        return are_close(a, b, lambda texts: self._vectorizer.embed(head, list(map(Spoken, texts))))


def _sentences_of_people(previous: Sequence[Memory], messages: Sequence[Memory]) -> Iterator[str]:
    """Yields what people have newly said. "Yes" and "No" take the words of the question before them."""
    before = previous[-1].text if previous else ""
    for message in messages:
        if is_by_person(message):
            yield from sentences(message.text)
            if answer := yes_or_no(message.text):
                asked = list(filter(is_question, sentences(before)))
                yield from (f"{answer}, {question.rstrip('?')}" for question in asked[-1:])
        before = message.text


def _is_record(fact: Memory) -> bool:
    """Whether it is a framework's item or file, or a document's passage. Those are not a model's to end."""
    return ADDRESS in fact.metadata or PASSAGE in fact.metadata or (fact.key or "").startswith(FILE_KEY)
