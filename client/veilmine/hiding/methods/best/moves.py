"""The kernels of `best`, which price each possible removal and make the cheapest moves.

`batches` lays baskets out with what each may lose, and which itemsets that would break.
`reprice_all` and `adjust_prices` turn the goals' prices into a price for each itemset. `sweep` then
changes what each basket loses by its best local move, and `repair` removes greedily until no secret
is exposed.
"""

import heapq
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from veilmine.hiding.methods.best.problem import EPSILON, Goals, RemovalProblem
from veilmine_common.miners.kernel import inner_kernel, kernel
from veilmine_common.miners.tree import ABSENT, Children, find_child
from veilmine_common.patterns import ROOT
from veilmine_common.ragged import Floats, Ints, Mask, Ragged

# Bounds the memory and the cache misses of one search. A basket counts as several entries.
ENTRIES_PER_BATCH = 2**23
ENTRIES_PER_BASKET = 32

# Unsigned, which spares a kernel the test for a negative index.
Positions = NDArray[np.uint32]

# The modes of pricing.
# Trading: by each goal's price. Repairing: by nearness to harm. Polishing: by the true damage.
TRADING, REPAIRING, POLISHING = 0, 1, 2
# Columns of the prices: of the next basket lost, and of the last one. In a repair, the second
# says instead how much the loss helps the exposed secrets.
NEXT, LAST, HELP = 0, 1, 1
_FORBIDDEN = 1e9
# Polishing prefers a distance from the thresholds, though never at the cost of a pattern.
_TIE_BREAK = 1e-3
# An itemset is repriced for about this many of its goals per basket that it loses.
_GOALS_PER_CHANGE = 8

# A removal that harms no pattern still costs this, so that none is made for nothing.
_REMOVAL_COST = 0.0005
# A visit weighs putting back this many of a basket's removed victims. Later visits take others.
_RESTORABLE = 16
_CHOICES_PER_MOVE = 16
_NONE = -1


class BasketBatch(NamedTuple):
    """Some baskets as the search sees them: what each may lose, and what it has lost so far."""

    # A choice is a victim that a basket may lose.
    choice_starts: Ints
    choices: Positions
    # An entry is an itemset in a basket that holds one of its choices.
    entry_starts: Positions
    entries: Positions
    # Victims of each itemset.
    victim_starts: Positions
    victims: Positions
    # The state of the search: each choice, each entry's removed victims, each basket's length.
    is_removed: Mask
    breaks: NDArray[np.uint8]
    lengths: Ints

    def copy(self) -> "BasketBatch":
        return self._replace(
            is_removed=self.is_removed.copy(),
            breaks=self.breaks.copy(),
            lengths=self.lengths.copy(),
        )


class Pricing(NamedTuple):
    """How the goals are priced in one sweep."""

    mode: int
    # How fast a price rises with the excess, for secrets and for the other goals.
    secret_slope: float = 0.0
    slope: float = 0.0
    # The excess past which a goal is more and more given up.
    excess_cutoff: float = 1.0
    # How much it counts in a repair that a rarer antecedent makes a secret more confident.
    antecedent_weight: float = 0.0


class Multipliers(NamedTuple):
    """The Lagrange multipliers: each goal's price, and the itemsets' prices that follow."""

    goals: Goals
    # The goals that each itemset is in.
    goal_starts: Ints
    goal_numbers: Ints
    counts: Floats
    # For each itemset, what it costs the goals to lose a basket, in the columns NEXT and LAST.
    prices: Floats
    # Changes of count until each itemset is repriced.
    reprice_countdown: Ints
    # One cell: the steps taken, which ration the search the same way on every machine.
    work: Ints

    def copy(self) -> "Multipliers":
        return self._replace(
            counts=self.counts.copy(),
            prices=self.prices.copy(),
            reprice_countdown=self.reprice_countdown.copy(),
        )


