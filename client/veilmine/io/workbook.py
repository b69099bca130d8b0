"""The sheets of a workbook.

The library holds a sheet as a full rectangle with a copy of each text, and aborts when memory runs
out. So it runs in a child process with a budget, which is this module run as a program.
"""

import csv
import io
import itertools
import pickle
import re
import sys
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, cast

import python_calamine as calamine

from veilmine.io import limits
from veilmine.io.names import name_key, quoted
from veilmine_common import system
from veilmine_common.errors import InputError, LimitError, VeilmineError
from veilmine_common.processes import start_python, within_memory
from veilmine_common.progress import OnProgress, Stage, ignore_progress

if TYPE_CHECKING:
    from veilmine.io.text import TextFile

_Row = list[object]
_CELLS_AT_ONCE = 2**12
# The column of a cell, or the first one of a merged range.
_COLUMN = re.compile(rb"""(<(?:\w+:)?(?:c|mergeCell)\s[^<>]*?\br(?:ef)?=["'])([A-Z]{1,3})(?=\d)""")
# What follows this many unused columns is no part of the table.
_WIDE_GAP = 26
_FAR_CELL = re.compile(rb"""r=["'](?<=\sr=.)[A-Z]{2}""")


def read_sheets(
    path: Path, content: bytes, wanted: Sequence[str], on_progress: OnProgress = ignore_progress
) -> list["TextFile"]:
    """The sheets with those names or numbers, or else every visible one that has a cell."""
    # Imported late, so that the child starts without them.
    from veilmine.io.content import name_of
    from veilmine.io.text import TextFile

    file = name_of(path)
    budget = limits.WorkbookBudget.of(_unpacked_size(file, content))
    for close_gaps in (False, True):
        with (
            suppress(EOFError, BrokenPipeError, pickle.UnpicklingError, MemoryError),
            _child((file, content, list(wanted), close_gaps), budget, on_progress) as receive,
        ):
            return [
                TextFile(path, utf8, is_converted=True, sheet=sheet)
                for sheet, utf8 in _as_csv(receive, budget)
            ]
    raise LimitError(
        f"{file} is damaged, or needs more memory or time than its limit. "
        "Delete any cells far from the table, or save the one sheet as CSV."
    )


def _as_csv(
    receive: Callable[[], Any], budget: limits.WorkbookBudget
) -> Iterator[tuple[str, bytes]]:
    """Each sheet's name and text."""
    from veilmine.io.values import cell_text

    text_of = lru_cache(maxsize=2**14, typed=True)(cell_text)
    characters_left, cells_left = budget.characters, budget.cells
    for sheet in iter(receive, None):
        text = io.TextIOWrapper(content := io.BytesIO(), encoding="utf-8", newline="")
        writer = csv.writer(text)
        for row in itertools.chain.from_iterable(iter(receive, None)):
            characters_left -= writer.writerow(map(text_of, row))
            # A row costs time even if it is empty.
            cells_left -= len(row) + 4
            if characters_left < 0 or cells_left < 0:
                raise MemoryError
        text.flush()
        yield sheet, content.getvalue()


@contextmanager
def _child(
    request: object, budget: limits.WorkbookBudget, on_progress: OnProgress
) -> Iterator[Callable[[], Any]]:
    """Start the child process, and yield a function that gives its next message."""
    with (
        start_python("-m", __name__) as child,
        within_memory(child, budget.memory_bytes),
    ):

        def receive() -> Any:
            on_progress(Stage.READING, 0, 0)
            if isinstance(message := pickle.load(cast(IO[bytes], child.stdout)), VeilmineError):
                raise message
            return message

        with cast(IO[bytes], child.stdin) as pipe:
            pickle.dump((request, budget), pipe)
        yield receive


def _unpacked_size(file: str, content: bytes) -> int:
    """The workbook's size as it declares it. The library refuses a part that is larger."""
    if not content.startswith(b"PK"):
        return len(content)
    try:
        size = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(content)).infolist())
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise _not_a_workbook(file, error) from None
    by_ratio = max(limits.SMALL_WORKBOOK_BYTES, limits.MAX_WORKBOOK_RATIO * len(content))
    if size > (limit := min(limits.MAX_WORKBOOK_BYTES, by_ratio)):
        raise LimitError(
            f"{file} unpacks to more than the limit of {limit:,} bytes. Save the one sheet as CSV."
        )
    return size


def _not_a_workbook(file: str, error: Exception) -> InputError:
    return InputError(
        f"{file} is binary, and not a workbook that can be read ({error}). "
        "Unpack it if it is an archive, or export the table as CSV."
    )


