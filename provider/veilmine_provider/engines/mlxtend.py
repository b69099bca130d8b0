"""mlxtend's Apriori and FP-Growth, made exact at the threshold and bounded in size."""

from functools import partial

import numpy as np
import pandas as pd
from mlxtend.frequent_patterns import apriori, fpgrowth

from veilmine_common.errors import InputError, LimitError
from veilmine_common.miners import native
from veilmine_common.miners.database import Database
from veilmine_common.patterns import ROOT, Task, Triples
from veilmine_common.progress import OnProgress, Stage

# mlxtend holds a baskets x symbols table, and a Python object for each itemset.
MLXTEND_MAX_CELLS = 500_000_000
MLXTEND_MAX_ITEMSETS = 1_000_000

_ALGORITHMS = {
    "auto": fpgrowth,
    "fpgrowth": fpgrowth,
    # Without low_memory it builds a baskets x candidates x length array.
    "apriori": partial(apriori, low_memory=True),
}


def find_itemsets(database: Database, task: Task, on_progress: OnProgress) -> Triples:
    if task.algorithm not in _ALGORITHMS:
        raise InputError(
            "mlxtend has only apriori and fpgrowth. Pick one of those, or use `engine='native'`."
        )
    tree = [(ROOT, 0, 0)]
    if not database.item_count:
        return np.array(tree, dtype=np.int32)
    _refuse_oversized(database, task, on_progress)

    on_progress(Stage.MINING, 0, 0)
    rows = database.baskets
    items = database.item_of_label[rows.values]
    one_hot = np.zeros((len(rows), database.item_count), dtype=np.bool_)
    one_hot[rows.row_of_each_value()[items >= 0], items[items >= 0]] = True
    found = _ALGORITHMS[task.algorithm](
        pd.DataFrame(one_hot, copy=False),
        # mlxtend compares floats. Half a basket below the count, no rounding reaches an itemset.
        min_support=(task.min_count - 0.5) / len(rows),
        max_len=task.max_length,
    )

    paths = [tuple(sorted(itemset)) for itemset in found["itemsets"]]
    row_of_path: dict[tuple[int, ...], int] = {(): ROOT}
    for path, support in sorted(zip(paths, found["support"], strict=True)):
        row_of_path[path] = len(tree)
        tree.append((row_of_path[path[:-1]], path[-1], round(support * len(rows))))
    return np.array(tree, dtype=np.int32)


def _refuse_oversized(database: Database, task: Task, on_progress: OnProgress) -> None:
    if len(database.baskets) * database.item_count > MLXTEND_MAX_CELLS:
        raise LimitError(
            f"mlxtend would need a table of more than {MLXTEND_MAX_CELLS:,} cells. "
            "Use `engine='native'`, or raise the threshold."
        )
    # mlxtend cannot be stopped once it runs, so the native miner sizes the result first.
    native.find_itemsets(database, task, on_progress, MLXTEND_MAX_ITEMSETS)
