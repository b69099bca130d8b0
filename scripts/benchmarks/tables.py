"""Loss, time, scaling and the composition attack on Adult, beside anjana and checked by pycanon.

FOLDER has ARX's adult.csv and its adult_hierarchy_COLUMN.csv files. The peers are installed into
--peers on first use. Times are of whole commands. The loss is worked out here, from the file.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path

import numpy as np
import pandas as pd
from helpers.timing import VEILMINE, children_cpu_seconds

import veilmine

SENSITIVE = "salary-class"
ROOT = Path(__file__).resolve().parents[2]
PEERS = Path(__file__).parent / "helpers/table_peers.py"
REQUESTS = {"k = 10": ["-l", "1"], "k = 10, t = 0.2": ["-t", "0.2"]}
PROTECTIONS = {"k = 10, l = 2": ["-l", "2"], "the default": []}


class Adult:
    """The Adult census table, with ARX's hierarchies."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.table = folder, pd.read_csv(folder / "adult.csv", sep=";", dtype=str)
        self.quasi = [title for title in self.table if title != SENSITIVE]
        self.files = {title: folder / f"adult_hierarchy_{title}.csv" for title in self.quasi}

    def command(self, source: Path, output: Path, request: str, *as_ranges: str) -> list[object]:
        trees = [f"--hierarchy={t}={file}" for t, file in self.files.items() if t not in as_ranges]
        columns = ["--quasi", ",".join(self.quasi), "--sensitive", SENSITIVE, *trees]
        flags = (REQUESTS | PROTECTIONS)[request]
        return [VEILMINE, "anonymize", source, *columns, "-k10", *flags, "-o", output]

    def loss(self, path: Path) -> str:
        written = pd.read_csv(path, dtype=str)
        left_out, total = len(self.table) - len(written), 0.0
        for title in self.quasi:
            values = set(self.table[title])
            lines = [line.split(";") for line in self.files[title].read_text().splitlines()]
            for cell, rows in written[title].value_counts().items():
                under = {line[0] for line in lines if cell in line} & values
                if title == "age":
                    ages = list(map(int, under or re.findall(r"\d+", cell)))
                    total += rows * np.ptp(ages) / np.ptp(list(map(int, values)))
                else:
                    total += rows * len(under) / len(values) * (len(under) > 1)
        loss = (total / len(self.quasi) + left_out) / len(self.table)
        return f"GCP {loss:.4f}, {left_out:,} rows left out"


def seconds(repeats: int, *commands: list[object], **variables: str) -> np.ndarray:
    """Each command's median wall and CPU time. They take turns, to share any slow spell."""

    def clocks() -> np.ndarray:
        return np.array([time.perf_counter(), children_cpu_seconds()])

    def once(command: list[object]) -> np.ndarray:
        start, words = clocks(), list(map(str, command))
        done = subprocess.run(words, capture_output=True, text=True, env=os.environ | variables)
        return sys.exit(done.stderr) if done.returncode else clocks() - start

    return np.median([list(map(once, commands)) for _ in range(repeats)], axis=0)


def shown(wall_and_cpu: np.ndarray) -> str:
    return "{:.1f} s ({:.1f} s of CPU)".format(*wall_and_cpu)


def compare(adult: Adult, work: Path, options: argparse.Namespace) -> None:
    python, source = options.peers / "bin/python", adult.folder / "adult.csv"
    if not python.exists():
        venv.create(options.peers, with_pip=True)
    wanted = ROOT / "requirements/table-peers.txt"
    subprocess.run([python, "-m", "pip", "-qq", "install", "-r", wanted], check=True)
    first = adult.command(source, work / "first.csv", "k = 10", "age")
    print("First run, which compiles:", shown(seconds(1, first, NUMBA_CACHE_DIR=str(work))[0]))
    seconds(1, first)
    for request, flags in REQUESTS.items():
        names = ("veilmine", "veilmine with the hierarchy of ages", "anjana")
        outputs = [work / f"{name}.csv" for name in names]
        times = seconds(
            options.repeats,
            adult.command(source, outputs[0], request, "age"),
            adult.command(source, outputs[1], request),
            [python, PEERS, "anjana", adult.folder, outputs[2], *flags[1:] * (flags[0] == "-t")],
        )
        for name, output, taken in zip(names, outputs, times, strict=True):
            theirs = json.loads(subprocess.check_output([python, PEERS, "pycanon", output]))
            ours = veilmine.check_anonymity(output, sensitive=SENSITIVE)
            figures = "pycanon: k = {}, l = {}, t = {:.4f}".format(*theirs)
            print(f"{request}, {name}: {adult.loss(output)}, {shown(taken)}; {figures}")
            if not np.allclose(theirs, (ours.k, ours.l, ours.t), rtol=0, atol=1e-9):
                sys.exit(f"--check disagrees: k = {ours.k}, l = {ours.l}, t = {ours.t}")


