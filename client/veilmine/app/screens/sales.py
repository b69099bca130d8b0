"""The first step: bringing sales, seeing how they were read, and correcting that."""

import itertools
import json
import shutil
from collections.abc import Set
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import veilmine
from veilmine.app.screens import explore
from veilmine.app.session import Form, Session, Source
from veilmine.app.wording import READING_ANSWERS
from veilmine.report import Page
from veilmine.sample_shop import write_sample_shop

_BASKETS_SHOWN = 6
_BEST_SELLERS = 6
_COLUMNS_OFFERED = 200

_LAYOUTS = {
    "lines": "One product that was sold",
    "baskets": "A whole basket",
    "onehot": "A basket, with a column for each product",
}
_SEPARATORS = {
    "comma": "Commas",
    "semicolon": "Semicolons",
    "tab": "Tabs",
    "pipe": "Upright bars",
    "space": "Spaces",
}
_ENCODINGS = {
    "utf-8": "Any language (UTF-8)",
    "cp1252": "Western European",
    "cp1250": "Central European",
    "cp1257": "Baltic",
    "cp1251": "Cyrillic",
    "cp1253": "Greek",
    "cp1254": "Turkish",
    "cp1255": "Hebrew",
    "cp1256": "Arabic",
    "cp874": "Thai",
    "cp1258": "Vietnamese",
    "gb18030": "Chinese, simplified",
    "cp950": "Chinese, traditional",
    "cp932": "Japanese",
    "cp949": "Korean",
    "mac_roman": "Western European, from an old Mac",
    "utf-16": "Unicode text (UTF-16)",
}
_DATE_ORDERS = {"dmy": "Day first: 31/01/2026", "mdy": "Month first: 01/31/2026"}
_SINGLE = (
    *("layout", "item_column", "quantity_column", "price_column", "total_column"),
    *("date_column", "date_order", "separator", "encoding"),
)


class Choice(NamedTuple):
    """One list to choose from in the form of corrections."""

    name: str
    label: str
    # The label of each value. The first is "", which leaves it to the reader.
    options: dict[str, str]
    chosen: str


def screen(session: Session) -> Page:
    if not (reading := session.read()):
        return Page("app/welcome.html")
    previews = [] if reading.state == "running" else list(session.previews)
    session.sheets |= dict.fromkeys(name for each in previews for name in each.sheets)
    values = {
        "reading": reading,
        "sources": session.sources,
        "previews": previews,
        "names": session.names_of_paths(),
        "choices": _choices(session.reading, previews),
        "sheets": {name: name in _listed(session.reading, "sheet") for name in session.sheets},
        "options": session.reading,
    }
    if reading.state == "done":
        values |= _overview(reading.value.baskets)
        # The owner looks at this screen for longer than that takes.
        explore.pairings(session)
    return Page("app/sales.html", values)


def add(session: Session, path: Path, name: str) -> None:
    """Add a file that was uploaded. The sample shop makes way for it."""
    if any(source.is_sample for source in session.sources):
        _remove(session, session.sources)
    session.sources.append(Source(path, name))
    session.read_again()


def use_sample(session: Session, form: Form) -> None:
    if not session.sources:
        write_sample_shop(path := session.new_path("Sample shop.csv"), with_shops=True)
        session.sources.append(Source(path, path.name, is_sample=True))


def remove(session: Session, form: Form) -> None:
    """Take away the file at this place in the list."""
    _remove(session, [each for at, each in enumerate(session.sources) if str(at) == form.text()])


def correct(session: Session, form: Form) -> None:
    """Read as the form of corrections says. An empty form also takes back the answers."""
    skipped = form.text("skip_lines")
    given = {name: form.text(name) for name in _SINGLE} | {
        "basket_column": form.all("basket_column"),
        "sheet": form.all("sheet"),
        "skip_lines": int(skipped) if skipped.isdecimal() and len(skipped) < 9 else "",
    }
    if given["price_column"] and given["total_column"]:
        raise veilmine.InputError("Two columns are chosen for the money. Choose just one of them.")
    kept = {name: each for name, each in session.reading.items() if form and name not in given}
    _read_as(session, kept | {name: each for name, each in given.items() if each not in ("", [])})


