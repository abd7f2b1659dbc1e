"""CPU time of each adapter call, in a small store and in a large one.

python -m benchmarks.adapters [ITEMS]

The ratio shows which calls grow with the store. Gathered calls are compared with LangGraph's own store, which needs
`langgraph-checkpoint-sqlite`. No model is loaded, so embedding is left out.
"""

import asyncio
import gc
import statistics
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator

from langgraph.store.base import BaseStore, PutOp

import memvouch
from memvouch.integrations.anthropic import MemoryTool
from memvouch.integrations.langgraph import MemvouchStore
from memvouch.integrations.openai_agents import MemvouchSession

SMALL = 1000
REPEATS = 9
ITEMS_PER_USER = 20
GATHERED = 600

Calls = Iterator[tuple[str, Callable[[int], object]]]


def note(n: int) -> str:
    return f"Note {n} is about topic{n % 97} and place{n % 31}"


def langgraph_calls(store: memvouch.Store, size: int) -> Calls:
    items = MemvouchStore(store)
    for start in range(0, size, SMALL):
        numbers = range(start, start + SMALL)
        items.batch(PutOp(("users", str(n // ITEMS_PER_USER)), str(n), {"text": note(n), "n": n}) for n in numbers)
    items.list_namespaces()
    yield "get", lambda n: items.get(("users", "0"), str(n))
    yield "put", lambda n: items.put(("users", "0"), str(n), {"text": note(n)})
    yield "search a namespace", lambda n: items.search(("users", str(n)))
    yield "query a namespace", lambda n: items.search(("users", str(n + REPEATS)), query="topic3")
    yield "query everything", lambda n: items.search((), query=f"topic{n}")
    yield "filter everything", lambda n: items.search((), filter={"n": {"$gte": size - n}})
    yield "list namespaces", lambda n: items.list_namespaces(limit=40)
    yield "delete", lambda n: items.delete(("users", "0"), str(n))


def session_calls(store: memvouch.Store, size: int) -> Calls:
    session = MemvouchSession("long", store, max_tokens=2000)
    for start in range(0, size, SMALL):
        asyncio.run(session.add_items([{"role": "user", "content": note(n)} for n in range(start, start + SMALL)]))
    yield "add_items", lambda n: asyncio.run(session.add_items([{"role": "user", "content": note(n)}]))
    yield "get_items in a budget", lambda n: asyncio.run(session.get_items())
    yield "pop_item", lambda n: asyncio.run(session.pop_item())


def memory_tool_calls(store: memvouch.Store, size: int) -> Calls:
    """Shares its space with `size` other memories."""
    tool = MemoryTool(store.actor("langgraph"))
    yield "create", lambda n: tool.call({"command": "create", "path": f"/memories/{n}", "file_text": note(n)})
    yield "view a file", lambda n: tool.call({"command": "view", "path": f"/memories/{n}"})
    yield "view the root", lambda n: tool.call({"command": "view", "path": "/memories"})


def cpu_ms(call: Callable[[int], object], n: int) -> float:
    started = time.process_time()
    call(n)
    return 1000 * (time.process_time() - started)


def measure(size: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder, memvouch.open(folder, embedder="none") as store:
        return {
            name: statistics.median(cpu_ms(call, n) for n in range(REPEATS))
            for calls in (langgraph_calls, session_calls, memory_tool_calls)
            for name, call in calls(store, size)
        }


async def gathered_ms(items: BaseStore) -> dict[str, float]:
    async def cpu_ms_of(calls: Iterable[Awaitable[object]]) -> float:
        gc.collect()  # Or a full collection falls on whichever run is unlucky.
        started = time.process_time()
        await asyncio.gather(*calls)
        return 1000 * (time.process_time() - started)

    await items.aput(("warm",), "up", {"text": note(0)})
    places = [(("users", str(n // ITEMS_PER_USER)), str(n)) for n in range(GATHERED)]
    return {
        "aput": await cpu_ms_of(items.aput(*place, {"text": note(n)}) for n, place in enumerate(places)),
        "aget": await cpu_ms_of(items.aget(*place) for place in places),
    }


async def compare_gathered() -> None:
    from langgraph.store.sqlite.aio import AsyncSqliteStore

    with tempfile.TemporaryDirectory() as folder, memvouch.open(f"{folder}/store", embedder="none") as store:
        async with AsyncSqliteStore.from_conn_string(f"{folder}/peer.db") as peer:
            theirs, ours = await gathered_ms(peer), await gathered_ms(MemvouchStore(store))
    for name in ours:
        print(f"{GATHERED} gathered {name} calls: {ours[name]:.0f} CPU ms; AsyncSqliteStore {theirs[name]:.0f}")


def main(size: int = 30_000) -> None:
    small, large = measure(SMALL), measure(size)
    print(f"{'median CPU ms':24}{SMALL:>9,}{size:>9,}    ratio")
    for name in small:
        print(f"{name:24}{small[name]:9.2f}{large[name]:9.2f}{large[name] / small[name]:9.1f}")
    asyncio.run(compare_gathered())


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
