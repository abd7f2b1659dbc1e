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
