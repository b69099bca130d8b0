"""The miners' input: baskets with frequent items only, numbered from the rarest up.

Extending an itemset only by commoner items keeps every projection small. Equal baskets are merged
into one weighted row. In a flat array of cells, a row is its weight, its length, and then its items
from the commonest down, so the items that can extend an item are those before it.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from veilmine_common.miners.kernel import inner_kernel, prefetch, signed, unsigned
from veilmine_common.miners.vectors import CELLS_PER_BLOCK
from veilmine_common.ragged import Ints, Ragged, tally

# Unsigned, which spares a kernel the test for a negative index.
Uints = NDArray[np.uint32]
WEIGHT, LENGTH, HEADER = 0, 1, 2
# 2**64 over the golden ratio, which spreads neighbouring keys.
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class WeightedRows(NamedTuple):
    """Weighted rows are merged baskets, with an index of the rows in which each item occurs."""

    # A view, with a block of readable room behind it.
    cells: Uints
    # The rows with item i begin at occurrences[occurrence_starts[i]:occurrence_starts[i + 1]].
    occurrence_starts: Uints
    occurrences: Uints


class IndexedRows(NamedTuple):
    """A whole database's rows, with the size that a projection of them can reach."""

    rows: WeightedRows
    # The most cells that one item's rows take, up to that item.
    widest_projection: int


@dataclass(frozen=True, eq=False)
class Database:
    """A database is some baskets and the numbering of their frequent items.

    A label is the caller's own number for an item.
    """

    # In the caller's own numbers, rare items too.
    baskets: Ragged
    label_count: int
    # The caller's number for each item, and its count.
    labels: Ints
    counts: Ints

    @classmethod
    def of_baskets(cls, baskets: Ragged, label_count: int, min_count: int) -> Self:
        counts = np.zeros(label_count, dtype=np.int64)
        _count_items(baskets.values, counts)
        return cls._rarest_first(baskets, counts, min_count)

    @classmethod
    def of_columns(cls, baskets_of_label: Ragged, basket_count: int, min_count: int) -> Self:
        """Build one from the baskets of each label, as an upload gives them."""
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
        """Return the same baskets with only the items that reach a higher threshold."""
        kept = self.counts >= min_count
        return type(self)(self.baskets, self.label_count, self.labels[kept], self.counts[kept])

    @property
    def item_count(self) -> int:
        return len(self.labels)

    @cached_property
    def item_of_label(self) -> Ints:
        """Each label's item, or -1 if it is too rare."""
        items = np.full(self.label_count, -1, dtype=np.int32)
        items[self.labels] = np.arange(self.item_count)
        return items

    @cached_property
    def indexed(self) -> IndexedRows:
        """The weighted rows, which are built when a miner first needs them."""
        baskets, purchases = self.baskets, int(self.counts.sum())
        # Pages that are never written cost no memory.
        cells = np.empty(purchases + HEADER * (len(baskets) + 2) + CELLS_PER_BLOCK, dtype=np.uint32)
        buckets = np.empty(4 * len(baskets) + 2, dtype=np.uint32)
        size = _keep_frequent(baskets.starts, baskets.values, self.item_of_label, cells, buckets)
        del buckets
        occurrence_starts = np.empty(self.item_count + 1, dtype=np.uint32)
        rows = WeightedRows(cells[:size], occurrence_starts, np.zeros(size + 1, dtype=np.uint32))
        spans = np.zeros(self.item_count + 1, dtype=np.int64)
        _order_and_index(rows, spans)
        return IndexedRows(rows, int(spans.max()))


@inner_kernel
def transpose(starts: Ints, values: Ints, new_starts: Ints, new_values: Ints) -> None:
    """Swap rows and values. `new_starts` comes in with the new lengths, one place to the right."""
    total = 0
    for row in range(1, len(new_starts)):
        total, new_starts[row] = total + new_starts[row], total
    for row in range(len(starts) - 1):
        for position in range(starts[row], starts[row + 1]):
            cursor = unsigned(values[position] + 1)
            new_values[new_starts[cursor]] = row
            new_starts[cursor] += 1


