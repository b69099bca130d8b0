"""The macros, widgets and frames that pages are made of."""

import itertools
import json
import random
import subprocess
import sys

import jinja2
import pytest

from tests.support.system import is_private
from veilmine import InputError
from veilmine.report.graph import Arrow, lay_out
from veilmine.report.page import Page, environment, script
from veilmine.report.widgets import (
    Chart,
    ChartAxis,
    DataTable,
    Series,
    TableField,
    Ticking,
    widget_data,
)

pytest_plugins = ["tests.support.browser"]
pytestmark = pytest.mark.xdist_group("browser")

MARKUP = "</script><img src=x onerror=document.title=1>\"'<!--&amp;"
GRAPH = "{{ ui.graph(graph) }}"


def page_of(main="", widgets=(), title="Title", **values):
    """A page of this template text, followed by these widgets."""
    template = environment().from_string(
        '{% extends "base.html" %}{% import "macros.html" as ui %}'
        "{% block title %}{{ title }}{% endblock %}{% block main %}"
        + main
        + "{% for name in widgets.specs %}{{ ui.widget(name) }}{% endfor %}{% endblock %}"
    )
    return Page(template, {"title": title, **values}, {each.kind: each for each in widgets})


@pytest.fixture
def show(browser, tmp_path):
    def show(*widgets, main="", phone=False, **values):
        page_of(main, widgets, **values).save(tmp_path / "page.html")
        browser.open(tmp_path / "page.html", phone=phone)

    yield show
    browser.assert_quiet()


def test_markup_stays_text_in_every_part(browser, show):
    main = """{% call ui.section(title) %}
        <ul>{{ ui.notes([title]) }}</ul>
        {% call ui.figures() %}{{ ui.figure(title, title) }}{% endcall %}
        {% call ui.card(title, title, title) %}{{ ui.bar(title, 0.5) }}{% endcall %}
        {{ ui.graph(graph) }}
    {% endcall %}"""
    table = DataTable([TableField(MARKUP, [MARKUP], hint=MARKUP)])
    chart = Chart(ChartAxis(MARKUP), ChartAxis(MARKUP), [Series([1], [1], MARKUP)])
    graph = lay_out([Arrow(MARKUP, "b", 1, MARKUP, MARKUP)])
    show(table, chart, main=main, title=MARKUP, graph=graph)
    assert browser.run("[document.title, document.images.length]") == [MARKUP, 0]
    for selector in ("h1", "h2", "li p", "ul li", ".figures dd", "h3", "th", "td", ".legend span"):
        assert browser.texts(selector) == [MARKUP], selector
    browser.click_at(".edge text")
    assert browser.texts(".graph .tip > *") == [f"{MARKUP} \u2192 b", MARKUP]


@pytest.mark.parametrize("arrow", ["\u2192", "=>"])
def test_a_rule_between_hebrew_names_still_runs_from_left_to_right(browser, show, arrow):
    bread, milk = "\u05dc\u05d7\u05dd", "\u05d7\u05dc\u05d1"
    rule = f"{bread} {arrow} {milk}"
    card = "{% call ui.card(rule, '', '') %}{% endcall %}"
    show(DataTable([TableField("Rule", [rule])]), main=card, rule=rule)
    for place in ("h3", "td"):
        assert browser.texts(f"{place} bdi") == [bread, milk]
        first, last = (browser.box(f"{place} bdi:{end}-child") for end in ("first", "last"))
        assert first["right"] < last["left"]


def test_notes_show_parameters_as_flags():
    assert "Drop --sheet." in page_of("{{ ui.notes(lines) }}", lines=["Drop `sheet=`."]).html()


def test_a_value_that_a_template_lacks_is_an_error():
    with pytest.raises(jinja2.UndefinedError):
        page_of("{{ missing }}").html()


