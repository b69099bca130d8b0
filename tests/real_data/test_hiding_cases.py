"""The public hiding cases, under one fixed key, against the damage that the project allows."""

import csv
import json
import re
from pathlib import Path

import pytest

import veilmine
from tests.support import oracle
from tests.support.harness import hide_afresh, succeed


@pytest.fixture
def hide(pytestconfig, tmp_path):
    folder = Path(pytestconfig.getoption("--real-data"))
    rows = csv.DictReader((folder / "cases/hiding/index.csv").read_text().splitlines())
    cases = {row["case"]: row for row in rows}
    (tmp_path / "owner-key.json").write_text(json.dumps({"version": 1, "key": "00" * 32}))

    def run(name, **options):
        count, shared = int(cases[name]["min_count"]), tmp_path / f"{name}.csv"
        secrets = veilmine.read_secrets(folder / f"cases/hiding/{name}.txt")
        sales = folder / "data/baskets" / cases[name]["dataset"]
        options |= {"min_count": count, "margin": False, "private_folder": tmp_path}
        report = hide_afresh(sales, secrets, shared, **options)
        baskets = oracle.read_shared(shared)
        for secret in secrets:
            assert sum(map(set(secret.items).issubset, baskets)) < count
        assert not report.itemsets.ghosts
        return report

    return run


def test_the_sparse_cases(hide):
    names = [f"{data}-{n}" for data in ("groceries", "retail", "T10I4D100K") for n in (10, 50)]
    assert sum(hide(name).itemsets.lost for name in names) <= 42


@pytest.mark.parametrize(("name", "most"), [("mushroom-10", 550), ("mushroom-50", 400)])
def test_the_dense_cases(hide, name, most):
    assert hide(name).itemsets.lost <= most


@pytest.mark.parametrize(("name", "most"), [("groceries-50", 49), ("retail-50", 190)])
def test_rules_are_protected_too(hide, name, most):
    report = hide(name, min_confidence="50%")
    assert report.itemsets.lost + report.rules.lost + report.rules.ghosts <= most


def test_the_bakerys_top_ten_are_mined_remotely_and_hidden(pytestconfig, provider, tmp_path):
    sales = Path(pytestconfig.getoption("--real-data")).resolve() / "data/shops/bread_basket.csv"
    remote = ("--provider", provider.invite, "-o", "rules.csv")
    shown = succeed("veilmine", "mine", sales, *remote, cwd=tmp_path).stdout
    for number, among in enumerate((("--among", "rules.csv"), ())):
        folder = ("--private-folder", oracle.private_folder(tmp_path, number))
        options = ("--top", 10, *among, *folder, "--json", "-o", "shared.csv")
        summary = json.loads(succeed("veilmine", "hide", sales, *options, cwd=tmp_path).stdout)
        links = [outcome["secret"].split(" => ") for outcome in summary["outcomes"]]
        assert len(links) == 10
        if among:
            assert links == list(
                map(list, re.findall(r"with (.*) also have (.*)\.", shown.replace(" + ", ", ")))
            )
        for thresholds in ({}, {"min_count": 2, "min_confidence": "1%"}):
            result = veilmine.mine(tmp_path / "shared.csv", **thresholds)
            findings = result.findings(len(result.rules))
            for rule in (each.rule for each in findings if each.evidence == "strong"):
                sides = set(rule.antecedents), set(rule.consequents)
                for link in links:
                    left, right = (set(side.split(", ")) for side in link)
                    assert not any(
                        left <= one and right <= other for one, other in (sides, sides[::-1])
                    )
