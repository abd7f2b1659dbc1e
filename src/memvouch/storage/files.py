"""Small files that must survive a crash whole."""

import errno
import os
import sys
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from memvouch.types.errors import Unavailable

if sys.platform != "win32":
    import fcntl

# What FAT, exFAT, FUSE and the shared folders of virtual machines answer, on Linux and macOS.
_NO_HARD_LINKS = (errno.EPERM, errno.EACCES, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOSYS)


def write_atomically(path: Path, content: bytes, *, replace: bool = True) -> None:
    """Writes a file that only its owner can read. Without `replace`, an existing one raises `FileExistsError`."""
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f"{path.name}.", suffix=".tmp")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            sync_file(descriptor)
        (os.replace if replace else _publish)(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)
    sync_folder(path.parent)


def _publish(draft: str, path: Path) -> None:
    """Gives a finished file its name, or raises `FileExistsError`. Of several processes, exactly one succeeds."""
    if sys.platform == "win32":
        Path(draft).rename(path)  # There, a rename never replaces.
        return
    try:
        os.link(draft, path)
    except OSError as error:
        if error.errno not in _NO_HARD_LINKS:
            raise
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            if os.path.lexists(path):
                raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(path)) from None
            Path(draft).rename(path)
        finally:
            os.close(folder)


def make_folder(path: Path, mode: int = 0o700) -> None:
    """Makes a folder and any missing parents, and syncs them: a power cut could lose a new folder with its files."""
    missing = [folder for folder in (path, *path.parents) if not folder.exists()]
    path.mkdir(parents=True, exist_ok=True, mode=mode)
    sync_parents(missing)


def sync_parents(paths: Iterable[Path]) -> None:
    """Makes each path's entry in its folder survive a power cut."""
    for path in paths:
        with suppress(PermissionError):  # A folder may allow entries to be added but not listed.
            sync_folder(path.parent)


def is_out_of_room(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT)


def disk_full_error(place: object) -> Unavailable:
    return Unavailable("disk_full", f"The disk that holds {place} is full, so nothing was written. Free some space.")


def sync_file(descriptor: int) -> None:
    """Returns once what was written would survive a power cut. On macOS, fsync alone stops at the drive's cache."""
    os.fsync(descriptor)
    if sys.platform != "win32" and (full_sync := getattr(fcntl, "F_FULLFSYNC", None)) is not None:
        try:
            fcntl.fcntl(descriptor, full_sync)
        except OSError as error:
            if error.errno not in (errno.ENOTSUP, errno.ENOTTY, errno.EINVAL):  # Some file systems have only fsync.
                raise


def sync_folder(path: Path) -> None:
    if os.name == "posix":
        folder = os.open(path, os.O_RDONLY)
        try:
            sync_file(folder)
        except OSError as error:
            if error.errno != errno.EINVAL:  # Some file systems cannot sync a folder.
                raise
        finally:
            os.close(folder)
