"""MLlib's FPGrowth, made exact at the threshold and bounded in size."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from veilmine_common.errors import LimitError
from veilmine_common.patterns import Task, Triples, single_items
from veilmine_common.progress import OnProgress, Stage
from veilmine_common.protocol import limits
from veilmine_common.ragged import Ints, Ragged
from veilmine_common.spark import plan
from veilmine_common.spark.watching import watched

if TYPE_CHECKING:
    from pyspark import RDD


# For each length, one row for each itemset: its items in any order, then its count.
_ByLength = dict[int, Triples]


def find_itemsets(
    blocks: "RDD[Ragged]",
    counts: Ints,
    baskets: int,
    task: Task,
    on_progress: OnProgress,
    max_itemsets: int = limits.MAX_ITEMSETS,
) -> Triples:
    """Do as `plan.find_itemsets`, for blocks of frequent items numbered from the rarest."""
    if len(counts) < 2 or task.max_length == 1:
        return plan.find_itemsets(blocks, counts, baskets, task, on_progress, max_itemsets)
    # MLlib rounds a float up. Half a basket below the count, no rounding reaches an itemset.
    fit = partial(_fit, blocks, (task.min_count - 0.5) / baskets, max_itemsets + 1)
    found = watched(blocks.context, fit, partial(on_progress, Stage.MINING))
    pack = partial(_pack, task.max_length or limits.LONGEST_ITEMSET)
    try:
        shares = plan.gather(
            found, pack, max_itemsets, limits.too_many_itemsets(max_itemsets), on_progress
        )
    except LimitError:
        if task.max_length is None:
            raise
        # MLlib cannot stop at a length, and the short itemsets alone may still fit.
        return plan.find_itemsets(blocks, counts, baskets, task, on_progress, max_itemsets)
    return _as_tree(counts, shares)


def _fit(blocks: "RDD[Ragged]", min_support: float, most: int) -> "RDD[Any]":
    """Run FPGrowth, and return at most `most` of its itemsets with their counts."""
    from pyspark.ml.fpm import FPGrowth
    from pyspark.sql import SparkSession

    rows = blocks.flatMap(_as_rows)
    frame = SparkSession(blocks.context).createDataFrame(
        rows, "items array<int>", verifySchema=False
    )
    partitions = max(blocks.getNumPartitions(), blocks.context.defaultParallelism)
    model = FPGrowth(minSupport=min_support, numPartitions=partitions).fit(frame)
    # This ends an explosion. A limit in Python would not, as the JVM feeds it to the last row.
    return model.freqItemsets.limit(most).rdd


def _as_rows(block: Ragged) -> Iterator[tuple[list[int]]]:
    items = block.values.tolist()
    return ((items[start:stop],) for start, stop in pairwise(block.starts.tolist()))


def _pack(
    max_length: int, partition: int, found: Iterable[tuple[list[int], int]]
) -> tuple[int, _ByLength]:
    """Return how many itemsets a partition has, and those that are short enough as arrays."""
    cells: defaultdict[int, array[int]] = defaultdict(lambda: array("i"))
    size = 0
    for items, count in found:
        size += 1
        if 1 < len(items) <= max_length:
            cells[len(items)].extend([*items, count])
    return size, {
        length: np.array(rows, dtype=np.int32).reshape(-1, length + 1)
        for length, rows in cells.items()
    }


def _as_tree(counts: Ints, shares: list[_ByLength]) -> Triples:
    """Build the prefix tree from the partitions' arrays, one length after another."""
    levels = [single_items(counts)]
    # For each level after the first, its first row, and its rows' parents and items as keys.
    indexes: list[tuple[int, Ints]] = []
    for length in sorted({length for share in shares for length in share}):
        found = np.concatenate([share[length] for share in shares if length in share])
        paths = np.sort(found[:, :-1], axis=1)
        parents = paths[:, 0].astype(np.int64) + 1
        for (first_row, keys), items in zip(indexes, paths.T[1:-1], strict=True):
            parents = first_row + np.searchsorted(keys, parents << 32 | items)
        keys = parents << 32 | paths[:, -1]
        order = np.argsort(keys)
        indexes.append((sum(map(len, levels)), keys[order]))
        levels.append(np.column_stack((parents, paths[:, -1], found[:, -1]))[order])
    return np.concatenate(levels, dtype=np.int32)
