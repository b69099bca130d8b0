"""How long a silence ends a window, when the owner does not say."""

import numpy as np

from veilmine.conversations.logs.times import SECOND
from veilmine_common.ragged import Ints

# The usual timeout of a visit to a web site.
LONGEST = 1800 * SECOND
_CHOICES = np.array([2, 5, 10, 20, 30, 60, 120, 300, 600, 1200, 1800]) * SECOND


def choose_silence(gaps: Ints) -> int:
    """The valley between the waits inside conversations and the waits between them.

    `gaps` are the times between each client's successive calls. On a log scale they form two
    hills where clients come back. Without a clear valley, nothing says to cut earlier.
    """
    gaps = np.sort(gaps)
    if not len(gaps):
        return LONGEST

    def near(middles: Ints) -> Ints:
        return np.searchsorted(gaps, middles * 2, "right") - np.searchsorted(gaps, middles // 2)

    around, shorter = near(_CHOICES), np.searchsorted(gaps, _CHOICES, "right")
    longer = len(gaps) - shorter
    # The gaps on a valley's floor are few beside those on either side.
    depth = around / np.maximum(np.minimum(shorter, longer), 1)
    is_valley = (depth <= 0.15) & (np.minimum(shorter, longer) >= 0.03 * len(gaps))
    if not is_valley.any():
        return LONGEST
    # Of several valleys the last counts: an earlier one parts a page's burst from the next click.
    last = first = int(np.flatnonzero(is_valley)[-1])
    while first and is_valley[first - 1]:
        first -= 1
    floor = first + np.flatnonzero(around[first : last + 1] == around[first : last + 1].min())
    return int(_CHOICES[floor[len(floor) // 2]])
