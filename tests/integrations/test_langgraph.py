import asyncio
import random
from contextvars import ContextVar
from datetime import date, timedelta
from functools import partial
from typing import TypedDict

import pytest
from langgraph.graph import START, StateGraph
from langgraph.store.base import GetOp, ListNamespacesOp, MatchCondition, PutOp, SearchOp
from langgraph.store.memory import InMemoryStore

import memvouch
from memvouch import Conflict, Denied, InvalidInput
from memvouch.integrations.langgraph import MemvouchStore
from tests.integrations.values import AWKWARD_TEXTS, CARD, awkward_values, exact, memories_held, nested
from tests.support.checks import raises
from tests.support.database import run_sql

NOTES = ("users", "ana")
LABELS = ["jo", "jo-ann", "jo_ann", "jo%", "Jo", "a/b", '","']
NUMBERS = [-(2**40), -2.5, -0.0, 0, 1, True, 1.5, 7, "7", 10, "10", 4111111111111111]
OTHERS = [None, "red", "Red", "", "7", 7, ["a", 1], ["a"], {"x": 1, "y": 2}, {"x": 2}]


@pytest.fixture(autouse=True)
def _no_tracing(monkeypatch):
    for name in ("LANGSMITH_TRACING", "LANGCHAIN_TRACING_V2"):
        monkeypatch.setenv(name, "false")


@pytest.fixture
def store(folder, clock):
    with memvouch.open(folder, embedder="none", clock=clock) as store:
        yield store


@pytest.fixture
def items(store):
    return MemvouchStore(store)


def keys(found):
    return [item.key for item in found]


def random_op(rng):
    namespace = tuple(rng.choices(LABELS[: rng.choice([2, 7])], k=rng.randint(1, 3)))
    key, prefix = rng.choice(["k", "jo", ""]), namespace[: rng.randint(0, 2)]
    value = {"n": rng.choice(NUMBERS), "other": rng.choice(OTHERS), "text": rng.choice(["green tea", "black coffee"])}
    condition = rng.choice(
        [
            None,
            {"other": rng.choice([*OTHERS, {"x": 1}, {}])},
            {"other": {rng.choice(["$eq", "$ne"]): rng.choice(OTHERS)}, "absent": None},
            {"n": rng.choice(NUMBERS)},
            {
                "n": {
                    sign: rng.choice(NUMBERS) for sign in rng.sample(["$gt", "$gte", "$lt", "$lte"], rng.randint(1, 2))
                }
            },
        ]
    )
    path = tuple(rng.choice([label, "*"]) for label in namespace[:2])
    matches = tuple(MatchCondition(side, path) for side in ("prefix", "suffix") if rng.random() < 0.4)
    return rng.choice(
        [
            *[PutOp(namespace, key, value, index=rng.choice([None, False, ["text"]]))] * 3,
            PutOp(namespace, key, None),
            GetOp(namespace, key),
            *[SearchOp(prefix, condition, limit=1000, query=rng.choice([None, "tea"]))] * 2,
            ListNamespacesOp(matches, rng.choice([None, 1, 2]), rng.choice([0, 3, 100]), rng.choice([0, 2])),
        ]
    )


def comparable(result):
    if isinstance(result, list):
        return result if result and isinstance(result[0], tuple) else sorted(map(comparable, result))
    return result and (result.namespace, result.key, exact(result.value))


def holding_the_same(original):
    """InMemoryStore goes on listing a namespace that was emptied, or only read. A fresh copy does not."""
    fresh = InMemoryStore()
    fresh.batch(PutOp(item.namespace, item.key, item.value) for item in original.search((), limit=10_000))
    return fresh


@pytest.mark.slow
def test_random_batches_agree_with_the_in_memory_store(open_store):
    rng, original, found = random.Random(8), InMemoryStore(), 0
    handles = [MemvouchStore(open_store(embedder="none")) for _ in range(2)]
    for _ in range(200):
        ops, ours = [random_op(rng) for _ in range(rng.randint(1, 4))], rng.choice(handles)
        listed = {
            n: holding_the_same(original).batch([op])[0] for n, op in enumerate(ops) if type(op) is ListNamespacesOp
        }
        expected = [listed.get(n, result) for n, result in enumerate(original.batch(ops))]
        results = ours.batch(ops) if rng.random() < 0.8 else asyncio.run(ours.abatch(ops))
        assert list(map(comparable, results)) == list(map(comparable, expected)), ops
        found += sum(map(bool, results))
    assert found > 50


