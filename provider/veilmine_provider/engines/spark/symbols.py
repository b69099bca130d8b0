"""Mining symbols on Spark: the executors find the itemsets, and the driver derives the rules."""

import math
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from veilmine_common.errors import InputError
from veilmine_common.miners.kernel import announcing_compilation
from veilmine_common.miners.rules import derive_rules
from veilmine_common.patterns import ITEM, Patterns, Task
from veilmine_common.progress import OnProgress, Stage
from veilmine_common.protocol import codecs
from veilmine_common.ragged import Ints, Ragged
from veilmine_common.spark import plan
from veilmine_common.spark.session import Spark
from veilmine_common.spark.spool import Spool, SpoolTicket
from veilmine_common.spark.watching import explaining_failures
from veilmine_common.wire import mining_pb2 as wire
from veilmine_provider.engines.spark import mllib
from veilmine_provider.engines.spark.driver import LazyDriver

if TYPE_CHECKING:
    from pyspark import RDD, SparkContext

BLOCK_PURCHASES = 2**20
HELD_PURCHASES = 2**20
# A short slice costs far more memory than its purchases do.
_HELD_SLICES = 2**14
# A task has a fixed cost, and holds the tails of all its blocks.
_BLOCKS_PER_TASK = 8

_ALGORITHMS = {
    "auto": plan.find_itemsets,
    "eclat": plan.find_itemsets,
    "fpgrowth": mllib.find_itemsets,
}


class SpooledBaskets:
    """Uploaded baskets on their way to the executors, never whole in memory.

    They arrive symbol by symbol, and miners want them basket by basket. So the purchases go into
    one partition of a spool for each block of baskets, and an executor turns a partition into rows.
    """

    def __init__(self, baskets: int, symbols: int, purchases: int) -> None:
        self.baskets = baskets
        self.counts = np.zeros(symbols, dtype=np.int64)
        self._block_count = max(1, math.ceil(purchases / BLOCK_PURCHASES))
        self._spool = Spool(self._block_count)

    def read(self, slices: Iterable[tuple[int, Ints]]) -> None:
        """Count and spool the upload. Each slice is a symbol and some of its baskets."""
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
        """Return every basket, with `symbols[i]` as item i and without other symbols."""
        item_of_symbol = np.full(len(self.counts), -1, dtype=np.int32)
        item_of_symbol[symbols] = np.arange(len(symbols))
        cores, blocks = context.defaultParallelism, self._block_count
        tasks = min(blocks, cores * math.ceil(blocks / _BLOCKS_PER_TASK / cores))
        tickets = context.parallelize(self._spool.tickets(context), tasks)
        return tickets.map(partial(_fetch_block, item_of_symbol, self.baskets, blocks))

    def close(self) -> None:
        self._spool.close()

    def _distribute(self, slices: list[tuple[int, Ints]]) -> None:
        """Spool basket b as row b

        blocks of block b % blocks, which evens the blocks out.
        """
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


def mine_on_spark(
    announced: wire.SymbolsTask,
    parts: Iterator[wire.RequestPart],
    lazy_driver: LazyDriver,
    on_progress: OnProgress,
) -> Iterator[wire.ReplyPart]:
    """Return the parts of the reply, as `mine_symbols` does."""
    task = codecs.decode_task(announced)
    if task.algorithm not in _ALGORITHMS:
        raise InputError(
            "Spark has only eclat and fpgrowth. Pick one of those, or use `engine='native'`."
        )
    # The driver starts while the upload is read.
    spark = lazy_driver.driver()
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


def _fetch_block(item_of_symbol: Ints, baskets: int, blocks: int, ticket: SpoolTicket) -> Ragged:
    rows, symbols = np.frombuffer(b"".join(ticket.records()), dtype=np.int32).reshape(-1, 2).T
    items = item_of_symbol[symbols]
    row_count = len(range(ticket.partition, baskets, blocks))
    return Ragged.from_pairs(rows[items >= 0], items[items >= 0], row_count)
