"""Time and memory of whole `veilmine conversations` commands, as logs and graphs grow.

.venv/bin/python scripts/benchmark_conversations.py [logs] [spans] [pairs] [--most LINES] [--runs N]
"""

import argparse
import itertools
import random
import re
import resource
import tempfile
from collections.abc import Callable
from pathlib import Path

from simulated_services import Scenario, write_logs
from timing import VEILMINE, Run, timed

COMMAND = [VEILMINE, "conversations"]


def median_runs(runs: int, *commands: list[object]) -> list[tuple[float, Run]]:
    """Each command's run with the median CPU time, which includes its provider's."""

    def measured(command: list[object]) -> tuple[float, Run]:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        run = timed(*command)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, run

    rounds = [list(map(measured, commands)) for _ in range(runs)]
    return [sorted(each, key=lambda run: run[0])[runs // 2] for each in zip(*rounds, strict=True)]


def write_access_logs(target: Path, lines: int) -> None:
    """1,000 services. Each further 100,000 lines repeat the first, a year on, with new clients."""
    write_logs(target, Scenario(1000, conversations_per_service=33), seed=1)
    files = sorted(target.iterdir())
    copies = round(lines / sum(path.read_text().count("\n") for path in files))
    for path in files:
        text = path.read_text()
        with path.open("w") as file:
            for copy in range(copies):
                moved = text.replace("/2026:", f"/{1990 + copy}:")
                file.write(re.sub(r"(?m)^10\.0\.", f"10.{copy}.", moved))


def write_spans(target: Path, lines: int) -> None:
    chance = random.Random(1)
    with target.open("w") as file:
        file.write("trace_id,span_id,parent_id,service,start_time\n")
        for trace in range(lines // 20):
            name, spans = f"{chance.getrandbits(128):032x}", [("", 0)]
            for step in range(20):
                parent, caller = chance.choice(spans[1:] or spans)
                service = (3 * caller + chance.randrange(1, 4)) % 1000
                spans.append((f"{chance.getrandbits(64):016x}", service))
                time = 17 * 10**17 + trace * 10**8 + step * 10**5
                file.write(f"{name},{spans[-1][0]},{parent},svc{service},{time}\n")


def time_mining(write: Callable[[Path, int], None], most: int, runs: int, folder: Path) -> None:
    sources = [folder / f"{write.__name__}{power}" for power in range(5, len(str(most)))]
    for power, source in enumerate(sources, 5):
        write(source, 10**power)
    commands = [[*COMMAND, "mine", source, "-o", folder / "graph.csv"] for source in sources]
    # The first run may compile the miner.
    timed(*commands[0])
    for source, (cpu, run) in zip(sources, median_runs(runs, *commands), strict=True):
        files = source.iterdir() if source.is_dir() else [source]
        lines = sum(path.read_bytes().count(b"\n") for path in files)
        print(f"{lines:,} lines: {cpu:.1f} s of CPU, {run}", flush=True)


def time_pairs(runs: int, folder: Path) -> None:
    """A ring makes every service reach every other."""
    chance = random.Random(1)
    for services, degree in ((1000, 3), (1000, 100)):
        ring = [(at, (at + 1) % services) for at in range(services)]
        others = itertools.product(range(services), range(degree - 1))
        edges = {*ring, *((at, chance.randrange(services)) for at, _ in others)}
        rows = (f"s{a},s{b},{chance.uniform(0.05, 1):.3f}\n" for a, b in edges if a != b)
        (folder / "ring.csv").write_text("source,destination,probability\n" + "".join(rows))
        command = [*COMMAND, "anonymity", folder / "ring.csv", "-o", folder / "pairs.csv"]
        ((cpu, run),) = median_runs(runs, command)
        pairs = (folder / "pairs.csv").read_bytes().count(b"\n") - 1
        size = f"{services:,} services, {degree} edges each, {pairs:,} pairs"
        print(f"{size}: {cpu:.1f} s of CPU, {run}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["logs", "spans", "pairs"])
    parser.add_argument("--most", type=int, default=10**6)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    for part in options.parts:
        print(f"{part}:")
        with tempfile.TemporaryDirectory() as folder:
            if part == "pairs":
                time_pairs(options.runs, Path(folder))
            else:
                write = {"logs": write_access_logs, "spans": write_spans}[part]
                time_mining(write, options.most, options.runs, Path(folder))


if __name__ == "__main__":
    main()
