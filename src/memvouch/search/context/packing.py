"""Decides which items fit in a budget of tokens.

Room is given out in rounds. Pinned memories come first. Notes (a turn's profile, state and working memory) then get up
to 25% of the budget, recent turns up to 35%, and standing instructions and the profile's entries up to 25% each, so
that none can crowd out recall, which takes what is left. If recall leaves room, the others get a second round. For
example, with 1,000 tokens to give out:

    round     candidates               takes                                   left
    pinned    2 of 50 tokens           both                                    900
    notes     8 of 50                  5, which is 25%                         650
    recent    10 of 100                the newest 3, as a 4th would pass 35%   350
    standing  1 of 20                  it                                      330
    recalled  100, 100 and 20          all                                     110
    notes     the other 3              2                                       10

An outdated quote is taken together with the sentence that replaced it. If only that sentence fits, it is taken alone.

Within a round, an item that does not fit is passed over, but recent turns stop there so that the dialogue has no gap.
A memory is shown once, and so are equal words. A long text may be cut to its best sentences: `worth` says when for a
recalled one. An item's cost includes any title or date heading that it is the first to need.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Self

from memvouch.memories.versions import Version
from memvouch.search.context import layout
from memvouch.search.context.excerpts import best_sentences, joined, query_terms
from memvouch.search.context.items import Change, Item, Note, Quote, Section
from memvouch.search.context.worth import WHOLE, Recalled, allowances
from memvouch.search.profile.entries import overlap
from memvouch.text.context_blocks import CLOSING, NOTHING_SAID, OPENING
from memvouch.text.sentences import Span
from memvouch.types.adapter_fields import NO_TEXT
from memvouch.types.checks import check_count
from memvouch.types.errors import InvalidInput

TokenCounter = Callable[[str], float]

_NOTES_SHARE, _RECENT_SHARE, _STANDING_SHARE = 0.25, 0.35, 0.25  # Until recall has had its turn.
_LONG = 200  # Tokens. Only a longer text is cut, if it is pinned or recent.
_ID_AND_HEADING = 1.5  # Tokens, at the least: most lines share their heading.
_SENTENCES = (Section.STANDING, Section.PROFILE)  # Their sentences are chosen already.
_SHORTEST_PASSAGE = 20  # Characters.


def quarter_of_characters(text: str) -> float:
    return len(text) / 4


@dataclass(frozen=True, slots=True)
class TokenBudget:
    """The most tokens that a context may have, and the function that counts them."""

    max_tokens: int
    count: TokenCounter

    @classmethod
    def parse(cls, max_tokens: object, count_tokens: object) -> Self:
        """Checks a caller's arguments. The counter's answers are checked each time that it is called."""

        def checked(text: str) -> float:
            tokens = count_tokens(text) if callable(count_tokens) else None
            if not isinstance(tokens, Real) or not 0 <= float(tokens) < math.inf:
                raise InvalidInput(
                    "invalid_token_counter",
                    "count_tokens gave no count. Pass a function like lambda text: len(tokenizer.encode(text)).",
                )
            return float(tokens)

        return cls(check_count(max_tokens, "max_tokens"), quarter_of_characters if count_tokens is None else checked)


@dataclass(frozen=True, slots=True)
class Candidates:
    """What a context could show. Each list is in the order in which its items deserve room."""

    pinned: Sequence[Quote]
    notes: Sequence[Note]
    recent: Sequence[Quote]
    standing: Sequence[Quote]
    profile: Sequence[Quote]
    recalled: Sequence[Recalled]
    changes: Mapping[int, Sequence[Change]]  # By the seq of the outdated memory.
    successors: Mapping[int, Quote]  # By seq. Each has all of its sentences that replace something.
    wants_profile: bool  # Then the profile comes before recall, however long it is.
    reasons: Mapping[int, str]  # By seq, why a memory was offered as recalled.


def rough_tokens(quotes: Iterable[Quote], longest: float = math.inf) -> float:
    """Estimates what the quotes take, without repeats, if none gets more than `longest` tokens.

    It does not call the caller's counter, so is safe in a lock.
    """
    sizes = map(quarter_of_characters, {quote.words for quote in quotes})
    return sum(_ID_AND_HEADING + min(size, longest) for size in sizes)


def room_for_recall(budget: TokenBudget, recent: Sequence[Quote]) -> float:
    """Estimates the tokens that recent turns leave for recalled memories."""
    return budget.max_tokens - min(rough_tokens(recent), _RECENT_SHARE * budget.max_tokens)


def pack(candidates: Candidates, query: str, budget: TokenBudget) -> list[Item]:
    """Returns the items that fit, by the sum of their parts. A counter need not be additive, so check the whole too."""
    chosen = _ChosenItems(candidates, query, budget)
    share = 1 if candidates.wants_profile else _STANDING_SHARE
    chosen.fill(candidates.pinned)
    chosen.fill(candidates.notes, _NOTES_SHARE)
    chosen.fill(candidates.recent, _RECENT_SHARE, unbroken=True)
    chosen.fill(candidates.standing, min(share, 0.5))
    chosen.fill(candidates.profile, share)
    chosen.fill_by_worth(candidates.recalled)
    chosen.fill(candidates.standing)
    chosen.fill(candidates.profile)
    chosen.fill(candidates.notes)
    chosen.fill(candidates.recent, unbroken=True)
    return chosen.items


class _ChosenItems:
    """The items that have been chosen so far, and the room that is left."""

    def __init__(self, candidates: Candidates, query: str, budget: TokenBudget) -> None:
        self.items: list[Item] = []
        self._changes, self._successors = candidates.changes, candidates.successors
        self._brought: dict[int, tuple[Item, float]] = {}  # Successors and their costs. Each may yet get its own turn.
        self._wanted = query_terms(query)
        self._budget = budget
        self._room = budget.max_tokens - budget.count(f"{OPENING}\n{CLOSING}")
        self._held: set[object] = set()  # Sections, groups, records and wordings.
        self._seqs: set[int] = set()

    def fill(self, items: Iterable[Item], share: float = 1.0, *, unbroken: bool = False) -> None:
        """Takes what fits in this share of the budget. If `unbroken`, it stops at the first item that does not."""
        whole = allowance = min(self._room, share * self._budget.max_tokens)
        for item in items:
            if self._holds(item) or _says_nothing(item):
                continue
            cost = self._cost(item)
            # Only the first may take more than half of the room, or one long text would crowd out the rest.
            most = whole if allowance == whole else whole / 2
            if isinstance(item, Quote) and item.section not in _SENTENCES and cost > max(_LONG, most):
                item = self._shortened(item, min(allowance, whole / 2))
            room = self._room
            is_taken = self._take(item, allowance)
            allowance -= room - self._room
            if unbroken and not is_taken:
                return

    def fill_by_worth(self, recalled: Sequence[Recalled]) -> None:
        """Takes of each memory what it is worth. What one leaves of its allowance goes to those after it."""
        distinct: dict[object, Recalled] = {}
        for each in recalled:
            if not self._holds(each.quote) and not _says_nothing(each.quote):
                distinct.setdefault(_wording(each.quote), each)
        quotes, worths = [each.quote for each in distinct.values()], [each.worth for each in distinct.values()]
        sizes = [self._budget.count(self._line(quote) + "\n") for quote in quotes]
        planned = allowances(worths, sizes, self._room)
        promised = sum(planned)
        for quote, size, allowance in zip(quotes, sizes, planned, strict=True):
            promised -= allowance
            if 0 < allowance < size or (allowance and size > WHOLE and self._cost(quote) > self._room):
                quote = self._shortened(quote, min(allowance, self._room), spare=max(self._room - allowance, 0))
            self._take(quote, self._room - (0 if allowance else promised))

    def _take(self, item: Item, room: float) -> bool:
        """Adds the item and what replaced it, if they fit in this room. Returns whether the item was added."""
        group = [item] if isinstance(item, Note) else self._with_missing_successors(item)
        costs = [self._cost(each) for each in group]
        earlier, refund = self._brought.get(item.record.seq, (None, 0)) if isinstance(item, Quote) else (None, 0)
        is_taken = sum(costs) - refund <= room
        if is_taken:
            self._add(group[0], costs[0] - refund)
            if isinstance(item, Quote) and earlier:
                self.items.remove(earlier)
                del self._brought[item.record.seq]
        if is_taken or sum(costs[1:]) <= room:
            for successor in group[1:]:
                if isinstance(successor, Quote):
                    self._bring(successor)
        return is_taken

    def _with_missing_successors(self, quote: Quote) -> list[Item]:
        group = {quote.record.seq: self._labelled(quote)}
        waiting = [*group[quote.record.seq].successors]
        while waiting:
            if (seq := waiting.pop().seq) not in group and seq not in self._seqs:
                group[seq] = self._labelled(self._successors[seq])
                waiting += group[seq].successors
        return list(group.values())

    def _labelled(self, quote: Quote) -> Quote:
        """Returns the quote with any sentence of its memory that replaces another, and with its own successors."""
        seq = quote.record.seq
        if seq not in self._changes and seq not in self._successors:
            return quote
        replacing: Sequence[Span] = self._successors[seq].spans if seq in self._successors else ()
        spans = joined(quote.text, [*quote.spans, *replacing])
        later: dict[int, Version] = {
            change.by.seq: change.by
            for change in self._changes.get(seq, ())
            if any(overlap(change.old, span) for span in spans)
        }
        return Quote(quote.section, quote.record, quote.speaker, spans, list(later.values()))

    def _bring(self, successor: Quote) -> None:
        cost = self._cost(successor)
        self._room -= cost
        self.items.append(successor)
        self._held.update((successor.section, successor.group))
        self._seqs.add(successor.record.seq)
        self._brought[successor.record.seq] = successor, cost

    def _holds(self, item: Item) -> bool:
        if isinstance(item, Note):
            return item.references in self._held
        # In a dialogue, a second "yes" is not a repeat.
        return item.memory_id in self._held or (item.section is not Section.RECENT and _wording(item) in self._held)

    def _cost(self, item: Item) -> float:
        text = item.line() if isinstance(item, Note) else self._line(item)
        if isinstance(item, Quote) and item.group not in self._held:
            text = f"{layout.heading(item.record.body.at.date())}\n{text}"
        if item.section not in self._held:
            text = f"{layout.TITLES[item.section]}\n{text}"
        return self._budget.count(text + "\n")

    def _line(self, quote: Quote) -> str:
        """Returns the line with the longest ids that it could get."""
        return quote.line(defaultdict(lambda: layout.citation(len(self._seqs) + 1)))

    def _shortened(self, quote: Quote, tokens: float, spare: float = 0) -> Quote:
        """Returns the quote's best sentences in about so many tokens, or the quote itself if that is too few."""
        bare = self._cost(Quote(quote.section, quote.record, quote.speaker, [(1, 1)]))
        characters_per_token = len(quote.text) / max(self._cost(quote) - bare, 1)
        length = int((tokens - bare) * characters_per_token)
        if length < _SHORTEST_PASSAGE:
            return quote
        spans = best_sentences(quote.text, self._wanted, length, int(spare * characters_per_token))
        return Quote(quote.section, quote.record, quote.speaker, spans)

    def _add(self, item: Item, cost: float) -> None:
        self._room -= cost
        self.items.append(item)
        self._held.add(item.section)
        if isinstance(item, Note):
            self._held.add(item.references)
        else:
            self._held.update((item.group, item.memory_id, _wording(item)))
            self._seqs.add(item.record.seq)


def _wording(quote: Quote) -> tuple[str | None, str]:
    return quote.speaker, quote.text


def _says_nothing(item: Item) -> bool:
    """Recent turns keep such a message, so that a dialogue shows no gap."""
    return isinstance(item, Quote) and item.text in (NOTHING_SAID, NO_TEXT) and item.section is not Section.RECENT
