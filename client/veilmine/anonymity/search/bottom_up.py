"""Classes from the bottom up: the tightest cells that cover enough free people get them first.

A cut parts people for good, and a hierarchy gives annealing no small steps by which to mend that.
"""

import numpy as np

from veilmine.anonymity.search.constraints import Constraints, is_class, is_valid
from veilmine.anonymity.search.space import NO_RANK, Int64s, Space, cell_cost, non_inlined_kernel
from veilmine_common.miners.kernel import inner_kernel, signed, unsigned
from veilmine_common.ragged import Floats

# What a class may cost rises in at most this many steps, to a multiple of a person's usual cost.
_STEPS, _MOST_COST = 64, 7
# The combinations of nodes grow exponentially with the columns, so the work has a budget.
_VISITS_PER_PERSON = 6000
# Testing t on numbers sorts them, which takes as long as this many visits to each person.
_SORTING = 30
_STACK = 4096


def bottom_up_classes(space: Space, constraints: Constraints, usual_cost: float) -> Int64s:
    """A valid class for each person. Those whom no step takes form one more."""
    size = len(space.ranks)
    class_of, free, budget = np.zeros(size, np.int64), np.arange(size), _VISITS_PER_PERSON * size
    # Columns with many values first, as their nodes run out of people soonest.
    columns = np.argsort(-np.ptp(space.ranks, axis=0), kind="stable")
    stack, done = np.empty((_STACK, 5)), 0.0
    while done < 1 and len(free):
        most, allowed = done * _MOST_COST * usual_cost, int(budget * (1 - done))
        visits = _take(
            space, constraints, columns, stack, free, class_of, class_of.max(), most, allowed
        )
        rest = free[class_of[free] == 0]
        if len(rest) and not is_class(constraints, rest):
            class_of[free] = 0
            break
        free, done = rest, done + max(1 / _STEPS, visits / budget)
    return np.unique(class_of, return_inverse=True)[1]


@non_inlined_kernel
def _take(
    space: Space,
    constraints: Constraints,
    columns: Int64s,
    stack: Floats,
    members: Int64s,
    class_of: Int64s,
    number: int,
    most: float,
    allowed: int,
) -> int:
    """Number, after `number`, the classes that cost at most `most`. Return the visits made.

    Depth first: a part of `members` is split by one column, and then what is still free of it goes
    on to the next column. `wider` is the cost of the last cell around it that went on.
    """
    top, visits = _push(stack, signed(0), signed(0), len(members), signed(0), 0.0, np.inf), 0
    while 0 < top < len(stack) - 2 and visits < allowed:
        top -= 1
        start, end, depth = int(stack[top, 0]), int(stack[top, 1]), int(stack[top, 2])
        spent, wider = stack[top, 3], stack[top, 4]
        column, visits = columns[min(depth, len(columns) - 1)], visits + end - start
        stop, low, high, bits = start, signed(NO_RANK), signed(-1), signed(0)
        for index in range(start, end):
            person = members[unsigned(index)]
            if class_of[unsigned(person)] == 0:
                members[unsigned(index)], members[unsigned(stop)] = members[unsigned(stop)], person
                stop += 1
                rank = signed(space.ranks[unsigned(person), column])
                low, high, bits = min(low, rank), max(high, rank), bits | space.bits[unsigned(rank)]
        if stop - start < constraints.k:
            continue
        if depth == len(columns):
            for is_ordered in constraints.is_ordered:
                visits += (stop - start) * _SORTING * (is_ordered and constraints.distance < 1)
            if is_valid(constraints, members, start, stop):
                number += 1
                for index in range(start, stop):
                    class_of[members[index]] = number
            continue
        cost = cell_cost(space, column, low, high, bits)
        if cost < wider and spent + cost <= most:
            top, wider = _push(stack, top, start, stop, depth + 1, spent + cost, np.inf), cost
        if low < high:
            middle = _split(space, column, low, high, members, start, stop)
            if middle - start >= constraints.k:
                top = _push(stack, top, start, middle, depth, spent, wider)
            if stop - middle >= constraints.k:
                top = _push(stack, top, middle, stop, depth, spent, wider)
    return visits


@inner_kernel
def _push(
    stack: Floats, top: int, start: int, stop: int, depth: int, spent: float, wider: float
) -> int:
    stack[top, 0], stack[top, 1], stack[top, 2] = start, stop, depth
    stack[top, 3], stack[top, 4] = spent, wider
    return top + 1


@inner_kernel
def _split(
    space: Space, column: int, low: int, high: int, members: Int64s, start: int, stop: int
) -> int:
    """Split near the middle rank, between two children of the node over `low` and `high`."""
    level, rank = 0, (low + high + 1) // 2
    while space.node_starts[high, level + 1] > low:
        level += 1
    while space.node_starts[rank, level] <= low:
        rank = (rank + high + 1) // 2
    pivot, middle = space.node_starts[rank, level], start
    for index in range(start, stop):
        person = members[unsigned(index)]
        members[unsigned(index)], members[unsigned(middle)] = members[unsigned(middle)], person
        middle += space.ranks[unsigned(person), column] < pivot
    return middle
