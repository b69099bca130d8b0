"""Each class's sensitive values, and what follows from them. One number for each class.

The search has its own versions of these sums. Sharing none of its code is what makes this a check.
"""

import numpy as np
from numpy.typing import NDArray

from veilmine.tables.values import Values
from veilmine_common.ragged import Floats, Ints, Mask


class Tally:
    def __init__(self, classes: Ints, values: Values) -> None:
        """`classes` numbers the rows' classes from 0, with none left out."""
        pairs, self._counts = np.unique(
            classes.astype(np.int64) << 32 | values.ranks, return_counts=True
        )
        # One entry for each value in each class, ordered by class and then by value.
        self._classes, self._values = pairs >> 32, pairs & 0xFFFFFFFF
        self._totals, self._rows = np.bincount(values.ranks), len(classes)
        self._is_ordered = values.is_ordered
        self.sizes, self.distinct = np.bincount(classes), np.bincount(self._classes)
        self._starts = np.cumsum(self.distinct) - self.distinct

    def distinct_among(self, values: Mask) -> Floats:
        return self._by_class(values[self._values].astype(np.int8))

    def entropies(self) -> Floats:
        shares = self._counts / self.sizes[self._classes]
        return self._by_class(-shares * np.log(shares))

    def dominances(self, diversity: int) -> Floats:
        """The commonest value's rows, over those of the l-th commonest and all rarer ones."""
        counts = self._counts[np.lexsort((-self._counts, self._classes))]
        places = np.arange(len(counts)) - self._starts[self._classes]
        with np.errstate(divide="ignore"):
            ratios: Floats = counts[self._starts] / self._by_class(
                counts * (places >= diversity - 1)
            )
        return ratios

    def distances(self) -> Floats:
        """The earth mover's distance to the whole table."""
        # Shares are scaled by both sizes, to whole numbers, so that equal ones differ by 0.
        sizes, scale = self.sizes[self._classes], 1.0 * self.sizes * self._rows
        if not self._is_ordered:
            surplus = self._counts * self._rows - self._totals[self._values] * sizes
            return self._by_class(np.maximum(surplus, 0)) / scale

        # A class's running share is level from one of its values to the next.
        running = np.cumsum(self._totals)
        areas = np.append(0.0, np.cumsum(running))
        earlier = (np.cumsum(self.sizes) - self.sizes)[self._classes]
        levels = 1.0 * (np.cumsum(self._counts) - earlier) * self._rows
        starts, stops = self._values, np.roll(self._values, -1)
        stops[self._starts - 1] = len(running)
        crossings = np.clip(np.searchsorted(running, levels / sizes), starts, stops)
        work = levels * (2 * crossings - starts - stops)
        work += sizes * (areas[starts] + areas[stops] - 2 * areas[crossings])
        before_first = self.sizes * areas[starts[self._starts]]
        distances: Floats = (self._by_class(work) + before_first) / scale / max(1, len(running) - 1)
        return distances

    def link_chances(self, shared: int, other_rows: int | None) -> Floats:
        """The chance that another release has `shared` of the class's values in its region."""
        per_row = self.sizes[self._classes] / self._rows * self._totals[self._values] / self._rows
        with np.errstate(divide="ignore"):
            shows = -np.expm1(float(other_rows or self._rows) * np.log1p(-per_row))
        # By class: the chance of exactly 0, 1, ... shared values so far, and last that of enough.
        chances = np.zeros((len(self.sizes), shared + 1))
        chances[:, 0], place, open_ones = 1, 0, np.arange(len(self.sizes))
        while len(open_ones):
            moved = chances[open_ones, :-1] * shows[self._starts[open_ones] + place, None]
            chances[open_ones, :-1] -= moved
            chances[open_ones, 1:] += moved
            place += 1
            is_unsure = chances[open_ones, :-1].sum(axis=1) > 1e-17
            open_ones = open_ones[is_unsure & (self.distinct[open_ones] > place)]
        return chances[:, -1]

    def _by_class(self, amounts: NDArray[np.number]) -> Floats:
        return np.add.reduceat(amounts, self._starts, dtype=np.float64)
