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
from veilmine_provider.failures import FailureReport, NoRoomError
from veilmine_provider.quotas import MB, DiskAllowance, too_large
from veilmine_provider.rounds import Engines, kinds

ProgressReport = tuple[Stage, int, int]


@dataclass(frozen=True)
class Assignment:
    """An assignment is all that a runner needs for one round: its key, files and limits."""

    key: JobKey
    round: int
    request: batch_file.Openable
    request_offset: int
    request_bytes: int
    reply: batch_file.Openable
    is_durable: bool
    # It holds the tenant's limits too.
    share: DiskAllowance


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
    """A runner that uses the calling thread, under no limit of time or memory.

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
        batches = _within_limits(assignment, sealer.seal_all(reply))
        return batch_file.write(assignment.reply, 0, batches, durably=assignment.is_durable)


def _within_limits(assignment: Assignment, batches: Iterable[wire.Batch]) -> Iterator[wire.Batch]:
    """Pass the batches on while they fit, and refuse a reply that never could.

    One that only lacks room now is measured to its end, so that its round can wait for that much.
    """
    share, size, has_room = assignment.share, 0, True
    limit_mb = min(share.limits.result_mb, share.largest_mb())
    for batch in batches:
        on_disk, more = assignment.request_bytes + size, batch_file.size_of([batch])
        size += more
        if size > limit_mb * MB:
            raise too_large("result", limit_mb)
        if has_room := has_room and share.fits(size, on_disk, more):
            yield batch
    if not has_room:
        raise NoRoomError(size)
