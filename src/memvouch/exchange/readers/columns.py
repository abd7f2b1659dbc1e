"""Matches a table's columns, or a JSON object's names, to a memory's fields. The rest becomes metadata."""

import ast
import json
import math
import re
from collections.abc import Callable, Collection, Container, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, get_args

from memvouch.exchange.entry import ImportItem, Item, LeftOut
from memvouch.exchange.options import Field
from memvouch.exchange.readers.speakers import as_message, as_sent
from memvouch.exchange.source import Source
from memvouch.exchange.times import as_iso, at_time_of_day, check_time
from memvouch.types.checks import check_mapping
from memvouch.types.errors import InvalidInput
from memvouch.types.time import parse_ttl

# Other names for a field, best first. A field that changes who may read, or what is replaced, has only its own.
_USUAL_NAMES = {
    "text": ("content", "memory", "message", "fact", "note", "notes", "body", "pagecontent", "observation"),
    "at": ("timestamp", "datetime", "createdat", "createtime", "created", "sentat", "date", "time", "when", "ts"),
    "speaker": ("sender", "author", "from", "role"),
    "thread": ("threadid", "conversationid", "conversation", "sessionid", "session", "chatid", "chat"),
    "metadata": ("meta",),
    "expires_at": ("expires", "expirationdate"),
}
# Release 0.1 kept the columns of these names as metadata. They count only where none of the names above is there.
_LATER_NAMES = {
    "at": (
        "createdtime", "createddate", "createdon", "creationtime", "creationdate", "datecreated", "senton", "sentdate",
        "datesent", "postedat", "timestampms", "timestamputc", "createdutc", "unixtime", "messagedate", "publishedat",
        "updatedat", "updatetime", "lasteditedtime", "lastmodified", "datemodified",
    ),
    "speaker": ("speakername", "sendername", "authorname"),
}  # fmt: skip
_FLAGS = dict.fromkeys(("true", "yes", "y", "1", "1.0"), True) | dict.fromkeys(("false", "no", "n", "0", "0.0"), False)
# What databases, R, pandas and spreadsheets write in a cell that has no value.
_MISSING = frozenset({"NULL", "null", "\\N", "NA", "<NA>", "NaN", "nan", "NaT", "None", "N/A", "n/a", "#N/A"})
_WHOLE = re.compile(r"(\d+)\.0")
_LONGEST_PYTHON = 100_000  # Its parser takes far more memory than the text.


def folded(name: str) -> str:
    """Returns a name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def text_columns(names: Iterable[str], chosen: Mapping[str, str]) -> list[str]:
    """Returns the names that could hold the text. `chosen` is the `columns` option."""
    wanted = [folded(chosen["text"])] if "text" in chosen else ["text", *_USUAL_NAMES["text"]]
    return [name for name in names if name and folded(name) in wanted]


def time_columns(names: Iterable[str]) -> list[str]:
    return [name for name in names if folded(name) in _names_of("at")]


def time_of(record: object) -> object:
    """Returns a record's time in ISO 8601, or None if it has none that can be read without options."""
    if isinstance(record, dict):
        for name in time_columns(record):
            with suppress(InvalidInput):
                check_time(iso := as_iso(record[name], lambda: None), name)
                return iso
    return None


def check_chosen(folded_names: Container[str], chosen: Mapping[str, str]) -> None:
    """Raises if the `columns` option names a column that the file lacks."""
    for field, name in chosen.items():
        if name and folded(name) not in folded_names:
            raise InvalidInput("missing_column", f"There is no column {name!r}. Correct --column {field}=NAME.")


