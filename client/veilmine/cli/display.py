"""Results on standard output. Names are always printed as text, never as markup."""

import sys
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from veilmine.rules.rule import Itemset, Rule
from veilmine_common.command_line import inert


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
