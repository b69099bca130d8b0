"""Classes from the bottom up: the tightest cells that cover enough free rows get them first.

A cut parts rows for good, and a hierarchy gives the moves no small steps by which to mend that.
"""

import numpy as np

from veilmine.anonymity.search.space import NO_RANK, Numbers, Space, cell_cost, entry, inlined
from veilmine.anonymity.search.validity import Rules, is_class, is_valid
from veilmine_common.miners.kernel import signed, unsigned
from veilmine_common.ragged import Floats

# What a class may cost rises in at most this many steps, to a multiple of a row's usual cost.
_STEPS, _DEAREST = 64, 7
# The combinations of nodes grow exponentially with the columns, so visits to a row are rationed.
_VISITS_PER_ROW = 6000
# Testing t on numbers sorts them, which takes as long as this many visits to each row.
_SORTING = 30
_STACK = 4096


def gather(space: Space, rules: Rules, usual_cost: float) -> Numbers:
    """A valid class for each row. The rows that no step takes form one more."""
    rows = len(space.ranks)
    of_row, free, ration = np.zeros(rows, np.int64), np.arange(rows), _VISITS_PER_ROW * rows
    # Columns with many values first, as their nodes run out of rows soonest.
    columns = np.argsort(-np.ptp(space.ranks, axis=0), kind="stable")
    stack, done = np.empty((_STACK, 5)), 0.0
    while done < 1 and len(free):
        most, allowed = done * _DEAREST * usual_cost, int(ration * (1 - done))
        visits = _take(space, rules, columns, stack, free, of_row, of_row.max(), most, allowed)
        rest = free[of_row[free] == 0]
        if len(rest) and not is_class(rules, rest):
            of_row[free] = 0
            break
        free, done = rest, done + max(1 / _STEPS, visits / ration)
    return np.unique(of_row, return_inverse=True)[1]


@entry
def _take(
    space: Space,
    rules: Rules,
    columns: Numbers,
    stack: Floats,
    rows: Numbers,
    of_row: Numbers,
    number: int,
    most: float,
    allowed: int,
) -> int:
    """Number, after `number`, the classes that cost at most `most`. Returns the visits made.

    Depth first: a part of `rows` is split by one column, and then what is still free of it goes
    on to the next column. `wider` is the cost of the last cell around it that went on.
    """
    top, visits = _push(stack, signed(0), signed(0), len(rows), signed(0), 0.0, np.inf), 0
    while 0 < top < len(stack) - 2 and visits < allowed:
        top -= 1
        start, end, depth = int(stack[top, 0]), int(stack[top, 1]), int(stack[top, 2])
        spent, wider = stack[top, 3], stack[top, 4]
        column, visits = columns[min(depth, len(columns) - 1)], visits + end - start
        stop, low, high, bits = start, signed(NO_RANK), signed(-1), signed(0)
        for index in range(start, end):
            row = rows[unsigned(index)]
            if of_row[unsigned(row)] == 0:
                rows[unsigned(index)], rows[unsigned(stop)] = rows[unsigned(stop)], row
                stop += 1
                rank = signed(space.ranks[unsigned(row), column])
                low, high, bits = min(low, rank), max(high, rank), bits | space.bits[unsigned(rank)]
        if stop - start < rules.k:
            continue
        if depth == len(columns):
            for is_ordered in rules.is_ordered:
                visits += (stop - start) * _SORTING * (is_ordered and rules.distance < 1)
            if is_valid(rules, rows, start, stop):
                number += 1
                for index in range(start, stop):
                    of_row[rows[index]] = number
            continue
        cost = cell_cost(space, column, low, high, bits)
        if cost < wider and spent + cost <= most:
            top, wider = _push(stack, top, start, stop, depth + 1, spent + cost, np.inf), cost
        if low < high:
            middle = _split(space, column, low, high, rows, start, stop)
            if middle - start >= rules.k:
                top = _push(stack, top, start, middle, depth, spent, wider)
            if stop - middle >= rules.k:
                top = _push(stack, top, middle, stop, depth, spent, wider)
    return visits


@inlined
def _push(
    stack: Floats, top: int, start: int, stop: int, depth: int, spent: float, wider: float
) -> int:
    stack[top, 0], stack[top, 1], stack[top, 2] = start, stop, depth
    stack[top, 3], stack[top, 4] = spent, wider
    return top + 1


@inlined
def _split(
    space: Space, column: int, low: int, high: int, rows: Numbers, start: int, stop: int
) -> int:
    """Near the middle rank, between two children of the node over `low` and `high`."""
    level, rank = 0, (low + high + 1) // 2
    while space.node_starts[high, level + 1] > low:
        level += 1
    while space.node_starts[rank, level] <= low:
        rank = (rank + high + 1) // 2
    pivot, middle = space.node_starts[rank, level], start
    for index in range(start, stop):
        row = rows[unsigned(index)]
        rows[unsigned(index)], rows[unsigned(middle)] = rows[unsigned(middle)], row
        middle += space.ranks[unsigned(row), column] < pivot
    return middle
