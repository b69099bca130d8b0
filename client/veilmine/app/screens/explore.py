"""The second step: the pairings, where they differ, and the bought-together list."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import veilmine
from veilmine.app.jobs import JobState
from veilmine.app.session import Form, OpenedSales, Question, Session
from veilmine.report import Page
from veilmine.report.pages.comparison import comparison_page
from veilmine.report.pages.mining import mining_page
from veilmine.report.widgets import DataTable, TableField
from veilmine_common.progress import OnProgress

_CARDS = 6
_PERIODS = {"weekday": "Day of the week", "month": "Month", "quarter": "Quarter", "year": "Year"}
_HOW_OFTEN = "Of the baskets with the first, the share that have both"
_TIMES = "How many times likelier the second is in those baskets than in all"
# The report's columns under an owner's titles and hints, or None for one that is left out.
_PLAIN_COLUMNS = {
    "Support": None,
    "Confidence": ("How often", _HOW_OFTEN),
    "Lift": ("Times the usual", _TIMES),
    "Opportunity": ("To gain", "What the second would take if the other baskets had it too"),
}


@dataclass(frozen=True)
class Shown:
    """A result, with the values and the table that a screen shows of it."""

    result: Any
    values: dict[str, object]
    table: DataTable | None

    def save(self, path: Path) -> None:
        """Write a workbook of the table as it is shown, or else the library's own file."""
        if path.suffix == ".xlsx" and self.table:
            self.table.save(path)
        else:
            self.result.save(path)


def pairings(session: Session) -> Page:
    page = _page(session, "pairings", _pairings(session))
    if isinstance(table := page.widgets.get("table"), DataTable) and table.ticking:
        ticking = replace(table.ticking, ticked=list(session.picks))
        return replace(page, widgets={"table": replace(table, ticking=ticking)})
    return page


def comparison(session: Session) -> Page:
    return _page(session, "compare", _comparison(session))


def offers(session: Session) -> Page:
    return _page(session, "offers", _offers(session))


def ask(session: Session, form: Form) -> None:
    """Take the filters of one screen. An empty form clears them."""
    old = session.question
    session.question = Question(
        session.sales().selection_in(form),
        form.text("product").strip(),
        form.text("order") or old.order,
        bool(form.text("with_rarer")) if "with_rarer" in form else old.with_rarer,
        form.text("by") or old.by,
    )


def save_pairings(session: Session, path: Path) -> None:
    finished(_pairings(session)).save(path)


def save_comparison(session: Session, path: Path) -> None:
    finished(_comparison(session)).save(path)


def save_offers(session: Session, path: Path) -> None:
    finished(_offers(session)).save(path)


def finished(outcome: JobState | None) -> Any:
    """The value of a job, for a download."""
    if not outcome or outcome.state != "done":
        raise veilmine.InputError("That is not ready to download. Reload the page, and look again.")
    return outcome.value


def shown_pairings(result: veilmine.MiningResult) -> Shown:
    """The values of the report on a result, and its table of rules in plain words."""
    page, table = mining_page(result), None
    if isinstance(rules := page.widgets.get("rules"), DataTable):
        fields = [
            replace(each, title=plain[0], hint=plain[1])
            for each in rules.fields
            if (plain := _PLAIN_COLUMNS.get(each.title, (each.title, each.hint)))
        ]
        table = replace(rules, fields=fields, noun="pairings")
    return Shown(result, dict(page.values), table)


def _page(session: Session, name: str, outcome: JobState | None) -> Page:
    sales, shown = session.sales(), outcome and outcome.value
    values = {
        **(shown.values if shown else {}),
        "view": name,
        "outcome": outcome,
        "question": session.question,
        "slices": sales.slices,
        "products": sales.baskets.items,
        "has_prices": sales.baskets.money is not None,
        "ways": _ways_to_compare(sales),
        "by": _compared_by(session),
    }
    return Page(f"app/{name}.html", values, {"table": shown.table} if shown and shown.table else {})


