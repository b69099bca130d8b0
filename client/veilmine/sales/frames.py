"""Data frames, and one-hot tables held by column. Neither pandas nor polars is imported."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from veilmine.io import arrow_text, columnar
from veilmine.io.column import Column
from veilmine.io.formulas import unguard_formula
from veilmine.io.names import column_position, tidy
from veilmine.io.text import TextFile
from veilmine.io.values import cell_text
from veilmine.sales import headers
from veilmine.sales.detection.id_columns import key_columns
from veilmine.sales.detection.sample import SAMPLE_ROWS
from veilmine.sales.exclusions import NO_ITEM
from veilmine.sales.layout import Layout
from veilmine.sales.options import SalesOptions
from veilmine.sales.purchases import Part, Purchases
from veilmine_common.errors import InputError
from veilmine_common.ragged import Ints

# Where a column of numbers is not zero, and its values there. None for any other column.
NonZero = tuple[Ints, NDArray[Any]] | None

_NAME = "the frame"


def as_text(frame: Any) -> TextFile:
    """The frame as a table, whose layout is then detected as in a file. Named indexes count."""
    lists: list[int] = []
    if _is_pandas(frame):
        if any(name is not None and name not in frame.columns for name in frame.index.names):
            frame = frame.reset_index(allow_duplicates=True)
        columns = [cells for _, cells in frame.items()]
        lists = [at for at, cells in enumerate(columns) if _holds_lists(cells)]
        table = pa.table(list(map(_from_pandas, columns)), names=_titles(frame))
    else:
        table = _as_arrow(frame)
    if not table.num_columns or not table.num_rows:
        raise InputError("The frame is empty. Give one with sales in it.")
    file = columnar.read_arrow(Path(_NAME), table)
    return replace(file, list_columns=(*lists, *file.list_columns))


def one_hot_frame(frame: Any, options: SalesOptions) -> Part | None:
    """The frame's purchases, if it is plainly one-hot."""
    columns: Iterable[NonZero]
    if _is_pandas(frame):
        titles, columns = _titles(frame), (_non_zero_in_pandas(each) for _, each in frame.items())
        part = _one_hot(
            _NAME, titles, columns, lambda at: frame.iloc[:SAMPLE_ROWS, at].tolist(), options
        )
    else:
        table = _as_arrow(frame)
        titles, columns = table.column_names, map(_non_zero, table.columns)
        part = _one_hot(
            _NAME, titles, columns, lambda at: table[at][:SAMPLE_ROWS].to_pylist(), options
        )
    return part and replace(part, basket_count=len(frame))


def one_hot_parquet(file: TextFile, options: SalesOptions) -> Part | None:
    """The file's purchases, if it is plainly one-hot.

    It is read a column at a time, so that memory grows with the purchases alone.
    """
    rows, batches = [row for _, row in file.rows(",")], file.typed_batches
    if not batches or file.list_columns or len(rows) < 2:
        return None
    titles, size = list(map(unguard_formula, rows[0])), 0

    def non_zero(position: int) -> NonZero:
        nonlocal size
        cells = pa.chunked_array([arrays[0] for arrays in batches([position])])
        size = len(cells)
        return _non_zero(cells)

    columns = map(non_zero, range(len(titles)))
    if part := _one_hot(
        file.name, titles, columns, lambda at: [row[at] for row in rows[1:]], options
    ):
        part.purchases.left_out[NO_ITEM] += size - len(np.unique(part.purchases.baskets))
    return part


def _may_be_one_hot(titles: list[str], options: SalesOptions) -> bool:
    if options.layout not in (None, "onehot") or options.item_column or options.skip_lines:
        return False
    if options.needs_other_columns:
        return False
    return bool(options.layout) or not all(
        headers.matching(titles, tiers) for tiers in (headers.BASKET[:2], headers.ITEM)
    )


