import itertools
import random

import pytest

from veilmine import InputError, report
from veilmine.report import Chart, DataTable, Edge, Field, Graph, Page, Picking, Section, Series

pytest_plugins = ["tests.support.browser"]
pytestmark = pytest.mark.xdist_group("browser")

MARKUP = "</script><img src=x onerror=document.title=1>\"'<!--&amp;"


@pytest.fixture
def show(browser, tmp_path):
    def show(*blocks, title="Title"):
        Page(title, title, blocks).save(tmp_path / "page.html")
        browser.open(tmp_path / "page.html")

    yield show
    browser.assert_quiet()


def test_markup_stays_text_in_every_block(browser, show):
    blocks = [
        report.Text(MARKUP),
        report.Bullets([MARKUP]),
        report.Figures([(MARKUP, MARKUP)]),
        report.Cards([report.Card(MARKUP, MARKUP, [(MARKUP, 0.5)], MARKUP)]),
        DataTable([Field(MARKUP, [MARKUP], hint=MARKUP)]),
        Chart(MARKUP, MARKUP, [Series([1], [1], MARKUP)]),
        Graph([Edge(MARKUP, "b", 1, MARKUP, MARKUP)]),
    ]
    show(Section(MARKUP, blocks), title=MARKUP)
    assert browser.run("[document.title, document.images.length]") == [MARKUP, 0]
    for selector in ("h1", "h2", "section > p", "ul li", "dd", "h3", "th", "td", ".legend span"):
        assert browser.texts(selector) == [MARKUP], selector
    assert MARKUP in browser.texts(".node title")


def test_the_policy_stops_a_request_and_the_fixture_notices(browser, tmp_path):
    (tmp_path / "dot.svg").write_text('<svg xmlns="http://www.w3.org/2000/svg"/>')
    Page("Title", "", []).save(tmp_path / "page.html")
    browser.open(tmp_path / "page.html")
    load = """new Promise(done => Object.assign(new Image(),
        {onload: () => done("loaded"), onerror: () => done("refused"), src: "dot.svg"}))"""
    assert browser.run(load) == "refused"
    assert any("Content Security Policy" in each for each in browser.disturbances())


def test_rows_stay_whole_and_ticked_through_sorting_and_searching(browser, show):
    names = [f"Café {number}" for number in range(40)]
    shares = [None, *(number * 7 % 40 / 100 for number in range(1, 40))]
    picking = Picking([name.upper() for name in names], "# mine", "picked.txt", "Save")
    show(DataTable([Field("Name", names), Field("Share", shares, "percent")], "shops", picking))
    assert browser.rows()[:2] == [["Café 0", "\u2013"], ["Café 1", "7.0%"]]
    browser.click("th button", "Share")
    assert browser.rows()[0] == ["Café 17", "39.0%"]
    browser.click("td input")
    browser.click("th button", "Share")
    assert browser.rows()[0] == ["Café 23", "1.0%"]
    browser.click("button", "Next")
    assert "16 to 30 of 40 shops" in browser.texts("output")
    browser.type("input[type=search]", "39 CAFE")
    assert browser.rows() == [["Café 39", "33.0%"]]
    browser.click("th input")
    assert browser.download("button", "Save").read_text() == "# mine\nCAFÉ 17\nCAFÉ 39\n"


def test_a_point_keeps_its_label_when_the_points_are_reordered(browser, show):
    series = Series([3, 1, 2], [30, 10, 20], labels=["high", "low", "middle"], shades=[1, 9, 4])
    show(Chart("k", "Loss", [series], shade_title="Lift"))
    browser.point_at("canvas", 0.947, 0.065)
    assert browser.texts(".tip > *") == ["high", "k: 3", "Loss: 30", "Lift: 1.00"]
    browser.point_at("canvas", 0.093, 0.835)
    assert browser.texts(".tip > *") == ["low", "k: 1", "Loss: 10", "Lift: 9.00"]


def test_each_arrow_runs_from_its_source_to_its_target_and_no_nodes_overlap(browser, show):
    pairs = random.Random(1).sample(list(itertools.product("abcdefghij", repeat=2)), 25)
    show(Graph([Edge(*pair, at / 25, f"{at}%") for at, pair in enumerate(pairs)]))
    boxes = browser.run("""Object.fromEntries([...document.querySelectorAll(".node")].map(node => {
        const { x, y, width, height } = node.querySelector("rect").getBBox();
        return [node.querySelector("text").textContent, [x, y, x + width, y + height]]; }))""")
    arrows = browser.run("""[...document.querySelectorAll(".edge")].map(edge => [
        edge.querySelector("text").textContent,
        ...[edge.querySelector("path").getPointAtLength(0), edge.querySelector("polygon").points[0]]
            .map(point => [point.x, point.y])])""")

    def node_at(x, y):
        (name,) = [n for n, b in boxes.items() if b[0] - 1 <= x <= b[2] + 1 and b[1] <= y <= b[3]]
        return name

    drawn = {label: (node_at(*start), node_at(*tip)) for label, start, tip in arrows}
    assert drawn == {f"{at}%": pair for at, pair in enumerate(pairs)}
    for a, b in itertools.combinations(boxes.values(), 2):
        assert a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1]


def test_a_graph_too_large_to_read_says_what_it_leaves_out():
    html = Page("", "", [Graph([Edge("hub", str(n), n / 200) for n in range(200)])]).html()
    assert "150 heaviest of 200" in html
    assert 'data-name="199"' in html
    assert 'data-name="49"' not in html


def test_a_page_is_never_an_input_and_one_with_a_warning_is_private(tmp_path):
    page, path = Page("Title", "", [], warning="Not for sharing"), tmp_path / "page.html"
    page.save(path)
    assert path.stat().st_mode & 0o077 == 0
    with pytest.raises(InputError, match="overwrite"):
        page.save(path, inputs=[path])
    with pytest.raises(InputError, match=r"\.html"):
        page.save(tmp_path / "page.csv")
