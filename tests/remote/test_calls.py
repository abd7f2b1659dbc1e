"""What the contract tests do not show of the remote handles: requests, rights, pages, threads and forks."""

import asyncio
import inspect
import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import memvouch
from memvouch import Denied, InvalidInput, Unavailable
from memvouch.api.operations import OPERATIONS
from memvouch.api.operations.bearer import HANDLES
from memvouch.exchange import export_lines
from memvouch.remote import handles
from tests.support.checks import raises, texts

MANUAL = Path(__file__).parents[2] / "docs" / "remote.md"

NAMES = st.sampled_from([".", "..", "a/b", "%2F", "null", "a,b", "?#&= +", "\r\n-"]) | st.text(min_size=1, max_size=9)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text('aé\0"\\'),
    lambda parts: st.lists(parts, max_size=3) | st.dictionaries(st.text("ab", max_size=2), parts, max_size=3),
    max_leaves=6,
)


def test_each_call_is_one_request_on_one_connection_and_is_stored_when_it_returns(remote, proxy, ana):
    with remote.agent("felix").turn(user="ana", text="Tea?") as turn:
        assert texts(ana.memories()) == ["Tea?"]
        turn.context(max_tokens=100)
        turn.reply("At four")
        assert texts(ana.memories()) == ["Tea?", "At four"]
    remote.actor("ana").recall("tea")
    ends = [request.rpartition("/")[2] for request in proxy.requests]
    assert (ends, len(proxy.connections)) == (["about", "turns", "context", "reply", "end", "recall"], 1)


def test_the_manual_lists_the_calls_that_cannot_be_remote_and_they_say_so(remote):
    section = MANUAL.read_text(encoding="utf-8").partition("## What cannot be remote")[2].partition("\n## ")[0]
    listed = set(re.findall(r"`([A-Z]\w+\.\w+)`", section))
    with_rows, felix = {row.call for row in OPERATIONS}, remote.agent("felix")
    examples = {"Store": remote, "Outbox": remote.outbox, "Agent": felix, "Frames": felix.frames}

    def is_written_out(local, name):
        member = inspect.getattr_static(getattr(handles, f"Remote{local.__name__}"), name)
        return not hasattr(getattr(member, "fget", member), "__wrapped__")

    without = {
        f"{local.__name__}.{name}"
        for local in HANDLES
        for name, member in vars(local).items()
        if not name.startswith("_") and member not in with_rows and not is_written_out(local, name)
    }
    assert without == listed, "Give a new call a row in api/operations, or else list it in docs/remote.md."
    for call in listed:
        kind, name = call.split(".")
        with raises(InvalidInput, "not_remote") as caught:
            getattr(examples[kind], name)()
        assert call in caught.value.message


def test_every_parameter_of_a_call_with_a_row_can_be_sent():
    missing = set()
    for call in {row.call for row in OPERATIONS if inspect.isfunction(row.call) and not row.body_argument}:
        rows = [row for row in OPERATIONS if row.call is call]
        taken = {name for row in rows for name in (*row.path_names, *row.request_type.__struct_fields__)}
        parameters = list(inspect.signature(call).parameters.values())[1:]
        missing |= {each.name for each in parameters if each.kind is not each.VAR_KEYWORD} - taken
    # A function cannot travel. The client does the waiting, and keeps the system prompt of a turn that it resumes.
    # The token says who reviews.
    assert missing == {"count_tokens", "wait_seconds", "system_prompt", "reviewer"}


def test_an_argument_or_setting_that_cannot_be_remote_is_named(remote, tmp_path):
    for named, call in {
        "count_tokens": lambda: remote.actor("ana").context("tea", max_tokens=9, count_tokens=len),
        "file": lambda: remote.actor("ana").frames.backfill(tmp_path / "events.jsonl"),
        "config.search": lambda: remote.config.search,
        "export": lambda: list(export_lines(remote, "ana")),
    }.items():
        with raises(InvalidInput, "not_remote") as caught:
            call()
        assert named in caught.value.message


def test_a_handle_has_only_the_rights_of_its_token(connect, store, ben):
    bens, as_ana = ben.remember("Bins on Monday").memory_id, connect("ana")
    own = as_ana.actor("ana").remember("Tea at four")
    assert (as_ana.space_of(own.memory_id), as_ana.space_of(bens)) == ("personal:ana", None)
    agents = store.agent("felix").remember("Mine").memory_id
    assert list(map(connect("backend", "act_for_users").space_of, (bens, agents))) == ["personal:ben", None]
    for call in (
        as_ana.actor("ben").memories,
        as_ana.actors,
        connect("agent:iris", "act_for_users").agent("felix").inbox,
    ):
        with raises(Denied, "right_required"):
            call()
    with raises(Denied, "right_required"):
        connect("root", "admin").agent("felix").inbox()


