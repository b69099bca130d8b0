"""Apriori: level by level, joining frequent itemsets, pruning by subsets, then counting.

Each level is one pass over the baskets. Candidates are counted on bitmaps as they are made, so
they are never stored.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from veilmine_common.miners.database import Database, WeightedRows
from veilmine_common.miners.eclat import fill_bitmaps, intersect, plan_bitmaps
from veilmine_common.miners.kernel import kernel
from veilmine_common.miners.parallel import Appender, Grow
from veilmine_common.miners.projection import Projection, merged, project
from veilmine_common.miners.tree import (
    ABSENT,
    TABLE_FULL,
    Children,
    SearchBounds,
    append,
    find_child,
    find_subset,
    index_children,
    read_path,
)
from veilmine_common.patterns import ITEM, PARENT, Triples
from veilmine_common.ragged import Ints, Words


class _Level(NamedTuple):
    """A level is the frequent itemsets of one length, from which the next candidates are made."""

    length: int
    # For each first item, the rows of this level that begin with it.
    firsts: Ints
    stops: Ints
    children: Children


def mine(database: Database, bounds: SearchBounds, tree: Triples, grow: Grow) -> Triples:
    """Add one level after another to a tree of the single items."""
    items = np.arange(database.item_count)
    length, start, first_items = 1, 1, items
    while start < len(tree) and length < bounds.max_length:
        firsts, stops = np.zeros((2, database.item_count), dtype=np.int64)
        present, positions, sizes = np.unique(first_items, return_index=True, return_counts=True)
        firsts[present], stops[present] = start + positions, start + positions + sizes
        level, size = _Level(length, firsts, stops, index_children(tree)), len(tree)
        tree = grow(tree, partial(_appender, database, level, bounds))
        length, start, first_items = length + 1, size, first_items[tree[size:, PARENT] - start]
    return tree


def _appender(database: Database, level: _Level, bounds: SearchBounds, _: int) -> Appender:
    projection = Projection.of_size(database, database.indexed.widest_projection)
    return partial(_extend_items, database.indexed.rows, level, bounds.min_count, projection)


@kernel
def _extend_items(
    rows: WeightedRows,
    level: _Level,
    min_count: int,
    projection: Projection,
    items: Ints,
    tree: Triples,
    size: int,
) -> int:
    """Append the next level's itemsets that begin with these items."""
    slot_of_item = np.empty(len(level.firsts), dtype=np.int64)
    for item in items:
        if level.length > 1 and level.stops[item] - level.firsts[item] < 2:
            continue
        extent = project(rows, item, min_count, False, projection)
        for slot in range(extent.extensions):
            extension, count = projection.extensions.items[slot], projection.extensions.counts[slot]
            slot_of_item[extension] = slot
            if level.length == 1 and size != TABLE_FULL:
                size = append(tree, size, item + 1, extension, count)
        if level.length > 1:
            extent = merged(projection, extent)
            words, last_plane = plan_bitmaps(projection, extent.cells)
            # The planes, a bitmap for each extension, a candidate's prefix and the candidate.
            bitmaps = np.empty(words * (extent.extensions + 3), dtype=np.uint64)
            fill_bitmaps(projection, extent, words, last_plane, bitmaps)
            size = _join(level, item, slot_of_item, bitmaps, words, min_count, tree, size)
        if size == TABLE_FULL:
            break
    return size


@kernel
def _join(
    level: _Level,
    first_item: int,
    slot_of_item: Ints,
    bitmaps: Words,
    words: int,
    min_count: int,
    tree: Triples,
    size: int,
) -> int:
    """Join siblings that begin with `first_item`, and append the frequent candidates."""
    length, stop = level.length, level.stops[first_item]
    path = np.empty(length, dtype=np.int32)
    shortened = np.empty(length - 1, dtype=np.int32)
    prefix, candidate = len(bitmaps) - 2 * words, len(bitmaps) - words
    for row in range(level.firsts[first_item], stop - 1):
        if tree[row + 1, PARENT] != tree[row, PARENT]:
            continue
        read_path(tree, row, path)
        for dropped in range(length - 1):
            shortened[dropped] = find_subset(level.children, path, length, ~(1 << dropped))
        # The bitmaps cover only the baskets that hold the first item.
        for position in range(1, length):
            own = words * (slot_of_item[path[position]] + 1)
            intersect(bitmaps, words, own if position == 1 else prefix, own, prefix)
        for sibling in range(row + 1, stop):
            item = tree[sibling, ITEM]
            if tree[sibling, PARENT] != tree[row, PARENT]:
                break
            if _extends_all(level.children, shortened, item):
                last = words * (slot_of_item[item] + 1)
                count = intersect(bitmaps, words, prefix, last, candidate)
                if count >= min_count:
                    size = append(tree, size, row, item, count)
                if size == TABLE_FULL:
                    return TABLE_FULL
    return size


@kernel
def _extends_all(children: Children, rows: Ints, item: int) -> bool:
    """Tell whether every row has `item` as a child, which is Apriori's test of subsets."""
    for row in rows:  # noqa: SIM110 (numba compiles no generator)
        if find_child(children, row, item) == ABSENT:
            return False
    return True
