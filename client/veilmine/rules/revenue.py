"""The money behind an itemset: what its items took, in the baskets that hold them all."""

from collections.abc import Callable
from weakref import WeakKeyDictionary

import numpy as np

from veilmine.io.blocks import in_threads
from veilmine.sales.baskets import Baskets, baskets_of_items
from veilmine.sales.money import PARTS_OF_A_UNIT
from veilmine_common.ragged import Floats, Ints, Ragged

_BASKETS_AT_ONCE = 2**13
_CELLS_AT_ONCE = 2**20


class ItemsetRevenue:
    """The revenue of itemsets in some baskets with prices. Each is added up only once."""

    def __init__(self, baskets: Baskets) -> None:
        self._baskets = baskets
        self._known: WeakKeyDictionary[Ragged, Floats] = WeakKeyDictionary()

    def __reduce__(self) -> tuple[type["ItemsetRevenue"], tuple[Baskets]]:
        return ItemsetRevenue, (self._baskets,)

    def behind(self, members: Ragged, itemsets: Ints) -> Floats:
        """The revenue of the itemsets in these rows of `members`."""
        if (known := self._known.get(members)) is None:
            known = self._known[members] = np.full(len(members), np.nan)
        if len(new := np.unique(itemsets[np.isnan(known[itemsets])])):
            known[new] = _revenue(self._baskets, members.reordered(new)) / PARTS_OF_A_UNIT
        return known[itemsets]


def _revenue(baskets: Baskets, itemsets: Ragged) -> Floats:
    """Each itemset's revenue. Only the baskets of its rarest item are searched."""
    counts, items = baskets.item_counts(), np.unique(itemsets.values)
    items = items[np.argsort(counts[items], kind="stable")]
    holders, amounts = baskets_of_items(
        baskets.contents, items, counts, np.arange(len(baskets)), baskets.money
    )
    assert amounts is not None
    # From the rarest up. A short itemset is filled up with a row that every basket holds for free.
    free = len(items)
    row_of_item = np.zeros(len(counts), dtype=np.int32)
    row_of_item[items] = np.arange(free)
    lengths = itemsets.lengths()
    rows = np.full((len(itemsets), lengths.max()), free, dtype=np.int32)
    rows[np.arange(rows.shape[1]) < lengths[:, None]] = row_of_item[itemsets.values]
    rarest = rows.min(axis=1)

    def paid(row: int, among: Ints) -> Floats | float:
        """What each of these baskets paid for an item, or NaN if it does not hold it."""
        if row == free:
            return 0
        places = holders[row].searchsorted(among)
        is_held = holders[row].take(places, mode="clip") == among
        return np.where(is_held, amounts.take(places + holders.starts[row], mode="clip"), np.nan)

    def add_up(group: Ints) -> Floats:
        searched, some = holders[rarest[group[0]]], rows[group, : lengths[group].max()]
        starts = range(0, len(searched), _BASKETS_AT_ONCE)
        totals = (_within(searched[at : at + _BASKETS_AT_ONCE], some, paid) for at in starts)
        return sum(totals, np.zeros(len(group)))

    order, revenue = np.argsort(rarest, kind="stable"), np.empty(len(itemsets))
    groups = np.split(order, np.flatnonzero(np.diff(rarest[order])) + 1)
    revenue[order] = np.concatenate(list(in_threads(add_up, groups)))
    return revenue


def _within(baskets: Ints, itemsets: Ints, paid: Callable[[int, Ints], Floats | float]) -> Floats:
    """Each itemset's revenue in these baskets alone."""
    involved, members = np.unique(itemsets, return_inverse=True)
    table = np.empty((len(involved), len(baskets)))
    for place, row in enumerate(involved.tolist()):
        table[place] = paid(row, baskets)
    holds, totals = ~np.isnan(table), np.zeros(len(itemsets))
    step = _CELLS_AT_ONCE // len(baskets)
    for start in range(0, len(itemsets), step):
        some = members[start : start + step]
        itemset, basket = np.divmod(np.flatnonzero(holds[some].all(axis=1)), len(baskets))
        spent = sum(table[column[itemset], basket] for column in some.T)
        totals[start : start + step] = np.bincount(itemset, spent, len(some))
    return totals
