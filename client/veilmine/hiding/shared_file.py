"""The SHARED file: one purchase per line, under fresh basket ids, in a secret order."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

from veilmine import arrow_text
from veilmine.hiding.sales import Sales
from veilmine.reading.assembly import assemble
from veilmine.reading.baskets import Lines
from veilmine.reading.formulas import csv_cell
from veilmine.reading.names import name_key
from veilmine.reading.reader import SalesFile
from veilmine_common.errors import HidingError
from veilmine_common.ragged import Ints, Ragged

_LINES_AT_ONCE = 2**18


def write_shared(lines: Lines, names: Sequence[str], path: Path) -> None:
    """The lines must be in their final order, with their baskets numbered from 0."""
    with path.open("wb") as file:
        file.write(_header(lines.columns))
        _write_lines(file, lines, _item_cells(names))


def write_blocks(blocks: Iterable[Ragged], names: Sequence[str], path: Path) -> None:
    items, written = _item_cells(names), 0
    with path.open("wb") as file:
        file.write(_header(()))
        for block in blocks:
            baskets = block.row_of_each_value().astype(np.int64) + written
            _write_lines(file, Lines(baskets, block.values, {}), items)
            written += len(block)


def as_sales(path: Path) -> SalesFile:
    return SalesFile(path, "lines", basket_column="basket", item_column="item", separator="comma")


def read_shared(path: Path, names: Sequence[str]) -> Sales:
    """The file as a recipient reads it, with its items numbered as in `names`.

    Every line counts: without the quantities, a kept column can make a sale look like a refund.
    """
    reader = as_sales(path).reader()
    reader = replace(reader, hints=replace(reader.hints, takes_every_line=True))
    baskets = assemble(reader.parts_of_file(path), (), None)
    return Sales(renumbered(positions(baskets.items, names), baskets.contents), len(names))


def positions(read_back: Sequence[str], names: Sequence[str]) -> Ints:
    item_of_key = {name_key(name): item for item, name in enumerate(names)}
    items = np.array([item_of_key.get(name_key(name), -1) for name in read_back], dtype=np.int32)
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
    for start in range(0, len(lines.items), _LINES_AT_ONCE):
        rows = slice(start, start + _LINES_AT_ONCE)
        parts = [arrow_text.from_numbers(lines.baskets[rows] + 1)]
        for cells, codes in columns:
            parts += [",", arrow_text.picked(cells, codes[rows])]
        file.write(arrow_text.as_bytes(arrow_text.joined(*parts, "\n")))
