"""Puts what is true now before what it replaced, and says which hits are outdated. It never drops a hit.

It works on a finished ranking, in two steps. For "Where do I work?":

    ranking                            answers  replaced  holds  result
    1. "I'm in accounts at Norcott"    0.9      0.8       0.18   2, outdated
    2. "Tempted by a job at Halden"    0.1      0         0.01   3
    -  "First day at Oakridge done!"   0.6      0         0.80   1

1. The statements of the leading hits, and others that are close to the question, are judged: does each answer it, and
   has a later one replaced it? What replaces an answer is an answer too. Hits move up by the chance that they hold.
2. Every hit is compared with later statements, regardless of the question, and what replaced it moves just above it.
   Of a series of changes, only the last is brought in.

A doubtful successor only goes first, and leaves the hit without a label. A question about the past turns the first step
around, and the second then only labels. Neither step depends on how many hits were asked for, so a longer list still
begins with the shorter one.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain

from memvouch.search.ranking.answers import Successor, Verdicts, judge, wants_a_list
from memvouch.search.ranking.ranked import Ranked
from memvouch.search.ranking.scope import QueryStatistics
from memvouch.search.ranking.screening import Screening
from memvouch.search.ranking.stated import Stated

LEADING = 10  # So many hits are judged for the question.
_WORTH = 4.0  # A sure answer's merit is so many times more, besides its own.
_UNRANKED = 0.8  # What a hit from beyond the leading ones starts with, as a share of the last one's score.
_LEAST_UNRANKED = 0.4  # And the chance that it needs, to be brought in.
_SURE = 0.8  # A link that is so likely stands, whatever the question.
_SIGNAL = "newer"


def current_first(
    ranking: list[Ranked], stats: QueryStatistics, spaces: Sequence[Screening], default_model: bool
) -> list[Ranked]:
    """Returns the ranking in its new order, with any hits that it lacked. It needs at least the `LEADING` hits."""
    if not ranking:
        return ranking
    parsed, stated = stats.parsed, Stated(spaces, stats)
    seqs = [hit.seq for hit in ranking]
    verdicts = judge(parsed, stated, seqs[:LEADING], default_model)
    successors = _Successors(stated, verdicts)
    successors.find([*seqs, *verdicts.holding])
    if verdicts.by_name or parsed.periods or parsed.wants_reply or parsed.wants_summary or parsed.wants_order:
        return list(map(successors.labelled, ranking))
    # Advice rests on several likings and a list on several facts, so no guess may push one of those out.
    ordered = ranking if parsed.wants_advice else _lifted(ranking, verdicts.holding)
    if verdicts.past:
        return list(map(successors.labelled, ordered))
    return list(_successors_first(ordered, successors, brings_in=not (parsed.wants_advice or wants_a_list(parsed))))


class _Successors:
    """Knows what may have replaced each hit. What the question has settled stands."""

    def __init__(self, stated: Stated, verdicts: Verdicts) -> None:
        self._stated, self._verdicts = stated, verdicts
        self._known: dict[int, Successor | None] = {}

    def find(self, seqs: list[int]) -> None:
        """Looks up these hits' successors, and theirs in turn. A batch costs far less than a call for each."""
        while seqs:
            self._find(seqs)
            seqs = list({found.seq for seq in seqs if (found := self._known[seq])} - self._known.keys())

    def _find(self, seqs: list[int]) -> None:
        verdicts, updates = self._verdicts, self._verdicts.updates
        # A reply is outdated with the message that it answers, as far as the question goes.
        sources = zip(seqs, self._stated.sources(seqs), strict=True) if updates else ()
        found = {seq: updates[own] for seq, own in sources if own in updates}
        unlinked = [seq for seq in seqs if seq not in verdicts.linked]
        for old, new, chance in chain(verdicts.links, self._stated.links(unlinked) if unlinked else ()):
            settled = old in verdicts.answering and new in verdicts.compared
            if not (old in updates and updates[old].is_sure) and (chance >= _SURE or not settled):
                found[old] = Successor(new, is_sure=True)
        self._known.update(zip(seqs, map(found.get, seqs), strict=True))

    def of(self, seq: int) -> int | None:
        found = self._known[seq]
        return found.seq if found else None

    def labelled(self, hit: Ranked) -> Ranked:
        found = self._known[hit.seq]
        return replace(hit, outdated_by=found.seq) if found and found.is_sure else hit


def _lifted(ranking: list[Ranked], holding: Mapping[int, float]) -> list[Ranked]:
    """Orders the leading hits, and any others that hold, by the root of their score times their gain.

    A hit with an identifier from the query stays ahead of those without.
    """
    if not holding:
        return ranking
    leading = {hit.seq: hit for hit in ranking[:LEADING]}
    floor = ranking[len(leading) - 1].score

    def merit(hit: Ranked) -> tuple[bool, float]:
        return "identifier" in hit.why, max(hit.score, floor * _UNRANKED) ** 0.5 * (
            1 + _WORTH * holding.get(hit.seq, 0)
        )

    brought = [seq for seq, chance in holding.items() if chance >= _LEAST_UNRANKED and seq not in leading]
    hits = [*leading.values(), *(Ranked(seq, 0, {}) for seq in brought)]
    hits.sort(key=merit, reverse=True)
    for place in reversed(range(len(hits))):
        hits[place] = _raised(hits[place], floor)
        floor = hits[place].score
    return hits + [hit for hit in ranking[LEADING:] if hit.seq not in brought]


def _successors_first(ranking: list[Ranked], successors: _Successors, *, brings_in: bool) -> Iterator[Ranked]:
    """Yields each hit after the one that replaced it. A successor is always later, so every chain ends.

    Without `brings_in`, only a successor among the leading hits moves.
    """
    leading = {hit.seq: hit for hit in ranking[:LEADING]}
    given: set[int] = set()
    for hit in ranking:
        if hit.seq in given:
            continue
        later, seq = list[int](), successors.of(hit.seq)
        while seq is not None and seq not in given and _may_pass(leading.get(seq), hit):
            if not (brings_in or seq in leading):
                break
            later.append(seq)
            seq = successors.of(seq)
        # A step on the way to the latest is outdated too, so it is not worth another hit's place.
        latest = [] if seq in given else later[-1:]
        shown = [each for each in later if each in leading or each in latest]
        given.update([hit.seq, *shown])
        for each in reversed(shown):
            yield successors.labelled(_raised(leading.get(each) or Ranked(each, 0, {}), hit.score))
        yield successors.labelled(hit)


def _may_pass(successor: Ranked | None, hit: Ranked) -> bool:
    """Whoever asks about order 4471 wants that one, even if news of order 4472 was taken to replace it."""
    return "identifier" not in hit.why or (successor is not None and "identifier" in successor.why)


def _raised(hit: Ranked, score: float) -> Ranked:
    """Returns the hit with at least this score."""
    if score <= hit.score:
        return hit
    why = {**hit.why, _SIGNAL: hit.why.get(_SIGNAL, 0) + score - hit.score}
    return replace(hit, score=score, why=dict(sorted(why.items(), key=lambda share: -share[1])))
