"""What checking a `symbols` result costs.

DATA holds data/baskets/. Each figure is the least CPU time of three runs, after compiling.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from pathlib import Path

from helpers.timing import VEILMINE, median_of, repeated

import veilmine
from veilmine.protocol.symbols import disguise
from veilmine.protocol.verification import reveal, verify
from veilmine_common.patterns import Task
from veilmine_common.progress import ignore_progress
from veilmine_common.protocol import codecs
from veilmine_provider.engines.symbols import mine_symbols

REPEATS = 3


def cpu_seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(REPEATS):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def compare_checks(path: Path, task: Task) -> None:
    baskets = veilmine.read_baskets(path)
    disguised = disguise(baskets, task.min_count)
    mine = partial(mine_symbols, task, disguised.baskets_of_symbol, ignore_progress)
    patterns = codecs.decode_reply(mine())
    opened = partial(reveal, patterns, task, disguised.item_of_symbol, baskets)
    rules = opened()
    steps = {
        "mining": mine,
        "opening": opened,
        "full": partial(verify, rules, baskets, task, True, ignore_progress),
        "sample": partial(verify, rules, baskets, task, False, ignore_progress),
    }
    size = f"{len(rules.itemsets):,} itemsets ({task.kind}), {len(rules):,} rules"
    cells = (f"{name} {cpu_seconds(step):.2f} s" for name, step in steps.items())
    print(f"{path.stem}, {task.min_count:,}", size, *cells, sep=" | ", flush=True)


def compare_at_home(path: Path, support: str) -> None:
    command = [VEILMINE, "mine", path, "--min-support", support]
    plain, full = median_of(5, command, [*command, "--verify", "full"])
    print(f"{path.stem} at home | {plain} | with --verify full {full}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data, half = parser.parse_args().data / "data/baskets", Fraction(1, 2)
    compare_checks(data / "retail.dat", Task(9, half))
    compare_checks(data / "chess.dat", Task(1598))
    compare_checks(data / "mushroom.dat", Task(407))
    compare_checks(data / "chess.dat", Task(1598, kind="closed"))
    with tempfile.TemporaryDirectory() as folder:
        million = repeated(data / "T10I4D100K.dat", 10, Path(folder) / "million.dat", varied=True)
        compare_checks(million, Task(1000, half))
        compare_at_home(data / "groceries.csv", "1%")
        compare_at_home(million, "0.1%")


if __name__ == "__main__":
    main()
