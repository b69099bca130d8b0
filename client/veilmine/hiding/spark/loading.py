"""From sales to baskets on the executors, with the notes and refusals that one machine gives."""

from collections import Counter
from contextlib import ExitStack, closing
from functools import partial
from operator import add
from typing import TYPE_CHECKING, NamedTuple

from veilmine.hiding.spark import grouping
from veilmine.hiding.spark.grouping import Census, Share
from veilmine.hiding.spark.intake import Intake
from veilmine.hiding.spark.spread_sales import SpreadSales, stored
from veilmine.sales import basket_keys, refunds
from veilmine.sales.assembly import Size, rounded_codes, summary
from veilmine.sales.baskets import name_spellings
from veilmine.sales.reader import SalesFile
from veilmine_common.progress import OnProgress, Stage
from veilmine_common.spark.session import Spark
from veilmine_common.spark.spool import Spool
from veilmine_common.spark.watching import watched

if TYPE_CHECKING:
    from pyspark import RDD

LINES_PER_PARTITION = 2**22


class Loaded(NamedTuple):
    sales: SpreadSales
    names: tuple[str, ...]
    notes: tuple[str, ...]


def load(source: SalesFile, spark: Spark, cleanup: ExitStack, on_progress: OnProgress) -> Loaded:
    spool = cleanup.enter_context(closing(Spool(shelves=0)))
    intake = _taken_in(source, spool, on_progress)
    shares = stored(_shares(intake, spool, spark))
    add_up = partial(shares.map(grouping.census_of).reduce, add)
    census = watched(spark.context, add_up, partial(on_progress, Stage.READING))
    _refuse_restarts(intake, census)
    joining = census.overlap.remarks([name for name, _ in intake.readings], source.shared_ids)

    names, items = name_spellings(intake.spellings(), census.uses_of_spelling, str, source.ignore)
    blocks = stored(shares.map(partial(grouping.contents_of, items)))
    sales = SpreadSales(blocks, len(names), on_progress)
    size = Size(len(sales), len(names), int(sales.item_counts().sum()))
    left_out = intake.left_out + census.overlap.left_out()
    left_out += Counter({refunds.REFUNDED: census.refunded_lines})
    notes = summary(intake.readings, size, left_out, source.ignore)
    remarks = (*dict.fromkeys(intake.remarks), *joining, *rounded_codes(names))
    return Loaded(sales, names, notes + remarks)


def _taken_in(source: SalesFile, spool: Spool, on_progress: OnProgress) -> Intake:
    intake = Intake(source, spool)
    for number, path in enumerate(source.paths):
        intake.take_file(path, partial(on_progress, Stage.READING, number, len(source.paths)))
    if not source.paths:
        intake.take_part(source.reader().part_of_frame(source.path))
    return intake


def _shares(intake: Intake, spool: Spool, spark: Spark) -> "RDD[Share]":
    partitions = max(spark.cores(), -(-intake.line_count // LINES_PER_PARTITION))
    tickets = spark.context.parallelize(spool.tickets(spark.context), partitions)
    lines = tickets.flatMap(grouping.fetched)
    if intake.is_scattered:
        homes = lines.flatMap(partial(grouping.by_basket, partitions))
        lines = homes.partitionBy(partitions, int).values()
    return lines.mapPartitions(intake.grouper().shares_of)


def _refuse_restarts(intake: Intake, census: Census) -> None:
    for file, layout in intake.layouts.items():
        name, baskets = intake.readings[file][0], int(census.overlap.baskets[file])
        for scope, column in enumerate(layout.scope_columns):
            basket_keys.refuse_if_many(name, layout, column, census.splits[file, scope], baskets)