def test_jinja_is_not_loaded_before_a_page_is_rendered():
    code = "import sys, veilmine.report.pages.mining; print('jinja2' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_another_frame_includes_the_content_and_redraws_a_table_from_json(browser, tmp_path):
    page = page_of(widgets=[DataTable([TableField("Name", ["tea"])])])
    frame = environment().from_string(
        "<nav>{{ self.title() }}</nav>{% block content %}{% endblock %}"
    )
    assert page.html(frame) == "<nav>Title</nav>" + page.content()

    (tmp_path / "app.html").write_text(f"<!DOCTYPE html><body><script>{script()}</script>", "utf-8")
    browser.open(tmp_path / "app.html")
    browser.run(f"document.body.innerHTML = {json.dumps(page.content())}; drawWidgets(document)")
    assert (browser.texts("h1"), browser.rows()) == (["Title"], [["tea"]])
    fetched = widget_data(
        {"table": DataTable([TableField("Name", ["milk"]), TableField("Sold", [1200])])}
    )
    browser.run(f"drawWidgets(document, {json.dumps(fetched)})")
    assert browser.rows() == [["milk", "1,200"]]
    browser.assert_quiet()


def test_the_policy_stops_a_request_and_the_fixture_notices(browser, tmp_path):
    (tmp_path / "dot.svg").write_text('<svg xmlns="http://www.w3.org/2000/svg"/>')
    page_of().save(tmp_path / "page.html")
    browser.open(tmp_path / "page.html")
    load = """new Promise(done => Object.assign(new Image(),
        {onload: () => done("loaded"), onerror: () => done("refused"), src: "dot.svg"}))"""
    assert browser.run(load) == "refused"
    assert any("Content Security Policy" in each for each in browser.disturbances())


def test_rows_stay_whole_and_ticked_through_sorting_and_searching(browser, show):
    names = [f"Café {number}" for number in range(40)]
    shares = [None, *(number * 7 % 40 / 100 for number in range(1, 40))]
    ticking = Ticking([name.upper() for name in names], "# mine", "picked.txt", "Save")
    show(
        DataTable(
            [TableField("Name", names), TableField("Share", shares, "percent")], "shops", ticking
        )
    )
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


def shops(count=40, prefix="Shop"):
    names = [f"{prefix} {number}" for number in range(count)]
    figures = [TableField(f"Figure {n}", range(count), "decimal", f"Hint {n}") for n in range(6)]
    return DataTable(
        [TableField("Name", names), *figures], "shops", Ticking(names, "#", "t.txt", "Save")
    )


def test_ticks_outlive_a_reload_but_not_other_rows_in_their_place(browser, show, tmp_path):
    show(shops())
    browser.run("addEventListener('ticks', event => window.told = event.detail)")
    browser.click("button", "Next")
    browser.click("[aria-label='Tick Shop 17']")
    assert browser.run("told") == {"lines": ["Shop 17"], "isOn": True}
    browser.reload()
    browser.click("label", "Only ticked")
    assert [row[0] for row in browser.rows()] == ["Shop 17"]
    kept = browser.run(
        "[JSON.stringify(history.state), localStorage.length, sessionStorage.length]"
    )
    assert ("Shop" in kept[0], *kept[1:]) == (False, 0, 0)

    page_of(widgets=[shops(prefix="Stall")]).save(tmp_path / "page.html")
    browser.reload()
    assert "0 ticked" in browser.texts("output")


def test_on_a_phone_a_wide_table_shows_every_value_and_turns_to_its_first_row(browser, show):
    show(shops(), phone=True)
    assert browser.run("document.documentElement.scrollWidth") == 390
    assert 0 < browser.box("td:last-child")["right"] <= 390
    assert browser.box("td input")["width"] >= 24
    assert browser.box("td label")["width"] >= 44
    browser.tap("summary")
    assert browser.run("document.querySelector('dd').checkVisibility()")
    assert browser.texts("dd")[0] == "Hint 0"
    browser.run("scrollTo(0, document.body.scrollHeight)")
    browser.tap(".pager button:last-child")
    assert browser.rows()[0][0] == "Shop 15"
    assert 0 <= browser.box("tbody tr")["top"] < 400


def test_a_long_name_without_spaces_does_not_widen_a_phone_page(browser, show):
    card = "{% call ui.cards() %}{% call ui.card(title, title, '') %}{% endcall %}{% endcall %}"
    show(shops(2, "x" * 200), main=card, title="x" * 200, phone=True)
    assert browser.run("document.documentElement.scrollWidth") == 390


def test_the_keyboard_alone_ticks_a_row_and_turns_the_page(browser, show):
    show(shops(20))
    # Past the search, the filter, the glossary, the box for all and seven heads.
    browser.press(*["Tab"] * 12, " ")
    assert browser.download("button", "Save").read_text() == "#\nShop 0\n"
    browser.press(*["Tab"] * 15, "Enter")
    assert browser.rows()[0][0] == "Shop 15"
    assert browser.run("document.activeElement.textContent") == "Previous"


