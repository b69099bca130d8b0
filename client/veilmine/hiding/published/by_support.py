"""Methods that make a secret's itemset rare, by removing one victim from baskets that hold it."""

from collections import Counter
from collections.abc import Callable, Iterable

import numpy as np

from veilmine.hiding.aims import Aim
from veilmine.hiding.brief import Brief
from veilmine.hiding.findings import Findings
from veilmine.hiding.sales import Sales
from veilmine.hiding.targets import Items
from veilmine_common.progress import Stage
from veilmine_common.ragged import Ints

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
