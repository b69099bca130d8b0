"""What runs one round at a time, and the simplest such thing: the calling thread."""

import threading
from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from typing import Protocol

from veilmine_common.machine import usable_cores
from veilmine_common.progress import Stage
from veilmine_provider.engines.spark.host import SparkHost
from veilmine_provider.failures import FailureReport
from veilmine_provider.rounds import kinds
from veilmine_provider.rounds.blind import ProcessPool

ProgressReport = tuple[Stage, int, int]


@dataclass
class RoundHandle:
    """What a running round shares with the server's other threads."""

    latest: ProgressReport = (Stage.QUEUED, 0, 0)
    stop: threading.Event = field(default_factory=threading.Event)

    def on_progress(self, stage: Stage, done: int, total: int) -> None:
        if self.stop.is_set():
            raise CancelledError
        self.latest = (stage, done, total)


class Runner(Protocol):
    def run(self, assignment: kinds.Assignment, handle: RoundHandle) -> int | FailureReport:
        """The size of the reply. It may also raise, and does once `watch.stop` is set."""

    def close(self) -> None: ...


class InProcessRunner:
    """Under no limit of time or memory. Work stops at its next report of progress.

    No round starts before `is_loaded` is set.
    """

    def __init__(self, spark: SparkHost, is_loaded: threading.Event | None = None) -> None:
        self._is_loaded = is_loaded
        self._multipliers = ProcessPool(usable_cores())
        self.engines = kinds.Engines(self._multipliers, spark)

    def run(self, assignment: kinds.Assignment, handle: RoundHandle) -> int:
        if self._is_loaded:
            self._is_loaded.wait()
        return kinds.run(assignment, self.engines, handle.on_progress)

    def close(self) -> None:
        self._multipliers.stop()
