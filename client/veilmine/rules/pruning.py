"""Rules that a shorter rule beats, and rules that chance could explain."""

import itertools
import math

import numpy as np

from veilmine.rules.evidence import LEFT, log_chances
from veilmine.rules.subsets import by_length
from veilmine.rules.tables import RuleTable
from veilmine_common.limits import LONGEST_ITEMSET
from veilmine_common.patterns import ANTECEDENT, WHOLE
from veilmine_common.ragged import Floats, Mask

ALPHA = 0.05
CORRECTIONS = ("search", "bonferroni", "holm", "fdr", "none")
# A p-value that is exactly on its level must not be lost to the rounding of logarithms.
_ROUNDING = 1e-9


def redundant(rules: RuleTable) -> Mask:
    """Where a part of the left side predicts the same right side at least as confidently.

    This is an improvement of zero or less (Bayardo, Agrawal and Gunopulos).
    """
    beaten = np.zeros(len(rules), dtype=np.bool_)
    for rows, items in by_length(rules.itemsets.members, rules.parts[:, ANTECEDENT]):
        length = items.shape[1]
        choices = (itertools.combinations(range(length), size) for size in range(1, length))
        # Dropping a single item settles most rules, so few meet all the larger choices.
        for dropped in itertools.chain.from_iterable(choices):
            index = rules.itemsets.subsets
            whole, left = rules.parts[rows, WHOLE], rules.parts[rows, ANTECEDENT]
            words = index.word_of_item[items[:, dropped]].sum(axis=1, dtype=np.uint64)
            is_beaten = (
                index.count(index.keys[whole] - words) * rules.itemsets.counts[left]
                >= index.count(index.keys[left] - words) * rules.itemsets.counts[whole]
            )
            beaten[rows[is_beaten]] = True
            rows, items = rows[~is_beaten], items[~is_beaten]
            if not len(rows):
                break
    return beaten


def significant(rules: RuleTable, mined: RuleTable, alpha: float, correction: str) -> Mask:
    """Where every item on the left raises the odds of the right side by more than chance would.

    The correction counts all that was `mined`, so a filter never makes a rule pass.
    """
    return passes(log_chances(rules, LEFT), rules, mined, alpha, correction)


def passes(
    chances: Floats, rules: RuleTable, mined: RuleTable, alpha: float, correction: str
) -> Mask:
    level: Floats | float = math.log(alpha)
    if correction == "search":
        level -= _log_search_sizes(mined)[rules.lengths()]
    elif correction == "bonferroni":
        level -= math.log(max(len(mined), 1))
    elif correction != "none":
        family = chances if len(rules) == len(mined) else log_chances(mined, LEFT)
        level = _stepwise_level(np.sort(family), alpha, correction)
    return chances <= level + _ROUNDING


def _log_search_sizes(mined: RuleTable) -> Floats:
    """By length, how many rules the frequent items could form (Webb's layered critical values).

    Half of alpha goes to the pairs, a quarter to the triples and so on, so all add up to alpha.
    """
    items = int(np.count_nonzero(mined.itemsets.members.lengths() == 1))
    return np.array(
        [
            math.log(max(math.comb(items, length) * (2**length - 2) * 2**length // 2, 1))
            for length in range(LONGEST_ITEMSET + 1)
        ]
    )


def _stepwise_level(rising: Floats, alpha: float, correction: str) -> float:
    """The greatest chance that Holm's procedure, or Benjamini and Hochberg's, accepts."""
    ranks = np.arange(1, len(rising) + 1)
    if correction == "holm":
        accepted = np.logical_and.accumulate(rising <= np.log(alpha / ranks[::-1]) + _ROUNDING)
    else:
        accepted = rising <= np.log(alpha * ranks / len(ranks)) + _ROUNDING
    return float(rising[accepted].max(initial=-np.inf))
