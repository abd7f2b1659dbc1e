"""A real Redis server on loopback, which keeps nothing on disk."""

import tempfile
from contextlib import contextmanager

from tests.support.servers import free_port, is_listening, require_program, running


@contextmanager
def redis_server(*options, port=None):
    """Yields its URL."""
    port = port or free_port()
    with tempfile.TemporaryDirectory() as folder:
        command = [require_program("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--save", "", *options]
        with running(command, lambda: is_listening(port), cwd=folder):
            yield f"redis://127.0.0.1:{port}/0"
