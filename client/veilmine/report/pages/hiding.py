"""The data of the page on what hiding did."""

from collections.abc import Sequence

from veilmine.hiding import summary
from veilmine.hiding.secret import SensitiveItem
from veilmine.hiding.summary import Change, Exposure, HidingSummary, Outcome
from veilmine.report.page import Page
from veilmine.report.pages import page_of
from veilmine.report.widgets import DataTable, TableField

# More secrets than this go into a table.
_MOST_CARDS = 12


@page_of.register
def hiding_page(hidden: HidingSummary) -> Page:
    """Each secret before and after, the edits by product, and what else they changed."""
    outcomes = hidden.outcomes
    has_cards = len(outcomes) <= _MOST_CARDS
    widgets = {kind: _change_table(kind, changes) for kind, changes in hidden.changes.items()}
    widgets["products"] = _product_table(hidden)
    if not has_cards:
        widgets["secrets"] = _secret_table(outcomes)
    values = {
        "hidden": hidden,
        "cards": list(map(_card, outcomes)) if has_cards else [],
        "removed": sum(hidden.removed.values()),
        "moved": sum(hidden.moved.values()),
        "invented": sum(hidden.invented.values()),
        "thresholds": summary.thresholds_of(hidden),
        "promise": " ".join(summary.promise_of(hidden)),
    }
    return Page("pages/hiding.html", values, widgets)


def _card(outcome: Outcome) -> dict[str, object]:
    sighting = outcome.sighting
    was_safe = not (sighting or outcome.before.found or outcome.after.found)
    return {
        "outcome": outcome,
        "name": str(outcome.secret),
        "unit": "rule" if isinstance(outcome.secret, SensitiveItem) else "basket",
        "result": "already under a threshold" if was_safe else summary.result_of(outcome),
        "seen": summary.what_is_seen(sighting) if sighting else "",
        "clues": " ".join(summary.clues_to(sighting)) if sighting else "",
    }


def _secret_table(outcomes: Sequence[Outcome]) -> DataTable:
    cards = list(map(_card, outcomes))
    fields = [
        TableField("Secret", [str(each.secret) for each in outcomes]),
        TableField("Result", [str(card["result"]) for card in cards]),
    ]
    if any(each.sighting for each in outcomes):
        fields.append(TableField("A recipient sees", [str(card["seen"]) for card in cards]))
        fields.append(TableField("Clues", [str(card["clues"]) for card in cards]))
    else:
        fields += _before_and_after(outcomes, "Count")
    return DataTable(fields, "secrets")


def _product_table(hidden: HidingSummary) -> DataTable:
    names = list(hidden.removed | hidden.moved | hidden.invented)
    before = [hidden.bought[name] for name in names]
    change = [hidden.invented.get(name, 0) - hidden.removed.get(name, 0) for name in names]
    edits = {"Removed": hidden.removed, "Moved": hidden.moved, "Invented": hidden.invented}
    fields = [
        TableField("Product", names),
        TableField("Baskets before", before),
        *(
            TableField(title, [counts.get(name, 0) for name in names])
            for title, counts in edits.items()
            if counts
        ),
        TableField("Baskets after", [was + by for was, by in zip(before, change, strict=True)]),
        TableField("Change", [by / was for was, by in zip(before, change, strict=True)], "percent"),
    ]
    return DataTable(fields, "products")


def _change_table(kind: str, changes: Sequence[Change]) -> DataTable:
    results = ["new" if each.after and each.after.found else "lost" for each in changes]
    fields = [
        TableField(kind.title().removesuffix("s"), [each.pattern for each in changes]),
        TableField("Result", results),
        *_before_and_after(changes, "Baskets"),
    ]
    return DataTable(fields, kind)


def _before_and_after(rows: Sequence[Outcome] | Sequence[Change], unit: str) -> list[TableField]:
    sides: dict[str, list[Exposure | None]] = {
        "before": [each.before for each in rows],
        "after": [each.after for each in rows],
    }
    fields = [
        TableField(f"{unit} {when}", [each.count if each else None for each in side])
        for when, side in sides.items()
    ]
    if any(each and each.confidence is not None for side in sides.values() for each in side):
        for when, side in sides.items():
            shares = [each.confidence if each else None for each in side]
            fields.append(TableField(f"Confidence {when}", shares, "percent"))
    return fields
