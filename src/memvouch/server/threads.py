"""Where the server makes its blocking calls. A hand-over to it costs less than one to anyio's pool."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

_pool = ThreadPoolExecutor(max_workers=512, thread_name_prefix="memvouch-request")  # Started as they are needed.


def in_thread(blocking: Callable[[], T]) -> asyncio.Future[T]:
    return asyncio.get_running_loop().run_in_executor(_pool, blocking)
