"""The sealed set answers as a sorted list would, or refuses."""

import random
from contextlib import closing, contextmanager

import pytest

from memvouch import IntegrityError
from memvouch.storage import schema, sealed_set
from memvouch.storage.sealed_set import ENTRY_SIZE, Root, SealedSet
from memvouch.storage.sealing import Cipher
from memvouch.storage.sqlite import SqliteDatabase


@pytest.fixture
def session(monkeypatch):
    monkeypatch.setattr(sealed_set, "_NODE_SIZE", 160)  # So that a few hundred entries make a tree of several levels.
    monkeypatch.setattr(sealed_set, "_MOST_PENDING", 40)
    with closing(SqliteDatabase(None, 1)) as database, database.write("t") as session:
        schema.create(session, schema.StoreRow("store", 0, "master"))
        yield session


def opened(session, root, cached=None):
    cache = {} if cached is None else cached
    return SealedSet(session, Cipher(bytes(32)), cache, "test", root, lambda: IntegrityError("damaged", "No. No."))


def an_entry(rng):
    return bytes(rng.choices([0, 1, 7, 255], k=3)) + rng.randbytes(ENTRY_SIZE - 3)


def assert_answers_like(found, model, rng):
    entries = sorted(model)
    assert list(found.scan(b"", b"\xff" * 99)) == entries
    prefixes = [an_entry(rng)[: rng.choice([1, 2, 3, 4])] for _ in range(8)] + rng.sample(entries, min(3, len(entries)))
    assert found.last_with(prefixes) == [max((e for e in entries if e.startswith(p)), default=None) for p in prefixes]
    for _ in range(4):
        low, high = sorted(rng.sample(prefixes, 2))
        limit, within = rng.choice([1, 3, 200]), [entry for entry in entries if low <= entry < high]
        assert found.between(low, high, limit) == within[:limit]
        assert found.between(low, high, limit, reverse=True) == within[::-1][:limit]


@pytest.mark.parametrize("seed", range(8))
def test_it_answers_as_a_sorted_list_does(session, seed):
    rng, model, root, cached, gone = random.Random(seed), set(), Root(), {}, []
    heights = set()
    for step in range(60):
        changing = opened(session, root, cached)
        for _ in range(rng.randint(1, 3)):
            if rng.random() < (0.75 if step < 40 else 0.1):
                added = [an_entry(rng) for _ in range(rng.choice([1, 5, 60]))] + [gone.pop() for _ in gone[:2]]
                changing.add(added)
                model.update(added)
            else:
                gone = rng.sample(sorted(model), min(len(model), rng.choice([1, 5, 150])))
                changing.remove(gone)
                model.difference_update(gone)
            assert_answers_like(changing, model, rng)
        root = changing.save()
        heights.add(root.height)
        assert_answers_like(opened(session, root), model, rng)
    assert max(heights) >= 3


@contextmanager
def with_node(session, node_id, sealed):
    [before] = session.column("SELECT sealed FROM mv_nodes WHERE tenant = :tenant AND id = ?", node_id)
    session.run("UPDATE mv_nodes SET sealed = ? WHERE tenant = :tenant AND id = ?", sealed, node_id)
    yield
    session.run("UPDATE mv_nodes SET sealed = ? WHERE tenant = :tenant AND id = ?", before, node_id)


def test_an_older_version_of_any_node_is_refused(session):
    rng, root, versions = random.Random(0), Root(), set()
    for _ in range(4):
        changing = opened(session, root)
        changing.add(an_entry(rng) for _ in range(30))
        root = changing.save()
        versions.update(current := session.rows("SELECT id, sealed FROM mv_nodes WHERE tenant = :tenant"))

    older = versions - set(current)
    assert len(older) > 10
    for node_id, sealed in older:
        with with_node(session, node_id, sealed), pytest.raises(IntegrityError):
            list(opened(session, root).starting_with(b""))


def test_a_root_shows_no_entry_and_changes_only_with_the_set(session):
    entry, changing = an_entry(random.Random(0)), opened(session, Root())
    changing.add([entry])
    root = changing.save()

    assert entry[3:] not in root.pointer + root.tail
    assert list(opened(session, root).starting_with(b"")) == [entry]
    assert changing.save() == opened(session, root).save() == root
