"""What a round asks for: reads an opened request and returns the work that answers it."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial

from veilmine_common import symbols_codec
from veilmine_common.blind.codec import decode_plan
from veilmine_common.errors import InputError
from veilmine_common.progress import OnProgress
from veilmine_common.transport import malformed
from veilmine_common.wire import mining_pb2 as wire
from veilmine_provider.engines.blind.workers import Pool, Workers
from veilmine_provider.engines.spark.host import SparkHost

Work = Callable[[OnProgress], Iterator[wire.ReplyPart]]


def read_request(
    parts: Iterator[wire.RequestPart],
    workers: Workers,
    spark: SparkHost,
    cleanup: ExitStack,
    check_caller: Callable[[], None],
) -> Work:
    """The first part's kind picks the handler, which consumes the remaining parts.

    Handlers are imported here because one brings numba and the other SEAL.
    """
    first = next(parts, wire.RequestPart())
    if first.symbols_task.engine == "spark":
        from veilmine_provider.engines.spark.symbols import SparkRound

        spark_round = SparkRound(first.symbols_task, spark, cleanup)
        spark_round.read(parts)
        return spark_round.finish
    if first.HasField("symbols_task"):
        from veilmine_provider.engines.symbols import mine_symbols

        task = symbols_codec.decode_task(first.symbols_task)
        return partial(mine_symbols, task, symbols_codec.decode_baskets(first.symbols_task, parts))
    if first.HasField("blind_task"):
        from veilmine_provider.engines.blind.product import Product

        plan = decode_plan(first.blind_task)
        pool = _blind_pool(first.blind_task.engine, workers, spark, check_caller)
        product = Product(plan, pool, cleanup)
        product.read(parts, check_caller)
        return product.finish
    raise malformed("the request does not begin with a task that this provider knows")


def _blind_pool(
    engine: str, workers: Workers, spark: SparkHost, check_caller: Callable[[], None]
) -> Pool:
    if engine in ("", "native"):
        return workers
    if engine != "spark":
        raise InputError("This provider has no such engine for blind mining. Use native or spark.")
    from veilmine_provider.engines.spark.blind import SparkWorkers

    driver = spark.driver()
    driver.wait_until_ready(check_caller)
    return SparkWorkers(driver)
