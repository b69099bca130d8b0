"""Finding the columns of a table with a basket id and an item."""

import re
from dataclasses import replace

from veilmine.reading import headers, shapes
from veilmine.reading.layout import Hints, Layout
from veilmine.reading.names import did_you_mean, quoted
from veilmine.reading.text import Row, TextFile, filled
from veilmine_common.errors import InputError

_PREVIEW_CELLS = 8
_PRICE = re.compile(r"\D?\d+[.,]\d[1-9]|\D?\d+[.,][1-9]0?")


def from_header(
    file: TextFile, separator: str, rows: list[Row], depth: int, hints: Hints
) -> Layout | None:
    """The layout if the row at `depth` is a header with a basket and an item column."""
    if any(map(str.isdecimal, hints.columns)):
        return None
    header, body = rows[depth], rows[depth + 1 :]
    basket_choices = [headers.named(header, name) for name in hints.basket_columns]
    basket_choices = basket_choices or [_basket_candidates(header, body)]
    item_choices = (
        headers.named(header, hints.item_column)
        if hints.item_column
        else _item_candidates(header, body)
    )
    if not all(basket_choices) or not item_choices:
        return None
    baskets = tuple(_only(file, header, found, "--basket-column") for found in basket_choices)
    item = _only(file, header, item_choices, "--item-column")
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
        not all(map(str.isdecimal, hints.columns))
        or headers.matching(first, headers.NEVER_A_PRODUCT)
        or shapes.starts_with_header(rows[depth:])
        # A word without a digit, over ids that all have one.
        or (
            body and not _has_digits([first[baskets[0]]]) and _has_digits(_values(body, baskets[0]))
        )
    ):
        layout = replace(layout, skipped_rows=depth + 1, header=first)
    return _completed(file, layout, body, hints)


def find_column(file: TextFile, header: Row, name: str) -> int:
    if name.isdecimal() and 1 <= int(name) <= len(header):
        return int(name) - 1
    if columns := headers.named(header, name):
        return columns[0]
    hint = did_you_mean(name, filled(header)) or f" Choose from: {preview(header)}."
    raise InputError(f"{file.name} has no column {quoted(name)}.{hint}")


def preview(row: Row) -> str:
    cells = [cell[:40] for cell in filled(row)]
    return ", ".join(cells[:_PREVIEW_CELLS] + ["..."] * (len(cells) > _PREVIEW_CELLS))


def _basket_candidates(header: Row, body: list[Row]) -> list[int]:
    best = [
        column
        for column in headers.basket_columns(header)
        if not any(map(_PRICE.fullmatch, _values(body, column)))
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
            at for at in columns if shapes.share_of_numbers(_values(body, at) or ["0"]) < 1
        ]:
            return named
    return tiers[0] if tiers else []


def _completed(file: TextFile, layout: Layout, body: list[Row], hints: Hints) -> Layout:
    header, (item,) = layout.header, layout.item_columns
    if item in layout.basket_columns:
        raise InputError("One column cannot be both basket and item. Name two different ones.")
    if header and hints.layout is None and (lists := _as_lists(file, layout, body)):
        return lists
    return replace(
        layout,
        quantity_column=next(iter(headers.matching(header, headers.QUANTITY)), None),
        void_column=next(iter(headers.matching(header, headers.VOID)), None),
        type_column=next(iter(headers.matching(header, headers.LINE_TYPE)), None),
        scope_columns=()
        if hints.basket_columns
        else tuple(headers.matching(header, headers.SCOPE)),
    )


def _as_lists(file: TextFile, layout: Layout, body: list[Row]) -> Layout | None:
    """As in `Transaction,Items` over `T1,"Bread, Milk"`: no id repeats, and cells hold lists."""
    header, (item,) = layout.header, layout.item_columns
    if all(_repeats(body, column) for column in layout.basket_columns):
        return None
    cells = _values(body, item)
    mark = shapes.list_mark(cells)
    # Without quotes, a list runs on into the cells after the last column.
    runs_on = item == len(header) - 1 and any(filled(row[len(header) :]) for row in body)
    words = {word for cell in cells for word in cell.split()}
    is_spaced = any(" " in cell for cell in cells) and len(words) <= len(set(cells))
    if headers.matching([header[item]], headers.ITEM_LIST) and (mark or runs_on):
        if all(cell[0] in "[{" for cell in cells):
            raise InputError(f"{file.name} has brackets around its lists of items. Remove them.")
        if runs_on:
            return replace(
                layout,
                kind="baskets",
                basket_columns=tuple(range(item)),
                item_columns=(),
                list_mark=mark,
            )
        return replace(layout, kind="baskets", list_mark=mark)
    if len(cells) > 1 and (mark or is_spaced):
        name = quoted(header[item].strip())
        raise InputError(
            f"In {file.name} each basket has one line, and {name} may hold lists. If it does, add "
            f"--layout baskets --item-column {name}; if not, add --layout lines."
        )
    return None


def _values(body: list[Row], column: int) -> list[str]:
    return filled([row[column] for row in body if column < len(row)])


def _repeats(body: list[Row], column: int) -> bool:
    values = _values(body, column)
    return len(set(values)) < len(values)


def _has_digits(cells: list[str]) -> bool:
    return all(re.search(r"\d", cell) for cell in cells)


def _only(file: TextFile, header: Row, columns: list[int], flag: str) -> int:
    if len(columns) > 1:
        names = " or ".join(f"{quoted(header[at].strip())} (column {at + 1})" for at in columns)
        raise InputError(f"In {file.name} it could be {names}. Say which with {flag}.")
    return columns[0]
