"""The money behind an itemset: what its items took, in the baskets that hold them all."""

from collections.abc import Callable, Iterator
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
            known[new] = _revenue(self._baskets, members.reordered(new))[:, 0]
        return known[itemsets]

    def by_item(self, itemsets: Ragged) -> Floats:
        """What each item took in the baskets that hold its itemset, in the order of the values."""
        table = _revenue(self._baskets, itemsets, by_item=True)
        return table[np.arange(table.shape[1]) < itemsets.lengths()[:, None]]


def revenue_by_slice(baskets: Baskets, itemsets: Ragged, slice_of_basket: Ints) -> Floats:
    """Each itemset's revenue, with a column for each slice."""
    return _revenue(baskets, itemsets, slice_of_basket) if len(itemsets) else np.empty((0, 0))


def _revenue(
    baskets: Baskets, itemsets: Ragged, slices: Ints | None = None, by_item: bool = False
) -> Floats:
    """Each itemset's revenue: in one column, or in one for each slice or for each of its items.

    Only the baskets of its rarest item are searched.
    """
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

    width = rows.shape[1] if by_item else 1 if slices is None else int(slices.max()) + 1

    def add_up(group: Ints) -> Floats:
        searched, some = holders[rarest[group[0]]], rows[group, : lengths[group].max()]
        totals = np.zeros((len(group), width))
        for start in range(0, len(searched), _BASKETS_AT_ONCE):
            among = searched[start : start + _BASKETS_AT_ONCE]
            for part, itemset, basket, spent in _purchases(among, some, paid):
                sums = totals[part]
                if by_item:
                    for column, each in enumerate(spent):
                        sums[:, column] += np.bincount(itemset, each, len(sums))
                else:
                    cells = itemset if slices is None else itemset * width + slices[among[basket]]
                    sums += np.bincount(cells, sum(spent), sums.size).reshape(sums.shape)
        return totals

    order, revenue = np.argsort(rarest, kind="stable"), np.empty((len(itemsets), width))
    groups = np.split(order, np.flatnonzero(np.diff(rarest[order])) + 1)
    revenue[order] = np.concatenate(list(in_threads(add_up, groups)))
    return revenue / PARTS_OF_A_UNIT


def _purchases(
    baskets: Ints, itemsets: Ints, paid: Callable[[int, Ints], Floats | float]
) -> Iterator[tuple[slice, Ints, Ints, list[Floats]]]:
    """For some itemsets at a time: each with a basket that holds it, and what its items took."""
    involved, members = np.unique(itemsets, return_inverse=True)
    table = np.empty((len(involved), len(baskets)))
    for place, row in enumerate(involved.tolist()):
        table[place] = paid(row, baskets)
    holds, step = ~np.isnan(table), _CELLS_AT_ONCE // len(baskets)
    for start in range(0, len(itemsets), step):
        some = members[start : start + step]
        itemset, basket = np.divmod(np.flatnonzero(holds[some].all(axis=1)), len(baskets))
        spent = [table[column[itemset], basket] for column in some.T]
        yield slice(start, start + step), itemset, basket, spent