class MoveCosts(NamedTuple):
    """Scratch space for the costs of the moves in one basket."""

    # Row 0: what removing each victim costs. Row r: the same for the itemsets that only one
    # removed victim breaks, the one whose row that is. The last row takes what is not weighed.
    sums: Floats
    row_of_victim: Positions
    choice_of_row: Ints
    priced: Positions
    # For taking a basket's last item.
    emptying_cost: float

    @classmethod
    def for_problem(cls, problem: RemovalProblem, emptying_cost: float) -> "MoveCosts":
        rows, victims = _RESTORABLE + 2, len(problem.item_of_victim)
        return cls(
            np.zeros((rows, victims)),
            np.zeros(victims, dtype=np.uint32),
            np.zeros(rows, dtype=np.int64),
            np.zeros(len(problem.counts) + 1, dtype=np.uint32),
            emptying_cost,
        )


def batches(problem: RemovalProblem, baskets: Ragged) -> Iterator[BasketBatch]:
    """The baskets, whose items go by rank, in runs of bounded size."""
    victims = problem.victims_of_itemset
    start = 0
    while start < len(baskets):
        choice_starts, choices, entry_starts, entries = _fill(
            baskets.starts[start:],
            baskets.values,
            problem.paths,
            problem.itemset_of_row,
            problem.is_exposed,
            victims.starts,
            victims.values,
            np.empty(ENTRIES_PER_BATCH + len(problem.counts), dtype=np.int32),
            ENTRIES_PER_BATCH,
        )
        stop = start + len(entry_starts) - 1
        yield BasketBatch(
            choice_starts,
            choices.astype(np.uint32),
            entry_starts.astype(np.uint32),
            entries.astype(np.uint32),
            victims.starts.astype(np.uint32),
            victims.values.astype(np.uint32),
            np.zeros(len(choices), dtype=np.bool_),
            np.zeros(len(entries), dtype=np.uint8),
            np.diff(baskets.starts[start : stop + 1]),
        )
        start = stop


@inner_kernel
def reprice_all(multipliers: Multipliers, pricing: Pricing) -> None:
    """Bring every itemset's price up to date."""
    for itemset in range(len(multipliers.counts)):
        _reprice(multipliers, pricing, itemset)


@inner_kernel
def adjust_prices(multipliers: Multipliers, pricing: Pricing) -> None:
    """Raise the prices of missed goals, and lower those of goals with room to spare."""
    for number in range(len(multipliers.goals)):
        goal = multipliers.goals[number]
        excess = goal_excess(
            goal, multipliers.counts[goal["whole"]], multipliers.counts[goal["antecedent"]]
        )
        goal["price"] = _rate(goal, pricing, excess / 2, excess)


@inner_kernel
def goal_excess(goal: Any, whole: float, antecedent: float) -> float:
    """By how many baskets a goal is missed at these counts: `excesses` for one goal."""
    excess: float = goal["side"] * (
        whole - max(goal["bound"], goal["ratio"] * antecedent - EPSILON)
    )
    return excess


