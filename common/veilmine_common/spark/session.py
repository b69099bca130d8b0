"""Starting and stopping a secured Spark driver, of which pyspark allows one in a process.

with open_spark("local[*]") as spark:
    watched(spark.context, spark.context.range(10).sum, report)
"""

import logging
import os
import re
import shutil
import struct
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from veilmine_common import system
from veilmine_common.errors import InputError
from veilmine_common.spark.master import DEFAULT_MASTER, SECRET_VARIABLE, Master
from veilmine_common.spark.watching import (
    LOG_VARIABLE,
    awaited,
    explaining_failures,
    in_background,
    spark_failed,
)

if TYPE_CHECKING:
    from pyspark import SparkContext
    from pyspark.sql import SparkSession

# These settings override the operator's. A cluster's master and workers need the same.
SECURITY = {
    "spark.authenticate": "true",
    "spark.network.crypto.enabled": "true",
    # The defaults of these three keep older peers working, at the cost of integrity.
    "spark.network.crypto.authEngineVersion": "2",
    "spark.network.crypto.cipher": "AES/GCM/NoPadding",
    "spark.network.crypto.saslFallback": "false",
    "spark.io.encryption.enabled": "true",
    "spark.io.encryption.keySizeBits": "256",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.eventLog.enabled": "false",
}

# These yield to the operator's spark-defaults.conf.
_TUNING = {
    # One tenant's long job should not hold up all others.
    "spark.scheduler.mode": "FAIR",
    # An idle core is worth more than a nearby block.
    "spark.locality.wait": "0",
    "spark.executorEnv.OPENBLAS_NUM_THREADS": "1",
    # Spark runs a task on each core already.
    "spark.executorEnv.VEILMINE_THREADS": "1",
}

_OLDEST_JAVA = 17
_INSTALL_JAVA = (
    f"Install Java {_OLDEST_JAVA} (on Debian: apt install openjdk-{_OLDEST_JAVA}-jre-headless), "
    "or point JAVA_HOME at it."
)

_EXIT_SECONDS = 15

_in_use = threading.Lock()


class Spark:
    """A Spark driver. It starts in the background, and threads may share it."""

    def __init__(self, master: Master) -> None:
        home = spark_home()
        self._master, self._own_host = master, master.own_host()
        with ExitStack() as held:
            held.enter_context(_only_driver())
            self._jvm = _Jvm(home, self._own_host)
            self._driver_lock = held.pop_all()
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
        """Return the number of cores of the executors that are there now."""
        with explaining_failures():
            return self.context.defaultParallelism

    def is_usable(self) -> bool:
        """Tell whether it can take jobs: it started, its JVM lives and its master knows it."""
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
        with self._driver_lock:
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
            for name, value in _TUNING.items():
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


@contextmanager
def open_spark(
    master: str = DEFAULT_MASTER, meanwhile: Callable[[], None] = lambda: None
) -> Iterator[Spark]:
    """Start a driver that ends with the block. `meanwhile` runs as it starts, and may raise."""
    with closing(Spark(Master.parse(master))) as spark:
        spark.wait_until_ready(meanwhile)
        yield spark


def spark_home() -> Path:
    """Return pyspark's folder, or say what to install if pyspark or Java is missing."""
    if system.IS_WINDOWS:
        raise InputError(
            "Veilmine runs Spark only on Linux and macOS. Leave Spark out, "
            "or mine with a provider that runs there."
        )
    package = find_spec("pyspark")
    if package is None or package.origin is None:
        raise InputError(
            f"Spark needs pyspark and Java {_OLDEST_JAVA}. Run: pip install 'veilmine[spark]'"
        )
    _require_java()
    return Path(package.origin).parent


def _require_java() -> None:
    # The order in which Spark's own scripts look.
    home = os.environ.get("JAVA_HOME")
    java = shutil.which(Path(home, "bin/java") if home else "java")
    if java is None:
        raise InputError(f"Spark needs Java, and none was found. {_INSTALL_JAVA}")
    banner = subprocess.run([java, "-version"], capture_output=True, text=True).stderr
    version = re.search(r'version "(?:1\.)?(\d+)', banner)
    if version and int(version[1]) < _OLDEST_JAVA:
        raise InputError(f"Spark does not run on Java {version[1]}. {_INSTALL_JAVA}")


