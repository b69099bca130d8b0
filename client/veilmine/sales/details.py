"""What is known of each basket besides its items, and the slices that follow: where and when."""

import calendar
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, NamedTuple, Self, TypedDict

import numpy as np
from numpy.typing import NDArray

from veilmine.io.dates import calendar_day, order_of
from veilmine.io.formulas import unguard_formula
from veilmine.io.names import columns_named, did_you_mean, name_key, preview, quoted, tidy
from veilmine.io.values import plain_text
from veilmine.phrasing import counted, listed
from veilmine_common.errors import InputError
from veilmine_common.ragged import Ints, Mask, Ragged, tally

# {"Country": ["France", "Spain"]}, or "Country=France", or several of those texts.
Where = Mapping[str, Any] | str | Iterable[str | tuple[str, Any]]
Day = str | date
Days = NDArray[np.datetime64]

PERIODS = ("weekday", "month", "quarter", "year")
# The calendar module's names follow the locale.
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTH_OR_YEAR = re.compile(r"([12]\d{3})(?:-(0?[1-9]|1[0-2]))?")
# pandas writes 7 as 7.0 in a column that has gaps.
_WHOLE_FLOAT = re.compile(r"^(\d+)\.0$")
_HOW_TO_KEEP = "Give the file or frame itself, or read it with details=True."


@dataclass(frozen=True)
class DetailsWanted:
    """Which details to read. Dates and product codes are taken only where the sales have them."""

    # A column or one of PERIODS, which the sales must have.
    by: str | None = None
    every_column: bool = False
    days: bool = False
    codes: bool = False


@dataclass(frozen=True)
class Conditions:
    """What a basket must meet to be selected. The values of one column are alternatives."""

    where: tuple[tuple[str, str], ...] = ()
    since: date | None = None
    until: date | None = None

    @classmethod
    def parse(cls, where: Where | None, since: Day | None, until: Day | None) -> Self:
        first, last = _parse_day(since, "`since=`", False), _parse_day(until, "`until=`", True)
        if first and last and first > last:
            raise InputError(f"`since=` {first} is after `until=` {last}. Swap them.")
        return cls(_parse_where(where or ()), first, last)

    def __bool__(self) -> bool:
        return bool(self.where or self.since or self.until)

    def __str__(self) -> str:
        """The conditions in words, which complete "the baskets where ..."."""
        parts = [
            f"{column} is {' or '.join(map(quoted, values))}"
            for column, values in self.values_by_column().items()
        ]
        if self.since and self.until:
            parts.append(f"the date is from {self.since} to {self.until}")
        elif self.since or self.until:
            parts.append(
                f"the date is {self.since or self.until} or {'later' if self.since else 'earlier'}"
            )
        return " and ".join(parts)

    def values_by_column(self) -> dict[str, list[str]]:
        titles: list[str] = []
        values = defaultdict(list)
        for column, value in self.where:
            titles.append(column)
            values[titles[min(columns_named(titles, column))]].append(value)
        return values


class BasketValues(NamedTuple):
    """One column's values, and those that each basket has on any of its lines."""

    names: tuple[str, ...]
    of_basket: Ragged

    def counts(self) -> dict[str, int]:
        """The number of baskets with each value that some have, the commonest first."""
        counts = tally(self.of_basket.values, len(self.names))
        order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        return {self.names[at]: int(counts[at]) for at in order}

    def varies_within_baskets(self) -> bool:
        """Whether it describes lines, as a category does. A few orders do change their till."""
        return 20 * int(np.count_nonzero(self.of_basket.lengths() > 1)) > len(self.of_basket)

    def having(self, title: str, wanted: list[str]) -> Mask:
        """The baskets with any of these values. A blank stands for those with none."""
        counts, found = self.counts(), np.zeros(len(self.of_basket), dtype=np.bool_)
        number_of_key = {name_key(name): at for at, name in enumerate(self.names) if name in counts}
        owners = self.of_basket.row_of_each_value()
        for value in wanted:
            if not (key := name_key(plain_value(value))):
                found |= self.of_basket.lengths() == 0
            elif key in number_of_key:
                found[owners[self.of_basket.values == number_of_key[key]]] = True
            else:
                others = f" It has: {preview(list(counts))}." if counts else " It is empty."
                if name_key(value.partition(",")[0]) in number_of_key:
                    hint = " For several values, give `where=` each by itself."
                else:
                    hint = did_you_mean(value, list(counts)) or others
                raise InputError(f"No basket has {quoted(value)} in {title}.{hint}")
        return found


