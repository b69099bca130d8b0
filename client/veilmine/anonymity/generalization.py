"""The three ways to generalise a quasi-identifier: to ranges, to a tree's nodes, and to sets.

Each is an `ColumnAxis`. Its `ranks` place the rows for the search, and its `generalize` gives each
class's cell, with a cost from 0 (exact) to 1 (says nothing).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Context, Decimal
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from veilmine.anonymity.hierarchy import Hierarchy, NodePath
from veilmine.anonymity.limits import LONGEST_SET
from veilmine.anonymity.persons import people_in
from veilmine.anonymity.values import (
    MISSING,
    RankedColumn,
    distinct_pairs,
    prefix_paths,
    quoted_in_list,
)
from veilmine.io.column import Coder, Column
from veilmine.io.dates import date_text
from veilmine.io.numbers import exact_number, number_text
from veilmine_common.ragged import Floats, Ints, Mask

ANYTHING = "*"
RARE = "(rare)"
# Numbers lie from 0 to 1, and the missing value so far off that a class with both costs 1.
_MISSING_POSITION = 3.0

# For rounding the ends of ranges. Whole numbers that span no more than this are taken for grades or
# flags, and for ages or years.
_GRADES, _AGES = 10, 150
# The widest interval, as a share of the column's range.
_WIDEST = 1 / 10
# The units that an interval spans: always the first, and the second if it is then not too wide.
_LEAST_UNITS = np.array([5, 10])
# The column's unit is the widest step that this share of its values are multiples of.
_UNIT_SHARE = 0.75
_EXACT = -1
_PRECISE = Context(prec=400)
_DAY = np.timedelta64(1, "D")
_FIRST, _LAST = np.datetime64(datetime.min), np.datetime64(datetime.max)


@dataclass(frozen=True, eq=False)
class Ranges:
    """An axis of numbers or dates, on which a class becomes a range such as `[31, 38]`."""

    ranks: Ints
    texts: list[str]
    rounding: "Rounding"
    # Where each value lies as a lower end and as an upper end.
    positions: Floats
    upper_positions: Floats

    @classmethod
    def of(cls, values: RankedColumn, people: Ints, k: int) -> Self:
        rounding, exact = Rounding.of(values, people, k), values.positions

        def placed(ends: Floats) -> Floats:
            # What rounding adds beyond the column's own range costs nothing.
            inside = _scaled(np.clip(ends, exact[:1], exact[-1:]), exact)
            return np.append(inside, _MISSING_POSITION)[: len(values.texts)]

        lower, upper = placed(rounding.lows), placed(rounding.highs)
        return cls(values.ranks, [text or MISSING for text in values.texts], rounding, lower, upper)

    def generalize(self, classes: Ints) -> tuple[Column, Floats]:
        lows, highs = _ends(self.ranks, classes)
        widths, end = self.upper_positions[highs] - self.positions[lows], self.rounding.end
        cells = [
            self.texts[low] if low == high else f"[{end(low, False)}, {end(high, True)}]"
            for low, high in zip(lows.tolist(), highs.tolist(), strict=True)
        ]
        for at in np.flatnonzero(widths > 1):
            cells[at] = ANYTHING
        return _column(cells), np.minimum(widths, 1)


@dataclass(frozen=True, eq=False)
class Tree:
    """An axis along a hierarchy, on which a class becomes the lowest node over all its values."""

    # Depth first, so that the values under a node are a run of ranks.
    ranks: Ints
    paths: list[NodePath]
    # By rank and level: the first rank under the node, and the node's cost.
    starts: Ints
    costs: Floats

    @classmethod
    def of(cls, ranks: Ints, paths: Sequence[NodePath], by_width: bool) -> Self:
        """Build it from each value's path. With `by_width`, numbers cost what their range would."""
        leaves = sorted({(*path, ANYTHING) for path in paths}, key=lambda path: path[::-1])
        rank_of = {leaf[:-1]: rank for rank, leaf in enumerate(leaves)}
        numbers = [exact_number(leaf[0]) for leaf in leaves]
        is_number = np.array([number is not None for number in numbers])
        by_width &= sum(leaf[0] != MISSING for leaf in leaves) == is_number.sum()
        positions = np.full(len(leaves), _MISSING_POSITION)
        exact = np.array([float(number) for number in numbers if number is not None])
        positions[is_number] = _scaled(exact, exact)

        starts = np.empty((len(leaves), len(leaves[0])), np.int32)
        costs, is_first = np.empty(starts.shape), np.arange(len(leaves)) == 0
        for level in reversed(range(starts.shape[1])):
            names = _column([leaf[level] for leaf in leaves]).codes
            is_first[1:] |= names[1:] != names[:-1]
            firsts = np.flatnonzero(is_first)
            sizes = np.diff(firsts, append=len(leaves))
            cost = np.where(sizes > 1, sizes / len(leaves), 0)
            if by_width:
                highs = np.maximum.reduceat(positions, firsts)
                cost = np.minimum(highs - np.minimum.reduceat(positions, firsts), 1)
            starts[:, level], costs[:, level] = np.repeat(firsts, sizes), np.repeat(cost, sizes)
        return cls(
            np.array([rank_of[path] for path in paths], np.int32)[ranks], leaves, starts, costs
        )

    def generalize(self, classes: Ints) -> tuple[Column, Floats]:
        lows, highs = _ends(self.ranks, classes)
        levels = (self.starts[highs] > lows[:, None]).sum(axis=1)
        nodes = zip(highs.tolist(), levels.tolist(), strict=True)
        cells = [self.paths[high][level] for high, level in nodes]
        return _column(cells), self.costs[highs, levels]


