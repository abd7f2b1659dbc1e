"""Finds the date of a note in its name, its folders or a heading, as note-taking programs write it."""

import re
from datetime import UTC, date
from pathlib import PurePath

from memvouch.exchange.source import Source
from memvouch.exchange.times import as_iso
from memvouch.types.errors import InvalidInput
from memvouch.types.time import parse_time

_YEAR = r"(?:19|20)\d\d"
_NAME = r"[^\W\d_]{3,10}"
_DATE = re.compile(
    r"(?<![0-9A-Za-z])(?:"
    rf"(?P<year>{_YEAR})[-_. 年](?P<month>\d\d?)[-_. 月](?P<day>\d\d?)"  # 2024-03-05, 2024_03_05, 2024年3月5日
    r"(?:[T _-](?P<hour>[01]\d|2[0-3])[-.:]?(?P<minute>[0-5]\d)(?:[-.:]?[0-5]\d)?(?=Z?$))?"
    rf"|{_YEAR}[01]\d[0-3]\d(?:\d{{4}}|\d{{6}})?(?![A-Za-z])"  # 20240305, 202403051430
    rf"|\d\d?[-./]\d\d?[-./]{_YEAR}"  # 05.03.2024
    rf"|\d\d?(?:st|nd|rd|th|\.)?[ -]{_NAME}[.,]?[ -]{_YEAR}"  # 5 March 2024
    rf"|{_NAME}\.? \d\d?(?:st|nd|rd|th)?,? {_YEAR}"  # Mar 5th, 2024
    r")(?!\d)"
)
# 2024/03/05.md, 2024/03-March/05 Tuesday.md, 2024-03/05.md, 2024/March/5.md, 2024/03/05/trip/index.md
_FOLDERS = re.compile(
    rf"/({_YEAR})[-/](?:(\d\d?)(?:[-_ ]+{_NAME})?|({_NAME}))/(\d\d(?:[-_ ]+[^\W\d][^/]*)?|\d)(?:/[^/]+){{0,2}}$"
)
_PERIOD = re.compile(rf"({_YEAR})-(?:W([0-5]\d)|(\d\d))")  # A weekly or a monthly note.
_BEFORE_A_DATE = re.compile(
    r"\W*(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?\W+)?", re.IGNORECASE
)
_DATE_ALONE = re.compile(rf"(?i:{_BEFORE_A_DATE.pattern}){_DATE.pattern}\W*")
_LONGEST_DATE_LINE = 50


def date_in_path(source: Source) -> str | None:
    """Returns the date in a file's name or, failing that, in the folders nearest to it."""
    path = PurePath(source.path or source.name)
    if in_name := next(filter(None, (_read(found, source) for found in _DATE.finditer(path.stem))), None):
        return in_name
    if period := _PERIOD.fullmatch(path.stem):
        return _first_day(*period.groups())
    if folders := _FOLDERS.search(f"/{path.parent.as_posix()}/{path.stem}"):
        year, month, month_name, day = folders.groups()
        day = day[:2]
        return read_date(f"{year}-{month}-{day}" if month else f"{day} {month_name} {year}", source)
    return date_at_start(path.parent.name, source)


def date_at_start(title: str, source: Source) -> str | None:
    """Returns the date that a title starts with. One further on, as in "Due 2025-01-31", is what the text is about."""
    before = _BEFORE_A_DATE.match(title)
    found = _DATE.match(title, before.end() if before else 0)
    return _read(found, source) if found else None


def date_alone(line: str, source: Source) -> str | None:
    """Returns the date that is all that a line says, as at the top of a diary's entry."""
    is_alone = len(line) <= _LONGEST_DATE_LINE and _DATE_ALONE.fullmatch(line)
    return date_at_start(line, source) if is_alone else None


def read_date(spelled: str, source: Source) -> str | None:
    """Returns a time in ISO 8601, or None if this is not one. The report notes a date that could be two days."""
    try:
        iso = as_iso(spelled, lambda: source.options.date_order)
        parse_time(iso, "date", UTC)
    except InvalidInput as error:
        if error.code == "ambiguous_date":
            source.note(f"{spelled} was not used. {error.message}")
        return None
    return str(iso)


def _read(found: re.Match[str], source: Source) -> str | None:
    if not found["year"]:
        return read_date(found[0], source)
    clock = f" {found['hour']}:{found['minute']}" if found["hour"] else ""
    return read_date(f"{found['year']}-{found['month']}-{found['day']}{clock}", source)


def _first_day(year: str, week: str | None, month: str | None) -> str | None:
    try:
        return str(date.fromisocalendar(int(year), int(week), 1) if week else date(int(year), int(month or 0), 1))
    except ValueError:
        return None
