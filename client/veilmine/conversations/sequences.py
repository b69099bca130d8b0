"""Calls whose times alone say what led to them, and the ways to link each to an earlier one."""

import numpy as np

from veilmine.conversations.limits import LOOK_BACK, MAX_TIED_SOURCES
from veilmine.conversations.logs.times import SECOND
from veilmine.conversations.runs import Counts, looking_back, pair_keys, run_start, starts_run
from veilmine_common.ragged import Ints

# Two rows: the positions of the earlier calls, and of the later ones.
Links = Ints

# Calls this many places apart are near each other.
_NEAR = 3
# Clocks and whole seconds may put a call this much before the one that led to it.
_DOUBT = 2 * SECOND


class Sequences:
    """Sorted by window and time."""

    def __init__(self, window: Ints, service: Ints, time: Ints) -> None:
        self._window, self._service, self._time = window, service, time
        # For each call, the first one of its window, and the first one that bears the same time.
        self._opening = run_start(starts_run(window))
        self._moment = run_start(starts_run(window, time))

    def keys(self, links: Links | tuple[Ints, Ints]) -> Ints:
        return pair_keys(self._service[links[0]], self._service[links[1]])

    def places(self, links: Links) -> tuple[Ints, Ints]:
        return self._window[links[0]], self.keys(links)

    def count(self, links: Links) -> Counts:
        return Counts.once_in_each(*self.places(links))

    def successions(self) -> Links:
        """Every call, with each one of another service at the time just before it."""
        moment, found = self._moment, []
        leading = moment - np.maximum(moment[(moment - 1).clip(min=0)], self._opening)
        for lag in range(1, MAX_TIED_SOURCES + 1):
            later = np.flatnonzero((lag <= leading) & (leading <= MAX_TIED_SOURCES))
            earlier = moment[later] - lag
            is_step = self._service[earlier] != self._service[later]
            found.append((earlier[is_step], later[is_step]))
        return _joined(found)

    def steps_along(self, edges: Counts) -> Links:
        """Each call follows the latest call that is known to lead to it, whatever came between."""
        moment, earliest, found = self._moment, self._opening.copy(), []
        for earlier, later in looking_back(earliest, LOOK_BACK):
            is_before = earlier < moment[later]
            is_step = is_before & (edges[self.keys((earlier, later))] > 0)
            found.append((earlier[is_step], later[is_step]))
            # The search ends with that moment, or at a repeat of the same service.
            ends = is_step | (is_before & (self._service[earlier] == self._service[later]))
            earliest[later[ends]] = moment[earlier[ends]]
        return _joined(found)

    def busiest_lead(self, edges: Counts) -> Ints:
        """For each call, the count of the busiest edge by which a call around it leads to it."""
        busiest, earliest = np.zeros(len(self._service), np.int64), self._opening.copy()
        for earlier, later in looking_back(earliest, LOOK_BACK):
            busiest[later] = np.maximum(busiest[later], edges[self.keys((earlier, later))])
            is_close = self._time[later] - self._time[earlier] < _DOUBT
            early, late = earlier[is_close], later[is_close]
            busiest[early] = np.maximum(busiest[early], edges[self.keys((late, early))])
            is_repeat = self._service[earlier] == self._service[later]
            earliest[later[is_repeat]] = earlier[is_repeat]
        return busiest

    def count_near(self, edges: Counts) -> Counts:
        """The windows in which each edge's two services are near each other, in either order."""
        found = []
        for earlier, later in looking_back(self._opening, _NEAR):
            for one, other in ((earlier, later), (later, earlier)):
                is_edge = edges[self.keys((one, other))] > 0
                found.append((one[is_edge], other[is_edge]))
        return self.count(_joined(found))


def _joined(found: list[tuple[Ints, Ints]]) -> Links:
    return np.concatenate([np.zeros((2, 0), np.int32), *found], axis=1, dtype=np.int32)
