"""The driver's JVM, as a child that is silent and ends when this process does.

pyspark's own launcher forks with Python code in the child, which is unsafe beside gRPC's threads.
This one starts the same command, and hands pyspark the running gateway.
"""

import os
import struct
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from veilmine_common.errors import ExchangeError
from veilmine_common.spark.master import SECRET_VARIABLE

LOG_VARIABLE = "VEILMINE_SPARK_LOG"
_EXIT_SECONDS = 15


class Jvm:
    def __init__(self, home: Path, own_host: str) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="veilmine-spark-")
        self._greeting = Path(self._folder.name, "gateway")
        variables = {
            "SPARK_LOCAL_IP": own_host,
            **{name: value for name, value in os.environ.items() if name != SECRET_VARIABLE},
            "SPARK_HOME": str(home),
            "SPARK_CONNECT_MODE": "0",
            "_PYSPARK_DRIVER_CONN_INFO_PATH": str(self._greeting),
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
                start_new_session=True,
            )

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def connect(self) -> Any:
        """Wait for the JVM's gateway, which listens on loopback and asks for a token."""
        from pyspark.java_gateway import launch_gateway

        with self._folder:
            while not self._greeting.exists():
                if not self.is_alive():
                    raise spark_failed("Spark's JVM did not start")
                time.sleep(0.02)
            greeting = self._greeting.read_bytes()
        port, length = struct.unpack_from(">ii", greeting)
        # pyspark takes a running gateway's address from nowhere else.
        address = {
            "PYSPARK_GATEWAY_PORT": str(port),
            "PYSPARK_GATEWAY_SECRET": greeting[8 : 8 + length].decode(),
        }
        os.environ.update(address)
        try:
            return launch_gateway()  # type: ignore[no-untyped-call]
        finally:
            for name in address:
                del os.environ[name]

    def stop(self) -> None:
        """Returns once the JVM has gone. Any thread may call this, at any time."""
        if self._process.stdin:
            self._process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_SECONDS)
        self._process.kill()
        self._process.wait()
        self._folder.cleanup()


def spark_failed(what: str) -> ExchangeError:
    return ExchangeError(f"{what}. To see Spark's own log, set {LOG_VARIABLE} to a file.")
