"""`veilmine audit`: a table of what `symbols` would give away."""

import argparse
from dataclasses import replace
from pathlib import Path

import veilmine
from veilmine.cli import options as shared
from veilmine.cli.messages import note
from veilmine.cli.progress import showing_progress
from veilmine.phrasing import counted
from veilmine_common.command_line import inert

SUMMARY = "show what --privacy symbols would give away on a sales file"
_ITEMS_SHOWN = 8


def add_options(parser: argparse.ArgumentParser) -> None:
    group = shared.add_thresholds(parser, "thresholds (as you would mine; by default 1%)")
    group.add_argument("--min-confidence", default="50%", metavar="SHARE", help="default: 50%%")
    group.add_argument("--max-length", type=shared.whole_number, metavar="N", help="as for mine")
    parser.add_argument(
        "--background",
        type=Path,
        metavar="FILE",
        help="similar sales that the provider may hold, read as FILE is; default: half of FILE",
    )
    shared.add_sales_file(parser)


def run(options: argparse.Namespace) -> None:
    from veilmine.cli import display

    sales = shared.sales_file(options)
    whole = replace(sales, ignore=(), where=(), since=None, until=None, date_column=None)
    with showing_progress() as on_progress:
        report = veilmine.audit(
            sales,
            min_support=options.min_support,
            min_count=options.min_count,
            min_confidence=options.min_confidence,
            max_length=options.max_length,
            background=options.background and replace(whole, path=options.background),
            progress=on_progress,
        )
    for line in report.notes:
        note(line)
    baskets = counted(report.min_count, "basket")
    if not report.items:
        print(f"No item is in {baskets}, so nothing would be sent. Try a lower threshold.")
        return

    items = counted(report.items, "item")
    print(f"With --privacy symbols, a provider gets {items} (those in at least {baskets}).\n")
    background = str(options.background or "half of these sales")
    display.print_table(
        ("If it knows",),
        ("Items it names", "Top rules it reads"),
        (
            (knowledge, _share(named.items, report.items), _share(named.rules, report.rules))
            for knowledge, named in (
                ("how often each item sold", report.from_counts),
                (background, report.from_background),
            )
        ),
    )
    print()
    if report.named_items:
        examples = ", ".join(report.named_items[:_ITEMS_SHOWN])
        print(inert(f"From {background} it names, among others: {examples}."))
    print("Each figure is a lower bound: a better attack, or better data, names more.")
    print("Blind mining, the default for a remote provider, shows it no counts at all.")


def _share(part: int, whole: int) -> str:
    return f"{part:,} of {whole:,} ({part / whole:.0%})" if whole else "no rules"
