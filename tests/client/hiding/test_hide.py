import math
from collections import Counter
from fractions import Fraction

import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import veilmine
from tests.support import oracle
from tests.support.harness import hide_afresh
from veilmine import HidingError, InputError, SensitiveItem, SensitiveItemset, SensitiveRule
from veilmine.hiding import pipeline
from veilmine.hiding.methods import sanitise
from veilmine.hiding.methods.registry import METHODS


def secrets_among(names):
    lists = st.lists(st.sampled_from(names), min_size=1, max_size=3, unique=True).map(tuple)
    rules = lists.filter(lambda items: len(items) > 1).flatmap(
        lambda items: st.integers(1, len(items) - 1).map(
            lambda cut: SensitiveRule(items[:cut], items[cut:])
        )
    )
    return st.lists(
        lists.map(SensitiveItemset) | rules | st.sampled_from(names).map(SensitiveItem),
        min_size=1,
        max_size=4,
    )


def mined(baskets, share, confidence):
    itemsets = oracle.itemsets(baskets, math.ceil(share * len(baskets)))
    return set(itemsets), oracle.rules(itemsets, confidence)


def is_secret_itemset(itemset, secrets):
    return any(
        isinstance(each, SensitiveItemset) and set(each.items) <= itemset for each in secrets
    )


def is_secret_rule(rule, secrets):
    left, right = rule
    return (
        is_secret_itemset(left | right, secrets)
        or any(SensitiveItem(item) in secrets for item in left | right)
        or rule in oracle.rules_of(each for each in secrets if isinstance(each, SensitiveRule))
    )


@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=60)
@given(
    baskets=oracle.random_baskets.map(lambda baskets: [*baskets, ["a", "b", "bystander"]]),
    share=st.sampled_from([Fraction(1, 100), Fraction(1, 10), Fraction(1, 3), Fraction(1, 2)]),
    confidence=oracle.confidences,
    margin=st.booleans(),
    data=st.data(),
)
def test_the_oracle_finds_no_secret_and_the_same_cost(
    shared, method, baskets, share, confidence, margin, data
):
    bought = Counter(item for basket in baskets for item in basket)
    secrets = data.draw(secrets_among(sorted(bought.keys() - {"bystander"})))
    if not METHODS[method].takes_itemsets:
        secrets = [each for each in secrets if not isinstance(each, SensitiveItemset)]
        secrets = secrets or [SensitiveRule(("a",), ("b",))]
    options = {"min_support": share, "min_confidence": confidence, "margin": margin}
    shared.unlink(missing_ok=True)
    try:
        report = hide_afresh(baskets, secrets, shared, method=method, **options)
    except HidingError:
        # Only inventing can run out of baskets.
        if not METHODS[method].invents or shared.exists():
            raise
        return

    written = oracle.read_shared(shared)
    kept = Counter(item for basket in written for item in basket)
    assert kept + Counter(report.removed) == bought + Counter(report.invented)
    assert METHODS[method].invents or not report.invented
    assert len(written) <= len(baskets) + sum(report.moved.values())
    before, after = (len(mined(sales, share, confidence)[0]) for sales in (baskets, written))
    assert (report.hiding_ratio, report.misses_cost) == (
        after / before if before else 1,
        before - after,
    )
    kinds = zip(
        mined(baskets, share, confidence),
        mined(written, share, confidence),
        (is_secret_itemset, is_secret_rule),
        (report.itemsets, report.rules),
        strict=True,
    )
    for before, after, is_secret, effects in kinds:
        assert not any(is_secret(pattern, secrets) for pattern in after)
        others = {pattern for pattern in before if not is_secret(pattern, secrets)}
        if METHODS[method].hides_links:
            # Patterns with a hidden link are no loss, and which links those are is its own choice.
            assert effects.lost <= len(others - after)
            assert effects.ghosts <= len(after - others)
            continue
        assert vars(effects) == {
            "before": len(others),
            "lost": len(others - after),
            "ghosts": len(after - others),
        }


@pytest.mark.parametrize("method", ["best", "minfia", "swa"])
def test_each_secret_has_its_own_margin(shared, method):
    pairs = [(f"a{number}", f"b{number}") for number in range(30)]
    baskets, secrets = [list(pair) for pair in pairs] * 150, list(map(SensitiveItemset, pairs))

    def counts(sales, secrets, **options):
        report = hide_afresh(sales, secrets, shared, min_count=100, method=method, **options)
        return [outcome.after.count for outcome in report.outcomes]

    drawn = counts(baskets, secrets)
    assert 70 <= min(drawn) < 76 < 89 < max(drawn) <= 95
    assert counts([["B7", "A7", "other"]] * 400, secrets[7:8]) == drawn[7:8]
    assert counts(baskets, secrets, private_folder=oracle.private_folder(shared.parent, 1)) != drawn
    assert counts(baskets, secrets, margin=False) == [99] * 30


@pytest.mark.parametrize("method", ["best", "dsr", "isl"])
def test_confidences_get_a_margin_too(shared, method):
    baskets = [[f"{side}{number}" for side in "ab"] for number in range(20)] * 200
    secrets = [f"a{number} => b{number}" for number in range(20)]
    report = hide_afresh(baskets, secrets, shared, min_count=5, min_confidence=0.8, method=method)
    shares = [outcome.after.confidence / 0.8 for outcome in report.outcomes]
    assert 0.69 < min(shares) < 0.78 < 0.87 < max(shares) <= 0.95


