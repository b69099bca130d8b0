"""The search of `best`: prices rise on missed goals until the baskets reach a good solution.

A fixed amount of work is shared among the batches of baskets. Each is searched in cycles of sweeps,
and the best feasible solution is kept. Nothing proves it optimal.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from veilmine.hiding.editable_sales import EditableSales
from veilmine.hiding.methods.best.moves import (
    POLISHING,
    REPAIRING,
    TRADING,
    BasketBatch,
    MoveCosts,
    Multipliers,
    Pricing,
    adjust_prices,
    batches,
    repair,
    reprice_all,
    sweep,
)
from veilmine.hiding.methods.best.problem import RemovalProblem, excesses, problem_for
from veilmine.hiding.methods.inputs import MethodInputs
from veilmine.hiding.mined_patterns import MinedPatterns
from veilmine.hiding.targets import Ceiling
from veilmine_common.progress import Stage
from veilmine_common.ragged import Ints, Mask

# How fast a price rises with the excess.
_SLOPE = 0.08
_LAST_CUTOFF = 0.5
# The share of a cycle after which the cutoff stops falling, and the secrets' prices steepen.
_CLOSING = 0.8
_SWEEPS_PER_SOLUTION = 6
_POLISHES = 2
_RUNS_PER_SWEEP = 256

# Steps, not seconds, so that every machine writes the same file. It comes to about ten seconds.
_WORK = 1.6e9
_MOST_SWEEPS = 240
# Each cycle's first excess cutoff, as a share of the baskets that the average secret must lose.
_CUTOFFS = (0.6, 0.2, 1.0, 0.4, 0.1, 0.6)
_LEAST_CUTOFF = 20.0


class Objective(NamedTuple):
    """The measure of a solution. Less is better, in the order of the fields."""

    exposure: float
    damage: int
    removals: int


@dataclass(frozen=True)
class Solution:
    """A batch with its removals, and the counts and prices that go with them."""

    batch: BasketBatch
    multipliers: Multipliers
    score: Objective


class Cycle(NamedTuple):
    """A run of sweeps, which ends after so many or after so much work, whichever comes first."""

    sweeps: int
    work: float
    first_cutoff: float


@dataclass(frozen=True)
class LocalSearch:
    """The search within one batch."""

    costs: MoveCosts
    rng: np.random.Generator
    on_sweep: Callable[[], None]

    def feasible(self, batch: BasketBatch, multipliers: Multipliers) -> Solution:
        """A copy that meets the secrets' goals as far as it can, without needless removals."""
        batch, multipliers = batch.copy(), multipliers.copy()
        self._repair(batch, multipliers)
        for _ in range(_POLISHES):
            self._sweep(batch, multipliers, Pricing(POLISHING))
        self._repair(batch, multipliers)
        excess, is_secret = (
            excesses(multipliers.goals, multipliers.counts),
            multipliers.goals["is_secret"],
        )
        exposure = float(excess[is_secret].clip(0).sum())
        damage = int((excess[~is_secret] > 0).sum())
        return Solution(
            batch, multipliers, Objective(exposure, damage, int(batch.is_removed.sum()))
        )

    def improved(
        self, best: Solution, cycle: Cycle, start: tuple[BasketBatch, Multipliers] | None = None
    ) -> Solution:
        """The better of `best` and what a cycle finds from there, or from another start."""
        batch, multipliers = start or (best.batch, best.multipliers)
        batch, multipliers = batch.copy(), multipliers.copy()
        work_before = int(multipliers.work[0])
        sweeps, share = 0, 0.0
        while share < 1:
            sweeps += 1
            share = min(
                max(sweeps / cycle.sweeps, (multipliers.work[0] - work_before) / cycle.work), 1
            )
            pricing = _pricing_at(share, cycle.first_cutoff)
            self._sweep(batch, multipliers, pricing)
            adjust_prices(multipliers, pricing)
            if share == 1 or (share > 0.6 and sweeps % _SWEEPS_PER_SOLUTION == 0):
                best = min(
                    best, self.feasible(batch, multipliers), key=lambda solution: solution.score
                )
        return best

    def _sweep(self, batch: BasketBatch, multipliers: Multipliers, pricing: Pricing) -> None:
        self.on_sweep()
        reprice_all(multipliers, pricing)
        sweep(batch, multipliers, pricing, self.costs, self._order(len(batch.lengths)))

    def _order(self, baskets: int) -> Ints:
        """The baskets shuffled in runs, which the processor's cache can follow."""
        run = 1 + baskets // _RUNS_PER_SWEEP
        order = (self.rng.permutation(_RUNS_PER_SWEEP)[:, None] * run + np.arange(run)).ravel()
        return order[order < baskets]

    def _repair(self, batch: BasketBatch, multipliers: Multipliers) -> None:
        secrets = multipliers.goals[multipliers.goals["is_secret"]]
        # This weight can leave no removal that seems to help, so the later passes drop it.
        antecedent_weight = 0.99
        while (excesses(secrets, multipliers.counts) > 0).any():
            self.on_sweep()
            pricing = Pricing(REPAIRING, antecedent_weight=antecedent_weight)
            reprice_all(multipliers, pricing)
            if not repair(batch, multipliers, pricing, self.costs) and not antecedent_weight:
                return
            antecedent_weight = 0.0


