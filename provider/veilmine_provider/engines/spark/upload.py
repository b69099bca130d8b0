"""An upload on its way to the executors, never whole in the provider's memory.

It arrives symbol by symbol, and miners want it basket by basket. So purchases are dealt onto one
shelf of a spool for each block of baskets, and an executor turns a shelf into rows.
"""

import math
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from veilmine_common.ragged import Ints, Ragged
from veilmine_common.spark.spool import Spool, Ticket

if TYPE_CHECKING:
    from pyspark import RDD, SparkContext

BLOCK_PURCHASES = 2**20
HELD_PURCHASES = 2**20
# A short slice costs far more memory than its purchases do.
_HELD_SLICES = 2**14
# A task has a fixed cost, and holds the tails of all its blocks.
_BLOCKS_PER_TASK = 8


class Upload:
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
                self._deal(held)
                held, held_purchases = [], 0
        if held:
            self._deal(held)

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

    def _deal(self, slices: list[tuple[int, Ints]]) -> None:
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
    row_count = len(range(ticket.shelf, baskets, blocks))
    return Ragged.from_pairs(rows[items >= 0], items[items >= 0], row_count)
