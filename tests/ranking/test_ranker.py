"""What holds for any embedder."""

import random
import re
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memvouch.embedding import Encoding
from memvouch.types.filters import Filters, Where
from tests.index.entries import day, random_vectors, unit
from tests.ranking.spaces import NOW, RANKER, Space, said


def hashing(dim, *, tokens):
    """An embedder to which each word means something of its own."""

    def encode(text):
        words = list(re.finditer(r"\w+", text))
        vectors = np.concatenate([random_vectors(1, dim, zlib.crc32(w[0].lower().encode())) for w in words] or [[]])
        if not words:
            return Encoding(random_vectors(1, dim)[0])
        spans = np.array([word.span() for word in words], np.int32)
        return Encoding(unit(vectors.sum(axis=0) + 1e-3), *((vectors, spans) if tokens else ()))

    return encode


MODELS = [hashing(3, tokens=True), hashing(61, tokens=True), hashing(61, tokens=False), hashing(384, tokens=True)]
with_any_model = pytest.mark.parametrize("encode", MODELS)
with_or_without_a_model = pytest.mark.parametrize("encode", [None, *MODELS[1:]])


def chatter(count, seed=0):
    rng = random.Random(seed)
    words = [f"word{a}{b}" for a in "bcdfgk" for b in "aiou"]
    return [
        said(rng.choice(["ana", "ben"]), " ".join(rng.choices(words, k=5)), rng.choice([None, "a", "b"]))
        | {"metadata": {"n": rng.randrange(40)}}
        for _ in range(count)
    ]


@with_any_model
@pytest.mark.parametrize("limit", [1, 10, 300])
def test_a_model_returns_as_many_as_pass_the_filters(encode, limit):
    space = Space(chatter(400), encode, per_segment=150)
    for filters in [{}, {"where": Where.parse({"n": 7})}, {"kind": "fact", "as_of": day(20)}, {"thread": "none"}]:
        passing = set(space.index.select(Filters(**filters), NOW)[1].tolist())
        found = [hit.seq for hit in space.rank("wordba", limit=limit, **filters)]
        assert len(set(found)) == len(found) == min(limit, len(passing))
        assert set(found) <= passing


@with_or_without_a_model
def test_ranking_does_not_depend_on_how_the_index_is_divided(encode):
    whole, divided = (Space(chatter(300), encode, per_segment=n).rank("Ben wordba wordko") for n in (300, 37))
    assert [hit.seq for hit in whole] == [hit.seq for hit in divided]
    assert [hit.score for hit in whole] == pytest.approx([hit.score for hit in divided], abs=2e-4)


@with_or_without_a_model
def test_an_erased_memory_leaves_no_mark_on_the_ranking(encode):
    erased = Space([*chatter(60), *["wordba wordba secret"] * 30], encode, per_segment=40)
    erased.index.remove(range(61, 91))
    ours, theirs = (space.rank("wordba secret") for space in (erased, Space(chatter(60), encode)))
    assert [hit.seq for hit in ours] == [hit.seq for hit in theirs]
    assert [hit.score for hit in ours] == pytest.approx([hit.score for hit in theirs], abs=2e-4)


def test_two_spaces_rank_as_one_that_holds_both():
    texts = ["plum jam", "plum pie recipe", "quince pie", "apple pie with plum sauce", "pear"]
    apart = Space(texts[:2]).rank("plum pie", Space([{"text": t, "at": day(9)} for t in texts[2:]], first_seq=3))
    assert apart == Space(texts).rank("plum pie")


def test_a_match_by_meaning_alone_is_found_in_a_large_space():
    vectors = random_vectors(5000, 384)
    query = unit(vectors[1234] + 1.5 * random_vectors(1, 384, seed=1)[0])
    space = Space(map(str, range(5000)), lambda text: Encoding(query if text == "it" else vectors[int(text)]), 1, 2000)
    assert space.first("it") == "1234"


@with_or_without_a_model
def test_scores_fall_from_at_most_one_and_the_signals_add_up_to_them(encode):
    hits = Space(chatter(100), encode).rank("What did I say about wordba on 5 January 2025?", limit=30)
    scores = [hit.score for hit in hits]
    assert scores == sorted(scores, reverse=True)
    assert 0 <= scores[-1] < scores[0] <= 1
    assert [sum(hit.why.values()) for hit in hits] == pytest.approx(scores)
    assert {"words", "dates", "speaker", "neighbours"} <= {signal for hit in hits for signal in hit.why}


@with_or_without_a_model
def test_a_smaller_limit_gives_the_start_of_the_same_ranking(encode):
    space = Space(chatter(300), encode)
    assert space.rank("wordba wordko", limit=3) == space.rank("wordba wordko", limit=30)[:3]


def test_without_a_model_a_memory_needs_evidence():
    space = Space(["I like tea", said("ana", "I ski"), said("ben", "Nice"), said("ana", "I row", thread="other")])
    assert space.texts("Where is my bicycle?") == []
    assert space.texts("Do I ski?") == ["I ski", "Nice"]


