"""Eclat: depth first, intersecting the bitmaps of itemsets that share a prefix.

A row's children are written together, and then extended from the last to the first. A child with
its parent's count is a perfect extension: what lies under it is a copy of what lies after it.
"""

from veilmine_common.miners.kernel import inner_kernel, unsigned
from veilmine_common.miners.planes import intersect
from veilmine_common.miners.tree import FULL, NO_ROOM, Bounds
from veilmine_common.patterns import COUNT, ITEM, PARENT, Table
from veilmine_common.ragged import Ints, Words

# A level of the search: the rows of its children, the next one to extend, where its data begins,
# and the count that marks a perfect extension.
FIRST, STOP, NEXT, BASE, PERFECT = range(5)
LEVEL_FIELDS = 5


@inner_kernel
def descend_bitmaps(
    bitmaps: Words, words: int, levels: Ints, top: int, bounds: Bounds, tree: Table, size: int
) -> int:
    """Mine everything under level `top`, whose bitmaps lie as `fill_bitmaps` left them."""
    depth = top
    levels[top, BASE] = words
    while depth >= top:
        first, stop, row = levels[depth, FIRST], levels[depth, STOP], levels[depth, NEXT]
        if row < first:
            depth -= 1
            continue
        levels[depth, NEXT] -= 1
        count, perfect, base = tree[row, COUNT], levels[depth, PERFECT], levels[depth, BASE]
        if count == perfect:
            size = copy_later(tree, row, size, bounds)
            if size == FULL:
                return FULL
            continue
        own, below = base + (row - first) * words, base + (stop - first) * words
        if below + (stop - row) * words > len(bitmaps):
            return NO_ROOM
        end = size
        other = own
        for sibling in range(unsigned(row + 1), unsigned(stop)):
            other += words
            shared = count
            if tree[sibling, COUNT] != perfect:
                shared = intersect(bitmaps, words, own, other, below + (end - size) * words)
            # Writing a rare one, for the next to replace, costs less than a mispredicted branch.
            at = unsigned(end)
            tree[at, PARENT], tree[at, ITEM], tree[at, COUNT] = row, tree[sibling, ITEM], shared
            end += shared >= bounds.min_count
        if end > bounds.max_size:
            return FULL
        if open_level(levels, depth + 1, size, end, count, bounds):
            depth += 1
            levels[depth, BASE] = below
        size = end
    return size


@inner_kernel
def open_level(levels: Ints, depth: int, first: int, stop: int, count: int, bounds: Bounds) -> bool:
    """For children of `depth` + 1 items under a row of this count. False if none can grow."""
    if stop - first < 2 or depth + 1 >= bounds.max_length:
        return False
    # The last child has no later sibling to be joined with.
    levels[depth, FIRST], levels[depth, STOP], levels[depth, NEXT] = first, stop, stop - 2
    # Copying knows nothing of lengths, so it waits until no itemset here can be too long.
    levels[depth, PERFECT] = count if depth + stop - first <= bounds.max_length else -1
    return True


@inner_kernel
def copy_later(tree: Table, row: int, size: int, bounds: Bounds) -> int:
    """Put the row's later siblings, and all that lies under them, under the row too."""
    shift = size - row - 1
    if size + shift > bounds.max_size:
        return FULL
    for later in range(unsigned(row + 1), unsigned(size)):
        parent, copy = tree[later, PARENT], later + unsigned(shift)
        tree[copy, PARENT] = parent + shift if parent > row else row
        tree[copy, ITEM], tree[copy, COUNT] = tree[later, ITEM], tree[later, COUNT]
    return size + shift
