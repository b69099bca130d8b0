"""The extent of some rows: for each column, the lowest and highest rank and the set's bits."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from veilmine_common.miners.kernel import kernel, popcount, unsigned
from veilmine_common.ragged import Floats

# MERGED: Kernels that make no array, in three kinds. Compiling them is most of a first run.

_Function = TypeVar("_Function", bound=Callable[..., Any])

# What only kernels call is cached as part of them, and needs no wrapper to unpack its tuples.
_CALLED = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def entry(function: _Function) -> _Function:
    return kernel(function, _nrt=False, no_cfunc_wrapper=True)


def called(function: _Function) -> _Function:
    return cast(_Function, numba.njit(error_model="numpy", **_CALLED)(function))


def inlined(function: _Function) -> _Function:
    return cast(_Function, numba.njit(error_model="numpy", forceinline=True, **_CALLED)(function))


# MERGED: The quasi-identifiers as the kernels see them, and what a class costs in one of them.
#
# A row here is a person, with the median of each column if the table has several rows of theirs.
# Each value has a rank, and the ranks of all columns are numbered together. A hierarchy's values
# are ranked depth first, so a class's lowest and highest rank decide its node as they do a range.

Int64s = NDArray[np.int64]

RANGE, SMALL_TREE, TREE, SET = range(4)
# A class's extent in one column. The last three say what is left if one row goes.
LOW, HIGH, BITS, NEXT_LOW, NEXT_HIGH, REPEATED_BITS = range(6)
NO_RANK = 2**31 - 1


class Space(NamedTuple):
    ranks: NDArray[np.int32]  # By row and column.
    kinds: Int64s
    # LINE: where each rank lies as a lower and as an upper end. Values that are not numbers lie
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


@inlined
def cell_cost(space: Space, column: int, low: int, high: int, bits: int) -> float:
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


# MERGED: The scratch arrays of the cuts.

# A column's values go into at most this many bins, and a cut takes a run of bins from the rest.
BINS = 64
CUTS_PER_COLUMN = 3 * BINS
# Slots for extents: the bins, what lies before each, what lies from each on, and three more.
BEFORE, FROM = BINS, 2 * BINS + 1
RUN, WHOLE, REST = 3 * BINS + 2, 3 * BINS + 3, 3 * BINS + 4
# A gain under this is the rounding of floats.
NO_GAIN = 1e-9


class Scratch(NamedTuple):
    extents: Int64s
    # The rows in each bin, and the bins that have any.
    sizes: Int64s
    filled: Int64s
    # Each candidate's column, first bin and last bin.
    cuts: Int64s
    gains: Floats
    keys: Int64s
    halves: Int64s
    # A stack of the ends of the parts that are still to be cut.
    pending: Int64s


def new_scratch(size: int, columns: int) -> Scratch:
    cuts = CUTS_PER_COLUMN * columns
    return Scratch(
        np.zeros((REST + 1, columns, 3), np.int64),
        np.zeros(BINS, np.int64),
        np.zeros(BINS, np.int64),
        np.zeros((cuts, 3), np.int64),
        np.zeros(cuts),
        *(np.zeros(size + 1, np.int64) for _ in range(3)),
    )


@inlined
def clear(extents: Int64s, slot: int) -> None:
    for column in range(extents.shape[1]):
        extents[slot, column, LOW] = NO_RANK
        extents[slot, column, HIGH] = -1
        extents[slot, column, BITS] = 0


@inlined
def add_person(space: Space, extents: Int64s, slot: int, person: int) -> None:
    for column in range(extents.shape[1]):
        rank = space.ranks[person, column]
        extents[slot, column, LOW] = min(extents[slot, column, LOW], rank)
        extents[slot, column, HIGH] = max(extents[slot, column, HIGH], rank)
        extents[slot, column, BITS] |= space.bits[rank]


@called
def join(extents: Int64s, slot: int, one: int, other: int) -> None:
    for column in range(extents.shape[1]):
        extents[slot, column, LOW] = min(extents[one, column, LOW], extents[other, column, LOW])
        extents[slot, column, HIGH] = max(extents[one, column, HIGH], extents[other, column, HIGH])
        extents[slot, column, BITS] = extents[one, column, BITS] | extents[other, column, BITS]


@called
def joint_cost(space: Space, extents: Int64s, one: int, other: int) -> float:
    """What each row would cost in a class with both extents."""
    cost = 0.0
    for column in range(extents.shape[1]):
        low = min(extents[one, column, LOW], extents[other, column, LOW])
        high = max(extents[one, column, HIGH], extents[other, column, HIGH])
        bits = extents[one, column, BITS] | extents[other, column, BITS]
        cost += cell_cost(space, column, low, high, bits)
    return cost
