"""A file's data rows, as lists of cells or as columns."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from veilmine.io.column import Coder, Column, coded_lists
from veilmine.io.text import Row, TextFile, filled
from veilmine.sales.layout import Layout
from veilmine_common.errors import InputError
from veilmine_common.ragged import Ints, Mask

# Under this size, the csv module has finished before Arrow has loaded.
BULK_BYTES = 2**20
_ROWS_AT_ONCE = 2**12


class Columns(NamedTuple):
    by_position: dict[int, Column]
    # Rows with nothing in any cell, wanted or not.
    blank_rows: int


class Cells:
    def __init__(self, file: TextFile, layout: Layout) -> None:
        self._file, self._layout = file, layout

    def rows(self, width: int = 0) -> Iterator[tuple[int, Row]]:
        """With their line numbers. Given a width, short rows are padded and long ones refused."""
        header = self._layout.header
        for line, row in self._rows_under_header():
            # A header comes again where exports were pasted together, perhaps after a BOM.
            if row and [row[0].lstrip("\ufeff"), *row[1:]] != header:
                yield (
                    line,
                    row if len(row) == width or not width else self._fitted(row, width, line),
                )

    def lists(self) -> tuple[Ints, Column]:
        """The length of each row and all the cells. Some rows may be empty."""
        if len(self._file.utf8) >= BULK_BYTES and not self._layout.header:
            from veilmine.io import bulk

            if found := bulk.split_lines(self._data(), self._layout.separator):
                return found
        return coded_lists(row for _, row in self.rows())

    def columns(self, wanted: Sequence[int], width: int) -> Columns:
        if len(self._file.utf8) >= BULK_BYTES and (found := self._bulk_columns(wanted, width)):
            return found
        return self.columns_by_row(wanted, width)

    def columns_by_row(self, wanted: Sequence[int], width: int) -> Columns:
        """One cell in each column for each of `rows`."""
        coders, blank_rows = {position: Coder() for position in wanted}, 0
        rows = (row for _, row in self.rows(width))
        while some := list(itertools.islice(rows, _ROWS_AT_ONCE)):
            for position, coder in coders.items():
                coder.add([row[position] if position < len(row) else "" for row in some])
            blank_rows += sum(not row[0].strip() and not filled(row) for row in some)
        return Columns({position: coder.column() for position, coder in coders.items()}, blank_rows)

    def _bulk_columns(self, wanted: Sequence[int], width: int) -> Columns | None:
        from veilmine.io import bulk

        header, wanted = self._layout.header, list(dict.fromkeys(wanted))
        if not (found := bulk.read_columns(self._data(), self._layout.separator, width, wanted)):
            return None
        columns, blank_rows = dict(zip(wanted, found[0], strict=True)), found[1]
        if len(header) == width:
            is_header = np.logical_and.reduce(
                [_is_title(column, header[position]) for position, column in columns.items()]
            )
            if is_header.any():
                columns = {position: column.at(~is_header) for position, column in columns.items()}
        return Columns(columns, blank_rows)

    def _rows_under_header(self) -> Iterator[tuple[int, Row]]:
        rows = self._file.rows(self._layout.separator)
        return itertools.islice(rows, self._layout.skipped_rows, None)

    def _data(self) -> memoryview:
        return self._file.after_rows(self._layout.skipped_rows, self._layout.separator)

    def _fitted(self, row: Row, width: int, line: int) -> Row:
        if self._layout.header and filled(row[width:]):
            raise InputError(
                f"Line {line} of {self._file.name} has {len(row)} cells under a header of {width}. "
                f"Put quotes around any value that holds a {self._layout.separator!r}."
            )
        return row + [""] * (width - len(row))


def _is_title(column: Column, title: str) -> Mask:
    return column.where(lambda text: text.lstrip("\ufeff ") == title)
