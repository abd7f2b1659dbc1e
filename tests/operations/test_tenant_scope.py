"""What lets Citus distribute the tables as they are, and keeps tenants apart on any database."""

import re
from pathlib import Path

import pytest

import memvouch
from memvouch.storage.schema import table_names
from memvouch.storage.sqlite import SqliteSession
from tests.support.database import run_sql
from tests.support.postgres import CITUS_SQL, own_schema

SOURCE = Path(memvouch.__file__).parent


@pytest.fixture
def url(postgres_url, tmp_path, monkeypatch):
    monkeypatch.setenv("MEMVOUCH_KEY_FILE", str(tmp_path / "master.key"))
    with own_schema(postgres_url) as url:
        memvouch.open(url, embedder="none").close()
        yield url


@pytest.fixture
def tables(url):
    return {name for [name] in run_sql(url, "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")}


def test_every_key_and_index_starts_with_the_tenant(url, tables):
    indexes = run_sql(url, "SELECT tablename, indexname, indexdef FROM pg_indexes WHERE schemaname = current_schema()")
    assert {table for table, name, _ in indexes if name.endswith("_pkey")} == tables
    assert {table for table, _, definition in indexes if not re.search(r"\(tenant[,)]", definition)} == {"mv_store"}


def test_backups_and_moves_copy_every_table(tables):
    assert table_names() == sorted(tables)


def test_the_sql_for_citus_covers_every_table(url, tables):
    """Citus's functions are stood in for by ones that note their arguments, so the file is really run."""
    run_sql(
        url,
        """
        CREATE TABLE calls (relation regclass, column_name text, colocated text);
        CREATE FUNCTION noted_reference_table(table_name regclass) RETURNS void LANGUAGE sql
            AS 'INSERT INTO calls VALUES (table_name)';
        CREATE FUNCTION noted_distributed_table(table_name regclass, distribution_column text, colocate_with text)
            RETURNS void LANGUAGE sql AS 'INSERT INTO calls VALUES (table_name, distribution_column, colocate_with)';
        CREATE TABLE emptied (relation regclass);
        CREATE FUNCTION noted_local_data_after_distributing_table(regclass) RETURNS void LANGUAGE sql
            AS 'INSERT INTO emptied SELECT relation FROM calls WHERE relation = $1'
        """,
    )
    run_sql(url, re.sub("SELECT (create|truncate)_", "SELECT noted_", CITUS_SQL.read_text()))
    first, second, *rest = run_sql(url, "SELECT relation::text, column_name, colocated FROM calls")
    assert (first, second) == (("mv_store", None, None), ("mv_heads", "tenant", "none"))
    assert sorted(rest) == [(table, "tenant", "mv_heads") for table in sorted(tables - {"mv_store", "mv_heads"})]
    assert {table for [table] in run_sql(url, "SELECT relation::text FROM emptied")} == tables


@pytest.mark.parametrize(
    "statement",
    [
        "SELECT seq FROM mv_bodies",
        "SELECT :tenant FROM mv_bodies",
        "DELETE FROM mv_tags WHERE tenant = :tenant AND seq IN (SELECT seq FROM mv_tombstones)",
        "SELECT 1 FROM mv_episodes e JOIN mv_bodies b ON b.seq = e.seq WHERE e.tenant = :tenant",
        "INSERT INTO mv_tags VALUES (?, ?, ?)",
    ],
)
def test_a_statement_that_leaves_a_table_unscoped_never_runs(statement):
    with pytest.raises(AssertionError, match="tenant"):
        SqliteSession(None, "acme").rows(statement)


def test_only_what_concerns_the_whole_database_goes_round_that_check():
    callers = {path.relative_to(SOURCE).as_posix() for path in SOURCE.rglob("*.py") if ".unscoped(" in path.read_text()}
    assert callers == {
        "backup/destination.py",  # The server's clock.
        "backup/transfer.py",  # Which master keys a backup needs.
        "ledger/deletion.py",  # The list of deleted tenants.
        "ledger/head.py",  # Whether any tenant has gone back.
        "ledger/tenant.py",  # Which master keys a server needs.
        "storage/schema.py",  # The list of tenants.
        "storage/postgres.py",
        "storage/sqlite.py",
    }
