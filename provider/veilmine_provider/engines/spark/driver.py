"""A worker's Spark driver, which is kept between rounds."""

import threading
from concurrent.futures import CancelledError

from veilmine_common.spark.master import Master
from veilmine_common.spark.session import Spark


class LazyDriver:
    """A driver that starts for the first round that wants one, and is kept for later rounds."""

    def __init__(self, master: Master) -> None:
        self._master = master
        self._spark: Spark | None = None
        self._is_stopped = False
        self._lock = threading.Lock()

    def driver(self) -> Spark:
        """Return the driver, which may still be starting. One that has failed is replaced."""
        with self._lock:
            if self._is_stopped:
                raise CancelledError
            if self._spark and not self._spark.is_usable():
                self._close()
            if not self._spark:
                self._spark = Spark(self._master)
            return self._spark

    def stop(self) -> None:
        """End the driver, and start no other."""
        with self._lock:
            self._is_stopped = True
            self._close()

    def _close(self) -> None:
        if self._spark:
            self._spark.close()
            self._spark = None
