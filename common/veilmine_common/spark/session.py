"""A secured Spark driver. pyspark allows one at a time in a process.

with open_spark("local[*]") as spark:
    watched(spark.context, spark.context.range(10).sum, report)
"""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import TYPE_CHECKING, Any, cast

from veilmine_common.spark.installation import spark_home
from veilmine_common.spark.jvm import Jvm, spark_failed
from veilmine_common.spark.master import DEFAULT_MASTER, Master
from veilmine_common.spark.process_state import only_driver
from veilmine_common.spark.settings import SECURITY, TUNING
from veilmine_common.spark.watching import awaited, explaining_failures, in_background

if TYPE_CHECKING:
    from pyspark import SparkContext
    from pyspark.sql import SparkSession


@contextmanager
def open_spark(
    master: str = DEFAULT_MASTER, meanwhile: Callable[[], None] = lambda: None
) -> Iterator["Spark"]:
    """No JVM is left after the block. `meanwhile` is called during the start, and may raise."""
    with closing(Spark(Master.parse(master))) as spark:
        spark.wait_until_ready(meanwhile)
        yield spark


class Spark:
    """Starts in the background. Threads may share it."""

    def __init__(self, master: Master) -> None:
        home = spark_home()
        self._master, self._own_host = master, master.own_host()
        with ExitStack() as turn:
            turn.enter_context(only_driver())
            self._jvm = Jvm(home, self._own_host)
            self._turn = turn.pop_all()
        # Off the main thread, pyspark also leaves the handling of Ctrl-C alone.
        self._started = in_background(self._start)

    def wait_until_ready(self, meanwhile: Callable[[], None]) -> None:
        awaited(self._started, meanwhile)

    @property
    def context(self) -> "SparkContext":
        return self._started.result()

    @property
    def session(self) -> "SparkSession":
        from pyspark.sql import SparkSession

        return SparkSession(self.context)

    def cores(self) -> int:
        """Of the executors that are there now."""
        with explaining_failures():
            return self.context.defaultParallelism

    def is_usable(self) -> bool:
        """False once the start has failed, the JVM has died or the master has dropped it."""
        from py4j.protocol import Py4JError

        if not self._started.done():
            return True
        if self._started.exception() or not self._jvm.is_alive():
            return False
        try:
            return not self.context._jsc.sc().isStopped()
        except (Py4JError, OSError):
            return False

    def close(self) -> None:
        # The JVM's shutdown hooks leave the cluster, and delete Spark's temporary files.
        with self._turn:
            self._jvm.stop()
            self._started.exception()

    def _start(self) -> "SparkContext":
        from py4j.protocol import Py4JError
        from pyspark import SparkConf, SparkContext

        gateway = self._jvm.connect()
        try:
            # Set through the gateway, so that the secret is on no command line and in no file.
            settings = (
                SparkConf(_jvm=gateway.jvm).setMaster(self._master.url).setAppName("veilmine")
            )
            settings.setAll(list(SECURITY.items()))
            if self._master.secret:
                settings.set("spark.authenticate.secret", self._master.secret)
                settings.setIfMissing("spark.driver.host", self._own_host)
            else:
                settings.set("spark.driver.host", self._own_host)
                settings.set("spark.driver.bindAddress", self._own_host)
            for name, value in TUNING.items():
                settings.setIfMissing(name, value)
            context = SparkContext(conf=settings, gateway=gateway)
            # When Spark gives up on a master it still returns a context, under a made-up id.
            if self._master.addresses and not context.applicationId.startswith("app-"):
                raise ConnectionError
        except (Py4JError, OSError):
            raise spark_failed(
                f"The Spark master at {self._master.url} did not accept this driver. Check that "
                "both have the same secret, security settings and version of Spark"
                if self._master.addresses
                else "Spark did not start"
            ) from None
        context.pythonExec = os.environ.get("PYSPARK_PYTHON", sys.executable)
        # It would print a traceback when the JVM hangs up.
        cast(Any, context._accumulatorServer).handle_error = lambda *_: None
        return context
