"""Which rows of a sheet are people. Any other row would count towards k, and be published."""

import math
import re
from dataclasses import replace

import numpy as np

from veilmine.io.numbers import DECIMAL_MARKS, exact_number
from veilmine.io.table import Column, Table
from veilmine.phrasing import counted
from veilmine_common.ragged import Mask, tally

_TOTAL = re.compile(r"(?:grand )?totals?:?", re.IGNORECASE)
# In the first column, no name reads like this.
_STATISTIC = re.compile(r"(?:grand |overall )?(?:subtotal|average|avg|median):?", re.IGNORECASE)
# As a spreadsheet writes it under each group of rows: "Ayr Total".
_SUBTOTAL = re.compile(r".+ (?:total|subtotal|average|count|sum)", re.IGNORECASE)
# These could be names too, so they count only in a row with a gap.
_SUMMARY = re.compile(r"(?:sum|summe|mean|count):?", re.IGNORECASE)
_REMARK = re.compile(r"[^\W\d]\S*(?: +\S+){2}")
_LONGEST_FOOT = 10
# One person's number may be the sum of fewer by chance.
_LEAST_TERMS = 5
_ROUNDING = 1e-3


def only_people(table: Table) -> Table:
    is_person = np.zeros(len(table), np.bool_)
    for column in table.columns:
        if not is_person.all():
            is_person |= column.where(lambda text: text.strip("-"))
    for column in table.columns:
        is_person &= ~_subtotals(column)
    for row in np.flatnonzero(is_person)[::-1][:_LONGEST_FOOT].tolist():
        if not _is_foot(table, row):
            break
        is_person[row] = False
    if is_person.all():
        return table
    left_out = table.lines[~is_person]
    rows = counted(len(left_out), "row")
    note = f"Left out {rows} of dashes, totals or remarks, from line {left_out[0]}."
    return replace(
        table,
        columns=tuple(_at(column, is_person) for column in table.columns),
        lines=table.lines[is_person],
        notes=(*table.notes, note),
    )


def _subtotals(column: Column) -> Mask:
    """Each names the group just above it, and comes once."""
    is_subtotal = column.where(_SUBTOTAL.fullmatch)
    is_subtotal &= tally(column.codes, len(column.texts))[column.codes] == 1
    for row in np.flatnonzero(is_subtotal).tolist():
        group = column.texts[column.codes[row]].rpartition(" ")[0]
        is_subtotal[row] = row > 0 and column.texts[column.codes[row - 1]] == group
    # One alone may be a name, as of a toothpaste.
    return is_subtotal & (np.count_nonzero(is_subtotal) > 1)


def _is_foot(table: Table, row: int) -> bool:
    cells = [column.texts[column.codes[row]] for column in table.columns]
    own = [
        cell
        for cell, column in zip(cells, table.columns, strict=True)
        if cell and column.codes[row] not in column.codes[:row]
    ]
    if any(map(_TOTAL.fullmatch, own)):
        return True
    if cells[0] in own and _STATISTIC.fullmatch(cells[0]):
        return True
    if all(cells) or not own:
        return False
    is_alone = len(cells) > 2 and not any(cells[1:])
    label = cells[0] if cells[0] in own else ""
    if _SUMMARY.fullmatch(label) or (is_alone and _REMARK.match(label)):
        return True
    return any(_is_sum(column, row, mark) for column in table.columns for mark in DECIMAL_MARKS)


def _is_sum(column: Column, row: int, mark: str) -> bool:
    """Of the numbers above it, which shows a total whatever its label, or with none."""
    total = float(exact_number(column.texts[column.codes[row]], mark) or 0)
    if total <= 0:
        return False
    so_far, terms = 0.0, 0
    for text, rows in zip(column.texts, np.bincount(column.codes[:row]).tolist(), strict=False):
        if number := exact_number(text, mark):
            so_far, terms = so_far + rows * float(number), terms + rows
        if so_far > 2 * total:
            return False
    return terms >= _LEAST_TERMS and math.isclose(so_far, total, rel_tol=_ROUNDING)


def _at(column: Column, rows: Mask) -> Column:
    used, codes = np.unique(column.codes[rows], return_inverse=True)
    return Column(codes.astype(np.int32), [column.texts[code] for code in used.tolist()])
