"""Taking the purchases out of a file's rows, once its layout is known."""

import functools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from veilmine.reading import restarts
from veilmine.reading.cells import Cells
from veilmine.reading.column import Column, coded_lists, groups_of
from veilmine.reading.layout import NO, YES, Layout
from veilmine.reading.names import name_key, split_names
from veilmine.reading.text import Row, TextFile
from veilmine_common.errors import InputError
from veilmine_common.ragged import Ints, Mask

# -2, (2), 2-, or only zeros; in any country's notation, so the number itself is never parsed.
_NOT_POSITIVE = re.compile(r"'?[-\u2013\u2212(].*\d.*|.*\d-|\+?[.,]?0[0.,]*(?:e[-+]?\d+)?(?: \D*)?")
_REVERSAL = re.compile(r"(refund|return|void)(ed)?")
_TOTALS = {"total", "totals", "grand total"}
# What a spreadsheet leaves of an id that was too long for it.
_ROUNDED_ID = re.compile(r"\d[.,]?(\d*)E\+(\d\d)")
_AMOUNT = re.compile(r"-?\d+(?:[.,]\d+)?(?:e[-+]?\d+)?")


class Purchases(NamedTuple):
    """In the order of the file, with names as they were written."""

    baskets: Ints
    spellings: Column
    # The other columns that were asked for, with a cell for each purchase.
    others: list[Column]
    # Lines that hold no purchase, by the words that complete "lines ...".
    left_out: Counter[str]


def collect(file: TextFile, layout: Layout, other_columns: Sequence[int]) -> Purchases:
    cells = Cells(file, layout)
    if layout.kind == "lines":
        return _order_lines(file, layout, cells, other_columns)
    if layout.kind == "onehot":
        lengths, spellings = coded_lists(_one_hot(file, layout, cells))
    elif layout.item_columns or layout.basket_columns or layout.list_mark:
        lengths, spellings = coded_lists(_listed(layout, cells))
    else:
        lengths, spellings = cells.lists()
    baskets = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
    others: list[Column] = []
    if other_columns:
        # Where a list of items runs on past the header, rows have no one width.
        is_table = layout.item_columns or layout.kind == "onehot"
        found = cells.columns_by_row(other_columns, len(layout.header) if is_table else 0)
        others = [found.by_position[position].at(baskets) for position in other_columns]
    return Purchases(baskets, spellings, others, Counter())


def _listed(layout: Layout, cells: Cells) -> Iterator[Row]:
    width = max(len(layout.header), max(layout.item_columns) + 1) if layout.item_columns else 0
    for _, row in cells.rows(width):
        names = layout.item_cells(row)
        if layout.list_mark == ",":
            yield [name for cell in names for name in split_names(cell)]
        elif layout.list_mark:
            yield [name for cell in names for name in cell.split(layout.list_mark)]
        else:
            yield names


def _one_hot(file: TextFile, layout: Layout, cells: Cells) -> Iterator[Row]:
    header, ids = layout.header, layout.basket_columns
    columns = [(at, name) for at, name in enumerate(header) if at not in ids and name.strip()]
    for line, row in cells.rows(len(header)):
        try:
            yield [name for at, name in columns if _is_bought(row[at])]
        except ValueError as error:
            raise InputError(
                f"Line {line} of {file.name} has {error} where a one-hot table has 0 or "
                "1. Correct it, or skip its column with --layout onehot --basket-column."
            ) from None


def _order_lines(file: TextFile, layout: Layout, cells: Cells, others: Sequence[int]) -> Purchases:
    (item,) = layout.item_columns
    optional = (layout.quantity_column, layout.void_column, layout.type_column)
    wanted = [item, *layout.basket_columns, *layout.scope_columns, *others]
    wanted += [position for position in optional if position is not None]
    columns, blank_rows = cells.columns(wanted, max(len(layout.header), max(wanted) + 1))
    ids = [columns[position].mapped(str.strip) for position in layout.basket_columns]

    left_out: Counter[str] = Counter({"with no item": -blank_rows})
    is_purchase = np.ones(len(columns[item].codes), dtype=np.bool_)
    for reason, applies in _reasons_for_no_purchase(layout, columns, ids):
        left_out[reason] += int(np.count_nonzero(applies & is_purchase))
        is_purchase &= ~applies
    if not is_purchase.all():
        columns = {position: column.at(is_purchase) for position, column in columns.items()}
        ids = [column.at(is_purchase) for column in ids]

    for column in ids:
        _refuse_rounded(file, column)
    baskets = groups_of([column.codes for column in ids])
    for position in layout.scope_columns:
        days = restarts.days_of(columns[position])
        split = restarts.count_split(baskets, days.codes, days.where(bool))
        count = int(np.count_nonzero(np.bincount(baskets)))
        restarts.refuse_if_many(file.path, layout, position, split, count)
    return Purchases(baskets, columns[item], [columns[at] for at in others], left_out)


def _reasons_for_no_purchase(
    layout: Layout, columns: dict[int, Column], ids: list[Column]
) -> Iterator[tuple[str, Mask]]:
    yield "with no item", ~columns[layout.item_columns[0]].where(str.strip)
    for column in ids:
        yield "with no basket id", ~column.where(bool)
    yield "of totals", ids[0].where(lambda text: text.lower() in _TOTALS)
    if layout.quantity_column is not None:
        yield "with a quantity of zero or less", columns[layout.quantity_column].where(_is_no_sale)
    if layout.void_column is not None:
        voided = columns[layout.void_column].where(lambda text: name_key(text) in YES)
        yield "marked void or refunded", voided
    if layout.type_column is not None:
        kinds = columns[layout.type_column].mapped(name_key)
        yield "marked void or refunded", kinds.where(_REVERSAL.fullmatch)


def _refuse_rounded(file: TextFile, ids: Column) -> None:
    for rounded in filter(None, (_ROUNDED_ID.fullmatch(text) for text in ids.texts if "+" in text)):
        if int(rounded[2]) > max(len(rounded[1]), 10):
            raise InputError(
                f"{file.name} has basket ids like {rounded[0]}: a spreadsheet rounded "
                "them, which merges baskets. Export the file again, without saving it there."
            )


def _is_no_sale(quantity: str) -> bool:
    return bool(_NOT_POSITIVE.fullmatch(name_key(quantity)))


@functools.lru_cache(maxsize=4096)
def _is_bought(cell: str) -> bool:
    mark = name_key(cell)
    if mark in YES or mark in NO:
        return mark in YES
    if _AMOUNT.fullmatch(mark):
        return not _is_no_sale(mark)
    raise ValueError(repr(cell[:40]))
