"""The method `best`: poses the problem, and shares a fixed amount of work among its batches."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from veilmine.hiding.keys import Aim
from veilmine.hiding.methods.best.moves import (
    POLISHING,
    REPAIRING,
    TRADING,
    Batch,
    Market,
    Scales,
    Terms,
    adjust_prices,
    batches,
    repair,
    reprice_all,
    sweep,
)
from veilmine.hiding.methods.best.problem import Problem, excesses, pose
from veilmine.hiding.methods.context import Brief
from veilmine.hiding.mined_patterns import Findings
from veilmine.hiding.sales import Sales
from veilmine_common.progress import Stage
from veilmine_common.ragged import Ints, Mask

# MERGED: Searching one batch: prices rise on missed goals until the baskets settle on a good plan.

_SLOPE = 0.08
_LAST_HOPE = 0.5
# The share of a cycle after which hope stops falling, and the secrets' prices steepen.
_CLOSING = 0.8
_SWEEPS_PER_PLAN = 6
_POLISHES = 2
_RUNS_PER_SWEEP = 256


class Score(NamedTuple):
    """Less is better, in this order."""

    exposure: float
    damage: int
    removals: int


@dataclass(frozen=True)
class Plan:
    batch: Batch
    market: Market
    score: Score


class Cycle(NamedTuple):
    """It ends after this many sweeps or this much work, whichever comes first."""

    sweeps: int
    work: float
    first_hope: float


@dataclass(frozen=True)
class Search:
    scales: Scales
    chance: np.random.Generator
    on_sweep: Callable[[], None]

    def settled(self, batch: Batch, market: Market) -> Plan:
        """A copy that meets the secrets' goals as far as it can, without needless removals."""
        batch, market = batch.copy(), market.copy()
        self._repair(batch, market)
        for _ in range(_POLISHES):
            self._sweep(batch, market, Terms(POLISHING))
        self._repair(batch, market)
        excess, is_secret = excesses(market.goals, market.counts), market.goals["is_secret"]
        exposure = float(excess[is_secret].clip(0).sum())
        damage = int((excess[~is_secret] > 0).sum())
        return Plan(batch, market, Score(exposure, damage, int(batch.is_removed.sum())))

    def improved(self, best: Plan, cycle: Cycle, start: tuple[Batch, Market] | None = None) -> Plan:
        """The search goes on from `best`, unless it is given another start."""
        batch, market = start or (best.batch, best.market)
        batch, market = batch.copy(), market.copy()
        work_before = int(market.work[0])
        sweeps, share = 0, 0.0
        while share < 1:
            sweeps += 1
            share = min(max(sweeps / cycle.sweeps, (market.work[0] - work_before) / cycle.work), 1)
            terms = _terms_at(share, cycle.first_hope)
            self._sweep(batch, market, terms)
            adjust_prices(market, terms)
            if share == 1 or (share > 0.6 and sweeps % _SWEEPS_PER_PLAN == 0):
                best = min(best, self.settled(batch, market), key=lambda plan: plan.score)
        return best

    def _sweep(self, batch: Batch, market: Market, terms: Terms) -> None:
        self.on_sweep()
        reprice_all(market, terms)
        sweep(batch, market, terms, self.scales, self._order(len(batch.lengths)))

    def _order(self, baskets: int) -> Ints:
        """Shuffled in runs, which the processor's cache can follow."""
        run = 1 + baskets // _RUNS_PER_SWEEP
        order = (self.chance.permutation(_RUNS_PER_SWEEP)[:, None] * run + np.arange(run)).ravel()
        return order[order < baskets]

    def _repair(self, batch: Batch, market: Market) -> None:
        secrets = market.goals[market.goals["is_secret"]]
        # Caution can leave no removal that seems to help, so the later passes drop it.
        caution = 0.99
        while (excesses(secrets, market.counts) > 0).any():
            self.on_sweep()
            terms = Terms(REPAIRING, caution=caution)
            reprice_all(market, terms)
            if not repair(batch, market, terms, self.scales) and not caution:
                return
            caution = 0.0


def _terms_at(share: float, first_hope: float) -> Terms:
    """At first every goal is fought for. Then the hopeless ones are let go, to save the rest."""
    hope = first_hope * (_LAST_HOPE / first_hope) ** min(share / _CLOSING, 1)
    urgency = 2 * 10 ** max((share - _CLOSING) / (1 - _CLOSING), 0)
    return Terms(TRADING, float(_SLOPE * urgency), _SLOPE, float(hope))


