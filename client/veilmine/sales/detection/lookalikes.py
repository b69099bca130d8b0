"""Files that would be read as a basket in each line, but look like some other kind of table."""

import itertools
import re
from collections import Counter

from veilmine.io.limits import HEADER_DEPTH
from veilmine.io.names import name_key, preview, split_names
from veilmine.io.text import Row, filled
from veilmine.sales import headers
from veilmine.sales.detection import order_lines
from veilmine.sales.detection.sample import (
    DIGIT,
    FEW_ROWS,
    Sample,
    has_header_row,
    has_only_lists,
    is_rectangular,
    one_hot_ids,
    share_of_numbers,
    skipping,
    starts_with_ids,
    starts_with_titles,
)
from veilmine.sales.headers import MARKS, NO, has_known_title
from veilmine.sales.options import ReadingChoice, UnclearError

_DECORATION = re.compile(r"\w{0,12} ?\d+[:.)] |T\d+ [^,]*,|[-*\u2022] |[\[{].*[\]}],?\s*$")
_ALIGNED_PHRASES = re.compile(r"(?!#)(?=.*\S {2,}\S).*[^\W\d] [^\W\d]")
_QUANTITY = re.compile(r"-?\d{1,4}(?:[.,]\d+)?(?:e[-+]?\d\d?)?")
# In a small file, a first basket often has items that no other has.
_ROWS_UNDER_A_HEADER = 4
# An export makes as many columns as its longest basket needs. So a first row that is wider than
# all the others is likelier a large basket, unless they are many.
_ROWS_UNDER_A_WIDE_HEADER = 20


def ask_unless_baskets(table: Sample, is_table: bool) -> None:
    """Raise an UnclearError if the rows look like records, quantities or labels.

    `is_table` is set where the format itself says that the first row is a header.
    """
    body, mark, choices = table.body, table.separator, []
    start = table.start + table.has_header
    tops = range(start, min(start + (1 if mark == " " else HEADER_DEPTH), len(table.rows)))
    fits = not any(filled(row[len(body[0]) :]) for row in body)
    titled = (
        at for at in tops if _is_header(table.rows[at], is_first=table.rows[at] is body[0] and fits)
    )
    depth = next(titled, None)
    records = table.at(start if depth is None else depth)
    lines = itertools.islice(table.file.lines(), table.start, len(table.rows))
    has_ids = starts_with_ids(body)
    if has_only_lists(body):
        if not _is_header(list(split_names("".join(table.first))), is_first=True):
            return
        problem = "is a table with each line in one pair of quotes. Export it again as CSV."
    elif mark != " " and (others := _beside_quantities(records.under_header)) is not None:
        problem = f"looks like a one-hot table with quantities ({preview(records.first)})."
        answer = {"layout": "onehot", "basket_column": records.under_header.names(*others)}
        answer |= skipping(records, 0) if records.start != start else {}
        choices = [ReadingChoice("its columns of numbers are items", answer)]
        if any(map(records.under_header.repeats, others or [0])):
            choices += order_lines.likely_columns(records.under_header)
    elif mark != " " and _has_unknown_marks(body):
        problem = "looks like a one-hot table with unusual cells. Use one header row, and 0 or 1."
    elif (is_table or depth is not None or _are_records(records)) and not has_ids:
        records = records.at(records.start, has_header_row(records))
        problem = f"looks like a table, but its columns are unclear ({preview(records.first)})."
        choices = order_lines.likely_columns(records)
    elif has_ids:
        problem, choices = "starts each line with an id or a date.", [_without_ids(table)]
        if is_rectangular(body):
            choices[:0] = order_lines.likely_columns(
                records.at(records.start, has_header_row(records))
            )
    elif len(body) > 1 and 2 * sum(bool(_DECORATION.match(mark.join(r))) for r in body) > len(body):
        problem = "has a label, a bullet or a bracket before each basket. Remove those."
    elif mark == " " and any(map(_ALIGNED_PHRASES.match, lines)):
        problem = "has both single and repeated spaces between words. Put commas between its items."
    else:
        return
    plain = ReadingChoice("each line is a basket just as it stands", {"layout": "baskets"})
    raise UnclearError(f"{table.file.name} {problem}", [*choices, plain])


