import math
import random
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from tests.support import oracle
from tests.support.harness import mine_in_process
from veilmine.rules import evidence, filters
from veilmine.rules.evidence import Contingency, log_p_value
from veilmine_common.patterns import Task


def tables_of(rule, baskets, with_right=False):
    """For each item: it against the other side, among the baskets with the rest of its own."""
    sides = [(set(rule.antecedents), set(rule.consequents))]
    for side, other in sides + [sides[0][::-1]] * with_right:
        for item in side:
            among = [set(basket) for basket in baskets if side - {item} <= set(basket)]
            kinds = [(item in basket, other <= basket) for basket in among]
            yield [[kinds.count((one, two)) for two in (True, False)] for one in (True, False)]


def p_value(table):
    (a, b), (c, d) = table
    ways = (math.comb(a + b, a + more) * math.comb(c + d, c - more) for more in range(c + 1))
    return Fraction(sum(ways), math.comb(a + b + c + d, a + c)) if a * d > b * c else 1


def half_g(table):
    (a, b), (c, d) = table
    if a * d <= b * c:
        return 0
    total = a + b + c + d
    cells = ((a, a + b, a + c), (b, a + b, b + d), (c, c + d, a + c), (d, c + d, b + d))
    return sum(n * math.log(n * total / (row * column)) for n, row, column in cells if n)


def linked_shop(seed, size=150):
    chance = random.Random(seed)
    baskets = [set(basket) for basket in oracle.shop(seed, size, items=5)]
    for basket in baskets:
        for needed, item in (({"i0"}, "i4"), ({"i1", "i2"}, "i3")):
            basket |= {item} if needed <= basket and chance.random() < 0.7 else set()
    return [sorted(basket) for basket in baskets]


@given(st.tuples(*[st.integers(0, 3000)] * 4))
def test_the_chance_is_fishers(cells):
    a, b, c, d = cells
    found = log_p_value(Contingency(*np.array([[a], [a + b], [a + c], [a + b + c + d]])))[0]
    expected = stats.hypergeom.logsf(a - 1, sum(cells), a + b, a + c) if a * d > b * c else 0
    assert found == pytest.approx(expected, abs=1e-8)


@settings(max_examples=40)
@given(oracle.random_baskets, oracle.confidences)
def test_redundant_rules_are_those_that_a_shorter_one_beats_or_ties(baskets, confidence):
    rules = mine_in_process(baskets, Task(1, confidence, max_length=5))
    count = oracle.itemsets(baskets, 1)

    def sureness(left, rule):
        return Fraction(count[left | set(rule.consequents)], count[left])

    assert filters.redundant(rules).tolist() == [
        any(
            sureness(part, rule) >= Fraction(rule.count, rule.antecedent_count)
            for part in oracle.subsets(rule.antecedents)
            if len(part) < len(rule.antecedents)
        )
        for rule in rules
    ]


@pytest.mark.parametrize("seed", range(3))
def test_each_correction_keeps_what_its_definition_does(seed):
    baskets = linked_shop(seed)
    rules = mine_in_process(baskets, Task(4, Fraction(3, 10)))
    ps = [float(max(map(p_value, tables_of(rule, baskets)))) for rule in rules]
    items = sum(len(itemset.items) == 1 for itemset in rules.itemsets)
    holm = [p * (len(ps) - rank) for rank, p in enumerate(sorted(ps))]
    adjusted = {
        "none": ps,
        "bonferroni": [p * len(ps) for p in ps],
        "holm": [max(holm[: sorted(ps).index(p) + 1]) for p in ps],
        "fdr": stats.false_discovery_control(ps),
        "search": [
            p * math.comb(items, k) * (2**k - 2) * 2 ** (k - 1)
            for p, k in zip(ps, rules.lengths().tolist(), strict=True)
        ],
    }
    for correction, values in adjusted.items():
        expected = [value <= 0.05 for value in values]
        assert any(expected)
        assert filters.significant(rules, rules, 0.05, correction).tolist() == expected
        # A filter that came first changes no verdict.
        some = rules.at(slice(None, None, 3))
        assert filters.significant(some, rules, 0.05, correction).tolist() == expected[::3]


def test_by_default_nothing_passes_in_sales_that_are_pure_chance():
    passed = {"search": 0, "bonferroni": 0}
    for seed in range(5):
        chance = random.Random(seed)
        baskets = [[item for item in range(60) if chance.random() < 0.04] for _ in range(2000)]
        rules = mine_in_process(baskets, Task(3, Fraction(1, 2)))
        for correction in passed:
            passed[correction] += filters.significant(rules, rules, 0.05, correction).sum()
    assert passed["search"] == 0
    assert passed["bonferroni"] > 5


@pytest.mark.parametrize("varied", [False, True])
@pytest.mark.parametrize("limit", [1, 7, 10_000])
def test_the_ranking_is_by_the_weakest_item(monkeypatch, varied, limit):
    monkeypatch.setattr(evidence, "_RULES_AT_ONCE", 16)
    baskets = linked_shop(1)
    rules = mine_in_process(baskets, Task(4, Fraction(3, 10)))
    listed = list(rules)

    def score(rule):
        both, left, right = rule.count, rule.antecedent_count, rule.consequent_count
        whole = [[both, left - both], [right - both, len(baskets) - left - right + both]]
        return round(min(map(half_g, [whole, *tables_of(rule, baskets, with_right=True)])), 9)

    ranked = sorted(
        listed, key=lambda each: (-score(each), len(each.antecedents + each.consequents))
    )
    if varied:
        items = [frozenset(rule.antecedents + rule.consequents) for rule in ranked]
        ranked = [
            ranked[at] for at in sorted(range(len(items)), key=lambda at: items[at] in items[:at])
        ]
    found = evidence.strongest(rules, limit, varied=varied)
    assert [listed[at] for at in found] == ranked[:limit]


def test_findings_say_what_the_baskets_show(mine):
    baskets = [["Tea", "Milk"]] * 30 + [["Tea"]] * 10 + [["Milk"]] * 20 + [["Bag"]] * 140
    result = mine([*baskets, ["Jam", "Bag"]] * 2, min_count=2, min_confidence="70%")
    assert list(map(str, result.findings())) == [
        "60 of the 80 baskets with Tea also have Milk. "
        "That is 75%, or 3.0 times the usual 25%. Strong evidence.",
        "2 of the 2 baskets with Jam also have Bag. "
        "That is 100%, or 1.4 times the usual 70%. Could be chance.",
    ]
