"""The pages that import a file, and that download all that is held of someone. As over the API, they need `admin`."""

import hashlib
import tempfile
from collections.abc import Callable, Iterator
from typing import IO, Any, cast

from starlette.responses import Response, StreamingResponse

from memvouch.api.store import Store
from memvouch.exchange import ImportReport, export_file, import_files
from memvouch.exchange.exporter import ExportFormat
from memvouch.server.dashboard.page_request import PageRequest
from memvouch.server.dashboard.pages.forgetting import namespaces_of
from memvouch.types.errors import InvalidInput

_SUFFIXES = {"jsonl": "jsonl", "csv": "csv", "markdown": "md"}
_CHUNK_BYTES = 2**20


def overview(request: PageRequest) -> Response:
    request.bearer.token.require("admin")
    return request.show("data")


def upload(request: PageRequest) -> Response:
    request.bearer.token.require("admin")
    actor, form, file = request.writer.id, request.form, request.upload
    if file is None:
        raise InvalidInput("no_file", "No file was chosen. Go back, and choose one.")
    options: dict[str, Any] = {name: form.get(name) for name in ("space", "encoding", "date_order", "users")}
    options |= {"columns": {"text": form["column"]} if "column" in form else None, "skip_bad": "skip_bad" in form}

    def run(store: Store, progress: Callable[[int, int], None]) -> ImportReport:
        return import_files(store, cast("IO[bytes]", file), actor=actor, progress=progress, **options)

    job_id = hashlib.sha256(ascii([actor, file.name, sorted(form.items())]).encode()).hexdigest()[:24]
    request.imports.start(request.bearer.secret, job_id, file, run)
    return request.go("import", id=job_id)


def progress(request: PageRequest) -> Response:
    job = request.imports.get(request.bearer.secret, request.required("id"))
    response = request.show("import", job=job, is_running=(is_running := job.is_running))
    if is_running:
        response.headers["Refresh"] = "1"
    return response


def download(request: PageRequest) -> Response:
    """The export is made in full before any of it is sent, so that a failure is a page and not a short file."""
    format = request.query.get("format", "jsonl")
    file = tempfile.TemporaryFile()  # noqa: SIM115 - The response closes it. It has no name that others could open.
    try:
        export_file(
            request.store,
            file,
            actor=request.actor_id,
            format=cast("ExportFormat", format),
            namespaces=namespaces_of(request),
        )
    except BaseException:
        file.close()
        raise
    headers = {
        "Content-Disposition": f'attachment; filename="memvouch-export.{_SUFFIXES[format]}"',
        "Content-Length": str(file.tell()),
    }
    return StreamingResponse(_chunks(file), headers=headers, media_type="application/octet-stream")


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while chunk := file.read(_CHUNK_BYTES):
            yield chunk
