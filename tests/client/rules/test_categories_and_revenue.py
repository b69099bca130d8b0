import csv
import random
from collections import defaultdict
from decimal import Decimal

import pandas as pd
import pytest

import veilmine
from tests.support import oracle
from veilmine import InputError
from veilmine.rules import revenue

KINDS = {"i0": "Dairy", "i1": "Dairy", "i2": "Bakery", "i3": "Bakery", "i4": "Fruit", "bag": "Bags"}


@pytest.fixture(scope="module")
def lines():
    chance = random.Random(5)
    return [
        (number, item, KINDS[item], chance.randint(1, 3), Decimal(chance.randint(0, 999)) / 100)
        for number, basket in enumerate(oracle.shop(5, 120, items=5))
        # Some items are on two lines of one order.
        for item in basket + basket[: chance.randint(0, 1)]
    ]


def write(path, lines):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("Order", "Item", "Aisle", "Qty", "Unit price"), *lines])
    return path


def assert_counts_and_revenue(result, lines, name_of):
    spent = defaultdict(lambda: defaultdict(Decimal))
    for number, item, _, quantity, price in lines:
        spent[number][name_of(item)] += quantity * price
    assert oracle.itemsets_of(result.itemsets) == oracle.itemsets(spent.values(), 2)
    assert len(result.rules) > 10
    for rule in result.rules:
        items = {*rule.antecedents, *rule.consequents}
        holders = [basket for basket in spent.values() if items <= basket.keys()]
        assert rule.revenue == float(sum(basket[item] for basket in holders for item in items))


def test_revenue_is_what_a_rules_items_took_in_its_baskets(mine, lines, tmp_path, monkeypatch):
    monkeypatch.setattr(revenue, "_BASKETS_AT_ONCE", 16)
    monkeypatch.setattr(revenue, "_CELLS_AT_ONCE", 32)
    result = mine(write(tmp_path / "sales.csv", lines), min_count=2, min_confidence=0)
    assert_counts_and_revenue(result, lines, str)


def test_without_prices_there_is_no_revenue(mine):
    result = mine(oracle.PAPER_BASKETS)
    assert result.rules[0].revenue is None
    assert "revenue" not in result.rules.to_pandas(counts=True)


def _mapping(header, row="{},{}"):
    return "\n".join([*header, *(row.format(item, kind) for item, kind in KINDS.items())])


@pytest.mark.parametrize(
    "given",
    [
        KINDS,
        pd.Series(KINDS),
        _mapping([]),
        _mapping(["Product,Category"]),
        _mapping(["Artikel;Warengruppe"], " {} ; {} ").upper().replace("DAIRY", "Dairy"),
        _mapping(["My range", "", "Department,SKU,Name"], "{1},7,{0}"),
        _mapping(["kind,what"], "{1},{0}") + "\ndairy,i0\nToys,never sold",
    ],
    ids=["dict", "series", "bare", "titled", "semicolons", "wide", "swapped"],
)
def test_categories_from_a_mapping(mine, lines, tmp_path, given):
    if isinstance(given, str):
        (tmp_path / "kinds.csv").write_text(given)
    shout = isinstance(given, str) and ";" in given
    result = mine(
        write(tmp_path / "sales.csv", lines),
        categories=tmp_path / "kinds.csv" if isinstance(given, str) else given,
        min_count=2,
        min_confidence=0,
    )
    names = {
        item: kind.upper() if shout and kind != "Dairy" else kind for item, kind in KINDS.items()
    }
    assert_counts_and_revenue(result, lines, names.get)


def test_categories_from_a_column(mine, lines, tmp_path):
    sales = veilmine.SalesFile(write(tmp_path / "sales.csv", lines), category_column="aisle")
    assert_counts_and_revenue(mine(sales, min_count=2, min_confidence=0), lines, KINDS.get)
    with pytest.raises(InputError, match="Use one"):
        mine(sales, categories=KINDS)


def test_an_item_with_no_category_stands_for_itself(mine):
    result = mine(
        [["Brie", "Tea"], ["Feta", "Tea"]], categories={"brie": "Cheese", "feta": "Cheese"}
    )
    assert list(map(str, result.rules)) == ["Cheese => Tea", "Tea => Cheese"]
    assert (
        'Grouped 2 items into 1 category. Kept 1 with none by name, such as "Tea".' in result.notes
    )


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("item,category\nMilk,Dairy\nmilk,Drinks\n", r'"Dairy" and "Drinks" \(line 3'),
        ("item,category\nCola,Drinks\n", "No item has a category"),
        ("Milk\nBread\n", "one with the category"),
        ("item,aisle,shelf\nMilk,1,2\n", "call that one Category"),
    ],
    ids=range(4),
)
def test_a_mapping_that_cannot_be_used_is_refused(mine, tmp_path, content, words):
    (tmp_path / "kinds.csv").write_text(content)
    with pytest.raises(InputError, match=words):
        mine(oracle.PAPER_BASKETS, categories=tmp_path / "kinds.csv")


def test_the_mapping_file_is_never_overwritten(mine, tmp_path):
    (tmp_path / "kinds.csv").write_text("Milk,Dairy\nRice,Grain\n")
    result = mine(oracle.PAPER_BASKETS, categories=tmp_path / "kinds.csv")
    with pytest.raises(InputError, match="overwrite"):
        result.save(tmp_path / "kinds.csv")


@pytest.mark.parametrize(
    "categories",
    [
        {1.0: "Drinks", 2: "Drinks"},
        pd.DataFrame({"Item": [1, 2], "Category": "Drinks"}),
        pd.Series({1: "Drinks", 2: "Drinks", 3: None}).convert_dtypes(),
    ],
)
def test_categories_come_as_a_notebook_has_them(mine, categories):
    result = mine([[1.0, 3.0], [2.0, 3.0]], min_count=2, categories=categories)
    assert list(map(str, result.filter(left=3.0).rules)) == ["3 => Drinks"]


def test_rules_between_categories_are_not_offered_as_secrets(mine, tmp_path):
    sales, page = [["Cake", "Tea"], ["Bun", "Tea"]], tmp_path / "page.html"
    plain, grouped = (mine(sales, min_count=1, categories=c) for c in (None, {"Bun": "Cake"}))
    for result in (plain, grouped):
        result.save(report=page)
        assert ("secrets.txt" in page.read_text()) == (result is plain)
    for rules, message in ((grouped, "works on items"), (["Cake => Tea"], "list of rules")):
        with pytest.raises(InputError, match=message):
            veilmine.suggest(rules)
