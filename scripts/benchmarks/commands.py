"""Time whole commands, from file to file. Every ratio is between runs made one after the other."""

import argparse
import os
import random
import re
import sys
import tempfile
from pathlib import Path

from helpers.timing import VEILMINE, Run, median_of, repeated, timed

import veilmine

PLAIN_SCRIPTS = Path(__file__).parent / "helpers/plain_scripts.py"


def mine(sales: Path, support: str, folder: Path) -> list[object]:
    return [VEILMINE, "mine", sales, "--min-support", support, "-o", folder / "rules.csv"]


def peers(baskets: Path, folder: Path) -> None:
    million = repeated(baskets / "T10I4D100K.dat", 10, folder / "million.dat")
    for peer, sales, support, repeats, rules in (
        ("mlxtend", baskets / "groceries.csv", "0.01", 9, 15),
        ("pyfim", million, "0.001", 5, 333_757),
        ("mlxtend", baskets / "retail.dat", "0.001", 1, 6192),
    ):
        script = [sys.executable, PLAIN_SCRIPTS, peer, sales, support, folder / "theirs.csv"]
        ours, theirs = median_of(repeats, mine(sales, support, folder), script)
        assert (folder / "rules.csv").read_bytes().count(b"\n") == rules + 1
        memory = (ours.own_bytes + ours.child_bytes) / theirs.own_bytes
        print(
            f"{sales.name} at {support}: {ours}; {peer} {theirs}. "
            f"Time {ours.seconds / theirs.seconds:.3f} of theirs, memory {memory:.2f}.",
            flush=True,
        )


def first(baskets: Path, folder: Path) -> None:
    command = mine(baskets / "groceries.csv", "1%", folder)
    for _ in range(3):
        os.environ["NUMBA_CACHE_DIR"] = tempfile.mkdtemp(dir=folder)
        cold, warm = timed(*command), timed(*command)
        print(
            f"First run {cold.seconds:.1f} s ({cold.cpu_seconds:.1f} s of CPU), "
            f"second {warm.seconds:.2f} s."
        )


def scale(baskets: Path, folder: Path) -> None:
    for varied in (False, True):
        small, large = (
            timed(
                *mine(
                    repeated(baskets / "T10I4D100K.dat", times, folder / "sales.dat", varied),
                    "0.1%",
                    folder,
                )
            )
            for times in (10, 100)
        )
        for label, run in (("1", small), ("10", large)):
            found = re.search(r"Found.*", run.output)[0]
            assert varied or "27,532 itemsets" in found
            print(f"{label} million {'varied' if varied else 'repeated'} baskets: {run}. {found}")
        growth = {
            name: getattr(large, name) / getattr(small, name)
            for name in ("seconds", "own_bytes", "child_cpu_seconds", "child_bytes")
        }
        print("Growth:", *(f"{name} {factor:.1f}" for name, factor in growth.items()), flush=True)


def hiding(baskets: Path, folder: Path) -> None:
    """Time the default with and without a threshold, and the papers' problem, against `mine`."""
    for support in ("0.5%", "0.1%"):
        for times in (1, 10):
            sales = repeated(baskets / "T10I4D100K.dat", times, folder / "sales.dat", varied=True)
            mined = timed(*mine(sales, support, folder))
            print(f"{times * 100_000:,} baskets at {support}: mine {mined}")
            secrets, threshold = _secrets(sales, support, folder), ("--min-support", support)
            for options in ((), threshold, (*threshold, "--margin", "none")):
                hidden = _hide(sales, secrets, *options)
                lost = re.search(r"Other itemsets: (.*)", hidden.output)[1]
                ratio = hidden.seconds / mined.seconds
                print("  hide", *options, f"{hidden}; ratio {ratio:.1f}; {lost}", flush=True)


def _secrets(sales: Path, support: str, folder: Path) -> Path:
    itemsets = veilmine.mine(sales, min_support=support, min_confidence=None).itemsets
    secrets = random.Random(1).sample([each for each in itemsets if 2 <= len(each.items) <= 4], 100)
    (folder / "secrets.txt").write_text("".join(f"{', '.join(each.items)}\n" for each in secrets))
    return folder / "secrets.txt"


def _hide(sales: Path, secrets: Path, *options: str) -> Run:
    private = ("--private-folder", tempfile.mkdtemp(dir=secrets.parent))
    output = secrets.with_name("shared.csv")
    return timed(VEILMINE, "hide", sales, "--from", secrets, "-o", output, *private, *options)


def main() -> None:
    parts = {"peers": peers, "first": first, "scale": scale, "hiding": hiding}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds data/baskets")
    parser.add_argument("part", choices=parts)
    options = parser.parse_args()
    data, part = options.data / "data/baskets", options.part
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["XDG_CONFIG_HOME"] = name
        # The first run after an install compiles.
        timed(*mine(data / "groceries.csv", "0.1%", folder))
        if part == "hiding":
            secrets = _secrets(data / "groceries.csv", "0.5%", folder)
            for margin in ("random", "none"):
                _hide(data / "groceries.csv", secrets, "--min-support", "0.5%", "--margin", margin)
        parts[part](data, folder)


if __name__ == "__main__":
    main()
