"""Which column of a header holds the basket, the item, the quantity and the void mark."""

import re
from collections.abc import Sequence

from veilmine.reading.names import name_key
from veilmine.reading.text import Row

Tiers = Sequence[frozenset[str]]

# A header is looked for this many rows down.
DEPTH = 30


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
    _joined(_GOODS, "", "s"),
    _joined(_GOODS, "description") | {"description"},
    _joined(_GOODS, "id", "code", "no", "number", "sku") | _joined("sku stockcode barcode ean upc"),
)
QUANTITY: Tiers = (
    _joined("quantity qty units", "", "sold", "ordered") | _joined(_GOODS, "quantity", "qty"),
)
VOID: Tiers = (_joined("void voided"),)
LINE_TYPE: Tiers = (_joined("event transaction line sale", "type") | {"type"},)
SCOPE: Tiers = (
    _joined(_SALES, "date")
    | _joined("date datetime businessdate day")
    | _joined("store shop branch location till register", "", "id", "no", "name"),
)
# Heads a column that may hold a whole basket in each cell.
ITEM_LIST: Tiers = (_joined(_GOODS, "s"),)
# No product is called this, so a row with one of them is a header. "Basket" can be a product.
NEVER_A_PRODUCT: Tiers = (*BASKET[:2], *ITEM, *QUANTITY, _joined("customer", "", "id"))

# Exports where the tiers would pick wrongly: their item column, and the basket column with it.
_BASKET_BESIDE = {"lineitemname": "name", "menuitem": "orderid"}
_NUMBERED_ITEM = re.compile(r"(?:item|product|article)(\d*)")


def column_key(name: str) -> str:
    """Without spaces, punctuation, or a unit such as " (pcs)"."""
    return re.sub(r" \(.*\)$|[\s_\-.#?:]", "", name_key(name))


def matching(header: Row, tiers: Tiers) -> list[int]:
    keys = [column_key(cell) for cell in header]
    for tier in tiers:
        if columns := [column for column, key in enumerate(keys) if key in tier]:
            return columns
    return []


def named(header: Row, name: str) -> list[int]:
    """Punctuation counts only where it tells two columns apart, as in `Order` and `Order #`."""
    exact = [column for column, cell in enumerate(header) if name_key(cell) == name_key(name)]
    return exact or matching(header, [frozenset({column_key(name)} - {""})])


def basket_columns(header: Row) -> list[int]:
    for item_name, basket_name in _BASKET_BESIDE.items():
        if named(header, item_name) and named(header, basket_name):
            return named(header, basket_name)
    return matching(header, BASKET)


def numbered_item_columns(row: Row) -> list[int]:
    """The columns of `Item 1, Item 2`, or of `Item, Item 2`."""
    matches = [_NUMBERED_ITEM.fullmatch(column_key(cell)) for cell in row]
    columns = [column for column, match in enumerate(matches) if match]
    return columns if len(columns) > 1 and any(match and match[1] for match in matches) else []
