"""The goals that a removal could touch, over only the itemsets and items that they involve."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from veilmine.hiding.keys import PER_MILLE, Aim
from veilmine.hiding.methods.context import Brief
from veilmine.hiding.mined_patterns import Findings
from veilmine.hiding.sales import Sales
from veilmine.hiding.targets import Items, Pattern
from veilmine_common.errors import LimitError
from veilmine_common.miners.rules import derive_rules
from veilmine_common.miners.tree import (
    ABSENT,
    Children,
    find_child,
    index_children,
    sum_along_paths,
)
from veilmine_common.patterns import ANTECEDENT, COUNT, ITEM, PARENT, ROOT, WHOLE, Table
from veilmine_common.ragged import Ints, Mask, Ragged

# MERGED: The tree of frequent itemsets, with the secrets grafted on that are too rare to be in it.


class Forest:
    """Items go by their rank: the miner's own for frequent ones, and then the others."""

    def __init__(self, findings: Findings, sales: Sales, grafts: Iterable[Items]) -> None:
        frequent = findings.mined.labels
        rare = np.setdiff1d(np.arange(sales.item_count), frequent)
        self.item_of_rank = np.concatenate((frequent, rare)).astype(np.int32)
        self.rank_of_item = np.argsort(self.item_of_rank).astype(np.int32)
        self._mined = index_children(findings.tree)
        self._mined_rows = len(findings.tree)
        self._grafted: dict[tuple[int, int], int] = {}
        counted = {self.row_of(items): items for items in grafts}

        added = np.array([(*edge, 0) for edge in self._grafted], dtype=np.int32).reshape(-1, 3)
        self.tree = np.concatenate((findings.tree, added))
        self.counts: Ints = self.tree[:, COUNT].astype(np.int64)
        for row, items in counted.items():
            if row >= self._mined_rows:
                self.counts[row] = len(sales.holders(items))

    def row_of(self, items: Items) -> int:
        row = ROOT
        for rank in sorted(self.rank_of_item[list(items)].tolist()):
            child = find_child(self._mined, row, rank) if row < self._mined_rows else ABSENT
            if child == ABSENT:
                child = self._grafted.setdefault((row, rank), self._mined_rows + len(self._grafted))
            row = child
        return row

    def members(self, rows: Ints) -> Ragged:
        """The ranks in each of these rows."""
        owners, ranks = [np.empty(0, dtype=np.int32)], [np.empty(0, dtype=np.int32)]
        positions, ancestors = np.arange(len(rows), dtype=np.int32), rows
        while (goes_on := ancestors != ROOT).any():
            positions, ancestors = positions[goes_on], ancestors[goes_on]
            owners.append(positions)
            ranks.append(self.tree[ancestors, ITEM])
            ancestors = self.tree[ancestors, PARENT]
        return Ragged.from_pairs(np.concatenate(owners), np.concatenate(ranks), len(rows))

    def paths_to(self, rows: Ints) -> Children:
        """An index of only the branches that lead to these rows."""
        is_on_path: Mask = np.zeros(len(self.tree), dtype=np.bool_)
        is_on_path[ROOT] = True
        while len(rows := rows[~is_on_path[rows]]):
            is_on_path[rows] = True
            rows = self.tree[rows, PARENT]
        kept = np.flatnonzero(is_on_path)[1:].astype(np.int32)
        kept = kept[np.lexsort((self.tree[kept, ITEM], self.tree[kept, PARENT]))]
        starts = self.tree[kept, PARENT].searchsorted(np.arange(len(self.tree) + 1))
        return Children(starts, kept, self.tree[kept, ITEM])


# MERGED: Everything that hiding should achieve or spare, in one form.
#
# A goal compares the count of a whole itemset with max(bound, ratio x the count of an antecedent).
# Secrets and ghost rules must stay under that limit, and what is worth keeping must reach it.
# An itemset has a ratio of 0.

Goals = NDArray[Any]
GOAL = np.dtype(
    [
        ("bound", np.float64),
        ("ratio", np.float64),
        # What one more basket of excess is thought to cost.
        ("price", np.float64),
        ("whole", np.int32),
        ("antecedent", np.int32),
        ("side", np.int8),
        ("is_secret", np.bool_),
    ],
    align=True,
)
UNDER, OVER = 1, -1
# Puts a confidence that is exactly on its threshold on the side where a miner finds it.
HAIR = 1e-6

# A rule with less than this share of the confidence is too far off to become a ghost.
_NEAR_RULE = Fraction(3, 5)
# Patterns that stay are left a random distance from a threshold, up to this share of it.
_WIDEST_PAD = 0.3


def secret_goals(aims: list[Aim], forest: Forest) -> Goals:
    return _goals(
        [forest.row_of(aim.pattern.whole) for aim in aims],
        [forest.row_of(aim.pattern.antecedent) for aim in aims],
        [aim.most for aim in aims],
        [float(aim.ratio) for aim in aims],
        UNDER,
        is_secret=True,
    )


