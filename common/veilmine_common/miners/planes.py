"""A projection's weighted rows as bitmaps, one for each partner."""

import numpy as np

from veilmine_common.miners.kernel import inner_kernel, popcount, signed, unsigned
from veilmine_common.miners.projection import PLANES, Extent, Projection
from veilmine_common.miners.rows import HEADING, LENGTH, WEIGHT
from veilmine_common.miners.vectors import WORDS_PER_BLOCK, intersect_blocks
from veilmine_common.ragged import Words


@inner_kernel
def plan_bitmaps(projection: Projection, size: int) -> tuple[int, int]:
    """The words in a bitmap, which are one or fill whole blocks, and its last plane.

    A word of plane p counts 2**p times, and a row has a bit in each plane that its weight has.
    Where that saves little, plane 0 is the only one, and holds a bit for each basket.
    """
    cells, next_bits = projection.cells, projection.next_bits
    for plane in range(PLANES):
        next_bits[plane] = 0
    row = baskets = top = 0
    while row < size:
        weight, plane = signed(cells[row + WEIGHT]), 0
        baskets += weight
        while weight > 1:
            next_bits[plane] += weight & 1
            weight, plane = weight >> 1, plane + 1
        next_bits[plane] += 1
        top = max(top, plane)
        row += HEADING + cells[row + LENGTH]
    words = 0
    for plane in range(top + 1):
        words, next_bits[plane] = words + ((next_bits[plane] + 63) >> 6), 64 * words
    words, plain_words = _padded(words), _padded((baskets + 63) >> 6)
    return (plain_words, 0) if plain_words <= words else (words, top)


@inner_kernel
def _padded(words: int) -> int:
    return words if words < 2 else words + -words % WORDS_PER_BLOCK


@inner_kernel
def fill_bitmaps(projection: Projection, extent: Extent, words: int, top: int, into: Words) -> None:
    """First the plane of each word, then one bitmap for each slot."""
    cells, next_bits = projection.cells, projection.next_bits
    for word in range(words * (extent.partners + 1)):
        into[word] = 0
    row = 0
    while row < extent.cells:
        weight, stop = signed(cells[row + WEIGHT]), row + HEADING + cells[row + LENGTH]
        plane = 0
        while weight:
            for _ in range(weight if plane == top else weight & 1):
                bit = signed(next_bits[plane])
                next_bits[plane] += 1
                word, mask = bit >> 6, np.uint64(1) << np.uint64(bit & 63)
                into[word] = plane
                for position in range(row + HEADING, stop):
                    into[unsigned((cells[unsigned(position)] + 1) * words + word)] |= mask
            weight, plane = 0 if plane == top else weight >> 1, plane + 1
        row = stop


@inner_kernel
def intersect(bitmaps: Words, words: int, left: int, right: int, both: int) -> int:
    """Write the bits that two bitmaps share at `both`, and return the baskets that those are."""
    if words != 1:
        return intersect_blocks(bitmaps, words, left, right, both)
    common = bitmaps[unsigned(left)] & bitmaps[unsigned(right)]
    bitmaps[unsigned(both)] = common
    return popcount(common) << signed(bitmaps[0])
