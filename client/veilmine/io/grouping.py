"""Sorting and grouping the rows of long columns of integers."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from veilmine.io.blocks import on_blocks
from veilmine_common.ragged import Ints, Mask


def groups_of(columns: Sequence[Ints]) -> Ints:
    """A number for each row, the same for rows that agree in all of these columns.

    With several columns, the numbers follow the order of their values.
    """
    if len(columns) == 1:
        return columns[0]
    order, starts_group = sorted_runs(columns)
    groups = np.empty(len(order), dtype=np.int32)
    groups[order] = starts_group.cumsum(dtype=np.int32) - 1
    return groups


def run_starts(columns: Sequence[Ints | Mask]) -> Ints:
    """The positions of the first row, and of each that differs from the one above it."""

    def within(block: slice) -> Ints:
        from_above = slice(block.start, block.stop + 1)
        differs = is_run_start(*(each[from_above] for each in columns))[1:]
        return np.asarray(np.flatnonzero(differs) + (block.start + 1))

    size = len(columns[0])
    return np.concatenate([np.arange(min(size, 1)), *on_blocks(within, size - 1)])


def first_rows(columns: Sequence[Ints]) -> Ints:
    """The first row of each group, in the order of the groups."""
    order, starts_group = sorted_runs(columns)
    return order[starts_group]


def stable_order(columns: Sequence[Ints]) -> Ints:
    """The rows by their first column, then by their second, and so on. No value is negative."""
    return sorted_runs(columns)[0]


def positions_among(
    keys: NDArray[np.integer], wanted: NDArray[np.integer], tie_break: Ints | None = None
) -> Ints:
    """Where each wanted key first is, or -1. Of equal keys, the lowest `tie_break` is first."""
    order = np.lexsort((keys,) if tie_break is None else (tie_break, keys))
    found = order.take(keys[order].searchsorted(wanted), mode="clip")
    return np.where(keys[found] == wanted, found, -1)


def sorted_runs(columns: Sequence[Ints]) -> tuple[Ints, Mask]:
    """`stable_order`, and the places in it at which a new group starts."""
    size = len(columns[0])
    widths = [int(column.max(initial=0)).bit_length() for column in columns]
    if sum(widths) + size.bit_length() > 63:
        if len(columns) > 2:
            return sorted_runs([groups_of(columns[:2]), *columns[2:]])
        order = np.lexsort(columns[::-1])
        return order, is_run_start(*(column[order] for column in columns))
    # Each row's place rides along in the low bits, since a sort is far faster than an argsort.
    keys = np.zeros(size, dtype=np.int64)
    for column, width in zip(
        [*columns, np.arange(size, dtype=np.int32)], [*widths, size.bit_length()], strict=True
    ):
        keys <<= width
        keys |= column
    keys.sort()
    order = keys.astype(np.int32) & np.int32(2 ** size.bit_length() - 1)
    keys >>= size.bit_length()
    return order, is_run_start(keys)


def is_run_start(*columns: Ints | Mask) -> Mask:
    """Mark the rows at which any of the columns differs from the row before."""
    starts = np.zeros(len(columns[0]), np.bool_)
    starts[:1] = True
    for column in columns:
        starts[1:] |= column[1:] != column[:-1]
    return starts
