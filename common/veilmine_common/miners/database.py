"""Baskets as the miners want them: frequent items only, numbered from the rarest up.

Extending an itemset only by more common items keeps every projection small.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from veilmine_common.miners.kernel import inner_kernel, kernel, prefetch, signed, unsigned
from veilmine_common.miners.vectors import CELLS_PER_BLOCK
from veilmine_common.ragged import Ints, Ragged, tally

# MERGED: Baskets as rows in one flat array, with equal ones merged.
#
# A row is its weight, its length, and then its items from the commonest down. So the items that
# can extend an item are those before it.

# Unsigned, which spares a kernel the test for a negative index.
Cells = NDArray[np.uint32]
WEIGHT, LENGTH, HEADING = 0, 1, 2
# 2**64 over the golden ratio, which spreads neighbouring keys.
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class Rows(NamedTuple):
    # A view, with a block of readable room behind it.
    cells: Cells
    # The rows with item i begin at holders[holder_starts[i]:holder_starts[i + 1]].
    holder_starts: Cells
    holders: Cells


@kernel
def count_items(labels: Ints, counts: Ints) -> None:
    for position in range(len(labels)):
        counts[unsigned(labels[position])] += 1


@kernel
def transpose(starts: Ints, values: Ints, new_starts: Ints, new_values: Ints) -> None:
    """`new_starts` comes in with each new row's length, one place to the right."""
    total = 0
    for row in range(1, len(new_starts)):
        total, new_starts[row] = total + new_starts[row], total
    for row in range(len(starts) - 1):
        for position in range(starts[row], starts[row + 1]):
            cursor = unsigned(values[position] + 1)
            new_values[new_starts[cursor]] = row
            new_starts[cursor] += 1


@kernel
def keep_frequent(
    starts: Ints, labels: Ints, item_of_label: Ints, cells: Cells, buckets: Cells
) -> int:
    """Fill `cells` with merged rows whose items are not in order yet. Returns the cells used."""
    size = 0
    for basket in range(len(starts) - 1):
        stop = size + HEADING
        for position in range(starts[basket], starts[basket + 1]):
            item = item_of_label[unsigned(labels[unsigned(position)])]
            cells[unsigned(stop)] = item
            stop += item >= 0
        cells[size + WEIGHT], cells[size + LENGTH] = 1, stop - size - HEADING
        size = stop if stop > size + HEADING else size
    return merge_equal(cells, size, len(starts) - 1, buckets)


@kernel
def order_and_index(rows: Rows, spans: Ints) -> None:
    """Index rows whose items come in any order, and put those items in order.

    `spans` receives, for each item, the cells that its rows take up to that item.
    """
    cells, holder_starts, holders = rows
    index_holders(cells, holder_starts, holders)
    row = 0
    while row < len(cells):
        length, cells[row + LENGTH] = cells[row + LENGTH], 0
        row += HEADING + length
    for item in range(len(holder_starts) - 2, -1, -1):
        span = 0
        for holder in range(holder_starts[item], holder_starts[item + 1]):
            prefetch(cells, holders[unsigned(min(holder + 16, len(holders) - 1))])
            at = unsigned(holders[holder] + LENGTH)
            length = cells[at]
            cells[at + unsigned(1) + length], cells[at] = item, length + 1
            span += HEADING + length
        spans[item] = span


@inner_kernel
def index_holders(cells: Cells, holder_starts: Cells, holders: Cells) -> None:
    for item in range(len(holder_starts)):
        holder_starts[item] = 0
    row = 0
    while row < len(cells):
        stop = row + HEADING + cells[row + LENGTH]
        for position in range(row + HEADING, stop):
            holder_starts[unsigned(cells[unsigned(position)] + 1)] += 1
        row = stop
    total = 0
    for item in range(1, len(holder_starts)):
        total, holder_starts[item] = total + holder_starts[item], total
    row = 0
    while row < len(cells):
        stop = row + HEADING + cells[row + LENGTH]
        for position in range(row + HEADING, stop):
            cursor = unsigned(cells[unsigned(position)] + 1)
            holders[holder_starts[cursor]] = row
            holder_starts[cursor] += 1
        row = stop


