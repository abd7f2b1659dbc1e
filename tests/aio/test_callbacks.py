import asyncio
import threading

from memvouch.aio import workers
from tests.support.checks import texts

COMMITTED = "cognitive.memory.write.committed"
ONE_ATTEMPT = {"events": {"max_attempts": 1}}


async def test_an_async_handler_runs_on_the_loop_and_a_plain_one_off_it(opening):
    threads, queue = {}, asyncio.Queue()

    async def on_loop(event):
        await asyncio.sleep(0.01)
        threads["async"] = threading.current_thread()

    async with opening() as store:
        await store.subscribe(COMMITTED, on_loop)
        await store.subscribe(COMMITTED, handler=lambda event: threads.update(plain=threading.current_thread()))
        await store.outbox.add_sink("queue", queue.put, topic=COMMITTED)
        await store.actor("ana").remember("Tea at four")
        await store.flush()
        assert threads["async"] is threading.current_thread() is not threads["plain"]
        assert queue.get_nowait().topic == COMMITTED


async def test_a_subscription_hands_over_what_is_due_when_its_block_ends(opening):
    queue = asyncio.Queue()
    async with opening() as store:
        async with store.subscribe(COMMITTED, lambda event: queue.put(event)):
            await store.actor("ana").remember("Tea at four")
        await store.actor("ana").remember("Supper at eight")
    assert queue.qsize() == 1


async def test_a_failing_async_handler_leaves_a_dead_letter_under_its_own_name(opening):
    async def notify(event):
        raise ConnectionError

    async with opening(config=ONE_ATTEMPT) as store:
        subscription = await store.subscribe(COMMITTED, notify)
        await store.actor("ana").remember("Tea at four")
        await store.flush()
        assert ".notify(" in subscription.name
        assert len(await store.outbox.dead_letters(subscription.name)) == 1


async def test_a_handler_can_use_the_store_and_end_its_own_subscription_with_no_worker_free(opening, monkeypatch):
    monkeypatch.setattr(workers, "MAX_THREADS", 1)
    seen, flushing = [], asyncio.Event()

    async def once(event):
        await flushing.wait()
        seen.append(texts(await store.actor("ana").memories()))
        await store.flush()
        await subscription.close()

    async with opening(config={"events": {"timeout_seconds": 600}}) as store:
        subscription = await store.subscribe(COMMITTED, once)
        await store.actor("ana").remember("Tea at four")
        asyncio.get_running_loop().call_later(0.05, flushing.set)
        await store.flush()
        await store.actor("ana").remember("Supper at eight")
    assert seen == [["Tea at four"]]


async def test_a_task_that_outlives_its_handler_can_still_use_the_store(opening):
    tasks, handled = [], asyncio.Event()

    async def later():
        await handled.wait()
        return await store.actors()

    async def start(event):
        tasks.append(asyncio.create_task(later()))

    async with opening() as store:
        await store.subscribe(COMMITTED, start)
        await store.actor("ana").remember("Tea at four")
        await store.flush()
        handled.set()
        assert await tasks[0] == ["ana"]


async def test_an_async_extractor_makes_facts_and_may_read_the_store(opening, monkeypatch):
    monkeypatch.setattr(workers, "MAX_THREADS", 1)

    async def extract(messages, related):
        [person] = await store.actors()
        return [{"text": f"{person} said: {message.text}"} for message in messages]

    async with opening(extractor=extract) as store:
        await store.actor("ana").remember("I moved to Leeds", thread="chat")
        assert texts(await store.actor("ana").memories(kind="fact")) == ["ana said: I moved to Leeds"]


def test_a_handler_whose_loop_has_ended_fails_and_does_not_hang(opening):
    async def subscribed():
        store = await opening(config=ONE_ATTEMPT)
        await store.subscribe(COMMITTED, asyncio.Queue().put)
        return store.sync

    with asyncio.run(subscribed()) as store:
        store.actor("ana").remember("Tea at four")
        store.flush()
        assert len(store.outbox.dead_letters()) == 1
