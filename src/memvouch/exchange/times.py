"""Turns dates, as people and spreadsheets spell them, into the ISO 8601 that the store reads.

It never guesses. `13/04/2025` can only be April 13, but `03/04/2025` is refused unless the order is known. General
parsers such as dateutil guess at such dates, and read `GMT+1` as an hour behind.
"""

import re
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from typing import Literal

from memvouch.exchange.time_words import MONTHS, ZONES, hour_of_day, month_named
from memvouch.types.errors import InvalidInput
from memvouch.types.time import parse_time

DateOrder = Literal["dmy", "mdy", "ymd"]
_Date = tuple[int, int, int]  # Year, month and day.
_Readings = dict[DateOrder, _Date]

CLOCK_NOISE = timedelta(seconds=2)  # Programs stamp some replies up to so long before their questions.

_LONGEST_TIME = 100
_YEARS_AHEAD = 10  # A year of two digits that is further ahead may as well be of the last century.

_WORD = r"[^\W\d_]+"
_WEEKDAY = rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? |{_WORD}\.?, )?"
_ZONE = rf"\(?(?P<zone>{'|'.join(ZONES)})?(?:(?P<sign>[+-])(?P<ahead>\d\d?)(?::?(?P<more>\d\d))?(?: \([a-z .]+)?)?\)?"
_CLOCK = (
    rf"(?:(?:[,،]?[ T]|(?<=日))(?:(?:at|um|à|às|a las|alle|om|klo|kl\.?) )?(?P<before>{_WORD})? ?"
    r"(?P<hour>\d\d?)(?:[:.時时]| ?h ?)(?P<minute>\d\d)分?(?:[:.](?P<seconds>\d\d(?:[.,]\d+)?))?(?: Uhr)?"
    rf"(?P<after>[^\d+(]*?) ?{_ZONE})?"
)
_FORMS = [
    re.compile(_WEEKDAY + date + _CLOCK, re.IGNORECASE)
    for date in (
        r"(?P<year>\d{4}) ?[-/.年년] ?(?P<month>\d\d?) ?[-/.月월] ?(?P<day>\d\d?) ?[.日일]?",
        r"(?P<first>\d\d?)(?P<joint>[-/.]) ?(?P<second>\d\d?)[-/.] ?(?P<year>\d{4}|\d\d?)\.?",
        rf"(?P<day>\d\d?)(?:st|nd|rd|th|er|\.)?[ -](?:de )?(?P<name>{_WORD})[.,]?[ -](?:de )?(?P<year>\d{{4}}|\d\d)"
        r"(?: г\.)?",
        rf"(?P<name>{_WORD})\.? (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?P<year>\d{{4}})",
    )
]
# A date such as 20250304 or 202503041430. As a Unix time, it would be in 1976 or centuries ahead.
_COMPACT = re.compile(r"((?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d)([0-2]\d(?:[0-5]\d){1,2})?", re.ASCII)
# A spreadsheet's days from 1982 to 2091, since a smaller or larger number is more likely a duration; or a Unix time.
_NUMBER = re.compile(r"[3-6]\d{4}(?:[.,]\d+)?|\d{9,19}(?:\.\d+)?", re.ASCII)
_OTHER_DIGIT = re.compile(r"[^\D0-9]")
_DIRECTION_MARK = re.compile("[\u200e\u200f]")
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d")
_MIDNIGHT = re.compile(r"[ T](?:0?0:00(?::00(?:\.0+)?)?|12:00(?::00)? ?AM)$")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)  # noqa: DTZ001 - A spreadsheet's times have no zone.


def as_iso(time: object, order: Callable[[], DateOrder | None]) -> object:
    """Returns a time in ISO 8601. One in no known form is returned as it is, for the store to read or refuse.

    `order` is called only for a date that needs it, since it may read the whole file.
    """
    spelled = " ".join(str(time).split()) if isinstance(time, str | int | float) else ""
    if compact := _COMPACT.fullmatch(spelled):
        return "T".join(filter(None, compact.groups()))
    if _NUMBER.fullmatch(spelled):
        return _from_number(float(spelled.replace(",", "."))).isoformat()
    parts = _parts(spelled)
    if parts is None:
        return time
    if "first" in parts:
        year, month, day = _reading_meant(parts, order)
    else:
        year, day = _year(parts["year"]), int(parts["day"])
        month = month_named(parts["name"]) if "name" in parts else int(parts["month"])
    if len(parts["year"]) < 4 and year > datetime.now(UTC).year + _YEARS_AHEAD:
        raise InvalidInput("ambiguous_date", f"The year could be {year - 100} or {year}. Write all four digits.")
    date = f"{year:04}-{month:02}-{day:02}"
    if parts["hour"] is None:
        return date
    hour: int | None = int(parts["hour"])
    if part_of_day := f"{parts['before'] or ''}{parts['after']}".strip():
        hour = hour_of_day(int(parts["hour"]), part_of_day)
    if hour is None:
        return time
    seconds = f":{parts['seconds']}" if parts["seconds"] else ""
    return f"{date}T{hour:02}:{parts['minute']}{seconds}{_offset(parts)}"


