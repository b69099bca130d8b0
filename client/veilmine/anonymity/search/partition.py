"""The search: cut greedily or gather, then anneal, cutting again on the way.

It is seeded, so a table always gets the same classes. Two releases with other classes could be
intersected. No secret rests on the seed.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from operator import itemgetter

import numpy as np

from veilmine.anonymity.exposure import in_each_range, shares_of
from veilmine.anonymity.generalization import Axis, Ranges, Tree, value_count
from veilmine.anonymity.guarantee import ROUNDING, Guarantee
from veilmine.anonymity.persons import middle_rows
from veilmine.anonymity.search import annealing
from veilmine.anonymity.search.annealing import nearby_order
from veilmine.anonymity.search.bottom_up import bottom_up_classes
from veilmine.anonymity.search.constraints import Constraints, ShareLimits
from veilmine.anonymity.search.mondrian import cut_all
from veilmine.anonymity.search.space import (
    NO_GAIN,
    RANGE,
    SET,
    SMALL_TREE,
    TREE,
    Int64s,
    Space,
    new_scratch,
)
from veilmine.anonymity.values import RankedColumn
from veilmine_common.progress import OnProgress, Stage, ignore_progress
from veilmine_common.ragged import Ints

# MERGED: Turning columns and a guarantee into the arrays that the kernels take.

_SMALL_TREE_LEAVES = 256
_SET_BITS = 62
_ORDERED_STRATA = 4
_MOST_STRATA = 2**15


def space_of(axes: Sequence[Axis]) -> Space:
    firsts = np.cumsum([0, *map(value_count, axes)]).tolist()
    total = firsts[-1]
    levels = max(axis.starts.shape[1] if isinstance(axis, Tree) else 2 for axis in axes)
    ranks = np.stack([axis.ranks + first for axis, first in zip(axes, firsts, strict=False)], 1)
    kinds, pair_costs = np.zeros(len(axes), np.int64), [np.zeros(0)]
    lower, upper, node_costs = np.zeros(total), np.zeros(total), np.ones((total, levels))
    node_starts = np.empty((total, levels), np.int32)
    pair_rows, bits = np.zeros(total, np.int64), np.zeros(total, np.int64)
    value_costs, rare_costs = np.zeros(len(axes)), np.zeros(len(axes))
    for column, axis in enumerate(axes):
        first, own = firsts[column], np.arange(value_count(axis))
        span = slice(first, firsts[column + 1])
        node_starts[span], node_starts[span, 0] = first, first + own
        if isinstance(axis, Ranges):
            kinds[column], lower[span], upper[span] = RANGE, axis.positions, axis.upper_positions
        elif isinstance(axis, Tree):
            kinds[column], depth = TREE, axis.starts.shape[1]
            node_starts[span, :depth], node_costs[span, :depth] = first + axis.starts, axis.costs
            if len(own) <= _SMALL_TREE_LEAVES:
                kinds[column] = SMALL_TREE
                pair_rows[span] = sum(map(len, pair_costs)) + own * len(own) - first
                meeting = (axis.starts[None] > own[:, None, None]).sum(axis=2)
                pair_costs.append(axis.costs[own[None], meeting].ravel())
        else:
            kinds[column], bits[span] = SET, np.where(own, 2 << (own - 1) % _SET_BITS, 1)
            value_costs[column] = 1 / axis.value_count
            rare_costs[column] = (axis.rare_values - 1) / axis.value_count
    return Space(
        ranks.astype(np.int32),
        *(kinds, lower, upper, node_starts, node_costs, pair_rows, np.concatenate(pair_costs)),
        *(bits, value_costs, rare_costs),
    )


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
        guarantee.k,
        0 if kind == "entropy" else int(guarantee.l),
        math.log(guarantee.l) - ROUNDING / 2 if kind == "entropy" else 0.0,
        int(guarantee.l) if kind == "recursive" else 0,
        guarantee.c - ROUNDING,
        1.0 if guarantee.t is None else guarantee.t + ROUNDING / 2,
        link.values if link else 0,
        float(link.probability) if link else 0.0,
        float(link.other_rows or rows) if link else 0.0,
        np.append(0, np.cumsum(np.bincount(people))),
        values,
        np.sort(values),
        firsts,
        np.array([column.is_ordered for column in sensitive], np.bool_),
        *(totals, np.append(0.0, np.cumsum(running))),
        *(counts, counts.copy(), counts.copy()),
        np.zeros((link.values if link else 0) + 1),
        _limits_of(sensitive if guarantee.limits_shares else (), people),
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


def strata_of(sensitive: Sequence[RankedColumn], people: Ints, limits: ShareLimits) -> Int64s:
    """Groups of people with like sensitive values. Halving each keeps a class's mix."""
    size = int(people.max()) + 1
    strata = np.log2(np.bincount(people)).astype(np.int64)
    for starts in limits.starts:
        # By whether they have a value outside the fullest range, whose share is nearest its limit.
        firsts, lasts = limits.spans[starts[0] : starts[-1]].T
        fullest = np.argmax(in_each_range(firsts, lasts, lasts.max() + 1))
        inside = np.append(0, np.cumsum((firsts <= fullest) & (fullest <= lasts)))
        has_others = np.diff(inside[starts - starts[0]]) < np.diff(starts)
        strata = np.unique(2 * strata + has_others, return_inverse=True)[1]
    for column in (values.at(middle_rows(people, values.ranks)) for values in sensitive):
        groups = column.ranks.astype(np.int64)
        if column.is_ordered and len(column.texts) > 4 * _ORDERED_STRATA:
            counts = np.bincount(groups)
            groups = ((np.cumsum(counts) - counts) * _ORDERED_STRATA // size)[groups]
        strata = np.unique(strata << 32 | groups, return_inverse=True)[1]
    return strata % _MOST_STRATA


# Tuned on Adult. Twice the sweeps lower the loss by 2 to 5%.
ROUNDS, _SWEEPS = 10, 4
# A table with a fraction of these rows gets that many times the rounds, up to a point.
_SMALL_TABLE, _MOST_EXTRA = 20_000, 6
# At first a move may lose about this share of a row's mean cost, and at last nothing.
# With more sweeps to cool down in, it starts hotter.
_TEMPERATURE = 0.35
# How far apart in the order two rows may stand.
_REACH = 32


def find_classes(
    axes: Sequence[Axis],
    sensitive: Sequence[RankedColumn],
    people: Ints,
    guarantee: Guarantee,
    rounds: int = ROUNDS,
    progress: OnProgress = ignore_progress,
) -> Ints:
    """A class for each row, the same for all of a person's. The table must meet the guarantee.

    In two classes, a person's rows would narrow each other's cells for whoever can link them.
    """
    size = int(people.max()) + 1
    if guarantee == Guarantee(guarantee.k):
        sensitive = ()
    constraints, tallied = (
        constraints_of(guarantee, sensitive, people),
        sum(len(v.texts) for v in sensitive),
    )
    if size < len(people):
        axes = [replace(axis, ranks=axis.ranks[middle_rows(people, axis.ranks)]) for axis in axes]
        tallied = 0
    space = space_of(axes)
    strata, scratch = strata_of(sensitive, people, constraints.limits), new_scratch(size, len(axes))
    largest, rng = 4 * guarantee.k, np.random.default_rng(0)

    def cut(class_of: Int64s) -> tuple[annealing.Partition, float]:
        order, ends = np.argsort(class_of, kind="stable"), np.cumsum(np.bincount(class_of))
        cut_all(space, constraints, scratch, strata, order, ends, class_of, largest)
        partition = annealing.new_partition(class_of, len(axes), tallied)
        annealing.link_all(space, constraints, partition)
        return partition, float((partition.costs * partition.sizes).sum() / size)

    progress(Stage.GROUPING, 0, 0)
    partition, cost = cut(np.zeros(size, np.int64))
    if rounds and cost and any(isinstance(axis, Tree) for axis in axes):
        partition, cost = min(
            (partition, cost), cut(bottom_up_classes(space, constraints, cost)), key=itemgetter(1)
        )
    best, least = partition.class_of.astype(np.int32), cost
    extra = min(_MOST_EXTRA, max(1, _SMALL_TABLE // size))
    sweeps, draws = rounds * _SWEEPS * extra, annealing.draws_for(size)
    for done in range(1, sweeps + 1):
        if cost == 0 or len(partition.sizes) == 1:
            break
        steps = (_REACH ** rng.random(draws)).astype(np.int64)
        steps *= rng.integers(2, size=draws) * 2 - 1
        temperature = _TEMPERATURE * extra**0.4 * cost * (1 - done / sweeps)
        tolerances = rng.exponential(temperature, draws) + NO_GAIN
        annealing.sweep(
            space, constraints, partition, nearby_order(axes, rng), steps, tolerances, largest
        )
        progress(Stage.GROUPING, done, sweeps)
        if done % _SWEEPS == 0:
            partition, cost = cut(partition.class_of)
            if cost < least:
                best, least = partition.class_of.astype(np.int32), cost
    return best[people]