def _one_hot(
    name: str,
    titles: list[str],
    columns: Iterable[NonZero],
    top: Callable[[int], Any],
    options: SalesOptions,
) -> Part | None:
    """The purchases, if every column but the ids is of 0 and 1, or of declared quantities.

    A table whose rows are voided or joined is not read here. `top` gives a column's first cells.
    """
    if not _may_be_one_hot(titles, options):
        return None
    given = [column_position(titles, title) for title in options.basket_column]
    if None in given:
        return None
    ids, bought = [], {}
    for at, column in enumerate(columns):
        is_marks = column is not None and bool((column[1] == 1).all())
        is_certain = headers.matching([titles[at]], headers.BASKET[:2])
        is_void = headers.matching([titles[at]], headers.VOID)
        if column is None and headers.matching([titles[at]], headers.STATUS):
            return None
        if is_void and (column is None or len(column[0])):
            return None
        if (
            at in given
            or is_void
            or is_certain
            or (not is_marks and headers.is_about_basket(titles[at]))
        ):
            ids.append(at)
        elif column is not None and (is_marks or options.layout):
            bought[at] = column[0][column[1] > 0]
        else:
            return None
    if not bought or key_columns(titles, ids, lambda at: list(map(cell_text, top(at))), options):
        return None
    items = np.repeat(np.array(list(bought), dtype=np.int32), list(map(len, bought.values())))
    baskets = np.concatenate(list(bought.values()), dtype=np.int32)
    how = Layout("onehot", ",", header=titles, basket_columns=tuple(ids)).describe()
    return Part(name, how, Purchases(baskets, Column(items, list(map(tidy, titles)))))


def _non_zero(cells: Any) -> NonZero:
    kind = cells.type
    if not (pa.types.is_boolean(kind) or pa.types.is_integer(kind) or pa.types.is_floating(kind)):
        return None
    # Read from the buffers, because Arrow's own converter imports pandas.
    numbers = cells.cast(pa.float64(), safe=False).combine_chunks()
    is_known = np.from_dlpack(numbers.is_valid().cast(pa.uint8())).view(np.bool_)
    return _without_zeros(np.flatnonzero(is_known), np.from_dlpack(numbers.drop_null()))


def _non_zero_in_pandas(cells: Any) -> NonZero:
    cells = cells.infer_objects()
    if cells.dtype.kind not in "biuf":
        return None
    if hasattr(cells.dtype, "fill_value") and not cells.array.fill_value > 0:
        return _without_zeros(cells.array.sp_index.indices, cells.array.sp_values)
    return _without_zeros(np.arange(len(cells)), cells.to_numpy(float, na_value=0))


def _without_zeros(rows: Ints, values: NDArray[Any]) -> NonZero:
    is_kept = (values != 0) & (values == values)
    return rows[is_kept], values[is_kept]


def _is_pandas(frame: Any) -> bool:
    return hasattr(frame, "iloc")


def _titles(frame: Any) -> list[str]:
    """The frame's titles. Of one such as ("Quantity", "Tea") from `unstack`, the last part."""
    return [cell_text(each[-1] if isinstance(each, tuple) else each) for each in frame.columns]


def _as_arrow(frame: Any) -> Any:
    try:
        return pa.RecordBatchReader.from_stream(frame).read_all()
    except pa.ArrowException as error:
        raise InputError(f"The frame cannot be read ({error}). Give plain columns.") from None


def _holds_lists(cells: Any) -> bool:
    return cells.dtype == object and any(map(_is_list, cells.dropna().iloc[:1]))


def _is_list(cell: object) -> bool:
    return isinstance(cell, Collection) and not isinstance(cell, str | bytes | Mapping)


def _from_pandas(cells: Any) -> Any:
    if hasattr(cells.dtype, "fill_value"):
        cells = cells.sparse.to_dense()
    if cells.dtype != object:
        try:
            return pa.array(cells, from_pandas=True)
        except (pa.ArrowException, TypeError):
            cells = cells.astype(object)
    return arrow_text.from_strings(list(_texts(cells)))


def _texts(cells: Any) -> Iterator[str]:
    """One column may mix numbers with text."""
    for cell, is_missing in zip(cells.tolist(), cells.isna().tolist(), strict=True):
        if isinstance(cell, str) or is_missing:
            yield "" if is_missing else cell
        else:
            yield cell_text(list(cell) if _is_list(cell) else cell)
