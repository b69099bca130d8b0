"""Running rounds in a worker process, which is killed when one passes its time or its memory."""

import time
from concurrent.futures import CancelledError

import psutil

from veilmine_common.errors import LimitError
from veilmine_common.processes import resident_bytes
from veilmine_common.progress import Stage
from veilmine_common.spark.master import Master
from veilmine_provider.child import Child, serving_the_parent
from veilmine_provider.engines.spark.driver import LazyDriver
from veilmine_provider.failures import FailureReport
from veilmine_provider.limits import ProviderLimits
from veilmine_provider.quotas import MB
from veilmine_provider.scheduling.runner import Assignment, InProcessRunner, RoundHandle, run_round

_CHECK_SECONDS = 0.1
_LEAST_MEMORY_MB = 2000


class WorkerRunner:
    """A runner that keeps one worker process, and replaces it when it is lost or has grown."""

    def __init__(self, master: Master) -> None:
        self._master = master
        self._worker: Child | None = None

    def run(self, assignment: Assignment, handle: RoundHandle) -> int | FailureReport:
        limits = assignment.share.limits
        try:
            # The last round may have had a higher limit than this one.
            if not (self._worker and self._worker.is_alive()) or _has_grown(self._worker, limits):
                self.close()
                self._worker = Child(__name__)
                self._worker.send(self._master)
            self._worker.send(assignment)
            outcome = self._outcome(self._worker, handle, limits)
        except BaseException:
            self.close()
            raise
        if _has_grown(self._worker, limits):
            self.close()
        return outcome

    def close(self) -> None:
        """Kill the worker. Its own children end when it does."""
        worker, self._worker = self._worker, None
        if worker:
            worker.stop()

    def _outcome(
        self, worker: Child, handle: RoundHandle, limits: ProviderLimits
    ) -> int | FailureReport:
        """Wait for the worker's answer, passing on its progress and enforcing the limits."""
        seconds, memory_mb = limits.round_seconds, memory_limit_mb(limits)
        started = checked = time.monotonic()
        while not isinstance(message := worker.receive(_CHECK_SECONDS), int | FailureReport):
            if handle.stop.is_set():
                raise CancelledError
            if isinstance(message, tuple):
                handle.latest = message
            if (now := time.monotonic()) - checked >= _CHECK_SECONDS:
                checked = now
                if now - started > seconds:
                    raise _over_limit(f"{seconds:,} seconds")
                if _resident_mb(worker) > memory_mb:
                    raise _over_limit(f"{memory_mb:,} MB of memory")
        return message


def memory_limit_mb(limits: ProviderLimits) -> int:
    """Return the operator's limit for a round, or else a quarter of the machine's memory."""
    share = psutil.virtual_memory().total // 4 // MB
    return limits.round_memory_mb or max(share, _LEAST_MEMORY_MB)


def main() -> None:
    """Be a worker: receive the Spark master, and then answer one assignment after another."""
    with serving_the_parent() as server:
        engines, send = InProcessRunner(LazyDriver(server.receive())).engines, server.send

        def report(stage: Stage, done: int, total: int) -> None:
            send((stage, done, total))

        while assignment := server.receive():
            try:
                send(run_round(assignment, engines, report))
            except Exception as error:
                send(FailureReport.of(error))


def _has_grown(worker: Child, limits: ProviderLimits) -> bool:
    # What a round leaves in memory would count against the next, which may be another's.
    return _resident_mb(worker) > memory_limit_mb(limits) / 2


def _resident_mb(worker: Child) -> float:
    """Return a worker's memory with its children's: the blind pool, or Spark's processes."""
    return resident_bytes(worker.process_id) / MB


def _over_limit(limit: str) -> LimitError:
    return LimitError(
        f"The job needed more than this provider's limit of {limit}. "
        "Raise the threshold, set `max_length=`, or ask its operator for more."
    )
