"""Steps: in how many windows each service goes straight on to each other one.

A trace or a named caller states a step. Otherwise there is only a succession, one call just after
another, which counts as a step if its pair of services stands out from the noise.
"""

from dataclasses import dataclass

import numpy as np

from veilmine.conversations.arrays import KeyCounts, first_of_run, pairs_within
from veilmine.conversations.limits import LOOK_BACK, MAX_TIED_SOURCES
from veilmine.conversations.logs.records import NOBODY
from veilmine.conversations.logs.times import SECOND
from veilmine.conversations.noise import LEAST_EVIDENCE, TrafficProfile, beyond_chance
from veilmine.conversations.windows import Windows
from veilmine.io.grouping import is_run_start
from veilmine_common.ragged import Ints, Mask, pair_keys, tally

# Calls this many places apart are near each other.
_NEAR = 3
# Clocks and whole seconds may put a call this much before the one that led to it.
_CLOCK_SKEW = 2 * SECOND

# Two calls that are near each other are a step in at least this share of cases if one causes the
# other. If both have one cause, either comes first as often.
_STEADY = 0.6
# A service is an opener if it comes first in over this share of its windows.
_OPENING_SHARE = 1 / 6

# Two rows: the positions of the earlier calls, and of the later ones.
_CallPairs = Ints


@dataclass(frozen=True, eq=False)
class Steps:
    """The steps are the candidates for edges, with the number of windows that took each."""

    # By the key of a source and a destination.
    windows: KeyCounts
    # Whether a trace or a named caller shows it, so that chance cannot have made it.
    is_stated: Mask
    # Pairs that followed one another only as often as noise would make them.
    noise: int


class _TimedCalls:
    """Timed calls are those for which only the time says what led to them.

    They are sorted by window and time. The methods pair each call with earlier ones.
    """

    def __init__(self, window: Ints, service: Ints, time: Ints) -> None:
        self._window, self._service, self._time = window, service, time
        # For each call, the first one of its window, and the first one that bears the same time.
        self._opening = first_of_run(is_run_start(window))
        self._moment = first_of_run(is_run_start(window, time))

    def keys(self, pairs: _CallPairs | tuple[Ints, Ints]) -> Ints:
        """Give the key of the two services of each pair."""
        return pair_keys(self._service[pairs[0]], self._service[pairs[1]])

    def places(self, pairs: _CallPairs) -> tuple[Ints, Ints]:
        """Give the window and the key of each pair."""
        return self._window[pairs[0]], self.keys(pairs)

    def count(self, pairs: _CallPairs) -> KeyCounts:
        """Count the windows that hold each pair of services."""
        return KeyCounts.once_in_each(*self.places(pairs))

    def successions(self) -> _CallPairs:
        """Pair every call with each one of another service at the time just before it."""
        moment, found = self._moment, []
        leading = moment - np.maximum(moment[(moment - 1).clip(min=0)], self._opening)
        for lag in range(1, MAX_TIED_SOURCES + 1):
            later = np.flatnonzero((lag <= leading) & (leading <= MAX_TIED_SOURCES))
            earlier = moment[later] - lag
            is_step = self._service[earlier] != self._service[later]
            found.append((earlier[is_step], later[is_step]))
        return _joined(found)

    def steps_along(self, edges: KeyCounts) -> _CallPairs:
        """Pair each call with the latest call that has an edge to it, whatever came between."""
        moment, earliest, found = self._moment, self._opening.copy(), []
        for earlier, later in pairs_within(earliest, LOOK_BACK):
            is_before = earlier < moment[later]
            is_step = is_before & (edges[self.keys((earlier, later))] > 0)
            found.append((earlier[is_step], later[is_step]))
            # The search ends with that moment, or at a repeat of the same service.
            ends = is_step | (is_before & (self._service[earlier] == self._service[later]))
            earliest[later[ends]] = moment[earlier[ends]]
        return _joined(found)

    def busiest_lead(self, edges: KeyCounts) -> Ints:
        """Give each call the count of the busiest edge to it from a call around it."""
        busiest, earliest = np.zeros(len(self._service), np.int64), self._opening.copy()
        for earlier, later in pairs_within(earliest, LOOK_BACK):
            busiest[later] = np.maximum(busiest[later], edges[self.keys((earlier, later))])
            is_close = self._time[later] - self._time[earlier] < _CLOCK_SKEW
            early, late = earlier[is_close], later[is_close]
            busiest[early] = np.maximum(busiest[early], edges[self.keys((late, early))])
            is_repeat = self._service[earlier] == self._service[later]
            earliest[later[is_repeat]] = earlier[is_repeat]
        return busiest

    def count_near(self, edges: KeyCounts) -> KeyCounts:
        """Count the windows in which each edge's services are near each other, in either order."""
        found = []
        for earlier, later in pairs_within(self._opening, _NEAR):
            for one, other in ((earlier, later), (later, earlier)):
                is_edge = edges[self.keys((one, other))] > 0
                found.append((one[is_edge], other[is_edge]))
        return self.count(_joined(found))


def find_steps(windows: Windows, keep_noise: bool) -> Steps:
    """Count the stated steps, and those that the times suggest."""
    calls, window = windows.calls, windows.window
    named = (calls.caller != NOBODY) & (calls.caller != calls.service)
    traced, untraced = (
        _TimedCalls(window[rows], calls.service[rows], calls.time[rows])
        for rows in (calls.is_timed & calls.is_traced, calls.is_timed & ~calls.is_traced)
    )
    found = [
        (window[named], pair_keys(calls.caller[named], calls.service[named])),
        traced.places(traced.successions()),
    ]
    stated = KeyCounts.of(np.concatenate([keys for _, keys in found]))

    pairs = untraced.successions()
    seen = significant = untraced.count(pairs)
    if not keep_noise and seen.counts.sum() >= LEAST_EVIDENCE:
        significant = _significant_steps(untraced, pairs, seen, _traffic(windows))
    if len(significant.keys) < len(seen.keys):
        pairs = untraced.steps_along(significant)
    found.append(untraced.places(pairs))
    counts = KeyCounts.once_in_each(*map(np.concatenate, zip(*found, strict=True)))
    return Steps(counts, stated[counts.keys] > 0, len(seen.keys) - len(significant.keys))


def _joined(found: list[tuple[Ints, Ints]]) -> _CallPairs:
    return np.concatenate([np.zeros((2, 0), np.int32), *found], axis=1, dtype=np.int32)


def _significant_steps(
    calls: _TimedCalls, pairs: _CallPairs, seen: KeyCounts, traffic: TrafficProfile
) -> KeyCounts:
    """Keep the successions that are more than noise.

    One is no evidence for its pair if a busier edge accounts for the later call, unless the two
    come in a steady order.
    """
    likely = beyond_chance(seen, traffic)
    needed = calls.count(
        pairs[:, calls.busiest_lead(likely)[pairs[1]] <= likely[calls.keys(pairs)]]
    )
    needed = beyond_chance(needed, traffic)
    is_steady = seen.counts >= _STEADY * calls.count_near(likely)[seen.keys]
    return seen.where((needed[seen.keys] > 0) | ((likely[seen.keys] > 0) & is_steady))


def _traffic(windows: Windows) -> TrafficProfile:
    size = len(windows.services)
    sizes = tally(windows.members.values, size)
    opened = tally(windows.calls.service[is_run_start(windows.window)], size)
    lengths = tally(windows.window, len(windows))[windows.window]
    return TrafficProfile(sizes, opened > _OPENING_SHARE * sizes, float(np.median(lengths)))
