import pytest

import veilmine
from tests.support import oracle
from veilmine.report.pages import mining

pytest_plugins = ["tests.support.browser"]
pytestmark = pytest.mark.xdist_group("browser")

HOSTILE = [*oracle.AWKWARD, "</script><img src=x onerror=document.title=1>"]


@pytest.fixture
def show(browser, tmp_path):
    def show(result):
        result.save(report=tmp_path / "page.html")
        browser.open(tmp_path / "page.html")

    yield show
    browser.assert_quiet()


def sides(rule):
    return [" + ".join(rule.antecedents), " + ".join(rule.consequents)]


def test_the_page_tells_the_result(mine, deli, show, browser):
    result = mine(deli)
    show(result)
    assert browser.texts(".cards p") == [each.sentence for each in result.findings(6)]
    first = result.strongest(1)[0]
    assert browser.rows()[0] == [
        *sides(first),
        f"{first.count:,}",
        f"{first.support:.1%}",
        f"{first.confidence:.1%}",
        f"{first.lift:.2f}",
        f"{first.revenue:,.2f}",
        "strong",
    ]
    assert "The provider ran on this machine, so nothing left it." in browser.texts("li")


def test_labels_stay_with_their_rules_however_they_are_reordered(mine, deli, show, browser):
    result = mine(deli)
    show(result)
    rule_of = {tuple(sides(rule)): rule for rule in result.rules}
    for title in ("Lift", "Lift", "also have", "Revenue", "Evidence"):
        browser.click("th button", title)
        for left, right, count, _, confidence, *_ in browser.rows():
            rule = rule_of[left, right]
            assert (count, confidence) == (f"{rule.count:,}", f"{rule.confidence:.1%}")

    arrows = browser.run(
        "[...document.querySelectorAll('.edge')].map(each =>"
        "[each.dataset.source, each.dataset.target, each.querySelector('text').textContent])"
    )
    assert len(arrows) > 10
    assert all(label == f"{rule_of[left, right].confidence:.0%}" for left, right, label in arrows)

    pointed = set()
    for step in range(1, 40):
        browser.point_at("canvas", 0.1 + step / 120, step % 8 / 9)
        if browser.run("!document.querySelector('.chart .tip').hidden"):
            (label,), (_, confidence, _) = (
                browser.texts(".chart .tip b"),
                browser.texts(".chart .tip div"),
            )
            rule = rule_of[*label.split(" \u2192 ")]
            assert confidence == f"Confidence: {rule.confidence:.1%}"
            pointed.add(label)
    assert len(pointed) > 3


def test_ticked_rules_with_hostile_names_are_saved_as_secrets_and_hidden(
    mine, show, browser, tmp_path
):
    baskets = [[name, f"with {name}"] for name in HOSTILE] * 4 + [["bag"]] * 10
    result = mine(baskets, min_count=4)
    show(result)
    assert browser.run("[document.title, document.images.length]") == ["What sells together", 0]
    browser.click("thead input")
    saved = browser.download("button", "Save ticked")
    assert oracle.rules_of(veilmine.read_secrets(saved)) == oracle.rules_of(result.rules)

    hidden = veilmine.hide(baskets, saved, tmp_path / "shared.csv", min_count=4, min_confidence=0.5)
    assert [(each.before.found, each.after.found) for each in hidden.outcomes] == [
        (True, False)
    ] * len(result.rules)
    hidden.save_page(tmp_path / "hidden.html")
    browser.open(tmp_path / "hidden.html")
    browser.type("input[type=search]", "onerror")
    assert all(HOSTILE[-1] in row[0] for row in browser.rows())
    assert browser.run("[document.images.length, document.querySelector('tbody').rows.length]") == [
        0,
        2,
    ]


def test_fifty_thousand_rules_are_all_searchable_in_a_small_document(mine, show, browser):
    result = mine([[f"item{n}" for n in range(10)]] * 2 + [["item0"]], min_count=2)
    assert len(result.rules) > 50_000
    show(result)
    assert browser.run("document.querySelectorAll('*').length") < 1500
    browser.type("input[type=search]", "item3 item7")
    with_both = result.filter(item="item3").filter(item="item7").rules
    assert f"1 to 15 of {len(with_both):,} rules" in browser.texts("output")


def test_search_finds_rules_as_they_are_printed_or_typed(mine, show, browser):
    cake = "Baker\u2019s Cake"
    show(mine([["Toast", "Coffee"], [cake, "Sandwich", "Tea"], ["Kid's Bun", "Jam"]] * 3))

    def found(query):
        browser.type("input[type=search]", query)
        return {tuple(row[:2]) for row in browser.rows()}

    for arrow in (" \u2192 ", " => ", "->"):
        assert found(f"Toast{arrow}Coffee") == {("Toast", "Coffee")}
    assert found("Cake, Sandwich") == found("Cake + Sandwich") == found("sandwich cake") != set()
    assert found("baker's cake, sandwich => tea") == {(f"{cake} + Sandwich", "Tea")}
    assert found("\u2192 Kid\u2019s") == {("Jam", "Kid's Bun")}


def test_a_page_that_cannot_hold_every_rule_says_so(mine, deli, show, browser, monkeypatch):
    monkeypatch.setattr(mining, "MAX_PAGE_RULES", 20)
    show(mine(deli))
    assert any("the strongest 20 of 81" in text for text in browser.texts("p"))


def test_pages_without_rules(mine, show, browser):
    show(mine(oracle.PAPER_BASKETS, min_count=4))
    assert any("lower --min-support" in text for text in browser.texts("p"))
    show(mine(oracle.PAPER_BASKETS, min_count=2, min_confidence=None, privacy="blind"))
    assert browser.rows()[0] == ["Milk", "4", "80.0%"]
    assert "For sets of 2 items: 16 x 16 columns of 1,024 rows." in browser.texts("li")


def test_the_page_has_the_same_rules_in_the_same_order_each_time(mine, tmp_path):
    baskets, parts = oracle.shop(1, 90, items=6), set()
    for order in (baskets, baskets[::-1]):
        mine(order).save(report=tmp_path / "page.html")
        before, _, after = (tmp_path / "page.html").read_text().partition("What the provider saw")
        parts.add(before + after.partition("</main>")[2])
    assert len(parts) == 1


def test_rules_between_categories_cannot_be_ticked(mine, tmp_path):
    for categories in (None, {"Bun": "Cake"}):
        result = mine([["Cake", "Tea"], ["Bun", "Tea"]], min_count=1, categories=categories)
        result.save(report=tmp_path / "page.html")
        assert ("secrets.txt" in (tmp_path / "page.html").read_text()) == (categories is None)
