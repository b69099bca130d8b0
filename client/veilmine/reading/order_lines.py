"""Finding the columns of a file that has one purchase per line."""

from veilmine.reading import headers, shapes
from veilmine.reading.layout import Hints, Layout
from veilmine.reading.names import did_you_mean, quoted
from veilmine.reading.text import Row, TextFile, filled
from veilmine_common.errors import InputError

_PREVIEW_CELLS = 8


def from_header(
    file: TextFile, separator: str, rows: list[Row], depth: int, hints: Hints
) -> Layout | None:
    """The layout if the row at `depth` is a header with a basket and an item column."""
    header = rows[depth]
    basket_choices = [headers.named(header, name) for name in hints.basket_columns]
    basket_choices = basket_choices or [headers.basket_columns(header)]
    item_choices = (
        headers.named(header, hints.item_column)
        if hints.item_column
        else headers.matching(header, headers.ITEM)
    )
    if not all(basket_choices) or not item_choices or any(map(str.isdecimal, _given(hints))):
        return None
    baskets = tuple(_only(file, header, found, "--basket-column") for found in basket_choices)
    item = _only(file, header, item_choices, "--item-column")
    return _layout(separator, depth + 1, header, rows[depth + 1 :], baskets, item)


def from_numbers(
    file: TextFile, separator: str, body: list[Row], start: int, hints: Hints
) -> Layout:
    """The layout from column numbers, or the reason why the names given do not do."""
    depth = next(
        (depth for depth, row in enumerate(body) if len(filled(row)) > 1),
        0,
    )
    first = body[depth]
    baskets = tuple(find_column(file, first, name) for name in hints.basket_columns)
    items = [find_column(file, first, hints.item_column)] if hints.item_column else []
    baskets = baskets or tuple(headers.basket_columns(first)[:1])
    items = items or headers.matching(first, headers.ITEM)
    if not baskets or not items:
        missing = "--item-column" if baskets else "--basket-column"
        raise InputError(f"{file.path} needs {missing}. Choose from: {preview(first)}.")
    has_header = (
        not all(map(str.isdecimal, _given(hints)))
        or bool(headers.matching(first, headers.NEVER_A_PRODUCT))
        or shapes.has_words_over_numbers(body[depth:])
    )
    header = first if has_header else []
    return _layout(
        separator, start + depth + has_header, header, body[depth + 1 :], baskets, items[0]
    )


def find_column(file: TextFile, header: Row, name: str) -> int:
    if name.isdecimal() and 1 <= int(name) <= len(header):
        return int(name) - 1
    if columns := headers.named(header, name):
        return columns[0]
    hint = did_you_mean(name, filled(header)) or f" Choose from: {preview(header)}."
    raise InputError(f"{file.path} has no column {quoted(name)}.{hint}")


def preview(row: Row) -> str:
    cells = [cell[:40] for cell in filled(row)]
    return ", ".join(cells[:_PREVIEW_CELLS] + ["..."] * (len(cells) > _PREVIEW_CELLS))


def _layout(
    separator: str, skipped: int, header: Row, body: list[Row], baskets: tuple[int, ...], item: int
) -> Layout:
    if item in baskets:
        raise InputError("One column cannot be both basket and item. Name two different ones.")
    if _holds_whole_baskets(header, body, baskets, item):
        # Without quotes, the list runs on into the cells after a last column.
        if item == len(header) - 1 and separator == ",":
            return Layout(
                "baskets", separator, skipped, header, tuple(range(item)), lists_in_cells=True
            )
        return Layout(
            "baskets", separator, skipped, header, item_columns=(item,), lists_in_cells=True
        )
    return Layout(
        "lines",
        separator,
        skipped,
        header,
        baskets,
        (item,),
        quantity_column=next(iter(headers.matching(header, headers.QUANTITY)), None),
        void_column=next(iter(headers.matching(header, headers.VOID)), None),
    )


def _holds_whole_baskets(header: Row, body: list[Row], baskets: tuple[int, ...], item: int) -> bool:
    """As in `Transaction,Items` over `T1,"Bread, Milk"`: no id repeats, and cells hold lists."""
    if not headers.matching(header[item : item + 1], headers.ITEM_LIST):
        return False
    rows = [row for row in body if len(row) > max(item, *baskets) and filled(row)]
    ids = {tuple(row[column] for column in baskets) for row in rows}
    lists = [",".join(filled([row[item], *row[len(header) :]])) for row in rows]
    return len(ids) == len(rows) and shapes.mostly_lists(lists)


def _given(hints: Hints) -> list[str]:
    return [*hints.basket_columns, *([hints.item_column] if hints.item_column else [])]


def _only(file: TextFile, header: Row, columns: list[int], flag: str) -> int:
    if len(columns) > 1:
        names = " or ".join(
            f"{quoted(header[column].strip())} ({column + 1})" for column in columns
        )
        raise InputError(f"In {file.path} it could be {names}. Say which with {flag}.")
    return columns[0]
