"""The sheets of a workbook."""

import io
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import python_calamine as calamine

from veilmine.io.content import name_of
from veilmine.io.limits import MAX_WORKBOOK_BYTES
from veilmine.io.names import name_key, quoted
from veilmine.io.text import TextFile
from veilmine.io.values import from_rows
from veilmine_common.errors import InputError, LimitError


def read_sheets(path: Path, content: bytes, wanted: Sequence[str]) -> list[TextFile]:
    """The sheets with those names or numbers, or else every visible one that has a cell."""
    try:
        _refuse_if_huge(path, content)
        # The library cannot tell the merged cells of OpenDocument, whose first part has this name.
        merged = content[30:38] != b"mimetype"
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = _chosen(path, book, wanted)
        sheets = (book.get_sheet_by_name(name, load_merged_cells=merged) for name in names)
        return [from_rows(path, _rows(sheet), sheet.name) for sheet in sheets if sheet.start]
    except calamine.PasswordError:
        raise InputError(f"{name_of(path)} has a password. Save a copy without one.") from None
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{name_of(path)} is binary, and not a workbook that can be read ({error}). "
            "Unpack it if it is an archive, or export the table as CSV."
        ) from None


def _refuse_if_huge(path: Path, content: bytes) -> None:
    if content.startswith(b"PK"):
        parts = zipfile.ZipFile(io.BytesIO(content)).infolist()
        if sum(part.file_size for part in parts) > MAX_WORKBOOK_BYTES:
            raise LimitError(
                f"{name_of(path)} unpacks to more than the limit of {MAX_WORKBOOK_BYTES:,} bytes. "
                "Save the one sheet as CSV."
            )


def _chosen(path: Path, book: calamine.CalamineWorkbook, wanted: Sequence[str]) -> list[str]:
    sheets = [each for each in book.sheets_metadata if each.typ == calamine.SheetTypeEnum.WorkSheet]
    if not wanted:
        return [each.name for each in sheets if each.visible == calamine.SheetVisibleEnum.Visible]
    names = [each.name for each in sheets]
    return list(dict.fromkeys(_named(path, names, each) for each in wanted))


def _named(path: Path, names: list[str], wanted: str) -> str:
    numbered = [name for number, name in enumerate(names, 1) if str(number) == wanted]
    if found := [name for name in names if name_key(name) == name_key(wanted)] or numbered:
        return found[0]
    raise InputError(
        f"{name_of(path)} has no sheet {quoted(wanted)}. "
        f"Choose from: {', '.join(map(quoted, names))}."
    )


def _rows(sheet: calamine.CalamineSheet) -> Iterator[list[object]]:
    """From the sheet's row 1. A cell merged downwards, such as an order's id, is in each row."""
    first_column = sheet.start[1] if sheet.start else 0
    from_above = defaultdict(list)
    with suppress(calamine.MergedCellsNotSupported, calamine.MergedCellsNotLoaded):
        for (top, left), (bottom, _) in sheet.merged_cell_ranges:
            for number in range(top + 1, min(bottom, sheet.total_height) + 1):
                from_above[number].append(left - first_column)
    above: list[object] = []
    for number, cells in enumerate(sheet.iter_rows()):
        row: list[object] = list(cells)
        for column in from_above.get(number, ()):
            if 0 <= column < len(above):
                row[column] = above[column]
        yield row
        above = row
