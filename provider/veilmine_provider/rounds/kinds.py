"""Step 5 of the exchange: open a round's request, answer it, and seal the reply."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from veilmine_common import batch_file
from veilmine_common.ckks.codec import decode_plan
from veilmine_common.errors import InputError
from veilmine_common.progress import OnProgress, Stage
from veilmine_common.protocol import codecs, transport
from veilmine_common.protocol.envelope import Direction, JobKey, Opener, Sealer
from veilmine_common.wire import mining_pb2 as wire
from veilmine_provider.engines import check_engine
from veilmine_provider.engines.spark.host import SparkHost
from veilmine_provider.quotas import MB, too_large
from veilmine_provider.rounds.blind import Pool


class TaskSummary(NamedTuple):
    privacy: str
    engine: str
    least_request_bytes: int = 0
    least_reply_bytes: int = 0


class Engines(NamedTuple):
    """What outlives a round, as it is slow to start."""

    multipliers: Pool
    spark: SparkHost


@dataclass(frozen=True)
class Assignment:
    key: JobKey
    round: int
    request: Path
    request_offset: int
    reply: Path
    is_durable: bool
    result_mb: int


def summarise(first: wire.RequestPart) -> TaskSummary:
    """Refuses, before the rest is uploaded, a task that cannot be run."""
    if first.HasField("symbols_task"):
        check_engine(codecs.decode_task(first.symbols_task).engine)
        return TaskSummary("symbols", first.symbols_task.engine)
    if not first.HasField("blind_task"):
        raise transport.malformed("the request does not begin with a task that this provider knows")
    plan, engine = decode_plan(first.blind_task), first.blind_task.engine or "native"
    if engine not in ("native", "spark"):
        raise InputError("This provider has no such engine for blind mining. Use native or spark.")
    return TaskSummary("blind", engine, plan.request_bytes, plan.reply_bytes)


def run(assignment: Assignment, engines: Engines, on_progress: OnProgress) -> int:
    """Returns the size of the reply's file."""
    request = Opener(assignment.key, Direction.REQUEST, assignment.round)
    opened = request.open_all(
        batch_file.read_batches(assignment.request, assignment.request_offset)
    )
    with ExitStack() as cleanup:
        parts = map(partial(transport.parse, wire.RequestPart), opened)
        reply = answer(parts, engines, cleanup, on_progress)
        request.require_complete()
        sealer = Sealer(assignment.key, Direction.REPLY, assignment.round, request.digest)
        batches = _up_to(assignment.result_mb, sealer.seal_all(reply))
        return batch_file.write(assignment.reply, 0, batches, durably=assignment.is_durable)


def answer(
    parts: Iterator[wire.RequestPart], engines: Engines, cleanup: ExitStack, on_progress: OnProgress
) -> Iterator[wire.ReplyPart]:
    """Consumes every part. Handlers are imported here, as one brings numba and another SEAL."""
    first = next(parts, wire.RequestPart())
    summary, announced = summarise(first), first.symbols_task
    if summary.privacy == "blind":
        from veilmine_provider.rounds.blind import Product

        pool = _on_spark(engines, on_progress) if summary.engine == "spark" else engines.multipliers
        return Product(decode_plan(first.blind_task), pool, cleanup).answer(parts, on_progress)
    if summary.engine == "spark":
        from veilmine_provider.engines.spark.symbols import mine_on_spark

        return mine_on_spark(announced, parts, engines.spark, on_progress)
    from veilmine_provider.engines.symbols import mine_symbols

    task = codecs.decode_task(announced)
    return mine_symbols(task, codecs.decode_baskets(announced, parts), on_progress)


def _on_spark(engines: Engines, on_progress: OnProgress) -> Pool:
    from veilmine_provider.engines.spark.blind import SparkPool

    driver = engines.spark.driver()
    driver.wait_until_ready(partial(on_progress, Stage.QUEUED, 0, 0))
    return SparkPool(driver)


def _up_to(limit_mb: int, batches: Iterable[wire.Batch]) -> Iterator[wire.Batch]:
    size = 0
    for batch in batches:
        size += len(batch.ciphertext)
        if size > limit_mb * MB:
            raise too_large("result", limit_mb)
        yield batch
