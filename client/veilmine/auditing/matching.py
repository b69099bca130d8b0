"""Naming symbols as a provider could, by matching their counts to those of similar sales.

If symbols a and b are items i and j, then a's count should be near i's, and a and b should be
together about as often as chance would have it, times the lift of i and j. Every symbol starts
with a spread of guesses by count. The evidence of the pairs is then turned up step by step.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array

from veilmine_common.progress import OnProgress, Stage
from veilmine_common.ragged import Floats, Ints, Ragged

# A pair's lift is drawn toward what its items' usual lifts predict, as by this many baskets.
_PRIOR_BASKETS = 3.0
# Popularity drifts between shops and periods by about this share.
_DRIFT = 0.03
# It ends well under 1, as the background is noisy too and each pair is counted from both ends.
_PAIR_WEIGHTS = np.geomspace(0.02, 0.4, 80)
_BALANCING_ROUNDS = 40


@dataclass(frozen=True, eq=False)
class Statistics:
    baskets: int
    counts: Floats
    # With zeros on the diagonal.
    pair_counts: Floats

    @classmethod
    def of(cls, contents: Ragged, item_count: int, items: Ints) -> Self:
        ones = np.ones(len(contents.values))
        shape = (len(contents), item_count)
        matrix = csr_array((ones, contents.values, contents.starts), shape)[:, items]
        pairs = (matrix.T @ matrix).toarray()
        counts = pairs.diagonal().copy()
        np.fill_diagonal(pairs, 0)
        return cls(len(contents), counts, pairs)

    def pairs_by_chance(self) -> Floats:
        expected = np.outer(self.counts, self.counts) / self.baskets
        np.fill_diagonal(expected, 0)
        return expected


def match(upload: Statistics, background: Statistics, on_progress: OnProgress) -> Ints:
    """For each symbol, its likeliest position among the background's items, or -1."""
    by_count = _count_scores(upload, background)
    lift = _smoothed_lift(background)
    log_lift, by_chance = np.log(lift), upload.pairs_by_chance()
    belief = _balanced(by_count)
    for step, weight in enumerate(_PAIR_WEIGHTS):
        on_progress(Stage.AUDITING, step, len(_PAIR_WEIGHTS))
        # The Poisson log-likelihood of a symbol's pairs, given what the others are believed to be.
        by_pairs = upload.pair_counts @ belief @ log_lift - by_chance @ belief @ lift
        belief = (belief + _balanced(by_count + weight * by_pairs)) / 2
    symbols, items = linear_sum_assignment(belief, maximize=True)
    guesses = np.full(len(upload.counts), -1)
    guesses[symbols] = items
    return guesses


def _count_scores(upload: Statistics, background: Statistics) -> Floats:
    """On the square-root scale, where a count's noise is the same at every size."""
    scale = upload.baskets / background.baskets
    expected = background.counts * scale
    variance = (1 + scale + _DRIFT**2 * expected) / 4
    distances = (np.sqrt(upload.counts)[:, None] - np.sqrt(expected)) ** 2 / variance
    # Student's t: an item whose sales have changed must stay possible.
    scores: Floats = -5 * np.log1p(distances / 9)
    return scores


def _smoothed_lift(sales: Statistics) -> Floats:
    by_chance = sales.pairs_by_chance()
    # Some items are bought with everything, since they come in long baskets.
    sociability = np.ones(len(sales.counts))
    for _ in range(20):
        fitted = (sales.pair_counts.sum(axis=1) + 1) / (by_chance @ sociability + 1)
        sociability = np.sqrt(sociability * fitted)
    usual = np.outer(sociability, sociability)
    lift: Floats = (
        usual * (sales.pair_counts + _PRIOR_BASKETS) / (by_chance * usual + _PRIOR_BASKETS)
    )
    return lift


def _balanced(scores: Floats) -> Floats:
    """Chances from scores, such that each symbol is one item and each item at most one symbol."""
    odds = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -200))
    discount = np.ones(odds.shape[1])
    for _ in range(_BALANCING_ROUNDS):
        demand = (1 / (odds @ discount)) @ odds
        discount = np.minimum(1, 1 / demand)
    chances: Floats = odds * discount / (odds @ discount)[:, None]
    return chances
