"""A provider whose messages are intact, but whose result contradicts itself."""

from fractions import Fraction

import numpy as np
import pytest

from tests.support.harness import mine_in_process
from tests.support.oracle import PAPER_BASKETS
from veilmine import VerificationError
from veilmine_common.patterns import COUNT, ITEM, PARENT, Patterns, Task

TASK = Task(2, Fraction(3, 4))
LAST = -1


def set_cell(table, row, column, value):
    def falsify(patterns):
        getattr(patterns, table)[row, column] = value(patterns) if callable(value) else value
        return patterns

    return falsify


def repeat_last(table):
    def falsify(patterns):
        rows = getattr(patterns, table)
        return Patterns(**vars(patterns) | {table: np.vstack([rows, rows[LAST]])})

    return falsify


def weaken_a_rule(patterns):
    counts = patterns.itemsets[:, COUNT]
    rule = next(rule for rule in patterns.rules if counts[rule[0]] * 2 == counts[rule[2]])
    rule[1:] = rule[2], rule[1]
    return patterns


@pytest.mark.parametrize(
    ("falsify", "fault"),
    [
        (set_cell("itemsets", LAST, PARENT, 14), "no parent"),
        (set_cell("itemsets", LAST, PARENT, -1), "no parent"),
        (set_cell("itemsets", LAST, ITEM, 5), "not sent"),
        (set_cell("itemsets", LAST, ITEM, -1), "not sent"),
        (set_cell("itemsets", LAST, COUNT, 1), "under the threshold"),
        (set_cell("itemsets", LAST, COUNT, 5), "outnumbers"),
        (set_cell("itemsets", 1, COUNT, 3), "miscounted"),
        (
            set_cell("itemsets", LAST, ITEM, lambda p: p.itemsets[p.itemsets[LAST, PARENT], ITEM]),
            "repeats",
        ),
        (lambda patterns: Patterns(patterns.itemsets[:3], patterns.rules[:0]), "missing"),
        (repeat_last("itemsets"), "itemset comes twice"),
        (repeat_last("rules"), "rule comes twice"),
        (set_cell("rules", 0, 1, 99), "names no itemset"),
        (set_cell("rules", 0, 1, 0), "names no itemset"),
        (set_cell("rules", 0, 1, lambda patterns: patterns.rules[0, 2]), "add up"),
        (weaken_a_rule, "under the confidence"),
    ],
)
def test_an_inconsistent_result_is_refused(falsify, fault):
    with pytest.raises(VerificationError, match=fault):
        mine_in_process(PAPER_BASKETS, TASK, falsify)
