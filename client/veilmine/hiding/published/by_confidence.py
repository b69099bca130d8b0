"""Methods that make a secret rule less confident."""

import math

import numpy as np

from veilmine.hiding.aims import Aim
from veilmine.hiding.brief import Brief
from veilmine.hiding.findings import Findings
from veilmine.hiding.published.by_support import rarest
from veilmine.hiding.sales import Sales
from veilmine.hiding.targets import Items
from veilmine_common.progress import Stage


def dsr(sales: Sales, _: Findings, aims: list[Aim], brief: Brief) -> None:
    """Decrease the support of the right side, in the shortest baskets that hold the rule."""
    counts = sales.item_counts()
    for done, aim in enumerate(aims):
        brief.on_progress(Stage.HIDING, done, len(aims))
        holders = brief.in_order(sales.holders(aim.pattern.whole), sales.lengths)
        excess = max(aim.excess(*sales.counts(aim.pattern)), 0)
        sales.remove(rarest(aim.pattern.consequent, counts), holders[:excess])


def isl(sales: Sales, _: Findings, aims: list[Aim], brief: Brief) -> None:
    """Increase the support of the left side, in baskets that hold neither side.

    Those that lack the fewest of its items go first, and then the shortest. There may be too few.
    """
    for done, aim in enumerate(aims):
        brief.on_progress(Stage.HIDING, done, len(aims))
        count, antecedent_count = sales.counts(aim.pattern)
        if aim.excess(count, antecedent_count) <= 0 or not aim.ratio:
            continue
        lacks = np.full(len(sales.lengths), len(aim.pattern.antecedent))
        for item in aim.pattern.antecedent:
            lacks[sales.holders(frozenset({item}))] -= 1
        # Inventing where something was removed could undo that, and the two would never end.
        is_usable = (lacks > 0) & (sales.lengths > 0) & ~sales.has_lost
        is_usable[sales.holders(aim.pattern.consequent)] = False
        needed = math.floor(count / aim.ratio) + 1 - (antecedent_count or 0)
        chosen = brief.in_order(np.flatnonzero(is_usable), lacks << 32 | sales.lengths)[:needed]
        for item in aim.pattern.antecedent:
            sales.add(item, chosen)


def hybrid(sales: Sales, findings: Findings, aims: list[Aim], brief: Brief) -> None:
    """DSR for the rules with a sensitive item on the right, then ISL for the others."""
    on_the_right = [aim for aim in aims if _sensitive(aim, brief) <= aim.pattern.consequent]
    if on_the_right:
        dsr(sales, findings, on_the_right, brief)
    else:
        isl(sales, findings, aims, brief)


def two_scan(sales: Sales, _: Findings, aims: list[Aim], brief: Brief) -> None:
    """Every basket that holds a rule loses its sensitive item, with no counting in between."""
    counts = sales.item_counts()
    for done, aim in enumerate(aims):
        brief.on_progress(Stage.HIDING, done, len(aims))
        holders = brief.new_if_any(sales.holders(aim.pattern.whole))
        sales.remove(rarest(_sensitive(aim, brief), counts), holders)


def _sensitive(aim: Aim, brief: Brief) -> Items:
    """A rule's sensitive items: on the right if there are any, as in a rule that was named."""
    named = aim.pattern.whole.intersection(brief.targets.items)
    return named & aim.pattern.consequent or named or aim.pattern.consequent
