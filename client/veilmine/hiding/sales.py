"""Baskets that can be counted and edited."""

import copy
from typing import Self

import numpy as np

from veilmine.hiding.targets import Items, Pattern
from veilmine_common.ragged import Ints, Mask, Ragged

Purchases = tuple[Ints, Ints]


class Sales:
    def __init__(self, contents: Ragged, item_count: int) -> None:
        columns = contents.transposed(item_count)
        # An edit replaces a column and never changes it, so copies can share them.
        self._baskets_of_item: list[Ints] = [columns[item] for item in range(item_count)]
        self.lengths = contents.lengths()
        self.item_count = item_count
        self.edit_count = 0
        self.has_lost = np.zeros(len(contents), dtype=np.bool_)

    def __len__(self) -> int:
        """Empty baskets do not count, since a recipient never sees them."""
        return int(np.count_nonzero(self.lengths))

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin._baskets_of_item, twin.lengths = self._baskets_of_item.copy(), self.lengths.copy()
        twin.has_lost = self.has_lost.copy()
        return twin

    def holders(self, items: Items) -> Ints:
        holders, *others = sorted((self._baskets_of_item[item] for item in items), key=len)
        for column in others:
            holders = holders[_among(holders, column)]
        return holders

    def counts(self, pattern: Pattern) -> tuple[int, int | None]:
        """The baskets with the whole pattern, and with its antecedent if it has one."""
        antecedent_count = len(self.holders(pattern.antecedent)) if pattern.antecedent else None
        return len(self.holders(pattern.whole)), antecedent_count

    def counts_of(self, patterns: list[Pattern]) -> list[tuple[int, int | None]]:
        return list(map(self.counts, patterns))

    def item_counts(self) -> Ints:
        return np.array([len(baskets) for baskets in self._baskets_of_item])

    def remove(self, item: int, baskets: Ints) -> None:
        """Each of these baskets must hold the item."""
        column = self._baskets_of_item[item]
        self._baskets_of_item[item] = np.delete(column, column.searchsorted(baskets))
        self.lengths[baskets] -= 1
        self.has_lost[baskets] = True
        self.edit_count += len(baskets)

    def add(self, item: int, baskets: Ints) -> None:
        column = self._baskets_of_item[item]
        baskets = np.sort(baskets[~_among(baskets, column)])
        self._baskets_of_item[item] = np.insert(column, column.searchsorted(baskets), baskets)
        self.lengths[baskets] += 1
        self.edit_count += len(baskets)

    def remove_all(self, baskets: Ints, items: Ints) -> None:
        by_item = Ragged.from_pairs(items, baskets, self.item_count)
        for item in np.flatnonzero(by_item.lengths()).tolist():
            self.remove(item, by_item[item])

    def purchases(self) -> Purchases:
        """The basket and the item of each purchase."""
        return _flattened(self._baskets_of_item)

    def purchases_not_in(self, other: "Sales") -> Purchases:
        pairs = zip(self._baskets_of_item, other._baskets_of_item, strict=True)
        return _flattened(
            [own[:0] if own is theirs else own[~_among(own, theirs)] for own, theirs in pairs]
        )

    def columns(self) -> Ragged:
        return Ragged.from_lengths(self.item_counts(), np.concatenate(self._baskets_of_item))

    def contents(self) -> Ragged:
        """Every basket, also the empty ones."""
        return Ragged.from_pairs(*self.purchases(), len(self.lengths))


def _among(baskets: Ints, column: Ints) -> Mask:
    if not len(column):
        return np.zeros(len(baskets), dtype=np.bool_)
    found: Mask = column.take(column.searchsorted(baskets), mode="clip") == baskets
    return found


def _flattened(columns: list[Ints]) -> Purchases:
    items = np.repeat(np.arange(len(columns), dtype=np.int32), list(map(len, columns)))
    return np.concatenate(columns), items
