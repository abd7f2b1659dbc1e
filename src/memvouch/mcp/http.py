"""MCP over streamable HTTP, as an ASGI application. It keeps no session, so each request stands on its own token."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import cast

from anyio import to_thread
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import DEFAULT_MAX_REQUEST_BODY_SIZE
from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from memvouch.mcp.caller import Caller
from memvouch.mcp.server import build_server

__all__ = ["Caller", "Endpoint", "streamable_http"]

Identify = Callable[[Request], Caller]

_CALLER = "memvouch.caller"


class Endpoint:
    def __init__(self, identify: Identify, max_body_bytes: int) -> None:
        self._identify = identify
        self._max_body_bytes = max_body_bytes
        self._manager: StreamableHTTPSessionManager | None = None

    @asynccontextmanager
    async def lifespan(self, _app: object = None) -> AsyncIterator[None]:
        """Requests are served while this is entered."""
        server = build_server(lambda context: cast("Request", context.request).scope[_CALLER])
        self._manager = StreamableHTTPSessionManager(
            server, stateless=True, json_response=True, max_request_body_size=self._max_body_bytes
        )
        async with self._manager.run():
            yield

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        caller = await to_thread.run_sync(self._identify, Request(scope))
        if self._manager is None:
            raise RuntimeError("The MCP endpoint has not been started. Enter its lifespan() in the application's.")
        await self._manager.handle_request({**scope, _CALLER: caller}, receive, send)


def streamable_http(identify: Identify, *, max_body_bytes: int = DEFAULT_MAX_REQUEST_BODY_SIZE) -> Endpoint:
    """`identify` runs in a worker thread, before the body is read. What it raises is left to the outer application."""
    return Endpoint(identify, max_body_bytes)
