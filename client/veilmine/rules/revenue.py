"""The money behind an itemset: what its items took, in the baskets that hold them all."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from veilmine.rules.subsets import by_length
from veilmine_common.ragged import Floats, Ints, Ragged

# Whole ten-thousandths add up exactly, so the order of the baskets changes no digit.
_PARTS_OF_A_UNIT = 10_000
_BASKETS_AT_ONCE = 2**12
_CELLS_AT_ONCE = 2**20


@dataclass(frozen=True, eq=False)
class Takings:
    contents: Ragged
    # For each of `contents.values`.
    amounts: Floats
    item_count: int

    @cached_property
    def _holders(self) -> Ragged:
        return self.contents.transposed(self.item_count)

    def behind(self, members: Ragged, itemsets: Ints) -> Floats:
        """For these rows of `members`. Only the baskets of each one's rarest item are searched."""
        distinct, places = np.unique(itemsets, return_inverse=True)
        totals, item_counts = np.zeros(len(distinct)), self._holders.lengths()
        for rows, items in by_length(members, distinct):
            rarest = items[np.arange(len(items)), item_counts[items].argmin(axis=1)]
            order = np.argsort(rarest, kind="stable")
            for group in np.split(order, np.flatnonzero(np.diff(rarest[order])) + 1):
                holders = self._holders[rarest[group[0]]]
                for start in range(0, len(holders), _BASKETS_AT_ONCE):
                    baskets = holders[start : start + _BASKETS_AT_ONCE]
                    totals[rows[group]] += self._within(baskets, items[group])
        return totals[places] / _PARTS_OF_A_UNIT

    def _within(self, baskets: Ints, items: Ints) -> Floats:
        involved, rows_of_items = np.unique(items, return_inverse=True)
        paid = self._paid(baskets, involved)
        holds, totals = ~np.isnan(paid), np.zeros(len(items))
        step = _CELLS_AT_ONCE // len(baskets)
        for start in range(0, len(items), step):
            some = rows_of_items[start : start + step]
            itemset, basket = np.divmod(np.flatnonzero(holds[some].all(axis=1)), len(baskets))
            spent = sum(paid[column[itemset], basket] for column in some.T)
            totals[start : start + step] = np.bincount(itemset, spent, len(some))
        return totals

    def _paid(self, baskets: Ints, items: Ints) -> Floats:
        """A row for each of these ascending items, and a column for each basket; NaN if absent."""
        starts = self.contents.starts[baskets]
        lengths = self.contents.starts[baskets + 1] - starts
        columns = np.repeat(np.arange(len(baskets)), lengths)
        purchases = np.arange(len(columns)) + (starts - lengths.cumsum() + lengths)[columns]
        bought = self.contents.values[purchases]
        wanted = np.isin(bought, items, kind="table")
        amounts = np.nan_to_num(self.amounts[purchases[wanted]])
        paid = np.full((len(items), len(baskets)), np.nan)
        paid[items.searchsorted(bought[wanted]), columns[wanted]] = np.rint(
            amounts * _PARTS_OF_A_UNIT
        )
        return paid
