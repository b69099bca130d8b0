"""Options that several commands share."""

import argparse
from pathlib import Path

import veilmine

_COLUMNS = {
    "item": "the item's name or code",
    "quantity": "zero or less is no purchase",
    "price": "the price of one unit",
    "total": "or the price of the whole line",
    "category": "the item's category",
}


def whole_number(text: str) -> int:
    if not text.strip().isdecimal() or len(text) > 18:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number; write it like 20")
    return int(text)


def add_thresholds(parser: argparse.ArgumentParser, heading: str) -> argparse._ArgumentGroup:
    """Add the two ways to give a least support, and return their group."""
    group = parser.add_argument_group(heading)
    group.add_argument("--min-support", metavar="SHARE", help="of all baskets, as 1%% or 0.01")
    group.add_argument("--min-count", type=whole_number, metavar="N", help="or as a number of them")
    return group


def add_sales_file(parser: argparse.ArgumentParser, *, with_categories: bool = False) -> None:
    """Add the sales and the options for reading them."""
    parser.add_argument(
        "files",
        type=Path,
        nargs="+",
        metavar="FILE",
        help="the sales: CSV, text, xlsx, Parquet or ARFF, also in gzip; - for standard input",
    )
    group = parser.add_argument_group(
        "reading FILE (an ordinary file needs none of these; a column is a name or a number from 1)"
    )
    group.add_argument(
        "--layout",
        choices=("baskets", "lines", "onehot"),
        help="one basket per line, one purchase per line, or a column of 0 and 1 per item",
    )
    group.add_argument("--basket-column", metavar="A[,B]", help="such as Order, or Customer,Date")
    for role, meaning in _COLUMNS.items():
        if with_categories or role != "category":
            group.add_argument(f"--{role}-column", metavar="C", help=meaning)
    group.add_argument("--separator", metavar="NAME", help="comma, semicolon, tab, pipe or space")
    group.add_argument("--encoding", metavar="NAME", help="of a text, such as cp1251 or gbk")
    for flag, meaning in (("--sheet", "of a workbook"), ("--ignore", "drop an item")):
        group.add_argument(
            flag, action="append", default=[], metavar="NAME", help=f"{meaning}; repeatable"
        )
    group.add_argument("--skip-lines", type=whole_number, metavar="N", help="of a title")
    group.add_argument(
        "--fill-down", action="store_true", help="a line with no basket id takes the one above"
    )
    group.add_argument(
        "--counts",
        action=argparse.BooleanOptionalAction,
        help="whether the numbers in lists such as 2 Tea or Tea (2) are quantities",
    )
    group.add_argument(
        "--shared-ids",
        choices=("same", "separate"),
        help="whether an id that is in two files means the same basket",
    )

    group = parser.add_argument_group("selecting whole baskets")
    group.add_argument(
        "--where",
        action="append",
        default=[],
        metavar="COLUMN=VALUE",
        help="repeatable; values of one column are alternatives",
    )
    group.add_argument("--since", metavar="DATE", help="the first day, as 2024-01-31 or 2024-01")
    group.add_argument("--until", metavar="DATE", help="the last day")
    group.add_argument("--date-column", metavar="C", help="the date of the sale")
    group.add_argument(
        "--date-order", choices=("dmy", "mdy"), help="whether 01/02 has its day or its month first"
    )


def add_products(parser: argparse.ArgumentParser) -> None:
    """Add the options that say which items are products, for a command that ranks or offers."""
    group = parser.add_argument_group("postage, fees and the like are not ranked or offered")
    for flag, name, meaning in (
        ("--product", "products", "this is a product after all"),
        ("--non-product", "non_products", "this is none either"),
    ):
        group.add_argument(
            flag,
            dest=name,
            action="append",
            default=[],
            metavar="NAME",
            help=f"{meaning}; repeatable",
        )
    group.add_argument("--all-products", action="store_true", help="take every item for a product")


def add_categories(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("mining by category (or see --category-column)")
    group.add_argument(
        "--categories", type=Path, metavar="FILE", help="a table of items and their categories"
    )


def sales_file(options: argparse.Namespace) -> "veilmine.SalesFile":
    """The sales that `add_sales_file`'s options describe. Each has the name of its field."""
    from dataclasses import fields

    names = [field.name for field in fields(veilmine.SalesFile)]
    # A command's own `--keep` is not for reading.
    given = {name: getattr(options, name) for name in names if name in options and name != "keep"}
    return veilmine.SalesFile(options.files, **given)
