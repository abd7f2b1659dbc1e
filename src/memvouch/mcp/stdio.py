"""MCP on standard input and output, for one caller."""

import signal
import threading
from collections.abc import Callable

import anyio
from mcp.server.stdio import stdio_server

from memvouch.mcp.caller import Caller
from memvouch.mcp.draining import draining
from memvouch.mcp.server import build_server


def serve_stdio(caller: Caller, prepare: Callable[[], None]) -> None:
    """Serves until the input ends. `prepare` runs meanwhile, so that it does not hold up the handshake."""
    server = build_server(lambda _: caller)

    async def serve() -> None:
        async with stdio_server() as streams, draining(*streams) as (reading, writing):
            # Only now does the transport divert whatever a library prints to standard error.
            threading.Thread(target=prepare, name="memvouch-prepare").start()
            await server.run(reading, writing, server.create_initialization_options())

    def end(number: int, _frame: object) -> None:
        # An exception would wait for the thread that reads the input, which only the client can release.
        signal.signal(number, signal.SIG_DFL)
        try:
            caller.store.flush()
        finally:
            signal.raise_signal(number)

    earlier = {number: signal.signal(number, end) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        anyio.run(serve)
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