@dataclass(frozen=True, eq=False)
class Sets:
    """An axis of categories, on which a class becomes a set such as `{Ayr, Bath}`.

    Values of fewer than k people are never named: a set of ten surnames would hide nobody.
    """

    # 0 for all the rare values, then from the commonest down.
    ranks: Ints
    texts: list[str]
    rare_values: int

    @classmethod
    def of(cls, values: RankedColumn, people: Ints, k: int) -> Self:
        counts = people_in(values.ranks, people)
        common = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= k)]
        ranks = np.zeros(len(counts), np.int32)
        ranks[common] = np.arange(1, len(common) + 1)
        texts = [RARE, *(values.texts[rank] or MISSING for rank in common.tolist())]
        return cls(ranks[values.ranks], texts, len(counts) - len(common))

    @property
    def value_count(self) -> int:
        return len(self.texts) - 1 + self.rare_values

    def generalize(self, classes: Ints) -> tuple[Column, Floats]:
        owners, members = distinct_pairs(classes, self.ranks)
        ends = np.cumsum(np.bincount(owners)).tolist()
        ranks, cells, costs = members.tolist(), [], []
        for start, end in zip([0, *ends], ends, strict=False):
            names = sorted((self.texts[rank] for rank in ranks[start:end]), key=str.casefold)
            covered = len(names) + (self.rare_values - 1 if ranks[start] == 0 else 0)
            is_exact = covered == 1 and ranks[start] != 0
            costs.append(0 if is_exact else covered / self.value_count)
            if len(names) > 1:
                names = ["{" + ", ".join(map(quoted_in_list, names)) + "}"]
            if len(names[0]) > LONGEST_SET and not is_exact:
                costs[-1] = 1
            cells.append(ANYTHING if costs[-1] == 1 else names[0])
        return _column(cells), np.array(costs, np.float64)


ColumnAxis = Ranges | Tree | Sets


def axis_of(values: RankedColumn, hierarchy: Hierarchy | None, people: Ints, k: int) -> ColumnAxis:
    """Choose the axis for a column. Postcodes have the hierarchy of their prefixes."""
    if hierarchy:
        return Tree.of(values.ranks, hierarchy.paths(values), by_width=values.kind != "postcode")
    if values.kind == "postcode":
        paths = prefix_paths(list(filter(None, values.texts)))
        if "" in values.texts:
            paths.append((MISSING, *[ANYTHING] * (len(paths[0]) - 1 if paths else 0)))
        return Tree.of(values.ranks, paths, by_width=False)
    return Ranges.of(values, people, k) if values.is_ordered else Sets.of(values, people, k)


def value_count(axis: ColumnAxis) -> int:
    """The number of ranks on an axis."""
    return len(axis.paths if isinstance(axis, Tree) else axis.texts)


