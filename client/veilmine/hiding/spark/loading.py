"""From sales to baskets on the executors, with the notes and refusals that one machine gives.

The driver reads each file a piece at a time, and spools its lines as tables of numbers. Spark
brings the lines of each basket to one partition, where copies and refunds are taken out by the
functions that one machine uses. Only counts go back to the driver. To select baskets, the driver
reads the sales whole, and spools the selected ones.
"""

import hashlib
import io
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from operator import add
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from veilmine.hiding.spark.sales import DistributedSales, stored
from veilmine.io.column import Coder, Column
from veilmine.io.grouping import groups_of
from veilmine.io.names import name_key
from veilmine.sales import basket_ids, refunds
from veilmine.sales.assembly import Size, require_met_somewhere, rounded_codes, summary
from veilmine.sales.basket_ids import key_of
from veilmine.sales.baskets import Baskets, name_spellings
from veilmine.sales.layout import Layout
from veilmine.sales.merging import FileOverlap, without_copies
from veilmine.sales.purchases import Part, Purchases
from veilmine.sales.reader import SalesFile
from veilmine_common.progress import OnProgress, Stage
from veilmine_common.ragged import Ints, Ragged, tally
from veilmine_common.spark.session import Spark
from veilmine_common.spark.spool import Spool, SpoolTicket
from veilmine_common.spark.watching import watched

if TYPE_CHECKING:
    from pyspark import RDD

# The rows of a table: a basket's id as 128 bits, the spelling, the bits of the quantity as a
# float that is negative for a refund, then any days or shops.
ID, SPELLING, QUANTITY, SCOPES = slice(0, 2), 2, 3, slice(4, None)
# The number of a file, and a table of some of its lines.
FileLines = tuple[int, Ints]

_LINES_PER_RECORD = 2**20
LINES_PER_PARTITION = 2**22


@dataclass(frozen=True, eq=False)
class PartitionCounts:
    """What the driver has to know of a partition. The counts of several add up."""

    uses_of_spelling: Ints
    overlap: FileOverlap
    # By file and scope column: the baskets that have more than one day or shop.
    splits: Counter[tuple[int, int]]
    refunded_lines: int

    def __add__(self, other: "PartitionCounts") -> "PartitionCounts":
        uses = self.uses_of_spelling + other.uses_of_spelling
        return PartitionCounts(
            uses,
            self.overlap + other.overlap,
            self.splits + other.splits,
            self.refunded_lines + other.refunded_lines,
        )


class GroupedPartition(NamedTuple):
    """One partition's baskets, which hold spellings that are not yet merged into items."""

    spellings: Ragged
    totals: PartitionCounts


@dataclass(frozen=True, eq=False)
class BasketGrouper:
    """The executors' part: it turns every line of some baskets into those baskets."""

    file_count: int
    # Spellings of one name have the same number here.
    key_of_spelling: Ints
    # The ids with which one file ends and another starts.
    cuts: frozenset[tuple[int, ...]]

    def grouped(self, parts: Iterable[FileLines]) -> Iterator[GroupedPartition]:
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
                splits[file, scope] = basket_ids.count_split(
                    of_file[file], _numbered(days), days != 0
                )
        sold = self._lines(baskets, lines, sizes).at(is_kept)
        touched, shares = refunds.shares_left(sold, self._lines(back_baskets, back, back_sizes))
        undone = np.flatnonzero(is_kept)[touched[shares == 0]]
        is_kept[undone] = False
        baskets, spellings = baskets[is_kept], spellings[is_kept]
        yield GroupedPartition(
            Ragged.from_pairs(baskets, spellings, int(baskets.max(initial=-1)) + 1),
            PartitionCounts(
                tally(spellings, len(self.key_of_spelling)), overlap, splits, len(undone)
            ),
        )

    def _joined(self, tables: dict[int, Ints]) -> tuple[Ints, Ints]:
        """All the files' lines, without their days and shops, and how many each file has."""
        sizes = np.zeros(self.file_count, dtype=np.int64)
        sizes[list(tables)] = [table.shape[1] for table in tables.values()]
        none = np.empty((QUANTITY + 1, 0), dtype=np.int64)
        return np.hstack([none, *(table[: QUANTITY + 1] for table in tables.values())]), sizes

    def _lines(self, baskets: Ints, table: Ints, sizes: Ints) -> refunds.ItemQuantities:
        files = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
        quantities = abs(table[QUANTITY].astype(np.int32).view(np.float32))
        return refunds.ItemQuantities(
            baskets, self.key_of_spelling[table[SPELLING]], files, quantities
        )


