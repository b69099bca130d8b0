"""Finding the columns of a table with a basket id and an item."""

import re
from dataclasses import replace

from veilmine.io.header import columns_named, find_column, preview
from veilmine.io.names import quoted
from veilmine.io.text import Row, TextFile, filled
from veilmine.sales import details, exports, headers, lists, shapes
from veilmine.sales.layout import COUNTED, Hints, Layout
from veilmine_common.errors import InputError

_PRICE = re.compile(r"\D?\d+[.,]\d[1-9]|\D?\d+[.,][1-9]0?")


def from_header(
    file: TextFile, separator: str, rows: list[Row], depth: int, hints: Hints
) -> Layout | None:
    """The layout if the row at `depth` is a header with a basket and an item column."""
    if any(map(str.isdecimal, hints.columns)):
        return None
    header, body = rows[depth], rows[depth + 1 :]
    basket_choices = [columns_named(header, name) for name in hints.basket_columns]
    basket_choices = basket_choices or [_basket_candidates(header, body)]
    item_choices = (
        columns_named(header, hints.item_column)
        if hints.item_column
        else _item_candidates(header, body)
    )
    if not all(basket_choices) or not item_choices:
        return None
    baskets = tuple(only(file, header, found, "--basket-column") for found in basket_choices)
    item = only(file, header, item_choices, "--item-column")
    return _completed(
        file, Layout("lines", separator, depth + 1, header, baskets, (item,)), body, hints
    )


def from_given_columns(
    file: TextFile, separator: str, rows: list[Row], start: int, hints: Hints
) -> Layout:
    """The layout from column numbers, or the reason why the names given do not do."""
    depth = next((at for at in range(start, len(rows)) if len(filled(rows[at])) > 1), start)
    first, body = rows[depth], rows[depth + 1 :]
    baskets = [find_column(file, first, name) for name in hints.basket_columns]
    items = [find_column(file, first, hints.item_column)] if hints.item_column else []
    baskets = baskets or _basket_candidates(first, body)[:1]
    items = items or _item_candidates(first, body)[:1]
    if not baskets or not items:
        missing = "--item-column" if baskets else "--basket-column"
        raise InputError(f"{file.name} needs {missing}. Choose from: {preview(first)}.")
    layout = Layout("lines", separator, depth, [], tuple(baskets), tuple(items))
    if (
        file.has_header
        or not all(map(str.isdecimal, hints.columns))
        or [cell.strip() for cell in first] == [str(at) for at in range(len(first))]
        or headers.matching(first, headers.NEVER_A_PRODUCT)
        or shapes.starts_with_header(rows[depth:])
        # A word without a digit, over ids that all have one.
        or (
            body
            and not _has_digits([first[baskets[0]]])
            and _has_digits(shapes.values_in(body, baskets[0]))
        )
    ):
        layout = replace(layout, skipped_rows=depth + 1, header=first)
    return _completed(file, layout, body, hints)


def _basket_candidates(header: Row, body: list[Row]) -> list[int]:
    best = [
        column
        for column in headers.basket_columns(header)
        if not any(map(_PRICE.fullmatch, shapes.values_in(body, column)))
    ]
    if len(best) == 1 and not _repeats(body, best[0]):
        # It may number the lines, while another column groups them.
        others = [
            column for tier in headers.BASKET[:2] for column in headers.matching(header, [tier])
        ]
        best += [column for column in others if _repeats(body, column)]
    return best


def _item_candidates(header: Row, body: list[Row]) -> list[int]:
    """The best-named columns, but names before numbers: "Item" may be the line's position."""
    if headers.numbered_item_columns(header):
        return []
    tiers = [columns for tier in headers.ITEM if (columns := headers.matching(header, [tier]))]
    for columns in tiers:
        if named := [
            at for at in columns if shapes.share_of_numbers(shapes.values_in(body, at) or ["0"]) < 1
        ]:
            return named
    return tiers[0] if tiers else []