class Slices(NamedTuple):
    """The baskets by the values of a column, or by period."""

    # The column's title, or one of PERIODS.
    by: str
    is_period: bool
    names: tuple[str, ...]
    baskets: Ragged


class SliceChoices(TypedDict):
    """What some baskets can be selected and compared by, as plain data."""

    # As 2024-01-31, or None without dates.
    first_day: str | None
    last_day: str | None
    # Those of PERIODS of which the sales span more than one.
    periods: list[str]
    # For each column, its values with their numbers of baskets, the commonest first.
    columns: dict[str, dict[str, int]]


@dataclass(frozen=True, eq=False)
class Details:
    """Each basket's values in other columns, and its day."""

    columns: Mapping[str, BasketValues]
    # That of its earliest line, or NaT.
    days: Days | None = None

    def at(self, rows: Ints) -> "Details":
        columns = {
            title: each._replace(of_basket=each.of_basket.reordered(rows))
            for title, each in self.columns.items()
        }
        return Details(columns, None if self.days is None else self.days[rows])

    def matching(self, conditions: Conditions) -> tuple[Mask, str]:
        """The baskets that meet the conditions, and a note. It is an error if none does."""
        masks = [
            self.columns[title := self._title(column)].having(title, values)
            for column, values in conditions.values_by_column().items()
        ]
        span = undated = ""
        if conditions.since or conditions.until:
            days = self._days()
            masks.append(days >= np.datetime64(conditions.since or date.min))
            masks.append(days <= np.datetime64(conditions.until or date.max))
            span = " The sales run from {} to {}.".format(*self._span())
            if count := int(np.isnat(days).sum()):
                undated = f" Left out {counted(count, 'basket')} with no date."
        kept = np.logical_and.reduce(masks)
        if not kept.any():
            raise InputError(f"There is no basket where {conditions}.{span} Select more widely.")
        return kept, f"Selected {kept.sum():,} of the baskets, where {conditions}.{undated}"

    def slices(self, by: str) -> Slices:
        """The baskets by a column, the largest slice first; or by period, in order of time."""
        if means_period(by, list(self.columns), self.days is not None):
            return _by_period(self._days(), by.lower())
        with offering_periods(self.days is not None):
            values = self.columns[title := self._title(by)]
        if values.varies_within_baskets():
            raise InputError(
                f"{title} differs between the lines of a basket, so it cannot part the baskets. "
                "Give `by=` a column such as the shop or the country."
            )
        holders = values.of_basket.transposed(len(values.names))
        order = np.argsort(-holders.lengths(), kind="stable")[: np.count_nonzero(holders.lengths())]
        return Slices(
            title, False, tuple(values.names[at] for at in order), holders.reordered(order)
        )

    def choices(self, most_values: int) -> SliceChoices:
        first, last = self._span()
        counts = {
            title: values.counts()
            for title, values in self.columns.items()
            if not values.varies_within_baskets()
        }
        return SliceChoices(
            first_day=first,
            last_day=last,
            periods=[
                each for each in PERIODS if first and len(_by_period(self._days(), each).names) > 1
            ],
            columns={title: each for title, each in counts.items() if 1 < len(each) <= most_values},
        )

    def _title(self, column: str) -> str:
        titles = list(self.columns)
        if not (found := columns_named(titles, column)):
            hint = did_you_mean(column, titles) or f" Choose from: {preview(titles)}."
            advice = hint if titles else f" {_HOW_TO_KEEP}"
            raise InputError(f"These baskets have no column {quoted(column)}.{advice}")
        return titles[found[0]]

    def _days(self) -> Days:
        if self.days is None:
            raise InputError(f"These baskets have no dates. {_HOW_TO_KEEP}")
        return self.days

    def _span(self) -> tuple[str, str] | tuple[None, None]:
        if self.days is None or np.isnat(self.days).all():
            return None, None
        return str(np.nanmin(self.days)), str(np.nanmax(self.days))


