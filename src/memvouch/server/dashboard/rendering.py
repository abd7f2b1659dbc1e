"""Renders templates as answers. The style and the one script are inline, and the policy admits only them, by hash."""

import base64
import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context
from jinja2.runtime import Context
from markupsafe import Markup
from starlette.responses import Response

from memvouch._util.plurals import counted
from memvouch.server.dashboard.differences import differences
from memvouch.types.agents import moment_of
from memvouch.types.value import plain

_UNDEFINED = "–"
_ASSETS = {"style": "style.css", "script": "sign_in.js"}


def render(template: str, status: int = 200, /, **values: Any) -> Response:
    """Returns the page that a template makes of these values, with the headers that protect it."""
    page = _environment().get_template(f"{template}.html").render(values)
    return Response(page.encode(errors="backslashreplace"), status, _headers(), "text/html")


# The filters of the templates. Each returns plain text, which the template then escapes.


@pass_context
def when(context: Context, moment: datetime | str, form: str = "%Y-%m-%d %H:%M") -> str:
    """Formats a time in the store's zone."""
    moment = moment_of(moment) if isinstance(moment, str) else moment
    with suppress(OverflowError):  # The first and last hours of the calendar do not exist in every zone.
        moment = moment.astimezone(context["request"].zone)
    return moment.strftime(form)


def number(value: float | None, digits: int = 0) -> str:
    return _UNDEFINED if value is None else f"{value:,.{digits}f}"


def percent(share: float | None) -> str:
    return _UNDEFINED if share is None else f"{share:.0%}"


def points(difference: float | None) -> str:
    return _UNDEFINED if difference is None else f"{100 * difference:+.1f}".replace("-", "−")


def clipped(text: str, longest: int = 400) -> str:
    return text if len(text) <= longest else text[: longest - 1] + "…"


def as_json(value: object, indent: int | None = None) -> str:
    return json.dumps(plain(value), ensure_ascii=False, indent=indent)


def as_download(value: object) -> str:
    """Returns an address that holds the value as JSON, so that saving it needs nothing more from the server."""
    return "data:application/json;base64," + base64.b64encode(as_json(value, 2).encode()).decode()


def spelled(code: str) -> str:
    return code.replace("_", " ")


FILTERS: dict[str, Callable[..., Any]] = {
    each.__name__: each
    for each in (when, number, percent, points, counted, clipped, as_json, as_download, spelled, differences)
}


@cache
def _asset(name: str) -> str:
    return files(__package__).joinpath("templates", _ASSETS[name]).read_text(encoding="utf-8")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= FILTERS
    environment.globals["unsaved"] = None
    environment.globals |= {name: Markup(_asset(name)) for name in _ASSETS}
    return environment


@cache
def _headers() -> dict[str, str]:
    hashes = {name: base64.b64encode(hashlib.sha256(_asset(name).encode()).digest()).decode() for name in _ASSETS}
    policy = [
        "default-src 'none'",
        *(f"{name}-src 'sha256-{digest}'" for name, digest in hashes.items()),
        "img-src data:",  # The tab's icon.
        "form-action 'self'",
        "base-uri 'none'",
        "frame-ancestors 'none'",
    ]
    return {
        "Content-Security-Policy": "; ".join(policy),
        "Referrer-Policy": "same-origin",
        "Cross-Origin-Opener-Policy": "same-origin",
        "Cross-Origin-Resource-Policy": "same-origin",
    }
