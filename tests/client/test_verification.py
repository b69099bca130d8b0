"""Results that are consistent in themselves, and wrong."""

import random
from fractions import Fraction

import numpy as np
import pytest

from tests.harness import mine_in_process
from veilmine import VerificationError
from veilmine.outsourcing import verification
from veilmine.outsourcing.verification import Slices, verify
from veilmine.reading.baskets import baskets_from_lists
from veilmine.rules.tables import ItemsetTable, RuleTable
from veilmine_common.miners.database import Database
from veilmine_common.patterns import Task
from veilmine_common.progress import ignore_progress
from veilmine_common.ragged import Ragged

TASK = Task(3, Fraction(9, 10))


@pytest.fixture(scope="module")
def shop():
    chance = random.Random(1)
    weights = [1 / rank for rank in range(5, 205)]
    lists = [chance.choices(range(200), weights, k=9) for _ in range(4000)]
    baskets = baskets_from_lists(lists)
    database = Database.of_baskets(baskets.contents, len(baskets.items), TASK.min_count)
    return baskets, mine_in_process(lists, TASK), database


def without(itemsets, dropped):
    kept = ~np.isin(np.arange(len(itemsets)), dropped)
    members = itemsets.members.keeping(np.repeat(kept, itemsets.members.lengths()))
    return ItemsetTable(itemsets.names, members, itemsets.counts[kept])


def altered(itemsets, chosen):
    counts = itemsets.counts.copy()
    counts[chosen] += 1
    return ItemsetTable(itemsets.names, itemsets.members, counts)


def with_invented(itemsets, chosen):
    """Each chosen itemset becomes another, with its first item changed."""
    values = itemsets.members.values.copy()
    firsts = itemsets.members.starts[chosen]
    values[firsts] = (values[firsts] + 1) % len(itemsets.names)
    return ItemsetTable(itemsets.names, Ragged(itemsets.members.starts, values), itemsets.counts)


def is_caught(itemsets, database, chance):
    """By the slices alone, without the checks of consistency that come first."""
    slices = Slices(itemsets, database)
    try:
        slices.compare(
            slices.enough_of(chance.permutation(database.item_count)), TASK, ignore_progress
        )
    except VerificationError:
        return True
    return False


def test_an_honest_result_passes_and_says_how_much_was_checked(shop, monkeypatch):
    baskets, rules, database = shop
    assert not any(
        is_caught(rules.itemsets, database, np.random.default_rng(seed)) for seed in range(20)
    )
    assert "whole result" in verify(rules, baskets, TASK, False, ignore_progress)
    monkeypatch.setattr(verification, "CHEAP_ITEMSETS", 1000)
    assert "secret slices" in verify(rules, baskets, TASK, False, ignore_progress)
    assert "whole result" in verify(rules, baskets, TASK, True, ignore_progress)


@pytest.mark.parametrize("tamper", [without, altered, with_invented])
def test_tampering_with_a_random_hundredth_is_caught_999_times_in_1000(shop, tamper):
    _, rules, database = shop
    itemsets = rules.itemsets
    assert len(itemsets) > 10 * verification.LEAST_ITEMSETS
    caught = 0
    for seed in range(1000):
        chance = np.random.default_rng(seed)
        chosen = chance.choice(np.arange(200, len(itemsets)), len(itemsets) // 100, replace=False)
        caught += is_caught(tamper(itemsets, chosen), database, chance)
    assert caught >= 999


def test_one_omission_is_caught_about_one_time_in_ten(shop):
    _, rules, database = shop
    itemsets = without(rules.itemsets, [len(rules.itemsets) - 1])
    assert (
        30
        <= sum(is_caught(itemsets, database, np.random.default_rng(seed)) for seed in range(400))
        <= 80
    )


@pytest.mark.parametrize(
    ("tamper", "position", "fault"),
    [(without, -1, "recount"), (without, 200, "lacks a subset"), (altered, 200, "recount")],
)
def test_a_full_check_finds_one_change(shop, tamper, position, fault):
    baskets, rules, _ = shop
    itemsets = tamper(rules.itemsets, [position % len(rules.itemsets)])
    with pytest.raises(VerificationError, match=fault):
        verify(
            RuleTable(itemsets, rules.parts[:0], len(baskets)),
            baskets,
            Task(3),
            True,
            ignore_progress,
        )


def test_one_omitted_rule_is_always_caught(shop, monkeypatch):
    baskets, rules, _ = shop
    monkeypatch.setattr(verification, "CHEAP_ITEMSETS", 0)
    with pytest.raises(VerificationError, match="rule is missing"):
        verify(
            RuleTable(rules.itemsets, rules.parts[1:], len(baskets)),
            baskets,
            TASK,
            False,
            ignore_progress,
        )


def test_a_result_with_nothing_in_it_passes():
    rules = mine_in_process([["a"]], Task(2, Fraction(1)))
    assert "whole" in verify(
        rules, baskets_from_lists([["a"]]), Task(2, Fraction(1)), False, ignore_progress
    )