@pytest.mark.slow
def test_values_come_back_exactly(items):
    for number, value in enumerate(awkward_values()):
        items.put(NOTES, str(number), value)
        assert exact(items.get(NOTES, str(number)).value) == exact(value)
    assert [exact(item.value) for item in items.search(NOTES)] == list(map(exact, awkward_values()))


def test_any_text_is_a_key_or_a_label(items):
    names = [*AWKWARD_TEXTS, "x" * 5000, "x" * 5001]
    items.batch(PutOp((name,), name, {"n": number}) for number, name in enumerate(names))
    found = items.batch(GetOp((name,), name) for name in names)
    assert [(i.namespace, i.key, i.value["n"]) for i in found] == [((name,), name, n) for n, name in enumerate(names)]
    assert items.list_namespaces() == sorted((name,) for name in names)


def test_only_the_searched_text_is_masked_by_default(store, items):
    items.put(NOTES, "k", {"note": f"pay with {CARD}", "password": "swordfish", "n": 4111111111111111})
    [hit] = store.actor("langgraph").recall("pay")
    assert "[CARD]" in hit.text
    assert not any(secret in str(hit.to_dict()) for secret in ("4111", "swordfish"))
    assert keys(items.search(NOTES, query="pay", filter={"password": "swordfish", "n": {"$gt": 4e15}})) == ["k"]


def test_a_spaces_own_obligations_reach_the_value(store):
    store.spaces.create("shared:app", members=["langgraph"], obligations=["mask:pii:email", "mask:pii:names"])
    items = MemvouchStore(store, space="shared:app")
    items.put(("dana@example-org",), "dana@example.org", {"to": "dana@example.org", "n": 3})
    [item] = items.search((), filter={"n": 3, "to": "[EMAIL]"})
    assert (item.key, item.value) == ("dana@example.org", {"to": "[EMAIL]", "n": 3})
    assert items.search((), filter={"to": "dana@example.org"}) == []


def test_similar_namespaces_see_only_their_own(items):
    for label in LABELS:
        items.put(("users", label), "k", {"text": "green tea", "owner": label})
    for label in LABELS:
        for query in (None, "tea"):
            assert [item.value["owner"] for item in items.search(("users", label), query=query)] == [label]


def test_other_memories_and_other_actors_are_not_items(store, items):
    store.actor("langgraph").remember("green tea", key="k")
    MemvouchStore(store, actor="other").put(NOTES, "k", {"text": "green tea"})
    assert (items.search((), query="tea"), items.list_namespaces(), items.get(NOTES, "k")) == ([], [], None)


def test_a_query_searches_the_indexed_fields_and_the_rest_follow_unscored(store):
    items = MemvouchStore(store, index={"fields": ["title"]})
    items.put(NOTES, "hidden", {"title": "tea"}, index=False)
    items.put(NOTES, "other field", {"title": "coffee", "body": "tea"})
    items.put(NOTES, "title", {"title": "tea"})
    items.put(NOTES, "path", {"title": "cocoa", "parts": [{"t": "milk"}, {"t": "tea"}]}, index=["parts[*].t"])
    found = items.search(NOTES, query="tea")
    assert (set(keys(found[:2])), keys(found[2:])) == ({"title", "path"}, ["hidden", "other field"])
    assert [item.score is not None for item in found] == [True, True, False, False]


@pytest.mark.parametrize("path", ["login.password", "login.*", "login", "{login.password,title}", "old[*].password"])
def test_an_indexed_field_is_masked_by_its_name(store, path):
    value = {"title": "bank", "login": {"password": "swordfish"}, "old": [{"password": "marlin", "hint": "marlin"}]}
    MemvouchStore(store).put(NOTES, "k", value, index=[path])
    [memory] = store.actor("langgraph").memories()
    assert "password" in memory.text
    assert not any(secret in memory.text for secret in ("swordfish", "marlin"))


