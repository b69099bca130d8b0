"""Results on standard output. Names are always printed as text, never as markup."""

import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from veilmine.hiding.secret import SensitiveItem
from veilmine.phrasing import counted, percent
from veilmine.rules.rule import Itemset, Rule
from veilmine_common.command_line import inert

if TYPE_CHECKING:
    from veilmine.hiding.report import Exposure, HidingReport, Outcome, SideEffects

_PRODUCTS_NAMED = 5


def print_table(
    words: Sequence[str], numbers: Sequence[str], rows: Iterable[Sequence[str]]
) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for title in words:
        table.add_column(title, overflow="fold")
    for title in numbers:
        table.add_column(title, justify="right", no_wrap=True)
    for row in rows:
        table.add_row(*(Text(inert(cell)) for cell in row))
    # In a pipe, each row stays on one line for grep.
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)


def print_rules(rules: Iterable[Rule]) -> None:
    print_table(
        ("Baskets with", "also have"),
        ("Baskets", "Confidence", "Lift"),
        (
            (
                " + ".join(rule.antecedents),
                " + ".join(rule.consequents),
                f"{rule.count:,} of {rule.antecedent_count:,}",
                f"{rule.confidence:.1%}",
                f"{rule.lift:.2f}",
            )
            for rule in rules
        ),
    )


def print_itemsets(itemsets: Iterable[Itemset]) -> None:
    rows = ((" + ".join(itemset.items), f"{itemset.count:,}") for itemset in itemsets)
    print_table(("Items",), ("Baskets",), rows)


def print_hiding_report(report: "HidingReport") -> None:
    print_table(("Secret", "Result"), ("Before", "After"), map(_outcome_row, report.outcomes))
    removed = sum(report.removed.values())
    products = [f"{name} {count:,}" for name, count in report.removed.items()]
    if len(products) > _PRODUCTS_NAMED:
        products[_PRODUCTS_NAMED:] = [f"and {len(products) - _PRODUCTS_NAMED:,} more"]
    share = f"{removed / report.purchases_before:.2%}"
    detail = f": {', '.join(products)}" if products else ""
    print()
    print(inert(f"Removed {removed:,} of {report.purchases_before:,} purchases ({share}){detail}."))
    print(_side_effects("itemsets", report.itemsets))
    if report.rules:
        print(_side_effects("rules", report.rules))
    confidence = report.min_confidence
    also = "" if confidence is None else f" and {percent(confidence)} confidence"
    print(
        f"Hiding holds at {counted(report.min_count, 'basket')}{also}, or stricter.\n"
        "Mining with lower thresholds can find the secrets."
    )


def _outcome_row(outcome: "Outcome") -> tuple[str, ...]:
    def size(exposure: "Exposure") -> str:
        unit = "rule" if isinstance(outcome.secret, SensitiveItem) else "basket"
        confidence = "" if exposure.confidence is None else f", {exposure.confidence:.1%}"
        return counted(exposure.count, unit) + confidence

    result = "hidden" if outcome.before.found else "was not minable"
    return str(outcome.secret), result, size(outcome.before), size(outcome.after)


def _side_effects(kind: str, effects: "SideEffects") -> str:
    return f"Other {kind}: {effects.lost:,} of {effects.before:,} lost, {effects.ghosts:,} new."
