"""The share of items that the audit's attack names, over random halves of a file.

A module given with --beside needs `reidentify(uploaded_rows, background_rows)`, which returns a
dict from symbol to item. It gets the same halves.
"""

import argparse
import runpy
from fractions import Fraction

import numpy as np

from veilmine import read_baskets
from veilmine.protocol.audit import name_items, random_halves
from veilmine_common.progress import ignore_progress


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("support", type=Fraction)
    parser.add_argument("--beside")
    parser.add_argument("--splits", type=int, default=10)
    options = parser.parse_args()
    baskets = read_baskets(options.file)
    other = options.beside and runpy.run_path(options.beside)["reidentify"]
    shares = []
    for seed in range(100, 100 + options.splits):
        chance = np.random.default_rng(seed)
        upload, known = random_halves(baskets, chance)
        counts = upload.item_counts()
        frequent = np.argsort(-counts)[: np.sum(counts >= float(options.support * len(upload)))]
        shares.append([name_items(upload, known, frequent, ignore_progress)[frequent].mean()])
        if other:
            symbol_of = {
                baskets.items[item]: at for at, item in enumerate(chance.permutation(frequent))
            }
            guess = other(
                [[symbol_of[name] for name in row if name in symbol_of] for row in upload],
                list(known),
            )
            shares[-1].append(
                np.mean([guess.get(symbol) == name for name, symbol in symbol_of.items()])
            )
    for label, column in zip(("audit", "beside"), np.transpose(shares), strict=False):
        print(
            f"{label:7} mean {column.mean():.1%}; each split:",
            *(f"{share:.1%}" for share in column),
        )


if __name__ == "__main__":
    main()
