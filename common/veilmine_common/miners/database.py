"""Baskets as the miners want them: frequent items only, numbered from the rarest up.

Extending an itemset only by more common items keeps every projection small.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from veilmine_common.miners.rows import (
    HEADING,
    Rows,
    count_items,
    keep_frequent,
    order_and_index,
    transpose,
)
from veilmine_common.miners.vectors import CELLS_PER_BLOCK
from veilmine_common.ragged import Ints, Ragged, tally


class Indexed(NamedTuple):
    rows: Rows
    # The most cells that one item's rows take, up to that item.
    widest_projection: int


@dataclass(frozen=True, eq=False)
class Database:
    # In the caller's own numbers, rare items too.
    baskets: Ragged
    label_count: int
    # The caller's number for each item, and its count.
    labels: Ints
    counts: Ints

    @classmethod
    def of_baskets(cls, baskets: Ragged, label_count: int, min_count: int) -> Self:
        counts = np.zeros(label_count, dtype=np.int64)
        count_items(baskets.values, counts)
        return cls._rarest_first(baskets, counts, min_count)

    @classmethod
    def of_columns(cls, baskets_of_label: Ragged, basket_count: int, min_count: int) -> Self:
        starts = np.concatenate(([0], tally(baskets_of_label.values, basket_count)))
        baskets = Ragged(starts, np.empty_like(baskets_of_label.values))
        transpose(baskets_of_label.starts, baskets_of_label.values, starts, baskets.values)
        return cls._rarest_first(baskets, baskets_of_label.lengths(), min_count)

    @classmethod
    def in_given_order(cls, baskets: Ragged, item_count: int) -> Self:
        """Keep every item under its number, as a part of a larger database must."""
        return cls(baskets, item_count, np.arange(item_count), tally(baskets.values, item_count))

    @classmethod
    def _rarest_first(cls, baskets: Ragged, counts: Ints, min_count: int) -> Self:
        frequent = np.flatnonzero(counts >= min_count)
        labels = frequent[np.argsort(counts[frequent], kind="stable")]
        return cls(baskets, len(counts), labels, counts[labels])

    def at(self, min_count: int) -> Self:
        """For a higher threshold."""
        kept = self.counts >= min_count
        return type(self)(self.baskets, self.label_count, self.labels[kept], self.counts[kept])

    @property
    def item_count(self) -> int:
        return len(self.labels)

    @cached_property
    def item_of_label(self) -> Ints:
        items = np.full(self.label_count, -1, dtype=np.int32)
        items[self.labels] = np.arange(self.item_count)
        return items

    @cached_property
    def indexed(self) -> Indexed:
        baskets, purchases = self.baskets, int(self.counts.sum())
        # Pages that are never written cost no memory.
        cells = np.empty(
            purchases + HEADING * (len(baskets) + 2) + CELLS_PER_BLOCK, dtype=np.uint32
        )
        buckets = np.empty(4 * len(baskets) + 2, dtype=np.uint32)
        size = keep_frequent(baskets.starts, baskets.values, self.item_of_label, cells, buckets)
        del buckets
        holder_starts = np.empty(self.item_count + 1, dtype=np.uint32)
        rows = Rows(cells[:size], holder_starts, np.zeros(size + 1, dtype=np.uint32))
        spans = np.zeros(self.item_count + 1, dtype=np.int64)
        order_and_index(rows, spans)
        return Indexed(rows, int(spans.max()))
