"""Dates, with or without a time, in the forms that spreadsheets save."""

import re
from datetime import UTC, datetime, timedelta

DATE_ORDERS = ("dmy", "mdy")

_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?([-/., ]{1,2})(\d\d?|[a-z]{3,9})(?:st|nd|rd|th)?"
    r"[-/., ]{1,2}(\d{4}|\d\d?)"
    r"(?:,? (\d\d?):(\d\d)(?::(\d\d))? ?([ap]m)?)?",
    re.ASCII,
)
_ISO = re.compile(r"\d{4}-\d\d-\d\d")
_START = datetime(1, 1, 1)


def parse_date(text: str, order: str = "dmy") -> datetime | None:
    """`order` decides only where the text does not. A year of two digits is kept under 100."""
    try:
        if _ISO.match(text) and (moment := _from_iso(text)):
            return moment
        match = _DATE.fullmatch(" ".join(text.lower().split()))
        return _from_parts(match, order) if match else None
    except (ValueError, OverflowError):
        return None


def date_text(moment: datetime) -> str:
    return moment.isoformat(" ").removesuffix(" 00:00:00")


def as_days(moment: datetime) -> float:
    return (moment - _START) / timedelta(days=1)


def _from_iso(text: str) -> datetime | None:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


def _from_parts(match: re.Match[str], order: str) -> datetime:
    first, mark, second, last, hour, minute, seconds, half = match.groups()
    if len(first) == 4 and first.isdecimal():
        year, month, day = first, second, last
    # With dots the day comes first everywhere.
    elif first.isalpha() or (order == "mdy" and second.isdecimal() and "." not in mark):
        month, day, year = first, second, last
    else:
        day, month, year = first, second, last
    if len(year) < 2:
        raise ValueError(year)
    hours = int(hour) % 12 + 12 * (half == "pm") if half else int(hour or 0)
    return datetime(
        int(year) or 4, _month(month), int(day), hours, int(minute or 0), int(seconds or 0)
    )


def _month(text: str) -> int:
    return next((at for at, name in enumerate(_MONTHS, 1) if name.startswith(text)), 0) or int(text)
