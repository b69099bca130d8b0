"""How long a silence ends a window, when the owner does not say."""

import numpy as np

from veilmine.conversations.logs.times import SECOND
from veilmine_common.ragged import Ints, tally

# The usual timeout of a visit to a web site.
LONGEST = 1800 * SECOND
_CHOICES = np.array([2, 5, 10, 20, 30, 60, 120, 300, 600, 1200, 1800]) * SECOND
# A person may well pause this long between two steps.
_PAUSE = 60 * SECOND
# A client that starts anew this often in one visit is a program or a proxy.
_BUSY_RESTARTS = 20
# This share of the windows that a cut makes must follow more than a pause, and open as visits do:
# with a service that opens them, at up to so many times its usual rate.
_ALIKE, _SLACK = 0.9, 1.5


def choose_silence(gaps: Ints, services: Ints) -> int:
    """The valley between the waits inside conversations and the waits between them.

    For each call, `gaps` has the time since its client's last, or -1. On a log scale they form two
    hills where clients come back, but also where quick steps and slow ones make up one visit. So a
    valley counts only if conversations start anew after it.
    """
    floor = _valley(np.sort(gaps[gaps >= 0]))
    if not floor:
        return LONGEST
    size = int(services.max()) + 1
    opens_visit = (gaps < 0) | (gaps > LONGEST)
    visits = tally(services[opens_visit], size)
    for silence in floor[len(floor) // 2 :]:
        is_cut = (gaps > silence) & ~opens_visit
        if not is_cut.any():
            return silence
        restarts = tally(services[is_cut], size)
        is_busy = restarts.sum() >= _BUSY_RESTARTS * visits.sum()
        alike = np.minimum(restarts / restarts.sum(), _SLACK * visits / visits.sum()).sum()
        # A few long visits cannot show every opening: Good and Turing's estimate of the rest.
        alike += is_busy * (visits == 1).sum() / visits.sum()
        if alike >= _ALIKE and (is_busy or np.mean(gaps[is_cut] > _PAUSE) >= _ALIKE):
            return silence
    return LONGEST


def _valley(gaps: Ints) -> list[int]:
    """The choices on the floor of the last clear valley, if there is one. The gaps are sorted."""
    around = np.searchsorted(gaps, _CHOICES * 2, "right") - np.searchsorted(gaps, _CHOICES // 2)
    shorter = np.searchsorted(gaps, _CHOICES, "right")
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
    return list(map(int, _CHOICES[first : last + 1][around == around.min()]))
