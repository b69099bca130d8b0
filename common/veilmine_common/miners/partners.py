"""Picking the frequent items out of a tally, in ascending order, and leaving the tally all zero."""

from typing import NamedTuple

from veilmine_common.miners.kernel import inner_kernel, unsigned
from veilmine_common.miners.rows import Cells
from veilmine_common.miners.sorting import sort_first
from veilmine_common.miners.vectors import CELLS_PER_BLOCK, cells_at_least, lowest_bit


class Partners(NamedTuple):
    """For each slot."""

    items: Cells
    counts: Cells


@inner_kernel
def partners_among(tally: Cells, first: int, stop: int, min_count: int, into: Partners) -> int:
    found = 0
    for block in range(first, stop, CELLS_PER_BLOCK):
        frequent = cells_at_least(tally, block, min_count)
        while frequent:
            item, slot = unsigned(block + lowest_bit(frequent)), unsigned(found)
            into.items[slot], into.counts[slot] = item, tally[item]
            found += 1
            frequent &= frequent - 1
    for item in range(unsigned(first), unsigned(stop)):
        tally[item] = 0
    return found


@inner_kernel
def partners_in(tallied: Cells, tally: Cells, spare: Cells, min_count: int, into: Partners) -> int:
    """For a few purchases among very many items. `spare` is like the tally, and stays all zero."""
    found = 0
    for position in range(len(tallied)):
        item = tallied[position]
        if tally[item] >= min_count:
            into.items[found], spare[item] = item, tally[item]
            found += 1
        tally[item] = 0
    sort_first(into.items, found)
    for slot in range(found):
        into.counts[slot], spare[into.items[slot]] = spare[into.items[slot]], 0
    return found
