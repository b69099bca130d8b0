"""How well the baskets bear a rule out, which is as well as they bear out its weakest item.

For `a, b => c`, b is tested against c among the baskets with a, and a among those with b. So a
rule gets no credit for what a shorter one already says.
"""

from collections.abc import Callable, Sequence

import numpy as np

from veilmine.rules.independence import Crossing, log_chance, surprise
from veilmine.rules.subsets import by_length
from veilmine.rules.tables import RuleTable
from veilmine_common.patterns import ANTECEDENT, CONSEQUENT, WHOLE, Table
from veilmine_common.ragged import Floats, Ints

LEFT, BOTH_SIDES = (ANTECEDENT,), (ANTECEDENT, CONSEQUENT)
_RULES_AT_ONCE = 2**15


def strongest(rules: RuleTable, limit: int, *, varied: bool) -> Ints:
    """The positions of the best-founded rules. A tie goes to the shorter, then to the earlier.

    If `varied`, a second rule about the same items, such as b => a after a => b, comes only when
    there are no others left.
    """
    best, scores = np.empty(0, dtype=np.int64), np.empty(0)
    wholes = rules.parts[:, WHOLE]
    shortest_first = np.argsort(rules.lengths(), kind="stable")
    for start in range(0, len(rules), _RULES_AT_ONCE):
        more = shortest_first[start : start + _RULES_AT_ONCE]
        bar = scores[-1] if len(best) == limit else -np.inf
        more_scores = surprises(rules.at(more), bar)
        best = np.append(best, more[more_scores > bar])
        scores = np.append(scores, more_scores[more_scores > bar])
        order = np.argsort(-scores, kind="stable")
        if varied:
            order = order[np.sort(np.unique(wholes[best[order]], return_index=True)[1])]
        best, scores = best[order[:limit]], scores[order[:limit]]
    if len(best) < min(limit, len(rules)):
        ranked = strongest(rules, limit, varied=False)
        return np.append(best, ranked[~np.isin(ranked, best)])[:limit]
    return best


def surprises(rules: RuleTable, bar: float) -> Floats:
    """Each rule's least likelihood ratio, as a log. One that is at most `bar` may be too high."""
    return _least(rules, rules.parts, surprise, BOTH_SIDES, bar, with_whole=True)


def log_chances(rules: RuleTable, sides: Sequence[int]) -> Floats:
    """For each rule, the log of the greatest p-value among the items on these sides."""
    blocks = np.split(rules.parts, range(_RULES_AT_ONCE, len(rules), _RULES_AT_ONCE))
    return -np.concatenate(
        [_least(rules, parts, lambda each: -log_chance(each), sides, 0.0) for parts in blocks]
    )


def _least(
    rules: RuleTable,
    parts: Table,
    statistic: Callable[[Crossing], Floats],
    sides: Sequence[int],
    bar: float,
    with_whole: bool = False,
) -> Floats:
    """Each rule's least statistic. Work on a rule stops once it is down to `bar`.

    `with_whole` also tests one side against the other, as a side of one item always is.
    """
    itemsets = rules.itemsets
    counts = itemsets.counts[parts]
    starts = itemsets.members.starts
    is_single = starts[parts + 1] - starts[parts] == 1
    plain = is_single[:, sides].any(axis=1) | with_whole
    scores = np.full(len(parts), np.inf)
    both, left, right = counts[plain].T
    scores[plain] = statistic(Crossing(both, left, right, np.full(len(both), rules.baskets)))
    for side in sides:
        longer = np.flatnonzero(~is_single[:, side] & (scores > bar))
        for places, items in by_length(itemsets.members, parts[longer, side]):
            index, group = itemsets.subsets, longer[places]
            for column in items.T:
                is_open = scores[group] > bar
                rows, word = group[is_open], index.word_of_item[column[is_open]]
                crossing = Crossing(
                    counts[rows, WHOLE],
                    counts[rows, side],
                    index.count(index.keys[parts[rows, WHOLE]] - word),
                    index.count(index.keys[parts[rows, side]] - word),
                )
                scores[rows] = np.minimum(scores[rows], statistic(crossing))
    return scores
