"""Putting spread baskets in the very order that one machine would give them."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from veilmine.hiding.history import Fingerprints
from veilmine.hiding.keys import OwnerKey, digest_of, shuffling_key, sums_by_row, unique_tags
from veilmine.hiding.sales import Edits, Sales
from veilmine.hiding.targets import Items, Pattern
from veilmine_common.progress import OnProgress, Stage
from veilmine_common.ragged import Ints, Ragged, Words, tally
from veilmine_common.spark.watching import watched

# MERGED: Baskets in blocks on Spark's executors, which answer the same questions as `Sales`.

if TYPE_CHECKING:
    from pyspark import RDD

_Block = TypeVar("_Block")
_Sum = TypeVar("_Sum", int, Ints)


def stored(blocks: "RDD[_Block]") -> "RDD[_Block]":
    """On the executors' disks, where Spark encrypts them."""
    from pyspark import StorageLevel

    return blocks.persist(StorageLevel.DISK_ONLY)


class DistributedSales:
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

    def without(self, victims: list[tuple[Items, int]]) -> "DistributedSales":
        edited = self.blocks.map(partial(_remove, victims, self.item_count))
        return DistributedSales(stored(edited), self.item_count, self._on_progress)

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


# Baskets, and a word for each.
_Marked = tuple[Ragged, Words]


def shuffled_blocks(
    sales: DistributedSales, item_words: Words, key: OwnerKey, on_progress: OnProgress
) -> Iterator[Ragged]:
    """Brings them to the driver one at a time."""
    context, parts = sales.blocks.context, sales.blocks.getNumPartitions()
    digest = sales.total(partial(_digest, key, item_words), 0)
    marked = sales.blocks.map(partial(_fingerprinted, item_words))
    # Equal baskets have to meet before they can be told apart.
    for step in (partial(_placed, shuffling_key(key, digest)), _in_order):
        shares = marked.flatMap(partial(_by_range, parts)).partitionBy(parts, int)
        marked = shares.values().mapPartitions(_joined).map(step)
    for part in range(parts):
        fetch = partial(context.runJob, marked.keys(), list, [part])
        yield from watched(context, fetch, partial(_report, on_progress, part, parts))


def _report(on_progress: OnProgress, part: int, parts: int, *_: int) -> None:
    on_progress(Stage.WRITING, part, parts)


def _digest(key: OwnerKey, item_words: Words, block: Ragged) -> int:
    return digest_of(key, sums_by_row(block, item_words))


def _fingerprinted(item_words: Words, block: Ragged) -> _Marked:
    return block, sums_by_row(block, item_words)


def _placed(key: OwnerKey, marked: _Marked) -> _Marked:
    return marked[0], unique_tags(key, marked[1])


def _in_order(marked: _Marked) -> _Marked:
    return _at(marked, np.argsort(marked[1]))


def _by_range(parts: int, marked: _Marked) -> Iterator[tuple[int, _Marked]]:
    part_of_basket = (marked[1] >> np.uint64(33)).astype(np.int64) * parts >> 31
    rows = Ragged.from_pairs(part_of_basket, np.arange(len(part_of_basket)), parts)
    return ((part, _at(marked, rows[part])) for part in np.flatnonzero(rows.lengths()).tolist())


def _at(marked: _Marked, rows: Ints) -> _Marked:
    return marked[0].reordered(rows), marked[1][rows]


def _joined(shares: Iterable[_Marked]) -> Iterator[_Marked]:
    if columns := [(block.lengths(), block.values, words) for block, words in shares]:
        lengths, values, words = map(np.concatenate, zip(*columns, strict=True))
        yield Ragged.from_lengths(lengths, values), words