def test_a_query_finds_by_meaning(folder):
    with memvouch.open(folder) as store:
        items = MemvouchStore(store)
        for key, text in {"car": "I drive a red Volvo", "food": "I love pizza", "job": "I am a plumber"}.items():
            items.put(NOTES, key, {"text": text})
        assert keys(items.search(NOTES, query="something to eat for dinner", limit=1)) == ["food"]


@pytest.mark.parametrize("query", [None, "tea"])
def test_pages_cover_each_match_once_however_rare_matches_are(items, query):
    values = [{"text": "tea" if n % 3 else "coffee", "deep": {"rare": n % 10 == 9}} for n in range(120)]
    items.batch(PutOp(NOTES, str(n), value) for n, value in enumerate(values))
    page = partial(items.search, NOTES, query=query, filter={"deep": {"rare": True}}, limit=5)
    pages = [keys(page(offset=offset)) for offset in (0, 5, 10, 15)]
    assert list(map(len, pages)) == [5, 5, 2, 0]
    assert sorted(int(key) for page in pages for key in page) == list(range(9, 120, 10))


def test_an_order_skips_what_it_cannot_compare_and_compares_dates_as_text(items):
    for key, value in {"none": {}, "word": {"v": "2025-03-01"}, "list": {"v": [9]}, "big": {"v": 2**60 + 1}}.items():
        items.put(NOTES, key, value)
    assert keys(items.search(NOTES, filter={"v": {"$gt": 2**60}})) == ["big"]
    assert keys(items.search(NOTES, filter={"v": {"$gte": "2025-01-01"}})) == ["word"]


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ({"user.level": "a"}, ["low"]),
        ({"user.level": {"$eq": "b"}, "user.score.best": 10}, ["high"]),
        ({"user.score.best": {"$gt": 2, "$lte": 10}}, ["high"]),
        ({"user.level": {"$ne": None}}, ["low", "high"]),
        ({"user.level": None}, ["flat"]),
        ({"user.tags": ["x", "y"]}, ["low"]),
        ({"user.tags.0": "x"}, []),
        ({"user.is_new": True}, ["low"]),
    ],
)
def test_a_dotted_filter_finds_what_sqlite_store_does(items, condition, expected):
    items.put(NOTES, "low", {"user": {"level": "a", "score": {"best": 2}, "tags": ["x", "y"], "is_new": True}})
    items.put(NOTES, "high", {"user": {"level": "b", "score": {"best": 10}}})
    items.put(NOTES, "flat", {"user": "a"})
    assert keys(items.search(NOTES, filter=condition)) == expected


def test_a_field_with_a_dot_in_its_name_can_be_filtered(items):
    items.put(NOTES, "k", {"example.org": 1})
    assert keys(items.search(NOTES, filter={"example.org": 1})) == ["k"]


def test_overwriting_keeps_the_time_of_creation(items, clock):
    created = clock()
    for number in range(3):
        items.put(NOTES, "k", {"n": number})
        clock.advance(hours=1)
    item = items.get(NOTES, "k")
    assert (item.value, item.created_at, item.updated_at) == ({"n": 2}, created, created + timedelta(hours=2))


def test_delete_erases_every_version(store, items):
    items.put(NOTES, "k", {"text": "first"})
    items.put(NOTES, "k", {"text": "second"})
    assert memories_held(store)
    items.delete(NOTES, "k")
    assert (memories_held(store), items.list_namespaces()) == ([], [])
    assert store.verify().ok


def test_forgetting_a_person_erases_the_items_about_them(store):
    items = MemvouchStore(store, about=lambda namespace: [namespace[1]])
    for user in ("ana", "ben"):
        items.put(("users", user), "k", {})
    assert len(items.list_namespaces()) == 2
    store.forget_actor("ana")
    assert items.list_namespaces() == [("users", "ben")]
    store.forget_actor("langgraph")
    items.put(("users", "cy"), "k", {})
    assert items.list_namespaces() == [("users", "cy")]


@pytest.mark.parametrize("read", [lambda i, **o: i.get(NOTES, "k", **o), lambda i, **o: i.search(NOTES, **o)])
def test_reading_renews_a_ttl_unless_told_not_to(items, clock, read):
    items.put(NOTES, "k", {"n": 1}, ttl=10)
    written = items.get(NOTES, "k")
    for _ in range(3):
        clock.advance(minutes=9)
        assert read(items)
    assert items.get(NOTES, "k") == written
    clock.advance(minutes=9)
    assert read(items, refresh_ttl=False)
    clock.advance(minutes=1)
    assert not read(items)
    assert items.list_namespaces() == []


