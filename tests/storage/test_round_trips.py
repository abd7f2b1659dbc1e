"""How many round trips a call makes to PostgreSQL, and that the shortcuts which save them change no answer."""

from contextlib import suppress

import psycopg
import pytest

import memvouch
from memvouch.storage.postgres_pool import connect
from memvouch.types.bodies import MemoryBody
from tests.support.checks import raises, texts
from tests.support.embedders import WordHashes
from tests.support.wire import CountingProxy

FACTS = ["I live in Oslo", "The boiler is serviced in May", "My sister plays the cello", "We keep two goats"]

on_postgres = pytest.mark.parametrize("location", ["postgres"], indirect=True)


@pytest.fixture
def wire(location):
    with CountingProxy(location).running() as proxy:
        yield proxy


@pytest.fixture
def counted(wire):
    """An actor behind the proxy, whose names, keys and index are loaded, and whose frames wait meanwhile."""
    with memvouch.open(wire.url, config={"frames": {"flush_seconds": 600}}) as store:
        ana = store.actor("ana")
        for fact in FACTS:
            ana.remember(fact)
        ana.recall("goats")
        yield ana


@on_postgres
def test_remember_takes_four_round_trips_and_one_more_to_suggest_what_it_replaces(wire, counted):
    saved = []

    def remember(text):
        return wire.count(lambda: saved.append(counted.remember(text)))

    assert remember("The train leaves at nine") == 4
    assert remember("The boiler is serviced in May each year, by Kim") <= 5
    assert saved[-1].similarity
    assert remember("I moved to Rome") == 5
    assert saved[-1].may_replace
    assert wire.count(counted.remember_many, [{"text": f"Note {n}", "thread": "notes"} for n in range(20)]) == 4


@on_postgres
def test_recall_takes_two_round_trips_and_four_after_a_write(wire, counted):
    assert wire.count(counted.recall, "when is the boiler due?") == 2
    counted.remember("The train leaves at nine")
    assert wire.count(counted.recall, "when is the train?") == 4
    assert wire.count(counted.recall, "who plays an instrument?") == 2


@on_postgres
def test_a_read_that_gave_up_its_snapshot_starts_again_if_the_store_changed(open_store):
    store, other = open_store(embedder="none"), open_store(embedder="none")
    first, second = store.actor("ana").remember_many({"text": text} for text in FACTS[:2])
    heads = []

    def read_across_an_erasure(view):
        heads.append(view.head.seq)
        if len(heads) == 1:
            other.actor("ana").forget(first.memory_id)
        return [record.body.text for record in view.records(MemoryBody, [first.receipt.seq, second.receipt.seq])]

    assert store._engine.ledger.read(read_across_an_erasure) == [FACTS[1]]
    assert heads == [2, 3]


def test_a_recall_knows_of_the_access_that_another_process_has_just_changed(open_store):
    store, other = open_store(embedder="none"), open_store(embedder="none")
    ana, home = store.actor("ana"), "shared:home"
    other.spaces.create(home, members=["ben"])
    other.actor("ben").remember("We keep two goats", space=home)
    for spaces in (None, [home]):
        with raises(memvouch.Denied, "access_denied"):
            ana.recall("goats", spaces=[home])
        assert texts(ana.recall("goats")) == []
        other.spaces.add_member(home, "ana")
        assert texts(ana.recall("goats", spaces=spaces)) == ["We keep two goats"]
        other.spaces.remove_member(home, "ana")


def test_a_recall_knows_of_what_another_process_has_just_erased(open_store):
    store, other = open_store(embedder="none"), open_store(embedder="none")
    ana = store.actor("ana")
    other.spaces.create("shared:home", members=["ana"])
    ana.remember("We keep two goats", space="shared:home")
    sold = ana.remember("The goats were sold")
    ana.remember("My goats are white")
    erasures = [
        lambda: other.actor("ana").forget(sold.memory_id),
        lambda: other.spaces.delete("shared:home"),
        lambda: other.forget_actor("ana"),
    ]
    for left, erase in zip((2, 1, 0), erasures, strict=True):
        assert len(ana.recall("goats")) == left + 1
        erase()
        assert len(ana.recall("goats")) == left


def test_a_recall_uses_the_model_that_another_process_has_just_switched_to(open_store):
    open_store(embedder=WordHashes("old")).actor("ana").remember("We keep two goats")
    ana = open_store(embedder=WordHashes("new")).actor("ana")
    assert ana.recall("goats").degraded == ("model_changed",)
    open_store(embedder=WordHashes("new")).reembed()
    assert ana.recall("goats").degraded == ()


@on_postgres
def test_rows_that_were_read_ahead_are_not_used_after_a_write(store, ana):
    seq = ana.remember("We keep two goats").receipt.seq

    def erase_and_read(work):
        [record] = work.records(MemoryBody, [seq])
        work.erase(record.header.space, [seq], reason="erase", actor=None)
        return list(work.records(MemoryBody, [seq]))

    assert store._engine.ledger.commit(erase_and_read, ahead=[seq]) == []


@on_postgres
def test_a_connection_outlasts_a_statement_that_fails_among_others(location):
    double, divide = "SELECT $1::int * 2", "SELECT 6 / $1::int"
    with connect(location) as connection:
        for failing, error in [("SELECT $1 FROM nowhere", "UndefinedTable"), (divide, "DivisionByZero")]:
            with pytest.raises(getattr(psycopg.errors, error)):
                connection.exchange([(failing, (0,)), (double, (1,))])
        assert connection.exchange([(double, (2,)), (divide, (3,)), (double, (5,))]) == [[(4,)], [(2,)], [(10,)]]


@pytest.mark.slow
@on_postgres
def test_a_connection_that_ends_within_any_packet_loses_and_doubles_nothing(wire):
    with memvouch.open(wire.url, embedder="none", config={"frames": {"flush_seconds": 600}}) as store:
        ana, refused = store.actor("ana"), 0
        ana.remember("We keep two goats")
        for packet in range(1, 13):
            wire.packets_until_cut, text = packet, f"Note {packet}"
            try:
                ana.remember(text, thread="notes")
                times_stored = {1}
            except memvouch.Unavailable:
                times_stored, refused = {0, 1}, refused + 1
            wire.packets_until_cut = packet
            with suppress(memvouch.Unavailable):
                assert texts(ana.recall("goats", limit=1)) == ["We keep two goats"]
            wire.packets_until_cut = 0
            assert texts(ana.memories()).count(text) in times_stored
        assert 0 < refused < 5  # Only a cut in the COMMIT, or in its answer, cannot be tried again.
        assert store.verify().ok
