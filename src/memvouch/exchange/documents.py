"""Keeps the passages of Markdown and text files in step with the files.

A passage's metadata names the files that have it, and it is erased when the last of them drops it. Each time that some
words are stored, they take the next of their numbered request ids. An id whose memory is gone was erased on purpose,
and then those words are never imported again, under any heading; unless the id has been released, which is how an
import records that it removed the passage itself. A release is written after the erasure, so a crash between the two
errs on the side of staying erased.
"""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV

from memvouch._util.batching import pages
from memvouch.api.store import Store
from memvouch.exchange.destination import Count
from memvouch.exchange.engine_calls import forget_all, keyed_digest
from memvouch.exchange.entry import ImportItem, Passage
from memvouch.exchange.request_ids import Identified, plain_spelling
from memvouch.exchange.scratch import scratch
from memvouch.types.adapter_fields import PASSAGE
from memvouch.types.ids import spell, unspell
from memvouch.types.memories import Memory

_RELEASES = "memvouch:import:released"


class Documents:
    """Imports documents into one space. Call `expect` for each file, then `entries`, and then `settle`."""

    def __init__(self, store: Store, actor: str, space: str, count: Count, *, dry_run: bool) -> None:
        self._store = store
        self._actor = store.handle(actor)
        self._space = space
        self._count = count
        self._dry_run = dry_run
        self._origins = _Origins(store)
        self._whole: set[str] = set()  # The origins of the files that were read without a bad row.
        self._scratch = scratch(
            "wanted (passage TEXT, file TEXT, PRIMARY KEY (passage, file))",
            "present (passage TEXT PRIMARY KEY)",
            "words (words TEXT PRIMARY KEY, taken INTEGER)",
        )
        self._scratch.executemany(
            "INSERT OR IGNORE INTO present VALUES (?)", ((passage,) for _, passage, _ in self._stored())
        )

    def close(self) -> None:
        self._scratch.close()

    def expect(self, path: str, passages: Iterable[Passage], *, is_whole: bool) -> None:
        """Notes the passages that a file has. Nothing is removed for a file that was not read whole."""
        file = self._origins.of(path)
        if is_whole:
            self._whole.add(file)
        rows = ((self._name(passage), file) for passage in passages)
        self._scratch.executemany("INSERT OR IGNORE INTO wanted VALUES (?, ?)", rows)

    def entries(self, passages: Iterable[Passage]) -> Iterator[Identified]:
        """Yields the passages that are to be stored, and counts the others."""
        for passage in passages:
            name = self._name(passage)
            words = name.partition(" ")[0]
            if self._scratch.execute("SELECT 1 FROM present WHERE passage = ?", (name,)).get:
                self._count("repeated", 1)
            elif (number := self._take_number(words)) is None:
                self._count("erased", 1)
            else:
                self._scratch.execute("INSERT INTO present VALUES (?)", (name,))
                metadata = self._naming(self._files_with(name)) | {PASSAGE: f"{name} {number}"}
                item = {"text": passage.text, "space": self._space, "metadata": metadata, "dedupe": False}
                yield Identified(self._request_id(words, number), ImportItem(item))

    def settle(self) -> None:
        """Erases the passages that no file has any longer."""
        for page in pages(self._dropped()):
            self._count("removed", len(page))
            if not self._dry_run:
                self._remove(dict(page))

    def _dropped(self) -> Iterator[tuple[str, str]]:
        """Yields the id and request id of each memory that no file has, and updates the others' lists of files."""
        for memory, name, request_id in self._stored():
            before, now = set(map(str, memory.metadata["origins"])), self._files_with(name)
            # A file that has gone, when another has its passage, has been renamed.
            after = {file for file in before - self._whole if not now or self._origins.exists(file)} | now
            if before and not after:
                yield memory.memory_id, request_id
            elif after != before and not self._dry_run:
                self._actor.update(memory.memory_id, metadata={**memory.metadata, **self._naming(after)})

    def _remove(self, request_ids: dict[str, str]) -> None:
        used = self._actor.used_request_ids(request_ids.values())
        forget_all(self._store, self._actor.id, list(request_ids))
        # A request id is kept only by writing with it, and stays used once that write is erased.
        self._actor.remember_many(
            {"text": "Removed from its file.", "key": _RELEASES, "space": self._space, "request_id": _release(own)}
            for memory_id, own in request_ids.items()
            if used.get(own) == memory_id and not self._actor.used_request_ids([_release(own)])
        )
        self._actor.forget(key=_RELEASES, space=self._space)

    def _take_number(self, words: str) -> int | None:
        """Returns the next number for these words, or None if they were erased on purpose."""
        taken: int | None = self._scratch.execute("SELECT taken FROM words WHERE words = ?", (words,)).get
        taken = self._numbers_taken(words) if taken is None else taken
        number = None if taken < 0 else taken + 1
        self._scratch.execute("REPLACE INTO words VALUES (?, ?)", (words, number or -1))
        return number

    def _numbers_taken(self, words: str) -> int:
        """Returns how often these words have been stored, or -1 if they were erased on purpose."""
        taken = 0
        while True:
            request_id = self._request_id(words, taken + 1)
            used = self._actor.used_request_ids([request_id, _release(request_id)])
            if request_id not in used:
                return taken
            if used[request_id] is None and _release(request_id) not in used:
                return -1
            taken += 1

    def _stored(self) -> Iterator[tuple[Memory, str, str]]:
        """Yields the space's passages, each with its name and request id."""
        for memory in self._actor.memories(spaces=[self._space], where={PASSAGE: {"gt": ""}}):
            match memory.metadata[PASSAGE].split(" "), memory.metadata.get("origins"):
                case [words, heading, number], list():
                    yield memory, f"{words} {heading}", self._request_id(words, number)

    def _files_with(self, name: str) -> set[str]:
        return {file for (file,) in self._scratch.execute("SELECT file FROM wanted WHERE passage = ?", (name,))}

    def _naming(self, files: set[str]) -> dict[str, object]:
        return {"files": sorted(filter(None, map(self._origins.file_name, files))), "origins": sorted(files)}

    def _name(self, passage: Passage) -> str:
        return " ".join(self._digest(plain_spelling(part)) for part in (passage.body, passage.heading))

    def _digest(self, text: str) -> str:
        return spell(keyed_digest(self._store, ascii(text))[:10])

    def _request_id(self, words: str, number: object) -> str:
        return f"import:passage:{self._space}:{words[:20]}:{str(number)[:20]}"