@pytest.mark.slow
def test_any_name_and_any_json_arrive_as_they_were_given(remote, store):
    @settings(max_examples=25)
    @given(NAMES.filter(str.strip), NAMES, JSON)
    def arrives(person, key, value):
        saved = remote.actor(person).remember("Tea", key=key, metadata={"value": value})
        stored = store.actor(person).get(saved.memory_id)
        assert (stored.key, stored.metadata) == (key, {"value": value})
        assert remote.actor(person).get(key=key) == stored

    arrives()


def test_an_empty_list_of_spaces_is_not_taken_for_all_of_them(remote, ana):
    ana.remember("Tea at four")
    assert texts(remote.actor("ana").memories(spaces=[])) == texts(ana.memories(spaces=[])) == []


def test_iterators_and_lone_texts_are_taken_as_they_are_locally(remote, ana):
    remote.actor("ana").remember("Tea", about="ben")
    remote.actor("ana").remember_many({"text": text, "about": iter(["cy"])} for text in ["Bins"])
    assert [memory.about for memory in ana.memories()] == [("ben",), ("cy",)]


@pytest.mark.parametrize("config", [{"server": {"max_body_bytes": 1000}}])
def test_what_is_too_large_for_the_server_is_not_sent(remote, proxy):
    with raises(InvalidInput, "body_too_large"):
        remote.actor("ana").remember("Tea " * 1000)
    with raises(InvalidInput, "too_large"):
        remote.actor("ana").memories(where={"tag": "x" * 70_000})
    assert len(proxy.requests) == 1


@pytest.mark.slow
def test_long_lists_come_whole_and_end_although_more_is_written(remote, store, ana):
    ana.remember_many({"text": str(number), "thread": "t"} for number in range(1100))
    everything, listing = list(ana.memories()), remote.actor("ana").memories()
    for options in ({"limit": 0}, {"limit": 513}, {"newest_first": True}, {"after": everything[9].memory_id}):
        assert list(remote.actor("ana").memories(**options)) == list(ana.memories(**options))
    ana.remember("Later")
    assert list(listing) == everything
    assert remote.events() == store.events()


def test_a_read_of_events_waits_for_one(remote, store, ana):
    last = remote.outbox.last_seq()
    assert remote.outbox.read(last, wait_seconds=0.01).events == ()
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(remote.outbox.read, last, wait_seconds=30)
        ana.remember("Tea at four")
    assert list(waiting.result().events) == store.events(last)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_and_forks_each_get_their_own_answers(remote, proxy):
    def write(name):
        return all(remote.actor(name).remember(f"{name} {n}", thread="t").text == f"{name} {n}" for n in range(5))

    if (child := os.fork()) == 0:
        try:
            os._exit(0 if write("child") else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    assert write("parent")
    assert len(proxy.connections) == 2  # The child made its own, and left its parent's open.
    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(write, "abcdef"))


@pytest.mark.parametrize(
    "answer",
    [
        b'HTTP/1.1 200 OK\r\nTRANSFER-ENCODING: chunked\r\n\r\n3;a\r\n{"s\r\nA\r\neq":    42\r\n1\r\n}\r\n0\r\n\r\n',
        b'HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200\r\nContent-Length: 11\r\n\r\n{"seq": 42}',
        b'HTTP/1.0 200 OK\r\n\r\n{"seq": 42}',
    ],
)
def test_an_answer_is_read_however_a_proxy_frames_it(remote, proxy, answer):
    proxy.to_drop, proxy.instead = 1, answer
    assert remote.outbox.last_seq() == 42


def test_a_closed_store_says_so(remote):
    remote.close()
    with raises(Unavailable, "store_closed"):
        remote.actors()


def test_asyncio_has_the_same_calls(address, secret, store):
    async def main():
        async with memvouch.aio.open(address, token=secret) as remote:
            felix, ana = remote.agent("felix"), remote.handle("ana")
            await ana.remember("Tea is at four")
            async with felix.turn(user="ana", text="When is tea?") as turn:
                assert "Tea is at four" in (await turn.context(max_tokens=200)).text
                with raises(InvalidInput, "user_required"):
                    await felix.remember("For whom?")
                await felix.working("ana").put("topic", "tea")
                await turn.reply("At four")
            assert [memory async for memory in ana.memories()] == list(store.actor("ana").memories())
            assert (await ana.frames.coverage(), remote.public_key) == (store.actor("ana").frames.coverage(), key)

    key = store.public_key
    asyncio.run(main())
    assert store.agent("felix").get_recent_history("ana")[0].response == "At four"
