import logging
from datetime import UTC, datetime

import pytest

from memvouch import Unavailable
from memvouch.index.segment import Segment
from tests.support.checks import raises, texts
from tests.support.embedders import WordHashes

FILLER = [{"text": f"Chat line {number} about the weather", "thread": "chat"} for number in range(150)]


def test_meaning_finds_what_shares_no_word(ana):
    ana.remember_many([{"text": "I am allergic to peanuts"}, {"text": "The car needs new tyres"}])
    assert ana.recall("which food makes me ill?")[0].text == "I am allergic to peanuts"


@pytest.mark.parametrize("embedder", ["default", "none"])
def test_the_end_of_a_long_text_can_be_found(open_store, embedder):
    ana = open_store(embedder=embedder).actor("ana")
    note = "The committee went over the budget once more. " * 200 + "Finally, the beehives move to the orchard."
    ana.remember_many([{"text": note}, {"text": "Buy milk"}, {"text": "The garage door sticks"}])
    query = "where do the beehives go?" if embedder == "none" else "where will the honey bees live?"
    assert ana.recall(query)[0].text == note


@pytest.mark.parametrize("embedder", ["default", "none"])
def test_search_syntax_is_matched_as_text(open_store, embedder):
    ana = open_store(embedder=embedder).actor("ana")
    by_query = {
        "don't": "I don't drive",
        "multi-agent": "A multi-agent plan",
        "a/b": "We ran an a/b test",
        "C++": "The parser is in C++",
        "NOT": "The lamp is NOT broken",
        '"': 'The pipe is 3" wide',
    }
    ana.remember_many([{"text": text} for text in [*by_query.values(), "Vitamin C helps"]])
    assert {query: ana.recall(query)[0].text for query in by_query} == by_query


def test_the_newer_of_two_similar_facts_ranks_first(ana):
    ana.remember("I work at Acme", at="2025-01-10")
    ana.remember("I now work at Birch", at="2025-04-10")

    assert [(hit.text, hit.at.month) for hit in ana.recall("Where do I work?")] == [
        ("I now work at Birch", 4),
        ("I work at Acme", 1),
    ]
    assert texts(ana.recall("Where do I work?", as_of="2025-02-15")) == ["I work at Acme"]


def test_a_fact_that_is_said_again_is_the_newer_one(ana):
    for employer, month in [("Acme", 1), ("Birch", 3), ("Acme", 5)]:
        ana.remember(f"I work at {employer}", at=datetime(2025, month, 1, tzinfo=UTC))
    best = ana.recall("Where do I work?")[0]
    assert (best.text, best.at.month) == ("I work at Acme", 5)


def test_filters_are_exact_however_poorly_their_memories_match(ana):
    ana.remember_many([{"text": f"Task {n}", "metadata": {"priority": n}} for n in (1, 3, 5)] + FILLER)

    assert sorted(texts(ana.recall("the weather", where={"priority": {"gte": 3}}))) == ["Task 3", "Task 5"]
    assert len(ana.recall("the weather", kind="fact")) == 3
    assert len(ana.recall("task", thread="chat", limit=200)) == 150


def test_scripts_without_spaces_are_found_without_a_model(open_store):
    ana = open_store(embedder="none").actor("ana")
    ana.remember_many([{"text": "我喜欢北京烤鸭"}, {"text": "東京に住んでいます"}])
    assert [ana.recall(query)[0].text for query in ("烤鸭", "東京")] == ["我喜欢北京烤鸭", "東京に住んでいます"]


@pytest.mark.parametrize("embedder", ["default", "none"])
def test_relative_dates_resolve_against_when_they_were_said(open_store, embedder):
    ana = open_store(embedder=embedder).actor("ana")
    ana.remember("I moved yesterday", at="2023-05-24T10:00")
    ana.remember("I painted the fence yesterday", at="2023-08-02T10:00")
    assert ana.recall("What happened on 23 May 2023?")[0].text == "I moved yesterday"


def test_several_spaces_give_one_ranking(store, ana):
    store.spaces.create("shared:home", members=["ana"])
    ana.remember("The boiler is serviced in May", space="shared:home")
    ana.remember("The boiler hums")
    ana.remember("The cat hates the vet", space="shared:home")

    hits = ana.recall("when is the boiler serviced?")
    assert [hit.space_id for hit in hits] == ["shared:home", "personal:ana", "shared:home"]
    assert texts(ana.recall("boiler", spaces=["personal:ana"])) == ["The boiler hums"]


def test_a_text_that_the_embedder_refuses_is_stored_and_embedded_later(open_store):
    embedder = WordHashes(refuses=["second"])
    store = open_store(embedder=embedder)
    ana = store.actor("ana")

    saved = ana.remember_many([{"text": "first apple"}, {"text": "second pear"}, {"text": "third plum"}])

    assert [result.degraded for result in saved] == [(), ("embedding",), ()]
    assert [ana.recall(fruit)[0].text for fruit in ("apple", "pear", "plum")] == texts(saved)
    assert ana.recall("pear").degraded == ("vectors_pending",)
    embedder.refuses.clear()
    assert store.maintain().done["embedded"] == 1
    assert ana.recall("pear").degraded == ()
    assert ana.recall("pear")[0].why["meaning"] > 0


