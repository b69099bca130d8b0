"""The quasi-identifiers as the kernels see them, and what a class costs in each.

No kernel of the search may allocate an array, and compiling them is most of a first run.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from veilmine.anonymity.generalization import ColumnAxis, Ranges, Tree, value_count
from veilmine_common.miners.kernel import inner_kernel, kernel, popcount, unsigned
from veilmine_common.ragged import Floats

_Function = TypeVar("_Function", bound=Callable[..., Any])

Int64s = NDArray[np.int64]

# The kinds of column. A small tree is one whose costs fit in a table of all pairs of leaves.
RANGE, SMALL_TREE, TREE, SET = range(4)
# A class's extent in one column: its lowest and highest rank, and the bits of its set of values.
# The last three say what is left if one person goes.
LOW, HIGH, BITS, NEXT_LOW, NEXT_HIGH, REPEATED_BITS = range(6)
NO_RANK = 2**31 - 1
# A gain under this is the rounding of floats.
NO_GAIN = 1e-9

_SMALL_TREE_LEAVES = 256
_SET_BITS = 62


class Space(NamedTuple):
    """The people as points, with one axis for each quasi-identifier.

    Each value has a rank, and the ranks of all columns are numbered together. A hierarchy's values
    are ranked depth first, so a class's lowest and highest rank decide its node as they do a range.
    """

    ranks: NDArray[np.int32]  # By person and column.
    kinds: Int64s
    # RANGE: where each rank lies as a lower and as an upper end. Values that are not numbers lie
    # more than 1 from all others.
    positions: Floats
    upper_positions: Floats
    # Trees, by rank and level from the leaf up: the first rank under the node, and its cost.
    node_starts: NDArray[np.int32]
    node_costs: Floats
    # SMALL_TREE: the cost of each pair of ranks is at `pair_rows[low] + high`.
    pair_rows: Int64s
    pair_costs: Floats
    # SET: each rank's bit. Bit 0 stands for the rare values, and past 62 values bits are shared.
    bits: Int64s
    value_costs: Floats  # By column.
    rare_costs: Floats


def non_inlined_kernel(function: _Function) -> _Function:
    """Make a kernel that allocates no array, and is not copied into each of its callers."""
    return kernel(function, _nrt=False)


def space_of(axes: Sequence[ColumnAxis]) -> Space:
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
        ranks=ranks.astype(np.int32),
        kinds=kinds,
        positions=lower,
        upper_positions=upper,
        node_starts=node_starts,
        node_costs=node_costs,
        pair_rows=pair_rows,
        pair_costs=np.concatenate(pair_costs),
        bits=bits,
        value_costs=value_costs,
        rare_costs=rare_costs,
    )


@inner_kernel
def cell_cost(space: Space, column: int, low: int, high: int, bits: int) -> float:
    """The cost of one column's cell, from 0 to 1, for a class with this extent."""
    kind = space.kinds[column]
    cost: float
    if kind == SMALL_TREE:
        cost = space.pair_costs[unsigned(space.pair_rows[unsigned(low)] + high)]
    elif kind == RANGE:
        cost = min(1.0, space.upper_positions[unsigned(high)] - space.positions[unsigned(low)])
    elif kind == SET:
        values = max(2, popcount(np.uint64(bits))) if low != high else bits & 1
        cost = values * space.value_costs[column] + (bits & 1) * space.rare_costs[column]
    else:
        level = 0
        while space.node_starts[high, level] > low:
            level += 1
        cost = space.node_costs[high, level]
    return cost
