"""`veilmine together`: the "bought together" list of the whole catalogue."""

import argparse
from pathlib import Path

import veilmine
from veilmine.cli import options as shared
from veilmine.cli.messages import note, say
from veilmine.cli.progress import showing_progress

SUMMARY = 'write the "bought together" list of every product, for a web shop'
_BEST_SELLERS_SHOWN = 3


def add_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("output")
    group.add_argument(
        "-o", "--output", type=Path, metavar="TABLE", help="as .csv, .jsonl, .xlsx or .parquet"
    )
    group.add_argument(
        "--top",
        type=shared.whole_number,
        default=5,
        metavar="N",
        help="offers for each product; default: 5",
    )
    group.add_argument("--code-column", metavar="C", help="the product's code, such as its SKU")
    shared.add_products(parser)
    shared.add_sales_file(parser)


def run(options: argparse.Namespace) -> None:
    from veilmine.api.mining import check_targets
    from veilmine.cli import display

    check_targets(None, options.output, None, options.files)
    with showing_progress() as on_progress:
        sales = shared.sales_file(options)
        result = veilmine.together(sales, top=options.top, progress=on_progress)
        if options.output:
            result.save(options.output, progress=on_progress)
    for line in result.notes:
        note(line)
    print(result.summary())
    if result.for_new_products:
        say(f"Beside a new product, offer: {'; '.join(result.for_new_products)}.")
    rows = [
        (
            offer.item if offer.rank == 1 else "",
            offer.offer,
            *(f"{offer.count:,}", f"{offer.confidence:.1%}", f"{offer.lift:.2f}"),
        )
        for offers in result.of_best_sellers(_BEST_SELLERS_SHOWN)
        for offer in offers
    ]
    if rows:
        print()
        display.print_table(("Best seller", "Offer"), display.RULE_FIGURES, rows)
    note(f"Wrote {options.output}." if options.output else "Save the whole list with -o FILE.csv.")
