"""Taking the purchases out of a file's rows, once its layout is known."""

import functools
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from veilmine.reading.baskets import Collector
from veilmine.reading.layout import NO, YES, Layout
from veilmine.reading.names import name_key, split_names
from veilmine.reading.text import Row, TextFile, filled
from veilmine_common.errors import InputError

# -2, (2), 2-, or only zeros; in any currency's notation, so the number itself is never parsed.
_NOT_POSITIVE = re.compile(r"[-\u2212(].*\d.*|.*\d-|\+?[.,]?0[0.,]*(?:[eE][-+]?\d+)?(?: \D*)?")
# What a spreadsheet leaves of an id that was too long for it.
_ROUNDED_ID = re.compile(r"\d[.,]?(\d*)E\+(\d\d)")
_AMOUNT = re.compile(r"-?\d+(?:[.,]\d+)?")


class Purchases:
    def __init__(self, file: TextFile, layout: Layout) -> None:
        self.collector = Collector()
        # Lines that hold no purchase, by the words that complete "lines ...".
        self.left_out: Counter[str] = Counter()
        self._file = file
        self._layout = layout

    def collect(self) -> None:
        {"baskets": self._baskets, "lines": self._lines, "onehot": self._one_hot}[
            self._layout.kind
        ]()

    def _rows(self) -> Iterator[tuple[int, Row]]:
        layout = self._layout
        for line, row in itertools.islice(
            self._file.rows(layout.separator), layout.skipped_rows, None
        ):
            # A header comes again where exports were pasted one under another.
            if row and row != layout.header:
                yield line, row

    def _baskets(self) -> None:
        layout = self._layout
        for basket, (_, row) in enumerate(self._rows()):
            if layout.item_columns:
                row = [row[column] for column in layout.item_columns if column < len(row)]
            elif layout.basket_columns:
                row = [cell for at, cell in enumerate(row) if at not in layout.basket_columns]
            if layout.lists_in_cells:
                row = [name for cell in row for name in split_names(cell)]
            self.collector.add(basket, row)

    def _lines(self) -> None:
        layout = self._layout
        basket_of_id: defaultdict[tuple[str, ...], int] = defaultdict(itertools.count().__next__)
        (item_column,) = layout.item_columns
        width = max(len(layout.header), item_column + 1, max(layout.basket_columns) + 1)
        for line, row in self._rows():
            row = self._fitted(row, width, line)
            basket_id = tuple([row[column].strip() for column in layout.basket_columns])
            if not row[item_column].strip():
                self.left_out["with no item"] += bool(filled(row))
            elif not all(basket_id):
                self.left_out["with no basket id"] += 1
            elif layout.quantity_column is not None and _is_no_sale(row[layout.quantity_column]):
                self.left_out["with a quantity of zero or less"] += 1
            elif layout.void_column is not None and name_key(row[layout.void_column]) in YES:
                self.left_out["marked void"] += 1
            else:
                self.collector.add(basket_of_id[basket_id], (row[item_column],))
        for part in itertools.chain.from_iterable(basket_of_id):
            if (rounded := _ROUNDED_ID.fullmatch(part)) and int(rounded[2]) > max(
                len(rounded[1]), 10
            ):
                raise InputError(
                    f"{self._file.path} has basket ids like {part}: a spreadsheet rounded them, "
                    "which merges baskets. Export the file again, without saving it there."
                )

    def _one_hot(self) -> None:
        header, ids = self._layout.header, self._layout.basket_columns
        columns = [(at, name) for at, name in enumerate(header) if at not in ids and name.strip()]
        for basket, (line, row) in enumerate(self._rows()):
            row = self._fitted(row, len(header), line)
            try:
                self.collector.add(basket, [name for at, name in columns if _is_bought(row[at])])
            except ValueError as error:
                raise InputError(
                    f"Line {line} of {self._file.path} has {error} where a one-hot table has 0 or "
                    "1. Correct it, name an id column with --basket-column, or set --layout."
                ) from None

    def _fitted(self, row: Row, width: int, line: int) -> Row:
        if len(row) > width and self._layout.header and filled(row[width:]):
            raise InputError(
                f"Line {line} of {self._file.path} has {len(row)} cells under a header of {width}. "
                f"Put quotes around any value that holds a {self._layout.separator!r}."
            )
        return row if len(row) >= width else row + [""] * (width - len(row))


@functools.lru_cache(maxsize=4096)
def _is_no_sale(quantity: str) -> bool:
    return bool(_NOT_POSITIVE.fullmatch(name_key(quantity)))


@functools.lru_cache(maxsize=4096)
def _is_bought(cell: str) -> bool:
    mark = name_key(cell)
    if mark in YES or mark in NO:
        return mark in YES
    if _AMOUNT.fullmatch(mark):
        return not _is_no_sale(mark)
    raise ValueError(repr(cell[:40]))
