"""Running one round: open its request, answer it, and seal the reply (step 5 of the exchange)."""

import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

from veilmine_common import batch_file
from veilmine_common.machine import usable_cores
from veilmine_common.progress import OnProgress, Stage
from veilmine_common.protocol import transport
from veilmine_common.protocol.envelope import Direction, JobKey, Opener, Sealer
from veilmine_common.wire import mining_pb2 as wire
from veilmine_provider.engines.blind_pool import ProcessPool
from veilmine_provider.engines.spark.driver import LazyDriver
from veilmine_provider.failures import FailureReport
from veilmine_provider.quotas import MB, too_large
from veilmine_provider.rounds import Engines, kinds

ProgressReport = tuple[Stage, int, int]


@dataclass(frozen=True)
class Assignment:
    """An assignment is all that a runner needs for one round: its key, files and result limit."""

    key: JobKey
    round: int
    request: batch_file.Openable
    request_offset: int
    reply: batch_file.Openable
    is_durable: bool
    result_mb: int


@dataclass
class RoundHandle:
    """A handle lets other threads read a running round's progress, and ask it to stop."""

    latest: ProgressReport = (Stage.QUEUED, 0, 0)
    stop: threading.Event = field(default_factory=threading.Event)

    def on_progress(self, stage: Stage, done: int, total: int) -> None:
        if self.stop.is_set():
            raise CancelledError
        self.latest = (stage, done, total)


class Runner(Protocol):
    """A runner runs one round at a time."""

    def run(self, assignment: Assignment, handle: RoundHandle) -> int | FailureReport:
        """Return the reply's size or a failure. It may also raise, and does once told to stop."""

    def close(self) -> None: ...


class InProcessRunner:
    """This runner uses the calling thread, under no limit of time or memory.

    A round that is told to stop does so at its next report of progress. None starts before
    `is_loaded` is set.
    """

    def __init__(self, spark: LazyDriver, is_loaded: threading.Event | None = None) -> None:
        self._is_loaded = is_loaded
        self._blind_pool = ProcessPool(usable_cores())
        self.engines = Engines(self._blind_pool, spark)

    def run(self, assignment: Assignment, handle: RoundHandle) -> int:
        if self._is_loaded:
            self._is_loaded.wait()
        return run_round(assignment, self.engines, handle.on_progress)

    def close(self) -> None:
        self._blind_pool.stop()


def run_round(assignment: Assignment, engines: Engines, on_progress: OnProgress) -> int:
    """Write the sealed reply to an assignment's request, and return the size of its file."""
    request = Opener(assignment.key, Direction.REQUEST, assignment.round)
    opened = request.open_all(
        batch_file.read_batches(assignment.request, assignment.request_offset)
    )
    with ExitStack() as cleanup:
        parts = map(partial(transport.parse, wire.RequestPart), opened)
        reply = kinds.answer(parts, engines, cleanup, on_progress)
        request.require_complete()
        sealer = Sealer(assignment.key, Direction.REPLY, assignment.round, request.digest)
        batches = _up_to(assignment.result_mb, sealer.seal_all(reply))
        return batch_file.write(assignment.reply, 0, batches, durably=assignment.is_durable)


def _up_to(limit_mb: int, batches: Iterable[wire.Batch]) -> Iterator[wire.Batch]:
    """Pass the batches on, and refuse a reply that grows past the limit."""
    size = 0
    for batch in batches:
        size += len(batch.ciphertext)
        if size > limit_mb * MB:
            raise too_large("result", limit_mb)
        yield batch
