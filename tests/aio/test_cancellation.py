import asyncio
from datetime import UTC, datetime

import pytest

import memvouch
from memvouch.aio import workers
from tests.support.checks import raises, texts


async def cancel(task):
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


async def is_waiting(task):
    return not (await asyncio.wait([task], timeout=0.2))[0]


async def test_a_started_write_is_finished_and_one_not_started_never_runs(opening, gate, monkeypatch):
    monkeypatch.setattr(workers, "MAX_THREADS", 1)
    store = await opening(embedder=gate)
    started = asyncio.create_task(store.actor("ana").remember("A held write", request_id="first"))
    queued = asyncio.create_task(store.actor("ana").remember("A queued write"))
    await gate.reached()
    await cancel(started)
    await cancel(queued)

    closing = asyncio.create_task(store.close())
    assert await is_waiting(closing)
    gate.open()
    await closing
    async with opening(embedder=gate) as store:
        ana = store.actor("ana")
        [stored] = await ana.memories()
        assert stored.text == "A held write"
        assert (await ana.remember("A held write", request_id="first")).memory_id == stored.memory_id


async def test_closing_goes_ahead_though_it_is_cancelled(opening, gate):
    store = await opening(embedder=gate)
    write = asyncio.create_task(store.actor("ana").remember("A held write"))
    await gate.reached()
    closing = asyncio.create_task(store.close())
    await asyncio.sleep(0)
    await cancel(closing)
    gate.open()
    await write
    with raises(memvouch.MemvouchError, "store_closed"):
        while await store.actors():
            await asyncio.sleep(0.01)


async def test_a_store_that_opens_after_its_caller_was_cancelled_is_closed(opening, gate, monkeypatch):
    loop, closed, close = asyncio.get_running_loop(), asyncio.Event(), memvouch.Store.close
    monkeypatch.setattr(memvouch.Store, "close", lambda store: (close(store), loop.call_soon_threadsafe(closed.set)))
    task = asyncio.create_task(opening(clock=lambda: gate.hold() or datetime.now(UTC)))
    await gate.reached()
    await cancel(task)
    assert not closed.is_set()
    gate.open()
    assert await closed.wait()


@pytest.mark.parametrize(("text", "reply", "stored"), [("held hello", "Hi", None), ("Hello", "held hi", "held hi")])
async def test_a_cancelled_turn_is_committed_with_what_it_had_begun_to_store(opening, gate, text, reply, stored):
    async def talk(felix):
        async with felix.turn(user="ana", text=text) as turn:
            await turn.reply(reply)

    async with opening(embedder=gate) as store:
        task = asyncio.create_task(talk(store.agent("felix")))
        await gate.reached()
        task.cancel()
        await is_waiting(task)
        gate.open()
        with pytest.raises(asyncio.CancelledError):
            await task
    async with opening(embedder=gate) as store:
        [past] = await store.agent("felix").get_recent_history("ana")
        assert (past.text, past.response, past.incomplete) == (text, stored, stored is None)


async def test_leaving_a_turn_does_not_wait_for_the_stores_other_calls(opening, gate):
    async with opening(embedder=gate) as store:
        async with store.agent("felix").turn(user="ana", text="Hello") as turn:
            await turn.reply("Hi")
            write = asyncio.create_task(store.actor("ben").remember("A held write"))
            await gate.reached()
        assert not write.done()
        gate.open()
        assert texts([await write]) == ["A held write"]


async def test_closing_does_not_wait_for_an_abandoned_long_poll(opening):
    async with opening() as store:
        poll = asyncio.create_task(store.outbox.read(topic="never", wait_seconds=3600))
        assert await is_waiting(poll)
        await cancel(poll)
    with raises(memvouch.MemvouchError, "store_closed"):
        await store.actors()
