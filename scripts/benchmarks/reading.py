"""Time order lines from file to rules, beside a plain script.

DATA holds data/shops/online_retail.parquet and probes/plain_script.py, a few lines of polars and
pyfim. The sales are that file 2 and 20 times over, with fresh invoice numbers. The commands take
turns, and each figure is the median of three runs.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from helpers.timing import VEILMINE, median_of, timed

import veilmine


def order_lines(source: Path, times: int, folder: Path) -> list[Path]:
    once = pl.read_parquet(source)
    lines = pl.concat(once.with_columns(pl.col("InvoiceNo") + f"-{copy}") for copy in range(times))
    lines.write_csv(text := folder / f"{times}.csv")
    lines.write_parquet(columnar := folder / f"{times}.parquet")
    return [text, columnar]


def mine(sales: Path) -> list[object]:
    return [VEILMINE, "mine", sales, "--min-support", "1%", "-o", "rules.csv"]


def against_the_script(sales: Path, script: Path) -> None:
    ours, theirs = median_of(3, mine(sales), [sys.executable, script, sales])
    assert "871 rules" in ours.output
    memory = (ours.own_bytes + ours.child_bytes) / theirs.own_bytes
    print(
        f"{sales.name}: {ours}; the script {theirs}. "
        f"Time {ours.seconds / theirs.seconds:.2f} of its, memory {memory:.2f}.",
        flush=True,
    )


def hiding(sales: Path) -> None:
    mined = timed(*mine(sales))
    for keep in ((), ("--keep", "Country"), ("--keep", "Quantity")):
        private = ("--private-folder", tempfile.mkdtemp(dir="."))
        hidden = timed(VEILMINE, "hide", sales, "--top", 10, *keep, *private, "-o", "shared.csv")
        ratio = hidden.seconds / mined.seconds
        print(f"{sales.name}: hide", *keep, f"{hidden}; {ratio:.1f} of mine's time", flush=True)


def one_hot(lines: Path, rows: int = 2500, columns: int = 20_000) -> None:
    cells = np.full((rows, columns, 2), [ord("0"), ord(",")], dtype=np.uint8)
    bought = np.random.default_rng(1).integers(columns, size=(rows, 10))
    cells[np.arange(rows)[:, None], bought, 0], cells[:, -1, 1] = ord("1"), ord("\n")
    header = ",".join(f"Product {number}" for number in range(columns))
    (table := Path("onehot.csv")).write_bytes(f"{header}\n".encode() + cells.tobytes())

    def speed(path: Path) -> float:
        start = time.perf_counter()
        veilmine.read_baskets(path)
        return path.stat().st_size / 1e6 / (time.perf_counter() - start)

    wide, long = (sorted(map(speed, [path] * 3))[1] for path in (table, lines))
    print(f"One-hot: {wide:.0f} MB/s; order lines {long:.0f} MB/s; ratio {wide / long:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data.resolve()
    with tempfile.TemporaryDirectory() as name:
        os.chdir(name)
        source = data / "data/shops/online_retail.parquet"
        small, large = (order_lines(source, times, Path()) for times in (2, 20))
        # The first run after an install compiles.
        timed(*mine(small[0]))
        timed(VEILMINE, "hide", small[1], "--top", 10, "--private-folder", "warm", "-o", "warm.csv")
        for sales in (small[0], *large):
            against_the_script(sales, data / "probes/plain_script.py")
        for sales in (small[0], large[0]):
            hiding(sales)
        one_hot(small[0])


if __name__ == "__main__":
    main()
