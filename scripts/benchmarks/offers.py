"""How often `together`'s five offers hit, on the last three months, beside three plain methods.

Each method learns from the earlier sales. One product of a later basket is taken at random, and it
is a hit if another product of that basket is among its offers. The mean over all choices is exact.
Best sellers fill every method's empty places, so that none loses for lack of offers.
"""

import argparse
from datetime import date, timedelta

import numpy as np
from dateutil.relativedelta import relativedelta
from scipy.sparse import csr_array

import veilmine

TOP = 5


def products_in(baskets: veilmine.Baskets, number_of_name: dict[str, int]) -> csr_array:
    cells = [
        (row, number_of_name[name])
        for row, basket in enumerate(baskets)
        for name in basket
        if name in number_of_name
    ]
    shape = len(baskets), len(number_of_name)
    return csr_array((np.ones(len(cells)), tuple(np.transpose(cells))), shape)


def best_of(scores: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Each row's best other columns. Those with a score of 0 go by their counts."""
    scores = np.where(scores > 0, scores, -1 / (1 + counts))
    np.fill_diagonal(scores, -np.inf)
    return np.argsort(-scores, axis=1, kind="stable")[:, :TOP]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    sales = veilmine.read_baskets(parser.parse_args().file, details=True)
    cut = date.fromisoformat(sales.slices()["last_day"]) - relativedelta(months=3)
    earlier, later = sales.select(until=cut), sales.select(since=cut + timedelta(days=1))
    names = [name for name in sales.items if name not in sales.non_products]
    number_of_name = {name: number for number, name in enumerate(names)}
    known, held_out = (products_in(each, number_of_name) for each in (earlier, later))
    held_out = held_out[np.diff(held_out.indptr) > 1]
    pairs = (known.T @ known).toarray()
    counts = pairs.diagonal().copy()
    ours = np.full((len(names), TOP), -1)
    found = veilmine.together(earlier, top=TOP)
    ours[counts == 0] = [number_of_name[name] for name in found.for_new_products]
    for each in found:
        if each.item in number_of_name:
            ours[number_of_name[each.item], each.rank - 1] = number_of_name[each.offer]
    methods = {
        "together": ours,
        "most frequent partners": best_of(pairs, counts),
        "cosine": best_of(pairs / np.sqrt(np.outer(counts, counts).clip(min=1)), counts),
        "best sellers": best_of(np.zeros_like(pairs), counts),
    }

    sizes = np.diff(held_out.indptr)
    rows = np.repeat(np.arange(len(sizes)), sizes)
    holds = np.pad(held_out.astype(bool).toarray(), ((0, 0), (0, 1)))
    print(f"{len(earlier):,} baskets to {cut}, then {len(sizes):,} with two products or more.")
    first = None
    for label, offers in methods.items():
        is_hit = holds[rows[:, None], offers[held_out.indices]].any(axis=1)
        hits = np.bincount(rows, is_hit) / sizes
        first = hits if first is None else first
        lead, error = (first - hits).mean(), 1.96 * (first - hits).std() / len(hits) ** 0.5
        # Only the best sellers can be offered with a product that is new.
        of_known = np.average(is_hit, weights=(counts[held_out.indices] > 0) / sizes[rows])
        print(f"{label:24}{hits.mean():.1%}; {of_known:.1%} without new products;", end=" ")
        print(f"together leads by {lead:.1%} +- {error:.1%}")
    listed = {each.item for each in veilmine.together(sales) if each.count}
    best = [sales.items[item] for item in np.argsort(-sales.item_counts())[:100]]
    print(
        f"In all the sales, {len(listed):,} of {len(sales.items):,} items have a partner,", end=" "
    )
    print(f"and {len(listed.intersection(best))} of the {len(best)} best sellers.")


if __name__ == "__main__":
    main()
