"""Reads a chat that WhatsApp exported as text. Each message starts with a time, in the phone's locale:

    13/04/2025, 14:30 - Kofi: Android writes this
    [4/13/25, 2:30:15 PM] Lena: An iPhone writes this,
    and any other line carries on the message above.

WhatsApp's own words are in the phone's language too, so they are told by their form wherever that is possible.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import count
from pathlib import PurePath
from typing import NamedTuple

from memvouch.exchange.entry import Content, ImportItem, Passage, Row
from memvouch.exchange.readers.documents import looks_like_markdown, read_markdown, read_text
from memvouch.exchange.readers.records.messages import Part, Said, message
from memvouch.exchange.request_ids import digest, plain_spelling
from memvouch.exchange.source import LONGEST_RECORD, Source, too_long
from memvouch.exchange.times import as_iso, check_time
from memvouch.types.errors import InvalidInput

_MARK = "\u200e"  # An iPhone puts this left-to-right mark before whatever WhatsApp wrote.
_MARKS = re.compile("[\u200e\u200f\u202a-\u202e\u2066-\u2069]")

_COPY = re.compile(r" ?\(\d{1,2}\)$")  # What a browser adds to the name of a second download.

_DATE = r"\d{1,4}\u200f?[-/.]\s?\d\d?\u200f?[-/.]\s?\d{1,4}"
_STAMP = rf"{_DATE}\D{{1,12}}\d\d?(?:[:.]|\s?h\s?)\d\d(?:[:.]\d\d)?[^\d\]:]{{0,20}}?"
_ANDROID = re.compile(rf"[\u200e\u200f]*(?P<stamp>{_STAMP})\s[-–]\s(?P<rest>.*)")
_IPHONE = re.compile(rf"[\u200e\u200f]*\[(?P<stamp>{_STAMP})\]\s(?P<rest>.*)")
# A notice such as `You changed the subject to "Trip: 2025"` opens a quote that it does not close before the colon.
_SPEAKER = re.compile(r'((?:[^"„“”«»:]|["„“«][^"“”»:]{0,40}["“”»]|:(?=\S)){1,80}):(?:\s|$)')

_ATTACHMENT = re.compile(
    r"<[^<>\n]{1,60}>$|null$"  # Android without media, and a picture that could be seen only once.
    r"|\u200e?(?:[A-Z]{3}-\d{8}-WA\d+\S*|[^\n]{1,200}\.(?i:jpe?g|png|webp|mp[34]|opus|pdf|vcf|docx?|xlsx?|pptx?|zip))"
    r" \([^()\n]{1,30}\)$",  # Such as `IMG-20250413-WA0001.jpg (file attached)`. A caption may follow.
    re.MULTILINE,
)
_EDITED = re.compile(r" (?:\u200e<[^<>\n]{1,60}>|<This message was edited>)$")
_ANDROID_NOTICES = frozenset({
    "This message was deleted", "You deleted this message", "Missed voice call", "Missed video call",
    "Waiting for this message",
})  # fmt: skip


class _Message(NamedTuple):
    line: int
    stamp: str
    text: str  # With the speaker.
    is_marked: bool  # On an iPhone, that means that it ends with an attachment.


def is_whatsapp(start: str) -> bool:
    """Tells whether a text starts with a time, and most of its lines that do so name a speaker."""
    lines = start.strip().split("\n")
    header = _header_like(lines[0])
    rests = [found["rest"] for line in lines if (found := header.match(line))]
    is_chat = "WhatsApp" in lines[0] or 2 * sum(bool(_SPEAKER.match(rest)) for rest in rests) >= len(rests)
    return bool(header.match(lines[0])) and is_chat


def read_whatsapp(source: Source) -> Iterator[Row]:
    """Yields the messages as one thread, which is named after the file, and counts notices and attachments.

    A message has no id. Names change when a contact is renamed, and one text may go to several chats in one minute.
    So a message is known by its minute and text and by those of the message before it.
    """
    path = PurePath(source.path or source.name)
    thread = _COPY.sub("", path.parent.stem if path.stem == "_chat" else path.stem) if path.suffix else None
    order = cache(lambda: source.date_order(each.stamp for each in _messages(source)))
    passages = _passages_by_line(source)
    minute, above, repeats = "", "", Counter[tuple[str, ...]]()
    for each in _messages(source):
        passage = next((body for line, body in passages if line == each.line), None)
        contents: list[Content] = ["hidden"]
        try:
            if speaker := _SPEAKER.match(each.text):
                name = " ".join(_MARKS.sub("", speaker[1]).lstrip("~").split())
                at = as_iso(each.stamp, order)
                item = {"speaker": name, "thread": thread or None, "at": at, "metadata": {"source": "whatsapp"}}
                # The seconds of a message can differ between two exports.
                before, minute = minute, check_time(at, "at").isoformat(timespec="minutes")
                if minute != before:
                    repeats.clear()
                contents = list(message(_parts(each.text[speaker.end() :], each.is_marked), item, (None,)))
                if isinstance(said := contents[-1], ImportItem):
                    text = digest(plain_spelling(said.item["text"]))
                    repeats.update([(text, above), (text, name)])
                    identity = ("whatsapp", minute, above, str(repeats[text, above]))
                    mark = ("whatsapp", minute, name, str(repeats[text, name]))
                    contents[-1] = replace(
                        said, identity=identity, mark=mark, is_message=True, opens=not above, former_passage=passage
                    )
                    above = f"{minute} {text}"
        except InvalidInput as error:
            contents = [error]
        yield from (Row(f"line {each.line}", content) for content in contents)


def _header_like(line: str) -> re.Pattern[str]:
    return _IPHONE if _IPHONE.match(line) else _ANDROID


def _messages(source: Source) -> Iterator[_Message]:
    """Yields each message or notice. Only the first line's form starts one, since a message may quote another chat."""
    header = _header_like(next((line for _, line in source.lines() if line.strip()), ""))
    start, lines, size = _Message(1, "", "", is_marked=False), list[str](), 0
    for number, line in source.lines():
        if found := header.match(line):
            if size:
                yield start._replace(text=_joined(lines))
            start = _Message(number, found["stamp"], "", is_marked=header is _IPHONE and line.startswith(_MARK))
            lines, size = [line[found.start("rest") :]], len(line)
        elif size or line.strip():
            lines.append(line)
            size += len(line)
            if size > LONGEST_RECORD:
                raise too_long("message").at(f"{source.name}, line {start.line}")
    if size:
        yield start._replace(text=_joined(lines))


def _joined(lines: list[str]) -> str:
    return "\n".join(line.rstrip() for line in lines).strip()


def _passages_by_line(source: Source) -> Iterator[tuple[int, str]]:
    """Yields each line's number with the passage that it is in, as release 0.1 read such a chat as prose."""
    line, body = 1, ""
    for place, passage in read_markdown(source) if looks_like_markdown(source.start()) else read_text(source):
        if isinstance(passage, Passage) and re.search(_STAMP, passage.written):  # Any other could be in a note too.
            first = int(place.removeprefix("line "))
            yield from ((number, body) for number in range(line, first))
            line, body = first, passage.written
    yield from ((number, body) for number in count(line))


def _parts(whole: str, is_marked: bool) -> Iterator[Part]:
    text = _EDITED.sub("", whole)
    if is_marked and _MARK in whole:
        yield "attachments"
        text = whole.partition(_MARK)[0]
    elif attachment := _ATTACHMENT.match(text):
        yield "attachments"
        text = text[attachment.end() :]
    elif text.startswith(_MARK) or text in _ANDROID_NOTICES:
        yield "hidden"
        text = ""
    yield Said(text.strip())
