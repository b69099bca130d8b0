"""The SHARED file: one purchase per line, under fresh basket ids, in a secret order."""

import functools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from veilmine.hiding.sales import Sales
from veilmine.io import arrow_text
from veilmine.io.blocks import blocks, in_threads
from veilmine.io.formulas import csv_cell, unguard_formula
from veilmine.io.names import name_key
from veilmine.sales.baskets import Lines
from veilmine.sales.reader import SalesFile
from veilmine_common.errors import HidingError
from veilmine_common.ragged import Ints, Ragged

_BLOCK_BYTES = 2**23


def write_shared(lines: Lines, names: Sequence[str], path: Path) -> None:
    """The lines must be in their final order, with their baskets numbered from 0."""
    with path.open("wb") as file:
        file.write(_header(lines.columns))
        _write_lines(file, lines, _item_cells(names))


def write_blocks(parts: Iterable[Ragged], names: Sequence[str], path: Path) -> None:
    items, written = _item_cells(names), 0
    with path.open("wb") as file:
        file.write(_header(()))
        for block in parts:
            baskets = block.row_of_each_value().astype(np.int64) + written
            _write_lines(file, Lines(baskets, block.values, {}), items)
            written += len(block)


def as_sales(path: Path) -> SalesFile:
    return SalesFile(path, "lines", basket_column="basket", item_column="item", separator="comma")


def read_shared(path: Path, names: Sequence[str]) -> Sales:
    """The file read strictly, every line of it, with its items numbered as in `names`."""
    text = pa.dictionary(pa.int32(), pa.string())
    wanted = csv.ConvertOptions(
        column_types={"basket": pa.int32(), "item": text}, include_columns=["basket", "item"]
    )
    try:
        table = csv.read_csv(path, csv.ReadOptions(block_size=_BLOCK_BYTES), convert_options=wanted)
    except pa.ArrowInvalid:
        raise HidingError("The output did not read back as CSV, so no file was kept.") from None
    item_of_key = _items_by_key(names)
    item_of_cell = functools.cache(
        lambda cell: item_of_key.get(name_key(unguard_formula(cell)), -1)
    )

    def pairs_in(block: Any) -> tuple[Ints, Ints]:
        cells = block["item"]
        items = _all_known(map(item_of_cell, cells.dictionary.to_pylist()))
        ids, codes = (
            np.from_dlpack(each).view(np.int32) for each in (block["basket"], cells.indices)
        )
        return ids - 1, items[codes]

    baskets = pc.max(table["basket"]).as_py() or 0
    pairs = map(pairs_in, table.to_batches())
    return Sales(Ragged.from_blocks_of_pairs(pairs, len(table), baskets), len(names))


def positions(read_back: Sequence[str], names: Sequence[str]) -> Ints:
    item_of_key = _items_by_key(names)
    return _all_known(item_of_key.get(name_key(name), -1) for name in read_back)


def _items_by_key(names: Sequence[str]) -> dict[str, int]:
    return {name_key(name): item for item, name in enumerate(names)}


def _all_known(numbers: Iterable[int]) -> Ints:
    items = np.fromiter(numbers, np.int32)
    if (items < 0).any():
        raise HidingError("An item did not read back as written, so no file was kept. Rename it.")
    return items


def renumbered(new_numbers: Ints, contents: Ragged) -> Ragged:
    # Both lists of names are in alphabetical order, so each basket stays ascending.
    return Ragged(contents.starts, new_numbers[contents.values])


def _header(other_columns: Iterable[str]) -> bytes:
    return (",".join(map(csv_cell, ("basket", "item", *other_columns))) + "\n").encode()


def _item_cells(names: Sequence[str]) -> arrow_text.Texts:
    return arrow_text.from_strings(list(map(csv_cell, names)))


def _write_lines(file: BinaryIO, lines: Lines, items: arrow_text.Texts) -> None:
    columns = [(items, lines.items)]
    for column in lines.columns.values():
        columns.append((arrow_text.from_strings(list(map(csv_cell, column.texts))), column.codes))

    def as_text(rows: slice) -> memoryview:
        parts = [arrow_text.from_numbers(lines.baskets[rows] + 1)]
        for cells, codes in columns:
            parts += [",", arrow_text.picked(cells, codes[rows])]
        return arrow_text.as_bytes(arrow_text.joined(*parts, "\n"))

    file.writelines(in_threads(as_text, blocks(len(lines.items))))
