"""Everything that hiding should achieve or spare, as goals of one form.

A goal compares the count of a whole itemset with max(bound, ratio x the count of an antecedent).
Secrets and ghost rules must stay under that limit, and what is worth keeping must reach it. An
itemset has a ratio of 0. Only the goals that a removal could touch are kept.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from veilmine.hiding.editable_sales import EditableSales
from veilmine.hiding.keys import PER_MILLE
from veilmine.hiding.methods.inputs import MethodInputs
from veilmine.hiding.mined_patterns import MinedPatterns
from veilmine.hiding.targets import Ceiling, Items, Pattern
from veilmine_common.errors import LimitError
from veilmine_common.miners.rules import derive_rules
from veilmine_common.miners.tree import (
    ABSENT,
    Children,
    find_child,
    index_children,
    sum_along_paths,
)
from veilmine_common.patterns import ANTECEDENT, COUNT, ITEM, PARENT, ROOT, WHOLE, Triples
from veilmine_common.ragged import Ints, Mask, Ragged, pair_keys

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
# The side of its limit on which a goal's count is to be.
UNDER, OVER = 1, -1
# Puts a confidence that is exactly on its threshold on the side where a miner finds it.
EPSILON = 1e-6

# A rule with less than this share of the confidence is too far off to become a ghost.
_NEAR_RULE = Fraction(3, 5)
# Patterns that stay are left a random distance from a threshold, up to this share of it.
_WIDEST_PAD = 0.3


class ExtendedTree:
    """The tree of frequent itemsets, with the secrets added that are too rare to be in it.

    Items go by their rank: the miner's own for frequent ones, and then the others.
    """

    def __init__(self, mined: MinedPatterns, sales: EditableSales, extra: Iterable[Items]) -> None:
        frequent = mined.itemsets.labels
        rare = np.setdiff1d(np.arange(sales.item_count), frequent)
        self.item_of_rank = np.concatenate((frequent, rare)).astype(np.int32)
        self.rank_of_item = np.argsort(self.item_of_rank).astype(np.int32)
        self._children = index_children(mined.tree)
        self._mined_rows = len(mined.tree)
        self._added: dict[tuple[int, int], int] = {}
        counted = {self.row_of(items): items for items in extra}

        added = np.array([(*edge, 0) for edge in self._added], dtype=np.int32).reshape(-1, 3)
        self.tree = np.concatenate((mined.tree, added))
        self.counts: Ints = self.tree[:, COUNT].astype(np.int64)
        for row, items in counted.items():
            if row >= self._mined_rows:
                self.counts[row] = len(sales.holders(items))

    def row_of(self, items: Items) -> int:
        """The row of an itemset, which is added if the tree lacks it."""
        row = ROOT
        for rank in sorted(self.rank_of_item[list(items)].tolist()):
            child = find_child(self._children, row, rank) if row < self._mined_rows else ABSENT
            if child == ABSENT:
                child = self._added.setdefault((row, rank), self._mined_rows + len(self._added))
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


class RemovalProblem(NamedTuple):
    """The goals within reach of a removal, and the itemsets and items that they involve.

    Itemsets are numbered afresh from 0, and so are victims: the items of exposed secrets.
    """

    goals: Goals
    counts: Ints
    victims_of_itemset: Ragged
    # The itemsets of the secrets that are over their ceilings.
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

    def by_rank(self, sales: EditableSales, is_wanted: Mask) -> Ragged:
        """The wanted baskets, with their items as ranks."""
        baskets, items = sales.purchases()
        chosen = is_wanted[baskets]
        position: Ints = np.cumsum(is_wanted, dtype=np.int32) - 1
        ranks = self.rank_of_item[items[chosen]]
        return Ragged.from_pairs(position[baskets[chosen]], ranks, int(is_wanted.sum()))


def excesses(goals: Goals, counts: NDArray[Any]) -> NDArray[np.float64]:
    """By how many baskets each goal is missed. At 0 or less it is met."""
    limits = np.maximum(goals["bound"], goals["ratio"] * counts[goals["antecedent"]] - EPSILON)
    excess: NDArray[np.float64] = goals["side"] * (counts[goals["whole"]] - limits)
    return excess


def problem_for(
    sales: EditableSales, mined: MinedPatterns, exceeded: list[Ceiling], inputs: MethodInputs
) -> RemovalProblem:
    """The problem of meeting these ceilings, and those of all the named secrets."""
    # A secret that is under its ceiling must not be pushed back over it.
    patterns = sorted(
        {*inputs.targets.patterns, *(ceiling.pattern for ceiling in exceeded)}, key=Pattern.order
    )
    ceilings = inputs.draws.ceilings(patterns, mined.min_count, inputs.targets.min_confidence)
    return problem_with_ceilings(sales, mined, ceilings, inputs)


def problem_with_ceilings(
    sales: EditableSales, mined: MinedPatterns, ceilings: list[Ceiling], inputs: MethodInputs
) -> RemovalProblem:
    """The problem of meeting just these ceilings."""
    extended = ExtendedTree(
        mined, sales, [side for ceiling in ceilings for side in ceiling.pattern]
    )
    secrets = _secret_goals(ceilings, extended)
    others = (
        _itemset_goals(mined, inputs),
        _rule_goals(mined, secrets, inputs),
    )
    goals = np.concatenate((secrets, *others), dtype=GOAL)

    exposed = goals[goals["is_secret"] & (excesses(goals, extended.counts) > 0)]
    members = extended.members(exposed["whole"])
    # Lowering the support is the longer way, so it bounds what each victim can lose.
    removals = np.repeat(extended.counts[exposed["whole"]] - exposed["bound"], members.lengths())
    most_removed = np.bincount(members.values, removals, sales.item_count).astype(np.uint64)
    most_lost = sum_along_paths(extended.tree, most_removed).astype(np.int64)
    goals = goals[_within_reach(goals, extended.counts, most_lost)]

    rows = np.unique(np.concatenate(([ROOT], goals["whole"], goals["antecedent"])))
    itemset_of_row = np.full(len(extended.tree), ABSENT, dtype=np.int32)
    itemset_of_row[rows] = np.arange(len(rows))
    for side in ("whole", "antecedent"):
        goals[side] = itemset_of_row[goals[side]]
    is_victim = most_removed > 0
    return RemovalProblem(
        goals,
        extended.counts[rows],
        _renumbered(extended.members(rows), is_victim),
        np.isin(rows, exposed["whole"]),
        extended.item_of_rank[is_victim],
        extended.rank_of_item,
        extended.paths_to(rows[most_lost[rows] > 0]),
        itemset_of_row,
    )


def _secret_goals(ceilings: list[Ceiling], extended: ExtendedTree) -> Goals:
    return _goals(
        [extended.row_of(ceiling.pattern.whole) for ceiling in ceilings],
        [extended.row_of(ceiling.pattern.antecedent) for ceiling in ceilings],
        [ceiling.most for ceiling in ceilings],
        [float(ceiling.ratio) for ceiling in ceilings],
        UNDER,
        is_secret=True,
    )


def _itemset_goals(mined: MinedPatterns, inputs: MethodInputs) -> Goals:
    """The goals that keep other itemsets frequent."""
    rows = np.flatnonzero(mined.keepable)
    pads = inputs.draws.pads(mined.sums(inputs.draws.word_of_item)[rows], 0)
    return _goals(rows, ROOT, _padded_count(mined, rows, pads), 0, OVER, is_secret=False)


def _rule_goals(mined: MinedPatterns, secrets: Goals, inputs: MethodInputs) -> Goals:
    """The goals that keep rules on their side of the thresholds, but hide sensitive items' ones."""
    if inputs.targets.min_confidence is None:
        return np.empty(0, dtype=GOAL)
    numerator, denominator = inputs.targets.min_confidence.as_integer_ratio()
    rules = _rules_and_near_rules(mined, inputs)
    has_item = mined.overlap(frozenset(inputs.targets.items))[rules[:, WHOLE]] > 0
    is_named = np.isin(
        pair_keys(rules[:, WHOLE], rules[:, ANTECEDENT]),
        pair_keys(secrets["whole"], secrets["antecedent"]),
    )
    matters = mined.keepable[rules[:, WHOLE]] & ~is_named
    matters &= ~has_item | mined.have_one_consequent(rules)
    (whole, antecedent, _), has_item = rules[matters].T, has_item[matters]

    count, antecedent_count = mined.tree[[whole, antecedent], COUNT].astype(np.int64)
    is_found = count * denominator >= antecedent_count * numerator
    words = mined.sums(inputs.draws.word_of_item)
    threshold = numerator / denominator
    room = np.clip(
        count / antecedent_count - threshold, *np.array([-1, 1]) * _WIDEST_PAD * threshold
    )
    ratio = threshold + room * inputs.draws.pads(words[whole], words[antecedent])
    floor = _padded_count(mined, whole, inputs.draws.pads(words[whole], 0))
    is_kept = is_found & ~has_item
    bound = np.where(is_kept, floor, mined.min_count - 1)

    exposed = is_found & has_item
    bound[exposed], per_mille = inputs.draws.depths(
        words[whole[exposed]], words[antecedent[exposed]], mined.min_count
    )
    ratio[exposed] = threshold * per_mille / PER_MILLE
    return _goals(whole, antecedent, bound, ratio, np.where(is_kept, OVER, UNDER), has_item)


