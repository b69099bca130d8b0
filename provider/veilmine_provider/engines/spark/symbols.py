"""A `symbols` round on Spark: the executors find the itemsets, and the driver derives the rules."""

import math
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from veilmine_common.errors import InputError, LimitError
from veilmine_common.miners.kernel import announcing_compilation
from veilmine_common.miners.rules import derive_rules
from veilmine_common.patterns import ITEM, Patterns, Table, Task, single_items
from veilmine_common.progress import OnProgress, Stage
from veilmine_common.protocol import codecs, limits
from veilmine_common.ragged import Ints, Ragged
from veilmine_common.spark import plan
from veilmine_common.spark.plan import gather
from veilmine_common.spark.session import Spark
from veilmine_common.spark.spool import Spool, Ticket
from veilmine_common.spark.watching import explaining_failures, watched
from veilmine_common.wire import mining_pb2 as wire
from veilmine_provider.engines.spark.host import SparkHost

# MERGED: An upload on its way to the executors, never whole in the provider's memory.
#
# It arrives symbol by symbol, and miners want it basket by basket. So purchases are dealt onto one
# shelf of a spool for each block of baskets, and an executor turns a shelf into rows.

if TYPE_CHECKING:
    from pyspark import RDD, SparkContext

BLOCK_PURCHASES = 2**20
HELD_PURCHASES = 2**20
# A short slice costs far more memory than its purchases do.
_HELD_SLICES = 2**14
# A task has a fixed cost, and holds the tails of all its blocks.
_BLOCKS_PER_TASK = 8


class SpooledBaskets:
    def __init__(self, baskets: int, symbols: int, purchases: int) -> None:
        self.baskets = baskets
        self.counts = np.zeros(symbols, dtype=np.int64)
        self._block_count = max(1, math.ceil(purchases / BLOCK_PURCHASES))
        self._spool = Spool(self._block_count)

    def read(self, slices: Iterable[tuple[int, Ints]]) -> None:
        """Each slice is a symbol and some of its baskets."""
        held: list[tuple[int, Ints]] = []
        held_purchases = 0
        for symbol, baskets in slices:
            self.counts[symbol] += len(baskets)
            held.append((symbol, baskets))
            held_purchases += len(baskets)
            if held_purchases >= HELD_PURCHASES or len(held) >= _HELD_SLICES:
                self._distribute(held)
                held, held_purchases = [], 0
        if held:
            self._distribute(held)

    def blocks(self, context: "SparkContext", symbols: Ints) -> "RDD[Ragged]":
        """Every basket, in which `symbols[i]` has become item i and other symbols are gone."""
        item_of_symbol = np.full(len(self.counts), -1, dtype=np.int32)
        item_of_symbol[symbols] = np.arange(len(symbols))
        cores, blocks = context.defaultParallelism, self._block_count
        tasks = min(blocks, cores * math.ceil(blocks / _BLOCKS_PER_TASK / cores))
        tickets = context.parallelize(self._spool.tickets(context), tasks)
        return tickets.map(partial(_fetch_block, item_of_symbol, self.baskets, blocks))

    def close(self) -> None:
        self._spool.close()

    def _distribute(self, slices: list[tuple[int, Ints]]) -> None:
        """Basket b is row b // blocks of block b % blocks, which evens the blocks out."""
        baskets = np.concatenate([baskets for _, baskets in slices], dtype=np.int32)
        lengths = [len(baskets) for _, baskets in slices]
        rows, blocks = np.divmod(baskets, self._block_count)
        purchases = np.empty((len(rows), 2), dtype=np.int32)
        purchases[:, 0] = rows
        purchases[:, 1] = np.repeat([symbol for symbol, _ in slices], lengths)
        # As 16-bit keys they are sorted by radix.
        by_block = purchases.view(np.int64)[np.argsort(blocks.astype(np.uint16), kind="stable")]
        for block, share in enumerate(np.split(by_block, np.cumsum(np.bincount(blocks))[:-1])):
            self._spool.append(block, share.tobytes())


