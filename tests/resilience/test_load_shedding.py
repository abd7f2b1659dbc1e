import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from memvouch import Unavailable
from tests.resilience.faults import envelope, locked


@pytest.fixture
def store(open_store):
    return open_store(config={"load": {"max_concurrent_writes": 4}})


def test_the_lowest_priority_is_shed_first_and_what_was_admitted_is_stored(store, ana, location):
    admitted = threading.Semaphore(0)
    store.add_detector("custom:arrivals", lambda text: admitted.release() or [])

    def write(text, priority):
        request = envelope(text, salience={"priority": priority}, policy_obligations=["mask:custom:arrivals"])
        return store.write(request)["memory_formation"]

    def queue_up(text, priority):
        waiting.append(pool.submit(write, text, priority))
        assert admitted.acquire(timeout=30)

    def assert_shed(priority):
        with pytest.raises(Unavailable, match="overloaded"):
            write("Shed", priority)

    waiting = []
    with ThreadPoolExecutor(4) as pool, locked(location):
        queue_up("Milk is short", 0)
        queue_up("Tea at four", 0)
        assert_shed(0)
        queue_up("The boiler leaks", 0.5)
        assert_shed(0.5)
        queue_up("Smoke in the hall", 1)
        assert_shed(1)

    assert [future.result()["degraded"] for future in waiting[2:]] == [["deduplication"]] * 2
    assert {memory.memory_id for memory in ana.memories()} == {future.result()["memory_id"] for future in waiting}
    assert len(list(ana.memories())) == 4
    assert write("Calm again", 0)["degraded"] == []


def test_a_fact_that_skipped_the_search_under_load_can_be_found_and_reviewed(open_store, location):
    store = open_store(config={"load": {"max_concurrent_writes": 2}})
    ana, admitted = store.actor("ana"), threading.Semaphore(0)
    first = ana.remember("The boiler was serviced in spring")
    store.add_detector("custom:arrivals", lambda text: admitted.release() or [])
    options = {"salience": {"priority": 1}, "policy_obligations": ["mask:custom:arrivals"]}
    with ThreadPoolExecutor(2) as pool, locked(location):
        for text in ("Milk is short", "The boiler was serviced in the spring"):
            late = pool.submit(store.write, envelope(text, **options))
            assert admitted.acquire(timeout=30)
    twin = late.result()["memory_formation"]["memory_id"]

    committed = [event.payload for event in store.events(topic="cognitive.memory.write.committed")]

    assert twin in [payload["memory_id"] for payload in committed if "deduplication" in payload["degraded"]]
    assert [memory.memory_id for memory in ana.related(twin)] == [first.memory_id]
