"""Writing a table as an xlsx workbook of one sheet."""

import math
import tempfile
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

import xlsxwriter  # type: ignore[import-untyped]
from numpy.typing import NDArray

from veilmine.io import limits
from veilmine.io.column import Column
from veilmine_common.errors import LimitError

_ROWS_AT_ONCE = 2**12
_WIDEST = 50


def write_workbook(
    path: Path, columns: Mapping[str, Column | NDArray[Any]], row_count: int
) -> None:
    widths = [
        max(map(len, [title, *cells.texts])) if isinstance(cells, Column) else len(title)
        for title, cells in columns.items()
    ]
    refuse_if_too_large(row_count, widths)
    # The rows wait in files, which belong beside the output and not in a shared temporary folder.
    with tempfile.TemporaryDirectory(prefix=".veilmine-", dir=path.parent) as folder:
        book = xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": folder})
        # With the time of writing in it, the same table would give other bytes each time.
        book.set_properties({"created": datetime(2000, 1, 1)})
        sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
        # A cell that is edited stays text only if it is formatted as text.
        as_text = book.add_format({"num_format": "@"})
        for at, (title, width) in enumerate(zip(columns, widths, strict=True)):
            sheet.set_column(at, at, min(max(width + 3, 10), _WIDEST))
            _write_text(sheet, 0, at, title, bold)
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, row_count, len(columns) - 1)
        for start in range(0, row_count, _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            block = [
                cells.at(rows).cells() if isinstance(cells, Column) else cells[rows].tolist()
                for cells in columns.values()
            ]
            for number, row in enumerate(zip(*block, strict=True), start + 1):
                for at, value in enumerate(row):
                    if isinstance(value, str) or math.isinf(value):
                        if value:
                            _write_text(sheet, number, at, str(value), as_text)
                    elif not math.isnan(value):
                        sheet.write_number(number, at, value)
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None


def _write_text(sheet: Any, row: int, column: int, text: str, style: Any) -> None:
    # The library takes such a text for its own markup, and would copy it into the sheet unescaped.
    if text.startswith("<r>") and text.endswith("</r>"):
        sheet.write_rich_string(row, column, text[0], text[1], text[2:], style)
    else:
        sheet.write_string(row, column, text, style)


def refuse_if_too_large(row_count: int, widths: list[int]) -> None:
    for size, limit, unit in (
        (row_count, limits.MAX_SHEET_ROWS - 1, "rows"),
        (len(widths), limits.MAX_SHEET_COLUMNS, "columns"),
        (max(widths), limits.MAX_SHEET_CELL_CHARACTERS, "characters in a cell"),
    ):
        if size > limit:
            raise LimitError(
                f"The table has {size:,} {unit}, and a sheet holds {limit:,}. "
                "Save it as .csv or .parquet."
            )
