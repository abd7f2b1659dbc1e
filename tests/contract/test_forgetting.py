from datetime import timedelta

import pytest

from memvouch import NotFound, verify_receipt
from tests.support.checks import raises, texts

HOME = "shared:home"


@pytest.fixture
def store(open_store):
    store = open_store(embedder="none")
    store.spaces.create(HOME, members=["ana", "ben"])
    yield store
    assert store.verify().problems == ()


def test_erasure_takes_every_version_and_gives_a_receipt(store, ana, location):
    first = ana.remember("I live in Oslo", key="city")
    ana.remember("I live in Rome", key="city")

    erasure = ana.forget(key="city")

    assert (erasure.count, erasure.purged) == (1, not location.startswith("postgres"))
    assert (erasure.receipt.operation, erasure.receipt.memory_id) == ("erase", first.memory_id)
    assert verify_receipt(erasure.receipt.to_dict(), store.public_key)
    assert store.verify(first.receipt).ok
    assert texts(ana.recall("live", as_of="2030-01-01")) == texts(store.export_actor("ana").memories) == []
    with raises(NotFound, "memory_not_found"):
        ana.history(first.memory_id)
    assert (ana.forget(key="city").count, ana.remember("I live in Bern", key="city").version) == (0, 1)


def test_a_dry_run_counts_and_changes_nothing(store, ana):
    saved = ana.remember("Keep me")
    end = store.checkpoint().seq
    for erasure in (
        ana.forget(where={}, dry_run=True),
        store.forget_actor("ana", dry_run=True),
        store.spaces.delete("personal:ana", dry_run=True),
    ):
        assert (erasure.memory_ids, erasure.receipt, erasure.purged) == ((saved.memory_id,), None, False)
    assert (texts(ana.memories()), store.checkpoint().seq) == (["Keep me"], end)


@pytest.mark.parametrize(
    ("selector", "left"),
    [
        ({"where": {"tag": "work"}}, ["b", "c"]),
        ({"thread": "chat"}, ["a"]),
        ({"since": "2025-02-01", "until": "2025-03-01"}, ["a", "c"]),
        ({"thread": "chat", "until": "2025-03-01"}, ["a", "c"]),
        ({"where": {"tag": "none has this"}}, ["a", "b", "c"]),
    ],
)
def test_filters_erase_what_they_match_in_ones_own_space(ana, selector, left):
    ana.remember("a", metadata={"tag": "work"}, at="2025-01-01")
    ana.remember("b", thread="chat", at="2025-02-01")
    ana.remember("c", thread="chat", at="2025-03-01")
    ana.remember("shared", thread="chat", metadata={"tag": "work"}, at="2025-02-01", space=HOME)

    assert ana.forget(**selector).count == 3 - len(left)
    assert texts(ana.memories()) == [*left, "shared"]


@pytest.mark.parametrize("where", [{}, {"tag": "x"}])
def test_filters_reach_what_has_expired_or_is_still_to_come(store, ana, clock, where):
    ana.remember("Expired", ttl=timedelta(hours=1), metadata={"tag": "x"})
    ana.remember("To come", key="k", at=clock.now + timedelta(days=9), metadata={"tag": "x"})
    clock.advance(hours=2)
    assert ana.forget(where=where).count == 2
    assert store.export_actor("ana").memories == ()


def test_erasing_thousands_leaves_none_and_spares_others(ana, ben):
    ana.remember_many([{"text": f"Fact number {number}"} for number in range(2500)])
    ben.remember("Fact number 7")
    before = list(ben.memories())

    assert ana.forget(where={}).count == 2500
    assert texts(ana.memories()) == texts(ana.recall("fact")) == []
    assert list(ben.memories()) == before


