"""What `hide` prints."""

from collections.abc import Mapping

from veilmine.cli.display import print_table
from veilmine.hiding.report import Comparison, Exposure, HidingReport, Outcome, SideEffects
from veilmine.hiding.secret import SensitiveItem
from veilmine.phrasing import counted, percent
from veilmine_common.command_line import inert
from veilmine_common.errors import InputError, VeilmineError

_PRODUCTS_NAMED = 8


def print_report(report: HidingReport) -> None:
    print_table(("Secret", "Result"), ("Before", "After"), map(_outcome_row, report.outcomes))
    removed = sum(report.removed.values())
    print(
        f"\nRemoved {removed:,} of {report.purchases_before:,} purchases "
        f"({removed / report.purchases_before:.2%}){_by_product(report.removed)}."
    )
    if report.invented:
        invented = counted(sum(report.invented.values()), "purchase")
        print(f"Invented {invented} that never happened{_by_product(report.invented)}.")
    print(_side_effects("itemsets", report.itemsets))
    if report.rules:
        print(_side_effects("rules", report.rules))
    print(
        f"Hiding failures: {report.hiding_failures}. Hiding ratio: {report.hiding_ratio:.3f}. "
        f"Misses cost: {report.misses_cost:,}."
    )
    if report.comparison:
        _print_comparison(report.comparison)
    confidence = report.min_confidence
    also = "" if confidence is None else f" and {percent(confidence)} confidence"
    print(
        f"Hiding holds only at {counted(report.min_count, 'basket')}{also}, or stricter.\n"
        "Mining with lower thresholds can find the secrets."
    )


def print_methods(results: Mapping[str, HidingReport | VeilmineError]) -> None:
    has_rules = any(isinstance(each, HidingReport) and each.rules for each in results.values())
    titles = ["Removed", "Invented", "Lost itemsets", "Ghost itemsets"]
    titles += ["Lost rules", "Ghost rules"] * has_rules + ["Hiding ratio", "Misses cost"]
    rows = []
    for name, result in results.items():
        if isinstance(result, HidingReport):
            counts = [sum(result.removed.values()), sum(result.invented.values())]
            for effects in filter(None, (result.itemsets, result.rules)):
                counts += [effects.lost, effects.ghosts]
            figures = [f"{count:,}" for count in counts]
            figures += [f"{result.hiding_ratio:.3f}", f"{result.misses_cost:,}"]
            rows.append([name, "hidden", *figures])
        else:
            verdict = "not usable" if isinstance(result, InputError) else "failed"
            rows.append([name, verdict, *["-"] * len(titles)])
    # Each title takes two lines, so that the table fits 80 columns.
    print_table(("Method", "Result"), [title.replace(" ", "\n") for title in titles], rows)


def _print_comparison(comparison: Comparison) -> None:
    print(
        f"The earlier release holds {counted(comparison.shared_baskets, 'basket')} of these, with "
        f"{counted(comparison.repeated_edits, 'edit')} repeated here. "
        f"New baskets: {comparison.new_baskets:,}. No longer here: {comparison.dropped_baskets:,}."
    )
    if visible := comparison.visible_edits:
        edits = counted(sum(visible.values()), "new edit")
        print(f"Comparing the two files would show {edits}{_by_product(visible)}.")
    else:
        print("Comparing the two files would show no edit in those baskets.")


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

    result = "hidden" if outcome.before.found else "was not minable"
    return str(outcome.secret), result, size(outcome.before), size(outcome.after)


def _side_effects(kind: str, effects: SideEffects) -> str:
    ghosts = counted(effects.ghosts, "ghost")
    return f"Other {kind}: {effects.lost:,} of {effects.before:,} lost, {ghosts}."