class Spooler:
    """The driver's part: it writes files to the spool. A sheet of a workbook counts as a file."""

    def __init__(self, source: SalesFile, spool: Spool) -> None:
        self._source, self._spool = source, spool
        self._coder = Coder()
        self._ends: dict[int, tuple[tuple[int, ...], tuple[int, ...]]] = {}
        # Each file's name, and how it is read.
        self.readings: list[tuple[str, str]] = []
        # Of the files that came in pieces, and so have not had their basket numbers checked.
        self.layouts: dict[int, Layout] = {}
        self.unmet_options: list[str | None] = []
        self.left_out = Counter[str]()
        self.remarks: list[str] = []
        self.line_count = 0
        # Whether the lines of a basket may lie in several records.
        self.is_scattered = False

    def take_file(self, path: Path, on_batch: Callable[[], None]) -> None:
        on_batch()
        for table in self._source.batches_of_file(path):
            if isinstance(table, Part):
                self.take_part(table)
                continue
            self.layouts[len(self.readings)] = table.layout
            self.readings.append((table.name, table.layout.describe()))
            self.unmet_options.append(table.layout.unmet_option)
            left_out = Counter[str]()
            for found in table.read_batches():
                on_batch()
                left_out.update(found.left_out)
                self.is_scattered |= bool(found.ids)
                self._take(found, list(map(_days, found.others.values())))
            whole = table.file_notes(left_out)
            self.remarks += whole.remarks
            self.left_out += whole.left_out

    def take_part(self, part: Part) -> None:
        """Spool a file or a frame that was read whole."""
        self.readings.append((part.name, part.how))
        self.unmet_options.append(part.unmet_option)
        self.remarks += part.purchases.remarks
        self.left_out += part.purchases.left_out
        self.is_scattered = True
        self._take(part.purchases, [])

    def spellings(self) -> list[str]:
        return list(self._coder.column().texts)

    def grouper(self) -> BasketGrouper:
        spellings = self.spellings()
        keys = Column(np.arange(len(spellings), dtype=np.int32), spellings).mapped(name_key)
        firsts, lasts = ({ends[side] for ends in self._ends.values()} for side in (0, 1))
        return BasketGrouper(len(self.readings), keys.codes, frozenset(firsts & lasts))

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
        step = _LINES_PER_RECORD if self.is_scattered else max(table.shape[1], 1)
        for start in range(0, table.shape[1], step):
            record = _record_of(file, table[:, start : start + step])
            self._spool.append(self._spool.add_partition(), record)

    def _table(self, found: Purchases, file: int, sign: int, scopes: list[Ints]) -> Ints:
        quantities = np.copysign(found.quantities_or_ones(), np.float32(sign)).view(np.int32)
        spellings = self._coder.codes_of(found.spellings)
        return np.vstack((self._ids(found, file), spellings, quantities, *scopes))

    def _ids(self, found: Purchases, file: int) -> Ints:
        """Each line's basket id as two 64-bit numbers."""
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


class LoadedSales(NamedTuple):
    """The sales on the executors, with their items' names and the notes on reading them."""

    sales: DistributedSales
    names: tuple[str, ...]
    notes: tuple[str, ...]


def load(
    source: SalesFile, spark: Spark, cleanup: ExitStack, on_progress: OnProgress
) -> LoadedSales:
    """Read the sales onto the executors. `cleanup` closes the spool."""
    spool = cleanup.enter_context(closing(Spool(partitions=0)))
    if source.conditions:
        return _distributed(source.read(on_progress), spool, spark, on_progress)
    spooler = _spooled(source, spool, on_progress)
    partitions = stored(_grouped(spooler, spool, spark))
    add_up = partial(partitions.map(_totals_of).reduce, add)
    totals = watched(spark.context, add_up, partial(on_progress, Stage.READING))
    _refuse_restarts(spooler, totals)
    joining = totals.overlap.remarks([name for name, _ in spooler.readings], source.shared_ids)

    names, items = name_spellings(spooler.spellings(), totals.uses_of_spelling, str, source.ignore)
    blocks = stored(partitions.map(partial(_contents_of, items)))
    sales = DistributedSales(blocks, len(names), on_progress)
    size = Size(len(sales), len(names), int(sales.item_counts().sum()))
    left_out = spooler.left_out + totals.overlap.left_out()
    left_out += Counter({refunds.REFUNDED: totals.refunded_lines})
    require_met_somewhere(spooler.unmet_options)
    notes = summary(spooler.readings, size, left_out, source.ignore)
    remarks = (*dict.fromkeys(spooler.remarks), *joining, *rounded_codes(names))
    return LoadedSales(sales, names, notes + remarks)