def answer(session: Session, form: Form) -> None:
    """Read with the answer to one of the reader's questions."""
    _read_as(session, session.reading | options_in(form, READING_ANSWERS))


def options_in(form: Form, allowed: Set[str]) -> dict[str, Any]:
    """The keywords on an answer's button."""
    with suppress(ValueError):
        options = json.loads(form.text() or "{}")
        if isinstance(options, dict) and options.keys() <= allowed:
            return options
    raise veilmine.InputError("That answer does not fit here. Reload the page, and choose again.")


def _read_as(session: Session, options: dict[str, Any]) -> None:
    session.reading = options
    session.read_again()


def _remove(session: Session, gone: list[Source]) -> None:
    session.sources = [source for source in session.sources if source not in gone]
    session.read_again()
    session.sheets = {}
    session.reading.pop("sheet", None)
    if not session.sources:
        session.reading, session.picks = {}, {}
    for source in gone:
        if source.path.parent.parent == session.folder:
            shutil.rmtree(source.path.parent, ignore_errors=True)


def _overview(baskets: veilmine.Baskets) -> dict[str, Any]:
    counts, amounts = baskets.item_counts(), baskets.amounts
    ranked = (-counts).argsort(kind="stable")
    products = (item for item in ranked if baskets.items[item] not in baskets.non_products)
    best = itertools.islice(products, _BEST_SELLERS)
    return {
        "baskets": baskets,
        "first_baskets": list(itertools.islice(baskets, _BASKETS_SHOWN)),
        "best_sellers": {baskets.items[item]: int(counts[item]) for item in best},
        "basket_size": counts.sum() / len(baskets),
        "revenue": None if amounts is None else amounts.sum(),
    }


def _choices(options: dict[str, Any], previews: list[veilmine.TablePreview]) -> list[Choice]:
    columns: dict[str, str] = {}
    found: dict[str, list[str]] = {}
    for preview in previews:
        for at, name in enumerate(preview.columns[:_COLUMNS_OFFERED]):
            title = preview.titles[at] or f"Column {at + 1}"
            columns.setdefault(name, title)
            if preview is previews[0] and at in preview.roles:
                found.setdefault(f"{preview.roles[at]}_column", []).append(title)

    def choice(name: str, label: str, values: dict[str, str], place: int = 0) -> Choice:
        chosen = "".join(_listed(options, name)[place : place + 1])
        seen = [] if name in options or place else found.get(name, [])
        usual = "Nothing else" if place else "Automatic" + f" ({', '.join(seen[:2])})" * bool(seen)
        return Choice(
            name, label, {"": usual, **values, chosen: values.get(chosen, chosen or usual)}, chosen
        )

    further = range(1, max(len(_listed(options, "basket_column")), 2))
    return [
        choice("item_column", "Product name", columns),
        choice("basket_column", "Receipt or order number", columns),
        *(choice("basket_column", "A basket also has the same", columns, at) for at in further),
        choice("quantity_column", "Quantity", columns),
        choice("price_column", "Price of one", columns),
        choice("total_column", "Or the total of the row", columns),
        choice("date_column", "Date of the sale", columns),
        choice("date_order", "Dates are written", _DATE_ORDERS),
        choice("layout", "Each row is", _LAYOUTS),
        choice("separator", "Columns are divided by", _SEPARATORS),
        choice("encoding", "Alphabet", _ENCODINGS),
    ]


def _listed(options: dict[str, Any], name: str) -> list[str]:
    given = options.get(name, [])
    return list(map(str, given if isinstance(given, list) else [given]))
