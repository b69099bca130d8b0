"""The vertical layout of baskets: for each item, the baskets that hold it."""

import itertools

import numpy as np

from veilmine.io.blocks import BLOCK, in_threads
from veilmine.sales.money import Amounts
from veilmine_common.ragged import Ints, Ragged


def baskets_of_items(
    contents: Ragged, items: Ints, counts: Ints, order: Ints, amounts: Amounts | None = None
) -> tuple[Ragged, Amounts | None]:
    """A row for each of these items, and the amount that goes with each of its values.

    `counts` has the number of baskets of every item. A basket is known by its place in `order`,
    which must list all that hold one of the items.
    """
    row_of_item = np.full(len(counts), -1, dtype=np.int32)
    row_of_item[items] = np.arange(len(items))
    rows = Ragged.from_lengths(counts[items], np.empty(counts[items].sum(), dtype=np.int32))
    moved = None if amounts is None else np.empty(len(rows.values), dtype=amounts.dtype)
    lengths = contents.lengths()[order]

    def sorted_by_row(some: slice) -> tuple[Ints, Ints, Ints]:
        """The size of each row within these baskets, and their purchases' baskets and places."""
        sizes = lengths[some]
        places = np.repeat(contents.starts[order[some]] - sizes.cumsum() + sizes, sizes)
        places += np.arange(len(places))
        their_rows = row_of_item.take(contents.values.take(places))
        wanted = np.flatnonzero(their_rows >= 0)
        keys = their_rows.take(wanted).astype(np.int64) << 32 | wanted
        keys.sort()
        starts = keys.searchsorted(np.arange(len(items) + 1, dtype=np.int64) << 32)
        keys &= 2**32 - 1
        owners = np.repeat(np.arange(some.start, some.stop, dtype=np.int32), sizes)
        return np.diff(starts), owners.take(keys), keys if moved is None else places.take(keys)

    # A block costs a step for each row, so it is never shorter than that.
    step = max(BLOCK, len(items))
    cuts = lengths.cumsum().searchsorted(np.arange(step, len(contents.values), step)).tolist()
    ranges = list(itertools.starmap(slice, itertools.pairwise([0, *cuts, len(order)])))
    ends = rows.starts[:-1].copy()
    for sizes, baskets, places in in_threads(sorted_by_row, ranges):
        ends += sizes
        targets = np.repeat(ends - sizes.cumsum(), sizes) + np.arange(len(baskets))
        rows.values[targets] = baskets
        if amounts is not None and moved is not None:
            moved[targets] = amounts.take(places)
    return rows, moved
