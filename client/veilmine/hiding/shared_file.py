"""The SHARED file: one purchase per line, under fresh basket ids, in a secret order."""

import csv
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from veilmine.hiding.sales import Sales
from veilmine.randomness import shuffled_rows
from veilmine.reading.names import guard_formula, name_key
from veilmine.reading.reader import read_baskets
from veilmine_common.errors import HidingError
from veilmine_common.ragged import Ragged

_ROWS_PER_BLOCK = 2**16


def write_shared(sales: Sales, names: Sequence[str], path: Path) -> None:
    contents = shuffled_rows(sales.contents())
    cells = np.array([guard_formula(name) for name in names], dtype=object)
    basket_ids = contents.row_of_each_value() + 1
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(("basket", "item"))
        for start in range(0, len(basket_ids), _ROWS_PER_BLOCK):
            block = slice(start, start + _ROWS_PER_BLOCK)
            items = cells[contents.values[block]]
            writer.writerows(zip(basket_ids[block].tolist(), items, strict=True))


def read_shared(path: Path, names: Sequence[str]) -> Sales:
    """The file as a recipient reads it, with its items numbered as in `names`."""
    baskets = read_baskets(path, layout="lines")
    item_of_key = {name_key(name): item for item, name in enumerate(names)}
    items = np.array([item_of_key.get(name_key(name), -1) for name in baskets.items])
    if (items < 0).any():
        raise HidingError("An item did not read back as written, so no file was kept. Rename it.")
    rows = baskets.contents
    contents = Ragged.from_pairs(rows.row_of_each_value(), items[rows.values], len(rows))
    return Sales(contents, len(names))
