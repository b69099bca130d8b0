"""Projecting rows onto one item: the rows that hold it, cut down to its frequent extensions.

Most rows are short, so a loop over each would spend its time on mispredicted ends. They are copied
in blocks into one run of items, which is tallied and filtered with no regard to rows.
"""

from typing import NamedTuple, Self

import numpy as np

from veilmine_common.miners.database import (
    HEADER,
    LENGTH,
    WEIGHT,
    Database,
    Uints,
    WeightedRows,
    merge_equal,
)
from veilmine_common.miners.kernel import inner_kernel, prefetch, signed, sort_first, unsigned
from veilmine_common.miners.vectors import (
    CELLS_PER_BLOCK,
    cells_at_least,
    cells_equal_to,
    copy_block,
    lowest_bit,
)

# One for each bit of a weight.
PLANES = 32

# How many rows ahead `_gather` prefetches, and how much of each.
_LOOKAHEAD = 12
_BLOCKS_FETCHED_AHEAD = 3
# With more items than this for each gathered cell, sorting beats a scan of the tally.
_ITEMS_SCANNED_PER_CELL = 12
_FEWEST_ROWS_TO_MERGE = 200


class Extensions(NamedTuple):
    """The extensions are the items that are frequent with the projected one, ascending.

    An extension's position here is its slot.
    """

    items: Uints
    counts: Uints


class _Run(NamedTuple):
    """The run holds the gathered rows' items, one after another."""

    items: Uints
    # For each position, how many of the items before it are extensions.
    kept_before: Uints
    # For each row.
    ends: Uints
    weights: Uints


class Projection(NamedTuple):
    """A projection is one thread's reusable arrays for projected rows, whose items are slots."""

    cells: Uints
    extensions: Extensions
    run: _Run
    # For each item. Both are left all zero, so that a call never costs one step per item.
    tally: Uints
    slot_plus_one: Uints
    buckets: Uints
    # For each bit of a weight, where the next row with that bit goes in a bitmap.
    next_bits: Uints

    @classmethod
    def of_size(cls, database: Database, cells: int) -> Self:
        """Allocate one that can hold this many cells."""
        tally, slots, *extensions = np.zeros((4, database.item_count + CELLS_PER_BLOCK), np.uint32)
        most_rows = int(np.diff(database.indexed.rows.occurrence_starts).max(initial=0))
        rows, items, kept_before = np.empty((3, cells + HEADER + CELLS_PER_BLOCK), np.uint32)
        run = _Run(items, kept_before, *np.empty((2, most_rows), np.uint32))
        buckets, next_bits = (np.empty(size, np.uint32) for size in (4 * most_rows + 2, PLANES))
        return cls(rows, Extensions(*extensions), run, tally, slots, buckets, next_bits)


class Extent(NamedTuple):
    """An extent says how much of a projection is in use."""

    extensions: int
    cells: int
    rows: int
    # The pairs of items in all its rows.
    pairs: int


@inner_kernel
def project(rows: WeightedRows, item: int, min_count: int, whole: bool, into: Projection) -> Extent:
    """Project the rows with `item`, cut before it unless they are wanted `whole`.

    Rows that can hold no pair are left out, since single extensions are counted already.
    """
    row_count, size = _gather(rows, item, whole, into)
    items, tally = into.run.items[:size], into.tally
    for position in range(size):
        tally[items[position]] += 1
    tally[item] = 0
    first, last = 0 if whole else item + 1, len(rows.occurrence_starts) - 1
    if last - first <= _ITEMS_SCANNED_PER_CELL * size:
        extensions = _scan_tally(tally, first, last, min_count, into.extensions)
    else:
        extensions = _sort_tallied(items, tally, into.slot_plus_one, min_count, into.extensions)
    shortest = 1 if whole else 2
    if extensions < shortest:
        return Extent(extensions, 0, 0, 0)
    _keep_extensions(into, size, extensions)
    return _write_rows(into, row_count, extensions, shortest)


