"""Keeps the passages of documents in step with their files.

A passage is known by its words, its heading and its day. Its metadata names the files that have it, and it is erased
when the last of them is read without it. A file that has gone, or was not read whole, keeps its passages until the user
asks to prune them.

Each time that some words are stored, they take the next of their numbered request ids. An id whose memory is gone was
erased on purpose, and then those words are never imported again, under any heading; unless the id has been released,
which is how an import records that it removed the passage itself. A release is written after the erasure, so a crash
between the two errs on the side of staying erased.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from memvouch._util.batching import pages
from memvouch._util.plurals import counted
from memvouch.api.store import Store
from memvouch.exchange.destination import ImportRun
from memvouch.exchange.engine_calls import erase_passages, keyed_digest
from memvouch.exchange.entry import ImportItem, Item, Passage
from memvouch.exchange.origins import Origins
from memvouch.exchange.request_ids import Identified, plain_spelling
from memvouch.exchange.scratch import scratch
from memvouch.types.adapter_fields import ADDRESS, EXACT, MASKED, PASSAGE
from memvouch.types.ids import own_space, spell
from memvouch.types.memories import Memory

_RELEASES = "memvouch:import:released"
_NONE = "-"  # In place of a digest, where there is no day or there are no details.
_FILES_NAMED = 10
_TASK_STATES = ("[ ] ", "[x] ", "[X] ", "[-] ", "[/] ")
_FROM_FILE = "from_file"  # Lists the fields of metadata that the file gave, so that a user's own outlast a change.
# These fields mean something to the store, so a note's property of the same name is stored as "note_role" and so on.
_RESERVED = (PASSAGE, "files", "origins", _FROM_FILE, "role", ADDRESS, EXACT, MASKED)

# Finds each new file's share of the text that a file had, and that no other file had.
_SHARES = """
    WITH own AS (SELECT text, day, size FROM stored JOIN sole USING (text) WHERE sole.file = ?)
    SELECT file, 1.0 * sum(size) / (SELECT sum(size) FROM own), min(own.day IN (new.day, '-') OR new.day = '-')
    FROM own JOIN wanted AS new USING (text) GROUP BY file ORDER BY 2 DESC, file
