"""Annealing: move a row, swap two or merge two classes, now and then at a small loss."""

from typing import NamedTuple

import numpy as np

from veilmine.tables.search.extents import joint_cost
from veilmine.tables.search.space import (
    BITS,
    HIGH,
    LOW,
    NEXT_HIGH,
    NEXT_LOW,
    NO_RANK,
    REPEATED_BITS,
    Floats,
    Numbers,
    Space,
    cell_cost,
    outer_kernel,
)
from veilmine.tables.search.validity import Rules, is_valid, stays_valid
from veilmine_common.miners.kernel import inner_kernel, signed, unsigned

_NONE = -1


class Classes(NamedTuple):
    of_row: Numbers
    # Each class's rows are a linked list.
    heads: Numbers
    next_rows: Numbers
    sizes: Numbers
    costs: Floats
    extents: Numbers
    tallies: Numbers
    listed: Numbers


def new_classes(of_row: Numbers, columns: int, values: int) -> Classes:
    count, rows = int(of_row.max()) + 1, len(of_row)
    return Classes(
        of_row,
        np.full(count, _NONE),
        np.empty(rows, np.int64),
        np.zeros(count, np.int64),
        np.zeros(count),
        np.empty((count, columns, 6), np.int64),
        np.zeros((count, values if values <= 64 else 0), np.int64),
        np.empty(rows + 1, np.int64),
    )


@outer_kernel
def link_all(space: Space, rules: Rules, classes: Classes) -> None:
    for row in range(len(classes.of_row)):
        classes.next_rows[row] = classes.heads[classes.of_row[row]]
        classes.heads[classes.of_row[row]] = row
    for number in range(len(classes.heads)):
        size = _list(classes, number, signed(_NONE), signed(_NONE), signed(0))
        _assign(space, rules, classes, number, signed(0), size)


@outer_kernel
def sweep(
    space: Space, rules: Rules, classes: Classes, order: Numbers, steps: Numbers,
    allowances: Floats, shift: int, tries: int, largest: int, budget: int, mode: int,
) -> None:
    none, zero, count = signed(_NONE), signed(0), len(order)
    is_tallied = classes.tallies.shape[1] > 0
    for index in range(count):
        row = order[index]
        for _ in range(tries):
            shift = (shift + 1) & (len(steps) - 1)
            place = index + steps[shift]
            if place < 0 or place >= count:
                continue
            other = order[place]
            home, away = classes.of_row[row], classes.of_row[other]
            if home == away:
                continue
            home_size, away_size = classes.sizes[home], classes.sizes[away]
            limit = home_size * classes.costs[home] + away_size * classes.costs[away]
            limit += allowances[shift]
            if shift & 15 == 0 and mode & 4:
                size = home_size + away_size
                if size <= largest and size * joint_cost(space, classes.extents, home, away) < limit:
                    _list(classes, away, none, none, _list(classes, home, none, none, zero))
                    _assign(space, rules, classes, home, zero, size)
                    classes.sizes[away] = 0
                continue
            if shift & 1 and home_size > rules.k:
                other = none
                home_size, away_size = home_size - 1, away_size + 1
            elif mode & 8 and shift & 2:
                other = classes.next_rows[other]
                if other == none:
                    other = classes.heads[away]
            cost = away_size * _cost_after(space, classes, away, other, row)
            if cost >= limit:
                continue
            cost += home_size * _cost_after(space, classes, home, row, other)
            if cost >= limit:
                continue
            if abs(limit - allowances[shift] - cost) < 1e-9:
                if other != none and mode & 16:
                    continue
                if other == none and mode & 32 and shift & 6:
                    continue
            if is_tallied and not (
                stays_valid(rules, classes.tallies, home, row, other)
                and stays_valid(rules, classes.tallies, away, other, row)
            ):
                continue
            middle = _list(classes, home, row, other, zero)
            stop = _list(classes, away, other, row, middle)
            budget -= stop
            if is_tallied or (is_valid(rules, classes.listed, zero, middle) and is_valid(
                rules, classes.listed, middle, stop
            )):
                _assign(space, rules, classes, home, zero, middle)
                _assign(space, rules, classes, away, middle, stop)
            if budget < 0:
                return


@inner_kernel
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


@outer_kernel
def _list(classes: Classes, number: int, leaving: int, joining: int, place: int) -> int:
    """Write down from `place` on the rows that a class would have, and return where they end."""
    row = classes.heads[number]
    while row != _NONE:
        classes.listed[place] = row
        place += row != leaving
        row = classes.next_rows[row]
    classes.listed[place] = joining
    return place + (joining != _NONE)


@outer_kernel
def _assign(space: Space, rules: Rules, classes: Classes, number: int, start: int, stop: int) -> None:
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
        low, next_low, high, next_high, bits, repeated = NO_RANK, NO_RANK, -1, -1, 0, 0
        for index in range(start, stop):
            rank = space.ranks[unsigned(classes.listed[unsigned(index)]), column]
            low, next_low = min(low, rank), min(next_low, max(low, rank))
            high, next_high = max(high, rank), max(next_high, min(high, rank))
            repeated |= bits & space.bits[unsigned(rank)]
            bits |= space.bits[unsigned(rank)]
        extent = classes.extents[number, column]
        extent[LOW], extent[HIGH], extent[BITS] = low, high, bits
        extent[NEXT_LOW], extent[NEXT_HIGH], extent[REPEATED_BITS] = next_low, next_high, repeated
        cost += cell_cost(space, column, low, high, bits)
    classes.heads[number], classes.sizes[number], classes.costs[number] = head, stop - start, cost