def _fetch_block(item_of_symbol: Ints, baskets: int, blocks: int, ticket: Ticket) -> Ragged:
    rows, symbols = np.frombuffer(b"".join(ticket.records()), dtype=np.int32).reshape(-1, 2).T
    items = item_of_symbol[symbols]
    row_count = len(range(ticket.partition, baskets, blocks))
    return Ragged.from_pairs(rows[items >= 0], items[items >= 0], row_count)


# MERGED: MLlib's FPGrowth, made exact at the threshold and bounded in size.

if TYPE_CHECKING:
    from pyspark import RDD

# For each length, one row for each itemset: its items in any order, then its count.
_ByLength = dict[int, Table]


def find_itemsets(
    blocks: "RDD[Ragged]",
    counts: Ints,
    baskets: int,
    task: Task,
    on_progress: OnProgress,
    max_itemsets: int = limits.MAX_ITEMSETS,
) -> Table:
    """As `plan.find_itemsets`, for blocks of frequent items that are numbered from the rarest."""
    if len(counts) < 2 or task.max_length == 1:
        return plan.find_itemsets(blocks, counts, baskets, task, on_progress, max_itemsets)
    # MLlib rounds a float up. Half a basket below the count, no rounding reaches an itemset.
    fit = partial(_fit, blocks, (task.min_count - 0.5) / baskets, max_itemsets + 1)
    found = watched(blocks.context, fit, partial(on_progress, Stage.MINING))
    pack = partial(_pack, task.max_length or limits.LONGEST_ITEMSET)
    try:
        shares = gather(
            found, pack, max_itemsets, limits.too_many_itemsets(max_itemsets), on_progress
        )
    except LimitError:
        if task.max_length is None:
            raise
        # MLlib cannot stop at a length, and the short itemsets alone may still fit.
        return plan.find_itemsets(blocks, counts, baskets, task, on_progress, max_itemsets)
    return _as_tree(counts, shares)


def _fit(blocks: "RDD[Ragged]", min_support: float, most: int) -> "RDD[Any]":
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


def _as_tree(counts: Ints, shares: list[_ByLength]) -> Table:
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


_ALGORITHMS = {
    "auto": plan.find_itemsets,
    "eclat": plan.find_itemsets,
    "fpgrowth": find_itemsets,
}


def mine_on_spark(
    announced: wire.SymbolsTask,
    parts: Iterator[wire.RequestPart],
    host: SparkHost,
    on_progress: OnProgress,
) -> Iterator[wire.ReplyPart]:
    task = codecs.decode_task(announced)
    if task.algorithm not in _ALGORITHMS:
        raise InputError(
            "Spark has only eclat and fpgrowth. Pick one of those, or use --engine native."
        )
    # It starts while the upload is read.
    spark = host.driver()
    with closing(
        SpooledBaskets(announced.baskets, announced.symbols, announced.purchases)
    ) as upload:
        upload.read(codecs.stream_baskets(announced, parts))
        return codecs.encode_reply(_mine(spark, upload, task, on_progress))


def _mine(spark: Spark, upload: SpooledBaskets, task: Task, on_progress: OnProgress) -> Patterns:
    spark.wait_until_ready(partial(on_progress, Stage.QUEUED, 0, 0))
    on_progress(Stage.MINING, 0, 0)
    symbols = plan.frequent_labels(upload.counts, task.min_count)
    find_itemsets = _ALGORITHMS[task.algorithm]
    with explaining_failures():
        blocks = upload.blocks(spark.context, symbols)
        itemsets = find_itemsets(blocks, upload.counts[symbols], upload.baskets, task, on_progress)
    with announcing_compilation(on_progress):
        rules = derive_rules(itemsets, task.min_confidence, on_progress)
    itemsets[1:, ITEM] = symbols[itemsets[1:, ITEM]]
    return Patterns(itemsets, rules)
