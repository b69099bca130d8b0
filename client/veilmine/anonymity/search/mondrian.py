"""Mondrian-style cuts: split each class in two along one column, again and again.

Mondrian cuts at a median. Here the cut is the one that lowers the loss most while both parts stay
valid. Where every such cut would break l or t, a class is halved stratum by stratum.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from veilmine.anonymity.exposure import in_each_range
from veilmine.anonymity.persons import middle_rows
from veilmine.anonymity.search.constraints import Constraints, ShareLimits, is_valid
from veilmine.anonymity.search.space import (
    BITS,
    HIGH,
    LOW,
    NO_GAIN,
    NO_RANK,
    RANGE,
    SET,
    Int64s,
    Space,
    cell_cost,
    non_inlined_kernel,
)
from veilmine.anonymity.values import RankedColumn
from veilmine_common.miners.kernel import inner_kernel, signed, sort_first
from veilmine_common.ragged import Floats, Ints

# In a class this large, peeling off slivers one by one would take quadratic time.
_LARGE, _SLIVER = 8192, 128
# Up to here any run of bins is a candidate. Beyond, only a threshold, a node or a category is.
_FEW_BINS = 16
# The ways of halving that are tried in a borderline class.
_ATTEMPTS = 32
# Testing a cut takes a pass over its class, so only the best are tried.
_TRIES = 48

# A column's values go into at most this many bins, and a cut takes a run of bins from the rest.
BINS = 64
CUTS_PER_COLUMN = 3 * BINS
# Slots for extents: the bins, what lies before each, what lies from each on, a run of bins,
# the whole class, and the rest of it.
BEFORE, FROM = BINS, 2 * BINS + 1
RUN, WHOLE, REST = 3 * BINS + 2, 3 * BINS + 3, 3 * BINS + 4

# A sensitive column of many numbers makes this many strata, by quantile.
_ORDERED_STRATA = 4
# A stratum must fit the top of a 64-bit key.
_MOST_STRATA = 2**15


class Scratch(NamedTuple):
    """The working arrays of the cuts, made beforehand since the kernels allocate none."""

    # By slot, column, and LOW, HIGH or BITS.
    extents: Int64s
    # The people in each bin, and the bins that have any.
    sizes: Int64s
    filled: Int64s
    # Each candidate's column, first bin and last bin.
    cuts: Int64s
    gains: Floats
    # For halving: the people's sort keys, and the two halves.
    keys: Int64s
    halves: Int64s
    # A stack of the ends of the parts that are still to be cut.
    pending: Int64s


def new_scratch(size: int, columns: int) -> Scratch:
    cuts = CUTS_PER_COLUMN * columns
    return Scratch(
        np.zeros((REST + 1, columns, 3), np.int64),
        np.zeros(BINS, np.int64),
        np.zeros(BINS, np.int64),
        np.zeros((cuts, 3), np.int64),
        np.zeros(cuts),
        *(np.zeros(size + 1, np.int64) for _ in range(3)),
    )


def strata_of(sensitive: Sequence[RankedColumn], people: Ints, limits: ShareLimits) -> Int64s:
    """Each person's stratum: a group with like sensitive values. Halving each keeps the mix."""
    size = int(people.max()) + 1
    strata = np.log2(np.bincount(people)).astype(np.int64)
    for starts in limits.starts:
        # By whether they have a value outside the fullest range, whose share is nearest its limit.
        firsts, lasts = limits.spans[starts[0] : starts[-1]].T
        fullest = np.argmax(in_each_range(firsts, lasts, lasts.max() + 1))
        inside = np.append(0, np.cumsum((firsts <= fullest) & (fullest <= lasts)))
        has_others = np.diff(inside[starts - starts[0]]) < np.diff(starts)
        strata = np.unique(2 * strata + has_others, return_inverse=True)[1]
    for column in (values.at(middle_rows(people, values.ranks)) for values in sensitive):
        groups = column.ranks.astype(np.int64)
        if column.is_ordered and len(column.texts) > 4 * _ORDERED_STRATA:
            counts = np.bincount(groups)
            groups = ((np.cumsum(counts) - counts) * _ORDERED_STRATA // size)[groups]
        strata = np.unique(strata << 32 | groups, return_inverse=True)[1]
    return strata % _MOST_STRATA


@non_inlined_kernel
def cut_all(
    space: Space,
    constraints: Constraints,
    scratch: Scratch,
    strata: Int64s,
    members: Int64s,
    ends: Int64s,
    class_of: Int64s,
    largest: int,
) -> None:
    """Cut the classes, which end at `ends` in `members`, until none gains. Renumber `class_of`."""
    start, number = signed(0), 0
    for end in ends:
        scratch.pending[0], depth = end, 1
        while depth:
            stop = scratch.pending[depth - 1]
            middle = start
            if stop - start >= 2 * constraints.k:
                clear(scratch.extents, signed(WHOLE))
                for index in range(start, stop):
                    add_person(space, scratch.extents, signed(WHOLE), members[index])
                whole_cost = joint_cost(space, scratch.extents, signed(WHOLE), signed(WHOLE))
                gain = 0.0
                if whole_cost > 0:
                    middle, gain = _best_cut(
                        space, constraints, scratch, members, start, stop, whole_cost
                    )
                if middle == start or stop - start < largest:
                    # A large class is halved even at no gain, as the moves are slow in it.
                    least = gain + NO_GAIN if stop - start <= largest else -1.0
                    half = halve(
                        space, constraints, scratch, strata, members, start, stop, whole_cost, least
                    )
                    if half > start:
                        middle = half
            if middle > start:
                scratch.pending[depth] = middle
                depth += 1
                continue
            for index in range(start, stop):
                class_of[members[index]] = number
            start, number, depth = stop, number + 1, depth - 1


@non_inlined_kernel
def _best_cut(
    space: Space,
    constraints: Constraints,
    scratch: Scratch,
    members: Int64s,
    start: int,
    stop: int,
    whole_cost: float,
) -> tuple[int, float]:
    """Split a class by its best valid cut. Return where the second part starts, and the gain.

    With no valid cut, that place is `start`.
    """
    count = signed(0)
    for column in range(len(space.kinds)):
        if scratch.extents[WHOLE, column, LOW] < scratch.extents[WHOLE, column, HIGH]:
            count = list_cuts(
                space, scratch, members, start, stop, column, whole_cost, constraints.k, count
            )
    for _ in range(min(count, _TRIES)):
        best = 0
        for index in range(count):
            if scratch.gains[index] > scratch.gains[best]:
                best = index
        column, middle = scratch.cuts[best, 0], start
        level, width = binning(space, scratch, column)
        for index in range(start, stop):
            person = members[index]
            place = bin_of(space, scratch, column, level, width, person)
            if scratch.cuts[best, 1] <= place <= scratch.cuts[best, 2]:
                members[index], members[middle] = members[middle], person
                middle += 1
        if is_valid(constraints, members, start, middle) and is_valid(
            constraints, members, middle, stop
        ):
            return middle, scratch.gains[best]
        scratch.gains[best] = -np.inf
    return start, 0.0


@non_inlined_kernel
def list_cuts(
    space: Space,
    scratch: Scratch,
    members: Int64s,
    start: int,
    stop: int,
    column: int,
    whole_cost: float,
    k: int,
    count: int,
) -> int:
    """Add one column's cuts and their gains to the `count` candidates. Return their new number."""
    extents, sizes, filled, size = scratch.extents, scratch.sizes, scratch.filled, stop - start
    level, width = binning(space, scratch, column)
    for place in range(BINS):
        sizes[place] = 0
    for index in range(start, stop):
        place = bin_of(space, scratch, column, level, width, members[index])
        if sizes[place] == 0:
            clear(extents, place)
        sizes[place] += 1
        add_person(space, extents, place, members[index])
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
            if first > 0 and bins > _FEW_BINS and not _is_node(space, scratch, column, first, last):
                continue
            gain = size * whole_cost - taken * joint_cost(space, extents, run, run)
            gain -= (size - taken) * joint_cost(space, extents, BEFORE + first, FROM + last + 1)
            # In a large class any cut will do, a sliver last of all.
            smaller = min(taken, size - taken)
            if size > _LARGE and smaller * _SLIVER < size:
                gain = smaller / size - 1
            elif size > _LARGE:
                gain += NO_GAIN * smaller
            elif gain <= NO_GAIN:
                continue
            scratch.cuts[count, 0], scratch.gains[count] = column, gain
            scratch.cuts[count, 1], scratch.cuts[count, 2] = filled[first], filled[last]
            count += 1
    return count


@inner_kernel
def binning(space: Space, scratch: Scratch, column: int) -> tuple[int, int]:
    """The level of a tree whose nodes stay whole in a bin, and the ranks that the bins span."""
    low, high = scratch.extents[WHOLE, column, LOW], scratch.extents[WHOLE, column, HIGH]
    level = 0
    if high - low >= BINS:
        while space.node_starts[high, level + 1] > low:
            level += 1
    return level, max(BINS, space.node_starts[high, level] - low + 1)


@inner_kernel
def bin_of(space: Space, scratch: Scratch, column: int, level: int, width: int, person: int) -> int:
    offset = (
        space.node_starts[space.ranks[person, column], level] - scratch.extents[WHOLE, column, LOW]
    )
    return signed(max(0, offset) if width == BINS else max(0, offset) * BINS // width)


@inner_kernel
def _is_node(space: Space, scratch: Scratch, column: int, first: int, last: int) -> bool:
    """Whether a run of bins is one category, or all that the class has under some node."""
    kind = space.kinds[column]
    if kind in (RANGE, SET):
        return bool(kind == SET and first == last)
    low, high = scratch.extents[RUN, column, LOW], scratch.extents[RUN, column, HIGH]
    before = scratch.extents[scratch.filled[first - 1], column, HIGH]
    after = scratch.extents[scratch.filled[last + 1], column, LOW]
    level = 0
    while space.node_starts[high, level] > low:
        level += 1
    return bool(before < space.node_starts[high, level] != space.node_starts[after, level])


@non_inlined_kernel
def halve(
    space: Space,
    constraints: Constraints,
    scratch: Scratch,
    strata: Int64s,
    members: Int64s,
    start: int,
    stop: int,
    whole_cost: float,
    least_gain: float,
) -> int:
    """Halve each stratum along the best column, so that both parts keep the class's sensitive mix.

    Return where the second part starts, or `start` if none is valid and gains over `least_gain`.
    """
    keys, size, found = scratch.keys, stop - start, start
    # Near a limit, or where people differ in their rows, even halves may miss by one person.
    is_borderline = len(constraints.limits.weights) > 0 or constraints.values.shape[1] > len(strata)
    for column in range(len(space.kinds)):
        low = scratch.extents[WHOLE, column, LOW]
        if low == scratch.extents[WHOLE, column, HIGH] and (column > 0 or whole_cost > 0):
            continue
        for index in range(size):
            person = members[start + index]
            # MAX_ROWS is under 2 ** 24.
            keys[index] = strata[person] << 48 | (space.ranks[person, column] - low) << 24 | person
        sort_first(keys, size)
        for attempt in range(_ATTEMPTS):
            middle = _deal(space, scratch, size, attempt)
            if not 0 < middle < size:
                continue
            gain = size * whole_cost - middle * joint_cost(
                space, scratch.extents, signed(RUN), signed(RUN)
            )
            gain -= (size - middle) * joint_cost(space, scratch.extents, signed(REST), signed(REST))
            if (
                gain > least_gain
                and is_valid(constraints, scratch.halves, signed(0), middle)
                and is_valid(constraints, scratch.halves, middle, size)
            ):
                least_gain, found = gain, start + middle
                for index in range(size):
                    members[start + index] = scratch.halves[index]
            if least_gain >= 0 or found > start or not is_borderline:
                break
    return found


@non_inlined_kernel
def _deal(space: Space, scratch: Scratch, size: int, attempt: int) -> int:
    """Deal the sorted keys into two halves. Later attempts shift each stratum's cut a little."""
    clear(scratch.extents, signed(RUN))
    clear(scratch.extents, signed(REST))
    keys, reach = scratch.keys, (attempt + 7) // 8
    middle, back, first, shift = signed(0), size, 0, 0
    for end in range(1, size + 1):
        if end == size or keys[end] >> 48 != keys[first] >> 48:
            shift += ((end + 977 * attempt) ** 2 % 7919) % (2 * reach + 1) - reach
            for index in range(first, end):
                person = keys[index] & 0xFFFFFF
                if middle < end // 2 + shift:
                    scratch.halves[middle] = person
                    middle += 1
                    add_person(space, scratch.extents, signed(RUN), person)
                else:
                    back -= 1
                    scratch.halves[back] = person
                    add_person(space, scratch.extents, signed(REST), person)
            first = end
    return middle


@inner_kernel
def clear(extents: Int64s, slot: int) -> None:
    """Empty the extent in a slot."""
    for column in range(extents.shape[1]):
        extents[slot, column, LOW] = NO_RANK
        extents[slot, column, HIGH] = -1
        extents[slot, column, BITS] = 0


@inner_kernel
def add_person(space: Space, extents: Int64s, slot: int, person: int) -> None:
    """Widen the extent in a slot to cover a person."""
    for column in range(extents.shape[1]):
        rank = space.ranks[person, column]
        extents[slot, column, LOW] = min(extents[slot, column, LOW], rank)
        extents[slot, column, HIGH] = max(extents[slot, column, HIGH], rank)
        extents[slot, column, BITS] |= space.bits[rank]


@non_inlined_kernel
def join(extents: Int64s, slot: int, one: int, other: int) -> None:
    """Put the union of two extents into a slot."""
    for column in range(extents.shape[1]):
        extents[slot, column, LOW] = min(extents[one, column, LOW], extents[other, column, LOW])
        extents[slot, column, HIGH] = max(extents[one, column, HIGH], extents[other, column, HIGH])
        extents[slot, column, BITS] = extents[one, column, BITS] | extents[other, column, BITS]


@non_inlined_kernel
def joint_cost(space: Space, extents: Int64s, one: int, other: int) -> float:
    """What each person would cost in a class with both extents."""
    cost = 0.0
    for column in range(extents.shape[1]):
        low = min(extents[one, column, LOW], extents[other, column, LOW])
        high = max(extents[one, column, HIGH], extents[other, column, HIGH])
        bits = extents[one, column, BITS] | extents[other, column, BITS]
        cost += cell_cost(space, column, low, high, bits)
    return cost
