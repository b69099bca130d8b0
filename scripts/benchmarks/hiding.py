"""What hiding at one threshold costs, and how many of its secrets a recipient can name."""

import argparse
import csv
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path
from statistics import mean

from helpers import hiding_readers

import veilmine

PUBLISHED = ("fsr", "minfia", "maxfia", "iga", "swa")


class Case:
    """A data set with a threshold and a list of secrets."""

    def __init__(self, data: Path, row: dict[str, str]) -> None:
        self.name, self.min_count = row["case"], int(row["min_count"])
        self.sales = veilmine.read_baskets(data / "data/baskets" / row["dataset"])
        self.secrets = veilmine.read_secrets(data / "cases/hiding" / f"{self.name}.txt")

    def hide(self, folder: Path, **options: object) -> veilmine.HidingReport:
        report = veilmine.hide(
            self.sales,
            self.secrets,
            folder / "shared.csv",
            min_count=self.min_count,
            private_folder=tempfile.mkdtemp(dir=folder),
            **options,
        )
        assert not report.hiding_failures
        assert not report.itemsets.ghosts
        return report


def damage(cases: list[Case], folder: Path, keys: int) -> None:
    print("Lost itemsets with no margin:", *PUBLISHED, "| best, its removals, seconds")
    for case in cases:
        others = [case.hide(folder, method=name, margin=False).itemsets.lost for name in PUBLISHED]
        start = time.perf_counter()
        reports = [case.hide(folder, margin=False) for _ in range(keys)]
        seconds = (time.perf_counter() - start) / keys
        lost = [report.itemsets.lost for report in reports]
        removed = round(mean(sum(report.removed.values()) for report in reports))
        print(case.name, *others, "|", lost, removed, f"{seconds:.1f}", flush=True)


def rules(cases: list[Case], folder: Path, keys: int) -> None:
    print("Lost itemsets + lost rules + ghost rules at 50%, with no margin: minfia | best")
    for case in cases:
        if case.name in ("groceries-50", "retail-50"):
            reports = [
                case.hide(folder, method=name, margin=False, min_confidence="50%")
                for name in ("minfia", *["best"] * keys)
            ]
            totals = [each.itemsets.lost + each.rules.lost + each.rules.ghosts for each in reports]
            print(case.name, totals[0], "|", totals[1:], flush=True)


def readers(cases: list[Case], folder: Path, keys: int) -> None:
    """The control scores the same candidates by the original counts, which have no pile."""
    found: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    lost: Counter[str] = Counter()
    for case in cases:
        if case.name.startswith("mushroom"):
            continue
        secrets = {frozenset(each.items) for each in case.secrets}
        original = _counts(case.sales, case.min_count)
        original = {itemset: original[itemset] for itemset in original.keys() - secrets}
        for margin in ("none", *["random"] * keys):
            report = case.hide(folder, method="best", margin=margin == "random")
            lost[margin] += report.itemsets.lost / (keys if margin == "random" else 1)
            counts = _counts(folder / "shared.csv", case.min_count * hiding_readers.LOWEST_SHARE)
            seen = (counts, case.min_count, secrets)
            found["near misses"][margin].append(hiding_readers.near_miss_precision(*seen))
            for column, piled in [(margin, counts), ("control", original)][
                : 1 + (margin != "none")
            ]:
                for name, share in hiding_readers.pile_precisions(*seen, piled).items():
                    found[name][column].append(share)
    for name, columns in found.items():
        print(f"{name}:", *(f"{column} {mean(shares):.1%}" for column, shares in columns.items()))
    print("Lost itemsets in all:", *(f"{margin} {count:.0f}" for margin, count in lost.items()))


def _counts(sales: veilmine.Baskets | Path, min_count: float) -> dict[frozenset[str], int]:
    mined = veilmine.mine(sales, min_count=int(min_count), min_confidence=None)
    return {frozenset(each.items): each.count for each in mined.itemsets}


def main() -> None:
    parts = {"damage": damage, "rules": rules, "readers": readers}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds data/baskets and cases/hiding")
    parser.add_argument("part", choices=parts)
    parser.add_argument("keys", type=int, nargs="?", default=3, help="fresh keys for each case")
    options = parser.parse_args()
    rows = csv.DictReader((options.data / "cases/hiding/index.csv").read_text().splitlines())
    cases = [Case(options.data, row) for row in rows]
    with tempfile.TemporaryDirectory() as folder:
        parts[options.part](cases, Path(folder), options.keys)


if __name__ == "__main__":
    main()
