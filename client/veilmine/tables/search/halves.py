"""A cut for classes in which every plain one would break l or t."""

from veilmine.tables.search.bench import REST, RUN, WHOLE, Bench
from veilmine.tables.search.compiling import called
from veilmine.tables.search.extents import add_row, clear, joint_cost
from veilmine.tables.search.space import HIGH, LOW, Numbers, Space
from veilmine.tables.search.validity import Rules, is_valid
from veilmine_common.miners.kernel import signed
from veilmine_common.miners.sorting import sort_first

_ATTEMPTS = 32


@called
def halve(
    space: Space,
    rules: Rules,
    bench: Bench,
    strata: Numbers,
    rows: Numbers,
    start: int,
    stop: int,
    whole: float,
    least_gain: float,
) -> int:
    """Take the lower half of each stratum, so that both parts have the class's sensitive mix."""
    keys, size, found = bench.keys, stop - start, start
    # Near a limit, or where people differ in their rows, even halves may miss by one person.
    is_delicate = len(rules.limits.weights) > 0 or rules.values.shape[1] > len(strata)
    for column in range(len(space.kinds)):
        low = bench.extents[WHOLE, column, LOW]
        if low == bench.extents[WHOLE, column, HIGH] and (column > 0 or whole > 0):
            continue
        for index in range(size):
            row = rows[start + index]
            # MAX_ROWS is under 2 ** 24.
            keys[index] = strata[row] << 48 | (space.ranks[row, column] - low) << 24 | row
        sort_first(keys, size)
        for attempt in range(_ATTEMPTS):
            middle = _deal(space, bench, size, attempt)
            if not 0 < middle < size:
                continue
            gain = size * whole - middle * joint_cost(
                space, bench.extents, signed(RUN), signed(RUN)
            )
            gain -= (size - middle) * joint_cost(space, bench.extents, signed(REST), signed(REST))
            if (
                gain > least_gain
                and is_valid(rules, bench.halves, signed(0), middle)
                and is_valid(rules, bench.halves, middle, size)
            ):
                least_gain, found = gain, start + middle
                for index in range(size):
                    rows[start + index] = bench.halves[index]
            if least_gain >= 0 or found > start or not is_delicate:
                break
    return found


@called
def _deal(space: Space, bench: Bench, size: int, attempt: int) -> int:
    """Part the sorted keys. Each attempt after the first shifts each stratum's cut a little."""
    clear(bench.extents, signed(RUN))
    clear(bench.extents, signed(REST))
    keys, reach = bench.keys, (attempt + 7) // 8
    middle, back, first, shift = signed(0), size, 0, 0
    for end in range(1, size + 1):
        if end == size or keys[end] >> 48 != keys[first] >> 48:
            shift += ((end + 977 * attempt) ** 2 % 7919) % (2 * reach + 1) - reach
            for index in range(first, end):
                row = keys[index] & 0xFFFFFF
                if middle < end // 2 + shift:
                    bench.halves[middle] = row
                    middle += 1
                    add_row(space, bench.extents, signed(RUN), row)
                else:
                    back -= 1
                    bench.halves[back] = row
                    add_row(space, bench.extents, signed(REST), row)
            first = end
    return middle
