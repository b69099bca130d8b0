"""Saving and showing a result, for `mine` and `jobs fetch`."""

import argparse
from collections.abc import Iterable
from pathlib import Path

import veilmine
from veilmine.cli import options as shared
from veilmine.cli.provider import say_what_it_saw
from veilmine_common.command_line import note
from veilmine_common.progress import OnProgress

_RULES_SHOWN, _ITEMSETS_SHOWN = 10, 20


def add_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("output")
    group.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="RULES",
        help="as .csv, .jsonl, .xlsx, .parquet or .pmml",
    )
    group.add_argument("--itemsets", type=Path, metavar="ITEMSETS", help="likewise, but not .pmml")
    group.add_argument("--report", type=Path, metavar="PAGE.html", help="a page to read and search")
    group.add_argument(
        "--top",
        type=shared.whole_number,
        metavar="N",
        help="how many to show; default: 10 rules or 20 itemsets",
    )


def files_named(options: argparse.Namespace) -> dict[str, Path]:
    names = ("output", "itemsets", "report")
    return {option: path for option in names if (path := getattr(options, option))}


def check_files(options: argparse.Namespace, inputs: Iterable[Path]) -> None:
    from veilmine.rules.files import check_targets

    check_targets(options.output, options.itemsets, options.report, list(inputs))


def save(
    result: "veilmine.MiningResult", options: argparse.Namespace, on_progress: OnProgress
) -> None:
    if files_named(options):
        result.save(options.output, options.itemsets, report=options.report, progress=on_progress)


def present(
    result: "veilmine.MiningResult", options: argparse.Namespace, tell_disclosure: bool
) -> None:
    for line in result.notes:
        note(line)
    say_what_it_saw(result.disclosure, result.checked, tell_disclosure)
    _show(result, options)
    for path in files_named(options).values():
        note(f"Wrote {path}.")


def _show(result: "veilmine.MiningResult", options: argparse.Namespace) -> None:
    print(result.summary())
    if advice := result.advice():
        note(advice)
    elif options.top != 0:
        print()
        (_show_itemsets if result.min_confidence is None else _show_rules)(result, options)


def _show_rules(result: "veilmine.MiningResult", options: argparse.Namespace) -> None:
    from veilmine.cli import display

    findings = result.findings(options.top or _RULES_SHOWN)
    display.print_findings(findings)
    if len(findings) < len(result.rules):
        is_saved = options.output or options.report
        more = "" if is_saved else " See them all with --report FILE.html or -o FILE.csv."
        note(f"Showing the strongest {len(findings):,} of {len(result.rules):,}.{more}")


def _show_itemsets(result: "veilmine.MiningResult", options: argparse.Namespace) -> None:
    from veilmine.cli import display

    shown = result.itemsets.commonest(options.top or _ITEMSETS_SHOWN)
    display.print_itemsets(shown)
    if len(shown) < len(result.itemsets):
        more = "" if options.itemsets else " Save them all with --itemsets FILE.csv."
        note(f"Showing the first {len(shown):,} of {len(result.itemsets):,}.{more}")
