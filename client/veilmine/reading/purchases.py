"""Taking the purchases out of a file's rows, once its layout is known."""

import functools
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from veilmine.reading.baskets import Collector
from veilmine.reading.layout import NO, YES, Layout
from veilmine.reading.names import name_key, quoted, split_names
from veilmine.reading.text import Row, TextFile, filled
from veilmine_common.errors import InputError

# -2, (2), 2-, or only zeros; in any country's notation, so the number itself is never parsed.
_NOT_POSITIVE = re.compile(r"'?[-\u2013\u2212(].*\d.*|.*\d-|\+?[.,]?0[0.,]*(?:e[-+]?\d+)?(?: \D*)?")
_REVERSAL = re.compile(r"(refund|return|void)(ed)?")
_TOTALS = {"total", "totals", "grand total"}
# What a spreadsheet leaves of an id that was too long for it.
_ROUNDED_ID = re.compile(r"\d[.,]?(\d*)E\+(\d\d)")
_AMOUNT = re.compile(r"-?\d+(?:[.,]\d+)?(?:e[-+]?\d+)?")
_TIME_OF_DAY = re.compile(r"[ T]\d\d?:\d\d.*")

_key = functools.lru_cache(maxsize=4096)(name_key)


class Purchases:
    def __init__(self, file: TextFile, layout: Layout) -> None:
        self.collector = Collector()
        # Lines that hold no purchase, by the words that complete "lines ...".
        self.left_out: Counter[str] = Counter()
        self._file = file
        self._layout = layout

    def collect(self) -> None:
        collectors = {"baskets": self._baskets, "lines": self._lines, "onehot": self._one_hot}
        collectors[self._layout.kind]()

    def _rows(self) -> Iterator[tuple[int, Row]]:
        header = self._layout.header
        rows = self._file.rows(self._layout.separator)
        for line, row in itertools.islice(rows, self._layout.skipped_rows, None):
            # A header comes again where exports were pasted together, perhaps after a BOM.
            if row and [row[0].lstrip("\ufeff"), *row[1:]] != header:
                yield line, row

    def _baskets(self) -> None:
        layout = self._layout
        for basket, (line, row) in enumerate(self._rows()):
            if layout.item_columns:
                row = self._fitted(row, max(len(layout.header), max(layout.item_columns) + 1), line)
            cells = layout.item_cells(row)
            if layout.list_mark == ",":
                cells = [name for cell in cells for name in split_names(cell)]
            elif layout.list_mark:
                cells = [name for cell in cells for name in cell.split(layout.list_mark)]
            self.collector.add(basket, cells)

    def _lines(self) -> None:
        layout = self._layout
        basket_of_id: defaultdict[tuple[str, ...], int] = defaultdict(itertools.count().__next__)
        scopes = {column: _Scope() for column in layout.scope_columns}
        (item_column,) = layout.item_columns
        width = max(len(layout.header), item_column + 1, max(layout.basket_columns) + 1)
        for line, row in self._rows():
            row = self._fitted(row, width, line)
            basket_id = tuple([row[column].strip() for column in layout.basket_columns])
            if reason := self._why_no_purchase(row, basket_id):
                self.left_out[reason] += bool(filled(row))
                continue
            basket = basket_of_id[basket_id]
            self.collector.add(basket, (row[item_column],))
            for column, scope in scopes.items():
                scope.see(basket, row[column])
        self._refuse_rounded(part for basket_id in basket_of_id for part in basket_id)
        for column, scope in scopes.items():
            if scope.splits_many_baskets():
                wider, ids = (layout.header[at].strip() for at in (column, *layout.basket_columns))
                raise InputError(
                    f"In {self._file.path} the same {ids} comes with more than one {wider}. If its "
                    f"numbers start again, add --basket-column {quoted(f'{wider},{ids}')}; "
                    f"if not, add --basket-column {quoted(ids)}."
                )

    def _why_no_purchase(self, row: Row, basket_id: tuple[str, ...]) -> str | None:
        layout = self._layout
        if not row[layout.item_columns[0]].strip():
            return "with no item"
        if not all(basket_id):
            return "with no basket id"
        if basket_id[0].lower() in _TOTALS:
            return "of totals"
        if layout.quantity_column is not None and _is_no_sale(row[layout.quantity_column]):
            return "with a quantity of zero or less"
        if layout.void_column is not None and _key(row[layout.void_column]) in YES:
            return "marked void or refunded"
        if layout.type_column is not None and _REVERSAL.fullmatch(_key(row[layout.type_column])):
            return "marked void or refunded"
        return None

    def _refuse_rounded(self, ids: Iterable[str]) -> None:
        for rounded in filter(None, map(_ROUNDED_ID.fullmatch, ids)):
            if int(rounded[2]) > max(len(rounded[1]), 10):
                raise InputError(
                    f"{self._file.path} has basket ids like {rounded[0]}: a spreadsheet rounded "
                    "them, which merges baskets. Export the file again, without saving it there."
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
                    "1. Correct it, or skip its column with --layout onehot --basket-column."
                ) from None

    def _fitted(self, row: Row, width: int, line: int) -> Row:
        if len(row) > width and self._layout.header and filled(row[width:]):
            raise InputError(
                f"Line {line} of {self._file.path} has {len(row)} cells under a header of {width}. "
                f"Put quotes around any value that holds a {self._layout.separator!r}."
            )
        return row if len(row) >= width else row + [""] * (width - len(row))


class _Scope:
    """A date or a shop. One basket seldom has two, unless basket numbers are used again."""

    def __init__(self) -> None:
        self._first_value: list[str] = []
        self._split: set[int] = set()

    def see(self, basket: int, value: str) -> None:
        if basket == len(self._first_value):
            self._first_value.append(value)
        elif value != (first := self._first_value[basket]):
            days = {name_key(_TIME_OF_DAY.sub("", cell)) for cell in (first, value)} - {""}
            if len(days) > 1:
                self._split.add(basket)

    def splits_many_baskets(self) -> bool:
        # A few may straddle midnight.
        return 20 * len(self._split) > len(self._first_value)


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
