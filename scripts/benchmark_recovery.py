"""How many of a simulation's true edges `mine_conversations` recovers, with no option given.

.venv/bin/python scripts/benchmark_recovery.py [sizes] [noise] [kinds] [--seeds N]
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path
from statistics import fmean, median

from simulated_services import Scenario, write_logs

import veilmine

USUAL = Scenario(300)
TABLES = {
    "sizes": {f"{count:,} services": Scenario(count) for count in (100, 300, 1000)},
    "noise": {f"noise x {factor}": USUAL.with_noise_times(factor) for factor in (0, 1, 2, 4, 8)},
    "kinds": {
        "a quarter of the traffic": replace(USUAL, conversations_per_service=50),
        "waits of 0.2 s": replace(USUAL, wait=0.2),
        "waits of 0.05 s": replace(USUAL, wait=0.05),
        "waits of 20 s": replace(USUAL, wait=20),
        "clocks off by 1 s": replace(USUAL, skew=1),
        "20% of steps fan out": replace(USUAL, fan_out=0.2),
    },
}


def scores(scenario: Scenario, seed: int, provider: veilmine.EmbeddedProvider) -> list[float]:
    """Recall and precision, the same with --keep-noise, and the probabilities' median error."""
    with tempfile.TemporaryDirectory() as folder:
        truth = write_logs(Path(folder), scenario, seed)
        graphs = [
            veilmine.mine_conversations(folder, keep_noise=keep, provider=provider)
            for keep in (False, True)
        ]
    figures = []
    for graph in graphs:
        right = [edge for edge in graph if (edge.source, edge.destination) in truth]
        figures += [len(right) / len(truth), len(right) / len(graph)]
    mined = {(edge.source, edge.destination): edge.probability for edge in graphs[0]}
    errors = [abs(mined[pair] - truth[pair]) for pair in mined.keys() & truth.keys()]
    return [*figures, median(errors)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(TABLES))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=501)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    print("| Scenario | Recall (worst) | Precision (worst) | With --keep-noise | Error of p |")
    with veilmine.EmbeddedProvider() as provider:
        for table in options.tables:
            for title, scenario in TABLES[table].items():
                runs = list(zip(*(scores(scenario, seed, provider) for seed in seeds), strict=True))
                cells = [f"{fmean(run):.1%} ({min(run):.1%})" for run in runs[:2]]
                cells += [f"{fmean(runs[2]):.1%} at {fmean(runs[3]):.1%}", f"{fmean(runs[4]):.3f}"]
                print(f"| {title} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
