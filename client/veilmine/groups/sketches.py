"""Sets as vectors that can be added. A record is a row of elements of the field `FIELD_32`.

The sum of the members' `table_of` gives the union of their records. `bloom_cells` gives a record's
cells in a Bloom filter.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from veilmine_common.protocol.fields import FIELD_32
from veilmine_common.ragged import Ints, Mask, Words

# Peeling a table in which each record has four cells needs 1.3 cells for a record.
_CELLS_OF_RECORD = 4
_LOAD, _SPARE_CELLS = 1.4, 60


def table_length(capacity: int, width: int) -> int:
    """The elements of a table that has room for this many records of this width."""
    part = math.ceil((_LOAD * capacity + _SPARE_CELLS) / _CELLS_OF_RECORD)
    return _CELLS_OF_RECORD * part * (width + 2)


def table_of(records: Words, weights: Words, capacity: int, seed: int) -> Words:
    """An invertible Bloom lookup table of weighted records.

    Each record adds its weight times (1, the record, its checksum) to four cells.
    """
    width = records.shape[1]
    table = np.zeros(table_length(capacity, width), dtype=np.uint64).reshape(-1, width + 2)
    _add(table, records, weights, seed)
    return table.ravel() % FIELD_32.prime


def records_in(vector: Words, width: int, seed: int) -> tuple[Words, Words] | None:
    """The records in a sum of tables, in order, with their total weights; None if it is too full.

    A cell that holds one record gives it away, and taking that out of its cells frees others.
    """
    table = vector.reshape(-1, width + 2).copy()
    found, cells, room = (
        [np.empty((0, width + 1), dtype=np.uint64)],
        np.arange(len(table)),
        len(table),
    )
    while len(cells := cells[table[cells, 0] != 0]) and room > 0:
        weights = table[cells, 0]
        contents = table[cells, 1:] * FIELD_32.inverses(weights)[:, None] % FIELD_32.prime
        checksums, places = _checksums_and_cells(contents[:, :-1], len(table), seed)
        is_alone = (checksums == contents[:, -1]) & (places == cells[:, None]).any(axis=1)
        peeled = _distinct(np.column_stack((contents[is_alone, :-1], weights[is_alone])))
        cells = np.unique(_add(table, peeled[:, :-1], FIELD_32.prime - peeled[:, -1], seed))
        table[cells] %= FIELD_32.prime
        found.append(peeled)
        room -= len(peeled)
    if table.any():
        return None
    everything = _distinct(np.concatenate(found))
    return everything[:, :-1], everything[:, -1]


def bloom_cells(records: Words, cell_count: int, hashes: int) -> Ints:
    """A row of cells for each record."""
    # The same in every run, or several runs would add up to more than one shows.
    return (_hashes(records, 0, hashes) % cell_count).astype(np.int64)


def _add(table: Words, records: Words, weights: Words, seed: int) -> Ints:
    """Add records to a table without reducing it, and return their cells."""
    checksums, cells = _checksums_and_cells(records, len(table), seed)
    contents = np.column_stack((np.ones_like(checksums), records, checksums))
    for column, values in zip(table.T, contents.T * weights % FIELD_32.prime, strict=True):
        np.add.at(column, cells.ravel(), values.repeat(_CELLS_OF_RECORD))
    return cells


def _checksums_and_cells(records: Words, cell_count: int, seed: int) -> tuple[Words, Ints]:
    """Each record has a cell in each quarter of the table."""
    hashes, part = _hashes(records, seed, 1 + _CELLS_OF_RECORD), cell_count // _CELLS_OF_RECORD
    cells = (hashes[:, 1:] % part).astype(np.int64) + np.arange(0, cell_count, part)
    return hashes[:, 0] % FIELD_32.prime, cells


def _hashes(records: Words, seed: int, count: int) -> Words:
    """Some words for each record. They only spread the records, and need hide nothing."""
    state = np.full(len(records), seed, dtype=np.uint64)
    for column in records.T:
        state = _mixed(state + column)
    return _mixed(state[:, None] + _mixed(np.arange(1, count + 1, dtype=np.uint64)))


def _mixed(words: NDArray[Any]) -> Words:
    """The finaliser of SplitMix64, in which each bit changes about half of the result's."""
    words = (words ^ words >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ words >> 27) * np.uint64(0x94D049BB133111EB)
    return np.asarray(words ^ words >> 31)


def _distinct(rows: Words) -> Words:
    rows = rows[np.lexsort(rows.T[::-1])]
    is_new: Mask = np.append(True, (rows[1:] != rows[:-1]).any(axis=1))
    return rows[is_new[: len(rows)]]
