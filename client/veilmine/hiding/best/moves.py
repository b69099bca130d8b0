"""Changing what the baskets lose: by the best local move, or greedily until nothing is exposed."""

import heapq
from typing import NamedTuple

import numpy as np

from veilmine.hiding.best.batches import ENTRIES_PER_BASKET, Batch, Positions
from veilmine.hiding.best.prices import HELP, NEXT, Market, Terms, recount
from veilmine.hiding.best.problem import Problem
from veilmine_common.miners.kernel import inner_kernel, kernel
from veilmine_common.ragged import Floats, Ints

# A removal that harms no pattern still costs this, so that none is made for nothing.
_FEE = 0.0005
# A visit weighs putting back this many of a basket's removed victims. Later visits take others.
_RESTORABLE = 16
_CHOICES_PER_MOVE = 16
_NONE = -1


class Scales(NamedTuple):
    """Scratch space for weighing one basket."""

    # Row 0: what removing each victim costs. Row r: the same for the itemsets that only one
    # removed victim breaks, the one whose row that is. The last row takes what is not weighed.
    sums: Floats
    row_of_victim: Positions
    choice_of_row: Ints
    priced: Positions
    # For taking a basket's last item.
    emptying_cost: float

    @classmethod
    def for_problem(cls, problem: Problem, emptying_cost: float) -> "Scales":
        rows, victims = _RESTORABLE + 2, len(problem.item_of_victim)
        return cls(
            np.zeros((rows, victims)),
            np.zeros(victims, dtype=np.uint32),
            np.zeros(rows, dtype=np.int64),
            np.zeros(len(problem.counts) + 1, dtype=np.uint32),
            emptying_cost,
        )


