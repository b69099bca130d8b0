"""The extent of some rows: for each column, the lowest and highest rank and the set's bits."""

from veilmine.tables.search.compiling import called, inlined
from veilmine.tables.search.space import BITS, HIGH, LOW, NO_RANK, Numbers, Space, cell_cost


@inlined
def clear(extents: Numbers, slot: int) -> None:
    for column in range(extents.shape[1]):
        extents[slot, column, LOW] = NO_RANK
        extents[slot, column, HIGH] = -1
        extents[slot, column, BITS] = 0


@inlined
def add_row(space: Space, extents: Numbers, slot: int, row: int) -> None:
    for column in range(extents.shape[1]):
        rank = space.ranks[row, column]
        extents[slot, column, LOW] = min(extents[slot, column, LOW], rank)
        extents[slot, column, HIGH] = max(extents[slot, column, HIGH], rank)
        extents[slot, column, BITS] |= space.bits[rank]


@called
def join(extents: Numbers, slot: int, one: int, other: int) -> None:
    for column in range(extents.shape[1]):
        extents[slot, column, LOW] = min(extents[one, column, LOW], extents[other, column, LOW])
        extents[slot, column, HIGH] = max(extents[one, column, HIGH], extents[other, column, HIGH])
        extents[slot, column, BITS] = extents[one, column, BITS] | extents[other, column, BITS]


@called
def joint_cost(space: Space, extents: Numbers, one: int, other: int) -> float:
    """What each row would cost in a class with both extents."""
    cost = 0.0
    for column in range(extents.shape[1]):
        low = min(extents[one, column, LOW], extents[other, column, LOW])
        high = max(extents[one, column, HIGH], extents[other, column, HIGH])
        bits = extents[one, column, BITS] | extents[other, column, BITS]
        cost += cell_cost(space, column, low, high, bits)
    return cost
