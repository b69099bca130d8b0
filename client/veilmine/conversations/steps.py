"""Directions: in how many windows each service goes straight on to each other one."""

from dataclasses import dataclass

import numpy as np

from veilmine.conversations.logs.calls import NOBODY
from veilmine.conversations.noise import LEAST_EVIDENCE, Traffic, beyond_chance
from veilmine.conversations.runs import Counts, pair_keys, starts_run
from veilmine.conversations.sequences import Links, Sequences
from veilmine.conversations.windows import Windows
from veilmine_common.ragged import Mask, tally

# Two calls that are near each other are a step in at least this share of cases if one causes the
# other. If both have one cause, either comes first as often.
_STEADY = 0.6
_OPENING_SHARE = 1 / 6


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
    traced, loose = (
        Sequences(window[rows], calls.service[rows], calls.time[rows])
        for rows in (calls.is_timed & calls.is_traced, calls.is_timed & ~calls.is_traced)
    )
    found = [
        (window[named], pair_keys(calls.caller[named], calls.service[named])),
        traced.places(traced.successions()),
    ]
    stated = Counts.of(np.concatenate([keys for _, keys in found]))

    links = loose.successions()
    seen = sound = loose.count(links)
    if not keep_noise and seen.counts.sum() >= LEAST_EVIDENCE:
        sound = _sound(loose, links, seen, _traffic(windows))
    if len(sound.keys) < len(seen.keys):
        links = loose.steps_along(sound)
    found.append(loose.places(links))
    counts = Counts.once_in_each(*map(np.concatenate, zip(*found, strict=True)))
    return Steps(counts, stated[counts.keys] > 0, len(seen.keys) - len(sound.keys))


def _sound(calls: Sequences, links: Links, seen: Counts, traffic: Traffic) -> Counts:
    """A succession is no evidence for its pair if a busier edge accounts for the later call."""
    likely = beyond_chance(seen, traffic)
    needed = calls.count(
        links[:, calls.busiest_lead(likely)[links[1]] <= likely[calls.keys(links)]]
    )
    needed = beyond_chance(needed, traffic)
    is_steady = seen.counts >= _STEADY * calls.count_near(likely)[seen.keys]
    return seen.where((needed[seen.keys] > 0) | ((likely[seen.keys] > 0) & is_steady))


def _traffic(windows: Windows) -> Traffic:
    size = len(windows.services)
    sizes = tally(windows.members.values, size)
    opened = tally(windows.calls.service[starts_run(windows.window)], size)
    lengths = tally(windows.window, len(windows))[windows.window]
    return Traffic(sizes, opened > _OPENING_SHARE * sizes, float(np.median(lengths)))
