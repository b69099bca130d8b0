"""A `symbols` round on Spark: the executors find the itemsets, and the driver derives the rules."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial

from veilmine_common import symbols_codec
from veilmine_common.errors import InputError
from veilmine_common.miners.kernel import announcing_compilation
from veilmine_common.miners.rules import derive_rules
from veilmine_common.patterns import ITEM, Patterns, Task
from veilmine_common.progress import OnProgress, Stage
from veilmine_common.spark import plan
from veilmine_common.spark.session import Spark
from veilmine_common.spark.watching import explaining_failures
from veilmine_common.wire import mining_pb2 as wire
from veilmine_provider.engines.spark import mllib
from veilmine_provider.engines.spark.host import SparkHost
from veilmine_provider.engines.spark.upload import Upload

_ALGORITHMS = {
    "auto": plan.find_itemsets,
    "eclat": plan.find_itemsets,
    "fpgrowth": mllib.find_itemsets,
}


def mine_on_spark(
    announced: wire.SymbolsTask,
    parts: Iterator[wire.RequestPart],
    host: SparkHost,
    on_progress: OnProgress,
) -> Iterator[wire.ReplyPart]:
    task = symbols_codec.decode_task(announced)
    if task.algorithm not in _ALGORITHMS:
        raise InputError(
            "Spark has only eclat and fpgrowth. Pick one of those, or use --engine native."
        )
    # It starts while the upload is read.
    spark = host.driver()
    with closing(Upload(announced.baskets, announced.symbols, announced.purchases)) as upload:
        upload.read(symbols_codec.stream_baskets(announced, parts))
        return symbols_codec.encode_reply(_mine(spark, upload, task, on_progress))


def _mine(spark: Spark, upload: Upload, task: Task, on_progress: OnProgress) -> Patterns:
    spark.wait_until_ready(partial(on_progress, Stage.QUEUED, 0, 0))
    on_progress(Stage.MINING, 0, 0)
    symbols = plan.frequent_labels(upload.counts, task.min_count)
    find_itemsets = _ALGORITHMS[task.algorithm]
    with explaining_failures():
        blocks = upload.blocks(spark.context, symbols)
        itemsets = find_itemsets(blocks, upload.counts[symbols], upload.baskets, task, on_progress)
    with announcing_compilation(on_progress):
        rules = derive_rules(itemsets, task.min_confidence, on_progress)
    itemsets[1:, ITEM] = symbols[itemsets[1:, ITEM]]
    return Patterns(itemsets, rules)
