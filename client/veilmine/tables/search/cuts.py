"""Greedy cuts: split a class where the loss falls most and both parts stay valid."""

from typing import NamedTuple

import numpy as np

from veilmine.tables.search.extents import add_row, clear, join, joint_cost
from veilmine.tables.search.space import (
    HIGH,
    LINE,
    LOW,
    SET,
    TREE,
    Floats,
    Numbers,
    Space,
    cell_cost,
    outer_kernel,
    sort_first,
)
from veilmine.tables.search.validity import Rules, is_valid
from veilmine_common.miners.kernel import inner_kernel, signed

# A column's values go into at most this many bins, and a cut takes a run of bins from the rest.
BINS = 64
# Slots for extents: the bins, what lies before each, what lies from each on, and three more.
_BEFORE, _FROM = BINS, 2 * BINS + 1
_RUN, _WHOLE, _REST = 3 * BINS + 2, 3 * BINS + 3, 3 * BINS + 4
_CUTS_PER_COLUMN = 3 * BINS
_TRIES = 48
# In a class this large, peeling off slivers one by one would take quadratic time.
_LARGE, _SLIVER = 8192, 128
NO_GAIN = 1e-9


class Bench(NamedTuple):
    extents: Numbers
    sizes: Numbers
    filled: Numbers
    # Each candidate's column, first bin and last bin.
    cuts: Numbers
    gains: Floats
    keys: Numbers
    best: Numbers
    pending: Numbers


def new_bench(rows: int, columns: int) -> Bench:
    cuts = _CUTS_PER_COLUMN * columns
    return Bench(
        np.zeros((_REST + 1, columns, 3), np.int64),
        np.zeros(BINS, np.int64),
        np.zeros(BINS, np.int64),
        np.zeros((cuts, 3), np.int64),
        np.zeros(cuts),
        *(np.zeros(rows + 1, np.int64) for _ in range(3)),
    )


@outer_kernel
def cut_all(
    space: Space, rules: Rules, bench: Bench, strata: Numbers, rows: Numbers, ends: Numbers,
    classes: Numbers, largest: int, mode: int,
) -> None:
    """Cut the classes, which end at `ends` in `rows`, until none gains. Numbers them afresh."""
    start, number = signed(0), 0
    for end in ends:
        bench.pending[0], depth = end, 1
        while depth:
            stop = bench.pending[depth - 1]
            middle = start
            if stop - start >= 2 * rules.k:
                clear(bench.extents, _WHOLE)
                for index in range(start, stop):
                    add_row(space, bench.extents, _WHOLE, rows[index])
                whole = joint_cost(space, bench.extents, signed(_WHOLE), signed(_WHOLE))
                gain = 0.0
                if whole > 0:
                    middle, gain = _best_cut(space, rules, bench, rows, start, stop, whole, mode)
                if middle == start or (mode & 1 and stop - start < largest):
                    least = gain + NO_GAIN if stop - start <= largest else -1.0
                    half = _halve(space, rules, bench, strata, rows, start, stop, whole, least)
                    if half > start:
                        middle = half
            if middle > start:
                bench.pending[depth] = middle
                depth += 1
                continue
            for index in range(start, stop):
                classes[rows[index]] = number
            start, number, depth = stop, number + 1, depth - 1


@inner_kernel
def _best_cut(
    space: Space, rules: Rules, bench: Bench, rows: Numbers, start: int, stop: int, whole: float, mode: int
) -> tuple[int, float]:
    count = signed(0)
    for column in range(len(space.kinds)):
        if bench.extents[_WHOLE, column, LOW] < bench.extents[_WHOLE, column, HIGH]:
            count = _list_cuts(space, bench, rows, start, stop, column, whole, rules.k, count, mode)
    for _ in range(min(count, _TRIES)):
        best = 0
        for index in range(count):
            if bench.gains[index] > bench.gains[best]:
                best = index
        column, middle = bench.cuts[best, 0], start
        level, width = _binning(space, bench, column)
        for index in range(start, stop):
            row = rows[index]
            place = _bin(space, bench, column, level, width, row)
            if bench.cuts[best, 1] <= place <= bench.cuts[best, 2]:
                rows[index], rows[middle] = rows[middle], row
                middle += 1
        if is_valid(rules, rows, start, middle) and is_valid(rules, rows, middle, stop):
            return middle, bench.gains[best]
        bench.gains[best] = -np.inf
    return start, 0.0


@inner_kernel
def _binning(space: Space, bench: Bench, column: int) -> tuple[int, int]:
    """The level of a tree whose nodes stay whole in a bin, and the ranks that the bins span."""
    low, high = bench.extents[_WHOLE, column, LOW], bench.extents[_WHOLE, column, HIGH]
    level = 0
    if high - low >= BINS:
        while space.node_starts[high, level + 1] > low:
            level += 1
    return level, max(BINS, space.node_starts[high, level] - low + 1)


