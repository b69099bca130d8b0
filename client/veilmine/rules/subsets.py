"""Looking up the counts of many itemsets' subsets at once."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from veilmine.randomness import secret_words
from veilmine_common.ragged import Ints, Ragged

Keys = NDArray[np.uint64]


class SubsetIndex:
    """An itemset's key is the sum of its items' random words, so a subset's is a subtraction.

    The itemsets must come with all their subsets. No two share a key, so every answer is exact.
    """

    def __init__(self, members: Ragged, counts: Ints, item_count: int) -> None:
        while True:
            self.word_of_item: Keys = secret_words(item_count)
            sums = (
                np.add.reduceat(self.word_of_item[block.values], block.starts[:-1])
                for _, block in members.blocks()
            )
            self.keys: Keys = np.concatenate(list(sums))
            order = np.argsort(self.keys)
            self._sorted_keys = self.keys[order]
            if (self._sorted_keys[1:] != self._sorted_keys[:-1]).all():
                break
        self._sorted_counts = counts[order]

    def count(self, keys: Keys) -> Ints:
        return self._sorted_counts[self._sorted_keys.searchsorted(keys)]


def by_length(members: Ragged, rows: Ints) -> Iterator[tuple[Ints, Ints]]:
    """For each length among these rows: their places in `rows`, and a matrix of their items."""
    starts = members.starts[rows]
    lengths = members.starts[rows + 1] - starts
    for length in np.flatnonzero(np.bincount(lengths)).tolist():
        places = np.flatnonzero(lengths == length)
        yield places, members.values[starts[places, None] + np.arange(length)]
