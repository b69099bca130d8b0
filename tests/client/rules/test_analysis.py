"""`recount`, `compare` and `together`, against counting by hand."""

import json
import random
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy.stats import fisher_exact

import veilmine
from tests.support import oracle
from tests.support.harness import succeed
from veilmine import InputError
from veilmine.rules import reading
from veilmine.rules.writing import ITEMSET_FORMATS, RULE_FORMATS


def lines_of(baskets, shops):
    rows = [
        (order, shop, item, 1 + order % 3)
        for order, (basket, shop) in enumerate(zip(baskets, shops, strict=True))
        for item in basket
    ]
    return pd.DataFrame(rows, columns=["Order", "Region", "Item", "Unit price"])


def counts_in(baskets, left, right):
    sides = ({*left, *right}, {*left}, {*right}, set())
    return tuple(sum(side <= {*basket} for basket in baskets) for side in sides)


def counts_of(rule):
    return rule.count, rule.antecedent_count, rule.consequent_count, rule.baskets


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize("form", RULE_FORMATS)
def test_a_recount_keeps_every_rule_in_order_also_at_zero(
    mine, tmp_path, monkeypatch, form, is_large
):
    monkeypatch.setattr(reading, "BULK_BYTES", 0 if is_large else 2**30)
    before = mine(oracle.shop(1, 200, items=6), min_count=3, min_confidence="30%")
    later = [
        [each for each in basket if each != "i2"] or ["new"] for basket in oracle.shop(2, 40, 6)
    ]
    before.save(old := tmp_path / f"old{form}")
    veilmine.recount(old, lines_of(later, "N" * 40)).save(new := tmp_path / f"new{form}")
    rules = veilmine.read_rules(new)
    assert list(map(str, rules)) == list(map(str, before.rules))
    assert [counts_of(r) for r in rules] == [
        counts_in(later, r.antecedents, r.consequents) for r in rules
    ]
    assert {rule.revenue for rule in rules if not rule.antecedent_count} == {0}
    assert veilmine.recommend(new, "i2") == []
    with pytest.raises(InputError, match="counted again"):
        veilmine.suggest(new)


def test_a_recount_takes_any_rules_and_names_the_changes(mine):
    before = mine([["Tea", "Jam"]] * 30 + [["Bun", "Egg"]] * 30, min_count=5)
    later = [["tea"]] * 27 + [["tea", "jam"]] * 3
    for rules in (before, list(before.rules), before.rules.to_pandas(), before.to_polars()):
        result = veilmine.recount(rules, later)
        assert [each.cells() for each in result.changes()] == [
            ("Tea", "Jam", "30 of 30 (100%)", "3 of 30 (10%)")
        ]
        assert json.dumps(result.to_dicts(), allow_nan=False)
    assert "1 hold and 1 do not. No basket has the left side of 2." in (
        veilmine.recount(before, later).summary()
    )
    assert len(veilmine.recount([], later).to_pandas()) == 0
    with pytest.raises(InputError, match="by category"):
        veilmine.recount(mine(later, categories={"jam": "Spread"}), later)


@pytest.mark.parametrize("form", ITEMSET_FORMATS)
def test_every_rule_is_counted_and_tested_in_every_slice(tmp_path, form):
    baskets, shops = oracle.shop(3, 150, items=5), ["=N", "S", "S"] * 49 + ["Tiny", "", ""]
    result = veilmine.compare(lines_of(baskets, shops), "region", min_count=8, min_confidence=0.3)
    assert result.slices == {"S": 98, "=N": 49, "Tiny": 1}
    rows = result.to_dicts()
    assert len(rows) == 3 * len(result.rules) > 30
    for row in rows:
        sides = row["antecedents"], row["consequents"]
        orders = [at for at, shop in enumerate(shops) if shop == row["slice"]]
        both, left, *_ = counts = counts_in([baskets[at] for at in orders], *sides)
        assert tuple(row[name] for name in reading.COUNT_COLUMNS) == counts
        whole = {*sides[0], *sides[1]}
        paid = sum(1 + at % 3 for at in orders if whole <= {*baskets[at]})
        assert row["revenue"] == len(whole) * paid
        all_both, all_left, *_ = counts_in(baskets, *sides)
        table = [[both, left - both], [all_both - both, all_left - all_both - left + both]]
        tail = min(fisher_exact(table, side).pvalue for side in ("less", "greater"))
        assert row["p_value"] == (pytest.approx(min(2 * tail, 1)) if left else None)
    result.save(path := tmp_path / f"table{form}")
    assert [rule.count for rule in veilmine.read_rules(path)] == [row["count"] for row in rows]


def test_random_slices_show_nothing(deli):
    lines, shown, uncorrected = pd.read_csv(deli), 0, 0
    orders = lines["Receipt No"] - lines["Receipt No"].min()
    for seed in range(20):
        shops = np.random.default_rng(seed).integers(2 + seed, size=orders.max() + 1)
        result = veilmine.compare(lines.assign(Region=shops[orders]), "Region", min_support="1%")
        shown += bool(result.differences())
        uncorrected += bool((result.to_pandas()["p_value"] < 0.05).any())
    assert shown <= 1
    assert uncorrected >= 18


