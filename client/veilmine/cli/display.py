"""Tables and lists on standard output. Names are always printed as text, never as markup."""

import sys
from collections.abc import Iterable, Sequence
from typing import Protocol

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from veilmine.rules.rule import Itemset, Rule
from veilmine_common.command_line import inert

RULE_FIGURES = ("Baskets", "Confidence", "Lift")


class Sentences(Protocol):
    """A finding or a difference, in words."""

    @property
    def sentence_parts(self) -> tuple[str, ...]: ...
    @property
    def comparison(self) -> str: ...
    @property
    def verdict(self) -> str: ...


def print_table(
    words: Sequence[str], numbers: Sequence[str], rows: Iterable[Sequence[str]]
) -> None:
    """Print rows under the headings `words`, aligned left, and then `numbers`, aligned right."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in words:
        table.add_column(heading, overflow="fold")
    for heading in numbers:
        table.add_column(heading, justify="right", no_wrap=True)
    for row in rows:
        table.add_row(*(Text(inert(cell)) for cell in row))
    _console().print(table)


def print_findings(findings: Sequence[Sentences]) -> None:
    """Print each finding as a numbered sentence, with its comparison and verdict under it."""

    def lines_of(finding: Sentences) -> tuple[Text, str]:
        # The two sides are the second part and the fourth.
        parts = zip(map(inert, finding.sentence_parts), ("", "bold", "", "bold", ""), strict=True)
        return Text.assemble(*parts), f"{finding.comparison} {finding.verdict}"

    print_numbered(list(map(lines_of, findings)))


def print_numbered(entries: Sequence[Sequence[Text | str]]) -> None:
    """Print a numbered list. An entry is several lines, each wrapped to the terminal's width."""
    console, width = _console(), len(str(len(entries)))
    for number, entry in enumerate(entries, 1):
        margin = f"{number}."
        for part in entry:
            text = Text(inert(part)) if isinstance(part, str) else part
            for line in text.wrap(console, max(console.width - width - 2, 20)):
                line.rstrip()
                console.print(Text(f"{margin:>{width + 1}} ") + line)
                margin = ""


def print_rules(rules: Iterable[Rule]) -> None:
    print_table(
        ("Baskets with", "also have"),
        RULE_FIGURES,
        (
            (" + ".join(rule.antecedents), " + ".join(rule.consequents), *figures_of(rule))
            for rule in rules
        ),
    )


def figures_of(rule: Rule) -> tuple[str, ...]:
    """A rule's cells under the headings `RULE_FIGURES`."""
    baskets = f"{rule.count:,} of {rule.antecedent_count:,}"
    return baskets, f"{rule.confidence:.1%}", f"{rule.lift:.2f}"


def print_itemsets(itemsets: Iterable[Itemset]) -> None:
    rows = ((" + ".join(itemset.items), f"{itemset.count:,}") for itemset in itemsets)
    print_table(("Items",), ("Baskets",), rows)


def _console() -> Console:
    # In a pipe, each row stays on one line for grep.
    return Console(width=None if sys.stdout.isatty() else 10_000)
