"""Picking the closed, the maximal or the commonest among itemsets that are already here."""

import numpy as np

from veilmine.outsourcing.lattice import Lattice
from veilmine.phrasing import counted
from veilmine.rules.tables import ItemsetTable
from veilmine_common.patterns import Task


def select(found: ItemsetTable, asked: Task, done: Task) -> tuple[ItemsetTable, tuple[str, ...]]:
    """Makes the selection that the provider has not, and says what the owner should know of it."""
    if asked.kind != done.kind:
        found = _condensed(found, asked.kind)
    if not asked.top:
        return found, ()
    found, tied = _top(found, asked.top)
    if tied:
        last = counted(int(found.counts.min()), "basket")
        return found, (f"Left out {counted(tied, 'more itemset')} in {last}, like the last one.",)
    if len(found) < asked.top and done.min_count > 1:
        return found, (
            f"Fewer than {asked.top:,} itemsets reach the threshold. Lower it for more.",
        )
    return found, ()


def _condensed(itemsets: ItemsetTable, kind: str) -> ItemsetTable:
    """Those with no superset among them; for "closed", with none of the same count."""
    lattice = Lattice.of(itemsets)
    kept = [np.ones(len(level), dtype=np.bool_) for level in lattice.levels]
    for shorter, level in enumerate(lattice.levels[1:]):
        subsets = level.without
        if kind == "closed":
            subsets = subsets[
                lattice.counts[shorter][subsets] == lattice.counts[shorter + 1][:, None]
            ]
        kept[shorter][subsets] = False
    return itemsets.where(np.concatenate(kept)) if kept else itemsets


def _top(itemsets: ItemsetTable, count: int) -> tuple[ItemsetTable, int]:
    """The commonest, and how many more tie with the last. A tie goes by length, then by name."""
    if len(itemsets) <= count:
        return itemsets, 0
    order = np.argsort(-itemsets.counts, kind="stable")
    kept = np.zeros(len(itemsets), dtype=np.bool_)
    kept[order[:count]] = True
    tied = np.count_nonzero(itemsets.counts[order[count:]] == itemsets.counts[order[count - 1]])
    return itemsets.where(kept), int(tied)
