import sys
from collections import Counter
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from memvouch import Conflict, Denied


def samples(store):
    families = text_string_to_metric_families(store.metrics())
    return Counter({(s.name, *s.labels.values()): s.value for family in families for s in family.samples})


@pytest.fixture
def location(folder):
    return str(folder)


def test_the_five_metrics_count_what_writes_did(store, ana):
    store.spaces.create("shared:home", members=["ana"])
    before = samples(store)

    ana.remember("Tea at four", request_id="r1")
    ana.remember("Tea at four", request_id="r1")
    ana.remember("Tea at four")
    card = ana.remember("Pay with 4111 1111 1111 1111", space="shared:home")
    with pytest.raises(Denied):
        ana.remember("Milk", space="shared:none")
    with pytest.raises(Conflict):
        ana.remember("Coffee at five", request_id="r1")

    grown = samples(store) - before
    assert {key[1:]: value for key, value in grown.items() if key[0] == "memory_formation_requests_total"} == {
        ("committed",): 3,
        ("replayed",): 1,
        ("denied",): 1,
        ("failed",): 1,
    }
    assert grown["memory_formation_duration_seconds_count",] == 6
    assert grown["memory_formation_duration_seconds_sum",] > 0
    assert grown["deduplication_similarity_score_count",] == 1
    assert grown["deduplication_similarity_score_sum",] == pytest.approx(1)
    assert grown["redaction_operations_total", *card.redaction_applied] == 1
    assert [grown["space_resolution_decisions_total", way] for way in ("personal", "explicit")] == [3, 1]


def test_deliveries_are_counted(open_store):
    store = open_store(embedder="none", config={"events": {"max_attempts": 2}})
    before = samples(store)
    store.subscribe("*", lambda event: 1 / (event.seq - 1))

    store.actor("ana").remember("Tea at four")
    store.flush()

    grown = samples(store) - before
    assert [grown["event_deliveries_total", status] for status in ("delivered", "failed", "dead_letter")] == [3, 2, 1]


@pytest.mark.skipif(sys.platform != "linux", reason="The client reads them from /proc.")
def test_the_process_is_measured_too(store):
    measured = samples(store)

    assert measured["process_resident_memory_bytes",] > 10**7
    assert measured["process_cpu_seconds_total",] > 0


@pytest.mark.skipif(not Path("/proc/self/io").exists(), reason="This system does not count a process's I/O.")
def test_bytes_read_and_written_are_counted(store, tmp_path):
    before = samples(store)
    (tmp_path / "file").write_bytes(bytes(1_000_000))
    for _ in range(3):
        (tmp_path / "file").read_bytes()

    grown = samples(store) - before
    assert 1_000_000 <= grown["process_io_written_bytes_total",] < 3_000_000 <= grown["process_io_read_bytes_total",]
