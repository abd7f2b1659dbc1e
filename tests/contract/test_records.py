"""The calls on which the adapters keep a framework's items."""

from datetime import timedelta

import pytest

from memvouch import Conflict, Denied, InvalidInput, NotFound
from tests.support.checks import raises, texts


@pytest.fixture
def store(open_store):
    return open_store(embedder="none")


def test_a_record_that_expires_does_not_revert_to_an_older_value(ana, clock):
    ana.remember_records([{"text": "Old", "key": "k"}])
    ana.remember_records([{"text": "New", "key": "k", "ttl": timedelta(hours=1)}])
    clock.advance(hours=2)
    with raises(NotFound, "memory_not_found"):
        ana.get(key="k")


def test_only_new_stores_nothing_if_a_key_is_in_use(ana):
    ana.remember("First", key="used")
    with raises(Conflict, "version_mismatch"):
        ana.remember_records([{"text": "Second", "key": "free"}, {"text": "Third", "key": "used"}], only_new=True)
    assert texts(ana.memories()) == ["First"]


def test_a_record_is_erased_with_its_source(ana):
    items = [{"text": text} for text in ("Tea?", "At four", "Bins on Monday")]
    for sources in ([None, 0], [None, 1, None], [1, None, None]):
        with raises(InvalidInput, "invalid_sources"):
            ana.remember_records(items, sources=sources)
    ana.forget(ana.remember_records(items, sources=[None, 0, None])[0].memory_id)
    assert texts(ana.memories()) == ["Bins on Monday"]


def test_forget_unchanged_spares_what_has_changed_or_lies_elsewhere(store, ana, ben):
    same, changed, bens = ana.remember("Tea"), ana.remember("Bins"), ben.remember("Keys")
    ana.update(changed.memory_id, "Bins on Monday")
    assert ana.forget_unchanged({each.memory_id: 1 for each in (same, changed, bens)}).memory_ids == (same.memory_id,)
    with raises(Denied, "access_denied"):
        ana.forget_unchanged({bens.memory_id: 1}, space="personal:ben")
    assert (texts(ana.memories()), texts(ben.memories())) == (["Bins on Monday"], ["Keys"])


def test_would_redact_follows_the_spaces_policy(store, ana):
    store.spaces.create("shared:home", ["ana"], obligations=["mask:pii:email"])
    assert ana.would_redact({"id": "ana@example.com"}, space="shared:home") is True
    assert ana.would_redact({"id": "planner"}, space="shared:home") is False
    assert ana.would_redact({"id": "ana@example.com"}) is False


def test_get_records_gives_what_get_gives_for_each_key(ana, ben, clock):
    ana.remember("Plain", key="plain")
    ana.remember("Old", key="changed")
    ana.remember("New", key="changed")
    ana.remember("Current", key="backdated")
    ana.remember("Earlier", key="backdated", at="2001-01-01")
    ana.remember("Expired", key="expired", ttl=timedelta(hours=1))
    ana.remember("To come", key="future", at="2999-01-01")
    ana.forget(ana.remember("Erased", key="erased").memory_id)
    ben.remember("Ben's", key="bens")
    clock.advance(hours=2)

    found = ana.get_records(["changed", "expired", "future", "erased", "bens", "unused", "plain", "backdated"])
    assert texts(found) == ["New", "Plain", "Current"]
    assert found == [ana.get(key=memory.key) for memory in found]
    with raises(Denied, "access_denied"):
        ana.get_records(["bens"], space="personal:ben")
