"""The public hiding cases, under one fixed key, against the damage that the project allows."""

import csv
import json
from pathlib import Path

import pytest

import veilmine
from tests import oracle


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
        report = veilmine.hide(sales, secrets, shared, **options)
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