# Steps, not seconds, so that every machine writes the same file. It comes to about ten seconds.
_WORK = 1.6e9
_MOST_SWEEPS = 240
# Each cycle's first hope, as a share of the baskets that the average secret must lose.
_HOPES = (0.6, 0.2, 1.0, 0.4, 0.1, 0.6)
_LEAST_HOPE = 20.0


def hide_at_least_cost(sales: Sales, findings: Findings, aims: list[Aim], brief: Brief) -> None:
    """New baskets go first, and the settled ones only if that was not enough."""
    problem = pose(sales, findings, aims, brief)
    is_candidate = np.zeros(len(sales.lengths), dtype=np.bool_)
    for items in problem.exposed_itemsets():
        is_candidate[sales.holders(items)] = True
    edits_before = sales.edit_count
    for is_editable in (is_candidate & ~brief.settled, is_candidate):
        if sales.edit_count == edits_before and is_editable.any():
            _edit(sales, problem, is_editable, brief)


def _edit(sales: Sales, problem: Problem, is_editable: Mask, brief: Brief) -> None:
    editable = np.flatnonzero(is_editable)
    market = _market(problem)
    # An emptied basket is gone, which lowers the count that a percentage stands for.
    scales = Scales.for_problem(problem, emptying_cost=1.0 if brief.targets.support.share else 0.01)

    def on_sweep() -> None:
        brief.on_progress(Stage.HIDING, min(int(market.work[0]), int(_WORK)), int(_WORK))

    search = Search(scales, np.random.default_rng(brief.seed), on_sweep)
    lost = np.zeros(len(problem.counts))
    done = 0
    for batch in batches(problem, problem.by_rank(sales, is_editable)):
        baskets = editable[done : done + len(batch.lengths)]
        # The batches so far answer for their share of every count. Prices carry over.
        share = (done + len(baskets)) / len(editable)
        market.goals["bound"] = problem.goals["bound"] * share
        market.counts[:] = problem.counts * share - lost
        # The first batch finds the prices, so it gets the most.
        work = _WORK * (len(baskets) / len(editable) + (done == 0)) / 2
        plan = _best_plan(search, batch, market, work, is_only_batch=len(baskets) == len(editable))
        lost += market.counts - plan.market.counts
        owners = np.repeat(baskets, np.diff(batch.choice_starts))
        is_removed = plan.batch.is_removed
        sales.remove_all(owners[is_removed], problem.item_of_victim[batch.choices[is_removed]])
        done += len(baskets)


def _best_plan(
    search: Search, batch: Batch, market: Market, work: float, is_only_batch: bool
) -> Plan:
    last_step = market.work[0] + work
    excess = excesses(market.goals, market.counts)[market.goals["is_secret"]]
    need = excess.clip(0).sum() / max(np.count_nonzero(excess > 0), 1)
    plan = search.settled(batch, market)
    # A handful of baskets has few plans to try.
    sweeps = min(_MOST_SWEEPS, 20 + len(batch.choices))
    hopes = [max(share * need, _LEAST_HOPE) for share in _HOPES]
    if is_only_batch and plan.score.damage:
        # On dense data the start decides where the search ends, and either can be the bad one.
        opening = Cycle(sweeps, work / 2, hopes.pop(0))
        plan = search.improved(plan, opening)
        if plan.score.damage:
            plan = search.improved(plan, opening, start=(batch, market))
    failures = 0
    for hope in hopes:
        left = last_step - market.work[0]
        if left < work / 4 or failures == 2:
            break
        # Without damage only the number of removals can fall, and it does so quickly.
        cycle = Cycle(sweeps if plan.score.damage else 20, left, hope)
        before, plan = plan, search.improved(plan, cycle)
        failures = 0 if plan.score.damage < before.score.damage else failures + 1
        if not plan.score.damage:
            break
    return plan


def _market(problem: Problem) -> Market:
    goals, itemsets = problem.goals.copy(), len(problem.counts)
    goals_of_itemset = problem.goals_of_itemset()
    return Market(
        goals,
        goals_of_itemset.starts,
        goals_of_itemset.values,
        counts=np.zeros(itemsets),
        prices=np.zeros((itemsets, 2)),
        patience=np.zeros(itemsets, dtype=np.int64),
        work=np.zeros(1, dtype=np.int64),
    )
