"""How many of a simulation's true edges `mine_conversations` recovers."""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path
from statistics import fmean, median

from helpers.simulated_services import Scenario, write_logs

import veilmine

WELL_WALKED = 10
USUAL = Scenario(100)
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


def scores(scenario: Scenario, seed: int, **options: object) -> tuple[float, ...]:
    """Recall, the same of the well-walked edges, precision, and the probabilities' median error."""
    with tempfile.TemporaryDirectory() as folder:
        truth = write_logs(Path(folder), scenario, seed)
        graph = veilmine.mine_conversations(folder, **options)
    mined = {(edge.source, edge.destination): edge.probability for edge in graph}
    errors = [abs(mined[pair] - truth[pair].probability) for pair in mined.keys() & truth.keys()]
    walked = fmean(pair in mined for pair, edge in truth.items() if edge.walks >= WELL_WALKED)
    return len(errors) / len(truth), walked, len(errors) / len(mined), median(errors)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(TABLES), help=", ".join(TABLES))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=601)
    parser.add_argument("--keep-noise", action="store_true")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    print("| Scenario | Recall | Recall, 10 walks or more | Precision | Error |")
    with veilmine.EmbeddedProvider() as provider:
        settings = {"provider": provider, "keep_noise": options.keep_noise}
        for table in options.tables:
            for title, scenario in TABLES[table].items():
                runs = (scores(scenario, seed, **settings) for seed in seeds)
                *shares, errors = zip(*runs, strict=True)
                cells = " | ".join(f"{fmean(each):.1%} ({min(each):.1%})" for each in shares)
                print(f"| {title} | {cells} | {fmean(errors):.2f} |", flush=True)


if __name__ == "__main__":
    main()
