import csv
import json
import random
import zipfile
from fractions import Fraction
from xml.etree import ElementTree

import pandas as pd
import pytest
from mlxtend.frequent_patterns import association_rules

import veilmine
from tests.support.harness import mine_in_process
from tests.support.oracle import AWKWARD, PAPER_BASKETS
from tests.support.system import is_private
from veilmine.rules import writing
from veilmine.rules.provenance import Provenance
from veilmine.rules.reading import read_provenance
from veilmine_common.patterns import Task
from veilmine_common.progress import ignore_progress

NAMES = [f"rules{form}" for form in writing.RULE_FORMATS]


def saved(path, baskets, task):
    rules = mine_in_process(baskets, task)
    writing.write_rules(rules, Provenance(1, 0), path, path.suffix, ignore_progress)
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


@pytest.mark.parametrize("name", NAMES)
def test_awkward_names_read_back(tmp_path, name):
    rules = saved(tmp_path / name, [AWKWARD], Task(1, Fraction(1), max_length=2))
    assert {rule.antecedents[0] for rule in rules} == set(AWKWARD)
    assert veilmine.read_rules(tmp_path / name) == list(rules)
    trios = [AWKWARD[at : at + 3] for at in range(len(AWKWARD))]
    rules = saved(tmp_path / name, trios, Task(1, Fraction(1, 3)))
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


