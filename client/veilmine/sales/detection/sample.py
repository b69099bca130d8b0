"""A sample of a file's first rows, and what its rows and cells look like."""

import itertools
import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from veilmine.io import dates
from veilmine.io.names import column_names, find_column, name_key, quoted
from veilmine.io.text import Row, TextFile, filled, possible_separators, separator_mark
from veilmine.sales import headers
from veilmine.sales.headers import MARKS, has_known_title
from veilmine.sales.layout import MISSING, Layout
from veilmine.sales.options import SalesOptions

# A layout is judged by this many of the first rows.
SAMPLE_ROWS = 1000
# Fewer rows than this can look like anything by chance.
FEW_ROWS = 5

MOST_HEADING_ROWS = 4
LINE_COMMENTS = ("# ", "% ", "// ")
# What stands in place of an id, on a row that adds up the others.
TOTALS = frozenset({"total", "totals", "grand total", "subtotal"})
DIGIT = re.compile(r"\d")
_NUMBER_OR_DATE = re.compile(r"[\W\d]*\d[\W\d]*")
# A very wide table needs fewer rows to show what it is.
_SAMPLE_CELLS = 200_000
_LEAST_ROWS = 40
_NUMBERED_LABEL = re.compile(r"(\D{0,12})(\d{1,18}):?")


@dataclass(frozen=True)
class Sample:
    """The first rows as one separator splits them. The table among them begins at `start`."""

    file: TextFile
    options: SalesOptions
    separator: str
    rows: list[Row]
    start: int = 0
    has_header: bool = False
    comment_marks: tuple[str, ...] = ()

    def at(self, start: int, has_header: bool = False) -> Self:
        return replace(self, start=start, has_header=has_header)

    @property
    def under_header(self) -> Self:
        return self.at(self.start, has_header=True)

    @cached_property
    def first(self) -> Row:
        """The table's first row, be it a header or not."""
        row, below = (*self.rows[self.start : self.start + 2], [], [])[:2]
        # A spreadsheet saves a header that was pasted into one cell as one quoted cell.
        if row and self.separator in row[0] and not any(row[1:]) and any(below[1:]):
            inner = replace(self.file, utf8=row[0].encode()).rows(self.separator, strict=False)
            cells = next(inner, (0, row))[1]
            return cells if len(cells) == len(below) else row
        return row

    @property
    def header(self) -> Row:
        return self.first if self.has_header else []

    @cached_property
    def body(self) -> list[Row]:
        """The rows of data: no blanks, comments, or repeats of the header from pasted exports."""
        rows = (row for row in self.rows[self.start + self.has_header :] if row != self.header)
        return [row for row in rows if is_filled(row) and not is_comment(row, self.comment_marks)]

    def values(self, column: int) -> list[str]:
        """A column's cells that are not blank."""
        return filled([row[column] for row in self.body if column < len(row)])

    def cells(self, *columns: int) -> list[tuple[str, ...]]:
        """These columns' cells, in each row that reaches them."""
        rows = (row for row in self.body if len(row) > max(columns))
        return [tuple(row[at].strip() for at in columns) for row in rows]

    def repeats(self, *columns: int) -> bool:
        """Whether two rows agree in these columns."""
        keys = [key for key in self.cells(*columns) if all(key) and key[0].lower() not in MISSING]
        return len(set(keys)) < len(keys)

    def column(self, name: str) -> int:
        return find_column(self.file.name, self.first, name)

    def names(self, *columns: int) -> tuple[str, ...]:
        """The columns as options name them."""
        return column_names(self.header, columns)

    def shown(self, *columns: int) -> str:
        """The columns as a sentence names them."""
        names = self.names(*columns)
        return " with ".join(f"column {n}" if n.isdecimal() else quoted(n) for n in names)

    def layout(self, kind: str, **fields: Any) -> Layout:
        """A layout of this kind for the table, with its separator, start and header."""
        fields = {"header": self.header, "comment_marks": self.comment_marks} | fields
        return Layout(kind, self.separator, self.start + self.has_header, **fields)


def samples_of(file: TextFile, options: SalesOptions) -> dict[str, Sample]:
    """A sample for each separator that the file may have."""
    given = None if file.is_converted else separator_mark(options.separator)
    marks = [given] if given else possible_separators(file)
    return {mark: sample_of(file, options, mark) for mark in marks}


