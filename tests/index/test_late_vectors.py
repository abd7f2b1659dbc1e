"""An import stores its words first. Its vectors follow, and leave the store as if they had been there all along."""

import io
import json
import random
import subprocess
import sys
import threading
from datetime import UTC, datetime, timedelta

import pytest

import memvouch
from memvouch.exchange import import_files, importer
from memvouch.index import backfill
from memvouch.index.segment import Segment
from memvouch.server.tenants import Tenants
from memvouch.server.upkeep import Upkeep
from tests.support.embedders import WordHashes
from tests.support.servers import wait_until

START = datetime(2025, 1, 1, tzinfo=UTC)


def message(minute, text, speaker="user"):
    return {"text": text, "speaker": speaker, "thread": "t", "at": (START + timedelta(minutes=minute)).isoformat()}


def chat(count, word="topic"):
    return [message(n, f"{word} {n}", ("user", "assistant")[n % 2]) for n in range(count)]


def load(store, rows, actor="ana", **options):
    return import_files(store, io.BytesIO("\n".join(map(json.dumps, rows)).encode()), actor=actor, **options)


def ranking(store, query):
    return [(hit.text, hit.score, bool(hit.outdated_by)) for hit in store.actor("ana").recall(query, record=False)]


def interrupt(done, total):
    raise KeyboardInterrupt


@pytest.fixture
def model():
    return WordHashes(dim=64)


@pytest.fixture
def paused(monkeypatch):
    """The background never gets its turn."""
    monkeypatch.setattr(backfill, "_QUIET_SECONDS", 3600)


@pytest.fixture
def prompt(monkeypatch):
    monkeypatch.setattr(backfill, "_QUIET_SECONDS", 0)


@pytest.mark.usefixtures("paused")
def test_an_import_can_be_searched_before_the_model_has_read_it(open_store, model):
    store = open_store(embedder=model)
    report = load(store, chat(300), wait=False)
    assert (report.stored, report.vectors_pending, model.seen) == (300, 300, [])

    hits = store.actor("ana").recall("topic 42")
    assert (hits[0].text, hits.degraded) == ("topic 42", ("vectors_pending",))
    assert store.actor("ana").context("topic 42").degraded == ("vectors_pending",)
    assert store.verify().ok

    assert store.maintain().done["embedded"] == 300
    assert store.actor("ana").recall("topic 42").degraded == ()
    assert store.verify().ok


@pytest.mark.usefixtures("paused")
def test_a_small_import_waits_for_its_own_vectors_and_a_large_one_does_not(open_store, model, monkeypatch):
    monkeypatch.setattr(importer, "MOST_AWAITED", 10)
    store = open_store(embedder=model)
    assert load(store, chat(10, "small")).vectors_pending == 0
    assert load(store, chat(11, "large")).vectors_pending == 11
    assert load(store, chat(2, "later")).vectors_pending == 11
    assert model.seen[10:] == ["user: later 0", "assistant: later 1"]
    assert load(store, chat(2, "last"), wait=True).vectors_pending == 0


@pytest.mark.usefixtures("paused")
def test_imported_facts_still_merge_with_their_other_wordings(store):
    report = load(store, [{"text": "I really like green tea"}, {"text": "I like green tea"}], wait=False)
    assert (report.stored, report.merged, report.vectors_pending) == (1, 1, 0)


@pytest.mark.usefixtures("paused")
def test_the_users_and_the_newest_messages_come_first(open_store, model, monkeypatch):
    monkeypatch.setattr(backfill, "TEXTS_PER_CALL", 1)
    rows = chat(20)
    load(open_store(embedder=model), random.Random(0).sample(rows, 20), wait=False)
    assert open_store(embedder=model).reembed() == 20
    assert model.seen[-20:] == [f"{row['speaker']}: {row['text']}" for row in rows[-2::-2] + rows[::-2]]


@pytest.mark.slow
@pytest.mark.usefixtures("paused")
def test_late_vectors_give_the_same_ranking_changes_and_profile(open_store, clock, monkeypatch):
    monkeypatch.setattr(backfill, "TEXTS_PER_CALL", 50)
    monkeypatch.setattr(backfill, "QUICKLY_FILLED", 0)
    said = ["I live in Lisbon.", "I'm allergic to peanuts. " + "We talked about it at length. " * 40, "I work at Acme."]
    rows = [message(n - 9, text) for n, text in enumerate(said)] + chat(140) + [message(99_999, "I moved to Oslo.")]

    def answers(store):
        profile = [(entry.topic, entry.text) for entry in store.actor("ana").profile()]
        return ranking(store, "Where do I live?"), ranking(store, "What food makes me ill?"), profile

    with memvouch.open(":memory:", clock=clock) as plain:
        plain.actor("ana").remember_many(rows)
        expected = answers(plain)
    assert ("I live in Lisbon.", True) in [(text, outdated) for text, _, outdated in expected[0]]

    loaded, writer = open_store(), open_store()
    load(writer, rows, wait=False)
    assert answers(loaded) != expected
    with pytest.raises(KeyboardInterrupt):
        writer.reembed(interrupt)
    assert answers(loaded) == answers(open_store()) != expected
    assert writer.reembed() == len(rows) - 50
    assert answers(loaded) == answers(open_store()) == expected


