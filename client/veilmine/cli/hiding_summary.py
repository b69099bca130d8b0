"""The results of hiding on the terminal, for `hide` and for the demo."""

from collections.abc import Mapping

from veilmine.cli.display import print_numbered, print_table
from veilmine.hiding import summary
from veilmine.hiding.secret import SensitiveItem
from veilmine.hiding.summary import Exposure, HidingSummary, Outcome, ReleaseComparison, SideEffects
from veilmine.phrasing import counted
from veilmine_common.command_line import inert
from veilmine_common.errors import InputError, VeilmineError

_PRODUCTS_NAMED = 8


def print_report(report: HidingSummary) -> None:
    """Print what became of each secret, then the edits, their cost and the guarantee."""
    if report.hides_links:
        print("What a recipient would see of each secret:\n")
        print_numbered([_seen(outcome) for outcome in report.outcomes])
    else:
        print_table(("Secret", "Result"), ("Before", "After"), map(_outcome_row, report.outcomes))
    print()
    if report.moved:
        moved = _share_of(report.moved, report)
        print(f"Moved {moved} to baskets of their own{_by_product(report.moved)}.")
    if report.removed or not report.moved:
        print(f"Removed {_share_of(report.removed, report)}{_by_product(report.removed)}.")
    if report.invented:
        invented = counted(sum(report.invented.values()), "purchase")
        print(f"Invented {invented} that never happened{_by_product(report.invented)}.")
    if not report.thresholds_bind:
        print(f"The cost is counted at {summary.thresholds_of(report)}, as `mine` would choose.")
    print(_side_effects("itemsets", report.itemsets))
    if report.rules:
        print(_side_effects("rules", report.rules))
    print(
        f"Hiding failures: {report.hiding_failures}. Hiding ratio: {report.hiding_ratio:.3f}. "
        f"Misses cost: {report.misses_cost:,}."
    )
    if report.comparison:
        _print_comparison(report.comparison)
    print(*summary.promise_of(report), sep="\n")


def print_methods(results: Mapping[str, HidingSummary | VeilmineError]) -> None:
    """Print a table of what each method would cost."""
    has_rules = any(isinstance(each, HidingSummary) and each.rules for each in results.values())
    titles = ["Removed", "Moved", "Invented", "Lost itemsets", "Ghost itemsets"]
    titles += ["Lost rules", "Ghost rules"] * has_rules + ["Hiding ratio", "Misses cost"]
    rows = []
    for name, result in results.items():
        if isinstance(result, HidingSummary):
            counts = [
                sum(each.values()) for each in (result.removed, result.moved, result.invented)
            ]
            for effects in filter(None, (result.itemsets, result.rules)):
                counts += [effects.lost, effects.ghosts]
            figures = [f"{count:,}" for count in counts]
            figures += [f"{result.hiding_ratio:.3f}", f"{result.misses_cost:,}"]
            rows.append([name, "hidden" if result.hides_links else "at thresholds", *figures])
        else:
            verdict = "not usable" if isinstance(result, InputError) else "failed"
            rows.append([name, verdict, *["-"] * len(titles)])
    # Each title takes two lines, to keep the table narrow.
    print_table(("Method", "Result"), [title.replace(" ", "\n") for title in titles], rows)


def _share_of(edits: Mapping[str, int], report: HidingSummary) -> str:
    count, purchases = sum(edits.values()), report.purchases_before
    return f"{count:,} of {purchases:,} purchases ({count / purchases:.2%})"


def _seen(outcome: Outcome) -> list[str]:
    """The lines about one secret that was hidden by its links."""
    heading = f"{outcome.secret}: {summary.result_of(outcome)}."
    if not (sighting := outcome.sighting):
        return [heading, f"It is in {counted(outcome.after.count, 'basket')}."]
    return [heading, summary.what_is_seen(sighting), *summary.clues_to(sighting)]


def _print_comparison(comparison: ReleaseComparison) -> None:
    releases = [f"{label} (id {short_id})" for short_id, label in comparison.releases.items()]
    print(inert(f"Earlier releases with equal baskets: {', '.join(releases)}."))
    print(
        f"They match {counted(comparison.shared_baskets, 'basket')} of these, with "
        f"{counted(comparison.repeated_edits, 'edit')} repeated here. "
        f"New baskets: {comparison.new_baskets:,}. No longer here: {comparison.dropped_baskets:,}."
    )
    if visible := comparison.visible_edits:
        edits = counted(sum(visible.values()), "new edit")
        print(f"Comparing the two files would show {edits}{_by_product(visible)}.")
    else:
        print("Comparing the two files would show no new edit.")


def _by_product(counts: Mapping[str, int]) -> str:
    products = [f"{name} {count:,}" for name, count in counts.items()]
    if len(products) > _PRODUCTS_NAMED:
        products[_PRODUCTS_NAMED:] = [f"and {len(products) - _PRODUCTS_NAMED:,} more (see --json)"]
    return inert(f": {', '.join(products)}") if products else ""


def _outcome_row(outcome: Outcome) -> tuple[str, ...]:
    def size(exposure: Exposure) -> str:
        unit = "rule" if isinstance(outcome.secret, SensitiveItem) else "basket"
        confidence = "" if exposure.confidence is None else f", {exposure.confidence:.1%}"
        return counted(exposure.count, unit) + confidence

    return (
        str(outcome.secret),
        summary.result_of(outcome),
        size(outcome.before),
        size(outcome.after),
    )


def _side_effects(kind: str, effects: SideEffects) -> str:
    ghosts = counted(effects.ghosts, "ghost")
    return f"Other {kind}: {effects.lost:,} of {effects.before:,} lost, {ghosts}."
