"""The request ids that make an import repeatable.

An id follows from what a row says and not from where it stands, so a file may be renamed, re-saved or added to. Stores
remember these ids, so changing how they are made would double every import that is run again.
"""

import hashlib
import json
import unicodedata
from datetime import UTC

from memvouch.exchange.entry import Entry, Item
from memvouch.exchange.scratch import scratch
from memvouch.model.errors import InvalidInput
from memvouch.model.requests import parse_remember

_SAYS = ("text", "space", "key", "speaker", "thread", "metadata", "about", "derived_from", "obligations", "pinned")


def id_of_copy(memory_id: str, space: str | None, version: int | None = None) -> str:
    return f"import:{_digest(['copy', memory_id, space, version])}"


def plain_spelling(text: str) -> str:
    """Without what an editor or another system may change: how words are spaced, and how accents are encoded."""
    return unicodedata.normalize("NFC", " ".join(text.split()))


class RequestIds:
    """For one reading of one source. `space` is the one that the whole import is sent to, if any."""

    def __init__(self, space: str | None) -> None:
        self._space = space
        self._seen = scratch("seen (digest TEXT PRIMARY KEY, times INTEGER)")

    def close(self) -> None:
        self._seen.close()

    def check(self, item: Item) -> None:
        if (given := item.get("request_id")) is None:
            return
        is_repeat, is_other_row = self._count(_digest(given)) > 1, self._count(_digest([given, _content(item)])) == 1
        if is_repeat and is_other_row:
            raise InvalidInput("request_mismatch", "An earlier row has this request_id. Give each its own, or none.")

    def assign(self, entry: Entry) -> str | None:
        """None for a row whose id an earlier row has taken."""
        whose = _digest(entry.user) if entry.user else ""
        if entry.original is not None:
            given = id_of_copy(entry.original.memory_id, self._space, entry.original.version)
        elif entry.identity is not None:
            given = f"import:{_digest([entry.identity, entry.item['text'], self._space])}"
        elif (given := entry.item.get("request_id", "")) == "":
            content = _content(entry.item)
            return f"import:{content}:{self._count(content + whose)}"  # To say "ok" twice is to send two messages.
        return given if self._count(_digest(given) + whose) == 1 else None

    def _count(self, digest: str) -> int:
        upsert = "INSERT INTO seen VALUES (?, 1) ON CONFLICT DO UPDATE SET times = times + 1 RETURNING times"
        times: int = self._seen.execute(upsert, (digest,)).get
        return times


def _content(item: Item) -> str:
    request = parse_remember("", item, UTC)
    said = {name: value for name in _SAYS if (value := getattr(request, name))}
    said["text"] = plain_spelling(request.text)
    return _digest([said, request.at and request.at.timestamp()])


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]