def ask_if_header(table: Sample) -> None:
    """Raise an UnclearError if the first row spans the others and is too unlike them."""
    titles, rows = filled(table.first), table.under_header.body
    if table.separator == " " or len(titles) < 2 or share_of_numbers(titles):
        return
    if any(filled(row[len(titles) :]) for row in rows):
        return
    is_filled_out = any(filled(row[len(titles) - 1 :]) for row in rows)
    if len(rows) < (_ROWS_UNDER_A_HEADER if is_filled_out else _ROWS_UNDER_A_WIDE_HEADER):
        return
    uses = Counter(name_key(cell) for row in rows for cell in filled(row))
    # The chance that an item is in no other basket.
    chance = (list(uses.values()).count(1) + 1) / (uses.total() + 2)
    if chance ** len(titles) > 0.1 or any(uses[name_key(title)] for title in titles):
        return
    skip = skipping(table, 1)
    choices = [
        ReadingChoice("that is a header", skip),
        ReadingChoice("it is a basket", {"layout": "baskets"}),
    ]
    others = {name_key(cell) for row in rows for cell in row[1:]}
    if others.isdisjoint(name_key(row[0]) for row in rows):
        ids = skip | {"layout": "baskets", "basket_column": ("1",)}
        choices.insert(0, ReadingChoice("that is a header, and the first column is no item", ids))
    raise UnclearError(f"{table.file.name} starts with {preview(titles)}.", choices)


def _is_header(row: Row, is_first: bool) -> bool:
    """Whether a row has known titles. Except in a first row that spans all, it takes two."""
    known = sum(map(bool, map(headers.roles_of, row)))
    return len(filled(row)) > 1 and known > (not is_first) and has_known_title(row)


def _without_ids(table: Sample) -> ReadingChoice:
    """The choice to skip the first column. It skips any heading too, as none is then sought."""
    above = table.has_header + (not DIGIT.search(table.body[0][0]))
    answer = {"layout": "baskets", "basket_column": ("1",)}
    answer |= skipping(table, above) if table.start + above else {}
    return ReadingChoice("the first column is no item", answer)


def _beside_quantities(table: Sample) -> list[int] | None:
    """The other columns, if several hold small numbers: all of them, or many that are blank."""
    header, body = table.header, table.body
    has_titles = table.file.has_header or not share_of_numbers(filled(header))
    if not has_titles or len(body) < 2 or not is_rectangular([header, *body]):
        return None
    others, columns = list(one_hot_ids(table)), []
    for at in sorted(set(range(len(header))) - set(others)):
        cells = [cell.casefold() for cell in table.values(at)]
        unmarked = [cell for cell in cells if cell not in MARKS]
        odd = [cell for cell in unmarked if not _QUANTITY.fullmatch(cell)]
        if 4 * len(odd) > len(cells) or (unmarked and headers.roles_of(header[at])):
            others.append(at)
        elif cells:
            columns.append((at, cells, odd))
    bought = [cell for _, cells, _ in columns for cell in cells if cell not in NO]
    is_sparse = 10 * len(bought) < 9 * len(columns) * len(body)
    if len(columns) < 2 or not any(map(DIGIT.search, bought)) or not (is_sparse or not others):
        return None
    for at, _, odd in (column for column in columns if column[2]):
        raise UnclearError(
            f"{table.file.name} looks like a one-hot table, but has {odd[0][:40]!r} in "
            f"{table.shown(at)}. Make that a number.",
            order_lines.likely_columns(table),
        )
    return sorted(others)


def _has_unknown_marks(body: list[Row]) -> bool:
    """Whether names at the top stand over cells of only one or two kinds."""
    marks = {cell for row in body[2:] for cell in filled(row[1:])}
    if len(body) < 4 or not 0 < len(marks) <= 2:
        return False
    has_repeats = any(len(set(filled(row))) < len(filled(row)) for row in body[1:])
    return has_repeats and any(
        len(cells) >= 3 and marks.isdisjoint(cells) and not share_of_numbers(cells)
        for cells in map(filled, body[:2])
    )


def _are_records(table: Sample) -> bool:
    """Whether the columns differ in kind, or one of them groups the lines."""
    body, width = table.body, len(table.first)
    # Longer rows of spaced numbers are data sets like Mushroom, with one item per attribute.
    if len(body) < 3 or width < 2 or not is_rectangular(body):
        return False
    if table.separator == " " and width > 3:
        return False
    if starts_with_titles(table) and not share_of_numbers(filled(table.first)):
        return True
    columns = list(map(table.values, range(width)))
    shares = [share_of_numbers(cells) for cells in columns if cells]
    if len(body) >= FEW_ROWS and min(shares) == 0 and max(shares) >= 0.9:
        return True
    return _groups_lines(body) or _groups_lines(body[1:])


def _groups_lines(rows: list[Row]) -> bool:
    """Whether the first column comes in runs, of values that are in no other column."""
    first = [row[0].strip() for row in rows]
    items = {cell.strip() for row in rows for cell in row[1:]}
    runs = [len(list(run)) for _, run in itertools.groupby(first)]
    if not 2 <= len(runs) == len(set(first)) < len(set(map(tuple, rows))):
        return False
    are_coded = all(map(DIGIT.search, first))
    if are_coded and len(rows) >= FEW_ROWS and len(runs) >= 3:
        return True
    # A1 and A2 look like ids, unless the items are called B1 and B2.
    are_ids = are_coded and not all(map(DIGIT.search, items))
    return not items & {*first, ""} and (are_ids or sum(run > 1 for run in runs) > 1)