def test_without_a_model_the_engine_says_so_once(open_store, caplog):
    ana = open_store(embedder=WordHashes(refuses=[""])).actor("ana")
    with caplog.at_level(logging.WARNING, "memvouch"):
        ana.remember("one apple")
        ana.remember("two pears")
        hits = ana.recall("apple")
    assert (texts(hits), hits.degraded) == (["one apple"], ("embedding",))
    assert len(caplog.records) == 1


def test_a_read_fills_in_the_few_vectors_that_are_missing(open_store):
    without_model = open_store(embedder="none")
    without_model.actor("ana").remember_many([{"text": "I am allergic to peanuts"}, *FILLER])

    hits = open_store().actor("ana").recall("which food makes me ill?")

    assert (hits[0].text, hits.degraded) == ("I am allergic to peanuts", ())
    assert without_model.status().missing_vectors == 0


@pytest.mark.local
def test_another_model_of_the_same_size_is_noticed_and_never_mixed_in(open_store, caplog):
    first = open_store(embedder=WordHashes("first"))
    first.actor("ana").remember("green apple")
    second_model = WordHashes("second")
    second = open_store(embedder=second_model)

    assert second.actor("ana").remember("yellow pear").degraded == ("model_changed",)
    hits = second.actor("ana").recall("apple")
    assert (texts(hits), hits.degraded, second_model.seen) == (["green apple"], ("model_changed",), [])
    assert "reembed" in caplog.text

    assert second.reembed() == 2
    assert second.actor("ana").recall("apple").degraded == ()
    assert first.actor("ana").recall("apple").degraded == ("model_changed",)
    assert second.verify().ok


@pytest.mark.local
def test_reembedding_reports_progress_and_resumes(open_store):
    open_store(embedder=WordHashes("first", dim=16)).actor("ana").remember_many(FILLER * 2)
    store = open_store(embedder=WordHashes("second", dim=24))

    def interrupt(done, total):
        raise KeyboardInterrupt(done, total)

    with pytest.raises(KeyboardInterrupt) as interruption:
        store.reembed(interrupt)
    assert interruption.value.args == (256, 300)
    assert store.reembed() == 44
    assert store.actor("ana").recall("weather").degraded == ()


@pytest.mark.local
def test_a_model_that_cannot_answer_does_not_replace_one_that_could(open_store):
    store = open_store(embedder=WordHashes("first"))
    store.actor("ana").remember("green apple")
    with raises(Unavailable, "embedder_failed"):
        open_store(embedder=WordHashes("second", refuses=[""])).reembed()
    assert (store.status().stored_model, store.status().missing_vectors) == ("first@384", 0)


def test_ranking_is_the_same_from_rows_from_segments_and_after_a_rebuild(open_store, sql):
    def ranking(store):
        return [(hit.memory_id, round(hit.score, 5)) for hit in store.actor("ana").recall("line 7 of the weather chat")]

    store = open_store()
    for start in range(0, 150, 30):
        store.actor("ana").remember_many(FILLER[start : start + 30])
        grown = ranking(store)
    assert sql("SELECT sum(entries) FROM mv_segments")[0][0] >= 150 - 64

    assert ranking(open_store()) == grown
    sql("DELETE FROM mv_segments")
    assert ranking(open_store()) == grown
    store.rebuild()
    assert ranking(store) == grown


def test_an_index_whose_segments_are_gone_is_built_once_by_its_first_search(open_store, sql, monkeypatch):
    open_store(embedder="none").actor("ana").remember_many(FILLER)
    sql("DELETE FROM mv_segments")
    built, build = [], Segment.build
    monkeypatch.setattr(Segment, "build", lambda new, *rest, **more: built.extend(new) or build(new, *rest, **more))
    assert open_store(embedder="none").actor("ana").recall("weather")
    assert len(built) == len(FILLER)
    assert sql("SELECT sum(entries) FROM mv_segments") == [(len(FILLER),)]


def test_a_few_long_memories_are_indexed_once_and_not_by_every_process(open_store, sql):
    ana = open_store(embedder="none").actor("ana")
    for number in range(3):
        ana.remember(f"Report {number}. " + "The committee went over the budget once more. " * 1000, thread="minutes")
    assert len(open_store(embedder="none").actor("ana").recall("budget")) == 3
    assert sql("SELECT sum(entries) FROM mv_segments") == [(3,)]


@pytest.mark.local
def test_the_index_cache_stays_within_its_size(open_store):
    store = open_store(embedder=WordHashes(dim=2048), config={"search": {"cache_megabytes": 1}})
    for name in "abcdefgh":
        store.actor(name).remember_many([*FILLER[:100], {"text": f"I am {name} the gardener"}])
    for name in "abcdefgha":
        assert store.actor(name).recall("gardener")[0].text == f"I am {name} the gardener"
        assert 200_000 < store._engine.catalog.indexes.size <= 2**20
