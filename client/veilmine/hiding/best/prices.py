"""What it costs the goals when an itemset loses one basket."""

from typing import Any, NamedTuple

from veilmine.hiding.best.goals import HAIR, Goals
from veilmine_common.miners.kernel import inner_kernel
from veilmine_common.ragged import Floats, Ints

# Trading: by each goal's price. Repairing: by nearness to harm. Polishing: by the true damage.
TRADING, REPAIRING, POLISHING = 0, 1, 2
# Columns of the prices: of the next basket lost, and of the last one. In a repair, the second
# says instead how much the loss helps the exposed secrets.
NEXT, LAST, HELP = 0, 1, 1
_FORBIDDEN = 1e9
# Polishing prefers a distance from the thresholds, though never at the cost of a pattern.
_NUDGE = 1e-3
# An itemset is repriced for about this many of its goals per basket that it loses.
_GOALS_PER_CHANGE = 8


class Terms(NamedTuple):
    mode: int
    # How fast a price rises with the excess, for secrets and for the other goals.
    secret_slope: float = 0.0
    slope: float = 0.0
    # The excess at which a goal is half given up.
    hope: float = 1.0
    # How much it counts in a repair that a rarer antecedent makes a secret more confident.
    caution: float = 0.0


class Market(NamedTuple):
    goals: Goals
    # The goals that each itemset is in.
    goal_starts: Ints
    goal_numbers: Ints
    counts: Floats
    prices: Floats
    # Changes of count until each itemset is repriced.
    patience: Ints
    # One cell: the steps taken, which ration the search the same way on every machine.
    work: Ints

    def copy(self) -> "Market":
        return self._replace(
            counts=self.counts.copy(), prices=self.prices.copy(), patience=self.patience.copy()
        )


@inner_kernel
def reprice_all(market: Market, terms: Terms) -> None:
    for itemset in range(len(market.counts)):
        _reprice(market, terms, itemset)


@inner_kernel
def recount(market: Market, terms: Terms, itemset: int, change: int) -> None:
    market.counts[itemset] += change
    market.patience[itemset] -= 1
    if market.patience[itemset] > 0:
        return
    _reprice(market, terms, itemset)
    if terms.mode == TRADING:
        return
    # A repair or a polish must never act on an outdated view of a secret.
    for position in range(market.goal_starts[itemset], market.goal_starts[itemset + 1]):
        goal = market.goals[market.goal_numbers[position]]
        if goal["is_secret"] and goal["ratio"] > 0:
            excess = _excess(goal, market.counts[goal["whole"]], market.counts[goal["antecedent"]])
            if abs(excess) <= 2:
                _reprice(market, terms, goal["whole"] + goal["antecedent"] - itemset)


@inner_kernel
def adjust_prices(market: Market, terms: Terms) -> None:
    """Missed goals get dearer, and those with room to spare cheaper."""
    for number in range(len(market.goals)):
        goal = market.goals[number]
        excess = _excess(goal, market.counts[goal["whole"]], market.counts[goal["antecedent"]])
        goal["price"] = _rate(goal, terms, excess / 2, excess)


@inner_kernel
def _reprice(market: Market, terms: Terms, itemset: int) -> None:
    first, stop = market.goal_starts[itemset], market.goal_starts[itemset + 1]
    next_price = last_price = 0.0
    patience = (stop - first) / _GOALS_PER_CHANGE
    for position in range(first, stop):
        goal = market.goals[market.goal_numbers[position]]
        whole, antecedent = market.counts[goal["whole"]], market.counts[goal["antecedent"]]
        is_whole = int(goal["whole"] == itemset)
        now = _excess(goal, whole, antecedent)
        after = _excess(goal, whole - is_whole, antecedent - 1 + is_whole)
        if terms.mode == REPAIRING and goal["is_secret"]:
            if now > 0:
                last_price += (now - after) * (1 if is_whole else terms.caution)
            elif after > now:
                next_price += (after - now) / (1 - now)
        elif terms.mode == REPAIRING:
            next_price += max(after - now, 0) / (1 - now) if now <= 0 else 0
        else:
            before = _excess(goal, whole + is_whole, antecedent + 1 - is_whole)
            next_price += _step(goal, terms, now, after)
            last_price += _step(goal, terms, before, now)
        if goal["is_secret"]:
            patience = min(patience, abs(now) / 2 - 1)
        elif goal["ratio"] == 0:
            patience = min(patience, abs(now) / 4)
    market.prices[itemset, NEXT], market.prices[itemset, LAST] = next_price, last_price
    market.patience[itemset] = 1 + int(patience)
    market.work[0] += 4 * (stop - first)


@inner_kernel
def _excess(goal: Any, whole: float, antecedent: float) -> float:
    excess: float = goal["side"] * (whole - max(goal["bound"], goal["ratio"] * antecedent - HAIR))
    return excess


@inner_kernel
def _step(goal: Any, terms: Terms, start: float, stop: float) -> float:
    """The cost of a goal's excess going from one value to another."""
    if terms.mode == TRADING:
        return (stop - start) * _rate(goal, terms, (start + stop) / 2, max(start, stop))
    if goal["is_secret"]:
        return _FORBIDDEN * (max(stop, 0) - max(start, 0))
    return _damage(stop) - _damage(start)


@inner_kernel
def _rate(goal: Any, terms: Terms, pressure: float, excess: float) -> float:
    price: float = goal["price"]
    if goal["is_secret"]:
        return max(price + terms.secret_slope * pressure, 0.0)
    rate = price + terms.slope * pressure
    if rate <= 0:
        return 0.0
    # A pattern is lost only once, so the further gone it is, the less one more basket matters.
    despair = 1 + max(excess - 1, 0) / terms.hope
    return min(rate, 1 / (despair * despair))


@inner_kernel
def _damage(excess: float) -> float:
    return 1 + _NUDGE * (2 - 1 / (1 + excess)) if excess > 0 else _NUDGE / (1 - excess)
