from dataclasses import replace

import numpy as np
import pytest

from memvouch.embedding.model import Encoding
from memvouch.index.segment import Segment, stamp
from memvouch.index.vectors import pack
from memvouch.text.analyzer import Analyzer
from memvouch.types.filters import Where
from tests.index.entries import ANALYZER, entry, packed, random_vectors

VECTORS = random_vectors(4, 20)
ENTRIES = [
    entry(1, "I moved to Oslo yesterday", vectors=packed(VECTORS[0]), metadata={"note": "a\nb\u2028\r"}),
    entry(4, "Order ORD-4471 ships on 3 March 2025!", speaker="Dana", thread="shop", metadata={"n": 2**70}),
    entry(6, "A long note on Oslo", vectors=pack(["a", "b"], [Encoding(vector) for vector in VECTORS[1:3]])),
    entry(9, "東京", vectors=packed(VECTORS[3])),
]


def assert_same(one, other):
    for ours, theirs in zip(one._arrays(), other._arrays(), strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        assert np.allclose(ours, theirs, atol=1e-6) if ours.dtype.kind == "f" else np.array_equal(ours, theirs)


def test_merged_segments_equal_one_built_whole():
    merged = Segment.merge([Segment.build([one], ANALYZER) for one in ENTRIES])
    assert_same(merged, Segment.build(ENTRIES, ANALYZER))


@pytest.mark.parametrize("erased", ENTRIES)
def test_an_erased_entry_leaves_the_bytes_of_a_segment_that_never_had_it(erased):
    rest = [one for one in ENTRIES if one is not erased]
    remaining = Segment.build(ENTRIES, ANALYZER).without([erased.seq])
    assert remaining.to_bytes() == Segment.build(rest, ANALYZER).to_bytes()


@pytest.mark.parametrize("late", [[0], [2], [0, 3], [0, 2, 3]])
def test_late_vectors_leave_a_segment_as_if_it_had_been_built_with_them(late):
    early = [replace(one, vectors=None) if n in late else one for n, one in enumerate(ENTRIES)]
    completed = Segment.build(early, ANALYZER).with_vectors([ENTRIES[n] for n in late], ANALYZER, default_model=False)
    assert_same(completed, Segment.build(ENTRIES, ANALYZER))


def test_an_emptied_segment_can_be_stored_and_merged():
    full = Segment.build(ENTRIES, ANALYZER)
    empty = Segment.from_bytes(full.without([1, 4, 6, 9]).to_bytes())
    assert len(empty) == 0
    assert_same(Segment.merge([empty, full]), full)


def test_loading_copies_nothing():
    built = Segment.build(ENTRIES, ANALYZER)
    loaded = Segment.from_bytes(built.to_bytes())
    assert_same(loaded, built)
    assert not any(array.flags.owndata or not array.flags.aligned for array in loaded._arrays())


def test_metadata_survives_line_breaks_and_large_integers():
    segment = Segment.from_bytes(Segment.build(ENTRIES, ANALYZER).to_bytes())
    assert segment.matching(Where.parse({"n": 2**70})).tolist() == [False, True, False, False]
    assert segment.matching(Where.parse({"note": "a\nb\u2028\r"})).tolist() == [True, False, False, False]


def test_vectors_of_two_sizes_are_refused():
    with pytest.raises(ValueError, match="different models"):
        Segment.build([ENTRIES[0], entry(2, vectors=packed(random_vectors(1, 8)[0]))], ANALYZER)


def test_another_stemmer_makes_segments_stale():
    assert stamp(Analyzer("english")) == stamp(ANALYZER) != stamp(Analyzer("german"))