def test_a_secret_just_under_the_threshold_is_lowered_too(shared):
    (outcome,) = hide_afresh([["a", "b"]] * 99, ["a, b"], shared, min_count=100).outcomes
    assert not outcome.before.found
    assert 70 <= outcome.after.count <= 95


def test_a_nested_secret_adds_nothing(shared):
    baskets = oracle.shop(1, 300)
    alone, nested = (
        hide_afresh(baskets, secrets, shared, min_count=20, margin=False, method="minfia")
        for secrets in (["i0, i1"], ["i0, i1, i2", "I1, i0", "i0, i1"])
    )
    assert (len(nested.outcomes), nested.removed) == (2, alone.removed)


@pytest.mark.parametrize("method", ["best", "iga"])
def test_the_same_run_gives_the_same_file(shared, method):
    baskets, secrets = oracle.shop(2, 400), ["i0, i1", "i2 => i0", "item: i5"]

    def written(sales, secrets, **options):
        thresholds = {"min_count": 20, "min_confidence": 0.4}
        hide_afresh(sales, secrets, shared, method=method, **thresholds, **options)
        return shared.read_bytes()

    first = written(baskets, secrets)
    assert written(baskets[::-1], secrets[::-1]) == first
    assert (
        written(baskets, secrets, private_folder=oracle.private_folder(shared.parent, 1)) != first
    )


def test_removals_avoid_a_fragile_itemset(shared):
    baskets = [["a", "b", "c"]] * 9 + [["a", "c"], ["b", "c"]] + [["a", "b"]] * 9
    report = hide_afresh(baskets, ["a, b"], shared, min_count=10, margin=False)
    assert (sum(report.removed.values()), report.itemsets.lost) == (9, 0)


def test_a_secret_that_was_not_minable_costs_nothing(shared):
    report = hide_afresh(oracle.PAPER_BASKETS, ["salt, BREAD", "Bread, Salt"], shared, min_count=2)
    assert [(str(each.secret), each.before.found) for each in report.outcomes] == [
        ("Bread, Salt", False)
    ]
    assert sorted(map(sorted, oracle.read_shared(shared))) == sorted(
        map(sorted, oracle.PAPER_BASKETS)
    )


def test_baskets_are_shuffled_and_names_stay_text(shared):
    baskets = [[f"item {number:02}", "=cmd|x", "Salt, coarse"] for number in range(50)]
    hide_afresh(baskets, ["item 00, item 01"], shared, min_count=2)
    written = [sorted(basket) for basket in veilmine.read_baskets(shared)]
    assert sorted(written) == [sorted(basket) for basket in baskets] != written
    assert shared.read_text().startswith("basket,item\n1,'=cmd|x\n")


def test_an_empty_list_is_refused(shared):
    with pytest.raises(InputError, match="Nothing to hide"):
        hide_afresh(oracle.PAPER_BASKETS, [], shared, min_count=2)


@pytest.mark.parametrize(
    ("secret", "message"),
    [
        ("Mlik, Sugar", 'Did you mean "Milk"'),
        ("item: Caviar", 'No item is called "Caviar"'),
        ("Milk => milk, Rice", "both sides"),
    ],
)
def test_a_bad_secret_writes_nothing(shared, secret, message):
    with pytest.raises(InputError, match=message):
        hide_afresh(oracle.PAPER_BASKETS, [secret], shared, min_count=2, min_confidence=0.5)
    assert not shared.exists()


def test_removing_everything_is_refused(shared):
    with pytest.raises(HidingError, match="every purchase"):
        hide_afresh([["a"]], ["a"], shared, min_count=1)


@pytest.mark.parametrize("secret", ["Milk, Sugar", "Sugar => Milk", "item: Salt"])
def test_a_method_that_fails_is_caught(shared, monkeypatch, secret):
    monkeypatch.setattr(sanitise, "_meet_thresholds", lambda *_: None)
    with pytest.raises(HidingError, match="can still be mined"):
        hide_afresh(oracle.PAPER_BASKETS, [secret], shared, min_count=2, min_confidence=0.5)
    assert not list(shared.parent.iterdir())


def test_the_check_is_of_the_file_on_disk(shared, monkeypatch):
    write = pipeline.write_shared

    def lose_the_last_line(lines, names, path):
        write(lines, names, path)
        path.write_text("".join(path.read_text().splitlines(keepends=True)[:-1]))

    monkeypatch.setattr(pipeline, "write_shared", lose_the_last_line)
    with pytest.raises(HidingError, match="did not read back"):
        hide_afresh(oracle.PAPER_BASKETS, ["Milk, Sugar"], shared, min_count=2)
    assert not list(shared.parent.iterdir())


@pytest.mark.parametrize(
    ("secrets", "text"),
    [
        (pd.DataFrame({"antecedents": [frozenset("a")], "consequents": [{"b"}]}), "a => b"),
        (pl.DataFrame({"antecedents": [["a"]], "consequents": [["b"]]}), "a => b"),
        (pd.DataFrame({"itemsets": [frozenset("ab")]}), "a, b"),
        ([frozenset("ab")], "a, b"),
    ],
)
def test_secrets_as_a_notebook_holds_them(shared, secrets, text):
    sales = [["a", "b"]] * 5 + [["c"]]
    report = hide_afresh(sales, secrets, shared, min_count=3, min_confidence="50%")
    assert [
        (str(each.secret), each.before.found, each.after.found) for each in report.outcomes
    ] == [(text, True, False)]
