"""Sets as vectors that can be added. A record is a row of elements of the field `WORDS`.

The sum of the members' `table_of` gives the union of their records. The sum of their
`ThresholdFilter.marks` shows which records at least three of them have, and not the others.
"""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from veilmine_common.protocol.fields import BYTES, WORDS
from veilmine_common.protocol.limits import MIN_GROUP_MEMBERS
from veilmine_common.ragged import Ints, Mask, Words

# Peeling a table in which each record has four cells needs 1.3 cells for a record.
_CELLS_OF_RECORD = 4
_LOAD, _SPARE_CELLS = 1.4, 60
_MOST_HASHES = 16
_MOST_FILTER_BYTES = 2**24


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
    return table.ravel() % WORDS.prime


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
        contents = table[cells, 1:] * WORDS.inverses(weights)[:, None] % WORDS.prime
        checksums, places = _checksums_and_cells(contents[:, :-1], len(table), seed)
        is_alone = (checksums == contents[:, -1]) & (places == cells[:, None]).any(axis=1)
        peeled = _distinct(np.column_stack((contents[is_alone, :-1], weights[is_alone])))
        cells = np.unique(_add(table, peeled[:, :-1], WORDS.prime - peeled[:, -1], seed))
        table[cells] %= WORDS.prime
        found.append(peeled)
        room -= len(peeled)
    if table.any():
        return None
    everything = _distinct(np.concatenate(found))
    return everything[:, :-1], everything[:, -1]


@dataclass(frozen=True)
class ThresholdFilter:
    """A Bloom filter whose sum shows only the cells that at least three members have set.

    A cell is a square matrix, with two rows fewer than there are members. A member who has NOT set
    it adds a random matrix of rank 1. So the sum is singular if three have set it, and otherwise
    it is a random matrix, whether none, one or two have. A member who takes its own part out sees
    the cells that two others have set, as it would by setting them all.
    """

    cells: int
    hashes: int
    rows: int

    @classmethod
    def sized(cls, sizes: list[int]) -> Self:
        """For members who have at most these numbers of records."""
        rows = len(sizes) - MIN_GROUP_MEMBERS + 1
        cells_per_hash = math.ceil(max(*sizes, sum(sizes) / MIN_GROUP_MEMBERS) / math.log(2))
        hashes = min(max(_MOST_FILTER_BYTES // (cells_per_hash * rows**2), 1), _MOST_HASHES)
        return cls(cells_per_hash * hashes, hashes, rows)

    @property
    def random_count(self) -> int:
        return 2 * self.cells * self.rows

    def marks(self, records: Words, random: Words) -> Words:
        """One member's vector, given `random_count` secret elements of the field `BYTES`."""
        left, right = random.astype(np.uint16).reshape(2, self.cells, self.rows)
        left[self._cells_of(records)] = 0
        return (left[:, :, None] * right[:, None, :] % BYTES.prime).ravel().astype(np.uint64)

    def passes(self, records: Words, total: Words) -> Mask:
        """Every record that three members have passes, and another with a chance of 2**-hashes."""
        cells, places = np.unique(self._cells_of(records), return_inverse=True)
        matrices = total.reshape(self.cells, self.rows, self.rows)[cells]
        return np.asarray(_are_singular(matrices)[places].all(axis=1))

    def _cells_of(self, records: Words) -> Ints:
        # The same in every run, or several runs would add up to more than one shows.
        return (_hashes(records, 0, self.hashes) % self.cells).astype(np.int64)


def _add(table: Words, records: Words, weights: Words, seed: int) -> Ints:
    """Add records to a table without reducing it, and return their cells."""
    checksums, cells = _checksums_and_cells(records, len(table), seed)
    contents = np.column_stack((np.ones_like(checksums), records, checksums))
    for column, values in zip(table.T, contents.T * weights % WORDS.prime, strict=True):
        np.add.at(column, cells.ravel(), values.repeat(_CELLS_OF_RECORD))
    return cells


def _checksums_and_cells(records: Words, cell_count: int, seed: int) -> tuple[Words, Ints]:
    """Each record has a cell in each quarter of the table."""
    hashes, part = _hashes(records, seed, 1 + _CELLS_OF_RECORD), cell_count // _CELLS_OF_RECORD
    cells = (hashes[:, 1:] % part).astype(np.int64) + np.arange(0, cell_count, part)
    return hashes[:, 0] % WORDS.prime, cells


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


def _are_singular(matrices: Words) -> Mask:
    """By Gaussian elimination without division, on all the matrices at once."""
    left, each = matrices.astype(np.int32), np.arange(len(matrices))
    is_singular = np.zeros(len(left), dtype=np.bool_)
    for _ in range(left.shape[1]):
        chosen = left[:, :, 0].argmax(axis=1)
        pivots = left[each, chosen]
        left[each, chosen] = left[:, 0]
        is_singular |= pivots[:, 0] == 0
        scaled = left[:, 1:, 1:] * pivots[:, :1, None]
        left = (scaled - left[:, 1:, :1] * pivots[:, None, 1:]) % BYTES.prime
    return is_singular
