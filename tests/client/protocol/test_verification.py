"""Results that arrive intact and are wrong: those that contradict themselves, then the rest."""

import random
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from tests.support import oracle
from tests.support.harness import mine_in_process
from veilmine import VerificationError
from veilmine.mining.request import select
from veilmine.protocol import verification
from veilmine.protocol.symbols import disguise
from veilmine.protocol.verification import ItemsetSlices, check_result, verify
from veilmine.rules.tables import ItemsetTable, RuleTable
from veilmine.sales.baskets import baskets_from_lists
from veilmine_common.miners.database import Database
from veilmine_common.patterns import COUNT, ITEM, PARENT, Patterns, Task
from veilmine_common.progress import ignore_progress
from veilmine_common.protocol import codecs
from veilmine_common.ragged import Ragged
from veilmine_provider.engines.symbols import mine_symbols

TASK = Task(3, Fraction(9, 10))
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
        mine_in_process(oracle.PAPER_BASKETS, Task(2, Fraction(3, 4)), falsify)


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
    slices = ItemsetSlices(itemsets, database)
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


def test_a_sample_catches_one_omission_about_one_time_in_ten(shop):
    _, rules, database = shop
    itemsets = without(rules.itemsets, [len(rules.itemsets) - 1])
    assert (
        30
        <= sum(is_caught(itemsets, database, np.random.default_rng(seed)) for seed in range(400))
        <= 80
    )


@pytest.mark.parametrize("position", [200, -1])
@pytest.mark.parametrize("tamper", [without, altered, with_invented])
def test_a_full_check_finds_one_change(shop, tamper, position):
    baskets, rules, _ = shop
    itemsets = tamper(rules.itemsets, [position % len(rules.itemsets)])
    with pytest.raises(VerificationError, match="recount"):
        verify(
            RuleTable(itemsets, rules.parts[:0], len(baskets)),
            baskets,
            Task(3),
            True,
            ignore_progress,
        )


def test_a_full_check_finds_two_counts_that_were_swapped(shop):
    baskets, rules, _ = shop
    counts = rules.itemsets.counts.copy()
    counts[[200, -1]] = counts[[-1, 200]]
    swapped = RuleTable(replace(rules.itemsets, counts=counts), rules.parts[:0], len(baskets))
    with pytest.raises(VerificationError, match="recount"):
        verify(swapped, baskets, Task(3), True, ignore_progress)


def test_a_sample_finds_any_missing_subset(shop, monkeypatch):
    baskets, rules, _ = shop
    monkeypatch.setattr(verification, "CHEAP_ITEMSETS", 0)
    lacking = RuleTable(without(rules.itemsets, [200]), rules.parts[:0], len(baskets))
    with pytest.raises(VerificationError, match="lacks a subset"):
        verify(lacking, baskets, Task(3), False, ignore_progress)


def test_a_sample_finds_any_itemset_that_outnumbers_a_subset(shop, monkeypatch):
    baskets, rules, _ = shop
    monkeypatch.setattr(verification, "CHEAP_ITEMSETS", 0)
    counts = rules.itemsets.counts.copy()
    counts[LAST] = len(baskets)
    inflated = RuleTable(replace(rules.itemsets, counts=counts), rules.parts[:0], len(baskets))
    with pytest.raises(VerificationError, match="outnumbers"):
        verify(inflated, baskets, Task(3), False, ignore_progress)


def omit_an_itemset(tree, rules, chance):
    """One that no other builds on, with its rules, so that the rest stays well formed."""
    row = chance.choice(np.setdiff1d(np.arange(1, len(tree)), tree[:, PARENT]))
    tree, rules = np.delete(tree, row, axis=0), rules[(rules != row).all(axis=1)]
    tree[:, PARENT] -= tree[:, PARENT] > row
    return tree, rules - (rules > row).astype(np.int32)


def miscount_an_itemset(tree, rules, chance):
    tree[chance.choice(np.flatnonzero(tree[:, COUNT])), COUNT] += chance.choice([-1, 1])
    return tree, rules


def add_an_itemset(tree, rules, chance):
    parent, other = chance.integers(1, len(tree), 2)
    count = tree[tree[:, COUNT] > 0, COUNT].min()
    return np.vstack([tree, np.int32([parent, tree[other, ITEM], count])]), rules


def omit_a_rule(tree, rules, chance):
    assume(len(rules))
    return tree, np.delete(rules, chance.integers(len(rules)), axis=0)


def add_a_rule(tree, rules, chance):
    assume(len(rules))
    return tree, np.vstack([rules, rules[chance.integers(len(rules)), [0, 2, 1]]])


@pytest.mark.parametrize(
    "task",
    [
        Task(2, Fraction(1, 2)),
        Task(2, Fraction(1, 2), max_length=2),
        Task(1, Fraction(1, 2), top=9),
        Task(2, kind="closed"),
        Task(1, kind="closed", top=5),
        Task(2, kind="maximal"),
    ],
    ids=["all", "max length", "top k", "closed", "top closed", "maximal"],
)
@settings(max_examples=40)
@given(seed=st.integers(0, 2**16), data=st.data())
def test_by_default_no_single_lie_changes_a_result_however_large(monkeypatch, task, seed, data):
    monkeypatch.setattr(verification, "CHEAP_ITEMSETS", 0)
    monkeypatch.setattr(verification, "LEAST_ITEMSETS", 0)
    baskets = baskets_from_lists(oracle.shop(seed, 60))
    sent = disguise(baskets, task.min_count)
    honest = codecs.decode_reply(mine_symbols(task, sent.baskets_of_symbol, ignore_progress))

    def accepted(patterns):
        rules, said = check_result(
            patterns, task, sent.item_of_symbol, baskets, "auto", ignore_progress
        )
        assert "whole result" in said
        return select(rules.itemsets, task, task)[0]

    lies = [omit_an_itemset, miscount_an_itemset, add_an_itemset]
    lie = data.draw(st.sampled_from(lies + [omit_a_rule, add_a_rule] * bool(task.min_confidence)))
    truth = list(accepted(honest))
    false = Patterns(*lie(honest.itemsets.copy(), honest.rules, np.random.default_rng(seed)))
    with suppress(VerificationError):
        # Only an itemset beyond the top k can go unmissed.
        assert list(accepted(false)) == truth
        assert task.top
        assert lie is omit_an_itemset


@pytest.mark.parametrize("in_full", [True, False])
def test_one_omitted_rule_is_always_caught(shop, monkeypatch, in_full):
    baskets, rules, _ = shop
    monkeypatch.setattr(verification, "CHEAP_ITEMSETS", 0)
    with pytest.raises(VerificationError, match="rule is missing"):
        verify(
            RuleTable(rules.itemsets, rules.parts[1:], len(baskets)),
            baskets,
            TASK,
            in_full,
            ignore_progress,
        )


def test_a_result_with_nothing_in_it_passes():
    rules = mine_in_process([["a"]], Task(2, Fraction(1)))
    assert "whole" in verify(
        rules, baskets_from_lists([["a"]]), Task(2, Fraction(1)), False, ignore_progress
    )
