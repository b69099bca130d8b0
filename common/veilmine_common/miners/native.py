"""The native engine: picks an algorithm and runs it on all cores."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from veilmine_common.errors import InputError, LimitError
from veilmine_common.miners import apriori, closed, fpgrowth, hybrid, parallel
from veilmine_common.miners.database import Database
from veilmine_common.miners.parallel import Appenders
from veilmine_common.miners.tree import SearchBounds
from veilmine_common.patterns import COUNT, Table, Task, single_items
from veilmine_common.progress import OnProgress, Stage
from veilmine_common.protocol import limits
from veilmine_common.ragged import Ints

ALGORITHMS = ("auto", "apriori", "fpgrowth", "eclat")
_FEWEST_CHUNKS = 24
_PURCHASES_PER_CHUNK = 2**18


def find_itemsets(
    database: Database,
    task: Task,
    on_progress: OnProgress,
    max_itemsets: int = limits.MAX_ITEMSETS,
) -> Table:
    if task.algorithm not in ALGORITHMS:
        raise InputError(f"The native engine has no such algorithm. Use {', '.join(ALGORITHMS)}.")
    items = np.arange(database.item_count, dtype=np.int32)
    return _mine(database, task, items, on_progress, max_itemsets)


def find_slices(
    database: Database,
    task: Task,
    rarest_items: Sequence[int],
    on_progress: OnProgress,
    max_itemsets: int,
) -> Table:
    """The itemsets whose rarest item is one of these; and if all are wanted, every single item."""
    items = np.array(rarest_items, dtype=np.int32)
    return _mine(database, replace(task, algorithm="auto"), items, on_progress, max_itemsets)


def threshold_for_top(database: Database, task: Task, top: int, on_progress: OnProgress) -> int:
    """The highest count that `top` itemsets reach, but no lower than the task's own."""
    # Fewer than `top` reach `high`. If `low` is above the task's own count, too many reach it.
    low, high = task.min_count, int(database.counts.max(initial=0)) + 1
    # A closed itemset takes at most a row for each item, so a full table holds more than `top`.
    room = min(top * (8 if task.kind == "all" else database.item_count + 1), limits.MAX_ITEMSETS)
    while high - low > 1:
        trial = min(max(math.isqrt(low * high), high // 2, low + 1), high - 1)
        try:
            tree = find_itemsets(
                database.at(trial), replace(task, min_count=trial), on_progress, room
            )
        except LimitError:
            low = trial
            continue
        counts = np.sort(tree[:, COUNT])
        if np.count_nonzero(counts) >= top:
            return int(counts[-top])
        high = trial
    return low


def _mine(
    database: Database, task: Task, items: Ints, on_progress: OnProgress, max_itemsets: int
) -> Table:
    bounds = SearchBounds(task.min_count, task.max_length or 2**31, max_itemsets + 1)
    refusal = limits.too_many_itemsets(max_itemsets)
    # Neighbouring items cost much the same, so each chunk takes from all over.
    count = min(len(items), _FEWEST_CHUNKS + int(database.counts.sum()) // _PURCHASES_PER_CHUNK)
    chunks = [items[start::count].copy() for start in range(count)]

    def grow(head: Table, appenders: Appenders) -> Table:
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
    if task.algorithm == "apriori":
        return apriori.apriori(database, bounds, singles, grow)
    if task.algorithm == "fpgrowth":
        return grow(singles, fpgrowth.appenders(database, bounds))
    return grow(singles, partial(hybrid.appender, database, bounds, task.algorithm == "eclat"))
