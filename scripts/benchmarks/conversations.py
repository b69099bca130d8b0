"""Time and memory of whole `veilmine conversations` commands, and how well `select` chooses."""

import argparse
import itertools
import random
import re
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
from helpers.simulated_services import Scenario, write_logs
from helpers.timing import VEILMINE, Run, median_of, timed

import veilmine

COMMAND = [VEILMINE, "conversations"]
# Tables 3.5, and 3.6 to 3.8: the bound, and for each choice its k and the candidates' shares.
THESIS = {
    "Figure 3.3": (0.18, [(4, (0.245, 0.15, 0.222))]),
    "Figure 3.5": (0.15, [(10, (0.108, 0.153, 0.105)), (10, (0.108, 0.153)), (3, (0.343, 0.323))]),
}
BOUND = 0.18
CANDIDATES, CHOICES, WINDOWS = 3, 300, 200

Triples = list[tuple[str, str, float]]


class Outcome(NamedTuple):
    """How one choice among candidate services went, by plain k and by `select`."""

    has_fitting: bool
    # The chance that the pick meets the bound.
    by_k: float
    by_probabilistic_k: bool
    # Plain k always picks one, while `select` may say that none will do.
    is_declined: bool


def median_runs(runs: int, *commands: list[object]) -> list[Run]:
    """Each command's run with the median CPU time, which includes its provider's."""
    return median_of(runs, *commands, by=lambda run: run.cpu_seconds)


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
    for source, run in zip(sources, median_runs(runs, *commands), strict=True):
        files = source.iterdir() if source.is_dir() else [source]
        lines = sum(path.read_bytes().count(b"\n") for path in files)
        print(f"{lines:,} lines: {run.cpu_seconds:.1f} s of CPU, {run}", flush=True)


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
        (run,) = median_runs(runs, command)
        pairs = (folder / "pairs.csv").read_bytes().count(b"\n") - 1
        size = f"{services:,} services, {degree} edges each, {pairs:,} pairs"
        print(f"{size}: {run.cpu_seconds:.1f} s of CPU, {run}", flush=True)


def choose(
    graph: veilmine.ConversationGraph, source: str, fits: dict[str, bool], bound: float
) -> Outcome:
    """By plain k the highest wins, and ties are drawn by lot."""
    selection = veilmine.select_service(graph, source, fits, max_probability=bound)
    most = max(each.k for each in selection.candidates)
    by_k = fmean(fits[each.service] for each in selection.candidates if each.k == most)
    chosen = selection.chosen
    return Outcome(any(fits.values()), by_k, bool(chosen and fits[chosen.service]), not chosen)


def mashup(calls: list[list[float]]) -> Triples:
    """For each candidate, how likely each of its sources is to call it. The mashup is the first."""
    return [
        (f"other {source}" if source else "mashup", f"api {at}", probability)
        for at, sources in enumerate(calls)
        for source, probability in enumerate(sources)
    ]


def mashup_choice(true: list[list[float]], seen: list[list[float]], bound: float) -> Outcome:
    fits = {f"api {at}": sources[0] / sum(sources) <= bound for at, sources in enumerate(true)}
    return choose(veilmine.read_graph(mashup(seen)), "mashup", fits, bound)


def thesis_choices(bound: float, choices: list[tuple[int, tuple[float, ...]]]) -> Iterator[Outcome]:
    for k, shares in choices:
        calls = [[share, *[(1 - share) / (k - 1)] * (k - 1)] for share in shares]
        yield mashup_choice(calls, calls, bound)


def drawn_choices(k: int, seed: int) -> Iterator[Outcome]:
    """The thesis's setting: equal k. The graph has each probability as some windows showed it."""
    chance = np.random.default_rng(seed)
    for true in chance.uniform(0.05, 1, (CHOICES, CANDIDATES, k)):
        seen = chance.binomial(WINDOWS, true).clip(min=1) / WINDOWS
        yield mashup_choice(true.tolist(), seen.tolist(), BOUND)


def mined_choices(folder: Path, seed: int) -> Iterator[Outcome]:
    """Each service picks among those that it calls, from a mined graph. The true one judges."""
    truth = write_logs(folder / str(seed), Scenario(300), seed)
    true = veilmine.measure_anonymity([(*ends, edge.probability) for ends, edge in truth.items()])
    veilmine.mine_conversations(folder / str(seed)).save(folder / "graph.csv")
    graph = veilmine.read_graph(folder / "graph.csv")
    fitting: defaultdict[str, dict[str, bool]] = defaultdict(dict)
    for source, destination in truth:
        if graph.has(source) and graph.has(destination):
            fitting[source][destination] = true.pair(source, destination).probabilistic_k <= BOUND
    return (choose(graph, source, fits, BOUND) for source, fits in fitting.items() if len(fits) > 1)


def compare_selections(runs: int, folder: Path) -> None:
    seeds = range(601, 601 + runs)
    rows = {title: list(thesis_choices(*given)) for title, given in THESIS.items()}
    for k in (4, 10):
        rows[f"Equal k of {k}"] = [each for seed in seeds for each in drawn_choices(k, seed)]
    rows["Mined, any k"] = [each for seed in seeds for each in mined_choices(folder, seed)]
    print("| Choices | Number (one fits) | Right by k | By select | Over by k | By select |")
    for title, outcomes in rows.items():
        possible = [each for each in outcomes if each.has_fitting]
        shares = (
            fmean(each.by_k for each in possible),
            fmean(each.by_probabilistic_k for each in possible),
            fmean(1 - each.by_k for each in outcomes),
            fmean(not (each.by_probabilistic_k or each.is_declined) for each in outcomes),
        )
        cells = " | ".join(f"{share:.1%}" for share in shares)
        print(f"| {title} | {len(outcomes)} ({len(possible)}) | {cells} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parts = ["logs", "spans", "pairs", "selection"]
    parser.add_argument("parts", nargs="*", default=parts, help=", ".join(parts))
    parser.add_argument("--most", type=int, default=10**6, metavar="LINES")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    for part in options.parts:
        print(f"{part}:")
        with tempfile.TemporaryDirectory() as folder:
            if part == "pairs":
                time_pairs(options.runs, Path(folder))
            elif part == "selection":
                compare_selections(options.runs, Path(folder))
            else:
                write = {"logs": write_access_logs, "spans": write_spans}[part]
                time_mining(write, options.most, options.runs, Path(folder))


if __name__ == "__main__":
    main()