@dataclass(frozen=True, eq=False)
class Rounding:
    """What each of a column's numbers or dates becomes, as a range's lower and upper end.

    Ends are rounded outward, so that they are not one person's birth date or income.

    1. A value that k people share stays exact.
    2. Any other gives way to the finest round interval that holds k people, or to the widest that
       is no more than a tenth of the column's range.
    3. A value on the edge of its interval takes the next one too, so it is never an end itself.
    4. Ages and years single out nobody by their precision, so only unusual ones are rounded.
    """

    lows: Floats
    highs: Floats
    _texts: Sequence[str]
    _scale_of_rank: Ints
    _steps: "_NumberSteps | _DateSteps | None" = None

    @classmethod
    def of(cls, values: RankedColumn, people: Ints, k: int) -> Self:
        positions = values.positions
        chosen = np.full(len(values.texts), _EXACT, np.int32)
        is_open = people_in(values.ranks, people)[: len(positions)] < k
        if _is_coarse(values):
            is_open &= _are_unusual(values, people) & (np.ptp(positions) > _GRADES)
        # A lone value among blanks is in a class of `*`.
        if len(positions) < 2 or not is_open.any():
            return cls(positions, positions, values.texts, chosen)
        steps = (_DateSteps if values.kind == "date" else _NumberSteps)(values)
        lows, highs, usable = positions.copy(), positions.copy(), _usable_scales(steps, positions)
        for scale in usable:
            below, above = steps.ends(scale)
            # The widest scale takes all that are left.
            needed = 0 if scale == usable[-1] else k
            sharing = _people_per_interval(steps.starts(scale), values.ranks, people)
            fits = is_open & (sharing >= needed)
            lows[fits], highs[fits], chosen[np.flatnonzero(fits)] = below[fits], above[fits], scale
            is_open &= ~fits
            if not is_open.any():
                break
        return cls(lows, highs, values.texts, chosen, steps)

    def end(self, rank: int, is_high: bool) -> str:
        scale = int(self._scale_of_rank[rank])
        if scale == _EXACT or not self._steps:
            return self._texts[rank]
        return self._steps.end(rank, scale, is_high)


class _NumberSteps:
    """The scales to which numbers are rounded: 1, 2 and 5 times each power of ten.

    On one scale, `starts` gives each value's interval, `ends` where each value lies as a lower and
    an upper end, and `end` one such end as exact text.
    """

    def __init__(self, values: RankedColumn) -> None:
        self._texts, self._numbers = values.texts, values.positions
        # Past 15 digits, two numbers may have one position.
        finest = max(abs(self._numbers).max() * 1e-14, float(np.median(np.diff(self._numbers))))
        ends = finest / 10, max(finest, np.ptp(self._numbers)) * 10
        powers = range(math.floor(math.log10(ends[0])), math.ceil(math.log10(ends[1])) + 1)
        self._steps = [Decimal(digit).scaleb(power) for power in powers for digit in (1, 2, 5)]
        self.widths = np.array(self._steps, np.float64)

    def starts(self, scale: int) -> Floats:
        starts: Floats = np.floor(self._numbers / self.widths[scale] + 1e-9) * self.widths[scale]
        return starts

    def ends(self, scale: int) -> tuple[Floats, Floats]:
        width = self.widths[scale]
        lows = (np.ceil(self._numbers / width - 1e-9) - (self._numbers != 0)) * width
        return lows, self.starts(scale) + width

    def end(self, rank: int, scale: int, is_high: bool) -> str:
        step = self._steps[scale]
        steps = _PRECISE.divide(Decimal(self._texts[rank]), step)
        # Below 0 there is often nothing, so 0 stays.
        count = math.floor(steps) + 1 if is_high else math.ceil(steps) - bool(steps)
        return number_text(_PRECISE.multiply(count, step))


