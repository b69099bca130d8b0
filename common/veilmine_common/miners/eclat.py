"""Eclat: depth first, intersecting the bitmaps of itemsets that share a prefix.

The bitmaps are made from a projection, one for each extension. Its rows are weighted, so each word
belongs to a plane, and a bit in plane p counts 2**p baskets.

A tree row's children are written together, and then extended from the last to the first. A child
with its parent's count is a perfect extension: what lies under it is a copy of what lies after it.
"""

import numpy as np

from veilmine_common.miners.database import HEADER, LENGTH, WEIGHT
from veilmine_common.miners.kernel import inner_kernel, popcount, signed, unsigned
from veilmine_common.miners.projection import PLANES, Extent, Projection
from veilmine_common.miners.tree import SCRATCH_FULL, TABLE_FULL, SearchBounds
from veilmine_common.miners.vectors import WORDS_PER_BLOCK, intersect_blocks
from veilmine_common.patterns import COUNT, ITEM, PARENT, Triples
from veilmine_common.ragged import Ints, Words

# A level of the search: the rows of its children, the next one to extend, where its data begins,
# and the count that marks a perfect extension.
FIRST, STOP, NEXT, BASE, PERFECT = range(5)
LEVEL_FIELDS = 5


@inner_kernel
def plan_bitmaps(projection: Projection, size: int) -> tuple[int, int]:
    """Return the words in a bitmap, which are one or fill whole blocks, and its last plane.

    A row has a bit in each plane that its weight has. Where that saves little, plane 0 is the only
    one, and holds a bit for each basket.
    """
    cells, next_bits = projection.cells, projection.next_bits
    for plane in range(PLANES):
        next_bits[plane] = 0
    row = baskets = last_plane = 0
    while row < size:
        weight, plane = signed(cells[row + WEIGHT]), 0
        baskets += weight
        while weight > 1:
            next_bits[plane] += weight & 1
            weight, plane = weight >> 1, plane + 1
        next_bits[plane] += 1
        last_plane = max(last_plane, plane)
        row += HEADER + cells[row + LENGTH]
    words = 0
    for plane in range(last_plane + 1):
        words, next_bits[plane] = words + ((next_bits[plane] + 63) >> 6), 64 * words
    words, plain_words = _padded(words), _padded((baskets + 63) >> 6)
    return (plain_words, 0) if plain_words <= words else (words, last_plane)


@inner_kernel
def fill_bitmaps(
    projection: Projection, extent: Extent, words: int, last_plane: int, into: Words
) -> None:
    """Write the plane of each word, and then one bitmap for each slot."""
    cells, next_bits = projection.cells, projection.next_bits
    for word in range(words * (extent.extensions + 1)):
        into[word] = 0
    row = 0
    while row < extent.cells:
        weight, stop = signed(cells[row + WEIGHT]), row + HEADER + cells[row + LENGTH]
        plane = 0
        while weight:
            for _ in range(weight if plane == last_plane else weight & 1):
                bit = signed(next_bits[plane])
                next_bits[plane] += 1
                word, mask = bit >> 6, np.uint64(1) << np.uint64(bit & 63)
                into[word] = plane
                for position in range(row + HEADER, stop):
                    into[unsigned((cells[unsigned(position)] + 1) * words + word)] |= mask
            weight, plane = 0 if plane == last_plane else weight >> 1, plane + 1
        row = stop


@inner_kernel
def intersect(bitmaps: Words, words: int, left: int, right: int, both: int) -> int:
    """Write the bits that two bitmaps share at `both`, and return how many baskets they are."""
    if words != 1:
        return intersect_blocks(bitmaps, words, left, right, both)
    common = bitmaps[unsigned(left)] & bitmaps[unsigned(right)]
    bitmaps[unsigned(both)] = common
    return popcount(common) << signed(bitmaps[0])


@inner_kernel
def descend_bitmaps(
    bitmaps: Words,
    words: int,
    levels: Ints,
    start_depth: int,
    bounds: SearchBounds,
    tree: Triples,
    size: int,
) -> int:
    """Mine everything under level `start_depth`, whose bitmaps `fill_bitmaps` wrote."""
    depth = start_depth
    levels[start_depth, BASE] = words
    while depth >= start_depth:
        first, stop, row = levels[depth, FIRST], levels[depth, STOP], levels[depth, NEXT]
        if row < first:
            depth -= 1
            continue
        levels[depth, NEXT] -= 1
        count, perfect, base = tree[row, COUNT], levels[depth, PERFECT], levels[depth, BASE]
        if count == perfect:
            size = copy_later_siblings(tree, row, size, bounds)
            if size == TABLE_FULL:
                return TABLE_FULL
            continue
        own, below = base + (row - first) * words, base + (stop - first) * words
        if below + (stop - row) * words > len(bitmaps):
            return SCRATCH_FULL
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
            return TABLE_FULL
        if open_level(levels, depth + 1, size, end, count, bounds):
            depth += 1
            levels[depth, BASE] = below
        size = end
    return size


@inner_kernel
def open_level(
    levels: Ints, depth: int, first: int, stop: int, count: int, bounds: SearchBounds
) -> bool:
    """Set up the level of some new children, or return False if none of them can grow.

    They are the rows from `first` to `stop`, have `depth` + 1 items, and their parent has `count`.
    """
    if stop - first < 2 or depth + 1 >= bounds.max_length:
        return False
    # The last child has no later sibling to be joined with.
    levels[depth, FIRST], levels[depth, STOP], levels[depth, NEXT] = first, stop, stop - 2
    # Copying knows nothing of lengths, so it waits until no itemset here can be too long.
    levels[depth, PERFECT] = count if depth + stop - first <= bounds.max_length else -1
    return True


@inner_kernel
def copy_later_siblings(tree: Triples, row: int, size: int, bounds: SearchBounds) -> int:
    """Put the row's later siblings, and all that lies under them, under the row too."""
    shift = size - row - 1
    if size + shift > bounds.max_size:
        return TABLE_FULL
    for later in range(unsigned(row + 1), unsigned(size)):
        parent, copy = tree[later, PARENT], later + unsigned(shift)
        tree[copy, PARENT] = parent + shift if parent > row else row
        tree[copy, ITEM], tree[copy, COUNT] = tree[later, ITEM], tree[later, COUNT]
    return size + shift


@inner_kernel
def _padded(words: int) -> int:
    return words if words < 2 else words + -words % WORDS_PER_BLOCK