def check_time(iso: object, field: str) -> datetime:
    """Parses a time as the store does, but with an error that suggests the importer's options."""
    try:
        return parse_time(iso, field, UTC)
    except InvalidInput as error:
        ways_out = f"Write it like 2025-03-04 14:30, or pass --column {field}= to keep it as metadata."
        raise InvalidInput(error.code, f"{field} is not a readable time. {ways_out}") from None


def at_time_of_day(date: object, clock: object) -> str | None:
    """Joins a date and a time of day. Returns None if `clock` is no time, or the date has a time of its own."""
    day = " ".join(str(date).split())
    if compact := _COMPACT.fullmatch(day):
        if compact[2]:
            return None
        day = f"{day[:4]}-{day[4:6]}-{day[6:]}"
    elif _NUMBER.fullmatch(day):
        day = _from_number(float(day.replace(",", "."))).replace(tzinfo=None).isoformat()
    day = _MIDNIGHT.sub("", day)  # How a program with no type for dates writes one.
    return f"{day} {clock}" if _TIME_OF_DAY.match(str(clock)) and not _TIME_OF_DAY.search(day) else None


def order_shown_by(times: Iterable[object]) -> DateOrder | None:
    """Returns the order of day, month and year in these dates, if only one is likely for them all."""
    dates = (parts for time in times if isinstance(time, str) and (parts := _parts(time)) and "first" in parts)
    likely = _likely_orders(dates)
    return likely[0] if len(likely) == 1 else None


def _parts(time: str) -> dict[str, str] | None:
    if not time.isascii():
        time = _OTHER_DIGIT.sub(lambda digit: str(int(digit[0])), _DIRECTION_MARK.sub("", time))
    spelled = " ".join(time.partition("→")[0].split())  # Notion writes a range with an arrow.
    forms = _FORMS if len(spelled) <= _LONGEST_TIME else ()
    return next((found.groupdict() for form in forms if (found := form.fullmatch(spelled))), None)


def _offset(parts: dict[str, str]) -> str:
    if parts["sign"]:
        return f"{parts['sign']}{parts['ahead']:0>2}:{parts['more'] or '00'}"
    offset = ZONES.get(parts["zone"].upper()) if parts["zone"] else ""
    if offset is None:
        ways_out = "Write its offset, such as +01:00, or pass --column at= to keep the time as metadata."
        raise InvalidInput("ambiguous_date", f"{parts['zone']} is the name of several time zones. {ways_out}")
    return offset


def _from_number(number: float) -> datetime:
    """Reads a spreadsheet's count of days, or Unix time in seconds to nanoseconds. The size tells which."""
    if number < 100_000:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
    while number >= 1e11:
        number /= 1000
    return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=number)


def _year(digits: str) -> int:
    year = int(digits)
    return year if len(digits) > 2 else year + (2000 if year < 69 else 1900)  # As POSIX has it.


def _readings(parts: dict[str, str]) -> _Readings:
    first, second, last = parts["first"], int(parts["second"]), parts["year"]
    readings: _Readings = {}
    if len(last) > 1:
        readings = {"mdy": (_year(last), int(first), second), "dmy": (_year(last), second, int(first))}
    if len(first) == 2 and len(last) <= 2:
        readings["ymd"] = (_year(first), second, int(last))
    return {order: date for order, date in readings.items() if 1 <= date[1] <= 12 and 1 <= date[2] <= 31}


def _likely_orders(dates: Iterable[dict[str, str]]) -> list[DateOrder]:
    """Returns the orders in which all the dates can be read.

    A short year may well come first between dashes, as in ISO 8601, but seldom does between slashes or dots. There it
    is likely only if that puts no date in a year to come, and does not make the dates go further back. So `13/04/25`
    is in 2025 and not in 2013, while `25/03/04` could be in 2004 or in 2025.
    """
    years: dict[DateOrder, set[int]] | None = None
    has_dashes = False
    for parts in dates:
        if readings := _readings(parts):
            years = {order: set() for order in readings} if years is None else years
            years = {order: seen | {readings[order][0]} for order, seen in years.items() if order in readings}
            has_dashes = has_dashes or parts["joint"] == "-"
    years = years or {}
    if "ymd" in years and not has_dashes:
        is_older = any(min(years["ymd"]) < min(seen) for seen in years.values())
        if is_older or max(years["ymd"]) > datetime.now(UTC).year:
            del years["ymd"]
    return list(years)


def _reading_meant(parts: dict[str, str], order: Callable[[], DateOrder | None]) -> _Date:
    readings = _readings(parts)
    if (len(set(readings.values())) > 1 or "ymd" in readings) and (known := order()) and known in readings:
        return readings[known]
    likely = _likely_orders([parts])
    dates = dict.fromkeys(readings[each] for each in likely)
    if len(dates) > 1:
        spelled = (f"{MONTHS[month - 1]} {day}" + f", {year}" * ("ymd" in likely) for year, month, day in dates)
        raise InvalidInput(
            "ambiguous_date", f"The date could be {' or '.join(spelled)}. Pass --date-order {' or '.join(likely)}."
        )
    return next(iter(dates), (0, 0, 0))  # The store refuses this date.
