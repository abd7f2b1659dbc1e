"""What a query finds in each space by evidence that is cheap enough for every row, and its statistics over them all."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date
from functools import reduce
from typing import NamedTuple, Self

import numpy as np

from memvouch.index.arrays import Array, Floats, Ints, Mask
from memvouch.index.columns import ASSISTANT, AT, DAY, FLAGS, NO_ROW, OUTDATED, SEQ, WORDING
from memvouch.index.entry import SPEAKER, SUBJECT, source
from memvouch.index.segment import fingerprints
from memvouch.index.space_index import SpaceIndex
from memvouch.index.vectors import sign_bits
from memvouch.search.ranking.query import ParsedQuery
from memvouch.text.dates import Period
from memvouch.types.filters import Filters
from memvouch.types.time import to_micros

_NO_FILTERS = Filters()
_DAYS_BEFORE, _DAYS_AFTER = 1, 7  # People tell of things up to a week later.

# The bits of `QueryStatistics.people`.
SPEAKER_FIRST, SPEAKER_LATER, SUBJECT_FIRST, SUBJECT_LATER, OWN = 1, 2, 4, 8, 16

_SATURATION, _LENGTH_EFFECT = 0.9, 0.4  # BM25's k1 and b.
_LONGEST = 6  # Times the mean length. Beyond it a long note would no longer be found by its words.
_MOST_REPEATS = 3  # Or a long note would win on any word that it happens to be full of.
_FRAMING = 0.2  # What is left of the rarity of a word that only frames the question.
_LEAST_RARITY = 0.05
_MOST_OF_VARIANTS = 0.8  # Of one occurrence. However many parts of a word a row has, the word itself is better.
_FOCUS = 0.6  # The share of the query's vector that its rare words decide.
_TRUSTED_DIM = 128  # Smaller vectors come close by chance, and are discounted by as much.
_AT_CENTRE = 0.01  # A squared distance within which a direction is noise.
_UNSEEN = 16  # Entries assumed beside the real ones, so that a tiny space's statistics stay mild.


class QueryTerms:
    """The index terms that a query needs: first its words, then its identifiers, then people, then variants."""

    def __init__(self, parsed: ParsedQuery) -> None:
        texts = [*parsed.terms, *parsed.identifiers]
        self.texts = len(texts)
        self.people = [mark + term for mark in (SPEAKER, SUBJECT) for term in parsed.terms]
        if parsed.self_at is not None or parsed.wants_reply:
            self.people += [source(parsed.query.asker), *(SUBJECT + term for term in parsed.own_name)]
        self.fingerprints = fingerprints([*texts, *self.people, *(variant.term for variant in parsed.variants)])
        self.variants = [(parsed.terms.index(variant.stands_for), variant.worth) for variant in parsed.variants]


class TermMatches(NamedTuple):
    """Has one element for each pair of a row and one of the query's words or identifiers that it holds."""

    terms: Ints
    rows: Ints
    counts: Array

    def summed(self) -> Self:
        """Joins the elements of one term and row, of which there are several if the row holds variants of it."""
        span = int(self.rows.max()) + 1
        pairs, places = np.unique(self.terms * span + self.rows, return_inverse=True)
        most = np.full(len(pairs), _MOST_OF_VARIANTS, np.float32)
        np.maximum.at(most, places, self.counts)
        return type(self)(pairs // span, pairs % span, np.minimum(np.bincount(places, self.counts), most))


class SpaceScope:
    """What one query can see of one space.

    Attributes:
        live: The rows that speak for a memory: current entries, and the wordings merged into them.
        shown: Those of them that pass the filters. Statistics come from all live rows, so filters do not change them.
        memories: How many memories have a current entry.
        replies: The rows that an assistant said, or None if there are none.
        matches: Where the live rows hold the query's terms.
    """

    def __init__(self, index: SpaceIndex, parsed: ParsedQuery, lookup: QueryTerms, filters: Filters) -> None:
        self.index = index
        self.table = index.table
        self.segments = index.segments()
        self.vectors = index.vectors()
        self.current_rows = index.current_rows(parsed.query.now, filters.as_of, with_replaced=parsed.wants_replaced)
        self.live: Mask = index.passing(_NO_FILTERS, self.current_rows)
        self.shown: Mask = self.live.copy() if filters == _NO_FILTERS else index.passing(filters, self.current_rows)
        self.memories = int(np.count_nonzero(self.live))
        if self.memories < len(index):
            self._admit_wordings(filters)
        self.replies: Mask | None = index.has(ASSISTANT) if index.replies else None
        if parsed.query.answering is not None:
            others = self.table[SEQ] != parsed.query.answering
            self.memories -= int(np.count_nonzero(self.live & ~others))
            self.live &= others
            self.shown &= others
        self._people: dict[str, list[tuple[int, Array]]] = defaultdict(list)
        self.matches = self._find(lookup)

    def _admit_wordings(self, filters: Filters) -> None:
        """Lets a wording speak for its memory, until a later version replaces the one that it was merged into."""
        rows = (~self.live).nonzero()[0]
        current = self.current_rows[rows]
        standing = (self.table[FLAGS][rows] & (WORDING | OUTDATED) == WORDING) & (current != NO_ROW) & (current < rows)
        if filters.as_of is not None:
            standing &= self.table[AT][rows] <= to_micros(filters.as_of)
        self.live[rows[standing]] = True
        self.shown[rows[standing]] = self.shown[current[standing]]

    def _find(self, lookup: QueryTerms) -> TermMatches:
        found, has_variants = [], False
        first_variant = lookup.texts + len(lookup.people)
        for first, segment in self.segments:
            for term, rows, counts in segment.postings.find(lookup.fingerprints):
                if term < lookup.texts:
                    found.append((term, first, rows, counts))
                elif term >= first_variant:
                    word, worth = lookup.variants[term - first_variant]
                    found.append((word, first, rows, np.full(len(rows), worth, np.float32)))
                    has_variants = True
                else:
                    self._people[lookup.people[term - lookup.texts]].append((first, rows))
        if not found:
            return TermMatches(np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0, np.uint8))
        terms, firsts, row_parts, count_parts = zip(*found, strict=True)
        sizes = np.array([len(part) for part in row_parts])
        rows = np.array(firsts).repeat(sizes) + np.concatenate(row_parts)
        matches = TermMatches(np.array(terms).repeat(sizes), rows, np.concatenate(count_parts))
        if has_variants:
            matches = matches.summed()
        if self.memories == len(self.index):
            return matches
        live = self.live[matches.rows]
        return TermMatches(*(part[live] for part in matches))

    def count(self, person: str) -> int:
        """Returns how many rows hold this people term."""
        return sum(len(rows) for _, rows in self._people.get(person, ()))

    def marked(self, marks: Iterable[tuple[str, int]]) -> Array:
        """Takes people terms with a bit for each, and returns for each row the bits of those that it holds."""
        bits = np.zeros(len(self.index), np.uint8)
        for person, bit in marks:
            for first, rows in self._people.get(person, ()):
                bits[first:][rows.astype(np.intp)] |= bit
        return bits

    def dated(self, periods: Sequence[Period], today: date) -> Floats:
        """Returns three measures, from 0 to 1, of how well each row fits one of the periods.

        They are: said in it or mentioning it; the same, or said within a few days of it; and mentioning it.
        """
        days = self.table[DAY]
        earliest = int(days.min())
        by_day = np.zeros((3, int(days.max()) - earliest + 1), np.float32)
        for period in periods:
            start, end = period.first.toordinal() - earliest, period.last.toordinal() - earliest + 1
            by_day[:2, max(start, 0) : max(end, 0)] = 1
            if period.first < today:  # What was said today is not thereby about tomorrow.
                by_day[1, max(start - _DAYS_BEFORE, 0) : max(end + _DAYS_AFTER, 0)] = 1
        fit: Floats = by_day.take(days - earliest, axis=1)

        seqs, firsts, lasts = np.concatenate([segment.mentions for _, segment in self.segments], axis=1)
        for period in periods if len(seqs) else ():
            first, last = period.first.toordinal(), period.last.toordinal()
            if len(overlapping := ((firsts <= last) & (lasts >= first)).nonzero()[0]):
                span = lasts[overlapping] - firsts[overlapping] + 1
                # "Last year" says little about a given day.
                closeness = np.minimum(1, (last - first + 1 + _DAYS_AFTER) / span).astype(np.float32)
                rows = self.table[SEQ].searchsorted(seqs[overlapping])
                for measure in fit:
                    np.maximum.at(measure, rows, closeness)
        return fit


