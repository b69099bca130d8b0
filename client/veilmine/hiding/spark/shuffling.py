"""Putting spread baskets in the very order that one machine would give them."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from veilmine.hiding.fingerprints import digest_of, shuffling_key, sums_by_row, told_apart
from veilmine.hiding.owner_key import OwnerKey
from veilmine.hiding.spark.spread_sales import SpreadSales
from veilmine_common.progress import OnProgress, Stage
from veilmine_common.ragged import Ints, Ragged, Words
from veilmine_common.spark.watching import watched

# Baskets, and a word for each.
_Marked = tuple[Ragged, Words]


def shuffled_blocks(
    sales: SpreadSales, item_words: Words, key: OwnerKey, on_progress: OnProgress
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
    return marked[0], told_apart(key, marked[1])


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
