"""What every adapter does with the handle that it is given, and with a store that was exported and imported."""

import asyncio
import io

import pytest

import memvouch
from memvouch.exchange import export_file, import_files
from memvouch.integrations.anthropic import AsyncMemoryTool, MemoryTool
from memvouch.integrations.langgraph import MemvouchStore
from memvouch.integrations.mem0 import AsyncMemory
from memvouch.integrations.openai_agents import MemvouchSession

CARD = "Card 4111 1111 1111 1111"
SAID = [{"role": "user", "content": CARD}] * 2


async def write(store):
    await MemvouchStore(store, actor="ana").aput(("orders",), "1", {"note": CARD})
    await MemvouchSession("s", store, actor="ana").add_items(SAID)
    await AsyncMemoryTool(store.actor("ana")).call({"command": "create", "path": "/memories/a", "file_text": CARD})
    await AsyncMemory(store).add("Tea", user_id="ana", run_id="r", infer=False)


async def check(store):
    assert [item.value for item in await MemvouchStore(store, actor="ana").asearch(("orders",))] == [{"note": CARD}]
    assert await MemvouchSession("s", store, actor="ana").get_items() == SAID
    assert CARD in await AsyncMemoryTool(store.actor("ana")).call({"command": "view", "path": "/memories/a"})
    assert [item["memory"] for item in (await AsyncMemory(store).get_all(run_id="r"))["results"]] == ["Tea"]


def test_an_asynchronous_handle_will_do():
    async def main():
        async with memvouch.aio.open(":memory:", embedder="none") as store:
            await write(store)
            await check(store)

    asyncio.run(main())


def test_the_adapters_records_outlast_an_export_and_import():
    file = io.BytesIO()
    with memvouch.open(":memory:", embedder="none") as store:
        asyncio.run(write(store))
        export_file(store, file, actor="ana")
    with memvouch.open(":memory:", embedder="none") as elsewhere:
        import_files(elsewhere, io.BytesIO(file.getvalue()), actor="ana")
        asyncio.run(check(elsewhere))


@pytest.mark.parametrize("adapter", [MemvouchStore, MemoryTool, lambda path: MemvouchSession("s", path)])
def test_a_path_in_place_of_a_handle_says_what_to_pass(adapter):
    with pytest.raises(memvouch.InvalidInput, match=r"cannot use a str\. Pass (memvouch\.open|store\.actor)"):
        adapter("conversations.db")
