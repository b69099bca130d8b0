"""The SHARED file: one purchase per line, under fresh basket ids, in a secret order."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from veilmine.hiding.editable_sales import EditableSales
from veilmine.hiding.keys import OwnerKey, line_fingerprints, shuffled_order
from veilmine.io import arrow_text
from veilmine.io.blocks import blocks, in_threads
from veilmine.io.column import looked_up
from veilmine.io.formulas import csv_cell, unguard_formula
from veilmine.io.grouping import stable_order
from veilmine.io.names import name_key
from veilmine.sales.baskets import PurchaseLines
from veilmine_common.errors import HidingError
from veilmine_common.ragged import Ints, Ragged, Words

_BLOCK_BYTES = 2**23


def shuffled_lines(
    sales: EditableSales, kept: PurchaseLines | None, key: OwnerKey, item_words: Words
) -> PurchaseLines:
    """The lines to write, in their final order. `kept` has the same with their kept cells."""
    if kept is None:
        contents = sales.contents().without_empty_rows()
        return lines_of(contents.reordered(shuffled_order(key, contents.row_sums(item_words))))
    filled = np.flatnonzero(sales.lengths)
    fingerprints = line_fingerprints(key, kept, len(sales.lengths), item_words)[filled]
    fresh = np.zeros(len(sales.lengths), dtype=np.int32)
    fresh[filled[shuffled_order(key, fingerprints)]] = np.arange(len(filled))
    lines = PurchaseLines(looked_up(fresh, kept.baskets), kept.items, kept.columns)
    # Repeated lines go by their texts, since the order in the export could tell.
    ranks = [
        looked_up(np.unique(each.texts, return_inverse=True)[1].astype(np.int32), each.codes)
        for each in lines.columns.values()
    ]
    return lines.at(stable_order([lines.baskets, lines.items, *ranks[::-1]]))


def lines_of(contents: Ragged) -> PurchaseLines:
    """A line for each purchase of these baskets, with no other column."""
    return PurchaseLines(contents.row_of_each_value(), contents.values, {})


def write_shared(parts: Iterable[PurchaseLines], names: Sequence[str], path: Path) -> None:
    """Write the file from parts in their final order, each with its baskets numbered from 0."""
    items, first_id = _cells(names), 1
    with path.open("wb") as file:
        for lines in parts:
            if not file.tell():
                titles = map(csv_cell, ("basket", "item", *lines.columns))
                file.write(f"{','.join(titles)}\n".encode())
            file.writelines(_as_text(lines, items, first_id))
            first_id += int(lines.baskets.max(initial=-1)) + 1


def read_shared(path: Path, names: Sequence[str]) -> EditableSales:
    """The file read strictly, every line of it, with its items numbered as in `names`."""
    text = pa.dictionary(pa.int32(), pa.string())
    wanted = csv.ConvertOptions(
        column_types={"basket": pa.int32(), "item": text}, include_columns=["basket", "item"]
    )
    try:
        table = csv.read_csv(path, csv.ReadOptions(block_size=_BLOCK_BYTES), convert_options=wanted)
    except pa.ArrowInvalid:
        raise HidingError("The output did not read back as CSV, so no file was kept.") from None
    item_of_name = item_finder(names)
    item_of_cell = functools.cache(lambda cell: item_of_name(unguard_formula(cell)))

    def pairs_in(block: Any) -> tuple[Ints, Ints]:
        cells = block["item"]
        items = np.fromiter(map(item_of_cell, cells.dictionary.to_pylist()), np.int32)
        ids, codes = (
            np.from_dlpack(each).view(np.int32) for each in (block["basket"], cells.indices)
        )
        return ids - 1, items[codes]

    baskets = pc.max(table["basket"]).as_py() or 0
    pairs = map(pairs_in, table.to_batches())
    return EditableSales(Ragged.from_blocks_of_pairs(pairs, len(table), baskets), len(names))


def item_finder(names: Sequence[str]) -> Callable[[str], int]:
    """A function that gives the position in `names` of a name that was read back."""
    item_of_key = {name_key(name): item for item, name in enumerate(names)}

    def item_of(name: str) -> int:
        if (item := item_of_key.get(name_key(name))) is None:
            raise HidingError(
                "An item did not read back as written, so no file was kept. Rename it."
            )
        return item

    return item_of


def _cells(texts: Iterable[str]) -> arrow_text.TextArray:
    return arrow_text.from_strings(list(map(csv_cell, texts)))


def _as_text(
    lines: PurchaseLines, items: arrow_text.TextArray, first_id: int
) -> Iterator[memoryview]:
    columns = [(_cells(column.texts), column.codes) for column in lines.columns.values()]

    def of_block(rows: slice) -> memoryview:
        parts = [arrow_text.from_numbers(lines.baskets[rows].astype(np.int64) + first_id)]
        for cells, codes in [(items, lines.items), *columns]:
            parts += [",", arrow_text.picked(cells, codes[rows])]
        return arrow_text.as_bytes(arrow_text.concatenated(*parts, "\n"))

    return in_threads(of_block, blocks(len(lines.items)))
