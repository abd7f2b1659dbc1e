"""Erasures of many pages."""

import gc
import pickle
import tracemalloc
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memvouch import Denied
from memvouch.ledger.group_commit import Ticket
from memvouch.ledger.ledger import Job
from memvouch.ledger.seq_set import SeqSet
from memvouch.types.value import PackedIds
from tests.support.checks import texts

FEW, MANY = 2048, 3072
BYTES_EACH = 60  # One id as a string in a list takes 81, and one header about 1,000.


@pytest.fixture
def store(open_store):
    return open_store(embedder="none")


@pytest.fixture
def holders(store, monkeypatch):
    """Two actors who both fill every kind of page, so that what differs between them is what grows."""
    for page_size in (
        "index.stored_segments.LARGEST_SEGMENT",
        "ledger.seq_set._FEW",
        "ledger.work._BODIES_PER_ERASURE",
    ):
        monkeypatch.setattr(f"memvouch.{page_size}", 256)
    actors = [store.actor("ana"), store.actor("ben")]
    for actor, size, days in zip(actors, (FEW, MANY), (1, 2), strict=True):
        actor.remember_many([{"text": "Hello", "thread": "chat", "ttl": timedelta(days=days)}] * size)
    store.actor("cy").remember("Hello")
    store.forget_actor("cy")  # What is done only once must not count for the first of the two.
    store.maintain()
    return actors


def bytes_for_each(erase, holders):
    peaks = {}
    for actor in holders:
        gc.collect()
        tracemalloc.start()
        try:
            count = erase(actor)
            peaks[count] = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    return (peaks[MANY] - peaks[FEW]) / (MANY - FEW)


@pytest.mark.slow
def test_an_erasure_holds_a_few_bytes_for_each_memory(store, holders):
    assert bytes_for_each(lambda actor: store.forget_actor(actor.id).count, holders) < BYTES_EACH


@pytest.mark.slow
@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
def test_no_selector_holds_more(store, holders, clock):
    def expire(actor):
        clock.advance(days=1)
        return store.maintain().done["expired"]

    assert bytes_for_each(lambda actor: actor.forget(where={}, dry_run=True).count, holders) < BYTES_EACH
    assert bytes_for_each(lambda actor: actor.forget(thread="chat", dry_run=True).count, holders) < BYTES_EACH
    assert bytes_for_each(expire, holders) < BYTES_EACH


@pytest.mark.slow
def test_each_memory_is_counted_and_announced_once_however_far_apart_its_versions_lie(store, ana, ben):
    ids = [saved.memory_id for saved in ana.remember_many([{"text": "Hello", "thread": "chat"}] * 2100)]
    ana.update(ids[0], "Hello again")
    kept = ben.remember("Ben's own")
    erasure = ana.forget(thread="chat")

    events = store.events(topic="memory.erased")
    assert (erasure.count, erasure.receipt.erased_count, erasure.memory_ids) == (2100, 2100, tuple(ids))
    assert erasure.to_dict()["memory_ids"] == [each for event in events for each in event.payload["memory_ids"]] == ids
    assert [(event.payload["count"], event.payload["episode"]) for event in events] == [
        (count, erasure.receipt.seq) for count in (1000, 1000, 100)
    ]
    assert (texts(ana.memories()), ben.get(kept.memory_id).text) == ([], "Ben's own")
    assert store.verify().problems == ()


def test_lineage_is_followed_from_every_page(ana):
    sources = ana.remember_many([{"text": "Hello", "thread": "chat"}] * 1100)
    for source in (sources[0], sources[600], sources[-1]):
        child = ana.remember("A summary", thread="notes", derived_from=[source.memory_id])
        ana.remember("A digest", thread="notes", derived_from=[child.memory_id])
    ana.remember("Unrelated", thread="notes")

    assert ana.forget(thread="chat").count == 1106
    assert texts(ana.memories()) == ["Unrelated"]


@pytest.mark.parametrize("fails", [False, True])
@pytest.mark.local
def test_a_job_that_stores_its_events_early_keeps_those_of_a_shared_commit_in_order(store, fails):
    def early(work):
        work.announce("test.second", {})
        work.store_events()
        if fails:
            raise Denied("denied", "No.")

    jobs = [lambda work: work.announce("test.first", {}), early, lambda work: work.announce("test.third", {})]
    store._engine.ledger._commit_batch([Ticket(Job(job, ahead=())) for job in jobs])

    expected = ["test.first", "test.third"] if fails else ["test.first", "test.second", "test.third"]
    assert [(event.seq, event.topic) for event in store.events()] == list(enumerate(expected, start=1))


numbers = st.sets(st.integers(-600, 1600) | st.integers(-(2**63), 2**63))


@given(numbers, numbers)
def test_a_set_of_sequence_numbers_behaves_as_a_sorted_set(some, others):
    seqs = SeqSet(some)
    assert (list(seqs - SeqSet(others)), bool(seqs - SeqSet(others))) == (sorted(some - others), bool(some - others))
    assert {seq for seq in others if seq in seqs} == some & others
    seqs |= SeqSet(others)
    assert list(seqs) == sorted(some | others)
    assert [seqs.add(2**64), seqs.add(2**64)] == [True, False]


@given(st.lists(st.binary(min_size=12, max_size=12), max_size=6), st.slices(6))
def test_packed_ids_behave_as_their_tuple(packed, part):
    ids, expected = PackedIds(*packed), tuple(each.hex() for each in packed)
    assert ids == expected == pickle.loads(pickle.dumps(ids)) != (*expected, "more")
    assert (len(ids), ids[part], hash(ids), repr(ids)) == (
        len(expected),
        expected[part],
        hash(expected),
        repr(expected),
    )
    assert tuple(ids[index] for index in range(-len(ids), len(ids))) == expected * 2
