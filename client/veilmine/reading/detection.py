"""Working out a file's layout from its first rows. Where that is ambiguous, it stops."""

import itertools
import re
from dataclasses import replace

from veilmine.reading import headers, order_lines, shapes
from veilmine.reading.doubts import refuse_if_not_baskets
from veilmine.reading.layout import Hints, Layout
from veilmine.reading.separators import likeliest_separator, possible_separators
from veilmine.reading.text import Row, TextFile, filled

_SAMPLE_ROWS = 1000
_PREAMBLE = re.compile(r"$|# |sep=.?$")


def detect_layout(file: TextFile, hints: Hints) -> Layout:
    marks = [hints.separator] if hints.separator else possible_separators(file)
    samples = {mark: _sample(file, mark) for mark in marks}
    if hints.layout in (None, "lines") and (layout := _under_known_header(file, samples, hints)):
        return layout

    mark = likeliest_separator(file, samples)
    rows = samples[mark]
    start = _first_content(rows, 0)
    if hints.layout != "baskets":
        start = _first_content(rows, start + shapes.title_length(rows[start:], mark))
    body = [row for row in rows[start:] if filled(row)]
    if not body:
        return Layout("baskets", mark, start)
    if hints.layout == "lines" or (hints.layout is None and hints.columns):
        return order_lines.from_given_columns(file, mark, rows, start, hints)
    ids = tuple(headers.find_column(file, body[0], name) for name in hints.basket_columns)
    if hints.layout == "onehot" or (hints.layout is None and shapes.is_one_hot(body)):
        return Layout("onehot", mark, start + 1, body[0], ids or shapes.one_hot_id_columns(body))
    return _basket_per_line(file, Layout("baskets", mark, start, basket_columns=ids), body, hints)


def _under_known_header(
    file: TextFile, samples: dict[str, list[Row]], hints: Hints
) -> Layout | None:
    for depth, (mark, rows) in itertools.product(range(headers.DEPTH), samples.items()):
        # Split at spaces, a title such as "Order item report" would pass for a header.
        could_be_title = mark == " " and not (shapes.is_rectangular(rows) and len(samples) == 1)
        if depth < len(rows) and not could_be_title:
            layout = order_lines.from_header(file, mark, rows, depth, hints)
            if layout:
                return layout
    return None


def _basket_per_line(file: TextFile, layout: Layout, body: list[Row], hints: Hints) -> Layout:
    first, rest = body[0], body[1:]
    under_header = replace(layout, skipped_rows=layout.skipped_rows + 1, header=first)
    if hints.item_column:
        column = headers.find_column(file, first, hints.item_column)
        mark = shapes.list_mark([row[column] for row in body if column < len(row)])
        layout = layout if hints.item_column.isdecimal() else under_header
        return replace(layout, item_columns=(column,), list_mark=mark or " ")

    numbered = headers.numbered_item_columns(first)
    # "Item 1, Item 2" is a header, unless the other rows show that items are called so.
    if (
        layout.separator != " "
        and numbered
        and rest
        and not any(map(headers.numbered_item_columns, rest))
    ):
        return replace(under_header, item_columns=tuple(numbered))
    is_lone_heading = len(filled(first)) == 1 and headers.matching(first, headers.NEVER_A_PRODUCT)
    if is_lone_heading or not all(map(str.isdecimal, hints.basket_columns)):
        layout, body = under_header, rest
    if hints.layout is None:
        refuse_if_not_baskets(file, layout.separator, body)
    are_lists = shapes.has_only_lists([layout.item_cells(row) for row in body])
    return replace(layout, list_mark="," if are_lists else None)


def _sample(file: TextFile, mark: str) -> list[Row]:
    return [row for _, row in itertools.islice(file.rows(mark, strict=False), _SAMPLE_ROWS)]


def _first_content(rows: list[Row], start: int) -> int:
    """Skips empty rows, comments, and the line that tells Excel the separator."""
    while start < len(rows) and _PREAMBLE.match(" ".join(filled(rows[start]))):
        start += 1
    return start