def means_period(by: str, titles: list[str], has_dates: bool) -> bool:
    """Whether `by` is a period. "Month" is the column of that title, if there is one."""
    if by.lower() not in PERIODS:
        return False
    return not columns_named(titles, by) or (by in PERIODS and has_dates)


@contextmanager
def offering_periods(has_dates: bool) -> Iterator[None]:
    """Add the periods to a refusal of the column to compare by, if the sales have dates."""
    try:
        yield
    except InputError as error:
        if not has_dates:
            raise
        raise InputError(f"{error} `by=` also takes {listed(list(PERIODS))}.") from None


def plain_value(cell: str) -> str:
    """A cell as a slice is named."""
    return _WHOLE_FLOAT.sub(r"\1", unguard_formula(tidy(cell)))


def _by_period(days: Days, period: str) -> Slices:
    dated = np.flatnonzero(~np.isnat(days))
    distinct, places = np.unique(days[dated], return_inverse=True)
    labels = [_period_of(day, period) for day in distinct.tolist()]
    names = sorted(set(labels), key=_WEEKDAYS.index if period == "weekday" else None)
    number_of_name = {name: number for number, name in enumerate(names)}
    numbers = np.array([number_of_name[label] for label in labels], dtype=np.int32)
    return Slices(period, True, tuple(names), Ragged.from_pairs(numbers[places], dated, len(names)))


def _period_of(day: date, period: str) -> str:
    return {
        "weekday": _WEEKDAYS[day.weekday()],
        "month": f"{day.year}-{day.month:02}",
        "quarter": f"{day.year}-Q{(day.month + 2) // 3}",
        "year": str(day.year),
    }[period]


def _parse_where(where: Where) -> tuple[tuple[str, str], ...]:
    entries: Any = where.items() if isinstance(where, Mapping) else where
    pairs: list[tuple[str, str]] = []
    for entry in entries if _is_several(entries) else [entries]:
        parts = entry.split("=", 1) if isinstance(entry, str) else entry
        if not isinstance(parts, list | tuple) or len(parts) != 2 or not str(parts[0]).strip():
            raise InputError(f"`where=` {entry!r} is not usable. Write it like Country=France.")
        if not (values := list(parts[1]) if _is_several(parts[1]) else [parts[1]]):
            raise InputError(f"`where=` has no value for {parts[0]}. Give at least one.")
        pairs += [(str(parts[0]).strip(), plain_text(value).strip()) for value in values]
    return tuple(pairs)


def _is_several(given: object) -> bool:
    return isinstance(given, Iterable) and not isinstance(given, str)


def _parse_day(given: Day | None, what: str, is_end: bool) -> date | None:
    """The day that was meant. A month or a year stands for its first day, or for its last."""
    if given is None or (isinstance(given, date) and not isinstance(given, datetime)):
        return given
    text = str(given).strip()
    if match := _MONTH_OR_YEAR.fullmatch(text):
        year, month = int(match[1]), int(match[2] or (12 if is_end else 1))
        return date(year, month, calendar.monthrange(year, month)[1] if is_end else 1)
    if isinstance(given, str) and ":" in text:
        raise InputError(f"{what} takes a whole day, and {text} has a time. Leave that out.")
    order, unclear = order_of([text])
    if unclear or not (day := calendar_day(text, order)):
        fault = "could have its day or its month first" if unclear else "is not a date"
        raise InputError(f"{what} {text} {fault}. Write it like 2024-01-31.")
    return day
