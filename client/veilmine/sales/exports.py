"""The exports of well-known shop systems, which say more than their column names do."""

from dataclasses import replace

from veilmine.io.header import columns_named
from veilmine.io.text import Row, filled
from veilmine.sales import lists, shapes
from veilmine.sales.layout import COUNTED, Hints, Layout

_SIGNATURES = {
    "Shopify": ("Name", "Lineitem name"),
    "Square": ("Transaction ID", "Item", "Price Point Name"),
    "Toast": ("Menu Item", "Void?"),
    "WooCommerce": ("Order #", "Product(s)"),
}
# WooCommerce translates its titles, but neither the order of its columns nor these words.
_WOO_ORDER_COLUMN = 1
_WOO_LEAST_COLUMNS = 9
_WOO_ROWS_TO_A_STATUS = 5
_WOO_STATUSES = {"completed", "processing", "on-hold", "pending", "refunded", "cancelled", "failed"}


def as_export(layout: Layout, hints: Hints) -> Layout:
    """Order lines, with what is particular to the system that wrote their header."""

    def column(title: str) -> int | None:
        return next(iter(columns_named(layout.header, title)), None)

    systems = (name for name, titles in _SIGNATURES.items() if None not in map(column, titles))
    system = next(systems, None)
    if system is None or (system == "WooCommerce" and layout.list_mark != COUNTED):
        return layout
    layout = replace(layout, export=system)
    if layout.basket_columns in ((column("Transaction ID"),), (column("Order Id"),)):
        # These ids never start again, and a check can stay open overnight.
        layout = replace(layout, scope_columns=())
    if layout.export == "Shopify":
        return replace(
            layout,
            order_status_column=column("Financial Status"),
            cancelled_column=column("Cancelled at"),
        )
    if layout.export == "Square" and not hints.item_column:
        return replace(layout, variation_column=column("Price Point Name"))
    if layout.export == "Toast" and not hints.price_column and not hints.total_column:
        totals = (at for at in map(column, ("Net Price", "Gross Price")) if at is not None)
        return replace(layout, price_column=None, total_column=next(totals, None))
    return layout


def translated_woocommerce(separator: str, rows: list[Row], depth: int) -> Layout | None:
    """The layout if the row at `depth` heads WooCommerce's orders, in whatever language."""
    header, body = rows[depth], rows[depth + 1 :]
    if len(filled(header)) < _WOO_LEAST_COLUMNS or _has_status(header):
        return None
    if not any(map(_has_status, body[:_WOO_ROWS_TO_A_STATUS])):
        return None
    columns = [shapes.values_in(body, at) for at in range(len(header))]
    products = [at for at, cells in enumerate(columns) if lists.are_counted(cells)]
    statuses = [
        at
        for at, cells in enumerate(columns)
        if 2 * sum(cell.lower() in _WOO_STATUSES for cell in cells) > len(cells)
    ]
    if len(products) != 1 or not statuses:
        return None
    return Layout(
        "lines",
        separator,
        depth + 1,
        header,
        basket_columns=(_WOO_ORDER_COLUMN,),
        item_columns=(products[0],),
        status_columns=(statuses[0],),
        list_mark=COUNTED,
        export="WooCommerce",
    )


def _has_status(row: Row) -> bool:
    return not _WOO_STATUSES.isdisjoint(map(str.lower, filled(row)))
