"""Finding the frequent, closed or maximal itemsets of a database, on all cores."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from veilmine_common.miners import closed, hybrid, parallel
from veilmine_common.miners.database import Database
from veilmine_common.miners.parallel import Appenders, Grow
from veilmine_common.miners.tree import SearchBounds
from veilmine_common.patterns import Task, Triples, single_items
from veilmine_common.progress import OnProgress, Stage
from veilmine_common.protocol import limits
from veilmine_common.ragged import Ints

_FEWEST_CHUNKS = 24
_PURCHASES_PER_CHUNK = 2**18

# Takes a tree of the single items, and returns it with every frequent itemset added.
Algorithm = Callable[[Database, SearchBounds, Triples, Grow], Triples]


def find_itemsets(
    database: Database,
    task: Task,
    on_progress: OnProgress,
    max_itemsets: int = limits.MAX_ITEMSETS,
    algorithm: Algorithm = hybrid.mine,
) -> Triples:
    """Return the prefix tree of the task's itemsets, or raise `LimitError` if they are too many.

    The task's own name for an algorithm is not read: only the provider offers that choice.
    """
    items = np.arange(database.item_count, dtype=np.int32)
    return _mine(database, task, items, algorithm, on_progress, max_itemsets)


def find_slices(
    database: Database,
    task: Task,
    rarest_items: Sequence[int],
    on_progress: OnProgress,
    max_itemsets: int,
) -> Triples:
    """Return the tree of the itemsets whose rarest item is one of these.

    Unless the task asks for closed or maximal itemsets, it holds every single item too.
    """
    items = np.array(rarest_items, dtype=np.int32)
    return _mine(database, task, items, hybrid.mine, on_progress, max_itemsets)


def _mine(
    database: Database,
    task: Task,
    items: Ints,
    algorithm: Algorithm,
    on_progress: OnProgress,
    max_itemsets: int,
) -> Triples:
    bounds = SearchBounds(task.min_count, task.max_length or 2**31, max_itemsets + 1)
    refusal = limits.too_many_itemsets(max_itemsets)
    # Neighbouring items cost much the same, so each chunk takes from all over.
    count = min(len(items), _FEWEST_CHUNKS + int(database.counts.sum()) // _PURCHASES_PER_CHUNK)
    chunks = [items[start::count].copy() for start in range(count)]

    def grow(head: Triples, appenders: Appenders) -> Triples:
        slack = database.item_count + 1
        workload = parallel.Workload(head, chunks, appenders, bounds.max_size, slack, refusal)
        return parallel.run(workload, partial(on_progress, Stage.MINING))

    singles = single_items(database.counts)
    if task.kind != "all":
        return grow(singles[:1], partial(closed.appender, database, bounds, task.kind == "maximal"))
    if len(singles) > bounds.max_size:
        raise refusal
    if bounds.max_length == 1 or database.item_count < 2:
        return singles
    return algorithm(database, bounds, singles, grow)
