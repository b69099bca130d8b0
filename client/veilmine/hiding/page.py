"""The page that `hide --report` writes."""

from collections.abc import Sequence

from veilmine import report
from veilmine.hiding.report import Change, Exposure, HidingReport, Outcome, SideEffects
from veilmine.hiding.secret import SensitiveItem
from veilmine.phrasing import counted, percent, rough_percent
from veilmine.report import DataTable, Field, Section, Text
from veilmine.report.data import Block

_MOST_CARDS = 12
_WARNING = "Not for sharing. This page names your secrets and the edits that hide them."


def hiding_page(hidden: HidingReport) -> report.Page:
    removed, outcomes = sum(hidden.removed.values()), hidden.outcomes
    others, kind = (hidden.rules, "rules") if hidden.rules else (hidden.itemsets, "itemsets")
    figures = [
        ("secrets found before", f"{sum(each.before.found for each in outcomes):,}"),
        ("secrets found after", f"{hidden.hiding_failures:,}"),
        (f"of {hidden.purchases_before:,} purchases removed", f"{removed:,}"),
        (f"of {others.before:,} other {kind} lost", f"{others.lost:,}"),
        (f"ghost {kind}", f"{others.ghosts:,}"),
    ]
    confidence = hidden.min_confidence
    thresholds = counted(hidden.min_count, "basket")
    thresholds += "" if confidence is None else f" and {percent(confidence)} confidence"
    limits = [
        f"Hiding holds only at {thresholds}, or stricter. Mining with lower thresholds can find "
        "the secrets.",
        "Whoever also has the original, or a release made without --after, can see the edits.",
    ]
    blocks: list[Block] = [report.Figures(figures), _secrets(outcomes)]
    blocks += [_products(hidden)] if hidden.removed or hidden.invented else []
    blocks += (
        [_side_effects("rules", hidden.rules, hidden.changes["rules"])] if hidden.rules else []
    )
    blocks += [
        _side_effects("itemsets", hidden.itemsets, hidden.changes["itemsets"]),
        Section("What is not protected", [report.Bullets(limits)], narrow=True),
        Section("How this was made", [report.Bullets(_making(hidden))], narrow=True),
    ]
    subtitle = f"What a partner finds who mines the shared file at {thresholds}."
    return report.Page("Before and after hiding", subtitle, blocks, warning=_WARNING)


def _secrets(outcomes: Sequence[Outcome]) -> Section:
    if len(outcomes) <= _MOST_CARDS:
        return Section("The secrets", [report.Cards(list(map(_card, outcomes)))])
    fields = [
        Field("Secret", [str(each.secret) for each in outcomes]),
        Field("Result", [_result(each) for each in outcomes]),
        *_before_and_after(outcomes, "Count"),
    ]
    caption = "The count is of baskets or, for an item, of the rules that it is in."
    return Section("The secrets", [Text(caption), DataTable(fields, "secrets")])


def _card(outcome: Outcome) -> report.Card:
    before, after = outcome.before, outcome.after
    unit = "rule" if isinstance(outcome.secret, SensitiveItem) else "basket"
    text = f"In {counted(before.count, unit)} before, and in {after.count:,} after."
    most = max(before.count, after.count, 1)
    bars = [
        (when, each.count / most, f"{each.count:,}")
        if before.confidence is None
        else (when, each.confidence or 0.0, f"{rough_percent(each.confidence or 0)} confidence")
        for when, each in (("Before", before), ("After", after))
    ]
    return report.Card(str(outcome.secret), text, bars, f"{_result(outcome).capitalize()}.")


def _result(outcome: Outcome) -> str:
    if outcome.after.found:
        return "still found"
    return "hidden" if outcome.before.found else "was not minable"


def _products(hidden: HidingReport) -> Section:
    names = list(hidden.removed | hidden.invented)
    before = [hidden.bought[name] for name in names]
    change = [hidden.invented.get(name, 0) - hidden.removed.get(name, 0) for name in names]
    fields = [
        Field("Product", names),
        Field("Baskets before", before),
        Field("Removed", [hidden.removed.get(name, 0) for name in names]),
        *[Field("Invented", [hidden.invented.get(name, 0) for name in names])]
        * bool(hidden.invented),
        Field("Baskets after", list(map(int.__add__, before, change))),
        Field("Change", [by / of for by, of in zip(change, before, strict=True)], "percent"),
    ]
    share = rough_percent(sum(hidden.removed.values()) / hidden.purchases_before)
    caption = f"{share} of all purchases were removed. Only these products changed."
    return Section("The edits", [Text(caption), DataTable(fields, "products")])


def _side_effects(kind: str, effects: SideEffects, changes: list[Change]) -> Section:
    caption = (
        f"Of the {effects.before:,} that are no secret, {effects.before - effects.lost:,} are "
        f"still found. Lost: {effects.lost:,}. Ghosts, found only after hiding: {effects.ghosts:,}."
    )
    if not changes:
        return Section(f"Other {kind}", [Text(caption)])
    if not all(each.before and each.after for each in changes):
        caption += " A dash is a count under the threshold."
    if len(changes) < effects.lost + effects.ghosts:
        caption += f" The commonest {len(changes):,} are listed."
    fields = [
        Field(kind.title().removesuffix("s"), [each.pattern for each in changes]),
        Field(
            "Result", ["ghost" if each.after and each.after.found else "lost" for each in changes]
        ),
        *_before_and_after(changes, "Baskets"),
    ]
    return Section(f"Other {kind}", [Text(caption), DataTable(fields, kind)])


def _before_and_after(rows: Sequence[Outcome] | Sequence[Change], unit: str) -> list[Field]:
    sides: dict[str, list[Exposure | None]] = {
        "before": [each.before for each in rows],
        "after": [each.after for each in rows],
    }
    fields = [
        Field(f"{unit} {when}", [each.count if each else None for each in side])
        for when, side in sides.items()
    ]
    for when, side in sides.items():
        if any(each and each.confidence is not None for each in sides["before"] + sides["after"]):
            shares = [each.confidence if each else None for each in side]
            fields.append(Field(f"Confidence {when}", shares, "percent"))
    return fields


def _making(hidden: HidingReport) -> list[str]:
    lines = [*hidden.notes, f"The edits are those of --method {hidden.method}."]
    if comparison := hidden.comparison:
        visible = counted(sum(comparison.visible_edits.values()), "new edit")
        lines.append(
            f"The earlier release holds {counted(comparison.shared_baskets, 'basket')} of these. "
            f"Comparing the two files would show {visible}."
        )
    return [*lines, "The figures for after come from mining the shared file itself."]
