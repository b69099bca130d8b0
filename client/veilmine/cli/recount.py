"""`veilmine recount`: the same rules with the counts of other sales."""

import argparse
from pathlib import Path

import veilmine
from veilmine.cli import options as shared
from veilmine.cli.messages import note
from veilmine.cli.progress import showing_progress

SUMMARY = "count mined rules again in other sales, such as a later period's"


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("rules", type=Path, metavar="RULES", help="a file from `veilmine mine -o`")
    group = parser.add_argument_group("output")
    group.add_argument(
        "-o", "--output", type=Path, metavar="RULES", help="in any format that `mine` writes"
    )
    group.add_argument(
        "--top",
        type=shared.whole_number,
        default=10,
        metavar="N",
        help="changes to show; default: 10",
    )
    shared.add_products(parser)
    shared.add_sales_file(parser, with_categories=True)
    shared.add_categories(parser)


def run(options: argparse.Namespace) -> None:
    from veilmine.api.mining import check_targets
    from veilmine.cli import display
    from veilmine.rules.recounting import CHANGE_HEADINGS

    inputs = filter(None, (options.rules, *options.files, options.categories))
    check_targets(options.output, None, None, inputs)
    with showing_progress() as on_progress:
        result = veilmine.recount(
            options.rules,
            shared.sales_file(options),
            categories=options.categories,
            progress=on_progress,
        )
        if options.output:
            result.save(options.output, progress=on_progress)
    for line in result.notes:
        note(line)
    print(result.summary())
    if options.top and (changes := result.changes(options.top)):
        print("The clearest changes in confidence:\n")
        rows = (change.cells() for change in changes)
        display.print_table(CHANGE_HEADINGS[:2], CHANGE_HEADINGS[2:], rows)
    note(f"Wrote {options.output}." if options.output else "Save every count with -o FILE.csv.")
