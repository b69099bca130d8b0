"""The secret draws: how far under its thresholds each secret goes, and where in chance's range."""

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from veilmine.hiding.owner_key import OwnerKey
from veilmine.hiding.targets import Items, Pattern
from veilmine.io.names import name_key
from veilmine_common.ragged import Ints, Words

# Whoever lists the patterns just under a threshold would find the secrets at the top.
_DEEPEST, _SHALLOWEST = 700, 950
PER_MILLE = 1000


class Aim(NamedTuple):
    """Met by a count of at most `most`, or by a confidence under `ratio`."""

    pattern: Pattern
    most: int
    ratio: Fraction

    def excess(self, count: int, antecedent_count: int | None) -> int:
        """How many baskets must lose the pattern, if all keep its antecedent."""
        return count - max(self.most, math.ceil(self.ratio * (antecedent_count or 0)) - 1)


class Margins:
    """Each follows from the key and the names in a pattern, and from nothing else."""

    def __init__(self, key: OwnerKey, names: Sequence[str], is_wanted: bool) -> None:
        self.word_of_item = key.derived("items").words(map(name_key, names))
        self.is_wanted = is_wanted
        self._depths, self._pads = key.derived("depths"), key.derived("pads")
        self._link_draws, self._turns = key.derived("link draws"), key.derived("turns")

    def words_of(self, itemsets: Iterable[Items]) -> Words:
        return np.array([self.word_of_item[list(each)].sum() for each in itemsets], dtype=np.uint64)

    def link_draws(self, wholes: Words) -> NDArray[np.float64]:
        """For each link, where in the range of chance it is to end, from 0 to 1."""
        return self._link_draws.shares(wholes)

    def turns(self, seed: int, wholes: Words, baskets: Ints) -> Words:
        """For each itemset in a basket, a word that says how soon it is edited there, and how."""
        return self._turns.scramble(wholes + np.uint64(seed), baskets)

    def aims(
        self, patterns: Sequence[Pattern], min_count: int, min_confidence: Fraction | None
    ) -> list[Aim]:
        wholes = self.words_of(each.whole for each in patterns)
        antecedents = self.words_of(each.antecedent for each in patterns)
        most, per_mille = self.depths(wholes, antecedents, min_count)
        ratio = (min_confidence or Fraction(0)) / PER_MILLE
        return [
            Aim(pattern, count, ratio * depth * bool(pattern.antecedent))
            for pattern, count, depth in zip(
                patterns, most.tolist(), per_mille.tolist(), strict=True
            )
        ]

    def depths(self, wholes: Words, antecedents: Words, min_count: int) -> tuple[Ints, Ints]:
        """For each secret, its highest count, and its share of the confidence in thousandths."""
        # No file has more baskets than this, and a greater threshold would overflow.
        min_count = min(min_count, 2**40)
        if not self.is_wanted:
            return np.full(len(wholes), min_count - 1), np.full(len(wholes), PER_MILLE)
        shares = self._depths.shares(wholes, antecedents)
        highest = min_count * _SHALLOWEST // PER_MILLE
        lowest = min(highest, -(-min_count * _DEEPEST // PER_MILLE))
        return _between(lowest, highest, shares), _between(_DEEPEST, _SHALLOWEST, shares)

    def pads(self, wholes: Words, antecedents: ArrayLike) -> NDArray[np.float64]:
        """For each pattern that is to stay as it is, the share of its room to leave unused."""
        return self._pads.shares(wholes, antecedents) * self.is_wanted


def _between(lowest: int, highest: int, shares: NDArray[np.float64]) -> Ints:
    return lowest + (shares * (highest - lowest + 1)).astype(np.int64)