def _job(
    session: Session,
    name: str,
    question: Question,
    work: Callable[[OpenedSales, Question, OnProgress], Shown],
) -> JobState:
    sales = session.sales()

    def with_product_checked(progress: OnProgress) -> Shown:
        product = question.product and sales.product_named(question.product)
        shown = work(sales, replace(question, product=product), progress)
        return replace(shown, values=shown.values | {"product": product})

    return session.jobs.wanted(name, (sales, question), with_product_checked)


def _pairings(session: Session) -> JobState:
    def work(sales: OpenedSales, question: Question, progress: OnProgress) -> Shown:
        mined = sales.mined(question.selection, question.with_rarer, progress)
        product = _sold(question.product, mined.sales)
        shown = shown_pairings(mined.filter(item=product).sorted(question.order))
        # A product that is too rare for a pairing still has its companions.
        beside = veilmine.together(mined.sales, progress=progress).of(*product) if product else []
        kept_out = list(shown.result.ranking_notes)
        return replace(shown, values=shown.values | {"beside": beside, "kept_out": kept_out})

    return _job(session, "pairings", replace(session.question, by=""), work)


def _comparison(session: Session) -> JobState | None:
    def work(sales: OpenedSales, question: Question, progress: OnProgress) -> Shown:
        baskets = sales.selected(question.selection)
        about = veilmine.RuleFilter(item=_sold(question.product, baskets))
        result = veilmine.compare(baskets, question.by, filter=about, progress=progress)
        page, table = comparison_page(result), None
        if isinstance(found := page.widgets.get("differences"), DataTable):
            first = replace(found.fields[0], title=_PERIODS.get(result.by, result.by))
            table = replace(found, fields=[first, *found.fields[1:]])
        return Shown(result, dict(page.values), table)

    if not (by := _compared_by(session)):
        return None
    # One shop cannot be compared with the others once those are left out.
    selection = session.question.selection
    selection = replace(selection, where=tuple(each for each in selection.where if each[0] != by))
    return _job(session, "comparison", Question(selection, session.question.product, by=by), work)


def _offers(session: Session) -> JobState:
    def work(sales: OpenedSales, question: Question, progress: OnProgress) -> Shown:
        baskets = sales.selected(question.selection)
        result = veilmine.together(baskets, progress=progress)
        product, columns = _sold(question.product, baskets), result.columns()
        lists = [result.of(*product)] if product else result.of_best_sellers(_CARDS)
        fields: list[Any] = [
            ("Beside", columns["item"]),
            ("offer", columns["offer"]),
            ("Place", columns["rank"], "number", "1 is the one to offer first"),
            ("Baskets", columns["count"], "number", "How many baskets have both"),
            ("How often", columns["confidence"], "percent", _HOW_OFTEN),
            ("Times the usual", columns["lift"], "decimal", _TIMES),
        ]
        table = DataTable([TableField(*each) for each in fields], "offers") if len(result) else None
        return Shown(result, {"lists": list(filter(None, lists)), "has_offers": bool(table)}, table)

    question = session.question
    return _job(session, "offers", Question(question.selection, question.product), work)


def _sold(product: str, baskets: veilmine.Baskets) -> tuple[str, ...]:
    """The product as a filter takes it. It must be in these baskets."""
    if product and product not in baskets.items:
        raise veilmine.InputError(
            f'"{product}" is in none of these baskets. Choose a longer period, or all baskets.'
        )
    return (product,) if product else ()


def _ways_to_compare(sales: OpenedSales) -> dict[str, str]:
    periods = {name: _PERIODS[name] for name in sales.slices["periods"]}
    return {title: title for title in sales.slices["columns"]} | periods


def _compared_by(session: Session) -> str:
    ways = _ways_to_compare(session.sales())
    return session.question.by if session.question.by in ways else next(iter(ways), "")
