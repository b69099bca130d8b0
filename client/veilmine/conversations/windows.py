"""Cutting calls into windows: a window is one trace, or one client's calls up to a silence.

The length of that silence is the session timeout. Where the owner gives none, it is chosen from the
gaps in the logs. A call that a service made joins the window of the call that the service was then
answering.
"""

from dataclasses import dataclass, replace

import numpy as np

from veilmine.conversations import tie_order
from veilmine.conversations.arrays import components, first_of_run
from veilmine.conversations.limits import MAX_WINDOW_CALLS
from veilmine.conversations.logs.records import NOBODY, CallLog, Calls
from veilmine.conversations.logs.spans import times_after_parents
from veilmine.conversations.logs.times import SECOND, format_duration
from veilmine.io.grouping import groups_of, is_run_start
from veilmine.phrasing import counted
from veilmine_common.ragged import Ints, Ragged, pair_keys, tally

# The usual timeout of a visit to a web site.
_LONGEST_TIMEOUT = 1800 * SECOND
# The timeouts among which one is chosen.
_TIMEOUTS = np.array([2, 5, 10, 20, 30, 60, 120, 300, 600, 1200, 1800]) * SECOND
# A person may well pause this long between two steps.
_PAUSE = 60 * SECOND
# A client that starts anew this often in one visit is a program or a proxy.
_BUSY_RESTARTS = 20
# This share of the windows that a cut makes must follow more than a pause, and open as visits do:
# with a service that opens them, at up to so many times its usual rate.
_ALIKE, _SLACK = 0.9, 1.5

# A service rarely works longer than this on one request.
_LONGEST_ANSWER = 60 * SECOND


@dataclass(frozen=True, eq=False, repr=False)
class Windows:
    """The windows hold all calls in order, and the set of services that took part in each."""

    services: tuple[str, ...]
    # Sorted by window and time. Ties whose order is known are a nanosecond apart.
    calls: Calls
    window: Ints
    # Each window's services, callers among them.
    members: Ragged
    # For each of the members' values, when it first took part in that window.
    first: Ints
    notes: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.members)