@pytest.mark.parametrize("dim", [3, 8, 32])
def test_chance_likeness_of_small_vectors_does_not_outweigh_a_word(dim):
    def noise(text):
        return Encoding(random_vectors(1, dim, zlib.crc32(text.encode()))[0])

    space = Space([f"note {number}" for number in range(200)], noise)
    assert [space.first(str(number)) for number in range(20)] == [f"note {number}" for number in range(20)]


@pytest.mark.parametrize("encode", MODELS[1:])
def test_a_memory_that_waits_for_its_vector_is_found_by_its_words(encode):
    assert Space([{"text": "the zebra", "vectors": None}, *chatter(400)], encode).first("zebra") == "the zebra"


@with_or_without_a_model
def test_a_merged_wording_counts_for_its_memory_until_a_new_version(encode):
    memories = ["my sofa", "a lamp", {"text": "my couch", "origin": 1, "wording": True}]
    assert Space(memories, encode).first("couch") == "my sofa"
    updated = Space([*memories, {"text": "my hammock", "origin": 1}], encode)
    assert not any("words" in hit.why for hit in updated.rank("couch sofa"))
    assert updated.first("couch", as_of=day(2)) == "my sofa"


@with_or_without_a_model
def test_many_wordings_of_one_memory_do_not_crowd_out_others(encode):
    wordings = [{"text": "tea", "origin": 1, "wording": True}] * 500
    assert Space(["tea", "tea with lemon and honey", *wordings], encode).texts("tea") == [
        "tea",
        "tea with lemon and honey",
    ]


@with_or_without_a_model
@pytest.mark.parametrize("identifier", ["ORD-4471", "E_CONN_RESET", "main.py", "88213907", "C++", "a/b"])
def test_an_exact_identifier_outranks_every_other_word(encode, identifier):
    question = "why was the late parcel for the angry customer in Oslo sent back damaged"
    rivals = [f"{question} ORD-{number} main c a b" for number in range(4472, 4772)]
    hits = Space([f"See {identifier}.", *rivals], encode).rank(f"{question}, {identifier}?")
    assert hits[0].seq == 1
    assert [hit.seq for hit in hits if "identifier" in hit.why] == [1]
    assert hits[0].score >= 0.9


def test_ranking_goes_on_when_word_vectors_cannot_be_fetched():
    space = Space(["plum jam", "pear"], MODELS[-1])
    space.fetch = lambda seqs: {}
    assert space.texts("plum") == ["plum jam", "pear"]


@with_or_without_a_model
def test_an_empty_space_has_no_hits(encode):
    assert Space([], encode).rank("anything") == []
    assert Space([{"text": "gone", "expires_at": day(1)}], encode).rank("gone") == []


@settings(max_examples=60)
@given(st.lists(st.text(min_size=1), min_size=1, max_size=3), st.text(min_size=1), st.sampled_from([None, *MODELS]))
def test_any_text_can_be_ranked_for_any_query(texts, query, encode):
    with np.errstate(all="raise", under="ignore"):
        hits = Space([*texts, said("ben", texts[0])], encode).rank(query)
    assert all(0 <= hit.score <= 1 for hit in hits)
    assert encode is None or len(hits) == len(texts) + 1


@with_or_without_a_model
@pytest.mark.parametrize("seed", range(2))
def test_a_longer_list_begins_with_the_shorter_one(encode, seed):
    rng = random.Random(seed)
    words = ["garden", "budget", "plumber", "tap", "kitchen", "paint", "roof", "window", "door", "floor"]
    texts = [" ".join(rng.choices(words, k=rng.randint(1, 6))) + rng.choice(["", "?"]) for _ in range(300)]
    chat = [said(rng.choice(["user", "assistant"]), text, f"t{n // 9}") for n, text in enumerate(texts)]
    space = Space(list(map(rng.choice, zip(texts, chat, strict=True))), encode)
    query = "Which " + " ".join(rng.sample(words, 3))
    longest = space.rank(query, limit=1000)
    assert len({hit.seq for hit in longest}) == len(longest) > 129
    assert [hit.score for hit in longest] == sorted((hit.score for hit in longest), reverse=True)
    for limit in (1, 10, 20, 32, 33, 100, 129):
        assert space.rank(query, limit=limit) == longest[:limit]


@with_or_without_a_model
def test_of_many_spaces_those_with_the_answers_are_searched_and_a_long_list_reaches_all(encode):
    texts = [f"{text} today" for text in ["a plum jam", "the plum tree", *(f"filler{n}x" for n in range(138))]]
    first, *others = [Space([text], encode, first_seq=seq) for seq, text in reversed(list(enumerate(texts, 1)))]
    assert {hit.seq for hit in first.rank("plum today", *others, limit=2)} == {1, 2}
    everything = first.rank("plum today", *others, limit=200)
    assert len({hit.seq for hit in everything}) == len(texts)
    assert everything[:40] == first.rank("plum today", *others, limit=40)


def test_an_instruction_in_one_of_many_spaces_is_a_candidate_for_a_request():
    encode, query = MODELS[-1], "Write a note on the plum harvest"
    others = [Space([f"note on the plum harvest of farm{n}x"], encode, first_seq=n + 2) for n in range(50)]
    own = Space(["Always answer in French."], encode)
    found = RANKER.assess(*own._arguments(query, others), own.fetch)
    assert 1 in found.evidence.pool.current
    assert len(found.evidence.pool) < len(others)
