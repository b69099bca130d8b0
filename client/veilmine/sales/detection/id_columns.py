"""The columns that identify a basket, where numbers start again or a basket has several rows."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from veilmine.io.dates import TIME_AFTER_DAY
from veilmine.io.names import column_position, name_key
from veilmine.io.text import Row
from veilmine.sales import exclusions, headers
from veilmine.sales.basket_ids import day, id_key, refuse_if_many, restart_question
from veilmine.sales.detection.sample import Sample, are_dates
from veilmine.sales.layout import Layout
from veilmine.sales.options import SalesOptions

# The lines of one sale are rung up within this many minutes of each other.
_CLOSE_MINUTES = 10
_SERIAL = re.compile(r"\D*(\d{1,9})")


def with_scope(table: Sample, layout: Layout) -> Layout:
    """The layout with the date and the shop, within which basket numbers may start again."""
    header = table.header
    times = [at for at in headers.having(header, ["time"]) if are_dates(table.values(at))]
    found = (
        *(headers.having(header, headers.DATE) or times[:1]),
        *headers.having(header, ["shop"]),
    )
    scope = tuple(at for at in found if at not in (*layout.basket_columns, *layout.item_columns))
    lines = {at: table.cells(at, *layout.item_columns, *layout.basket_columns) for at in scope}
    gaps = tuple(at for at in scope if any(all(rest) and not cell for cell, *rest in lines[at]))
    return replace(layout, scope_columns=scope, scope_with_gaps=gaps)


def with_days(table: Sample, layout: Layout) -> Layout:
    """The layout with the id columns of which only the day counts.

    A time that moves on from line to line would split the baskets that it is to tell apart.
    """
    columns = layout.basket_columns
    # Beside a shop or a till, it is the time that tells one sale from the next.
    numbers = headers.matching([layout.titles([at]) for at in columns], headers.BASKET)
    if not numbers or len(numbers) == len(columns):
        return layout
    keys = table.cells(*columns)
    pairs = [
        (one, other)
        for one, other in itertools.pairwise(keys)
        if list(map(day, one)) == list(map(day, other))
    ]
    moving = [
        at
        for place, at in enumerate(columns)
        if place not in numbers
        and 20 * sum(_is_moments_later(a[place], b[place]) for a, b in pairs) > len(pairs)
    ]
    remarks = (
        f"Took only the day from {layout.titles([at])}, as the lines of a basket differ in time."
        for at in moving
    )
    return replace(layout, day_columns=tuple(moving), remarks=(*layout.remarks, *remarks))


def ask_if_repeated(table: Sample, layout: Layout) -> None:
    """Raise an UnclearError if many of the first ids come on several days or shops."""
    for at in layout.scope_columns:
        days = Counter(itertools.chain(*_ids_by_day(table, layout, at)))
        split = sum(count > 1 for count in days.values())
        refuse_if_many(table.file.name, layout, at, split, len(days))


def ask_if_counted_from_one(table: Sample, layout: Layout) -> None:
    """Raise an UnclearError if each day counts its baskets 1, 2, 3.

    A refund's number may then be its own, and not that of an earlier day's sale.
    """

    def is_count(keys: set[str]) -> bool:
        numbers = {int(match[1]) for match in map(_SERIAL.fullmatch, keys) if match}
        return numbers == set(range(1, len(keys) + 1))

    for at in layout.scope_columns:
        days = _ids_by_day(table, layout, at)
        if len(days) > 1 and all(map(is_count, days)) and set.intersection(*days):
            raise restart_question(table.file.name, layout, at)


def with_row_keys(table: Sample, layout: Layout) -> Layout:
    """The layout with the columns by which several rows are one basket."""
    items = set(layout.item_cells(range(len(table.header))))
    others = [at for at in range(len(table.header)) if at not in items]
    rows = [row for row in table.body if len(row) > max(others, default=0)]
    keys = key_columns(table.header, others, lambda at: [row[at] for row in rows], table.options)
    return replace(layout, key_columns=keys)


def key_columns(
    header: Row,
    others: Sequence[int],
    first_cells: Callable[[int], list[str]],
    options: SalesOptions,
) -> tuple[int, ...]:
    """The columns that identify a basket, if the first rows show that it may have several."""

    def titled(tiers: headers.Tiers, columns: Sequence[int | None]) -> list[int]:
        return [at for at in columns if at is not None and headers.matching([header[at]], tiers)]

    def keys(columns: list[int]) -> list[tuple[str, ...]]:
        return [tuple(map(id_key, row)) for row in zip(*map(first_cells, columns), strict=True)]

    given = [column_position(header, name) for name in options.basket_column]
    customers, dates = titled(headers.CUSTOMER, given), titled(headers.DATE, given)
    if numbers := titled(headers.BASKET, others):
        columns = [*numbers, *titled(headers.SCOPE, others)]
        found = [key for key in keys(columns) if key[0] and not exclusions.is_label(key[0])]
        # Only runs count: an id that comes again further down may have started again.
        has_runs = len({one == other for one, other in itertools.pairwise(found)}) == 2
        are_ids = 0 < len(set(found)) == sum(map(any, keys(list(others))))
        return tuple(columns) if has_runs or (options.has_several_parts and are_ids) else ()
    found = [key for key in keys(customers + dates) if all(key)]
    return (*customers, *dates) if customers and dates and len(set(found)) < len(found) else ()


def _is_moments_later(*texts: str) -> bool:
    times = filter(None, map(TIME_AFTER_DAY.search, set(texts)))
    minutes = [60 * int(time[1]) + int(time[2]) for time in times]
    return len(minutes) == 2 and abs(minutes[0] - minutes[1]) <= _CLOSE_MINUTES


def _ids_by_day(table: Sample, layout: Layout, scope_column: int) -> list[set[str]]:
    days, above = defaultdict(set), ""
    for key, cell in table.cells(*layout.basket_columns, scope_column):
        if (above := key or (above if layout.fill_down else "")) and cell:
            days[name_key(day(cell))].add(above)
    return list(days.values())
