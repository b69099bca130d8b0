"""The purchases among order lines: all but the refunds, the voids and the incomplete lines."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from veilmine.io.column import Column, groups_of
from veilmine.io.header import column_key
from veilmine.io.names import name_key, tidy
from veilmine.io.text import TextFile
from veilmine.sales import basket_keys as restarts
from veilmine.sales import exclusions as footers
from veilmine.sales import exclusions as voids
from veilmine.sales import ids, lists
from veilmine.sales.cells import Cells
from veilmine.sales.layout import COUNTED, Layout
from veilmine.sales.money import line_amounts
from veilmine.sales.purchases import Purchases, unmarked
from veilmine_common.errors import InputError
from veilmine_common.ragged import Ints, Mask

Columns = dict[int, Column]

# -2, (2), 2-, or only zeros; in any country's notation, so the number itself is never parsed.
_NOT_POSITIVE = re.compile(r"'*[-\u2013\u2212(].*\d.*|.*\d-|\+?[.,]?0[0.,]*(?:e[-+]?\d+)?(?: \D*)?")
_NEGATIVE_MONEY = re.compile(r"\D{0,4}[-\u2013\u2212(]\D{0,4}[0.,]*[1-9].*|.*\d-")
# "Total" alone is also a brand.
_SUM_OF_LINES = re.compile(r"(?i)\s*(?:sub|grand|order)[ -]?total[:\s]*")
# Square's name for the variation of an item that has no others.
_ONLY_VARIATION = {"", "regular", "regular price"}


def sold_lines(file: TextFile, layout: Layout, others: Sequence[int]) -> Purchases:
    columns, blank_rows = _columns(file, layout, others)
    if (is_header := _repeated_headers(file, layout, columns)).any():
        columns = _at(columns, ~is_header)
    keys = [restarts.key_of(layout, at, columns[at]) for at in layout.basket_columns]
    if layout.fill_down:
        keys = list(map(ids.filled_down, keys))
    names, quantity = columns[layout.item_columns[0]], _optional(columns, layout.quantity_column)
    if layout.list_mark:
        rows, names = lists.spread(names, layout.list_mark)
        columns, keys = _at(columns, rows), [column.at(rows) for column in keys]
        quantity = quantity and quantity.at(rows)
        if layout.list_mark == COUNTED:
            quantity, names = lists.counts_and_names(names)

    left_out: Counter[str] = Counter({"with no item": -blank_rows})
    reasons = _reasons_for_no_purchase(layout, columns, keys, names, quantity)
    is_purchase = unmarked(reasons, len(names), left_out)
    if not is_purchase.all():
        columns, keys = _at(columns, is_purchase), [column.at(is_purchase) for column in keys]
        names, quantity = names.at(is_purchase), quantity and quantity.at(is_purchase)

    if layout.variation_column is not None:
        names = _with_variations(names, columns[layout.variation_column])
    baskets = _baskets(file, layout, columns, keys)
    found = Purchases(baskets, names, [columns[at] for at in others], left_out, keys)
    if layout.total_column is not None:
        money = line_amounts(columns[layout.total_column], None, layout.separator)
    elif layout.price_column is not None:
        money = line_amounts(columns[layout.price_column], quantity, layout.separator)
    else:
        return found
    return replace(found, amounts=money.amounts, remarks=money.remarks)


def is_no_sale(quantity: str) -> bool:
    return bool(_NOT_POSITIVE.fullmatch(name_key(quantity)))


def _columns(file: TextFile, layout: Layout, others: Sequence[int]) -> tuple[Columns, int]:
    optional = (
        layout.quantity_column,
        layout.price_column,
        layout.total_column,
        layout.order_status_column,
        layout.cancelled_column,
        layout.variation_column,
    )
    wanted = [*layout.item_columns, *layout.basket_columns, *layout.scope_columns, *others]
    wanted += [
        *layout.void_columns,
        *layout.status_columns,
        *(at for at in optional if at is not None),
    ]
    return Cells(file, layout).columns(wanted, max(len(layout.header), max(wanted) + 1))


def _reasons_for_no_purchase(
    layout: Layout, columns: Columns, keys: list[Column], names: Column, quantity: Column | None
) -> Iterator[tuple[str, Mask]]:
    yield "with no item", ~names.where(tidy)
    for column in keys:
        yield ids.NO_ID, ids.are_missing(column)
    yield "of totals", footers.labels_among(keys[0])
    if (layout.price_column, layout.total_column) != (None, None):
        yield "of totals", names.where(_SUM_OF_LINES.fullmatch)
    if quantity is not None:
        yield "with a quantity of zero or less", quantity.where(is_no_sale)
    for kind, position in (("total", layout.total_column), ("price", layout.price_column)):
        if quantity is None and position is not None:
            money = columns[position].mapped(tidy)
            yield f"with a negative {kind}", money.where(_NEGATIVE_MONEY.fullmatch)
    yield from voids.marked(layout, columns)
    if layout.export == "Square":
        yield voids.VOID, names.where(lambda text: name_key(text).endswith("(voided)"))
    if status := _optional(columns, layout.order_status_column):
        yield from ((why, _whole_orders(lines, keys)) for why, lines in voids.by_status(status))
    if times := _optional(columns, layout.cancelled_column):
        yield voids.CANCELLED, _whole_orders(times.where(str.strip), keys)


def _repeated_headers(file: TextFile, layout: Layout, columns: Columns) -> Mask:
    """Exports that were pasted together may spell their titles, or order them, differently."""
    titles = {at: column_key(title) for at, title in enumerate(layout.header)}
    known, item = set(titles.values()) - {""}, layout.item_columns[0]
    is_header = columns[item].where(lambda text: column_key(text) in known)
    for row in np.flatnonzero(is_header).tolist():
        cells = {at: columns[at].texts[columns[at].codes[row]] for at in columns}
        keys = {at: column_key(cell) for at, cell in cells.items()}
        is_header[row] = keys[layout.basket_columns[0]] in known
        if is_header[row] and any(key != titles.get(at) for at, key in keys.items()):
            raise InputError(
                f"{file.name} has a second header further down, with other columns. "
                "Give each export as a file of its own."
            )
    return is_header


def _whole_orders(lines: Mask, keys: list[Column]) -> Mask:
    orders = groups_of([column.codes for column in keys])
    return np.isin(orders, orders[lines])


def _with_variations(names: Column, variations: Column) -> Column:
    pairs, codes = np.unique(
        names.codes.astype(np.int64) << 32 | variations.codes, return_inverse=True
    )
    parts = (
        (names.texts[pair >> 32], variations.texts[pair & 0xFFFFFFFF]) for pair in pairs.tolist()
    )
    texts = [
        name if name_key(kind) in _ONLY_VARIATION else f"{name} ({tidy(kind)})"
        for name, kind in parts
    ]
    return Column(codes.astype(np.int32), texts)


def _baskets(file: TextFile, layout: Layout, columns: Columns, keys: list[Column]) -> Ints:
    for column in keys:
        ids.refuse_rounded(file.name, column)
    baskets = groups_of([column.codes for column in keys])
    for position in layout.scope_columns:
        days = restarts.days_of(columns[position])
        split = restarts.count_split(baskets, days.codes, days.where(bool))
        count = int(np.count_nonzero(np.bincount(baskets)))
        restarts.refuse_if_many(file.name, layout, position, split, count)
    return baskets


def _optional(columns: Columns, position: int | None) -> Column | None:
    return None if position is None else columns[position]


def _at(columns: Columns, rows: Ints | Mask) -> Columns:
    return {position: column.at(rows) for position, column in columns.items()}
