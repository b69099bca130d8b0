"""Which columns to multiply, so that every candidate is some itemset plus some item.

A candidate of k items can be split in k ways, and the product costs itemsets x items, so a small
cover saves most of the work.
"""

import heapq
from dataclasses import dataclass

import numpy as np

from veilmine.outsourcing.lattice import Level
from veilmine_common.blind.shape import COLUMN_TILE, Shape, bucket, plan_for
from veilmine_common.ragged import Ints, Mask, Ragged


@dataclass(frozen=True, eq=False)
class Cover:
    # Positions in the level before the candidates, and item numbers.
    itemsets: Ints
    items: Ints
    # For each candidate, its positions in those two.
    cells: tuple[Ints, Ints]


def cheapest_cover(candidates: Level, item_counts: Ints, baskets: int) -> Cover:
    """Tries each padded number of items. The commonest go first, as most candidates have one."""
    in_use = np.unique(candidates.items)
    rank = np.zeros(len(item_counts), dtype=np.int32)
    rank[in_use[np.argsort(-item_counts[in_use], kind="stable")]] = np.arange(len(in_use))
    ranks = rank[candidates.items]
    widths = {
        bucket(size, COLUMN_TILE) for size in range(ranks.min(axis=1).max() + 1, len(in_use) + 1)
    }
    return min(
        (_greedy_cover(candidates, ranks < width) for width in sorted(widths)),
        key=lambda cover: (
            plan_for(Shape.padded(baskets, len(cover.itemsets), len(cover.items))).cost
        ),
    )


def _greedy_cover(candidates: Level, may_split_off: Mask) -> Cover:
    """Keep taking the itemset that covers the most candidates not yet covered."""
    candidate, position = np.nonzero(may_split_off)
    subsets = candidates.without[candidate, position]
    covered_by = Ragged.from_pairs(subsets, candidate, int(subsets.max()) + 1)
    queue = [(-gain, subset) for subset, gain in enumerate(covered_by.lengths().tolist()) if gain]
    heapq.heapify(queue)
    chosen = np.full(len(candidates), -1, dtype=np.int32)
    while queue:
        promised, subset = heapq.heappop(queue)
        uncovered = covered_by[subset][chosen[covered_by[subset]] < 0]
        if len(uncovered) == -promised:
            chosen[uncovered] = subset
        elif len(uncovered):
            heapq.heappush(queue, (-len(uncovered), subset))
    split_off = candidates.items[candidates.without == chosen[:, None]]
    itemsets, left = np.unique(chosen, return_inverse=True)
    items, right = np.unique(split_off, return_inverse=True)
    return Cover(itemsets, items, (left, right))
