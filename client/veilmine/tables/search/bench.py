"""The scratch arrays of the cuts."""

from typing import NamedTuple

import numpy as np

from veilmine.tables.search.space import Numbers
from veilmine_common.ragged import Floats

# A column's values go into at most this many bins, and a cut takes a run of bins from the rest.
BINS = 64
CUTS_PER_COLUMN = 3 * BINS
# Slots for extents: the bins, what lies before each, what lies from each on, and three more.
BEFORE, FROM = BINS, 2 * BINS + 1
RUN, WHOLE, REST = 3 * BINS + 2, 3 * BINS + 3, 3 * BINS + 4
# A gain under this is the rounding of floats.
NO_GAIN = 1e-9


class Bench(NamedTuple):
    extents: Numbers
    # The rows in each bin, and the bins that have any.
    sizes: Numbers
    filled: Numbers
    # Each candidate's column, first bin and last bin.
    cuts: Numbers
    gains: Floats
    keys: Numbers
    halves: Numbers
    # A stack of the ends of the parts that are still to be cut.
    pending: Numbers


def new_bench(rows: int, columns: int) -> Bench:
    cuts = CUTS_PER_COLUMN * columns
    return Bench(
        np.zeros((REST + 1, columns, 3), np.int64),
        np.zeros(BINS, np.int64),
        np.zeros(BINS, np.int64),
        np.zeros((cuts, 3), np.int64),
        np.zeros(cuts),
        *(np.zeros(rows + 1, np.int64) for _ in range(3)),
    )
