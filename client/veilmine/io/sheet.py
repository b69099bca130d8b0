"""Writing an xlsx sheet a block of rows at a time, and reading such a sheet back as quickly.

xlsxwriter makes the workbook around an empty sheet. It takes microseconds for a cell, so the rows
are put together by Arrow. Each is a line of its own, and each cell is `_TEXT` or `_NUMBER`.
"""

import html
import io
import itertools
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from veilmine.io import arrow_text, limits
from veilmine.io.arrow_text import TextArray
from veilmine.io.blocks import in_threads
from veilmine.io.column import Column
from veilmine.io.formulas import keep_apostrophes
from veilmine_common.errors import LimitError
from veilmine_common.progress import OnProgress, Stage

_SHEET = "xl/worksheets/sheet1.xml"
# A cell with no reference follows the one before it.
_TEXT = '<c s="{}" t="inlineStr"><is><t{}>{}</t></is></c>'
_NUMBER, _BLANK = ("<c><v>", "</v></c>"), "<c/>"
# A text with as many tags as a number, so that its row keeps the form of the others.
_INFINITY = '<c t="str"><v>{}</v></c>'
_CELLS_AT_ONCE = 2**17
_WIDEST_COLUMN = 50
# What XML cannot hold is written as _x0001_, and so that form itself needs an escape.
_NEEDS_CODE = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9a-fA-F]{4}_)")
_CODE = re.compile("_x([0-9a-fA-F]{4})_")
_CELL = re.compile(
    rb'<c s="\d" t="inlineStr"><is><t(?: xml:space="preserve")?>([^<>]*)</t></is></c>'
    rb'|<c(?: t="str")?><v>([^<>]*)</v></c>|<c/>'
)
_END = b"</sheetData>"


def write_sheet(
    path: Path,
    columns: Mapping[str, Column | NDArray[Any]],
    row_count: int,
    widths: Sequence[int],
    on_progress: OnProgress,
) -> None:
    """Write a workbook of one sheet, in which every text is formatted as text."""
    parts, bold, as_text = _empty_workbook(columns, row_count, widths)
    before, after = parts.pop(_SHEET).split(b"<sheetData/>")
    # Some readers go by the stated size.
    before = re.sub(rb"<dimension [^>]*>", _dimension(row_count, len(columns)), before)
    header = "".join(_text_cell(title, bold) for title in columns)
    texts = {
        title: arrow_text.from_strings([_text_cell(text, as_text) for text in cells.texts])
        for title, cells in columns.items()
        if isinstance(cells, Column)
    }
    room = limits.MAX_WORKBOOK_BYTES - sum(map(len, (*parts.values(), before, after))) - 2**20
    too_large = LimitError(
        f"The sheet would unpack to more than the limit of {limits.MAX_WORKBOOK_BYTES:,} bytes. "
        "Save the table as .csv or .parquet."
    )
    sizes = (
        np.from_dlpack(pc.binary_length(texts[title]))[cells.codes].sum()
        for title, cells in columns.items()
        if isinstance(cells, Column) and row_count
    )
    # Texts are what makes a sheet so large, and their size is known at once.
    if sum(sizes) > room:
        raise too_large
    step = _CELLS_AT_ONCE // len(columns) + 1

    def lines(start: int) -> memoryview:
        rows = slice(start, min(start + step, row_count))
        cells = (
            [arrow_text.picked(texts[title], each.codes[rows])]
            if isinstance(each, Column)
            else _number_cells(each[rows])
            for title, each in columns.items()
        )
        numbers = arrow_text.from_numbers(np.arange(rows.start, rows.stop) + 2)
        return arrow_text.as_bytes(
            arrow_text.concatenated('<row r="', numbers, '">', *itertools.chain(*cells), "</row>\n")
        )

    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        # Opened by name, a part bears no time, so the same table always gives the same bytes.
        for name, content in parts.items():
            with book.open(name, "w") as part:
                part.write(content)
        with book.open(_SHEET, "w") as sheet:
            sheet.write(before + f'<sheetData><row r="1">{header}</row>\n'.encode())
            starts = list(range(0, row_count, step))
            for done, block in enumerate(in_threads(lines, starts)):
                on_progress(Stage.WRITING, done, len(starts))
                if (room := room - len(block)) < 0:
                    raise too_large
                sheet.write(block)
            sheet.write(_END + after)


