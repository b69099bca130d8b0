"""What a sample of rows looks like, whatever its header says."""

import re
from collections import Counter
from collections.abc import Sequence

from veilmine.io.text import Row, filled
from veilmine.sales import headers
from veilmine.sales.layout import MISSING, NO, TOTALS, YES

_NUMBER_OR_DATE = re.compile(r"[\W\d]*\d[\W\d]*")
DATE = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}(?:\b|T).*")
LONGEST_TITLE = 4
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


def are_dates(cells: list[str]) -> bool:
    return 2 * sum(bool(DATE.fullmatch(cell)) for cell in cells) > len(cells)


def is_spaced_numbers(rows: list[Row]) -> bool:
    """Numbers between spaces, as in the FIMI files, perhaps under a title."""
    cells = [filled(row) for row in rows[LONGEST_TITLE:]]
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


def has_numbered_items(body: list[Row]) -> bool:
    """`Item 1,Item 2` is a header, unless the other rows show that items are called so."""
    numbered = map(headers.numbered_item_columns, body)
    return len(body) > 1 and bool(next(numbered)) and not any(numbered)


def is_one_hot(body: list[Row], ids: Sequence[int] = ()) -> bool:
    """Unless `ids` are given, the first column may hold anything."""
    header, rest = body[0], _without_totals(body[1:])
    skipped = set(ids) or {0, *_columns_about_basket(body)}
    cells = {cell for row in rest for cell in _without(row, skipped)}
    marks = {cell.strip().casefold() for cell in cells}
    # "x", "y" and "n" are also what people call items in a small made-up file.
    is_clear = marks & {"", "0", "1", "false", "no"} or (is_rectangular(body) and len(rest) >= 4)
    return (
        bool(marks & YES and is_clear)
        and marks <= YES | NO
        and (share_of_numbers(filled(header)) < 1 or is_rectangular(body))
        and not any(filled(row[len(header) :]) for row in rest)
        and not {cell.casefold() for cell in filled(_without(header, skipped))} <= YES | NO
    )


def one_hot_id_columns(body: list[Row]) -> tuple[int, ...]:
    """The first column holds ids if its header says so, or if no value in it repeats."""
    first = [row[0].strip().casefold() for row in body[1:]]
    is_index = not body[0][0].strip() or not TOTALS.isdisjoint(first)
    # A few quantities can all differ by chance.
    is_unique = len(set(first)) == len(first) and (len(first) > 9 or share_of_numbers(first) < 1)
    is_id = is_index or (is_unique and not set(first) <= YES | NO)
    return tuple(sorted({*_columns_about_basket(body), *([0] if is_id else [])}))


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


def padding_of(rows: list[Row]) -> str | None:
    """A word for "missing" that comes twice at the end of some row, and never before a name."""
    cells = list(map(filled, rows))
    words = {row[-1] for row in cells if len(row) > 2 and row[-1] == row[-2]}
    for word in sorted(word for word in words if word.lower() in (*MISSING, "na", "none", "-")):
        if all({*row[row.index(word) :]} == {word} for row in cells if word in row):
            return word if is_rectangular(rows) else None
    return None


def _columns_about_basket(body: list[Row]) -> list[int]:
    """Over nothing but marks, a title such as Basket or Date is a product."""
    return [
        at
        for at, title in enumerate(body[0])
        if headers.is_about_basket(title)
        and (
            headers.matching([title], headers.BASKET[:2])
            or not {cell.casefold() for cell in values_in(body[1:], at)} <= YES | NO
        )
    ]


def _without(row: Row, columns: set[int]) -> Row:
    return row[1:] if columns == {0} else [cell for at, cell in enumerate(row) if at not in columns]


def _without_totals(rows: list[Row]) -> list[Row]:
    return [row for row in rows if row[0].strip().casefold() not in TOTALS]
