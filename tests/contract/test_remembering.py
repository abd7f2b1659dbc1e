import json
from datetime import UTC, date, datetime, timedelta, timezone

import pytest

from memvouch import Conflict, Denied, InvalidInput, NotFound
from tests.support.checks import raises, texts


def test_a_memory_reads_back_as_it_was_written(open_store, ana, clock):
    metadata = {"big": 2**70, "ratio": 0.1, "nested": {"🙂": [None, True, "a\0b"]}}
    text = "  Line one\r\n\0 ünïcödé 🙂  "
    saved = ana.remember(text, at="2024-02-29T23:30:00.000123+05:45", speaker="Ana", thread="t", metadata=metadata)

    memory = open_store().actor("ana").get(saved.memory_id)

    assert (memory.text, memory.metadata, memory.speaker, memory.thread) == (text, metadata, "Ana", "t")
    assert memory.at.isoformat() == "2024-02-29T23:30:00.000123+05:45"
    assert (memory.space_id, memory.author, memory.version, memory.recorded_at) == ("personal:ana", "ana", 1, clock.now)


def test_results_are_immutable_and_turn_into_json(ana):
    saved = ana.remember("The kettle is broken")
    hits = ana.recall("kettle")

    for result in (saved, ana.get(saved.memory_id), hits, hits[0], ana.forget(saved.memory_id)):
        assert json.loads(json.dumps(result.to_dict())) == result.to_dict()
    with pytest.raises(AttributeError):
        saved.text = "changed"


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("2025-01-15T09:00", "2025-01-15T09:00:00+01:00"),
        ("2025-07-15T09:00", "2025-07-15T09:00:00+02:00"),
        (date(2025, 1, 15), "2025-01-15T00:00:00+01:00"),
        ("2025-01-15T09:00Z", "2025-01-15T09:00:00+00:00"),
        (None, "2025-06-01T14:00:00+02:00"),
    ],
)
def test_a_time_without_an_offset_is_in_the_configured_zone(open_store, given, expected):
    ana = open_store(config={"timezone": "Europe/Oslo"}).actor("ana")
    assert ana.get(ana.remember("Dentist", at=given).memory_id).at.isoformat() == expected


def test_writing_a_key_again_adds_a_version(ana):
    first = ana.remember("Monday's plan", key="daily")
    second = ana.remember("Tuesday's plan", key="daily")

    assert (second.memory_id, second.operation, second.version) == (first.memory_id, "update", 2)
    assert ana.get(key="daily").text == "Tuesday's plan"
    assert texts(ana.history(first.memory_id)) == ["Monday's plan", "Tuesday's plan"]
    assert texts(ana.recall("Monday's plan")) == texts(ana.memories()) == ["Tuesday's plan"]


def test_the_latest_version_is_current_whatever_the_order_of_arrival(ana):
    for city, at in [("Oslo", "2022-01-01"), ("Rome", "2024-01-01"), ("Bern", "2020-01-01")]:
        saved = ana.remember(f"I live in {city}", key="city", at=at)

    assert ana.get(key="city").text == "I live in Rome"
    assert texts(ana.history(saved.memory_id)) == ["I live in Bern", "I live in Oslo", "I live in Rome"]
    assert texts(ana.recall("where do I live?", as_of="2023-06-01")) == ["I live in Oslo"]
    assert texts(ana.recall("where do I live?", as_of="2019-06-01")) == []


def test_a_version_dated_ahead_becomes_current_when_its_time_comes(ana, clock):
    ana.remember("The rent is 1,100", key="rent", at=clock.now + timedelta(days=30))
    with raises(NotFound, "not_yet_current"):
        ana.get(key="rent")

    ana.remember("The rent is 1,000", key="rent")
    assert texts(ana.recall("rent")) == [ana.get(key="rent").text] == ["The rent is 1,000"]

    clock.advance(days=30)
    assert texts(ana.recall("rent")) == [ana.get(key="rent").text] == ["The rent is 1,100"]


def test_a_lone_memory_about_the_future_is_found_at_once(ana, clock):
    saved = ana.remember("Flight to Lisbon", at=clock.now + timedelta(days=9))
    ana.update(saved.memory_id, "Flight to Porto")
    assert texts(ana.recall("flight")) == ["Flight to Porto"]


def test_the_newest_write_wins_after_the_clock_jumps_back(ana, clock):
    ana.remember("first", key="k")
    clock.advance(hours=-5)
    ana.remember("second", key="k")
    assert texts(ana.memories()) == [ana.get(key="k").text] == ["second"]


def test_an_update_keeps_what_it_does_not_name(ana, clock):
    saved = ana.remember("Tea", key="drink", metadata={"a": 1}, ttl=timedelta(days=9), pinned=True, about=["ben"])
    before = ana.get(saved.memory_id)
    clock.advance(days=1)

    ana.update(saved.memory_id, metadata={"b": 2})
    after = ana.get(saved.memory_id)
    assert (after.text, after.metadata, after.version, after.at) == ("Tea", {"b": 2}, 2, before.at)

    ana.update(saved.memory_id, "Coffee")
    after = ana.get(key="drink")
    assert (after.text, after.metadata, after.at) == ("Coffee", {"b": 2}, clock.now)
    assert (after.expires_at, after.pinned, after.about) == (before.expires_at, True, ("ben",))


