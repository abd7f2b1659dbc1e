"""Answers a form that is sent twice, as by a double click or a reload, with the answer to the first time."""

import asyncio
import hashlib
import time
from collections.abc import Awaitable, Callable

from starlette.responses import Response

_KEPT_SECONDS, _MOST_KEPT = 3600, 1000


class Answers:
    """Holds this process's recent answers to forms. Only the event loop may use it.

    Each form carries a random value, so the same bytes from the same token are a repeat, and the same request from a
    fresh page is not. A refusal is not kept: nothing was done, so it may be tried again.
    """

    def __init__(self) -> None:
        self._answers: dict[bytes, tuple[float, asyncio.Future[Response]]] = {}

    async def once(self, request: tuple[bytes, ...], answer: Callable[[], Awaitable[Response]]) -> Response:
        """Returns the answer to a request that is given as its token, its address and its body."""
        key = b"".join(hashlib.sha256(part).digest() for part in request)
        self._drop_old()
        if key not in self._answers:
            self._answers[key] = time.monotonic(), asyncio.ensure_future(answer())
        # A browser hangs up on its first click when it sends the second, and that must not cancel the work.
        response = await asyncio.shield(self._answers[key][1])
        if response.status_code >= 400:
            self._answers.pop(key, None)
        return response

    def _drop_old(self) -> None:
        oldest = time.monotonic() - _KEPT_SECONDS
        for key, (since, _) in list(self._answers.items()):
            if since > oldest and len(self._answers) < _MOST_KEPT:
                return
            del self._answers[key]