"""


class _Name(NamedTuple):
    """What a passage is known by, as digests."""

    text: str  # Of its words and then of its heading.
    day: str

    @property
    def words(self) -> str:
        return self.text.partition(" ")[0]


class _Stored(NamedTuple):
    """A passage that the store has."""

    memory: Memory
    name: _Name
    number: str
    details: str  # A digest of its time, page and properties, which redaction may have changed in the memory.
    files: set[str]


class Documents:
    """Imports documents into one space. Call `expect` for each file, `compare`, `entries` for each file, and `settle`.

    `folders` are the folders and archives that are being imported.
    """

    def __init__(self, run: ImportRun, actor: str, folders: Iterable[str], *, prune: bool) -> None:
        self._store, self._count, self._dry_run = run.store, run.count, run.dry_run
        self._actor = run.store.handle(actor)
        self._space = run.space or own_space(actor)
        self._prune = prune
        self._origins = Origins(run.store, folders)
        self._whole: set[str] = set()  # The files whose word is taken for what they no longer have.
        self._doubtful: set[str] = set()  # Those that are empty, or were read only in part.
        self._missing = Counter[str]()  # The passages that are kept for each file, although it does not have them.
        self._scratch = scratch(
            "wanted (text TEXT, day TEXT, file TEXT, PRIMARY KEY (text, day, file))",
            "stored (text TEXT, day TEXT, memory TEXT, details TEXT, files TEXT, size INTEGER,"
            " PRIMARY KEY (text, day, memory))",
            "sole (file TEXT, text TEXT, PRIMARY KEY (file, text))",  # The texts that only one file had.
            "leading (memory TEXT PRIMARY KEY, file TEXT)",  # Of the files that have it, the one whose details count.
            "spare (text TEXT, memory TEXT, PRIMARY KEY (text, memory))",  # Memories that may take another day.
            "redated (memory TEXT PRIMARY KEY)",  # Those of them that did.
            "done (text TEXT, day TEXT, PRIMARY KEY (text, day))",  # The passages stored or updated by this import.
            "words (words TEXT PRIMARY KEY, taken INTEGER)",
        )

    def close(self) -> None:
        self._scratch.close()

    def expect(self, path: str, passages: Iterable[Passage], *, is_whole: bool) -> None:
        """Notes the passages that a file has."""
        file, before = self._origins.of(path), self._scratch.total_changes()
        rows = ((*self._name(passage), file) for passage in passages)
        self._scratch.executemany("INSERT OR IGNORE INTO wanted VALUES (?, ?, ?)", rows)
        self._origins.read.add(file)
        is_empty = self._scratch.total_changes() == before
        if is_empty and not is_whole:
            return
        # A failed save or sync leaves an empty file, so one counts only where the user has named it.
        is_doubtful = not is_whole or (is_empty and self._origins.is_in_folders(file))
        (self._doubtful if is_doubtful and not self._prune else self._whole).add(file)

    def compare(self) -> None:
        """Reads what the store has, and works out which files were renamed and which passages have another date."""
        known: set[str] = set()
        for memory, name, _, details, files in self._stored():
            row = (*name, memory.memory_id, details, " ".join(files), len(memory.text))
            self._scratch.execute("INSERT INTO stored VALUES (?, ?, ?, ?, ?, ?)", row)
            known |= files
        self._scratch.execute(
            "INSERT INTO sole SELECT files, text FROM stored GROUP BY text HAVING count(*) = 1 AND files NOT LIKE '% %'"
        )
        gone = set(filter(self._origins.has_gone, known))
        self._origins.follow(gone, {file: new for file in gone if (new := self._new_name(file, known))})

        for text, day, memory_id, files in self._scratch.execute("SELECT text, day, memory, files FROM stored"):
            keeping = self._keeping(_Name(text, day), set(files.split()))
            self._scratch.execute("INSERT INTO leading VALUES (?, ?)", (memory_id, min(keeping, default=None)))
            # An undated passage is the same one as a dated passage with its text, unless a file still has it undated.
            if (files and not keeping) or (day == _NONE and all(map(self._origins.has_gone, keeping))):
                self._scratch.execute("INSERT INTO spare VALUES (?, ?)", (text, memory_id))

    def entries(self, path: str | None, passages: Iterable[Passage]) -> Iterator[Identified]:
        """Yields a file's passages that are to be stored, and counts the others. A stream has no path."""
        file = path and self._origins.of(path)
        for passage in passages:
            name = self._name(passage)
            if self._recognise(passage, name, file):
                self._count("repeated", 1)
            elif (number := self._take_number(name.words, passage)) is None:
                self._count("erased", 1)
            else:
                self._scratch.execute("INSERT INTO done VALUES (?, ?)", name)
                metadata = self._metadata(passage, name, number) | self._naming(self._files_with(name))
                yield Identified(self._request_id(name.words, number), ImportItem(self._item(passage, metadata)))

    def settle(self) -> list[str]:
        """Erases the passages that no file has any longer. Returns notes on those that were kept."""
        for page in pages(self._dropped()):
            self._count("removed", len(page))
            if not self._dry_run:
                self._remove(dict(page))
        self._count("missing", self._missing.total())
        return [
            f"{self._origins.file_name(file)}: The file has gone, is empty or was read only in part. Kept "
            f"{counted(count)} that it had. To erase what it no longer has, pass --prune."
            for file, count in self._missing.most_common(_FILES_NAMED)
        ]

    def _new_name(self, gone: str, known: set[str]) -> str | None:
        """Returns the new file that a file has become, if there is one.

        A wrong guess would erase passages. So a file with another name must have over half of the text, and one with
        another date all of it, since the daily notes of one template are much alike.
        """
        for file, share, is_same_day in self._scratch.execute(_SHARES, (gone,)):
            is_same_name = self._origins.file_name(file) == self._origins.file_name(gone)
            if file not in known and (share == 1 or (is_same_day and share > (0.25 if is_same_name else 0.5))):
                return str(file)
        return None

    def _recognise(self, passage: Passage, name: _Name, file: str | None) -> bool:
        """Tells whether the store has this passage, and brings its date, page and properties up to date."""
        ask = self._scratch.execute
        if ask("SELECT 1 FROM done WHERE text = ? AND day = ?", name).get:
            return True
        if file is None and name.day == _NONE:  # A stream lacks the name that may have dated the passage.
            return bool(ask("SELECT 1 FROM stored WHERE text = ? LIMIT 1", (name.text,)).get)
        if found := ask("SELECT memory, details FROM stored WHERE text = ? AND day = ? LIMIT 1", name).get:
            memory_id, details = found
            if not ask("SELECT 1 FROM leading WHERE memory = ? AND file = ?", (memory_id, file)).get:
                return True
            is_changed = details != self._details(passage)
        elif memory_id := ask("SELECT memory FROM spare WHERE text = ? LIMIT 1", (name.text,)).get:
            ask("DELETE FROM spare WHERE text = ? AND memory = ?", (name.text, memory_id))
            ask("INSERT INTO redated VALUES (?)", (memory_id,))
            is_changed = True
        else:
            return False
        ask("INSERT INTO done VALUES (?, ?)", name)
        if is_changed:
            self._update(memory_id, passage, name)
        return True

    def _update(self, memory_id: str, passage: Passage, name: _Name) -> None:
        """Gives a memory the passage's details, and its date if that is on another day than at the last import."""
        self._count("updated", 1)
        if self._dry_run or not (stored := _as_passage(self._actor.get(memory_id))):
            return
        memory, from_file = stored.memory, (_FROM_FILE, *stored.memory.metadata.get(_FROM_FILE, ()))
        metadata = {field: value for field, value in memory.metadata.items() if field not in from_file}
        metadata |= self._naming(self._keeping(name, stored.files)) | self._metadata(passage, name, stored.number)
        at = passage.at if name.day != stored.name.day else None
        self._actor.update(memory_id, metadata=metadata, at=at, corrects_date=at is not None)

    def _dropped(self) -> Iterator[tuple[str, str]]:
        """Yields the id and request id of each memory that no file has, and updates the others' lists of files."""
        for memory, name, number, _, before in self._stored():
            if self._scratch.execute("SELECT 1 FROM redated WHERE memory = ?", (memory.memory_id,)).get:
                continue
            after = self._keeping(name, before)
            if before and not after:
                yield memory.memory_id, self._request_id(name.words, number)
                continue
            if after != before and not self._dry_run:
                self._actor.update(memory.memory_id, metadata={**memory.metadata, **self._naming(after)})
            if after and not self._files_with(name) and all(map(self._is_missing, after)):
                self._missing[min(after)] += 1

    def _keeping(self, name: _Name, before: set[str]) -> set[str]:
        """Returns the files for which a passage is kept from now on."""
        others = set(map(self._origins.now, before)) - self._whole
        if now := self._files_with(name):
            return now | {file for file in others - now if not self._origins.has_gone(file)}
        return {file for file in others if not (self._prune and self._is_missing(file))}

    def _is_missing(self, file: str) -> bool:
        return file in self._doubtful or (self._origins.is_in_folders(file) and self._origins.has_gone(file))

    def _remove(self, request_ids: dict[str, str]) -> None:
        used = self._actor.used_request_ids(request_ids.values())
        erase_passages(self._store, self._actor.id, list(request_ids))
        # A request id is kept only by writing with it, and stays used once that write is erased.
        self._actor.remember_many(
            {"text": "Removed from its file.", "key": _RELEASES, "space": self._space, "request_id": _release(own)}
            for memory_id, own in request_ids.items()
            if used.get(own) == memory_id and not self._actor.used_request_ids([_release(own)])
        )
        self._actor.forget(key=_RELEASES, space=self._space)

    def _take_number(self, words: str, passage: Passage) -> int | None:
        """Returns the next number for these words, or None if they were erased on purpose."""
        if (taken := self._taken(words)) < 0 or any(map(self._was_erased, _other_forms(passage))):
            return None
        self._scratch.execute("REPLACE INTO words VALUES (?, ?)", (words, taken + 1))
        return taken + 1

    def _was_erased(self, body: str) -> bool:
        return self._taken(self._digest(plain_spelling(body))) < 0

    def _taken(self, words: str) -> int:
        taken: int | None = self._scratch.execute("SELECT taken FROM words WHERE words = ?", (words,)).get
        if taken is None:
            taken = self._numbers_taken(words)
            self._scratch.execute("INSERT INTO words VALUES (?, ?)", (words, taken))
        return taken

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

    def _stored(self) -> Iterator[_Stored]:
        return filter(None, map(_as_passage, self._actor.memories(spaces=[self._space], where={PASSAGE: {"gt": ""}})))

    def _files_with(self, name: _Name) -> set[str]:
        return {file for (file,) in self._scratch.execute("SELECT file FROM wanted WHERE text = ? AND day = ?", name)}

    def _item(self, passage: Passage, metadata: dict[str, Any]) -> Item:
        said = {"text": passage.text, "at": passage.at, "speaker": passage.speaker}
        return {**said, "space": self._space, "metadata": metadata, "dedupe": False}

    def _metadata(self, passage: Passage, name: _Name, number: object) -> dict[str, Any]:
        fields = _source_of(passage)
        if not any(map(self._was_erased, passage.front_matter)):
            fields |= {_free_name(field): value for field, value in passage.properties.items() if value}
        if fields:
            fields[_FROM_FILE] = sorted(fields)
        return fields | {PASSAGE: f"{name.text} {number} {name.day} {self._details(passage)}"}

    def _details(self, passage: Passage) -> str:
        details = (passage.at, _source_of(passage), dict(passage.properties))
        return self._digest(repr(details)) if any(details) else _NONE

    def _naming(self, files: set[str]) -> dict[str, Any]:
        return {"files": sorted(filter(None, map(self._origins.file_name, files))), "origins": sorted(files)}

    def _name(self, passage: Passage) -> _Name:
        text = " ".join(self._digest(plain_spelling(part)) for part in (passage.body, passage.heading))
        return _Name(text, self._digest(passage.at[:10]) if passage.at else _NONE)

    def _digest(self, text: str) -> str:
        return spell(keyed_digest(self._store, ascii(text))[:10])

    def _request_id(self, words: str, number: object) -> str:
        return f"import:passage:{self._space}:{words[:20]}:{str(number)[:20]}"