def _serve() -> None:
    """The child. Past its budget it just ends, as it does when the system stops it."""
    (file, content, wanted, close_gaps), budget = pickle.load(sys.stdin.buffer)
    system.cap_own_resources(budget.memory_bytes, budget.cpu_seconds)
    for message in _messages(file, _without_gaps(content) if close_gaps else content, wanted):
        pickle.dump(message, sys.stdout.buffer)
        sys.stdout.buffer.flush()


def _messages(file: str, content: bytes, wanted: Sequence[str]) -> Iterator[object]:
    """For each sheet its name, lists of rows and None. Then None, or an error at any point."""
    try:
        # The library cannot tell the merged cells of OpenDocument, whose first part has this name.
        merged = content[30:38] != b"mimetype"
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        for name in _chosen(file, book, wanted):
            sheet = book.get_sheet_by_name(name, load_merged_cells=merged)
            if sheet.start:
                yield name
                rows = _rows(sheet)
                while some := list(itertools.islice(rows, 1 + _CELLS_AT_ONCE // sheet.width)):
                    yield some
                yield None
            del sheet
        yield None
    except calamine.PasswordError:
        yield InputError(f"{file} has a password. Save a copy without one.")
    except calamine.CalamineError as error:
        # The library's own bound on a sheet's rectangle is above the budget.
        if "Cell limit exceeded" not in str(error):
            yield _not_a_workbook(file, error)
    except VeilmineError as error:
        yield error


def _without_gaps(content: bytes) -> bytes:
    """An xlsx whose far columns, such as a stray cell's, are moved up to the table."""
    book, packed = zipfile.ZipFile(io.BytesIO(content)), io.BytesIO()
    if not any(_FAR_CELL.search(book.read(part)) for part in book.namelist()):
        sys.exit()
    names = [
        bytes(each) for size in (1, 2, 3) for each in itertools.product(range(65, 91), repeat=size)
    ]
    numbers = {name: number for number, name in enumerate(names)}
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as copy:
        for part in book.namelist():
            xml = book.read(part)
            used = sorted({numbers[found[2]] for found in _COLUMN.finditer(xml)})
            moved, shift = {}, 0
            for before, column in itertools.pairwise(used):
                if shift := shift + (column - before - 2 if column - before > _WIDE_GAP else 0):
                    moved[names[column]] = names[column - shift]
            if moved:
                xml = _COLUMN.sub(partial(_moved, moved), xml)
            copy.writestr(part, xml)
    return packed.getvalue()


def _moved(columns: dict[bytes, bytes], found: re.Match[bytes]) -> bytes:
    return found[1] + columns.get(found[2], found[2])


def _chosen(file: str, book: calamine.CalamineWorkbook, wanted: Sequence[str]) -> list[str]:
    sheets = [each for each in book.sheets_metadata if each.typ == calamine.SheetTypeEnum.WorkSheet]
    if wanted:
        names = [each.name for each in sheets]
        return list(dict.fromkeys(_named(file, names, each) for each in wanted))
    names = [each.name for each in sheets if each.visible == calamine.SheetVisibleEnum.Visible]
    if len(names) > limits.MAX_SHEETS:
        raise LimitError(
            f"{file} has more than the limit of {limits.MAX_SHEETS:,} sheets. "
            "Save the one sheet on its own."
        )
    return names


def _named(file: str, names: list[str], wanted: str) -> str:
    numbered = [name for number, name in enumerate(names, 1) if str(number) == wanted]
    if found := [name for name in names if name_key(name) == name_key(wanted)] or numbered:
        return found[0]
    raise InputError(
        f"{file} has no sheet {quoted(wanted)}. Choose from: {', '.join(map(quoted, names))}."
    )


def _rows(sheet: calamine.CalamineSheet) -> Iterator[_Row]:
    """The rows from the sheet's row 1. A cell merged downwards, such as an id, is in each row."""
    first_column, width = sheet.start[1] if sheet.start else 0, sheet.width
    starting: dict[int, list[tuple[int, int]]] = {}
    with suppress(calamine.MergedCellsNotSupported, calamine.MergedCellsNotLoaded):
        for (top, left), (bottom, _) in sheet.merged_cell_ranges:
            if 0 <= left - first_column < width:
                starting.setdefault(top, []).append((left - first_column, bottom))
    # For each column that is in a range: its last row and its value.
    merged: dict[int, tuple[int, object]] = {}
    for number, cells in enumerate(sheet.iter_rows()):
        row: _Row = list(cells)
        if merged:
            merged = {column: each for column, each in merged.items() if each[0] >= number}
            for column, (_, value) in merged.items():
                row[column] = value
        for column, bottom in starting.get(number, ()):
            merged[column] = bottom, row[column]
        yield [] if row[0] == "" and row.count("") == len(row) else row


if __name__ == "__main__":
    _serve()
