"""What docs/python.md promises in words, without an example of its own."""

import pandas as pd
import polars as pl
import pytest

import veilmine
from tests.support.oracle import PAPER_BASKETS as SALES
from veilmine.parameters import in_flags


@pytest.fixture(scope="module")
def embedded():
    provider = veilmine.EmbeddedProvider()
    yield provider
    provider.close()


@pytest.fixture(scope="module")
def result(embedded):
    return veilmine.mine(SALES, min_count=2, min_confidence="40%", provider=embedded)


def test_one_provider_serves_several_kinds_of_job(embedded):
    top = veilmine.mine(SALES, top_k=2, min_confidence=None, provider=embedded)
    assert [each.items for each in top.itemsets] == [("Milk",), ("Rice",)]
    notes = veilmine.mine(SALES, provider=embedded).notes
    assert list(map(in_flags, notes)) == ["Chose --min-count 2 --min-confidence 50%."]
    kinds = {"Bread": "Grain", "Rice": "Grain", "Sugar": "Spice", "Salt": "Spice"}
    grouped = veilmine.mine(SALES, categories=kinds, provider=embedded)
    assert str(grouped.rules[0]) == "Milk => Grain"


def test_blind_mining_announces_and_checks_each_round(result):
    levels = []
    options = {"privacy": "blind", "budget": "10MB", "on_round": levels.append}
    blind = veilmine.mine(SALES, min_count=2, min_confidence="40%", **options)
    assert [level.length for level in levels] == [2, 3]
    assert list(blind.rules) == list(result.rules)
    assert blind.checked == "Checked every encrypted count, in 2 rounds."


def test_filtering_keeps_the_strongest_first(result):
    kept = result.filter(right="milk", min_lift=1.1, non_redundant=True)
    assert list(map(str, kept.strongest(2))) == ["Sugar => Milk", "Sugar => Bread, Milk"]
    assert veilmine.recommend(result, ["Sugar"], top=1)[0].rule.confidence == 1


def test_frames_go_in_and_come_out_as_mlxtend_has_them(result, embedded):
    rules = result.rules.to_pandas()
    assert list(rules.columns[:7]) == [
        *("antecedents", "consequents", "antecedent support", "consequent support"),
        *("support", "confidence", "lift"),
    ]
    assert len(rules[(rules["lift"] > 1.2) & (rules["antecedents"] == {"Sugar"})]) == 2
    lists = pl.DataFrame({"items": SALES})
    assert len(veilmine.mine(lists, min_count=2, min_confidence=0.4, provider=embedded).rules) == 26
    one_hot = pd.DataFrame({"Tea": [True, False], "Jam": [False, False]})
    assert list(veilmine.read_baskets(one_hot)) == [("Tea",), ()]


def test_a_suggestion_is_saved_and_a_shared_file_is_read_back(result, tmp_path):
    veilmine.suggest(result, min_confidence="75%").save(tmp_path / "secrets.txt")
    assert len(veilmine.read_secrets(tmp_path / "secrets.txt")) == 5
    shared = tmp_path / "shared.csv"
    report = veilmine.hide(SALES, ["Salt => Rice"], shared, min_count=2, min_confidence="75%")
    (outcome,) = report.outcomes
    assert (str(outcome.secret), outcome.before.found) == ("Salt => Rice", True)
    baskets = veilmine.read_baskets(shared, item_column="item", ignore=["Salt"])
    assert repr(baskets) == "<5 baskets of 4 items>"
    assert baskets.items == ("Bread", "Milk", "Rice", "Sugar")


def test_a_comparison_gives_each_methods_report_or_error():
    costs = veilmine.compare_methods(SALES, ["Milk, Sugar"], min_count=2, margin=False)
    assert sum(costs["fsr"].removed.values()) == 3
    assert isinstance(costs["dsr"], veilmine.InputError)
