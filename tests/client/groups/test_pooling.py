"""What a group's members get: the rules of the pooled sales, however their products are named."""

import random
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

import veilmine
from tests.support import oracle
from tests.support.groups import pooled_itemsets
from veilmine.groups import pooling
from veilmine_common.protocol import limits


def sales_of(seed, sizes, items=9):
    """Each shop lacks some products."""
    chance, shops = random.Random(seed), []
    for size in sizes:
        sold = [f"i{number}" for number in range(items) if chance.random() < 0.85]
        shops.append(
            [chance.sample(sold, chance.randint(1, min(5, len(sold)))) for _ in range(size)]
        )
    return shops


def assert_pooled(results, sales, min_count, confidence=Fraction(1, 2), max_length=None):
    expected = pooled_itemsets(sales, min_count, max_length)
    for result in results:
        assert oracle.itemsets_of(result.itemsets) == expected
        assert oracle.rules_of(result.rules) == oracle.rules(expected, confidence)
        assert (result.baskets, result.min_count) == (sum(map(len, sales)), min_count)
    assert len({tuple(map(repr, each.rules)) for each in results}) == 1


@pytest.mark.parametrize(
    ("sizes", "min_count"),
    [((40, 40, 40), 9), ((200, 7, 4), 12), ((9, 9, 9, 9), 1), ((30,) * 9, 40), ((9, 9, 9), 99)],
)
def test_every_member_gets_what_pooling_would_give(group_of, sizes, min_count):
    sales = sales_of(min_count, sizes)
    shops = group_of(*(f"shop {number}" for number in range(len(sizes))))
    assert_pooled(shops.mine(sales, min_count=min_count), sales, min_count)


def test_sparse_marks_and_sums_of_several_pieces_give_the_same(shops, monkeypatch):
    monkeypatch.setattr(pooling, "_FEW_CANDIDATES", 0)
    monkeypatch.setattr(limits, "PART_BYTES", 3000)
    sales = sales_of(1, (150, 150, 150), items=60)
    results = shops.mine(sales, min_support="1.5%", min_confidence="10%", max_length=2)
    assert_pooled(results, sales, 7, Fraction(1, 10), max_length=2)


def test_filters_selections_and_outputs_are_the_usual_ones(shops, tmp_path):
    sales = [[["tea", "jam", "bun"]] * n + [["tea"], ["jam", "egg"]] * 3 for n in (5, 6, 7)]
    options = {
        "north": {"closed": True},
        "south": {"filter": veilmine.RuleFilter(right="tea")},
        "east": {"top_k": 2},
    }
    closed, filtered, top = shops.mine(sales, options, min_count=9)
    pooled = [basket for shop in sales for basket in shop]
    for result, own in zip((closed, filtered, top), options.values(), strict=True):
        expected = veilmine.mine(pooled, min_count=9, **own)
        assert (list(result.itemsets), list(result.rules)) == (
            list(expected.itemsets),
            list(expected.rules),
        )
    filtered.save(tmp_path / "rules.csv", report=tmp_path / "page.html")
    assert list(veilmine.read_rules(tmp_path / "rules.csv")) == list(filtered.rules)
    assert "What your shop is missing" in (tmp_path / "page.html").read_text("utf-8")


def test_products_match_by_folded_name_or_through_a_table(group_of, tmp_path):
    (table := tmp_path / "names.csv").write_text(
        "Ours,Common name\nMilch,whole milk\nH-Milch,Whole milk\n"
    )
    sales = [
        [["Whole Milk", "Tea", "Caviar"]] * 2,
        [["Whole Milk", "TEA", "Caviar"]] * 3,
        [["Milch", "H-Milch", "Tea"]] * 4,
        [["Tea", "Eel"]] * 5,
    ]
    results = group_of("a", "b", "c", "d").mine(sales, {"c": {"names": table}}, min_count=2)
    for result in results:
        found = [(each.items, each.count) for each in result.itemsets]
        assert found == [(("Tea",), 14), (("Whole Milk",), 9), (("Tea", "Whole Milk"), 9)]
    assert [each.left_out for each in results] == [("Caviar",), ("Caviar",), (), ("Eel",)]
    assert any('"Eel"' in note for note in results[3].notes)
    results[3].save_left_out(table := tmp_path / "left.csv")
    assert table.read_text().splitlines() == ["item,common name", "Eel,"]


def test_products_match_by_code_and_keep_their_own_names(shops, tmp_path):
    files = []
    for number, (tea, jam) in enumerate([("Tea", "Jam"), ("Tee", "Konfitüre"), ("Jam", "Tea")]):
        lines = (
            f"{order},{name},{code}\n"
            for order in range(3 + number)
            for name, code in ((tea, "0401"), (jam, "0402"))
        )
        files.append(tmp_path / f"{number}.csv")
        files[-1].write_text("Order,Item,EAN\n" + "".join(lines) + f"9,{tea},0401\n", "utf-8")
    results = shops.mine(files, code_column="EAN", min_count=2, min_confidence=1)
    assert [list(map(str, each.rules)) for each in results] == [
        ["Jam => Tea"],
        ["Konfitüre => Tee"],
        ["Tea => Jam"],
    ]


