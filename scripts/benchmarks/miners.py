"""Time mining alone, from baskets in memory to itemsets in memory.

Needs the peers in requirements/peers.txt. DATA holds cases/mining.csv and data/. Each figure is
the best of five runs, and of each peer's algorithms. Every answer is checked.
"""

import argparse
import csv
import math
import os
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import pandas as pd
from scipy import sparse

import veilmine
from veilmine_common.miners import native
from veilmine_common.miners.database import Database
from veilmine_common.patterns import COUNT, Task
from veilmine_common.progress import ignore_progress

REPEATS = 5
Answer = tuple[int, int | None]


def read(path: Path) -> veilmine.Baskets:
    if path.suffix != ".parquet":
        return veilmine.read_baskets(path)
    with tempfile.TemporaryDirectory() as folder:
        pd.read_parquet(path).to_csv(Path(folder) / "sales.csv", index=False)
        return veilmine.read_baskets(Path(folder) / "sales.csv")


def ours(baskets: veilmine.Baskets, count: int, threads: int) -> object:
    os.environ["VEILMINE_THREADS"] = str(threads)
    database = Database.of_baskets(baskets.contents, len(baskets.items), count)
    return native.find_itemsets(database, Task(count), ignore_progress)


def best_seconds(miners: list[Callable], answer_of: Callable[..., Answer], right: Answer) -> float:
    """The best time of the fastest miner. All are tried once, and the fastest again."""

    def seconds(miner: Callable) -> float:
        start = time.perf_counter()
        found = miner()
        taken = time.perf_counter() - start
        size, total = answer_of(found)
        if size != right[0] or total not in (None, right[1]):
            sys.exit(f"{miner} found {size} itemsets with {total} baskets, not {right}.")
        return taken

    fastest = min(miners, key=seconds)
    return min(seconds(fastest) for _ in range(REPEATS))


def measure(baskets: veilmine.Baskets, count: int, right: Answer) -> list[float]:
    # Imported here, so that the usage shows without them.
    import fim
    import rusket

    rows = baskets.contents
    # pyfim leaves out what is in every basket, unless one basket is empty.
    lists = [rows[basket].tolist() for basket in range(len(rows))] + [[]]
    ones = np.ones(len(rows.values), dtype=np.uint8)
    table = sparse.csr_matrix((ones, rows.values, rows.starts))
    # Half a basket under the count, so that rusket's floats lose nothing on the threshold.
    share = (count - 0.5) / len(rows)

    def pyfim(report: str) -> list[Callable]:
        return [
            partial(each, lists, supp=-count, report=report) for each in (fim.fpgrowth, fim.eclat)
        ]

    def of_tree(tree: np.ndarray) -> Answer:
        return len(tree) - 1, int(tree[:, COUNT].sum(dtype=np.int64))

    ruskets = [
        partial(each, table, share, use_colnames=False) for each in (rusket.fpgrowth, rusket.eclat)
    ]
    # Its Eclat takes minutes on the large sparse files.
    ruskets = ruskets[: 1 + (len(rows) * len(baskets.items) < 2 * 10**7)]
    return [
        *(best_seconds([partial(ours, baskets, count, n)], of_tree, right) for n in (1, 2)),
        best_seconds(pyfim("a"), lambda found: (len(found), sum(n for _, n in found)), right),
        best_seconds(ruskets, lambda found: (len(found), None), right),
        best_seconds(pyfim("#"), lambda spectrum: (math.ceil(sum(spectrum.values())), None), right),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data, ratios = parser.parse_args().data, []
    print(
        "ms: one thread, two threads, pyfim, rusket, pyfim counting | best peer over one, over two"
    )
    for case in csv.DictReader((data / "cases/mining.csv").read_text().splitlines()):
        if case["use"] == "speed":
            right = int(case["itemsets"]), int(case["sum_of_counts"])
            times = measure(read(data / "data" / case["file"]), int(case["min_count"]), right)
            one, two, *peers, counting = times
            ratios.append((min(peers) / one, min(peers) / two, counting / one, counting / two))
            figures = [f"{1000 * each:.1f}" for each in times]
            print(
                Path(case["file"]).stem,
                *figures,
                "|",
                *(f"{r:.1f}" for r in ratios[-1][:2]),
                flush=True,
            )
    means = [geometric_mean(column) for column in zip(*ratios, strict=True)]
    print(
        "Geometric means: {:.1f} and {:.1f}; against counting only, {:.1f} and {:.1f}".format(
            *means
        )
    )


if __name__ == "__main__":
    main()
