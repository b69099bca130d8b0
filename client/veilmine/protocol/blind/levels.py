"""Apriori's loop with `blind`, which runs steps 2 to 6 once for each level.

The client makes the candidates, and the provider counts them without learning which they are.
"""

import heapq
import math
from collections import Counter
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from veilmine.phrasing import data_size
from veilmine.protocol.blind.operands import PackedBits, packed_bits
from veilmine.protocol.blind.product import BlindProduct
from veilmine.protocol.lattice import Lattice, Level
from veilmine.randomness import secret_permutation
from veilmine.rules.ordering import order_rules
from veilmine.rules.result import BlindRound
from veilmine.rules.tables import RuleTable
from veilmine.sales.baskets import Baskets
from veilmine_common.ckks.codec import check_shape
from veilmine_common.ckks.parameters import COLUMN_TILE, ROW_TILE, Shape, bucket, plan_for
from veilmine_common.ckks.scheme import Scheme
from veilmine_common.errors import LimitError
from veilmine_common.patterns import Task
from veilmine_common.progress import OnProgress, Stage
from veilmine_common.protocol import limits
from veilmine_common.ragged import Ints, Mask, Ragged
from veilmine_common.wire import mining_pb2 as wire


class RoundRunner(Protocol):
    """What takes a request to the provider and brings back its reply: a `SealedJob`."""

    def run_round(self, parts: Iterable[wire.RequestPart]) -> Generator[wire.ReplyPart]: ...


@dataclass(frozen=True, eq=False)
class Cover:
    """The columns to multiply, such that every candidate is one itemset plus one item.

    A candidate of k items can be split in k ways, and the product costs itemsets x items, so a
    small cover saves most of the work.
    """

    # Positions in the level before the candidates, and item numbers.
    itemsets: Ints
    items: Ints
    # For each candidate, its positions in those two.
    cells: tuple[Ints, Ints]


@dataclass
class BlindMiner:
    """A miner that has a provider count each level, and keeps a record of the rounds."""

    job: RoundRunner
    budget: int
    on_progress: OnProgress
    on_round: Callable[[BlindRound], None]
    engine: str = "native"
    rounds: list[BlindRound] = field(default_factory=list)
    _bits: PackedBits = field(init=False, repr=False)

    def mine(self, baskets: Baskets, task: Task) -> RuleTable:
        all_counts = baskets.item_counts()
        frequent = np.flatnonzero(all_counts >= task.min_count)
        contents = _padded_rows(baskets.contents, frequent, len(baskets.items))
        _refuse_evident_explosion(contents, task)
        lattice = Lattice()
        lattice.add(Level.of_single(np.arange(len(frequent))), all_counts[frequent])
        levels = lattice.levels
        while len(levels[-1]) > 1 and len(levels) != task.max_length:
            self.on_progress(Stage.MINING, 0, 0)
            if len(levels) == 1:
                candidates, found = self._pairs(contents, levels[0], task.min_count)
            else:
                candidates = levels[-1].candidates()
                if not len(candidates):
                    break
                found = self._count_candidates(contents, levels[-1], candidates, lattice.counts[0])
            lattice.add(candidates.where(found >= task.min_count), found[found >= task.min_count])
            if sum(map(len, levels)) > limits.MAX_ITEMSETS:
                raise limits.too_many_itemsets(limits.MAX_ITEMSETS)
        self.on_progress(Stage.DERIVING_RULES, 0, 0)
        itemsets = lattice.itemsets(frequent, baskets.items)
        return order_rules(itemsets, lattice.rules(task.min_confidence), len(baskets))

    def _pairs(self, contents: Ragged, singles: Level, min_count: int) -> tuple[Level, Ints]:
        """The frequent pairs and their counts. Every pair is a candidate, so none is listed."""
        shape = Shape.padded(len(contents), len(singles))
        product = self._count(shape, contents, len(singles), singles.items, singles.items)
        first, second = np.nonzero(np.triu(product >= min_count, 1))
        return singles.extended(first, second), product[first, second]

    def _count_candidates(
        self, contents: Ragged, previous: Level, candidates: Level, item_counts: Ints
    ) -> Ints:
        cover = _cheapest_cover(candidates, item_counts, len(contents))
        shape = Shape.padded(len(contents), len(cover.itemsets), len(cover.items))
        left, right = previous.items[cover.itemsets], cover.items[:, None]
        found: Ints = self._count(shape, contents, len(item_counts), left, right)[cover.cells]
        return found

    def _count(
        self, shape: Shape, contents: Ragged, item_count: int, left: Ints, right: Ints
    ) -> Ints:
        """Run a round, if the budget allows. It counts each left itemset with each right one."""
        check_shape(shape)
        plan = plan_for(shape)
        this_round = BlindRound(left.shape[1] + 1, shape, plan.traffic)
        total = sum(each.traffic for each in self.rounds) + plan.traffic
        if total > self.budget:
            raise LimitError(
                f"Counting itemsets of {this_round.length} items blind would take the traffic to "
                f"{data_size(total)}, past {data_size(self.budget)}. "
                f"{limits.BLIND_WAYS_OUT} Or raise `budget=`."
            )
        self.on_round(this_round)
        if this_round.length == 2:
            # Once, before the provider can time it, and only now that the budget bounds its size.
            self._bits = packed_bits(contents, item_count)
        self.rounds.append(this_round)
        product = BlindProduct(Scheme(), plan, self._bits, left, right)
        request = product.request(self.on_progress, self.engine)
        with closing(self.job.run_round(request)) as reply:
            return product.counts(reply)


