"""Checking a `symbols` result against the owner's own baskets.

A slice is all the itemsets whose rarest item is one given item. Mining a slice here and comparing
it exactly finds altered, invented and omitted itemsets alike, and the provider cannot tell which
slices will be chosen.
"""

import math

import numpy as np

from veilmine.outsourcing.lattice import Lattice
from veilmine.outsourcing.ordering import lengths_of, order_itemsets
from veilmine.outsourcing.reveal import require, wrong_result
from veilmine.phrasing import counted
from veilmine.randomness import secret_permutation
from veilmine.reading.baskets import Baskets
from veilmine.rules.tables import ItemsetTable, RuleTable
from veilmine_common.errors import LimitError
from veilmine_common.limits import MAX_ITEMSETS
from veilmine_common.miners import native
from veilmine_common.miners.database import Database
from veilmine_common.miners.kernel import announcing_compilation
from veilmine_common.patterns import Task
from veilmine_common.progress import OnProgress, Stage
from veilmine_common.ragged import Ints

# Up to these sizes, mining everything again takes about a second.
CHEAP_PURCHASES = 1_000_000
CHEAP_ITEMSETS = 200_000
# Past them, one targeted change is found with this chance or more.
SHARE_OF_SLICES = 0.1
# Changes to a random 1% then escape with a chance of 0.99 ** 2000, or 2 in a billion.
LEAST_ITEMSETS = 2000


def verify(
    rules: RuleTable, baskets: Baskets, task: Task, in_full: bool, on_progress: OnProgress
) -> str:
    """Raise if the result is wrong; otherwise say what was checked."""

    def report(stage: Stage, done: int, total: int) -> None:
        on_progress(stage if stage is Stage.COMPILING else Stage.CHECKING, done, total)

    itemsets = rules.itemsets
    if task.kind == "all":
        _check_for_missing_rules(rules, task)
    with announcing_compilation(report):
        database = Database.of_baskets(baskets.contents, len(baskets.items), task.min_count)
    slices = Slices(itemsets, database, has_every_single=task.kind == "all")
    is_cheap = database.counts.sum() <= CHEAP_PURCHASES and len(itemsets) <= CHEAP_ITEMSETS
    order = secret_permutation(database.item_count)
    chosen = order if in_full or is_cheap else slices.enough_of(order)
    with announcing_compilation(report):
        recounted = slices.compare(chosen, task, report)
    if len(chosen) == len(order):
        return "Checked the whole result against your own baskets."
    return (
        f"Recounted {recounted:,} of {counted(len(itemsets), 'itemset')} in {len(chosen):,} of "
        f"{len(order):,} secret slices, and checked every rule against the itemsets. "
        "--verify full recounts them all."
    )


def _check_for_missing_rules(rules: RuleTable, task: Task) -> None:
    """Each returned rule is already known to be right, and to come once."""
    lattice = Lattice.of(rules.itemsets)
    try:
        require(len(lattice.rules(task.min_confidence)) == len(rules), "a rule is missing")
    except LimitError:
        raise wrong_result("a rule is missing") from None


class Slices:
    def __init__(
        self, itemsets: ItemsetTable, database: Database, has_every_single: bool = True
    ) -> None:
        self._itemsets, self._database = itemsets, database
        rank = np.zeros(len(itemsets.names), dtype=np.int32)
        rank[database.labels] = np.arange(database.item_count)
        members = itemsets.members
        self._slice_of_itemset = np.minimum.reduceat(rank[members.values], members.starts[:-1])
        # Single items are compared elsewhere, and every mining has them all.
        self._is_single = (members.lengths() == 1) & has_every_single

    def enough_of(self, order: Ints) -> Ints:
        sizes = np.bincount(self._slice_of_itemset[~self._is_single], minlength=len(order))
        to_hold_enough = int(sizes[order].cumsum().searchsorted(LEAST_ITEMSETS)) + 1
        return order[: max(to_hold_enough, math.ceil(SHARE_OF_SLICES * len(order)))]

    def compare(self, chosen: Ints, task: Task, on_progress: OnProgress) -> int:
        """Mine these slices, and return how many itemsets were found equal."""
        itemsets = self._itemsets
        in_slices = self._is_single | np.isin(self._slice_of_itemset, chosen)
        size = int(in_slices.sum())
        fault = "its itemsets differ from a recount"
        theirs = itemsets.where(in_slices)
        # In a tree of closed itemsets, each may take a row for each of its items.
        rows = size if task.kind == "all" else min(len(theirs.members.values), MAX_ITEMSETS)
        try:
            tree = native.find_slices(self._database, task, chosen.tolist(), on_progress, rows)
        except LimitError:
            raise wrong_result(fault) from None
        own, _ = order_itemsets(tree, lengths_of(tree), self._database.labels, itemsets.names)
        require(np.array_equal(own.counts, theirs.counts), fault)
        require(np.array_equal(own.members.starts, theirs.members.starts), fault)
        require(np.array_equal(own.members.values, theirs.members.values), fault)
        return size
