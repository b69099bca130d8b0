"""Work on sorted arrays in which equal values stand together."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from veilmine_common.ragged import Ints, Mask


def is_run_start(*columns: Ints | Mask) -> Mask:
    """Where any of the columns differs from the row before."""
    starts = np.zeros(len(columns[0]), np.bool_)
    starts[:1] = True
    for column in columns:
        starts[1:] |= column[1:] != column[:-1]
    return starts


def first_of_run(starts: Mask) -> Ints:
    """For each row, the first row of its run."""
    return np.asarray(np.flatnonzero(starts)[np.cumsum(starts) - 1])


def pairs_within(earliest: Ints, most: int) -> Iterator[tuple[Ints, Ints]]:
    """Pairs of an earlier and a later row: 1 apart, then 2, as far as each row's `earliest`."""
    later = np.arange(len(earliest))
    for lag in range(1, most + 1):
        later = later[earliest[later] <= later - lag]
        if not len(later):
            return
        yield later - lag, later


def pair_keys(first: Ints, second: Ints) -> Ints:
    return first.astype(np.int64) << 32 | second


def split_keys(keys: Ints) -> tuple[Ints, Ints]:
    return keys >> 32, keys & (2**32 - 1)


@dataclass(frozen=True, eq=False)
class KeyCounts:
    """A count for each of some ascending keys, and 0 for any other."""

    keys: Ints
    counts: Ints

    @classmethod
    def of(cls, keys: Ints) -> Self:
        return cls(*np.unique(keys, return_counts=True))

    @classmethod
    def in_order(cls, keys: Ints, counts: Ints) -> Self:
        order = np.argsort(keys)
        return cls(keys[order], counts[order])

    @classmethod
    def once_in_each(cls, groups: Ints, keys: Ints) -> Self:
        """In how many groups each key occurs."""
        order = np.lexsort((groups, keys))
        return cls.of(keys[order][is_run_start(keys[order], groups[order])])

    def __add__(self, other: "KeyCounts") -> "KeyCounts":
        keys = np.union1d(self.keys, other.keys)
        return KeyCounts(keys, self[keys] + other[keys])

    def __getitem__(self, keys: Ints) -> Ints:
        if not len(self.keys):
            return np.zeros(len(keys), np.int64)
        at = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        return np.where(self.keys[at] == keys, self.counts[at], 0)

    def where(self, kept: Mask) -> "KeyCounts":
        return KeyCounts(self.keys[kept], self.counts[kept])


NO_ROWS: Ints = np.zeros(0, np.int64)
NO_COUNTS = KeyCounts(NO_ROWS, NO_ROWS)