def _cheapest_cover(candidates: Level, item_counts: Ints, baskets: int) -> Cover:
    """The best cover of any padded number of items. The commonest go first, as they cover most."""
    in_use = np.unique(candidates.items)
    rank = np.zeros(len(item_counts), dtype=np.int32)
    rank[in_use[np.argsort(-item_counts[in_use], kind="stable")]] = np.arange(len(in_use))
    ranks = rank[candidates.items]
    widths = {
        bucket(size, COLUMN_TILE) for size in range(ranks.min(axis=1).max() + 1, len(in_use) + 1)
    }
    return min(
        (_greedy_cover(candidates, ranks < width) for width in sorted(widths)),
        key=lambda cover: (
            plan_for(Shape.padded(baskets, len(cover.itemsets), len(cover.items))).cost
        ),
    )


def _greedy_cover(candidates: Level, may_split_off: Mask) -> Cover:
    """Keep taking the itemset that covers the most candidates not yet covered."""
    candidate, position = np.nonzero(may_split_off)
    subsets = candidates.without[candidate, position]
    covered_by = Ragged.from_pairs(subsets, candidate, int(subsets.max()) + 1)
    queue = [(-gain, subset) for subset, gain in enumerate(covered_by.lengths().tolist()) if gain]
    heapq.heapify(queue)
    chosen = np.full(len(candidates), -1, dtype=np.int32)
    while queue:
        promised, subset = heapq.heappop(queue)
        uncovered = covered_by[subset][chosen[covered_by[subset]] < 0]
        if len(uncovered) == -promised:
            chosen[uncovered] = subset
        elif len(uncovered):
            heapq.heappush(queue, (-len(uncovered), subset))
    split_off = candidates.items[candidates.without == chosen[:, None]]
    itemsets, left = np.unique(chosen, return_inverse=True)
    items, right = np.unique(split_off, return_inverse=True)
    return Cover(itemsets, items, (left, right))


def _padded_rows(contents: Ragged, kept: Ints, item_count: int) -> Ragged:
    """Step 2: the baskets' frequent items, with the baskets shuffled among empty rows.

    Every basket stays, so that the number of rows says nothing of their lengths. After the shuffle,
    no segment stands for a part of the file.
    """
    number = np.full(item_count, -1, dtype=np.int32)
    number[kept] = np.arange(len(kept))
    items = number[contents.values]
    row_count = bucket(len(contents), ROW_TILE)
    rows = secret_permutation(row_count)[contents.row_of_each_value()]
    return Ragged.from_pairs(rows[items >= 0], items[items >= 0], row_count)


def _refuse_evident_explosion(contents: Ragged, task: Task) -> None:
    """A long basket that recurs often enough shows, before any traffic, that no result can fit."""
    long_baskets = np.flatnonzero(contents.lengths() > limits.LONGEST_ITEMSET)
    repeats = Counter(contents[basket].tobytes() for basket in long_baskets.tolist())
    frequent = [len(basket) for basket, count in repeats.items() if count >= task.min_count]
    length = max(frequent, default=0) // contents.values.itemsize
    sizes = range(1, (task.max_length or limits.LONGEST_ITEMSET + 1) + 1)
    if sum(math.comb(length, size) for size in sizes) > limits.MAX_ITEMSETS:
        raise limits.too_many_itemsets(limits.MAX_ITEMSETS)
