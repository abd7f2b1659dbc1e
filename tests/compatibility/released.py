"""The stores that releases wrote, put in place as those releases left them."""

import json
import os
import shutil
from pathlib import Path

import psycopg

import memvouch
from memvouch.storage.postgres import PostgresSession
from memvouch.storage.schema import MIGRATIONS
from tests.compatibility.sample import STORES, contents, open_sample
from tests.support.checks import texts
from tests.support.database import run_sql


def unpack(version, folder):
    """Returns what a user would have kept outside the store."""
    shutil.unpack_archive(STORES / f"format-{version}.tar.xz", folder, filter="data")
    return json.loads((folder / "expected.json").read_text(encoding="utf-8"))


def install(version, location, scratch):
    """Unpacks it at the location, still in its own format. On PostgreSQL that takes plain SQL."""
    expected, folder = unpack(version, scratch), scratch / "store"
    if not location.startswith("postgres"):
        folder.rename(location)
        return expected
    key_file = Path(os.environ["MEMVOUCH_KEY_FILE"])
    shutil.rmtree(key_file.parent, ignore_errors=True)  # With the anchors of any that was installed before.
    key_file.parent.mkdir()
    shutil.copy(folder / "master.key", key_file)
    with psycopg.connect(location) as connection:
        for migration in MIGRATIONS[:version]:
            connection.execute(migration.read_text().format_map(PostgresSession.COLUMN_TYPES))
        for [table] in run_sql(folder, "SELECT name FROM sqlite_schema WHERE type = 'table'"):
            for row in run_sql(folder, f"SELECT * FROM {table}"):
                connection.execute(f"INSERT INTO {table} VALUES ({', '.join(['%s'] * len(row))})", row)
    return expected


def as_far_as(expected, found):
    """`found` without the fields that have been added since."""
    if isinstance(expected, dict) and isinstance(found, dict):
        return {name: as_far_as(expected[name], value) for name, value in found.items() if name in expected}
    if isinstance(expected, list) and isinstance(found, list) and len(expected) == len(found):
        return list(map(as_far_as, expected, found))
    return found


def assert_opens_whole(location, expected):
    with open_sample(location, create=False) as store, open_sample(location, tenant="acme", create=False) as acme:
        assert as_far_as(expected["contents"], contents(store)) == expected["contents"]
        assert store.verify(expected["checkpoint"]).ok
        assert acme.verify().ok
        assert memvouch.verify_receipt(expected["receipt"], store.public_key)
        assert store.tokens.authenticate(expected["token"]).actor == "ana"
        assert texts(acme.actor("ana").memories()) == ["Another tenant's fact"]

        ana = store.actor("ana")
        assert expected["receipt"] in [each.to_dict() for each in ana.receipts(expected["receipt"]["memory_id"])]
        assert ana.recall("Mom's birthday", kind="fact")[0].memory_id == expected["receipt"]["memory_id"]
        assert ana.remember("I work at Cedar", key="job").version == 3
        before = set(texts(ana.memories()))
        assert ana.forget(expected["receipt"]["memory_id"]).count == 3
        derived, quoting_reply = "I am allergic to nuts", "On March 3."
        assert before - set(texts(ana.memories())) == {"Mom's birthday is on March 3", derived, quoting_reply}
        assert store.verify().ok
        store.rebuild()
        store.maintain()
        assert store.verify().ok
