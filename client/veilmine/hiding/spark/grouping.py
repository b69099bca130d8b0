"""From lines to baskets, on an executor that has every line of its share of the baskets."""

import io
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from veilmine.io.column import groups_of
from veilmine.sales import basket_keys, refunds
from veilmine.sales.overlaps import Overlap, without_copies
from veilmine_common.ragged import Ints, Ragged, tally
from veilmine_common.spark.spool import Ticket

# The rows of a table: a basket's id as 128 bits, the spelling, the bits of the quantity as a
# float that is negative for a refund, then any days or shops.
ID, SPELLING, QUANTITY, SCOPES = slice(0, 2), 2, 3, slice(4, None)
# The number of a file, and a table of some of its lines.
Lines = tuple[int, Ints]


@dataclass(frozen=True, eq=False)
class Census:
    """What the driver has to know of the shares, summed."""

    uses_of_spelling: Ints
    overlap: Overlap
    # By file and scope column: the baskets that have more than one day or shop.
    splits: Counter[tuple[int, int]]
    refunded_lines: int

    def __add__(self, other: "Census") -> "Census":
        uses = self.uses_of_spelling + other.uses_of_spelling
        return Census(
            uses,
            self.overlap + other.overlap,
            self.splits + other.splits,
            self.refunded_lines + other.refunded_lines,
        )


class Share(NamedTuple):
    spellings: Ragged
    census: Census


@dataclass(frozen=True, eq=False)
class Grouper:
    file_count: int
    # Spellings of one name have the same number here.
    key_of_spelling: Ints
    # The ids with which one file ends and another starts.
    cuts: frozenset[tuple[int, ...]]

    def shares_of(self, parts: Iterable[Lines]) -> Iterator[Share]:
        every = _by_file(parts)
        tables = {file: table[:, table[QUANTITY] >= 0] for file, table in every.items()}
        returned = {file: table[:, table[QUANTITY] < 0] for file, table in every.items()}
        (lines, sizes), (back, back_sizes) = self._joined(tables), self._joined(returned)
        numbers = groups_of(list(map(_numbered, np.hstack((lines, back))[ID])))
        (baskets, back_baskets), spellings = np.split(numbers, [sizes.sum()]), lines[SPELLING]

        near_cut = np.flatnonzero(np.isin(lines[0], [cut[0] for cut in self.cuts]))
        is_cut = [tuple(each) in self.cuts for each in lines[ID, near_cut].T.tolist()]
        cuts = baskets[near_cut[np.array(is_cut, dtype=np.bool_)]]
        is_kept, overlap = without_copies(baskets, self.key_of_spelling[spellings], sizes, cuts)

        splits, of_file = Counter[tuple[int, int]](), np.split(baskets, sizes.cumsum())
        for file, table in tables.items():
            for scope, days in enumerate(table[SCOPES]):
                splits[file, scope] = basket_keys.count_split(
                    of_file[file], _numbered(days), days != 0
                )
        sold = self._lines(baskets, lines, sizes).at(is_kept)
        touched, shares = refunds.shares_left(sold, self._lines(back_baskets, back, back_sizes))
        undone = np.flatnonzero(is_kept)[touched[shares == 0]]
        is_kept[undone] = False
        baskets, spellings = baskets[is_kept], spellings[is_kept]
        yield Share(
            Ragged.from_pairs(baskets, spellings, int(baskets.max(initial=-1)) + 1),
            Census(tally(spellings, len(self.key_of_spelling)), overlap, splits, len(undone)),
        )

    def _joined(self, tables: dict[int, Ints]) -> tuple[Ints, Ints]:
        """All the files' lines, without their days and shops, and how many each file has."""
        sizes = np.zeros(self.file_count, dtype=np.int64)
        sizes[list(tables)] = [table.shape[1] for table in tables.values()]
        none = np.empty((QUANTITY + 1, 0), dtype=np.int64)
        return np.hstack([none, *(table[: QUANTITY + 1] for table in tables.values())]), sizes

    def _lines(self, baskets: Ints, table: Ints, sizes: Ints) -> refunds.Lines:
        files = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
        quantities = abs(table[QUANTITY].astype(np.int32).view(np.float32))
        return refunds.Lines(baskets, self.key_of_spelling[table[SPELLING]], files, quantities)


def record_of(file: int, table: Ints) -> bytes:
    record = io.BytesIO()
    np.savez(record, file, table)
    return record.getvalue()


def fetched(ticket: Ticket) -> Iterator[Lines]:
    for record in ticket.records():
        file, table = np.load(io.BytesIO(record)).values()
        yield int(file), table


def by_basket(partitions: int, lines: Lines) -> Iterator[tuple[int, Lines]]:
    file, table = lines
    homes = Ragged.from_pairs(table[0] % partitions, np.arange(table.shape[1]), partitions)
    for home in np.flatnonzero(homes.lengths()).tolist():
        yield home, (file, table[:, homes[home]])


def census_of(share: Share) -> Census:
    return share.census


def contents_of(item_of_spelling: Ints, share: Share) -> Ragged:
    baskets, items = share.spellings.row_of_each_value(), item_of_spelling[share.spellings.values]
    contents = Ragged.from_pairs(baskets[items >= 0], items[items >= 0], len(share.spellings))
    return contents.without_empty_rows()


def _by_file(parts: Iterable[Lines]) -> dict[int, Ints]:
    tables = defaultdict(list)
    for file, table in parts:
        tables[file].append(table)
    return {file: np.hstack(tables[file]) for file in sorted(tables)}


def _numbered(words: Ints) -> Ints:
    return np.unique(words, return_inverse=True)[1].astype(np.int32)
