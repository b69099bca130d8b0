"""The page that `hide --report` writes."""

from collections.abc import Sequence

from veilmine import report
from veilmine.hiding import summary
from veilmine.hiding.secret import SensitiveItem
from veilmine.hiding.summary import Change, Exposure, HidingReport, Outcome, SideEffects
from veilmine.phrasing import counted, rough_percent
from veilmine.report import DataTable, Field, Section, Text
from veilmine.report.page import Block

_MOST_CARDS = 12
_WARNING = "Not for sharing. This page names your secrets and the edits that hide them."


def hiding_page(hidden: HidingReport) -> report.Page:
    outcomes, is_split = hidden.outcomes, bool(hidden.moved)
    edits = sum(hidden.removed.values()) + sum(hidden.moved.values())
    others, kind = (hidden.rules, "rules") if hidden.rules else (hidden.itemsets, "itemsets")
    figures = [
        ("secrets found before", f"{sum(each.before.found for each in outcomes):,}"),
        ("secrets found after", f"{hidden.hiding_failures:,}"),
        (
            f"of {hidden.purchases_before:,} purchases {'edited' if is_split else 'removed'}",
            f"{edits:,}",
        ),
        (f"of {others.before:,} other {kind} lost", f"{others.lost:,}"),
        (f"ghost {kind}", f"{others.ghosts:,}"),
    ]
    limits = [
        "Products that sell with both sides of a secret can hint at it."
        if hidden.hides_links
        else " ".join(summary.promise_of(hidden)),
        "A product that was moved often has many baskets of its own, which can show that it was."
        if is_split
        else "Whoever knows your true totals can see which products were removed.",
        "Whoever also has the original can see the edits.",
    ]
    blocks: list[Block] = [report.Figures(figures), _secrets(outcomes)]
    blocks += [_products(hidden)] if edits or hidden.invented else []
    blocks += (
        [_side_effects("rules", hidden.rules, hidden.changes["rules"])] if hidden.rules else []
    )
    blocks += [
        _side_effects("itemsets", hidden.itemsets, hidden.changes["itemsets"]),
        Section("What is not protected", [report.Bullets(limits)], narrow=True),
        Section("How this was made", [report.Bullets(_making(hidden))], narrow=True),
    ]
    subtitle = f"What a partner finds who mines the shared file at {summary.thresholds_of(hidden)}."
    if hidden.hides_links:
        subtitle = " ".join(summary.promise_of(hidden))
    return report.Page("Before and after hiding", subtitle, blocks, warning=_WARNING)


def _secrets(outcomes: Sequence[Outcome]) -> Section:
    if len(outcomes) <= _MOST_CARDS:
        return Section("The secrets", [report.Cards(list(map(_card, outcomes)))])
    if any(each.sighting for each in outcomes):
        return Section("The secrets", [DataTable(_sightings(outcomes), "secrets")])
    fields = [
        Field("Secret", [str(each.secret) for each in outcomes]),
        Field("Result", [summary.result_of(each) for each in outcomes]),
        *_before_and_after(outcomes, "Count"),
    ]
    caption = "The count is of baskets or, for an item, of the rules that it is in."
    return Section("The secrets", [Text(caption), DataTable(fields, "secrets")])


def _sightings(outcomes: Sequence[Outcome]) -> list[Field]:
    seen = [each.sighting for each in outcomes]
    return [
        Field("Secret", [str(each.secret) for each in outcomes]),
        Field("Result", list(map(summary.result_of, outcomes))),
        Field("A recipient sees", [summary.what_is_seen(each) if each else "" for each in seen]),
        Field("Clues", [" ".join(summary.clues_to(each)) if each else "" for each in seen]),
    ]


def _card(outcome: Outcome) -> report.Card:
    result = f"{summary.result_of(outcome).capitalize()}."
    if seen := outcome.sighting:
        counts = {"Before": seen.count_before, "After": seen.count, "Chance, at most": seen.most}
        most = max(*counts.values(), 1)
        bars = [(when, count / most, f"{count:,}") for when, count in counts.items()]
        footnote = " ".join([result, *summary.clues_to(seen)])
        return report.Card(str(outcome.secret), summary.what_is_seen(seen), bars, footnote)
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
    return report.Card(str(outcome.secret), text, bars, result)


def _products(hidden: HidingReport) -> Section:
    names = list(hidden.removed | hidden.moved | hidden.invented)
    before = [hidden.bought[name] for name in names]
    change = [hidden.invented.get(name, 0) - hidden.removed.get(name, 0) for name in names]
    fields = [
        Field("Product", names),
        Field("Baskets before", before),
        Field("Removed", [hidden.removed.get(name, 0) for name in names]),
        *[Field("Moved", [hidden.moved.get(name, 0) for name in names])] * bool(hidden.moved),
        *[Field("Invented", [hidden.invented.get(name, 0) for name in names])]
        * bool(hidden.invented),
        Field("Baskets after", list(map(int.__add__, before, change))),
        Field("Change", [by / of for by, of in zip(change, before, strict=True)], "percent"),
    ]
    share = rough_percent(sum(hidden.removed.values()) / hidden.purchases_before)
    moved = rough_percent(sum(hidden.moved.values()) / hidden.purchases_before)
    also = f", and {moved} were moved to baskets of their own" * bool(hidden.moved)
    caption = f"{share} of all purchases were removed{also}. Only these products changed."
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
            f"Earlier releases hold {counted(comparison.shared_baskets, 'basket')} of these. "
            f"Comparing the two files would show {visible}."
        )
    thresholds = summary.thresholds_of(hidden)
    return [*lines, f"The figures for after come from mining the shared file at {thresholds}."]
