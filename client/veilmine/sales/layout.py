"""How a file holds its baskets: what detection finds, and what collecting goes by."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from veilmine.io.formulas import unguard_formula
from veilmine.io.names import tidy
from veilmine.io.text import SEPARATOR_NAMES, Row
from veilmine.sales.lists import BRACKETED, COUNT_ASSIGNED, COUNT_FIRST, COUNT_LAST, COUNTED

_Cell = TypeVar("_Cell")
# What databases, spreadsheets, pandas and eBay write for a missing value, in lower case.
MISSING = frozenset({"null", "\\n", "n/a", "#n/a", "nan", "<na>", "--"})
# SPMF ends an itemset with -1 and a sequence with -2, and may start one with its time.
_SPMF_MARK = re.compile(r"-[12]|<\d+>")
_DASHES = re.compile("--+|[\u2013\u2014]+")
_WHOLE_FLOAT = re.compile(r"\d+\.0")


@dataclass(frozen=True)
class Layout:
    """Where a file's data starts, and the role of each column, by its position from 0."""

    # "baskets", "lines" or "onehot".
    kind: str
    separator: str
    # Rows before the data: headings, then the header if there is one.
    skipped_rows: int = 0
    header: Row = field(default_factory=list)
    basket_columns: tuple[int, ...] = ()
    # Empty means every column that is not a basket column.
    item_columns: tuple[int, ...] = ()
    quantity_column: int | None = None
    # The refusal of a quantity that was named, and that another of the files may still have.
    unmet_option: str | None = None
    # How much of the line's quantity came back, or was cancelled.
    returned_columns: tuple[int, ...] = ()
    # At most one of these two: the price of one unit, or of the whole line.
    price_column: int | None = None
    total_column: int | None = None
    # What was taken off the line as a whole, with either sign, if its money is before discounts.
    discount_column: int | None = None
    # Its title does not say whether it holds money or rates.
    is_discount_unclear: bool = False
    # Each may name the currency of the prices.
    currency_columns: tuple[int, ...] = ()
    void_columns: tuple[int, ...] = ()
    # Say whether a line is a sale or a refund.
    status_columns: tuple[int, ...] = ()
    # Those of them in which "Return" is a kind of ticket.
    fare_columns: tuple[int, ...] = ()
    # The status of a sale, where other rows may be fees or payouts.
    sale_type: str | None = None
    # What ends the name of an item that was voided.
    void_suffix: str | None = None
    # Filled on an order's first line only: its status, and the time at which it was cancelled.
    order_status_column: int | None = None
    cancelled_column: int | None = None
    # Such as the size, which completes the item's name.
    variation_column: int | None = None
    # Such as the date or the shop, within which basket numbers may start again.
    scope_columns: tuple[int, ...] = ()
    # Those of them that are blank in some lines.
    scope_with_gaps: tuple[int, ...] = ()
    # Basket columns that count without their time of day.
    day_columns: tuple[int, ...] = ()
    # Where a row holds a basket: the columns by which several rows are one, its id first.
    key_columns: tuple[int, ...] = ()
    # What stands between the items, if a cell holds several.
    list_mark: str | None = None
    # A line with no basket id belongs to the id above it.
    fill_down: bool = False
    # pandas writes 7 as 7.0 in a column that has gaps.
    has_float_codes: bool = False
    # Names come with their counts, as in "tea=2", where a row holds a basket.
    has_counts: bool = False
    # The form of counts that could also be part of a name, as in "2 Tea".
    count_form: re.Pattern[str] | None = None
    # What starts a comment, anywhere among rows that each hold a basket.
    comment_marks: tuple[str, ...] = ()
    # What fills the item columns of a short basket, such as R's NA.
    padding: str | None = None
    # The system whose export this is.
    export: str | None = None
    # What was assumed, as sentences for the owner.
    remarks: tuple[str, ...] = ()

    @property
    def has_independent_rows(self) -> bool:
        """Whether a piece of the file can be read without the pieces before it."""
        order_wide = (self.order_status_column, self.cancelled_column)
        return not (self.fill_down or self.count_form) and order_wide == (None, None)

    def item_cells(self, row: Sequence[_Cell]) -> list[_Cell]:
        """The cells of a row that hold its items."""
        if self.item_columns:
            return [row[column] for column in self.item_columns]
        if self.basket_columns:
            return [cell for column, cell in enumerate(row) if column not in self.basket_columns]
        return list(row)

    def item_name(self, spelling: str) -> str:
        """The name in a cell, without any count or guard. Empty if it names no item."""
        name = tidy(spelling)
        if name == self.padding or _DASHES.fullmatch(name):
            return ""
        if self.has_counts:
            forms = (COUNT_FIRST, COUNT_LAST, COUNT_ASSIGNED)
            if match := next(filter(None, (form.fullmatch(name) for form in forms)), None):
                name = match["name"] if re.match(r"[0.,]*[1-9]", match["count"]) else ""
        if self.has_float_codes and _WHOLE_FLOAT.fullmatch(name):
            return name.removesuffix(".0")
        is_spaced = " " in (self.separator, self.list_mark)
        return "" if is_spaced and _SPMF_MARK.fullmatch(name) else unguard_formula(name)

    def id_title(self) -> str | None:
        """The title of the column that identifies an order on its own, if one does."""
        is_alone = self.kind == "lines" and len(self.basket_columns) == 1 and self.header
        return tidy(self.header[self.basket_columns[0]]) if is_alone else None

    def describe(self) -> str:
        """The layout in words, which complete "read as ..."."""
        joined = f" (basket: {self.titles(self.key_columns)})" if self.key_columns else ""
        if self.kind == "onehot":
            skipped = self.titles(self.basket_columns)
            return "a one-hot table" + (joined or f" (skipping {skipped})" * bool(skipped))
        if self.kind == "baskets":
            words = SEPARATOR_NAMES | {"\n": "line break", COUNTED: "count", BRACKETED: "comma"}
            is_one_column = self.header and len(self.item_columns) == 1
            where = f" in {self.titles(self.item_columns)}" if is_one_column else ""
            mark = words[self.list_mark or self.separator]
            return f"one basket per line{where}, split at {mark}s{joined}"
        roles: dict[str, Sequence[int | None]] = {
            "basket": self.basket_columns,
            "items" if self.list_mark else "item": (*self.item_columns, self.variation_column),
            "quantity": (self.quantity_column,),
            "price": (self.price_column,),
            "line total": (self.total_column,),
            "discount": (self.discount_column,),
        }
        titles = {role: self.titles(columns) for role, columns in roles.items()}
        found = "; ".join(f"{role}: {title}" for role, title in titles.items() if title)
        if self.export:
            return (
                f"{'an' if self.export[0] in 'AEIOUaeiou' else 'a'} {self.export} export ({found})"
            )
        return f"{'lists of items' if self.list_mark else 'order lines'} ({found})"

    def titles(self, columns: Sequence[int | None]) -> str:
        """These columns' titles, for a message."""
        return " + ".join(
            (self.header and tidy(self.header[column])) or f"column {column + 1}"
            for column in columns
            if column is not None
        )
