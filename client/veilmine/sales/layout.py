"""Refusals of an unclear file, with flags for each way to read it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from veilmine.io.formulas import unguard_formula
from veilmine.io.names import column_position, tidy
from veilmine.io.text import SEPARATORS, Row
from veilmine.sales import headers
from veilmine_common.errors import InputError

# MERGED: How a file holds its baskets.

_Cell = TypeVar("_Cell")

# A layout is judged by this many of the first rows.
SAMPLE_ROWS = 1000
LAYOUTS = ("baskets", "lines", "onehot")
# The `list_mark` of lists that count each item, as in "2x Tea, 1x Jam".
COUNTED = "\u00d7"
# That of lists as Python and JSON write them.
BRACKETED = "["

# The cells of a one-hot table, and of a void column.
YES, NO = headers.YES, headers.NO
# What stands in place of an id, on a row that adds up the others.
TOTALS = frozenset({"total", "totals", "grand total", "subtotal"})
# What databases, spreadsheets, pandas and eBay write for a missing value, in lower case.
MISSING = frozenset({"null", "\\n", "n/a", "#n/a", "nan", "<na>", "--"})
# SPMF ends an itemset with -1 and a sequence with -2, and may start one with its time.
_SPMF_MARK = re.compile(r"-[12]|<\d+>")
# "2 x Tea". WooCommerce puts an apostrophe before a minus, and may give no name.
COUNT_FIRST = re.compile(
    r"'*(?P<count>-?\d+(?:[.,]\d+)?) ?[\u00d7xX](?: |$|(?=[A-Z][a-z]))(?P<name>.*)"
)
# "Tea x 2" and "Tea x2", but not "Print 8 x 10" or "BMW X5".
COUNT_LAST = re.compile(
    r"(?P<name>.+) (?:(?<!\d )|(?!. ))\(?(?:[\u00d7x] ?|X )(?P<count>\d+(?:[.,]\d+)?)\)?"
)
# As in Orange's basket files.
COUNT_ASSIGNED = re.compile(r"(?P<name>[^=]*[^= ]) ?= ?(?P<count>\d+(?:\.\d+)?)")
_DASHES = re.compile("--+|[\u2013\u2014]+")
_WHOLE_FLOAT = re.compile(r"\d+\.0")


@dataclass(frozen=True)
class Hints:
    """What the owner said about the file. Columns are names, or numbers from 1."""

    layout: str | None = None
    separator: str | None = None
    basket_columns: tuple[str, ...] = ()
    item_column: str | None = None
    quantity_column: str | None = None
    price_column: str | None = None
    total_column: str | None = None
    skip_lines: int | None = None
    fill_down: bool = False
    counts: bool | None = None
    # Then an order may be in another file too.
    is_one_of_several: bool = False

    @property
    def columns(self) -> list[str]:
        return [*self.basket_columns, *([self.item_column] if self.item_column else [])]

    @property
    def trusts_first_row(self) -> bool:
        return self.layout == "baskets" or self.skip_lines is not None


@dataclass(frozen=True)
class Layout:
    kind: str
    separator: str
    # Rows before the data: titles, then the header if there is one.
    skipped_rows: int = 0
    header: Row = field(default_factory=list)
    basket_columns: tuple[int, ...] = ()
    # Empty means every column that is not a basket column.
    item_columns: tuple[int, ...] = ()
    quantity_column: int | None = None
    # How much of the line's quantity came back, or was cancelled.
    returned_columns: tuple[int, ...] = ()
    # At most one of these two: the price of one unit, or of the whole line.
    price_column: int | None = None
    total_column: int | None = None
    # What was taken off the line as a whole, with either sign, if its money is before discounts.
    discount_column: int | None = None
    # Its title does not say whether it holds money or rates.
    is_discount_unclear: bool = False
    currency_column: int | None = None
    void_columns: tuple[int, ...] = ()
    # Say whether a line is a sale or a refund.
    status_columns: tuple[int, ...] = ()
    # Those of them in which "Return" is a kind of ticket.
    fare_columns: tuple[int, ...] = ()
    # The status of a sale, where other rows may be fees or payouts.
    sale_type: str | None = None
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
        if self.item_columns:
            return [row[column] for column in self.item_columns]
        if self.basket_columns:
            return [cell for column, cell in enumerate(row) if column not in self.basket_columns]
        return list(row)

    def item_name(self, spelling: str) -> str:
        """Empty for a cell that names no item."""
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
        """Of the column that identifies an order on its own, if one does."""
        is_alone = self.kind == "lines" and len(self.basket_columns) == 1 and self.header
        return tidy(self.header[self.basket_columns[0]]) if is_alone else None

    def describe(self) -> str:
        joined = f" (basket: {self.titles(self.key_columns)})" if self.key_columns else ""
        if self.kind == "onehot":
            skipped = self.titles(self.basket_columns)
            return "a one-hot table" + (joined or f" (skipping {skipped})" * bool(skipped))
        if self.kind == "baskets":
            words = {mark: word for word, mark in SEPARATORS.items()} | {"\n": "line break"}
            is_one_column = self.header and len(self.item_columns) == 1
            where = f" in {self.titles(self.item_columns)}" if is_one_column else ""
            words |= {COUNTED: "count", BRACKETED: "comma"}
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
        return " + ".join(
            (self.header and tidy(self.header[column])) or f"column {column + 1}"
            for column in columns
            if column is not None
        )


# Between double quotes, no shell changes these. A comma would part two columns.
_SAFE_TITLE = re.compile(r"[^-\"$`\\!%,\u201c-\u201e][^\"$`\\!%,\u201c-\u201e]{0,59}")


class Choice(NamedTuple):
    # Completes "If ...".
    condition: str
    # Fields of `Hints`.
    options: dict[str, Any]


class UnclearError(InputError):
    """The file can be read in several ways."""

    def __init__(self, doubt: str, choices: Iterable[Choice] = ()) -> None:
        self.doubt, self.choices = doubt, list(choices)
        advice = "; if ".join(f"{when}, add {_flags(options)}" for when, options in self.choices)
        super().__init__(f"{doubt} If {advice}." if advice else doubt)


def column_names(header: Row, columns: Iterable[int]) -> tuple[str, ...]:
    """Each column as a flag can name it: by its title where that is safe, or else by its number."""
    titles = ((at, tidy(header[at]) if at < len(header) else "") for at in columns)
    return tuple(
        title
        if _SAFE_TITLE.fullmatch(title)
        and not title.isdecimal()
        and column_position(header, title) == at
        else str(at + 1)
        for at, title in titles
    )


def _flags(options: dict[str, Any]) -> str:
    words = []
    for name, value in options.items():
        flag = ("--no-" if value is False else "--") + name.replace("_", "-").replace(
            "columns", "column"
        )
        text = ",".join(value) if isinstance(value, tuple) else str(value)
        if name == "separator":
            text = next(word for word, mark in SEPARATORS.items() if mark == value)
        elif "column" in name and not text.isdecimal():
            text = f'"{text}"'
        if value != ():
            words.append(flag if isinstance(value, bool) else f"{flag} {text}")
    return " ".join(words)
