"""How often products would sell together if only baskets' sizes and products' totals were real.

That is not a lift of 1: large baskets hold a bit of everything, and a basket of one holds no pair.
The model is Rasch's, in which a basket holds a product with odds that are the product of a factor
for its size and a factor for the product's total. It approximates swap randomisation.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from veilmine_common.ragged import Floats, Ints

# In deviations. A count further from its expectation than this stands out.
WIDEST = 3.0
# A count up to here is left as it is, and no edit aims higher.
EXPLAINED = 2.0

_MOST_STEPS = 150
_TOLERANCE = 1e-5
_LEAST_EXPECTED = 1e-6
_LEAST_ROOM = 1e-3
# Where baskets hold every product, the factors would grow without end.
_MOST_FACTOR = 1e9
# For products in nearly every basket, where the model's own error outweighs the sampling error.
_LEAST_DISPERSION = 0.1


class Chance:
    """The model, fitted to the baskets' sizes and to the number of baskets with each item."""

    def __init__(self, lengths: Ints, totals: Ints) -> None:
        baskets_of_size = np.bincount(lengths)
        sizes = np.flatnonzero(baskets_of_size[1:]) + 1
        self._baskets = baskets_of_size[sizes].astype(np.float64)
        # Products with equal totals share a factor.
        levels, self._level_of_item, products = np.unique(
            totals, return_inverse=True, return_counts=True
        )
        self.totals, self.baskets = totals, max(int(self._baskets.sum()), 1)

        scale = max(float(sizes @ self._baskets), 1) ** 0.5
        of_size, of_level = sizes / scale, levels / scale
        sold = products * (levels > 0)
        for _ in range(_MOST_STEPS):
            of_size = of_size.clip(max=_MOST_FACTOR) * _correction(
                sizes, _holds(of_size, of_level) @ sold, sold.sum()
            )
            change = _correction(levels, self._baskets @ _holds(of_size, of_level), self.baskets)
            of_level = (of_level * change).clip(max=_MOST_FACTOR)
            if np.allclose(change[levels > 0], 1, rtol=_TOLERANCE, atol=0):
                break
        self._holds = _holds(of_size, of_level)
        self._variances = self._holds * (1 - self._holds)
        self._size_variances = np.maximum(self._variances @ products, _LEAST_EXPECTED)
        self._singles = self._baskets * (sizes == 1)

    def together(self, one: Ints, other: Ints) -> Floats:
        """The expected baskets with both items. The two arrays are broadcast."""
        (left, rows), (right, columns) = (
            np.unique(self._level_of_item[items], return_inverse=True) for items in (one, other)
        )
        both = (self._holds[:, left].T * self._baskets) @ self._holds[:, right]
        # A basket's size is exact, so two products compete for its places.
        weights = self._baskets / self._size_variances
        both -= (self._variances[:, left].T * weights) @ self._variances[:, right]
        expected: Floats = np.maximum(both[rows, columns], _LEAST_EXPECTED)
        return expected

    def alone(self, items: Ints) -> Floats:
        """The expected baskets that hold nothing but each item."""
        expected: Floats = self._singles @ self._holds[:, self._level_of_item[items]]
        return np.maximum(expected, _LEAST_EXPECTED)

    def lift(self, one: Ints, other: Ints) -> Floats:
        """The lift that chance alone gives each pair."""
        plain = np.maximum(self.totals[one].astype(np.float64) * self.totals[other], 1)
        lifts: Floats = self.together(one, other) * self.baskets / plain
        return lifts

    def expectation(self, one: Ints, other: Ints) -> "Expectation":
        shares = (self.totals[items] / self.baskets for items in (one, other))
        return Expectation.of(self.together(one, other), *shares)


def _holds(of_size: Floats, of_level: Floats) -> Floats:
    """The chance that a basket of each size holds a product with each total."""
    odds = np.outer(of_size, of_level)
    return odds / (1 + odds)


def _correction(wanted: Ints, fitted: Floats, most: int) -> Floats:
    """The ratio of two margins' odds. Unlike their plain ratio, it also converges near `most`."""
    room, fitted_room = (np.maximum(most - each, _LEAST_ROOM) for each in (wanted, fitted))
    ratios: Floats = wanted / np.maximum(fitted, _LEAST_EXPECTED) * fitted_room / room
    return ratios


@dataclass(frozen=True, eq=False)
class Expectation:
    """The counts that chance gives to some pairs."""

    mean: Floats
    # The standard deviation, as a share of a Poisson count's. Popular products have less.
    dispersion: Floats

    @classmethod
    def of(cls, mean: Floats, one_share: Floats, other_share: Floats) -> Self:
        return cls(
            mean, np.maximum(np.sqrt((1 - one_share) * (1 - other_share)), _LEAST_DISPERSION)
        )

    @classmethod
    def within(cls, one: Ints | Floats, other: Ints | Floats, baskets: Ints, lift: Floats) -> Self:
        """Among some `baskets`, of which so many hold each product. `lift` is that of chance."""
        one_share, other_share = (each / np.maximum(baskets, 1) for each in (one, other))
        mean = np.minimum(one * other_share * np.maximum(lift, 1), np.minimum(one, other))
        return cls.of(np.maximum(mean, _LEAST_EXPECTED), one_share, other_share)

    def deviations(self, counts: ArrayLike) -> Floats:
        return anscombe(counts, self.mean) / self.dispersion

    def most(self, deviations: ArrayLike) -> Ints:
        """The highest count within so many deviations.

        Anscombe's transform is too lenient here: it would pass two baskets where 0.01 are expected.
        """
        spread = np.multiply(deviations, self.dispersion * np.sqrt(self.mean))
        return np.array(np.ceil(self.mean + spread - 0.1), dtype=np.int64).clip(0)

    def least(self, deviations: ArrayLike) -> Ints:
        """The lowest count within so many deviations."""
        root = np.sqrt(self.mean + 0.375) - np.multiply(deviations, self.dispersion) / 2
        return np.array(np.ceil(root.clip(0) ** 2 - 0.375), dtype=np.int64).clip(0)

    def range(self) -> tuple[Ints, Ints]:
        """The counts that chance explains. A gap must be too deep for a Poisson count too."""
        return self.least(WIDEST / self.dispersion), self.most(WIDEST)


def anscombe(counts: ArrayLike, means: Floats) -> Floats:
    """How far Poisson counts are from their means, in deviations."""
    distances: Floats = 2 * (np.sqrt(np.add(counts, 0.375)) - np.sqrt(means + 0.375))
    return distances