@inner_kernel
def index_occurrences(cells: Uints, occurrence_starts: Uints, occurrences: Uints) -> None:
    """List the rows that hold each item, by a counting sort."""
    for item in range(len(occurrence_starts)):
        occurrence_starts[item] = 0
    row = 0
    while row < len(cells):
        stop = row + HEADER + cells[row + LENGTH]
        for position in range(row + HEADER, stop):
            occurrence_starts[unsigned(cells[unsigned(position)] + 1)] += 1
        row = stop
    total = 0
    for item in range(1, len(occurrence_starts)):
        total, occurrence_starts[item] = total + occurrence_starts[item], total
    row = 0
    while row < len(cells):
        stop = row + HEADER + cells[row + LENGTH]
        for position in range(row + HEADER, stop):
            cursor = unsigned(cells[unsigned(position)] + 1)
            occurrences[occurrence_starts[cursor]] = row
            occurrence_starts[cursor] += 1
        row = stop


@inner_kernel
def merge_equal(cells: Uints, size: int, row_count: int, buckets: Uints) -> int:
    """Merge equal rows in place, and return the new size. Each row needs four buckets."""
    bits = 1
    while 1 << bits < 2 * row_count:
        bits += 1
    for bucket in range(1 << bits):
        buckets[bucket] = 0
    row = kept = 0
    while row < size:
        width, weight = HEADER + cells[row + LENGTH], cells[row + WEIGHT]
        hashed = np.uint64(0)
        for offset in range(LENGTH, width):
            cell = cells[unsigned(row + offset)]
            cells[unsigned(kept + offset)] = cell
            # A rotation, so that no step waits for the multiplication in the one before.
            hashed = (hashed << np.uint64(7) | hashed >> np.uint64(57)) + cell * HASH_MULTIPLIER
        bucket = signed(hashed * HASH_MULTIPLIER >> np.uint64(64 - bits))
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
def _count_items(labels: Ints, counts: Ints) -> None:
    for position in range(len(labels)):
        counts[unsigned(labels[position])] += 1


@inner_kernel
def _keep_frequent(
    starts: Ints, labels: Ints, item_of_label: Ints, cells: Uints, buckets: Uints
) -> int:
    """Fill `cells` with merged rows whose items are not in order yet. Return the cells used."""
    size = 0
    for basket in range(len(starts) - 1):
        stop = size + HEADER
        for position in range(starts[basket], starts[basket + 1]):
            item = item_of_label[unsigned(labels[unsigned(position)])]
            cells[unsigned(stop)] = item
            stop += item >= 0
        cells[size + WEIGHT], cells[size + LENGTH] = 1, stop - size - HEADER
        size = stop if stop > size + HEADER else size
    return merge_equal(cells, size, len(starts) - 1, buckets)


@inner_kernel
def _order_and_index(rows: WeightedRows, spans: Ints) -> None:
    """Index rows whose items come in any order, and put those items in order.

    `spans` receives, for each item, the cells that its rows take up to that item.
    """
    cells, occurrence_starts, occurrences = rows
    index_occurrences(cells, occurrence_starts, occurrences)
    row = 0
    while row < len(cells):
        length, cells[row + LENGTH] = cells[row + LENGTH], 0
        row += HEADER + length
    for item in range(len(occurrence_starts) - 2, -1, -1):
        span = 0
        for occurrence in range(occurrence_starts[item], occurrence_starts[item + 1]):
            prefetch(cells, occurrences[unsigned(min(occurrence + 16, len(occurrences) - 1))])
            at = unsigned(occurrences[occurrence] + LENGTH)
            length = cells[at]
            cells[at + unsigned(1) + length], cells[at] = item, length + 1
            span += HEADER + length
        spans[item] = span


@inner_kernel
def _are_equal(cells: Uints, left: int, right: int, count: int) -> bool:
    for offset in range(count):
        if cells[unsigned(left + offset)] != cells[unsigned(right + offset)]:
            return False
    return True
