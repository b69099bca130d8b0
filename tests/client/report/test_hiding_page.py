from fractions import Fraction

import pytest

import veilmine
from tests.support import oracle
from tests.support.system import is_private

pytest_plugins = ["tests.support.browser"]
pytestmark = pytest.mark.xdist_group("browser")


def test_the_hiding_page_is_marked_and_shows_what_a_miner_finds(browser, tmp_path):
    baskets, shared = oracle.shop(7, 200, items=6), tmp_path / "shared.csv"
    thresholds = {"min_count": 12, "min_confidence": "45%"}
    hidden = veilmine.hide(baskets, ["i0, i1"], shared, method="minfia", **thresholds)
    hidden.save_page(tmp_path / "page.html")
    assert is_private(tmp_path / "page.html")
    browser.open(tmp_path / "page.html")
    browser.assert_quiet()
    assert browser.texts("body > .warning")[0].startswith("Not for sharing")

    before, after = (oracle.itemsets(each, 1) for each in (baskets, oracle.read_shared(shared)))
    pair = frozenset({"i0", "i1"})
    assert browser.texts(".cards p") == [
        f"In {before[pair]} baskets before, and in {after[pair]} after."
    ]
    for name, was, _, now, _ in browser.rows(0):
        assert (int(was), int(now)) == (before[frozenset([name])], after[frozenset([name])])

    def rules(counts):
        frequent = {items: n for items, n in counts.items() if n >= 12 and not pair <= items}
        return oracle.rules(frequent, Fraction(45, 100))

    listed = {}
    for change in hidden.changes["rules"]:
        left, right = (frozenset(side.split(", ")) for side in change.pattern.split(" => "))
        listed[left, right] = bool(change.after and change.after.found)
        for exposure, counts in ((change.before, before), (change.after, after)):
            count = counts.get(left | right, 0)
            assert (exposure and (exposure.count, exposure.confidence)) == (
                (count, count / counts[left]) if count >= 12 else None
            )
    assert listed == {rule: rule in rules(after) for rule in rules(before) ^ rules(after)}
    assert browser.rows(1)[0][:2] == [hidden.changes["rules"][0].pattern, "lost"]


@pytest.fixture
def show(browser, tmp_path):
    def show(baskets, secrets, name="shared.csv", **options):
        hidden = veilmine.hide(baskets, secrets, tmp_path / name, **options)
        hidden.save_page(tmp_path / "page.html")
        browser.open(tmp_path / "page.html", phone=True)
        assert browser.run("document.documentElement.scrollWidth") == 390
        return hidden

    yield show
    browser.assert_quiet()


SALES = [["a", "b"]] * 20 + [["a", "c"]] * 10 + [["c", "d"]] * 40 + [["d"]] * 30


def test_invented_purchases_are_in_the_headline(browser, show):
    hidden = show(SALES, ["a => b"], method="isl", min_count=5, min_confidence="60%")
    figures = dict(zip(browser.texts(".figures dt"), browser.texts(".figures dd"), strict=True))
    assert figures["purchases invented"] == str(sum(hidden.invented.values())) != "0"
    assert not any("removed" in caption for caption in figures)
    assert browser.texts(".bars b")[::2] == ["66.7% confidence", "60.0% confidence"]


def test_a_rule_under_the_count_is_charted_by_its_count(browser, show):
    thresholds = {"min_count": 25, "min_confidence": "10%"}
    hidden = show(SALES, ["c => d", "a => b"], method="minfia", margin=False, **thresholds)
    after = hidden.outcomes[0].after.count
    assert browser.texts(".bars b") == [f"{n} baskets" for n in (40, after, 25, 20, 20, 25)]
    assert browser.texts(".cards small") == ["Hidden.", "Already under a threshold."]


def test_edits_that_an_earlier_release_would_show_come_first(browser, show, tmp_path):
    options = {"method": "minfia", "min_count": 15}
    show(SALES, ["a, b"], "may.csv", **options)
    assert browser.texts(".caution") == []
    hidden = show(SALES, ["a, b", "c, d"], after=tmp_path / "may.csv", **options)
    (caution,) = browser.texts("main > .caution:first-child li")
    assert f"would see {sum(hidden.comparison.visible_edits.values())} new edits" in caution


@pytest.mark.parametrize(
    ("secret", "options", "expected"),
    [
        ("a, b", {"method": "split"}, "were moved to baskets of their own"),
        ("item: b", {"method": "best", "min_count": 5, "min_confidence": "50%"}, "and in 0 after"),
    ],
)
def test_each_kind_of_secret_and_edit_is_told(browser, show, secret, options, expected):
    show(SALES, [secret], **options)
    assert expected in browser.texts("main")[0]