class _DateSteps:
    """The steps to which dates are rounded, from seconds to decades. Weeks start on Monday."""

    _SECONDS = (1, 60, 600, 3600, 6 * 3600, 86_400, 7 * 86_400)
    _MONTHS = (1, 3, 6, 12, 60, 120, 600)

    def __init__(self, values: RankedColumn) -> None:
        self._moments = np.array(values.texts[: len(values.positions)], "datetime64[us]")
        # A range of days ends on the last day, and one of times where the next would start.
        self._short = _DAY * int((self._moments == self._moments.astype("datetime64[D]")).all())
        self.widths = np.append(np.divide(self._SECONDS, 86_400), np.multiply(self._MONTHS, 30.44))

    def starts(self, scale: int) -> Floats:
        days: Floats = (self._interval(self._moments, scale)[0] - _FIRST) / _DAY
        return days

    def ends(self, scale: int) -> tuple[Floats, Floats]:
        lows, highs = ((ends - _FIRST) / _DAY for ends in self._ends(self._moments, scale))
        return lows, highs

    def end(self, rank: int, scale: int, is_high: bool) -> str:
        return date_text(self._ends(self._moments[rank], scale)[is_high].item())

    def _ends(self, moments: Any, scale: int) -> tuple[Any, Any]:
        before, after = moments - np.timedelta64(1, "us"), moments + self._short
        return self._interval(before, scale)[0], self._interval(after, scale)[1]

    def _interval(self, moments: Any, scale: int) -> tuple[Any, Any]:
        step: Any
        if scale < len(self._SECONDS):
            step = np.timedelta64(self._SECONDS[scale], "s")
            lows = moments - (moments - _FIRST) % step
        else:
            step = np.timedelta64(self._MONTHS[scale - len(self._SECONDS)], "M")
            months = moments.astype("datetime64[M]")
            lows = months - (months - np.datetime64("2000-01")) % step
        highs = np.minimum((lows + step).astype(_LAST.dtype) - self._short, _LAST)
        return np.maximum(lows.astype(_FIRST.dtype), _FIRST), highs


def _is_coarse(values: RankedColumn) -> bool:
    """Whether a column looks like ages, years or grades."""
    numbers = values.positions
    is_whole = values.kind == "number" and len(numbers) > 0 and not (numbers % 1).any()
    return is_whole and bool(np.ptp(numbers) <= _AGES)


def _are_unusual(values: RankedColumn, people: Ints) -> Mask:
    """Which values lie further from the median than the quartiles are apart.

    No evenly spread value does.
    """
    numbers = values.positions
    everybody = np.repeat(numbers, people_in(values.ranks, people)[: len(numbers)])
    low, median, high = np.quantile(everybody, [0.25, 0.5, 0.75])
    return np.asarray(abs(numbers - median) > high - low)


def _usable_scales(steps: _NumberSteps | _DateSteps, positions: Floats) -> range:
    """The scales that span several of the column's own units, and are not too wide."""
    widths, unit = steps.widths, 0.0
    for scale, width in enumerate(widths):
        is_on = np.isclose(positions, steps.starts(scale), rtol=1e-14, atol=0)
        unit = width if is_on.mean() > _UNIT_SHARE else unit
    least, better = np.searchsorted(widths[:-1], _LEAST_UNITS * unit * 0.999).tolist()
    last = max(least, int(np.searchsorted(widths, _WIDEST * np.ptp(positions), "right")) - 1)
    return range(min(better, last), last + 1)


def _people_per_interval(starts: Floats, ranks: Ints, people: Ints) -> NDArray[np.intp]:
    """For each value, the people in its interval."""
    intervals = np.cumsum(np.append(False, starts[1:] != starts[:-1]))
    of_rank = np.append(intervals, intervals[-1] + 1).astype(np.int32)
    sharing: NDArray[np.intp] = people_in(of_rank[ranks], people)[intervals]
    return sharing


def _scaled(numbers: Floats, column: Floats) -> Floats:
    return (numbers - column.min()) / (np.ptp(column) or 1) if len(numbers) else numbers


def _ends(ranks: Ints, classes: Ints) -> tuple[Ints, Ints]:
    """Each class's lowest and highest rank."""
    highs = np.zeros(classes.max() + 1, np.int32)
    np.maximum.at(highs, classes, ranks)
    lows = highs.copy()
    np.minimum.at(lows, classes, ranks)
    return lows, highs


def _column(cells: Sequence[str]) -> Column:
    coder = Coder()
    coder.add(cells)
    return coder.column()
