"""Eclat: depth first, intersecting the bitmaps of itemsets that share a prefix."""

from collections.abc import Sequence

import numpy as np

from veilmine_common.limits import LONGEST_ITEMSET
from veilmine_common.miners.database import Database
from veilmine_common.miners.kernel import Words, intersect, kernel
from veilmine_common.miners.projection import Projector
from veilmine_common.miners.tree import FULL, GrowingTree, append
from veilmine_common.patterns import Table
from veilmine_common.progress import OnProgress, Stage
from veilmine_common.ragged import Ints


def eclat(
    database: Database,
    min_count: int,
    max_length: int,
    tree: GrowingTree,
    on_progress: OnProgress,
    first_items: Sequence[int] | None = None,
) -> None:
    projector = Projector(database)
    first_items = range(database.item_count) if first_items is None else first_items
    for done, item in enumerate(first_items):
        on_progress(Stage.MINING, done, len(first_items))
        partners, counts = projector.partners(item, min_count)
        if not len(partners):
            continue
        # Level d holds the candidates for an itemset's item number d + 2.
        levels = min(max_length - 1, len(partners))
        pair_bitmaps = projector.bitmaps(item, partners)
        bitmaps = np.empty((levels, *pair_bitmaps.shape), dtype=np.uint64)
        items, supports = np.empty((2, levels, len(partners)), dtype=np.int32)
        bitmaps[0], items[0], supports[0] = pair_bitmaps, partners, counts
        tree.grow_to(_descend(bitmaps, items, supports, min_count, item + 1, tree.table, tree.size))


@kernel
def _descend(
    bitmaps: Words, items: Ints, counts: Ints, min_count: int, branch: int, tree: Table, size: int
) -> int:
    levels = len(items)
    prefix_row = np.empty(levels, dtype=np.int64)
    width = np.empty(levels, dtype=np.int64)
    cursor = np.empty(levels, dtype=np.int64)
    level = 0
    prefix_row[0], width[0], cursor[0] = branch, items.shape[1], 0
    while level >= 0:
        chosen = cursor[level]
        if chosen == width[level]:
            level -= 1
            continue
        cursor[level] += 1
        size = append(tree, size, prefix_row[level], items[level, chosen], counts[level, chosen])
        if size == FULL or level + 2 > LONGEST_ITEMSET:
            return FULL
        below = level + 1
        if below == levels:
            continue
        found = 0
        for other in range(chosen + 1, width[level]):
            count = intersect(bitmaps[level, chosen], bitmaps[level, other], bitmaps[below, found])
            if count >= min_count:
                items[below, found] = items[level, other]
                counts[below, found] = count
                found += 1
        level = below
        prefix_row[level], width[level], cursor[level] = size - 1, found, 0
    return size
