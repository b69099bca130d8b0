"""From sales to baskets on the executors. The driver holds plain text a piece at a time."""

import hashlib
import io
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from veilmine.hiding.spark.spread_sales import SpreadSales, stored
from veilmine.reading import restarts
from veilmine.reading.assembly import Size, summary
from veilmine.reading.baskets import name_spellings
from veilmine.reading.collecting import collect
from veilmine.reading.column import Coder, Column, groups_of
from veilmine.reading.ids import id_key
from veilmine.reading.layout import Layout
from veilmine.reading.pieces import NotPlainTextError, pieces, plain_layout, plain_size
from veilmine.reading.purchases import Purchases
from veilmine.reading.reader import SalesFile
from veilmine.reading.sources import lines_above
from veilmine.reading.text import TextFile
from veilmine_common.progress import OnProgress, Stage
from veilmine_common.ragged import Ints, Ragged, tally
from veilmine_common.spark.session import Spark
from veilmine_common.spark.spool import Spool, Ticket
from veilmine_common.spark.watching import watched

BYTES_PER_PARTITION = 2**25
# The rows of a piece's table: a basket's id as 128 bits, the spelling, then any days or shops.
_ID, _SPELLING, _SCOPES = slice(0, 2), 2, slice(3, None)


class Loaded(NamedTuple):
    sales: SpreadSales
    names: tuple[str, ...]
    notes: tuple[str, ...]


class _Grouped(NamedTuple):
    contents: Ragged
    # The number of baskets, then for each scope column those that it splits.
    splits: Ints


def load(source: SalesFile, spark: Spark, cleanup: ExitStack, on_progress: OnProgress) -> Loaded:
    if len(source.paths) == 1:
        with suppress(NotPlainTextError):
            return _load_in_pieces(source, spark, cleanup, on_progress)
    baskets = source.read()
    spool = cleanup.enter_context(closing(Spool(spark.cores())))
    for number, (_, block) in enumerate(baskets.contents.blocks()):
        rows = block.row_of_each_value()
        _append(spool, number % spark.cores(), np.stack((rows, np.zeros_like(rows), block.values)))
    tables = spark.context.parallelize(spool.tickets(spark.context), spark.cores())
    grouped = stored(tables.flatMap(_fetched).map(partial(_grouped, np.arange(len(baskets.items)))))
    sales = SpreadSales(grouped.map(_contents_of), len(baskets.items), on_progress)
    return Loaded(sales, baskets.items, baskets.notes)


def _load_in_pieces(
    source: SalesFile, spark: Spark, cleanup: ExitStack, on_progress: OnProgress
) -> Loaded:
    (path,) = source.paths
    size = plain_size(path)
    layout = plain_layout(path, source.hints)
    partitions = max(spark.cores(), -(-size // BYTES_PER_PARTITION))
    spool = cleanup.enter_context(closing(Spool(partitions)))
    spellings, left_out, done = Counter[str](), lines_above(TextFile(path, b""), layout), 0
    coder = Coder()
    for number, piece in enumerate(pieces(path, layout.separator)):
        on_progress(Stage.READING, done, size)
        done += len(piece.utf8)
        below = replace(layout, skipped_rows=0) if number else layout
        found = collect(piece, below, layout.scope_columns)
        left_out.update(found.left_out)
        texts = found.spellings.texts
        for text, uses in zip(
            texts, tally(found.spellings.codes, len(texts)).tolist(), strict=True
        ):
            spellings[text] += uses
        table = _table(found, layout, number, coder.codes_of(found.spellings))
        _append(spool, number % partitions, table)

    uses_of_each = np.array(list(spellings.values()))
    names, items = name_spellings(list(spellings), uses_of_each, layout.item_name, source.ignore)
    tables = spark.context.parallelize(spool.tickets(spark.context), partitions).flatMap(_fetched)
    if layout.kind == "lines":
        # An order's lines can lie anywhere in the file.
        shares = tables.flatMap(partial(_by_basket, partitions)).partitionBy(partitions, int)
        tables = shares.values().mapPartitions(_joined)
    grouped = stored(tables.map(partial(_grouped, items)))
    if layout.scope_columns:
        total = grouped.map(_splits_of).sum
        baskets, *splits = np.ravel(
            watched(spark.context, total, partial(on_progress, Stage.READING))
        )
        for position, split in zip(layout.scope_columns, splits, strict=False):
            restarts.refuse_if_many(str(path), layout, position, int(split), int(baskets))
    sales = SpreadSales(grouped.map(_contents_of), len(names), on_progress)
    found_size = Size(len(sales), len(names), int(sales.item_counts().sum()))
    notes = summary([(str(path), layout.describe())], found_size, left_out, source.ignore)
    return Loaded(sales, names, notes + layout.remarks)


def _append(spool: Spool, partition: int, table: Ints) -> None:
    record = io.BytesIO()
    np.save(record, table)
    spool.append(partition, record.getvalue())


def _table(found: Purchases, layout: Layout, piece: int, spellings: Ints) -> Ints:
    if layout.kind != "lines":
        return np.stack((found.baskets, np.full_like(found.baskets, piece), spellings))
    scopes = map(restarts.days_of, found.others)
    basket_ids = sum(_hashed(column.mapped(id_key), salt) for salt, column in enumerate(found.ids))
    days = [np.where(each.where(bool), _hashed(each, 0)[0] | 1, 0) for each in scopes]
    return np.vstack((basket_ids, spellings, *days))


def _hashed(column: Column, salt: int) -> Ints:
    digests = (hashlib.blake2b(f"{salt} {text}".encode(), digest_size=16) for text in column.texts)
    words = np.frombuffer(b"".join(each.digest() for each in digests), dtype=np.int64)
    return words.reshape(-1, 2)[column.codes].T


def _fetched(ticket: Ticket) -> Iterator[Ints]:
    return (np.load(io.BytesIO(record)) for record in ticket.records())


def _by_basket(partitions: int, table: Ints) -> Iterator[tuple[int, Ints]]:
    homes = Ragged.from_pairs(table[0] % partitions, np.arange(table.shape[1]), partitions)
    return ((home, table[:, homes[home]]) for home in np.flatnonzero(homes.lengths()).tolist())


def _joined(tables: Iterable[Ints]) -> list[Ints]:
    shares = list(tables)
    return [np.concatenate(shares, axis=1)] if shares else []


def _grouped(item_of_spelling: Ints, table: Ints) -> _Grouped:
    baskets = groups_of([_numbered(half) for half in table[_ID]])
    count = int(baskets.max(initial=-1)) + 1
    splits = [restarts.count_split(baskets, _numbered(days), days != 0) for days in table[_SCOPES]]
    items = item_of_spelling[table[_SPELLING]]
    contents = Ragged.from_pairs(baskets[items >= 0], items[items >= 0], count)
    return _Grouped(contents.without_empty_rows(), np.array([count, *splits]))


def _numbered(words: Ints) -> Ints:
    return np.unique(words, return_inverse=True)[1].astype(np.int32)


def _contents_of(grouped: _Grouped) -> Ragged:
    return grouped.contents


def _splits_of(grouped: _Grouped) -> Ints:
    return grouped.splits
