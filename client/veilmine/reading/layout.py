"""How a file holds its baskets."""

from dataclasses import dataclass, field

from veilmine.reading.text import Row

LAYOUTS = ("baskets", "lines", "onehot")
SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": " "}

# The cells of a one-hot table, and of a void column.
YES = frozenset({"1", "1.0", "true", "t", "yes", "y", "x"})
NO = frozenset({"0", "0.0", "false", "f", "no", "n", ""})


@dataclass(frozen=True)
class Hints:
    """What the owner said about the file. Columns are names, or numbers from 1."""

    layout: str | None = None
    separator: str | None = None
    basket_columns: tuple[str, ...] = ()
    item_column: str | None = None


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
    void_column: int | None = None
    # Whether a cell holds several items, with commas between them.
    lists_in_cells: bool = False

    def describe(self) -> str:
        if self.kind == "onehot":
            return "a one-hot table"
        if self.kind == "baskets":
            word = next(word for word, mark in SEPARATORS.items() if mark == self.separator)
            return f"one basket per line, split at {'comma' if self.lists_in_cells else word}s"
        baskets, items = self._titles(self.basket_columns), self._titles(self.item_columns)
        return f"order lines (basket: {baskets}; item: {items})"

    def _titles(self, columns: tuple[int, ...]) -> str:
        return " + ".join(
            self.header[column].strip() if self.header else f"column {column + 1}"
            for column in columns
        )
