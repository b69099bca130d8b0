"""Turning columns and a guarantee into the arrays that the kernels take."""

import math
from collections.abc import Sequence

import numpy as np

from veilmine.tables.axes import Axis, Ranges, Tree, value_count
from veilmine.tables.guarantee import ROUNDING, Guarantee
from veilmine.tables.search.space import LINE, SET, SMALL_TREE, TREE, Numbers, Space
from veilmine.tables.search.validity import Rules
from veilmine.tables.values import Values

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
    positions, node_costs = np.zeros(total), np.ones((total, levels))
    node_starts = np.empty((total, levels), np.int32)
    pair_rows, bits = np.zeros(total, np.int64), np.zeros(total, np.int64)
    value_costs, rare_costs = np.zeros(len(axes)), np.zeros(len(axes))
    for column, axis in enumerate(axes):
        first, own = firsts[column], np.arange(value_count(axis))
        span = slice(first, firsts[column + 1])
        node_starts[span], node_starts[span, 0] = first, first + own
        if isinstance(axis, Ranges):
            kinds[column], positions[span] = LINE, axis.positions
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
        *(kinds, positions, node_starts, node_costs, pair_rows, np.concatenate(pair_costs)),
        *(bits, value_costs, rare_costs),
    )


def rules_of(guarantee: Guarantee, sensitive: Sequence[Values], rows: int) -> Rules:
    firsts = np.cumsum([0, *(len(column.texts) for column in sensitive)])
    values = np.zeros((len(sensitive), rows), np.int32)
    for at, column in enumerate(sensitive):
        values[at] = column.ranks + firsts[at]
    totals = np.bincount(values.ravel(), minlength=firsts[-1]).astype(np.float64)
    running = np.cumsum(totals) - rows * np.repeat(np.arange(len(sensitive)), np.diff(firsts))
    kind, link = guarantee.diversity, guarantee.dlink
    counts = np.zeros(firsts[-1] + 1, np.int64)
    return Rules(
        guarantee.k,
        0 if kind == "entropy" else int(guarantee.l),
        math.log(guarantee.l) - ROUNDING / 2 if kind == "entropy" else 0.0,
        int(guarantee.l) if kind == "recursive" else 0,
        guarantee.c - ROUNDING,
        1.0 if guarantee.t is None else guarantee.t + ROUNDING / 2,
        link.values if link else 0,
        float(link.probability) if link else 0.0,
        float(link.other_rows or rows) if link else 0.0,
        values,
        np.sort(values),
        firsts,
        np.array([column.is_ordered for column in sensitive], np.bool_),
        np.where([guarantee.without_missing and v.has_gaps for v in sensitive], firsts[1:] - 1, -1),
        *(totals, np.append(0.0, np.cumsum(running))),
        *(counts, counts.copy(), counts.copy()),
        np.zeros((link.values if link else 0) + 1),
    )


def strata_of(sensitive: Sequence[Values], rows: int) -> Numbers:
    """Groups of rows with like sensitive values. Halving each keeps a class's mix."""
    strata = np.zeros(rows, np.int64)
    for column in sensitive:
        groups = column.ranks.astype(np.int64)
        if column.is_ordered and len(column.texts) > 4 * _ORDERED_STRATA:
            counts = np.bincount(groups)
            groups = ((np.cumsum(counts) - counts) * _ORDERED_STRATA // rows)[groups]
        strata = np.unique(strata << 32 | groups, return_inverse=True)[1]
    return strata % _MOST_STRATA
