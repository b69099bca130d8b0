"""The default algorithm: it projects rows while they are sparse, and turns to Eclat when dense."""

from functools import partial
from typing import NamedTuple

import numpy as np

from veilmine_common.miners.database import Database, Uints, WeightedRows, index_occurrences
from veilmine_common.miners.eclat import (
    BASE,
    FIRST,
    LEVEL_FIELDS,
    NEXT,
    PERFECT,
    STOP,
    copy_later_siblings,
    descend_bitmaps,
    fill_bitmaps,
    open_level,
    plan_bitmaps,
)
from veilmine_common.miners.kernel import inner_kernel
from veilmine_common.miners.parallel import Appender, Grow
from veilmine_common.miners.projection import Extent, Projection, merged, project
from veilmine_common.miners.tree import SCRATCH_FULL, TABLE_FULL, SearchBounds
from veilmine_common.miners.vectors import CELLS_PER_BLOCK
from veilmine_common.patterns import COUNT, ITEM, PARENT, Triples
from veilmine_common.ragged import Ints, Words

# The table is full long before an itemset is this long.
_DEEPEST = 40
# A level of rows has one more field: the cells that they take.
_CELLS = LEVEL_FIELDS
# What a pair of items in a row costs to count, in words of a bitmap. Found by measuring.
_WORDS_PER_PAIR = 4.0


class _Scratch(NamedTuple):
    """The scratch space is what one thread's kernels work in, so that they allocate nothing."""

    projection: Projection
    levels: Ints
    # The rows of every open level, and the bitmaps of every open level.
    stack: Uints
    bitmaps: Words


def mine(
    database: Database, bounds: SearchBounds, singles: Triples, grow: Grow, is_eclat: bool = False
) -> Triples:
    """Add every longer itemset to the single items. Plain Eclat takes bitmaps wherever they fit."""
    return grow(singles, partial(appender, database, bounds, is_eclat))


def appender(database: Database, bounds: SearchBounds, is_eclat: bool, growth: int) -> Appender:
    """Make one thread's appender, with `growth` times the usual scratch space."""
    rows, cells = database.indexed
    room = growth * (4 * cells + database.item_count + 2**16)
    scratch = _Scratch(
        Projection.of_size(database, cells),
        np.empty((_DEEPEST, LEVEL_FIELDS + 1), dtype=np.int64),
        np.empty(room, dtype=np.uint32),
        np.empty(room, dtype=np.uint64),
    )
    return partial(_mine_items, rows, np.inf if is_eclat else _WORDS_PER_PAIR, bounds, scratch)


@inner_kernel
def _mine_items(
    rows: WeightedRows,
    words_per_pair: float,
    bounds: SearchBounds,
    scratch: _Scratch,
    items: Ints,
    tree: Triples,
    size: int,
) -> int:
    """Append all that lies under these single items."""
    levels, projection = scratch.levels, scratch.projection
    for position in range(len(items)):
        # The single items are a level too, of which only this one is to be extended.
        levels[0, FIRST], levels[0, NEXT], levels[0, PERFECT] = 1, items[position] + 1, -1
        depth = 0
        while True:
            row, first = levels[depth, NEXT], levels[depth, FIRST]
            levels[depth, NEXT] -= 1
            if tree[row, COUNT] == levels[depth, PERFECT]:
                size = copy_later_siblings(tree, row, size, bounds)
            else:
                source = _rows_of(scratch, depth) if depth else rows
                extent = project(source, row - first, bounds.min_count, False, projection)
                start, size = size, _append_extensions(projection, extent, row, first, tree, size)
                if size > bounds.max_size:
                    return TABLE_FULL
                if open_level(levels, depth + 1, start, size, tree[row, COUNT], bounds):
                    extent = merged(projection, extent)
                    words, last_plane = plan_bitmaps(projection, extent.cells)
                    if _prefers_bitmaps(extent, words, words_per_pair):
                        if words * (extent.extensions + 1) > len(scratch.bitmaps):
                            return SCRATCH_FULL
                        fill_bitmaps(projection, extent, words, last_plane, scratch.bitmaps)
                        size = descend_bitmaps(
                            scratch.bitmaps, words, levels, depth + 1, bounds, tree, size
                        )
                    elif _push_rows(scratch, extent, depth + 1):
                        depth += 1
                    else:
                        return SCRATCH_FULL
            if size < 0:
                return size
            while depth and levels[depth, NEXT] < levels[depth, FIRST]:
                depth -= 1
            if not depth:
                break
    return size


@inner_kernel
def _append_extensions(
    projection: Projection, extent: Extent, row: int, first_sibling: int, tree: Triples, size: int
) -> int:
    for slot in range(extent.extensions):
        tree[size + slot, PARENT] = row
        tree[size + slot, ITEM] = tree[first_sibling + projection.extensions.items[slot], ITEM]
        tree[size + slot, COUNT] = projection.extensions.counts[slot]
    return size + extent.extensions


@inner_kernel
def _prefers_bitmaps(extent: Extent, words: int, words_per_pair: float) -> bool:
    """Tell whether intersecting all pairs of bitmaps costs less than counting pairs in rows."""
    # Bitmaps that are mostly empty would take far more memory than the rows do.
    if words * extent.extensions > 4 * extent.cells + 2**12:
        return False
    joins = extent.extensions * (extent.extensions - 1) / 2
    return joins * (words + 3) <= words_per_pair * (extent.pairs + 4 * extent.cells)


@inner_kernel
def _push_rows(scratch: _Scratch, extent: Extent, depth: int) -> bool:
    """Copy the projection onto the stack as this level's rows. Return False if it is full."""
    levels = scratch.levels
    base = _end_of(levels, depth - 1) if depth > 1 else 0
    levels[depth, BASE], levels[depth, _CELLS] = base, extent.cells
    if _end_of(levels, depth) + CELLS_PER_BLOCK > len(scratch.stack):
        return False
    rows = _rows_of(scratch, depth)
    for cell in range(extent.cells):
        rows.cells[cell] = scratch.projection.cells[cell]
    index_occurrences(rows.cells, rows.occurrence_starts, rows.occurrences)
    return True


@inner_kernel
def _rows_of(scratch: _Scratch, depth: int) -> WeightedRows:
    """Return a level's rows. On the stack lie their cells, the occurrences, and their starts."""
    base, cells = scratch.levels[depth, BASE], scratch.levels[depth, _CELLS]
    occurrences, starts = base + cells, base + 2 * cells
    stack = scratch.stack
    return WeightedRows(
        stack[base:occurrences],
        stack[starts : _end_of(scratch.levels, depth)],
        stack[occurrences:starts],
    )


@inner_kernel
def _end_of(levels: Ints, depth: int) -> int:
    """Return where a level's rows and their index end on the stack."""
    slots = levels[depth, STOP] - levels[depth, FIRST]
    return int(levels[depth, BASE] + 2 * levels[depth, _CELLS] + slots + 1)
