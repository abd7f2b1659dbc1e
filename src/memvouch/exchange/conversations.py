"""Keeps each conversation of a file together and in order, since a context shows messages by thread and by time."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from datetime import date, datetime, timedelta
from itertools import groupby, islice
from operator import itemgetter

from memvouch.api.store import Store
from memvouch.exchange.engine_calls import keyed_digest
from memvouch.exchange.entry import ImportItem, Row
from memvouch.exchange.request_ids import Identified, Tally, digest, plain_spelling
from memvouch.exchange.scratch import batches
from memvouch.exchange.times import CLOCK_NOISE, check_time
from memvouch.types.ids import spell

_ROWS_AHEAD = 8  # How far to look for a conversation's second message.
_MESSAGES_AHEAD = 16  # How many later messages have a say in whether a time is wrong.
_THREADS_HELD = 10_000
_ZERO_DAYS = (date(1970, 1, 1), date.min)  # How programs write a time that was never set.


def in_threads(rows: Iterator[Row]) -> Iterator[Row]:
    """Makes up a thread for messages that have none: one for each conversation, or else one for the file.

    A thread is named after its first two messages, so it stays the same when the conversation grows or moves. Where
    they change, as in a log that drops its oldest lines, `request_ids` knows the messages by their times.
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


def with_borrowed_times(rows: Iterable[Row]) -> Iterator[Row]:
    """Gives a message the time of the one before it in its thread, if it has none or one that is a moment earlier.

    Times must be in ISO 8601 by now.
    """
    latest: dict[str, object] = {}  # By thread, since a server's log mixes them.
    for place, content in rows:
        entry = content
        if isinstance(entry, ImportItem) and (entry.is_in_order or entry.is_message):
            thread, at = str(entry.item.get("thread")), entry.item.get("at")
            before = latest.pop(thread, None)
            if before and not entry.opens and _needs_time(at, before):
                entry = entry.reread(at=before)
            latest[thread] = entry.item.get("at")
            if len(latest) > _THREADS_HELD:
                del latest[next(iter(latest))]
        yield Row(place, entry)


def in_order(rows: Iterable[Identified]) -> Iterator[Identified]:
    """Makes each conversation's times agree with its order, or its order of writing with its times.

    The result depends on later messages, which a later export may add to. So it comes after the rows have their ids.
    """
    conversations = 0

    def conversation(row: Identified) -> tuple[object, ...]:
        nonlocal conversations
        entry = row.entry
        conversations += entry.opens
        is_dated = entry.item.get("at") is not None
        return is_dated and entry.is_in_order, is_dated and entry.is_message, entry.item.get("thread"), conversations

    for (is_in_order, is_message, *_), messages in groupby(rows, conversation):
        if is_in_order:
            yield from _with_rising_times(messages)
        elif is_message:
            # Messages with equal times are shown as they were written, so a log with the newest first is turned round.
            for batch in batches(messages, lambda row: len(str(row.entry.item))):
                times = list(map(_time, batch))
                is_newest_first = times[0] > times[-1] and times == sorted(times, reverse=True)
                yield from reversed(batch) if is_newest_first else batch
        else:
            yield from messages


def _with_rising_times(messages: Iterator[Identified]) -> Iterator[Identified]:
    """Gives a message that is out of step the time of a neighbour.

    Of the times 1, 5, 2, 6, 7 the 2 becomes 5, because the later ones agree with the 5. Of 1, 9, 2, 3, 4 the 9
    becomes 2, because they do not. So one wrong time does not move all the others.
    """
    timed = ((_time(message), message) for message in messages)
    ahead, before = deque(islice(timed, _MESSAGES_AHEAD)), None
    while ahead:
        time, message = chosen = ahead.popleft()
        ahead.extend(islice(timed, 1))
        following = [each for each in ahead if before is None or each[0] >= before[0]]
        earlier = [each for each in following if each[0] < time]
        if before is not None and time < before[0]:
            chosen = before
        elif 2 * len(earlier) > len(following):
            chosen = min(earlier, key=itemgetter(0))
        before = chosen
        item = message.entry.item | {"at": chosen[1].entry.item["at"]}
        yield message._replace(entry=replace(message.entry, item=item))


def _needs_time(at: object, before: object) -> bool:
    if at is None:
        return True
    time = check_time(at, "at")
    return time.date() in _ZERO_DAYS or timedelta(0) < check_time(before, "at") - time < CLOCK_NOISE


def _time(message: Identified) -> datetime:
    return check_time(message.entry.item["at"], "at")


def _opening(first: ImportItem, following: Iterable[Row]) -> str:
    second = [content for _, content in following if isinstance(content, ImportItem)][:1]
    said = [first, *(each for each in second if not each.opens)]
    return digest([plain_spelling(str(each.item["text"])) for each in said])
