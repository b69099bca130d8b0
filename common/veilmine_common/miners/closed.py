"""Closed and maximal itemsets, found without listing their subsets.

Each closed itemset is reached once, by adding an item whose baskets share no earlier item that
the itemset lacks, as in LCM. The tree has a count of 0 in rows that are only on the way to one.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from veilmine_common.errors import LimitError
from veilmine_common.miners.database import HEADER, Database, WeightedRows
from veilmine_common.miners.eclat import fill_bitmaps, intersect, plan_bitmaps
from veilmine_common.miners.kernel import inner_kernel
from veilmine_common.miners.parallel import Appender
from veilmine_common.miners.projection import Projection, merged, project
from veilmine_common.miners.tree import ABSENT, SCRATCH_FULL, TABLE_FULL, SearchBounds
from veilmine_common.patterns import COUNT, ITEM, PARENT, ROOT, Triples
from veilmine_common.protocol import limits
from veilmine_common.ragged import Ints, Words

# A level: its candidates, the next to be added, and the length of its itemset.
_FIRST, _STOP, _NEXT, _LENGTH = range(4)
# A candidate is a frequent extension, with a bitmap under its number plus one. Its count becomes 0
# if it joins the itemset, and negative if it is an earlier item.
_ITEM, _COUNT = 0, 1
# A step of the current path, and its row once it has one.
_ROW = 1
# Finding maximal itemsets visits the closed ones, at most this many for each that would fit.
_VISITS_PER_ITEMSET = 10


class _Scratch(NamedTuple):
    """The scratch space is what one thread's kernels work in, so that they allocate nothing."""

    projection: Projection
    levels: Ints
    path: Ints
    candidates: Ints
    bitmaps: Words


def appender(database: Database, bounds: SearchBounds, only_maximal: bool, growth: int) -> Appender:
    """Make one thread's appender, with `growth` times the usual scratch space."""
    rows, items = database.indexed.rows, database.item_count
    room = growth * 2**20
    if 8 * room > limits.MAX_CLOSED_BYTES:
        raise LimitError("The bitmaps for closed itemsets would be too large. Raise the threshold.")
    scratch = _Scratch(
        Projection.of_size(database, len(rows.cells) + HEADER),
        np.empty((items + 1, 4), dtype=np.int64),
        np.empty((items + 1, 2), dtype=np.int64),
        np.empty((room, 2), dtype=np.int32),
        np.empty(room, dtype=np.uint64),
    )
    return partial(_mine_items, rows, database.counts, bounds, only_maximal, scratch)


@inner_kernel
def _mine_items(
    rows: WeightedRows,
    counts: Ints,
    bounds: SearchBounds,
    only_maximal: bool,
    scratch: _Scratch,
    items: Ints,
    tree: Triples,
    size: int,
) -> int:
    """Append the closed or maximal itemsets whose rarest item is one of these."""
    projection = scratch.projection
    for position in range(len(items)):
        item = items[position]
        extent = merged(projection, project(rows, item, bounds.min_count, True, projection))
        words, last_plane = plan_bitmaps(projection, extent.cells)
        if words * (extent.extensions + 2) > len(scratch.bitmaps):
            return SCRATCH_FULL
        fill_bitmaps(projection, extent, words, last_plane, scratch.bitmaps)
        for slot in range(extent.extensions):
            scratch.candidates[slot, _ITEM] = projection.extensions.items[slot]
            scratch.candidates[slot, _COUNT] = projection.extensions.counts[slot]
        size = _descend(
            item, counts[item], extent.extensions, words, bounds, only_maximal, scratch, tree, size
        )
        if size < 0:
            break
    return size


