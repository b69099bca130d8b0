"""Saving and showing a result, for `mine` and `jobs fetch`."""

import argparse
from collections.abc import Iterable
from pathlib import Path

import veilmine
from veilmine.cli import options as shared
from veilmine.cli.provider import say_what_it_saw
from veilmine.phrasing import counted, percent
from veilmine_common.command_line import note
from veilmine_common.progress import OnProgress


def add_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("output")
    group.add_argument("-o", "--output", type=Path, metavar="RULES", help="as .csv or .jsonl")
    group.add_argument("--itemsets", type=Path, metavar="ITEMSETS", help="as .csv or .jsonl")
    group.add_argument(
        "--top", type=shared.whole_number, default=20, metavar="N", help="rows to show; default: 20"
    )


def files_named(options: argparse.Namespace) -> dict[str, Path]:
    return {option: path for option in ("output", "itemsets") if (path := getattr(options, option))}


def check_files(options: argparse.Namespace, inputs: Iterable[Path]) -> None:
    from veilmine.rules.files import check_targets

    check_targets(list(files_named(options).values()), list(inputs))


def save(
    result: "veilmine.MiningResult", options: argparse.Namespace, on_progress: OnProgress
) -> None:
    if files_named(options):
        result.save(options.output, options.itemsets, progress=on_progress)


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
    from veilmine.cli import display

    kind = "" if result.asked.kind == "all" else f"{result.asked.kind} "
    top = options.top
    is_saved = options.itemsets if result.min_confidence is None else options.output
    itemsets = counted(len(result.itemsets), f"{kind}itemset")
    found = f"{itemsets} in at least {counted(result.min_count, 'basket')}"
    if result.min_confidence is None:
        print(f"Found {found}.")
        total, flag = len(result.itemsets), "--itemsets"
    else:
        rules = counted(len(result.rules), "rule")
        print(
            f"Found {found}, and {rules} with at least {percent(result.min_confidence)} confidence."
        )
        total, flag = len(result.rules), "-o"
    if total and top:
        print()
        if result.min_confidence is None:
            display.print_itemsets(result.itemsets.commonest(top))
        else:
            display.print_rules(result.rules[:top])
    if total > top > 0:
        more = "" if is_saved else f" Save them all with {flag} FILE.csv."
        note(f"Showing the first {top:,} of {total:,}.{more}")
    if not total and not kind:
        note(
            "A rule needs a --max-length of 2 or more."
            if result.asked.max_length == 1 and result.itemsets
            else _advice(result)
        )


def _advice(result: "veilmine.MiningResult") -> str:
    # Itemsets are ordered by length, so the last is the longest.
    if result.itemsets and len(result.itemsets[-1].items) > 1:
        return "Some items do sell together. Try a lower --min-confidence."
    if result.min_count == 1:
        return "No basket holds two items. Check how the file was read."
    return "No two items are together that often. Try a lower --min-support or --min-count."
