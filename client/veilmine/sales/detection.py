"""Working out a file's layout from its first rows. Where that is ambiguous, it stops."""

import itertools
import re
from dataclasses import replace

from veilmine.io.header import HEADER_DEPTH, column_position, columns_named, find_column
from veilmine.io.names import quoted
from veilmine.io.text import Row, TextFile, filled, possible_separators
from veilmine.sales import exports, headers, lists, order_lines, shapes, titles
from veilmine.sales.details import with_details
from veilmine.sales.doubts import refuse_if_not_baskets
from veilmine.sales.layout import COUNTED, SAMPLE_ROWS, Hints, Layout
from veilmine.sales.restarts import with_day_columns
from veilmine.sales.rows import with_row_details
from veilmine.sales.separators import likeliest_separator
from veilmine_common.errors import InputError

Samples = dict[str, list[Row]]

_PREAMBLE = re.compile(r"$|# |sep=.?$")


def detect_layout(file: TextFile, hints: Hints) -> Layout:
    samples = _samples(file, hints)
    layout = _under_known_header(file, samples, hints) or _from_rows_alone(file, samples, hints)
    body = samples[layout.separator][layout.skipped_rows :]
    if layout.kind == "lines":
        return with_day_columns(layout, body)
    return with_row_details(layout, body, hints) if layout.header else layout


def _from_rows_alone(file: TextFile, samples: Samples, hints: Hints) -> Layout:
    mark = likeliest_separator(file, samples)
    rows, title = samples[mark], titles.Title()
    start = _first_content(rows, 0)
    if (depth := _row_with(rows, hints.columns)) is not None:
        start = depth
    elif not hints.trusts_first_row and not file.has_header:
        title = titles.find_title(file, rows[start:], mark, start)
        start = _first_content(rows, start + title.rows)
    layout = replace(_from_shape(file, mark, rows, start, hints), remarks=title.remarks)
    return _with_padding(layout, rows[layout.skipped_rows :])


def has_order_lines(file: TextFile, hints: Hints) -> bool:
    """Whether it has rows under a header of order lines, even if its columns are ambiguous."""
    samples = _samples(file, hints)
    try:
        layout = _under_known_header(file, samples, hints)
    except InputError:
        return True
    return bool(layout and any(map(filled, samples[layout.separator][layout.skipped_rows :])))


def _under_known_header(file: TextFile, samples: Samples, hints: Hints) -> Layout | None:
    if hints.layout not in (None, "lines"):
        return None
    places = [
        (mark, rows, depth)
        for depth, (mark, rows) in itertools.product(range(HEADER_DEPTH), samples.items())
        if depth < len(rows)
        # Split at spaces, a title such as "Order item report" would pass for a header.
        and (mark != " " or (len(samples) == 1 and shapes.is_rectangular(rows)))
    ]
    known = (order_lines.from_header(file, *place, hints) for place in places)
    translated = (exports.translated_woocommerce(*place) for place in places if not hints.columns)
    return next(filter(None, itertools.chain(known, translated)), None)


def _from_shape(file: TextFile, mark: str, rows: list[Row], start: int, hints: Hints) -> Layout:
    body = [row for row in rows[start:] if filled(row)]
    if not body:
        return Layout("baskets", mark, start)
    if hints.layout is None and file.list_columns:
        hints = _with_list_column(file, body[0], hints)
    if hints.layout == "lines" or (hints.layout is None and hints.item_column):
        return order_lines.from_given_columns(file, mark, rows, start, hints)
    if hints.layout is None and hints.basket_columns:
        given = [column_position(body[0], name) for name in hints.basket_columns]
        if None in given or not shapes.is_one_hot(body, [at for at in given if at is not None]):
            return order_lines.from_given_columns(file, mark, rows, start, hints)
    ids = tuple(find_column(file, body[0], name) for name in hints.basket_columns)
    if hints.layout == "onehot" or (hints.layout is None and shapes.is_one_hot(body, ids)):
        return Layout("onehot", mark, start + 1, body[0], ids or shapes.one_hot_id_columns(body))
    layout = Layout("baskets", mark, start, basket_columns=ids)
    if hints.item_column:
        return _lists_in_a_column(file, layout, body, hints, hints.item_column)
    return _basket_per_line(file, layout, body, hints)


