"""Directions: in how many windows each service goes straight on to each other one."""

from dataclasses import dataclass

import numpy as np

from veilmine.conversations.limits import LOOK_BACK
from veilmine.conversations.logs.calls import NOBODY, Calls
from veilmine.conversations.noise import beyond_chance
from veilmine.conversations.runs import (
    NO_ROWS,
    Counts,
    looking_back,
    pair_keys,
    run_start,
    starts_run,
)
from veilmine.conversations.windows import Windows
from veilmine_common.ragged import Ints, Mask, tally


@dataclass(frozen=True, eq=False)
class Steps:
    # By the key of a source and a destination.
    windows: Counts
    # Whether a trace or a named caller shows it, so that chance cannot have made it.
    is_stated: Mask
    # Pairs that followed one another only as often as noise would make them.
    noise: int


def find_steps(windows: Windows, keep_noise: bool) -> Steps:
    calls, window = windows.calls, windows.window
    named = (calls.caller != NOBODY) & (calls.caller != calls.service)
    traced, loose = calls.is_timed & calls.is_traced, calls.is_timed & ~calls.is_traced
    found = [
        (window[named], pair_keys(calls.caller[named], calls.service[named])),
        _successions(calls.at(traced), window[traced]),
    ]
    stated = Counts.of(np.concatenate([keys for _, keys in found]))

    calls, window = calls.at(loose), window[loose]
    places, keys = _successions(calls, window)
    seen = Counts.once_in_each(places, keys)
    sound = seen
    if not keep_noise:
        sizes = tally(windows.members.values, len(windows.services))
        sound = seen.where(beyond_chance(seen, sizes))
    if len(sound.keys) < len(seen.keys):
        places, keys = _past_noise(calls, window, sound)
    counts = Counts.once_in_each(*map(np.concatenate, zip(*found, (places, keys), strict=True)))
    return Steps(counts, stated[counts.keys] > 0, len(seen.keys) - len(sound.keys))


def _successions(calls: Calls, window: Ints) -> tuple[Ints, Ints]:
    """The window and the key of every call and each one at the time just before it."""
    moment = run_start(starts_run(window, calls.time))
    earliest = np.maximum(moment[(moment - 1).clip(min=0)], run_start(starts_run(window)))
    places, keys = [NO_ROWS], [NO_ROWS]
    for earlier, later in looking_back(earliest, LOOK_BACK):
        is_step = (earlier < moment[later]) & (calls.service[earlier] != calls.service[later])
        places.append(window[later[is_step]])
        keys.append(pair_keys(calls.service[earlier[is_step]], calls.service[later[is_step]]))
    return np.concatenate(places), np.concatenate(keys)


def _past_noise(calls: Calls, window: Ints, sound: Counts) -> tuple[Ints, Ints]:
    """Each call follows the latest call that is known to lead to it, whatever came between."""
    moment = run_start(starts_run(window, calls.time))
    earliest = run_start(starts_run(window))
    places, keys = [NO_ROWS], [NO_ROWS]
    for earlier, later in looking_back(earliest, LOOK_BACK):
        pairs = pair_keys(calls.service[earlier], calls.service[later])
        is_before = earlier < moment[later]
        is_step = is_before & (sound[pairs] > 0)
        places.append(window[later[is_step]])
        keys.append(pairs[is_step])
        # The search ends with that moment, or at a repeat of the same service.
        ends = is_step | (is_before & (calls.service[earlier] == calls.service[later]))
        earliest[later[ends]] = moment[earlier[ends]]
    return np.concatenate(places), np.concatenate(keys)