class QueryStatistics:
    """Statistics of the spaces that a query reads, and of no others, so that no user's words affect another's.

    Attributes:
        words: How many of the terms are words. In each array over terms, identifiers follow them.
        length: How many terms the spaces have in all.
        holders: How many live rows hold each term.
        speaks: For each word, how many messages have it in their speaker's name.
        rarity: Each term's inverse document frequency.
        people: The people terms that the query names, each with its bit, such as `SPEAKER_FIRST`.
        centre: The mean of the spaces' vectors.
        trust: What cosines are multiplied by: less than 1 for small vectors.
        target: The query's vector less the centre, or None if the query or the spaces have no vectors.
        signs: The target's, if there is one.
    """

    def __init__(self, parsed: ParsedQuery, lookup: QueryTerms, scopes: Sequence[SpaceScope]) -> None:
        self.parsed = parsed
        self.words = len(parsed.terms)
        self.memories = sum(scope.memories for scope in scopes)
        entries = sum(len(scope.index) for scope in scopes)
        replies = sum(scope.index.replies for scope in scopes)
        reply_length = sum(scope.index.reply_length for scope in scopes)
        self.length = sum(scope.index.total_length for scope in scopes)
        # A reply is long or short for a reply. Beside those, everything that a person writes would be short.
        means = (self.length - reply_length) / max(entries - replies, 1), reply_length / max(replies, 1)
        self._mean_lengths = np.array([max(1, mean) for mean in means], np.float32)
        counts = {person: sum(scope.count(person) for scope in scopes) for person in lookup.people}

        self.holders = reduce(np.add, [np.bincount(scope.matches.terms, minlength=lookup.texts) for scope in scopes])
        self.speaks = np.array([counts[SPEAKER + term] for term in parsed.terms], np.intp)
        # A speaker's name is as good as in each of their messages, so it tells little where someone else says it.
        holders = self.holders.copy()
        holders[: self.words] += self.speaks
        self.rarity = np.log1p((self.memories + _UNSEEN) / (holders + 1) - 0.9, dtype=np.float32)
        np.maximum(self.rarity, _LEAST_RARITY, out=self.rarity)
        self.rarity[: self.words] *= np.where(parsed.framing, _FRAMING, 1)

        self.people = [*self._named(SPEAKER, counts), *self._named(SUBJECT, counts)]
        if parsed.self_at is not None or parsed.wants_reply:
            self.people.append((source(parsed.query.asker), OWN))

        self.target: Floats | None = None
        totals = [scope.vectors.total for scope in scopes if scope.vectors.dim]
        if totals and parsed.query.encoding is not None:
            # What all of a space's vectors share says nothing about any one of them.
            self.centre: Floats = reduce(np.add, totals) / np.float32(entries + _UNSEEN)
            self.trust = math.sqrt(min(1, len(self.centre) / _TRUSTED_DIM))
            self.target = self._focused(parsed.query.encoding.vector) - self.centre
            self.signs = sign_bits(self.target[None])

    def _focused(self, vector: Floats) -> Floats:
        """Returns the query's unit vector, turned towards its rare words.

        A model weighs "what", "suggest" and "film" alike, though only the last tells one memory from another.
        """
        terms = self.parsed.word_terms
        if not len(terms):
            return vector
        rare = (self.rarity[terms] * (self.speaks[terms] == 0)) @ self.parsed.word_vectors
        focused: Floats = (1 - _FOCUS) * vector + _FOCUS / (math.sqrt(rare @ rare) or 1) * rare
        return focused / np.float32(math.sqrt(focused @ focused) or 1)

    def _named(self, mark: str, counts: dict[str, int]) -> list[tuple[str, int]]:
        """Returns the terms of the people whom the query names, each with the bit for being named first or later.

        The first person named is usually the subject: "What did Ana tell Ben?". But "What do Ana and Ben like?" is a
        question about each.
        """
        parsed = self.parsed
        named = [[mark + term] for term in parsed.terms]
        if parsed.self_at is not None:
            own = [source(parsed.query.asker)] if mark == SPEAKER else [mark + term for term in parsed.own_name]
            named.insert(parsed.self_at, own)
        present = [people for people in named if any(map(counts.__getitem__, people))]
        first, later = (SPEAKER_FIRST, SPEAKER_LATER) if mark == SPEAKER else (SUBJECT_FIRST, SUBJECT_LATER)
        firsts = len(present) if parsed.joins_people else 1
        return [(person, first if n < firsts else later) for n, people in enumerate(present) for person in people]

    def saturated(self, counts: Array, lengths: Array, is_reply: Mask | None) -> Floats:
        """Returns BM25's worth of holding a word so often in a text so long: 1 for once in the mean length."""
        counts = np.minimum(counts, _MOST_REPEATS)
        mean = self._mean_lengths[0] if is_reply is None else self._mean_lengths.take(is_reply)
        relative = np.minimum(lengths.astype(np.float32) / mean, _LONGEST)
        worth: Floats = counts * (_SATURATION + 1) / (counts + _SATURATION * (1 + _LENGTH_EFFECT * (relative - 1)))
        return worth

    def distances(self, vectors: Floats) -> Floats:
        """Returns how far unit vectors are from the centre."""
        centre = self.centre
        distances: Floats = np.sqrt(np.maximum(1 + float(centre @ centre) - 2 * (vectors @ centre), _AT_CENTRE))
        return distances

    def centred_cosines(self, vectors: Floats, distances: Floats) -> Floats:
        """Returns the cosines of unit vectors with the query, as seen from the centre."""
        assert self.target is not None
        target = self.target
        scale = self.trust / math.sqrt(max(float(target @ target), _AT_CENTRE))
        cosines: Floats = (vectors @ target - float(self.centre @ target)) * scale / distances
        return cosines
