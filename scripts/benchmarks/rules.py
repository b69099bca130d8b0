"""What pruning leaves, and the time to rank, save and report the rules of a file.

A shuffle deals each item to random baskets, so every rule that passes in one is false.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import veilmine
from veilmine.mining.threshold_choice import choose
from veilmine.rules.filters import CORRECTIONS
from veilmine.rules.writing import RULE_FORMATS
from veilmine_common.ragged import Ragged


def shuffled(baskets: veilmine.Baskets, seed: int) -> veilmine.Baskets:
    chance, counts = np.random.default_rng(seed), baskets.item_counts()
    rows = np.concatenate([chance.choice(len(baskets), count, replace=False) for count in counts])
    contents = Ragged.from_pairs(rows, np.repeat(np.arange(len(counts)), counts), len(baskets))
    return replace(baskets, contents=contents, money=None)


def measure(label: str, work: Callable[[], object]) -> None:
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    print(f"{label:18} {time.perf_counter() - wall:6.2f} s, {time.process_time() - cpu:6.2f} s CPU")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("min_count", type=int)
    parser.add_argument("--shuffles", type=int, default=5)
    options = parser.parse_args()
    baskets = veilmine.read_baskets(options.file)
    with veilmine.EmbeddedProvider() as provider:
        results = [
            veilmine.mine(sales, min_count=options.min_count, provider=provider)
            for sales in (baskets, *(shuffled(baskets, seed) for seed in range(options.shuffles)))
        ]
    result = results[0]
    measure("choose thresholds", lambda: choose(baskets, None, None, is_remote=False))
    measure("the strongest 10", result.findings)
    measure("--non-redundant", lambda: result.filter(non_redundant=True))
    measure("--significant", lambda: result.filter(significant=True))
    with tempfile.TemporaryDirectory() as folder:
        for form in RULE_FORMATS:
            measure(f"save {form}", partial(result.save, Path(folder, f"rules{form}")))
        page = Path(folder, "page.html")
        measure("save the page", lambda: result.save(report=page))
        print(f"The page has {page.stat().st_size / 1e6:.1f} MB.")

    print("\nRules in the file, then in each shuffle")
    print(f"{'all':12}", *(f"{len(each.rules):7,}" for each in results))
    for name in CORRECTIONS:
        print(f"{name:12}", *(f"{len(each.filter(correction=name).rules):7,}" for each in results))


if __name__ == "__main__":
    main()
