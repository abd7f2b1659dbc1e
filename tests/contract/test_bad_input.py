from datetime import timedelta

import pytest

from memvouch import InvalidInput, NotFound
from tests.support.checks import raises

LOOP = {}
LOOP["self"] = LOOP

BAD_CALLS = [
    ("empty_text", lambda ana: ana.remember("")),
    ("empty_text", lambda ana: ana.remember(" \n\t")),
    ("not_text", lambda ana: ana.remember(None)),
    ("not_text", lambda ana: ana.remember(b"bytes")),
    ("too_long", lambda ana: ana.remember("x" * 1_000_001)),
    ("invalid_unicode", lambda ana: ana.remember("half \ud83d")),
    ("invalid_unicode", lambda ana: ana.remember("x", key="\udc00")),
    ("invalid_unicode", lambda ana: ana.remember("x", metadata={"a": [{"\ud83d": 1}]})),
    ("invalid_json", lambda ana: ana.remember("x", metadata={"n": float("nan")})),
    ("invalid_json", lambda ana: ana.remember("x", metadata={"n": {1, 2}})),
    ("invalid_json", lambda ana: ana.remember("x", metadata=["a"])),
    ("not_text", lambda ana: ana.remember("x", metadata={1: "a"})),
    ("too_deep", lambda ana: ana.remember("x", metadata=LOOP)),
    ("invalid_time", lambda ana: ana.remember("x", at="next Tuesday")),
    ("invalid_time", lambda ana: ana.remember("x", at=1700000000)),
    ("invalid_time", lambda ana: ana.remember("x", at="0001-01-01T00:00+14:00")),
    ("invalid_ttl", lambda ana: ana.remember("x", ttl=60)),
    ("invalid_ttl", lambda ana: ana.remember("x", ttl=timedelta(0))),
    ("invalid_ttl", lambda ana: ana.remember("x", ttl=timedelta.max)),
    ("invalid_space_id", lambda ana: ana.remember("x", space="household")),
    ("keyed_message", lambda ana: ana.remember("x", key="k", thread="t")),
    ("not_a_flag", lambda ana: ana.remember("x", pinned="no")),
    ("not_a_list", lambda ana: ana.remember("x", about=5)),
    ("not_a_list", lambda ana: ana.remember_many({"text": "x"})),
    ("invalid_item", lambda ana: ana.remember_many(["x"])),
    ("unknown_field", lambda ana: ana.remember_many([{"text": "x", "txet": "y"}])),
    ("empty_update", lambda ana: ana.update("0" * 24)),
    ("empty_text", lambda ana: ana.recall("")),
    ("invalid_unicode", lambda ana: ana.recall("\ud83d")),
    ("invalid_number", lambda ana: ana.recall("x", limit=-1)),
    ("invalid_number", lambda ana: ana.recall("x", min_score=float("nan"))),
    ("unknown_filter", lambda ana: ana.recall("x", user_id="ben")),
    ("unknown_operator", lambda ana: ana.recall("x", where={"n": {"between": [1, 2]}})),
    ("invalid_filter", lambda ana: ana.memories(kind="note")),
    ("invalid_filter", lambda ana: ana.memories(where={"OR": {"a": 1}})),
    ("invalid_selector", lambda ana: ana.get()),
    ("no_selector", lambda ana: ana.forget()),
    ("no_selector", lambda ana: ana.forget(space="personal:ana")),
    ("invalid_selector", lambda ana: ana.forget(key="k", where={})),
]


def test_bad_input_is_named_and_changes_nothing(store, ana):
    ana.remember("Something to lose")
    before = store.checkpoint().episode_hash, store.events()

    for code, call in BAD_CALLS:
        with raises(InvalidInput, code) as caught:
            call(ana)
        assert caught.value.message.count(". ") >= 1, f"{code} gives no next step"

    assert (store.checkpoint().episode_hash, store.events()) == before


@pytest.mark.parametrize("memory_id", ["0" * 24, "nonsense", "a\0b", "erasure"])
def test_an_id_that_names_nothing_is_not_found(ana, memory_id):
    ana.forget(ana.remember("Gone").memory_id)
    for call in (ana.get, ana.history, ana.forget, ana.related, lambda id: ana.update(id, "x")):
        with raises(NotFound, "memory_not_found"):
            call(memory_id)


def test_bad_actor_ids_are_refused(store):
    for code, actor_id in [("empty_name", ""), ("too_long", "x" * 257), ("not_text", 7), ("reserved_id", "agent:x")]:
        with raises(InvalidInput, code):
            store.actor(actor_id)
