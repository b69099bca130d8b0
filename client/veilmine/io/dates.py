"""Dates and times of day, as spreadsheets and logs write them."""

import re
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from functools import lru_cache

DATE_ORDERS = ("dmy", "mdy")

# The shapes alone, which are enough to tell a column's kind. They may be no day of any calendar.
DATED = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}(?:\b|T).*")
CLOCK = re.compile(r"(\d\d?):(\d\d)")
TIME_AFTER_DAY = re.compile(rf"[ T]{CLOCK.pattern}.*")
# The groups are the day, hour, minute, second, fraction, AM or PM, a name for UTC, and the offset.
STAMP = re.compile(
    rf"\[?(?:(.{{6,40}}?)(?:[T :_]|, | at ))? *{CLOCK.pattern}(?::(\d\d)(?:[.,](\d{{1,12}}))?)?"
    r" *([AP]M)? *(Z|UTC|GMT)? ?([+-]\d\d?(?::?\d\d)?)?(?: UTC)?\]?",
    re.IGNORECASE,
)
COMPACT_STAMP = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)T?(\d\d)(\d\d)(\d\d)((?:[.Z+-].*)?)")

_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_DAY = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?([-/., ]{1,2})(\d\d?|[a-z]{3,9})(?:st|nd|rd|th)?"
    r"[-/., ]{1,2}(\d{4}|\d\d?)",
    re.ASCII,
)
_ISO = re.compile(r"\d{4}-\d\d-\d\d")
_DAY_AND_MONTH = re.compile(r"\s*(\d\d?)([/.-])(\d\d?)\2\d\d")
_AFTER_DAY = re.compile(r"(?:,| at)$")
_COMPACT_DAY = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)(?:T?\d{6}Z?)?")
_OFFSET = re.compile(r"([+-])(\d\d?):?(\d\d)?")
SERIAL = re.compile(r"[1-9]\d{4}(?:[.,]\d+)?")
_SERIAL_ZERO = datetime(1899, 12, 30)
_START = datetime(1, 1, 1)
_ANY_YEAR = datetime(2000, 1, 1)


def parse_date(text: str, order: str = "dmy") -> datetime | None:
    """The moment that a whole date stands for, with any time, in UTC if it has a zone.

    `order` decides only where the text does not. A year of two digits is kept under 100.
    """
    try:
        moment = _from_iso(text) or _from_words(" ".join(text.lower().split()), order)
        return moment.astimezone(UTC).replace(tzinfo=None) if moment and moment.tzinfo else moment
    except (ValueError, OverflowError):
        return None


def parse_date_or_serial(text: str, order: str) -> datetime | None:
    """`parse_date`, but also for a spreadsheet's number for a day from 1927 on."""
    if not SERIAL.fullmatch(text):
        return parse_date(text, order)
    return _SERIAL_ZERO + timedelta(seconds=round(float(text.replace(",", ".")) * 86400))


def calendar_day(text: str, order: str) -> date | None:
    """The day of a date as it is written, whatever its time and zone, since that is the shop's."""
    written = _AFTER_DAY.sub("", TIME_AFTER_DAY.sub("", text.strip()))
    if compact := _COMPACT_DAY.fullmatch(written):
        written = "-".join(compact.groups())
    if not (moment := parse_date_or_serial(written, order)):
        return None
    # As POSIX reads a year of two digits.
    century = 0 if moment.year >= 100 else 1900 if moment.year >= 69 else 2000
    return moment.date().replace(year=moment.year + century)


@lru_cache(maxsize=2**12)
def completed_day(text: str, order: str) -> date | None:
    """A day whose year or century may be missing, for callers that need only order and gaps."""
    if (moment := parse_date(text, order)) and moment.year >= 100:
        return moment.date()
    from dateutil import parser

    try:
        # dateutil would read 2024-01-02 as the first of February if told that days come first.
        dayfirst = order == "dmy" and not text[:4].isdecimal()
        found: datetime = parser.parse(text, default=_ANY_YEAR, dayfirst=dayfirst, ignoretz=True)
    except (ValueError, OverflowError):
        return None
    return found.date()


def order_of(texts: Iterable[str]) -> tuple[str, list[str]]:
    """The order that these dates show, and their days and months if they show none."""
    matches = filter(None, map(_DAY_AND_MONTH.match, texts))
    dates = {(int(found[1]), found[2], int(found[3])) for found in matches}
    if any(first > 12 or mark == "." for first, mark, _ in dates):
        return "dmy", []
    if any(second > 12 for _, _, second in dates) or all(a == b for a, _, b in dates):
        return "mdy", []
    return "mdy", [f"{first:02}/{second:02}" for first, _, second in dates]


def at_minute(day: date, hour: str, minute: str, half: str, zone: tzinfo | None) -> datetime:
    """The moment that the groups of `STAMP` give. An impossible time raises a ValueError."""
    hours = int(hour) % 12 + 12 * (half.upper() == "PM") if half else int(hour)
    return datetime(day.year, day.month, day.day, hours, int(minute), tzinfo=zone)


def fixed_zone(text: str) -> tzinfo | None:
    """The zone for an offset such as +01:00, or for a name of UTC. Otherwise None."""
    if not (match := _OFFSET.fullmatch(text)):
        return UTC if text.upper() in ("UTC", "GMT", "Z") else None
    offset = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
    return timezone(-offset if match[1] == "-" else offset)


def date_text(moment: datetime) -> str:
    return moment.isoformat(" ").removesuffix(" 00:00:00")


def as_days(moment: datetime) -> float:
    """The days since the start of the year 1."""
    return (moment - _START) / timedelta(days=1)


def _from_iso(text: str) -> datetime | None:
    try:
        return datetime.fromisoformat(text) if _ISO.match(text) else None
    except ValueError:
        return None


def _from_words(text: str, order: str) -> datetime | None:
    if ":" not in text or not (stamp := STAMP.fullmatch(text)):
        return _day(text, order)
    written, hour, minute, second, fraction, half, utc, offset = stamp.groups("")
    if not (day := _day(written, order)):
        return None
    start = at_minute(day, hour, minute, half, fixed_zone(offset or utc) if offset or utc else None)
    return start + _seconds(second, fraction) if second else start


@lru_cache(maxsize=2**12)
def _seconds(second: str, fraction: str) -> timedelta:
    if int(second) > 59:
        raise ValueError(second)
    return timedelta(seconds=int(second), microseconds=int(fraction[:6].ljust(6, "0")))


@lru_cache(maxsize=2**16)
def _day(text: str, order: str) -> datetime | None:
    if not (match := _DAY.fullmatch(text)):
        return None
    first, mark, second, last = match.groups()
    if len(first) == 4 and first.isdecimal():
        year, month, day = first, second, last
    # With dots the day comes first everywhere.
    elif first.isalpha() or (order == "mdy" and second.isdecimal() and "." not in mark):
        month, day, year = first, second, last
    else:
        day, month, year = first, second, last
    return datetime(int(year) or 4, _month(month), int(day)) if len(year) > 1 else None


def _month(text: str) -> int:
    if text.isdecimal():
        return int(text)
    return next((at for at, name in enumerate(_MONTHS, 1) if name.startswith(text)), 0)
