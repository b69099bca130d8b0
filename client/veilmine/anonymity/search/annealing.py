"""Annealing: move a row or swap two, now and then at a small loss."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from veilmine.anonymity.generalization import Axis, Ranges, Tree, value_count
from veilmine.anonymity.search.space import (
    BITS,
    HIGH,
    LOW,
    NEXT_HIGH,
    NEXT_LOW,
    NO_GAIN,
    NO_RANK,
    REPEATED_BITS,
    Numbers,
    Space,
    called,
    cell_cost,
    entry,
    inlined,
)
from veilmine.anonymity.search.validity import Rules, is_valid, is_within, stays_valid
from veilmine_common.miners.kernel import signed, unsigned
from veilmine_common.ragged import Floats

# MERGED: Random orders of the rows in which like rows stand close together.


def nearby_order(axes: Sequence[Axis], chance: np.random.Generator) -> Numbers:
    """Sorted by the columns in a random order: first by coarse groups, then by exact values."""
    rows = len(axes[0].ranks)
    row_bits = rows.bit_length()
    room = 63 - row_bits
    key_parts = [np.zeros(value_count(axis), np.int64) for axis in axes]
    columns = chance.permutation(len(axes))
    for is_exact in (False, True):
        for column in columns:
            axis = axes[column]
            codes = np.arange(value_count(axis)) if is_exact else _coarse_groups(axis, chance)
            bits = int(codes.max()).bit_length()
            used = min(bits, room)
            room -= used
            key_parts[column] |= codes >> (bits - used) << (room + row_bits)
    keys = np.arange(rows)
    for axis, part in zip(axes, key_parts, strict=True):
        keys |= part[axis.ranks]
    keys.sort()
    keys &= 2**row_bits - 1
    return keys


def _coarse_groups(axis: Axis, chance: np.random.Generator) -> Numbers:
    if isinstance(axis, Ranges):
        return (axis.positions * 2 ** chance.uniform(1, 5) + chance.random()).astype(np.int64)
    groups = np.arange(value_count(axis))
    if isinstance(axis, Tree):
        level = chance.integers(max(1, axis.starts.shape[1] - 2))
        groups = np.cumsum(axis.starts[:, level] == groups) - 1
    return chance.permutation(int(groups[-1]) + 1)[groups]


_MOST_DRAWS = 2**14
_TRIES = 4
# A move costs its two classes' rows. This keeps a sweep linear however large they are.
_WORK_PER_ROW = 30
_MOST_TALLIED_VALUES = 64
_NONE = -1


class Classes(NamedTuple):
    of_row: Numbers
    # Each class's rows are a linked list.
    heads: Numbers
    next_rows: Numbers
    sizes: Numbers
    costs: Floats
    extents: Numbers
    # Each class's count of each sensitive value, if those are few.
    tallies: Numbers
    listed: Numbers


def draws_for(rows: int) -> int:
    """The length of a sweep's `steps` and `allowances`: a power of two, gone through in a ring."""
    return min(_MOST_DRAWS, 1 << (_TRIES * rows).bit_length())


def new_classes(of_row: Numbers, columns: int, values: int) -> Classes:
    count, rows = int(of_row.max()) + 1, len(of_row)
    return Classes(
        of_row,
        np.full(count, _NONE),
        np.empty(rows, np.int64),
        np.zeros(count, np.int64),
        np.zeros(count),
        np.empty((count, columns, 6), np.int64),
        np.zeros((count, values if values <= _MOST_TALLIED_VALUES else 0), np.int64),
        np.empty(rows + 1, np.int64),
    )


@entry
def link_all(space: Space, rules: Rules, classes: Classes) -> None:
    for row in range(len(classes.of_row)):
        classes.next_rows[row] = classes.heads[classes.of_row[row]]
        classes.heads[classes.of_row[row]] = row
    for number in range(len(classes.heads)):
        size = _list(classes, number, signed(_NONE), signed(_NONE), signed(0))
        _assign(space, rules, classes, number, signed(0), size)


@entry
def sweep(
    space: Space,
    rules: Rules,
    classes: Classes,
    order: Numbers,
    steps: Numbers,
    allowances: Floats,
    largest: int,
) -> None:
    """Offer each row to the classes of a few rows that stand `steps` from it in `order`."""
    draw, work_left = 0, _WORK_PER_ROW * len(order)
    for index in range(len(order)):
        for _ in range(_TRIES):
            draw = (draw + 1) & (len(steps) - 1)
            place = index + steps[draw]
            if 0 <= place < len(order) and work_left > 0:
                row, other = order[index], order[place]
                work_left -= _offer(
                    space, rules, classes, row, other, draw, allowances[draw], largest
                )


