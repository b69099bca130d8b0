import math
from collections import Counter
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import veilmine
from tests import oracle
from veilmine import HidingError, InputError, SensitiveItem, SensitiveItemset, SensitiveRule
from veilmine.hiding import hide as hide_module


@pytest.fixture
def shared(tmp_path):
    return tmp_path / "shared.csv"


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


@settings(max_examples=300)
@given(
    baskets=oracle.random_baskets.map(lambda baskets: [*baskets, ["a", "b", "bystander"]]),
    share=st.sampled_from([Fraction(1, 100), Fraction(1, 10), Fraction(1, 3), Fraction(1, 2)]),
    confidence=oracle.confidences,
    margin=st.booleans(),
    data=st.data(),
)
def test_the_oracle_finds_no_secret_and_the_same_cost(
    shared, baskets, share, confidence, margin, data
):
    bought = Counter(item for basket in baskets for item in basket)
    secrets = data.draw(secrets_among(sorted(bought.keys() - {"bystander"})))
    report = veilmine.hide(
        baskets, secrets, shared, min_support=share, min_confidence=confidence, margin=margin
    )

    written = oracle.read_shared(shared)
    kept = Counter(item for basket in written for item in basket)
    assert kept <= bought
    assert report.removed == bought - kept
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
        assert vars(effects) == {
            "before": len(others),
            "lost": len(others - after),
            "ghosts": len(after - others),
        }


def test_the_margin_is_random_and_within_its_range(shared):
    baskets = [["a", "b"]] * 1500
    reports = [veilmine.hide(baskets, ["a, b"], shared, min_count=1000) for _ in range(10)]
    counts = {report.outcomes[0].after.count for report in reports}
    assert len(counts) > 1
    assert 700 <= min(counts) <= max(counts) <= 950
    report = veilmine.hide(baskets, ["a, b"], shared, min_count=1000, margin=False)
    assert report.outcomes[0].after.count == 999


def test_removals_avoid_a_fragile_itemset(shared):
    baskets = [["a", "b", "c"]] * 9 + [["a", "c"], ["b", "c"]] + [["a", "b"]] * 9
    report = veilmine.hide(baskets, ["a, b"], shared, min_count=10, margin=False)
    assert (sum(report.removed.values()), report.itemsets.lost) == (9, 0)


def test_a_secret_that_was_not_minable_costs_nothing(shared):
    report = veilmine.hide(
        oracle.PAPER_BASKETS, ["salt, BREAD", "Bread, Salt"], shared, min_count=2
    )
    assert [(str(each.secret), each.before.found) for each in report.outcomes] == [
        ("Bread, Salt", False)
    ]
    assert sorted(map(sorted, oracle.read_shared(shared))) == sorted(
        map(sorted, oracle.PAPER_BASKETS)
    )


def test_baskets_are_shuffled_and_names_stay_text(shared):
    baskets = [[f"item {number:02}", "=cmd|x", "Salt, coarse"] for number in range(50)]
    veilmine.hide(baskets, ["item 00, item 01"], shared, min_count=2)
    written = [sorted(basket) for basket in veilmine.read_baskets(shared)]
    assert sorted(written) == [sorted(basket) for basket in baskets] != written
    assert shared.read_text().startswith("basket,item\n1,'=cmd|x\n")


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
        veilmine.hide(oracle.PAPER_BASKETS, [secret], shared, min_count=2, min_confidence=0.5)
    assert not shared.exists()


def test_removing_everything_is_refused(shared):
    with pytest.raises(HidingError, match="every purchase"):
        veilmine.hide([["a"]], ["a"], shared, min_count=1)


@pytest.mark.parametrize("secret", ["Milk, Sugar", "Sugar => Milk", "item: Salt"])
def test_a_method_that_fails_is_caught(shared, monkeypatch, secret):
    monkeypatch.setattr(hide_module, "sanitise", lambda *_: None)
    with pytest.raises(HidingError, match="can still be mined"):
        veilmine.hide(oracle.PAPER_BASKETS, [secret], shared, min_count=2, min_confidence=0.5)
    assert not list(shared.parent.iterdir())


def test_the_check_is_of_the_file_on_disk(shared, monkeypatch):
    write = hide_module.write_shared

    def lose_the_last_line(sales, names, path):
        write(sales, names, path)
        path.write_text("".join(path.read_text().splitlines(keepends=True)[:-1]))

    monkeypatch.setattr(hide_module, "write_shared", lose_the_last_line)
    with pytest.raises(HidingError, match="did not read back"):
        veilmine.hide(oracle.PAPER_BASKETS, ["Milk, Sugar"], shared, min_count=2)
    assert not list(shared.parent.iterdir())
