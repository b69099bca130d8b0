"""Checking a `symbols` result against the owner's own baskets, by mining them again.

A sample mines only some slices. A slice is all the itemsets whose rarest item is one given item,
so it shows altered, invented and omitted itemsets alike, and the provider cannot tell which slices
will be chosen.
"""

import math
from collections.abc import Callable, Sized
from dataclasses import replace

import numpy as np

from veilmine.phrasing import counted
from veilmine.protocol.lattice import Lattice
from veilmine.protocol.symbols import require, wrong_result
from veilmine.randomness import secret_permutation, secret_words
from veilmine.rules.tables import ItemsetTable, RuleTable
from veilmine.sales.baskets import Baskets
from veilmine_common.errors import LimitError
from veilmine_common.miners import native
from veilmine_common.miners.database import Database
from veilmine_common.miners.kernel import announcing_compilation
from veilmine_common.miners.rules import derive_rules
from veilmine_common.miners.tree import sum_along_paths
from veilmine_common.patterns import COUNT, Table, Task
from veilmine_common.progress import OnProgress, Stage
from veilmine_common.protocol.limits import MAX_ITEMSETS
from veilmine_common.ragged import Ints

# Up to these sizes a sample would save nothing, so everything is checked.
CHEAP_PURCHASES = 1_000_000
CHEAP_ITEMSETS = 200_000
# Past them, a sample finds one targeted change with this chance or more.
SHARE_OF_SLICES = 0.1
# Changes to a random 1% then escape with a chance of 0.99 ** 2000, or 2 in a billion.
LEAST_ITEMSETS = 2000

_DIFFERS = "its itemsets differ from a recount"


def verify(
    rules: RuleTable, baskets: Baskets, task: Task, in_full: bool, on_progress: OnProgress
) -> str:
    """Raise if the result, which `reveal` has passed, is wrong; otherwise say what was checked."""

    def report(stage: Stage, done: int, total: int) -> None:
        on_progress(stage if stage is Stage.COMPILING else Stage.CHECKING, done, total)

    itemsets = rules.itemsets
    with announcing_compilation(report):
        database = Database.of_baskets(baskets.contents, len(baskets.items), task.min_count)
        is_cheap = database.counts.sum() <= CHEAP_PURCHASES and len(itemsets) <= CHEAP_ITEMSETS
        if not (in_full or is_cheap):
            slices = Slices(itemsets, database, has_every_single=task.kind == "all")
            chosen = slices.enough_of(secret_permutation(database.item_count))
            if len(chosen) < database.item_count:
                if task.kind == "all":
                    _require_every(rules, lambda: Lattice.of(itemsets).rules(task.min_confidence))
                return (
                    f"Recounted {slices.compare(chosen, task, report):,} of "
                    f"{counted(len(itemsets), 'itemset')} in {len(chosen):,} of "
                    f"{database.item_count:,} secret slices, and checked every rule against the "
                    "itemsets. --verify full recounts them all."
                )
        tree = _recount(itemsets, database, task, None, report)
        _require_every(rules, lambda: derive_rules(tree, task.min_confidence, report))
    return "Checked the whole result against your own baskets."


def _recount(
    theirs: ItemsetTable, database: Database, task: Task, slices: Ints | None, report: OnProgress
) -> Table:
    """The owner's own tree, of these slices or of all. Raises unless it holds the same itemsets."""
    # In a tree of closed itemsets, each may take a row for each of its items.
    rows = len(theirs) if task.kind == "all" else min(len(theirs.members.values), MAX_ITEMSETS)
    try:
        if slices is None:
            tree = native.find_itemsets(database, replace(task, algorithm="auto"), report, rows)
        else:
            tree = native.find_slices(database, task, slices.tolist(), report, rows)
    except LimitError:
        raise wrong_result(_DIFFERS) from None
    require(_have_equal_fingerprints(theirs, tree, database.labels), _DIFFERS)
    return tree


def _have_equal_fingerprints(theirs: ItemsetTable, tree: Table, item_of_label: Ints) -> bool:
    """An itemset's fingerprint is its count plus a secret random word for each of its items.

    Sorting those is far quicker than sorting itemsets. Two counts of one itemset never share a
    fingerprint, and two itemsets do with a chance of 2**-64.
    """
    words = secret_words(len(theirs.names))
    own = sum_along_paths(tree, words[item_of_label])
    own += tree[:, COUNT].astype(np.uint64)
    own = own[tree[:, COUNT] > 0]
    claimed = theirs.counts.astype(np.uint64)
    for rows, block in theirs.members.blocks():
        claimed[rows] += np.add.reduceat(words[block.values], block.starts[:-1])
    own.sort()
    claimed.sort()
    return np.array_equal(own, claimed)


def _require_every(rules: RuleTable, derive: Callable[[], Sized]) -> None:
    """Each returned rule is known to follow from the itemsets and to come once, so count them."""
    try:
        require(len(derive()) == len(rules), "a rule is missing")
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
        theirs = self._itemsets.where(self._is_single | np.isin(self._slice_of_itemset, chosen))
        _recount(theirs, self._database, task, chosen, on_progress)
        return len(theirs)