@inner_kernel
def _descend(
    item: int,
    count: int,
    stop: int,
    words: int,
    bounds: SearchBounds,
    only_maximal: bool,
    scratch: _Scratch,
    tree: Triples,
    size: int,
) -> int:
    """Search depth first from one item, whose candidates end at `stop`. Return the tree's size."""
    levels, candidates = scratch.levels, scratch.candidates
    depth, first, length = -1, 0, 0
    visits = 0
    while visits < _VISITS_PER_ITEMSET * limits.MAX_ITEMSETS:
        length, others = _close(scratch, item, count, first, stop, length)
        visits += length > 0
        if length and not (only_maximal and others):
            size = _write_path(scratch.path, length, count, tree, size)
            if size > bounds.max_size:
                return TABLE_FULL
        if length and others:
            depth += 1
            levels[depth, _FIRST], levels[depth, _STOP] = first, stop
            levels[depth, _NEXT], levels[depth, _LENGTH] = stop - 1, length
            # Earlier items stay as candidates, though only to show what is not closed.
            for candidate in range(first, stop):
                if candidates[candidate, _ITEM] < item:
                    candidates[candidate, _COUNT] = -candidates[candidate, _COUNT]
        depth, chosen = _next_candidate(levels, depth, candidates)
        if depth < 0:
            return size
        item, count = candidates[chosen, _ITEM], candidates[chosen, _COUNT]
        first, length = levels[depth, _STOP], levels[depth, _LENGTH]
        if words * (2 * first - levels[depth, _FIRST] + 2) > len(scratch.bitmaps):
            return SCRATCH_FULL
        stop = _intersect_all(
            scratch, words, levels[depth, _FIRST], first, chosen, bounds.min_count
        )
    return TABLE_FULL


@inner_kernel
def _close(
    scratch: _Scratch, item: int, count: int, first: int, stop: int, length: int
) -> tuple[int, int]:
    """Add the item to the path, with all that its baskets share.

    Return the new length and the number of other candidates. The length is 0 if an earlier item is
    shared, as the itemset is then reached from that one.
    """
    candidates, path = scratch.candidates, scratch.path
    path[length, _ITEM], path[length, _ROW] = item, ABSENT
    length, others = length + 1, 0
    for candidate in range(first, stop):
        if candidates[candidate, _COUNT] != count:
            others += 1
        elif candidates[candidate, _ITEM] < item:
            return 0, 0
        else:
            path[length, _ITEM], path[length, _ROW] = candidates[candidate, _ITEM], ABSENT
            length, candidates[candidate, _COUNT] = length + 1, 0
    return length, others


@inner_kernel
def _next_candidate(levels: Ints, depth: int, candidates: Ints) -> tuple[int, int]:
    """Return the deepest level that has a candidate left, and that candidate."""
    while depth >= 0:
        chosen = levels[depth, _NEXT]
        levels[depth, _NEXT] -= 1
        if chosen < levels[depth, _FIRST]:
            depth -= 1
        elif candidates[chosen, _COUNT] > 0:
            return depth, chosen
    return depth, ABSENT


@inner_kernel
def _intersect_all(
    scratch: _Scratch, words: int, first: int, stop: int, chosen: int, min_count: int
) -> int:
    """Append the chosen candidate's own candidates after `stop`, and return their end."""
    candidates, end = scratch.candidates, stop
    for other in range(first, stop):
        if other == chosen or not candidates[other, _COUNT]:
            continue
        own, theirs = words * (chosen + 1), words * (other + 1)
        count = intersect(scratch.bitmaps, words, own, theirs, words * (end + 1))
        if count < min_count:
            continue
        candidates[end, _ITEM], candidates[end, _COUNT] = candidates[other, _ITEM], count
        end += 1
        # An earlier item in all of its baskets rules the chosen one out, whatever follows.
        if other < chosen and count == candidates[chosen, _COUNT]:
            break
    return end


@inner_kernel
def _write_path(path: Ints, length: int, count: int, tree: Triples, size: int) -> int:
    """Append the steps of the path that have no row yet, and give the last one its count."""
    for step in range(length):
        if path[step, _ROW] == ABSENT:
            tree[size, PARENT] = path[step - 1, _ROW] if step else ROOT
            tree[size, ITEM], tree[size, COUNT] = path[step, _ITEM], 0
            path[step, _ROW] = size
            size += 1
    tree[size - 1, COUNT] = count
    return size
