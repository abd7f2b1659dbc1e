"""What any release stored opens, whole, in this one."""

import pytest

import memvouch
from memvouch.engine import KINDS
from memvouch.exchange import import_files
from memvouch.storage.schema import table_names
from tests.compatibility.released import assert_opens_whole, install, unpack
from tests.compatibility.sample import IMPORTED, STORES, build, open_sample
from tests.support.checks import texts
from tests.support.database import run_sql

NEWEST = len(list(STORES.glob("format-*")))


@pytest.mark.parametrize("version", range(1, NEWEST + 1))
def test_a_released_store_opens_whole(version, location, tmp_path):
    assert_opens_whole(location, install(version, location, tmp_path))


@pytest.mark.parametrize("version", range(1, NEWEST + 1))
@pytest.mark.parametrize("location", ["postgres"], indirect=True)
def test_a_released_store_can_be_moved(version, location, tmp_path):
    expected = unpack(version, tmp_path)
    memvouch.move(tmp_path / "store", location)
    assert_opens_whole(location, expected)


@pytest.mark.parametrize("version", range(1, NEWEST + 1))
def test_a_released_store_can_be_backed_up_and_restored(version, location, tmp_path):
    install(version, location, tmp_path)
    with open_sample(location) as store:
        store.backup(tmp_path / "migrated")
        store.forget_actor("ana")
        assert memvouch.restore(tmp_path / "migrated", location, replace=True).erased_again
        assert "ana" not in store.actors()
        assert store.verify()


@pytest.mark.parametrize("version", range(1, NEWEST + 1))
def test_a_released_backup_restores(version, tmp_path):
    unpack(version, tmp_path)
    memvouch.restore(tmp_path / "backup", tmp_path / "restored")
    with open_sample(tmp_path / "restored") as store:
        assert len(list(store.agent("felix").frames.history())) == 3


@pytest.mark.parametrize("version", range(1, NEWEST + 1))
def test_a_released_export_imports_and_no_import_is_doubled(version, tmp_path):
    expected, files = unpack(version, tmp_path)["contents"], [tmp_path / name for name in IMPORTED]
    with open_sample(tmp_path / "store") as store, open_sample(":memory:") as new:
        again, first = (import_files(each, files, actor="eve") for each in (store, new))
        assert (again.stored, again.records, again.frames) == (0, 0, 0)
        assert (first.stored, first.records, first.frames) == (5, 4, 1)
        assert texts(new.actor("eve").memories()) == [memory["text"] for memory in expected["imported"]]


def test_the_sample_for_the_next_release_has_every_kind_of_record(tmp_path):
    build(store := tmp_path / "store")
    kinds = {kind for [kind] in run_sql(store, "SELECT kind FROM mv_episodes")}
    assert kinds == {"erasure", "restore", "revocation", *(body.kind for body in KINDS)}
    empty = [table for table in table_names() if not run_sql(store, f"SELECT 1 FROM {table} LIMIT 1")]
    assert empty == ["mv_machines"]  # Only PostgreSQL fills it.