@inner_kernel
def _bin(space: Space, bench: Bench, column: int, level: int, width: int, row: int) -> int:
    offset = space.node_starts[space.ranks[row, column], level] - bench.extents[_WHOLE, column, LOW]
    return signed(max(0, offset) if width == BINS else max(0, offset) * BINS // width)


@inner_kernel
def _list_cuts(
    space: Space, bench: Bench, rows: Numbers, start: int, stop: int, column: int, whole: float,
    k: int, count: int, mode: int
) -> int:
    extents, sizes, filled, size = bench.extents, bench.sizes, bench.filled, stop - start
    level, width = _binning(space, bench, column)
    for place in range(BINS):
        sizes[place] = 0
    for index in range(start, stop):
        place = _bin(space, bench, column, level, width, rows[index])
        if sizes[place] == 0:
            clear(extents, place)
        sizes[place] += 1
        add_row(space, extents, place, rows[index])
    bins = 0
    for place in range(BINS):
        filled[bins] = place
        bins += sizes[place] > 0
    clear(extents, _BEFORE)
    clear(extents, _FROM + bins)
    for index in range(bins):
        join(extents, _BEFORE + index + 1, _BEFORE + index, filled[index])
        back = bins - 1 - index
        join(extents, _FROM + back, _FROM + back + 1, filled[back])

    run, limit = signed(_RUN), count + _CUTS_PER_COLUMN
    for first in range(bins - 1):
        clear(extents, run)
        taken = 0
        for last in range(first, bins - 1):
            join(extents, run, run, filled[last])
            taken += sizes[filled[last]]
            if taken < k or size - taken < k or count == limit:
                continue
            if first > 0 and not (mode & 2 and bins <= 16) and not _is_node(space, bench, column, first, last):
                continue
            gain = size * whole - taken * joint_cost(space, extents, run, run)
            gain -= (size - taken) * joint_cost(space, extents, _BEFORE + first, _FROM + last + 1)
            smaller = min(taken, size - taken)
            if size > _LARGE and smaller * _SLIVER < size:
                gain = smaller / size - 1
            elif size > _LARGE:
                gain += NO_GAIN * smaller
            elif gain <= NO_GAIN:
                continue
            bench.cuts[count, 0], bench.gains[count] = column, gain
            bench.cuts[count, 1], bench.cuts[count, 2] = filled[first], filled[last]
            count += 1
    return count


@inner_kernel
def _is_node(space: Space, bench: Bench, column: int, first: int, last: int) -> bool:
    """Whether a run of bins is one category, or all that the class has under some node."""
    kind = space.kinds[column]
    if kind in (LINE, SET):
        return bool(kind == SET and first == last)
    low, high = bench.extents[_RUN, column, LOW], bench.extents[_RUN, column, HIGH]
    before = bench.extents[bench.filled[first - 1], column, HIGH]
    after = bench.extents[bench.filled[last + 1], column, LOW]
    level = 0
    while space.node_starts[high, level] > low:
        level += 1
    return bool(before < space.node_starts[high, level] != space.node_starts[after, level])


@inner_kernel
def _halve(
    space: Space, rules: Rules, bench: Bench, strata: Numbers, rows: Numbers, start: int, stop: int,
    whole: float, least_gain: float,
) -> int:
    """Take the lower half of each stratum, so that both parts have the class's sensitive mix."""
    keys, size, found = bench.keys, stop - start, start
    for column in range(len(space.kinds)):
        low = bench.extents[_WHOLE, column, LOW]
        if low == bench.extents[_WHOLE, column, HIGH] and (column > 0 or whole > 0):
            continue
        for index in range(size):
            row = rows[start + index]
            keys[index] = strata[row] << 48 | (space.ranks[row, column] - low) << 24 | row
        sort_first(keys, size)
        clear(bench.extents, _RUN)
        clear(bench.extents, _REST)
        middle, back, first = signed(0), size, 0
        for end in range(1, size + 1):
            if end == size or keys[end] >> 48 != keys[first] >> 48:
                for index in range(first, end):
                    row = keys[index] & 0xFFFFFF
                    if middle < end // 2:
                        bench.best[middle] = row
                        middle += 1
                        add_row(space, bench.extents, _RUN, row)
                    else:
                        back -= 1
                        bench.best[back] = row
                        add_row(space, bench.extents, _REST, row)
                first = end
        gain = size * whole - middle * joint_cost(space, bench.extents, signed(_RUN), signed(_RUN))
        gain -= (size - middle) * joint_cost(space, bench.extents, signed(_REST), signed(_REST))
        if (
            gain > least_gain
            and is_valid(rules, bench.best, signed(0), middle)
            and is_valid(rules, bench.best, middle, size)
        ):
            least_gain, found = gain, start + middle
            for index in range(size):
                rows[start + index] = bench.best[index]
    return found
