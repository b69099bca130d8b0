"""The driver's part of reading: each file, a piece at a time, as tables of numbers in a spool."""

import hashlib
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from veilmine.hiding.spark.grouping import ID, Grouper, record_of
from veilmine.io.column import Coder, Column
from veilmine.io.names import name_key
from veilmine.sales import basket_keys as restarts
from veilmine.sales.collecting import collect
from veilmine.sales.ids import id_key
from veilmine.sales.layout import Layout
from veilmine.sales.pieces import Pieces, in_pieces
from veilmine.sales.purchases import Part, Purchases
from veilmine.sales.reader import SalesFile
from veilmine.sales.sources import lines_above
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

    def take_file(self, path: Path, on_share: Callable[[float], None]) -> None:
        on_share(0)
        if pieces := in_pieces(path, self._source.hints):
            self._take_pieces(str(path), pieces, on_share)
        else:
            for part in self._reader.parts_of_file(path):
                self.take_part(part)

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

    def _take_pieces(self, name: str, pieces: Pieces, on_share: Callable[[float], None]) -> None:
        layout = self.layouts[len(self.readings)] = pieces.layout
        self.readings.append((name, layout.describe()))
        self.remarks += layout.remarks
        left_out = Counter[str]()
        for number, piece in enumerate(pieces.files):
            on_share(min(piece.lines_before / pieces.line_count, 1))
            if number:
                layout = replace(layout, skipped_rows=int(piece.has_header))
            else:
                self._reader.refuse_unused_options(piece, layout)
                left_out.update(lines_above(piece, layout))
            # One piece is too little to judge by whether the basket numbers start again.
            found = collect(piece, replace(layout, scope_columns=()), layout.scope_columns)
            left_out.update(found.left_out)
            self.is_scattered |= bool(found.ids)
            named = replace(found, spellings=found.spellings.mapped(layout.item_name))
            self._take(named, list(map(_days, found.others)))
        self.left_out += left_out

    def _take(self, found: Purchases, scopes: list[Ints]) -> None:
        file = len(self.readings) - 1
        self.line_count += len(found.baskets)
        table = np.vstack((self._ids(found, file), self._coder.codes_of(found.spellings), *scopes))
        if not table.size:
            return
        first, last = map(tuple, table[ID, [0, -1]].T.tolist())
        self._ends[file] = self._ends.get(file, (first,))[0], last
        step = _LINES_PER_SHELF if self.is_scattered else table.shape[1]
        for start in range(0, table.shape[1], step):
            record = record_of(file, table[:, start : start + step])
            self._spool.append(self._spool.add_shelf(), record)

    def _ids(self, found: Purchases, file: int) -> Ints:
        if not found.ids:
            # No two pieces with lines end at the same count.
            piece = np.full(len(found.baskets), self.line_count, dtype=np.int64)
            return np.stack((found.baskets, piece))
        series = file if self._source.shared_ids == "separate" else 0
        columns = (column.mapped(id_key) for column in found.ids)
        # A blank adds nothing, so that it matches a file without that column.
        words = (
            _hashed(each, f"{series} {at}") * each.where(bool) for at, each in enumerate(columns)
        )
        return sum(words, np.zeros((2, 1), dtype=np.int64))


def _days(scope: Column) -> Ints:
    days = restarts.days_of(scope)
    return np.where(days.where(bool), _hashed(days, "")[0] | 1, 0)


def _hashed(column: Column, salt: str) -> Ints:
    digests = (hashlib.blake2b(f"{salt} {text}".encode(), digest_size=16) for text in column.texts)
    words = np.frombuffer(b"".join(each.digest() for each in digests), dtype=np.int64)
    return words.reshape(-1, 2)[column.codes].T
