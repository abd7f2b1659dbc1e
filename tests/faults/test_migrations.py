"""A later release opens what this one wrote."""

from contextlib import closing

import memvouch
from tests.faults.harness import assert_whole, opened, refusal
from tests.support.database import run_sql


def schema_of(location):
    if not location.startswith("postgres"):
        return run_sql(location, "SELECT type, name, sql FROM sqlite_schema ORDER BY name")
    columns = (
        "SELECT table_name, column_name, ordinal_position, data_type, is_nullable, column_default "
        "FROM information_schema.columns WHERE table_schema = current_schema() ORDER BY 1, 3"
    )
    indexes = "SELECT replace(indexdef, schemaname, '') FROM pg_indexes WHERE schemaname = current_schema() ORDER BY 1"
    return run_sql(location, columns) + run_sql(location, indexes)


def test_a_migrated_schema_equals_a_fresh_one(new_location, upgrade):
    migrated, fresh = new_location(), new_location()
    with opened(migrated) as store:
        store.actor("ana").remember("I like tea")
    before = schema_of(migrated)
    upgrade()
    with opened(migrated) as store, closing(opened(fresh)):
        assert_whole(store, ["I like tea"])
    assert schema_of(migrated) == schema_of(fresh) != before


def test_an_older_backup_is_restored_and_a_newer_one_refused(store, ana, location, upgrade, tmp_path):
    ana.remember("I like tea")
    store.backup(tmp_path / "older")
    store.close()
    upgrade()
    memvouch.restore(tmp_path / "older", location, replace=True)
    with opened(location) as later:
        assert_whole(later, ["I like tea"])
        later.backup(tmp_path / "newer")
    upgrade(False)
    assert refusal(lambda: memvouch.restore(tmp_path / "newer", tmp_path / "elsewhere", dry_run=True)) == "newer_format"
    assert refusal(lambda: memvouch.restore(tmp_path / "older", location, replace=True)) == "newer_format"
