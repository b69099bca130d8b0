"""Distributed mining: one shuffle of baskets' tails, as in Parallel FP-Growth, then the kernels.

Items are numbered from the rarest up, and item i is in group i modulo the number of groups. A group
finds the itemsets whose rarest item it holds. So from each basket it needs only the tail that
begins at the first of its own items. One task runs the native miner on one group's tails, and the
driver joins the groups' trees once they are known to fit the limit.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from veilmine_common.errors import LimitError
from veilmine_common.patterns import PARENT, Task, Triples, single_items
from veilmine_common.progress import OnProgress, Stage, ignore_progress
from veilmine_common.protocol import limits
from veilmine_common.ragged import Ints, Ragged
from veilmine_common.spark.watching import watched

if TYPE_CHECKING:
    from pyspark import RDD, AccumulatorParam

# An executor's core holds one group at a time.
GROUP_PURCHASES = 2**24

_Input = TypeVar("_Input")
_Found = TypeVar("_Found")
_Sizes = dict[int, int]


class Tails(NamedTuple):
    """Tails are the ends of baskets that one block sends to one group.

    Both arrays have the narrowest type that fits, as they are encrypted and cross the network.
    """

    lengths: NDArray[Any]
    items: NDArray[Any]


def find_itemsets(
    blocks: "RDD[Ragged]",
    counts: Ints,
    baskets: int,
    task: Task,
    on_progress: OnProgress,
    max_itemsets: int = limits.MAX_ITEMSETS,
) -> Triples:
    """Return the tree that `native.find_itemsets` does, with its rows perhaps in another order.

    A block has one row of labels for each of its baskets, and `counts` has every label's count over
    all blocks. The number of `baskets` only sizes the groups. Item i of the tree is
    `frequent_labels(counts, task.min_count)[i]`.
    """
    labels = frequent_labels(counts, task.min_count)
    refusal = limits.too_many_itemsets(max_itemsets)
    if len(labels) > max_itemsets:
        raise refusal
    singles = single_items(counts[labels])
    if len(labels) < 2 or task.max_length == 1:
        return singles
    item_of_label = np.full(len(counts), -1, dtype=np.int32)
    item_of_label[labels] = np.arange(len(labels))
    groups = count_groups(counts[labels], baskets, blocks.context.defaultParallelism)
    # Not groupByKey, which spills from Python to files that Spark does not encrypt.
    tails = blocks.flatMap(partial(_split, item_of_label, groups)).partitionBy(groups, int)
    mine = partial(_mine_group, len(labels), groups, task, max_itemsets)
    return _joined(singles, gather(tails, mine, max_itemsets - len(labels), refusal, on_progress))


def frequent_labels(counts: Ints, min_count: int) -> Ints:
    """Return the caller's number for each item of the tree, as in `Database.labels`."""
    rarest_first = np.argsort(counts, kind="stable")
    return rarest_first[counts[rarest_first] >= min_count]


def gather(
    source: "RDD[_Input]",
    mine: Callable[[int, Iterable[_Input]], tuple[int, _Found]],
    room: int,
    refusal: LimitError,
    on_progress: OnProgress,
) -> list[_Found]:
    """Run `mine` on each partition, and collect its itemsets only if all of them fit.

    `mine` returns their number and the itemsets. This raises `refusal` as soon as the numbers add
    up to more than `room`, or one `mine` raises a `LimitError`.
    """
    from pyspark import StorageLevel

    context = source.context
    sizes = context.accumulator(_Sizes(), cast("AccumulatorParam[_Sizes]", _SizesByPartition()))

    def sized(partition: int, records: Iterable[_Input]) -> Iterator[_Found]:
        try:
            size, found = mine(partition, records)
        except LimitError:
            # Spark would take an exception for bad luck, and try again.
            sizes.add({partition: room + 1})
        else:
            sizes.add({partition: size})
            yield found

    def report(done: int, total: int) -> None:
        on_progress(Stage.MINING, done, total)
        if sum(sizes.value.values()) > room:
            raise refusal

    def count_then_collect() -> list[_Found]:
        # Counted in the JVM, which spares a pass through Python.
        cast(Any, results)._jrdd.count()
        if sum(sizes.value.values()) > room:
            raise refusal
        return results.collect()

    results = source.mapPartitionsWithIndex(sized).persist(StorageLevel.DISK_ONLY)
    try:
        return watched(context, count_then_collect, report)
    finally:
        # A long-lived driver would otherwise keep these files until its next full collection.
        with suppress(Exception):
            results.unpersist()
            results.cleanShuffleDependencies()


