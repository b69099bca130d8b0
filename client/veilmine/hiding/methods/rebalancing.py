"""Exchanging edits between like baskets, to spare other patterns while the sample stays fair.

Baskets are alike if they hold the same links and are of about one size. A random thinning could as
well have given one of them the other's edits, and exchanging those changes no link's count and no
product's total. An exchange is made if it helps the patterns near a threshold. It is refused if it
takes a count further from a fair sample's than sampling error would.
"""

import copy
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from veilmine.hiding.editable_sales import EditableSales, PurchaseArrays
from veilmine.hiding.methods.best.moves import BasketBatch, batches, goal_excess
from veilmine.hiding.methods.best.problem import (
    Goals,
    RemovalProblem,
    problem_with_ceilings,
)
from veilmine.hiding.methods.inputs import MethodInputs
from veilmine.hiding.mined_patterns import MinedPatterns
from veilmine.hiding.targets import Ceiling, Items, Pattern
from veilmine_common.miners.kernel import inner_kernel, kernel, signed
from veilmine_common.progress import Stage
from veilmine_common.ragged import Floats, Ints, Ragged

# In standard errors: how far a product's share of the edited baskets may be from a fair one, and
# how far the count of any other pattern may move from where the random thinning left it.
_LEEWAY = 1.5
# Outweighs any pattern, so that a random draw that was further out is brought in too.
_UNFAIRNESS_COST = 100.0
# The products whose shares are kept fair.
_COMMONEST = 600
_MOST_SWEEPS = 60
# Steps, not seconds, so that every machine writes the same file. It comes to half a second.
_WORK = 5e7

# The starts and the values of a `Ragged`, as a kernel takes them.
_Rows = tuple[Ints, Ints]


class _PatternCounts(NamedTuple):
    """The goals of the patterns to spare, with the counts of their itemsets."""

    goals: Goals
    goals_of_itemset: _Rows
    counts: Ints
    # For each itemset, its count after the random thinning and that count's standard error.
    drawn: Ints
    errors: Floats


class _Balance(NamedTuple):
    """How far the edited baskets are from a fair sample.

    A treatment is the loss of a victim, or of a link. A plan is all that one basket lost.
    """

    treatments_of_plan: _Rows
    products_of_basket: _Rows
    # For each treatment and common product: how many more of the treated baskets hold the product
    # than a fair sample's would, and the standard error of that.
    skews: Floats
    errors: Floats


def rebalanced(
    start: EditableSales,
    thinned: EditableSales,
    links: Sequence[Items],
    mined: MinedPatterns,
    inputs: MethodInputs,
) -> PurchaseArrays:
    """The purchases to take out of `start`, in place of those that `thinned` lacks."""
    baskets, items = start.purchases_not_in(thinned)
    strata = _strata(start, links, inputs)
    is_wanted = np.isin(strata, strata[baskets])
    lost = {each: np.setdiff1d(start.holders(each), thinned.holders(each), True) for each in links}
    broken = [each for each in lost if len(lost[each])]
    if not broken:
        return baskets, items
    problem = _problem(start, thinned, broken, mined, inputs)
    rows, wanted = problem.by_rank(start, is_wanted), np.flatnonzero(is_wanted)

    victim_of_item = np.zeros(start.item_count, dtype=np.int32)
    victim_of_item[problem.item_of_victim] = np.arange(len(problem.item_of_victim))
    plans = Ragged.from_pairs(wanted.searchsorted(baskets), victim_of_item[items], len(wanted))
    batch, patterns = _first_batch(problem, rows, plans)
    size = len(batch.lengths)

    treated = np.concatenate([baskets, *map(lost.__getitem__, broken)])
    of_links = np.repeat(np.arange(len(broken)), [len(lost[each]) for each in broken])
    treatments: Ints = np.append(victim_of_item[items], of_links + len(problem.item_of_victim))
    treatments_of_plan = Ragged.from_pairs(wanted.searchsorted(treated), treatments, len(wanted))
    classes = np.unique(strata[wanted[:size]], return_inverse=True)[1]
    # The miner ranks the frequent items from the rarest up, and the infrequent ones after them.
    frequent = len(mined.itemsets.labels)
    balance = _balance(
        rows, range(max(frequent - _COMMONEST, 0), frequent), treatments_of_plan, classes
    )

    plan_of_basket, rng = np.arange(len(wanted)), np.random.default_rng(inputs.seed)
    marks = np.zeros(max(len(balance.skews), balance.skews.shape[1]), dtype=np.int8)
    changes, work = np.zeros(len(problem.counts), dtype=np.int64), 0
    for _ in range(_MOST_SWEEPS):
        inputs.on_progress(Stage.HIDING, min(work, int(_WORK)), int(_WORK))
        order = np.argsort(classes + rng.random(size))
        pairs = np.column_stack((order[:-1], order[1:]))[np.diff(classes[order]) == 0]
        work += _sweep(
            rng.permutation(pairs), plan_of_basket, batch, patterns, balance, marks, changes
        )
        if work > _WORK:
            break
    final = plans.reordered(plan_of_basket)
    return wanted[final.row_of_each_value()], problem.item_of_victim[final.values]


