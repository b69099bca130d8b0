"""Lists of integers of unequal length, in two flat arrays."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Ints = NDArray[np.signedinteger[Any]]
Mask = NDArray[np.bool_]
Floats = NDArray[np.float64]
Words = NDArray[np.uint64]

# Working on this many values at a time keeps numpy's temporary arrays in the cache.
_BLOCK = 2**17


@dataclass(frozen=True, eq=False)
class Ragged:
    """Rows of integers, such as the items of each basket or the baskets of each item.

    Row i is values[starts[i]:starts[i + 1]], ascending and without repeats.
    """

    starts: NDArray[np.int64]
    values: NDArray[np.int32]

    @classmethod
    def from_lengths(cls, lengths: ArrayLike, values: ArrayLike) -> Self:
        starts = np.concatenate(([0], np.cumsum(np.asarray(lengths), dtype=np.int64)))
        return cls(starts, np.ascontiguousarray(values, dtype=np.int32))

    @classmethod
    def from_pairs(cls, rows: Ints, values: Ints, row_count: int) -> Self:
        """Group (row, value) pairs that come in any order. A repeated pair counts once."""
        cuts = [slice(start, start + _BLOCK) for start in range(0, len(rows), _BLOCK)]
        blocks = ((rows[cut], values[cut]) for cut in cuts)
        return cls.from_blocks_of_pairs(blocks, len(rows), row_count)

    @classmethod
    def from_blocks_of_pairs(
        cls, blocks: Iterable[tuple[Ints, Ints]], pair_count: int, row_count: int
    ) -> Self:
        pairs, size = np.empty(pair_count, dtype=np.int64), 0
        for rows, values in blocks:
            np.bitwise_or(rows.astype(np.int64) << 32, values, out=pairs[size : size + len(rows)])
            size += len(rows)
        if not (pairs[1:] > pairs[:-1]).all():
            pairs.sort()
            if (is_repeat := pairs[1:] == pairs[:-1]).any():
                pairs = pairs[np.append(True, ~is_repeat)]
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

    def blocks(self) -> Iterator[tuple[slice, Self]]:
        """Runs of whole rows that fit the cache, each with its place among the rows."""
        cuts = self.starts.searchsorted(np.arange(_BLOCK, len(self.values), _BLOCK)).tolist()
        for first, stop in itertools.pairwise([0, *cuts, len(self)]):
            starts = self.starts[first : stop + 1]
            yield (
                slice(first, stop),
                type(self)(starts - starts[0], self.values[starts[0] : starts[-1]]),
            )

    def row_sums(self, word_of_value: Words) -> Words:
        """For each row, the sum of its values' words, which wraps around."""
        sums = np.empty(len(self), dtype=np.uint64)
        for rows, block in self.blocks():
            running = np.append(np.uint64(0), word_of_value[block.values].cumsum())
            sums[rows] = np.diff(running[block.starts])
        return sums

    def transposed(self, column_count: int) -> Self:
        pairs = (
            (each.values, each.row_of_each_value() + rows.start) for rows, each in self.blocks()
        )
        return self.from_blocks_of_pairs(pairs, len(self.values), column_count)

    def reordered(self, rows: Ints) -> Self:
        """These rows, in this order."""
        lengths = self.starts[rows + 1] - self.starts[rows]
        reordered = self.from_lengths(lengths, np.empty(lengths.sum(), dtype=np.int32))
        for some, block in reordered.blocks():
            shifts = np.repeat(self.starts[rows[some]] - block.starts[:-1], lengths[some])
            block.values[:] = self.values[shifts + np.arange(len(shifts))]
        return reordered

    def without_empty_rows(self) -> Self:
        lengths = self.lengths()
        return self if lengths.all() else self.from_lengths(lengths[lengths > 0], self.values)

    def keeping(self, kept_values: Mask) -> Self:
        """Only the marked values, and only the rows that still have one."""
        rows = self.without_empty_rows()
        if kept_values.all():
            return rows
        lengths = np.add.reduceat(kept_values, rows.starts[:-1], dtype=np.int32)
        return self.from_lengths(lengths[lengths > 0], self.values[kept_values])


def tally(values: Ints, size: int) -> NDArray[np.int64]:
    """How often each number under `size` occurs."""
    counts = np.zeros(size, dtype=np.int64)
    step = max(_BLOCK, size)
    for start in range(0, len(values), step):
        counts += np.bincount(values[start : start + step], minlength=size)
    return counts


def pair_keys(first: Ints, second: Ints) -> Ints:
    """Pack two 32-bit numbers into one key, which sorts by the first and then by the second."""
    return first.astype(np.int64) << 32 | second


def split_keys(keys: Ints) -> tuple[Ints, Ints]:
    return keys >> 32, keys & (2**32 - 1)


def occurrences(words: Words) -> Ints:
    """For each word, how many equal ones come before it."""
    order = np.argsort(words, kind="stable")
    ascending = words[order]
    before = np.empty(len(order), dtype=np.int64)
    before[order] = np.arange(len(order)) - ascending.searchsorted(ascending)
    return before
