"""Hiding by removing, for one secret after another, the purchases that do the least damage.

Nothing is ever added, so the loop ends. It repeats because a removal can expose something else:
a rule whose antecedent got rarer, or an itemset once emptied baskets lower a percentage's count.
"""

import math
import secrets
from fractions import Fraction

import numpy as np

from veilmine.hiding.damage import Damage
from veilmine.hiding.findings import Findings
from veilmine.hiding.sales import Sales
from veilmine.hiding.targets import Items, Pattern, Targets
from veilmine.randomness import secret_permutation
from veilmine_common.progress import OnProgress, Stage

# Whoever lists the patterns just under a threshold would find the secrets at the top.
_MARGIN_PER_MILLE = range(700, 951)
# Prices are worked out afresh this often for each secret, as slack is used up.
_REPRICINGS = 12


def sanitise(
    sales: Sales, before: Findings, targets: Targets, with_margin: bool, on_progress: OnProgress
) -> None:
    """Remove purchases from `sales` until a miner finds none of the targets."""
    depths: dict[Pattern, Fraction] = {}
    findings = before
    while True:
        baskets = len(sales)
        exposed = [p for p in targets.patterns if targets.exposes(*sales.counts(p), baskets)]
        if targets.items:
            exposed += findings.shortest_rules_with(frozenset(targets.items))
        for pattern in exposed:
            per_mille = secrets.choice(_MARGIN_PER_MILLE) if with_margin else 1000
            depths.setdefault(pattern, Fraction(per_mille, 1000))

        damage = None
        # Short patterns go first, since hiding one lowers every longer one that contains it.
        for done, pattern in enumerate(sorted(depths, key=lambda pattern: len(pattern.whole))):
            on_progress(Stage.HIDING, done, len(depths))
            removals, victims = _plan(sales, pattern, depths[pattern], findings.min_count, targets)
            if removals > 0:
                damage = damage or Damage(findings)
                _remove_cheapest(sales, damage, pattern.whole, sorted(victims), removals)
        if damage is None:
            return
        findings = Findings(sales, targets, on_progress)


def _plan(
    sales: Sales, pattern: Pattern, depth: Fraction, min_count: int, targets: Targets
) -> tuple[int, Items]:
    """How many baskets must lose the pattern, and which items they may lose."""
    count, antecedent_count = sales.counts(pattern)
    by_support = count - _count_under(Fraction(min_count), depth)
    if antecedent_count is not None and targets.min_confidence:
        # Removing a consequent leaves the antecedent's count alone, so the confidence falls.
        by_confidence = count - _count_under(targets.min_confidence * antecedent_count, depth)
        if by_confidence < by_support and count:
            return by_confidence, pattern.whole - pattern.antecedent
    return by_support, pattern.whole


def _count_under(threshold: Fraction, depth: Fraction) -> int:
    return min(math.ceil(threshold) - 1, math.floor(threshold * depth))


def _remove_cheapest(
    sales: Sales, damage: Damage, whole: Items, victims: list[int], removals: int
) -> None:
    holders = sales.holders(whole)
    # Ties must not favour the start of the file, which is often the earliest dates.
    holders = holders[secret_permutation(len(holders))]
    step = math.ceil(removals / _REPRICINGS)
    while removals:
        prices = damage.prices(holders, victims)
        chosen = np.argsort(prices.min(axis=1), kind="stable")[: min(step, removals)]
        cheapest_victim = prices[chosen].argmin(axis=1)
        for slot, victim in enumerate(victims):
            baskets = holders[chosen[cheapest_victim == slot]]
            damage.record_removal(victim, baskets)
            sales.remove(victim, baskets)
        holders = np.delete(holders, chosen)
        removals -= len(chosen)
