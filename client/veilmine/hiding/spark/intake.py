"""The driver's part of reading: each file, a piece at a time, as tables of numbers in a spool."""

import hashlib
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np

from veilmine.hiding.spark.grouping import ID, Grouper, record_of
from veilmine.io.column import Coder, Column
from veilmine.io.names import name_key
from veilmine.sales import basket_keys
from veilmine.sales.ids import key_of
from veilmine.sales.layout import Layout
from veilmine.sales.purchases import Part, Purchases
from veilmine.sales.reader import SalesFile
from veilmine_common.ragged import Ints
from veilmine_common.spark.spool import Spool

_LINES_PER_SHELF = 2**20


class Intake:
    """A sheet of a workbook counts as a file."""

    def __init__(self, source: SalesFile, spool: Spool) -> None:
        self._source, self._reader, self._spool = source, source.reader(), spool
        self._coder = Coder()
        self._ends: dict[int, tuple[tuple[int, ...], tuple[int, ...]]] = {}
        # Each file's name, and how it is read.
        self.readings: list[tuple[str, str]] = []
        # Of the files that came in pieces, and so have not had their basket numbers checked.
        self.layouts: dict[int, Layout] = {}
        self.left_out = Counter[str]()
        self.remarks: list[str] = []
        self.line_count = 0
        # Whether the lines of a basket may lie on several shelves.
        self.is_scattered = False

    def take_file(self, path: Path, on_batch: Callable[[], None]) -> None:
        on_batch()
        for table in self._reader.batches_of_file(path):
            if isinstance(table, Part):
                self.take_part(table)
                continue
            self.layouts[len(self.readings)] = table.layout
            self.readings.append((table.name, table.layout.describe()))
            left_out = Counter[str]()
            for found in table.purchases:
                on_batch()
                left_out.update(found.left_out)
                self.is_scattered |= bool(found.ids)
                self._take(found, list(map(_days, found.others)))
            whole = table.described(left_out)
            self.remarks += whole.remarks
            self.left_out += whole.left_out

    def take_part(self, part: Part) -> None:
        self.readings.append((part.name, part.how))
        self.remarks += part.purchases.remarks
        self.left_out += part.purchases.left_out
        self.is_scattered = True
        self._take(part.purchases, [])

    def spellings(self) -> list[str]:
        return self._coder.column().texts

    def grouper(self) -> Grouper:
        spellings = self.spellings()
        keys = Column(np.arange(len(spellings), dtype=np.int32), spellings).mapped(name_key)
        firsts, lasts = ({ends[side] for ends in self._ends.values()} for side in (0, 1))
        return Grouper(len(self.readings), keys.codes, frozenset(firsts & lasts))

    def _take(self, found: Purchases, scopes: list[Ints]) -> None:
        file = len(self.readings) - 1
        self.line_count += len(found)
        table = self._table(found, file, 1, scopes)
        if table.size:
            first, last = map(tuple, table[ID, [0, -1]].T.tolist())
            self._ends[file] = self._ends.get(file, (first,))[0], last
        if back := found.refunds:
            no_days = [np.zeros(len(back), dtype=np.int64)] * len(scopes)
            table = np.hstack((table, self._table(back, file, -1, no_days)))
        step = _LINES_PER_SHELF if self.is_scattered else max(table.shape[1], 1)
        for start in range(0, table.shape[1], step):
            record = record_of(file, table[:, start : start + step])
            self._spool.append(self._spool.add_shelf(), record)

    def _table(self, found: Purchases, file: int, sign: int, scopes: list[Ints]) -> Ints:
        quantities = np.copysign(found.quantities_or_ones(), np.float32(sign)).view(np.int32)
        spellings = self._coder.codes_of(found.spellings)
        return np.vstack((self._ids(found, file), spellings, quantities, *scopes))

    def _ids(self, found: Purchases, file: int) -> Ints:
        if not found.ids:
            # No two pieces with lines end at the same count.
            piece = np.full(len(found.baskets), self.line_count, dtype=np.int64)
            return np.stack((found.baskets, piece))
        series = file if self._source.shared_ids == "separate" else 0
        columns = (column.mapped(key_of(column)) for column in found.ids)
        # A blank adds nothing, so that it matches a file without that column.
        words = (
            _hashed(each, f"{series} {at}") * each.where(bool) for at, each in enumerate(columns)
        )
        return sum(words, np.zeros((2, 1), dtype=np.int64))


def _days(scope: Column) -> Ints:
    days = basket_keys.days_of(scope)
    return np.where(days.where(bool), _hashed(days, "")[0] | 1, 0)


def _hashed(column: Column, salt: str) -> Ints:
    digests = (hashlib.blake2b(f"{salt} {text}".encode(), digest_size=16) for text in column.texts)
    words = np.frombuffer(b"".join(each.digest() for each in digests), dtype=np.int64)
    return words.reshape(-1, 2)[column.codes].T