def _as_passage(memory: Memory) -> _Stored | None:
    match str(memory.metadata.get(PASSAGE)).split(" "), memory.metadata.get("origins"):
        case [words, heading, number, *rest], list() as origins:
            day, details, *_ = *rest, _NONE, _NONE  # Format 1 has neither.
            return _Stored(memory, _Name(f"{words} {heading}", day), number, details, set(map(str, origins)))
    return None


def _other_forms(passage: Passage) -> list[str]:
    """Returns other forms in which a passage may have been erased: with its images, or as a task in another state."""
    states = _TASK_STATES if passage.body.startswith(_TASK_STATES) else ()
    return [passage.written, *(state + passage.body[len(state) :] for state in states)]


def _source_of(passage: Passage) -> dict[str, Any]:
    """Returns where a reader finds the passage in a PDF, Word or HTML document."""
    source = {"page": passage.page, "heading": passage.heading} if passage.speaker else {}
    return {field: value for field, value in source.items() if value}


def _free_name(field: str) -> str:
    return f"note_{field}" if field in _RESERVED or field.startswith("memvouch") else field


def first_request_id(store: Store, space: str, body: str) -> str:
    """Returns the request id that a passage took when its words were first stored."""
    return f"import:passage:{space}:{spell(keyed_digest(store, ascii(plain_spelling(body)))[:10])}:1"


def _release(request_id: str) -> str:
    return f"{request_id}:released"
