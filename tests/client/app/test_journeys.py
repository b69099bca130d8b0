"""An owner's whole job, in Chromium against a real server."""

import csv
import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
import xlsxwriter

import veilmine
from tests.support import harness
from tests.support.app import Owner, started_app
from tests.support.system import is_private
from veilmine.io.table import read_table
from veilmine.sample_shop import write_sample_shop
from veilmine.settings import settings_folder

pytestmark = pytest.mark.xdist_group("browser")
pytest_plugins = ["tests.support.browser"]

MEANS = ["mouse", "touch", "keyboard"]
MARKUP = '</script><img> "A", &amp; B'


def releases():
    return list((settings_folder() / "releases").glob("*.npz"))


def shared_by(baskets, *names):
    return sum(set(names) <= set(basket) for basket in baskets)


def test_the_browser_is_started_without_the_token(browser, tmp_path, monkeypatch):
    monkeypatch.setenv("BROWSER", "echo")
    with started_app(tmp_path, opens_browser=True) as app:
        arguments = app.process.stdout.readline().strip()
        assert app.token not in arguments
        page = Path(unquote(urlsplit(arguments).path))
        assert is_private(page.parent)
        browser.visit(arguments)
        harness.wait_until(lambda: browser.texts(".drop h2") == ["Drop your sales here"])


def test_dropping_files_cancelling_an_upload_and_a_double_click(browser, app, tmp_path):
    paths = [tmp_path / name for name in ("may.csv", "june.csv")]
    for first, path in enumerate(paths):
        lines = [(f"{first}-{at}", item) for at in range(20_000) for item in ("Tea", "Jam")]
        harness.write_baskets(path, [("Order", "Item"), *lines])
    owner = Owner(browser, app)
    with browser.slow_uploads():
        browser.drop_files(*paths)
        harness.wait_until(app.files)
        owner.press("Cancel")
    harness.wait_until(lambda: not app.files())
    assert "Drop your sales here" in owner.text
    assert "Copying" not in owner.text

    browser.drop_files(*paths)
    owner.settle()
    assert browser.texts(".figures dd")[0] == "40,000"
    browser.click_at("[data-action=remove]", times=2)
    owner.settle()
    assert browser.texts(".files bdi") == ["june.csv"]

    owner.press("With others")
    browser.drop_files(paths[0])
    assert "Nothing was added." in owner.text


@pytest.mark.parametrize("means", MEANS)
def test_the_sample_shop_from_reading_to_sharing(browser, app, tmp_path, means):
    write_sample_shop(path := tmp_path / "sample.csv", with_shops=True)
    market = veilmine.read_baskets(path, where={"Shop": "Market Square"})
    owner = Owner(browser, app, means)
    owner.press("Try the sample shop")
    assert browser.texts(".figures dd")[0] == "5,997"
    assert browser.rows()[0][:3] == ["2026-03-02", "40001", "Flat white"]

    owner.press("See what sells together")
    assert "293 of the 396 baskets with Pesto also have Fresh pasta." in owner.text
    owner.press("Tick Pesto → Fresh pasta")
    owner.choose("Shop", "Market Square")
    owner.fill("Product", "quince PASTE")
    both, left = shared_by(market, "Quince paste", "Manchego"), shared_by(market, "Quince paste")
    sentence = f"{both} of the {left} baskets with Quince paste also have Manchego."
    assert sentence in owner.text
    browser.reload()
    owner.settle()
    assert sentence in owner.text
    table = read_table(owner.download("Download for Excel"))
    assert ("Quince paste", "Manchego", str(both)) in [row[:3] for row in table.rows()]
    owner.press("Show everything")
    assert browser.run("document.querySelector('tbody input').checked")

    owner.press("Compare")
    assert "Where Shop is Market Square" in owner.text
    owner.press("Bought together")
    assert len(read_table(owner.download("For a web shop"))) == 5 * 40

    owner.press("Protect")
    owner.press("Quince paste → Manchego")
    owner.press("Try it out")
    assert not releases()
    shared = veilmine.read_baskets(owner.download("Download the copy"))
    assert len(releases()) == 1
    for one, other, before in (("Fresh pasta", "Pesto", 293), ("Manchego", "Quince paste", 213)):
        after = shared_by(shared, one, other)
        assert after < before / 5
        assert f"{one} and {other} share {after} baskets, down from {before}." in owner.text
    browser.assert_quiet()

    owner.press("Quit")
    browser.click("#leave")
    harness.wait_until(lambda: "Veilmine has stopped" in owner.text)
    assert app.process.wait(60) == 0


