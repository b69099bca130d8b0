"""The default miner: it projects rows while they are sparse, and turns to bitmaps when dense."""

from functools import partial
from typing import NamedTuple

import numpy as np

from veilmine_common.miners.database import Cells, Database, Rows, index_holders
from veilmine_common.miners.eclat import (
    BASE,
    FIRST,
    LEVEL_FIELDS,
    NEXT,
    PERFECT,
    STOP,
    copy_later,
    descend_bitmaps,
    fill_bitmaps,
    open_level,
    plan_bitmaps,
)
from veilmine_common.miners.kernel import inner_kernel
from veilmine_common.miners.parallel import Appender
from veilmine_common.miners.projection import Extent, Projection, merged, project
from veilmine_common.miners.tree import FULL, NO_ROOM, Bounds
from veilmine_common.miners.vectors import CELLS_PER_BLOCK
from veilmine_common.patterns import COUNT, ITEM, PARENT, Table
from veilmine_common.ragged import Ints, Words

# The table is full long before an itemset is this long.
_DEEPEST = 40
# A level of rows has one more field: the cells that they take.
_CELLS = LEVEL_FIELDS
# What a pair of items in a row costs to count, in words of a bitmap. Found by measuring.
_WORDS_PER_PAIR = 4.0


class _Space(NamedTuple):
    projection: Projection
    levels: Ints
    # The rows of every open level, and the bitmaps of every open level.
    stack: Cells
    bitmaps: Words


def appender(database: Database, bounds: Bounds, is_eclat: bool, growth: int) -> Appender:
    """As plain Eclat, it takes bitmaps wherever they fit."""
    rows, cells = database.indexed
    room = growth * (4 * cells + database.item_count + 2**16)
    space = _Space(
        Projection.of_size(database, cells),
        np.empty((_DEEPEST, LEVEL_FIELDS + 1), dtype=np.int64),
        np.empty(room, dtype=np.uint32),
        np.empty(room, dtype=np.uint64),
    )
    return partial(_mine_items, rows, np.inf if is_eclat else _WORDS_PER_PAIR, bounds, space)


@inner_kernel
def _mine_items(
    rows: Rows,
    words_per_pair: float,
    bounds: Bounds,
    space: _Space,
    items: Ints,
    tree: Table,
    size: int,
) -> int:
    """Append all that lies under these single items."""
    levels, projection = space.levels, space.projection
    for position in range(len(items)):
        # The single items are a level too, of which only this one is to be extended.
        levels[0, FIRST], levels[0, NEXT], levels[0, PERFECT] = 1, items[position] + 1, -1
        depth = 0
        while True:
            row, first = levels[depth, NEXT], levels[depth, FIRST]
            levels[depth, NEXT] -= 1
            if tree[row, COUNT] == levels[depth, PERFECT]:
                size = copy_later(tree, row, size, bounds)
            else:
                source = _rows_of(space, depth) if depth else rows
                extent = project(source, row - first, bounds.min_count, False, projection)
                start, size = size, _append_partners(projection, extent, row, first, tree, size)
                if size > bounds.max_size:
                    return FULL
                if open_level(levels, depth + 1, start, size, tree[row, COUNT], bounds):
                    extent = merged(projection, extent)
                    words, top = plan_bitmaps(projection, extent.cells)
                    if _prefers_bitmaps(extent, words, words_per_pair):
                        if words * (extent.partners + 1) > len(space.bitmaps):
                            return NO_ROOM
                        fill_bitmaps(projection, extent, words, top, space.bitmaps)
                        size = descend_bitmaps(
                            space.bitmaps, words, levels, depth + 1, bounds, tree, size
                        )
                    elif _push_rows(space, extent, depth + 1):
                        depth += 1
                    else:
                        return NO_ROOM
            if size < 0:
                return size
            while depth and levels[depth, NEXT] < levels[depth, FIRST]:
                depth -= 1
            if not depth:
                break
    return size


@inner_kernel
def _append_partners(
    projection: Projection, extent: Extent, row: int, first_sibling: int, tree: Table, size: int
) -> int:
    for slot in range(extent.partners):
        tree[size + slot, PARENT] = row
        tree[size + slot, ITEM] = tree[first_sibling + projection.partners.items[slot], ITEM]
        tree[size + slot, COUNT] = projection.partners.counts[slot]
    return size + extent.partners


@inner_kernel
def _prefers_bitmaps(extent: Extent, words: int, words_per_pair: float) -> bool:
    # Bitmaps that are mostly empty would take far more memory than the rows do.
    if words * extent.partners > 4 * extent.cells + 2**12:
        return False
    joins = extent.partners * (extent.partners - 1) / 2
    return joins * (words + 3) <= words_per_pair * (extent.pairs + 4 * extent.cells)


@inner_kernel
def _push_rows(space: _Space, extent: Extent, depth: int) -> bool:
    levels = space.levels
    base = _end_of(levels, depth - 1) if depth > 1 else 0
    levels[depth, BASE], levels[depth, _CELLS] = base, extent.cells
    if _end_of(levels, depth) + CELLS_PER_BLOCK > len(space.stack):
        return False
    rows = _rows_of(space, depth)
    for cell in range(extent.cells):
        rows.cells[cell] = space.projection.cells[cell]
    index_holders(rows.cells, rows.holder_starts, rows.holders)
    return True


@inner_kernel
def _rows_of(space: _Space, depth: int) -> Rows:
    base, cells = space.levels[depth, BASE], space.levels[depth, _CELLS]
    holders, starts = base + cells, base + 2 * cells
    stack = space.stack
    return Rows(
        stack[base:holders], stack[starts : _end_of(space.levels, depth)], stack[holders:starts]
    )


@inner_kernel
def _end_of(levels: Ints, depth: int) -> int:
    slots = levels[depth, STOP] - levels[depth, FIRST]
    return int(levels[depth, BASE] + 2 * levels[depth, _CELLS] + slots + 1)
