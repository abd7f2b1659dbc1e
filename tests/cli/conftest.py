"""`run("recall", "tea")` runs the command line on the test's own store, which is `folder`, with no model."""

import io
import json
import sys
from dataclasses import dataclass

import pytest

from memvouch.cli import main


@dataclass
class Finished:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def location(folder):
    """So that `store`, `ana` and `sql` reach the store that the commands use."""
    return str(folder)


@pytest.fixture(autouse=True)
def _defaults(_own_environment, monkeypatch, folder):
    monkeypatch.setenv("MEMVOUCH_STORE", str(folder))
    monkeypatch.setenv("MEMVOUCH_EMBEDDER", "none")
    for name in ("MEMVOUCH_TENANT", "MEMVOUCH_CONFIG", "MEMVOUCH_DEBUG", "FORCE_COLOR", "TTY_COMPATIBLE", "COLUMNS"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def run(capsys, monkeypatch):
    """Fails the test unless the command exits with `status`."""

    def run(*arguments, status=0, stdin=""):
        data = stdin.encode() if isinstance(stdin, str) else stdin
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        capsys.readouterr()
        finished = Finished(main([str(argument) for argument in arguments]), *capsys.readouterr())
        assert finished.status == status, finished.err
        return finished

    return run
