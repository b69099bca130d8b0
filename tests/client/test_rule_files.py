import csv
import json
from fractions import Fraction

import pandas as pd
import pytest
from mlxtend.frequent_patterns import association_rules

import veilmine
from tests.harness import mine_in_process
from tests.oracle import PAPER_BASKETS
from veilmine.rules import files
from veilmine_common.patterns import Task
from veilmine_common.progress import ignore_progress

AWKWARD = [
    "=cmd|x",
    "'=quoted",
    "Salt, coarse",
    '12" pizza',
    "#1",
    "a => b",
    "007",
    "Crème",
    "item: x",
]


def saved(path, baskets, task):
    rules = mine_in_process(baskets, task)
    files.write_rules(rules, path, path.suffix, ignore_progress)
    return rules


@pytest.mark.filterwarnings("ignore:invalid value")
def test_measures_are_mlxtends():
    baskets = [[*basket, "Bag"] for basket in PAPER_BASKETS]
    rules = mine_in_process(baskets, Task(1, Fraction(0)))
    frequent = [(itemset.count / 5, frozenset(itemset.items)) for itemset in rules.itemsets]
    theirs = association_rules(
        pd.DataFrame(frequent, columns=["support", "itemsets"]), 5, min_threshold=0
    )
    expected = theirs.set_index(["antecedents", "consequents"]).to_dict("index")
    assert len(rules) == len(expected)
    for rule in rules:
        sides = frozenset(rule.antecedents), frozenset(rule.consequents)
        assert rule.measures == pytest.approx(expected[sides])


@pytest.mark.parametrize("name", ["rules.csv", "rules.jsonl"])
def test_awkward_names_read_back(tmp_path, name):
    rules = saved(tmp_path / name, [AWKWARD], Task(1, Fraction(1), max_length=3))
    assert veilmine.read_rules(tmp_path / name) == list(rules)


def test_no_cell_is_a_formula(tmp_path):
    saved(tmp_path / "rules.csv", [["=cmd|x", "+1", "-2", "@a"]], Task(1, Fraction(1)))
    with (tmp_path / "rules.csv").open() as file:
        sides = [side for row in list(csv.reader(file))[1:] for side in row[:2]]
    assert {side[0] for side in sides} == {"'"}


def test_json_is_strict_and_starts_with_the_sides_and_count(tmp_path):
    saved(tmp_path / "rules.jsonl", PAPER_BASKETS, Task(2, Fraction(1)))
    first = json.loads((tmp_path / "rules.jsonl").read_text().splitlines()[0])
    assert list(first.items())[:3] == [
        ("antecedents", ["Sugar"]),
        ("consequents", ["Milk"]),
        ("count", 3),
    ]
    assert first["conviction"] is None


@pytest.mark.parametrize("name", ["rules.csv", "rules.jsonl"])
def test_no_rules_read_back_as_none(tmp_path, name):
    saved(tmp_path / name, [["a"]], Task(1, Fraction(1)))
    assert veilmine.read_rules(tmp_path / name) == []


def test_rules_saved_again_by_a_spreadsheet_read_back(tmp_path):
    rules = saved(tmp_path / "rules.csv", PAPER_BASKETS, Task(2, Fraction(1)))
    with (
        (tmp_path / "rules.csv").open() as old,
        (tmp_path / "new.csv").open("w", encoding="utf-8-sig") as new,
    ):
        csv.writer(new, delimiter=";").writerows([["My rules"], [], *csv.reader(old), [""] * 19])
    assert veilmine.read_rules(tmp_path / "new.csv") == list(rules)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("r.csv", "Bread,Milk\n", "not a rules file"),
        ("r.csv", "antecedents,consequents\na,b\n", "Line 2"),
        ("r.jsonl", '{"items": ["a"], "count": 7}\n', "Line 1"),
        ("r.jsonl", "[" * 100_000, "Line 1"),
        ("r.jsonl", '{"format_version": 2}', "newer"),
    ],
    ids=range(5),
)
def test_other_files_are_refused(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(veilmine.InputError, match=message):
        veilmine.read_rules(tmp_path / name)
