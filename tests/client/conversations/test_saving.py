import pytest

import veilmine
from tests.support.service_logs import FIVE_SERVICES, visits, written
from veilmine import InputError
from veilmine.conversations import limits

pytest_plugins = ["tests.support.browser"]
pytestmark = pytest.mark.xdist_group("browser")


def test_the_page_draws_the_graph_and_names_the_giveaways(browser, embedded, tmp_path):
    log = written(tmp_path / "access.log", visits(*["quote pay"] * 6, *["quote help", "help"] * 2))
    veilmine.mine_conversations(log, provider=embedded).save(report=tmp_path / "page.html")
    browser.open(tmp_path / "page.html")
    assert browser.texts(".edge text") == ["75%", "25%"]
    assert browser.texts(".marked title") == ["/pay"]
    assert browser.texts(".cards h3, .cards p") == ["/pay", "gives away /quote"]
    assert browser.rows(0)[1] == ["/help", "/quote", "", "1", "25.0%", "100.0%", "50.0%"]
    assert browser.rows(1)[0] == ["/quote", "/pay", "75.0%", "6"]
    browser.assert_quiet()


def test_names_stay_text(browser, tmp_path):
    name = "</script><img src=x onerror=alert(1)>"
    veilmine.measure_anonymity([("a", name, 1)]).save(report=tmp_path / "page.html")
    browser.open(tmp_path / "page.html")
    assert browser.texts(".marked title, .cards h3") == [name, name]
    browser.assert_quiet()


def test_a_graph_too_large_to_measure_is_still_drawn(browser, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_PAIRED_SERVICES", 4)
    veilmine.read_graph(FIVE_SERVICES).save(report=tmp_path / "page.html")
    browser.open(tmp_path / "page.html")
    assert (len(browser.texts(".edge")), browser.texts(".cards")) == (7, [])


def test_outputs_appear_together_and_spare_the_input(tmp_path):
    source = written(tmp_path / "graph.csv", "a,b,0.5\n")
    table = veilmine.measure_anonymity(source)
    for targets in ({"dot": source}, {"report": tmp_path / "no" / "p.html"}):
        with pytest.raises(InputError):
            table.save(tmp_path / "pairs.csv", **targets)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["a,b,0.5\n"]


def test_names_stay_text_in_dot(tmp_path):
    veilmine.read_graph([('a"]; b [x="\\', "&lt;\\N", 0.5)]).save(dot=tmp_path / "g.dot")
    lines = (tmp_path / "g.dot").read_text().splitlines()
    assert lines[-2] == r'  "a\"]; b [x=\"\\" -> "&lt;\\N" [label="0.5", penwidth=2.2];'
    assert lines[4].startswith(r'  "&lt;\\N" [label="&amp;lt;\\N", ')


def test_a_tables_graph_can_be_saved_too(tmp_path):
    log = written(tmp_path / "access.log", visits("a b"))
    veilmine.measure_anonymity([("/a", "/b", 1)], logs=log).graph.save(tmp_path / "graph.csv")
    assert (tmp_path / "graph.csv").read_text() == "source,destination,probability\n/a,/b,1.0\n"
