"""Files that other readers get wrong, with their right baskets. Run with --real-data=DIR."""

import json
from pathlib import Path

from tests.support.advice import read_with_flags, readings


def folder_of(config):
    return Path(config.getoption("--real-data")).resolve() / "cases/reading"


def pytest_generate_tests(metafunc):
    lines = (folder_of(metafunc.config) / "index.jsonl").read_text(encoding="utf-8").splitlines()
    metafunc.parametrize("case", list(map(json.loads, lines)), ids=lambda case: case["files"][0])


def revenue_of(baskets, pair):
    purchases = [(name, pair <= set(basket)) for basket in baskets for name in basket]
    is_counted = [name in pair and has_both for name, has_both in purchases]
    return None if baskets.amounts is None else baskets.amounts[is_counted].sum()


def test_the_baskets_are_right(pytestconfig, case):
    paths = [folder_of(pytestconfig) / name for name in case["files"]]
    found = (
        readings(paths, case["flags"])
        if case["may_ask"]
        else [read_with_flags(paths, case["flags"])]
    )
    expected = sorted(map(sorted, case["baskets"]))
    right = [baskets for baskets in found if sorted(map(sorted, baskets)) == expected]
    assert right, list(map(list, found))
    if "revenue" in case:
        assert case["revenue"] in [revenue_of(each, set(case["baskets"][0])) for each in right]
