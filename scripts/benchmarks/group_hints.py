"""Measure how well a member can test guessed names against a group's filter of products.

The member scores each of a guess's cells by what it sees there, beside what the common products
explain. Its scores are fitted to the very catalogues that it is tried on, which flatters it.
"""

import argparse
from pathlib import Path

import numpy as np

import veilmine
from veilmine.groups import sellers

FALSE_ALARMS, FILTERS, GUESSES = 0.001, 10, 20_000


def sightings(sells: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, ...]:
    """What seat 0 sees in each product's cells and in some absent ones, and which products pass."""
    members, sizes = len(sells), [256 << (int(n - 1) // 256).bit_length() for n in sells.sum(1)]
    count, hashes = sellers.filter_size(sizes)
    cells = random.integers(count, size=(sells.shape[1], hashes))
    is_set = np.zeros((members, count), dtype=np.bool_)
    for seat, own in enumerate(sells):
        is_set[seat, cells[own]] = True
    others, is_common = is_set[1:].sum(axis=0), sells.sum(axis=0) >= 3
    common_cells, passes = cells[is_common].ravel(), others + is_set[0] >= 3
    seen = passes * 1
    if members <= sellers.MOST_MEMBERS_BY_RANKS:
        # A singular matrix shows by its rank how many have set the cell.
        explained = np.zeros(count, dtype=np.int64)
        np.maximum.at(explained, common_cells, sells[1:, is_common].sum(axis=0).repeat(hashes))
        seen = others * (others >= 2) * 8 + explained
    seen = (seen * 3 + np.bincount(common_cells, minlength=count).clip(max=2)) * 2 + is_set[0]
    absent = random.integers(count, size=(GUESSES, hashes))
    return seen[cells], seen[absent], passes[cells]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("shops", type=int, nargs="+", help="sizes of group to deal it out to")
    options = parser.parse_args()
    sales, random = veilmine.read_baskets(options.file), np.random.default_rng(1)
    for members in options.shops:
        sells = np.zeros((members, len(sales.items)), dtype=np.bool_)
        sells[sales.contents.row_of_each_value() % members, sales.contents.values] = True
        sold, absent, passes = map(
            np.stack, zip(*(sightings(sells, random) for _ in range(FILTERS)), strict=True)
        )
        for count in (1, 2):
            is_such = (sells.sum(axis=0) == count) & ~sells[0]
            real, unreal = (
                (np.bincount(each.ravel(), minlength=512) + 0.5) / each.size
                for each in (sold[:, is_such], absent)
            )
            scores = np.log(real / unreal)
            bar = np.quantile(scores[absent].sum(axis=2), 1 - FALSE_ALARMS)
            found = (scores[sold[:, is_such]].sum(axis=2) > bar).mean()
            offered = passes[:, is_such].mean() ** passes.shape[2]
            print(f"{members} shops, sold by {count}: {found:.0%} found; {offered:.0e} offered")


if __name__ == "__main__":
    main()
