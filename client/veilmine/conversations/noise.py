"""The test of which successions are more than noise, which is measured in the same logs.

Stray calls and overlapping conversations put any service after any other, in proportion to how busy
both are. A lost line turns a, b, c into a, c. A log that shows neither loses next to nothing.
"""

from dataclasses import dataclass

import numpy as np

from veilmine.conversations.arrays import KeyCounts
from veilmine_common.ragged import Floats, Ints, Mask, pair_keys, split_keys

# Fewer successions than this say nothing about noise.
LEAST_EVIDENCE = 200
# The share of kept pairs that may be chance, by Benjamini and Hochberg's rule.
_FALSE_SHARE = 0.05
# The estimate of noise is rough: a pair must beat it by this factor, and it may itself be off
# as a gamma variable of this shape is.
_MARGIN, _SHAPE = 2, 8
# A step taken in this share of its source's windows matters, whatever its cause.
_COMMON_SHARE, _COMMON_COUNT = 0.1, 5
# Among this few services, a real edge need not stand out from the others.
FEW_SERVICES = 30
# In windows of more calls than this, a common step must also beat chance by so many deviations.
_LONG_WINDOW = 10
_DEVIATIONS = 4
# How many noisy successions a service needs before its own rate outweighs the general one.
_PRIOR = 5
_ROUNDS = 6
# Of the pairs that noise should bring together this often, this quietest share bounds the noise:
# it is at most this many times what they show.
_MEETINGS, _QUIET, _SPREAD = 5, 0.15, 3
# Among this many of the busiest services, the pairs that never meet are counted too.
_BUSIEST = 100
# Losses are measured on at least this many two-step routes, each walked this often.
_ROUTES, _WALKS = 10, 30


@dataclass(frozen=True, eq=False)
class TrafficProfile:
    """A traffic profile says how busy each service is, which sets the noise to expect."""

    # For each service, the windows that hold it, and whether it often opens one.
    sizes: Ints
    is_opener: Mask
    # The calls in the window of the median call.
    usual_length: float


def beyond_chance(seen: KeyCounts, traffic: TrafficProfile) -> KeyCounts:
    """Keep the pairs that followed one another more often than noise would make them.

    Each round estimates the noise from the pairs that failed the last one, and tests all again.
    """
    sizes = traffic.sizes
    seen += _busy_pairs(sizes)
    counts, (source, destination) = seen.counts, split_keys(seen.keys)
    independent = counts.sum() * (sizes[source] / sizes.sum()) * (sizes[destination] / sizes.sum())
    is_common = (counts >= _COMMON_SHARE * sizes[source]) & (counts >= _COMMON_COUNT)
    # In long windows every pair is common, even by chance. In short ones, a link to a page that
    # everyone visits need not stand out from chance, and is no less real.
    if len(sizes) > FEW_SERVICES and traffic.usual_length > _LONG_WINDOW:
        is_common &= counts >= _MARGIN * independent + _DEVIATIONS * np.sqrt(independent)
    even = 1 / (len(sizes) * (len(sizes) - 1))
    is_real = is_common | _significant(counts, independent, even)
    # Busy services are the likelier to be linked, so half of the allowance goes by traffic.
    weights = (even + independent / max(counts.sum(), 1)) / 2
    for _ in range(_ROUNDS):
        expected = _expected_from_losses(seen, is_real, sizes)
        noise = np.where(is_real, 0, np.maximum(counts - expected, 0))
        # A second conversation opens early in a window, while a stray call comes anywhere.
        for kind in (traffic.is_opener, ~traffic.is_opener):
            rows = kind[destination]
            expected[rows] += _expected_from_strays(
                noise[rows], (source[rows], sizes), (destination[rows], sizes * kind)
            )
        expected *= _noise_scale(counts[~is_real], expected[~is_real])
        is_real = is_common | _significant(counts, _MARGIN * expected, weights)
    return seen.where(is_real)


def _busy_pairs(sizes: Ints) -> KeyCounts:
    """Give every pair of busy services a count of 0, since never meeting is evidence too."""
    busiest = np.sort(np.argsort(-sizes, kind="stable")[:_BUSIEST])
    keys = pair_keys(busiest[:, None], busiest)[busiest[:, None] != busiest]
    return KeyCounts(keys, np.zeros(len(keys), np.int64))


def _noise_scale(counts: Ints, expected: Floats) -> float:
    """Find the factor, at most 1, by which the expected noise must shrink.

    Noise spares no pair. Where it seems to, many rare but real edges were taken for it.
    """
    is_informative = expected >= _MEETINGS
    if is_informative.sum() < _ROUTES:
        return 1
    # A count of 0 may hide some noise: as much as would leave that share of the pairs empty.
    hidden = -np.log(max(np.mean(counts[is_informative] == 0), 1 / np.e))
    ratios = (counts[is_informative] + hidden) / expected[is_informative]
    return min(float(np.quantile(ratios, _QUIET)) * _SPREAD, 1)


def _significant(counts: Ints, expected: Floats, weights: Floats | float) -> Mask:
    """Mark the counts that pass a weighted Benjamini-Hochberg test against `expected`.

    The weights of all possible pairs add up to at most 1.
    """
    from scipy.special import betainc

    # The chance that a negative binomial count reaches this one.
    chances = np.where(counts, betainc(counts, _SHAPE, expected / (expected + _SHAPE)), 1)
    chances /= weights
    ranked = np.sort(chances)
    allowed = _FALSE_SHARE * np.arange(1, len(ranked) + 1)
    return np.asarray(chances <= ranked[ranked <= allowed].max(initial=0))


def _expected_from_strays(noise: Floats, *sides: tuple[Ints, Ints]) -> Floats:
    """Estimate how often each pair would meet through stray calls.

    Each pair's own count is left out, so that a lone rare step is not its own noise.
    """
    expected = others = noise.sum() - noise
    for side, sizes in sides:
        usual = sizes[side] / max(sizes.sum(), 1)
        own = np.bincount(side, noise, len(sizes))[side] - noise
        expected = expected * usual * (own + _PRIOR) / (usual * others + _PRIOR)
    return np.asarray(expected)


def _expected_from_losses(seen: KeyCounts, is_real: Mask, sizes: Ints) -> Floats:
    """Estimate how often each pair would meet because the call between them is missing."""
    from scipy.sparse import csr_array

    source, destination = split_keys(seen.keys)
    places, shape = (source[is_real], destination[is_real]), (len(sizes),) * 2
    counts = seen.counts[is_real]
    onward = csr_array((counts / sizes[places[0]], places), shape)
    routes = (csr_array((counts, places), shape) @ onward).sorted_indices().tocoo()
    keys = pair_keys(routes.row, routes.col)
    is_busy = (routes.data >= _WALKS) & (routes.row != routes.col)
    if is_busy.sum() < _ROUTES:
        return np.zeros(len(seen.keys))
    # A median, as some routes have a real shortcut.
    walks = routes.data[is_busy]
    rate = np.quantile(seen[keys[is_busy]] / walks, 0.5, weights=walks, method="inverted_cdf")
    return np.asarray(rate * KeyCounts(keys, routes.data)[seen.keys], np.float64)