@inner_kernel
def merge_equal(cells: Cells, size: int, row_count: int, buckets: Cells) -> int:
    """In place, returning the new size. There must be four buckets for each row."""
    bits = 1
    while 1 << bits < 2 * row_count:
        bits += 1
    for bucket in range(1 << bits):
        buckets[bucket] = 0
    row = kept = 0
    while row < size:
        width, weight = HEADING + cells[row + LENGTH], cells[row + WEIGHT]
        spread = np.uint64(0)
        for offset in range(LENGTH, width):
            cell = cells[unsigned(row + offset)]
            cells[unsigned(kept + offset)] = cell
            # A rotation, so that no step waits for the multiplication in the one before.
            spread = (spread << np.uint64(7) | spread >> np.uint64(57)) + cell * HASH_MULTIPLIER
        bucket = signed(spread * HASH_MULTIPLIER >> np.uint64(64 - bits))
        # A bucket holds the position of a row's length, which is never 0.
        while buckets[bucket] and not _are_equal(cells, buckets[bucket], kept + LENGTH, width - 1):
            bucket = (bucket + 1) & ((1 << bits) - 1)
        if buckets[bucket]:
            cells[buckets[bucket] - LENGTH] += weight
        else:
            buckets[bucket], cells[kept + WEIGHT] = kept + LENGTH, weight
            kept += width
        row += width
    return kept


@inner_kernel
def _are_equal(cells: Cells, left: int, right: int, count: int) -> bool:
    for offset in range(count):
        if cells[unsigned(left + offset)] != cells[unsigned(right + offset)]:
            return False
    return True


class Indexed(NamedTuple):
    rows: Rows
    # The most cells that one item's rows take, up to that item.
    widest_projection: int


@dataclass(frozen=True, eq=False)
class Database:
    # In the caller's own numbers, rare items too.
    baskets: Ragged
    label_count: int
    # The caller's number for each item, and its count.
    labels: Ints
    counts: Ints

    @classmethod
    def of_baskets(cls, baskets: Ragged, label_count: int, min_count: int) -> Self:
        counts = np.zeros(label_count, dtype=np.int64)
        count_items(baskets.values, counts)
        return cls._rarest_first(baskets, counts, min_count)

    @classmethod
    def of_columns(cls, baskets_of_label: Ragged, basket_count: int, min_count: int) -> Self:
        starts = np.concatenate(([0], tally(baskets_of_label.values, basket_count)))
        baskets = Ragged(starts, np.empty_like(baskets_of_label.values))
        transpose(baskets_of_label.starts, baskets_of_label.values, starts, baskets.values)
        return cls._rarest_first(baskets, baskets_of_label.lengths(), min_count)

    @classmethod
    def in_given_order(cls, baskets: Ragged, item_count: int) -> Self:
        """Keep every item under its number, as a part of a larger database must."""
        return cls(baskets, item_count, np.arange(item_count), tally(baskets.values, item_count))

    @classmethod
    def _rarest_first(cls, baskets: Ragged, counts: Ints, min_count: int) -> Self:
        frequent = np.flatnonzero(counts >= min_count)
        labels = frequent[np.argsort(counts[frequent], kind="stable")]
        return cls(baskets, len(counts), labels, counts[labels])

    def at(self, min_count: int) -> Self:
        """For a higher threshold."""
        kept = self.counts >= min_count
        return type(self)(self.baskets, self.label_count, self.labels[kept], self.counts[kept])

    @property
    def item_count(self) -> int:
        return len(self.labels)

    @cached_property
    def item_of_label(self) -> Ints:
        items = np.full(self.label_count, -1, dtype=np.int32)
        items[self.labels] = np.arange(self.item_count)
        return items

    @cached_property
    def indexed(self) -> Indexed:
        baskets, purchases = self.baskets, int(self.counts.sum())
        # Pages that are never written cost no memory.
        cells = np.empty(
            purchases + HEADING * (len(baskets) + 2) + CELLS_PER_BLOCK, dtype=np.uint32
        )
        buckets = np.empty(4 * len(baskets) + 2, dtype=np.uint32)
        size = keep_frequent(baskets.starts, baskets.values, self.item_of_label, cells, buckets)
        del buckets
        holder_starts = np.empty(self.item_count + 1, dtype=np.uint32)
        rows = Rows(cells[:size], holder_starts, np.zeros(size + 1, dtype=np.uint32))
        spans = np.zeros(self.item_count + 1, dtype=np.int64)
        order_and_index(rows, spans)
        return Indexed(rows, int(spans.max()))
