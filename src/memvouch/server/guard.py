"""The middleware that every request passes first. It checks the token and the limits, and answers any error.

It refuses by default: a new route needs a token unless its path is named as open.
"""

import re
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import cache
from http import HTTPMethod
from urllib.parse import unquote

from prometheus_client import Counter, Histogram
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from memvouch._util.metrics import metrics
from memvouch.api.operations.bearer import NO_USER, USER_HEADER
from memvouch.api.operations.problems import body_too_large
from memvouch.config import ServerSettings
from memvouch.mcp.http import replaying, require_known_origin
from memvouch.server.access import Access, Admitted, in_thread
from memvouch.server.problems import problem_response
from memvouch.types.access import InvalidToken
from memvouch.types.errors import InvalidInput

MCP_PATH = "/mcp"

Shortcut = Callable[[Admitted, Request, bytes], Response]

_SHORTCUT = "memvouch.shortcut"  # Where its path goes in the scope. The router leaves its own choice under "route".
_SMALL_BYTES = 65_536  # uvicorn buffers as much by itself.
_ON_EVERY_ANSWER = {b"cache-control": b"no-store", b"x-content-type-options": b"nosniff"}


class Guard:
    """Admits a request's bearer, reads its body within the limit, and passes it on to `app`.

    Handing work to a thread costs more than checking a token. So a small request to a route with a fixed path takes a
    shortcut: the check and the route's work share one hand-over, and the router is skipped. `shortcuts` holds that work
    by method and path.
    """

    def __init__(
        self,
        app: ASGIApp,
        access: Access,
        open_paths: re.Pattern[str],
        upload_path: str,
        operator_paths: re.Pattern[str],
        require_operator: Callable[[str], None],
        shortcuts: Mapping[tuple[str, str], Shortcut],
        settings: ServerSettings,
    ) -> None:
        self._app = app
        self._access = access
        self._open_paths = open_paths
        self._upload_path = upload_path
        self._operator_paths = operator_paths
        self._require_operator = require_operator
        self._shortcuts = shortcuts
        self._max_body_bytes = settings.max_body_bytes
        self._allowed_origins = settings.allowed_origins

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started = time.perf_counter()
        answer, request = _Answer(send), Request(scope, receive)
        try:
            if scope["path"] == MCP_PATH:  # A foreign page gets 403 with or without a token.
                require_known_origin(request, self._allowed_origins)
            with ExitStack() as holding:
                if scope["path"] == self._upload_path:  # Its route checks the token, and then has a limit of its own.
                    await self._app(scope, receive, answer.send)
                elif self._open_paths.fullmatch(scope["path"]):
                    await self._route(request, answer.send)
                else:
                    await self._serve_bearer(request, holding, answer.send)
        except ClientDisconnect:
            return
        except Exception as error:  # noqa: BLE001 - uvicorn would log its message, which might quote a memory.
            response = problem_response(error, scope["path"])
            if answer.status is None:
                await response(scope, receive, answer.send)
        route = scope["route"].path if "route" in scope else scope.get(_SHORTCUT, "other")
        _http_metrics().observe(route, scope["method"], answer.status or 0, time.perf_counter() - started)

    async def _serve_bearer(self, request: Request, holding: ExitStack, send: Send) -> None:
        scope, secret = request.scope, _secret_in(request.headers)
        scope["path"] = path = scope["raw_path"].decode("latin-1")  # As it was sent: an id may hold an encoded slash.
        if self._operator_paths.fullmatch(path):
            self._require_operator(secret)
            await self._route(request, send)
            return

        def admit() -> Admitted:
            bearer = holding.enter_context(self._access.admit(secret))
            user = _user_in(request.headers)
            return bearer if user is None else bearer.named(user)

        shortcut = self._shortcuts.get((scope["method"], path))
        if shortcut and self._is_small(request.headers) and (threads := self._access.threads_for(secret)):
            body = await self._read_body(request)
            scope[_SHORTCUT] = path
            async with threads:
                response = await in_thread(lambda: shortcut(admit(), request, body))
            await response(scope, request.receive, send)
        else:
            request.state.bearer = await in_thread(admit)
            await self._route(request, send)

    async def _route(self, request: Request, send: Send) -> None:
        await self._app(request.scope, replaying(await self._read_body(request), request.receive), send)

    def _is_small(self, headers: Headers) -> bool:
        """Returns whether the body may be read before the token is known to be good."""
        return "transfer-encoding" not in headers and _declared_size(headers) <= min(_SMALL_BYTES, self._max_body_bytes)

    async def _read_body(self, request: Request) -> bytes:
        self._require_room(_declared_size(request.headers))
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            self._require_room(len(body))
        return bytes(body)

    def _require_room(self, size: int) -> None:
        if size > self._max_body_bytes:
            raise body_too_large(self._max_body_bytes)


