"""Methods that make a secret rule less confident."""

import math
from collections import Counter
from collections.abc import Callable, Iterable

import numpy as np

from veilmine.hiding.keys import Aim
from veilmine.hiding.methods.context import Brief
from veilmine.hiding.mined_patterns import Findings
from veilmine.hiding.sales import Sales
from veilmine.hiding.targets import Items
from veilmine_common.progress import Stage
from veilmine_common.ragged import Ints

# MERGED: Methods that make a secret's itemset rare, by removing one victim from baskets that hold it.

WINDOW_BASKETS = 50_000


def rarest(items: Iterable[int], counts: Ints) -> int:
    return min(items, key=lambda item: (counts[item], item))


def commonest(items: Iterable[int], counts: Ints) -> int:
    return min(items, key=lambda item: (-counts[item], item))


def fsr_victims(aims: list[Aim], counts: Ints) -> list[tuple[Items, int]]:
    """Each itemset, in turn, loses this item in every basket that still holds it whole."""
    return [(aim.pattern.whole, rarest(aim.pattern.whole, counts)) for aim in aims]


def fsr(sales: Sales, _: Findings, aims: list[Aim], brief: Brief) -> None:
    for done, (whole, victim) in enumerate(fsr_victims(aims, sales.item_counts())):
        brief.on_progress(Stage.HIDING, done, len(aims))
        sales.remove(victim, brief.new_if_any(sales.holders(whole)))


def minfia(sales: Sales, _: Findings, aims: list[Aim], brief: Brief) -> None:
    counts = sales.item_counts()
    _remove(sales, aims, lambda whole: rarest(whole, counts), _conflicts(sales, aims), brief)


def maxfia(sales: Sales, _: Findings, aims: list[Aim], brief: Brief) -> None:
    counts = sales.item_counts()
    _remove(sales, aims, lambda whole: commonest(whole, counts), _conflicts(sales, aims), brief)


def iga(sales: Sales, _: Findings, aims: list[Aim], brief: Brief) -> None:
    """A secret joins the largest group that shares an item, so one removal can serve them all."""
    counts = sales.item_counts()
    group_size = Counter(item for whole in _wholes(aims) for item in whole)

    def label(whole: Items) -> int:
        return min(whole, key=lambda item: (-group_size[item], counts[item], item))

    _remove(sales, aims, label, -_conflicts(sales, aims), brief)


def swa(sales: Sales, _: Findings, aims: list[Aim], brief: Brief) -> None:
    """Each window gives up its share of a secret, from its shortest baskets."""
    original, counts = sales.copy(), sales.item_counts()
    # For each item, a basket's number once for every secret in it that has the item.
    involved: dict[int, list[Ints]] = {}
    for whole in _wholes(aims):
        holders = sales.holders(whole)
        for item in whole:
            involved.setdefault(item, []).append(holders)
    mentions = {item: np.sort(np.concatenate(baskets)) for item, baskets in involved.items()}

    for done, aim in enumerate(aims):
        brief.on_progress(Stage.HIDING, done, len(aims))
        holders = sales.holders(aim.pattern.whole)
        excess = max(len(holders) - aim.most, 0)
        holders = brief.new_if_any(holders)
        excess, windows = min(excess, len(holders)), holders // WINDOW_BASKETS
        sizes = np.bincount(windows)
        quotas = np.diff(sizes.cumsum() * excess // max(len(holders), 1), prepend=0)
        order = np.lexsort((original.lengths[holders], windows))
        place_in_window = np.arange(len(holders)) - (sizes.cumsum() - sizes)[windows]
        chosen = holders[order[place_in_window < quotas[windows]]]
        items = np.array(sorted(aim.pattern.whole, key=lambda item: (-counts[item], item)))
        secrets_with = [_occurrences(chosen, mentions[item]) for item in items.tolist()]
        sales.remove_all(chosen, items[np.argmax(secrets_with, axis=0)])


def _remove(
    sales: Sales, aims: list[Aim], victim_of: Callable[[Items], int], rank: Ints, brief: Brief
) -> None:
    for done, aim in enumerate(aims):
        brief.on_progress(Stage.HIDING, done, len(aims))
        holders = brief.in_order(sales.holders(aim.pattern.whole), rank)
        sales.remove(victim_of(aim.pattern.whole), holders[: max(len(holders) - aim.most, 0)])


def _conflicts(sales: Sales, aims: list[Aim]) -> Ints:
    """For each basket, how many secrets it holds."""
    conflicts = np.zeros(len(sales.lengths), dtype=np.int64)
    for whole in _wholes(aims):
        conflicts[sales.holders(whole)] += 1
    return conflicts


def _wholes(aims: list[Aim]) -> set[Items]:
    return {aim.pattern.whole for aim in aims}


def _occurrences(wanted: Ints, ascending: Ints) -> Ints:
    return ascending.searchsorted(wanted, side="right") - ascending.searchsorted(wanted)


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
