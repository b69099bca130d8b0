"""How a file holds its baskets."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from veilmine.reading.names import tidy, unguard_formula
from veilmine.reading.text import Row

_Cell = TypeVar("_Cell")

LAYOUTS = ("baskets", "lines", "onehot")
SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": " "}

# The cells of a one-hot table, and of a void column.
YES = frozenset({"1", "1.0", "true", "t", "yes", "y", "x", "\u2713", "\u2714"})
NO = frozenset({"0", "0.0", "false", "f", "no", "n", ""})
# SPMF ends an itemset with -1 and a sequence with -2.
_SPMF_MARKS = {"-1", "-2"}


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

    @property
    def columns(self) -> list[str]:
        return [*self.basket_columns, *([self.item_column] if self.item_column else [])]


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
    # At most one of these two: the price of one unit, or of the whole line.
    price_column: int | None = None
    total_column: int | None = None
    void_column: int | None = None
    # Say whether a line is a sale or a refund.
    status_columns: tuple[int, ...] = ()
    # Such as the date or the shop, within which basket numbers may start again.
    scope_columns: tuple[int, ...] = ()
    # What stands between the items, if a cell holds several.
    list_mark: str | None = None

    def item_cells(self, row: Sequence[_Cell]) -> list[_Cell]:
        if self.item_columns:
            return [row[column] for column in self.item_columns]
        if self.basket_columns:
            return [cell for column, cell in enumerate(row) if column not in self.basket_columns]
        return list(row)

    def item_name(self, spelling: str) -> str:
        """Empty for a cell that names no item."""
        name = tidy(spelling)
        return "" if self.separator == " " and name in _SPMF_MARKS else unguard_formula(name)

    def id_title(self) -> str | None:
        """Of the column that identifies an order on its own, if one does."""
        is_alone = self.kind == "lines" and len(self.basket_columns) == 1
        return tidy(self.header[self.basket_columns[0]]) if is_alone else None

    def describe(self) -> str:
        if self.kind == "onehot":
            ids = f" (basket: {self._titles(self.basket_columns)})" if self.basket_columns else ""
            return f"a one-hot table{ids}"
        if self.kind == "baskets":
            words = {mark: word for word, mark in SEPARATORS.items()} | {"\n": "line break"}
            return f"one basket per line, split at {words[self.list_mark or self.separator]}s"
        single = {
            "quantity": self.quantity_column,
            "price": self.price_column,
            "line total": self.total_column,
        }
        roles = {"basket": self.basket_columns, "item": self.item_columns}
        roles |= {role: (column,) for role, column in single.items() if column is not None}
        found = [f"{role}: {self._titles(columns)}" for role, columns in roles.items() if columns]
        return f"order lines ({'; '.join(found)})"

    def _titles(self, columns: tuple[int, ...]) -> str:
        return " + ".join(
            (self.header and self.header[column].strip()) or f"column {column + 1}"
            for column in columns
        )
