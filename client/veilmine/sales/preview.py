"""The top of a sales file as it was split into cells, for an owner to check the reading by."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from veilmine.io.names import column_names, tidy
from veilmine.io.table import choose_start
from veilmine.io.text import TextFile
from veilmine.sales.detail_columns import DetailFinder
from veilmine.sales.detection.sample import Sample, has_header_row, sample_of
from veilmine.sales.layout import Layout
from veilmine.sales.options import SalesOptions
from veilmine.sales.purchases import Detail
from veilmine_common.errors import InputError

PREVIEW_ROWS = 100


@dataclass(frozen=True)
class TablePreview:
    """The first rows of one file or sheet, and what each column was taken for."""

    path: Path
    sheet: str | None
    # The workbook's sheets that were opened: all with a cell, unless some were named.
    sheets: tuple[str, ...]
    # For each column: its title, or "" without a header; and its name in the reading options.
    titles: tuple[str, ...]
    columns: tuple[str, ...]
    # "basket", "item", "quantity", "price", "total", "discount" or "date", by a column's position.
    # It is empty if the layout is unclear.
    roles: dict[int, str]
    # Each is as long as `titles`.
    rows: tuple[tuple[str, ...], ...]


OnPreview = Callable[[TablePreview], None]


def preview_of(
    file: TextFile, options: SalesOptions, layout: Layout, sheets: tuple[str, ...]
) -> TablePreview:
    """The preview of a table whose layout is known."""
    table = sample_of(file, options, layout.separator).at(layout.skipped_rows)
    found = _preview(replace(table, comment_marks=layout.comment_marks), layout.header, sheets)
    date = None
    # Reading raises the same error in a moment, and the preview helps to answer it.
    with suppress(InputError):
        date = DetailFinder(file, options, layout).positions().get(Detail("day"))
    columns: dict[str, list[int | None]] = {
        "date": [date],
        "discount": [layout.discount_column],
        "quantity": [layout.quantity_column],
        "price": [layout.price_column],
        "total": [layout.total_column],
        "basket": [*layout.basket_columns, *layout.key_columns],
        "item": [*layout.item_cells(range(len(found.titles))), layout.variation_column],
    }
    roles = {at: role for role, some in columns.items() for at in some if at is not None}
    return replace(found, roles=roles)


def unclear_preview(file: TextFile, options: SalesOptions, sheets: tuple[str, ...]) -> TablePreview:
    """The preview of a table that was refused, split as any other table would be."""
    file = replace(file, rest=None).without_first_lines(options.skip_lines or 0)
    start = choose_start([file], options.named_titles, options.separator, has_header=True)
    table = sample_of(file, options, start.separator).at(start.skipped_rows - 1)
    table = table.under_header if has_header_row(table) else table
    return _preview(table, table.header, sheets)


def _preview(table: Sample, header: list[str], sheets: tuple[str, ...]) -> TablePreview:
    rows = table.body[:PREVIEW_ROWS]
    width = max(map(len, [header, *rows]))
    titles, *cells = ((*map(tidy, row), *[""] * (width - len(row))) for row in [header, *rows])
    names = column_names(header, range(width))
    return TablePreview(table.file.path, table.file.sheet, sheets, titles, names, {}, tuple(cells))
