"""Apriori's loop. The client makes the candidates, and learns their counts a level at a time."""

import math
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field

import numpy as np

from veilmine.outsourcing.blind.cover import cheapest_cover
from veilmine.outsourcing.blind.product import BlindProduct
from veilmine.outsourcing.blind.sides import PackedBits, packed_bits
from veilmine.outsourcing.lattice import Lattice, Level
from veilmine.outsourcing.ordering import order_rules
from veilmine.outsourcing.sealed_job import SealedJob
from veilmine.phrasing import data_size
from veilmine.randomness import secret_permutation
from veilmine.rules.result import BlindRound
from veilmine.rules.tables import RuleTable
from veilmine.sales.baskets import Baskets
from veilmine_common import limits
from veilmine_common.blind.codec import check_shape
from veilmine_common.blind.scheme import Scheme
from veilmine_common.blind.shape import ROW_TILE, Shape, bucket, plan_for
from veilmine_common.errors import LimitError
from veilmine_common.patterns import Task
from veilmine_common.progress import OnProgress, Stage
from veilmine_common.ragged import Ints, Ragged


@dataclass
class BlindMiner:
    job: SealedJob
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
        """Every pair is a candidate, so only the frequent ones are ever listed."""
        shape = Shape.padded(len(contents), len(singles))
        product = self._count(shape, contents, len(singles), singles.items, singles.items)
        first, second = np.nonzero(np.triu(product >= min_count, 1))
        return singles.extended(first, second), product[first, second]

    def _count_candidates(
        self, contents: Ragged, previous: Level, candidates: Level, item_counts: Ints
    ) -> Ints:
        cover = cheapest_cover(candidates, item_counts, len(contents))
        shape = Shape.padded(len(contents), len(cover.itemsets), len(cover.items))
        left, right = previous.items[cover.itemsets], cover.items[:, None]
        found: Ints = self._count(shape, contents, len(item_counts), left, right)[cover.cells]
        return found

    def _count(
        self, shape: Shape, contents: Ragged, item_count: int, left: Ints, right: Ints
    ) -> Ints:
        check_shape(shape)
        plan = plan_for(shape)
        this_round = BlindRound(left.shape[1] + 1, shape, plan.traffic)
        total = sum(each.traffic for each in self.rounds) + plan.traffic
        if total > self.budget:
            raise LimitError(
                f"Counting itemsets of {this_round.length} items blind would take the traffic to "
                f"{data_size(total)}, past {data_size(self.budget)}. "
                f"{limits.BLIND_WAYS_OUT} Or raise --budget."
            )
        self.on_round(this_round)
        if this_round.length == 2:
            # Once, before the provider can time it, and only now that the budget bounds its size.
            self._bits = packed_bits(contents, item_count)
        self.rounds.append(this_round)
        with closing(Scheme()) as scheme:
            product = BlindProduct(scheme, plan, self._bits, left, right)
            request = product.request(self.on_progress, self.engine)
            with closing(self.job.run_round(request)) as reply:
                return product.counts(reply)


def _padded_rows(contents: Ragged, kept: Ints, item_count: int) -> Ragged:
    """Every basket stays, so that the number of rows says nothing of their lengths.

    They are shuffled among the padding, so that no segment stands for a part of the file.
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
