"""Working out a file's layout from its first rows. Where that is ambiguous, it stops."""

import itertools
import re

from veilmine.reading import headers, order_lines, shapes
from veilmine.reading.layout import SEPARATORS, Hints, Layout
from veilmine.reading.text import Row, TextFile, filled
from veilmine_common.errors import InputError

_SAMPLE_ROWS = 1000
# A header is looked for this far down.
_HEADER_DEPTH = 30
_EXCEL_SEPARATOR_LINE = re.compile(rb"sep=([,;\t|])")
_PREAMBLE = re.compile(r"$|# |sep=.?$")


def detect_layout(file: TextFile, hints: Hints) -> Layout:
    samples = {mark: _sample(file, mark) for mark in _possible_separators(file, hints)}
    if hints.layout in (None, "lines"):
        # At spaces, a title such as "Order item report" would pass for a header.
        for depth, (mark, rows) in itertools.product(range(_HEADER_DEPTH), samples.items()):
            if (depth == 0 or mark != " " or len(samples) == 1) and depth < len(rows):
                layout = order_lines.from_header(file, mark, rows, depth, hints)
                if layout and (mark != " " or shapes.is_rectangular(rows)):
                    return layout

    mark = _likeliest_separator(file, samples)
    rows = samples[mark]
    start = _preamble_length(rows, skip_title=hints.layout != "baskets")
    body = [row for row in rows[start:] if filled(row)]
    if not body:
        return Layout("baskets", mark, start)
    names_columns = bool(hints.basket_columns or hints.item_column)
    if hints.layout == "lines" or (hints.layout is None and names_columns):
        return order_lines.from_numbers(file, mark, body, start, hints)
    if hints.item_column:
        raise InputError("--item-column is for order lines. Drop it, or use --layout lines.")
    if hints.layout == "onehot" or (hints.layout is None and shapes.is_one_hot(body)):
        ids = _id_columns(file, body, hints) or shapes.one_hot_id_columns(body)
        return Layout("onehot", mark, start + 1, body[0], ids)
    return _basket_per_line(file, mark, body, start, hints)


def _basket_per_line(
    file: TextFile, mark: str, body: list[Row], start: int, hints: Hints
) -> Layout:
    first, rest = body[0], body[1:]
    numbered = headers.numbered_item_columns(first)
    # "Item 1, Item 2" is a header, unless the other rows show that items are called so.
    if mark != " " and numbered and rest and not any(map(headers.numbered_item_columns, rest)):
        return Layout("baskets", mark, start + 1, first, item_columns=tuple(numbered))
    ids = _id_columns(file, body, hints)
    has_header = any(not name.isdecimal() for name in hints.basket_columns) or (
        len(filled(first)) == 1 and bool(headers.matching(first, headers.NEVER_A_PRODUCT))
    )
    if hints.layout is None:
        _refuse_unknown_table(file, mark, body[has_header:])
    return Layout(
        "baskets",
        mark,
        start + has_header,
        first if has_header else [],
        ids,
        lists_in_cells=shapes.has_only_quoted_lists(body[has_header:]),
    )


def _refuse_unknown_table(file: TextFile, mark: str, body: list[Row]) -> None:
    if shapes.starts_with_row_ids(body) and not shapes.is_rectangular(body):
        raise InputError(
            f"Each line of {file.path} seems to start with an id. To skip it, add --layout baskets "
            "--basket-column 1; if it is an item, add only --layout baskets."
        )
    header = next(
        (
            row
            for row in body[: 1 if mark == " " else _HEADER_DEPTH]
            if len(filled(row)) > 1 and headers.matching(row, headers.NEVER_A_PRODUCT)
        ),
        None,
    )
    if header or shapes.looks_like_records(body, mark):
        raise InputError(
            f"{file.path} looks like a table, but its basket and item columns are unclear "
            f"({order_lines.preview(header or body[0])}). Give them, by name or number, with "
            "--basket-column and --item-column; or add --layout baskets if each line is a basket."
        )


def _id_columns(file: TextFile, body: list[Row], hints: Hints) -> tuple[int, ...]:
    return tuple(order_lines.find_column(file, body[0], name) for name in hints.basket_columns)


def _possible_separators(file: TextFile, hints: Hints) -> list[str]:
    if hints.separator:
        return [hints.separator]
    if declared := _EXCEL_SEPARATOR_LINE.match(file.utf8):
        return [declared[1].decode()]
    return [mark for mark in SEPARATORS.values() if mark.encode() in file.utf8] or [","]


def _sample(file: TextFile, mark: str) -> list[Row]:
    return [row for _, row in itertools.islice(file.rows(mark, strict=False), _SAMPLE_ROWS)]


def _likeliest_separator(file: TextFile, samples: dict[str, list[Row]]) -> str:
    """Spaces and pipes are common inside names, so they split only when nothing else does."""
    split_rows = {mark: sum(len(row) > 1 for row in rows) for mark, rows in samples.items()}
    if " " in samples and shapes.is_spaced_numbers(samples[" "]):
        return " "
    # On a tie, the commas are more likely to be inside names or prices.
    marks = [mark for mark in "\t;," if mark in samples]
    best = max(marks, key=split_rows.__getitem__, default=None)
    if split_rows.get("|", 0) > max(split_rows.get(best or "", 0), len(samples.get("|", ())) / 4):
        return "|"
    if best is None:
        return " " if " " in samples else next(iter(samples))
    if split_rows[best] * 20 < split_rows.get(" ", 0) and not any(
        shapes.has_only_quoted_lists(samples[mark]) for mark in marks
    ):
        raise InputError(
            f"Few lines of {file.path} have a {best!r}, so it is unclear whether spaces separate "
            "its items. Say which with --separator, as in --separator space or --separator comma."
        )
    return best


def _preamble_length(rows: list[Row], skip_title: bool) -> int:
    """Empty rows and comments at the top, and a title that stands apart above an empty row."""
    start = _first_content(rows, 0)
    return _first_content(rows, start + shapes.title_length(rows[start:])) if skip_title else start


def _first_content(rows: list[Row], start: int) -> int:
    while start < len(rows) and _PREAMBLE.match(" ".join(filled(rows[start]))):
        start += 1
    return start