def test_an_expired_item_does_not_revert_to_its_earlier_value(store, items, clock):
    items.put(NOTES, "k", {"text": "lasting"})
    items.put(NOTES, "k", {"text": "passing"}, ttl=1)
    clock.advance(minutes=2)
    assert (items.get(NOTES, "k"), items.search(NOTES)) == (None, [])
    store.maintain()
    assert memories_held(store) == []


def test_a_burst_of_reads_renews_once(store, items, clock):
    items.put(NOTES, "k", {}, ttl=10)
    clock.advance(minutes=1)
    for _ in range(5):
        clock.advance(milliseconds=10)
        items.get(NOTES, "k")
    assert [memory.version for memory in store.actor("langgraph").memories()] == [2]


def test_the_ttl_settings_apply_and_a_sweep_erases_what_expired(store, clock):
    items = MemvouchStore(store, ttl={"default_ttl": 5, "refresh_on_read": False, "sweep_interval_minutes": 5})
    items.put(NOTES, "brief", {})
    items.put(NOTES, "lasting", {})
    items.put(NOTES, "lasting", {}, ttl=None)
    clock.advance(minutes=4)
    assert keys(items.search(NOTES)) == ["brief", "lasting"]
    clock.advance(minutes=1)
    assert keys(items.search(NOTES)) == ["lasting"]
    assert store.events(topic="memory.erased") == []
    items.put(NOTES, "new", {})
    assert [event.payload["count"] for event in store.events(topic="memory.erased")] == [2]
    assert sorted(keys(items.search(NOTES))) == ["lasting", "new"]  # The first lost only a version that was replaced.


def test_a_reader_can_read_but_not_write(store, clock):
    store.spaces.create("shared:app", members={"writer": "write", "reader": "read"})
    MemvouchStore(store, actor="writer", space="shared:app").put(NOTES, "k", {"n": 1}, ttl=10)
    reader = MemvouchStore(store, actor="reader", space="shared:app")
    clock.advance(minutes=5)
    assert reader.get(NOTES, "k").value == {"n": 1}
    with raises(Denied, "access_denied"):
        reader.delete(NOTES, "k")


