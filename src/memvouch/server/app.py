"""Puts the ASGI application together: the API's routes, MCP, the dashboard and the guard in front of them."""

import re
import threading
from functools import cache, partial

import msgspec
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from memvouch.api.operations import OPERATIONS
from memvouch.ledger.head import claimed_heads
from memvouch.ledger.ledger import Ledger
from memvouch.ledger.tenant import masters_in_use
from memvouch.mcp import http as mcp
from memvouch.server import dashboard, operator
from memvouch.server.access import Access
from memvouch.server.guard import MCP_PATH, Guard, bearer_of
from memvouch.server.openapi import openapi_document
from memvouch.server.problems import problem_response
from memvouch.server.routes import Routes
from memvouch.server.tenants import Tenants
from memvouch.types.errors import MemvouchError

# The paths that need no bearer token. One that shows anything stored must call `Access.admit` itself.
OPEN_PATHS = re.compile(rf"/healthz|/openapi\.json|{dashboard.PATHS.pattern}")


def create_app(
    tenants: Tenants, stopping: threading.Event | None = None, operator_token: str | None = None
) -> Starlette:
    """Returns the application. Setting `stopping` ends its event streams, which would hold up a shutdown.

    Without an `operator_token`, nobody can manage tenants over HTTP.
    """
    settings = tenants.home.config.server
    access, api = Access(tenants), Routes(stopping or threading.Event())
    mcp_endpoint = mcp.streamable_http(
        _mcp_caller, max_body_bytes=settings.max_body_bytes, allowed_origins=settings.allowed_origins
    )

    @cache
    def document() -> bytes:
        return msgspec.json.encode(openapi_document(OPERATIONS, operator.OPERATIONS))

    def health(request: Request) -> Response:
        try:
            _check_health(tenants.home._engine.ledger)
        except MemvouchError as error:  # Its message could tell a stranger where the store is.
            return JSONResponse({"status": "unavailable", "code": error.code}, 503)
        return JSONResponse({"status": "ok"})

    routes = [
        *api.for_router(),
        *operator.routes(tenants),
        Route(MCP_PATH, mcp_endpoint),
        Route("/healthz", health),
        Route("/openapi.json", lambda request: Response(document(), media_type="application/json")),
        *dashboard.routes(access),
    ]
    app = Starlette(routes=routes, exception_handlers={HTTPException: _router_error}, lifespan=mcp_endpoint.lifespan)
    app.router.redirect_slashes = False
    app.add_middleware(
        Guard,
        access=access,
        open_paths=OPEN_PATHS,
        upload_path=dashboard.UPLOAD_PATH,
        operator_paths=operator.PATHS,
        require_operator=partial(operator.require_operator, operator_token),
        shortcuts=api.shortcuts(),
        settings=settings,
    )
    return app


def _check_health(ledger: Ledger) -> None:
    """Raises unless no tenant has gone back, and this process has each one's master key and could restart with it."""
    marks = ledger.anchor.read_all()
    with ledger.view() as view:
        masters, heads = masters_in_use(view.session), claimed_heads(view.session)
        for mark in marks:
            if (head := heads.get(mark.tenant)) and head.hash != mark.hash:
                ledger.anchor.require(view.session.of_tenant(mark.tenant), head, mark)
    for master in masters:
        ledger.tenant.keys.file.cipher(master)
    ledger.tenant.keys.file.require_saved()


async def _router_error(request: Request, error: Exception) -> Response:
    return problem_response(error, request.scope["path"])


def _mcp_caller(request: Request) -> mcp.Caller:
    bearer = bearer_of(request)
    return mcp.Caller(
        store=bearer.store,
        actor=bearer.actor.id,
        acts_for_users=bearer.acts_for_users,
        is_for_all_users=bearer.is_named,
    )
