"""The quasi-identifiers as the kernels see them, and what a class costs in one of them.

A row here is a person, with the median of each column if the table has several rows of theirs.
Each value has a rank, and the ranks of all columns are numbered together. A hierarchy's values
are ranked depth first, so a class's lowest and highest rank decide its node as they do a range.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from veilmine.tables.search.compiling import inlined
from veilmine_common.miners.kernel import popcount, unsigned
from veilmine_common.ragged import Floats

Numbers = NDArray[np.int64]

LINE, SMALL_TREE, TREE, SET = range(4)
# A class's extent in one column. The last three say what is left if one row goes.
LOW, HIGH, BITS, NEXT_LOW, NEXT_HIGH, REPEATED_BITS = range(6)
NO_RANK = 2**31 - 1


class Space(NamedTuple):
    ranks: NDArray[np.int32]  # By row and column.
    kinds: Numbers
    # LINE: where each rank lies as a lower and as an upper end. Values that are not numbers lie
    # more than 1 from all others.
    positions: Floats
    upper_positions: Floats
    # Trees, by rank and level from the leaf up: the first rank under the node, and its cost.
    node_starts: NDArray[np.int32]
    node_costs: Floats
    # SMALL_TREE: the cost of each pair of ranks is at `pair_rows[low] + high`.
    pair_rows: Numbers
    pair_costs: Floats
    # SET: each rank's bit. Bit 0 stands for the rare values, and past 62 values bits are shared.
    bits: Numbers
    value_costs: Floats  # By column.
    rare_costs: Floats


@inlined
def cell_cost(space: Space, column: int, low: int, high: int, bits: int) -> float:
    kind = space.kinds[column]
    cost: float
    if kind == SMALL_TREE:
        cost = space.pair_costs[unsigned(space.pair_rows[unsigned(low)] + high)]
    elif kind == LINE:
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
