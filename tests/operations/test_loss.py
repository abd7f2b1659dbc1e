"""A database that has lost its last commits is accepted by one call, which brings back nothing that was erased."""

import json
import re
import shutil
import socket
from contextlib import contextmanager
from pathlib import Path

import pytest

import memvouch
from memvouch import Conflict, Denied, IntegrityError, LostEpisodes, NotFound
from memvouch.server.tenants import Tenants
from memvouch.server.upkeep import Upkeep
from memvouch.storage.schema import table_names
from tests.support.checks import raises, texts
from tests.support.postgres import own_schema

on_sqlite = pytest.mark.parametrize("location", ["sqlite"], indirect=True)


@pytest.fixture
def open_store(open_store):
    return lambda **options: open_store(embedder="none", **options)


@pytest.fixture
def losing(sql):
    """What is committed inside the block is lost at its end."""

    @contextmanager
    def losing():
        before = {table: sql(f"SELECT * FROM {table}") for table in table_names()}
        yield
        for table, rows in before.items():
            sql(f"DELETE FROM {table}")
            for row in rows:
                sql(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", *row)

    return losing


def test_it_repeats_erasures_and_revocations_and_records_the_loss(store, ana, ben, location, losing, sql):
    store.spaces.create("shared:home", ["ana", "ben"])
    ana.remember("Tea at five")
    ben.remember("Ben's own note")
    secret, token = ana.remember("I am expecting in June"), store.tokens.create("ana")
    kept = store.status().episodes
    with losing():
        ana.remember("Written too late")
        ana.forget(secret.memory_id)
        store.tokens.revoke(token.token_id)
        store.forget_actor("ben")
        end = store.checkpoint()
    with raises(IntegrityError, "chain_rolled_back") as refusal:
        ana.recall("June")
    assert "memvouch accept-loss" in str(refusal.value)

    done = memvouch.accept_loss(location)

    assert done.lost == (LostEpisodes(tenant="default", kept=kept, reached=end.seq),)
    assert (done.erased_again, done.revoked_again) == (2, 1)
    assert (texts(ana.memories()), store.actors()) == (["Tea at five"], ["ana"])
    with raises(Denied, "invalid_token"):
        store.tokens.authenticate(token.secret)
    [(header,)] = sql("SELECT header FROM mv_episodes WHERE kind = 'restore'")
    [event] = store.events(topic="memory.store.restored")
    loss = {"kept": kept, "reached": end.seq, "reached_hash": end.episode_hash}
    recorded = json.loads(bytes(header))["decision"]["loss"]
    assert recorded == event.to_dict()["payload"]["loss"]
    assert end.episode_hash[-16:] in recorded.pop("repeated")
    assert recorded == loss
    assert store.verify()

    again = memvouch.accept_loss(location)
    assert (again.lost, again.erased_again, again.revoked_again) == ((), 0, 0)


@on_sqlite
def test_tenants_that_were_deleted_or_made_meanwhile(store, open_store, location, losing):
    for name in ("deleted", "replaced"):
        open_store(tenant=name).actor("ana").remember("The merger is in May")
    with losing():
        for name in ("deleted", "replaced", store.create_tenant("brief").tenant):
            store.delete_tenant(name)
        for name in ("replaced", "new"):
            open_store(tenant=name).actor("ben").remember("Written too late")

    done = memvouch.accept_loss(location)

    assert done.deleted_again == ("deleted", "replaced")
    assert [(each.tenant, each.kept) for each in done.lost] == [("new", 0), ("replaced", 0)]
    assert store.tenants() == ["default", "new", "replaced"]
    for name in ("brief", "deleted", "new", "replaced"):
        tenant = open_store(tenant=name)
        assert (tenant.actors(), tenant.verify().ok) == ([], True)


@on_sqlite
def test_a_loss_that_no_anchor_shows_frees_an_open_store_too(store, location, losing):
    with losing():
        store.tokens.create("ana")
    with raises(IntegrityError, "chain_rolled_back"):
        store.tokens.list()
    assert memvouch.accept_loss(location).lost == ()
    assert store.tokens.list() == []


@pytest.mark.parametrize("location", ["postgres"], indirect=True)
@pytest.mark.parametrize("helper", [None, "server", "open"])
@pytest.mark.parametrize("lost", ["erasure", "deletion"])
def test_another_machines_journal_is_required_or_else_given_up_until_it_is_back(
    store, open_store, location, losing, tmp_path, monkeypatch, helper, lost
):
    secret = open_store(tenant="acme").actor("ana").remember("I am expecting in June")
    elsewhere = shutil.copy(here := store.status().key_file, tmp_path / "elsewhere.key")
    with monkeypatch.context() as other_machine:
        other_machine.setenv("MEMVOUCH_KEY_FILE", str(elsewhere))
        there = open_store(tenant="acme")
    tenants = Tenants(there, lambda name: open_store(tenant=name))
    with losing():
        there.delete_tenant("acme") if lost == "deletion" else there.actor("ana").forget(secret.memory_id)
    with raises(NotFound, "no_anchors"):
        memvouch.accept_loss(location, anchors=[tmp_path / "typo"])
    with raises(Conflict, "journals_missing") as refusal:
        memvouch.accept_loss(location, without=["typo"])
    [machine] = re.findall(rf"(\w+) \(\S+:{re.escape(str(elsewhere))}\.anchors\)", str(refusal.value))
    assert not list(store.events(topic="memory.store.restored"))

    memvouch.accept_loss(location, **{"without": [machine]} if helper else {"anchors": [f"{elsewhere}.anchors"]})

    [event] = store.events(topic="memory.store.restored")
    assert event.to_dict()["payload"]["loss"].get("without") == ([machine] if helper else None)

    monkeypatch.setenv("MEMVOUCH_KEY_FILE", str(elsewhere))
    if helper:
        with raises(IntegrityError, "chain_rolled_back"):
            there.actors()
        if helper == "server":
            Upkeep(tenants).do_what_is_due()
        else:
            open_store(tenant="acme")
    monkeypatch.setenv("MEMVOUCH_KEY_FILE", here)
    assert list(open_store(tenant="acme").actor("ana").memories()) == []
    with raises(Conflict, "journals_missing"):  # It is on the list again.
        memvouch.accept_loss(location)


@pytest.mark.parametrize("location", ["postgres"], indirect=True)
def test_hosts_that_share_a_folder_are_one_journal_and_a_copied_folder_is_another(
    store, open_store, location, tmp_path, monkeypatch
):
    here = store.status().key_file
    monkeypatch.setattr(socket, "gethostname", lambda: "second")
    open_store()
    memvouch.accept_loss(location)
    shutil.copytree(Path(here).parent, tmp_path / "cloned")
    with monkeypatch.context() as clone:
        clone.setattr(socket, "gethostname", lambda: "third")
        clone.setenv("MEMVOUCH_KEY_FILE", str(tmp_path / "cloned" / "master.key"))
        open_store().close()
    with raises(Conflict, "journals_missing") as refusal:
        memvouch.accept_loss(location)
    [machine] = re.findall(r"(\w+) \(third:", str(refusal.value))
    memvouch.accept_loss(location, without=[machine])
    memvouch.accept_loss(location)


@pytest.mark.parametrize("location", ["postgres"], indirect=True)
def test_a_restore_of_a_lost_database_names_the_machines_whose_journals_it_lacks(
    store, open_store, location, postgres_url, tmp_path, monkeypatch, caplog
):
    elsewhere = shutil.copy(here := store.status().key_file, tmp_path / "elsewhere.key")
    with monkeypatch.context() as other_machine:
        other_machine.setenv("MEMVOUCH_KEY_FILE", str(elsewhere))
        open_store()
    store.backup(backup := tmp_path / "backup")
    assert memvouch.restore(backup, location, dry_run=True).journal_found  # The ledger itself has every line.
    with own_schema(postgres_url) as empty:
        assert not memvouch.restore(backup, empty, dry_run=True).journal_found
        assert f"{elsewhere}.anchors" in caplog.text
        with monkeypatch.context() as laptop:
            laptop.delenv("MEMVOUCH_KEY_FILE")
            folder = tmp_path / "folder"
            assert not memvouch.restore(backup, folder).journal_found
            with memvouch.open(folder, embedder="none") as alone:  # From now on, no other machine matters to it.
                alone.backup(tmp_path / "later")
            assert memvouch.restore(tmp_path / "later", tmp_path / "again").journal_found
            assert memvouch.accept_loss(folder).lost == ()
        for file in tmp_path.glob("elsewhere.key.anchors/*.machine"):
            shutil.copy(file, Path(f"{here}.anchors", file.name.replace(".", "-other.")))
        assert memvouch.restore(backup, empty, dry_run=True).journal_found


@on_sqlite
def test_a_standby_at_another_place_gets_the_originals_erasures(open_store, folder, tmp_path, monkeypatch):
    monkeypatch.setenv("MEMVOUCH_KEY_FILE", str(tmp_path / "master.key"))
    with open_store() as store:
        secret = store.actor("ana").remember("I am expecting in June")
    shutil.copytree(folder, tmp_path / "standby")
    open_store().actor("ana").forget(secret.memory_id)
    for _ in range(2):
        with raises(IntegrityError, "chain_rolled_back"):
            memvouch.open(tmp_path / "standby", embedder="none")
    assert memvouch.accept_loss(tmp_path / "standby").erased_again == 1
    with memvouch.open(tmp_path / "standby", embedder="none") as standby:
        assert list(standby.actor("ana").memories()) == []
    assert open_store().verify()


@on_sqlite
def test_a_damaged_journal_stops_it(store, ana, location, losing):
    secret = ana.remember("I am expecting in June")
    journal = Path(store.status().anchor_file).with_suffix(".erasures.jsonl")
    with losing():
        ana.forget(secret.memory_id)
    journal.write_text(journal.read_text().replace("erase", "Erase", 1))
    with raises(IntegrityError, "journal_damaged"):
        memvouch.accept_loss(location)
    with raises(IntegrityError, "chain_rolled_back"):
        ana.recall("June")


@pytest.mark.parametrize("location", ["postgres"], indirect=True)
def test_an_erasure_is_journalled_even_if_the_machine_cannot_be_listed(store, ana, sql, caplog):
    secret = ana.remember("I am expecting in June")
    sql("DROP TABLE mv_machines")
    ana.forget(secret.memory_id)
    assert '"erase"' in Path(store.status().anchor_file).with_suffix(".erasures.jsonl").read_text()
    assert "cannot be listed" in caplog.text
