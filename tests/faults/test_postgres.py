"""Faults of a PostgreSQL server, on one that these tests have to themselves."""

import ctypes
import itertools
import os
import shutil
import signal
import socket
import struct
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import memvouch
from memvouch.ledger.head import lock_head
from memvouch.storage import postgres_pool
from tests.faults.harness import ROUNDS, assert_whole, note, opened, refusal, small_disk, write_until_refused
from tests.support.checks import texts
from tests.support.database import run_sql
from tests.support.postgres import own_schema, restartable_server
from tests.support.servers import wait_until

SO_ATTACH_FILTER = 26


@pytest.fixture(scope="module")
def server():
    with restartable_server() as server:
        yield server


@pytest.fixture
def location(server, tmp_path, monkeypatch):
    monkeypatch.setenv("MEMVOUCH_KEY_FILE", str(tmp_path / "master.key"))
    with own_schema(server.url) as url:
        yield url


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGQUIT], ids=["shut down", "crashed"])
def test_a_restart_under_load_loses_and_doubles_nothing(server, store, ana, how):
    acknowledged, refusals, numbers, done = [], set(), itertools.count(), threading.Event()

    def write():
        while not done.is_set():
            item = note(next(numbers))
            while code := refusal(lambda item=item: (ana.remember(**item), ana.recall("note", limit=1))):
                refusals.add(code)
                done.wait(0.02)
            acknowledged.append(item["text"])

    def wait_for_progress():
        enough = len(acknowledged) + 10
        wait_until(lambda: len(acknowledged) >= enough or any(writer.done() for writer in writers))

    with ThreadPoolExecutor(4) as threads:
        writers = [threads.submit(write) for _ in range(4)]
        try:
            for _ in range(ROUNDS):
                wait_for_progress()
                with server.stopped(how):
                    pass
            wait_for_progress()
        finally:
            done.set()
    for writer in writers:
        writer.result()
    assert refusals <= {"storage_failed"}
    assert sorted(assert_whole(store, acknowledged)) == sorted(acknowledged)


def test_while_the_server_is_down_calls_say_so_and_then_work_at_once(server, open_store, location):
    store = open_store(embedder="none", config={"load": {"lock_timeout_seconds": 10**6}})  # Which no call waits for.
    ana = store.actor("ana")
    ana.remember("I like tea")
    with server.stopped(signal.SIGINT):
        for call in (lambda: ana.remember("lost"), lambda: ana.recall("tea"), store.maintain, lambda: opened(location)):
            assert refusal(call) == "storage_failed"
    assert texts(ana.memories()) == ["I like tea"]


@pytest.fixture
def like_citus(location):
    """A server on which Citus's setting exists."""
    return f"{location}%20-ccitus.propagate_set_commands%3Dlocal%20-csynchronous_commit%3Doff"


def test_citus_gets_each_setting_alone_and_so_forwards_no_begin_to_its_workers(like_citus, location):
    with opened(like_citus, config={"load": {"lock_timeout_seconds": 7}}) as store:
        with store._engine.ledger.database.write("default") as session:
            session._transaction.begun()
            sent = run_sql(location, "SELECT query FROM pg_stat_activity WHERE state = 'idle in transaction'")
            settings = session.unscoped("SELECT current_setting('lock_timeout'), current_setting('synchronous_commit')")
        assert sent == [("SET LOCAL synchronous_commit = on",)]
        assert settings == [("7s", "on")]


def test_on_citus_too_a_connection_that_died_while_idle_is_replaced_unseen(server, like_citus):
    with opened(like_citus) as store:
        written = [store.actor("ana").remember(**note(number)).text for number in range(8)]
        with server.stopped(signal.SIGINT):
            pass
        store.rebuild()
        store.maintain()
        assert assert_whole(store, written) == written


def cut_off(connection):
    """Its socket drops all that arrives and says nothing, as when a machine loses power."""
    drop_everything = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0))
    with socket.socket(fileno=os.dup(connection.fileno())) as own:
        own.setsockopt(socket.SOL_SOCKET, SO_ATTACH_FILTER, struct.pack("HP", 1, ctypes.addressof(drop_everything)))
        own.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 0)


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's socket filters")
def test_a_machine_that_vanishes_in_a_write_holds_nobody_up_for_long(open_store, monkeypatch):
    monkeypatch.setattr(postgres_pool, "SILENCE_SECONDS", 2)
    store = open_store(embedder="none", config={"load": {"lock_timeout_seconds": 30}})

    def vanish():
        with store._engine.ledger.database.write("default") as session:
            lock_head(session)
            cut_off(session._transaction.begun())
            store.actor("ana").remember("The server let go of the lock")

    assert refusal(vanish) == "storage_failed"  # And this end gave up on its commit.
    assert assert_whole(store, []) == ["The server let go of the lock"]


def test_a_full_disk_refuses_writes_serves_reads_and_recovers(server, location):
    with small_disk() as disk:
        (folder := disk.path / "tables").mkdir()
        shutil.chown(folder, server.user or os.geteuid())
        run_sql(server.url, f"CREATE TABLESPACE small LOCATION '{folder}'")
        with own_schema(server.url) as url, opened(f"{url}%20-cdefault_tablespace%3Dsmall") as store:
            disk.leave(200_000)
            written, code = write_until_refused(store)
            assert written
            assert code == "disk_full"
            assert assert_whole(store, written) == written
            disk.clear()
            assert store.actor("ana").remember(**note(len(written))).operation == "create"
        run_sql(server.url, "DROP TABLESPACE small")


@pytest.mark.parametrize("damage", [lambda content: content[: len(content) // 2], lambda content: content[::-1]])
def test_a_damaged_table_is_named_and_a_restore_undoes_it(server, store, ana, location, tmp_path, damage):
    written = texts(ana.remember_many(map(note, range(40))))
    store.backup(tmp_path / "backup")
    [(name,)] = run_sql(location, "SELECT pg_relation_filepath('mv_bodies')")
    with server.stopped(signal.SIGINT):
        file = server.folder / name
        file.write_bytes(damage(file.read_bytes()))
    assert {problem.code for problem in store.verify().problems} & {"database_damaged", "body_missing"}
    assert refusal(lambda: list(ana.memories())) in ("database_damaged", "body_missing")
    assert refusal(lambda: memvouch.restore(tmp_path / "backup", location, replace=True)) == "database_damaged"
    with own_schema(server.url) as empty:
        memvouch.restore(tmp_path / "backup", empty, replace=True)
        with opened(empty) as restored:
            assert assert_whole(restored, written) == written
