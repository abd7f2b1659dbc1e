import io
import json
from datetime import UTC, datetime, timedelta

import pytest

import memvouch
from memvouch.exchange import ImportReport, export_lines, import_files

KEPT = ("text", "at", "speaker", "thread", "key", "metadata", "pinned", "about", "version")


@pytest.fixture
def elsewhere():
    with memvouch.open(":memory:", embedder="none") as store:
        yield store


def exported(store, actor="ana"):
    return io.BytesIO("\n".join(map(json.dumps, export_lines(store, actor))).encode())


def histories(actor):
    return [
        [[getattr(version, name) for name in KEPT] for version in (memory, *actor.history(memory.memory_id))]
        for memory in actor.memories()
    ]


def test_an_export_imports_with_every_version(store, ana, elsewhere):
    for _ in range(2):
        ana.remember("ok", thread="t", speaker="Ben", at="2020-01-01T10:00+02:00", metadata={"n": [1, 2.5]})
    ana.remember("I work at Birch", key="job", at="2020-04-01")
    ana.remember("I work at Acme", key="job", at="2020-01-01")
    tea = ana.remember("Tea at four", pinned=True, about=["ben"], at="2020-01-01")
    ana.update(tea.memory_id, "Tea at five", metadata={"moved": True})
    ana.remember("Tea at five", dedupe=False)

    assert import_files(elsewhere, exported(store), actor="cy") == ImportReport(stored=6)
    assert histories(elsewhere.actor("cy")) == histories(ana)
    assert import_files(elsewhere, exported(store), actor="cy") == ImportReport(repeated=6)
    assert histories(elsewhere.actor("cy")) == histories(ana)


def test_a_later_export_adds_only_the_newer_versions(store, ana, elsewhere):
    tea = ana.remember("Tea at four").memory_id
    ana.remember("I work at Acme", key="job")
    import_files(elsewhere, exported(store), actor="ana")
    ana.update(tea, "Tea at five")
    ana.remember("I work at Birch", key="job")
    import_files(elsewhere, exported(store), actor="ana")
    assert histories(elsewhere.actor("ana")) == histories(ana)


def test_erasure_still_follows_lineage_after_an_import(store, ana, elsewhere):
    source = ana.remember("I moved to Oslo", thread="t").memory_id
    ana.remember("Ana lives in Oslo", derived_from=[source])
    import_files(elsewhere, exported(store), actor="ana")
    assert elsewhere.actor("ana").forget(thread="t").count == 2

    ana.remember("Ana lives in Norway", derived_from=[source])
    assert import_files(elsewhere, exported(store), actor="ana") == ImportReport(erased=3)


def test_a_stores_own_export_neither_doubles_nor_revives(store, ana):
    ana.remember("keep", thread="t")
    erased = ana.remember("erase", thread="t").memory_id
    backup = exported(store)
    ana.forget(erased)
    assert import_files(store, backup, actor="ana") == ImportReport(repeated=2)
    assert [memory.text for memory in ana.memories()] == ["keep"]


def test_a_person_gets_all_their_data_and_nobody_elses(store, ana, ben, elsewhere):
    store.spaces.create("shared:home", ["ana", "ben"])
    ana.remember("mine")
    ana.remember("mine, shared", space="shared:home")
    ben.remember("about her", about=["ana"])
    ben.remember("his, shared", space="shared:home")
    ben.remember("his")

    lines = list(export_lines(store, "ana"))
    assert [line["text"] for line in lines if "text" in line] == ["mine", "mine, shared", "about her"]
    assert {"record": "membership", "space_id": "shared:home", "role": "write"} in lines
    assert all(memvouch.verify_receipt(line["receipt"], store.public_key) for line in lines if "text" in line)

    report = import_files(elsewhere, exported(store), actor="ana")
    assert (report.stored, report.moved, report.other_records) == (3, 1, len(lines) - 3)
    assert {memory.space_id for memory in elsewhere.actor("ana").memories()} == {"personal:ana"}


def test_a_shared_memory_goes_to_its_space_where_that_exists(store, ana, elsewhere):
    for each in (store, elsewhere):
        each.spaces.create("shared:home", ["ana"])
    ana.remember("The key is in the pot", space="shared:home")
    import_files(elsewhere, exported(store), actor="ana")
    assert [memory.space_id for memory in elsewhere.actor("ana").memories()] == ["shared:home"]


def test_an_import_does_not_lengthen_a_life(open_store, elsewhere):
    yesterday = datetime.now(UTC) - timedelta(days=1)
    store = open_store(embedder="none", clock=lambda: yesterday)
    store.actor("ana").remember("over", ttl=timedelta(hours=1))
    store.actor("ana").remember("not yet", ttl=timedelta(days=3))

    assert import_files(elsewhere, exported(store), actor="ana") == ImportReport(stored=1, expired=1)
    [memory] = elsewhere.actor("ana").memories()
    assert abs(memory.expires_at - (yesterday + timedelta(days=3))) < timedelta(minutes=1)
