"""Random orders of the rows in which like rows stand close together."""

from collections.abc import Sequence

import numpy as np

from veilmine.tables.axes import Axis, Ranges, Tree, value_count
from veilmine.tables.search.space import Numbers


def nearby_order(axes: Sequence[Axis], chance: np.random.Generator) -> Numbers:
    """Sorted by the columns in a random order: first by coarse groups, then by exact values."""
    rows = len(axes[0].ranks)
    row_bits = rows.bit_length()
    room = 63 - row_bits
    key_parts = [np.zeros(value_count(axis), np.int64) for axis in axes]
    columns = chance.permutation(len(axes))
    for is_exact in (False, True):
        for column in columns:
            axis = axes[column]
            codes = np.arange(value_count(axis)) if is_exact else _coarse_groups(axis, chance)
            bits = int(codes.max()).bit_length()
            used = min(bits, room)
            room -= used
            key_parts[column] |= codes >> (bits - used) << (room + row_bits)
    keys = np.arange(rows)
    for axis, part in zip(axes, key_parts, strict=True):
        keys |= part[axis.ranks]
    keys.sort()
    keys &= 2**row_bits - 1
    return keys


def _coarse_groups(axis: Axis, chance: np.random.Generator) -> Numbers:
    if isinstance(axis, Ranges):
        return (axis.positions * 2 ** chance.uniform(1, 5) + chance.random()).astype(np.int64)
    groups = np.arange(value_count(axis))
    if isinstance(axis, Tree):
        level = chance.integers(max(1, axis.starts.shape[1] - 2))
        groups = np.cumsum(axis.starts[:, level] == groups) - 1
    return chance.permutation(int(groups[-1]) + 1)[groups]
