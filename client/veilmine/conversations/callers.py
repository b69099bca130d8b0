"""A call that a service made is joined to the call that the service was then answering."""

import numpy as np

from veilmine.conversations.logs.calls import NOBODY, Calls
from veilmine.conversations.logs.times import SECOND
from veilmine.conversations.runs import pair_keys, run_start, starts_run
from veilmine.io.column import groups_of
from veilmine_common.ragged import Ints

# A service rarely works longer than this on one request.
_LONGEST_ANSWER = 60 * SECOND


def find_causes(calls: Calls, silence: int) -> Ints:
    """For each call with a caller and no known party, the nearest call to that caller, or -1.

    Nearest, not latest: some servers log a request's start, and others its end.
    """
    causes = np.full(len(calls), -1)
    made = np.flatnonzero(calls.party == NOBODY)
    if not len(made):
        return causes
    ticks = np.unique(calls.time, return_inverse=True)[1]
    keys = pair_keys(calls.service, ticks)
    order = np.lexsort((calls.party, calls.caller, keys))
    keys, wanted = keys[order], pair_keys(calls.caller[made], ticks[made])
    after = np.searchsorted(keys, wanted)
    sides = np.stack(((after - 1).clip(min=0), after.clip(max=len(keys) - 1)))
    distances = np.abs(calls.time[order[sides]] - calls.time[made])
    distances[calls.service[order[sides]] != calls.caller[made]] = np.iinfo(np.int64).max
    nearest = keys[np.take_along_axis(sides, distances.argmin(0)[None], 0)[0]]

    # Calls that bear the same time are shared out among the requests that do.
    first, stop = np.searchsorted(keys, nearest), np.searchsorted(keys, nearest, "right")
    alike = groups_of([calls.caller[made], calls.service[made], ticks[made]])
    grouped, turn = np.argsort(alike, kind="stable"), np.empty(len(made), np.int64)
    turn[grouped] = np.arange(len(made)) - run_start(starts_run(alike[grouped]))
    found = order[first + turn % (stop - first)]
    is_close = (distances.min(0) <= min(silence, _LONGEST_ANSWER)) & (found != made)
    causes[made[is_close]] = found[is_close]
    return causes


def share_windows(window: Ints, causes: Ints) -> Ints:
    """Each caused call takes the window of its first cause. A ring of causes gets its own."""
    from scipy.sparse import coo_array, csgraph

    caused = np.flatnonzero(causes >= 0)
    links = coo_array((np.ones(len(caused)), (caused, causes[caused])), (len(causes),) * 2)
    count, family = csgraph.connected_components(links, directed=False)
    shared = window.max(initial=-1) + 1 + np.arange(count)
    shared[family[causes < 0]] = window[causes < 0]
    return np.unique(shared[family], return_inverse=True)[1]
