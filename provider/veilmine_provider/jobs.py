"""Running a round's work on a shared pool, where it can be watched and cancelled."""

from collections.abc import Iterator
from concurrent import futures

from veilmine_common.progress import Stage
from veilmine_common.transport import WIRE_STAGES
from veilmine_common.wire import mining_pb2 as wire
from veilmine_provider.rounds import Work

_REPORT_SECONDS = 0.25


class Job:
    def __init__(self, pool: futures.Executor, work: Work) -> None:
        self._latest = (Stage.QUEUED, 0, 0)
        self._cancelled = False
        self._future = pool.submit(work, self._on_progress)

    def watch(self) -> Iterator[wire.Progress]:
        """Reports at a steady pace until the work ends."""
        while futures.wait([self._future], _REPORT_SECONDS).not_done and not self._cancelled:
            stage, done, total = self._latest
            yield wire.Progress(stage=WIRE_STAGES[stage], done=done, total=total)

    def reply(self) -> Iterator[wire.ReplyPart]:
        return self._future.result()

    def cancel(self) -> None:
        """Running work stops at its next progress report."""
        self._cancelled = True
        self._future.cancel()

    def _on_progress(self, stage: Stage, done: int, total: int) -> None:
        if self._cancelled:
            raise futures.CancelledError
        self._latest = (stage, done, total)
