"""The third step: picking pairings, trying out the shared file, and downloading it.

A trial is no release. It becomes one when it is downloaded, before any of it is sent.
"""

import itertools
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import veilmine
from veilmine.app.jobs import JobState
from veilmine.app.screens.explore import finished
from veilmine.app.screens.sales import options_in
from veilmine.app.session import BasketSelection, Form, OpenedSales, Session
from veilmine.app.wording import RELEASE_ANSWERS, of_sighting
from veilmine.report import Page
from veilmine.report.page import environment
from veilmine.report.pages.hiding import hiding_page
from veilmine.report.widgets import DataTable, TableField, Widget
from veilmine.settings import settings_folder
from veilmine_common.progress import OnProgress

_OFFERED = 10
_FIRST_FINDINGS = 8
_ROWS_SHOWN = 8
# Anything else would be taken for the path of a file.
_RELEASE_ID = re.compile(r"[0-9a-f]{8}")


@dataclass
class Trial:
    """A trial of the shared file, with what a supplier would find first before it and in it."""

    hiding: veilmine.HidingTrial
    page: Page
    before: list[veilmine.Finding]
    after: list[veilmine.Finding]
    is_downloaded: bool = False


def screen(session: Session) -> Page:
    choices, outcome = _choices(session), session.jobs.found("trial", _trial_key(session))
    values: dict[str, object] = {
        "choices": choices,
        "picks": session.picks,
        "products": session.sales().baskets.items,
        "outcome": outcome,
    }
    if not (outcome and isinstance(trial := outcome.value, Trial)):
        return Page("app/protect.html", values)
    rows = ((at, name) for at, basket in enumerate(trial.hiding.baskets, 1) for name in basket)
    links = {link for line in session.picks for link in _links(_sides(line))}

    def is_picked(rule: veilmine.Rule) -> bool:
        return not links.isdisjoint(_links(rule))

    values |= {
        "trial": trial,
        "first_rows": list(itertools.islice(rows, _ROWS_SHOWN)),
        "is_picked": is_picked,
        "of_sighting": of_sighting,
        "is_any_left": any(is_picked(each.rule) for each in trial.after),
        "private_folder": settings_folder(),
    }
    return Page("app/protect.html", {**trial.page.values, **values}, _tables(trial))


def pick(session: Session, form: Form) -> None:
    """Add these lines to the picks if "on" is given, and otherwise take them away."""
    lines = {str(_sides(line)): None for line in form.all("lines")}
    picks = session.picks | lines if form.text("on") else session.picks
    _set_picks(session, [line for line in picks if form.text("on") or line not in lines])


def pick_pair(session: Session, form: Form) -> None:
    names = dict.fromkeys(map(session.sales().product_named, form.all("product")))
    if len(names) != 2:
        raise veilmine.InputError("A pairing is two different products. Choose one in each box.")
    first, second = names
    _set_picks(session, [*session.picks, str(veilmine.SensitiveRule((first,), (second,)))])


def start_trial(session: Session, form: Form) -> None:
    """Try out the picks, with any answer on an earlier release."""
    if not session.picks:
        raise veilmine.InputError("No pairing is picked. Tick at least one in the list.")
    said = options_in(form, RELEASE_ANSWERS)
    ids = {name: each if isinstance(each, list) else [each] for name, each in said.items()}
    if not all(_RELEASE_ID.fullmatch(str(one)) for each in ids.values() for one in each):
        raise veilmine.InputError("That is no earlier file. Reload the page, and choose again.")
    if "forget" in said:
        said["forget"] = [*session.on_releases.get("forget", []), *ids["forget"]]
    # An answer adds to the earlier ones, and a fresh start asks again.
    session.on_releases = session.on_releases | said if said else {}
    sales, secrets, options = session.sales(), list(session.picks), session.on_releases

    def work(progress: OnProgress) -> Trial:
        hiding = veilmine.try_hiding(sales.baskets, secrets, progress=progress, **options)
        before = sales.mined(BasketSelection(), False, progress)
        after = veilmine.mine(hiding.baskets, provider=session.provider, progress=progress)
        page = hiding_page(hiding.report)
        return Trial(
            hiding, page, before.findings(_FIRST_FINDINGS), after.findings(_FIRST_FINDINGS)
        )

    session.jobs.start("trial", _trial_key(session), work)


def save_shared(session: Session, path: Path) -> None:
    trial: Trial = finished(session.jobs.found("trial", _trial_key(session)))
    try:
        trial.hiding.save(path)
    except veilmine.InputError:
        session.jobs.drop("trial")
        raise
    trial.is_downloaded = True


def _tables(trial: Trial) -> dict[str, Widget]:
    """The report's tables of the products and of any secrets without cards, in plain words."""
    tables = {"products": trial.page.widgets["products"]}
    if isinstance(secrets := trial.page.widgets.get("secrets"), DataTable):
        titles, name_of = (
            {"A recipient sees": "A supplier sees"},
            environment().filters["rule_name"],
        )
        fields = [
            TableField("Pairing", [name_of(each.secret) for each in trial.hiding.report.outcomes])
        ]
        fields += [
            TableField(
                titles.get(each.title, each.title), [of_sighting(str(cell)) for cell in cells]
            )
            for each in secrets.fields[1:]
            if isinstance(cells := each.values, list)
        ]
        tables["secrets"] = DataTable(fields, "pairings")
    return tables


def _set_picks(session: Session, lines: list[str]) -> None:
    if set(lines) != session.picks.keys():
        session.jobs.drop("trial")
    session.picks = dict.fromkeys(lines)


def _trial_key(session: Session) -> tuple[OpenedSales, frozenset[str]]:
    return session.sales(), frozenset(session.picks)


def _choices(session: Session) -> JobState:
    """The job whose value has, by their lines, the strongest pairings and then the other picks."""
    sales, picks = _trial_key(session)
    lines = list(session.picks)

    def work(progress: OnProgress) -> dict[str, Any]:
        strongest = sales.mined(BasketSelection(), False, progress).findings(_OFFERED)
        found = {str(each.rule): each for each in strongest}
        if others := [line for line in lines if line not in found]:
            sides = map(_sides, others)
            rules = [
                veilmine.Rule(each.antecedents, each.consequents, 1, 1, 1, 1) for each in sides
            ]
            counted = veilmine.recount(rules, sales.baskets, progress=progress).rules
            # These were not tested, so they have no grade.
            found |= {
                line: veilmine.Finding(rule, "") for line, rule in zip(others, counted, strict=True)
            }
        return found

    return session.jobs.wanted("choices", (sales, picks), work)


def _sides(line: str) -> veilmine.SensitiveRule:
    if not isinstance(secret := veilmine.parse_secret(line), veilmine.SensitiveRule):
        raise veilmine.InputError("That is no pairing. Tick one in the list.")
    return secret


def _links(rule: veilmine.Rule | veilmine.SensitiveRule) -> set[frozenset[str]]:
    """The pairs of products across its arrow, which are what hiding acts on."""
    return set(map(frozenset, itertools.product(rule.antecedents, rule.consequents)))
