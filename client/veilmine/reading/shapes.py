"""What a sample of rows looks like, whatever its header says."""

import itertools
import re
from collections import Counter

from veilmine.reading import headers
from veilmine.reading.layout import NO, YES
from veilmine.reading.text import Row, filled

_NUMBER_OR_DATE = re.compile(r"[\W\d]*\d[\W\d]*")
_LONGEST_TITLE = 4
# Fewer rows than this can look like anything by chance.
FEW_ROWS = 5


def is_rectangular(rows: list[Row]) -> bool:
    widths = Counter(len(row) for row in rows if filled(row))
    return bool(widths) and max(widths.values()) >= 0.9 * widths.total()


def columns_of(rows: list[Row]) -> list[Row]:
    return [[cell.strip() for cell in column] for column in zip(*rows, strict=False)]


def values_in(rows: list[Row], column: int) -> list[str]:
    return filled([row[column] for row in rows if column < len(row)])


def share_of_numbers(cells: list[str]) -> float:
    return sum(bool(_NUMBER_OR_DATE.fullmatch(cell)) for cell in cells) / max(len(cells), 1)


def is_spaced_numbers(rows: list[Row]) -> bool:
    """Numbers between spaces, as in the FIMI files, perhaps under a title."""
    cells = [filled(row) for row in rows[_LONGEST_TITLE:]]
    return any(len(row) > 1 for row in cells) and all(
        cell.removeprefix("-").isdecimal() for row in cells for cell in row
    )


def starts_with_header(rows: list[Row]) -> bool:
    """The first row is words over a column of numbers, or names columns that share no value."""
    first, rest = filled(rows[0]), [row for row in rows[1:] if len(row) == len(rows[0])]
    if share_of_numbers(first):
        return False
    columns = columns_of(rest)
    if any(share_of_numbers(column) >= 0.9 for column in columns):
        return True
    values = [set(column) - {""} for column in columns]
    everything = set(first).union(*values)
    return len(rest) >= FEW_ROWS and len(everything) == len(first) + sum(map(len, values))


def is_one_hot(body: list[Row]) -> bool:
    header, rest = body[0], body[1:]
    marks = {cell.strip().casefold() for row in rest for cell in row[1:]}
    # "x", "y" and "n" are also what people call items in a small made-up file.
    is_clear = marks & {"", "0", "1", "false", "no"} or (is_rectangular(body) and len(rest) >= 4)
    return (
        bool(marks & YES and is_clear)
        and marks <= YES | NO
        and not any(filled(row[len(header) :]) for row in rest)
        and not {cell.casefold() for cell in filled(header[1:])} <= YES | NO
    )


def one_hot_id_columns(body: list[Row]) -> tuple[int, ...]:
    """The first column holds ids if its header says so, or if no value in it repeats."""
    first = [row[0].strip().casefold() for row in body[1:]]
    is_named = not body[0][0].strip() or headers.matching(body[0][:1], headers.BASKET)
    # A few quantities can all differ by chance.
    is_unique = len(set(first)) == len(first) and (len(first) > 9 or share_of_numbers(first) < 1)
    return (0,) if (is_named or is_unique) and not set(first) <= YES | NO else ()


def list_mark(cells: list[str]) -> str | None:
    """The mark that stands between items in these cells, if any does."""
    uses = {mark: sum(mark in cell.strip() for cell in cells) for mark in ",;|\n"}
    best = max(uses, key=uses.__getitem__)
    return best if uses[best] else None


def has_only_lists(rows: list[Row]) -> bool:
    """Each row is one cell, and many cells are lists, such as "milk,bread"."""
    cells = [filled(row) for row in rows]
    lists = sum("," in row[0] for row in cells if row)
    return all(len(row) <= 1 for row in cells) and 3 * lists > len(cells)


def title_length(rows: list[Row], mark: str) -> int:
    """The rows above an early gap, if each is one phrase that occurs nowhere else."""
    blocks = [list(block) for is_filled, block in itertools.groupby(rows, _is_filled) if is_filled]
    # Where gaps are common, the first one means nothing.
    if not 2 <= len(blocks) <= 3 or len(blocks[0]) > _LONGEST_TITLE:
        return 0
    below = [filled(row) for block in blocks[1:] for row in block]
    items = {cell.casefold() for row in below for cell in row}
    over_numbers = mark == " " and not any(cell[0].isalpha() for cell in items)

    def is_phrase(cells: Row) -> bool:
        # "Sales for March 3, 2024" is one phrase, although it has a comma.
        is_whole = all(map(_NUMBER_OR_DATE.fullmatch, cells[1:]))
        return cells[0][0].isalpha() and (
            over_numbers or (is_whole and cells[0].casefold() not in items)
        )

    return (
        len(blocks[0])
        if len(below) >= 3 and all(is_phrase(filled(row)) for row in blocks[0])
        else 0
    )


def _is_filled(row: Row) -> bool:
    return bool(filled(row))