def test_erasure_follows_derivation_without_telling_of_other_spaces(ana, ben):
    source = ana.remember("I am expecting", space=HOME)
    summary = ana.remember("Ana's news", derived_from=[source.memory_id])
    ana.update(summary.memory_id, "Ana's big news")
    ana.remember("Plan leave", derived_from=[summary.memory_id])
    ben.remember("Buy a present", derived_from=[source.memory_id])
    ben.remember("Unrelated")

    assert ana.forget(source.memory_id).count == 3
    assert (texts(ana.memories()), texts(ben.memories())) == ([], ["Unrelated"])
    with raises(NotFound, "memory_not_found"):
        ana.remember("Too late", derived_from=[source.memory_id])


def test_a_fact_with_grounds_of_its_own_outlives_a_source_that_repeated_it(ana):
    fact = ana.remember("Dana likes tea")
    source = ana.remember("Dana asked for tea", thread="chat")
    ana.remember("Dana likes  tea", derived_from=[source.memory_id])

    assert ana.forget(source.memory_id).memory_ids == (source.memory_id,)
    assert texts(ana.history(fact.memory_id)) == texts(ana.memories()) == ["Dana likes tea"]


def test_forgetting_an_actor_covers_what_exporting_them_shows(store, ana, ben):
    ana.remember("Her own")
    ana.remember("She wrote this at home", space=HOME)
    ben.remember("Ben's note on her", about=["ana"])
    ben.remember("Ben's own")
    ben.remember("Ben wrote this at home", space=HOME)
    hers = ["Her own", "She wrote this at home", "Ben's note on her"]

    export = store.export_actor("ana")
    assert (texts(export.memories), export.memberships) == (hers, {"personal:ana": "write", HOME: "write"})
    assert all(verify_receipt(record.receipt, store.public_key) for record in export.records)

    erasure = store.forget_actor("ana")

    assert (erasure.count, erasure.receipt.actor.person_id) == (3, "ana")
    assert verify_receipt(erasure.receipt, store.public_key)
    assert texts(ben.memories()) == ["Ben's own", "Ben wrote this at home"]
    assert (store.actors(), store.spaces.members(HOME)) == (["ben"], {"ben": "write"})
    assert store.spaces.list() == ["personal:ben", HOME]
    assert "ana" not in str([event.payload for event in store.events()])
    ana.remember("A new start")
    assert texts(ana.memories()) == ["A new start"]


def test_forgetting_an_actor_takes_their_words_and_leaves_others_versions(store, ana, ben):
    ben.remember("Ben's rota", key="rota", space=HOME)
    ana.remember("Ana's rota", key="rota", space=HOME)
    ben.update(ana.remember("Ana's list", space=HOME).memory_id, metadata={"seen": True})
    ana.remember("Bins on Monday", space=HOME)
    ben.remember("Bins on Monday", space=HOME)

    store.forget_actor("ana")

    assert [(memory.text, memory.author) for memory in ben.memories()] == [
        ("Ben's rota", "ben"),
        ("Bins on Monday", "ben"),
    ]
    assert ben.get(key="rota").text == ben.recall("rota")[0].text == "Ben's rota"


def test_a_deleted_space_leaves_nothing_to_one_of_the_same_name(store, ana, ben):
    ana.remember_many([{"text": f"Note {number}", "space": HOME} for number in range(80)])
    assert len(ben.recall("note")) == 10

    assert store.spaces.delete(HOME).count == 80

    store.spaces.create(HOME, members=["ana"])
    assert texts(ana.recall("note")) == texts(ben.recall("note")) == []
    assert store.spaces.members(HOME) == {"ana": "write"}


def test_an_erasure_is_announced_with_ids_alone(store, ana):
    saved = ana.remember("Gone soon")
    erasure = ana.forget(saved.memory_id)
    [event] = store.events(topic="memory.erased")
    assert event.payload == {
        "actor_id": "ana",
        "space_id": "personal:ana",
        "reason": "erase",
        "episode": erasure.receipt.seq,
        "memory_ids": [saved.memory_id],
        "count": 1,
    }