@pytest.mark.parametrize(
    ("bad", "code"),
    [
        (PutOp(NOTES, "bad", {"when": date(2025, 3, 1)}), "invalid_json"),
        (PutOp(NOTES, "bad", {"a": {1: "one"}}), "invalid_json"),
        (PutOp(NOTES, "bad", {"n": 10**5000}), "invalid_json"),
        (PutOp(NOTES, "bad", ["a list"]), "invalid_json"),
        (PutOp(NOTES, "bad", nested(300)), "too_deep"),
        (PutOp(NOTES, "bad", {}, ttl=float("nan")), "invalid_ttl"),
        (PutOp(NOTES, "bad", {}, index="text"), "invalid_index"),
        (SearchOp(NOTES, {"n": {"$in": [1]}}), "unknown_operator"),
        (SearchOp(NOTES, {"n": {"$gt": None}}), "invalid_filter"),
        (SearchOp(NOTES, limit=-1), "invalid_number"),
        ("get", "unknown_operation"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_operation_stops_the_whole_batch(items, bad, code):
    items.put(NOTES, "kept", {})
    with raises(InvalidInput, code):
        items.batch([PutOp(NOTES, "kept", None), PutOp(NOTES, "new", {}), bad])
    assert keys(items.search(())) == ["kept"]


def test_an_embedding_option_is_refused_rather_than_ignored(store):
    with raises(InvalidInput, "unknown_option") as caught:
        MemvouchStore(store, index={"embed": "openai:text-embedding-3-small", "dims": 1536})
    assert "embedder=" in str(caught.value)


def test_an_item_whose_metadata_was_replaced_is_reported_and_can_be_deleted(store, items):
    items.put(NOTES, "k", {})
    [memory] = store.actor("langgraph").memories()
    store.actor("langgraph").update(memory.memory_id, metadata={})
    with raises(Conflict, "not_a_record"):
        items.get(NOTES, "k")
    items.delete(NOTES, "k")
    assert items.get(NOTES, "k") is None


class Chat(TypedDict):
    user: str
    said: str
    known: list[str]


def remembering(state, *, store):
    known = store.search(("users", state["user"]), query=state["said"])
    store.put(("users", state["user"]), state["said"], {"text": state["said"]})
    return {"known": [item.value["text"] for item in known]}


async def remembering_async(state, *, store):
    return {"known": [item.value["text"] for item in await store.asearch(("users", state["user"]))]}


def test_a_graph_remembers_across_a_restart(folder):
    def graph(store, node):
        return StateGraph(Chat).add_node("chat", node).add_edge(START, "chat").compile(store=MemvouchStore(store))

    with memvouch.open(folder, embedder="none") as store:
        assert graph(store, remembering).invoke({"user": "ana", "said": "I like tea"})["known"] == []
    with memvouch.open(folder, embedder="none") as store:
        assert asyncio.run(graph(store, remembering_async).ainvoke({"user": "ana"}))["known"] == ["I like tea"]
        assert graph(store, remembering).invoke({"user": "ana", "said": "Any tea?"})["known"] == ["I like tea"]
        assert graph(store, remembering).invoke({"user": "ben", "said": "Any tea?"})["known"] == []


def test_an_error_of_put_names_what_the_caller_passed(open_store):
    store = open_store(embedder="none")
    store.spaces.create("shared:masked", members=["langgraph"], obligations=["mask:pii:email"])
    items = MemvouchStore(store, space="shared:masked", about=lambda namespace: namespace)
    for start, namespace, value, ttl in [
        ("the value holds nan", ("a",), {"n": float("nan")}, None),
        ("ttl cannot be used", ("a",), {}, 1e-12),
        ("about: ", ("a" * 300,), {}, None),
    ]:
        with pytest.raises(memvouch.InvalidInput) as caught:
            items.put(namespace, "key", value, ttl=ttl)
        assert caught.value.message.startswith(start)


def test_gathered_puts_share_a_commit_and_each_get_has_its_own_item(store, items, folder):
    async def run():
        await asyncio.gather(*(items.aput(NOTES, str(n), {"n": n}) for n in range(30)))
        return await asyncio.gather(*(items.aget(NOTES, str(n)) for n in range(31)))

    assert [item and item.value["n"] for item in asyncio.run(run())] == [*range(30), None]
    assert run_sql(folder, "SELECT count(signature) FROM mv_episodes")[0][0] <= 3  # A busy machine may cut the pass.


def test_a_gathered_put_that_is_bad_or_cancelled_leaves_the_others_alone(items):
    async def run():
        values = {"first": {"n": 1}, "bad": {"n": object()}, "last": {"n": 3}, "cancelled": {"n": 4}}
        tasks = [asyncio.create_task(items.aput(NOTES, key, value)) for key, value in values.items()]
        asyncio.get_running_loop().call_soon(tasks[-1].cancel)
        return await asyncio.gather(*tasks, return_exceptions=True)

    outcomes = [type(outcome) for outcome in asyncio.run(run())]
    assert outcomes == [type(None), InvalidInput, type(None), asyncio.CancelledError]
    assert [items.get(NOTES, key).value for key in ("first", "last")] == [{"n": 1}, {"n": 3}]
    assert items.get(NOTES, "bad") is None


def test_a_bad_put_raises_even_if_it_is_gathered_with_a_later_one_of_its_item(items):
    async def run():
        puts = (items.aput(NOTES, "key", {"n": n}) for n in (1, object(), 3))
        return await asyncio.gather(*puts, return_exceptions=True)

    assert [type(outcome) for outcome in asyncio.run(run())] == [type(None), InvalidInput, type(None)]
    assert items.get(NOTES, "key").value == {"n": 3}


def test_each_gathered_put_runs_with_its_own_context_variables(store):
    user = ContextVar("user")
    items = MemvouchStore(store, about=lambda namespace: [user.get()])

    async def put_as(name):
        user.set(name)
        await items.aput(("notes",), name, {"text": "I like tea"})

    async def run():
        await asyncio.gather(put_as("ana"), put_as("ben"))

    asyncio.run(run())
    assert sorted(memory.about for memory in store.actor("langgraph").memories()) == [("ana",), ("ben",)]
