"""Options that several commands share."""

import argparse
from pathlib import Path

import veilmine


def whole_number(text: str) -> int:
    if not text.strip().isdecimal() or len(text) > 18:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number; write it like 20")
    return int(text)


def add_thresholds(parser: argparse.ArgumentParser, title: str) -> argparse._ArgumentGroup:
    group = parser.add_argument_group(title)
    group.add_argument("--min-support", metavar="SHARE", help="of all baskets, as 1%% or 0.01")
    group.add_argument("--min-count", type=whole_number, metavar="N", help="or as a number of them")
    return group


def add_sales_file(parser: argparse.ArgumentParser, *, with_categories: bool = False) -> None:
    parser.add_argument("files", type=Path, nargs=1, metavar="FILE", help="the sales")
    group = parser.add_argument_group("reading FILE (an ordinary file needs none of these)")
    group.add_argument(
        "--layout",
        choices=("baskets", "lines", "onehot"),
        help="one basket per line, one purchase per line, or a column of 0 and 1 per item",
    )
    group.add_argument("--basket-column", metavar="A[,B]", help="by name, or by number from 1")
    group.add_argument("--item-column", metavar="C", help="by name, or by number from 1")
    group.add_argument("--separator", metavar="NAME", help="comma, semicolon, tab, pipe or space")
    group.add_argument(
        "--ignore", action="append", default=[], metavar="NAME", help="drop an item; repeatable"
    )
    if with_categories:
        group.add_argument("--category-column", metavar="C", help="each item's category")
    else:
        parser.set_defaults(category_column=None)


def sales_file(options: argparse.Namespace) -> "veilmine.SalesFile":
    from veilmine.reading.names import split_names

    return veilmine.SalesFile(
        path=options.files[0],
        layout=options.layout,
        basket_column=split_names(options.basket_column or ""),
        item_column=options.item_column,
        separator=options.separator,
        ignore=options.ignore,
        category_column=options.category_column,
    )
