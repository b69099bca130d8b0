"""Greedy cuts: split a class where the loss falls most and both parts stay valid."""

import numpy as np

from veilmine.tables.search.bench import NO_GAIN, WHOLE, Bench
from veilmine.tables.search.candidates import bin_of, binning, list_cuts
from veilmine.tables.search.compiling import called, entry
from veilmine.tables.search.extents import add_row, clear, joint_cost
from veilmine.tables.search.halves import halve
from veilmine.tables.search.space import HIGH, LOW, Numbers, Space
from veilmine.tables.search.validity import Rules, is_valid
from veilmine_common.miners.kernel import signed

# Testing a cut takes a pass over its class, so only the best are tried.
_TRIES = 48


@entry
def cut_all(
    space: Space,
    rules: Rules,
    bench: Bench,
    strata: Numbers,
    rows: Numbers,
    ends: Numbers,
    classes: Numbers,
    largest: int,
) -> None:
    """Cut the classes, which end at `ends` in `rows`, until none gains. Numbers them afresh."""
    start, number = signed(0), 0
    for end in ends:
        bench.pending[0], depth = end, 1
        while depth:
            stop = bench.pending[depth - 1]
            middle = start
            if stop - start >= 2 * rules.k:
                clear(bench.extents, signed(WHOLE))
                for index in range(start, stop):
                    add_row(space, bench.extents, signed(WHOLE), rows[index])
                whole = joint_cost(space, bench.extents, signed(WHOLE), signed(WHOLE))
                gain = 0.0
                if whole > 0:
                    middle, gain = _best_cut(space, rules, bench, rows, start, stop, whole)
                if middle == start or stop - start < largest:
                    # A large class is halved even at no gain, as the moves are slow in it.
                    least = gain + NO_GAIN if stop - start <= largest else -1.0
                    half = halve(space, rules, bench, strata, rows, start, stop, whole, least)
                    if half > start:
                        middle = half
            if middle > start:
                bench.pending[depth] = middle
                depth += 1
                continue
            for index in range(start, stop):
                classes[rows[index]] = number
            start, number, depth = stop, number + 1, depth - 1


@called
def _best_cut(
    space: Space, rules: Rules, bench: Bench, rows: Numbers, start: int, stop: int, whole: float
) -> tuple[int, float]:
    count = signed(0)
    for column in range(len(space.kinds)):
        if bench.extents[WHOLE, column, LOW] < bench.extents[WHOLE, column, HIGH]:
            count = list_cuts(space, bench, rows, start, stop, column, whole, rules.k, count)
    for _ in range(min(count, _TRIES)):
        best = 0
        for index in range(count):
            if bench.gains[index] > bench.gains[best]:
                best = index
        column, middle = bench.cuts[best, 0], start
        level, width = binning(space, bench, column)
        for index in range(start, stop):
            row = rows[index]
            place = bin_of(space, bench, column, level, width, row)
            if bench.cuts[best, 1] <= place <= bench.cuts[best, 2]:
                rows[index], rows[middle] = rows[middle], row
                middle += 1
        if is_valid(rules, rows, start, middle) and is_valid(rules, rows, middle, stop):
            return middle, bench.gains[best]
        bench.gains[best] = -np.inf
    return start, 0.0
