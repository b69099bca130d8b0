"""Any tabular file as a header and columns of text.

    table = read_table("customers.xlsx", expected=["age", "postcode"])
    ages = table.column("Age")       # a Column: `texts[codes[row]]` is a cell
    table.lines[row]                 # for "Line 7 of {table.name} has ..."

Reads CSV and TSV however they were saved, workbooks, Parquet, JSON Lines, any of them in gzip,
and standard input as `-`. The content tells the format, so a draft needs no extension.
"""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from veilmine.io.batches import Body
from veilmine.io.column import Column, Stack
from veilmine.io.content import STANDARD_INPUT, byte_blocks, name_of
from veilmine.io.formulas import unguard_formula
from veilmine.io.limits import HEADER_DEPTH
from veilmine.io.names import columns_named, find_column, quoted, tidy
from veilmine.io.opening import sheets_in, whole_text
from veilmine.io.text import (
    OptionError,
    Row,
    TextFile,
    check_encoding,
    filled,
    possible_separators,
    separator_mark,
    without_options,
)
from veilmine.phrasing import counted
from veilmine_common.errors import InputError
from veilmine_common.files import PathLike
from veilmine_common.ragged import Ints

_SAMPLE_ROWS = 200


_JSON_START = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*"')


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """A header, and columns of text that is trimmed and otherwise as written.

    `007`, `NA` and `1,5` stay as they are, and a missing value is "". A workbook's or Parquet's
    whole numbers have no ".0", and its dates are ISO. Empty rows and repeats of the header are left
    out.
    """

    # For messages: the path with any sheet, or "standard input".
    name: str
    # A title may be empty, or come twice.
    header: tuple[str, ...]
    columns: tuple[Column, ...]
    # For each row, its line in the file or its row in the sheet.
    lines: Ints
    # Not "," is a sign that numbers may have decimal commas.
    separator: str
    # What was left out, as sentences for the user.
    notes: tuple[str, ...]
    # The file that was read, which no output may overwrite.
    inputs: tuple[Path, ...]

    def __len__(self) -> int:
        return len(self.lines)

    def __repr__(self) -> str:
        return f"<{counted(len(self), 'row')} of {counted(len(self.header), 'column')}>"

    def has(self, title: str) -> bool:
        return bool(columns_named(self.header, title))

    def position(self, title: str) -> int:
        """The column with this title, in any case and punctuation, or else this number."""
        found = columns_named(self.header, title)
        if len(found) > 1:
            numbers = " or ".join(str(at + 1) for at in found)
            raise InputError(f"{self.name} has {quoted(title)} more than once. Say {numbers}.")
        return found[0] if found else find_column(self.name, self.header, title)

    def column(self, title: str) -> Column:
        return self.columns[self.position(title)]

    def rows(self) -> Iterator[tuple[str, ...]]:
        return zip(*(column.cells() for column in self.columns), strict=True)


class TableStart(NamedTuple):
    """Where a table starts in a file: its sheet, its separator and its header."""

    file: TextFile
    separator: str
    # All blank for a table that has none.
    header: Row
    # Up to and including the header.
    skipped_rows: int
    heading_rows: int
    # How many of the expected titles the header has.
    matches: int

    def body(self, refuses_wider: bool = True) -> Body:
        """The rows under the header."""
        # A lone title could also be a value.
        header = self.header if len(self.header) > 1 else [""] * len(self.header)
        width = len(header) * refuses_wider
        return Body(self.file, self.separator, self.skipped_rows, header, width)


def read_table(
    source: PathLike | TextFile,
    *,
    expected: Iterable[str] = (),
    sheet: str | None = None,
    separator: str | None = None,
    has_header: bool = True,
    encoding: str | None = None,
    on_size: Callable[[int, int], None] = lambda rows, columns: None,
    has_options: bool = True,
) -> Table:
    """Read a table, or raise an InputError that names the line and the cause.

    `expected` are titles that the header may have. They help to find the header under a heading,
    the separator and the sheet; `Table.column` is what reports a missing one. Of several sheets
    that fit equally, the user is asked to choose with `sheet=`. Without `has_header`, every row
    is data, short ones are padded, and the titles are "1", "2" and so on. A `TextFile` is for a
    caller that has already looked into the text, as standard input can be read only once.
    `on_size` hears the rows and columns so far, and may raise to stop the reading. Unless the user
    `has_options` for this file, no message advises `sheet=` or `encoding=`.
    """
    check_encoding(encoding)
    with nullcontext() if has_options else without_options():
        if isinstance(source, TextFile):
            files = [source]
        else:
            blocks = _counting_objects(byte_blocks(Path(source)), on_size)
            files = sheets_in(Path(source), blocks, [sheet] if sheet else [], encoding)
        # Without a header, the widest row of all gives the width.
        files = files if has_header else list(map(whole_text, files))
        start = choose_start(files, list(expected), separator, has_header)
        return _table(start, has_header, on_size, has_options)


