"""Writing a table in the format that its extension names. Text stays text in each."""

import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from veilmine.io import limits
from veilmine.io.column import Coder, Column
from veilmine.io.formulas import csv_cell
from veilmine_common.errors import InputError, LimitError
from veilmine_common.files import PathLike, check_output, staged
from veilmine_common.progress import OnProgress, ignore_progress

TABLE_FORMATS = (".csv", ".jsonl", ".xlsx", ".parquet")

# Text, or numbers among which NaN and None are missing.
ColumnValues = Column | NDArray[Any] | Sequence[str] | Sequence[float | None]
_TypedColumns = Mapping[str, Column | NDArray[Any]]

_ROWS_AT_ONCE = 2**14


class DecimalColumn(Column):
    """A column of numbers in plain digits, written just as they are. A missing one is ""."""

    @property
    def are_whole(self) -> bool:
        return not any("." in text for text in self.texts)

    def numbers(self) -> list[float | None]:
        """The cells as integers and None, if all are whole; otherwise as floats and NaN."""
        kind, missing = (int, None) if self.are_whole else (float, math.nan)
        distinct = [kind(text) if text else missing for text in self.texts]
        return list(map(distinct.__getitem__, self.codes.tolist()))

    def floats(self) -> NDArray[np.float64]:
        return np.array([float(text or "nan") for text in self.texts])[self.codes]


def format_of(path: Path, formats: Sequence[str] = TABLE_FORMATS) -> str:
    """The extension of a file's name, which must be one of these."""
    if (form := path.suffix.lower()) not in formats:
        raise InputError(
            f"{path} names no known format. "
            f"End the name with {', '.join(formats[:-1])} or {formats[-1]}."
        )
    return form


def check_table_target(path: PathLike, inputs: Iterable[Path] = ()) -> str:
    """Refuse a target before any long work. Returns its format, as one of TABLE_FORMATS."""
    check_output(Path(path), inputs)
    return format_of(Path(path))


def write_table(
    path: PathLike,
    columns: Mapping[str, ColumnValues],
    *,
    inputs: Iterable[Path] = (),
    check: Callable[[Path], object] = lambda draft: None,
) -> None:
    """Write equally long columns under their titles, whole or not at all, and never over an input.

    `check` gets the finished draft, which `read_table` can read; if it raises, no file appears.
    The same table always gives the same bytes. In CSV, text that a spreadsheet would run gets an
    apostrophe in front, which `read_table` removes; the other formats mark text as text.
    """
    form = check_table_target(path, inputs)
    with staged(Path(path)) as draft:
        write_draft(draft, form, columns)
        check(draft)


def save_table(path: PathLike, columns: Mapping[str, ColumnValues], inputs: Iterable[Path]) -> None:
    """Write a table that only its owner can read, and never over one of the inputs."""
    form = check_table_target(path, inputs)
    with staged(Path(path), private=True) as draft:
        write_draft(draft, form, columns)


def write_draft(draft: Path, form: str, columns: Mapping[str, ColumnValues]) -> None:
    """Write a table to a draft, for a caller that stages several files together."""
    typed = {title: _as_column(cells) for title, cells in columns.items()}
    if len(lengths := {len(cells) for cells in typed.values()}) != 1:
        raise ValueError("A table needs columns, all of one length.")
    if form == ".xlsx":
        floats = {
            title: each.floats() for title, each in typed.items() if isinstance(each, DecimalColumn)
        }
        write_workbook(draft, typed | floats, lengths.pop())
    elif form == ".parquet":
        _write_parquet(draft, typed)
    else:
        _write_text(draft, form, typed, *lengths)


def write_workbook(
    path: Path,
    columns: Mapping[str, Column | NDArray[Any]],
    row_count: int,
    on_progress: OnProgress = ignore_progress,
) -> None:
    """Write an xlsx workbook of one sheet, in which every text is formatted as text."""
    from veilmine.io.sheet import write_sheet

    widths = [
        max(map(len, [title, *cells.texts])) if isinstance(cells, Column) else len(title)
        for title, cells in columns.items()
    ]
    refuse_if_too_large(row_count, widths)
    write_sheet(path, columns, row_count, widths, on_progress)


def refuse_if_too_large(row_count: int, widths: list[int]) -> None:
    """Refuse a table that no sheet holds. `widths` are each column's longest text."""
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


def _as_column(cells: ColumnValues) -> Column | NDArray[Any]:
    if isinstance(cells, Column) or (isinstance(cells, np.ndarray) and cells.dtype.kind in "iuf"):
        return cells
    values = cells.tolist() if isinstance(cells, np.ndarray) else list(cells)
    if values and not any(isinstance(value, str | bool) for value in values):
        return np.array([math.nan if value is None else value for value in values])
    coder = Coder()
    coder.add("" if value is None else str(value) for value in values)
    return coder.column()


def _write_text(path: Path, form: str, columns: _TypedColumns, row_count: int) -> None:
    is_csv = form == ".csv"
    write = csv_cell if is_csv else lambda text: json.dumps(text, ensure_ascii=False)
    keys = ["" if is_csv else f"{write(title)}: " for title in columns]

    def spelled(cells: Column) -> Column:
        if isinstance(cells, DecimalColumn):
            return Column(cells.codes, [text or ("" if is_csv else "null") for text in cells.texts])
        return Column(cells.codes, list(map(write, cells.texts)))

    written = [spelled(cells) if isinstance(cells, Column) else cells for cells in columns.values()]
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(",".join(map(write, columns)) + "\n" if is_csv else "")
        for start in range(0, row_count, _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            block = [
                cells.at(rows).cells()
                if isinstance(cells, Column)
                else [_number(number, is_csv) for number in cells[rows].tolist()]
                for cells in written
            ]
            for row in zip(*block, strict=True):
                if is_csv:
                    file.write(",".join(row) + "\n")
                else:
                    file.write("{" + ", ".join(map(str.__add__, keys, row)) + "}\n")


def _number(number: float, is_csv: bool) -> str:
    if math.isfinite(number):
        return repr(number)
    return "null" if not is_csv else "" if math.isnan(number) else repr(number)


def _write_parquet(path: Path, columns: _TypedColumns) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    from veilmine.io import arrow_text

    def as_array(cells: Column | NDArray[Any]) -> Any:
        if isinstance(cells, DecimalColumn):
            floats = pa.array(cells.floats(), from_pandas=True)
            return floats.cast(pa.int64()) if cells.are_whole else floats
        if isinstance(cells, Column):
            return arrow_text.picked(arrow_text.from_strings(cells.texts), cells.codes)
        return pa.array(cells, from_pandas=True)

    arrays = list(map(as_array, columns.values()))
    with path.open("wb") as file:
        parquet.write_table(pa.Table.from_arrays(arrays, list(columns)), file)
