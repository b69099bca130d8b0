"""Signs that a file's lines are not plain baskets. Each stops the reading and names the way on."""

import itertools
import re
from collections import Counter

from veilmine.io.header import HEADER_DEPTH, preview
from veilmine.io.names import quoted, split_names
from veilmine.io.text import Row, TextFile, filled
from veilmine.sales import headers, shapes
from veilmine_common.errors import InputError

_NUMBERED_LABEL = re.compile(r"(\D{0,12})(\d{1,18}):?")
_HAS_DIGIT = re.compile(r"\d")
_DECORATION = re.compile(r"\w{0,12} ?\d+[:.)] |T\d+ [^,]*,|[-*\u2022] |[\[{].*[\]}],?\s*$")
_ALIGNED_PHRASES = re.compile(r"(?=.*\S {2,}\S).*[^\W\d] [^\W\d]")
_WITH_UTILITIES = re.compile(r"[\d ]+:[\d.]+:[\d. ]+")
_OTHERWISE = "If each line is a basket just as it stands, add --layout baskets."


def refuse_if_not_baskets(file: TextFile, mark: str, body: list[Row], is_table: bool) -> None:
    """`is_table` where the format itself says that the first row is a header."""
    if body and (advice := _doubt(file, mark, body, is_table)):
        raise InputError(f"{file.name} {advice} {_OTHERWISE}")


def _doubt(file: TextFile, mark: str, body: list[Row], is_table: bool) -> str | None:
    if shapes.has_only_lists(body):
        if _table_header([list(split_names(filled(row)[0])) for row in body], ","):
            return "is a table with each line in one pair of quotes. Export it again as CSV."
        return None
    if _is_matrix(body) and mark != " ":
        return (
            "looks like a one-hot table with unusual cells. "
            "Use one header row and 0 or 1, name its other columns with --basket-column, "
            "or add --layout onehot for quantities."
        )
    if header := body[0] if is_table else _table_header(body, mark):
        return _advice_on_columns(header)
    if mark == " " and all(_WITH_UTILITIES.fullmatch(" ".join(filled(row))) for row in body):
        return "has SPMF's utilities after each basket. Remove them, from the first colon on."
    if _starts_with_ids(body):
        return (
            "starts each line with an id or a date. "
            "To skip it, add --layout baskets --basket-column 1."
        )
    starts = [_DECORATION.match(mark.join(row)) for row in body]
    if len(body) > 1 and 2 * sum(map(bool, starts)) > len(starts):
        return "has a label, a bullet or a bracket before each basket. Remove those."
    if mark == " " and any(map(_ALIGNED_PHRASES.match, itertools.islice(file.lines(), len(body)))):
        return "has both single and repeated spaces between words. Put commas between its items."
    return None


def _advice_on_columns(header: Row) -> str:
    visit = [headers.first(header, tiers) for tiers in (headers.CUSTOMER, headers.DATE)]
    if None not in visit and headers.matching(header, headers.ITEM):
        titles = ",".join(header[at].strip() for at in visit if at is not None)
        return (
            "has no order number. If a basket is what one customer bought on one date, add "
            f"--basket-column {quoted(titles)}; or name other columns."
        )
    return (
        f"looks like a table, but its basket and item columns are unclear ({preview(header)}). "
        "Give them, by name or number, with --basket-column and --item-column."
    )


def _table_header(body: list[Row], mark: str) -> Row | None:
    """The header, or else the first row, of what looks like a table of records."""
    for row in body[: 1 if mark == " " else HEADER_DEPTH]:
        if len(filled(row)) > 1 and headers.matching(row, headers.NEVER_A_PRODUCT):
            return row
    if len(body) < 3 or not shapes.is_rectangular(body):
        return None
    width = Counter(map(len, body)).most_common(1)[0][0]
    # Longer rows of spaced numbers are data sets like Mushroom, with one item per attribute.
    if width < 2 or (mark == " " and width > 3):
        return None
    rows = [row for row in body if len(row) == width]
    columns = shapes.columns_of(rows)
    numbers = [column for column in columns if shapes.share_of_numbers(column) >= 0.9]
    has_text = any(any(column) and not shapes.share_of_numbers(column) for column in columns)
    if len(rows) < shapes.FEW_ROWS:
        has_records = has_text and any(
            column[:3] in (["1", "1", "2"], ["1", "2", "2"]) for column in numbers
        )
    else:
        has_records = (has_text and bool(numbers)) or any(map(_is_grouped_ids, columns))
    has_records = has_records or any(_has_few_orders(each) for each in (rows, rows[1:]))
    return rows[0] if has_records or shapes.starts_with_header(rows) else None


def _has_few_orders(rows: list[Row]) -> bool:
    """A first column in runs, of values that are nowhere else, beside items that change."""
    first, *others = shapes.columns_of(rows)
    items = set(itertools.chain(*others))
    runs = [len(list(run)) for _, run in itertools.groupby(first)]
    if not 2 <= len(runs) == len(set(first)) < len(set(map(tuple, rows))) or items & {*first, ""}:
        return False
    # A1 and A2 look like ids, unless the items are called B1 and B2.
    are_coded = all(map(_HAS_DIGIT.search, first)) and not all(map(_HAS_DIGIT.search, items))
    return are_coded or sum(run > 1 for run in runs) > 1


def _is_grouped_ids(column: list[str]) -> bool:
    runs = [value for value, _ in itertools.groupby(column)]
    return 3 <= len(runs) == len(set(runs)) < len(column) and all(map(_HAS_DIGIT.search, runs))


def _is_matrix(body: list[Row]) -> bool:
    """Names at the top, over cells that are few in kind or all small numbers."""
    marks = {cell for row in body[2:] for cell in filled(row[1:])}
    has_repeats = any(len(set(filled(row))) < len(filled(row)) for row in body[1:])
    has_names = any(
        len(filled(row)) >= 3
        and marks.isdisjoint(filled(row))
        and not shapes.share_of_numbers(filled(row))
        for row in body[:2]
    )
    small_numbers = sum(cell.isdecimal() and len(cell) < 3 for cell in marks)
    return (
        len(body) >= 4
        and bool(marks)
        and has_names
        and has_repeats
        and (len(marks) <= 2 or small_numbers >= len(marks) - 1)
    )


def _starts_with_ids(body: list[Row]) -> bool:
    """Dates, or T1, T2, T3 and so on, down the first column."""
    first = [row[0].strip() for row in body]
    items = {cell for row in body for cell in filled(row[1:])}
    enough = max(3, len(body) - 1)
    if not items:
        return False
    if sum(bool(shapes.DATE.fullmatch(cell)) for cell in first) >= enough:
        return True
    labels = [match for cell in first if (match := _NUMBERED_LABEL.fullmatch(cell))]
    return (
        len(labels) >= enough
        and len({label[1] for label in labels}) == 1
        and all(int(later[2]) > int(earlier[2]) for earlier, later in itertools.pairwise(labels))
        # Numeric items can rise by chance, but not for long.
        and (len(labels) >= 4 * shapes.FEW_ROWS or items.isdisjoint(first))
    )
