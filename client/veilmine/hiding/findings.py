"""What a recipient would find in some sales, mined here on the owner's machine."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from veilmine.hiding.sales import Sales
from veilmine.hiding.targets import Items, Pattern, Targets
from veilmine_common.miners.database import Database
from veilmine_common.miners.kernel import Words, kernel
from veilmine_common.miners.native import find_itemsets
from veilmine_common.miners.rules import derive_rules
from veilmine_common.patterns import ANTECEDENT, CONSEQUENT, ITEM, PARENT, ROOT, WHOLE, Table, Task
from veilmine_common.progress import OnProgress
from veilmine_common.ragged import Mask


class Findings:
    def __init__(self, sales: Sales, targets: Targets, on_progress: OnProgress) -> None:
        self.min_count = targets.support.min_count(len(sales))
        task = Task(targets.support.count_for_miners(len(sales)))
        self.database = Database.from_purchases(*sales.purchases(), task.min_count)
        self.tree = find_itemsets(self.database, task, on_progress)
        self._item_count = sales.item_count
        self._targets = targets
        self._on_progress = on_progress

    @cached_property
    def rules(self) -> Table:
        return derive_rules(self.tree, self._targets.min_confidence, self._on_progress)

    def sums(self, weight_of_item: NDArray[np.uint64]) -> Words:
        """For each itemset, the sum of its items' weights, wrapping around."""
        return _sum_along_paths(self.tree, weight_of_item[self.database.labels])

    def overlap(self, items: Items) -> Words:
        """For each itemset, how many of these items it holds."""
        weights = np.zeros(self._item_count, dtype=np.uint64)
        weights[list(items)] = 1
        return self.sums(weights)

    def keepable(self) -> Mask:
        """The itemsets that contain no sensitive itemset."""
        keepable: Mask = np.arange(len(self.tree)) != ROOT
        for pattern in self._targets.patterns:
            if not pattern.antecedent:
                keepable &= self.overlap(pattern.whole) < len(pattern.whole)
        return keepable

    def rules_with(self, items: Items) -> Mask:
        involved: Mask = self.overlap(items)[self.rules[:, WHOLE]] > 0
        return involved

    def shortest_rules_with(self, items: Items) -> list[Pattern]:
        """The rules to hide first: doing so takes many of the longer ones with them."""
        rules = self.rules[self.rules_with(items)]
        length = self.sums(np.ones(self._item_count, dtype=np.uint64))
        # If X => y, z is found then so are X => y and X => z, so single consequents suffice.
        rules = rules[length[rules[:, CONSEQUENT]] == 1]
        lengths = length[rules[:, WHOLE]]
        return [
            Pattern(self._items(rule[WHOLE]), self._items(rule[ANTECEDENT]))
            for rule in (rules[lengths == lengths.min()] if len(rules) else rules)
        ]

    def _items(self, row: int) -> Items:
        items = []
        while row != ROOT:
            items.append(int(self.database.labels[self.tree[row, ITEM]]))
            row = self.tree[row, PARENT]
        return frozenset(items)


@kernel
def _sum_along_paths(tree: Table, weights: Words) -> Words:
    sums = np.zeros(len(tree), dtype=np.uint64)
    for row in range(1, len(tree)):
        sums[row] = sums[tree[row, PARENT]] + weights[tree[row, ITEM]]
    return sums
