"""The cuts that one column offers in a class, and what each would gain."""

from veilmine.tables.search.bench import (
    BEFORE,
    BINS,
    CUTS_PER_COLUMN,
    FROM,
    NO_GAIN,
    RUN,
    WHOLE,
    Bench,
)
from veilmine.tables.search.compiling import called, inlined
from veilmine.tables.search.extents import add_row, clear, join, joint_cost
from veilmine.tables.search.space import HIGH, LINE, LOW, SET, Numbers, Space
from veilmine_common.miners.kernel import signed

# In a class this large, peeling off slivers one by one would take quadratic time.
_LARGE, _SLIVER = 8192, 128
# Up to here any run of bins is a candidate. Beyond, only a threshold, a node or a category is.
_FEW_BINS = 16


@inlined
def binning(space: Space, bench: Bench, column: int) -> tuple[int, int]:
    """The level of a tree whose nodes stay whole in a bin, and the ranks that the bins span."""
    low, high = bench.extents[WHOLE, column, LOW], bench.extents[WHOLE, column, HIGH]
    level = 0
    if high - low >= BINS:
        while space.node_starts[high, level + 1] > low:
            level += 1
    return level, max(BINS, space.node_starts[high, level] - low + 1)


@inlined
def bin_of(space: Space, bench: Bench, column: int, level: int, width: int, row: int) -> int:
    offset = space.node_starts[space.ranks[row, column], level] - bench.extents[WHOLE, column, LOW]
    return signed(max(0, offset) if width == BINS else max(0, offset) * BINS // width)


@called
def list_cuts(
    space: Space,
    bench: Bench,
    rows: Numbers,
    start: int,
    stop: int,
    column: int,
    whole: float,
    k: int,
    count: int,
) -> int:
    """Adds to the `count` candidates on the bench, and returns their new number."""
    extents, sizes, filled, size = bench.extents, bench.sizes, bench.filled, stop - start
    level, width = binning(space, bench, column)
    for place in range(BINS):
        sizes[place] = 0
    for index in range(start, stop):
        place = bin_of(space, bench, column, level, width, rows[index])
        if sizes[place] == 0:
            clear(extents, place)
        sizes[place] += 1
        add_row(space, extents, place, rows[index])
    bins = 0
    for place in range(BINS):
        filled[bins] = place
        bins += sizes[place] > 0
    clear(extents, signed(BEFORE))
    clear(extents, FROM + bins)
    for index in range(bins):
        join(extents, BEFORE + index + 1, BEFORE + index, filled[index])
        back = bins - 1 - index
        join(extents, FROM + back, FROM + back + 1, filled[back])

    run, limit = signed(RUN), count + CUTS_PER_COLUMN
    for first in range(bins - 1):
        clear(extents, run)
        taken = 0
        for last in range(first, bins - 1):
            join(extents, run, run, filled[last])
            taken += sizes[filled[last]]
            if taken < k or size - taken < k or count == limit:
                continue
            if first > 0 and bins > _FEW_BINS and not _is_node(space, bench, column, first, last):
                continue
            gain = size * whole - taken * joint_cost(space, extents, run, run)
            gain -= (size - taken) * joint_cost(space, extents, BEFORE + first, FROM + last + 1)
            # In a large class any cut will do, a sliver last of all.
            smaller = min(taken, size - taken)
            if size > _LARGE and smaller * _SLIVER < size:
                gain = smaller / size - 1
            elif size > _LARGE:
                gain += NO_GAIN * smaller
            elif gain <= NO_GAIN:
                continue
            bench.cuts[count, 0], bench.gains[count] = column, gain
            bench.cuts[count, 1], bench.cuts[count, 2] = filled[first], filled[last]
            count += 1
    return count


@inlined
def _is_node(space: Space, bench: Bench, column: int, first: int, last: int) -> bool:
    """Whether a run of bins is one category, or all that the class has under some node."""
    kind = space.kinds[column]
    if kind in (LINE, SET):
        return bool(kind == SET and first == last)
    low, high = bench.extents[RUN, column, LOW], bench.extents[RUN, column, HIGH]
    before = bench.extents[bench.filled[first - 1], column, HIGH]
    after = bench.extents[bench.filled[last + 1], column, LOW]
    level = 0
    while space.node_starts[high, level] > low:
        level += 1
    return bool(before < space.node_starts[high, level] != space.node_starts[after, level])
