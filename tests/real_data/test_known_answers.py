"""Public data sets against answers from independent miners. Run with --real-data=DIR."""

import csv
import json
from fractions import Fraction
from pathlib import Path

import pandas as pd
import pytest

import veilmine
from tests.support import oracle
from tests.support.harness import MINERS, succeed


def folder_of(config):
    return Path(config.getoption("--real-data")).resolve()


def pytest_generate_tests(metafunc):
    cases = folder_of(metafunc.config) / "cases"
    if "edge" in metafunc.fixturenames:
        edges = [json.loads(line) for line in (cases / "edge-cases.jsonl").read_text().splitlines()]
        metafunc.parametrize("edge", edges, ids=lambda edge: edge["name"])
    if "known" in metafunc.fixturenames:
        rows = csv.DictReader((cases / "mining.csv").read_text().splitlines())
        rows = [row for row in rows if row["use"] == "check"]
        metafunc.parametrize("known", rows, ids=lambda row: f"{row['file']}-{row['min_count']}")


@pytest.fixture
def data(pytestconfig):
    return folder_of(pytestconfig) / "data"


@pytest.fixture
def remote(provider):
    return {"provider": provider.invite, "privacy": "symbols"}


@pytest.mark.parametrize(("engine", "algorithm"), MINERS)
def test_edge_cases(remote, edge, engine, algorithm):
    thresholds = {name: edge[name] for name in ("min_support", "min_confidence")}
    result = veilmine.mine(
        edge["baskets"], engine=engine, algorithm=algorithm, **thresholds, **remote
    )
    assert sorted([list(each.items), each.count] for each in result.itemsets) == edge["itemsets"]
    assert sorted([list(r.antecedents), list(r.consequents)] for r in result.rules) == edge["rules"]


@pytest.mark.parametrize("algorithm", ["apriori", "fpgrowth", "eclat"])
def test_known_counts(data, remote, known, algorithm):
    baskets = veilmine.read_baskets(data / known["file"])
    result = veilmine.mine(
        baskets, min_count=int(known["min_count"]), algorithm=algorithm, **remote
    )
    found = {
        "baskets": len(baskets),
        "items": len(baskets.items),
        "itemsets": len(result.itemsets),
        "sum_of_counts": sum(itemset.count for itemset in result.itemsets),
        "rules_at_50_percent": len(result.rules),
    }
    assert found == {column: int(known[column]) for column in found}


def test_every_shops_file_with_rows_reads_with_no_flag(data):
    sizes = {}
    for path in (data / "shops").iterdir():
        if path.name == "square_items_header.csv":
            with pytest.raises(veilmine.InputError, match="no purchases when read as a Square"):
                veilmine.read_baskets(path)
        else:
            sizes[path.name] = len(veilmine.read_baskets(path))
    assert sizes["supermarket.arff"] == 4627


def test_online_retails_revenue(data):
    path = data / "shops/online_retail.parquet"
    lines = pd.read_parquet(path)
    sold = lines[(lines.Quantity > 0) & lines.Description.notna()]
    for source in (path, lines):
        amounts = veilmine.read_baskets(source).amounts
        assert amounts.sum() == pytest.approx((sold.Quantity * sold.UnitPrice).sum())


def test_edge_cases_blind(provider, edge):
    thresholds = {name: edge[name] for name in ("min_support", "min_confidence")}
    result = veilmine.mine(edge["baskets"], provider=provider.invite, **thresholds)
    assert sorted([list(each.items), each.count] for each in result.itemsets) == edge["itemsets"]
    assert sorted([list(r.antecedents), list(r.consequents)] for r in result.rules) == edge["rules"]


def test_groceries_blind(data, provider, remote):
    sales = data / "baskets/groceries.csv"
    blind = veilmine.mine(sales, min_count=99, provider=provider.invite)
    plain = veilmine.mine(sales, min_count=99, **remote)
    assert (list(blind.itemsets), list(blind.rules)) == (list(plain.itemsets), list(plain.rules))
    assert 10**6 < blind.disclosure.bytes_sent + blind.disclosure.bytes_received < 72 * 10**6


@pytest.mark.parametrize(
    ("name", "support", "least"), [("groceries.csv", "1%", 0.7), ("retail.dat", "0.5%", 0.98)]
)
def test_the_audit_names_most_items(data, name, support, least):
    report = veilmine.audit(data / "baskets" / name, min_support=support)
    assert report.from_background.items >= least * report.items


def test_the_main_job_on_a_bakerys_till(data, provider, tmp_path):
    sales = data / "shops/bread_basket.csv"
    thresholds = ("--min-count", 20, "--min-confidence", "50%")
    remote = ("--provider", provider.invite, "--privacy", "symbols")
    for arguments in (
        ("mine", sales, *thresholds, *remote, "-o", "before.csv"),
        ("suggest", "before.csv", "--min-confidence", "60%", "-o", "secrets.txt"),
        ("hide", sales, *thresholds, "--from", "secrets.txt", "-o", "shared.csv"),
        ("mine", "shared.csv", *thresholds, *remote, "-o", "after.csv"),
    ):
        succeed("veilmine", *arguments, cwd=tmp_path)
    secrets = oracle.rules_of(veilmine.read_secrets(tmp_path / "secrets.txt"))
    before, after = (
        oracle.rules_of(veilmine.read_rules(tmp_path / name))
        for name in ("before.csv", "after.csv")
    )
    assert len(secrets) > 2
    assert secrets <= before
    assert not secrets & after
    frequent = oracle.itemsets(oracle.read_shared(tmp_path / "shared.csv"), 20)
    assert after == oracle.rules(frequent, Fraction(1, 2))


@pytest.mark.parametrize(
    ("name", "count", "closed", "maximal"),
    [("chess.dat", 1918, 98_392, 3323), ("retail.dat", 44, 19_698, 8365)],
)
def test_as_many_closed_and_maximal_itemsets_as_pyfim(data, remote, name, count, closed, maximal):
    options = {"min_count": count, "min_confidence": None, **remote}
    baskets = veilmine.read_baskets(data / "baskets" / name)
    assert len(veilmine.mine(baskets, closed=True, **options).itemsets) == closed
    assert len(veilmine.mine(baskets, maximal=True, **options).itemsets) == maximal
