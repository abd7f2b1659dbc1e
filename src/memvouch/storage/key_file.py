"""The file of master keys, which wrap every other key.

The file only grows. Rotation adds a key and keeps the old ones, which other tenants and older backups may still need.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated

import msgspec

from memvouch.model.errors import IntegrityError, Unavailable
from memvouch.storage.files import disk_full_error, is_out_of_room, write_atomically
from memvouch.storage.sealing import KEY_SIZE, Cipher

_Key = Annotated[bytes, msgspec.Meta(min_length=KEY_SIZE, max_length=KEY_SIZE)]


class _Content(msgspec.Struct):
    master_keys: Annotated[list[_Key], msgspec.Meta(min_length=1)]  # Oldest first.


class KeyFile:
    """With no `path`, the keys live and die with the process."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self._keys: dict[str, bytes] = {}

    def create_if_missing(self) -> str:
        """Only for a new store: a key that is missing from an existing one is never replaced. Returns the newest id."""
        if self.path is None:
            return self.add_key()
        if not os.path.lexists(self.path):  # Unlike Path's, it raises nothing: saving will say what is wrong.
            with suppress(FileExistsError):  # Another store that shares this file got there first.
                self._save([os.urandom(KEY_SIZE)], replace=False)
        return self.newest()

    def add_key(self) -> str:
        key = os.urandom(KEY_SIZE)
        if self.path is None:
            self._keys[_key_id(key)] = key
            return _key_id(key)

        with self._locked():
            self._load()
            self._save([*self._keys.values(), key], replace=True)
        return _key_id(key)

    def adopt(self, other: "KeyFile") -> None:
        """Adds the keys that this file lacks, as older ones, and creates it if need be."""
        assert self.path is not None
        other._load()
        if not self.path.exists():
            with suppress(FileExistsError):
                self._save(list(other._keys.values()), replace=False)
        if not self.holds(other._keys):
            with self._locked():
                self._load()
                missing = [key for key_id, key in other._keys.items() if key_id not in self._keys]
                self._save([*missing, *self._keys.values()], replace=True)

    def holds(self, key_ids: Iterable[str]) -> bool:
        with suppress(IntegrityError):
            self._load()
        return self._keys.keys() >= set(key_ids)

    def newest(self) -> str:
        self._load()
        return next(reversed(self._keys))

    def cipher(self, key_id: str) -> Cipher:
        if key_id not in self._keys:
            self._load()  # Another process may have rotated it.
        if key_id not in self._keys:
            raise IntegrityError(
                "wrong_key",
                f"{self.path} does not hold this store's key. Put the store's own, most recent key file there, "
                "or point MEMVOUCH_KEY_FILE at it.",
            )
        return Cipher(self._keys[key_id])

    @contextmanager
    def _locked(self) -> Iterator[None]:
        from filelock import FileLock

        try:
            with FileLock(f"{self.path}.lock"):
                yield
        except OSError as error:
            raise self._unwritable(error) from None

    def _load(self) -> None:
        if self.path is None:
            return
        try:
            content = msgspec.json.decode(self.path.read_bytes(), type=_Content)
        except FileNotFoundError:
            raise IntegrityError(
                "key_missing",
                f"The store's key is not at {self.path}, and nothing can be read without it. Put it back, "
                "or point MEMVOUCH_KEY_FILE at it.",
            ) from None
        except OSError as error:
            raise Unavailable(
                "key_unreadable", f"{self.path} cannot be read: {error.strerror}. Check the path and its permissions."
            ) from None
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            raise IntegrityError(
                "wrong_key", f"{self.path} is not a memvouch key file. Put the store's own key file there."
            ) from None
        self._keys = {_key_id(key): key for key in content.master_keys}

    def _save(self, keys: list[bytes], *, replace: bool) -> None:
        assert self.path is not None
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            write_atomically(self.path.resolve(), msgspec.json.encode(_Content(keys)) + b"\n", replace=replace)
        except OSError as error:
            if isinstance(error, FileExistsError) and self.path.exists():
                raise
            raise self._unwritable(error) from None

    def _unwritable(self, error: OSError) -> Unavailable:
        if is_out_of_room(error):
            return disk_full_error(self.path)
        return Unavailable(
            "key_unwritable", f"{self.path} cannot be written: {error.strerror}. Check its folder's permissions."
        )


def _key_id(key: bytes) -> str:
    return hashlib.sha256(b"memvouch master key id" + key).hexdigest()[:16]
