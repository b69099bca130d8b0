"""Time the analyst's commands beside `mine`, in turns, on sales with dates and prices."""

import argparse
import tempfile
from pathlib import Path

from helpers.timing import VEILMINE, median_of


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("where", metavar="COLUMN=VALUE", help="a slice of FILE")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    sales, column = options.file, options.where.partition("=")[0]
    with tempfile.TemporaryDirectory() as folder:
        rules, table, support = Path(folder, "rules.csv"), Path(folder, "table.csv"), "1%"
        mined = (sales, "--min-support", support)
        commands = {
            "mine": ("mine", *mined, "-o", rules),
            "mine --where": ("mine", *mined, "--where", options.where, "--max-length", 2),
            "recount": ("recount", rules, sales, "-o", table),
            f"compare --by {column}": ("compare", *mined, "--by", column, "-o", table),
            "compare --by month": ("compare", *mined, "--by", "month", "-o", table),
            "together": ("together", sales, "-o", table),
        }
        runs = median_of(options.runs, *([VEILMINE, *each] for each in commands.values()))
    for label, run in zip(commands, runs, strict=True):
        wall, cpu = run.seconds / runs[0].seconds, run.cpu_seconds / runs[0].cpu_seconds
        print(f"{label:22}{run}; {run.cpu_seconds:.1f} s CPU; of mine: {wall:.2f}, CPU {cpu:.2f}")


if __name__ == "__main__":
    main()
