"""The database is edited behind the store's back, by someone who does not have the key."""

import hashlib
import json
import shutil
from contextlib import suppress

import pytest
import rfc8785

import memvouch
from memvouch import IntegrityError, NotFound
from tests.support.checks import raises, texts
from tests.support.headers import header_fields

TABLES = ("mv_episodes", "mv_bodies", "mv_nodes", "mv_vectors", "mv_heads", "mv_outbox", "mv_tombstones", "mv_segments")
WRITTEN = {
    "ana": [f"Ana's note {number}" for number in range(1, 7)] + ["The price is 10", "The price is 20"],  # Episodes 1-8.
    "ben": ["Ben's secret 1", "Ben's secret 2"],  # Episodes 9 and 10.
}


@pytest.fixture
def saved(store):
    return [
        store.actor(name).remember(text, key="price" if "price" in text else None, metadata={"ok": True})
        for name, written in WRITTEN.items()
        for text in written
    ]


def flip_a_bit(sql, table, column, condition):
    [(value,)] = sql(f"SELECT {column} FROM {table} WHERE {condition}")
    sql(f"UPDATE {table} SET {column} = ? WHERE {condition}", value[:-20] + bytes([value[-20] ^ 1]) + value[-19:])


def header(sql, seq):
    return header_fields(sql("SELECT header FROM mv_episodes WHERE seq = ?", seq)[0][0])


def set_header(sql, seq, fields):
    sql("UPDATE mv_episodes SET header = ? WHERE seq = ?", rfc8785.dumps(fields), seq)


def drop(sql, condition):
    for table in ("mv_episodes", "mv_bodies", "mv_vectors"):
        sql(f"DELETE FROM {table} WHERE {condition}")


def change_content(sql):
    flip_a_bit(sql, "mv_bodies", "sealed", "seq = 3")


def change_metadata(sql):
    set_header(sql, 3, {**header(sql, 3), "time": "2001-01-01T00:00:00Z"})


def drop_the_middle(sql):
    drop(sql, "seq = 3")


def drop_a_body(sql):
    sql("DELETE FROM mv_bodies WHERE seq = 3")


def reorder(sql):
    for table in ("mv_episodes", "mv_bodies"):
        for old, new in [(2, 99), (3, 2), (99, 3)]:
            sql(f"UPDATE {table} SET seq = ? WHERE seq = ?", new, old)


def forge_a_row(sql):
    last = rfc8785.dumps(header(sql, 10))
    forged = {**header(sql, 3), "seq": 11, "prev": f"sha256:{hashlib.sha256(last).hexdigest()}"}
    copied = "tenant, 11, kind, ?, signing_epoch, signature"
    sql(f"INSERT INTO mv_episodes SELECT {copied} FROM mv_episodes WHERE seq = 3", rfc8785.dumps(forged))
    sql("INSERT INTO mv_bodies SELECT tenant, 11, sealed, receipt FROM mv_bodies WHERE seq = 9")


def file_under_another_kind(sql):
    sql("UPDATE mv_episodes SET kind = 'profile' WHERE seq = 9")


def move_with_its_header(sql):
    set_header(sql, 9, {**header(sql, 9), "space": header(sql, 1)["space"]})


def put_an_old_version_back(sql):
    sql("UPDATE mv_bodies SET sealed = ? WHERE seq = 8", *sql("SELECT sealed FROM mv_bodies WHERE seq = 7")[0])


def change_the_lookups(sql):
    flip_a_bit(sql, "mv_nodes", "sealed", "tree = 'lookups' AND id = 1")


def pass_off_as_erased(sql):
    sql("INSERT INTO mv_tombstones SELECT tenant, 3, mac FROM mv_heads")


def swap_two_names(sql):
    (first, first_name), (second, second_name) = sql("SELECT id, sealed FROM mv_names WHERE kind = 'space'")
    sql("UPDATE mv_names SET sealed = ? WHERE id = ?", second_name, first)
    sql("UPDATE mv_names SET sealed = ? WHERE id = ?", first_name, second)


def change_a_receipt(sql):
    flip_a_bit(sql, "mv_bodies", "receipt", "seq = 3")


def change_a_signature(sql):
    flip_a_bit(sql, "mv_episodes", "signature", "seq = 3")


def change_a_vector(sql):
    flip_a_bit(sql, "mv_vectors", "sealed", "seq = 3")


def change_an_event(sql):
    flip_a_bit(sql, "mv_outbox", "sealed", "last_seq = 4")


@pytest.mark.parametrize(
    ("tamper", "code", "seq"),
    [
        (change_content, "body_changed", 3),
        (change_metadata, "invalid_episode", 4),
        (drop_the_middle, "episode_not_found", 3),
        (drop_a_body, "body_missing", 3),
        (reorder, "episode_reordered", 2),
        (forge_a_row, "episode_forged", 11),
        (file_under_another_kind, "episode_moved", 9),
        (move_with_its_header, "body_changed", 9),
        (put_an_old_version_back, "body_changed", 8),
        (change_the_lookups, "derived_row_changed", None),
        (pass_off_as_erased, "derived_row_changed", 3),
        (swap_two_names, "name_changed", None),
        (change_a_receipt, "receipt_changed", 3),
        (change_a_signature, "signature_invalid", 3),
        (change_a_vector, "index_changed", 3),
        (change_an_event, "event_changed", None),
    ],
)
def test_verify_names_the_edit_and_no_read_returns_it(open_store, store, saved, sql, tamper, code, seq):
    honest = [store.actor("ana").history(result.memory_id) for result in saved[:7]]
    honest = [memory for history in honest for memory in history]
    assert store.verify().ok

    tamper(sql)

    for handle in (store, open_store()):  # With warm caches, and with none.
        report = handle.verify()
        assert not report.ok
        assert (code, seq) in [(problem.code, problem.seq) for problem in report.problems]
        returned = everything_readable(handle.actor("ana"), saved)
        assert [memory for memory in returned if memory not in honest] == []
        with suppress(IntegrityError):
            assert handle.actor("ana").get(key="price").text == "The price is 20"


