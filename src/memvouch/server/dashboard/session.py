"""Keeps the sign-in cookie, and tells the dashboard's own forms from another site's.

The cookie holds the token itself. So no process keeps a session, and revoking the token ends it everywhere.
"""

import hmac

from starlette.requests import Request
from starlette.responses import Response

from memvouch.types.errors import Denied

HOME = "/dashboard"
SIGN_IN = "/sign-in"


def secret_in(request: Request) -> str:
    return request.cookies.get(_cookie_name(request), "")


def begin(request: Request, response: Response, secret: str) -> None:
    # Behind a proxy that ends TLS, only the browser knows the scheme.
    is_secure = request.headers.get("origin", request.scope["scheme"]).startswith("https")
    response.set_cookie(_cookie_name(request), secret, path=HOME, secure=is_secure, httponly=True, samesite="strict")


def end(request: Request, response: Response) -> None:
    response.delete_cookie(_cookie_name(request), path=HOME, httponly=True, samesite="strict")


def form_proof(secret: str) -> str:
    """Returns the value that each form carries. Only a page that was served to this token's bearer can know it."""
    return hmac.new(secret.encode(), b"dashboard form", "sha256").hexdigest()


def require_proof(secret: str, proof: str) -> None:
    if not hmac.compare_digest(form_proof(secret).encode(), proof.encode()):
        raise _foreign_form()


def is_same_origin(request: Request) -> bool:
    """SameSite is not enough: it counts another port of this host as the same site, and cannot guard signing in."""
    headers = request.headers
    if "sec-fetch-site" in headers:
        return headers["sec-fetch-site"] == "same-origin"
    return "origin" not in headers or headers["origin"].partition("://")[2] == headers.get("host")


def require_same_origin(request: Request) -> None:
    if not is_same_origin(request):
        raise _foreign_form()


def destination(wanted: str) -> str:
    """Returns where to go after signing in, which is never another site."""
    return wanted if wanted.startswith((f"{HOME}/", f"{HOME}?")) else HOME


def _cookie_name(request: Request) -> str:
    """Names the cookie after the port. A host's ports share cookies, so a demo would sign its user out elsewhere."""
    port = request.headers.get("host", "").rpartition(":")[2]
    return f"memvouch_{port}" if port.isascii() and port.isdecimal() else "memvouch"


def _foreign_form() -> Denied:
    return Denied(
        "foreign_form", "That form did not come from this session's pages, so nothing was done. Open the page again."
    )
