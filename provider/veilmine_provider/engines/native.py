"""The `native` engine: the miner in `veilmine_common.miners`, with a choice of algorithms."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from veilmine_common.errors import InputError, LimitError
from veilmine_common.miners import hybrid, native
from veilmine_common.miners.database import Database
from veilmine_common.patterns import COUNT, Task, Triples
from veilmine_common.progress import OnProgress
from veilmine_common.protocol import limits
from veilmine_provider.engines import apriori, fpgrowth

ALGORITHMS: dict[str, native.Algorithm] = {
    "auto": hybrid.mine,
    "apriori": apriori.mine,
    "fpgrowth": fpgrowth.mine,
    "eclat": partial(hybrid.mine, is_eclat=True),
}


def find_itemsets(
    database: Database,
    task: Task,
    on_progress: OnProgress,
    max_itemsets: int = limits.MAX_ITEMSETS,
) -> Triples:
    if task.algorithm not in ALGORITHMS:
        raise InputError(f"The native engine has no such algorithm. Use {', '.join(ALGORITHMS)}.")
    return native.find_itemsets(
        database, task, on_progress, max_itemsets, ALGORITHMS[task.algorithm]
    )


def threshold_for_top(database: Database, task: Task, top: int, on_progress: OnProgress) -> int:
    """Return the highest count that `top` itemsets reach, but no lower than the task's own."""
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
