"""Templates into answers. The style and the one script are inline, and the policy admits them alone, by hash."""

import base64
import hashlib
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from starlette.responses import Response

from memvouch.server.dashboard.formats import FILTERS

_ASSETS = {"style": "style.css", "script": "sign_in.js"}


def render(template: str, status: int = 200, /, **values: Any) -> Response:
    page = _environment().get_template(f"{template}.html").render(values)
    return Response(page.encode(errors="backslashreplace"), status, _headers(), "text/html")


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
