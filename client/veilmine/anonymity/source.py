"""The table that is anonymised or measured, from a file or from memory."""

import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from veilmine.anonymity.limits import MAX_ROWS
from veilmine.anonymity.values import TYPES, RankedColumn, read_values
from veilmine.io.column import Column
from veilmine.io.content import name_of
from veilmine.io.names import Names, quoted, split_names
from veilmine.io.numbers import DECIMAL_MARKS, exact_number
from veilmine.io.table import Table, read_table
from veilmine.io.values import from_rows
from veilmine.phrasing import counted
from veilmine_common.errors import InputError, LimitError
from veilmine_common.files import PathLike
from veilmine_common.ragged import Mask, tally

# The labels of summary rows.
_TOTAL = re.compile(r"(?:grand )?totals?:?", re.IGNORECASE)
# In the first column, no name reads like this.
_STATISTIC = re.compile(r"(?:grand |overall )?(?:subtotal|average|avg|median):?", re.IGNORECASE)
# As a spreadsheet writes it under each group of rows: "Ayr Total".
_SUBTOTAL = re.compile(r".+ (?:total|subtotal|average|count|sum)", re.IGNORECASE)
# These could be names too, so they count only in a row with a gap.
_SUMMARY = re.compile(r"(?:sum|summe|mean|count):?", re.IGNORECASE)
_REMARK = re.compile(r"[^\W\d]\S*(?: +\S+){2}")
_LONGEST_FOOTER = 10
# One person's number may be the sum of fewer by chance.
_LEAST_TERMS = 5
_SUM_TOLERANCE = 1e-3


@dataclass(frozen=True)
class TableFile:
    """A table's path, with reading options that an ordinary file does not need."""

    path: PathLike
    sheet: str | None = None
    separator: str | None = None
    # "point" or "comma".
    decimal: str | None = None
    # Of a text that is not UTF-8, such as "cp1251".
    encoding: str | None = None


# A pandas DataFrame will do for the mapping of titles to columns.
TableSource = PathLike | TableFile | Mapping[str, Any]


class InputTable:
    """A table of people, without its summary rows, and the notes on how it was read."""

    def __init__(
        self,
        source: TableSource,
        expected: Sequence[str],
        types: Mapping[str, str] | None = None,
        has_options: bool = True,
    ) -> None:
        if isinstance(source, str | os.PathLike):
            source = TableFile(source)
        # A frame's named index comes last, as it may tell whose row is whose.
        index = _named_index(source)
        if isinstance(source, TableFile):
            if source.decimal not in (None, *DECIMAL_MARKS):
                raise InputError(f"`decimal=` must be {' or '.join(DECIMAL_MARKS)}.")
            self._decimal = source.decimal
            self.table = read_table(
                source.path,
                expected=expected,
                sheet=source.sheet,
                separator=source.separator,
                encoding=source.encoding,
                on_size=lambda rows, _: _check_rows(name_of(Path(source.path)), rows),
                has_options=has_options,
            )
        else:
            self._decimal, self.table = None, _from_memory(source, index)
        self.table = without_summary_rows(self.table)
        if not len(self.table):
            raise InputError(f"{self.table.name} has a header and no rows. Export it again.")
        self.notes = list(self.table.notes)
        # Those that are not a frame's index.
        self.own_columns = range(len(self.table.header) - len(index))
        self._types = {self.table.position(name): kind for name, kind in (types or {}).items()}
        if unknown := [kind for kind in self._types.values() if kind not in TYPES]:
            raise InputError(f"{quoted(unknown[0])} is no type. Use one of: {', '.join(TYPES)}.")

    def positions(self, names: Iterable[str]) -> list[int]:
        """The named columns in the table's order, so that the names' order changes nothing."""
        return sorted(set(map(self.table.position, names)))

    def title(self, at: int) -> str:
        return self.table.header[at] or str(at + 1)

    def values(self, at: int, default_type: str = "") -> RankedColumn:
        """Read a column as the type that was asked for, and keep its notes."""
        values = read_values(self.table, at, self._types.get(at, default_type), self._decimal)
        self.notes += [note for note in values.notes if note not in self.notes]
        return values

    def refuse_shared(self, **roles: Sequence[int]) -> None:
        """Refuse a column that is in two of these roles, each given under its parameter's name."""
        role_of: dict[int, str] = {}
        for role, positions in roles.items():
            for at in positions:
                if role_of.setdefault(at, role) != role:
                    raise InputError(
                        f"{self.title(at)} is named by both `{role_of[at]}=` and `{role}=`. "
                        "Choose one."
                    )