def test_an_update_from_a_stale_version_is_a_conflict(ana):
    saved = ana.remember("Draft one")
    ana.update(saved.memory_id, "Draft two", if_version=1)
    with raises(Conflict, "version_mismatch"):
        ana.update(saved.memory_id, "Draft three", if_version=1)
    assert ana.get(saved.memory_id).text == "Draft two"


def test_an_expired_memory_is_never_returned_and_maintain_erases_it(store, ana, clock):
    saved = ana.remember("The door code is on the fridge", key="door", ttl=timedelta(hours=1))
    renewed = ana.remember("The parcel is next door", ttl=timedelta(hours=1))
    ana.update(renewed.memory_id, ttl=timedelta(days=1))
    assert len(ana.recall("door")) == 2

    clock.advance(hours=1)

    assert texts(ana.recall("door")) == texts(ana.memories()) == ["The parcel is next door"]
    for read in (lambda: ana.get(key="door"), lambda: ana.get(saved.memory_id), lambda: ana.history(saved.memory_id)):
        with raises(NotFound, "memory_not_found"):
            read()
    assert store.maintain().done["expired"] == 1
    assert texts(store.export_actor("ana").memories) == ["The parcel is next door"] * 2


def test_an_expired_key_is_free_for_a_new_memory(store, ana, clock):
    old = ana.remember("Old code", key="door", ttl=timedelta(hours=1))
    clock.advance(hours=2)
    new = ana.remember("New code", key="door")
    store.maintain()

    assert new.memory_id != old.memory_id
    assert texts(ana.history(new.memory_id)) == [ana.get(key="door").text] == ["New code"]


def test_a_retry_returns_the_first_result(open_store, ana, ben, clock):
    first = ana.remember("Hello", thread="chat", request_id="r1")
    clock.advance(minutes=5)

    assert open_store().actor("ana").remember("Hello", thread="chat", request_id="r1") == first
    assert ben.remember("Hello", thread="chat", request_id="r1").memory_id != first.memory_id
    assert texts(ana.memories()) == ["Hello"]
    with raises(Conflict, "request_mismatch"):
        ana.remember("Goodbye", thread="chat", request_id="r1")


def test_a_retry_never_brings_back_what_was_erased(store, ana):
    ana.remember("A secret", request_id="r1")
    store.forget_actor("ana")

    with raises(Conflict, "request_erased"):
        ana.remember("A secret", request_id="r1")
    assert ana.used_request_ids(["r1", "r2"]) == {"r1": None}
    assert texts(ana.memories()) == []


def test_a_batch_is_stored_whole_or_not_at_all(ana):
    ana.remember("Used", request_id="used")
    good = {"text": "Fine", "thread": "t"}
    for bad, error in [
        ({"text": ""}, InvalidInput),
        ({"text": "x", "space": "personal:ben"}, Denied),
        ({"text": "Other", "request_id": "used"}, Conflict),
    ]:
        with pytest.raises(error, match=r"items\[2\]"):
            ana.remember_many([good, good, bad])
    assert texts(ana.memories()) == ["Used"]
    assert ana.remember_many([]) == []


def test_later_items_of_a_batch_see_earlier_ones(ana):
    items = [{"text": "One", "key": "k"}, {"text": "Two", "key": "k"}, {"text": "Same"}, {"text": "Same"}]
    assert [saved.operation for saved in ana.remember_many(iter(items))] == ["create", "update", "create", "merge"]


def test_listing_pages_in_order_even_past_an_erased_memory(ana):
    saved = ana.remember_many([{"text": f"m{number}", "thread": "t"} for number in range(6)])
    ana.update(saved[0].memory_id, "m0 again")
    ana.forget(saved[2].memory_id)

    assert texts(ana.memories(limit=2)) == ["m0 again", "m1"]
    assert texts(ana.memories(after=saved[2].memory_id, limit=2)) == ["m3", "m4"]
    assert texts(ana.memories(after=saved[4].memory_id, newest_first=True)) == ["m3", "m1", "m0 again"]


def test_one_can_write_while_listing(ana):
    ana.remember_many([{"text": "a"}, {"text": "b"}])
    for memory in ana.memories():
        ana.update(memory.memory_id, memory.text.upper())
    assert texts(ana.memories()) == ["A", "B"]


def test_a_period_includes_its_start_and_not_its_end(ana):
    noon = datetime(2025, 1, 1, 12, tzinfo=UTC)
    ana.remember_many([{"text": f"hour {n}", "at": noon + timedelta(hours=n), "dedupe": False} for n in range(3)])
    until = (noon + timedelta(hours=2)).astimezone(timezone(timedelta(hours=-8)))
    assert texts(ana.memories(since=noon, until=until)) == ["hour 0", "hour 1"]


def test_batches_keep_their_order_and_stop_at_the_first_that_fails(ana):
    batches = [[{"text": f"{batch}.{item}", "thread": "t"} for item in range(3)] for batch in range(6)]
    batches[4][1]["space"] = "personal:ben"
    with raises(Denied, "access_denied"):
        list(ana.remember_batches(batches))
    assert texts(ana.memories()) == [f"{batch}.{item}" for batch in range(4) for item in range(3)]