def _strata(sales: EditableSales, links: Sequence[Items], inputs: MethodInputs) -> Ints:
    """A number for each basket, the same for those that are alike."""
    known = len(inputs.reserved)
    strata = (2 * np.log2(np.maximum(sales.lengths, 1))).astype(np.uint64) << np.uint64(2)
    strata[:known] += (2 * inputs.reserved + inputs.matched).astype(np.uint64)
    # Plain sums of the items' words would not tell a, b and c, d from a, c and b, d.
    words = inputs.draws.turns(0, inputs.draws.words_of(links), np.zeros(1, dtype=np.int64))
    for items, word in zip(links, words, strict=True):
        strata[sales.holders(items)] += word
    return strata.view(np.int64)


def _problem(
    start: EditableSales,
    thinned: EditableSales,
    broken: list[Items],
    mined: MinedPatterns,
    inputs: MethodInputs,
) -> RemovalProblem:
    """The goals of the other patterns, when each broken link keeps its thinned count."""
    ceilings = [Ceiling(Pattern(each), len(thinned.holders(each)), Fraction(0)) for each in broken]
    # A pattern moves too little here to pile up at a threshold, so none needs a pad.
    draws = copy.copy(inputs.draws)
    draws.has_margin = False
    problem = problem_with_ceilings(start, mined, ceilings, replace(inputs, draws=draws))
    return problem._replace(goals=problem.goals[~problem.goals["is_secret"]])


def _first_batch(
    problem: RemovalProblem, rows: Ragged, plans: Ragged
) -> tuple[BasketBatch, _PatternCounts]:
    """The one batch that is rebalanced, since the bound on a count's movement is for one batch."""
    counts, done, first = problem.counts.copy(), 0, None
    for batch in batches(problem, rows):
        lost = _lost(batch, (plans.starts[done:], plans.values), len(problem.item_of_victim))
        first = first or (batch, lost)
        counts -= lost
        done += len(batch.lengths)
    assert first
    batch, lost = first
    held = np.maximum(np.bincount(batch.entries, minlength=len(counts)), 1)
    goals = problem.goals_of_itemset()
    errors = np.sqrt(lost * (1 - lost / held)).clip(1 / _LEEWAY)
    return batch, _PatternCounts(
        problem.goals, (goals.starts, goals.values), counts, counts.copy(), errors
    )


def _balance(rows: Ragged, common: range, treatments: Ragged, classes: Ints) -> _Balance:
    from scipy import sparse

    def matrix(ragged: Ragged) -> sparse.csr_array:
        parts = np.ones(len(ragged.values)), ragged.values, ragged.starts
        width = max(int(ragged.values.max()) + 1, common.stop)
        return sparse.csr_array(parts, shape=(len(ragged), width))[: len(classes)]

    products = matrix(rows)[:, common.start : common.stop]
    treated = matrix(treatments)[:, : treatments.values.max() + 1]
    members = matrix(Ragged.from_lengths(np.ones(len(classes), dtype=int), classes))
    weights = sparse.diags_array(1 / np.maximum(members.sum(axis=0), 1))
    holders = members.T @ products
    shares, rates = weights @ holders, weights @ (members.T @ treated)
    skews = (treated.T @ products - rates.T @ holders).toarray()
    variances = ((rates - rates.power(2)).T @ (holders - holders * shares)).toarray()
    return _Balance(
        (treatments.starts, treatments.values),
        (products.indptr.astype(np.int64), products.indices.astype(np.int32)),
        np.ascontiguousarray(skews),
        np.ascontiguousarray(np.sqrt(variances.clip(0.25))),
    )


@kernel
def _lost(batch: BasketBatch, plans: _Rows, victim_count: int) -> Ints:
    """For each itemset, the baskets of the batch in which it loses an item."""
    lost = np.zeros(len(batch.victim_starts) - 1, dtype=np.int64)
    marks = np.zeros(victim_count, dtype=np.int8)
    for basket in range(len(batch.lengths)):
        _mark(marks, plans, basket, 1)
        for entry in range(batch.entry_starts[basket], batch.entry_starts[basket + 1]):
            lost[batch.entries[entry]] += _marks_of(batch, marks, batch.entries[entry])
        _mark(marks, plans, basket, -1)
    return lost


