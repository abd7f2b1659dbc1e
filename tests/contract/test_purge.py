"""Erased rows must leave SQLite's files. They are sealed, so it is the sealed bytes that are looked for."""

import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import apsw
import pytest

from memvouch.index import stored_segments
from memvouch.index.segment import Segment
from tests.support.checks import texts
from tests.support.database import database_bytes
from tests.support.embedders import WordHashes

SEALED = [("mv_bodies", "sealed"), ("mv_bodies", "receipt"), ("mv_vectors", "sealed"), ("mv_segments", "sealed")]
SEALED += [("mv_names", "sealed"), ("mv_keys", "sealed")]


@pytest.fixture
def location(folder):
    return str(folder)


@pytest.fixture
def embedder():
    return WordHashes(dim=64)


@pytest.fixture
def store(open_store, embedder):
    return open_store(embedder=embedder)


def messages(count, rng=None):
    lengths = (rng.choice([1, 3, 10, 40, 150]) if rng else 1 for _ in range(count))
    return [{"text": f"m{number} " + "word " * length, "thread": "t"} for number, length in enumerate(lengths)]


def sealed_values(sql):
    rows = (row for table, column in SEALED for row in sql(f"SELECT {column} FROM {table}"))
    return {value for (value,) in rows if any(value)}


def still_on_disk(values, folder):
    """Those of which the start, the middle or the end is in any of the database's files."""
    disk = database_bytes(folder)
    return [v for v in values if any(piece in disk for piece in (v[:16], v[len(v) // 2 :][:16], v[-16:]))]


def test_erased_rows_and_their_segment_leave_the_files(ana, sql, folder):
    saved = ana.remember_many(messages(100))
    before = sealed_values(sql)
    assert len(still_on_disk(before, folder)) == len(before)

    assert ana.forget(saved[40].memory_id).purged

    gone = before - sealed_values(sql)
    assert len(gone) == 4  # A body, a receipt, vectors and a segment.
    assert still_on_disk(gone, folder) == []


def test_a_forgotten_actors_names_and_keys_leave_too(store, ana, ben, sql, folder):
    ben.remember("Stays")
    others = sealed_values(sql)
    ana.remember_many(messages(70))
    hers = sealed_values(sql) - others

    assert store.forget_actor("ana").purged
    assert still_on_disk(hers, folder) == []
    assert sealed_values(sql) == others


@pytest.mark.slow
def test_no_stale_copy_survives_many_erasures_and_compactions(store, ana, sql, folder):
    rng, ever, live = random.Random(7), set(), []
    for round_number in range(6):
        live += [saved.memory_id for saved in ana.remember_many(messages(70, rng))]
        rng.shuffle(live)
        for _ in range(45):
            ever |= sealed_values(sql)
            assert ana.forget(live.pop()).purged
        if round_number % 2:
            assert store.maintain().purged
    assert still_on_disk(ever - sealed_values(sql), folder) == []


@pytest.mark.slow
def test_maintain_gives_back_the_room(store, ana, folder):
    ana.remember_many([{"text": f"{number} " + "long " * 2000} for number in range(60)])
    ana.forget(where={})
    before = (folder / "memory.db").stat().st_size
    store.maintain()
    assert (folder / "memory.db").stat().st_size < before / 2


def test_a_reader_delays_the_purge_until_maintain(store, ana, sql, folder):
    saved = ana.remember("Read by someone else")
    before = sealed_values(sql)
    reader = apsw.Connection(str(folder / "memory.db"))
    reader.execute("BEGIN; SELECT count(*) FROM mv_bodies").fetchall()

    assert not ana.forget(saved.memory_id).purged
    assert texts(ana.memories()) == []
    assert still_on_disk(before - sealed_values(sql), folder) != []

    reader.close()
    assert store.maintain().purged
    assert still_on_disk(before - sealed_values(sql), folder) == []


def erase_during(background, pause_with, erase):
    """Erases after `background` has read the rows, and before it commits what it made of them."""
    paused, resume = threading.Event(), threading.Event()
    pause_with(lambda: (paused.set(), resume.wait(30)))
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(background)
        assert paused.wait(30)
        erase()
        resume.set()
        running.result()


def test_a_packer_cannot_bring_back_what_was_erased_meanwhile(store, ana, sql, folder, monkeypatch):
    saved = ana.remember_many(messages(100))
    before = sealed_values(sql)
    sql("DELETE FROM mv_segments")
    merge = Segment.merge

    def pause_with(pause):
        monkeypatch.setattr(Segment, "merge", lambda segments: (pause(), merge(segments))[1])

    erase_during(store._engine.catalog.pack_all, pause_with, lambda: ana.forget(saved[40].memory_id))

    assert sql("SELECT count(*) FROM mv_segments") == [(0,)]
    assert store.maintain().purged
    assert sql("SELECT sum(entries) FROM mv_segments") == [(99,)]
    assert still_on_disk(before - sealed_values(sql), folder) == []
    assert store.verify().ok


def test_an_embedder_cannot_bring_back_what_was_erased_meanwhile(open_store, store, ana, embedder, sql, folder):
    saved = open_store(embedder="none").actor("ana").remember_many(messages(100))
    before = sealed_values(sql)

    def pause_with(pause):
        embedder.before_embedding = lambda texts: pause()

    erase_during(store.maintain, pause_with, lambda: ana.forget(saved[40].memory_id))

    assert sql("SELECT count(*), sum(seq = ?) FROM mv_vectors", saved[40].receipt.seq) == [(99, 0)]
    assert still_on_disk(before - sealed_values(sql), folder) == []
    assert store.verify().ok


def test_each_erasure_is_journalled_beside_the_key_once(store, ana, folder):
    first, second = ana.remember_many(messages(2))
    ana.forget(first.memory_id)
    store.forget_actor("ana")
    store.maintain()

    [journal] = folder.glob("master.key.anchors/*.erasures.jsonl")
    lines = [json.loads(line) for line in journal.read_text().split()]
    assert [line["erased"] for line in lines] == [
        {str(saved.receipt.seq): saved.receipt.episode_hash[-16:]} for saved in (first, second)
    ]
    assert [len(line["names"]) for line in lines] == [0, 2]


def test_no_version_of_a_lookup_that_led_to_an_erased_memory_stays_in_the_files(ana, sql, folder):
    versions, saved = set(), []
    for batch in range(12):
        saved += ana.remember_many([{"text": "A fact", "key": f"key {batch} {n}", "dedupe": False} for n in range(40)])
        versions |= {sealed for (sealed,) in sql("SELECT sealed FROM mv_nodes")}

    assert ana.forget(saved[7].memory_id).purged

    replaced = versions - {sealed for (sealed,) in sql("SELECT sealed FROM mv_nodes")}
    assert len(replaced) > 50
    assert still_on_disk(replaced, folder) == []


def test_segments_stay_small_until_they_fill_one_of_the_largest(store, ana, sql, monkeypatch):
    monkeypatch.setattr(stored_segments, "_SMALL_SEGMENT", 64)
    monkeypatch.setattr(stored_segments, "LARGEST_SEGMENT", 256)
    sizes = []
    for count in (200, 130):
        ana.remember_many(messages(count))
        sizes.append([entries for (entries,) in sql("SELECT entries FROM mv_segments ORDER BY last_seq")])
    assert sizes == [[64, 64, 64], [256, 64]]
    assert len(list(ana.memories())) == 330