def choose_start(
    files: list[TextFile], expected: list[str], separator: str | None, has_header: bool
) -> TableStart:
    """The start, among these sheets, whose header has most of the expected titles."""
    mark = separator_mark(separator)
    # A column's number could match a cell, and make its row the header.
    titles = [title for title in expected if not title.strip().isdecimal()]
    starts = [_start(file, titles, mark, has_header) for file in files]
    most = max(start.matches for start in starts)
    best = [start for start in starts if start.matches == most]
    if len(best) > 1:
        raise _which_sheet([start.file for start in best])
    return best[0]


def _which_sheet(files: list[TextFile]) -> InputError:
    names = " or ".join(quoted(file.sheet or "") for file in files)
    finding = f"In {name_of(files[0].path)} the sheet could be {names}."
    return OptionError(f"{finding} Give `sheet=`.", f"{finding} Save that sheet on its own.")


def _start(file: TextFile, expected: list[str], given: str | None, has_header: bool) -> TableStart:
    marks = [given] if given and not file.is_converted else possible_separators(file)
    starts = []
    for mark in [mark for mark in marks if mark != " " or given] or [","]:
        rows = [row for _, row in itertools.islice(file.rows(mark, strict=False), _SAMPLE_ROWS)]
        if not any(map(filled, rows)):
            continue
        first = int(file.utf8.startswith(b"sep="))
        matches, depth = _header_row(rows, first, expected) if has_header else (0, first)
        above = sum(bool(filled(row)) for row in rows[first:depth])
        header = rows[depth] if depth < len(rows) else []
        start = TableStart(file, mark, header, depth + has_header, above, matches)
        starts.append(((matches, _regularity(rows[depth:], has_header), mark != ","), start))
    if not starts:
        raise InputError(f"{file.name} is empty. Export it again.")
    (_, regularity, _), start = max(starts, key=lambda scored: scored[0])
    if not regularity and not given and len(marks) > 1:
        start = next((each for _, each in starts if each.separator == ","), start)
    if has_header:
        return start
    return start._replace(header=[""] * max(len(row) for _, row in file.rows(start.separator)))


def _header_row(rows: list[Row], first: int, expected: list[str]) -> tuple[int, int]:
    """The row with most expected titles, or else the first that spans the columns in use."""
    depths = [at for at in range(first, len(rows)) if filled(rows[at])][:HEADER_DEPTH] or [first]
    body = [row for row in rows[first:] if filled(row)]
    uses = Counter(at for row in body[len(body) // 2 :] for at, cell in enumerate(row) if cell)
    # The first column may be an index with no title.
    used = [at for at, count in uses.items() if at and 4 * count >= len(body)]

    def fit(depth: int) -> tuple[int, bool, int]:
        row = rows[depth] if depth < len(rows) else []
        titled = sum(at < len(row) and bool(row[at].strip()) for at in used)
        spans = 4 * titled >= 3 * len(used) and not "".join(row[:1]).startswith("# ")
        return sum(bool(columns_named(row, title)) for title in expected), spans, -depth

    best = max(depths, key=fit)
    return fit(best)[0], best


def _regularity(rows: list[Row], has_header: bool) -> float:
    """A score that is high where every row is as wide as the header, and 0 if unsplit."""
    widths = [len(row) for row in rows if filled(row)]
    if not widths or widths[0] < 2:
        return 0
    fitting = widths.count(widths[0]) if has_header else 0
    return (fitting + sum(width > 1 for width in widths)) / len(widths)


def _counting_objects(
    blocks: Iterator[bytes], on_size: Callable[[int, int], None]
) -> Iterator[bytes]:
    """JSON Lines have no columns until all are read, so their rows are counted in the bytes."""
    rows, is_json = 0, None
    for block in blocks:
        is_json = bool(_JSON_START.match(block)) if is_json is None else is_json
        if is_json:
            on_size(rows := rows + block.count(b"}\n") + block.count(b"}\r"), 0)
        yield block


def _table(
    start: TableStart, has_header: bool, on_size: Callable[[int, int], None], has_options: bool
) -> Table:
    file, stacks, lines = start.file, [Stack() for _ in start.header], [np.empty(0, dtype=np.int64)]
    for rows in start.body().numbered_columns(range(len(stacks))):
        lines.append(rows.lines)
        on_size(sum(map(len, lines)), len(stacks))
        for position, stack in enumerate(stacks):
            stack.add(rows.cells[position])
    columns = [stack.column().mapped(_cell) for stack in stacks]
    columns = [Column(each.codes.astype(np.int32), each.texts) for each in columns]
    # A separator at the end of each line makes a column with nothing in it.
    width = len(columns)
    while width > 1 and not start.header[width - 1].strip() and not any(columns[width - 1].texts):
        width -= 1
    header = [unguard_formula(tidy(title)) for title in start.header[:width]]
    above = start.heading_rows
    return Table(
        file.name,
        tuple(header) if has_header else tuple(str(at + 1) for at in range(width)),
        tuple(columns[:width]),
        np.concatenate(lines),
        start.separator,
        (f"Left out {counted(above, 'line')} above the header.",) * bool(above)
        + file.encoding_notes(has_option=has_options),
        () if file.path == STANDARD_INPUT else (file.path.absolute(),),
    )


def _cell(text: str) -> str:
    return unguard_formula(text.strip())
