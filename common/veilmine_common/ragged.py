"""Lists of integers of unequal length, in two flat arrays."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Ints = NDArray[np.signedinteger[Any]]
Mask = NDArray[np.bool_]

_BLOCK = 2**22


def tally(values: Ints, size: int) -> NDArray[np.int64]:
    """How often each number under `size` occurs. In blocks, as numpy widens them to count."""
    counts = np.zeros(size, dtype=np.int64)
    for start in range(0, len(values), _BLOCK):
        counts += np.bincount(values[start : start + _BLOCK], minlength=size)
    return counts


@dataclass(frozen=True, eq=False)
class Ragged:
    """Row i is values[starts[i]:starts[i + 1]], ascending and without repeats."""

    starts: NDArray[np.int64]
    values: NDArray[np.int32]

    @classmethod
    def from_lengths(cls, lengths: ArrayLike, values: ArrayLike) -> Self:
        starts = np.concatenate(([0], np.cumsum(np.asarray(lengths), dtype=np.int64)))
        return cls(starts, np.ascontiguousarray(values, dtype=np.int32))

    @classmethod
    def from_pairs(cls, rows: Ints, values: Ints, row_count: int) -> Self:
        """Group (row, value) pairs that come in any order. A repeated pair counts once."""
        pairs = rows.astype(np.int64)
        pairs <<= 32
        pairs |= values
        pairs.sort()
        is_new = np.ones(len(pairs), dtype=np.bool_)
        is_new[1:] = pairs[1:] != pairs[:-1]
        if not is_new.all():
            pairs = pairs[is_new]
        starts = np.searchsorted(pairs, np.arange(row_count + 1, dtype=np.int64) << 32)
        return cls(starts, pairs.astype(np.int32))

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, row: int) -> NDArray[np.int32]:
        return self.values[self.starts[row] : self.starts[row + 1]]

    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.starts)

    def row_of_each_value(self) -> NDArray[np.int32]:
        return np.repeat(np.arange(len(self), dtype=np.int32), self.lengths())

    def transposed(self, column_count: int) -> Self:
        return self.from_pairs(self.values, self.row_of_each_value(), column_count)

    def reordered(self, rows: Ints) -> Self:
        """These rows, in this order."""
        lengths = self.lengths()[rows]
        shifts = np.repeat(self.starts[rows] - (lengths.cumsum() - lengths), lengths)
        shifts += np.arange(len(shifts))
        return self.from_lengths(lengths, self.values[shifts])

    def without_empty_rows(self) -> Self:
        lengths = self.lengths()
        return self.from_lengths(lengths[lengths > 0], self.values)

    def keeping(self, kept_values: Mask) -> Self:
        """Only the marked values, and only the rows that still have one."""
        lengths = np.bincount(self.row_of_each_value()[kept_values])
        return self.from_lengths(lengths, self.values[kept_values]).without_empty_rows()
