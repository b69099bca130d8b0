"""The goals that a removal could touch, over only the itemsets and items that they involve."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from veilmine.hiding.aims import Aim
from veilmine.hiding.best import goals as goals_of
from veilmine.hiding.best.forest import Forest
from veilmine.hiding.best.goals import Goals, excesses, within_reach
from veilmine.hiding.brief import Brief
from veilmine.hiding.findings import Findings
from veilmine.hiding.sales import Sales
from veilmine.hiding.targets import Items, Pattern
from veilmine_common.miners.tree import ABSENT, Children, sum_along_paths
from veilmine_common.patterns import ROOT
from veilmine_common.ragged import Ints, Mask, Ragged


class Problem(NamedTuple):
    """Itemsets are numbered afresh from 0, and so are victims: the items of exposed secrets."""

    goals: Goals
    counts: Ints
    victims_of_itemset: Ragged
    # The itemsets of the secrets that miss their aim.
    is_exposed: Mask
    item_of_victim: Ints
    # For finding the itemsets in a basket whose items go by rank.
    rank_of_item: Ints
    paths: Children
    itemset_of_row: Ints

    def exposed_itemsets(self) -> Iterator[Items]:
        for itemset in np.flatnonzero(self.is_exposed).tolist():
            yield frozenset(self.item_of_victim[self.victims_of_itemset[itemset]].tolist())

    def goals_of_itemset(self) -> Ragged:
        numbers, is_rule = np.arange(len(self.goals)), self.goals["ratio"] > 0
        return Ragged.from_pairs(
            np.concatenate((self.goals["whole"], self.goals["antecedent"][is_rule])),
            np.concatenate((numbers, numbers[is_rule])),
            len(self.counts),
        )

    def by_rank(self, sales: Sales, is_wanted: Mask) -> Ragged:
        """The wanted baskets, with their items as ranks."""
        baskets, items = sales.purchases()
        chosen = is_wanted[baskets]
        position: Ints = np.cumsum(is_wanted, dtype=np.int32) - 1
        ranks = self.rank_of_item[items[chosen]]
        return Ragged.from_pairs(position[baskets[chosen]], ranks, int(is_wanted.sum()))


def pose(sales: Sales, findings: Findings, unmet: list[Aim], brief: Brief) -> Problem:
    # A secret that has met its aim must not be pushed back over it.
    patterns = sorted({*brief.targets.patterns, *(aim.pattern for aim in unmet)}, key=Pattern.order)
    aims = brief.margins.aims(patterns, findings.min_count, brief.targets.min_confidence)
    return pose_aims(sales, findings, aims, brief)


def pose_aims(sales: Sales, findings: Findings, aims: list[Aim], brief: Brief) -> Problem:
    forest = Forest(findings, sales, [side for aim in aims for side in aim.pattern])
    secrets = goals_of.secret_goals(aims, forest)
    others = (
        goals_of.itemset_goals(findings, brief),
        goals_of.rule_goals(findings, secrets, brief),
    )
    goals = np.concatenate((secrets, *others), dtype=goals_of.GOAL)

    exposed = goals[goals["is_secret"] & (excesses(goals, forest.counts) > 0)]
    members = forest.members(exposed["whole"])
    # Lowering the support is the longer way, so it bounds what each victim can lose.
    removals = np.repeat(forest.counts[exposed["whole"]] - exposed["bound"], members.lengths())
    most_removed = np.bincount(members.values, removals, sales.item_count).astype(np.uint64)
    most_lost = sum_along_paths(forest.tree, most_removed).astype(np.int64)
    goals = goals[within_reach(goals, forest.counts, most_lost)]

    rows = np.unique(np.concatenate(([ROOT], goals["whole"], goals["antecedent"])))
    itemset_of_row = np.full(len(forest.tree), ABSENT, dtype=np.int32)
    itemset_of_row[rows] = np.arange(len(rows))
    for side in ("whole", "antecedent"):
        goals[side] = itemset_of_row[goals[side]]
    is_victim = most_removed > 0
    return Problem(
        goals,
        forest.counts[rows],
        _renumbered(forest.members(rows), is_victim),
        np.isin(rows, exposed["whole"]),
        forest.item_of_rank[is_victim],
        forest.rank_of_item,
        forest.paths_to(rows[most_lost[rows] > 0]),
        itemset_of_row,
    )


def _renumbered(members: Ragged, is_victim: Mask) -> Ragged:
    kept = is_victim[members.values]
    lengths = np.bincount(members.row_of_each_value()[kept], minlength=len(members))
    return Ragged.from_lengths(lengths, (is_victim.cumsum() - 1)[members.values[kept]])