@pytest.mark.usefixtures("paused")
def test_late_vectors_make_no_process_analyse_or_embed_anything_again(open_store, model, monkeypatch):
    store = open_store(embedder=model)
    load(store, chat(512), wait=False)
    store.actor("ana").recall("topic")
    with pytest.raises(KeyboardInterrupt):
        store.reembed(interrupt)
    monkeypatch.setattr(Segment, "build", None)
    assert store.reembed() == 256
    assert store.actor("ana").recall("topic").degraded == ()

    monkeypatch.setattr(Segment, "with_vectors", None)
    assert open_store(embedder=model).actor("ana").recall("topic").degraded == ()
    assert sum(": topic" in text for text in model.seen) == 512


@pytest.mark.usefixtures("paused")
def test_what_is_erased_while_the_model_runs_gets_no_vector(open_store, model, sql):
    store = open_store(embedder=model)
    load(store, chat(70), wait=False)
    ana = store.actor("ana")
    doomed = [next(iter(ana.memories())).memory_id]
    model.before_embedding = lambda texts: doomed and ana.forget(doomed.pop())
    assert store.maintain().done["embedded"] == 69
    assert sql("SELECT count(*) FROM mv_vectors") == [(69,)]
    assert len(list(open_store(embedder=model).actor("ana").memories())) == 69
    assert store.verify().ok


@pytest.mark.usefixtures("paused")
def test_an_older_vector_that_is_deleted_during_an_import_is_reported_afterwards(open_store, model, sql):
    store = open_store(embedder=model)
    store.actor("ana").remember("Tea at five")
    load(store, chat(2), wait=False)
    sql("DELETE FROM mv_vectors")
    assert store.maintain().done["embedded"] == 2
    assert [problem.code for problem in store.verify().problems] == ["index_changed"]
    store.rebuild()
    assert store.maintain().done["embedded"] == 1
    assert store.verify().ok


@pytest.mark.usefixtures("prompt")
@pytest.mark.parametrize("cue", ["import", "recall", "server"])
def test_vectors_follow_by_themselves(open_store, model, cue):
    store = open_store(embedder=model)
    load(store if cue == "import" else open_store(embedder="none"), chat(300), wait=False)
    if cue == "recall":
        assert store.actor("ana").recall("topic").degraded == ("vectors_pending",)
    elif cue == "server":
        Upkeep(Tenants(store, lambda name: open_store(tenant=name))).do_what_is_due()
    wait_until(lambda: not store.status().missing_vectors)
    assert store.actor("ana").recall("topic").degraded == ()


@pytest.mark.usefixtures("prompt")
def test_closing_the_store_ends_the_background_with_its_step(open_store, model):
    store, is_embedding = open_store(embedder=model), threading.Event()

    def until_closing(texts):
        if len(texts) > 1:
            is_embedding.set()
            wait_until(store._engine.catalog.backfill._closing.is_set)

    model.before_embedding = until_closing
    load(store, chat(300), wait=False)
    assert is_embedding.wait(30)
    store.close()
    assert open_store(embedder="none").status().missing_vectors == 44


def test_a_model_that_is_down_is_not_offered_every_message(open_store):
    down, calls = WordHashes(refuses=[""]), []
    down.before_embedding = calls.append
    assert load(open_store(embedder=down), chat(600)).vectors_pending == 600
    assert not any("assistant" in text for texts in calls for text in texts)


@pytest.mark.slow
def test_a_program_that_ends_without_closing_leaves_the_rest_to_the_next(folder, tmp_path):
    file = tmp_path / "chat.jsonl"
    file.write_text("\n".join(map(json.dumps, chat(1500))))
    program = f"""
import time, memvouch
from memvouch.exchange import import_files
store = memvouch.open({str(folder)!r})
import_files(store, {str(file)!r}, actor="ana", wait=False)
while store.status().missing_vectors == 1500:
    time.sleep(0.05)
"""
    finished = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=120, check=False)
    assert finished.returncode == 0, finished.stderr
    with memvouch.open(folder, embedder="none") as store:
        assert 0 < store.status().missing_vectors < 1500
        assert store.verify().ok
