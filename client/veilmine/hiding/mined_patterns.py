"""What a recipient would find in some sales, mined here on the owner's machine."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from veilmine.hiding.editable_sales import EditableSales
from veilmine.hiding.targets import Items, Pattern, Targets
from veilmine_common.errors import LimitError
from veilmine_common.miners.database import Database
from veilmine_common.miners.native import find_itemsets
from veilmine_common.miners.rules import derive_rules
from veilmine_common.miners.tree import sum_along_paths
from veilmine_common.patterns import (
    ANTECEDENT,
    CONSEQUENT,
    ITEM,
    PARENT,
    ROOT,
    WHOLE,
    Task,
    Triples,
)
from veilmine_common.progress import OnProgress
from veilmine_common.protocol.limits import MAX_ITEMSETS, MAX_RULES
from veilmine_common.ragged import Ints, Mask, Words


class ItemsetTree(NamedTuple):
    """The frequent itemsets, as the miners return them."""

    tree: Triples
    # The item that each number in the tree stands for.
    labels: Ints


class MinedPatterns:
    """The itemsets and rules of some sales. Nothing is mined until it is asked for."""

    def __init__(
        self,
        mine: Callable[[Task], ItemsetTree],
        baskets: int,
        item_count: int,
        targets: Targets,
        on_progress: OnProgress,
    ) -> None:
        self.min_count = targets.support.min_count(baskets)
        least, longest = targets.support.count_for_miners(baskets), targets.thresholds.max_length
        self._mine, self._task = mine, Task(least, max_length=longest)
        self._item_count = item_count
        self._targets = targets
        self._on_progress = on_progress

    @classmethod
    def of(
        cls,
        sales: EditableSales,
        targets: Targets,
        on_progress: OnProgress,
        baskets: int | None = None,
    ) -> Self:
        """The patterns of the sales as they are now.

        A support that is a share is taken of `baskets`, if that is given.
        """
        as_now = sales.copy()

        def mine(task: Task) -> ItemsetTree:
            database = Database.of_columns(as_now.columns(), len(as_now.lengths), task.min_count)
            return ItemsetTree(find_itemsets(database, task, on_progress), database.labels)

        return cls(mine, baskets or len(sales), sales.item_count, targets, on_progress)

    def under(self, targets: Targets) -> Self:
        """The same patterns, for the same secrets with their links."""
        twin = copy.copy(self)
        twin._targets = targets
        vars(twin).pop("keepable", None)
        return twin

    @cached_property
    def itemsets(self) -> ItemsetTree:
        with _advising_for_hide("itemsets", MAX_ITEMSETS, "`min_support=` or `min_count=`"):
            return self._mine(self._task)

    @property
    def tree(self) -> Triples:
        return self.itemsets.tree

    @cached_property
    def rules(self) -> Triples:
        tree = self.tree
        with _advising_for_hide("rules", MAX_RULES, "the support or `min_confidence=`"):
            return derive_rules(tree, self._targets.min_confidence, self._on_progress)

    def sums(self, weight_of_item: Words) -> Words:
        """For each itemset, the sum of its items' weights, wrapping around."""
        return sum_along_paths(self.tree, weight_of_item[self.itemsets.labels])

    def overlap(self, items: Items) -> Words:
        """For each itemset, how many of these items it holds."""
        weights = np.zeros(self._item_count, dtype=np.uint64)
        weights[list(items)] = 1
        return self.sums(weights)

    @cached_property
    def keepable(self) -> Mask:
        """The itemsets that contain no sensitive itemset and no hidden link."""
        targets = self._targets
        secret = {pattern.whole for pattern in targets.patterns if not pattern.antecedent}
        for named in targets.patterns.values():
            secret.update(link.whole for link in targets.links.get(named, ()) if not link.context)
        keepable: Mask = np.arange(len(self.tree)) != ROOT
        for items in secret:
            keepable &= self.overlap(items) < len(items)
        if targets.links and targets.items:
            is_single = self.tree[:, PARENT] == ROOT
            keepable &= is_single | (self.overlap(frozenset(targets.items)) == 0)
        return keepable

    def rules_with(self, items: Items) -> Mask:
        """Which rules have any of these items, on either side."""
        involved: Mask = self.overlap(items)[self.rules[:, WHOLE]] > 0
        return involved

    def have_one_consequent(self, rules: Triples) -> Mask:
        """Which rules have one item on the right.

        If X => y, z is found then so are X => y and X => z, so hiding these hides all.
        """
        is_single: Mask = self.tree[rules[:, CONSEQUENT], PARENT] == ROOT
        return is_single

    def shortest_rules_with(self, items: Items) -> list[Pattern]:
        """The rules of these items to hide first, which takes many longer ones with them."""
        rules = self.rules[self.rules_with(items) & self.have_one_consequent(self.rules)]
        lengths = self.sums(np.ones(self._item_count, dtype=np.uint64))[rules[:, WHOLE]]
        return [
            Pattern(self.items_of(rule[WHOLE]), self.items_of(rule[ANTECEDENT]))
            for rule in (rules[lengths == lengths.min()] if len(rules) else rules)
        ]

    def items_of(self, row: int) -> Items:
        items = []
        while row != ROOT:
            items.append(int(self.itemsets.labels[self.tree[row, ITEM]]))
            row = self.tree[row, PARENT]
        return frozenset(items)


@contextmanager
def _advising_for_hide(kind: str, limit: int, thresholds: str) -> Iterator[None]:
    """Reword the miners' refusals, which advise options of `mine` that `hide` does not have."""
    try:
        yield
    except LimitError:
        raise LimitError(
            f"These thresholds give more than {limit:,} {kind}, too many to check. "
            f"Raise {thresholds}, or use the default method with no thresholds."
        ) from None
