"""What a sample of rows looks like, whatever its header says."""

import itertools
import re
from collections import Counter

from veilmine.reading import headers
from veilmine.reading.layout import NO, YES
from veilmine.reading.text import Row, filled

_NUMBER_OR_DATE = re.compile(r"[\W\d]*\d[\W\d]*")
_NUMBERED_LABEL = re.compile(r"(\D{0,12})(\d{1,18}):?")
_LONGEST_TITLE = 4
# Fewer rows than this can look like anything by chance.
_FEW_ROWS = 5


def is_rectangular(rows: list[Row]) -> bool:
    widths = Counter(len(row) for row in rows if filled(row))
    return bool(widths) and max(widths.values()) >= 0.9 * widths.total()


def is_spaced_numbers(rows: list[Row]) -> bool:
    """Numbers between spaces, as in the FIMI files, perhaps under a title."""
    cells = [filled(row) for row in rows[_LONGEST_TITLE:]]
    return any(len(row) > 1 for row in cells) and all(
        cell.removeprefix("-").isdecimal() for row in cells for cell in row
    )


def is_one_hot(body: list[Row]) -> bool:
    header, rest = body[0], body[1:]
    marks = {cell.strip().casefold() for row in rest for cell in row[1:]}
    return (
        bool(marks & YES)
        and marks <= YES | NO
        and all(len(row) == len(header) for row in rest)
        and not {cell.casefold() for cell in filled(header[1:])} <= YES | NO
        # "x" and "y" are also what people call items in a made-up file.
        and (bool(marks & NO) or "1" in marks)
    )


def one_hot_id_columns(body: list[Row]) -> tuple[int, ...]:
    holds_marks = all(row[0].strip().casefold() in YES | NO for row in body[1:])
    is_named_id = headers.matching(body[0][:1], headers.BASKET[:2])
    return () if holds_marks and not is_named_id else (0,)


def has_only_quoted_lists(rows: list[Row]) -> bool:
    """Each line is one quoted cell, such as "milk,bread"."""
    cells = [filled(row) for row in rows]
    return all(len(row) <= 1 for row in cells) and mostly_lists([row[0] for row in cells if row])


def mostly_lists(cells: list[str]) -> bool:
    return 3 * sum("," in cell for cell in cells) > len(cells)


def title_length(rows: list[Row]) -> int:
    """The rows above the sample's only early gap, if they are phrases that occur nowhere else."""
    gaps = [number for number, row in enumerate(rows) if not filled(row)]
    if not gaps or gaps[0] > _LONGEST_TITLE:
        return 0
    above, below = rows[: gaps[0]], [row for row in rows[gaps[0] :] if filled(row)]
    items = {cell.casefold() for row in below for cell in filled(row)}
    is_title = len(below) >= _FEW_ROWS and all(
        " " in " ".join(filled(row))
        and items.isdisjoint(cell.casefold() for cell in filled(row))
        and (len(filled(row)) == 1 or not any(cell[0].isalpha() for cell in items))
        for row in above
    )
    return len(above) if is_title else 0


def starts_with_row_ids(body: list[Row]) -> bool:
    """T1, T2, T3 and so on, down the first column."""
    labels = [match for row in body if (match := _NUMBERED_LABEL.fullmatch(row[0].strip()))]
    if len(labels) < max(3, len(body) - 1) or len({label[1] for label in labels}) > 1:
        return False
    items = {cell for row in body for cell in filled(row[1:])}
    return (
        bool(items)
        and all(int(b[2]) > int(a[2]) for a, b in itertools.pairwise(labels))
        and (len(labels) >= 4 * _FEW_ROWS or items.isdisjoint(label[0] for label in labels))
    )


def looks_like_records(body: list[Row], separator: str) -> bool:
    """Rows of one width, with columns of different kinds or a column of ids."""
    if len(body) < 3 or not is_rectangular(body):
        return False
    width = Counter(map(len, body)).most_common(1)[0][0]
    # Longer rows of spaced numbers are data sets like Mushroom, with one item per attribute.
    if width < 2 or (separator == " " and width > 3):
        return False
    rows = [row for row in body if len(row) == width]
    if has_words_over_numbers(rows):
        return True
    if len(body) < _FEW_ROWS:
        return False
    columns = _columns(rows[1:])
    numeric = [_share_of_numbers(column) >= 0.9 for column in columns]
    has_text_column = any(any(column) and not _share_of_numbers(column) for column in columns)
    return (
        (any(numeric) and has_text_column)
        or any(map(_is_grouped_ids, columns))
        or starts_with_row_ids(body)
    )


def has_words_over_numbers(rows: list[Row]) -> bool:
    """The first row has no number, and a column under it has little else: it is a header."""
    return not _share_of_numbers(filled(rows[0])) and any(
        _share_of_numbers(column) >= 0.9 for column in _columns(rows[1:])
    )


def _columns(rows: list[Row]) -> list[Row]:
    return [[cell.strip() for cell in column] for column in zip(*rows, strict=False)]


def _share_of_numbers(cells: list[str]) -> float:
    return sum(bool(_NUMBER_OR_DATE.fullmatch(cell)) for cell in cells) / max(len(cells), 1)


def _is_grouped_ids(column: list[str]) -> bool:
    runs = [value for value, _ in itertools.groupby(column)]
    return 3 <= len(runs) == len(set(runs)) < len(column) and all(
        re.search(r"\d", value) for value in runs
    )