def _within_reach(goals: Goals, counts: Ints, most_lost: Ints) -> Mask:
    """The goals that could be missed, if no itemset loses more than this."""
    whole, antecedent = goals["whole"], goals["antecedent"]
    worst_loss = np.where(goals["side"] == OVER, most_lost[whole], most_lost[antecedent])
    could_be_missed: Mask = excesses(goals, counts) + worst_loss > 0
    return could_be_missed


def _rules_and_near_rules(mined: MinedPatterns, inputs: MethodInputs) -> Triples:
    confidence = (inputs.targets.min_confidence or 0) * _NEAR_RULE
    # Too many near rules only cost the guard against ghosts, which the report still counts.
    with suppress(LimitError):
        # Rounded down to a short fraction, so that its products with counts fit in 64 bits.
        lower = Fraction(int(confidence * 2**20), 2**20)
        return derive_rules(mined.tree, lower, inputs.on_progress)
    return mined.rules


def _padded_count(mined: MinedPatterns, rows: Ints, pads: NDArray[np.float64]) -> Ints:
    """The count that each itemset is to keep, so that they do not pile up at the threshold."""
    room = mined.tree[rows, COUNT] - float(mined.min_count)
    widest = np.minimum(room, _WIDEST_PAD * mined.min_count)
    return np.array(mined.min_count + pads * (widest + 1), dtype=np.int64)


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


def _renumbered(members: Ragged, is_victim: Mask) -> Ragged:
    kept = is_victim[members.values]
    lengths = np.bincount(members.row_of_each_value()[kept], minlength=len(members))
    return Ragged.from_lengths(lengths, (is_victim.cumsum() - 1)[members.values[kept]])
