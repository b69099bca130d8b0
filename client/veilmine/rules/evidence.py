"""How well the baskets bear a rule out, which is as well as they bear out its weakest item.

For `a, b => c`, b is tested against c among the baskets with a, and a among those with b. So a
rule gets no credit for what a shorter one already says.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from veilmine.rules.tables import RuleTable, by_length
from veilmine_common.patterns import ANTECEDENT, CONSEQUENT, WHOLE, Triples
from veilmine_common.ragged import Floats, Ints, Mask

_NEGLIGIBLE = 1e-13

LEFT, BOTH_SIDES = (ANTECEDENT,), (ANTECEDENT, CONSEQUENT)
_RULES_AT_ONCE = 2**15


class Contingency(NamedTuple):
    """Many 2 x 2 contingency tables: of `total` baskets, those with both things and with each."""

    both: Ints
    one: Ints
    other: Ints
    total: Ints

    def is_positive(self) -> Mask:
        return self.both * self.total > self.one * self.other

    def negated(self) -> "Contingency":
        """The tables of the one thing with the lack of the other."""
        return self._replace(both=self.one - self.both, other=self.total - self.other)

    def where(self, kept: Mask) -> "Contingency":
        return Contingency(*(counts[kept] for counts in self))

    def cells(self) -> tuple[Ints, Ints, Ints, Ints]:
        both, one, other, total = self
        return both, one - both, other - both, total - one - other + both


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
        cutoff = scores[-1] if len(best) == limit else -np.inf
        more_scores = least_log_ratios(rules.at(more), cutoff)
        best = np.append(best, more[more_scores > cutoff])
        scores = np.append(scores, more_scores[more_scores > cutoff])
        order = np.argsort(-scores, kind="stable")
        if varied:
            order = order[np.sort(np.unique(wholes[best[order]], return_index=True)[1])]
        best, scores = best[order[:limit]], scores[order[:limit]]
    if len(best) < min(limit, len(rules)):
        ranked = strongest(rules, limit, varied=False)
        return np.append(best, ranked[~np.isin(ranked, best)])[:limit]
    return best


def least_log_ratios(rules: RuleTable, cutoff: float) -> Floats:
    """Each rule's least log-likelihood ratio. One that is at most `cutoff` may be too high."""
    return _least(rules, rules.parts, log_likelihood_ratio, BOTH_SIDES, cutoff, with_whole=True)


def log_p_values(rules: RuleTable, sides: Sequence[int]) -> Floats:
    """For each rule, the log of the greatest p-value among the items on these sides."""
    blocks = np.split(rules.parts, range(_RULES_AT_ONCE, len(rules), _RULES_AT_ONCE))
    return -np.concatenate(
        [_least(rules, parts, lambda each: -log_p_value(each), sides, 0.0) for parts in blocks]
    )


def log_likelihood_ratio(tables: Contingency) -> Floats:
    """The log-likelihood ratio against independence, which is G / 2; 0 unless positive.

    It is quick, and orders tables much as Fisher's test does.
    """
    # Swapping the two things must give the same bits, so that a => b ties with b => a.
    both, one, other, total = tables
    few, many = np.minimum(one, other), np.maximum(one, other)
    rows, columns = (few, few, total - few, total - few), (many, total - many) * 2
    score = np.zeros(len(both))
    for cell, row, column in zip(
        Contingency(both, few, many, total).cells(), rows, columns, strict=True
    ):
        score += cell * np.log(np.maximum(cell * total, 1) / np.maximum(row * column, 1))
    return np.where(tables.is_positive(), score, 0.0)


def log_p_value(tables: Contingency) -> Floats:
    """The log of the p-value of Fisher's one-sided exact test; 0 unless positive.

    scipy's takes longer to load than a small job takes, and rounds the strongest to zero.
    """
    is_positive = tables.is_positive()
    positive = tables.where(is_positive)
    _, one, other, total = positive
    above = _log_factorials(one, total - one, other, total - other)
    result = np.zeros(len(is_positive))
    result[is_positive] = (
        above - _log_factorials(total, *positive.cells()) + np.log(_tail_ratio(positive))
    )
    return np.minimum(result, 0.0)


def _log_factorials(*columns: Ints) -> Floats:
    distinct, places = np.unique(np.stack(columns), return_inverse=True)
    logs = np.fromiter(map(math.lgamma, (distinct + 1).tolist()), np.float64, len(distinct))
    summed: Floats = logs[places].sum(axis=0)
    return summed


def _tail_ratio(tables: Contingency) -> Floats:
    """The chance of this overlap or a greater one, over the chance of exactly this one."""
    cells = np.stack(tables.cells()).astype(np.float64)
    ratio, term = np.ones((2, cells.shape[1]))
    unsettled, step = np.arange(len(ratio)), 0
    while len(unsettled):
        both, only_one, only_other, neither = cells
        term *= (only_one - step) * (only_other - step) / ((both + step + 1) * (neither + step + 1))
        ratio[unsettled] += term
        matters = term > _NEGLIGIBLE
        unsettled, term, cells, step = (
            unsettled[matters],
            term[matters],
            cells[:, matters],
            step + 1,
        )
    result: Floats = ratio
    return result


def _least(
    rules: RuleTable,
    parts: Triples,
    statistic: Callable[[Contingency], Floats],
    sides: Sequence[int],
    cutoff: float,
    with_whole: bool = False,
) -> Floats:
    """Each rule's least statistic. Work on a rule stops once it is down to `cutoff`.

    `with_whole` also tests one side against the other, as a side of one item always is.
    """
    itemsets = rules.itemsets
    counts = itemsets.counts[parts]
    starts = itemsets.members.starts
    is_single = starts[parts + 1] - starts[parts] == 1
    plain = is_single[:, sides].any(axis=1) | with_whole
    scores = np.full(len(parts), np.inf)
    both, left, right = counts[plain].T
    scores[plain] = statistic(Contingency(both, left, right, np.full(len(both), rules.baskets)))
    for side in sides:
        longer = np.flatnonzero(~is_single[:, side] & (scores > cutoff))
        for places, items in by_length(itemsets.members, parts[longer, side]):
            index, group = itemsets.subsets, longer[places]
            for column in items.T:
                is_open = scores[group] > cutoff
                rows, word = group[is_open], index.word_of_item[column[is_open]]
                tables = Contingency(
                    counts[rows, WHOLE],
                    counts[rows, side],
                    index.count(index.keys[parts[rows, WHOLE]] - word),
                    index.count(index.keys[parts[rows, side]] - word),
                )
                scores[rows] = np.minimum(scores[rows], statistic(tables))
    return scores
