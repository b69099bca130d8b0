"""The order of calls that bear the same time, as many do where a log has only whole seconds."""

import numpy as np

from veilmine.conversations.limits import LOOK_BACK
from veilmine.conversations.lineage import depths_in_ties
from veilmine.conversations.logs.calls import Calls
from veilmine.conversations.logs.times import SECOND
from veilmine.conversations.runs import (
    NO_COUNTS,
    Counts,
    looking_back,
    pair_keys,
    run_start,
    starts_run,
)
from veilmine_common.ragged import Ints, Mask, tally

# Calls this close show the order that tied calls of the same two services probably had.
_NEAR = 2 * SECOND
# Odds from which the other windows outvote the order of a file's lines.
_LOPSIDED = 4


def places_in_ties(calls: Calls, window: Ints, line: Ints, file_order: Ints) -> Ints:
    """A number from 0 for each call, rising within its tie. Equal numbers mean no known order.

    The calls are sorted by window and time, and `line` is where each stood in the logs.
    """
    starts = starts_run(window, calls.time)
    if starts.all():
        return np.zeros(len(calls), np.int64)
    first, tie = run_start(starts), np.cumsum(starts) - 1
    line = line * _trust_in_lines(calls, window, line, file_order)[calls.file]
    has_lines = tally(tie[(line == 0) | (calls.file != calls.file[first])], tie[-1] + 1)[tie] == 0
    is_written = has_lines & ~_outvoted(calls, window, line, tie, has_lines)
    order = np.lexsort((line * is_written, tie))
    places = (np.arange(len(calls)) - first) * is_written
    if not is_written.all():
        # In half steps, so that calls of much the same depth stay in no order.
        depths = depths_in_ties(calls.service[order], window, first + places)
        places += np.rint(2 * depths).astype(np.int64)
    return np.asarray(places[np.argsort(order)])


def _outvoted(calls: Calls, window: Ints, line: Ints, tie: Ints, has_lines: Mask) -> Mask:
    """The ties whose lines go against the order that their services nearly always have."""
    votes = NO_COUNTS
    for earlier, later in looking_back(run_start(starts_run(window)), LOOK_BACK):
        is_tied = tie[earlier] == tie[later]
        is_near = calls.time[later] - calls.time[earlier] <= _NEAR
        counted = np.where(is_tied, has_lines[later], is_near)
        a, b = calls.service[earlier[counted]], calls.service[later[counted]]
        swapped = (is_tied & (line[earlier] > line[later]))[counted]
        votes += Counts.of(np.where(swapped, pair_keys(b, a), pair_keys(a, b)))

    is_outvoted = np.zeros(tie[-1] + 1, np.bool_)
    for one, other in looking_back(run_start(starts_run(tie)), LOOK_BACK):
        a, b = calls.service[one], calls.service[other]
        forward, backward = votes[pair_keys(a, b)], votes[pair_keys(b, a)]
        as_written = line[one] < line[other]
        written, against = (
            np.where(as_written, *v) for v in ((forward, backward), (backward, forward))
        )
        is_outvoted[tie[one[against >= _LOPSIDED * written]]] = True
    return is_outvoted[tie]


def order_of_files(calls: Calls) -> Ints:
    """For each file, how many of its successive lines go forward in time, and how many back."""
    return _directions(calls.file, calls.file[1:] == calls.file[:-1], np.diff(calls.time))


def _trust_in_lines(calls: Calls, window: Ints, line: Ints, file_order: Ints) -> Ints:
    """For each file, 1 if it runs oldest first, -1 if newest first, and 0 if neither.

    Logs that were joined one after another run forward too, so its windows must agree.
    """
    comparable = ~starts_run(window, calls.file)[1:] & (np.diff(calls.time) > 0)
    in_windows = _directions(calls.file, comparable, np.diff(line), file_order.shape[1])
    forward, backward = np.stack((file_order, in_windows), axis=1)
    return np.select([(forward >= 3 * backward).all(0), (backward >= 3 * forward).all(0)], [1, -1])


def _directions(file: Ints, counted: Mask, moves: Ints, files: int = 0) -> Ints:
    files = files or int(file.max()) + 1
    return np.stack([tally(file[1:][counted & way], files) for way in (moves > 0, moves < 0)])