def _with_padding(layout: Layout, rows: list[Row]) -> Layout:
    if layout.kind != "baskets" or layout.list_mark:
        return layout
    whole_rows = (row for row in rows if len(row) > max(layout.item_columns, default=0))
    if not (word := shapes.padding_of(list(map(layout.item_cells, whole_rows)))):
        return layout
    remark = f"Took {quoted(word)} for an empty cell, as it only fills up short rows."
    return replace(layout, padding=word, remarks=(*layout.remarks, remark))


def _with_list_column(file: TextFile, header: Row, hints: Hints) -> Hints:
    """For a format that says which of its columns hold lists."""
    columns = list(file.list_columns)
    if hints.item_column:
        is_list = column_position(header, hints.item_column) in columns
        return replace(hints, layout="baskets") if is_list else hints
    best = [at for at in headers.matching(header, headers.ITEM) if at in columns] or columns
    column = order_lines.only(file, header, best, "--item-column")
    return replace(hints, layout="baskets", item_column=str(column + 1))


def _lists_in_a_column(
    file: TextFile, layout: Layout, body: list[Row], hints: Hints, name: str
) -> Layout:
    column = find_column(file, body[0], name)
    is_titled = headers.matching(body[0], headers.NEVER_A_PRODUCT)
    if file.has_header or is_titled or not all(map(str.isdecimal, hints.columns)):
        layout = replace(layout, skipped_rows=layout.skipped_rows + 1, header=body[0])
        body = body[1:]
    cells = shapes.values_in(body, column)
    if not (mark := COUNTED if lists.are_counted(cells) else lists.evident_mark(cells)):
        order_lines.refuse_brackets(file, cells)
        mark = "," if column in file.list_columns else shapes.list_mark(cells) or " "
    layout = replace(layout, item_columns=(column,), list_mark=mark)
    if not layout.basket_columns:
        return layout
    return with_details(file, replace(layout, kind="lines"), body, hints)


def _basket_per_line(file: TextFile, layout: Layout, body: list[Row], hints: Hints) -> Layout:
    first, rest, mark = body[0], body[1:], layout.separator
    under_header = replace(layout, skipped_rows=layout.skipped_rows + 1, header=first)
    if mark != " " and shapes.has_numbered_items(body):
        return replace(under_header, item_columns=tuple(headers.numbered_item_columns(first)))
    is_lone_heading = len(filled(first)) == 1 and (
        file.has_header or headers.matching(first, headers.NEVER_A_PRODUCT)
    )
    is_named = not all(map(str.isdecimal, hints.basket_columns))
    index = titles.placeholder_header(file, body, mark, hints.trusts_first_row)
    if index is not None:
        # Not kept as a header, for a basket of the items 0, 1 and 2 would be taken for its repeat.
        ids = layout.basket_columns or tuple(range(index))
        layout = replace(under_header, header=[], basket_columns=ids, has_float_codes=True)
        body = [row for row in map(layout.item_cells, rest) if filled(row)]
    elif is_lone_heading or is_named or (file.has_header and hints.layout):
        layout, body = under_header, rest
    if hints.layout is None:
        refuse_if_not_baskets(file, mark, body, file.has_header and body[:1] == [first])
    cells = body if index is not None else [layout.item_cells(row) for row in body]
    return replace(layout, list_mark="," if shapes.has_only_lists(cells) else None)


def _samples(file: TextFile, hints: Hints) -> Samples:
    given = None if file.is_converted else hints.separator
    return {
        mark: [row for _, row in itertools.islice(file.rows(mark, strict=False), SAMPLE_ROWS)]
        for mark in ([given] if given else possible_separators(file))
    }


def _row_with(rows: list[Row], columns: list[str]) -> int | None:
    """The header, if the owner gave some of its titles."""
    names = [name for name in columns if not name.isdecimal()]
    tops = enumerate(rows[:HEADER_DEPTH] if names else ())
    return next((at for at, row in tops if all(columns_named(row, name) for name in names)), None)


def _first_content(rows: list[Row], start: int) -> int:
    """Skips empty rows, comments, and the line that tells Excel the separator."""
    while start < len(rows) and _PREAMBLE.match(" ".join(filled(rows[start]))):
        start += 1
    return start
