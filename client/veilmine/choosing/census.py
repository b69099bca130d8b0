"""The commonest itemsets, counted quickly with numpy, since loading the miner would take longer."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from veilmine.outsourcing.lattice import Lattice, Level
from veilmine_common.ragged import Ints, Ragged, tally

# Past this many baskets, an even sample stands in for them.
MOST_BASKETS = 2**16
# The work is in the square of this.
_MOST_ITEMS = 1000
_WORDS_AT_ONCE = 2**16

_Bitmaps = NDArray[np.uint64]


@dataclass(frozen=True, eq=False)
class Census:
    # Holds every itemset that is in `least` baskets or more.
    lattice: Lattice
    least: int
    # The item that each number in the lattice stands for.
    items: Ints


def sample_of(contents: Ragged) -> Ragged:
    """Every so-many-th basket in an order of their contents, so the rows' order does not matter."""
    if len(contents) <= MOST_BASKETS:
        return contents
    words = np.random.default_rng(0).integers(
        2**64, size=contents.values.max() + 1, dtype=np.uint64
    )
    keys = []
    for _, block in contents.blocks():
        running = np.append(np.uint64(0), words[block.values].cumsum())
        keys.append(np.diff(running[block.starts]))
    places = (2 * np.arange(MOST_BASKETS) + 1) * len(contents) // (2 * MOST_BASKETS)
    return contents.reordered(np.argsort(np.concatenate(keys))[places])


def take_census(contents: Ragged, least: int, room: int, max_length: int | None) -> Census:
    """From `least` baskets up, or from whatever higher count leaves `room` longer itemsets."""
    counts = tally(contents.values, int(contents.values.max(initial=0)) + 1)
    least = _raised(least, counts, _MOST_ITEMS)
    items = np.flatnonzero(counts >= least)
    bitmaps, lattice = _bitmaps(contents, items, len(counts)), Lattice()
    lattice.add(Level.of_single(np.arange(len(items))), counts[items])
    while len(lattice.levels[-1]) > 1 and len(lattice.levels) != max_length:
        if len(lattice.levels) == 1:
            level, found = _pairs(bitmaps, lattice.levels[0], least, room)
        else:
            level = lattice.levels[-1].candidates()
            found = _counted(bitmaps, level.items)
        lattice.add(level, found)
        least = _raised(least, np.concatenate(lattice.counts[1:]), room)
        lattice = _from_count(lattice, least)
    return Census(lattice, least, items)


def _raised(least: int, counts: Ints, room: int) -> int:
    return least if len(counts) <= room else max(least, int(np.sort(counts)[-room - 1]) + 1)


def _from_count(lattice: Lattice, least: int) -> Lattice:
    """Without the rarer itemsets. Single items all stay, so that they keep their numbers."""
    kept_lattice = Lattice(lattice.levels[:1], lattice.counts[:1])
    new_positions = np.arange(len(lattice.levels[0]))
    for level, counts in zip(lattice.levels[1:], lattice.counts[1:], strict=True):
        kept = counts >= least
        kept_lattice.add(Level(level.items[kept], new_positions[level.without[kept]]), counts[kept])
        new_positions = kept.cumsum() - 1
    return kept_lattice


def _bitmaps(contents: Ragged, items: Ints, item_count: int) -> _Bitmaps:
    row_of_item = np.full(item_count, -1)
    row_of_item[items] = np.arange(len(items))
    rows = row_of_item[contents.values]
    baskets = contents.row_of_each_value()[rows >= 0].astype(np.uint64)
    width = len(contents) // 64 + 1
    bitmaps = np.zeros(len(items) * width, dtype=np.uint64)
    # No bit comes twice, so adding sets it, and numpy has a fast path for adding only.
    np.add.at(bitmaps, rows[rows >= 0] * width + (baskets >> 6).astype(int), 1 << (baskets & 63))
    return bitmaps.reshape(len(items), width)


def _pairs(bitmaps: _Bitmaps, singles: Level, least: int, room: int) -> tuple[Level, Ints]:
    counts = np.zeros((len(bitmaps), len(bitmaps)), dtype=np.int32)
    for item, bitmap in enumerate(bitmaps):
        words = np.flatnonzero(bitmap)
        # A rare item leaves most words empty, and those need no look.
        columns = words if 3 * len(words) < len(bitmap) else slice(None)
        common = np.bitwise_count(bitmaps[item + 1 :, columns] & bitmap[columns])
        counts[item, item + 1 :] = common.sum(axis=1, dtype=np.int32)
    # One more than there is room for, so that the caller sees how far to raise the count.
    first, second = np.nonzero(counts >= max(least, _raised(least, counts.ravel(), room) - 1))
    return singles.extended(first, second), counts[first, second]


def _counted(bitmaps: _Bitmaps, itemsets: Ints) -> Ints:
    counts = np.zeros(len(itemsets), dtype=np.int64)
    step = _WORDS_AT_ONCE // bitmaps.shape[1]
    for start in range(0, len(itemsets), step):
        first, *others = itemsets[start : start + step].T
        common = bitmaps[first]
        for column in others:
            common &= bitmaps[column]
        counts[start : start + step] = np.bitwise_count(common).sum(axis=1, dtype=np.int32)
    return counts
