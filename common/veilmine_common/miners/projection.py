"""One item's view of some rows: the items that it is frequent with, and what holds those."""

from typing import NamedTuple, Self

import numpy as np

from veilmine_common.miners.database import Database
from veilmine_common.miners.kernel import inner_kernel, prefetch, unsigned
from veilmine_common.miners.rows import HEADING, LENGTH, WEIGHT, Cells, Rows, merge_equal

_LOOKAHEAD = 12
PLANES = 32
_ITEMS_SCANNED_PER_CELL = 3
_FEWEST_ROWS_TO_MERGE = 200


class Projection(NamedTuple):
    """Scratch space for one thread. Its rows number the partners from 0, as slots."""

    cells: Cells
    # For each item. Both are left all zero, so that a call never costs one step per item.
    tally: Cells
    slot_plus_one: Cells
    # For each slot.
    partners: Cells
    counts: Cells
    buckets: Cells
    # For each bit of a weight, where the next row with that bit goes in a bitmap.
    next_bits: Cells

    @classmethod
    def of_size(cls, database: Database, cells: int) -> Self:
        tally, slots, partners, counts = np.zeros((4, database.item_count + 1), np.uint32)
        most_rows = int(np.diff(database.indexed.rows.holder_starts).max(initial=0))
        rows, buckets, next_bits = (
            np.empty(size, dtype=np.uint32) for size in (cells + HEADING, 4 * most_rows + 2, PLANES)
        )
        return cls(rows, tally, slots, partners, counts, buckets, next_bits)


class Extent(NamedTuple):
    """How much of a projection is in use."""

    partners: int
    cells: int
    rows: int
    # The pairs of items in all its rows.
    pairs: int


@inner_kernel
def project(rows: Rows, item: int, min_count: int, whole: bool, into: Projection) -> Extent:
    """The rows with `item`, cut before it unless they are wanted `whole`.

    Rows are left out that can hold no pair, since single partners are counted already.
    """
    size = _gather(rows, item, whole, into)
    first, last = 0 if whole else item + 1, len(rows.holder_starts) - 1
    if last - first <= _ITEMS_SCANNED_PER_CELL * size:
        partners = _partners_among(into, first, last, min_count)
    else:
        partners = _partners_in_rows(into, size, min_count)
    shortest = 1 if whole else 2
    if partners < shortest:
        return Extent(partners, 0, 0, 0)
    cells = into.cells
    for slot in range(partners):
        into.slot_plus_one[into.partners[slot]] = slot + 1
    row = kept = row_count = pairs = 0
    while row < size:
        weight, stop, end = cells[row + WEIGHT], row + HEADING + cells[row + LENGTH], kept + HEADING
        for position in range(row + HEADING, stop):
            slot = into.slot_plus_one[cells[unsigned(position)]]
            cells[unsigned(end)] = slot - 1
            end += slot != 0
        length = end - kept - HEADING
        cells[kept + WEIGHT], cells[kept + LENGTH] = weight, length
        kept = end if length >= shortest else kept
        row_count += length >= shortest
        pairs += length * (length - 1) >> 1
        row = stop
    for slot in range(partners):
        into.slot_plus_one[into.partners[slot]] = 0
    return Extent(partners, kept, row_count, pairs)


@inner_kernel
def merged(projection: Projection, extent: Extent) -> Extent:
    """Many rows are equal only where they are many, and hold much of what there is."""
    if extent.rows < _FEWEST_ROWS_TO_MERGE or 4 * extent.cells < extent.rows * extent.partners:
        return extent
    cells = merge_equal(projection.cells, extent.cells, extent.rows, projection.buckets)
    share = cells / extent.cells
    return Extent(extent.partners, cells, int(extent.rows * share), int(extent.pairs * share))


@inner_kernel
def _gather(rows: Rows, item: int, whole: bool, into: Projection) -> int:
    """Tally and copy the rows, so that each is fetched from memory once. Returns their size."""
    cells, tally = rows.cells, into.tally
    size = 0
    last = rows.holder_starts[item + 1] - 1
    for holder in range(rows.holder_starts[item], last + 1):
        prefetch(cells, rows.holders[min(holder + _LOOKAHEAD, last)])
        row = rows.holders[holder]
        weight, end = cells[row + WEIGHT], size + HEADING
        for position in range(row + HEADING, row + HEADING + cells[row + LENGTH]):
            other = cells[unsigned(position)]
            if other == item:
                if whole:
                    continue
                break
            into.cells[unsigned(end)] = other
            end += 1
            tally[other] += weight
        into.cells[size + WEIGHT], into.cells[size + LENGTH] = weight, end - size - HEADING
        size = end
    return size


@inner_kernel
def _partners_among(into: Projection, first: int, stop: int, min_count: int) -> int:
    found = 0
    for other in range(first, stop):
        if into.tally[unsigned(other)] >= min_count:
            into.partners[found], into.counts[found] = other, into.tally[other]
            found += 1
    for other in range(first, stop):
        into.tally[unsigned(other)] = 0
    return found


@inner_kernel
def _partners_in_rows(into: Projection, size: int, min_count: int) -> int:
    """For a few rows among very many items."""
    cells, tally, partners = into.cells, into.tally, into.partners
    found = row = 0
    while row < size:
        stop = row + HEADING + cells[row + LENGTH]
        for position in range(row + HEADING, stop):
            other = cells[unsigned(position)]
            if tally[other] >= min_count:
                # Kept here until the partners are in order.
                partners[found], into.slot_plus_one[other] = other, tally[other]
                found += 1
            tally[other] = 0
        row = stop
    _shell_sort(partners, found)
    for slot in range(found):
        into.counts[slot] = into.slot_plus_one[partners[slot]]
        into.slot_plus_one[partners[slot]] = 0
    return found


@inner_kernel
def _shell_sort(numbers: Cells, count: int) -> None:
    """numba's own sort takes seconds to compile, and these lists are short."""
    gap = 1
    while 9 * gap < count:
        gap = 3 * gap + 1
    while gap:
        for start in range(gap, count):
            moving, place = numbers[start], start
            while place >= gap and numbers[unsigned(place - gap)] > moving:
                numbers[unsigned(place)] = numbers[unsigned(place - gap)]
                place -= gap
            numbers[unsigned(place)] = moving
        gap //= 3