def _distributed(
    baskets: Baskets, spool: Spool, spark: Spark, on_progress: OnProgress
) -> LoadedSales:
    """Baskets that the driver holds, cut into blocks on the executors."""
    contents = baskets.contents.without_empty_rows()
    count = min(_partition_count(len(contents.values), spark), len(contents))
    for rows in np.array_split(np.arange(len(contents)), count):
        block, record = contents.reordered(rows), io.BytesIO()
        np.savez(record, block.starts, block.values)
        spool.append(spool.add_partition(), record.getvalue())
    tickets = spark.context.parallelize(spool.tickets(spark.context), count)
    blocks = stored(tickets.flatMap(_fetched_blocks))
    sales = DistributedSales(blocks, len(baskets.items), on_progress)
    return LoadedSales(sales, baskets.items, baskets.notes)


def _fetched_blocks(ticket: SpoolTicket) -> Iterator[Ragged]:
    for record in ticket.records():
        yield Ragged(*np.load(io.BytesIO(record)).values())


def _partition_count(lines: int, spark: Spark) -> int:
    return max(spark.cores(), -(-lines // LINES_PER_PARTITION))


def _record_of(file: int, table: Ints) -> bytes:
    record = io.BytesIO()
    np.savez(record, file, table)
    return record.getvalue()


def _fetched(ticket: SpoolTicket) -> Iterator[FileLines]:
    for record in ticket.records():
        file, table = np.load(io.BytesIO(record)).values()
        yield int(file), table


def _by_basket(partitions: int, lines: FileLines) -> Iterator[tuple[int, FileLines]]:
    """A table of lines, cut up by the partition that each basket belongs to."""
    file, table = lines
    homes = Ragged.from_pairs(table[0] % partitions, np.arange(table.shape[1]), partitions)
    for home in np.flatnonzero(homes.lengths()).tolist():
        yield home, (file, table[:, homes[home]])


def _totals_of(partition: GroupedPartition) -> PartitionCounts:
    return partition.totals


def _contents_of(item_of_spelling: Ints, partition: GroupedPartition) -> Ragged:
    baskets, items = (
        partition.spellings.row_of_each_value(),
        item_of_spelling[partition.spellings.values],
    )
    contents = Ragged.from_pairs(baskets[items >= 0], items[items >= 0], len(partition.spellings))
    return contents.without_empty_rows()


def _by_file(parts: Iterable[FileLines]) -> dict[int, Ints]:
    tables = defaultdict(list)
    for file, table in parts:
        tables[file].append(table)
    return {file: np.hstack(tables[file]) for file in sorted(tables)}


def _numbered(words: Ints) -> Ints:
    return np.unique(words, return_inverse=True)[1].astype(np.int32)


def _days(scope: Column) -> Ints:
    days = basket_ids.days_of(scope)
    return np.where(days.where(bool), _hashed(days, "")[0] | 1, 0)


def _hashed(column: Column, salt: str) -> Ints:
    digests = (hashlib.blake2b(f"{salt} {text}".encode(), digest_size=16) for text in column.texts)
    words = np.frombuffer(b"".join(each.digest() for each in digests), dtype=np.int64)
    return words.reshape(-1, 2)[column.codes].T


def _spooled(source: SalesFile, spool: Spool, on_progress: OnProgress) -> Spooler:
    spooler = Spooler(source, spool)
    for number, path in enumerate(source.paths):
        spooler.take_file(path, partial(on_progress, Stage.READING, number, len(source.paths)))
    if not source.paths:
        spooler.take_part(source.part_of_frame(source.path))
    return spooler


def _grouped(spooler: Spooler, spool: Spool, spark: Spark) -> "RDD[GroupedPartition]":
    partitions = _partition_count(spooler.line_count, spark)
    tickets = spark.context.parallelize(spool.tickets(spark.context), partitions)
    lines = tickets.flatMap(_fetched)
    if spooler.is_scattered:
        homes = lines.flatMap(partial(_by_basket, partitions))
        lines = homes.partitionBy(partitions, int).values()
    return lines.mapPartitions(spooler.grouper().grouped)


def _refuse_restarts(spooler: Spooler, totals: PartitionCounts) -> None:
    """Refuse a file whose basket numbers start again on another day or in another shop."""
    for file, layout in spooler.layouts.items():
        name, baskets = spooler.readings[file][0], int(totals.overlap.baskets[file])
        for scope, column in enumerate(layout.scope_columns):
            basket_ids.refuse_if_many(name, layout, column, totals.splits[file, scope], baskets)
