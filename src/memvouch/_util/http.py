"""Posts JSON to a model's endpoint.

The standard library's client honours the proxy variables, and logs no URL, which could hold a token.
"""

import http.client
import json
import os
import re
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Mapping
from contextlib import suppress
from email.message import Message
from email.utils import mktime_tz, parsedate_tz
from time import monotonic, sleep, time
from typing import Any, Protocol

from memvouch.types.errors import InvalidInput, Unavailable

RETRY_WAITS = (0.25, 1.0)
LONGEST_WAIT = 60.0  # Rate limits are mostly counted by the minute.
LONGEST_PAUSE = 3600.0  # A mistaken header must not turn an endpoint off for good.
LONGEST_ANSWER = 2**28  # In bytes. OpenAI's largest batch of its longest vectors takes about half of this.

_PASSING_STATUSES = (408, 409, 429, *range(500, 600))  # Those that OpenAI's and Anthropic's own clients retry.
_STATUSES_OF_BAD_INPUT = (400, 413, 422)


class EndpointSettings(Protocol):
    """The settings that the `[embedder]` and `[extraction]` tables have in common."""

    @property
    def base_url(self) -> str | None: ...
    @property
    def api_key_env(self) -> str | None: ...
    @property
    def timeout_seconds(self) -> float: ...


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """Follows no redirect, which would hand the key to a host that nobody configured."""

    def redirect_request(self, *args: object, **kwargs: object) -> None:
        return None


class Endpoint:
    """One URL of a model's server. `table` is where `settings` stand in the configuration, for errors to name."""

    def __init__(self, settings: EndpointSettings, table: str, path: str) -> None:
        self._settings = settings
        self._table = table
        self._url = self._address(path)
        self._opener = urllib.request.build_opener(_NoRedirects)
        self._paused_until = 0.0

    def post(
        self, body: Mapping[str, Any], headers: Mapping[str, str] | None = None, *, longest_wait: float = LONGEST_WAIT
    ) -> bytes | None:
        """Returns the answer, or None if the server refused `body` itself. Passing faults are retried.

        A server that asks for a wait gets it. If that is over `longest_wait` seconds, calls fail until it has passed.
        The body of an error is never repeated, since it may quote what was sent.

        Raises:
            Unavailable: If there is no usable key, or no answer.
        """
        request = urllib.request.Request(self._url, json.dumps(body).encode(), self._headers() | dict(headers or {}))
        if (left := self._paused_until - monotonic()) > longest_wait:
            raise _busy(request.host, left)
        if left > 0:
            sleep(left)
        waits = list(RETRY_WAITS)
        while True:
            asked_wait = 0.0
            try:
                with self._opener.open(request, timeout=self._settings.timeout_seconds) as response:
                    if (answer := _read_bounded(response)) is not None:
                        return answer
                cause, may_pass = f"answered with over {LONGEST_ANSWER:,} bytes", False
            except urllib.error.HTTPError as error:
                with error:
                    if _blames_the_input(error):
                        return None
                cause = f"answered {error.code}"
                may_pass = error.code in _PASSING_STATUSES and error.headers.get("X-Should-Retry") != "false"
                asked_wait = min(_asked_wait(error.headers), LONGEST_PAUSE) if may_pass else 0
            except (OSError, ValueError, http.client.HTTPException) as error:
                reason = getattr(error, "reason", error)
                # A second wait as long as the first would stall the caller for little hope.
                cause, may_pass = f"gave no answer ({type(reason).__name__})", not isinstance(reason, TimeoutError)
            if asked_wait > longest_wait or (asked_wait > 0 and not waits):
                self._paused_until = monotonic() + asked_wait
                raise _busy(request.host, asked_wait)
            if not (may_pass and waits):
                raise Unavailable(
                    "model_unavailable",
                    f"The endpoint at {request.host} {cause}. "
                    f"Check that it is running, and check {self._table}.base_url, the key and the model's name.",
                )
            sleep(max(waits.pop(0), asked_wait))

    def _headers(self) -> dict[str, str]:
        headers = {"Content-Type": "application/json", "User-Agent": "memvouch"}
        if not self._settings.api_key_env:
            return headers
        key = os.environ.get(self._settings.api_key_env, "").strip()
        if not is_usable_key(key):
            # The setting is not quoted: it is an easy mistake to put the key itself there.
            raise Unavailable(
                "model_unavailable",
                f"The environment variable named by {self._table}.api_key_env holds no usable key. Set it to the key.",
            )
        return headers | {"Authorization": f"Bearer {key}"}

    def _address(self, path: str) -> str:
        try:
            url = urllib.parse.urlsplit(self._settings.base_url or "")
            usable = url.scheme in ("http", "https") and url.hostname and url.port != 0 and "@" not in url.netloc
        except ValueError:
            usable = False
        if not usable:
            raise InvalidInput(
                "invalid_base_url",
                f"A model behind an endpoint needs {self._table}.base_url: an http or https address with no password "
                'in it, such as "http://localhost:11434/v1". Set it in the configuration.',
            )
        return url._replace(path=url.path.rstrip("/").removesuffix(path) + path).geturl()


def is_usable_key(key: str) -> bool:
    """Returns whether a key can stand in a header."""
    return bool(key) and key.isascii() and key.isprintable()


def _blames_the_input(error: urllib.error.HTTPError) -> bool:
    if error.code == 500:  # This is how llama.cpp refuses a long text.
        with suppress(OSError, http.client.HTTPException):
            return b"too large to process" in error.read(1024)
    return error.code in _STATUSES_OF_BAD_INPUT


def _asked_wait(headers: Message) -> float:
    """Returns the seconds in `Retry-After`, which is a number or a date, or in the finer header of OpenAI and Azure."""
    for name, per_second in (("Retry-After-Ms", 1000), ("Retry-After", 1)):
        if re.fullmatch(r"[0-9]+(\.[0-9]+)?", value := headers.get(name, "").strip()):
            return float(value) / per_second
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(headers.get("Retry-After")):
            return mktime_tz(date) - time()
    return 0


def _busy(host: str, seconds: float) -> Unavailable:
    return Unavailable(
        "model_unavailable",
        f"The endpoint at {host} asks for a wait of {seconds:.0f} seconds. Try again then, or raise its rate limit.",
    )


def _read_bounded(response: http.client.HTTPResponse) -> bytes | None:
    """Returns the body, or None if it is too long."""
    if response.length is not None:  # Only a read of the whole body raises if it is cut short.
        return response.read() if response.length <= LONGEST_ANSWER else None
    answer = bytearray()
    while len(answer) <= LONGEST_ANSWER and (block := response.read(2**16)):
        answer += block
    return bytes(answer) if len(answer) <= LONGEST_ANSWER else None
