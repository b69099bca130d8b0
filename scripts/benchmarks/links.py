"""What a recipient finds of pairs hidden with no thresholds.

DATA holds data/ and probes/blend.py. That program picks the secrets, and is the judge and the
peer: it has four readers of its own, and thins each pair at random. Each shop is run with KEYS
fresh keys, 10 by default. SEED picks ten of its twenty strongest pairs.
"""

import argparse
import csv
import random
import runpy
import tempfile
import time
from collections import Counter, defaultdict
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import veilmine

# Each with the count from which its products are read.
SHOPS = {
    "shops/bread_basket.csv": 29,
    "baskets/groceries.csv": 50,
    "shops/online_retail.parquet": 200,
    "baskets/retail.dat": 177,
}
METHODS = (None, "split", "remove")


class Shop:
    """One shop's sales, with the pairs to hide and the itemsets that should survive."""

    def __init__(self, path: Path, least: int, probe: SimpleNamespace, seed: int) -> None:
        self.sales, self.least, self.probe = veilmine.read_baskets(path), least, probe
        self.rows = list(map(set, self.sales))
        self.catalogue = probe.commonest(self.rows, least)
        self.pairs = probe.strong_pairs(self.rows, self.catalogue, least, random.Random(seed))
        self.others = self._other_itemsets(self.rows)

    def hidden(self, method: str | None) -> Counter[str]:
        with tempfile.TemporaryDirectory() as name:
            shared, start = Path(name) / "shared.csv", time.perf_counter()
            secrets = list(map(veilmine.SensitiveItemset, self.pairs))
            report = veilmine.hide(self.sales, secrets, shared, method=method, private_folder=name)
            seconds, baskets = time.perf_counter() - start, defaultdict(set)
            for basket, item in list(csv.reader(shared.read_text().splitlines()))[1:]:
                baskets[basket].add(item)
        figures = self._judged(list(baskets.values()))
        self.chosen = report.method
        figures["edits"] = sum(report.removed.values()) + sum(report.moved.values())
        figures["seconds"] = seconds
        for reader in ("totals", "singles"):
            places = [outcome.sighting.places[reader] for outcome in report.outcomes]
            figures[f"{reader} top 10"] = sum(place <= 10 for place in places)
        return figures

    def thinned_by_the_probe(self, splits: bool, seed: int) -> Counter[str]:
        draw = random.Random(seed)
        rows, edits = self.probe.thinned(self.rows, self.catalogue, self.pairs, draw, splits)
        return Counter({**self._judged(rows), "edits": edits})

    def _judged(self, rows: list[set[str]]) -> Counter[str]:
        standing_out, ranks = self.probe.verdict(rows, self.catalogue, self.pairs)
        figures = Counter({"stand out": standing_out})
        for reader, found in ranks.items():
            top = 10 if reader == "neighbours" else 50
            figures[f"{reader} top {top}"] = sum(rank <= top for rank in found)
        longer = [row for row in rows if len(row) > 1]
        figures["stand out without singles"] = self.probe.verdict(
            longer, self.catalogue, self.pairs
        )[0]
        figures["lost itemsets"] = len(self.others - self._other_itemsets(rows))
        return figures

    def _other_itemsets(self, rows: list[set[str]]) -> set[frozenset[str]]:
        mined = veilmine.mine(rows, min_count=self.least, min_confidence=None, provider=PROVIDER)
        itemsets = (frozenset(each.items) for each in mined.itemsets)
        return {each for each in itemsets if not any(map(each.issuperset, self.pairs))}


def show(label: str, figures: Counter[str], keys: int) -> None:
    means = ", ".join(f"{name} {total / keys:,.1f}" for name, total in figures.items())
    print(f"{label}: {means}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("keys", type=int, nargs="?", default=10)
    parser.add_argument("seed", type=int, nargs="?", default=1)
    data, keys, seed = vars(parser.parse_args()).values()
    probe = SimpleNamespace(**runpy.run_path(str(data / "probes/blend.py")))
    totals: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for name, least in SHOPS.items():
        shop = Shop(data / "data" / name, least, probe, seed)
        print(f"{name}: {len(shop.others):,} other itemsets at {least}. Means over {keys} keys:")
        probes = {"split": Counter(), "remove": Counter()}
        for (way, figures), key in product(probes.items(), range(keys)):
            figures.update(shop.thinned_by_the_probe(way == "split", key))
        for method in METHODS:
            ours = Counter()
            for _ in range(keys):
                ours.update(shop.hidden(method))
            label = method or "the default"
            for who, figures in ((label, ours), (f"{label}, the probe", probes[shop.chosen])):
                show(f"  {who} ({shop.chosen})", figures, keys)
                totals[who].update(figures)
    for label, figures in totals.items():
        show(f"In all, {label}", figures, keys)


if __name__ == "__main__":
    with veilmine.EmbeddedProvider() as PROVIDER:
        main()
