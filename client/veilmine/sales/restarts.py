"""Noticing basket numbers that start again on each day, or in each shop."""

import itertools
import re
from dataclasses import replace

import numpy as np

from veilmine.io.column import Column
from veilmine.io.names import name_key, quoted
from veilmine.io.text import Row
from veilmine.sales import headers, ids
from veilmine.sales.layout import Layout
from veilmine_common.errors import InputError
from veilmine_common.ragged import Ints, Mask, Ragged

_TIME_OF_DAY = re.compile(r"[ T](\d\d?):(\d\d).*")
# The lines of one sale are rung up within this many minutes of each other.
_CLOSE_MINUTES = 10


def days_of(scope: Column) -> Column:
    return scope.mapped(_day).mapped(name_key)


def key_of(layout: Layout, position: int, cells: Column) -> Column:
    """What a column adds to the basket's id."""
    return days_of(cells) if position in layout.day_columns else ids.merged(cells)


def with_day_columns(layout: Layout, body: list[Row]) -> Layout:
    """A time that moves on from line to line would split the baskets that it is to tell apart."""
    columns = layout.basket_columns
    # Beside a shop or a till, it is the time that tells one sale from the next.
    numbers = headers.matching([layout.titles([at]) for at in columns], headers.BASKET)
    if not numbers or len(numbers) == len(columns):
        return layout
    keys = [[row[at].strip() for at in columns] for row in body if len(row) > max(columns)]
    pairs = [
        (one, other)
        for one, other in itertools.pairwise(keys)
        if list(map(_day, one)) == list(map(_day, other))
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


def _day(text: str) -> str:
    return _TIME_OF_DAY.sub("", text)


def _is_moments_later(*texts: str) -> bool:
    times = filter(None, map(_TIME_OF_DAY.search, set(texts)))
    minutes = [60 * int(time[1]) + int(time[2]) for time in times]
    return len(minutes) == 2 and abs(minutes[0] - minutes[1]) <= _CLOSE_MINUTES


def count_split(baskets: Ints, days: Ints, is_filled: Mask) -> int:
    """The baskets that have more than one day."""
    basket_count = int(baskets.max(initial=-1)) + 1
    distinct = Ragged.from_pairs(baskets[is_filled], days[is_filled], basket_count).lengths()
    return int(np.count_nonzero(distinct > 1))


def refuse_if_many(name: str, layout: Layout, scope_column: int, split: int, baskets: int) -> None:
    # A few may straddle midnight.
    if 20 * split > baskets:
        wider, number = (layout.header[at].strip() for at in (scope_column, *layout.basket_columns))
        raise InputError(
            f"In {name} the same {number} comes with more than one {wider}. If its "
            f"numbers start again, add --basket-column {quoted(f'{wider},{number}')}; "
            f"if not, add --basket-column {quoted(number)}."
        )
