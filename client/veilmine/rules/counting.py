"""Support counting: how many baskets hold each of some given itemsets."""

import numpy as np

from veilmine.io.blocks import in_threads
from veilmine.rules.tables import by_length
from veilmine_common.miners.kernel import inner_kernel, kernel, popcount, unsigned
from veilmine_common.ragged import Ints, Ragged, Words

# The bitmaps of one block of baskets take at most this many bits, and each at most the second.
_BITS_AT_ONCE = 2**27
_BASKETS_AT_ONCE = 2**14
# A word of a bitmap is counted several times as fast as a purchase is tallied.
_WORDS_PER_PURCHASE = 4


def count_itemsets(contents: Ragged, item_count: int, itemsets: Ints) -> Ints:
    """The support count of each row of `itemsets`, a matrix of items under `item_count`.

    It is quickest where rows that differ only in their last item stand together.
    """
    is_used = np.zeros(item_count, dtype=np.bool_)
    is_used[itemsets] = True
    used = int(is_used.sum())
    number_of_item = np.where(is_used, is_used.cumsum() - 1, used).astype(np.int32)
    numbered = np.ascontiguousarray(number_of_item[itemsets])
    step = min(max(_BITS_AT_ONCE // (used + 1), 64), _BASKETS_AT_ONCE)

    def of_block(first: int) -> Ints:
        starts = contents.starts[first : first + step + 1]
        items = number_of_item.take(contents.values[starts[0] : starts[-1]])
        # The last row takes the items that no itemset has.
        bitmaps = np.zeros((used + 1, (len(starts) + 62) // 64), dtype=np.uint64)
        counts, tally = np.empty(len(numbered), np.int32), np.empty(used + 1, np.int32)
        _count(starts - starts[0], items, numbered, bitmaps, bitmaps[0].copy(), tally, counts)
        return counts

    totals = np.zeros(len(itemsets), dtype=np.int64)
    for counts in in_threads(of_block, list(range(0, len(contents), step)) if used else []):
        totals += counts
    return totals


def count_members(contents: Ragged, item_count: int, members: Ragged) -> Ints:
    """`count_itemsets` for itemsets of any lengths."""
    counts = np.zeros(len(members), dtype=np.int64)
    for rows, itemsets in by_length(members, np.arange(len(members))):
        counts[rows] = count_itemsets(contents, item_count, itemsets)
    return counts


@kernel
def _count(
    starts: Ints,
    items: Ints,
    itemsets: Ints,
    bitmaps: Words,
    holders: Words,
    tally: Ints,
    counts: Ints,
) -> None:
    """Count each run of itemsets with one prefix, by bitmaps or by a tally if that is less work."""
    baskets, words, last = len(starts) - 1, len(holders), itemsets.shape[1] - 1
    for basket in range(baskets):
        bit = np.uint64(1) << np.uint64(basket & 63)
        for position in range(starts[basket], starts[basket + 1]):
            bitmaps[unsigned(items[position]), basket >> 6] |= bit
    first = 0
    while first < len(itemsets):
        stop = _end_of_run(itemsets, first)
        size = _intersect(bitmaps, itemsets, first, holders)
        tally_cost = (size * len(items) // baskets + len(tally) // 8) * _WORDS_PER_PURCHASE
        if last and tally_cost < (stop - first) * words:
            _tally_items(starts, items, holders, tally)
            for row in range(first, stop):
                counts[row] = tally[itemsets[row, last]]
        else:
            for row in range(first, stop):
                item, count = unsigned(itemsets[row, last]), 0
                for word in range(words):
                    count += popcount(holders[unsigned(word)] & bitmaps[item, unsigned(word)])
                counts[row] = count
        first = stop


@inner_kernel
def _end_of_run(itemsets: Ints, first: int) -> int:
    """The next row whose prefix differs from this row's."""
    for row in range(first + 1, len(itemsets)):
        for column in range(itemsets.shape[1] - 1):
            if itemsets[row, column] != itemsets[first, column]:
                return row
    return len(itemsets)


@inner_kernel
def _intersect(bitmaps: Words, itemsets: Ints, row: int, holders: Words) -> int:
    """Mark the baskets that hold this row's prefix, and return their number."""
    for word in range(len(holders)):
        holders[unsigned(word)] = ~np.uint64(0)
    for column in range(itemsets.shape[1] - 1):
        item = unsigned(itemsets[row, column])
        for word in range(len(holders)):
            holders[unsigned(word)] &= bitmaps[item, unsigned(word)]
    size = 0
    for word in range(len(holders)):
        size += popcount(holders[unsigned(word)])
    return size


@inner_kernel
def _tally_items(starts: Ints, items: Ints, holders: Words, tally: Ints) -> None:
    """Count every item in the marked baskets."""
    for item in range(len(tally)):
        tally[unsigned(item)] = 0
    for word in range(len(holders)):
        bits = holders[word]
        while bits:
            below = (bits - np.uint64(1)) & ~bits
            basket = 64 * word + popcount(below)
            for position in range(starts[basket], starts[basket + 1]):
                tally[unsigned(items[unsigned(position)])] += 1
            bits &= bits - np.uint64(1)
