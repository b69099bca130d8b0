"""Rounding the ends of ranges outward, so that they are not one person's birth date or income.

A value that k people share stays exact. Any other gives way to the finest round interval that
holds k people, or to the widest that is no more than a tenth of the column's range. A value on
the edge of its interval takes the next one too, so that it is never an end itself.
Ages and years single out nobody by their precision, so only unusual ones are rounded.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Context, Decimal
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from veilmine.io.dates import date_text
from veilmine.io.numbers import number_text
from veilmine.tables.identity import people_in
from veilmine.tables.values import Values
from veilmine_common.ragged import Floats, Ints, Mask

# Ages and years are whole numbers within the wider span, and grades and flags within the other.
_GRADES, _AGES = 10, 150
_WIDEST = 1 / 10
# The units that an interval spans: always the first, and the second if it is then not too wide.
_LEAST_UNITS = np.array([5, 10])
# The column's unit is the widest step that this share of its values are multiples of.
_MOST = 0.75
_EXACT = -1
_PRECISE = Context(prec=400)
_DAY = np.timedelta64(1, "D")
_FIRST, _LAST = np.datetime64(datetime.min), np.datetime64(datetime.max)


class _NumberGrids:
    """Multiples of 1, 2 and 5 times each power of ten."""

    def __init__(self, values: Values) -> None:
        self._texts, self._numbers = values.texts, values.positions
        # Past 15 digits, two numbers may have one position.
        finest = max(abs(self._numbers).max() * 1e-14, float(np.median(np.diff(self._numbers))))
        ends = finest / 10, max(finest, np.ptp(self._numbers)) * 10
        powers = range(math.floor(math.log10(ends[0])), math.ceil(math.log10(ends[1])) + 1)
        self._steps = [Decimal(digit).scaleb(power) for power in powers for digit in (1, 2, 5)]
        self.widths = np.array(self._steps, np.float64)

    def starts(self, grid: int) -> Floats:
        starts: Floats = np.floor(self._numbers / self.widths[grid] + 1e-9) * self.widths[grid]
        return starts

    def ends(self, grid: int) -> tuple[Floats, Floats]:
        width = self.widths[grid]
        lows = (np.ceil(self._numbers / width - 1e-9) - (self._numbers != 0)) * width
        return lows, self.starts(grid) + width

    def end(self, rank: int, grid: int, is_high: bool) -> str:
        step = self._steps[grid]
        steps = _PRECISE.divide(Decimal(self._texts[rank]), step)
        # Below 0 there is often nothing, so 0 stays.
        count = math.floor(steps) + 1 if is_high else math.ceil(steps) - bool(steps)
        return number_text(_PRECISE.multiply(count, step))


class _DateGrids:
    """From seconds to decades. Weeks start on Monday."""

    _SECONDS = (1, 60, 600, 3600, 6 * 3600, 86_400, 7 * 86_400)
    _MONTHS = (1, 3, 6, 12, 60, 120, 600)

    def __init__(self, values: Values) -> None:
        self._moments = np.array(values.texts[: len(values.positions)], "datetime64[us]")
        # A range of days ends on the last day, and one of times where the next would start.
        self._short = _DAY * int((self._moments == self._moments.astype("datetime64[D]")).all())
        self.widths = np.append(np.divide(self._SECONDS, 86_400), np.multiply(self._MONTHS, 30.44))

    def starts(self, grid: int) -> Floats:
        days: Floats = (self._interval(self._moments, grid)[0] - _FIRST) / _DAY
        return days

    def ends(self, grid: int) -> tuple[Floats, Floats]:
        lows, highs = ((ends - _FIRST) / _DAY for ends in self._ends(self._moments, grid))
        return lows, highs

    def end(self, rank: int, grid: int, is_high: bool) -> str:
        return date_text(self._ends(self._moments[rank], grid)[is_high].item())

    def _ends(self, moments: Any, grid: int) -> tuple[Any, Any]:
        before, after = moments - np.timedelta64(1, "us"), moments + self._short
        return self._interval(before, grid)[0], self._interval(after, grid)[1]

    def _interval(self, moments: Any, grid: int) -> tuple[Any, Any]:
        step: Any
        if grid < len(self._SECONDS):
            step = np.timedelta64(self._SECONDS[grid], "s")
            lows = moments - (moments - _FIRST) % step
        else:
            step = np.timedelta64(self._MONTHS[grid - len(self._SECONDS)], "M")
            months = moments.astype("datetime64[M]")
            lows = months - (months - np.datetime64("2000-01")) % step
        highs = np.minimum((lows + step).astype(_LAST.dtype) - self._short, _LAST)
        return np.maximum(lows.astype(_FIRST.dtype), _FIRST), highs


@dataclass(frozen=True, eq=False)
class Rounding:
    """What each of a column's numbers or dates becomes, as a range's lower and upper end."""

    lows: Floats
    highs: Floats
    _texts: Sequence[str]
    _grid_of_rank: Ints
    _grids: _NumberGrids | _DateGrids | None = None

    @classmethod
    def of(cls, values: Values, people: Ints, k: int) -> Self:
        positions = values.positions
        chosen = np.full(len(values.texts), _EXACT, np.int32)
        is_open = people_in(values.ranks, people)[: len(positions)] < k
        if _is_coarse(values):
            is_open &= _are_unusual(values, people) & (np.ptp(positions) > _GRADES)
        # A lone value among blanks is in a class of `*`.
        if len(positions) < 2 or not is_open.any():
            return cls(positions, positions, values.texts, chosen)
        grids = (_DateGrids if values.kind == "date" else _NumberGrids)(values)
        lows, highs, usable = positions.copy(), positions.copy(), _usable(grids, positions)
        for grid in usable:
            below, above = grids.ends(grid)
            fits = is_open & (
                _sharing(grids.starts(grid), values.ranks, people) >= k * (grid != usable[-1])
            )
            lows[fits], highs[fits], chosen[np.flatnonzero(fits)] = below[fits], above[fits], grid
            is_open &= ~fits
            if not is_open.any():
                break
        return cls(lows, highs, values.texts, chosen, grids)

    def end(self, rank: int, is_high: bool) -> str:
        grid = int(self._grid_of_rank[rank])
        if grid == _EXACT or not self._grids:
            return self._texts[rank]
        return self._grids.end(rank, grid, is_high)


def _is_coarse(values: Values) -> bool:
    numbers = values.positions
    is_whole = values.kind == "number" and len(numbers) > 0 and not (numbers % 1).any()
    return is_whole and bool(np.ptp(numbers) <= _AGES)


def _are_unusual(values: Values, people: Ints) -> Mask:
    """Further from the median than the quartiles are apart, as no evenly spread value is."""
    numbers = values.positions
    everybody = np.repeat(numbers, people_in(values.ranks, people)[: len(numbers)])
    low, median, high = np.quantile(everybody, [0.25, 0.5, 0.75])
    return np.asarray(abs(numbers - median) > high - low)


def _usable(grids: _NumberGrids | _DateGrids, positions: Floats) -> range:
    widths, unit = grids.widths, 0.0
    for grid, width in enumerate(widths):
        is_on = np.isclose(positions, grids.starts(grid), rtol=1e-14, atol=0)
        unit = width if is_on.mean() > _MOST else unit
    least, better = np.searchsorted(widths[:-1], _LEAST_UNITS * unit * 0.999).tolist()
    last = max(least, int(np.searchsorted(widths, _WIDEST * np.ptp(positions), "right")) - 1)
    return range(min(better, last), last + 1)


def _sharing(starts: Floats, ranks: Ints, people: Ints) -> NDArray[np.intp]:
    """For each value, the people in its interval."""
    intervals = np.cumsum(np.append(False, starts[1:] != starts[:-1]))
    of_rank = np.append(intervals, intervals[-1] + 1).astype(np.int32)
    sharing: NDArray[np.intp] = people_in(of_rank[ranks], people)[intervals]
    return sharing