def sample_of(file: TextFile, options: SalesOptions, separator: str) -> Sample:
    rows, cells = [], 0
    for _, row in itertools.islice(file.rows(separator, strict=False), SAMPLE_ROWS):
        rows.append(row)
        if (cells := cells + len(row)) > _SAMPLE_CELLS and len(rows) >= _LEAST_ROWS:
            break
    return Sample(file, options, separator, rows)


def is_comment(row: Row, marks: tuple[str, ...]) -> bool:
    return bool(row) and f"{row[0]} ".startswith(marks)


def is_rectangular(rows: list[Row]) -> bool:
    """Whether nine in ten of the rows have one width."""
    widths = Counter(len(row) for row in rows if is_filled(row))
    return bool(widths) and max(widths.values()) >= 0.9 * widths.total()


def share_of_numbers(cells: list[str]) -> float:
    """The share of these cells that are numbers or dates."""
    return sum(bool(_NUMBER_OR_DATE.fullmatch(cell)) for cell in cells) / max(len(cells), 1)


def are_dates(cells: list[str]) -> bool:
    return 2 * sum(bool(dates.DATED.fullmatch(cell)) for cell in cells) > len(cells)


def has_only_lists(rows: list[Row]) -> bool:
    """Whether each row is one cell, and many cells are lists such as "milk,bread"."""
    if any(len(filled(row)) > 1 for row in rows):
        return False
    return 3 * sum("," in "".join(row) for row in rows) > len(rows)


def is_filled(row: Row) -> bool:
    return any(map(str.strip, row))


def has_header_row(table: Sample) -> bool:
    """Whether a table of records starts with a header."""
    is_told = (
        table.file.has_header or bool(table.options.named_titles) or has_known_title(table.first)
    )
    return is_told or starts_with_titles(table)


def starts_with_titles(table: Sample) -> bool:
    """Whether the first row is of words that are unlike the cells under them."""
    first, headed = [cell.strip() for cell in table.first], table.under_header
    if share_of_numbers(first):
        return first == list(map(str, range(len(first))))
    columns = list(map(headed.values, range(len(first))))
    for title, cells in zip(first, columns, strict=True):
        if cells and not DIGIT.search(title) and all(map(DIGIT.search, cells)):
            return True
    distinct = [set(first), *map(set, columns)]
    are_apart = len(set().union(*distinct)) == sum(map(len, distinct))
    return are_apart and len(headed.body) >= FEW_ROWS


def skipping(table: Sample, rows: int) -> dict[str, Any]:
    """The option that skips all above the table, and this many of its rows."""
    return {"skip_lines": table.file.lines_cut + table.start + rows}


def one_hot_ids(table: Sample) -> tuple[int, ...]:
    """The columns of a one-hot table that are no items.

    The first is one if its title says so, or if no value in it repeats.
    """
    first = [row[0].strip().casefold() for row in table.body]
    is_index = not table.header[0].strip() or not TOTALS.isdisjoint(first)
    # A few quantities can all differ by chance.
    is_unique = len(set(first)) == len(first) and (len(first) > 9 or share_of_numbers(first) < 1)
    is_id = is_index or (is_unique and not set(first) <= MARKS)
    return tuple(sorted({*columns_about_basket(table), *([0] if is_id else [])}))


def columns_about_basket(table: Sample) -> list[int]:
    """The columns such as Basket or Date. Over marks alone, those are products."""
    ids = headers.having(table.header, headers.BASKET[:2])
    titled = (at for at, title in enumerate(table.header) if headers.is_about_basket(title))
    return [at for at in titled if at in ids or not set(map(name_key, table.values(at))) <= MARKS]


def starts_with_ids(body: list[Row]) -> bool:
    """Whether the first column holds dates, or T1, T2, T3 and so on."""
    first = [row[0].strip() for row in body]
    items = {cell for row in body for cell in filled(row[1:])}
    enough = max(3, len(body) - 1)
    if items and sum(bool(dates.DATED.fullmatch(cell)) for cell in first) >= enough:
        return True
    labels = [match for cell in first if (match := _NUMBERED_LABEL.fullmatch(cell))]
    return (
        bool(items)
        and len(labels) >= enough
        and len({label[1] for label in labels}) == 1
        and all(int(later[2]) > int(earlier[2]) for earlier, later in itertools.pairwise(labels))
        # Numeric items can rise by chance, but not for long.
        and (len(labels) >= 4 * FEW_ROWS or items.isdisjoint(first))
    )
