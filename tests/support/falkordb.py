"""A real FalkorDB on loopback, as .ci/install-falkordb leaves it. It keeps nothing on disk."""

import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.servers import free_port, is_listening, missing, running

HOME = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "memvouch-ci" / "falkordb"


@contextmanager
def falkordb_server(*options):
    """Yields its URL."""
    module, port = HOME / "module" / "bin" / "falkordb.so", free_port()
    if not module.exists():
        missing("FalkorDB is not installed; run .ci/install-falkordb")
    command = [HOME / "bin" / "redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "", *options]
    command += ["--loadmodule", module, "CMD_INFO", "no"]
    with tempfile.TemporaryDirectory() as folder, running(command, lambda: is_listening(port), cwd=folder):
        yield f"falkor://127.0.0.1:{port}"
