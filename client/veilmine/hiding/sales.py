"""Baskets that can be counted and edited."""

import numpy as np

from veilmine.hiding.targets import Items, Pattern
from veilmine_common.ragged import Ints, Ragged


class Sales:
    def __init__(self, contents: Ragged, item_count: int) -> None:
        columns = contents.transposed(item_count)
        self._baskets_of_item: list[Ints] = [columns[item] for item in range(item_count)]
        self._lengths = contents.lengths()
        self.item_count = item_count

    def __len__(self) -> int:
        """Empty baskets do not count, since a recipient never sees them."""
        return int(np.count_nonzero(self._lengths))

    def holders(self, items: Items) -> Ints:
        holders, *others = sorted((self._baskets_of_item[item] for item in items), key=len)
        for column in others:
            holders = holders[column.take(column.searchsorted(holders), mode="clip") == holders]
        return holders

    def counts(self, pattern: Pattern) -> tuple[int, int | None]:
        """The baskets with the whole pattern, and with its antecedent if it has one."""
        antecedent_count = len(self.holders(pattern.antecedent)) if pattern.antecedent else None
        return len(self.holders(pattern.whole)), antecedent_count

    def item_counts(self) -> Ints:
        return np.array([len(baskets) for baskets in self._baskets_of_item])

    def remove(self, item: int, baskets: Ints) -> None:
        column = self._baskets_of_item[item]
        self._baskets_of_item[item] = np.delete(column, column.searchsorted(baskets))
        self._lengths[baskets] -= 1

    def purchases(self) -> tuple[Ints, Ints]:
        """The basket and the item of each purchase."""
        items = np.repeat(np.arange(self.item_count, dtype=np.int32), self.item_counts())
        return np.concatenate(self._baskets_of_item), items

    def contents(self) -> Ragged:
        """The baskets that are not empty."""
        return Ragged.from_pairs(*self.purchases(), len(self._lengths)).without_empty_rows()
