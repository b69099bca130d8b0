"""The native engine: picks an algorithm and runs it."""

from collections.abc import Callable, Sequence
from functools import partial

from veilmine_common import limits
from veilmine_common.errors import InputError
from veilmine_common.miners.apriori import apriori
from veilmine_common.miners.database import Database
from veilmine_common.miners.eclat import eclat
from veilmine_common.miners.fpgrowth import fpgrowth
from veilmine_common.miners.tree import GrowingTree
from veilmine_common.patterns import Table, Task
from veilmine_common.progress import OnProgress

_Algorithm = Callable[[Database, int, int, GrowingTree, OnProgress], None]
_ALGORITHMS: dict[str, _Algorithm] = {
    "auto": eclat,
    "apriori": apriori,
    "fpgrowth": fpgrowth,
    "eclat": eclat,
}


def find_itemsets(
    database: Database,
    task: Task,
    on_progress: OnProgress,
    max_itemsets: int = limits.MAX_ITEMSETS,
) -> Table:
    if task.algorithm not in _ALGORITHMS:
        raise InputError(f"The native engine has no such algorithm. Use {', '.join(_ALGORITHMS)}.")
    return _mine(_ALGORITHMS[task.algorithm], database, task, on_progress, max_itemsets)


def find_slices(
    database: Database,
    task: Task,
    rarest_items: Sequence[int],
    on_progress: OnProgress,
    max_itemsets: int,
) -> Table:
    """All single items, and the itemsets whose rarest item is one of these."""
    return _mine(
        partial(eclat, first_items=rarest_items), database, task, on_progress, max_itemsets
    )


def _mine(
    algorithm: _Algorithm,
    database: Database,
    task: Task,
    on_progress: OnProgress,
    max_itemsets: int,
) -> Table:
    # One item past the longest that fits, so that an explosion is seen instead of cut short.
    max_length = limits.LONGEST_ITEMSET + 1
    if task.max_length is not None:
        max_length = min(max_length, task.max_length)
    tree = GrowingTree(database, max_itemsets)
    if max_length > 1:
        algorithm(database, task.min_count, max_length, tree, on_progress)
    return tree.itemsets()
