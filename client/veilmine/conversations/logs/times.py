"""Reading times as they are written, into nanoseconds since 1970 in UTC."""

import re
from collections.abc import Sequence
from datetime import UTC, date, timedelta, tzinfo
from decimal import Decimal
from functools import lru_cache
from pathlib import Path
from zoneinfo import ZoneInfo

from veilmine.io import dates
from veilmine_common.errors import InputError

Duration = str | float | timedelta

SECOND = 10**9
UNKNOWN = -(2**62)
# A sum or a difference of two times still fits in 64 bits.
LATEST = 2**62

_NUMBER = re.compile(r"\d{1,20}(?:[.,]\d{1,12})?(?:e\+?\d\d?)?", re.IGNORECASE)
_UNITS = {"ms": 0.001, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


class TimeReader:
    """A time reader reads all the times of one job, and notices those that cannot be compared."""

    def __init__(self, zone: tzinfo | None) -> None:
        self._zone = zone
        # The first file with a time that has a zone, under True, and with one that has none.
        self._first_file: dict[bool, Path] = {}
        self._minutes: dict[str, int] = {}
        # Dates such as 01/02, each with a file that has it. "" stands for all the clear ones.
        self._unclear: dict[str, Path] = {}

    def read(self, texts: Sequence[str], path: Path) -> list[int]:
        """Read each text, with UNKNOWN for whatever is no time."""
        _refuse_serial_days(texts, path)
        _refuse_rounded(texts, path)
        order, unclear = dates.order_of(texts)
        self._unclear.update(dict.fromkeys(unclear or [""] * any(texts), path))
        return [self._read(text.strip(), order, path) for text in texts]

    def read_minutes(self, texts: Sequence[str], path: Path) -> list[int]:
        """Read whole minutes, each only once, as the logs of all services have them in common."""
        new = [text for text in texts if text not in self._minutes]
        self._minutes.update(zip(new, self.read(new, path), strict=True))
        return list(map(self._minutes.__getitem__, texts))

    def saw_zoned_time(self, path: Path) -> None:
        self._first_file.setdefault(True, path)

    def check(self) -> None:
        """Refuse dates of unclear order, and times with and without a zone side by side."""
        # If all the logs have one date, either reading gives the same order and the same gaps.
        if len(self._unclear) > 1:
            day, path = max(self._unclear.items())
            raise InputError(
                f"The dates in {path} may have the day or the month first, as in {day}. "
                "Export them as year-month-day."
            )
        if len(self._first_file) == 2 and not self._zone:
            raise InputError(
                f"Some times in {self._first_file[False]} have no time zone, while others in "
                f"{self._first_file[True]} do. Name the missing one, as in `timezone='UTC'`."
            )

    def _read(self, text: str, order: str, path: Path) -> int:
        if compact := dates.COMPACT_STAMP.fullmatch(text):
            text = compact.expand(r"\1-\2-\3 \4:\5:\6\7")
        elif _NUMBER.fullmatch(text):
            self._first_file.setdefault(True, path)
            return _from_epoch(int(text) if text.isdecimal() else Decimal(text.replace(",", ".")))
        if not (match := dates.STAMP.fullmatch(text)):
            return UNKNOWN
        day, hour, minute, second, fraction, half, utc, offset = match.groups("")
        zone = offset or ("+00" if utc else "")
        start = _minute(day, hour, minute, half, zone, order, self._zone)
        if start == UNKNOWN or second > "60":
            return UNKNOWN
        self._first_file.setdefault(bool(zone), path)
        return start + int(second or 0) * SECOND + int(fraction[:9].ljust(9, "0"))


def parse_duration(value: Duration) -> int:
    """Read a length of time into nanoseconds. A bare number is in seconds."""
    text = str(value.total_seconds() if isinstance(value, timedelta) else value)
    match = re.fullmatch(r"(\d{1,9}(?:\.\d{1,9})?) ?([a-z]*)", text.strip().lower())
    if not match or (match[2] or "s") not in _UNITS or not float(match[1]):
        raise InputError(f"`window=` {value} is not a length of time. Write it like 30s, 5m or 1h.")
    return min(round(float(match[1]) * _UNITS[match[2] or "s"] * SECOND), LATEST)


def format_duration(nanoseconds: int) -> str:
    seconds = nanoseconds / SECOND
    return f"{seconds / 60:g} min" if seconds % 60 == 0 else f"{seconds:g} s"


def parse_zone(name: str) -> tzinfo:
    try:
        return dates.fixed_zone(name) or ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise InputError(
            f"`timezone=` {name} is not a time zone. Write it like UTC, +02:00 or Europe/Paris."
        ) from None


def is_stamp(text: str) -> bool:
    """Say whether the text is a time of day, with or without its date."""
    return bool(dates.STAMP.fullmatch(text))


def _from_epoch(number: int | Decimal) -> int:
    """Read seconds, milliseconds, microseconds or nanoseconds: the first that is before 2116."""
    for unit in (SECOND, 10**6, 10**3, 1):
        if number * unit < LATEST:
            return int(number * unit)
    return UNKNOWN


@lru_cache(maxsize=2**16)
def _minute(
    day: str, hour: str, minute: str, half: str, zone: str, order: str, usual: tzinfo | None
) -> int:
    if not (found := dates.completed_day(day, order) if day else date(1970, 1, 2)):
        return UNKNOWN
    try:
        start = dates.at_minute(found, hour, minute, half, dates.fixed_zone(zone) or usual or UTC)
    except ValueError:
        return UNKNOWN
    nanoseconds = int(start.timestamp()) * SECOND
    return nanoseconds if 0 <= nanoseconds < LATEST else UNKNOWN


def _refuse_serial_days(texts: Sequence[str], path: Path) -> None:
    """Refuse a spreadsheet's count of days from 1900, which would pass for seconds."""
    filled = (text for text in texts if text)
    if all(re.fullmatch(r"[34]\d{4}(?:[.,]\d+)?", text) for text in filled) and any(
        len(text) > 10 for text in texts
    ):
        raise InputError(
            f"The times in {path} look like a spreadsheet's day numbers. "
            "Format them as dates, and export it again."
        )


def _refuse_rounded(texts: Sequence[str], path: Path) -> None:
    """Refuse numbers with under ten digits left, since the first ten are the seconds."""
    found = (re.fullmatch(r"\d[.,]?(\d*)e\+(?:09|1\d)", t.lower()) for t in texts if "+" in t)
    if max((len(match[1]) for match in found if match), default=9) < 9:
        raise InputError(
            f"The times in {path} are numbers like 1.77E+09, which have lost their seconds. "
            "Export it again, with that column as text."
        )
