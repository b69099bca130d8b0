"""Pruning and chosen thresholds on public data sets. Run with --real-data=DIR."""

from pathlib import Path

import pytest

import veilmine


@pytest.fixture
def data(pytestconfig):
    return Path(pytestconfig.getoption("--real-data")) / "data"


def test_pruning_groceries_gives_the_independent_counts(data):
    result = veilmine.mine(data / "baskets/groceries.csv", min_support="0.1%")
    assert len(result.rules) == 5829
    assert len(result.filter(non_redundant=True).rules) == 5829 - 572
    assert len(result.filter(correction="none").rules) == 1650
    assert len(result.filter(correction="bonferroni").rules) == 19
    # The file spells this name with a space at its end.
    assert result.filter(item="cream cheese").rules


@pytest.mark.parametrize(
    "name",
    [
        "baskets/groceries.csv",
        "baskets/chess.dat",
        "baskets/bms1.dat",
        "shops/bread_basket.csv",
        "shops/online_retail.parquet",
        "shops/supermarket.arff",
    ],
)
def test_no_flag_gives_a_readable_list_with_strong_rules(data, name):
    result = veilmine.mine(data / name)
    assert 20 <= len(result.rules) <= 1000
    assert [finding.evidence for finding in result.findings(5)] == ["strong"] * 5


def test_the_audit_names_most_of_mushroom_at_its_defaults(data):
    report = veilmine.audit(data / "baskets/mushroom.dat")
    assert (report.items, report.rules) == (96, 100)
    assert report.from_background.items >= 80


def test_each_of_the_best_sellers_gets_offers_and_none_is_postage(data):
    sales = veilmine.read_baskets(data / "shops/online_retail.parquet", details=True)
    offers = veilmine.together(sales)
    assert all(len(offers.of(sales.items[at])) == 5 for at in sales.item_counts().argsort()[-100:])
    assert not any("POSTAGE" in each.offer for each in offers)