def own_columns(path: Path, types: Mapping[str, Any]) -> Iterator[Any]:
    """Those of these columns that a sheet has, as Arrow batches of these types.

    Raises a ValueError, perhaps late, unless `write_sheet` wrote it with rows all of one form.
    Split at each ">", such rows are lines of CSV. Texts are guarded as those of any workbook are.
    """
    from pyarrow import csv

    try:
        book = zipfile.ZipFile(path)
    except zipfile.BadZipFile:
        raise ValueError from None
    sheets = [name for name in book.namelist() if name.startswith("xl/worksheets/")]
    with book, book.open(_SHEET) as sheet:
        if sheets != [_SHEET] or book.getinfo(_SHEET).file_size > limits.MAX_WORKBOOK_BYTES:
            raise ValueError
        # The declaration, the header after all that comes before the rows, and the first row.
        _, header, first = (sheet.readline(limits.MAX_LINE_BYTES) for _ in range(3))
        titles = [(cell[1] or b"").decode() for cell in _CELL.finditer(header)]
        fields = {
            title: (str(first.count(b">", 0, cell.start(cell.lastindex))), cell.lastindex == 1)
            for title, cell in zip(titles, _CELL.finditer(first), strict=True)
            if title in types and cell.lastindex
        }
        if not fields:
            raise ValueError
        names = [str(number) for number in range(first.count(b">") + 1)]
        options = (
            csv.ReadOptions(column_names=names, block_size=2 * limits.MAX_LINE_BYTES),
            csv.ParseOptions(delimiter=">", quote_char=False),
            csv.ConvertOptions(
                include_columns=[name for name, _ in fields.values()],
                column_types=dict.fromkeys(names, pa.large_string()),
            ),
        )

        def parsed(block: bytes) -> list[Any]:
            table = csv.read_csv(pa.py_buffer(block), *options)
            columns = {
                title: _values(table[name].combine_chunks(), is_text).cast(types[title])
                for title, (name, is_text) in fields.items()
            }
            return list(pa.table(columns).to_batches())

        for batches in in_threads(parsed, _blocks_of_rows(first, sheet)):
            yield from batches


def _blocks_of_rows(first: bytes, sheet: Any) -> Iterator[bytes]:
    size = limits.MAX_LINE_BYTES
    try:
        while block := first + sheet.read(size) + sheet.readline(size):
            rows, end, _ = block.partition(_END) if not block.endswith(b"\n") else (block, b"", b"")
            first = b""
            yield from filter(None, [rows])
            if end:
                return
    except (zipfile.BadZipFile, zlib.error, EOFError):
        pass
    raise ValueError


def _values(fields: TextArray, is_text: bool) -> TextArray:
    """The cells' texts, from fields that end with most of their closing tag."""
    closing = "</t" if is_text else "</v"
    if not pc.all(pc.ends_with(fields, closing)).as_py():
        raise ValueError
    texts = pc.binary_slice(fields.cast(pa.large_binary()), 0, -3).cast(pa.large_string())
    if not is_text or not pc.any(is_odd := pc.match_substring_regex(texts, "[&']|_x")).as_py():
        return texts
    odd = arrow_text.Coded.of(pc.filter(texts, is_odd))
    plain = [keep_apostrophes(_unescaped(text)) for text in odd.texts.to_pylist()]
    return pc.replace_with_mask(
        texts, is_odd, arrow_text.picked(arrow_text.from_strings(plain), odd.codes)
    )


def _empty_workbook(
    columns: Mapping[str, Column | NDArray[Any]], row_count: int, widths: Sequence[int]
) -> tuple[dict[str, bytes], int, int]:
    """The parts of a workbook with no cell, and its styles for titles and for texts."""
    import xlsxwriter  # type: ignore[import-untyped]

    with xlsxwriter.Workbook(content := io.BytesIO(), {"in_memory": True}) as book:
        # With the time of writing in it, the same table would give other bytes each time.
        book.set_properties({"created": datetime(2000, 1, 1)})
        # A cell that is edited stays text only if it is formatted as text.
        styles = book.add_format({"bold": True}), book.add_format({"num_format": "@"})
        # The library keeps only the styles that have been given a number.
        bold, as_text = (style._get_xf_index() for style in styles)
        sheet = book.add_worksheet()
        for at, width in enumerate(widths):
            sheet.set_column(at, at, min(max(width + 3, 10), _WIDEST_COLUMN))
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, row_count, len(columns) - 1)
    with zipfile.ZipFile(content) as packed:
        return {name: packed.read(name) for name in packed.namelist()}, bold, as_text


def _dimension(row_count: int, column_count: int) -> bytes:
    from xlsxwriter.utility import xl_range  # type: ignore[import-untyped]

    return f'<dimension ref="{xl_range(0, 0, row_count, column_count - 1)}"/>'.encode()


def _text_cell(text: str, style: int) -> str:
    if not text:
        return _BLANK
    coded = _NEEDS_CODE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)
    space = ' xml:space="preserve"' * (text != text.strip())
    return _TEXT.format(style, space, html.escape(coded, quote=False).replace("\n", "&#10;"))


def _unescaped(text: str) -> str:
    return _CODE.sub(lambda found: chr(int(found[1], 16)), html.unescape(text))


def _number_cells(numbers: NDArray[Any]) -> list[TextArray | str]:
    """The pieces of these cells. A sheet has no number for infinity, and NaN is a blank."""
    opening, closing = _NUMBER
    if (is_finite := np.isfinite(numbers)).all():
        is_constant = numbers.strides == (0,)
        return [
            opening,
            str(numbers[0]) if is_constant else arrow_text.from_numbers(numbers),
            closing,
        ]
    others = arrow_text.from_strings([_BLANK, *map(_INFINITY.format, ("inf", "-inf"))])
    finite = arrow_text.concatenated(opening, arrow_text.from_numbers(numbers[is_finite]), closing)
    places = np.where(is_finite, is_finite.cumsum() + 2, (numbers > 0) + 2 * (numbers < 0))
    return [arrow_text.picked(pa.concat_arrays([others, finite]), places)]
