"""`veilmine hide`."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

import veilmine
from veilmine.cli import options as shared
from veilmine.cli.progress import showing_progress
from veilmine.phrasing import counted
from veilmine_common.command_line import note
from veilmine_common.files import check_output

if TYPE_CHECKING:
    from veilmine.hiding.secret import Secret

SUMMARY = "write a copy of the sales in which the secrets cannot be mined"


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", required=True, type=Path, metavar="SHARED", help="the .csv file to share"
    )
    group = shared.add_thresholds(parser, "thresholds (the lowest at which a recipient may mine)")
    group.add_argument("--min-confidence", metavar="SHARE", help="needed for rules and items")
    group.add_argument(
        "--margin",
        choices=("random", "none"),
        default="random",
        help="push secrets to a random 70 to 95%% of the threshold (default), or just under it",
    )

    group = parser.add_argument_group("secrets (each can be repeated)")
    for flag, destination, metavar, meaning in (
        ("--from", "lists", "SECRETS", "a list, such as `veilmine suggest` writes"),
        ("--itemset", "itemsets", '"a, b"', "items that must not be frequent together"),
        ("--rule", "rules", '"a, b => c"', "a rule that must not be found"),
        ("--item", "items", "a", "an item that must be in no rule"),
    ):
        group.add_argument(
            flag, dest=destination, action="append", default=[], metavar=metavar, help=meaning
        )
    shared.add_sales_file(parser)


def run(options: argparse.Namespace) -> None:
    from veilmine.cli import display

    check_output(options.output, [options.file, *map(Path, options.lists)])
    secrets = _secrets(options)
    with showing_progress() as on_progress:
        report = veilmine.hide(
            shared.sales_file_reader(options),
            secrets,
            options.output,
            min_support=options.min_support,
            min_count=options.min_count,
            min_confidence=options.min_confidence,
            margin=options.margin == "random",
            progress=on_progress,
        )
    for line in report.notes:
        note(line)
    display.print_hiding_report(report)
    note(f"Wrote {options.output} ({counted(report.baskets, 'basket')}) and checked it from disk.")


def _secrets(options: argparse.Namespace) -> "list[Secret]":
    from veilmine.hiding.secret import parse_secret

    secrets = [secret for path in options.lists for secret in veilmine.read_secrets(path)]
    for texts, kind, example in (
        (options.itemsets, veilmine.SensitiveItemset, '--itemset "a, b"'),
        (options.rules, veilmine.SensitiveRule, '--rule "a, b => c"'),
    ):
        for text in texts:
            secrets.append(parse_secret(text))
            if not isinstance(secrets[-1], kind):
                raise veilmine.InputError(f"`{text}` does not fit its flag. Write {example}.")
    secrets += map(veilmine.SensitiveItem, options.items)
    if options.lists and not secrets:
        raise veilmine.InputError(f"{options.lists[0]} lists no secrets. Add one per line.")
    return secrets
