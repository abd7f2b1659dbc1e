import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from memvouch import Unavailable
from tests.resilience.faults import envelope

PATIENCE = 60


@pytest.fixture
def store(open_store):
    return open_store(config={"load": {"max_concurrent_writes": 4}})


@pytest.fixture
def begin(store):
    """Starts a write that stays under way, in a detector, until the function that this returns is called."""
    admitted, gates = threading.Semaphore(0), {}

    def hold(text):
        admitted.release()
        gates[text].wait(PATIENCE)
        return []

    def begin(text, priority):
        gates[text] = threading.Event()
        request = envelope(text, salience={"priority": priority}, policy_obligations=["mask:custom:hold"])
        future = pool.submit(store.write, request)
        assert admitted.acquire(timeout=PATIENCE)
        return lambda: gates[text].set() or future.result()["memory_formation"]

    store.add_detector("custom:hold", hold)
    with ThreadPoolExecutor(4) as pool:
        yield begin
        for gate in gates.values():
            gate.set()


def write(store, text, priority):
    return store.write(envelope(text, salience={"priority": priority}))["memory_formation"]


def test_the_lowest_priority_is_shed_first_and_what_was_admitted_is_stored(store, ana, begin):
    finishes = [begin("Milk is short", 0)]
    for text, priority in (("Tea at four", 0), ("The boiler leaks", 0.5), ("Smoke in the hall", 1)):
        finishes.append(begin(text, priority))
        with pytest.raises(Unavailable, match="overloaded"):
            write(store, "Shed", priority)

    last_first = [finish() for finish in reversed(finishes)]
    assert ["deduplication" in formation["degraded"] for formation in last_first] == [True, True, False, False]
    assert [memory.memory_id for memory in ana.memories()] == [formation["memory_id"] for formation in last_first]
    assert write(store, "Calm again", 0)["degraded"] == []


def test_a_fact_that_skipped_the_search_under_load_can_be_found_and_reviewed(store, ana, begin):
    first = ana.remember("The boiler was serviced in spring")
    begin("Milk is short", 1)
    begin("Tea at four", 1)
    twin = write(store, "The boiler was serviced in the spring", 1)["memory_id"]

    committed = [event.payload for event in store.events(topic="cognitive.memory.write.committed")]

    assert [payload["memory_id"] for payload in committed if "deduplication" in payload["degraded"]] == [twin]
    assert [memory.memory_id for memory in ana.related(twin)] == [first.memory_id]
