"""Making the real parts fail."""

from contextlib import closing, contextmanager
from pathlib import Path

import apsw
import psycopg

from tests.support.database import run_sql


@contextmanager
def locked(location):
    """Another connection holds the lock that writers need."""
    if location.startswith("postgres"):
        with psycopg.connect(location) as connection:
            connection.execute("SELECT * FROM mv_heads FOR UPDATE")
            yield
    else:
        with closing(apsw.Connection(str(Path(location) / "memory.db"))) as connection:
            connection.set_busy_timeout(30_000)
            connection.execute("BEGIN IMMEDIATE")
            yield


@contextmanager
def damaged_body(location, seq):
    """An episode's sealed body has a bit flipped."""
    [(sealed,)] = run_sql(location, "SELECT sealed FROM mv_bodies WHERE seq = ?", seq)
    run_sql(location, "UPDATE mv_bodies SET sealed = ? WHERE seq = ?", sealed[:-1] + bytes([sealed[-1] ^ 1]), seq)
    yield
    run_sql(location, "UPDATE mv_bodies SET sealed = ? WHERE seq = ?", sealed, seq)


class Detector:
    """Finds nothing. While `is_broken`, it raises an error that quotes the text."""

    def __init__(self):
        self.is_broken, self.calls = True, 0

    def __call__(self, text):
        self.calls += 1
        if self.is_broken:
            raise ValueError(f"Cannot parse {text}")
        return []


def envelope(text, actor="ana", **more):
    return {"actor": {"person_id": actor}, "write_intent": {"content": text}, **more}
