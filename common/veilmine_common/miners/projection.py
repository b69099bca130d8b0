"""One item's view of some rows: the items that it is frequent with, and what holds those."""

from typing import NamedTuple, Self

import numpy as np

from veilmine_common.miners.database import Database
from veilmine_common.miners.kernel import Words, inner_kernel, prefetch, signed, unsigned
from veilmine_common.miners.rows import HEADING, LENGTH, WEIGHT, Cells, Rows, merge_equal

_LOOKAHEAD = 12
_PLANES = 32
_FEWEST_ROWS_TO_MERGE = 200


class Projection(NamedTuple):
    """Scratch space for one thread. Its rows number the partners from 0, as slots."""

    cells: Cells
    # For each item. Both are left all zero, so that a call never costs one step per item.
    tally: Cells
    slot_plus_one: Cells
    met: Cells
    # For each slot.
    partners: Cells
    counts: Cells
    buckets: Cells
    # For each bit of a weight, where the next row with that bit goes in a bitmap.
    next_bits: Cells

    @classmethod
    def of_size(cls, database: Database, cells: int) -> Self:
        tally, slots, met, partners, counts = np.zeros((5, database.item_count + 1), np.uint32)
        most_rows = int(np.diff(database.indexed.rows.holder_starts).max(initial=0))
        rows, buckets, next_bits = (
            np.empty(size, dtype=np.uint32)
            for size in (cells + HEADING, 4 * most_rows + 2, _PLANES)
        )
        return cls(rows, tally, slots, met, partners, counts, buckets, next_bits)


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
    size, met = _gather(rows, item, whole, into)
    partners = _pick_partners(into, met, min_count)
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
def plan_bitmaps(projection: Projection, size: int) -> tuple[int, int]:
    """The words in a bitmap, and its last plane.

    A word of plane p counts 2**p times, and a row has a bit in each plane that its weight has.
    Where that saves little, plane 0 is the only one, and holds a bit for each basket.
    """
    cells, next_bits = projection.cells, projection.next_bits
    for plane in range(_PLANES):
        next_bits[plane] = 0
    row = baskets = top = 0
    while row < size:
        weight, plane = signed(cells[row + WEIGHT]), 0
        baskets += weight
        while weight > 1:
            next_bits[plane] += weight & 1
            weight, plane = weight >> 1, plane + 1
        next_bits[plane] += 1
        top = max(top, plane)
        row += HEADING + cells[row + LENGTH]
    words = 0
    for plane in range(top + 1):
        words, next_bits[plane] = words + ((next_bits[plane] + 63) >> 6), 64 * words
    plain_words = (baskets + 63) >> 6
    return (plain_words, 0) if plain_words <= words else (words, top)


@inner_kernel
def fill_bitmaps(projection: Projection, extent: Extent, words: int, top: int, into: Words) -> None:
    """First the plane of each word, then one bitmap for each slot."""
    cells, next_bits = projection.cells, projection.next_bits
    for word in range(words * (extent.partners + 1)):
        into[word] = 0
    row = 0
    while row < extent.cells:
        weight, stop = signed(cells[row + WEIGHT]), row + HEADING + cells[row + LENGTH]
        plane = 0
        while weight:
            for _ in range(weight if plane == top else weight & 1):
                bit = signed(next_bits[plane])
                next_bits[plane] += 1
                word, mask = bit >> 6, np.uint64(1) << np.uint64(bit & 63)
                into[word] = plane
                for position in range(row + HEADING, stop):
                    into[unsigned((cells[unsigned(position)] + 1) * words + word)] |= mask
            weight, plane = 0 if plane == top else weight >> 1, plane + 1
        row = stop


@inner_kernel
def _gather(rows: Rows, item: int, whole: bool, into: Projection) -> tuple[int, int]:
    """Copy the rows, so that each is fetched from memory once. Returns the cells and items met."""
    cells, tally = rows.cells, into.tally
    size = met = 0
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
            into.cells[unsigned(end)], into.met[unsigned(met)] = other, other
            end += 1
            met += tally[other] == 0
            tally[other] += weight
        into.cells[size + WEIGHT], into.cells[size + LENGTH] = weight, end - size - HEADING
        size = end
    return size, met


@inner_kernel
def _pick_partners(into: Projection, met: int, min_count: int) -> int:
    tally, partners = into.tally, into.partners
    found = 0
    for position in range(met):
        other = into.met[position]
        partners[unsigned(found)] = other
        is_frequent = tally[other] >= min_count
        found += is_frequent
        tally[other] *= is_frequent
    _shell_sort(partners, found)
    for slot in range(found):
        into.counts[slot], tally[partners[slot]] = tally[partners[slot]], 0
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
