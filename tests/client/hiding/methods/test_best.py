import itertools
import random
from collections import Counter
from fractions import Fraction

import pytest

from tests.support import oracle
from tests.support.harness import hide_afresh
from veilmine.hiding.methods.best import moves


def damage_of(report):
    return report.itemsets.lost + (report.rules.lost + report.rules.ghosts if report.rules else 0)


def least_damage(baskets, left, right, confidence):
    """Tries every way of taking one of the secret's items from the baskets that hold it."""
    whole = left | right

    def patterns(sales):
        itemsets = oracle.itemsets(sales, 2)
        return set(itemsets) | (oracle.rules(itemsets, confidence) if confidence else set())

    def is_secret(pattern):
        return pattern == (left, right) if confidence else whole <= pattern

    kept = set(itertools.filterfalse(is_secret, patterns(baskets)))
    ways = [[each, *(each - {item} for item in whole if whole <= each)] for each in baskets]
    results = map(patterns, itertools.product(*ways))
    return min(len(kept ^ found) for found in results if not any(map(is_secret, found)))


@pytest.mark.parametrize("confidence", [None, Fraction(1, 2)])
def test_small_cases_come_close_to_the_optimum(shared, confidence):
    gaps = []
    for seed in range(40):
        chance = random.Random(seed)
        baskets = [{"a", "b", *chance.sample("cde", chance.randint(0, 2))} for _ in range(4)]
        baskets += [set(chance.sample("abcde", 2)) for _ in range(6)]
        secret = "a => b" if confidence else "a, b"
        options = {"min_count": 2, "min_confidence": confidence, "margin": False}
        report = hide_afresh(baskets, [secret], shared, **options)
        least = least_damage(baskets, frozenset("a"), frozenset("b"), confidence)
        gaps.append(damage_of(report) - least)
    assert gaps.count(0) >= 36
    assert max(gaps) <= 2


def test_a_rule_goes_by_confidence_when_that_is_cheaper(shared):
    baskets = [["a", "b"]] * 60 + [["a"]] * 40
    report = hide_afresh(
        baskets, ["a => b"], shared, min_count=10, min_confidence="50%", margin=False
    )
    assert (report.removed, damage_of(report)) == ({"b": 11}, 0)


def test_a_rule_goes_by_support_when_its_consequent_is_fragile(shared):
    """Each b that goes takes two itemsets with it, and all the a's together only one."""
    baskets = [["a", "b", *(f"x{n}{k}" for k in range(2))] for n in range(8)]
    baskets += [["b", f"x{n}{k}"] for n in range(8) for k in range(2)] * 5
    options = {"min_count": 6, "min_confidence": "90%", "margin": False}
    report = hide_afresh(baskets, ["a => b"], shared, **options)
    by_confidence = hide_afresh(baskets, ["a => b"], shared, method="dsr", **options)
    assert (report.removed, by_confidence.removed) == ({"a": 3}, {"b": 1})
    assert damage_of(report) < damage_of(by_confidence)


def test_a_confidence_protects_the_other_rules(shared):
    baskets, secrets = oracle.shop(3, 600), ["i0, i3", "i1, i4", "i2, i5"]
    half = Fraction(1, 2)
    before = oracle.rules(oracle.itemsets(baskets, 25), half)

    def changed_rules(confidence):
        hide_afresh(
            baskets, secrets, shared, min_count=25, min_confidence=confidence, method="best"
        )
        return len(before ^ oracle.rules(oracle.itemsets(oracle.read_shared(shared), 25), half))

    assert changed_rules(half) < 0.8 * changed_rules(None)


def test_baskets_can_be_of_any_length(shared):
    pairs = [[f"a{number}", f"b{number}"] for number in range(200)]
    baskets = [[item for pair in pairs for item in pair], *pairs, *pairs]
    baskets += [[pair[number % 2], "keep"] for number, pair in enumerate(pairs)] * 2
    baskets[0].append("keep")
    report = hide_afresh(baskets, map(", ".join, pairs), shared, min_count=3, margin=False)
    assert (sum(report.removed.values()), report.itemsets.lost) == (200, 0)


def test_batches_cost_little_more_than_one_search(shared, monkeypatch):
    baskets, secrets = oracle.shop(4, 6000), ["i0, i3", "i1, i4", "i2, i5, i6", "i7 => i0"]
    options = {"min_count": 200, "min_confidence": "45%", "margin": False}
    whole = hide_afresh(baskets, secrets, shared, **options)
    monkeypatch.setattr(moves, "ENTRIES_PER_BATCH", 2**15)
    split = hide_afresh(baskets, secrets, shared, **options)
    naive = hide_afresh(baskets, secrets, shared, method="minfia", **options)
    assert split.removed != whole.removed
    assert damage_of(split) - damage_of(whole) < (damage_of(naive) - damage_of(whole)) / 3


def test_kept_itemsets_do_not_pile_up_at_the_threshold(shared):
    baskets = oracle.shop(5, 4000, items=20)
    secrets = [f"i{number}, i{number + 1}" for number in range(8)]

    def on_the_threshold(sales):
        return sum(Counter(oracle.itemsets(sales, 200, 3).values())[at] for at in (200, 201))

    hide_afresh(baskets, secrets, shared, min_count=200, margin=False)
    piled = on_the_threshold(oracle.read_shared(shared))
    hide_afresh(baskets, secrets, shared, min_count=200, method="best")
    assert on_the_threshold(oracle.read_shared(shared)) < piled / 3


def test_baskets_are_not_emptied_when_that_would_lower_the_threshold(shared):
    baskets = [["a"]] * 30 + [["a", "b"]] * 30 + [["c"]] * 39 + [["d"]]
    report = hide_afresh(baskets, ["a"], shared, min_support="40%", margin=False)
    assert (report.baskets, report.itemsets.ghosts) == (100, 0)