def names_of(names: Names) -> tuple[str, ...]:
    return split_names(names) if isinstance(names, str) else tuple(map(str, names))


def with_encoding(source: TableSource, encoding: str | None) -> TableSource:
    if encoding is None:
        return source
    if isinstance(source, str | os.PathLike):
        return TableFile(source, encoding=encoding)
    if not isinstance(source, TableFile):
        raise InputError("An encoding is for a file, and this table is in memory. Drop it.")
    return replace(source, encoding=encoding)


def _check_rows(name: str, rows: int) -> None:
    if rows > MAX_ROWS:
        raise LimitError(
            f"{name} has too many rows: the limit is {MAX_ROWS:,}. Split it by region or by year."
        )


def _named_index(source: Any) -> list[tuple[Any, Any]]:
    names = getattr(getattr(source, "index", None), "names", ())
    levels = [at for at, name in enumerate(names) if name and name not in source]
    return [(names[at], source.index.get_level_values(at)) for at in levels]


def _from_memory(source: Any, index: Sequence[tuple[Any, Any]]) -> Table:
    if not hasattr(source, "items"):
        raise InputError("A table is a path, a pandas DataFrame, or a dict of columns.")
    titles, columns = [], []
    for title, cells in (*source.items(), *index):
        titles.append(str(title))
        is_series = hasattr(cells, "notna")
        columns.append(
            list(cells.astype(object).where(cells.notna(), None) if is_series else cells)
        )
    if len(set(map(len, columns))) != 1:
        raise InputError("A table needs columns, all of one length.")
    _check_rows("the table", len(columns[0]))
    file = from_rows(Path("the table"), [titles, *zip(*columns, strict=True)])
    return replace(read_table(file, expected=titles), inputs=())


def without_summary_rows(table: Table) -> Table:
    """Drop rulings, subtotals and footers, which would count towards k and be published."""
    is_person = np.zeros(len(table), np.bool_)
    for column in table.columns:
        if not is_person.all():
            is_person |= column.where(lambda text: text.strip("-"))
    for column in table.columns:
        is_person &= ~_subtotals(column)
    for row in np.flatnonzero(is_person)[::-1][:_LONGEST_FOOTER].tolist():
        if not _is_footer(table, row):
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
    """Which rows are subtotals. Each names the group just above it, and comes once."""
    is_subtotal = column.where(_SUBTOTAL.fullmatch)
    is_subtotal &= tally(column.codes, len(column.texts))[column.codes] == 1
    for row in np.flatnonzero(is_subtotal).tolist():
        group = column.texts[column.codes[row]].rpartition(" ")[0]
        is_subtotal[row] = row > 0 and column.texts[column.codes[row - 1]] == group
    # One alone may be a name, as of a toothpaste.
    return is_subtotal & (np.count_nonzero(is_subtotal) > 1)


def _is_footer(table: Table, row: int) -> bool:
    """Whether one of the last rows is a total, a statistic or a remark."""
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
    """Whether a cell is the sum of those above it, which shows a total whatever its label."""
    total = float(exact_number(column.texts[column.codes[row]], mark) or 0)
    if total <= 0:
        return False
    so_far, terms = 0.0, 0
    for text, rows in zip(column.texts, np.bincount(column.codes[:row]).tolist(), strict=False):
        if number := exact_number(text, mark):
            so_far, terms = so_far + rows * float(number), terms + rows
        if so_far > 2 * total:
            return False
    return terms >= _LEAST_TERMS and math.isclose(so_far, total, rel_tol=_SUM_TOLERANCE)


def _at(column: Column, rows: Mask) -> Column:
    used, codes = np.unique(column.codes[rows], return_inverse=True)
    return Column(codes.astype(np.int32), [column.texts[code] for code in used.tolist()])
