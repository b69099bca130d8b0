"""Interaction windows: one trace, or one client's calls up to a silence."""

from dataclasses import dataclass, replace

import numpy as np

from veilmine.conversations import callers, ties
from veilmine.conversations.limits import MAX_WINDOW_CALLS
from veilmine.conversations.logs.calls import NOBODY, CallLog, Calls
from veilmine.conversations.logs.parents import after_parents
from veilmine.conversations.logs.times import spoken_duration
from veilmine.conversations.runs import pair_keys, run_start, starts_run
from veilmine.conversations.silence import choose_silence
from veilmine.phrasing import counted
from veilmine_common.ragged import Ints, Ragged


@dataclass(frozen=True, eq=False, repr=False)
class Windows:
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


def form_windows(log: CallLog, silence: int | None) -> Windows:
    calls, notes = log.calls, list(log.notes)
    how = "" if silence else " (chosen from the logs; --window sets it)"
    # A service that calls on its own account is a party like any other.
    party = np.where(calls.party == NOBODY, -2 - calls.caller, calls.party)
    order = np.lexsort((calls.service, calls.time, party))
    silence = silence or choose_silence(*_gaps(calls, party, order))
    causes = callers.find_causes(calls, silence)
    order = order[causes[order] < 0]

    own = calls.at(order)
    starts = starts_run(party[order])
    starts[1:] |= (np.diff(own.time) > silence) & ~own.is_traced[1:]
    place = np.arange(len(own)) - run_start(starts)
    # A tie is sorted by name, so a cut within it would put the same services last every time.
    place -= (np.arange(len(own)) - run_start(starts | starts_run(own.time))) % MAX_WINDOW_CALLS
    is_cut = starts_run(place // MAX_WINDOW_CALLS) & ~starts & ~own.is_traced
    window, time = np.full(len(calls), -1), calls.time.copy()
    window[order] = np.cumsum(starts | is_cut) - 1
    if len(timed := order[own.is_timed]):
        file_order = ties.order_of_files(calls)
        time[timed] += ties.places_in_ties(calls.at(timed), window[timed], timed + 1, file_order)
    if (causes >= 0).any():
        window, time = callers.share_windows(window, causes), after_parents(time, causes)

    ending = f"one client's calls up to {spoken_duration(silence)} of silence{how}"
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
            "If a proxy made them, log the real client; or give a shorter --window."
        )
    order = np.lexsort((calls.service, time, window))
    calls, window = replace(calls, time=time).at(order), window[order]
    return Windows(log.services, calls, window, *_members(calls, window, count), tuple(notes))


def _gaps(calls: Calls, party: Ints, order: Ints) -> tuple[Ints, Ints]:
    """The time since each call's party last called, or -1; and the call's service."""
    # Services never rest, so their gaps count only if there are no clients.
    untraced = order[~calls.is_traced[order]]
    rows = clients if len(clients := untraced[party[untraced] >= 0]) else untraced
    gaps = np.diff(calls.time[rows], prepend=0)
    return np.where(starts_run(party[rows]), -1, gaps), calls.service[rows]


def _members(calls: Calls, window: Ints, count: int) -> tuple[Ragged, Ints]:
    """A caller was there just before its call, though that is no call to it."""
    has_caller = calls.caller != NOBODY
    keys = np.append(
        pair_keys(window, calls.service), pair_keys(window[has_caller], calls.caller[has_caller])
    )
    times = np.append(calls.time, calls.time[has_caller] - 1)
    order = np.argsort(keys, kind="stable")
    starts = np.flatnonzero(starts_run(keys[order]))
    members, first = keys[order[starts]], np.minimum.reduceat(times[order], starts)
    # The calls are in order of time, so each member's earliest row is the first call to it.
    rows = order[starts]
    called = np.flatnonzero(rows < len(calls))
    called = called[has_caller[rows[called]]]
    callers = np.searchsorted(members, pair_keys(window[rows[called]], calls.caller[rows[called]]))
    bounds = np.searchsorted(members, np.arange(count + 1, dtype=np.int64) << 32)
    return Ragged(bounds, members.astype(np.int32)), _callers_first(first, callers, called)


def _callers_first(first: Ints, callers: Ints, called: Ints) -> Ints:
    """Whole seconds, or lines written when a call ends, may hide that a caller came first."""
    if (first[callers] < first[called]).all():
        return first
    from scipy.sparse import coo_array, csgraph

    links = coo_array((np.ones(len(called)), (callers, called)), (len(first),) * 2)
    ring = csgraph.connected_components(links, connection="strong")[1]
    # Among services that call each other, only the times can tell.
    is_apart = ring[callers] != ring[called]
    caller_of = np.full(len(first), -1)
    caller_of[called[is_apart]] = callers[is_apart]
    moved = called[is_apart]
    while len(moved := moved[(caller_of[moved] >= 0) & (first[caller_of[moved]] >= first[moved])]):
        np.minimum.at(first, caller_of[moved], first[moved] - 1)
        moved = np.unique(caller_of[moved])
    return first