class _Jvm:
    """The driver's JVM, as a silent child that ends when this process does.

    pyspark's own launcher forks with Python code in the child, which is unsafe beside gRPC's
    threads. This one starts the same command, and hands pyspark the running gateway.
    """

    def __init__(self, home: Path, own_host: str) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="veilmine-spark-")
        self._address_file = Path(self._folder.name, "gateway")
        variables = {
            "SPARK_LOCAL_IP": own_host,
            **{name: value for name, value in os.environ.items() if name != SECRET_VARIABLE},
            "SPARK_HOME": str(home),
            "SPARK_CONNECT_MODE": "0",
            "_PYSPARK_DRIVER_CONN_INFO_PATH": str(self._address_file),
            # Keeps the working directory off the import path of Spark's Python workers.
            "PYTHONSAFEPATH": "1",
        }
        with Path(os.environ.get(LOG_VARIABLE) or os.devnull).open("ab") as log:
            self._process = subprocess.Popen(
                [home / "bin/spark-submit", "pyspark-shell"],
                # Nothing is written to this pipe. The JVM cleans up and exits when it closes.
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env=variables,
                # Ctrl-C should reach only this process.
                **system.APART_FROM_TERMINAL,
            )

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def connect(self) -> Any:
        """Wait for the JVM's gateway, which listens on loopback and asks for a token."""
        from pyspark.java_gateway import launch_gateway

        with self._folder:
            while not self._address_file.exists():
                if not self.is_alive():
                    raise spark_failed("Spark's JVM did not start")
                time.sleep(0.02)
            content = self._address_file.read_bytes()
        port, length = struct.unpack_from(">ii", content)
        # pyspark takes a running gateway's address from nowhere else.
        address = {
            "PYSPARK_GATEWAY_PORT": str(port),
            "PYSPARK_GATEWAY_SECRET": content[8 : 8 + length].decode(),
        }
        os.environ.update(address)
        try:
            return launch_gateway()  # type: ignore[no-untyped-call]
        finally:
            for name in address:
                del os.environ[name]

    def stop(self) -> None:
        """End the JVM and wait until it has gone. Any thread may call this, at any time."""
        if self._process.stdin:
            self._process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_SECONDS)
        self._process.kill()
        self._process.wait()
        self._folder.cleanup()


@contextmanager
def _only_driver() -> Iterator[None]:
    """Hold the process's one place for a driver. Afterwards pyspark is ready for another."""
    pyspark = sys.modules.get("pyspark")
    if _in_use.locked() or (pyspark and pyspark.SparkContext._gateway):
        raise InputError(
            "This process already has a Spark driver, and pyspark allows only one. "
            "Run Veilmine in a process of its own."
        )
    with _in_use:
        _silence_python_side()
        try:
            yield
        finally:
            _forget_driver()


def _silence_python_side() -> None:
    logging.getLogger("py4j").setLevel(logging.CRITICAL)
    # py4j reports a lost connection on the root logger too, and then raises it anyway.
    logging.getLogger().addFilter(_is_not_from_py4j)
    warnings.filterwarnings("ignore", module=r"pyspark\.")


def _is_not_from_py4j(record: logging.LogRecord) -> bool:
    return f"{os.sep}py4j{os.sep}" not in record.pathname


def _forget_driver() -> None:
    """Reset the class attributes that hold pyspark's JVM, for which it has no public way."""
    from pyspark import SparkContext
    from pyspark.sql import SparkSession

    if context := SparkContext._active_spark_context:
        context._jsc = None
        context.stop()
    if SparkContext._gateway:
        SparkContext._gateway.close()
    SparkContext._gateway = SparkContext._jvm = None
    SparkSession._instantiatedSession = SparkSession._activeSession = None
