"""Reads the properties at the top of a note: YAML or TOML front matter, and Logseq's and Notion's lists of fields."""

import re
import tomllib
from collections.abc import Mapping
from itertools import takewhile
from typing import Any, NamedTuple

import yaml

from memvouch.exchange.readers.note_dates import read_date
from memvouch.exchange.source import Source

MOST_LINES = 200

_LONGEST = 8000  # In characters. Each passage has a copy, so longer front matter stays text.
_FIELD = re.compile(r"([^\W\d][\w .-]{0,60}?)::?(?: +(.*))?")
_LOGSEQ_FIELD = re.compile(r"[\w.-]+::(?: .*)?")
_NOTION_NAME = re.compile(r" [0-9a-f]{32}\.md$")
_NOT_LETTERS = re.compile(r"[\W_]")

# The names of fields, as lower-case letters alone. Of the dates, an earlier name is preferred to a later.
ABOUT = ("date", "day", "datetime", "journaldate")
WRITTEN = (
    "created", "createdat", "createdon", "createdtime", "createddate", "datecreated", "creationdate", "published",
    "publishedat", "publishedtime", "publishdate", "publisheddate", "datepublished", "pubdate", "pubdatetime",
)  # fmt: skip
CHANGED = (
    "updated",
    "updatedat",
    "modified",
    "datemodified",
    "lastmod",
    "lastmodified",
    "lastmodifiedat",
    "lasteditedtime",
)
_BOOKKEEPING = frozenset(
    (
        *ABOUT,
        *WRITTEN,
        *CHANGED,
        "title",
        "tags",
        "alias",
        "aliases",
        "categories",
        "layout",
        "draft",
        "cssclasses",
        "id",
    )
)


class FrontMatter(NamedTuple):
    """A note's properties, and the lines that hold them, counted from 0."""

    fields: Mapping[str, Any] = {}
    lines: range = range(0)

    @property
    def says_something(self) -> bool:
        """Whether it has more than what a program keeps on every note."""
        return any(value and _plain(name) not in _BOOKKEEPING for name, value in self.fields.items())

    def date(self, names: tuple[str, ...], source: Source) -> str | None:
        """Returns the first readable date in the fields that have these names."""
        values = {_plain(name): _text(value) for name, value in self.fields.items()}
        # Obsidian and Logseq link to the day's note. Notion marks a mention with "@".
        spelled = (values[name].strip("[]@\"' ") for name in names if name in values)
        return next(filter(None, (read_date(each, source) for each in spelled)), None)


def find_front_matter(lines: list[str], file_name: str) -> FrontMatter:
    """Returns the front matter among a note's first lines. It is empty if they are ordinary text."""
    start = next((number for number, line in enumerate(lines) if line), 0)
    opening = lines[start] if lines else ""
    if opening in ("---", "+++"):
        end = next((number for number in range(start + 1, len(lines)) if lines[number] in (opening, "...")), start)
        inside, place = lines[start + 1 : end], range(start, end + 1)
    elif _NOTION_NAME.search(file_name) and opening.startswith("# "):
        inside = list(takewhile(bool, lines[start + 2 :]))
        place = range(start + 2, start + 2 + len(inside))
    else:
        inside = list(takewhile(_LOGSEQ_FIELD.fullmatch, lines[start:]))
        place = range(start, start + len(inside))
    if not inside or sum(map(len, inside)) > _LONGEST:
        return FrontMatter()
    fields = _parsed(opening, "\n".join(inside)) or _line_by_line(inside)
    # Notion's fields look like any paragraph with a colon, unless one of them is a date.
    is_prose = opening.startswith("# ") and {*ABOUT, *WRITTEN, *CHANGED}.isdisjoint(map(_plain, fields))
    return FrontMatter(fields, place) if fields and not is_prose else FrontMatter()


def _parsed(opening: str, text: str) -> dict[str, Any]:
    try:
        if opening == "+++":
            return _flat(tomllib.loads(text))
        # An alias can make a few lines expand without bound. The base loader leaves "no" and "1.10" as they are.
        if opening == "---" and not any(isinstance(token, yaml.AliasToken) for token in yaml.scan(text)):
            fields = yaml.load(text, yaml.BaseLoader)
            return _flat(fields) if isinstance(fields, dict) else {}
    except (yaml.YAMLError, ValueError, RecursionError):
        pass
    return {}


def _flat(fields: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Returns each field as a text or a list of texts. `{"extra": {"mood": 3}}` becomes `{"extra.mood": "3"}`."""
    flat: dict[str, Any] = {}
    for name, value in fields.items():
        if isinstance(value, dict):
            flat |= _flat(value, f"{prefix}{name}.")
        else:
            flat[prefix + name] = list(map(_text, value)) if isinstance(value, list) else _text(value)
    return flat


def _text(value: object) -> str:
    if isinstance(value, list):  # To YAML, an unquoted [[link]] is a list in a list.
        return ", ".join(map(_text, value))
    return str(value).replace("\0", "").encode(errors="replace").decode()


def _line_by_line(lines: list[str]) -> dict[str, Any]:
    """Reads `name: value` lines. People also write these where YAML is expected, as in `title: Roof: the quote`."""
    fields: dict[str, Any] = {}
    for line in filter(None, lines):
        if field := _FIELD.fullmatch(line):
            name = field[1]
            fields[name] = field[2] or ""
        elif fields and line[0] in " \t-":
            fields[name] = f"{fields[name]} {line.strip()}".strip()
        else:
            return {}
    return fields


def _plain(name: str) -> str:
    return _NOT_LETTERS.sub("", name).lower()