def everything_readable(actor, saved):
    reads = [actor.memories, lambda: [actor.get(hit.memory_id) for hit in actor.recall("note secret price", limit=20)]]
    reads += [lambda result=result: actor.history(result.memory_id) for result in saved]
    returned = []
    for read in reads:
        with suppress(IntegrityError, NotFound):
            returned += read()
    return returned


def test_a_dropped_tail_is_named_and_refused_on_open(open_store, store, saved, sql):
    checkpoint = store.checkpoint()
    drop(sql, "seq > 7")

    assert {problem.code for problem in store.verify(checkpoint).problems} >= {"chain_truncated"}
    with raises(IntegrityError, "chain_truncated"):
        open_store()


def test_a_head_moved_to_match_a_dropped_tail_is_refused(open_store, store, saved, sql):
    drop(sql, "seq > 7")
    head = {**json.loads(sql("SELECT state FROM mv_heads")[0][0]), "seq": 7, "hash": saved[6].receipt.episode_hash}
    sql("UPDATE mv_heads SET state = ?", json.dumps(head).encode())

    assert [problem.code for problem in store.verify().problems] == ["head_changed"]
    for call in (open_store, lambda: store.actor("ana").remember("On top of the forgery")):
        with raises(IntegrityError, "head_changed"):
            call()


def test_an_older_copy_of_the_database_is_named_and_refused(open_store, store, ana, saved, sql):
    older = {table: sql(f"SELECT * FROM {table}") for table in TABLES}
    ana.forget(key="price")
    for table, rows in older.items():
        sql(f"DELETE FROM {table}")
        for row in rows:
            sql(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", *row)

    assert [problem.code for problem in store.verify().problems] == ["chain_rolled_back"]
    for call in (open_store, lambda: ana.get(key="price"), lambda: ana.remember("x")):
        with raises(IntegrityError, "chain_rolled_back"):
            call()


def test_only_a_checkpoint_shows_that_a_whole_folder_was_rolled_back(folder, tmp_path):
    with memvouch.open(folder, embedder="none") as store:
        store.actor("ana").remember("One")
    older = shutil.copytree(folder, tmp_path / "older")
    with memvouch.open(folder, embedder="none") as store:
        store.actor("ana").remember("Two")
        checkpoint = store.checkpoint()

    with memvouch.open(older, embedder="none") as store:
        assert store.verify().ok
        assert [problem.code for problem in store.verify(checkpoint).problems] == ["chain_truncated"]
    shutil.copy(older / "memory.db", folder)
    with raises(IntegrityError, "chain_rolled_back"):
        memvouch.open(folder)


def test_an_erased_body_that_is_put_back_is_named_and_stays_unread(open_store, store, ana, saved, sql):
    [row] = sql("SELECT * FROM mv_bodies WHERE seq = 3")
    ana.forget(saved[2].memory_id)
    sql("DELETE FROM mv_bodies WHERE seq = 3")
    sql("INSERT INTO mv_bodies VALUES (?, ?, ?, ?)", *row)

    assert [problem.code for problem in store.verify().problems] == ["erased_body_restored"]
    assert saved[2].text not in texts(everything_readable(open_store().actor("ana"), saved))
    store.rebuild()
    assert store.verify().ok


def test_every_name_that_is_deleted_is_missed_and_none_that_is_erased(store, ana, ben, sql):
    store.spaces.create("shared:home", members={"ana": "write", "cy": "read"})
    store.spaces.create("shared:gone", members=["dee"])
    ana.forget(ana.remember("Leaves no receipt").memory_id)
    ben.remember("Forget me")
    store.forget_actor("ben")
    store.spaces.delete("shared:gone")
    store.forget_actor("dee")
    assert store.verify().ok

    names = [row for row in sql("SELECT * FROM mv_names") if any(row[-1])]
    assert len(names) == 4
    for row in names:
        sql("DELETE FROM mv_names WHERE id = ?", row[1])
        assert "name_changed" in {problem.code for problem in store.verify().problems}
        sql("INSERT INTO mv_names VALUES (?, ?, ?, ?)", *row)


def test_rebuild_repairs_what_is_derived(open_store, store, ana, saved, sql):
    ana.remember_many([{"text": f"Line {number}", "thread": "t"} for number in range(70)])
    ana.forget(saved[0].memory_id)
    before = list(ana.memories())
    sql("DELETE FROM mv_tombstones")
    change_a_vector(sql)
    flip_a_bit(sql, "mv_segments", "sealed", "after_seq = 0")
    assert {problem.code for problem in store.verify().problems} == {"derived_row_changed", "index_changed"}
    sql("DELETE FROM mv_nodes WHERE tree = 'lookups'")

    store.rebuild()

    assert store.verify().problems == ()
    assert list(open_store().actor("ana").memories()) == before
    assert ana.get(key="price").text == "The price is 20"


def test_rebuild_refuses_a_broken_chain(store, saved, sql):
    drop_the_middle(sql)
    with raises(IntegrityError, "episode_not_found"):
        store.rebuild()


def test_a_damaged_memory_can_be_erased(store, ana, saved, sql):
    change_content(sql)
    assert ana.forget(saved[2].memory_id).count == 1
    assert store.verify().ok
