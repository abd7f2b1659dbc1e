import asyncio
import inspect
import threading

import pytest

import memvouch.aio
from tests.support.embedders import WordHashes


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """Runs a test that is a coroutine function, and fails one that deadlocks."""
    test = pyfuncitem.obj
    if not inspect.iscoroutinefunction(test):
        return None
    arguments = {name: pyfuncitem.funcargs[name] for name in inspect.signature(test).parameters}
    asyncio.run(asyncio.wait_for(test(**arguments), 90))
    return True


@pytest.fixture
def opening(folder):
    return lambda **options: memvouch.aio.open(folder, **{"embedder": "none", **options})


class Gate(WordHashes):
    """An embedder that holds each call which has the word "held" in its thread, until it is opened."""

    def __init__(self):
        super().__init__(dim=16)
        self._reached, self._opened = threading.Event(), threading.Event()
        self.before_embedding = lambda texts: self.hold() if any("held" in text for text in texts) else None
        self.open = self._opened.set

    def hold(self):
        self._reached.set()
        assert self._opened.wait(60)

    async def reached(self):
        assert await asyncio.to_thread(self._reached.wait, 60)


@pytest.fixture
def gate():
    gate = Gate()
    yield gate
    gate.open()