def test_a_real_difference_is_found_and_told_from_popularity(tmp_path):
    chance, shops, baskets = random.Random(1), ["<b>N", "S", "E"] * 1500, []
    for shop in shops:
        tea, bun = chance.random() < 0.3, chance.random() < 0.3
        jam = chance.random() < (0.8 if tea and shop == "<b>N" else 0.3)
        odds = (2 if bun else 0.3) * (4 if shop == "S" else 1)
        held = {"Tea": tea, "Jam": jam, "Bun": bun, "Egg": chance.random() < odds / (1 + odds)}
        baskets.append([name for name, has in held.items() if has] or ["Bag"])
    lines_of(baskets, shops).to_csv(sales := tmp_path / "sales.csv", index=False)
    result = veilmine.compare(sales, "Region", min_count=99, min_confidence=0.4, max_length=2)
    found = {(str(d.rule), d.slice): (d.is_higher, d.cause) for d in result.differences(99)}
    assert found["Tea => Jam", "<b>N"] == (True, "pairing")
    assert found["Bun => Egg", "S"] == (True, "popularity")
    assert json.loads(json.dumps(result.as_dict(1)))["differences"][0]["slice"] == "<b>N"
    command = ("compare", sales, "--by", "Region", "--report", page := tmp_path / "page.html")
    assert "1. Where Region is <b>N, " in succeed("veilmine", *command).stdout
    assert "<b>N" not in page.read_text() + result._repr_html_()
    for options, message in (({"by": "Item"}, "between the lines"), ({"by": "month"}, "of dates")):
        with pytest.raises(InputError, match=message):
            veilmine.compare(sales, **options)


def test_periods_come_in_the_order_of_time(deli):
    assert list(veilmine.compare(deli, "Month").slices) == ["2026-03", "2026-04", "2026-05"]
    baskets = veilmine.read_baskets(deli, details=True)
    weekdays = veilmine.compare(baskets, "weekday", until="2026-03-03")
    assert list(weekdays.slices) == ["Monday", "Tuesday"]
    with pytest.raises(InputError, match="nothing to compare"):
        veilmine.compare(baskets, "year")
    for sales in (deli, baskets):
        with pytest.raises(InputError, match=r"no column .* also takes weekday, month"):
            veilmine.compare(sales, "week")


def naive_offers(baskets, item, top):
    weights = [len(basket) ** -0.5 for basket in baskets]
    prior = Counter()
    for basket, weight in zip(baskets, weights, strict=True):
        prior.update(dict.fromkeys(basket, 3 * weight / len(baskets)))
    held, chosen = {at for at, basket in enumerate(baskets) if item in basket}, []
    while len(chosen) < top:
        if not (others := {each for at in held for each in baskets[at]} - {item, *chosen}):
            break
        scores = {o: prior[o] + sum(weights[at] for at in held if o in baskets[at]) for o in others}
        chosen.append(max(sorted(others), key=lambda other: round(scores[other], 6)))
        weights = [
            w * (0.7 if chosen[-1] in b else 1) for w, b in zip(weights, baskets, strict=True)
        ]
    sellers = {each for basket in baskets if len(basket) > 1 for each in basket} - {item, *chosen}
    return [*chosen, *sorted(sorted(sellers), key=lambda each: -round(prior[each], 6))][:top]


@pytest.mark.parametrize("seed", range(4))
def test_offers_are_those_of_a_plain_search_in_any_order_of_baskets(seed):
    baskets = [*oracle.shop(seed, 25 + 60 * seed), ["loner"]]
    offers = veilmine.together(baskets, top=4)
    assert list(offers) == list(veilmine.together(baskets[::-1], top=4))
    for item in offers.names:
        assert [each.offer for each in offers.of(item)] == naive_offers(baskets, item, 4)
    for each in offers:
        both, left, right, total = counts_in(baskets, [each.item], [each.offer])
        assert (each.count, each.confidence) == (both, both / left)
        assert each.lift == both * total / (left * right)


def test_best_sellers_fill_short_lists_and_serve_new_products():
    sales = [["Tea", "Bun", "Postage"]] * 3 + [["Tea", "Egg"]] * 2 + [["Jam", "Egg"]]
    offers = veilmine.together(sales + [["Voucher"]] * 9, top=3)
    assert offers.for_new_products == ("Tea", "Bun", "Egg")
    listed = {item: [(e.offer, e.count) for e in offers.of(item)] for item in ("Jam", "Voucher")}
    assert listed == {
        "Jam": [("Egg", 1), ("Tea", 0), ("Bun", 0)],
        "Voucher": [("Tea", 0), ("Bun", 0), ("Egg", 0)],
    }
    assert "fill the lists of 6." in offers.summary()
    assert not len(veilmine.together([["Tea"], ["Jam"]]))


def test_the_list_has_codes_and_favours_recent_products_but_never_postage(tmp_path):
    rows = [
        (order, "2023-01-15" if order < 6 else "2024-01-15", f"00{len(item)}", item)
        for order in range(9)
        for item in ("=Tea", "Postage", "Old" if order < 6 else "Newer")
    ]
    pd.DataFrame(rows, columns=["Order", "Date", "SKU", "Item"]).to_csv(sales := tmp_path / "s.csv")
    done = succeed("veilmine", "together", sales, "-o", table := tmp_path / "offers.csv")
    assert table.read_text().splitlines()[:3] == [
        "item,rank,offer,count,confidence,lift,item_code,offer_code",
        "'=Tea,1,Newer,3,0.3333333333333333,1.0,004,005",
        "'=Tea,2,Old,6,0.6666666666666666,1.0,004,003",
    ]
    assert "add --product Postage" in done.stderr
    assert "Beside a new product, offer: =Tea; Newer; Old." in done.stdout
    assert veilmine.together(sales, products="postage").of("=tea")[0].offer == "Postage"
