"""Time the Spark engine's default plan against MLlib's FPGrowth, on one started driver.

FILE has one basket per line, as numbers split by spaces.
"""

import argparse
import os
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

from helpers.repeated_sales import RepeatedSales, add_sales_options

from veilmine_common.spark.master import DEFAULT_MASTER, Master
from veilmine_provider.embedded import serving_one_owner
from veilmine_provider.engines.spark.driver import LazyDriver


def through_provider(invite, algorithm, sales):
    """From sealing the upload to holding the opened reply."""
    started = time.perf_counter()
    tree = sales.mine(invite, algorithm)
    seconds = time.perf_counter() - started
    sales.check(sales.itemsets_of(tree))
    return seconds


def mllib_alone(host, sales):
    """MLlib at its best: the baskets are already cached in the JVM, and no Python runs."""
    from pyspark.ml.fpm import FPGrowth

    session = host.driver().session
    cores = session.sparkContext.defaultParallelism
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "baskets.txt")
        path.write_text("".join(" ".join(map(str, row)) + "\n" for row in sales.rows) * sales.times)
        lines = session.read.text(str(path)).repartition(cores)
        frame = lines.selectExpr("cast(split(value, ' ') as array<int>) as items").cache()
        support = (sales.min_count - 0.5) / frame.count()
        started = time.perf_counter()
        found = FPGrowth(minSupport=support).fit(frame).freqItemsets.collect()
        seconds = time.perf_counter() - started
        frame.unpersist()
    sales.check({frozenset(items): count for items, count in found})
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_sales_options(parser)
    parser.add_argument("--spark", default=DEFAULT_MASTER, metavar="MASTER")
    parser.add_argument("--runs", type=int, default=3, help="the median counts; default: 3")
    options = parser.parse_args()
    sales = RepeatedSales(options.file, options.times, options.min_support)
    warm_up = RepeatedSales(options.file, 1, 5 * options.min_support)
    print(sales, flush=True)

    # MLlib holds its trees on the heap, and should not lose for want of room.
    os.environ.setdefault("SPARK_DRIVER_MEMORY", "4g")
    host = LazyDriver(Master.parse(options.spark))
    with serving_one_owner(host) as invite:
        started = time.perf_counter()
        host.driver().wait_until_ready(lambda: None)
        print(f"Spark started on {options.spark} in {time.perf_counter() - started:.1f} s.")
        ways = {
            "Default plan, through the provider": partial(through_provider, invite, "auto"),
            "MLlib, through the provider": partial(through_provider, invite, "fpgrowth"),
            "MLlib alone, on cached baskets": partial(mllib_alone, host),
        }
        medians = []
        for name, run in ways.items():
            run(warm_up)
            seconds = [run(sales) for _ in range(options.runs)]
            medians.append(statistics.median(seconds))
            each = ", ".join(f"{one:.1f}" for one in seconds)
            ratio = medians[-1] / medians[0]
            print(f"{name}: {medians[-1]:.1f} s ({each}), {ratio:.1f} x the plan's", flush=True)
    print("Every answer matched the native engine's.")


if __name__ == "__main__":
    main()
