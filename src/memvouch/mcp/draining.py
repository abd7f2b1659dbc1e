"""Answering the calls that are under way when the input ends. The SDK would drop them, stored or not."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp import types
from mcp.shared.message import SessionMessage

_PATIENCE_SECONDS = 60

Incoming = SessionMessage | Exception


@asynccontextmanager
async def draining(
    reading: Any, writing: Any
) -> AsyncIterator[tuple[MemoryObjectReceiveStream[Incoming], MemoryObjectSendStream[SessionMessage]]]:
    """A transport's two streams, with the end of the first held back until the tools' requests have been answered."""
    to_server, server_reading = anyio.create_memory_object_stream[Incoming]()
    server_writing, from_server = anyio.create_memory_object_stream[SessionMessage]()
    unanswered: set[str] = set()
    answered = anyio.Condition()

    async def pass_in() -> None:
        async with reading, to_server:
            async for item in reading:
                match getattr(item, "message", None):
                    case types.JSONRPCRequest(id=id, method="tools/call" | "tools/list"):
                        unanswered.add(str(id))
                    case types.JSONRPCNotification(method="notifications/cancelled", params={"requestId": id}):
                        unanswered.discard(str(id))
                await to_server.send(item)
            with anyio.move_on_after(_PATIENCE_SECONDS):
                async with answered:
                    while unanswered:
                        await answered.wait()

    async def pass_out() -> None:
        async with writing, from_server:
            async for item in from_server:
                await writing.send(item)
                if isinstance(item.message, types.JSONRPCResponse | types.JSONRPCError):
                    unanswered.discard(str(item.message.id))
                    async with answered:
                        answered.notify_all()

    async with anyio.create_task_group() as tasks, server_reading, server_writing:
        tasks.start_soon(pass_in)
        tasks.start_soon(pass_out)
        yield server_reading, server_writing
