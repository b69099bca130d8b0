"""Baskets in blocks on Spark's executors, which answer the same questions as `Sales`."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from veilmine.hiding.fingerprints import sums_by_row
from veilmine.hiding.history import Fingerprints
from veilmine.hiding.owner_key import OwnerKey
from veilmine.hiding.sales import Edits, Sales
from veilmine.hiding.targets import Items, Pattern
from veilmine_common.progress import OnProgress, Stage
from veilmine_common.ragged import Ints, Ragged, Words, tally
from veilmine_common.spark.watching import watched

if TYPE_CHECKING:
    from pyspark import RDD

_Block = TypeVar("_Block")
_Sum = TypeVar("_Sum", int, Ints)


def stored(blocks: "RDD[_Block]") -> "RDD[_Block]":
    """On the executors' disks, where Spark encrypts them."""
    from pyspark import StorageLevel

    return blocks.persist(StorageLevel.DISK_ONLY)


class SpreadSales:
    """No block holds an empty basket."""

    def __init__(self, blocks: "RDD[Ragged]", item_count: int, on_progress: OnProgress) -> None:
        self.blocks, self.item_count, self._on_progress = blocks, item_count, on_progress

    def __len__(self) -> int:
        return int(self._sizes[-1])

    def item_counts(self) -> Ints:
        return self._sizes[:-1]

    def counts_of(self, patterns: list[Pattern]) -> list[tuple[int, int | None]]:
        count = partial(_count_patterns, patterns, self.item_count)
        counts = self.total(count, np.zeros((len(patterns), 2), dtype=np.int64)).tolist()
        return [
            (whole, left if pattern.antecedent else None)
            for pattern, (whole, left) in zip(patterns, counts, strict=True)
        ]

    def without(self, victims: list[tuple[Items, int]]) -> "SpreadSales":
        edited = self.blocks.map(partial(_remove, victims, self.item_count))
        return SpreadSales(stored(edited), self.item_count, self._on_progress)

    def as_recorded(
        self, key: OwnerKey, item_words: Words, victims: list[tuple[Items, int]]
    ) -> tuple[Fingerprints, Edits]:
        """Brings a word and a size for each basket to the driver, with what `without` removes."""
        collect = self.blocks.map(partial(_for_record, item_words, victims)).collect
        parts = watched(self.blocks.context, collect, partial(self._on_progress, Stage.CHECKING))
        sums, lengths, losses, items = map(np.concatenate, zip(*parts, strict=True))
        removed, none = (np.repeat(np.arange(len(sums)), losses), items), (items[:0], items[:0])
        fingerprints = Fingerprints(key, sums, sums, lengths, item_words, item_words[:0])
        return fingerprints, Edits(removed, none, none)

    def total(self, measure: Callable[[Ragged], _Sum], zero: _Sum) -> _Sum:
        add_up = partial(self.blocks.map(measure).fold, zero, _add)
        return watched(self.blocks.context, add_up, partial(self._on_progress, Stage.HIDING))

    @cached_property
    def _sizes(self) -> Ints:
        zero: Ints = np.zeros(self.item_count + 1, dtype=np.int64)
        return self.total(partial(_count_items, self.item_count), zero)


def _add(left: _Sum, right: _Sum) -> _Sum:
    return left + right


def _for_record(
    item_words: Words, victims: list[tuple[Items, int]], block: Ragged
) -> tuple[Words, Ints, Ints, Ints]:
    sales = Sales(block, len(item_words))
    removed = sales.purchases_not_in(_edited(sales.copy(), victims))
    lost = Ragged.from_pairs(*removed, len(block))
    lengths, losses = (each.lengths().astype(np.int32) for each in (block, lost))
    return sums_by_row(block, item_words), lengths, losses, lost.values


def _count_items(item_count: int, block: Ragged) -> Ints:
    return np.append(tally(block.values, item_count), len(block))


def _count_patterns(patterns: list[Pattern], item_count: int, block: Ragged) -> Ints:
    counts = Sales(block, item_count).counts_of(patterns)
    return np.array([(whole, left or 0) for whole, left in counts], dtype=np.int64).reshape(-1, 2)


def _remove(victims: list[tuple[Items, int]], item_count: int, block: Ragged) -> Ragged:
    return _edited(Sales(block, item_count), victims).contents().without_empty_rows()


def _edited(sales: Sales, victims: list[tuple[Items, int]]) -> Sales:
    for whole, victim in victims:
        sales.remove(victim, sales.holders(whole))
    return sales