def form_windows(log: CallLog, timeout: int | None) -> Windows:
    """Cut the calls into windows. `timeout` is in nanoseconds, and None chooses one."""
    calls, notes = log.calls, list(log.notes)
    how = "" if timeout else " (chosen from the logs; `window=` sets it)"
    # A service that calls on its own account is a case like any other.
    case = np.where(calls.case == NOBODY, -2 - calls.caller, calls.case)
    order = np.lexsort((calls.service, calls.time, case))
    timeout = timeout or _choose_timeout(*_gaps(calls, case, order))
    causes = _find_causes(calls, timeout)
    order = order[causes[order] < 0]

    own = calls.at(order)
    starts = is_run_start(case[order])
    starts[1:] |= (np.diff(own.time) > timeout) & ~own.is_traced[1:]
    place = np.arange(len(own)) - first_of_run(starts)
    # A tie is sorted by name, so a cut within it would put the same services last every time.
    place -= (
        np.arange(len(own)) - first_of_run(starts | is_run_start(own.time))
    ) % MAX_WINDOW_CALLS
    is_cut = is_run_start(place // MAX_WINDOW_CALLS) & ~starts & ~own.is_traced
    window, time = np.full(len(calls), -1), calls.time.copy()
    window[order] = np.cumsum(starts | is_cut) - 1
    if len(timed := order[own.is_timed]):
        file_order = tie_order.order_of_files(calls)
        time[timed] += tie_order.places_in_ties(
            calls.at(timed), window[timed], timed + 1, file_order
        )
    if (causes >= 0).any():
        window, time = _join_windows(window, causes), times_after_parents(time, causes)

    ending = f"one client's calls up to {format_duration(timeout)} of silence{how}"
    kinds = [
        kind
        for kind, rows in (("one trace", own.is_traced), (ending, ~own.is_traced))
        if rows.any()
    ]
    count = int(window.max()) + 1
    notes.append(f"Formed {counted(count, 'window')}, each {' or '.join(kinds or [ending])}.")
    if cuts := int(is_cut.sum()):
        notes.append(
            f"Cut {counted(cuts, 'window')} at {MAX_WINDOW_CALLS} calls with no silence. "
            "If a proxy made them, log the real client; or give a shorter `window=`."
        )
    order = np.lexsort((calls.service, time, window))
    calls, window = replace(calls, time=time).at(order), window[order]
    return Windows(log.services, calls, window, *_members(calls, window, count), tuple(notes))


def _gaps(calls: Calls, case: Ints, order: Ints) -> tuple[Ints, Ints]:
    """Give the time since the last call of the same case, or -1, and the service of each call."""
    # Services never rest, so their gaps count only if there are no clients.
    untraced = order[~calls.is_traced[order]]
    rows = clients if len(clients := untraced[case[untraced] >= 0]) else untraced
    gaps = np.diff(calls.time[rows], prepend=0)
    return np.where(is_run_start(case[rows]), -1, gaps), calls.service[rows]


def _choose_timeout(gaps: Ints, services: Ints) -> int:
    """Find the valley between the waits inside conversations and the waits between them.

    For each call, `gaps` has the time since its client's last, or -1. On a log scale they form two
    hills where clients come back, but also where quick steps and slow ones make up one visit. So a
    valley counts only if conversations start anew after it.
    """
    floor = _valley(np.sort(gaps[gaps >= 0]))
    if not floor:
        return _LONGEST_TIMEOUT
    size = int(services.max()) + 1
    opens_visit = (gaps < 0) | (gaps > _LONGEST_TIMEOUT)
    visits = tally(services[opens_visit], size)
    for timeout in floor[len(floor) // 2 :]:
        is_cut = (gaps > timeout) & ~opens_visit
        if not is_cut.any():
            return timeout
        restarts = tally(services[is_cut], size)
        is_busy = restarts.sum() >= _BUSY_RESTARTS * visits.sum()
        alike = np.minimum(restarts / restarts.sum(), _SLACK * visits / visits.sum()).sum()
        # A few long visits cannot show every opening: Good and Turing's estimate of the rest.
        alike += is_busy * (visits == 1).sum() / visits.sum()
        if alike >= _ALIKE and (is_busy or np.mean(gaps[is_cut] > _PAUSE) >= _ALIKE):
            return timeout
    return _LONGEST_TIMEOUT


def _valley(gaps: Ints) -> list[int]:
    """List the timeouts on the floor of the last clear valley in the sorted gaps, if it has one."""
    around = np.searchsorted(gaps, _TIMEOUTS * 2, "right") - np.searchsorted(gaps, _TIMEOUTS // 2)
    shorter = np.searchsorted(gaps, _TIMEOUTS, "right")
    fewer = np.minimum(shorter, len(gaps) - shorter)
    # The gaps on a valley's floor are few beside those on either side.
    is_valley = (around / np.maximum(fewer, 1) <= 0.15) & (fewer >= max(0.03 * len(gaps), 1))
    if not is_valley.any():
        return []
    # Of several valleys the last counts: an earlier one parts a page's burst from the next click.
    last = first = int(np.flatnonzero(is_valley)[-1])
    while first and is_valley[first - 1]:
        first -= 1
    around = around[first : last + 1]
    return list(map(int, _TIMEOUTS[first : last + 1][around == around.min()]))


def _find_causes(calls: Calls, timeout: int) -> Ints:
    """Give each call that has a caller but no case the nearest call to that caller, or -1.

    It is the nearest and not the latest, as some servers log the start of a request and others its
    end.
    """
    causes = np.full(len(calls), -1)
    made = np.flatnonzero(calls.case == NOBODY)
    if not len(made):
        return causes
    ticks = np.unique(calls.time, return_inverse=True)[1]
    keys = pair_keys(calls.service, ticks)
    order = np.lexsort((calls.case, calls.caller, keys))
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
    turn[grouped] = np.arange(len(made)) - first_of_run(is_run_start(alike[grouped]))
    found = order[first + turn % (stop - first)]
    is_close = (distances.min(0) <= min(timeout, _LONGEST_ANSWER)) & (found != made)
    causes[made[is_close]] = found[is_close]
    return causes


def _join_windows(window: Ints, causes: Ints) -> Ints:
    """Put each caused call in the window of its first cause. A cycle of causes gets its own."""
    caused = np.flatnonzero(causes >= 0)
    component = components(len(causes), caused, causes[caused], "weak")
    shared = window.max(initial=-1) + 1 + np.arange(component.max() + 1)
    shared[component[causes < 0]] = window[causes < 0]
    return np.unique(shared[component], return_inverse=True)[1]


def _members(calls: Calls, window: Ints, count: int) -> tuple[Ragged, Ints]:
    """List each window's services, and when each first took part.

    A caller was there just before its call, though that is no call to it.
    """
    has_caller = calls.caller != NOBODY
    keys = np.append(
        pair_keys(window, calls.service), pair_keys(window[has_caller], calls.caller[has_caller])
    )
    times = np.append(calls.time, calls.time[has_caller] - 1)
    order = np.argsort(keys, kind="stable")
    starts = np.flatnonzero(is_run_start(keys[order]))
    members, first = keys[order[starts]], np.minimum.reduceat(times[order], starts)
    # The calls are in order of time, so each member's earliest row is the first call to it.
    rows = order[starts]
    called = np.flatnonzero(rows < len(calls))
    called = called[has_caller[rows[called]]]
    callers = np.searchsorted(members, pair_keys(window[rows[called]], calls.caller[rows[called]]))
    bounds = np.searchsorted(members, np.arange(count + 1, dtype=np.int64) << 32)
    return Ragged(bounds, members.astype(np.int32)), _callers_first(first, callers, called)


def _callers_first(first: Ints, callers: Ints, called: Ints) -> Ints:
    """Move each caller before the service that it called.

    Whole seconds, or lines written when a call ends, may hide that it came first.
    """
    if (first[callers] < first[called]).all():
        return first
    cycle = components(len(first), callers, called, "strong")
    # Among services that call each other, only the times can tell.
    is_apart = cycle[callers] != cycle[called]
    caller_of = np.full(len(first), -1)
    caller_of[called[is_apart]] = callers[is_apart]
    moved = called[is_apart]
    while len(moved := moved[(caller_of[moved] >= 0) & (first[caller_of[moved]] >= first[moved])]):
        np.minimum.at(first, caller_of[moved], first[moved] - 1)
        moved = np.unique(caller_of[moved])
    return first
