"""The one way into the pages. It admits the cookie's token, checks each form, and turns errors into pages."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from urllib.parse import urlencode

import msgspec
from anyio import to_thread
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from memvouch.api.operations.problems import ProblemDetails
from memvouch.server.access import Access, Admitted
from memvouch.server.dashboard import session
from memvouch.server.dashboard.imports import MOST_BYTES, Imports, Upload
from memvouch.server.dashboard.names import damaged_memory
from memvouch.server.dashboard.page_request import MAX_FIELDS, PageRequest, parse_fields
from memvouch.server.dashboard.pages import ALWAYS_AFRESH, FORMS, PAGES
from memvouch.server.dashboard.rendering import render
from memvouch.server.dashboard.repeats import Answers
from memvouch.server.dashboard.session import HOME, SIGN_IN
from memvouch.server.problems import problem_response
from memvouch.types.access import InvalidToken
from memvouch.types.checks import SMALL_BYTES
from memvouch.types.errors import IntegrityError, InvalidInput, NotFound

PATHS = re.compile(rf"/|{SIGN_IN}|{HOME}(/.*)?")  # They take the cookie in place of a bearer token.
UPLOAD_PATH = f"{HOME}/upload"  # Its body is read here, once the token is known to be good.

_MOST_RETURNED_BYTES = 2**20


def routes(access: Access) -> list[Route]:
    """Returns the dashboard's routes: signing in and out, uploads, and one for all of its other pages and forms."""
    dashboard = _Dashboard(access)
    return [
        Route("/", lambda request: RedirectResponse(HOME, 303)),
        Route(SIGN_IN, dashboard.sign_in, methods=["GET", "POST"]),
        Route(f"{HOME}/sign-out", _sign_out, methods=["POST"]),
        Route(UPLOAD_PATH, dashboard.upload, methods=["POST"]),
        Route(HOME, dashboard.page, methods=["GET", "POST"]),
        Route(HOME + "/{page:path}", dashboard.page, methods=["GET", "POST"]),
    ]


class _Dashboard:
    def __init__(self, access: Access) -> None:
        self._access = access
        self._answers = Answers()
        self._imports = Imports(access)

    async def sign_in(self, request: Request) -> Response:
        if request.method != "POST":
            return render("sign_in", destination=HOME, refusal=None)
        wanted = HOME
        try:
            session.require_same_origin(request)
            if len(body := await request.body()) > SMALL_BYTES:  # Anyone may send it, and it is parsed on the loop.
                raise InvalidInput("too_large", "That is too long to be a token. Paste only the token.")
            form = parse_fields(body)
            secret, wanted = form.get("token", "").strip(), session.destination(form.get("next", ""))
            with ExitStack() as holding:
                await self._admit(secret, holding)
        except Exception as error:  # noqa: BLE001 - it is shown, and logged if it is a bug.
            return _refusal(error, "sign_in", destination=wanted)
        response = RedirectResponse(wanted, 303)
        session.begin(request, response, secret)
        return response

    async def page(self, request: Request) -> Response:
        name, body = request.path_params.get("page", ""), await request.body()

        def serve(bearer: Admitted) -> Awaitable[Response]:
            return bearer.run(partial(self._answer, bearer, request, name, lambda: (parse_fields(body), None)))

        if request.method != "POST" or name in ALWAYS_AFRESH or not session.is_same_origin(request):
            return await self._signed_in(request, serve)
        # A repeat needs no valid token: whoever has just forgotten themselves has none, and still wants the receipt.
        sent = session.secret_in(request).encode(), name.encode(), request.scope["query_string"], body
        return await self._answers.once(sent, partial(self._signed_in, request, serve, body))

    async def upload(self, request: Request) -> Response:
        async def serve(bearer: Admitted) -> Response:
            reading = asyncio.ensure_future(_read_upload(request, bearer))
            await asyncio.wait([reading])  # If it fails, `result` raises where errors become pages.
            return await bearer.run(partial(self._answer, bearer, request, "upload", reading.result))

        return await self._signed_in(request, serve)

    async def _signed_in(
        self, request: Request, serve: Callable[[Admitted], Awaitable[Response]], form: bytes = b""
    ) -> Response:
        secret = session.secret_in(request)
        with ExitStack() as holding:
            try:
                bearer = await self._admit(secret, holding)
            except InvalidToken as error:
                unsaved = await to_thread.run_sync(_text_in, form)
                response = _refusal(
                    error, "sign_in", destination=_way_back(request), is_quiet=not secret, unsaved=unsaved
                )
                if secret:  # Another site's link comes without the cookie, and must not end the session.
                    session.end(request, response)
                return response
            except Exception as error:  # noqa: BLE001 - as above.
                return _refusal(error, "unavailable", unsaved=await to_thread.run_sync(_text_in, form))
            return await serve(bearer)

    async def _admit(self, secret: str, holding: ExitStack) -> Admitted:
        return await to_thread.run_sync(lambda: holding.enter_context(self._access.admit(secret)))

    def _answer(
        self, bearer: Admitted, request: Request, name: str, read: Callable[[], tuple[Mapping[str, str], Upload | None]]
    ) -> Response:
        page = PageRequest(bearer, self._imports, name)  # The token's own view, until it proves its right to another.
        unsaved = None
        try:
            asked = replace(page, query=parse_fields(request.scope["query_string"]))
            page = asked if asked.actor else page  # Finding the actor raises if the right is lacking.
            if request.method != "POST":
                return PAGES.get(name, _no_such_page)(page)
            session.require_same_origin(request)
            form, upload = read()
            unsaved = form.get("text")
            session.require_proof(bearer.secret, form.get("proof", ""))
            return FORMS.get(name, _no_such_page)(replace(page, form=form, upload=upload))
        except IntegrityError as error:
            return page.show("damaged", 409, error=error, memory_id=damaged_memory(error), unsaved=unsaved)
        except Exception as error:  # noqa: BLE001 - as above.
            return _refusal(error, "error", request=page, unsaved=unsaved)