@pytest.mark.parametrize("name", NAMES)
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
        ("r.jsonl", '{"format_version": 3}', "newer"),
        ("r.parquet", "Bread,Milk\n", "not a rules file"),
        ("r.xlsx", "Bread,Milk\n", "not a rules file"),
        ("r.pmml", "<PMML/>", "Line 1"),
        ("r.pmml", "<PMML>\n<AssociationModel numberOfTransactions='5'>", "Line 2"),
        (
            "r.pmml",
            '<!DOCTYPE a [<!ENTITY b "c">]><AssociationModel numberOfTransactions="5"/>',
            "Line 1",
        ),
    ],
    ids=range(10),
)
def test_other_files_are_refused(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(veilmine.InputError, match=message):
        veilmine.read_rules(tmp_path / name)


@pytest.mark.parametrize("form", writing.RULE_FORMATS)
def test_every_export_reads_back_and_has_the_same_bytes_for_shuffled_sales(
    mine, deli, tmp_path, form
):
    header, *lines = deli.read_text().splitlines(keepends=True)
    random.Random(1).shuffle(lines)
    (tmp_path / "shuffled.csv").write_text(header + "".join(lines))
    rules, itemsets = tmp_path / f"r{form}", tmp_path / f"i{form}".replace("pmml", "csv")
    contents = set()
    for sales in (deli, tmp_path / "shuffled.csv"):
        result = mine(sales)
        result.save(rules, itemsets)
        contents.add(rules.read_bytes() + itemsets.read_bytes())
    assert len(contents) == 1
    read = veilmine.read_rules(rules)
    assert read == list(result.rules)
    assert [rule.revenue for rule in read] == [rule.revenue for rule in result.rules]
    assert all(rule.revenue > 0 for rule in read)
    assert veilmine.read_itemsets(itemsets) == list(result.itemsets)


@pytest.mark.parametrize("form", writing.ITEMSET_FORMATS)
def test_awkward_itemsets_read_back(mine, tmp_path, form):
    result = mine([AWKWARD], min_count=1, max_length=2, min_confidence=None)
    result.save(itemsets=tmp_path / f"i{form}")
    assert veilmine.read_itemsets(tmp_path / f"i{form}") == list(result.itemsets)


def test_a_workbook_holds_no_formula_and_no_link(tmp_path):
    saved(tmp_path / "rules.xlsx", [AWKWARD], Task(1, Fraction(1), max_length=2))
    sheet = zipfile.ZipFile(tmp_path / "rules.xlsx").read("xl/worksheets/sheet1.xml")
    tags = {element.tag.partition("}")[2] for element in ElementTree.fromstring(sheet).iter()}
    assert "is" in tags
    assert not tags & {"f", "hyperlink"}


def test_pmml_states_its_sizes_and_each_rule_as_the_standard_asks(tmp_path):
    rules = saved(tmp_path / "rules.pmml", PAPER_BASKETS, Task(2, Fraction(1)))
    model = ElementTree.parse(tmp_path / "rules.pmml").find("{*}AssociationModel")
    tags = [child.tag.partition("}")[2] for child in model]
    assert list(dict.fromkeys(tags)) == ["MiningSchema", "Item", "Itemset", "AssociationRule"]
    stated = [int(model.get(f"numberOf{what}")) for what in ("Items", "Itemsets", "Rules")]
    assert stated == [tags.count("Item"), tags.count("Itemset"), len(rules)]
    for element, rule in zip(model.findall("{*}AssociationRule"), rules, strict=True):
        for name in ("support", "confidence", "lift", "leverage"):
            assert float(element.get(name)) == rule.measures[name]


def test_one_file_that_cannot_be_written_keeps_the_others_from_appearing(mine, tmp_path):
    result = mine([["a", "b\uffff"]] * 2)
    with pytest.raises(veilmine.InputError, match="XML cannot hold"):
        result.save(tmp_path / "r.pmml", tmp_path / "i.csv", report=tmp_path / "page.html")
    assert not list(tmp_path.iterdir())


def test_pmml_names_each_items_field(tmp_path):
    saved(tmp_path / "rules.pmml", [["=cmd|x", "size=L"]], Task(1, Fraction(1)))
    items = ElementTree.parse(tmp_path / "rules.pmml").findall(".//{*}Item")
    assert [(item.get("field"), item.get("category")) for item in items] == [
        ("item", "=cmd|x"),
        ("item", "size=L"),
    ]


@pytest.mark.parametrize("name", NAMES)
def test_a_file_records_how_it_was_mined_and_suggest_goes_by_that(mine, tmp_path, name):
    path, sales = tmp_path / name, [[*basket, "=a, b"] for basket in PAPER_BASKETS]
    result = mine(sales, min_count=2, min_confidence="2/3", max_length=3)
    result.filter(min_lift=1.1).save(path)
    assert read_provenance(path) == Provenance(2, 2 / 3, False, ("max_length=3", "min_lift=1.1"))
    assert "mined at 2 baskets, with max_length=3, min_lift=1.1" in veilmine.suggest(path).to_text()
    assert is_private(path)
    with pytest.raises(veilmine.InputError, match=r"mined at 66\.6667%"):
        veilmine.suggest(path, min_confidence="60%")

    result.filter(right="=a, b").save(path)
    assert read_provenance(path).filters[-1] == "right==a, b"
    with pytest.raises(veilmine.InputError, match="filtered out"):
        veilmine.suggest(path)

    mine(sales, min_count=2, categories={"Sugar": "Salt"}).save(path)
    with pytest.raises(veilmine.InputError, match="by category"):
        veilmine.suggest(path)
    with pytest.raises(veilmine.InputError, match="by category"):
        veilmine.hide(sales, top=1, among=path, output=tmp_path / "shared.csv")


def test_numbers_that_a_spreadsheet_formatted_read_back(tmp_path):
    (path := tmp_path / "rules.csv").write_text(
        "antecedents;consequents;count;antecedent_count;consequent_count;baskets;format_version;"
        "min_count;min_confidence;mined_by;revenue\n"
        "Sugar;Milk;3,0;1.200;1 400;5.000;2;2;7,5%;item;1.234,50 €\n",
        encoding="utf-8",
    )
    (rule,) = veilmine.read_rules(path)
    assert (rule.count, rule.antecedent_count, rule.consequent_count) == (3, 1200, 1400)
    assert (rule.baskets, rule.revenue) == (5000, 1234.5)
    assert read_provenance(path) == Provenance(2, 0.075)


def test_a_file_of_version_1_opens(tmp_path):
    (path := tmp_path / "rules.csv").write_text(
        "antecedents,consequents,count,antecedent_count,consequent_count,baskets,format_version\n"
        "Sugar,Milk,3,3,4,5,1\n"
    )
    assert read_provenance(path) is None
    assert veilmine.suggest(path).items == ["Milk"]


def test_itemsets_and_reports_are_private_also_over_an_open_file(mine, tmp_path):
    paths = tmp_path / "itemsets.csv", tmp_path / "report.html"
    paths[0].touch(0o644)
    mine(PAPER_BASKETS, min_count=2).save(itemsets=paths[0], report=paths[1])
    assert all(map(is_private, paths))
