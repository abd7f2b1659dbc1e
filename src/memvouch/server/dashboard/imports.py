"""Runs the imports that were uploaded, in the background, and holds how far each has come."""

import hashlib
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from typing import IO, NamedTuple

from memvouch.api.store import Store
from memvouch.exchange import ImportReport
from memvouch.server.access import Access
from memvouch.types.errors import MemvouchError, NotFound, code_of

logger = logging.getLogger("memvouch")

MOST_BYTES = 2**30

_AT_ONCE, _MOST_KEPT = 2, 100

Import = Callable[[Store, Callable[[int, int], None]], ImportReport]


class Upload(NamedTuple):
    """A stream with the file's name, which an import takes its format and its dates from."""

    name: str
    file: IO[bytes]

    def read(self, size: int = -1) -> bytes:
        return self.file.read(size)

    def close(self) -> None:
        self.file.close()


@dataclass
class ImportJob:
    name: str
    done: int = 0
    total: int | None = None  # It is None while the rows are being checked.
    report: ImportReport | None = None
    failure: str | None = None

    @property
    def is_running(self) -> bool:
        return self.report is None and self.failure is None

    def note(self, done: int, total: int) -> None:
        self.done, self.total = done, total


class Imports:
    """This process's imports. Only the token that started one can see it."""

    def __init__(self, access: Access) -> None:
        self._access = access
        self._pool = ThreadPoolExecutor(_AT_ONCE, "memvouch-import")
        self._jobs: dict[tuple[bytes, str], ImportJob] = {}

    def start(self, secret: str, job_id: str, upload: Upload, run: Import) -> None:
        """Starts an import, unless one with this id has been started already. It closes the upload."""
        job = ImportJob(upload.name)
        if self._jobs.setdefault(_key(secret, job_id), job) is not job:
            upload.close()
            return
        for key in [key for key, each in self._jobs.copy().items() if not each.is_running][:-_MOST_KEPT]:
            self._jobs.pop(key, None)
        self._pool.submit(self._run, secret, job, upload, run)

    def get(self, secret: str, job_id: str) -> ImportJob:
        if (job := self._jobs.get(_key(secret, job_id))) is None:
            raise NotFound(
                "import_not_found",
                "This server knows no such import. It may have restarted, or another replica may have the import. "
                "Upload the file again: only what is missing will be stored.",
            )
        return job

    def _run(self, secret: str, job: ImportJob, upload: Upload, run: Import) -> None:
        try:
            with closing(upload), self._access.admit(secret) as bearer:  # This keeps the tenant open.
                job.report = run(bearer.store, job.note)
        except MemvouchError as error:
            job.failure = error.message
        except Exception as error:  # noqa: BLE001 - Its message might quote the file.
            logger.error("An import failed (%s).", code_of(error))
            job.failure = f"The server failed ({code_of(error)}). Upload the file again."


def _key(secret: str, job_id: str) -> tuple[bytes, str]:
    return hashlib.sha256(secret.encode()).digest(), job_id