class _Origins:
    """Names the files that have a passage, without showing its readers the importing machine's folders.

    An origin is a full path, encrypted so that one path always gives one origin.
    """

    def __init__(self, store: Store) -> None:
        self._cipher = AESSIV(keyed_digest(store, "origin", "mac") + keyed_digest(store, "origin", "cipher"))

    def of(self, path: str) -> str:
        return spell(self._cipher.encrypt(os.fsencode(path), None))

    def file_name(self, origin: str) -> str | None:
        path = self._path(origin)
        return None if path is None else os.fsencode(path.name).decode(errors="replace")

    def exists(self, origin: str) -> bool:
        """Tells whether the file, or the archive that held it, is still there."""
        path = self._path(origin)
        try:
            return path is None or any(place.is_file() for place in (path, *path.parents))
        except OSError:
            return True

    def _path(self, origin: str) -> Path | None:
        """Returns the path, or None if the origin came from another store."""
        try:
            return Path(os.fsdecode(self._cipher.decrypt(unspell(origin), None)))
        except (InvalidTag, ValueError):
            return None


def first_request_id(store: Store, space: str, body: str) -> str:
    """Returns the request id that a passage took when its words were first stored."""
    return f"import:passage:{space}:{spell(keyed_digest(store, ascii(plain_spelling(body)))[:10])}:1"


def _release(request_id: str) -> str:
    return f"{request_id}:released"
