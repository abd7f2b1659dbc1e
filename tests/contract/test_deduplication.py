from datetime import timedelta

import pytest

from memvouch import verify_receipt
from tests.support.checks import texts
from tests.support.embedders import WordHashes

FACT, REWORDED = "The dog is running through the park", "A dog is running through the park."


def test_a_merge_keeps_the_id_and_every_wording_with_its_author_and_receipt(store, ana, ben):
    store.spaces.create("shared:home", members=["ana", "ben"])
    first = ana.remember(FACT, space="shared:home")
    second = ben.remember(REWORDED, space="shared:home")

    assert (second.operation, second.memory_id) == ("merge", first.memory_id)
    assert 0.9 < second.similarity < 1
    assert [(memory.text, memory.author) for memory in ana.history(first.memory_id)] == [
        (FACT, "ana"),
        (REWORDED, "ben"),
    ]
    assert ana.receipts(first.memory_id) == [first.receipt, second.receipt]
    assert verify_receipt(second.receipt, store.public_key)
    assert len(ana.recall("dog")) == 1


@pytest.mark.parametrize(
    ("strategy", "shown"), [("append_context", [REWORDED]), ("keep_first", [FACT]), ("link_only", [FACT, REWORDED])]
)
def test_the_strategy_decides_which_wording_is_shown(open_store, strategy, shown):
    ana = open_store(config={"dedupe": {"strategy": strategy}}).actor("ana")
    ana.remember(FACT)
    saved = ana.remember(REWORDED)
    assert texts(ana.memories()) == shown
    assert ana.get(saved.memory_id).text == shown[-1]


def test_today_said_on_another_day_is_another_fact(open_store):
    ana = open_store(embedder="none").actor("ana")
    days = ["2024-01-05T09:00", "2024-06-05T09:00", "2024-06-05T17:00"]
    operations = [ana.remember("Went to the dentist today", at=day).operation for day in days]
    assert operations == ["create", "create", "merge"]
    assert texts(ana.memories(until="2024-02-01")) == ["Went to the dentist today"]


def test_facts_that_differ_are_never_merged(store):
    pairs = [
        ("The report is due on March 3", "The report is due on March 4"),
        ("Always use tabs", "Never use tabs"),
        ("Dana works at Acme", "Dana runs the Acme book club"),
        ("Dana reports to Lee", "Lee reports to Dana"),
        ("My card is 4111 1111 1111 1111", "My card is 5500 0055 5555 5559"),
    ]
    for number, pair in enumerate(pairs):
        actor = store.actor(f"actor {number}")
        assert [actor.remember(text).operation for text in pair] == ["create", "create"]
        assert len(list(actor.memories())) == 2


def test_equal_words_stay_apart_where_their_setting_differs(ana):
    settings = [
        {},
        {"thread": "chat"},
        {"thread": "chat"},
        {"key": "k"},
        {"metadata": {"n": 1}},
        {"metadata": {"n": True}},
        {"ttl": timedelta(days=1)},
        {"pinned": True},
        {"speaker": "Ben"},
        {"dedupe": False},
    ]
    assert {ana.remember(FACT, **setting).operation for setting in settings} == {"create"}


def test_what_two_people_say_of_themselves_stays_apart(store, ana, ben):
    store.spaces.create("shared:home", members=["ana", "ben"])
    said = [actor.remember("I am allergic to nuts", space="shared:home") for actor in (ana, ben, ana)]
    assert [saved.operation for saved in said] == ["create", "create", "merge"]


def test_only_identical_text_merges_beyond_the_window(ana, clock):
    ana.remember(FACT)
    clock.advance(hours=169)
    assert ana.remember(REWORDED).operation == "create"
    clock.advance(days=900)
    assert ana.remember(FACT).operation == "merge"


def test_identical_text_merges_without_a_model(open_store):
    ana = open_store(embedder="none").actor("ana")
    assert [ana.remember(text).operation for text in (FACT, f" {FACT}\n")] == ["create", "merge"]


def test_a_merge_renews_an_equal_ttl(ana, clock):
    ana.remember(FACT, ttl=timedelta(days=2))
    clock.advance(days=1)
    merged = ana.remember(FACT, ttl=timedelta(days=2))
    assert ana.get(merged.memory_id).expires_at == clock.now + timedelta(days=2)
    assert merged.operation == "merge"


def test_nothing_merges_into_what_a_memory_used_to_say(ana):
    ana.update(ana.remember("Dana works at Acme").memory_id, "Dana works at Birch")
    assert ana.remember("Dana works at Acme").operation == "create"


def test_links_stay_true_through_updates_and_erasure(ana):
    third = ana.remember("The report is due on March 3").memory_id
    fourth = ana.remember("The report is due on March 4", request_id="fourth")
    assert fourth.related == (third,)
    assert texts(ana.related(third)) == [fourth.text]

    ana.update(third, "The cat needs her shots")
    assert ana.related(fourth.memory_id) == ana.related(third) == []

    assert ana.update(third, "The report is due on March 5").related == (fourth.memory_id,)
    ana.forget(third)
    assert ana.related(fourth.memory_id) == []
    assert ana.remember("The report is due on March 4", request_id="fourth").related == ()


def test_a_run_of_writes_links_to_its_own_facts_but_not_to_erased_or_replaced_ones(open_store):
    ana = open_store(embedder=WordHashes()).actor("ana")
    elsewhere = open_store(embedder=WordHashes()).actor("ana")
    ana.remember_many([{"text": "Something else"}, {"text": "And another matter"}])

    def remember(last_word):
        return ana.remember(f"The spare key to the garden shed lies under the blue flower pot by {last_word}")

    one, two, three = (remember(word) for word in ("one", "two", "three"))
    assert (one.related, two.related, set(three.related)) == ((), (one.memory_id,), {one.memory_id, two.memory_id})
    elsewhere.forget(one.memory_id)
    elsewhere.update(two.memory_id, "Nothing of the kind")
    assert remember("four").related == (three.memory_id,)
