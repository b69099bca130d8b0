"""The test of whether some people may form a class. Its work follows the class's size alone."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from veilmine.anonymity.exposure import shares_of
from veilmine.anonymity.guarantee import ROUNDING, Guarantee
from veilmine.anonymity.search.space import Int64s, non_inlined_kernel
from veilmine.anonymity.values import RankedColumn
from veilmine_common.miners.kernel import inner_kernel, signed, sort_first
from veilmine_common.ragged import Floats, Ints


class ShareLimits(NamedTuple):
    """The default protection for the kernels: all `Shares`, with their ranges numbered together."""

    # By limit and person: how much they count, and where their spans start.
    weights: Int64s
    starts: Int64s
    # The first and the last of the ranges that hold a value.
    spans: NDArray[np.int32]
    shares: Floats
    # Scratch: by range, the spans that start and that end there. All zeros between calls.
    ends: Int64s
    seen: Int64s


class Constraints(NamedTuple):
    """A guarantee and the sensitive columns, as the kernels take them."""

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
    first_rows: Int64s
    # By sensitive column and row. The values of all columns are numbered together.
    values: NDArray[np.int32]
    sorted_values: NDArray[np.int32]
    first_values: Int64s
    is_ordered: NDArray[np.bool_]
    # By value: its rows, and the area under the running count of rows before it.
    totals: Floats
    areas: Floats
    # Scratch. `counts` is all zeros between calls.
    counts: Int64s
    seen: Int64s
    sorted_counts: Int64s
    chances: Floats
    limits: ShareLimits


def constraints_of(
    guarantee: Guarantee, sensitive: Sequence[RankedColumn], people: Ints
) -> Constraints:
    rows, by_person = len(people), np.argsort(people, kind="stable")
    firsts = np.cumsum([0, *(len(column.texts) for column in sensitive)])
    values = np.zeros((len(sensitive), rows), np.int32)
    for at, column in enumerate(sensitive):
        values[at] = column.ranks[by_person] + firsts[at]
    totals = np.bincount(values.ravel(), minlength=firsts[-1]).astype(np.float64)
    running = np.cumsum(totals) - rows * np.repeat(np.arange(len(sensitive)), np.diff(firsts))
    kind, link = guarantee.diversity, guarantee.dlink
    counts = np.zeros(firsts[-1] + 1, np.int64)
    return Constraints(
        k=guarantee.k,
        distinct=0 if kind == "entropy" else int(guarantee.l),
        entropy=math.log(guarantee.l) - ROUNDING / 2 if kind == "entropy" else 0.0,
        recursive_l=int(guarantee.l) if kind == "recursive" else 0,
        recursive_c=guarantee.c - ROUNDING,
        distance=1.0 if guarantee.t is None else guarantee.t + ROUNDING / 2,
        shared_values=link.values if link else 0,
        link_probability=float(link.probability) if link else 0.0,
        other_rows=float(link.other_rows or rows) if link else 0.0,
        first_rows=np.append(0, np.cumsum(np.bincount(people))),
        values=values,
        sorted_values=np.sort(values),
        first_values=firsts,
        is_ordered=np.array([column.is_ordered for column in sensitive], np.bool_),
        totals=totals,
        areas=np.append(0.0, np.cumsum(running)),
        counts=counts,
        seen=counts.copy(),
        sorted_counts=counts.copy(),
        chances=np.zeros((link.values if link else 0) + 1),
        limits=_limits_of(sensitive if guarantee.limits_shares else (), people),
    )


def _limits_of(sensitive: Sequence[RankedColumn], people: Ints) -> ShareLimits:
    every = [shares for values in sensitive for shares in shares_of(values, people)]
    count, entries, ranges = int(people.max()) + 1, 0, 0
    weights, starts = (np.zeros((len(every), count + 1), np.int64) for _ in range(2))
    spans = [np.zeros((0, 2), np.int32)]
    for at, shares in enumerate(every):
        owners = people[shares.rows]
        weights[at, :count] = np.bincount(people[shares.counted], minlength=count)
        starts[at] = entries + np.append(0, np.cumsum(np.bincount(owners, minlength=count)))
        spans.append(ranges + np.stack([shares.firsts, shares.lasts], 1)[np.argsort(owners)])
        entries, ranges = entries + len(owners), ranges + len(shares.limits)
    return ShareLimits(
        weights,
        starts,
        np.concatenate(spans, dtype=np.int32),
        np.concatenate([np.zeros(0), *(shares.limits for shares in every)]),
        np.zeros((ranges, 2), np.int64),
        np.zeros(ranges + 1, np.int64),
    )


@non_inlined_kernel
def is_class(constraints: Constraints, members: Int64s) -> bool:
    """`is_valid`, for calling from Python."""
    return is_valid(constraints, members, signed(0), len(members))


@non_inlined_kernel
def is_valid(constraints: Constraints, members: Int64s, start: int, stop: int) -> bool:
    """Whether these members meet the whole guarantee as one class."""
    if stop - start < constraints.k:
        return False
    for column in range(len(constraints.is_ordered)):
        distinct, size = signed(0), signed(0)
        for index in range(start, stop):
            for row in range(
                constraints.first_rows[members[index]], constraints.first_rows[members[index] + 1]
            ):
                value = constraints.values[column, row]
                constraints.seen[distinct] = value
                distinct += constraints.counts[value] == 0
                constraints.counts[value] += 1
                size += 1
        if not _column_is_valid(constraints, column, distinct, size):
            return False
    return is_within_limits(constraints.limits, members, start, stop)


@non_inlined_kernel
def is_within_limits(limits: ShareLimits, members: Int64s, start: int, stop: int) -> bool:
    """Whether every share of the class stays under its limit."""
    ends, seen = limits.ends, limits.seen
    for limit in range(len(limits.weights)):
        distinct, size = signed(0), 0
        for index in range(start, stop):
            person = members[index]
            size += limits.weights[limit, person]
            for span in range(limits.starts[limit, person], limits.starts[limit, person + 1]):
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


@non_inlined_kernel
def stays_valid(
    constraints: Constraints, tallies: Int64s, number: int, leaving: int, joining: int
) -> bool:
    """Whether a class stays valid as one person leaves and one joins. Either may be -1, for none.

    It works from the class's count of each value, and leaves out `is_within_limits`.
    """
    for column in range(len(constraints.is_ordered)):
        lost = constraints.values[column, leaving] if leaving >= 0 else -1
        gained = constraints.values[column, joining] if joining >= 0 else -1
        if lost == gained:
            continue
        distinct, size = signed(0), signed(0)
        for value in range(constraints.first_values[column], constraints.first_values[column + 1]):
            count = tallies[number, value] - (value == lost) + (value == gained)
            constraints.counts[value], constraints.seen[distinct] = count, value
            distinct += count > 0
            size += count
        if not _column_is_valid(constraints, column, distinct, size):
            return False
    return True


@non_inlined_kernel
def _column_is_valid(constraints: Constraints, column: int, distinct: int, size: int) -> bool:
    """Test l, t and dLink on the values in `seen` and `counts`, and clear the counts."""
    holds = (
        distinct >= constraints.distinct
        and (
            constraints.entropy == 0 or _entropy(constraints, distinct, size) >= constraints.entropy
        )
        and (constraints.recursive_l == 0 or _is_recursive(constraints, distinct))
        and (
            constraints.distance >= 1
            or _distance(constraints, column, distinct, size) <= constraints.distance
        )
        and (constraints.shared_values == 0 or _meets_dlink(constraints, distinct, size))
    )
    for index in range(distinct):
        constraints.counts[constraints.seen[index]] = 0
    return holds


@inner_kernel
def _entropy(constraints: Constraints, distinct: int, size: int) -> float:
    entropy = 0.0
    for index in range(distinct):
        share = constraints.counts[constraints.seen[index]] / size
        entropy -= share * math.log(share)
    return entropy


@inner_kernel
def _is_recursive(constraints: Constraints, distinct: int) -> bool:
    """Whether the class is recursive (c, l)-diverse."""
    counts = constraints.sorted_counts
    for index in range(distinct):
        counts[index] = constraints.counts[constraints.seen[index]]
    sort_first(counts, distinct)
    tail = 0
    for index in range(distinct - constraints.recursive_l + 1):
        tail += counts[index]
    return bool(counts[distinct - 1] < constraints.recursive_c * tail)


@inner_kernel
def _distance(constraints: Constraints, column: int, distinct: int, size: int) -> float:
    """The earth mover's distance from the class to the table.

    Shares are scaled by both sizes, to whole numbers, so that equal ones differ by 0.
    """
    table_size, work = constraints.values.shape[1], 0.0
    if not constraints.is_ordered[column]:
        for index in range(distinct):
            value = constraints.seen[index]
            work += max(
                0.0, constraints.counts[value] * table_size - constraints.totals[value] * size
            )
        return float(work / (table_size * size))

    sort_first(constraints.seen, distinct)
    first, end = constraints.first_values[column], constraints.first_values[column + 1]
    start, level = first, signed(0)
    # The class's running share is level between its values, and the table's crosses it once.
    for index in range(distinct + 1):
        stop = constraints.seen[index] if index < distinct else end
        cross = min(stop, max(start, constraints.sorted_values[column, max(0, level - 1) // size]))
        work += 1.0 * level * (2 * cross - start - stop)
        work += size * (
            constraints.areas[start] + constraints.areas[stop] - 2 * constraints.areas[cross]
        )
        if index < distinct:
            start, level = stop, level + constraints.counts[stop] * table_size
    return float(work / (1.0 * table_size * size * max(1, end - first - 1)))


@inner_kernel
def _meets_dlink(constraints: Constraints, distinct: int, size: int) -> bool:
    """Whether the class is likely to share enough values with another release.

    `chances[i]` is that of sharing exactly i values so far, and the last that of enough.
    """
    chances, enough, table_size = (
        constraints.chances,
        constraints.shared_values,
        constraints.values.shape[1],
    )
    for shared in range(enough + 1):
        chances[shared] = shared == 0
    for index in range(distinct):
        per_row = size / table_size * constraints.totals[constraints.seen[index]] / table_size
        shows = -math.expm1(constraints.other_rows * math.log1p(-per_row))
        for shared in range(enough - 1, -1, -1):
            chances[shared + 1] += chances[shared] * shows
            chances[shared] *= 1 - shows
    return bool(chances[enough] >= constraints.link_probability)
