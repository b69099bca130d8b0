"""The order within a tie: calls that bear the same time, as many do in a log of whole seconds.

The order of a file's lines decides, unless the other windows outvote it. Failing that, the order is
estimated from all the windows. In the model, a call comes unprompted, or an earlier or a tied call
leads to it, at a rate for each pair of services. Expectation-maximisation fits the rates. So b
comes between a and c if c is seldom there without it, even where no window shows that order.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from veilmine.conversations.arrays import NO_COUNTS, NO_ROWS, KeyCounts, first_of_run, pairs_within
from veilmine.conversations.limits import LOOK_BACK, MAX_ORDERED_TIE
from veilmine.conversations.logs.records import Calls
from veilmine.conversations.logs.times import SECOND
from veilmine.conversations.noise import FEW_SERVICES
from veilmine.io.grouping import is_run_start
from veilmine_common.ragged import Floats, Ints, Mask, pair_keys, split_keys, tally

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

# Calls this close show the order that tied calls of the same two services probably had.
_NEAR = 2 * SECOND
# Odds from which the other windows outvote the order of a file's lines.
_LOPSIDED = 4


@dataclass(frozen=True, eq=False)
class _Ties:
    """A batch holds ties of one size. A tie's sources are its own calls, then those before it."""

    # `[tie, call]`: positions among all calls.
    calls: Ints
    # Pairs of services, and `[tie, source, call]`: positions among those.
    keys: Ints
    pairs: Ints


def places_in_ties(calls: Calls, window: Ints, line: Ints, file_order: Ints) -> Ints:
    """Give each call a number from 0 that rises within its tie. Equal numbers mean no known order.

    The calls are sorted by window and time, and `line` is where each stood in the logs.
    `file_order` comes from `order_of_files`.
    """
    starts = is_run_start(window, calls.time)
    if starts.all():
        return np.zeros(len(calls), np.int64)
    first, tie = first_of_run(starts), np.cumsum(starts) - 1
    line = line * _line_direction(calls, window, line, file_order)[calls.file]
    has_lines = tally(tie[(line == 0) | (calls.file != calls.file[first])], tie[-1] + 1)[tie] == 0
    is_written = has_lines & ~_outvoted(calls, window, line, tie, has_lines)
    order = np.lexsort((line * is_written, tie))
    places = (np.arange(len(calls)) - first) * is_written
    if not is_written.all():
        # In half steps, so that calls of much the same depth stay in no order.
        depths = _depths_in_ties(calls.service[order], window, first + places)
        places += np.rint(2 * depths).astype(np.int64)
    return np.asarray(places[np.argsort(order)])


def order_of_files(calls: Calls) -> Ints:
    """Count the successive lines of each file that go forward in time, and those that go back."""
    return _directions(calls.file, calls.file[1:] == calls.file[:-1], np.diff(calls.time))


def _line_direction(calls: Calls, window: Ints, line: Ints, file_order: Ints) -> Ints:
    """Give each file 1 if it runs oldest first, -1 if newest first, and 0 if neither.

    Logs that were joined one after another run forward too, so its windows must agree.
    """
    comparable = ~is_run_start(window, calls.file)[1:] & (np.diff(calls.time) > 0)
    in_windows = _directions(calls.file, comparable, np.diff(line), file_order.shape[1])
    forward, backward = np.stack((file_order, in_windows), axis=1)
    return np.select([(forward >= 3 * backward).all(0), (backward >= 3 * forward).all(0)], [1, -1])


def _directions(file: Ints, counted: Mask, moves: Ints, files: int = 0) -> Ints:
    files = files or int(file.max()) + 1
    return np.stack([tally(file[1:][counted & way], files) for way in (moves > 0, moves < 0)])