def test_a_point_keeps_its_label_when_the_points_are_reordered(browser, show):
    series = Series([3, 1, 2], [30, 10, 20], labels=["high", "low", "middle"], shades=[1, 9, 4])
    show(Chart(ChartAxis("k"), ChartAxis("Loss"), [series], shade_title="Lift"))
    browser.point_at("canvas", 0.947, 0.065)
    assert browser.texts(".tip > *") == ["high", "k: 3", "Loss: 30", "Lift: 1.00"]
    browser.point_at("canvas", 0.093, 0.835)
    assert browser.texts(".tip > *") == ["low", "k: 1", "Loss: 10", "Lift: 9.00"]


def dots():
    """Two points on one spot at the bottom left, and one at the top right."""
    names = ["top", "under", "over"]
    series = Series([9, 1, 1], [9, 1, 1], labels=names)
    return Chart(ChartAxis("x"), ChartAxis("y"), [series], table="table"), DataTable(
        [TableField("Name", names)]
    )


def test_a_click_on_a_point_lists_it_with_those_under_it(browser, show):
    show(*dots())
    browser.click_at("canvas", 0.093, 0.835)
    assert browser.rows() == [["under"], ["over"]]
    browser.click("button", "Show all")
    assert len(browser.rows()) == 3


def test_a_tap_shows_a_point_and_leads_on_to_its_row(browser, show):
    show(*dots(), phone=True)
    browser.tap("canvas", 0.22, 0.835)
    assert browser.texts(".tip:not([hidden]) :is(b, small)") == ["over", "Also here: under"]
    browser.tap(".tip button")
    assert browser.rows() == [["under"], ["over"]]


def test_the_keyboard_alone_reads_a_graph_and_a_chart(browser, show):
    arrows = [Arrow("a", "b", 0.9, "90%", "Mostly."), Arrow("b", "c", 0.1, "10%")]
    show(*dots(), main=GRAPH, graph=lay_out(arrows))
    tip = ".tip:not([hidden]) > *"
    browser.press("Tab")
    assert browser.texts(tip) == ["a \u2192 b", "Mostly."]
    browser.press("ArrowRight")
    assert browser.texts(tip) == ["b \u2192 c", "10%"]
    browser.press("Tab", "ArrowRight", "ArrowRight")
    assert browser.texts(tip) == ["top", "x: 9", "y: 9"]
    browser.press("Enter")
    assert (browser.rows(), browser.run("document.activeElement.tagName")) == ([["top"]], "TABLE")


def test_on_a_phone_a_wide_graph_stays_readable_and_answers_a_tap(browser, show):
    arrows = [Arrow(f"stop {n}", f"stop {n + 1}", 0.5, "50%", f"Leg {n}") for n in range(6)]
    show(main=GRAPH, graph=lay_out(arrows), phone=True)
    assert browser.run("13 * document.querySelector('svg text').getScreenCTM().a") >= 11
    assert browser.texts(".drawing .help:not([hidden])") == ["Scroll sideways to see the rest."]
    browser.tap("[data-source='stop 5'] text")
    assert browser.texts(".tip:not([hidden]) > *") == ["stop 5 \u2192 stop 6", "Leg 5"]
    assert browser.run("document.documentElement.scrollWidth") == 390


def test_each_arrow_runs_from_its_source_to_its_target_and_no_nodes_overlap(browser, show):
    pairs = random.Random(1).sample(list(itertools.product("abcdefghij", repeat=2)), 25)
    show(main=GRAPH, graph=lay_out([Arrow(*p, at / 25, f"{at}%") for at, p in enumerate(pairs)]))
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
    html = page_of(GRAPH, graph=lay_out([Arrow("hub", str(n), n / 200) for n in range(200)])).html()
    assert "150 heaviest of 200" in html
    assert 'data-name="199"' in html
    assert 'data-name="49"' not in html


def test_a_page_is_never_an_input_and_is_private(tmp_path):
    page, path = page_of(), tmp_path / "page.html"
    page.save(path)
    assert is_private(path)
    with pytest.raises(InputError, match="overwrite"):
        page.save(path, inputs=[path])
    with pytest.raises(InputError, match=r"\.html"):
        page.save(tmp_path / "page.csv")
