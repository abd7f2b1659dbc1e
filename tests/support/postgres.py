"""A PostgreSQL server of the tests' own."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg

from memvouch.storage import schema
from memvouch.storage.postgres import PostgresSession
from tests.support.servers import free_port, require_program, running

CITUS_SQL = Path(__file__).parents[2] / "examples" / "citus.sql"


@contextmanager
def postgres_server():
    """Gives the server's URL."""
    debian_folders = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    programs = require_program("initdb", *debian_folders).resolve().parent
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        initdb = [programs / "initdb", "-D", folder, "-U", "memvouch", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run([*initdb, "--no-locale"], check=True, capture_output=True, user=user, cwd=folder)
        port = free_port()
        url = f"postgresql://memvouch@127.0.0.1:{port}/postgres"
        command = [programs / "postgres", "-D", folder, "-h", "127.0.0.1", "-p", str(port), "-k", "", "-F"]
        with running(command, lambda: _accepts(url), user=user, cwd=folder) as server:
            yield url
            server.send_signal(signal.SIGINT)  # Does not wait for clients.


@contextmanager
def own_schema(url):
    """Gives a URL under which the database looks empty."""
    name = f"test_{os.urandom(6).hex()}"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {name}")
    yield f"{url}{'&' if '?' in url else '?'}options=-csearch_path%3D{name}"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"DROP SCHEMA {name} CASCADE")


def distribute_new_stores(monkeypatch):
    """Runs the SQL for Citus on each store as it is created."""
    apply = schema._apply

    def apply_and_distribute(session, migrations):
        apply(session, migrations)
        if isinstance(session, PostgresSession):
            session.unscoped(CITUS_SQL.read_text())

    monkeypatch.setattr(schema, "_apply", apply_and_distribute)


def _accepts(url):
    try:
        psycopg.connect(url).close()
    except psycopg.OperationalError:
        return False
    return True
