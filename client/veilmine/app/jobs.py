"""Long work: each piece in a thread, with its progress, and a way to stop it.

A screen asks for the outcome of some work under a name, such as "pairings", with a key of all that
the work depends on. Asking again is free, and another key replaces the job.
"""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import veilmine
from veilmine_common.progress import OnProgress

Work = Callable[[OnProgress], Any]

# Stopping takes until the work next reports, and a thread that is left does no harm.
_CLOSING_SECONDS = 3


class CancelledError(Exception):
    """What a job's listener raises, to stop its work."""


@dataclass(frozen=True)
class JobState:
    """Where a job stood at one moment, so that all of a screen agrees on it."""

    job: "Job"
    state: Literal["running", "done", "failed", "cancelled"]
    value: Any = None
    error: Exception | None = None


class Job:
    """One piece of work, which starts once the job that it replaces has let go."""

    def __init__(self, name: str, key: object, work: Work, earlier: "Job | None") -> None:
        self.name, self.key, self.work = name, key, work
        self.progress: tuple[veilmine.Stage | None, int, int] = (None, 0, 0)
        self.outcome = JobState(self, "running")
        self._settling, self._settled = threading.Lock(), threading.Event()
        self._earlier = earlier
        self.thread = threading.Thread(target=self._run, daemon=True)
        self.thread.start()

    def wait(self, seconds: float) -> bool:
        """Whether it is no longer running, after at most so long."""
        return self._settled.wait(seconds)

    def cancel(self) -> None:
        """It counts as cancelled at once, and its work stops when that next reports."""
        self._settle(JobState(self, "cancelled"))

    def _settle(self, outcome: JobState) -> None:
        with self._settling:
            if not self._settled.is_set():
                self.outcome = outcome
                self._settled.set()

    def _report(self, stage: veilmine.Stage | None, done: int, total: int) -> None:
        if self._settled.is_set():
            raise CancelledError
        self.progress = stage, done, total

    def _run(self) -> None:
        if self._earlier:
            self._earlier.thread.join()
            self._earlier = None
        try:
            self._report(None, 0, 0)
            self._settle(JobState(self, "done", self.work(self._report)))
        except Exception as error:
            if not (self._settled.is_set() or isinstance(error, veilmine.VeilmineError)):
                logging.getLogger(__name__).exception("The job %r failed", self.name)
            # Its frames would keep all that was read alive.
            self._settle(JobState(self, "failed", error=error.with_traceback(None)))


class Jobs:
    """The latest job of each name."""

    def __init__(self) -> None:
        self._jobs: dict[str, Job] = {}

    def wanted(self, name: str, key: object, work: Work) -> JobState:
        """The outcome for this key. The work is started if that is new."""
        return self.found(name, key) or self.start(name, key, work)

    def found(self, name: str, key: object) -> JobState | None:
        job = self._jobs.get(name)
        return job.outcome if job and job.key == key else None

    def start(self, name: str, key: object, work: Work) -> JobState:
        self.cancel(name)
        job = self._jobs[name] = Job(name, key, work, self._jobs.get(name))
        return job.outcome

    def again(self, name: str) -> None:
        if job := self._jobs.get(name):
            self.start(name, job.key, job.work)

    def cancel(self, name: str) -> None:
        if job := self._jobs.get(name):
            job.cancel()

    def drop(self, *names: str) -> None:
        """Cancel these jobs, or else all, and forget their outcomes."""
        for name in self._jobs.keys() & (names or self._jobs.keys()):
            # The new job has a key that nobody asks for, and keeps the place in the queue.
            self.start(name, object(), lambda _: None)

    def close(self) -> None:
        """Stop all work, and give it a moment to close its files."""
        self.drop()
        give_up_at = time.monotonic() + _CLOSING_SECONDS
        for job in self._jobs.values():
            job.thread.join(max(give_up_at - time.monotonic(), 0))
