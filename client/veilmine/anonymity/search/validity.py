"""Whether some rows may form a class. The work follows the class's size, not the table's."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from veilmine.anonymity.search.space import Numbers, called, entry, inlined
from veilmine_common.miners.kernel import signed, sort_first
from veilmine_common.ragged import Floats


class Limits(NamedTuple):
    """The `Shares` of all sensitive columns, with their ranges numbered together."""

    # By limit and person: how much they count, and where their spans start.
    weights: Numbers
    starts: Numbers
    # The first and the last of the ranges that hold a value.
    spans: NDArray[np.int32]
    shares: Floats
    # Scratch: by range, the spans that start and that end there. All zeros between calls.
    ends: Numbers
    seen: Numbers


class Rules(NamedTuple):
    k: int
    # Each of these holds for every class when it is 0, and `distance` when it is 1.
    distinct: int
    entropy: float
    recursive_l: int
    recursive_c: float
    distance: float
    shared_values: int
    link_probability: float
    other_rows: float
    # Where each person's rows start in `values`.
    first_rows: Numbers
    # By sensitive column and row. The values of all columns are numbered together.
    values: NDArray[np.int32]
    sorted_values: NDArray[np.int32]
    first_values: Numbers
    is_ordered: NDArray[np.bool_]
    # By value: its rows, and the area under the running count of rows before it.
    totals: Floats
    areas: Floats
    # Scratch. `counts` is all zeros between calls.
    counts: Numbers
    seen: Numbers
    sorted_counts: Numbers
    chances: Floats
    limits: Limits


@entry
def is_class(rules: Rules, rows: Numbers) -> bool:
    return is_valid(rules, rows, signed(0), len(rows))


@called
def is_valid(rules: Rules, rows: Numbers, start: int, stop: int) -> bool:
    if stop - start < rules.k:
        return False
    for column in range(len(rules.is_ordered)):
        distinct, size = signed(0), signed(0)
        for index in range(start, stop):
            for row in range(rules.first_rows[rows[index]], rules.first_rows[rows[index] + 1]):
                value = rules.values[column, row]
                rules.seen[distinct] = value
                distinct += rules.counts[value] == 0
                rules.counts[value] += 1
                size += 1
        if not _holds(rules, column, distinct, size):
            return False
    return is_within(rules.limits, rows, start, stop)


@called
def is_within(limits: Limits, rows: Numbers, start: int, stop: int) -> bool:
    """Whether every share of the class stays under its limit."""
    ends, seen = limits.ends, limits.seen
    for limit in range(len(limits.weights)):
        distinct, size = signed(0), 0
        for index in range(start, stop):
            row = rows[index]
            size += limits.weights[limit, row]
            for span in range(limits.starts[limit, row], limits.starts[limit, row + 1]):
                for side in range(2):
                    place = limits.spans[span, side]
                    seen[distinct] = place
                    distinct += ends[place, 0] + ends[place, 1] == 0
                    ends[place, side] += 1
        sort_first(seen, distinct)
        count, holds = 0, True
        for index in range(distinct):
            place = seen[index]
            count += ends[place, 0]
            holds &= count < limits.shares[place] * size
            count -= ends[place, 1]
            ends[place, 0], ends[place, 1] = 0, 0
        if not holds:
            return False
    return True


@called
def stays_valid(rules: Rules, tallies: Numbers, number: int, leaving: int, joining: int) -> bool:
    """All but `is_within`, from a class's count of each value. A row of -1 is none."""
    for column in range(len(rules.is_ordered)):
        lost = rules.values[column, leaving] if leaving >= 0 else -1
        gained = rules.values[column, joining] if joining >= 0 else -1
        if lost == gained:
            continue
        distinct, size = signed(0), signed(0)
        for value in range(rules.first_values[column], rules.first_values[column + 1]):
            count = tallies[number, value] - (value == lost) + (value == gained)
            rules.counts[value], rules.seen[distinct] = count, value
            distinct += count > 0
            size += count
        if not _holds(rules, column, distinct, size):
            return False
    return True


@called
def _holds(rules: Rules, column: int, distinct: int, size: int) -> bool:
    holds = (
        distinct >= rules.distinct
        and (rules.entropy == 0 or _entropy(rules, distinct, size) >= rules.entropy)
        and (rules.recursive_l == 0 or _is_recursive(rules, distinct))
        and (rules.distance >= 1 or _distance(rules, column, distinct, size) <= rules.distance)
        and (rules.shared_values == 0 or _is_linkable(rules, distinct, size))
    )
    for index in range(distinct):
        rules.counts[rules.seen[index]] = 0
    return holds


@inlined
def _entropy(rules: Rules, distinct: int, size: int) -> float:
    entropy = 0.0
    for index in range(distinct):
        share = rules.counts[rules.seen[index]] / size
        entropy -= share * math.log(share)
    return entropy


@inlined
def _is_recursive(rules: Rules, distinct: int) -> bool:
    counts = rules.sorted_counts
    for index in range(distinct):
        counts[index] = rules.counts[rules.seen[index]]
    sort_first(counts, distinct)
    tail = 0
    for index in range(distinct - rules.recursive_l + 1):
        tail += counts[index]
    return bool(counts[distinct - 1] < rules.recursive_c * tail)


@inlined
def _distance(rules: Rules, column: int, distinct: int, size: int) -> float:
    """Shares are scaled by both sizes, to whole numbers, so that equal ones differ by 0."""
    table_size, work = rules.values.shape[1], 0.0
    if not rules.is_ordered[column]:
        for index in range(distinct):
            value = rules.seen[index]
            work += max(0.0, rules.counts[value] * table_size - rules.totals[value] * size)
        return float(work / (table_size * size))

    sort_first(rules.seen, distinct)
    first, end = rules.first_values[column], rules.first_values[column + 1]
    start, level = first, signed(0)
    # The class's running share is level between its values, and the table's crosses it once.
    for index in range(distinct + 1):
        stop = rules.seen[index] if index < distinct else end
        cross = min(stop, max(start, rules.sorted_values[column, max(0, level - 1) // size]))
        work += 1.0 * level * (2 * cross - start - stop)
        work += size * (rules.areas[start] + rules.areas[stop] - 2 * rules.areas[cross])
        if index < distinct:
            start, level = stop, level + rules.counts[stop] * table_size
    return float(work / (1.0 * table_size * size * max(1, end - first - 1)))


@inlined
def _is_linkable(rules: Rules, distinct: int, size: int) -> bool:
    """`chances[i]` is that of sharing exactly i values so far, and the last that of enough."""
    chances, enough, table_size = rules.chances, rules.shared_values, rules.values.shape[1]
    for shared in range(enough + 1):
        chances[shared] = shared == 0
    for index in range(distinct):
        per_row = size / table_size * rules.totals[rules.seen[index]] / table_size
        shows = -math.expm1(rules.other_rows * math.log1p(-per_row))
        for shared in range(enough - 1, -1, -1):
            chances[shared + 1] += chances[shared] * shows
            chances[shared] *= 1 - shows
    return bool(chances[enough] >= rules.link_probability)
