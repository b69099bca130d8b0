"""Which of several calls at one time led to which, going by all the windows.

In the model, a call comes unprompted, or an earlier or a tied call leads to it, at a rate for each
pair of services. Expectation-maximisation fits the rates. So b comes between a and c if c is
seldom there without it, even where no window shows that order.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from veilmine.conversations.limits import MAX_ORDERED_TIE
from veilmine.conversations.noise import FEW_SERVICES
from veilmine.conversations.runs import NO_ROWS, Counts, pair_keys, split_keys, starts_run
from veilmine_common.ragged import Floats, Ints, Mask, tally

_ROUNDS = 15
# This many calls before a tie may have led to one in it, each with this weight beside a tied one.
_BEFORE, _BEFORE_WEIGHT = 4, 0.2
# Any call leads to a service at this rate times its share of all calls. That takes up the strays.
_STRAY = 0.2
# The weight is low because a tie is seldom the start of two conversations.
_FIRST_UNPROMPTED, _UNPROMPTED_WEIGHT = 0.1, 0.01
# Two services are related if they meet more often than by chance, by this many deviations.
_DEVIATIONS = 4
_CALLS_AT_ONCE = 2**16


@dataclass(frozen=True, eq=False)
class _Ties:
    """Some of one size. A tie's sources are its own calls, and then those before it."""

    # `[tie, call]`: positions among all calls.
    calls: Ints
    # Pairs of services, and `[tie, source, call]`: positions among those.
    keys: Ints
    pairs: Ints


def depths_in_ties(service: Ints, window: Ints, moment: Ints) -> Floats:
    """How many calls of its own moment are expected to be on the way to each call.

    The calls are sorted by window and moment.
    """
    batches = list(_ties(service, window, moment))
    keys = np.unique(np.concatenate([NO_ROWS, *(ties.keys for ties in batches)]))
    placed = [(ties, np.searchsorted(keys, ties.keys)) for ties in batches]
    source, destination = split_keys(keys)
    calls = tally(service, int(service.max()) + 1)
    links, is_related = _first_guess(keys, placed)
    unprompted, depths = calls * _FIRST_UNPROMPTED, np.zeros(len(service))
    for remaining in reversed(range(_ROUNDS)):
        rates = links / np.maximum(calls[source], 1) + _STRAY * calls[destination] / len(service)
        rates[source == destination] = 0
        own_rates = _UNPROMPTED_WEIGHT * (unprompted + 0.5) / len(service)
        links, unprompted = np.zeros(len(keys)), np.zeros(len(calls))
        for ties, at in placed:
            called, size = service[ties.calls], ties.calls.shape[1]
            chances = _chances(rates[at][ties.pairs], own_rates[called])
            links[at] += np.bincount(ties.pairs.ravel(), chances.ravel(), len(at))
            np.add.at(unprompted, called.ravel(), 1 - chances.sum(1).ravel())
            for _ in range(0 if remaining else size - 1):
                depths[ties.calls] = (chances[:, :size] * (depths[ties.calls, None] + 1)).sum(1)
    # The fit finds a steady order even among calls that have nothing to do with each other.
    for ties, at in placed:
        depths[ties.calls[~is_related[at][ties.pairs].any((1, 2))]] = 0
    return depths


def _ties(service: Ints, window: Ints, moment: Ints) -> Iterator[_Ties]:
    firsts = np.flatnonzero(starts_run(window, moment))
    sizes = np.diff(firsts, append=len(service))
    for size in range(1, MAX_ORDERED_TIE + 1):
        found, step = firsts[sizes == size, None], _CALLS_AT_ONCE // size
        for start in range(0, len(found), step):
            first = found[start : start + step]
            calls = first + np.arange(size)
            sources = np.hstack((calls, first - 1 - np.arange(_BEFORE)))
            is_there = (sources >= 0) & (window[sources.clip(min=0)] == window[first])
            keys = pair_keys(service[sources.clip(min=0), None], service[calls][:, None])
            # A key of 0 is from a service to itself, which has no rate.
            keys, pairs = np.unique(keys * is_there[..., None], return_inverse=True)
            yield _Ties(calls.astype(np.int32), keys, pairs.astype(np.int32))


def _first_guess(keys: Ints, placed: list[tuple[_Ties, Ints]]) -> tuple[Floats, Mask]:
    """Each pair's links, and whether it meets more often than chance would have it."""
    met, forward = np.zeros((2, len(keys)), np.int64)
    for ties, at in placed:
        met[at] += tally(ties.pairs.ravel(), len(at))
        forward[at] += tally(ties.pairs[:, -_BEFORE:].ravel(), len(at))
    source, destination = split_keys(keys)
    met[source == destination] = 0
    sources, destinations = np.bincount(source, met), np.bincount(destination, met)
    chance = sources[source] * destinations[destination] / max(met.sum(), 1)
    is_related = (met > chance + _DEVIATIONS * np.sqrt(chance)) | (len(sources) <= FEW_SERVICES)
    # The tied meetings go in the two directions as the others do.
    backward = Counts(keys, forward)[pair_keys(destination, source)]
    return met * (forward + 0.5) / (forward + backward + 1), is_related


def _chances(rates: Floats, unprompted: Floats) -> Floats:
    """That each source led to each call, over all the ways that hold no loop.

    Tutte's matrix-tree theorem sums those ways in a determinant, and these are its derivatives.
    """
    size = rates.shape[2]
    rates[:, size:] *= _BEFORE_WEIGHT
    laplacian = (rates.sum(1) + unprompted)[:, None] * np.eye(size) - rates[:, :size]
    inverse = np.linalg.inv(laplacian) if size > 1 else 1 / laplacian
    chances = rates * inverse.diagonal(0, 1, 2)[:, None]
    chances[:, :size] -= rates[:, :size] * inverse.swapaxes(1, 2)
    return np.asarray(chances.clip(0, 1))