@pytest.mark.parametrize("means", MEANS)
def test_an_awkward_upload_is_asked_about_and_corrected(browser, app, tmp_path, means):
    lines = [
        (f"0{order % 9 + 1}/03/2026", f"B{order}", name)
        for order in range(60)
        for name in (("Чай", MARKUP), ("Хлеб", "=1+1"), ("Хлеб",))[order % 3]
    ]
    with (path := tmp_path / "<b>касса.csv").open("w", encoding="cp1251", newline="") as file:
        csv.writer(file, delimiter=";").writerows([("Date", "Ref", "What"), *lines])
    owner = Owner(browser, app, means)
    owner.bring(path)
    assert "The first rows of <b>касса.csv" in owner.text
    owner.press('"Ref" is the basket and "What" the item')
    assert "was read as Western European text" in owner.text
    owner.press("The day comes first")
    owner.choose("Alphabet", "Cyrillic")
    owner.press("Read again")
    assert "60 baskets" in owner.text
    assert browser.texts(".baskets li")[0] == f"{MARKUP} Чай"

    owner.press("Explore")
    assert browser.run("document.querySelector('[name=until]').value") == "2026-03-09"
    assert f"20 of the 20 baskets with {MARKUP} also have Чай." in owner.text
    owner.fill("Product", "Чайй")
    assert 'The product "Чайй" matches no item. Did you mean "Чай"?' in owner.text
    owner.press("Show everything")
    owner.press(f"Tick {MARKUP} → Чай")
    owner.press("Protect")
    owner.press("Try it out")
    assert "down from 20." in owner.text
    assert b",'=1+1\n" in owner.download("Download the copy").read_bytes()
    assert not browser.run("document.images.length")
    browser.assert_quiet()


def test_sheets_several_files_and_a_file_that_is_no_table(browser, app, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "year.xlsx") as book:
        for first, name in ((1, "May"), (3, "June")):
            sheet = book.add_worksheet(name)
            for at, row in enumerate([("Order", "Item"), (first, "Tea"), (first, name)]):
                sheet.write_row(at, 0, row)
    (tmp_path / "july.csv").write_bytes(b"Order,Item\n9,Tea\n9,Jam\n")
    (tmp_path / "photo.png").write_bytes(b"\x89PNG\0\0")
    owner = Owner(browser, app)
    owner.press("Explore")
    owner.press("Bring your sales")
    owner.bring(*(tmp_path / name for name in ("photo.png", "year.xlsx", "july.csv")))
    assert "photo.png is not a kind of file that Veilmine can read. Save or" in owner.text
    owner.press("Remove")
    owner.press('They are on "June"')
    assert browser.texts(".baskets li") == ["June Tea", "Jam Tea"]
    browser.click("[name=sheet][value=May]")
    owner.press("Read again")
    assert "3 baskets" in owner.text
    owner.press("Explore")
    assert "No pairing is common enough" in owner.text
    owner.press("Compare")
    assert "There is nothing to compare by" in owner.text

    browser.run("localStorage.clear()")
    browser.reload()
    harness.wait_until(lambda: "This address has been used" in owner.text)


def test_only_a_copy_that_was_downloaded_binds_a_later_one(browser, app):
    owner = Owner(browser, app)
    owner.press("Protect")
    owner.press("Try the sample shop")
    for pairing in ("Pesto →", "Croissant →"):
        owner.press(pairing)
        owner.press("Try it out")
        assert "So far this is only a trial" in owner.text

    app.secret = json.loads(browser.run("localStorage.session"))["secret"]
    app.act("try")
    app.html("protect")
    owner.press("Download the copy")
    assert "perhaps in another tab, so nothing was sent" in owner.text
    assert not releases()
    owner.download("Download the copy")

    owner.press("Add a pair of your own")
    owner.fill("One product", "bagels")
    owner.fill("The other", "Cream cheese")
    browser.click("[data-action=pick-pair] button")
    owner.settle()
    assert "125 of the" in owner.text
    owner.press("Try it out")
    assert "sales-to-share.csv of" in owner.text
    owner.press("Share both all the same")
    assert "Whoever has an earlier release can compare the two files" in owner.text
    for _ in range(2):
        owner.press("Eggs →")
    owner.press("Try it out")
    (first,) = releases()
    owner.press("Nobody was given that")
    assert releases() == [first]
    owner.download("Download the copy")
    assert first not in releases()