@inner_kernel
def merged(projection: Projection, extent: Extent) -> Extent:
    """Merge a projection's equal rows if they are many and dense, for only then are many equal."""
    if extent.rows < _FEWEST_ROWS_TO_MERGE or 4 * extent.cells < extent.rows * extent.extensions:
        return extent
    cells = merge_equal(projection.cells, extent.cells, extent.rows, projection.buckets)
    share = cells / extent.cells
    return Extent(extent.extensions, cells, int(extent.rows * share), int(extent.pairs * share))


@inner_kernel
def _gather(rows: WeightedRows, item: int, whole: bool, into: Projection) -> tuple[int, int]:
    """Fill the run, and tally all but the first basket of each row. Return its rows and size."""
    cells, occurrences, run = rows.cells, rows.occurrences, into.run
    first, stop = signed(rows.occurrence_starts[item]), signed(rows.occurrence_starts[item + 1])
    size = 0
    for number in range(stop - first):
        ahead = occurrences[unsigned(min(first + number + _LOOKAHEAD, stop - 1))]
        for block in range(_BLOCKS_FETCHED_AHEAD):
            prefetch(cells, ahead + block * CELLS_PER_BLOCK)
        row = signed(occurrences[unsigned(first + number)])
        start, weight = row + HEADER, cells[unsigned(row + WEIGHT)]
        if whole:
            length = signed(cells[row + LENGTH])
            _copy(cells, start, length, run.items, size)
        else:
            length = _copy_up_to(item, cells, start, run.items, size)
        if weight > 1:
            for position in range(start, start + length):
                into.tally[cells[unsigned(position)]] += weight - 1
        size += length
        run.ends[number], run.weights[number] = size, weight
    return stop - first, size


@inner_kernel
def _scan_tally(tally: Uints, first: int, stop: int, min_count: int, into: Extensions) -> int:
    """Collect the frequent items by scanning the tally, zero it, and return how many they are."""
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
def _sort_tallied(
    tallied: Uints, tally: Uints, spare: Uints, min_count: int, into: Extensions
) -> int:
    """Do as `_scan_tally`, for a few purchases among very many items.

    `spare` is as long as the tally, and stays all zero.
    """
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


@inner_kernel
def _keep_extensions(into: Projection, size: int, extensions: int) -> None:
    """Leave only the extensions in the run, as slots."""
    run = into.run
    for slot in range(extensions):
        into.slot_plus_one[into.extensions.items[slot]] = slot + 1
    kept = 0
    for position in range(size):
        slot = into.slot_plus_one[run.items[position]]
        run.items[unsigned(kept)], run.kept_before[position] = slot - 1, kept
        kept += slot != 0
    run.kept_before[size] = kept
    for slot in range(extensions):
        into.slot_plus_one[into.extensions.items[slot]] = 0


@inner_kernel
def _write_rows(into: Projection, row_count: int, extensions: int, shortest: int) -> Extent:
    """Turn the run back into weighted rows, without those shorter than `shortest`."""
    cells, run = into.cells, into.run
    start = size = kept = pairs = 0
    for row in range(row_count):
        length = run.kept_before[run.ends[row]] - start
        cells[unsigned(size + WEIGHT)], cells[unsigned(size + LENGTH)] = run.weights[row], length
        _copy(run.items, start, length, cells, size + HEADER)
        size += (HEADER + length) * (length >= shortest)
        kept += length >= shortest
        pairs += length * (length - 1) >> 1
        start += length
    return Extent(extensions, size, kept, pairs)


@inner_kernel
def _copy(source: Uints, start: int, length: int, target: Uints, at: int) -> None:
    copy_block(source, start, target, at)
    for done in range(CELLS_PER_BLOCK, length, CELLS_PER_BLOCK):
        copy_block(source, start + done, target, at + done)


@inner_kernel
def _copy_up_to(item: int, source: Uints, start: int, target: Uints, at: int) -> int:
    """Copy the cells before the item, which must be there, and return how many they are."""
    done = 0
    while True:
        matches = cells_equal_to(source, start + done, item)
        copy_block(source, start + done, target, at + done)
        if matches:
            return done + lowest_bit(matches)
        done += CELLS_PER_BLOCK
