"""What an adapter wrote reads back through it after an export and an import."""

import asyncio
import io

import pytest

import memvouch
from memvouch.exchange import export_file, import_files
from memvouch.integrations.anthropic import MemoryTool
from memvouch.integrations.langgraph import MemvouchStore
from memvouch.integrations.mem0 import Memory
from memvouch.integrations.openai_agents import MemvouchSession

CARD = "4111 1111 1111 1111"


@pytest.fixture
def source(clock):
    with memvouch.open(":memory:", embedder="none", clock=clock) as store:
        yield store


def move(source, store, actor):
    file = io.BytesIO()
    export_file(source, file, actor=actor)
    import_files(store, io.BytesIO(file.getvalue()), actor=actor)


def test_langgraph_items(source, store, clock):
    for number, key in enumerate("aba"):
        clock.advance(seconds=1)
        MemvouchStore(source).put(("users", "ana"), key, {"card": CARD, "n": 2**70 + number}, ttl=60)
    move(source, store, "langgraph")
    there, here = ([i.dict() for i in MemvouchStore(s).search(("users",), refresh_ttl=False)] for s in (source, store))
    assert here == there
    assert MemvouchStore(store).get(("users", "ana"), "a").value == {"card": CARD, "n": 2**70 + 2}


def test_mem0_memories(source, store):
    there, here, hers = Memory(source), Memory(store), {"user_id": "ana", "agent_id": "felix"}
    [added] = there.add("No peanuts", **hers, metadata={"topic": "health"}, infer=False)["results"]
    there.update(added["id"], "No nuts")
    move(source, store, "ana")
    assert here.get_all(filters=hers) == there.get_all(filters=hers)
    assert [entry["new_memory"] for entry in here.history(added["id"])] == ["No peanuts", "No nuts"]


def test_an_agents_sdk_session(source, store):
    items = [{"role": "user", "content": text} for text in ("Hello", CARD, "Hello")]
    asyncio.run(MemvouchSession("monday", source, actor="ana").add_items(items))
    move(source, store, "ana")
    assert asyncio.run(MemvouchSession("monday", store, actor="ana").get_items()) == items


def test_the_memory_tools_files(source, store):
    there, here = (MemoryTool(each.actor("ana")) for each in (source, store))
    there.call({"command": "create", "path": "/memories/a.md", "file_text": "Drinks tea"})
    there.call({"command": "rename", "old_path": "/memories/a.md", "new_path": "/memories/b.md"})
    move(source, store, "ana")
    for path in ("/memories", "/memories/b.md"):
        assert here.call({"command": "view", "path": path}) == there.call({"command": "view", "path": path})
