"""Tracks the files that passages came from: which were read, which have been renamed or moved, and which have gone."""

import os
from collections.abc import Iterable
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV

from memvouch.api.store import Store
from memvouch.exchange.engine_calls import keyed_digest
from memvouch.types.ids import spell, unspell


class Origins:
    """Names the files that have a passage, without showing its readers the importing machine's folders.

    An origin is a full path, encrypted so that one path always gives one origin. `folders` are the folders and archives
    that are being imported.
    """

    def __init__(self, store: Store, folders: Iterable[str]) -> None:
        self._cipher = AESSIV(keyed_digest(store, "origin", "mac") + keyed_digest(store, "origin", "cipher"))
        self._folders = set(map(Path, folders))
        self._renamed: dict[str, str] = {}
        self.read: set[str] = set()

    def of(self, path: str | Path) -> str:
        return spell(self._cipher.encrypt(os.fsencode(path), None))

    def file_name(self, origin: str) -> str | None:
        path = self._path(origin)
        return None if path is None else os.fsencode(path.name).decode(errors="replace")

    def now(self, origin: str) -> str:
        """Returns the origin that a file has now, which differs if it was renamed or moved."""
        return self._renamed.get(origin, origin)

    def is_in_folders(self, origin: str) -> bool:
        path = self._path(origin)
        return path is not None and not self._folders.isdisjoint(path.parents)

    def has_gone(self, origin: str) -> bool:
        """Tells whether a file is no longer there. An archive that is not being read is taken to have it still."""
        path = self._path(origin)
        if path is None or origin in self.read:
            return False
        try:
            return not any(place.is_file() for place in {path, *path.parents} - self._folders)
        except OSError:
            return False

    def follow(self, gone: set[str], renamed: dict[str, str]) -> None:
        """Notes the files that were renamed, and works out where the others went if their whole folder has moved.

        If `/old/notes/a/x.md` became `/new/vault/a/x.md`, and `/old/notes` is no more, then `/old/notes/y.md` is now
        `/new/vault/y.md`, whatever it says today.
        """
        moves: dict[Path, Path] = {}
        for before, after in renamed.items():
            old, new = self._path(before), self._path(after)
            while old and new and old.name == new.name and old != new:
                old, new = old.parent, new.parent
                if not os.path.lexists(old):
                    moves[old] = new
        for origin in gone:
            if (path := self._path(origin)) and (old := next((each for each in path.parents if each in moves), None)):
                self._renamed[origin] = self.of(moves[old] / path.relative_to(old))
        self._renamed |= renamed

    def _path(self, origin: str) -> Path | None:
        """Returns the path, or None if the origin came from another store."""
        try:
            return Path(os.fsdecode(self._cipher.decrypt(unspell(origin), None)))
        except (InvalidTag, ValueError):
            return None
