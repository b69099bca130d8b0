"""Running Spark's blocking actions so that they report, can be cancelled, and never hang."""

import secrets
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, TypeVar

from veilmine_common.errors import ExchangeError

if TYPE_CHECKING:
    from pyspark import SparkContext

LOG_VARIABLE = "VEILMINE_SPARK_LOG"

_POLL_SECONDS = 0.25
# Spark itself would wait for an executor for ever.
_EXECUTOR_WAIT_SECONDS = 60
# Spark's own text may quote data, so only a known cause is passed on.
_CAUSES = {
    "OutOfMemoryError": "Spark ran out of memory. Give it more, or raise the threshold",
    "MemoryError": "A Spark executor ran out of memory. Raise the threshold",
    "ModuleNotFoundError": "A Spark executor lacks a package. Install Veilmine on every worker",
    "Cannot run program": "A Spark executor cannot run Python. Set PYSPARK_PYTHON to its path",
    "SpoolError": "A Spark executor cannot read from the driver. Check the network between them",
}

_Result = TypeVar("_Result")


def watched(
    context: "SparkContext", action: Callable[[], _Result], report: Callable[[int, int], None]
) -> _Result:
    """Run a blocking action, telling `report` the tasks done and known.

    If `report` raises, the action's jobs are cancelled.
    """
    group = secrets.token_hex(8)
    last_served = time.monotonic()

    def run() -> _Result:
        context.setJobGroup(group, "veilmine", interruptOnCancel=True)
        # Spark shares cores among pools and never forgets one, so there are only sixteen.
        context.setLocalProperty("spark.scheduler.pool", f"pool-{group[0]}")
        return action()

    def check() -> None:
        nonlocal last_served
        report(*_count_tasks(context, group))
        if _has_executors(context):
            last_served = time.monotonic()
        elif time.monotonic() - last_served > _EXECUTOR_WAIT_SECONDS:
            # A restarted master has forgotten this driver, so the next job should have a new one.
            context._jsc.sc().stop()
            raise ExchangeError(
                f"The Spark cluster has had no executor for {_EXECUTOR_WAIT_SECONDS} seconds. "
                "Check that its master and workers run, with free cores and memory."
            )

    outcome = in_background(run)
    try:
        with explaining_failures():
            return awaited(outcome, check)
    finally:
        if not outcome.done():
            with suppress(Exception):
                context._jsc.sc().cancelJobGroupAndFutureJobs(group)


@contextmanager
def explaining_failures() -> Iterator[None]:
    """Turn whatever pyspark raises in the block into an error of one line."""
    from py4j.protocol import Py4JError
    from pyspark.errors import PySparkException

    try:
        yield
    except (Py4JError, PySparkException, ConnectionError, EOFError) as error:
        raise spark_failed(_cause_of(error)) from None


def spark_failed(what: str) -> ExchangeError:
    """Make an error that also says how to see Spark's log."""
    return ExchangeError(f"{what}. To see Spark's own log, set {LOG_VARIABLE} to a file.")


def in_background(work: Callable[[], _Result]) -> Future[_Result]:
    """Run `work` on a thread of its own, which holds up no exit and shares no job group."""
    outcome: Future[_Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="spark", daemon=True).start()
    return outcome


def awaited(outcome: Future[_Result], meanwhile: Callable[[], None]) -> _Result:
    """Wait for a result, calling `meanwhile` a few times a second."""
    while wait([outcome], _POLL_SECONDS).not_done:
        meanwhile()
    return outcome.result()


def _count_tasks(context: "SparkContext", group: str) -> tuple[int, int]:
    tracker = context.statusTracker()
    # An action may run several jobs, one after another. The latest is the one reported.
    jobs = filter(None, map(tracker.getJobInfo, sorted(tracker.getJobIdsForGroup(group))[-1:]))
    stages = [tracker.getStageInfo(stage) for job in jobs for stage in job.stageIds]
    known = list(filter(None, stages))
    return sum(stage.numCompletedTasks for stage in known), sum(stage.numTasks for stage in known)


def _has_executors(context: "SparkContext") -> bool:
    scala = context._jsc.sc()
    # The driver is listed too.
    return bool(scala.isLocal() or len(scala.statusTracker().getExecutorInfos()) > 1)


def _cause_of(error: Exception) -> str:
    # The text of a Java exception is fetched from the JVM, which may be what failed.
    with suppress(Exception):
        text = str(error)
        return next(cause for sign, cause in _CAUSES.items() if sign in text)
    return "The Spark job failed"
