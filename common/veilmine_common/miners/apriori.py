"""Apriori: level by level, joining frequent itemsets, pruning by subsets, then counting.

Each level is one pass over the baskets. Candidates are counted on bitmaps as they are made, so
they are never stored.
"""

import numpy as np

from veilmine_common.miners.database import Database
from veilmine_common.miners.kernel import Words, intersect, kernel
from veilmine_common.miners.projection import Projector
from veilmine_common.miners.tree import (
    ABSENT,
    FULL,
    Children,
    GrowingTree,
    append,
    find_child,
    find_subset,
    index_children,
    position_of,
    read_path,
)
from veilmine_common.patterns import ITEM, PARENT, Table
from veilmine_common.progress import OnProgress, Stage
from veilmine_common.ragged import Ints


def apriori(
    database: Database, min_count: int, max_length: int, tree: GrowingTree, on_progress: OnProgress
) -> None:
    projector = Projector(database)
    # For each first item, the rows of the latest level that begin with it.
    pair_rows: dict[int, range] = {}
    for item in range(database.item_count):
        on_progress(Stage.MINING, item, database.item_count)
        start = tree.size
        partners, counts = projector.partners(item, min_count)
        tree.grow_to(_append_pairs(item + 1, partners, counts, tree.table, start))
        pair_rows[item] = range(start, tree.size)

    level_rows = pair_rows
    for length in range(2, max_length):
        joinable = {item: rows for item, rows in level_rows.items() if len(rows) > 1}
        if not joinable:
            break
        children = index_children(tree.table[: tree.size])
        level_rows = {}
        for item, rows in joinable.items():
            on_progress(Stage.MINING, item, database.item_count)
            start = tree.size
            partners = tree.table[pair_rows[item].start : pair_rows[item].stop, ITEM].copy()
            bitmaps = projector.bitmaps(item, partners)
            size = _extend_level(
                rows.start,
                rows.stop,
                length,
                children,
                partners,
                bitmaps,
                min_count,
                tree.table,
                start,
            )
            tree.grow_to(size)
            level_rows[item] = range(start, tree.size)


@kernel
def _append_pairs(branch: int, partners: Ints, counts: Ints, tree: Table, size: int) -> int:
    for slot in range(len(partners)):
        size = append(tree, size, branch, partners[slot], counts[slot])
        if size == FULL:
            break
    return size


@kernel
def _extend_level(
    start: int,
    stop: int,
    length: int,
    children: Children,
    partners: Ints,
    bitmaps: Words,
    min_count: int,
    tree: Table,
    size: int,
) -> int:
    path = np.empty(length, dtype=np.int32)
    shortened = np.empty(length - 1, dtype=np.int32)
    holders = np.empty(bitmaps.shape[1], dtype=np.uint64)
    scratch = np.empty(bitmaps.shape[1], dtype=np.uint64)
    for row in range(start, stop - 1):
        if tree[row + 1, PARENT] != tree[row, PARENT]:
            continue
        read_path(tree, row, path)
        for dropped in range(length - 1):
            shortened[dropped] = find_subset(children, path, length, ~(1 << dropped))
        _intersect_path(path, partners, bitmaps, holders)
        for sibling in range(row + 1, stop):
            if tree[sibling, PARENT] != tree[row, PARENT]:
                break
            item = tree[sibling, ITEM]
            if not _extends_all(children, shortened, item):
                continue
            slot = position_of(partners, 0, len(partners), item)
            count = intersect(holders, bitmaps[slot], scratch)
            if count >= min_count:
                size = append(tree, size, row, item, count)
                if size == FULL:
                    return FULL
    return size


@kernel
def _intersect_path(path: Ints, partners: Ints, bitmaps: Words, holders: Words) -> None:
    holders[:] = ~np.uint64(0)
    # The bitmaps cover only the baskets that hold the first item.
    for item in path[1:]:
        intersect(holders, bitmaps[position_of(partners, 0, len(partners), item)], holders)


@kernel
def _extends_all(children: Children, rows: Ints, item: int) -> bool:
    for row in rows:  # noqa: SIM110 (numba compiles no generator)
        if find_child(children, row, item) == ABSENT:
            return False
    return True
