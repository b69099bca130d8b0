"""Money, families and non-products in what is ranked, and results in a notebook."""

import pandas as pd
import pytest

import veilmine
from tests.support import oracle
from veilmine import InputError
from veilmine.sales.non_products import is_listed

NOT_PRODUCTS = """NONE|DOTCOM POSTAGE|Next Day Carriage|Manual|AMAZON FEE|Bank Charges|VAT 20%
|Adjustment|Versandkosten|Flaschenpfand|Frais de port|Gastos de envío|Taxa de entrega|Verzendkosten
|Spese di spedizione|Koszt wysyłki|KARGO ÜCRETİ|Доставка курьером|Fraktavgift|Toimituskulut|Ongkir
|补运费|代引き手数料|추가 배송비"""
PRODUCTS = """FRENCH CARRIAGE LANTERN|Baby carriage|Postage stamps|Service manual|Vat 69|Toffee|Diva
|Porto|Fromage frais|Coffee|Tips and tricks|Gift card|Card|Express|Pfandflasche Cola|123|NA|Bag"""


def test_names_are_told_in_the_main_languages_and_real_products_are_spared():
    assert [name for name in NOT_PRODUCTS.split("|") if not is_listed(name)] == []
    assert [name for name in PRODUCTS.split("|") if is_listed(name)] == []


def test_postage_is_in_the_file_but_is_not_ranked_offered_or_hidden(mine, tmp_path):
    sales = [["Tea", "Postage"]] * 60 + [["Jam", "Bun"]] * 30 + [["Egg"], ["Jam"], ["Bun"]] * 40
    result = mine(sales, min_count=9, min_confidence="40%")
    assert list(map(str, result.strongest())) == ["Bun => Jam", "Jam => Bun"]
    assert "`products='Postage'`" in result.notes[-1]
    result.save(rules := tmp_path / "rules.csv")
    assert len(veilmine.read_rules(rules)) == 4
    offers = veilmine.recommend(rules, "Tea")
    assert (offers, '"Postage"' in offers.notes[0]) == ([], True)
    assert veilmine.recommend(rules, "Tea", all_products=True)[0].item == "Postage"
    for undone in (result.filter(item="postage"), mine(sales, products="postage")):
        assert str(undone.strongest(1)[0]) == "Postage => Tea"
        assert not any("not products" in note for note in undone.notes)
    assert "no product" in mine(sales, min_count=9, non_products="jam").advice()
    report = veilmine.hide(sales, top=1, min_confidence="40%", output=tmp_path / "shared.csv")
    assert str(report.outcomes[0].secret) == "Bun => Jam"
    assert '"Postage"' in " ".join(report.notes)
    assert "Bun =&gt; Jam" in report._repr_html_()
    with pytest.raises(InputError, match='Did you mean "Tea"'):
        mine(sales, non_products="Teaa")


@pytest.mark.parametrize("sort", ["revenue", "opportunity"])
def test_money_orders_the_findings_and_the_file(mine, tmp_path, sort):
    spent = [
        {item: 1 + (order * int(item[1:], 36)) % 7 for item in basket}
        for order, basket in enumerate(oracle.shop(7, 120, items=5))
    ]
    rows = [(order, *each) for order, basket in enumerate(spent) for each in basket.items()]
    lines = pd.DataFrame(rows, columns=["Order", "Item", "Line total"])
    result = mine(lines, min_count=3, min_confidence=0, sort=sort)
    for row in result.rules.to_dicts():
        left = [basket for basket in spent if {*row["antecedents"]} <= basket.keys()]
        both = [basket for basket in left if {*row["consequents"]} <= basket.keys()]
        worth = sum(
            sum(item not in each for each in left) * sum(each[item] for each in both) / len(both)
            for item in row["consequents"]
        )
        assert row["opportunity"] == pytest.approx(worth, abs=0.006)
    result.save(tmp_path / "rules.csv", report=tmp_path / "page.html")
    saved = pd.read_csv(tmp_path / "rules.csv")[sort]
    assert saved.is_monotonic_decreasing
    assert result.findings(1)[0].as_dict()[sort] == saved[0]
    assert list(result.sorted("evidence").rules) == list(result.mined)
    with pytest.raises(InputError, match="needs prices"):
        mine(oracle.PAPER_BASKETS, sort=sort)


def test_families_go_by_names_or_by_a_column(mine):
    kinds = {"Red teacup set": "A", "Teacup set, blue": "B", "Red kettle lid": "A"}
    rows = [(order, *each) for order in range(3) for each in kinds.items()]
    lines = pd.DataFrame(rows, columns=["Order", "Item", "Range"])
    for column, related in ((None, "Teacup set, blue"), ("Range", "Red kettle lid")):
        result = mine(lines, family_column=column, max_length=2).filter(across_families=True)
        pairs = {frozenset(rule.antecedents + rule.consequents) for rule in result.rules}
        assert len(pairs) == 2
        assert frozenset(("Red teacup set", related)) not in pairs


def test_a_filtered_frame_has_the_evidence_and_gives_the_same_offers_and_secrets(mine, deli):
    result = mine(deli)
    kept = [rule for rule in result.rules if rule.lift > 4]
    for frame in (result.rules.to_pandas(), result.to_pandas()):
        frame = frame[frame["lift"] > 4]
        assert veilmine.recommend(frame, "Pesto") == veilmine.recommend(kept, "Pesto") != []
        assert veilmine.suggest(frame, min_confidence=0.7).rules_by_item == (
            veilmine.suggest(kept, min_confidence=0.7).rules_by_item
        )
    grades = {str(each.rule): each.evidence for each in result.findings(999)}
    assert result.to_pandas()["evidence"].tolist() == [grades[str(rule)] for rule in result.rules]
    with pytest.raises(InputError, match="counts=True"):
        veilmine.recommend(result.rules.to_polars(), "Pesto")


def test_a_product_with_no_rule_is_not_called_a_typo(mine):
    result = mine([["Cake", "Tea"]] * 3 + [["Coke"]])
    assert "sells, but is in no rule" in veilmine.recommend(result, "Coke").notes[0]
    assert "Did you mean" not in veilmine.recommend(list(result.rules), "Coke").notes[0]


def test_results_show_as_html_in_which_names_stay_text(mine):
    sales = [["<script>", "Tea"]] * 3 + [["Jam"]]
    result, changed = mine(sales), [["<script>"], ["Tea"]]
    for shown in (
        *(result, result.rules, result.itemsets, veilmine.suggest(result)),
        *(veilmine.recommend(result, "Tea"), veilmine.recount(result, changed)),
        veilmine.together(sales),
    ):
        assert "&lt;script&gt;</td>" in shown._repr_html_()
        assert "<script" not in shown._repr_html_()
