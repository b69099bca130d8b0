"""Taking the purchases out of a file's rows, once its layout is known."""

import functools
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from veilmine.io.column import coded_lists
from veilmine.io.names import name_key
from veilmine.io.text import Row, TextFile, filled
from veilmine.sales import basket_keys as rows
from veilmine.sales import lists
from veilmine.sales.cells import Cells
from veilmine.sales.exclusions import FOOTERS, is_label, without_footers
from veilmine.sales.layout import NO, YES, Layout
from veilmine.sales.purchases import Purchases
from veilmine.sales.sold_lines import is_no_sale, sold_lines
from veilmine_common.errors import InputError

NO_ITEM = "with no item"
_AMOUNT = re.compile(r"-?\d+(?:[.,]\d+)?(?:e[-+]?\d+)?")


def collect(file: TextFile, layout: Layout, other_columns: Sequence[int]) -> Purchases:
    cells, left_out = Cells(file, layout), Counter[str]()
    if layout.kind == "lines":
        return sold_lines(file, layout, other_columns)
    if layout.kind == "onehot":
        found = Purchases.of_lists(*coded_lists(_one_hot(file, layout, cells, left_out)))
    elif layout.item_columns or layout.basket_columns or layout.list_mark:
        found = Purchases.of_lists(*coded_lists(_listed(layout, cells, left_out)))
    else:
        found = Purchases.of_lists(*cells.lists())
    found = replace(found, left_out=left_out)
    details = (*layout.void_columns, *layout.status_columns, *layout.key_columns)
    if other_columns or details:
        # Where a list of items runs on past the header, rows have no one width.
        is_table = layout.item_columns or layout.kind == "onehot"
        width = len(layout.header) if is_table else 0
        columns = cells.columns_by_row([*other_columns, *details], width).by_position
        found = replace(found, others=[columns[at].at(found.baskets) for at in other_columns])
        found = rows.settled(found, layout, columns) if details else found
    is_typed = layout.kind == "baskets" and not file.has_header and not found.ids
    return without_footers(found, layout) if is_typed else found


@functools.lru_cache(maxsize=4096)
def is_bought(cell: str) -> bool:
    """For a cell of a one-hot table. Raises a ValueError if it is neither a mark nor a number."""
    mark = name_key(cell)
    if mark in YES or mark in NO:
        return mark in YES
    if _AMOUNT.fullmatch(mark):
        return not is_no_sale(mark)
    raise ValueError(repr(cell[:40]))


def _listed(layout: Layout, cells: Cells, left_out: Counter[str]) -> Iterator[Row]:
    width = max(len(layout.header), max(layout.item_columns) + 1) if layout.item_columns else 0
    has_label = 0 not in layout.item_cells(range(max(width, 1)))
    for _, row in cells.rows(width):
        names = layout.item_cells(row)
        if mark := layout.list_mark:
            names = [name for cell in names for name in lists.split(cell, mark)]
        if has_label and row and is_label(row[0]):
            left_out[FOOTERS] += 1
            names = []
        elif not any(map(str.strip, names)) and filled(row):
            left_out[NO_ITEM] += 1
        yield names


def _one_hot(file: TextFile, layout: Layout, cells: Cells, left_out: Counter[str]) -> Iterator[Row]:
    header, ids = layout.header, layout.basket_columns
    is_item = [at not in ids and bool(name.strip()) for at, name in enumerate(header)]
    names = list(itertools.compress(header, is_item))
    for line, row in cells.rows(len(header)):
        if any(is_label(row[at]) for at in {0, *ids}):
            left_out["of totals"] += 1
            yield []
            continue
        try:
            basket = list(
                itertools.compress(names, map(is_bought, itertools.compress(row, is_item)))
            )
        except ValueError as error:
            raise InputError(
                f"Line {line} of {file.name} has {error} where a one-hot table has 0 or "
                "1. Correct it, or skip its column with --layout onehot --basket-column."
            ) from None
        if not basket and filled(row):
            left_out[NO_ITEM] += 1
        yield basket
