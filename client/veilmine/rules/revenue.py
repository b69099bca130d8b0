"""The money behind an itemset: what its items took, in the baskets that hold them all."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from veilmine.io.column import looked_up
from veilmine.rules.subsets import by_length
from veilmine_common.machine import usable_cores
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

    def behind(self, members: Ragged, itemsets: Ints) -> Floats:
        """For these rows of `members`. Only the baskets of each one's rarest item are searched."""
        distinct, places = np.unique(itemsets, return_inverse=True)
        return self._of_only(members.reordered(distinct).values)._behind(members, distinct)[places]

    def _of_only(self, items: Ints) -> "Takings":
        """Without the other items, and the baskets that then hold none."""
        is_wanted = np.zeros(self.item_count, dtype=np.bool_)
        is_wanted[items] = True
        is_kept = looked_up(is_wanted, self.contents.values)
        return Takings(self.contents.keeping(is_kept), self.amounts[is_kept], self.item_count)

    def _behind(self, members: Ragged, distinct: Ints) -> Floats:
        baskets_of_item = self.contents.transposed(self.item_count)
        totals, item_counts = np.zeros(len(distinct)), baskets_of_item.lengths()

        def add_up(rows: Ints, items: Ints, rarest: int) -> None:
            holders = baskets_of_item[rarest]
            for start in range(0, len(holders), _BASKETS_AT_ONCE):
                totals[rows] += self._within(holders[start : start + _BASKETS_AT_ONCE], items)

        with ThreadPoolExecutor(usable_cores()) as threads:
            for rows, items in by_length(members, distinct):
                rarest = items[np.arange(len(items)), item_counts[items].argmin(axis=1)]
                order = np.argsort(rarest, kind="stable")
                groups = np.split(order, np.flatnonzero(np.diff(rarest[order])) + 1)
                tasks = [threads.submit(add_up, rows[g], items[g], rarest[g[0]]) for g in groups]
                for task in tasks:
                    task.result()
        return totals / _PARTS_OF_A_UNIT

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
        row_of_item = np.full(self.item_count, -1, dtype=np.int32)
        row_of_item[items] = np.arange(len(items))
        rows = row_of_item.take(self.contents.values.take(purchases))
        wanted = np.flatnonzero(rows >= 0)
        amounts = np.nan_to_num(self.amounts[purchases[wanted]])
        paid = np.full((len(items), len(baskets)), np.nan)
        paid[rows[wanted], columns[wanted]] = np.rint(amounts * _PARTS_OF_A_UNIT)
        return paid
