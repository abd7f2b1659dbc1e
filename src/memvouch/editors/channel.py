"""The way from a hook to its background process: a Unix socket, in a folder that only the user can enter.

A hook sends one line of JSON. The process sends back a line with the hook's output, which may be empty, and then `KEPT`
once it has taken charge of the event's message. Without that, the hook leaves a *courier* behind, which sends the event
again. So a message is always in some process's memory until it is stored, and never on disk before it is redacted.

Whoever finds nobody listening makes the socket, and starts the process with it. Events then queue in their order while
that imports the engine, and nobody has to poll.
"""

import fcntl
import hashlib
import os
import socket
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

KEPT = b"kept\n"

# A process serves the hooks that agree on these, and on the installation, since they decide which store is meant.
_DECIDING = ("MEMVOUCH_", "HOME", "XDG_DATA_HOME", "HF_", "PG")
_LONGEST_FOLDER = 60  # Bytes. A socket's whole path may have 103 on macOS.
_COURIER_ATTEMPTS, _COURIER_SECONDS = 5, 120
_KEPT_SECONDS = 0.02  # Enough to store a short message. A courier can wait for a long one.


def socket_path() -> str:
    """Returns the path of the socket for this environment. Raises `OSError` if its folder is not private."""
    bases = (os.environ.get("XDG_RUNTIME_DIR", ""), os.environ.get("TMPDIR", ""))
    base = next(
        (each for each in bases if len(os.fsencode(each)) <= _LONGEST_FOLDER and os.access(each, os.W_OK)), "/tmp"
    )
    folder = f"{base.rstrip('/')}/memvouch-{os.getuid()}"
    with suppress(FileExistsError):
        os.mkdir(folder, 0o700)
    found = os.lstat(folder)
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise PermissionError(f"{folder} is not a folder of yours alone. Delete it, or set XDG_RUNTIME_DIR.")
    settings = sorted(item for item in os.environ.items() if item[0].startswith(_DECIDING))
    return f"{folder}/{hashlib.sha256(ascii([sys.prefix, __file__, settings]).encode()).hexdigest()[:16]}.sock"


def send(request: bytes, seconds: float, *, is_hurried: bool = False, may_start: bool = True) -> tuple[bytes, bool]:
    """Returns the output that came in time, and whether the message was kept. Raises `OSError` if it cannot connect.

    One who `is_hurried` does not wait for a process that has only just been started, and only briefly for `KEPT`.
    """
    deadline, received = time.monotonic() + seconds, b""
    connection, is_new = _connect(socket_path(), deadline, may_start)
    with connection, suppress(OSError):
        connection.sendall(request + b"\n")
        while (left := deadline - time.monotonic()) > 0 and not (is_hurried and is_new):
            connection.settimeout(min(left, _KEPT_SECONDS) if is_hurried and b"\n" in received else left)
            if not (part := connection.recv(65536)):
                break
            received += part
    output, is_whole, rest = received.partition(b"\n")
    return output if is_whole else b"", rest == KEPT


def leave_courier(request: bytes) -> None:
    """Leaves a process that sends the request until it is kept, and returns at once."""
    if os.fork():
        return
    try:
        os.setsid()
        os.chdir("/")
        # The editor waits until every copy of the hook's output is closed.
        for stream in range(3):
            os.dup2(os.open(os.devnull, os.O_RDWR), stream)
        os.closerange(3, 1024)
        for attempt in range(_COURIER_ATTEMPTS):
            with suppress(OSError):
                if send(request, _COURIER_SECONDS)[1]:
                    break
            time.sleep(attempt)
    finally:
        os._exit(0)


@contextmanager
def changing(path: str) -> Iterator[None]:
    """Holds the lock under which a socket is made or deleted. Raises `BlockingIOError` if another holds it."""
    folder = os.open(os.path.dirname(path), os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(folder)


def _connect(path: str, deadline: float, may_start: bool) -> tuple[socket.socket, bool]:
    """Returns a connection, and whether its process had to be started."""
    is_new = False
    while (connection := _try_connect(path, deadline)) is None:
        if not may_start or time.monotonic() > deadline:
            raise ConnectionRefusedError("The background process does not answer.")
        is_new = True
        try:
            with changing(path):
                if (connection := _try_connect(path, deadline)) is not None:
                    break
                _start(path)
        except BlockingIOError:
            time.sleep(0.005)
    return connection, is_new


def _try_connect(path: str, deadline: float) -> socket.socket | None:
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(max(deadline - time.monotonic(), 0.001))
    try:
        connection.connect(path)
    except (FileNotFoundError, ConnectionRefusedError):
        connection.close()
        return None
    return connection


def _start(path: str) -> None:
    import subprocess

    with suppress(FileNotFoundError):
        os.unlink(path)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(path)
        os.chmod(path, 0o600)
        listener.listen()
        # Without -P, Python would import modules from the project's folder.
        command = [sys.executable, "-P", "-m", "memvouch.editors.daemon"]
        subprocess.Popen(
            command,
            stdin=listener.fileno(),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
