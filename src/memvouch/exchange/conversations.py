"""Keeps each conversation of a file together and in order, since a context shows messages by thread and by time."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import islice

from memvouch.api.store import Store
from memvouch.exchange.engine_calls import keyed_digest
from memvouch.exchange.entry import ImportItem, Row
from memvouch.exchange.request_ids import Tally, digest, plain_spelling
from memvouch.exchange.times import check_time
from memvouch.types.ids import spell

_ROWS_AHEAD = 8  # How far to look for a conversation's second message.


def in_threads(rows: Iterator[Row]) -> Iterator[Row]:
    """Makes up a thread for messages that have none: one for each conversation, or else one for the file.

    A thread is named after its first two messages, so it stays the same when the conversation grows or moves.
    """
    thread, ahead = None, deque[Row]()
    with closing(Tally()) as openings:
        while row := (ahead.popleft() if ahead else next(rows, None)):
            if isinstance(entry := row.content, ImportItem):
                thread = None if entry.opens else thread
                if entry.is_message and entry.item.get("thread") is None:
                    if thread is None:
                        ahead.extend(islice(rows, _ROWS_AHEAD - len(ahead)))
                        opening = _opening(entry, ahead)
                        thread = f"{opening} {openings.add(opening)}"
                    row = Row(row.place, replace(entry.reread(thread=thread), has_made_up_thread=True))
            yield row


def with_keyed_thread(store: Store, entry: ImportItem) -> ImportItem:
    """Hides the hash in a made-up thread, with which a reader could test a guess at an erased or masked message."""
    if not entry.has_made_up_thread:
        return entry
    thread = spell(keyed_digest(store, "thread", entry.item["thread"])[:8])
    return replace(entry, item=entry.item | {"thread": f"chat:{thread}"})


def in_order(rows: Iterable[Row]) -> Iterator[Row]:
    """Gives a message the time of the one before it in its thread, if it has none or an earlier one.

    For example, ChatGPT stamps some replies a moment before their questions. Times must be in ISO 8601 by now.
    """
    thread, before = None, None
    for place, content in rows:
        entry = content
        if isinstance(entry, ImportItem) and (entry.is_in_order or entry.is_message):
            at = entry.item.get("at")
            follows = before is not None and not entry.opens and entry.item.get("thread") == thread
            if follows and (at is None or (entry.is_in_order and check_time(at, "at") < check_time(before, "at"))):
                entry = entry.reread(at=before)
            thread, before = entry.item.get("thread"), entry.item.get("at")
        yield Row(place, entry)


def _opening(first: ImportItem, following: Iterable[Row]) -> str:
    second = [content for _, content in following if isinstance(content, ImportItem)][:1]
    said = [first, *(each for each in second if not each.opens)]
    return digest([plain_spelling(str(each.item["text"])) for each in said])
