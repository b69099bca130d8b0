"""The papers' worked examples, with their misprints corrected."""

import pytest

import veilmine
from tests.support import oracle
from tests.support.harness import hide_afresh
from veilmine import HidingError, InputError
from veilmine.hiding.methods import published

FSR_TABLE_I = ["ABC", "ABCD", "BCE", "ACDE", "DE", "AB"]
ISL_TABLE_1 = ["XYD", "Y", "XZD", "XY", "XYD"]
ISL_TABLE_4 = ["XYZ", "XYZ", "XYZ", "XY", "X", "XZ"]


@pytest.fixture
def hide(shared):
    def hide(table, secrets, method, min_count=2, margin=False, **options):
        sales = list(map(list, table))
        report = hide_afresh(
            sales, secrets, shared, method=method, min_count=min_count, margin=margin, **options
        )
        return report, oracle.bag_of(oracle.read_shared(shared))

    return hide


def test_fsr_takes_the_rarest_item_from_every_holder(hide):
    report, written = hide(FSR_TABLE_I, ["A, C, D"], "fsr")
    assert written == oracle.bag_of(["ABC", "ABC", "BCE", "ACE", "DE", "AB"])
    assert (report.frequent_before, report.misses_cost, report.hiding_ratio) == (14, 5, 9 / 14)


@pytest.mark.parametrize(("method", "victim"), [("minfia", "E"), ("maxfia", "C")])
def test_minfia_takes_the_rarest_and_maxfia_the_commonest(hide, method, victim):
    assert hide(FSR_TABLE_I, ["C, E"], method)[0].removed == {victim: 1}


def test_minfia_starts_with_the_baskets_of_least_conflict(hide):
    _, written = hide(["abcd", "ab", "cd", "b", "d"], ["a, b", "c, d"], "minfia")
    assert written == oracle.bag_of(["abcd", "b", "d", "b", "d"])


def test_iga_takes_the_item_that_a_group_shares(hide):
    _, written = hide(["abc", "ab", "ac", "a"], ["a, b", "a, c"], "iga")
    assert written == oracle.bag_of(["bc", "ab", "ac", "a"])


def test_swa_takes_the_shortest_baskets_and_the_item_in_most_of_their_secrets(hide):
    _, written = hide(["abc", "abcxy", "b", "b"], ["a, b", "a, c"], "swa")
    assert written == oracle.bag_of(["bc", "abcxy", "b", "b"])
    assert hide(["ab", "abx", "b"], ["a, b"], "swa")[0].removed == {"b": 1}


def test_swa_shares_the_removals_among_its_windows(hide, monkeypatch):
    table = ["ab"] * 50 + ["abx"] * 50
    assert frozenset("ab") not in hide(table, ["a, b"], "swa", min_count=51)[1]
    monkeypatch.setattr(published, "WINDOW_BASKETS", 2)
    report, written = hide(table, ["a, b"], "swa", min_count=51)
    assert report.outcomes[0].after.count == 50
    assert written[frozenset("ab")] > 0


def test_isl_reaches_75_percent_and_no_further(hide, shared):
    with pytest.raises(HidingError, match="`D => X` can still be mined"):
        hide(ISL_TABLE_1, ["D => X"], "isl", min_confidence="70%")
    with pytest.raises(HidingError, match="`margin=False`"):
        hide(ISL_TABLE_1, ["D => X"], "isl", min_confidence="76%", margin=True)
    assert not list(shared.parent.iterdir())
    report, written = hide(ISL_TABLE_1, ["D => X"], "isl", min_confidence="80%")
    assert written == oracle.bag_of(["XYD", "YD", "XZD", "XY", "XYD"])
    after = report.outcomes[0].after
    assert (after.count / 5, after.confidence, report.invented) == (0.6, 0.75, {"D": 1})


def test_dsr_leaves_40_percent_support_and_two_thirds_confidence(hide):
    report, _ = hide(ISL_TABLE_1, ["D => X"], "dsr", min_confidence="70%")
    after = report.outcomes[0].after
    assert (after.count / 5, after.confidence, report.removed) == (0.4, 2 / 3, {"X": 1})


def test_two_scan_gives_table_6_with_five_removals_where_three_do(hide):
    report, written = hide(ISL_TABLE_4, ["item: X"], "two-scan", 1, min_confidence="50%")
    assert written == oracle.bag_of(["YZ", "YZ", "YZ", "Y", "X", "Z"])
    assert (report.outcomes[0].before.count, report.rules.before) == (10, 2)
    assert (report.removed, report.rules.lost) == ({"X": 5}, 0)
    report, _ = hide(ISL_TABLE_4, ["item: X"], "best", 2, min_confidence="50%")
    assert (report.removed, report.rules.lost) == ({"X": 3}, 0)


def test_invented_purchases_that_breed_itemsets_are_named_as_the_cause(hide):
    rules = [(f"a{number}", "b") for number in range(30)]
    secrets = [" => ".join(rule) for rule in rules]
    with pytest.raises(HidingError, match="invents so many"):
        hide(rules * 3 + ["x"] * 5, secrets, "isl", min_confidence="50%")


def test_hybrid_removes_the_item_on_the_right_and_invents_it_on_the_left(hide):
    table = ["xa"] * 4 + ["xb"] * 8 + ["b"] * 20 + ["c"] * 20
    report, _ = hide(table, ["item: x"], "hybrid", min_confidence="50%")
    assert (report.removed, report.invented) == ({"x": 3}, {"x": 8})


def test_a_method_for_rules_refuses_an_itemset(hide):
    with pytest.raises(InputError, match="hides only rules"):
        hide(ISL_TABLE_1, ["D, X"], "dsr", min_confidence="70%")


def test_comparing_gives_what_each_method_would(hide, shared):
    options = {"min_count": 2, "min_confidence": "70%", "margin": False}
    results = veilmine.compare_methods(list(map(list, ISL_TABLE_1)), ["D => X"], **options)
    assert not shared.exists()
    assert isinstance(results.pop("isl"), HidingError)
    assert len(results) == 11
    for method, result in results.items():
        report, _ = hide(ISL_TABLE_1, ["D => X"], method, **options)
        assert (result.removed, result.rules) == (report.removed, report.rules)