def protect(adult: Adult, work: Path, options: argparse.Namespace) -> None:
    """What the default costs, and whom the explicit levels leave in one-sided classes."""
    output = work / "out.csv"
    for request in REQUESTS | PROTECTIONS:
        seconds(1, adult.command(adult.folder / "adult.csv", output, request, "age"))
        written = pd.read_csv(output, dtype=str)
        classes = (written[SENSITIVE] == ">50K").groupby([written[t] for t in adult.quasi])
        high, size = classes.transform("sum"), classes.transform("size")
        sides = [int((10 * rows >= 9 * size).sum()) for rows in (high, size - high)]
        print(request, adult.loss(output), "90% or more >50K: {:,}, <=50K: {:,}".format(*sides))


def scale(adult: Adult, work: Path, options: argparse.Namespace) -> None:
    """Ten copies, in which a third of the cells come from other rows: plain copies need no work."""
    large, chance = pd.concat([adult.table] * 10, ignore_index=True), np.random.default_rng(1)
    for title in adult.quasi:
        others = chance.permutation(large[title].to_numpy())
        large[title] = large[title].where(chance.random(len(large)) > 1 / 3, others)
    sources = adult.folder / "adult.csv", work / "large.csv"
    large.to_csv(sources[1], index=False)
    for request in REQUESTS:
        commands = [adult.command(source, work / "out.csv", request, "age") for source in sources]
        seconds(1, commands[0])
        one, ten = seconds(options.repeats, *commands)
        ratios = "{:.1f} times as long, {:.1f} times the CPU".format(*ten / one)
        print(f"{request}, {len(large):,} rows: {shown(ten)}; {ratios}")


def attack(adult: Adult, work: Path, options: argparse.Namespace) -> None:
    """Two samples of 10,000 rows that share 5,000, with occupation sensitive."""
    table = adult.table.sample(frac=1, random_state=1)
    quasi = [title for title in adult.quasi if title != "occupation"]
    trees = {title: adult.files[title] for title in quasi if title != "age"}
    roles = {"quasi": quasi, "sensitive": "occupation", "hierarchies": trees}
    for request in (
        *({"k": k, "l": least} for k in (5, 10) for least in (1, 2)),
        {"k": 5},
        *({"k": 5, "l": 2, "dlink": shared} for shared in (2, 4)),
        {"k": 10, "t": 0.2},
    ):
        samples = table[:10_000], table[5_000:15_000]
        releases = [veilmine.anonymize(sample, **roles, **request) for sample in samples]
        written = (release.columns() for release in releases)
        risk = veilmine.composition_risk(table[5_000:10_000], *written, **roles)
        shares = [
            f"{label} {some.first / risk.people:.2%} by one, {some.both / risk.people:.2%} by two"
            for label, some in (("certain", risk.certain), ("likely", risk.likely))
        ]
        print(f"{request}: GCP {releases[0].loss:.3f}", *shares, sep="; ")


def main() -> None:
    parts = {"loss": compare, "default": protect, "scale": scale, "attack": attack}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--parts", default=",".join(parts), help="default: %(default)s")
    parser.add_argument("--peers", type=Path, default=ROOT / ".venv/table-peers")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        for part in options.parts.split(","):
            parts[part](Adult(options.folder), Path(work), options)


if __name__ == "__main__":
    main()
