"""Whether two things are in the same baskets more often than chance would have it."""

import math
from typing import NamedTuple

import numpy as np

from veilmine_common.ragged import Floats, Ints, Mask

_NEGLIGIBLE = 1e-13


class Crossing(NamedTuple):
    """Many 2 x 2 tables. Of `total` baskets, so many have one thing, the other, and both."""

    both: Ints
    one: Ints
    other: Ints
    total: Ints

    def is_positive(self) -> Mask:
        return self.both * self.total > self.one * self.other

    def where(self, kept: Mask) -> "Crossing":
        return Crossing(*(counts[kept] for counts in self))

    def cells(self) -> tuple[Ints, Ints, Ints, Ints]:
        both, one, other, total = self
        return both, one - both, other - both, total - one - other + both


def surprise(crossing: Crossing) -> Floats:
    """The log-likelihood ratio against independence, which is G / 2; 0 unless positive.

    It is quick, and orders tables much as Fisher's test does.
    """
    # Swapping the two things must give the same bits, so that a => b ties with b => a.
    both, one, other, total = crossing
    few, many = np.minimum(one, other), np.maximum(one, other)
    rows, columns = (few, few, total - few, total - few), (many, total - many) * 2
    score = np.zeros(len(both))
    for cell, row, column in zip(
        Crossing(both, few, many, total).cells(), rows, columns, strict=True
    ):
        score += cell * np.log(np.maximum(cell * total, 1) / np.maximum(row * column, 1))
    return np.where(crossing.is_positive(), score, 0.0)


def log_chance(crossing: Crossing) -> Floats:
    """The log of the p-value of Fisher's one-sided exact test; 0 unless positive.

    scipy's takes longer to load than a small job takes, and rounds the strongest to zero.
    """
    is_positive = crossing.is_positive()
    positive = crossing.where(is_positive)
    _, one, other, total = positive
    above = _log_factorials(one, total - one, other, total - other)
    result = np.zeros(len(is_positive))
    result[is_positive] = (
        above - _log_factorials(total, *positive.cells()) + np.log(_tail_ratio(positive))
    )
    return np.minimum(result, 0.0)


def _log_factorials(*columns: Ints) -> Floats:
    distinct, places = np.unique(np.stack(columns), return_inverse=True)
    logs = np.fromiter(map(math.lgamma, (distinct + 1).tolist()), np.float64, len(distinct))
    summed: Floats = logs[places].sum(axis=0)
    return summed


def _tail_ratio(crossing: Crossing) -> Floats:
    """The chance of this overlap or a greater one, over the chance of exactly this one."""
    cells = np.stack(crossing.cells()).astype(np.float64)
    ratio, term = np.ones((2, cells.shape[1]))
    unsettled, step = np.arange(len(ratio)), 0
    while len(unsettled):
        both, only_one, only_other, neither = cells
        term *= (only_one - step) * (only_other - step) / ((both + step + 1) * (neither + step + 1))
        ratio[unsettled] += term
        matters = term > _NEGLIGIBLE
        unsettled, term, cells, step = (
            unsettled[matters],
            term[matters],
            cells[:, matters],
            step + 1,
        )
    result: Floats = ratio
    return result