def itemset_goals(findings: Findings, brief: Brief) -> Goals:
    rows = np.flatnonzero(findings.keepable)
    pads = brief.margins.pads(findings.sums(brief.margins.word_of_item)[rows], 0)
    return _goals(rows, ROOT, _padded_count(findings, rows, pads), 0, OVER, is_secret=False)


def rule_goals(findings: Findings, secrets: Goals, brief: Brief) -> Goals:
    """Rules keep their side of the thresholds, but those of a sensitive item all go under."""
    if brief.targets.min_confidence is None:
        return np.empty(0, dtype=GOAL)
    numerator, denominator = brief.targets.min_confidence.as_integer_ratio()
    rules = _rules_and_near_rules(findings, brief)
    has_item = findings.overlap(frozenset(brief.targets.items))[rules[:, WHOLE]] > 0
    is_named = np.isin(
        _pairs(rules[:, WHOLE], rules[:, ANTECEDENT]),
        _pairs(secrets["whole"], secrets["antecedent"]),
    )
    matters = findings.keepable[rules[:, WHOLE]] & ~is_named
    matters &= ~has_item | findings.have_one_consequent(rules)
    (whole, antecedent, _), has_item = rules[matters].T, has_item[matters]

    count, antecedent_count = findings.tree[[whole, antecedent], COUNT].astype(np.int64)
    is_found = count * denominator >= antecedent_count * numerator
    words = findings.sums(brief.margins.word_of_item)
    threshold = numerator / denominator
    room = np.clip(
        count / antecedent_count - threshold, *np.array([-1, 1]) * _WIDEST_PAD * threshold
    )
    ratio = threshold + room * brief.margins.pads(words[whole], words[antecedent])
    floor = _padded_count(findings, whole, brief.margins.pads(words[whole], 0))
    is_kept = is_found & ~has_item
    bound = np.where(is_kept, floor, findings.min_count - 1)

    exposed = is_found & has_item
    bound[exposed], per_mille = brief.margins.depths(
        words[whole[exposed]], words[antecedent[exposed]], findings.min_count
    )
    ratio[exposed] = threshold * per_mille / PER_MILLE
    return _goals(whole, antecedent, bound, ratio, np.where(is_kept, OVER, UNDER), has_item)


def excesses(goals: Goals, counts: NDArray[Any]) -> NDArray[np.float64]:
    """By how many baskets each goal is missed. At 0 or less it is met."""
    limits = np.maximum(goals["bound"], goals["ratio"] * counts[goals["antecedent"]] - HAIR)
    excess: NDArray[np.float64] = goals["side"] * (counts[goals["whole"]] - limits)
    return excess


def within_reach(goals: Goals, counts: Ints, most_lost: Ints) -> Mask:
    """The goals that could be missed, if no itemset loses more than this."""
    whole, antecedent = goals["whole"], goals["antecedent"]
    worst_loss = np.where(goals["side"] == OVER, most_lost[whole], most_lost[antecedent])
    could_be_missed: Mask = excesses(goals, counts) + worst_loss > 0
    return could_be_missed


def _rules_and_near_rules(findings: Findings, brief: Brief) -> Table:
    confidence = (brief.targets.min_confidence or 0) * _NEAR_RULE
    # Too many near rules only cost the guard against ghosts, which the report still counts.
    with suppress(LimitError):
        # Rounded down to a short fraction, so that its products with counts fit in 64 bits.
        lower = Fraction(int(confidence * 2**20), 2**20)
        return derive_rules(findings.tree, lower, brief.on_progress)
    return findings.rules


def _padded_count(findings: Findings, rows: Ints, pads: NDArray[np.float64]) -> Ints:
    room = findings.tree[rows, COUNT] - float(findings.min_count)
    widest = np.minimum(room, _WIDEST_PAD * findings.min_count)
    return np.array(findings.min_count + pads * (widest + 1), dtype=np.int64)


def _pairs(wholes: Ints, antecedents: Ints) -> Ints:
    return wholes.astype(np.int64) << 32 | antecedents


def _goals(
    whole: Ints | list[int],
    antecedent: ArrayLike,
    bound: ArrayLike,
    ratio: ArrayLike,
    side: ArrayLike,
    is_secret: ArrayLike,
) -> Goals:
    goals = np.zeros(len(whole), dtype=GOAL)
    goals["whole"], goals["antecedent"] = whole, antecedent
    goals["bound"], goals["ratio"] = bound, ratio
    goals["side"], goals["is_secret"] = side, is_secret
    return goals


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
    secrets = secret_goals(aims, forest)
    others = (
        itemset_goals(findings, brief),
        rule_goals(findings, secrets, brief),
    )
    goals = np.concatenate((secrets, *others), dtype=GOAL)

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
