"""Screens and downloads by plain requests, where a browser would add nothing."""

import veilmine
from tests.support import harness
from tests.support.system import press_ctrl_c

PAIRS = [(f"Left {number}", f"Right {number}") for number in "ABCDEFGHIJKLMN"]


def test_a_basket_on_each_line_with_more_picks_than_cards(app, tmp_path):
    app.open_session()
    assert b"not read yet" in app.act("ask").body
    app.upload("baskets.txt", harness.write_baskets(tmp_path / "b.txt", PAIRS * 40).read_bytes())
    assert "Which is right?" in app.html("sales")
    app.act("correct", layout="baskets", separator="comma")
    assert "Column 2" in app.html("sales")
    assert "There is nothing to compare by" in app.html("compare")
    assert b"not ready to download" in app.download("differences.csv").body

    app.act("pick", lines=[f"{left} => {right}" for left, right in PAIRS], on="yes")
    app.act("try")
    assert "A supplier sees" in app.html("protect")
    (shared := tmp_path / "shared.csv").write_bytes(app.download("sales-to-share.csv").body)
    baskets = list(veilmine.read_baskets(shared, layout="lines"))
    assert max(map(baskets.count, PAIRS)) < 10

    # A pick that other sales lack is refused, and never dropped in silence.
    app.upload("more.txt", harness.write_baskets(tmp_path / "b.txt", PAIRS[1:] * 9).read_bytes())
    app.act("remove", value="0")
    app.html("sales")
    app.act("try")
    assert "No item is called &#34;Left A&#34;" in (html := app.html("protect"))
    assert 'value="Left A =&gt; Right A" checked' in html


def test_names_are_not_reworded_in_what_a_supplier_sees(app, tmp_path):
    pairs = [*PAIRS, ("Kid`s meal", "Oak thresholds")]
    lines = [(str(at), item) for at, pair in enumerate(pairs * 40) for item in pair]
    sales = harness.write_baskets(tmp_path / "s.csv", [("Order", "Item"), *lines])
    app.open_session().upload("s.csv", sales.read_bytes())
    app.html("sales")
    app.act("pick", lines=[f"{left} => {right}" for left, right in pairs], on="yes")
    app.act("try")
    assert "Kid`s meal and Oak thresholds share" in (html := app.html("protect"))
    assert "Kids meal" not in html


def test_a_period_and_the_order_by_money(app):
    app.open_session().act("sample")
    app.html("sales")
    app.act("ask", since="2026-03-02", until="2026-03-11", order="revenue")
    assert "From 700 baskets" in (html := app.html("pairings"))
    assert "The pairings that take most" in html
    app.act("ask", since="2026-04-01", until="2026-03-11")
    assert "The first day 2026-04-01 is after the last day 2026-03-11." in app.html("pairings")

    app.act("ask", with_rarer="on")
    assert "hold at least\n      10% of the time" in app.html("pairings")
    app.view("group")
    assert b"would spoil" in app.act("mine-group").body

    app.act("pick", lines="Pesto => Fresh pasta", on="yes")
    app.act("try")
    press_ctrl_c(app.process)
    assert app.process.wait(60) == 0
    assert list(app.temporary.iterdir()) == []