def test_shops_with_no_product_in_common_lose_nothing(shops):
    sales = [[[f"tea {name}", "jam" + name]] * 5 for name in "abc"]
    assert all("No product is sold by 3" in str(each) for each in shops.mine(sales))
    names = {
        shop: {"names": {f"tea {own}": "tea"}} for shop, own in zip(shops.names, "abc", strict=True)
    }
    assert [each.itemsets[0].count for each in shops.mine(sales, names)] == [15] * 3


def test_members_who_ask_for_different_thresholds_are_told(shops):
    sales = sales_of(2, (30, 30, 30))
    for error in shops.mine(sales, {"east": {"min_count": 6}}, min_count=5):
        assert isinstance(error, veilmine.InputError)
        assert "north and south: `min_count=5" in str(error)
        assert "east: `min_count=6" in str(error)
    for error in shops.mine(sales, {"east": {"min_confidence": "60%"}}, min_count=5):
        assert "east: `min_count=5` `min_confidence='60%'`" in str(error)
    *others, east = shops.mine(sales, {"east": {"min_confidence": None}}, min_count=5)
    assert_pooled(others, sales, 5)
    assert (list(east.itemsets), len(east.rules)) == (list(others[0].itemsets), 0)


def test_a_result_that_could_not_be_saved_comes_again_without_the_others(shops):
    def fail(_):
        raise veilmine.InputError("The disk is full.")

    sales = sales_of(2, (30, 30, 30))
    error, *others = shops.mine(sales, {"north": {"on_group_result": fail}}, min_count=5)
    assert str(error) == "The disk is full."
    assert_pooled([shops.turn("north", sales[0], min_count=5), *others], sales, 5)
    assert isinstance(shops.turn("north", sales[0], min_count=5), veilmine.WaitingError)


def test_a_filter_can_name_what_only_others_sell_and_a_misspelling_costs_no_run(group_of):
    shops, sales = group_of("a", "b", "c", "d"), [[["brie", "figs"]] * 5] * 3 + [[["brie"]]]
    misspelt, right = (veilmine.RuleFilter(right=name) for name in ("fgis", "figs"))
    *_, error = shops.mine(sales, {"d": {"filter": misspelt}}, min_count=5)
    assert 'Did you mean "figs"' in str(error)
    result = shops.turn("d", sales[3], filter=right, min_count=5)
    assert list(map(str, result.rules)) == ["brie => figs"]


def test_a_page_of_itemsets_makes_no_claim_about_pairings(shops, tmp_path):
    result = shops.mine(sales_of(2, (30, 30, 30)), min_count=20, min_confidence=None)[0]
    result.save(report=(page := tmp_path / "page.html"))
    assert "2 other shops" in (text := page.read_text("utf-8"))
    assert "No strong pairing" not in text


def test_sales_without_a_product_are_refused(shops):
    assert "no products" in str(shops.turn("north", [[], []]))


def test_a_member_sees_the_strong_pairings_that_its_shop_is_missing(group_of):
    usual = [["pasta", "pesto"]] * 60 + [["brie", "figs"]] * 60 + [["milk"]] * 300
    odd = [["pasta"]] * 40 + [["pesto"]] * 3 + [["pasta", "pesto"]] * 2 + [["brie"]] * 30
    *others, east = group_of("a", "b", "c", "d").mine([usual] * 3 + [odd], min_count=20)
    assert [each.missed() for each in others] == [[]] * 3
    found = [
        (str(each.rule), each.own_count, each.own_antecedent_count, each.not_sold)
        for each in east.missed()
    ]
    assert found == [("pasta => pesto", 2, 42, ()), ("brie => figs", 0, 30, ("figs",))]
    assert "100% of the baskets with brie also have figs. You do not sell figs" in str(
        east.missed()[1]
    )


@pytest.mark.parametrize(
    ("members", "words"),
    [("a,b", "at least 3"), ("a,b,A", "same name"), (map(str, range(201)), "at most 200")],
)
def test_a_group_that_cannot_work_is_refused(tmp_path, members, words):
    with pytest.raises(veilmine.InputError, match=words):
        veilmine.create_group(members, tmp_path / "g")
    assert not list(tmp_path.iterdir())


@given(st.integers(1, 500), st.lists(st.integers(1, 3000), min_size=3, max_size=12))
def test_what_is_frequent_in_the_group_is_frequent_in_some_shop(min_count, sizes):
    least = [pooling.local_threshold(min_count, len(sizes), size, sum(sizes)) for size in sizes]
    assert sum(each - 1 for each in least) < min_count
    assert min(least) > 1 or min_count <= 2 * len(sizes)
