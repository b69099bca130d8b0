"""Baskets as the miners want them: frequent items only, numbered from the rarest up.

Extending an itemset only by more common items keeps every projection small.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from veilmine_common.ragged import Ints, Ragged


@dataclass(frozen=True, eq=False)
class Database:
    items_of_basket: Ragged
    baskets_of_item: Ragged
    # The caller's own number for each item.
    labels: Ints

    @classmethod
    def from_purchases(cls, baskets: Ints, labels: Ints, min_count: int) -> Self:
        """Build from two parallel arrays in which no (basket, label) pair is repeated."""
        counts = np.bincount(labels)
        rarest_first = np.argsort(counts, kind="stable")
        frequent = rarest_first[counts[rarest_first] >= min_count]
        item_of_label = np.full(len(counts), -1, dtype=np.int32)
        item_of_label[frequent] = np.arange(len(frequent))
        items = item_of_label[labels]
        basket_count = int(baskets.max(initial=-1)) + 1
        baskets, items = baskets[items >= 0], items[items >= 0]
        return cls(
            Ragged.from_pairs(baskets, items, basket_count),
            Ragged.from_pairs(items, baskets, len(frequent)),
            frequent,
        )

    @classmethod
    def in_given_order(cls, items_of_basket: Ragged, item_count: int) -> Self:
        """Keep every item under its number, as a part of a larger database must."""
        return cls(items_of_basket, items_of_basket.transposed(item_count), np.arange(item_count))

    @property
    def item_count(self) -> int:
        return len(self.labels)