class Columns:
    """Knows which column holds each field, and turns rows with those columns into items."""

    def __init__(self, names: Iterable[str], source: Source, fields: Collection[Field] = get_args(Field)) -> None:
        self._source = source
        chosen, free = source.options.columns, list(names)
        self._names: dict[str, str] = {}  # By field.
        for field in dict.fromkeys((*chosen, *fields)):
            if name := _match(field, free, chosen):
                self._names[field] = name
                free.remove(name)
        if "text" not in self._names:
            raise InvalidInput(
                "missing_text", 'There is no "text", "content" or the like. Name the one with --column text=NAME.'
            )
        is_date = folded(self._names.get("at", "")) == "date"
        self._clock = next((name for name in free if is_date and folded(name) == "time"), None)
        self._others = set(free)
        unchosen = {field: name for field, name in self._names.items() if field not in chosen}
        self._later = {field: name for field, name in unchosen.items() if folded(name) in _LATER_NAMES.get(field, ())}
        is_chat = "speaker" in fields and "speaker" not in chosen
        self._as_chat = _chat_reader(self._names) if is_chat else None
        if matched := [
            f"{field} from {name!r}" for field, name in self._names.items() if folded(name) != folded(field)
        ]:
            source.note(f"Took {', '.join(matched)}. To change that, pass --column FIELD=NAME.")
        if kept := [repr(name[:40]) for name in free[:20] if name != self._clock]:
            source.note(f"Kept as metadata: {', '.join(kept)}.")

    def without_missing(self, cells: dict[str, str]) -> dict[str, str]:
        """Empties cells such as NULL. Taken as it stands, a key of NULL would make each row replace the last."""
        missing = [name for field, name in self._names.items() if field != "text" and cells.get(name) in _MISSING]
        for name in missing:
            self._source.note(f"Took {cells[name]!r} under {name!r} for an empty cell.")
        return cells | dict.fromkeys(missing, "")

    def entry(self, record: Mapping[str, Any]) -> ImportItem | LeftOut:
        """Returns the item for a row. A table's row may lack the unnamed columns at its end, which can be thousands."""
        item = {field: record[name] for field, name in self._names.items() if _is_given(record.get(name))}
        others = {name: value for name, value in record.items() if name in self._others and _is_given(value)}
        if "text" not in item:
            raise InvalidInput("empty_text", "The text is empty. Fill it in, or remove the row.")
        if isinstance(item["text"], dict):
            raise InvalidInput("not_text", "The text is an object. Name another with --column text=NAME.")
        if self._clock in others and "at" in item and (at := at_time_of_day(item["at"], others[self._clock])):
            item["at"] = at
            del others[self._clock]
        for field in item.keys() & _CONVERSIONS.keys():
            item[field] = _CONVERSIONS[field](item[field], field)
        metadata = check_mapping(item.get("metadata"), "metadata")
        if any(metadata.get(name, value) != value for name, value in others.items()):
            raise InvalidInput("repeated_field", "A name is both beside the metadata and in it. Rename one.")
        item["metadata"] = metadata | others
        if "expires_at" in item:
            when = as_iso(item.pop("expires_at"), lambda: self._source.options.date_order)
            left = check_time(when, "expires_at") - datetime.now(UTC)
            if left.total_seconds() <= 0:
                return "expired"
            item["ttl"] = min(left, item.get("ttl", left))
        user = item.pop("user_id", None)
        if not isinstance(user, str | None):
            raise InvalidInput("not_text", "user_id must be text or a whole number. Correct it.")
        entry = self._with_later_columns(ImportItem(item, user=user), record, others)
        return self._as_chat(entry) if self._as_chat and "key" not in item else entry

    def _with_later_columns(self, entry: ImportItem, record: Mapping[str, Any], others: Item) -> ImportItem:
        """Takes a time from a second column if the first is empty, and notes how release 0.1 read the row."""
        item = entry.item
        if later := {field: name for field, name in self._later.items() if field in item}:
            former = {field: value for field, value in item.items() if field not in later}
            former["metadata"] = item["metadata"] | {name: record[name] for name in later.values()}
            entry = replace(entry, item=former).reread(**item)
        if "at" not in item and "at" not in self._source.options.columns and (time := time_of(others)):
            entry = entry.reread(at=time)
        return entry


def _chat_reader(names: Mapping[str, str]) -> Callable[[ImportItem], ImportItem | LeftOut] | None:
    """Returns the function that makes messages of rows with these columns, if they are a chat's."""
    text, speaker = folded(names["text"]), folded(names.get("speaker", ""))
    if speaker == "role" or (not speaker and text == "content"):
        return as_message
    return as_sent if text == "message" or speaker in ("sender", "sendername") else None


def _names_of(field: str) -> tuple[str, ...]:
    return folded(field), *_USUAL_NAMES.get(field, ()), *_LATER_NAMES.get(field, ())


def _is_given(value: object) -> bool:
    """Tells whether a cell has a value. NaN is how pandas writes a missing one."""
    return value not in (None, "") and not (isinstance(value, float) and math.isnan(value))


def _match(field: str, names: list[str], chosen: Mapping[str, str]) -> str | None:
    if field in chosen:
        found = [name for name in names if name == chosen[field]]
        found = found or [name for name in names if chosen[field] and folded(name) == folded(chosen[field])]
    else:
        usual = _names_of(field)
        found = next(filter(None, ([name for name in names if folded(name) == each] for each in usual)), [])
        if field == "text" and found and folded(found[0]) != "text":
            found = text_columns(names, chosen)
    if len(found) > 1:
        raise InvalidInput(
            "ambiguous_column",
            f"The {field} could be {found[0]!r} or {found[1]!r}. Name the one with --column {field}=NAME.",
        )
    return found[0] if found else None


def as_flag(value: object, field: str) -> object:
    flag = _FLAGS.get(str(value).strip().lower())
    if flag is None:
        raise InvalidInput("not_a_flag", f"{field} is neither true nor false. Write one, or pass --column {field}=")
    return flag


def as_structure(value: object, field: str) -> object:
    """Parses a list or an object that a cell holds as JSON, or as Python prints it."""
    if not (isinstance(value, str) and value.startswith(("[", "{"))):
        return value
    with suppress(ValueError, RecursionError):
        return json.loads(value)
    if len(value) <= _LONGEST_PYTHON:
        with suppress(ValueError, RecursionError, SyntaxError, TypeError, MemoryError):
            return ast.literal_eval(value)
    raise InvalidInput("invalid_json", f"{field} is not valid JSON. Fix it, or pass --column {field}=")


def _as_label(value: object, field: str) -> object:
    """Turns a whole number into text. Pandas writes 7 as 7.0 in a column that has a gap."""
    if field == "user_id" and isinstance(value, str) and (whole := _WHOLE.fullmatch(value)):
        return whole[1]
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    return str(value) if type(value) is int else value


def _as_speaker(value: object, field: str) -> object:
    """Takes the name out of an object such as `{"id": 7, "name": "Kofi"}`."""
    if not isinstance(value, dict):
        return _as_label(value, field)
    names = (value.get(name) for name in ("name", "display_name", "displayName", "username", "role"))
    if name := next(filter(None, names), None):
        return name
    raise InvalidInput("not_text", "The speaker is an object with no name. Name another with --column speaker=NAME.")


_CONVERSIONS: dict[str, Callable[[object, str], object]] = {
    **dict.fromkeys(("pinned", "dedupe"), as_flag),
    **dict.fromkeys(("metadata", "about", "derived_from", "obligations"), as_structure),
    **dict.fromkeys(("thread", "key", "user_id", "request_id"), _as_label),
    "speaker": _as_speaker,
    "ttl": lambda value, field: parse_ttl(value),
}
