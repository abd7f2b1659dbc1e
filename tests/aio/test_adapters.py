"""The adapters' asynchronous calls run as `memvouch.aio`'s own do."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

import memvouch
from memvouch.integrations.anthropic import AsyncMemoryTool
from memvouch.integrations.langgraph import MemvouchStore
from memvouch.integrations.mem0 import AsyncMemory, Memory
from memvouch.integrations.openai_agents import MemvouchSession
from tests.support.checks import run_python, texts

WRITES = {
    "mem0": lambda store: AsyncMemory(store).add("held", user_id="ana", infer=False),
    "langgraph": lambda store: MemvouchStore(store, actor="ana").aput(("a",), "b", {"text": "held"}, ["text"]),
    "session": lambda store: MemvouchSession("s", store, actor="ana").add_items([{"role": "user", "content": "held"}]),
    "anthropic": lambda store: AsyncMemoryTool(store.actor("ana")).call(
        {"command": "create", "path": "/memories/a", "file_text": "held"}
    ),
}
each_write = pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)


@each_write
@pytest.mark.parametrize("is_sync", [False, True])
async def test_a_slow_call_leaves_the_loops_own_threads_free(opening, gate, write, is_sync):
    """An HTTP client needs one to look up a host, so an async extractor would wait for its own caller."""
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
    async with opening(embedder=gate) as store:
        writing = asyncio.create_task(write(store.sync if is_sync else store))
        await asyncio.sleep(0.05)
        try:
            await asyncio.wait_for(gate.reached(), 10)
        finally:
            gate.open()
        await writing


@each_write
async def test_closing_the_store_waits_for_an_adapters_write(opening, gate, folder, write):
    async with opening(embedder=gate) as store:
        writing = asyncio.create_task(write(store))
        await gate.reached()
        asyncio.get_running_loop().call_later(0.2, gate.open)
    await writing
    with memvouch.open(folder, embedder="none") as reopened:
        assert texts(reopened.actor("ana").memories()) == ["held"]


async def test_leaving_an_async_memory_waits_for_its_writes(gate, folder):
    async with AsyncMemory.from_config({"location": folder, "embedder": gate}) as memory:
        writing = asyncio.create_task(memory.add("held", user_id="ana", infer=False))
        await gate.reached()
        asyncio.get_running_loop().call_later(0.2, gate.open)
    assert [item["memory"] for item in (await writing)["results"]] == ["held"]


async def test_a_synchronous_call_on_the_loop_leaves_an_async_extractors_work_for_later(opening, caplog):
    async def extract(messages, related):
        return [{"text": "Keeps bees"}]

    async with opening(extractor=extract) as store:
        with pytest.warns(UserWarning, match="try again"):
            assert Memory(store).add("I keep bees", user_id="ana") == {"results": []}
        assert "loop_blocked" in caplog.text
        await store.flush()
        assert texts(await store.actor("ana").memories(kind="fact")) == ["Keeps bees"]


def test_a_forked_child_can_await_the_calls_that_its_parent_did(folder):
    script = """
        import asyncio, os, sys
        from memvouch import aio
        from memvouch.integrations.mem0 import AsyncMemory

        async def write(text):
            await asyncio.wait_for(store.actor("ana").remember(text), 20)
            await asyncio.wait_for(AsyncMemory(store.sync).add(text, user_id="ana", infer=False), 20)
            await asyncio.sleep(0.1)  # The threads become idle.

        store = asyncio.run(aio.open(sys.argv[1], embedder="none"))
        asyncio.run(write("parent"))
        if not os.fork():
            asyncio.run(write("child"))
            os._exit(0)
        os.wait()
        print(*(memory.text for memory in store.sync.actor("ana").memories()))
    """
    assert run_python(script, folder).split() == ["parent", "parent", "child", "child"]