@kernel
def _sweep(
    pairs: Ints,
    plan_of_basket: Ints,
    batch: BasketBatch,
    patterns: _PatternCounts,
    balance: _Balance,
    marks: Ints,
    changes: Ints,
) -> int:
    """Try an exchange between each pair of baskets. Returns the steps that it took."""
    treatments, products = balance.treatments_of_plan, balance.products_of_basket
    work = 0
    for row in range(len(pairs)):
        one, other = pairs[row, 0], pairs[row, 1]
        plan, others_plan = plan_of_basket[one], plan_of_basket[other]
        work += 4
        # 1 marks what only the first loses now, 2 what only the second does, and 3 what both do.
        _mark(marks, treatments, plan, 1)
        _mark(marks, treatments, others_plan, 2)
        if _differ(marks, treatments, plan) or _differ(marks, treatments, others_plan):
            cost = 0.0
            for sign in (1, -1):
                cost = _exchange_patterns(batch, patterns, marks, changes, one, other, sign)
                cost += _exchange_products(balance, marks, one, other, plan, others_plan, sign)
                if sign == 1 and cost < -1e-9:
                    plan_of_basket[one], plan_of_basket[other] = others_plan, plan
                    break
            for basket in (one, other):
                work += 4 * signed(batch.entry_starts[basket + 1] - batch.entry_starts[basket])
                work += 8 * (products[0][basket + 1] - products[0][basket])
        _mark(marks, treatments, plan, -1)
        _mark(marks, treatments, others_plan, -2)
    return work


@inner_kernel
def _mark(marks: Ints, rows: _Rows, row: int, amount: int) -> None:
    """Add `amount` to the marks of a row's values."""
    for position in range(rows[0][row], rows[0][row + 1]):
        marks[rows[1][position]] += amount


@inner_kernel
def _differ(marks: Ints, treatments: _Rows, plan: int) -> bool:
    """Whether this plan has a treatment that the other marked plan lacks."""
    is_own = False
    for position in range(treatments[0][plan], treatments[0][plan + 1]):
        is_own |= marks[treatments[1][position]] != 3
    return is_own


@inner_kernel
def _marks_of(batch: BasketBatch, marks: Ints, itemset: int) -> int:
    """The marks of an itemset's victims, combined."""
    found = 0
    for member in range(batch.victim_starts[itemset], batch.victim_starts[itemset + 1]):
        found |= marks[batch.victims[member]]
    return found


@inner_kernel
def _exchange_patterns(
    batch: BasketBatch,
    patterns: _PatternCounts,
    marks: Ints,
    changes: Ints,
    one: int,
    other: int,
    sign: int,
) -> float:
    """Recount for the exchange, or with a sign of -1 undo that. Returns the change in damage."""
    for basket, side in ((one, sign), (other, -sign)):
        for entry in range(batch.entry_starts[basket], batch.entry_starts[basket + 1]):
            found = _marks_of(batch, marks, batch.entries[entry])
            changes[batch.entries[entry]] += side * (int(found == 1) - int(found == 2))
    cost = 0.0
    for basket in (one, other):
        for entry in range(batch.entry_starts[basket], batch.entry_starts[basket + 1]):
            itemset = batch.entries[entry]
            if changes[itemset]:
                cost -= _damage(patterns, itemset) if sign == 1 else 0.0
                patterns.counts[itemset] += changes[itemset]
                cost += _damage(patterns, itemset) if sign == 1 else 0.0
                changes[itemset] = 0
    return cost


@inner_kernel
def _damage(patterns: _PatternCounts, itemset: int) -> float:
    """The goals of an itemset that are missed, with a slope toward those that are within reach."""
    error = patterns.errors[itemset]
    if abs(patterns.counts[itemset] - patterns.drawn[itemset]) > _LEEWAY * error:
        return np.inf
    damage = 0.0
    starts, numbers = patterns.goals_of_itemset
    for position in range(starts[itemset], starts[itemset + 1]):
        goal = patterns.goals[numbers[position]]
        whole, antecedent = patterns.counts[goal["whole"]], patterns.counts[goal["antecedent"]]
        excess = goal_excess(goal, whole, antecedent)
        nearness = (excess - 0.5) / (1 + patterns.errors[goal["whole"]])
        damage += 0.5 * (excess > 0) + 0.25 * nearness / np.sqrt(1 + nearness * nearness)
    return damage


@inner_kernel
def _exchange_products(
    balance: _Balance, marks: Ints, one: int, other: int, plan: int, others_plan: int, sign: int
) -> float:
    """Update the skews for the exchange, or undo that. Returns the change in unfairness."""
    treatments, (starts, products) = balance.treatments_of_plan, balance.products_of_basket
    cost = 0.0
    for owned, gain in ((plan, -sign), (others_plan, sign)):
        for position in range(treatments[0][owned], treatments[0][owned + 1]):
            treatment = treatments[1][position]
            if marks[treatment] == 3:
                continue
            for basket, change in ((one, gain), (other, -gain)):
                for place in range(starts[basket], starts[basket + 1]):
                    cost -= _unfairness(balance, treatment, products[place])
                    balance.skews[treatment, products[place]] += change
                    cost += _unfairness(balance, treatment, products[place])
    return cost


@inner_kernel
def _unfairness(balance: _Balance, treatment: int, product: int) -> float:
    skew: float = abs(balance.skews[treatment, product]) / balance.errors[treatment, product]
    return _UNFAIRNESS_COST * max(skew - _LEEWAY, 0.0)