def count_groups(counts: Ints, baskets: int, cores: int) -> int:
    """Choose one group for each core, and more if a group's tails would not fit.

    `counts` must ascend.
    """
    purchases = int(counts.sum())
    if purchases <= GROUP_PURCHASES:
        return min(cores, len(counts))
    # The tails' total with one group for each item, if items were bought independently.
    commoner = purchases - np.cumsum(counts)
    tails = float(counts @ (1 + commoner / baskets))
    return min(cores * math.ceil(tails / GROUP_PURCHASES / cores), len(counts))


def split_into_tails(baskets: Ragged, groups: int) -> Iterator[tuple[int, Tails]]:
    """Yield each group that has an item in these baskets, with its tails."""
    items = _narrowed(baskets.values)
    group_of_purchase = _narrowed(baskets.values % groups)
    by_group = np.argsort(group_of_purchase, kind="stable")
    bounds = np.cumsum(np.bincount(group_of_purchase, minlength=groups))
    end_of_basket = np.repeat(baskets.starts[1:], baskets.lengths())
    for group, positions in enumerate(np.split(by_group, bounds[:-1])):
        if not len(positions):
            continue
        ends = end_of_basket[positions]
        firsts = np.flatnonzero(np.diff(ends, prepend=0))
        starts, ends = positions[firsts], ends[firsts]
        lengths = ends - starts
        taken = np.repeat(ends - np.cumsum(lengths), lengths)
        taken += np.arange(len(taken))
        yield group, Tails(_narrowed(lengths), items[taken])


def join_tails(shares: Iterable[Tails]) -> Ragged:
    nothing = np.empty(0, dtype=np.uint8)
    lengths, items = zip(Tails(nothing, nothing), *shares, strict=True)
    return Ragged.from_lengths(np.concatenate(lengths), np.concatenate(items, dtype=np.int32))


def _split(item_of_label: Ints, groups: int, block: Ragged) -> Iterator[tuple[int, Tails]]:
    if not np.array_equal(item_of_label, np.arange(len(item_of_label))):
        items = item_of_label[block.values]
        rows = block.row_of_each_value()
        block = Ragged.from_pairs(rows[items >= 0], items[items >= 0], len(block))
    return split_into_tails(block, groups)


def _mine_group(
    item_count: int,
    groups: int,
    task: Task,
    max_itemsets: int,
    group: int,
    shares: Iterable[tuple[int, Tails]],
) -> tuple[int, Triples]:
    # Only executors need numba.
    from veilmine_common.miners import native
    from veilmine_common.miners.database import Database

    database = Database.in_given_order(join_tails(tails for _, tails in shares), item_count)
    own_items = range(group, item_count, groups)
    tree = native.find_slices(database, task, own_items, ignore_progress, max_itemsets)
    # The group saw only some baskets of the other items, so its single items are dropped.
    branches = tree[item_count + 1 :]
    return len(branches), branches


def _joined(singles: Triples, branches_by_group: list[Triples]) -> Triples:
    """Join the groups' trees, each of which numbered its rows from after the single items."""
    tree = np.concatenate([singles, *branches_by_group])
    start = len(singles)
    for branches in branches_by_group:
        parents = tree[start : start + len(branches), PARENT]
        parents[parents >= len(singles)] += start - len(singles)
        start += len(branches)
    return tree


def _narrowed(numbers: Ints) -> NDArray[Any]:
    return numbers.astype(np.min_scalar_type(numbers.max(initial=0)))


class _SizesByPartition:
    """An accumulator that keeps a size for each partition, so that a repeated task counts once."""

    def zero(self, sizes: _Sizes) -> _Sizes:
        return {}

    def addInPlace(self, sizes: _Sizes, more: _Sizes) -> _Sizes:  # noqa: N802
        return sizes | more