def bearer_of(request: Request) -> Admitted:
    """Returns the bearer whom the guard admitted for this request."""
    bearer: Admitted = request.state.bearer
    return bearer


def percent_decoded(text: str, what: str) -> str:
    """Decodes a part of a path or a header, whose bytes `text` holds as Latin-1. `what` names it in an error."""
    try:
        return unquote(text.encode("latin-1").decode(), errors="strict")
    except UnicodeError:
        raise InvalidInput("invalid_unicode", f"{what} is not UTF-8. Percent-encode its UTF-8 bytes.") from None


class _Answer:
    """Wraps `send`, to note the status and to add the headers that every answer has."""

    def __init__(self, send: Send) -> None:
        self._send = send
        self.status: int | None = None

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self.status = message["status"]
            given = list(message.get("headers", ()))
            names = {name for name, _ in given}
            message["headers"] = given + [header for header in _ON_EVERY_ANSWER.items() if header[0] not in names]
        await self._send(message)


def _secret_in(headers: Headers) -> str:
    scheme, _, secret = headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer":
        raise InvalidToken(
            "token_required",
            "This needs a token. Make one with `memvouch token create`, and send `Authorization: Bearer TOKEN`.",
        )
    return secret.strip()


def _user_in(headers: Headers) -> str | None:
    """Returns the person whom the request names, if any.

    It refuses what a client's bug leaves in the header, such as `null`, or all whom the bug hit would share that name.
    """
    if not (values := headers.getlist(USER_HEADER)):
        return None
    given = ",".join(values)  # A proxy may have joined two headers in this way already.
    user = percent_decoded(given, USER_HEADER)
    if "," in given or given in NO_USER or not user.strip():
        raise InvalidInput(
            "invalid_user",
            f"{USER_HEADER} does not name one person: it is blank, repeated, or a word such as null. Send it once, "
            "with the person's id percent-encoded.",
        )
    return user


def _declared_size(headers: Headers) -> int:
    declared = headers.get("content-length", "")
    return int(declared) if declared.isdecimal() else 0


class _HttpMetrics:
    """Counts and times requests. A route is labelled by its template, because a path holds ids."""

    def __init__(self) -> None:
        registry = metrics().registry
        self._requests = Counter(
            "http_requests", "Requests, by how they ended.", ["route", "method", "status"], registry=registry
        )
        self._duration = Histogram(
            "http_request_duration_seconds",
            "The time that a request takes.",
            ["route", "method"],
            buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, 10),
            registry=registry,
        )
        self._series = cache(self._find_series)

    def observe(self, route: str, method: str, status: int, seconds: float) -> None:
        method = method if method in HTTPMethod.__members__ else "other"  # A client can make up any number.
        requests, duration = self._series(route, method, status)
        requests.inc()
        duration.observe(seconds)

    def _find_series(self, route: str, method: str, status: int) -> tuple[Counter, Histogram]:
        return self._requests.labels(route, method, status), self._duration.labels(route, method)


@cache
def _http_metrics() -> _HttpMetrics:
    return _HttpMetrics()
