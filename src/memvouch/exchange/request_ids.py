"""The request ids that make an import repeatable.

An id follows from what a row says and not from where it stands, so a file may be renamed, re-saved or added to. Stores
remember these ids, so changing how they are made would double every import that is run again.

Saving a file again can also change what a row says: a spreadsheet rounds numbers, and a script adds a column. So a row
has a looser mark as well, which is never taken to show that it is stored already, but only that it has been erased.
"""

import hashlib
import json
import re
from collections.abc import Callable
from copy import copy
from datetime import UTC
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from memvouch.exchange.entry import ImportItem, Item
from memvouch.exchange.scratch import scratch
from memvouch.text.folding import normalize
from memvouch.types.errors import InvalidInput
from memvouch.types.requests import WriteRequest, parse_remember

if TYPE_CHECKING:
    import apsw

_SAYS = ("text", "space", "key", "speaker", "thread", "metadata", "about", "derived_from", "obligations", "pinned")
_LONGEST_STOCK_PHRASE = 20
_DECIMAL = re.compile(r"-?\d+\.\d+")


class Identified(NamedTuple):
    """A row with its request id and its marks."""

    request_id: str
    entry: ImportItem
    marks: tuple[str, ...] = ()  # Its own mark comes first. If any of them was erased, the row stays out.
    former_ids: tuple[str, ...] = ()  # What release 0.1 knew the row by, where it read the row differently.


def plain_spelling(text: str) -> str:
    """Returns the text without what an editor may change: how words are spaced, and how accents are encoded."""
    return normalize("NFC", " ".join(text.split()))


class Tally:
    """Counts how often each digest has come up, in bounded memory."""

    def __init__(self) -> None:
        self._table: apsw.Connection | None = None

    def close(self) -> None:
        if self._table:
            self._table.close()

    def add(self, seen: str) -> int:
        self._table = self._table or scratch("seen (digest TEXT PRIMARY KEY, times INTEGER)")
        upsert = "INSERT INTO seen VALUES (?, 1) ON CONFLICT DO UPDATE SET times = times + 1 RETURNING times"
        times: int = self._table.execute(upsert, (seen,)).get
        return times


class RequestIds:
    """Gives ids to the rows of one pass over one file. `space` is the import's own option."""

    def __init__(self, space: str | None) -> None:
        self._space = space
        self._seen = Tally()

    def close(self) -> None:
        self._seen.close()

    def check(self, item: Item) -> None:
        """Raises if an earlier row has this row's own `request_id` but other content."""
        if (given := item.get("request_id")) is None:
            return
        is_repeat = self._seen.add(digest(given)) > 1
        is_other_row = self._seen.add(digest([given, _content(_parsed(item))])) == 1
        if is_repeat and is_other_row:
            raise InvalidInput("request_mismatch", "An earlier row has this request_id. Give each its own, or none.")

    def assign(self, entry: ImportItem) -> Identified | None:
        """Returns the row with its id, or None if an earlier row has taken that id."""
        count = cache(self._seen.add)  # What the row's two readings have in common is counted once.
        found = self._identify(entry, count)
        if found and entry.mark and entry.opens:  # Its identity depends on a message that this export may lack.
            found = found._replace(former_ids=found.marks)
        if found and entry.formerly and (former := self._identify(entry.formerly, count)):
            return found._replace(marks=found.marks + former.marks, former_ids=(*found.former_ids, former.request_id))
        return found

    def _identify(self, entry: ImportItem, count: Callable[[str], int]) -> Identified | None:
        marks: tuple[str, ...] = ()
        if entry.identity is not None:
            given = f"import:{digest([entry.identity, plain_spelling(entry.item['text']), self._space])}"
            if entry.is_from_mem0:
                marks = _marks(_parsed(entry.item), entry.user, count)
            elif entry.mark is not None:
                marks = (f"import:mark:{digest([entry.mark, plain_spelling(entry.item['text']), self._space])}",)
        elif (given := entry.item.get("request_id", "")) == "":
            request = marked = _parsed(entry.item)
            if entry.has_made_up_thread:
                request, marked = _without_made_up_thread(request)
            content = _content(request, entry.user)
            # Numbered, because to say "ok" twice is to send two messages.
            return Identified(f"import:{content}:{count(content)}", entry, _marks(marked, entry.user, count))
        return Identified(given, entry, marks) if count(digest([given, entry.user])) == 1 else None


def _without_made_up_thread(request: WriteRequest) -> tuple[WriteRequest, WriteRequest]:
    """Returns what a message's id and its marks are made of, since such a thread changes if a file's first lines do.

    The thread is needed only where nothing else tells two conversations apart. So an undated "No." that was erased in
    one may still arrive in another, but a longer message may not.
    """
    bare = copy(request)
    bare.thread = None
    if request.at is not None:
        return bare, bare
    return request, bare if len(request.text) > _LONGEST_STOCK_PHRASE else request


def _marks(request: WriteRequest, user: str | None, count: Callable[[str], int]) -> tuple[str, ...]:
    words = (_loosely(word or "") for word in (request.text, request.speaker, request.thread))
    day = request.at and request.at.date().isoformat()
    gist = digest([*words, day, request.key, request.space, user])
    numbers = (count(gist),) if request.thread else (count(gist), 1)  # A fact twice is still one fact.
    return tuple(f"import:mark:{gist}:{number}" for number in dict.fromkeys(numbers))


def _loosely(text: str) -> str:
    return plain_spelling(normalize("NFKC", text)).casefold().rstrip(".")


def _parsed(item: Item) -> WriteRequest:
    return parse_remember("", item, UTC)


def _content(request: WriteRequest, user: str | None = None) -> str:
    said = {name: value for name in _SAYS if (value := getattr(request, name))}
    said |= {name: plain_spelling(value) for name, value in said.items() if name in ("text", "speaker")}
    if request.metadata:
        said["metadata"] = sorted((name.lower(), _as_cell(value)) for name, value in request.metadata.items())
    if user is not None:
        said["user"] = user
    return digest([said, request.at and request.at.timestamp() // 60])  # A spreadsheet drops the seconds.


def _as_cell(value: object) -> str:
    """Returns the same text for a JSON value and for the cell that a table has in its place."""
    cell = plain_spelling(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, sort_keys=True))
    if _DECIMAL.fullmatch(cell):
        return cell.rstrip("0").removesuffix(".")
    return cell.lower() if cell.lower() in ("true", "false") else cell


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]