@inlined
def _offer(
    space: Space,
    rules: Rules,
    classes: Classes,
    row: int,
    other: int,
    draw: int,
    allowance: float,
    largest: int,
) -> int:
    """The low bits of `draw` pick the kind of move. Returns how many rows had to be listed."""
    home, away = classes.of_row[row], classes.of_row[other]
    if home == away:
        return 0
    home_size, away_size = classes.sizes[home], classes.sizes[away]
    before = home_size * classes.costs[home] + away_size * classes.costs[away]
    if draw & 1 and home_size > rules.k:
        other, home_size, away_size = signed(_NONE), home_size - 1, away_size + 1
    elif draw & 2:
        # A row of that class that need not be near: it may be the one that fits there worst.
        other = classes.next_rows[other] if classes.next_rows[other] >= 0 else classes.heads[away]
    after = away_size * _cost_after(space, classes, away, other, row)
    if after >= before + allowance:
        return 0
    after += home_size * _cost_after(space, classes, home, row, other)
    if after >= before + allowance:
        return 0
    # Moves that change nothing open the way for others, but would take most of the time.
    is_sparing = draw & 6 != 0 if other == _NONE else home_size + away_size > largest
    if is_sparing and abs(after - before) < NO_GAIN:
        return 0
    is_tallied = classes.tallies.shape[1] > 0
    if is_tallied and not (
        stays_valid(rules, classes.tallies, home, row, other)
        and stays_valid(rules, classes.tallies, away, other, row)
    ):
        return 0
    start = signed(0)
    middle = _list(classes, home, row, other, start)
    stop = _list(classes, away, other, row, middle)
    listed, limits = classes.listed, rules.limits
    if (
        is_within(limits, listed, start, middle) and is_within(limits, listed, middle, stop)
        if is_tallied
        else is_valid(rules, listed, start, middle) and is_valid(rules, listed, middle, stop)
    ):
        _assign(space, rules, classes, home, start, middle)
        _assign(space, rules, classes, away, middle, stop)
    return stop


@inlined
def _cost_after(space: Space, classes: Classes, number: int, leaving: int, joining: int) -> float:
    extents, cost, slot = classes.extents, 0.0, unsigned(number)
    for column in range(extents.shape[1]):
        low, high = extents[slot, column, LOW], extents[slot, column, HIGH]
        bits = extents[slot, column, BITS]
        if leaving != _NONE:
            rank = space.ranks[unsigned(leaving), column]
            next_low, next_high = extents[slot, column, NEXT_LOW], extents[slot, column, NEXT_HIGH]
            low, high = next_low if rank == low else low, next_high if rank == high else high
            bits &= extents[slot, column, REPEATED_BITS] | ~space.bits[unsigned(rank)]
        if joining != _NONE:
            rank = space.ranks[unsigned(joining), column]
            low, high, bits = min(low, rank), max(high, rank), bits | space.bits[unsigned(rank)]
        cost += cell_cost(space, column, low, high, bits)
    return cost


@called
def _list(classes: Classes, number: int, leaving: int, joining: int, place: int) -> int:
    """Write down from `place` on the rows that a class would have, and return where they end."""
    row = classes.heads[number]
    while row != _NONE:
        classes.listed[place] = row
        place += row != leaving
        row = classes.next_rows[row]
    classes.listed[place] = joining
    return place + (joining != _NONE)


@called
def _assign(
    space: Space, rules: Rules, classes: Classes, number: int, start: int, stop: int
) -> None:
    head, cost = _NONE, 0.0
    for index in range(start, stop):
        row = classes.listed[index]
        classes.of_row[row], classes.next_rows[row], head = number, head, row
    if classes.tallies.shape[1]:
        for value in range(classes.tallies.shape[1]):
            classes.tallies[number, value] = 0
        for column in range(len(rules.is_ordered)):
            for index in range(start, stop):
                classes.tallies[number, rules.values[column, classes.listed[index]]] += 1
    for column in range(len(space.kinds)):
        low, high, bits = signed(NO_RANK), signed(-1), signed(0)
        next_low, next_high, repeated = low, high, bits
        for index in range(start, stop):
            rank = signed(space.ranks[unsigned(classes.listed[unsigned(index)]), column])
            low, next_low = min(low, rank), min(next_low, max(low, rank))
            high, next_high = max(high, rank), max(next_high, min(high, rank))
            repeated |= bits & space.bits[unsigned(rank)]
            bits |= space.bits[unsigned(rank)]
        extent = classes.extents[number, column]
        extent[LOW], extent[HIGH], extent[BITS] = low, high, bits
        extent[NEXT_LOW], extent[NEXT_HIGH], extent[REPEATED_BITS] = next_low, next_high, repeated
        cost += cell_cost(space, column, low, high, bits)
    classes.heads[number], classes.sizes[number], classes.costs[number] = head, stop - start, cost