async def _sign_out(request: Request) -> Response:
    """It asks for no proof, which a page from before a later sign-in would lack, and so not for a valid token."""
    try:
        session.require_same_origin(request)
    except Exception as error:  # noqa: BLE001 - as above.
        return _refusal(error, "unavailable")
    response = RedirectResponse(SIGN_IN, 303)
    session.end(request, response)
    return response


async def _read_upload(request: Request, bearer: Admitted) -> tuple[dict[str, str], Upload | None]:
    session.require_same_origin(request)
    bearer.token.require("admin")
    size = request.headers.get("content-length", "")
    if not (size.isdecimal() and len(size) < 20 and int(size) <= MOST_BYTES):
        raise InvalidInput("too_large", "A file may have up to 1 GB here. For a larger one, run `memvouch import`.")
    try:
        form = await request.form(max_files=1, max_fields=MAX_FIELDS)
    except HTTPException:
        raise InvalidInput("invalid_request", "The upload cannot be read. Open the page again.") from None
    file = form.get("file")
    fields = {name: value for name, value in form.items() if isinstance(value, str) and value}
    return fields, Upload(file.filename, file.file) if isinstance(file, UploadFile) and file.filename else None


def _text_in(form: bytes) -> str | None:
    """Returns what was typed into a form, for one who was not let in. Anyone may send it, so it must be small."""
    with suppress(InvalidInput):
        return parse_fields(form).get("text") if len(form) <= _MOST_RETURNED_BYTES else None
    return None


def _no_such_page(page: PageRequest) -> Response:
    raise NotFound("no_such_page", "There is no such page. Choose one from the menu.")


def _way_back(request: Request) -> str:
    """Returns where to go after signing in again. After a form, that is the same view's first page."""
    if request.method != "GET":
        view = request.query_params.get("as")
        return f"{HOME}?{urlencode({'as': view})}" if view else HOME
    path: str = request.scope["path"]
    query = request.scope["query_string"].decode("latin-1")
    return f"{path}?{query}" if query else path


def _refusal(error: Exception, template: str, *, is_quiet: bool = False, **values: object) -> Response:
    """Renders an error with the status, the headers and the words that the API would give."""
    answer = problem_response(error, HOME)
    problem = msgspec.json.decode(answer.body, type=ProblemDetails)
    response = render(template, problem.status, refusal=None if is_quiet else problem, **values)
    for name in {"www-authenticate", "retry-after"} & set(answer.headers):
        response.headers[name] = answer.headers[name]
    return response
