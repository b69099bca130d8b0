"""The columns of order lines besides basket and item: quantity, money, status and date."""

import itertools
from collections import defaultdict
from dataclasses import replace

from veilmine.io.header import column_key, find_column
from veilmine.io.text import Row, TextFile
from veilmine.sales import headers, shapes
from veilmine.sales.layout import Hints, Layout
from veilmine.sales.money import is_number


def with_details(file: TextFile, layout: Layout, body: list[Row], hints: Hints) -> Layout:
    header = layout.header

    def given(name: str | None) -> int | None:
        return find_column(file, header or next(iter(body), []), name) if name else None

    quantity, price, total = map(
        given, (hints.quantity_column, hints.price_column, hints.total_column)
    )
    if layout.list_mark:
        # These are about the whole order, and say nothing of one item.
        price = total = None
    elif price is None and total is None:
        price, total = _money_columns(layout, body)
    return replace(
        layout,
        quantity_column=headers.first(header, headers.QUANTITY) if quantity is None else quantity,
        price_column=price,
        total_column=total,
        void_columns=tuple(headers.matching(header, headers.VOID)),
        status_columns=tuple(headers.matching(header, headers.STATUS)),
        order_status_column=_order_status(layout, body, hints),
        fill_down=hints.fill_down,
        scope_columns=() if hints.basket_columns else _scope_columns(header, body),
    )


def _order_status(layout: Layout, body: list[Row], hints: Hints) -> int | None:
    """A status that stands on each order's first line, and on no other."""
    if hints.fill_down:
        return headers.first(layout.header, headers.ORDER_STATUS)
    for column in headers.matching(layout.header, headers.STATUS):
        rows = [row for row in body if len(row) > max(column, *layout.basket_columns)]
        orders = itertools.groupby(rows, lambda row: [row[at] for at in layout.basket_columns])
        marks = [[bool(row[column].strip()) for row in lines] for key, lines in orders if all(key)]
        is_on_first_lines = all(first and not any(rest) for first, *rest in marks)
        if is_on_first_lines and len(marks) < sum(map(len, marks)):
            return column
    return None


def _scope_columns(header: Row, body: list[Row]) -> tuple[int, ...]:
    columns = headers.matching(header, headers.SCOPE)
    if headers.matching(header, headers.DATE):
        return tuple(columns)
    dated = (
        at
        for at in range(len(header))
        if headers.may_date_the_sale(header[at]) and shapes.are_dates(shapes.values_in(body, at))
    )
    return (*itertools.islice(dated, 1), *columns)


def _money_columns(layout: Layout, body: list[Row]) -> tuple[int | None, int | None]:
    """The price of a unit, or else the total of a line."""

    def with_numbers(tiers: headers.Tiers) -> list[int]:
        columns = (at for tier in tiers for at in headers.matching(layout.header, [tier]))
        return [at for at in columns if any(map(is_number, shapes.values_in(body, at)))]

    if totals := with_numbers(headers.LINE_TOTAL):
        return None, totals[0]
    if prices := with_numbers(headers.UNIT_PRICE):
        return prices[0], None
    totals = [at for at in with_numbers(headers.SOME_TOTAL) if _is_line_total(layout, body, at)]
    return None, next(iter(totals), None)


def _is_line_total(layout: Layout, body: list[Row], column: int) -> bool:
    """An order's total is the same on all its lines, and a whole "Amount" may be a quantity."""
    if column_key(layout.header[column]) == "amount" and all(
        cell.lstrip("-").isdecimal() for cell in shapes.values_in(body, column)
    ):
        return False
    of_basket = defaultdict(set)
    for row in body:
        if max(column, *layout.basket_columns) < len(row) and row[column].strip():
            of_basket[tuple(row[at] for at in layout.basket_columns)].add(row[column].strip())
    varying = sum(len(values) > 1 for values in of_basket.values())
    # A refund under the order's own number makes a few orders vary.
    return 10 * varying > len(of_basket)
