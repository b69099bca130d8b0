"""A `symbols` round: the request is baskets of anonymous symbols, and the reply their patterns."""

from collections.abc import Iterator
from contextlib import ExitStack

from veilmine_common.progress import OnProgress
from veilmine_common.protocol import codecs
from veilmine_common.wire import mining_pb2 as wire
from veilmine_provider.engines import check_engine
from veilmine_provider.rounds import Engines, TaskSummary


def summarise(first: wire.RequestPart) -> TaskSummary:
    engine = codecs.decode_task(first.symbols_task).engine
    check_engine(engine)
    return TaskSummary("symbols", engine)


def answer(
    first: wire.RequestPart,
    rest: Iterator[wire.RequestPart],
    engines: Engines,
    cleanup: ExitStack,
    on_progress: OnProgress,
) -> Iterator[wire.ReplyPart]:
    announced = first.symbols_task
    if announced.engine == "spark":
        from veilmine_provider.engines.spark.symbols import mine_on_spark

        return mine_on_spark(announced, rest, engines.spark, on_progress)
    from veilmine_provider.engines.symbols import mine_symbols

    task = codecs.decode_task(announced)
    return mine_symbols(task, codecs.decode_baskets(announced, rest), on_progress)
