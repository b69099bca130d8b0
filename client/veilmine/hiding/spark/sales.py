"""Baskets in blocks on Spark's executors, where they are counted, edited and shuffled."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from operator import add
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from veilmine.hiding.editable_sales import EditableSales, Edits
from veilmine.hiding.history import Fingerprints
from veilmine.hiding.keys import OwnerKey, digest_of, shuffling_key, unique_tags
from veilmine.hiding.targets import Items, Pattern
from veilmine_common.progress import OnProgress, Stage
from veilmine_common.ragged import Ints, Ragged, Words, tally
from veilmine_common.spark.watching import watched

if TYPE_CHECKING:
    from pyspark import RDD

# Each itemset in turn loses its item, in every basket that still holds it whole.
Victims = list[tuple[Items, int]]
_Block = TypeVar("_Block")
_Sum = TypeVar("_Sum", int, Ints)

# Baskets, and a word for each.
_Tagged = tuple[Ragged, Words]


class DistributedSales:
    """Sales on Spark, which are `Countable`. No block holds an empty basket."""

    def __init__(self, blocks: "RDD[Ragged]", item_count: int, on_progress: OnProgress) -> None:
        self.blocks, self.item_count, self.on_progress = blocks, item_count, on_progress

    def __len__(self) -> int:
        return int(self._sizes[-1])

    def item_counts(self) -> Ints:
        return self._sizes[:-1]

    def counts_of(self, patterns: list[Pattern]) -> list[tuple[int, int | None]]:
        count = partial(_count_patterns, patterns, self.item_count)
        counts = self._total(count, np.zeros((len(patterns), 2), dtype=np.int64)).tolist()
        return [
            (whole, left if pattern.antecedent else None)
            for pattern, (whole, left) in zip(patterns, counts, strict=True)
        ]

    def without(self, victims: Victims) -> "DistributedSales":
        """A copy from which these victims are removed."""
        edited = self.blocks.map(partial(_remove, victims, self.item_count))
        return DistributedSales(stored(edited), self.item_count, self.on_progress)

    def renumbered(self, new_numbers: Ints, item_count: int) -> "DistributedSales":
        """The same sales with other item numbers, which must be in the same order."""
        blocks = self.blocks.map(partial(_renumbered, new_numbers))
        return DistributedSales(blocks, item_count, self.on_progress)

    def shuffled_blocks(self, of_order: OwnerKey, item_words: Words) -> Iterator[Ragged]:
        """The baskets in the order of `keys.shuffled_order`, fetched a block at a time."""
        context, parts = self.blocks.context, self.blocks.getNumPartitions()
        digest = self._total(partial(_digest, of_order, item_words), 0)
        tagged = self.blocks.map(partial(_fingerprinted, item_words))
        # Equal baskets have to meet before they can be told apart.
        for step in (partial(_placed, shuffling_key(of_order, digest)), _in_order):
            ranges = tagged.flatMap(partial(_by_range, parts)).partitionBy(parts, int)
            tagged = ranges.values().mapPartitions(_joined).map(step)
        for part in range(parts):
            fetch = partial(context.runJob, tagged.keys(), list, [part])
            yield from watched(context, fetch, partial(_report, self.on_progress, part, parts))

    def as_recorded(
        self, key: OwnerKey, item_words: Words, victims: Victims
    ) -> tuple[Fingerprints, Edits]:
        """The baskets' fingerprints and the edits of `without`, brought to the driver."""
        collect = self.blocks.map(partial(_for_record, item_words, victims)).collect
        parts = watched(self.blocks.context, collect, partial(self.on_progress, Stage.CHECKING))
        sums, lengths, losses, items = map(np.concatenate, zip(*parts, strict=True))
        removed, none = (np.repeat(np.arange(len(sums)), losses), items), (items[:0], items[:0])
        fingerprints = Fingerprints(key, sums, sums, lengths, item_words, item_words[:0])
        return fingerprints, Edits(removed, none, none)

    def _total(self, measure: Callable[[Ragged], _Sum], zero: _Sum) -> _Sum:
        add_up = partial(self.blocks.map(measure).fold, zero, add)
        return watched(self.blocks.context, add_up, partial(self.on_progress, Stage.HIDING))

    @cached_property
    def _sizes(self) -> Ints:
        """Each item's count, and then the number of baskets."""
        zero: Ints = np.zeros(self.item_count + 1, dtype=np.int64)
        return self._total(partial(_count_items, self.item_count), zero)


def stored(blocks: "RDD[_Block]") -> "RDD[_Block]":
    """The blocks, kept on the executors' disks, where Spark encrypts them."""
    from pyspark import StorageLevel

    return blocks.persist(StorageLevel.DISK_ONLY)


def _for_record(
    item_words: Words, victims: Victims, block: Ragged
) -> tuple[Words, Ints, Ints, Ints]:
    """For each basket its fingerprint, size and number of lost items; and then those items."""
    sales = EditableSales(block, len(item_words))
    removed = sales.purchases_not_in(_edited(sales.copy(), victims))
    lost = Ragged.from_pairs(*removed, len(block))
    lengths, losses = (each.lengths().astype(np.int32) for each in (block, lost))
    return block.row_sums(item_words), lengths, losses, lost.values


def _count_items(item_count: int, block: Ragged) -> Ints:
    return np.append(tally(block.values, item_count), len(block))


def _count_patterns(patterns: list[Pattern], item_count: int, block: Ragged) -> Ints:
    counts = EditableSales(block, item_count).counts_of(patterns)
    return np.array([(whole, left or 0) for whole, left in counts], dtype=np.int64).reshape(-1, 2)


def _remove(victims: Victims, item_count: int, block: Ragged) -> Ragged:
    return _edited(EditableSales(block, item_count), victims).contents().without_empty_rows()


def _renumbered(new_numbers: Ints, block: Ragged) -> Ragged:
    return Ragged(block.starts, new_numbers[block.values])


def _edited(sales: EditableSales, victims: Victims) -> EditableSales:
    for whole, victim in victims:
        sales.remove(victim, sales.holders(whole))
    return sales


def _report(on_progress: OnProgress, part: int, parts: int, *_: int) -> None:
    on_progress(Stage.WRITING, part, parts)


def _digest(key: OwnerKey, item_words: Words, block: Ragged) -> int:
    return digest_of(key, block.row_sums(item_words))


def _fingerprinted(item_words: Words, block: Ragged) -> _Tagged:
    return block, block.row_sums(item_words)


def _placed(key: OwnerKey, tagged: _Tagged) -> _Tagged:
    return tagged[0], unique_tags(key, tagged[1])


def _in_order(tagged: _Tagged) -> _Tagged:
    return _at(tagged, np.argsort(tagged[1]))


def _by_range(parts: int, tagged: _Tagged) -> Iterator[tuple[int, _Tagged]]:
    """The baskets cut up among so many equal ranges of their words."""
    part_of_basket = (tagged[1] >> np.uint64(33)).astype(np.int64) * parts >> 31
    rows = Ragged.from_pairs(part_of_basket, np.arange(len(part_of_basket)), parts)
    return ((part, _at(tagged, rows[part])) for part in np.flatnonzero(rows.lengths()).tolist())


def _at(tagged: _Tagged, rows: Ints) -> _Tagged:
    return tagged[0].reordered(rows), tagged[1][rows]


def _joined(parts: Iterable[_Tagged]) -> Iterator[_Tagged]:
    if columns := [(block.lengths(), block.values, words) for block, words in parts]:
        lengths, values, words = map(np.concatenate, zip(*columns, strict=True))
        yield Ragged.from_lengths(lengths, values), words
