"""Everything that hiding should achieve or spare, in one form.

A goal compares the count of a whole itemset with max(bound, ratio x the count of an antecedent).
Secrets and ghost rules must stay under that limit, and what is worth keeping must reach it.
An itemset has a ratio of 0.
"""

from contextlib import suppress
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from veilmine.hiding.aims import PER_MILLE, Aim
from veilmine.hiding.best.forest import Forest
from veilmine.hiding.brief import Brief
from veilmine.hiding.findings import Findings
from veilmine_common.errors import LimitError
from veilmine_common.miners.rules import derive_rules
from veilmine_common.patterns import ANTECEDENT, COUNT, ROOT, WHOLE, Table
from veilmine_common.ragged import Ints, Mask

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