def test_a_provider_hears_nothing_before_the_owner_has_seen_what_will_leave(browser, app, tmp_path):
    with harness.started_provider(tmp_path / "provider") as provider:
        # The app must stay blind, whatever the commands were told.
        veilmine.allow_symbols(provider.invite)
        owner = Owner(browser, app, "touch")
        for step in ("Try the sample shop", "With others", "With a provider"):
            owner.press(step)
        owner.bring(provider.folder / "log", kind="invite")
        assert "log is not a Veilmine invite, or is damaged. Choose the invite file" in owner.text
        owner.bring(provider.invite, kind="invite")
        assert f"will travel to and from {provider.address}" in owner.text
        assert "Your 5,997 baskets, encrypted" in owner.text
        assert provider.rounds() == []
        owner.press("Send and count")
        assert "293 of the 396 baskets with Pesto also have Fresh pasta." in owner.text
        (only,) = provider.rounds()
        assert "blind" in repr(only)

        owner.choose("Find pairings that are in at least", "5% of baskets")
        assert "These are still the results of your earlier settings." in owner.text
        assert "in at least 1% of baskets" in owner.text


def test_a_group_is_started_joined_waited_for_and_mined(browser, app, provider, tmp_path):
    for name, with_jam in (("north", 2), ("south", 50), ("east", 55)):
        baskets = [["Tea", "Jam"]] * with_jam + [["Tea"]] * (60 - with_jam) + [["Bread"]] * 200
        lines = [(str(at), item) for at, basket in enumerate(baskets) for item in basket]
        harness.write_baskets(tmp_path / f"{name}.csv", [("Order", "Item"), *lines])
    owner = Owner(browser, app)
    owner.bring(tmp_path / "north.csv")
    owner.press("With others")
    owner.bring(provider.add_tenant("app-north"), kind="invite")
    owner.press("Start a new group")
    owner.fill("The names of all the shops", "north\nsouth\neast")
    owner.press("Start the group")
    group = owner.download("Download the group file")
    assert "Joining sends no sales." in owner.text
    owner.choose("Your shop", "north")
    owner.press("Join")
    assert "south has not joined" in owner.text
    assert "Counts from your 260 baskets, masked" in owner.text

    owner.press("Send and count together", is_patient=False)
    harness.wait_until(lambda: "Waiting for south and east." in owner.text)
    browser.reload()
    owner.settle(is_patient=False)
    owner.press("Cancel")
    assert "Cancelled" in owner.text
    # It would send under the settings of then, whatever the page lists now.
    assert "Start again" not in owner.text
    app.secret = json.loads(browser.run("localStorage.session"))["secret"]
    assert b"nothing was sent" in app.act("again", value="group").body
    browser.reload()
    owner.settle()

    def take_part(name, invite):
        private = {"env": os.environ | {"XDG_CONFIG_HOME": str(tmp_path / name)}}
        join = ("group", "join", group, "--as", name, "--provider", invite)
        harness.succeed("veilmine", *join, **private)
        harness.succeed("veilmine", "mine", tmp_path / f"{name}.csv", "--group", group, **private)

    with ThreadPoolExecutor() as pool:
        names = ("south", "east")
        others = pool.map(take_part, names, [provider.add_tenant(f"app-{n}") for n in names])
        owner.press("Send and count together")
        list(others)
    assert "107 of the 180 baskets with Tea also have Jam." in owner.text
    assert "In yours it is 3.3%, 2 of 60." in owner.text
    rules = owner.download("With every measure").rename(tmp_path / "rules.csv")
    assert {str(rule) for rule in veilmine.read_rules(rules)} == {"Jam => Tea", "Tea => Jam"}
    owner.press("See who is ready")
    assert veilmine.group_status(group).fingerprint in owner.text
    browser.assert_quiet()
