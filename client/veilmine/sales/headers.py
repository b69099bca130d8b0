"""Which column of a header holds the basket, the item, the quantity, the price and the status."""

import re
from collections.abc import Sequence

from veilmine.io.header import column_key, columns_named
from veilmine.io.text import Row

Tiers = Sequence[frozenset[str]]


def _joined(stems: str, *endings: str) -> frozenset[str]:
    return frozenset(stem + ending for stem in stems.split() for ending in endings or ("",))


_SALES = "basket transaction trans txn order invoice receipt bill check ticket cart sale"
_GOODS = "item product article menuitem lineitem"

# An earlier tier wins. Two matches in one tier are ambiguous.
BASKET: Tiers = (
    _joined(_SALES, "id") | {"tid"},
    _joined(_SALES, "no", "nr", "num", "number"),
    _joined(_SALES),
)
ITEM: Tiers = (
    _joined(_GOODS, "name", "title"),
    _joined(_GOODS, "", "s", "(s)"),
    _joined(_GOODS, "description") | {"description"},
    _joined(_GOODS, "id", "code", "no", "number", "sku") | _joined("sku stockcode barcode ean upc"),
)
QUANTITY: Tiers = (
    _joined("quantity qty units", "", "sold", "ordered") | _joined(_GOODS, "quantity", "qty"),
)
VOID: Tiers = (
    _joined("void voided refunded returned cancelled canceled")
    | _joined("is", "void", "voided", "refund", "refunded", "return", "returned", "cancelled"),
)
ORDER_STATUS: Tiers = (_joined("order financial payment", "status"),)
STATUS: Tiers = (
    _joined("event transaction line sale", "type")
    | _joined("transaction line sale item lineitemfulfillment", "status")
    | ORDER_STATUS[0]
    | {"type", "status"},
)
UNIT_PRICE: Tiers = (
    _joined("unit", "price") | _joined("price", "each", "perunit", "peritem"),
    _joined(f"{_GOODS} sale sales selling retail", "price") | {"price"},
)
LINE_TOTAL: Tiers = (
    _joined("line item lineitem product extended", "total", "amount", "value")
    | _joined("netsales lineprice extendedprice"),
)
# Some tills mean the line by these, and others the whole order.
SOME_TOTAL: Tiers = (
    _joined("net sale sales total", "amount", "value", "revenue")
    | _joined("revenue sales grosssales totalsales totalprice total subtotal amount"),
)
CUSTOMER: Tiers = (
    _joined("customer member client user card loyalty", "id", "no", "number"),
    _joined("customer member client user", "", "name") | {"email"},
)
DATE: Tiers = (_joined(_SALES, "date") | _joined("date datetime businessdate day"),)
SCOPE: Tiers = (
    DATE[0] | _joined("store shop branch location till register", "", "id", "no", "name"),
)
# Heads a column that may hold a whole basket in each cell.
ITEM_LIST: Tiers = (_joined(_GOODS, "s", "(s)"),)
# No product is called this, so a row with one of them is a header. "Basket" can be a product.
NEVER_A_PRODUCT: Tiers = (*BASKET[:2], *ITEM, *QUANTITY, _joined("customer", "", "id"))

# Where the tiers would pick wrongly: an item column, and the basket column that goes with it.
_BASKET_BESIDE = {"lineitemname": "name", "menuitem": "orderid"}
# A title of these words alone is not about a product's dates, or a delivery's.
_WHEN_SOLD = re.compile(
    rf"(?:{_SALES.replace(' ', '|')}|purchase|created|placed|sold|purchased|ordered"
    r"|date|time|stamp|when|local|utc|at|on|of|and|[/&@]){1,6}"
)
_NUMBERED_ITEM = re.compile(r"(?:item|product|article)(\d*)")


def matching(header: Row, tiers: Tiers) -> list[int]:
    keys = [column_key(cell) for cell in header]
    for tier in tiers:
        if columns := [column for column, key in enumerate(keys) if key in tier]:
            return columns
    return []


def first(header: Row, tiers: Tiers) -> int | None:
    return next(iter(matching(header, tiers)), None)


def is_about_basket(title: str) -> bool:
    """Whether it heads something like an id, a date or a customer, and so no item."""
    return bool(matching([title], (*BASKET, *SCOPE, *CUSTOMER, _joined("id index time"))))


def may_date_the_sale(title: str) -> bool:
    return bool(_WHEN_SOLD.fullmatch(column_key(title)))


def basket_columns(header: Row) -> list[int]:
    for item_name, basket_name in _BASKET_BESIDE.items():
        if columns_named(header, item_name) and columns_named(header, basket_name):
            return columns_named(header, basket_name)
    return matching(header, BASKET)


def numbered_item_columns(row: Row) -> list[int]:
    """The columns of `Item 1, Item 2`, or of `Item, Item 2`."""
    matches = [_NUMBERED_ITEM.fullmatch(column_key(cell)) for cell in row]
    columns = [column for column, match in enumerate(matches) if match]
    return columns if len(columns) > 1 and any(match and match[1] for match in matches) else []
