"""The distributed native plan: one shuffle of baskets' tails, then the native kernels."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from veilmine_common import limits
from veilmine_common.patterns import PARENT, Table, Task, single_items
from veilmine_common.progress import OnProgress, ignore_progress
from veilmine_common.ragged import Ints, Ragged
from veilmine_common.spark.gathering import gather
from veilmine_common.spark.groups import Tails, count_groups, join_tails, split_into_tails

if TYPE_CHECKING:
    from pyspark import RDD


def frequent_labels(counts: Ints, min_count: int) -> Ints:
    """The caller's number for each item of the tree, as in `Database.labels`."""
    rarest_first = np.argsort(counts, kind="stable")
    return rarest_first[counts[rarest_first] >= min_count]


def find_itemsets(
    blocks: "RDD[Ragged]",
    counts: Ints,
    baskets: int,
    task: Task,
    on_progress: OnProgress,
    max_itemsets: int = limits.MAX_ITEMSETS,
) -> Table:
    """The prefix tree that `native.find_itemsets` gives, with its rows perhaps in another order.

    A block has one row of labels for each of its baskets, and `counts` has every label's count
    over all blocks. The number of `baskets` only sizes the groups. Item i of the tree is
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
    return _grafted(singles, gather(tails, mine, max_itemsets - len(labels), refusal, on_progress))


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
) -> tuple[int, Table]:
    # Only executors need numba.
    from veilmine_common.miners import native
    from veilmine_common.miners.database import Database

    database = Database.in_given_order(join_tails(tails for _, tails in shares), item_count)
    own_items = range(group, item_count, groups)
    tree = native.find_slices(database, task, own_items, ignore_progress, max_itemsets)
    # The group saw only some baskets of the other items, so its single items are dropped.
    branches = tree[item_count + 1 :]
    return len(branches), branches


def _grafted(singles: Table, branches_by_group: list[Table]) -> Table:
    """Each group numbered its rows as if they came straight after the single items."""
    tree = np.concatenate([singles, *branches_by_group])
    start = len(singles)
    for branches in branches_by_group:
        parents = tree[start : start + len(branches), PARENT]
        parents[parents >= len(singles)] += start - len(singles)
        start += len(branches)
    return tree