def hide_at_least_cost(
    sales: EditableSales, mined: MinedPatterns, ceilings: list[Ceiling], inputs: MethodInputs
) -> None:
    """The `EditPass` of `best`. It edits reserved baskets only if the new ones offer no edit."""
    problem = problem_for(sales, mined, ceilings, inputs)
    is_candidate = np.zeros(len(sales.lengths), dtype=np.bool_)
    for items in problem.exposed_itemsets():
        is_candidate[sales.holders(items)] = True
    edits_before = sales.edit_count
    for is_editable in (is_candidate & ~inputs.reserved, is_candidate):
        if sales.edit_count == edits_before and is_editable.any():
            _edit(sales, problem, is_editable, inputs)


def _pricing_at(share: float, first_cutoff: float) -> Pricing:
    """The pricing part-way through a cycle. Goals far out of reach are let go, to save the rest."""
    excess_cutoff = first_cutoff * (_LAST_CUTOFF / first_cutoff) ** min(share / _CLOSING, 1)
    urgency = 2 * 10 ** max((share - _CLOSING) / (1 - _CLOSING), 0)
    return Pricing(TRADING, float(_SLOPE * urgency), _SLOPE, float(excess_cutoff))


def _edit(
    sales: EditableSales, problem: RemovalProblem, is_editable: Mask, inputs: MethodInputs
) -> None:
    """Search the editable baskets a batch at a time, and make the removals that are found."""
    editable = np.flatnonzero(is_editable)
    multipliers = _multipliers(problem)
    # An emptied basket is gone, which lowers the count that a percentage stands for.
    costs = MoveCosts.for_problem(
        problem, emptying_cost=1.0 if inputs.targets.support.share else 0.01
    )

    def on_sweep() -> None:
        inputs.on_progress(Stage.HIDING, min(int(multipliers.work[0]), int(_WORK)), int(_WORK))

    search = LocalSearch(costs, np.random.default_rng(inputs.seed), on_sweep)
    lost = np.zeros(len(problem.counts))
    done = 0
    for batch in batches(problem, problem.by_rank(sales, is_editable)):
        baskets = editable[done : done + len(batch.lengths)]
        # The batches so far answer for their share of every count. Prices carry over.
        share = (done + len(baskets)) / len(editable)
        multipliers.goals["bound"] = problem.goals["bound"] * share
        multipliers.counts[:] = problem.counts * share - lost
        # The first batch finds the prices, so it gets the most.
        work = _WORK * (len(baskets) / len(editable) + (done == 0)) / 2
        solution = _best_solution(
            search, batch, multipliers, work, is_only_batch=len(baskets) == len(editable)
        )
        lost += multipliers.counts - solution.multipliers.counts
        owners = np.repeat(baskets, np.diff(batch.choice_starts))
        is_removed = solution.batch.is_removed
        sales.remove_all(owners[is_removed], problem.item_of_victim[batch.choices[is_removed]])
        done += len(baskets)


def _best_solution(
    search: LocalSearch,
    batch: BasketBatch,
    multipliers: Multipliers,
    work: float,
    is_only_batch: bool,
) -> Solution:
    """The best solution that cycles from several cutoffs find within `work`."""
    last_step = multipliers.work[0] + work
    excess = excesses(multipliers.goals, multipliers.counts)[multipliers.goals["is_secret"]]
    need = excess.clip(0).sum() / max(np.count_nonzero(excess > 0), 1)
    solution = search.feasible(batch, multipliers)
    # A handful of baskets has few solutions to try.
    sweeps = min(_MOST_SWEEPS, 20 + len(batch.choices))
    cutoffs = [max(share * need, _LEAST_CUTOFF) for share in _CUTOFFS]
    if is_only_batch and solution.score.damage:
        # On dense data the start decides where the search ends, and either can be the bad one.
        opening = Cycle(sweeps, work / 2, cutoffs.pop(0))
        solution = search.improved(solution, opening)
        if solution.score.damage:
            solution = search.improved(solution, opening, start=(batch, multipliers))
    failures = 0
    for excess_cutoff in cutoffs:
        left = last_step - multipliers.work[0]
        if left < work / 4 or failures == 2:
            break
        # Without damage only the number of removals can fall, and it does so quickly.
        cycle = Cycle(sweeps if solution.score.damage else 20, left, excess_cutoff)
        before, solution = solution, search.improved(solution, cycle)
        failures = 0 if solution.score.damage < before.score.damage else failures + 1
        if not solution.score.damage:
            break
    return solution


def _multipliers(problem: RemovalProblem) -> Multipliers:
    goals, itemsets = problem.goals.copy(), len(problem.counts)
    goals_of_itemset = problem.goals_of_itemset()
    return Multipliers(
        goals,
        goals_of_itemset.starts,
        goals_of_itemset.values,
        counts=np.zeros(itemsets),
        prices=np.zeros((itemsets, 2)),
        reprice_countdown=np.zeros(itemsets, dtype=np.int64),
        work=np.zeros(1, dtype=np.int64),
    )
