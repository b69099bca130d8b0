"""Simulated annealing: move a person to another class, or swap two, at times at a small loss.

Every class stays valid throughout.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from veilmine.anonymity.generalization import ColumnAxis, Ranges, Tree, value_count
from veilmine.anonymity.search.constraints import (
    Constraints,
    is_valid,
    is_within_limits,
    stays_valid,
)
from veilmine.anonymity.search.space import (
    BITS,
    HIGH,
    LOW,
    NEXT_HIGH,
    NEXT_LOW,
    NO_GAIN,
    NO_RANK,
    REPEATED_BITS,
    Int64s,
    Space,
    cell_cost,
    non_inlined_kernel,
)
from veilmine_common.miners.kernel import inner_kernel, signed, unsigned
from veilmine_common.ragged import Floats

_MOST_DRAWS = 2**14
# The moves that a sweep tries for each person.
_TRIES = 4
# A move costs its two classes' people. This keeps a sweep linear however large they are.
_WORK_PER_PERSON = 30
_MOST_TALLIED_VALUES = 64
_NONE = -1


class Partition(NamedTuple):
    """The classes, with what it takes to cost a move without listing their members."""

    # By person.
    class_of: Int64s
    # Each class's members are a linked list.
    heads: Int64s
    next_member: Int64s
    sizes: Int64s
    # What each member of a class costs, summed over the columns.
    costs: Floats
    extents: Int64s
    # Each class's count of each sensitive value, if those are few.
    tallies: Int64s
    # Scratch: the members that a move would give its two classes.
    listed: Int64s


def new_partition(class_of: Int64s, columns: int, values: int) -> Partition:
    """Allocate a partition, which `link_all` fills. `values` counts the sensitive values."""
    count, size = int(class_of.max()) + 1, len(class_of)
    return Partition(
        class_of,
        np.full(count, _NONE),
        np.empty(size, np.int64),
        np.zeros(count, np.int64),
        np.zeros(count),
        np.empty((count, columns, 6), np.int64),
        np.zeros((count, values if values <= _MOST_TALLIED_VALUES else 0), np.int64),
        np.empty(size + 1, np.int64),
    )


def draws_for(size: int) -> int:
    """The length of a sweep's `steps` and `tolerances`: a power of two, gone through in a ring."""
    return min(_MOST_DRAWS, 1 << (_TRIES * size).bit_length())


def nearby_order(axes: Sequence[ColumnAxis], rng: np.random.Generator) -> Int64s:
    """A random order of the people in which like ones stand close together.

    It sorts by the columns in a random order: first by coarse groups, then by exact values.
    """
    size = len(axes[0].ranks)
    index_bits = size.bit_length()
    room = 63 - index_bits
    key_parts = [np.zeros(value_count(axis), np.int64) for axis in axes]
    columns = rng.permutation(len(axes))
    for is_exact in (False, True):
        for column in columns:
            axis = axes[column]
            codes = np.arange(value_count(axis)) if is_exact else _coarse_groups(axis, rng)
            bits = int(codes.max()).bit_length()
            used = min(bits, room)
            room -= used
            key_parts[column] |= codes >> (bits - used) << (room + index_bits)
    keys = np.arange(size)
    for axis, part in zip(axes, key_parts, strict=True):
        keys |= part[axis.ranks]
    keys.sort()
    keys &= 2**index_bits - 1
    return keys


def _coarse_groups(axis: ColumnAxis, rng: np.random.Generator) -> Int64s:
    if isinstance(axis, Ranges):
        return (axis.positions * 2 ** rng.uniform(1, 5) + rng.random()).astype(np.int64)
    groups = np.arange(value_count(axis))
    if isinstance(axis, Tree):
        level = rng.integers(max(1, axis.starts.shape[1] - 2))
        groups = np.cumsum(axis.starts[:, level] == groups) - 1
    return rng.permutation(int(groups[-1]) + 1)[groups]


@non_inlined_kernel
def link_all(space: Space, constraints: Constraints, partition: Partition) -> None:
    """Fill in a new partition from its `class_of`."""
    for person in range(len(partition.class_of)):
        partition.next_member[person] = partition.heads[partition.class_of[person]]
        partition.heads[partition.class_of[person]] = person
    for number in range(len(partition.heads)):
        size = _list_members(partition, number, signed(_NONE), signed(_NONE), signed(0))
        _assign(space, constraints, partition, number, signed(0), size)


@non_inlined_kernel
def sweep(
    space: Space,
    constraints: Constraints,
    partition: Partition,
    order: Int64s,
    steps: Int64s,
    tolerances: Floats,
    largest: int,
) -> None:
    """Try each person in the classes of a few others, who stand `steps` from them in `order`."""
    draw, work_left = 0, _WORK_PER_PERSON * len(order)
    for index in range(len(order)):
        for _ in range(_TRIES):
            draw = (draw + 1) & (len(steps) - 1)
            place = index + steps[draw]
            if 0 <= place < len(order) and work_left > 0:
                person, other = order[index], order[place]
                work_left -= _try_move(
                    space, constraints, partition, person, other, draw, tolerances[draw], largest
                )