@inner_kernel
def sweep(batch: Batch, market: Market, terms: Terms, scales: Scales, order: Ints) -> None:
    """Make the best move in each basket, or a few in a long one."""
    for turn in range(len(order)):
        basket = order[turn]
        choices = batch.choice_starts[basket + 1] - batch.choice_starts[basket]
        for _ in range(1 + choices // _CHOICES_PER_MOVE):
            rows = _weigh(batch, market, scales, basket, market.work[0])
            restored, removed = _best_move(batch, scales, basket, rows)
            if restored == removed:
                break
            _move(batch, market, terms, basket, restored, removed)


@kernel
def repair(batch: Batch, market: Market, terms: Terms, scales: Scales) -> int:
    """Remove whatever costs least per exposed secret that it helps. Returns the removals."""
    queue = [(0.0, basket) for basket in range(len(batch.lengths))]
    removals = 0
    while queue:
        _, basket = heapq.heappop(queue)
        cost, choice = _cheapest_help(batch, market, scales, basket)
        if choice == _NONE:
            continue
        # Costs mostly rise, so one that is nearly as low as the next in line is good enough.
        if not queue or cost <= 1.05 * queue[0][0]:
            _move(batch, market, terms, basket, _NONE, choice)
            removals += 1
        heapq.heappush(queue, (cost, basket))
    return removals


@inner_kernel
def _weigh(batch: Batch, market: Market, scales: Scales, basket: int, offset: int) -> int:
    """Fill the scales, and return the last row in use."""
    first, stop = batch.choice_starts[basket], batch.choice_starts[basket + 1]
    rows = 0
    offset = offset % (stop - first) if stop - first > _RESTORABLE else 0
    for turn in range(first + offset, stop + offset):
        choice = turn if turn < stop else turn - (stop - first)
        if batch.is_removed[choice]:
            row = min(rows + 1, _RESTORABLE + 1)
            scales.row_of_victim[batch.choices[choice]], scales.choice_of_row[row] = row, choice
            rows = min(row, _RESTORABLE)
    for row in range(rows + 1):
        for choice in range(first, stop):
            scales.sums[row, batch.choices[choice]] = 0

    # Most entries cost nothing, and listing the others without a branch is much the faster.
    priced = np.uint64(0)
    for entry in range(batch.entry_starts[basket], batch.entry_starts[basket + 1]):
        breaks = batch.breaks[entry]
        scales.priced[priced] = entry
        priced += np.uint64((breaks < 2) & (market.prices[batch.entries[entry], breaks & 1] != 0))
    for position in range(priced):
        entry = scales.priced[position]
        itemset, breaks = batch.entries[entry], batch.breaks[entry]
        price = market.prices[itemset, breaks]
        home = np.uint64(0)
        if breaks:
            for member in range(batch.victim_starts[itemset], batch.victim_starts[itemset + 1]):
                home += scales.row_of_victim[batch.victims[member]]
        for member in range(batch.victim_starts[itemset], batch.victim_starts[itemset + 1]):
            scales.sums[home, batch.victims[member]] += price

    for choice in range(first, stop):
        scales.row_of_victim[batch.choices[choice]] = 0
    entries = batch.entry_starts[basket + 1] - batch.entry_starts[basket]
    market.work[0] += np.int64(entries) + ENTRIES_PER_BASKET
    return rows


@inner_kernel
def _best_move(batch: Batch, scales: Scales, basket: int, rows: int) -> tuple[int, int]:
    """The choice to put back and the choice to remove. Either or both may be none."""
    # Moves that change nothing are taken too: they let the search drift across a plateau.
    lowest, best = 1e-12, (_NONE, _NONE)
    length = batch.lengths[basket]
    for row in range(rows + 1):
        restored, fee = _NONE, _FEE + scales.emptying_cost * (length == 1)
        if row:
            restored = scales.choice_of_row[row]
            fee = -scales.sums[row, batch.choices[restored]]
            change = fee - _FEE - scales.emptying_cost * (length == 0)
            if change < lowest:
                lowest, best = change, (restored, _NONE)
        for choice in range(batch.choice_starts[basket], batch.choice_starts[basket + 1]):
            victim = batch.choices[choice]
            change = fee + (scales.sums[row, victim] if row else 0.0) + scales.sums[0, victim]
            if change < lowest and not batch.is_removed[choice]:
                lowest, best = change, (restored, choice)
    return best


@inner_kernel
def _cheapest_help(batch: Batch, market: Market, scales: Scales, basket: int) -> tuple[float, int]:
    first, stop = batch.choice_starts[basket], batch.choice_starts[basket + 1]
    first_entry, stop_entry = batch.entry_starts[basket], batch.entry_starts[basket + 1]
    market.work[0] += stop_entry - first_entry + ENTRIES_PER_BASKET
    lowest, best = np.inf, _NONE
    for column in (HELP, NEXT):
        for choice in range(first, stop):
            scales.sums[column, batch.choices[choice]] = 0
        is_priced = False
        for entry in range(first_entry, stop_entry):
            itemset = batch.entries[entry]
            price = market.prices[itemset, column]
            if price != 0 and not batch.breaks[entry]:
                is_priced = True
                for member in range(batch.victim_starts[itemset], batch.victim_starts[itemset + 1]):
                    scales.sums[column, batch.victims[member]] += price
        if column == HELP and not is_priced:
            return lowest, best
    fee = 2 * _FEE + scales.emptying_cost * (batch.lengths[basket] == 1)
    for choice in range(first, stop):
        cost, helps = (
            scales.sums[NEXT, batch.choices[choice]],
            scales.sums[HELP, batch.choices[choice]],
        )
        if helps > 0 and fee + cost < lowest * helps:
            lowest, best = (fee + cost) / helps, choice
    return lowest, best


@inner_kernel
def _move(
    batch: Batch, market: Market, terms: Terms, basket: int, restored: int, removed: int
) -> None:
    comes = goes = _NONE
    if restored != _NONE:
        comes, batch.is_removed[restored] = batch.choices[restored], False
        batch.lengths[basket] += 1
    if removed != _NONE:
        goes, batch.is_removed[removed] = batch.choices[removed], True
        batch.lengths[basket] -= 1
    for entry in range(batch.entry_starts[basket], batch.entry_starts[basket + 1]):
        itemset = batch.entries[entry]
        before = after = int(batch.breaks[entry])
        for member in range(batch.victim_starts[itemset], batch.victim_starts[itemset + 1]):
            after += int(batch.victims[member] == goes) - int(batch.victims[member] == comes)
        batch.breaks[entry] = after
        if (before == 0) != (after == 0):
            recount(market, terms, itemset, 1 if after == 0 else -1)
    market.work[0] += 2 * (batch.entry_starts[basket + 1] - batch.entry_starts[basket])
