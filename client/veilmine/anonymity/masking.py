"""Fuzzy masking: secret noise, then the S-shaped membership function."""

import warnings
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.vq import kmeans2
from scipy.optimize import linear_sum_assignment
from scipy.special import ndtr, ndtri

from veilmine.anonymity.limits import CLUSTERED_ROWS, MAX_NOISE
from veilmine.anonymity.release import MaskedColumn, Masking
from veilmine.anonymity.values import RankedColumn
from veilmine.io.grouping import groups_of
from veilmine.randomness import secret_words
from veilmine_common.errors import InputError
from veilmine_common.ragged import Floats, Ints

# In standard deviations of the column.
_LEAST_NOISE = 0.25
# By default the best attack may beat guessing by half as much again, within these bounds.
_LEAST_GAIN, _MOST_GAIN = 0.01, 0.05
# The levels of noise that the default is chosen from, and the bins in which an attack is judged.
_NOISES, _BINS = 128, 1024
_DECIMALS = 9
# For k-means.
_RESTARTS, _STEPS = 10, 40


@dataclass(frozen=True, eq=False)
class _MaskedNumbers:
    """A column's numbers as they were, through the curve alone, and with noise too."""

    # NaN where a value is missing.
    original: Floats
    bare: Floats
    masked: Floats
    summary: MaskedColumn


def mask_columns(
    columns: Sequence[RankedColumn], owners: Ints, noise: float | None, clusters: int
) -> tuple[list[RankedColumn], Masking]:
    """Mask columns of numbers, and measure what an attacker and k-means still get from them.

    Rows with the same owner and the same value get the same noise.
    """
    results = [_masked(values, owners, noise) for values in columns]
    is_whole = np.logical_and.reduce([~np.isnan(result.original) for result in results])
    rows = np.random.default_rng(0).permutation(np.flatnonzero(is_whole))[:CLUSTERED_ROWS]
    agreements: list[float | None] = [None, None]
    if len(rows) >= clusters:
        before = _clustered([result.original[rows] for result in results], clusters)
        agreements = [
            agreement(before, _clustered([result.masked[rows] for result in results], clusters)),
            agreement(before, _clustered([result.bare[rows] for result in results], clusters)),
        ]
    written = [_as_values(old, new.masked) for old, new in zip(columns, results, strict=True)]
    return written, Masking(tuple(result.summary for result in results), clusters, *agreements)


def s_curve(numbers: Floats, low: float, high: float) -> Floats:
    """The S-shaped fuzzy membership function, which rises from 0 at `low` to 1 at `high`."""
    share = np.clip((numbers - low) / (high - low), 0, 1)
    return np.where(share <= 0.5, 2 * share**2, 1 - 2 * (1 - share) ** 2)


def inverse_s_curve(masked: Floats, low: float, high: float) -> Floats:
    share = np.where(masked <= 0.5, np.sqrt(masked / 2), 1 - np.sqrt((1 - masked) / 2))
    return low + share * (high - low)


def agreement(before: NDArray[np.integer], after: NDArray[np.integer]) -> float:
    """The share of rows that stay together, under the best pairing of the clusters."""
    shared = np.zeros((before.max() + 1, after.max() + 1))
    np.add.at(shared, (before, after), 1)
    return float(shared[linear_sum_assignment(shared, maximize=True)].sum() / len(before))


def _masked(values: RankedColumn, owners: Ints, noise: float | None) -> _MaskedNumbers:
    steps = values.positions
    if values.kind != "number" or len(steps) < 2 or steps[0] == steps[-1]:
        raise InputError(f"`mask=` needs numbers that differ, and {values.title} has none.")
    original, low, high = np.append(steps, np.nan)[values.ranks], steps[0], steps[-1]
    deviation = float(np.nanstd(original))
    counts = np.bincount(values.ranks)[: len(steps)]
    shares, standardised = counts / counts.sum(), (steps - low) / deviation
    if noise is None:
        noise = _default_noise(standardised, shares)
    # Gaussian noise from secret bits, through the inverse of its distribution function.
    words = secret_words(len(original))[groups_of([owners, values.ranks])]
    shifts = ndtri(((words >> np.uint64(12)) + 0.5) / 2.0**52)
    masked = s_curve(original + noise * deviation * shifts, low, high).round(_DECIMALS)

    # The attacker knows which values occur, inverts the curve, and takes the nearest.
    is_filled = ~np.isnan(original)
    inverted, ranks = inverse_s_curve(masked[is_filled], low, high), values.ranks[is_filled]
    guesses = np.searchsorted((steps[1:] + steps[:-1]) / 2, inverted)
    summary = MaskedColumn(
        values.title,
        noise,
        len(ranks),
        int((guesses == ranks).sum()),
        int(np.bincount(ranks).max()),
        float(np.median(np.abs(inverted - steps[ranks]))),
        _best_share(standardised, shares, noise),
    )
    return _MaskedNumbers(original, s_curve(original, low, high), masked, summary)


def _default_noise(numbers: Floats, shares: Floats) -> float:
    """The least noise that keeps the best attack near guessing. More never helps an attack."""
    allowed = shares.max() + np.clip(shares.max() / 2, _LEAST_GAIN, _MOST_GAIN)
    noises: list[float] = np.geomspace(_LEAST_NOISE, MAX_NOISE, _NOISES).round(2).tolist()
    at = bisect_left(noises, True, key=lambda noise: _best_share(numbers, shares, noise) <= allowed)
    return noises[min(at, _NOISES - 1)]


def _best_share(numbers: Floats, shares: Floats, noise: float) -> float:
    """The chance that the likeliest value, given a masked one, is right: Bayes's rule, in bins."""
    if not noise:
        return 1.0
    edges = np.linspace(0, numbers[-1], _BINS + 1)
    # Of values that lie this close, only the commonest is worth naming.
    order = np.argsort(-shares, kind="stable")
    named = order[np.unique(np.searchsorted(edges, numbers[order]), return_index=True)[1]]
    below = ndtr((edges - numbers[named, None]) / noise)
    chances = np.diff(below, prepend=0, append=1) * shares[named, None]
    return float(chances.max(axis=0).sum())


def _clustered(columns: Sequence[Floats], clusters: int) -> NDArray[np.integer]:
    """Each row's k-means cluster, over the standardised columns."""
    points = np.stack([column / (column.std() or 1) for column in columns], axis=1)
    clusters, rng = min(clusters, len(np.unique(points, axis=0))), np.random.default_rng(0)
    with warnings.catch_warnings(action="ignore"):  # Of an empty cluster, which only loses.
        runs = [kmeans2(points, clusters, _STEPS, minit="++", rng=rng) for _ in range(_RESTARTS)]
    labels: NDArray[np.integer] = min(runs, key=lambda r: ((points - r[0][r[1]]) ** 2).sum())[1]
    return labels


def _as_values(original: RankedColumn, masked: Floats) -> RankedColumn:
    distinct, ranks = np.unique(masked, return_inverse=True)
    positions = distinct[~np.isnan(distinct)]
    texts = [f"{number:.{_DECIMALS}f}" for number in positions.tolist()]
    texts += [""] * (len(distinct) - len(positions))
    return replace(original, ranks=ranks.astype(np.int32), texts=texts, positions=positions)