def _completed(file: TextFile, layout: Layout, body: list[Row], hints: Hints) -> Layout:
    header, (item,) = layout.header, layout.item_columns
    if item in layout.basket_columns:
        raise InputError("One column cannot be both basket and item. Name two different ones.")
    if hints.layout is None and not hints.fill_down:
        _refuse_if_ids_on_first_lines(file, layout, body)
    if header and hints.layout is None and (listed := _as_lists(file, layout, body, hints)):
        layout = listed
    if layout.kind != "lines":
        return layout
    return exports.as_export(details.with_details(file, layout, body, hints), hints)


def _as_lists(file: TextFile, layout: Layout, body: list[Row], hints: Hints) -> Layout | None:
    """As in `Transaction,Items` over `T1,"Bread, Milk"`: no id repeats, and cells hold lists."""
    header, (item,) = layout.header, layout.item_columns
    cells = shapes.values_in(body, item)
    is_plural = bool(headers.matching([header[item]], headers.ITEM_LIST))
    if evident := COUNTED if is_plural and lists.are_counted(cells) else lists.evident_mark(cells):
        return replace(layout, list_mark=evident)
    if item in file.list_columns:
        refuse_brackets(file, cells)
        return replace(layout, list_mark=",", kind="lines" if hints.basket_columns else "baskets")
    mark, name = shapes.list_mark(cells), quoted(header[item].strip())
    if _repeats(body, *layout.basket_columns) or hints.fill_down:
        if is_plural and mark and lists.share_entries(cells, mark):
            ids = quoted(",".join(header[at].strip() for at in layout.basket_columns))
            raise InputError(
                f"In {file.name}, {name} may hold lists. If it does, add --layout baskets "
                f"--item-column {name} --basket-column {ids}; if not, add --layout lines."
            )
        return None
    # Without quotes, a list runs on into the cells after the last column.
    runs_on = item == len(header) - 1 and any(filled(row[len(header) :]) for row in body)
    words = {word for cell in cells for word in cell.split()}
    is_spaced = any(" " in cell for cell in cells) and len(words) <= len(set(cells))
    if is_plural and (mark or runs_on):
        refuse_brackets(file, cells)
        if runs_on:
            ids_and_more = tuple(range(item))
            return replace(
                layout, kind="baskets", basket_columns=ids_and_more, item_columns=(), list_mark=mark
            )
        has_voids = headers.matching(header, (*headers.STATUS, *headers.VOID))
        is_grouped = has_voids or hints.basket_columns
        return replace(layout, kind="lines" if is_grouped else "baskets", list_mark=mark)
    if len(cells) > 1 and (mark or is_spaced):
        raise InputError(
            f"In {file.name} each basket has one line, and {name} may hold lists. If it does, add "
            f"--layout baskets --item-column {name}; if not, add --layout lines."
        )
    return None


def _refuse_if_ids_on_first_lines(file: TextFile, layout: Layout, body: list[Row]) -> None:
    columns = (*layout.item_columns, *layout.basket_columns)
    rows = [row for row in body if len(row) > max(columns) and row[columns[0]].strip()]
    has_id = [all(row[at].strip() for at in layout.basket_columns) for row in rows]
    are_many_blank = 4 * has_id.count(False) >= len(rows) > 2
    if are_many_blank and has_id[0] and not _repeats(rows, *layout.basket_columns):
        raise InputError(
            f"In {file.name} no basket id repeats, and many lines have none. If they belong to "
            "the id above them, add --fill-down; to leave them out, add --layout lines."
        )


def refuse_brackets(file: TextFile, cells: list[str]) -> None:
    if cells and all(cell.lstrip('"').startswith(("[", "{")) for cell in cells):
        raise InputError(
            f"{file.name} has brackets in its lists of items. Give plain names, between commas."
        )


def _repeats(body: list[Row], *columns: int) -> bool:
    keys = [tuple(row[at].strip() for at in columns) for row in body if len(row) > max(columns)]
    keys = [key for key in keys if all(key)]
    return len(set(keys)) < len(keys)


def _has_digits(cells: list[str]) -> bool:
    return all(re.search(r"\d", cell) for cell in cells)


def only(file: TextFile, header: Row, columns: list[int], flag: str) -> int:
    if len(columns) > 1:
        names = " or ".join(f"{quoted(header[at].strip())} (column {at + 1})" for at in columns)
        raise InputError(f"In {file.name} it could be {names}. Say which with {flag}.")
    return columns[0]
