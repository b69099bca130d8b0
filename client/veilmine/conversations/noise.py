"""Which successions are more than noise. The noise is measured in the same logs.

Stray calls and overlapping conversations put any service after any other, in proportion to how
busy both are. A lost line, or a clock that is off, turns a, b, c into a, c. A clean log shows
neither, and so loses nothing.
"""

import numpy as np
from numpy.typing import NDArray

from veilmine.conversations.runs import Counts, split_keys
from veilmine_common.ragged import Ints, Mask

Floats = NDArray[np.float64]

# Fewer successions than this say nothing about noise.
_LEAST_EVIDENCE = 200
# The share of kept pairs that may be chance, by Benjamini and Hochberg's rule.
FALSE_SHARE = 0.05
# The estimate of noise is rough, so a pair must beat it with this much to spare.
MARGIN = 1.5
SHAPE = 4
# A step taken in this share of its source's windows matters, whatever its cause.
_COMMON_SHARE, _COMMON_COUNT = 0.1, 5
# How many noisy successions a service needs before its own rate outweighs the general one.
_PRIOR = 5
_ROUNDS = 4
# Losses are measured on at least this many two-step routes, each walked this often.
_ROUTES, _WALKS = 10, 30


def beyond_chance(seen: Counts, sizes: Ints) -> Mask:
    """`sizes` is the number of windows that hold each service."""
    counts, (source, destination) = seen.counts, split_keys(seen.keys)
    if counts.sum() < _LEAST_EVIDENCE:
        return np.ones(len(counts), np.bool_)
    is_common = (counts >= _COMMON_SHARE * sizes[source]) & (counts >= _COMMON_COUNT)
    independent = counts.sum() * (sizes[source] / sizes.sum()) * (sizes[destination] / sizes.sum())
    is_sound = is_common | _significant(counts, independent, len(sizes))
    for _ in range(_ROUNDS):
        skipped = _from_losses(seen, is_sound, sizes)
        noise = np.where(is_sound, 0, np.maximum(counts - skipped, 0))
        expected = skipped + _from_strays(noise, source, destination, sizes)
        is_sound = is_common | _significant(counts, MARGIN * expected, len(sizes))
    return is_sound


def _significant(counts: Ints, expected: Floats, services: int) -> Mask:
    from scipy.special import betainc

    # The chance that a Poisson count reaches this one.
    chances = betainc(counts, SHAPE, expected / (expected + SHAPE))
    ranked = np.sort(chances)
    allowed = FALSE_SHARE * np.arange(1, len(ranked) + 1) / (services * (services - 1))
    return np.asarray(chances <= ranked[ranked <= allowed].max(initial=0))


def _from_strays(noise: Floats, source: Ints, destination: Ints, sizes: Ints) -> Floats:
    """Each pair's own count is left out, so that a lone rare step is not its own noise."""
    others = noise.sum() - noise
    shares = []
    for side in (source, destination):
        usual = sizes[side] / sizes.sum()
        own = np.bincount(side, noise, len(sizes))[side] - noise
        shares.append(usual * (own + _PRIOR) / (usual * others + _PRIOR))
    return np.asarray(others * shares[0] * shares[1])


def _from_losses(seen: Counts, is_sound: Mask, sizes: Ints) -> Floats:
    """How often each pair would meet because the call between them is missing."""
    from scipy.sparse import csr_array

    source, destination = split_keys(seen.keys)
    places, shape = (source[is_sound], destination[is_sound]), (len(sizes),) * 2
    counts = seen.counts[is_sound]
    routes = csr_array((counts, places), shape) @ csr_array(
        (counts / sizes[places[0]], places), shape
    )
    routes.sort_indices()
    routes = routes.tocoo()
    keys = routes.row.astype(np.int64) << 32 | routes.col
    is_busy = (routes.data >= _WALKS) & (routes.row != routes.col)
    if is_busy.sum() < _ROUTES:
        return np.zeros(len(seen.keys))
    # A median, as some routes have a real shortcut.
    walks = routes.data[is_busy]
    rate = np.quantile(seen[keys[is_busy]] / walks, 0.5, weights=walks, method="inverted_cdf")
    return np.asarray(rate * Counts(keys, routes.data)[seen.keys])
