"""`veilmine compare`: where and when the pairings differ."""

import argparse
from pathlib import Path

import veilmine
from veilmine.cli import options as shared
from veilmine.cli import rule_filters
from veilmine.cli.messages import note, say
from veilmine.cli.progress import showing_progress

SUMMARY = "show where pairings differ between shops, countries, months or weekdays"


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--by",
        required=True,
        metavar="COLUMN",
        help="a column, or one of weekday, month, quarter and year",
    )
    group = shared.add_thresholds(parser, "thresholds, for all the sales together (as for mine)")
    group.add_argument(
        "--min-confidence",
        default="auto",
        metavar="SHARE",
        help="50%% if only the support is given",
    )
    group.add_argument(
        "--max-length", type=shared.whole_number, metavar="N", help="most items in one rule"
    )
    group = parser.add_argument_group("output")
    group.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="TABLE",
        help="every rule in every slice, as .csv, .jsonl, .xlsx or .parquet",
    )
    group.add_argument("--report", type=Path, metavar="PAGE.html", help="a page to read and search")
    group.add_argument(
        "--top",
        type=shared.whole_number,
        default=10,
        metavar="N",
        help="differences to show; default: 10",
    )
    rule_filters.add_options(parser, with_tests=False)
    shared.add_products(parser)
    shared.add_sales_file(parser, with_categories=True)
    shared.add_categories(parser)


def run(options: argparse.Namespace) -> None:
    from veilmine.api.mining import check_targets
    from veilmine.cli import display

    inputs = filter(None, (*options.files, options.categories))
    check_targets(None, options.output, options.report, inputs)
    names = ("min_support", "min_count", "min_confidence", "max_length", "categories")
    outputs = list(filter(None, (options.output, options.report)))
    with showing_progress() as on_progress:
        result = veilmine.compare(
            shared.sales_file(options),
            options.by,
            filter=rule_filters.rule_filter(options),
            progress=on_progress,
            **{name: getattr(options, name) for name in names},
        )
        if outputs:
            result.save(options.output, report=options.report, progress=on_progress)
    for line in result.notes:
        note(line)
    say(result.summary())
    if options.top and (differences := result.differences(options.top)):
        print()
        display.print_findings(differences)
        if len(differences) < len(result.ranked_rows()) and not outputs:
            note("See them all with --report FILE.html or -o FILE.csv.")
    for path in outputs:
        note(f"Wrote {path}.")
