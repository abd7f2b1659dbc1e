"""Dates as people and spreadsheets spell them, turned into the ISO 8601 that the store reads."""

import re
from typing import Literal

from memvouch.model.errors import InvalidInput

DateOrder = Literal["dmy", "mdy"]

_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_MONTH_NUMBERS = {
    spelling.lower(): number for number, name in enumerate(_MONTHS, 1) for spelling in (name, name[:3], name[:4])
}

_CLOCK = (
    r"(?:,?[ T](?:at )?(?P<hour>\d\d?)(?P<minutes>:\d\d(?::\d\d(?:\.\d+)?)?) ?(?P<half>[ap]m)?"
    r" ?(?P<offset>Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?)?"
)
_FORMS = [
    re.compile(date + _CLOCK, re.IGNORECASE | re.ASCII)
    for date in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        r"(?P<first>\d\d?)[-/.](?P<second>\d\d?)[-/.](?P<year>\d{4})",
        r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[ -](?P<name>[a-z]+)[.,]?[ -](?P<year>\d{4})",
        r"(?P<name>[a-z]+)\.? (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?P<year>\d{4})",
    )
]


def as_iso(time: str, order: DateOrder | None) -> str:
    """What is in no known form is returned as it is, for the store to read or refuse."""
    spelled = " ".join(time.split())
    parts = next((found.groupdict() for form in _FORMS if (found := form.fullmatch(spelled))), None)
    if parts is None:
        return time
    if "first" in parts:
        day, month = _day_and_month(int(parts["first"]), int(parts["second"]), order)
    else:
        day = int(parts["day"])
        month = _MONTH_NUMBERS.get(parts["name"].lower(), 0) if "name" in parts else int(parts["month"])
    date = f"{parts['year']}-{month:02}-{day:02}"
    if parts["hour"] is None:
        return date
    hour, offset = int(parts["hour"]), (parts["offset"] or "").upper()
    if parts["half"] and hour <= 12:
        hour = hour % 12 + (12 if parts["half"].lower() == "pm" else 0)
    return f"{date}T{hour:02}{parts['minutes']}{'Z' if offset.isalpha() else offset}"


def _day_and_month(first: int, second: int, order: DateOrder | None) -> tuple[int, int]:
    if order is None and first != second and 1 <= first <= 12 and 1 <= second <= 12:
        raise InvalidInput(
            "ambiguous_date",
            f"The date could be {_MONTHS[first - 1]} {second} or {_MONTHS[second - 1]} {first}. "
            "Pass --date-order mdy or dmy.",
        )
    return (first, second) if order == "dmy" or (order is None and first > 12) else (second, first)
