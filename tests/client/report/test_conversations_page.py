import pytest

import veilmine
from tests.support.service_logs import visits, written

pytest_plugins = ["tests.support.browser"]
pytestmark = pytest.mark.xdist_group("browser")


def test_the_page_draws_the_graph_and_names_the_giveaways(browser, embedded, tmp_path):
    log = written(tmp_path / "access.log", visits(*["quote pay"] * 6, *["quote help", "help"] * 2))
    veilmine.mine_conversations(log, provider=embedded).save(report=tmp_path / "page.html")
    browser.open(tmp_path / "page.html")
    assert browser.texts("header p")[0].endswith("Files read: access.log.")
    assert "A window is one conversation" in browser.texts("section p")[0]
    assert browser.texts(".edge text") == ["75%", "25%"]
    assert browser.texts(".marked text") == ["/pay"]
    assert browser.texts(".cards h3, .cards p") == ["/pay", "gives away /quote"]
    assert browser.rows(0)[1] == ["/help", "/quote", "", "1", "25.0%", "100.0%", "50.0%"]
    assert browser.rows(1)[0] == ["/quote", "/pay", "75.0%", "6"]
    browser.assert_quiet()


def test_names_stay_text(browser, tmp_path):
    name = "</script><img src=x onerror=alert(1)>"
    veilmine.measure_anonymity([("a", name, 1)]).save(report=tmp_path / "page.html")
    browser.open(tmp_path / "page.html")
    browser.point_at(".marked")
    assert browser.texts(".tip b, .cards h3") == [name, name]
    browser.assert_quiet()


def test_a_graph_too_large_to_measure_is_still_drawn(browser, tmp_path):
    veilmine.read_graph([("hub", f"s{n}", 0.5) for n in range(5000)]).save(
        report=tmp_path / "page.html"
    )
    browser.open(tmp_path / "page.html")
    assert (len(browser.texts(".edge")), browser.texts(".cards")) == (40, [])


def test_a_graph_without_edges_says_so(browser, embedded, tmp_path):
    log = written(tmp_path / "access.log", visits(*["quote", "pay"] * 3))
    veilmine.mine_conversations(log, provider=embedded).save(report=tmp_path / "page.html")
    browser.open(tmp_path / "page.html")
    assert "No service leads to another." in browser.texts("p")
    browser.assert_quiet()