def _outvoted(calls: Calls, window: Ints, line: Ints, tie: Ints, has_lines: Mask) -> Mask:
    """Mark the ties whose lines go against the order that their services nearly always have."""
    votes = NO_COUNTS
    for earlier, later in pairs_within(first_of_run(is_run_start(window)), LOOK_BACK):
        is_tied = tie[earlier] == tie[later]
        is_near = calls.time[later] - calls.time[earlier] <= _NEAR
        counted = np.where(is_tied, has_lines[later], is_near)
        a, b = calls.service[earlier[counted]], calls.service[later[counted]]
        swapped = (is_tied & (line[earlier] > line[later]))[counted]
        votes += KeyCounts.of(np.where(swapped, pair_keys(b, a), pair_keys(a, b)))

    is_outvoted = np.zeros(tie[-1] + 1, np.bool_)
    for one, other in pairs_within(first_of_run(is_run_start(tie)), LOOK_BACK):
        a, b = calls.service[one], calls.service[other]
        forward, backward = votes[pair_keys(a, b)], votes[pair_keys(b, a)]
        as_written = line[one] < line[other]
        written, against = (
            np.where(as_written, *v) for v in ((forward, backward), (backward, forward))
        )
        is_outvoted[tie[one[against >= _LOPSIDED * written]]] = True
    return is_outvoted[tie]


def _depths_in_ties(service: Ints, window: Ints, moment: Ints) -> Floats:
    """Estimate how many calls of its own tie are on the way to each call.

    The calls are sorted by window and moment.
    """
    batches = list(_ties(service, window, moment))
    keys = np.unique(np.concatenate([NO_ROWS, *(ties.keys for ties in batches)]))
    placed = [(ties, np.searchsorted(keys, ties.keys)) for ties in batches]
    source, destination = split_keys(keys)
    calls = tally(service, int(service.max()) + 1)
    steps, is_related = _first_guess(keys, placed)
    unprompted, depths = calls * _FIRST_UNPROMPTED, np.zeros(len(service))
    for remaining in reversed(range(_ROUNDS)):
        rates = steps / np.maximum(calls[source], 1) + _STRAY * calls[destination] / len(service)
        rates[source == destination] = 0
        own_rates = _UNPROMPTED_WEIGHT * (unprompted + 0.5) / len(service)
        steps, unprompted = np.zeros(len(keys)), np.zeros(len(calls))
        for ties, at in placed:
            called, size = service[ties.calls], ties.calls.shape[1]
            probabilities = _parent_probabilities(rates[at][ties.pairs], own_rates[called])
            steps[at] += np.bincount(ties.pairs.ravel(), probabilities.ravel(), len(at))
            np.add.at(unprompted, called.ravel(), 1 - probabilities.sum(1).ravel())
            for _ in range(0 if remaining else size - 1):
                depths[ties.calls] = (probabilities[:, :size] * (depths[ties.calls, None] + 1)).sum(
                    1
                )
    # The fit finds a steady order even among calls that have nothing to do with each other.
    for ties, at in placed:
        depths[ties.calls[~is_related[at][ties.pairs].any((1, 2))]] = 0
    return depths


def _ties(service: Ints, window: Ints, moment: Ints) -> Iterator[_Ties]:
    firsts = np.flatnonzero(is_run_start(window, moment))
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
    """Guess how often each pair is a step, and mark those that meet more often than by chance."""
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
    backward = KeyCounts(keys, forward)[pair_keys(destination, source)]
    return met * (forward + 0.5) / (forward + backward + 1), is_related


def _parent_probabilities(rates: Floats, unprompted: Floats) -> Floats:
    """Give the probability that each source led to each call, over all the ways without a loop.

    Tutte's matrix-tree theorem sums those ways in a determinant, and these are its derivatives.
    """
    size = rates.shape[2]
    rates[:, size:] *= _BEFORE_WEIGHT
    laplacian = (rates.sum(1) + unprompted)[:, None] * np.eye(size) - rates[:, :size]
    inverse = np.linalg.inv(laplacian) if size > 1 else 1 / laplacian
    probabilities = rates * inverse.diagonal(0, 1, 2)[:, None]
    probabilities[:, :size] -= rates[:, :size] * inverse.swapaxes(1, 2)
    return np.asarray(probabilities.clip(0, 1))