@inner_kernel
def _try_move(
    space: Space,
    constraints: Constraints,
    partition: Partition,
    person: int,
    other: int,
    draw: int,
    tolerance: float,
    largest: int,
) -> int:
    """Move `person` to the class of `other`, or swap them, if that loses under `tolerance`.

    The low bits of `draw` pick the kind of move. Return how many members had to be listed.
    """
    source, target = partition.class_of[person], partition.class_of[other]
    if source == target:
        return 0
    source_size, target_size = partition.sizes[source], partition.sizes[target]
    before = source_size * partition.costs[source] + target_size * partition.costs[target]
    if draw & 1 and source_size > constraints.k:
        other, source_size, target_size = signed(_NONE), source_size - 1, target_size + 1
    elif draw & 2:
        # A member of that class who need not be near, and may be the one who fits there worst.
        other = (
            partition.next_member[other]
            if partition.next_member[other] >= 0
            else partition.heads[target]
        )
    after = target_size * _cost_after(space, partition, target, other, person)
    if after >= before + tolerance:
        return 0
    after += source_size * _cost_after(space, partition, source, person, other)
    if after >= before + tolerance:
        return 0
    # Moves that change nothing open the way for others, but would take most of the time.
    skips_ties = draw & 6 != 0 if other == _NONE else source_size + target_size > largest
    if skips_ties and abs(after - before) < NO_GAIN:
        return 0
    is_tallied = partition.tallies.shape[1] > 0
    if is_tallied and not (
        stays_valid(constraints, partition.tallies, source, person, other)
        and stays_valid(constraints, partition.tallies, target, other, person)
    ):
        return 0
    start = signed(0)
    middle = _list_members(partition, source, person, other, start)
    stop = _list_members(partition, target, other, person, middle)
    listed, limits = partition.listed, constraints.limits
    if (
        is_within_limits(limits, listed, start, middle)
        and is_within_limits(limits, listed, middle, stop)
        if is_tallied
        else is_valid(constraints, listed, start, middle)
        and is_valid(constraints, listed, middle, stop)
    ):
        _assign(space, constraints, partition, source, start, middle)
        _assign(space, constraints, partition, target, middle, stop)
    return stop


@inner_kernel
def _cost_after(
    space: Space, partition: Partition, number: int, leaving: int, joining: int
) -> float:
    """What each member of a class would cost after one person leaves and one joins."""
    extents, cost, slot = partition.extents, 0.0, unsigned(number)
    for column in range(extents.shape[1]):
        low, high = extents[slot, column, LOW], extents[slot, column, HIGH]
        bits = extents[slot, column, BITS]
        if leaving != _NONE:
            rank = space.ranks[unsigned(leaving), column]
            next_low, next_high = extents[slot, column, NEXT_LOW], extents[slot, column, NEXT_HIGH]
            low, high = next_low if rank == low else low, next_high if rank == high else high
            bits &= extents[slot, column, REPEATED_BITS] | ~space.bits[unsigned(rank)]
        if joining != _NONE:
            rank = space.ranks[unsigned(joining), column]
            low, high, bits = min(low, rank), max(high, rank), bits | space.bits[unsigned(rank)]
        cost += cell_cost(space, column, low, high, bits)
    return cost


@non_inlined_kernel
def _list_members(partition: Partition, number: int, leaving: int, joining: int, place: int) -> int:
    """List from `place` on the members that a class would have, and return where they end."""
    person = partition.heads[number]
    while person != _NONE:
        partition.listed[place] = person
        place += person != leaving
        person = partition.next_member[person]
    partition.listed[place] = joining
    return place + (joining != _NONE)


@non_inlined_kernel
def _assign(
    space: Space, constraints: Constraints, partition: Partition, number: int, start: int, stop: int
) -> None:
    """Make the listed people a class's members, and work out its tallies, extents and cost."""
    head, cost = _NONE, 0.0
    for index in range(start, stop):
        person = partition.listed[index]
        partition.class_of[person], partition.next_member[person], head = number, head, person
    if partition.tallies.shape[1]:
        for value in range(partition.tallies.shape[1]):
            partition.tallies[number, value] = 0
        for column in range(len(constraints.is_ordered)):
            for index in range(start, stop):
                partition.tallies[number, constraints.values[column, partition.listed[index]]] += 1
    for column in range(len(space.kinds)):
        low, high, bits = signed(NO_RANK), signed(-1), signed(0)
        next_low, next_high, repeated = low, high, bits
        for index in range(start, stop):
            rank = signed(space.ranks[unsigned(partition.listed[unsigned(index)]), column])
            low, next_low = min(low, rank), min(next_low, max(low, rank))
            high, next_high = max(high, rank), max(next_high, min(high, rank))
            repeated |= bits & space.bits[unsigned(rank)]
            bits |= space.bits[unsigned(rank)]
        extent = partition.extents[number, column]
        extent[LOW], extent[HIGH], extent[BITS] = low, high, bits
        extent[NEXT_LOW], extent[NEXT_HIGH], extent[REPEATED_BITS] = next_low, next_high, repeated
        cost += cell_cost(space, column, low, high, bits)
    partition.heads[number], partition.sizes[number], partition.costs[number] = (
        head,
        stop - start,
        cost,
    )
