import pytest

import veilmine
from tests.support import anonymity_oracle as oracle

pytest_plugins = ["tests.support.browser"]
pytestmark = pytest.mark.xdist_group("browser")


def test_the_report_draws_the_loss_against_k(browser, tmp_path):
    title, table = "<img src=x onerror=alert(1)>", oracle.people(0, 60)
    table[title], page = table["age"], tmp_path / "page.html"
    release = veilmine.anonymize(table, quasi=[title, "town"], k=4, report=page)
    losses = {point.k: point.loss for point in release.trade_off}
    assert list(losses) == [2, 3, 4, 5, 8, 10, 20, 50]
    assert losses[2] < losses[4] == release.loss < losses[50]
    assert losses[10] == veilmine.anonymize(table, quasi=[title, "town"], k=10).loss

    browser.open(page)
    shown = {int(row[0]): float(row[1]) for row in browser.rows()}
    assert shown == pytest.approx(losses, abs=0.001)
    assert browser.run("document.querySelectorAll('canvas').length") == 1
    assert browser.rows(1)[1][0] == title
    assert "Bath" not in page.read_text()
    browser.assert_quiet()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"quasi": ["age", "town"], "sensitive": "illness", "k": 4}, "entropy l discounts"),
        ({"mask": "age"}, "Recoverable values"),
    ],
)
def test_the_measures_are_explained_on_a_phone(browser, tmp_path, options, expected):
    veilmine.anonymize(oracle.people(0, 60), report=tmp_path / "page.html", **options)
    browser.open(tmp_path / "page.html", phone=True)
    assert expected in browser.texts("main")[0]
    assert browser.run("document.documentElement.scrollWidth") == 390
    browser.assert_quiet()
