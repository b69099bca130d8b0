"""Array operations for calls: sparse counts, pairs of nearby rows, and components."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from veilmine.io.grouping import is_run_start
from veilmine_common.ragged import Ints, Mask


@dataclass(frozen=True, eq=False)
class KeyCounts:
    """A sparse counter: it holds a count for some ascending keys, and gives 0 for any other."""

    keys: Ints
    counts: Ints

    @classmethod
    def of(cls, keys: Ints) -> Self:
        """Count how often each key occurs."""
        return cls(*np.unique(keys, return_counts=True))

    @classmethod
    def in_order(cls, keys: Ints, counts: Ints) -> Self:
        """Sort distinct keys with their counts."""
        order = np.argsort(keys)
        return cls(keys[order], counts[order])

    @classmethod
    def once_in_each(cls, groups: Ints, keys: Ints) -> Self:
        """Count the groups in which each key occurs."""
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


def first_of_run(starts: Mask) -> Ints:
    """Give each row the first row of its run."""
    return np.asarray(np.flatnonzero(starts)[np.cumsum(starts) - 1])


def pairs_within(earliest: Ints, most: int) -> Iterator[tuple[Ints, Ints]]:
    """Yield the earlier and the later rows of pairs that are 1 apart, then 2, up to `most`.

    No row is paired with one before its `earliest`. The caller may raise that between two steps, to
    end the search for a row.
    """
    later = np.arange(len(earliest))
    for lag in range(1, most + 1):
        later = later[earliest[later] <= later - lag]
        if not len(later):
            return
        yield later - lag, later


def components(
    size: int, sources: Ints, destinations: Ints, connection: Literal["weak", "strong"]
) -> Ints:
    """Give each node of a directed graph the number of its connected component."""
    from scipy.sparse import csgraph, csr_array

    edges = csr_array((np.ones(len(sources)), (sources, destinations)), (size, size))
    return np.asarray(csgraph.connected_components(edges, connection=connection)[1])
