"""Baskets in blocks on Spark's executors, which answer the same questions as `Sales`."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from veilmine.hiding.fingerprints import sums_by_row
from veilmine.hiding.owner_key import OwnerKey
from veilmine.hiding.sales import Sales
from veilmine.hiding.sketches import merged, sketch_of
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

    def sketch(self, key: OwnerKey, item_words: Words) -> Words:
        merge = partial(self.blocks.map(partial(_sketch, key, item_words)).reduce, merged)
        return watched(self.blocks.context, merge, partial(self._on_progress, Stage.CHECKING))

    def total(self, measure: Callable[[Ragged], _Sum], zero: _Sum) -> _Sum:
        add_up = partial(self.blocks.map(measure).fold, zero, _add)
        return watched(self.blocks.context, add_up, partial(self._on_progress, Stage.HIDING))

    @cached_property
    def _sizes(self) -> Ints:
        zero: Ints = np.zeros(self.item_count + 1, dtype=np.int64)
        return self.total(partial(_count_items, self.item_count), zero)


def _add(left: _Sum, right: _Sum) -> _Sum:
    return left + right


def _sketch(key: OwnerKey, item_words: Words, block: Ragged) -> Words:
    return sketch_of(key, sums_by_row(block, item_words))


def _count_items(item_count: int, block: Ragged) -> Ints:
    return np.append(tally(block.values, item_count), len(block))


def _count_patterns(patterns: list[Pattern], item_count: int, block: Ragged) -> Ints:
    counts = Sales(block, item_count).counts_of(patterns)
    return np.array([(whole, left or 0) for whole, left in counts], dtype=np.int64).reshape(-1, 2)


def _remove(victims: list[tuple[Items, int]], item_count: int, block: Ragged) -> Ragged:
    sales = Sales(block, item_count)
    for whole, victim in victims:
        sales.remove(victim, sales.holders(whole))
    return sales.contents().without_empty_rows()