@inner_kernel
def sweep(
    batch: BasketBatch, multipliers: Multipliers, pricing: Pricing, costs: MoveCosts, order: Ints
) -> None:
    """Make the best move in each basket, or a few in a long one."""
    for turn in range(len(order)):
        basket = order[turn]
        choices = batch.choice_starts[basket + 1] - batch.choice_starts[basket]
        for _ in range(1 + choices // _CHOICES_PER_MOVE):
            rows = _weigh(batch, multipliers, costs, basket, multipliers.work[0])
            restored, removed = _best_move(batch, costs, basket, rows)
            if restored == removed:
                break
            _move(batch, multipliers, pricing, basket, restored, removed)


@kernel
def repair(batch: BasketBatch, multipliers: Multipliers, pricing: Pricing, costs: MoveCosts) -> int:
    """Remove whatever costs least per exposed secret that it helps. Returns the removals."""
    queue = [(0.0, basket) for basket in range(len(batch.lengths))]
    removals = 0
    while queue:
        _, basket = heapq.heappop(queue)
        cost, choice = _cheapest_help(batch, multipliers, costs, basket)
        if choice == _NONE:
            continue
        # Costs mostly rise, so one that is nearly as low as the next in line is good enough.
        if not queue or cost <= 1.05 * queue[0][0]:
            _move(batch, multipliers, pricing, basket, _NONE, choice)
            removals += 1
        heapq.heappush(queue, (cost, basket))
    return removals


@kernel
def _fill(
    starts: Ints,
    ranks: Ints,
    paths: Children,
    itemset_of_row: Ints,
    is_exposed: Mask,
    victim_starts: Ints,
    victims: Ints,
    entries: Ints,
    room: int,
) -> tuple[Ints, Ints, Ints, Ints]:
    """Lay out as many baskets as there is room for. Returns their choices and their entries."""
    choice_starts = np.zeros(len(starts), dtype=np.int64)
    entry_starts = np.zeros(len(starts), dtype=np.int64)
    choices = np.empty(starts[-1] - starts[0], dtype=np.int32)
    found = np.empty((len(paths.rows) + 1, 2), dtype=np.int64)
    # The last basket that could lose each victim.
    chosen_in = np.full(len(victims), -1, dtype=np.int64)
    basket = choice_count = entry_count = 0
    while basket < len(starts) - 1 and entry_count + ENTRIES_PER_BASKET * basket < room:
        found_count = _find_rows(paths, ranks, starts[basket], starts[basket + 1], found)
        for position in range(1, found_count):
            itemset = itemset_of_row[found[position, 0]]
            if itemset != ABSENT and is_exposed[itemset]:
                for member in range(victim_starts[itemset], victim_starts[itemset + 1]):
                    if chosen_in[victims[member]] != basket:
                        chosen_in[victims[member]] = basket
                        choices[choice_count] = victims[member]
                        choice_count += 1
        for position in range(1, found_count):
            itemset = itemset_of_row[found[position, 0]]
            if itemset != ABSENT:
                for member in range(victim_starts[itemset], victim_starts[itemset + 1]):
                    if chosen_in[victims[member]] == basket:
                        entries[entry_count] = itemset
                        entry_count += 1
                        break
        basket += 1
        choice_starts[basket], entry_starts[basket] = choice_count, entry_count
    stop = basket + 1
    return choice_starts[:stop], choices[:choice_count], entry_starts[:stop], entries[:entry_count]


@kernel
def _find_rows(paths: Children, ranks: Ints, start: int, stop: int, found: Ints) -> int:
    """Fill `found` with each row inside a basket, and the position after its last item."""
    found[0, 0], found[0, 1] = ROOT, start
    visited, size = 0, 1
    while visited < size:
        row, position = found[visited, 0], found[visited, 1]
        visited += 1
        child, last_child = paths.starts[row], paths.starts[row + 1]
        is_bushy = last_child - child > 8 * (stop - position)
        while position < stop and child < last_child:
            match = ABSENT
            if is_bushy:
                match = find_child(paths, row, ranks[position])
            elif paths.items[child] < ranks[position]:
                child += 1
                continue
            elif paths.items[child] == ranks[position]:
                match = paths.rows[child]
            position += 1
            if match != ABSENT:
                found[size, 0], found[size, 1] = match, position
                size += 1
    return size


@inner_kernel
def _recount(multipliers: Multipliers, pricing: Pricing, itemset: int, change: int) -> None:
    """Change an itemset's count, and reprice it if that is due."""
    multipliers.counts[itemset] += change
    multipliers.reprice_countdown[itemset] -= 1
    if multipliers.reprice_countdown[itemset] > 0:
        return
    _reprice(multipliers, pricing, itemset)
    if pricing.mode == TRADING:
        return
    # A repair or a polish must never act on an outdated view of a secret.
    for position in range(multipliers.goal_starts[itemset], multipliers.goal_starts[itemset + 1]):
        goal = multipliers.goals[multipliers.goal_numbers[position]]
        if goal["is_secret"] and goal["ratio"] > 0:
            excess = goal_excess(
                goal, multipliers.counts[goal["whole"]], multipliers.counts[goal["antecedent"]]
            )
            if abs(excess) <= 2:
                _reprice(multipliers, pricing, goal["whole"] + goal["antecedent"] - itemset)


@inner_kernel
def _reprice(multipliers: Multipliers, pricing: Pricing, itemset: int) -> None:
    """Sum over an itemset's goals what its next lost basket costs, and what its last one did."""
    first, stop = multipliers.goal_starts[itemset], multipliers.goal_starts[itemset + 1]
    next_price = last_price = 0.0
    reprice_countdown = (stop - first) / _GOALS_PER_CHANGE
    for position in range(first, stop):
        goal = multipliers.goals[multipliers.goal_numbers[position]]
        whole, antecedent = (
            multipliers.counts[goal["whole"]],
            multipliers.counts[goal["antecedent"]],
        )
        is_whole = int(goal["whole"] == itemset)
        now = goal_excess(goal, whole, antecedent)
        after = goal_excess(goal, whole - is_whole, antecedent - 1 + is_whole)
        if pricing.mode == REPAIRING and goal["is_secret"]:
            if now > 0:
                last_price += (now - after) * (1 if is_whole else pricing.antecedent_weight)
            elif after > now:
                next_price += (after - now) / (1 - now)
        elif pricing.mode == REPAIRING:
            next_price += max(after - now, 0) / (1 - now) if now <= 0 else 0
        else:
            before = goal_excess(goal, whole + is_whole, antecedent + 1 - is_whole)
            next_price += _step(goal, pricing, now, after)
            last_price += _step(goal, pricing, before, now)
        if goal["is_secret"]:
            reprice_countdown = min(reprice_countdown, abs(now) / 2 - 1)
        elif goal["ratio"] == 0:
            reprice_countdown = min(reprice_countdown, abs(now) / 4)
    multipliers.prices[itemset, NEXT], multipliers.prices[itemset, LAST] = next_price, last_price
    multipliers.reprice_countdown[itemset] = 1 + int(reprice_countdown)
    multipliers.work[0] += 4 * (stop - first)


@inner_kernel
def _step(goal: Any, pricing: Pricing, start: float, stop: float) -> float:
    """The cost of a goal's excess going from one value to another."""
    if pricing.mode == TRADING:
        return (stop - start) * _rate(goal, pricing, (start + stop) / 2, max(start, stop))
    if goal["is_secret"]:
        return _FORBIDDEN * (max(stop, 0) - max(start, 0))
    return _damage(stop) - _damage(start)


@inner_kernel
def _rate(goal: Any, pricing: Pricing, pressure: float, excess: float) -> float:
    """A goal's price for one basket, once `pressure` has raised or lowered it."""
    price: float = goal["price"]
    if goal["is_secret"]:
        return max(price + pricing.secret_slope * pressure, 0.0)
    rate = price + pricing.slope * pressure
    if rate <= 0:
        return 0.0
    # A pattern is lost only once, so the further gone it is, the less one more basket matters.
    discount = 1 + max(excess - 1, 0) / pricing.excess_cutoff
    return min(rate, 1 / (discount * discount))


@inner_kernel
def _damage(excess: float) -> float:
    """What a goal's excess costs in polishing: about 1 if it is missed, and about 0 if not."""
    return 1 + _TIE_BREAK * (2 - 1 / (1 + excess)) if excess > 0 else _TIE_BREAK / (1 - excess)


@inner_kernel
def _weigh(
    batch: BasketBatch, multipliers: Multipliers, costs: MoveCosts, basket: int, offset: int
) -> int:
    """Fill `costs` for a basket, and return the last row in use."""
    first, stop = batch.choice_starts[basket], batch.choice_starts[basket + 1]
    rows = 0
    offset = offset % (stop - first) if stop - first > _RESTORABLE else 0
    for turn in range(first + offset, stop + offset):
        choice = turn if turn < stop else turn - (stop - first)
        if batch.is_removed[choice]:
            row = min(rows + 1, _RESTORABLE + 1)
            costs.row_of_victim[batch.choices[choice]], costs.choice_of_row[row] = row, choice
            rows = min(row, _RESTORABLE)
    for row in range(rows + 1):
        for choice in range(first, stop):
            costs.sums[row, batch.choices[choice]] = 0

    # Most entries cost nothing, and listing the others without a branch is much the faster.
    priced = np.uint64(0)
    for entry in range(batch.entry_starts[basket], batch.entry_starts[basket + 1]):
        breaks = batch.breaks[entry]
        costs.priced[priced] = entry
        priced += np.uint64(
            (breaks < 2) & (multipliers.prices[batch.entries[entry], breaks & 1] != 0)
        )
    for position in range(priced):
        entry = costs.priced[position]
        itemset, breaks = batch.entries[entry], batch.breaks[entry]
        price = multipliers.prices[itemset, breaks]
        home = np.uint64(0)
        if breaks:
            for member in range(batch.victim_starts[itemset], batch.victim_starts[itemset + 1]):
                home += costs.row_of_victim[batch.victims[member]]
        for member in range(batch.victim_starts[itemset], batch.victim_starts[itemset + 1]):
            costs.sums[home, batch.victims[member]] += price

    for choice in range(first, stop):
        costs.row_of_victim[batch.choices[choice]] = 0
    entries = batch.entry_starts[basket + 1] - batch.entry_starts[basket]
    multipliers.work[0] += np.int64(entries) + ENTRIES_PER_BASKET
    return rows


@inner_kernel
def _best_move(batch: BasketBatch, costs: MoveCosts, basket: int, rows: int) -> tuple[int, int]:
    """The choice to put back and the choice to remove. Either or both may be none."""
    # Moves that change nothing are taken too: they let the search drift across a plateau.
    lowest, best = 1e-12, (_NONE, _NONE)
    length = batch.lengths[basket]
    for row in range(rows + 1):
        restored, fee = _NONE, _REMOVAL_COST + costs.emptying_cost * (length == 1)
        if row:
            restored = costs.choice_of_row[row]
            fee = -costs.sums[row, batch.choices[restored]]
            change = fee - _REMOVAL_COST - costs.emptying_cost * (length == 0)
            if change < lowest:
                lowest, best = change, (restored, _NONE)
        for choice in range(batch.choice_starts[basket], batch.choice_starts[basket + 1]):
            victim = batch.choices[choice]
            change = fee + (costs.sums[row, victim] if row else 0.0) + costs.sums[0, victim]
            if change < lowest and not batch.is_removed[choice]:
                lowest, best = change, (restored, choice)
    return best


@inner_kernel
def _cheapest_help(
    batch: BasketBatch, multipliers: Multipliers, costs: MoveCosts, basket: int
) -> tuple[float, int]:
    """A basket's removal that costs least for its help to exposed secrets, after that cost."""
    first, stop = batch.choice_starts[basket], batch.choice_starts[basket + 1]
    first_entry, stop_entry = batch.entry_starts[basket], batch.entry_starts[basket + 1]
    multipliers.work[0] += stop_entry - first_entry + ENTRIES_PER_BASKET
    lowest, best = np.inf, _NONE
    for column in (HELP, NEXT):
        for choice in range(first, stop):
            costs.sums[column, batch.choices[choice]] = 0
        is_priced = False
        for entry in range(first_entry, stop_entry):
            itemset = batch.entries[entry]
            price = multipliers.prices[itemset, column]
            if price != 0 and not batch.breaks[entry]:
                is_priced = True
                for member in range(batch.victim_starts[itemset], batch.victim_starts[itemset + 1]):
                    costs.sums[column, batch.victims[member]] += price
        if column == HELP and not is_priced:
            return lowest, best
    fee = 2 * _REMOVAL_COST + costs.emptying_cost * (batch.lengths[basket] == 1)
    for choice in range(first, stop):
        cost, helps = (
            costs.sums[NEXT, batch.choices[choice]],
            costs.sums[HELP, batch.choices[choice]],
        )
        if helps > 0 and fee + cost < lowest * helps:
            lowest, best = (fee + cost) / helps, choice
    return lowest, best


@inner_kernel
def _move(
    batch: BasketBatch,
    multipliers: Multipliers,
    pricing: Pricing,
    basket: int,
    restored: int,
    removed: int,
) -> None:
    """Put one choice back and remove another, and recount the itemsets that this changes."""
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
            _recount(multipliers, pricing, itemset, 1 if after == 0 else -1)
    multipliers.work[0] += 2 * (batch.entry_starts[basket + 1] - batch.entry_starts[basket])
